"""A canopy's temperature, and whether the thermal image is sharp enough to tell it from the soil's.

A thermal sensor's pixels are several times as large as those of the other bands, whatever their size in the
mosaic. So the sharpness is measured: a sharp image steps from leaf to soil just where the plant mask does.
"""

from typing import NamedTuple

import numpy as np

from uavlai.compiled import kernel

# With more cover than this, too little soil shows to warm the canopy's pixels.
_CLOSED_COVER = 0.9
# The plants' temperatures form a plateau if their quartiles are within this share of the contrast with soil.
_PLATEAU = 0.15
# A sharp image makes more than this share of the contrast within one pixel of the plants' edge.
_SHARP_STEP = 0.7
# Below this contrast, in °C, the step is lost in noise. A blurred image is then known by its smoothness: the
# mean squared difference of neighbours is twice the variance in sharp noise, and a quarter of that here.
_LEAST_CONTRAST_C, _SMOOTH = 0.2, 0.5


class Warmth(NamedTuple):
    """Sums over pixels and over pairs of neighbours, in °C. Those of an image's parts add up."""

    pixels: float
    total: float
    squares: float
    plant_pixels: float
    plant_total: float
    pairs: float
    pair_squares: float
    edges: float
    edge_steps: float


@kernel
def warmth(celsius: np.ndarray, plant: np.ndarray) -> Warmth:
    """Of (rows, cols), leaving out NaN. `edges` are the pairs of a plant and a soil pixel."""
    pixels = total = squares = plant_pixels = plant_total = pairs = pair_squares = edges = edge_steps = 0.0
    rows, cols = celsius.shape
    for row in range(rows):
        for col in range(cols):
            own, leaf = celsius[row, col], plant[row, col]
            if np.isnan(own):
                continue
            pixels, total, squares = pixels + 1, total + own, squares + own * own
            plant_pixels, plant_total = plant_pixels + leaf, plant_total + leaf * own
            for other in ((row - 1, col), (row, col - 1)):
                if min(other) >= 0 and not np.isnan(celsius[other]):
                    step = celsius[other] - own
                    pairs, pair_squares = pairs + 1, pair_squares + step * step
                    if plant[other] != leaf:
                        edges, edge_steps = edges + 1, edge_steps + (step if leaf else -step)
    return Warmth(pixels, total, squares, plant_pixels, plant_total, pairs, pair_squares, edges, edge_steps)


def canopy_temperature(leaves: np.ndarray, sums: Warmth) -> tuple[float, bool]:
    """The median of the plant pixels' temperatures, and whether soil is blurred into it.

    A mean would be drawn up by the pixels at the leaves' edges, whose soil can be 20 °C warmer.
    """
    if not len(leaves):
        return np.nan, False
    low, median, high = np.percentile(leaves, [25, 50, 75]).tolist()
    if sums.plant_pixels > _CLOSED_COVER * sums.pixels or not sums.edges:
        return median, False
    soil = (sums.total - sums.plant_total) / (sums.pixels - sums.plant_pixels)
    contrast = soil - sums.plant_total / sums.plant_pixels
    # Plants that are mostly edge can be mixed all alike, which looks like a plateau.
    narrow = 2 * sums.edges > sums.plant_pixels and abs(contrast) >= _LEAST_CONTRAST_C
    if high - low <= _PLATEAU * abs(contrast) and not narrow:
        return median, False
    if abs(contrast) >= _LEAST_CONTRAST_C:
        return median, sums.edge_steps / sums.edges / contrast < _SHARP_STEP
    variance = sums.squares / sums.pixels - (sums.total / sums.pixels) ** 2
    return median, sums.pair_squares / sums.pairs < _SMOOTH * variance
