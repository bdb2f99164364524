"""Crops whose leaves are far finer than the pixels, so that no pixel is pure leaf unless the crop is closed.

Each pixel has a leaf area, and its gaps follow Beer's law. The greenest pixels of such a crop are easily
taken for leaves, above all where a bare margin shows the soil.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from training.colours import log_uniform, texture

_PROJECTION = 0.5  # The ground that a unit of leaf area hides from above.
_SUNLIT_LEAVES = 0.6  # The least share of the leaves in view that the sun reaches.


class Sward(NamedTuple):
    """By pixel: its share of `leaf`, and a Stand's three lights on its leaves and on its soil."""

    leaf: np.ndarray
    on_leaves: np.ndarray
    on_soil: np.ndarray


def swards(random: Generator, side: int, count: int) -> Iterator[Sward]:
    """Squares of one crop under one sun."""
    usual, spread = log_uniform(random, 0.6, 7), random.choice([0.03, 0.15, 0.3, 0.5])
    uneven, grain = random.uniform(0.05, 0.5), random.integers(4)
    rowed, period = max(random.uniform(-1, 0.7), 0), random.uniform(2, 6)
    # Soil in the gaps may be as bright as in the open, as under a high sun, or lie in deep shade.
    shading, scattering = max(random.uniform(-0.4, 1), 0), random.uniform(0, 0.6)
    margin, edge = random.choice([0, 0.1, 0.3, 0.5]), random.choice([0.01, 0.01, 1, 3])
    across = np.arange(side)
    for _ in range(count):
        lai = usual * np.exp(random.normal(0, spread) + uneven * texture(random, side, grain))
        lai *= 1 + rowed * np.cos(2 * np.pi * across / period)
        planted = ((across - side * margin * random.uniform(-0.3, 1.3)) / edge + (margin == 0) * side).clip(
            0, 1
        )
        leaf = planted * (1 - np.exp(-_PROJECTION * lai))
        open_sky = 1 - planted * (1 - np.exp(-shading * _PROJECTION * lai))
        sunlit = _SUNLIT_LEAVES + (1 - _SUNLIT_LEAVES) * open_sky
        on_leaves = np.array([sunlit, sunlit, scattering * leaf**2])
        yield Sward(leaf, on_leaves, np.array([open_sky, open_sky, scattering * (1 - open_sky)]))
