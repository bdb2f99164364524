"""Which band of a cube is which: from the user, the file, the bands' names and the camera."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from uavlai.columns import band_name
from uavlai.errors import InputError
from uavlai.readers.rasters.band_names import Label, described_labels
from uavlai.readers.rasters.cameras import CAMERAS
from uavlai.readers.rasters.raster import Raster
from uavlai.readers.rasters.wavelengths import band_descriptions, no_wavelengths, stated_wavelengths

# For a band that has only a name: round figures, within 5 nm of MicaSense's.
NOMINAL_NM = {"blue": 475.0, "green": 560.0, "red": 670.0, "red_edge": 720.0, "nir": 840.0}
# Beyond this wavelength a field emits more light than it reflects.
_THERMAL_FROM_NM = 3500
# The centre of MicaSense's panchromatic band, by which Metashape sorts it among the others.
_PANCHROMATIC_NM = 634.5
# Filters differ by a few nm between production runs.
_SAME_FILTER_NM = 6


class Bands(NamedTuple):
    """By stored band: the wavelength in nm, or NaN if it is not reflectance. `thermal` is a position."""

    nm: np.ndarray
    thermal: int | None
    origin: str


def band_labels(raster: Raster) -> list[Label]:
    """What the descriptions say of each stored band, alpha included, with any wavelengths that are stated."""
    labels = described_labels(band_descriptions(raster))
    if not any(label.known for label in labels):
        with raster.dataset() as dataset:
            tags = [colour.name for colour in dataset.colorinterp]
        # Programs tag the first three bands of any file as red, green and blue. One that tags NIR means it.
        if "nir" in tags:
            labels = described_labels([tag if tag != "alpha" else "" for tag in tags])
    if len(raster.bands) == 1 and (stated := stated_wavelengths(raster)):
        labels[0] = labels[0]._replace(nm=float(stated[1][0]))
    return labels


def identify_bands(
    raster: Raster,
    labels: Sequence[Label],
    given: np.ndarray | None,
    camera: str | None,
    *,
    by_file: bool,
    ends_warm: bool,
) -> Bands:
    """Wavelengths that are `given` come first, then those stated, then the camera's, then nominal ones.

    `by_file` says that each band came as a file of its own, so that their order may mean nothing. `ends_warm`
    says that the last band's values are temperatures.
    """
    if given is not None:
        origin, nm = "given", _given(raster, labels, given, by_file)
    elif not by_file and (stated := stated_wavelengths(raster)):
        origin, nm = stated
    elif all(label.known for label in labels) and _distinct([own for own in labels if own.reflects]):
        origin, nm = _by_name(raster, labels, camera)
    elif camera:
        origin, (nm, labels) = "the camera's order", _in_rising_order(raster, labels, camera, ends_warm)
    else:
        raise no_wavelengths(raster)

    warm = [label.kind == "thermal" or own > _THERMAL_FROM_NM for label, own in zip(labels, nm, strict=True)]
    reflects = np.array([label.reflects for label in labels]) & ~np.array(warm)
    if not reflects.any():
        raise InputError(
            f"{raster.path}: holds an index or temperatures, and no reflectance. Give a one-band map as "
            f"--raster NAME={raster.path.name}."
        )
    names = [band_name(own) for own in nm[reflects]]
    if not _distinct(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise InputError(
            f"{raster.path}: two bands have the wavelength {repeated} nm. Mend that with --wavelengths."
        )
    wavelengths = np.full(len(labels), np.nan)
    wavelengths[reflects] = np.array(names, float)
    if camera:
        _check_camera(raster, wavelengths[reflects], camera)
    return Bands(wavelengths, warm.index(True) if any(warm) else None, origin)


def _distinct(items: Sequence[object]) -> bool:
    return len(set(items)) == len(items)


def _given(raster: Raster, labels: Sequence[Label], given: np.ndarray, by_file: bool) -> np.ndarray:
    """The list may have or lack entries for the bands that are named as thermal or panchromatic."""
    reflects, reflected = np.array([label.reflects for label in labels]), given[given <= _THERMAL_FROM_NM]
    nm = np.full(len(labels), np.nan)
    if len(given) == len(labels):
        nm[:] = given
    elif len(reflected) == reflects.sum():
        nm[reflects] = reflected
    else:
        alpha = " and an alpha band" * (raster.alpha is not None)
        raise InputError(
            f"{raster.path}: has {len(labels)} band{'s' * (len(labels) > 1)}{alpha}, but --wavelengths gives "
            f"{len(given)}. Give one for each band, in the file's order; files that are bands need one grid."
        )
    if by_file and all(label.known for label in labels):
        nm[np.argsort([label.nm or NOMINAL_NM[label.kind or ""] for label in labels])] = np.sort(nm)
    _check_names(raster, labels, nm, "--wavelengths gives")
    return nm


def _check_names(raster: Raster, labels: Sequence[Label], nm: np.ndarray, source: str) -> None:
    for number, (label, own) in enumerate(zip(labels, nm, strict=True), 1):
        if not label.allows(own):
            names = ", ".join((other.kind or "unnamed").replace("_", " ") for other in labels[:12])
            raise InputError(
                f"{raster.path}: its bands are named {names}, but {source} {own:g} nm for band {number}. "
                "Leave --wavelengths out to use the names, or list the wavelengths in the file's order."
            )


def _by_name(raster: Raster, labels: Sequence[Label], camera: str | None) -> tuple[str, np.ndarray]:
    centres = {kind: own.centre for kind, own in CAMERAS[camera].named.items()} if camera else NOMINAL_NM
    plain = [label.kind or "" for label in labels if label.reflects and not label.nm]
    if lacking := [kind for kind in plain if kind not in centres]:
        raise InputError(f"{raster.path}: has a {lacking[0]} band, which {camera} has not. Check --camera.")
    origin = "band names" if not plain else "the camera" if camera else "nominal"
    return origin, np.array([label.nm or centres.get(label.kind or "", np.nan) for label in labels], float)


def _in_rising_order(
    raster: Raster, labels: Sequence[Label], name: str, ends_warm: bool
) -> tuple[np.ndarray, list[Label]]:
    """The camera's bands as Metashape exports them: by rising wavelength, with the thermal one last."""
    camera, spare = CAMERAS[name], len(labels) - len(CAMERAS[name].filters)
    bands = [(own.centre, Label()) for own in camera.filters]
    extras = [(np.inf, Label("thermal"))] * camera.thermal
    extras += [(_PANCHROMATIC_NM, Label("pan"))] * camera.panchromatic
    # A camera that has both may be exported with either.
    if not ends_warm and labels[-1].kind != "thermal":
        extras.reverse()
    if not 0 <= spare <= len(extras):
        raise InputError(
            f"{raster.path}: has {len(labels)} bands that are not all named, and {name} has "
            f"{len(bands) + len(extras)}. Check --camera, or give --wavelengths in the file's order."
        )
    centres, kinds = zip(*sorted(bands + extras[:spare], key=lambda band: band[0]), strict=True)
    _check_names(raster, labels, np.array(centres), f"in rising order {name} has")
    return np.array(centres, float), [
        own if own.known else kind for own, kind in zip(labels, kinds, strict=True)
    ]


def _check_camera(raster: Raster, nm: np.ndarray, camera: str) -> None:
    centres = np.array([own.centre for own in CAMERAS[camera].filters])
    if len(foreign := nm[np.abs(nm[:, None] - centres).min(axis=1) > _SAME_FILTER_NM]):
        raise InputError(
            f"{raster.path}: has a band at {foreign[0]:g} nm, and those of {camera} are at "
            f"{', '.join(map(band_name, centres))} nm. Correct --camera, or leave it out."
        )
