"""A terrain with the evidence that it rests on."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.rules import RULES

# Terrains are kept to a tenth of a millimetre, so that one from a season's cache equals a fresh one.
STORED_PER_M = 10_000


class Soil(NamedTuple):
    """At some places: the terrain's height and standard error in m, and whether soil was seen there."""

    heights: np.ndarray
    error: np.ndarray
    seen: np.ndarray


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
        soil = Soil(self.at(x, y), np.empty(len(x)), np.empty(len(x), bool))
        _look(self.grid.frame, self.error.astype(np.float32, copy=False), self.seen, x, y, *soil)
        return soil


@kernel
def _look(
    frame: np.ndarray, errors: np.ndarray, seen: np.ndarray, x: np.ndarray, y: np.ndarray,
    heights: np.ndarray, error: np.ndarray, saw: np.ndarray,
) -> None:  # fmt: skip
    rows, columns = seen.shape
    x0, y0, a, b, c, d = frame[0], frame[1], frame[2], frame[3], frame[4], frame[5]
    for point in range(len(x)):
        east, north = x[point] - x0, y[point] - y0
        u, v = a * east + b * north + 0.5, c * east + d * north + 0.5
        i, j = np.uint32(min(max(u, 0.0), rows - 1.0)), np.uint32(min(max(v, 0.0), columns - 1.0))
        error[point], saw[point] = errors[i, j], seen[i, j]
        if abs(u - i - 0.5) > 2 or abs(v - j - 0.5) > 2:
            heights[point], saw[point] = np.nan, False
