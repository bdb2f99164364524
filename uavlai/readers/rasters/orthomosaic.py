"""RGB orthomosaics, with their colours on one scale from 0 to 255."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import geopandas as gpd
import numpy as np

from uavlai.errors import InputError
from uavlai.files import PathLike
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.readers.rasters.piece import Piece
from uavlai.readers.rasters.placement import Placement
from uavlai.readers.rasters.preview import find_alpha, sample_pixels
from uavlai.readers.rasters.raster import Raster, open_raster
from uavlai.settings import Settings

_COLOURS = ("red", "green", "blue")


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
        whites[raster.dtype] = max(whites.get(raster.dtype, 0), _white(raster, sample[:, raster.bands]))
        raster.close()
        placements.append(placed.on(raster))
    # A dark tile alone could suggest too low a white level, so all tiles of one type share the highest.
    return Mosaic([p.on(_to_255(p.raster, whites[p.raster.dtype] or 255)) for p in placements], plots)


def _to_255(raster: Raster, white: int) -> Raster:
    raster = replace(raster, gain=np.full(raster.count, 255 / white), offset=np.zeros(raster.count))
    if white == 4095:
        raster = raster.noting(f"{raster.path.name} was read as 12-bit colour, with white at 4,095.")
    return raster.expecting(0, 2 * 255).noting(white_level=white)


def colours(piece: Piece) -> np.ndarray:
    """Red, green and blue from 0 to 255 as (rows, cols, 3): uint8 if stored so, otherwise float32."""
    raster = piece.raster
    if raster.dtype == np.uint8:
        if raster.count == 3 and raster.bands.tolist() == [0, 1, 2] and piece.values.strides[1] == 3:
            return np.array(piece.values, order="C")
        return np.stack([piece.values[..., band] for band in raster.bands], axis=-1)
    rgb = np.ascontiguousarray(raster.scaled(piece.values))
    rgb[~piece.valid] = 0
    return rgb.clip(0, 255, out=rgb)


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
    return np.array(
        [tagged.index(colour) for colour in _COLOURS] if set(_COLOURS) <= set(tagged) else [0, 1, 2]
    )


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
    bright = np.percentile(sample, 99)
    if raster.dtype.kind == "f" and bright <= 1.5:
        return 1
    if bright <= 300:
        return 255
    if bright <= 4095:
        return 4095
    if bright <= 70000:
        return 65535
    raise InputError(f"{raster.path}: has values up to {bright:.0f}. Export it as 8-bit or 16-bit colour.")
