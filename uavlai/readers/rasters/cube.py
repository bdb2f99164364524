"""Hyperspectral cubes and multispectral mosaics: reflectance by wavelength."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import geopandas as gpd
import numpy as np

from uavlai.errors import InputError
from uavlai.files import PathLike
from uavlai.methods.vegetation.plausibility import MOST_ODD_SHARE, odd_pixels, out_of_order
from uavlai.readers.rasters.band_files import Stack, sort_files
from uavlai.readers.rasters.band_names import Label
from uavlai.readers.rasters.bands import identify_bands
from uavlai.readers.rasters.gaps import with_band_gaps
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.readers.rasters.placement import Placement
from uavlai.readers.rasters.preview import find_alpha, looks_like_alpha, sample_pixels
from uavlai.readers.rasters.raster import Raster, just_inside, open_raster
from uavlai.readers.rasters.reflectance import BRIGHTEST, MULTISPECTRAL_BANDS, on_one_scale, with_scale
from uavlai.readers.rasters.thermal import in_celsius
from uavlai.readers.rasters.wavelengths import given_wavelengths, good_bands
from uavlai.settings import Settings

# Two files of one camera may round its wavelengths differently.
_SAME_BAND_NM = 0.51
_DARKEST = -0.5  # Reflectance. A lower value, such as -1, is fill.
_WHITE = 0.99  # Reflectance.
_SAMPLE_VALUES = 200_000  # Enough to judge a scale by, however many bands share them.


def open_cube(
    paths: Sequence[PathLike], plots: gpd.GeoDataFrame, settings: Settings
) -> tuple[Mosaic, np.ndarray]:
    """Check a flight's cubes and place the plots on them.

    Also returns the wavelengths in nm, ascending, of the bands that are usable in every file. Each
    raster's `bands` are those, and its gain and offset give reflectance as a fraction. One-band files on one
    grid become one raster.
    """
    given = None if settings.wavelengths is None else given_wavelengths(settings.wavelengths)
    delivery = sort_files(
        [open_raster(path, settings) for path in paths], given is not None and len(given) == 1
    )
    thermal, notes = _thermal_files(delivery.thermal, plots)
    opened = []
    for raster, labels in delivery.cubes:
        # A raw scan is neither georeferenced nor reflectance, and the second is the more useful error.
        placed = Placement(raster, plots) if raster.crs and not raster.transform.is_identity else None
        raster, wavelengths = _prepare(raster, labels, placed, given, settings)
        raster.close()
        if thermal:
            files = [*raster.files, *(file for own in thermal for file in own.files)]
            raster = replace(raster, thermal=thermal, files=files).noting(**thermal[0].findings)
        opened.append((placed.on(raster) if placed else Placement(raster, plots), wavelengths))
    leader, first = min(opened, key=lambda pair: (pair[0].raster.path.name, pair[0].raster.path))
    order = np.argsort(first)[: np.isfinite(first).sum()]
    usable = np.ones(len(order), bool)
    for placed, own in opened:
        rising = np.sort(own[np.isfinite(own)])
        if len(rising) != len(order) or np.abs(rising - first[order]).max() > _SAME_BAND_NM:
            raise InputError(
                f"{placed.raster.path}: has other wavelengths than {leader.raster.path.name}. Extract each "
                "camera's files in a run of their own. If they are bands, give all those of every tile."
            )
        usable &= np.isin(np.argsort(own)[: len(order)], placed.raster.bands)
    if not usable.any():
        raise InputError(f"{leader.raster.path}: no band is usable in all the files. Extract them apart.")
    wavelengths = first[order][usable]
    span = f"{wavelengths[0]:g} to {wavelengths[-1]:g} nm"
    placements = []
    for raster, (placed, own) in zip(on_one_scale([p.raster for p, _ in opened]), opened, strict=True):
        raster = replace(_with_limits(raster), bands=np.argsort(own)[: len(order)][usable])
        placements.append(placed.on(raster.noting(*delivery.notes, *notes, wavelengths=span)))
    return Mosaic(placements, plots), wavelengths


def _thermal_files(
    rasters: Sequence[Raster], plots: gpd.GeoDataFrame
) -> tuple[tuple[Raster, ...], list[str]]:
    """Those that hold temperatures, and a note on each of the others."""
    thermal, notes = [], []
    for raster in rasters:
        if converted := in_celsius(raster, 0, sample_pixels(raster, Placement(raster, plots))):
            thermal.append(converted)
        else:
            notes.append(_no_temperatures(raster))
        raster.close()
    return tuple(thermal), notes


def _no_temperatures(raster: Raster) -> str:
    return f"{raster.path.name}: its thermal band is not in °C, kelvin or centikelvin, and was left out."


def _prepare(
    raster: Raster,
    labels: list[Label],
    placed: Placement | None,
    given: np.ndarray | None,
    settings: Settings,
) -> tuple[Raster, np.ndarray]:
    """The raster with its alpha, usable bands and scale; and by stored band its wavelength, or else NaN."""
    by_file = isinstance(raster, Stack)
    sample = sample_pixels(raster, placed)
    sample = sample[:: sample.size // _SAMPLE_VALUES + 1]
    if not by_file:
        raster, sample = _with_alpha(raster, labels, sample)
    # A tile without plots may show only water or a road, which says nothing about its scale.
    if placed and not placed.touching.any():
        sample = sample[:0]
    labels = labels[: len(raster.bands)]
    ends_warm = bool(settings.camera and not by_file and in_celsius(raster, len(labels) - 1, sample))
    wavelengths, thermal, origin = identify_bands(
        raster, labels, given, settings.camera, by_file=by_file, ends_warm=ends_warm
    )
    if thermal is not None and (converted := in_celsius(raster, thermal, sample)):
        raster = replace(raster, thermal=(converted,)).noting(**converted.findings)
    elif thermal is not None and len(sample):
        raster = raster.noting(_no_temperatures(raster))
    raster = raster.noting(wavelengths_from=origin)
    good = np.ones(len(labels), bool) if by_file else good_bands(raster)
    if not good.all():
        raster = raster.noting(bad_bands=int((~good).sum()))
    good &= np.isfinite(wavelengths)
    if not good.any():
        raise InputError(f"{raster.path}: its bad-band list (bbl) rules out every band. Mend the header.")

    low, high = raster.fill.possible
    sound = ((sample >= low) & (sample <= high))[:, raster.bands]
    # Bands that were blanked everywhere, such as those of water vapour, would leave no pixel with data.
    if len(sample) and (blank := good & ~sound.any(axis=0)).any():
        raster = raster.noting(f"{raster.path.name}: {blank.sum()} bands hold no data and were left out.")
        good &= ~blank
    raster, sample = replace(raster, bands=raster.bands[good]), sample[sound[:, good].all(axis=1)]
    if raster.dtype.kind == "u":
        raster = raster.filled(fills=(0.0, raster.nodata or float(np.iinfo(raster.dtype).max)))
        sample = sample[(sample[:, raster.bands] != raster.fill.fills[1]).any(axis=1)]

    of_camera = bool(settings.camera) or all(label.kind for label in labels)
    if of_camera or by_file:
        raster, sample = with_band_gaps(raster, sample)
    raster = with_scale(raster, sample.astype(float), wavelengths[good], settings, of_camera)
    spectra = raster.scaled(sample)
    odd = odd_pixels(spectra, wavelengths[good])
    unnamed = origin in ("given", "the camera's order") and not all(label.known for label in labels)
    if (len(odd) and odd.mean() > MOST_ODD_SHARE) or (
        unnamed and len(labels) < MULTISPECTRAL_BANDS and out_of_order(spectra, wavelengths[good])
    ):
        raster = raster.noting(
            f"{raster.path.name}: has spectra that no crop or soil has. Check the order of the bands, and "
            "their calibration.",
            odd_spectra=True,
        )
    return raster, wavelengths


def _with_alpha(raster: Raster, labels: list[Label], sample: np.ndarray) -> tuple[Raster, np.ndarray]:
    """The raster with its last band as alpha if it is that, and the sample's opaque pixels."""
    *others, last = labels
    if others and last.kind == "alpha":
        raster = replace(raster, alpha=len(others), bands=np.arange(len(others)))
    # GDAL tags the last of four 8-bit bands as alpha by default, although it may be the near infrared.
    elif others and raster.alpha is not None and len(sample) and not looks_like_alpha(sample):
        raster = replace(raster, alpha=None, bands=np.arange(raster.count))
    return find_alpha(raster, sample)


def _with_limits(raster: Raster) -> Raster:
    """A copy in which values that no surface could reflect are no data."""
    low, high = raster.fill.possible
    # Such a no-data value spoils the pixel even where it is in one band only.
    if raster.nodata and BRIGHTEST / raster.gain[raster.bands].min() < raster.nodata < high:
        raster = raster.filled(possible=(low, just_inside(raster.nodata, raster.dtype)))
    # Noise takes a narrow band far below 0, but never a broad one.
    if len(raster.bands) < MULTISPECTRAL_BANDS:
        darkest = ((_DARKEST - raster.offset) / raster.gain)[raster.bands].min()
        raster = raster.filled(possible=(max(low, darkest), raster.fill.possible[1]))
    # One value in all of several bands is no reading if it is negative, or as bright as a white surround.
    return raster.expecting(0, _WHITE) if len(raster.bands) > 2 else raster.expecting(_DARKEST, BRIGHTEST)
