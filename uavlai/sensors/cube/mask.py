"""Which pixels of a cube are plant: the one step behind cover, the saved mask and the report."""

from typing import NamedTuple

import numpy as np

from uavlai.methods.vegetation.cube_mask import NDVI_GUARD, plant_pixels
from uavlai.methods.vegetation.indices import INDICES, choose_bands
from uavlai.readers.rasters.piece import Piece
from uavlai.settings import Settings


class CubeMask(NamedTuple):
    """The positions of the mask's bands, and its thresholds."""

    red: int
    nir: int
    least_nir: float
    least_ndvi: float | None


class Classified(NamedTuple):
    """A piece's plant pixels as (rows, cols), and the reflectance of all its counted pixels, row by row."""

    plant: np.ndarray
    red: np.ndarray
    nir: np.ndarray


def choose_mask(wavelengths: np.ndarray, settings: Settings) -> CubeMask | None:
    """The mask that these bands allow, if any."""
    guard = settings.ndvi_threshold
    if guard is None and settings.recipe.ndvi_guard:
        guard = NDVI_GUARD
    roles = INDICES["ndvi"].roles
    bands = choose_bands(roles, wavelengths)
    if bands is None and guard is None:
        bands = choose_bands({"nir": roles["nir"]}, wavelengths)
    if bands is None:
        return None
    return CubeMask(bands.get("red", bands["nir"]), bands["nir"], settings.nir_threshold, guard)


def classify(mask: CubeMask | None, piece: Piece) -> Classified:
    """Without a mask, every pixel counts as plant."""
    if mask is None:
        return Classified(piece.inside, np.empty(0), np.empty(0))
    raster, plant = piece.raster, np.zeros_like(piece.inside)
    red, nir = (
        piece.values[..., band][piece.inside] * raster.gain[band] + raster.offset[band]
        for band in raster.bands[[mask.red, mask.nir]]
    )
    plant[piece.inside] = plant_pixels(red, nir, mask.least_nir, mask.least_ndvi)
    return Classified(plant, red, nir)
