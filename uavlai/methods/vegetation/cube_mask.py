"""Which pixels of a cube are plant: bright in the near infrared for their light, and greener than soil."""

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.vegetation.pixel_features import REACH
from uavlai.methods.vegetation.scene import soil_ndvi
from uavlai.methods.vegetation.soil import Soil

NDVI_GUARD = 0.3  # Above that of common soils, sand and straw, and below that of living leaves.
_SUNLIT_LEAF_NIR = 0.45  # Reflectance at 800 nm that some leaf of a well-lit, calibrated canopy reaches.
# Where the soil is nearly as green as the guard, the guard keeps this many deviations of its noise
# clear of it, within these limits in NDVI.
_SOIL_DEVIATIONS, _SOIL_MARGIN = 3.5, (0.06, 0.12)
# Reflectance that stands for exactly a threshold must pass, however it was rounded when stored.
_ROUNDING = 1e-6


def ndvi_guard(soil: Soil) -> float:
    """The least NDVI of a plant pixel on this soil."""
    ndvi = soil_ndvi(soil.colour)
    margin = np.clip(_SOIL_DEVIATIONS * soil.noise * (1 - ndvi**2) / 2, *_SOIL_MARGIN)
    return max(NDVI_GUARD, round(ndvi + float(margin), 3)) if soil.seen else NDVI_GUARD


def greener_than(red: np.ndarray, nir: np.ndarray, ndvi: float) -> np.ndarray:
    """Whether the NDVI is at least this."""
    return nir - red >= (ndvi - _ROUNDING) * (nir + red)


def bright_enough(nir: np.ndarray, least_nir: float, brightest: float | np.ndarray = np.inf) -> np.ndarray:
    """Whether pixels reach `least_nir`, lowered in step with the light if the `brightest` around is dim."""
    return nir >= least_nir * np.minimum(brightest / _SUNLIT_LEAF_NIR, 1) - _ROUNDING


def light_around(nir: np.ndarray) -> np.ndarray:
    """The image with its narrow shadows filled in. The wide shadow of a cloud stays, edge and all."""
    return -_highest_near(-_highest_near(np.ascontiguousarray(nir), REACH // 2), REACH // 2)


@kernel
def _highest_near(image: np.ndarray, reach: int) -> np.ndarray:
    """The maximum over a square. SciPy's filter takes longer to start than a plot takes to measure."""
    rows, cols = image.shape
    highest, line = np.empty_like(image), np.empty(cols + 2 * reach, image.dtype)
    for row in range(rows):
        line[:] = -np.inf
        for other in range(max(row - reach, 0), min(row + reach + 1, rows)):
            for col in range(cols):
                line[reach + col] = max(line[reach + col], image[other, col])
        for col in range(cols):
            highest[row, col] = line[col]
        for step in range(1, 2 * reach + 1):
            for col in range(cols):
                highest[row, col] = max(highest[row, col], line[col + step])
    return highest
