"""RGB orthomosaics, with their colours on one scale from 0 to 255."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import geopandas as gpd
import numpy as np
from rasterio.windows import Window

from uavlai.errors import InputError
from uavlai.files import PathLike
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.readers.rasters.placement import Placement
from uavlai.readers.rasters.preview import find_alpha, sample_pixels
from uavlai.readers.rasters.raster import Raster, open_raster
from uavlai.settings import Settings

_COLOURS = ("red", "green", "blue")
_UNUSUAL_WHITES = (2**10 - 1, 2**12 - 1, 2**14 - 1)  # Cameras' own depths, which files hold in 16 bits.
_OVERSHOOT = 1.15  # How far past white resampling may carry the brightest 1 % of a float mosaic.
_CORNER = 4  # Pixels across a corner that must be of one grey to be a surround.
_SURROUND_SLACK = 5.5  # Levels of 255 by which lossy compression may move a surround from black or white.


def open_orthomosaic(paths: Sequence[PathLike], plots: gpd.GeoDataFrame, settings: Settings) -> Mosaic:
    """Check the files of an RGB mosaic, and place the plots on them."""
    placements = []
    whites: dict[np.dtype, int] = {}
    for path in paths:
        raster = open_raster(path, settings)
        placed = Placement(raster, plots)
        if raster.count < 3:
            raise InputError(
                f"{raster.path}: has {raster.count} band{'s' * (raster.count > 1)}, and an RGB mosaic has "
                "three. Give the colour orthomosaic; a surface model goes to --dsm."
            )
        settled = raster.dtype == np.uint8 and (raster.count == 3 or raster.alpha == 3)
        sample = np.empty((0, raster.count)) if settled else sample_pixels(raster, placed)
        if raster.count > 3:
            raster, sample = find_alpha(raster, sample)
        empty_fourth = raster.count == 4 and raster.alpha is None and not sample[:, 3].any()
        raster = replace(raster, bands=_colour_bands(raster), alpha=3 if empty_fourth else raster.alpha)
        if not settings.rgb_white:
            whites[raster.dtype] = max(whites.get(raster.dtype, 0), _white(raster, sample[:, raster.bands]))
        raster.close()
        placements.append(placed.on(raster))
    # A dark tile alone could suggest too low a white level, so all tiles of one type share the highest.
    given = settings.rgb_white
    scaled = [_to_255(p.raster, given or whites[p.raster.dtype] or 255, bool(given)) for p in placements]
    return Mosaic([placed.on(raster) for placed, raster in zip(placements, scaled, strict=True)], plots)


def _to_255(raster: Raster, white: float, stated: bool) -> Raster:
    raster = replace(raster, gain=np.full(raster.count, 255 / white), offset=np.zeros(raster.count))
    if not stated and white in _UNUSUAL_WHITES:
        raster = raster.noting(
            f"{raster.path.name} was read as {int(white).bit_length()}-bit colour, with white at {white:,}. "
            "If that is wrong, give --set rgb_white=VALUE; cover does not depend on it."
        )
    darkest, lightest = _surround(raster, white)
    if lightest < 255:
        raster = raster.noting(surround="white")
    return raster.expecting(darkest, lightest).noting(white_level=white)


def _surround(raster: Raster, white: float) -> tuple[float, float]:
    """The greys from 0 to 255 that are data. Black or white that fills a corner of the grid is not."""
    darkest, lightest = 0.0, 2 * 255.0
    if raster.alpha is None and min(raster.width, raster.height) >= _CORNER:
        for top, left in product((0, raster.height - _CORNER), (0, raster.width - _CORNER)):
            corner = raster.read(Window(left, top, _CORNER, _CORNER))[0][..., raster.bands]
            low, high = 255 * float(corner.min()) / white, 255 * float(corner.max()) / white
            if low == high:
                darkest = _SURROUND_SLACK if 0 < high < _SURROUND_SLACK else darkest
                lightest = 255 - _SURROUND_SLACK if 255 - _SURROUND_SLACK < low < lightest else lightest
        raster.close()
    return darkest, lightest


def _colour_bands(raster: Raster) -> np.ndarray:
    with raster.dataset() as dataset:
        named = [(name or "").strip().lower() for name in dataset.descriptions]
        tagged = [colour.name for colour in dataset.colorinterp]
    if set(_COLOURS) <= set(named):
        return np.array([named.index(colour) for colour in _COLOURS])
    # Programs tag the first three bands of any file as red, green and blue, so a larger stack needs names.
    if len(raster.bands) > (4 if raster.dtype == np.uint8 or tagged[:3] == list(_COLOURS) else 3):
        raise InputError(
            f"{raster.path}: has {len(raster.bands)} bands, and does not name the red, green and blue ones. "
            "Give a multispectral mosaic to --cube, with --wavelengths."
        )
    order = tagged if set(_COLOURS) <= set(tagged) else _COLOURS
    return np.array([order.index(colour) for colour in _COLOURS])


def _white(raster: Raster, sample: np.ndarray) -> int:
    """The stored value of full brightness, or 0 if the sample does not tell."""
    if raster.dtype == np.uint8:
        return 255
    with raster.dataset() as dataset:
        bits = dataset.tags(1, ns="IMAGE_STRUCTURE").get("NBITS")
    if bits and raster.dtype.kind == "u":
        return 2 ** int(bits) - 1
    low, high = raster.fill.possible
    sample = sample[(sample >= low) & (sample <= high) & ~np.isin(sample, raster.fill.fills)]
    if not sample.size:
        return 0
    if raster.dtype.kind == "u" and not (sample % 257).any():  # 8-bit colour, spread over 16 bits.
        return 65535
    bright, floating = np.percentile(sample, 99), raster.dtype.kind == "f"
    if floating and bright <= 1.5:
        return 1
    # A picture in which nothing reaches a quarter of white is rarer than one of two bits less.
    for white in (255, *_UNUSUAL_WHITES, 65535):
        if bright <= white * (_OVERSHOOT if floating else 1):
            return white
    raise InputError(f"{raster.path}: has values up to {bright:.0f}. Give white with --set rgb_white=VALUE.")
