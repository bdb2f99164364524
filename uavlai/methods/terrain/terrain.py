"""A terrain with the evidence that it rests on."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.grid import Bounds, Grid
from uavlai.methods.terrain.rules import RULES

# Terrains are kept to a tenth of a millimetre, so that one from a season's cache equals a fresh one.
STORED_PER_M = 10_000


class Soil(NamedTuple):
    """At some places: the terrain's height and standard error in m, and whether soil was seen there."""

    heights: np.ndarray
    error: np.ndarray
    seen: np.ndarray

    @classmethod
    def unknown(cls, places: int) -> Soil:
        return cls(np.full(places, np.nan), np.zeros(places), np.zeros(places, bool))


@dataclass(frozen=True)
class Ground:
    """Soil heights on a grid, their standard error, and the nodes where soil was really seen.

    `noise` is the deviation of the soil's points, and `ridge_m` the height of any ridges under the crop.
    All are in metres.
    """

    grid: Grid
    heights: np.ndarray
    error: np.ndarray
    seen: np.ndarray
    noise: float
    ridge_m: float = 0.0

    @classmethod
    def unseen(cls, grid: Grid, heights: np.ndarray, noise: float) -> Ground:
        """A guess that no soil supports."""
        return cls(
            grid, heights, np.full(grid.shape, RULES.unknown_error_m), np.zeros(grid.shape, bool), noise
        )

    def as_stored(self) -> Ground:
        heights = np.rint(self.heights * STORED_PER_M) / STORED_PER_M
        return replace(self, heights=heights, error=self.error.astype(np.float16).astype(np.float32))

    def at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self.grid.read(self.heights, x, y)

    def look(self, x: np.ndarray, y: np.ndarray) -> Soil:
        """The heights are NaN more than a step beyond the grid."""
        soil = Soil.unknown(len(x))
        self.fill(soil, x, y, (-np.inf, -np.inf, np.inf, np.inf))
        return soil

    def fill(self, soil: Soil, x: np.ndarray, y: np.ndarray, box: Bounds) -> None:
        """Look at those of the points that lie in a box and have no height yet."""
        heights, error = (
            np.ascontiguousarray(self.heights, float),
            np.ascontiguousarray(self.error, np.float32),
        )
        _look(
            self.grid.frame,
            heights,
            error,
            np.ascontiguousarray(self.seen),
            np.array(box, float),
            x,
            y,
            *soil,
        )


@kernel
def _look(
    frame: np.ndarray, values: np.ndarray, errors: np.ndarray, seen: np.ndarray, box: np.ndarray,
    x: np.ndarray, y: np.ndarray, heights: np.ndarray, error: np.ndarray, saw: np.ndarray,
) -> None:  # fmt: skip
    rows, columns = seen.shape
    x0, y0, a, b, c, d = frame[0], frame[1], frame[2], frame[3], frame[4], frame[5]
    # A point on the edge between two boxes is in the eastern or northern one.
    west, south, east, north = box[0] - 1e-6, box[1] - 1e-6, box[2] - 1e-6, box[3] - 1e-6
    for point in range(len(x)):
        if not (west <= x[point] < east and south <= y[point] < north and np.isnan(heights[point])):
            continue
        u, v = a * (x[point] - x0) + b * (y[point] - y0), c * (x[point] - x0) + d * (y[point] - y0)
        if not (-2 <= u <= rows + 1 and -2 <= v <= columns + 1):
            continue
        u, v = min(max(u, -0.5), rows - 0.5), min(max(v, -0.5), columns - 0.5)
        i, j = np.uint32(min(u + 0.5, rows - 1.0)), np.uint32(min(v + 0.5, columns - 1.0))
        error[point], saw[point] = errors[i, j], seen[i, j]
        row, column = min(int(u), rows - 2), min(int(v), columns - 2)
        i, j, k, m = np.uint32(row), np.uint32(column), np.uint32(row + 1), np.uint32(column + 1)
        near = values[i, j] + (v - column) * (values[i, m] - values[i, j])
        far = values[k, j] + (v - column) * (values[k, m] - values[k, j])
        heights[point] = near + (u - row) * (far - near)
