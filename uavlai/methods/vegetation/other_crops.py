"""Notice a crop that is not green, such as a ripe or a purple one, which the mask takes for ground."""

import numpy as np

from uavlai.methods.vegetation.colour import ColourSums
from uavlai.methods.vegetation.greenness import RED_WEIGHT

MOST_LEAF = 0.05  # Share of leaf up to which a pixel is ground.
_LEAST_GROUND = 0.25  # Share of a plot. Less is mostly shade, and could hide little.
# Both are logarithms of ratios. Wet and dry patches of one soil differ by about half as much.
_WARMER = 0.14  # ln(R / B): ripe wheat has 0.25 more than loam, and a red crop 0.35.
_LESS_GREEN = 0.14  # 0.75 ln(G / R) + 0.25 ln(G / B): a purple crop has 0.3 to 0.5 less.


def unlike_the_alleys(sums: ColourSums, pixels: np.ndarray, alleys: np.ndarray) -> np.ndarray:
    """For plots of so many `pixels`, whether what is not leaf differs from the colour of the `alleys`.

    Shade makes ground bluer, and stray leaves make it greener, so neither counts.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        red, green, blue = np.log(sums.ground / alleys).T
        odd = (red - blue > _WARMER) | (RED_WEIGHT * red + (1 - RED_WEIGHT) * blue - green > _LESS_GREEN)
    return odd & (sums.ground_pixels > _LEAST_GROUND * pixels)
