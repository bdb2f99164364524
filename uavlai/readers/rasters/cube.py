"""Hyperspectral cubes and multispectral mosaics: reflectance by wavelength."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import geopandas as gpd
import numpy as np

from uavlai.errors import InputError
from uavlai.files import PathLike
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.readers.rasters.placement import Placement
from uavlai.readers.rasters.preview import find_alpha, looks_like_alpha, sample_pixels
from uavlai.readers.rasters.raster import Raster, just_inside, open_raster
from uavlai.readers.rasters.reflectance import BRIGHTEST, with_scale
from uavlai.readers.rasters.wavelengths import find_wavelengths, good_bands
from uavlai.settings import Settings

# Two files of one camera may round its wavelengths differently.
_SAME_BAND_NM = 0.51


def open_cube(
    paths: Sequence[PathLike], plots: gpd.GeoDataFrame, settings: Settings
) -> tuple[Mosaic, np.ndarray]:
    """Check a flight's cubes and place the plots on them.

    Also returns the wavelengths in nm, ascending, of the bands that are usable in every file. Each
    raster's `bands` are those, and its gain and offset give reflectance as a fraction.
    """
    opened = []
    for path in paths:
        raster = open_raster(path, settings)
        # A raw scan is neither georeferenced nor reflectance, and the second is the more useful error.
        placed = Placement(raster, plots) if raster.crs and not raster.transform.is_identity else None
        raster, wavelengths = _prepare(raster, placed, settings)
        raster.close()
        opened.append((placed.on(raster) if placed else Placement(raster, plots), wavelengths))
    leader, first = min(opened, key=lambda pair: (pair[0].raster.path.name, pair[0].raster.path))
    usable = np.ones(len(first), bool)
    for placed, own in opened:
        if len(own) != len(first) or np.abs(np.sort(own) - np.sort(first)).max() > _SAME_BAND_NM:
            raise InputError(
                f"{placed.raster.path}: has other wavelengths than {leader.raster.path.name}. "
                "Extract each camera's files in a run of their own."
            )
        usable &= np.isin(np.argsort(own), placed.raster.bands)
    if not usable.any():
        raise InputError(f"{leader.raster.path}: no band is usable in all the files. Extract them apart.")
    wavelengths = np.sort(first)[usable]
    span = f"{wavelengths[0]:g} to {wavelengths[-1]:g} nm"
    placements = [
        placed.on(replace(placed.raster, bands=np.argsort(own)[usable]).noting(wavelengths=span))
        for placed, own in opened
    ]
    return Mosaic(placements, plots), wavelengths


def _prepare(raster: Raster, placed: Placement | None, settings: Settings) -> tuple[Raster, np.ndarray]:
    """The raster with its alpha, usable bands, scale and fill, and the wavelengths by stored band."""
    sample = sample_pixels(raster, placed)
    # GDAL tags the last of four 8-bit bands as alpha by default, although it may be the near infrared.
    if raster.alpha is not None and len(sample) and not looks_like_alpha(sample):
        raster = replace(raster, alpha=None, bands=np.arange(raster.count))
    raster, sample = find_alpha(raster, sample)
    # A tile without plots may show only water or a road, which says nothing about its scale.
    if placed and not placed.touching.any():
        sample = sample[:0]
    wavelengths, origin = find_wavelengths(raster, settings.wavelengths)
    raster, good = raster.noting(wavelengths_from=origin), good_bands(raster)
    if not good.any():
        raise InputError(f"{raster.path}: its bad-band list (bbl) rules out every band. Mend the header.")
    if not good.all():
        raster = raster.noting(bad_bands=int((~good).sum()))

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

    raster = with_scale(raster, sample.astype(float), wavelengths[good], settings.reflectance_scale)
    # A no-data value that no surface could reflect spoils the pixel even where it is in one band only.
    if raster.nodata and BRIGHTEST / raster.gain[raster.bands].min() < raster.nodata < high:
        raster = raster.filled(possible=(low, just_inside(raster.nodata, raster.dtype)))
    return raster.expecting(-0.5, BRIGHTEST), wavelengths
