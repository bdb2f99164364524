"""Ridges that stand higher or lower than in the bare flight, though in the same places.

Rain wears them down, light hilling builds them up, and one surface model draws them more sharply than
another. Each scales their relief, and the soil that shows among the plots tells by how much.
"""

from collections.abc import Sequence

import numpy as np

from uavlai.methods.terrain.pooling import Look
from uavlai.methods.terrain.rules import RULES
from uavlai.methods.terrain.terrain import Ground, Soil

# The tiles that show most soil speak for the whole field.
_MOST_TILES = 2


def land_and_relief(gap: Ground, bare: Look) -> tuple[np.ndarray, np.ndarray]:
    """The `bare` flight's heights in m at a tile's nodes: without its ridges, and what they add."""
    grid = gap.grid
    heights = bare(*grid.nodes()).heights.reshape(grid.shape)
    known = np.isfinite(heights)
    plane = grid.plane(np.nan_to_num(heights), known * 1.0)
    land = plane + grid.mean(np.nan_to_num(heights - plane), known, RULES.half_bed_m)
    return land, _ridges(np.nan_to_num(heights - land))


def _ridges(relief: np.ndarray) -> np.ndarray:
    """A bank stands out from the land by more than a ridge does."""
    return relief.clip(-RULES.ridge_heights_m[1] / 2, RULES.ridge_heights_m[1] / 2)


def ridge_growth(gaps: Sequence[Ground], bare: Look) -> float:
    """By what share the ridges have grown, from tiles of how far this flight lies above the `bare` one."""
    samples = [np.empty((2, 0))]
    shown = [(gap, gap.among_plots) for gap in gaps if gap.among_plots is not None and gap.among_plots.any()]
    for gap, soil in sorted(shown, key=lambda tile: -tile[1].sum())[:_MOST_TILES]:
        # The offset between the flights is smooth, and drops out with the mean.
        both = land_and_relief(gap, bare)[1], gap.heights
        samples.append(np.array([(v - gap.grid.mean(v * soil, soil, RULES.half_bed_m))[soil] for v in both]))
    relief, change = np.hstack(samples)
    if len(relief) < RULES.least_shared_points or relief.std() < RULES.ridge_heights_m[0] / 4:
        return 0.0
    growth = float(relief @ change / (relief @ relief))
    return growth if abs(growth) * relief.std() > RULES.least_growth_m else 0.0


def regrown(bare: Look, land: Look, growth: float) -> Look:
    """The `bare` terrain with its ridges, which stand on the `land`, grown by a share."""

    def look(x: np.ndarray, y: np.ndarray) -> Soil:
        soil = bare(x, y)
        change = growth * _ridges(np.nan_to_num(soil.heights - land(x, y).heights))
        return Soil(soil.heights + change, np.hypot(soil.error, RULES.growth_error * change), soil.seen)

    return look
