"""How far a flight's strips lie to the side of each other, measured on sloping soil where they overlap."""

from collections.abc import Callable

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.rules import RULES


def strip_shifts(
    cells: Grid,
    x: np.ndarray,
    y: np.ndarray,
    z: np.ndarray,
    strips: np.ndarray,
    count: int,
    terrain: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> np.ndarray:
    """For each of `count` strips, a row of how far in m it lies east, north and above the others' mean.

    A strip that is shifted by s lies lower by s times the slope of the `terrain`. So the height of the soil's
    points is regressed on that slope, comparing strips only within the `cells` that they share. All shifts
    are 0 unless one stands out from chance and is large enough to matter.
    """
    height, step, none = z - terrain(x, y), RULES.across_m / 2, np.zeros((count, 3))
    x, y, height, strips = (values[abs(height) < RULES.shifted_soil_m] for values in (x, y, height, strips))
    slopes = [(terrain(x - dx, y - dy) - terrain(x + dx, y + dy)) / (2 * step) for dx, dy in step * np.eye(2)]
    soil = np.hypot(*slopes) < RULES.steepest_soil
    cell, height, strips = cells.cells(x[soil], y[soil]), height[soil], strips[soil]
    sizes = np.bincount(cell * count + strips, minlength=cells.size * count).reshape(-1, count)
    # The terrain follows each strip by its share of the cell's points.
    own = np.eye(count)[strips] - sizes[cell] / sizes.sum(axis=1)[cell, None]
    terms = np.column_stack([own * slopes[0][soil, None], own * slopes[1][soil, None], own])
    if np.count_nonzero(own.any(axis=1)) < RULES.least_shared_points:
        return none
    noise = float(np.sqrt(np.mean(height**2)))
    normal = terms.T @ terms + (noise / RULES.usual_shift_m) ** 2 * np.eye(3 * count)
    shifts = np.linalg.solve(normal, terms.T @ height).reshape(3, count).T
    # Only what a vertical offset cannot explain counts, so an even slope shows no shift.
    level = np.linalg.solve(normal[-count:, -count:], own.T @ height)
    gain = np.sum((height - own @ level) ** 2) - np.sum((height - terms @ shifts.T.ravel()) ** 2)
    if gain < max(RULES.shift_errors**2 * noise**2, RULES.least_shift_gain_m**2 * np.sum(own**2)):
        return none
    return shifts
