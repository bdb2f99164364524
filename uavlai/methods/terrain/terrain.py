"""A terrain with the evidence that it rests on."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from uavlai.methods.geometry.grid import Bounds, Grid
from uavlai.methods.geometry.tiles import within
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
    `mound_m` is the plots' mean height that may be bare ridges or beds, and not crop.
    Without `clear_ridges`, leaves that hang over the alleys may be all there is to them. All are in metres.
    `among_plots` marks the soil that a surface shows inside the trial.
    """

    grid: Grid
    heights: np.ndarray
    error: np.ndarray
    seen: np.ndarray
    noise: float
    ridge_m: float = 0.0
    mound_m: float = 0.0
    clear_ridges: bool = True
    among_plots: np.ndarray | None = None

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
        """The heights are NaN more than two steps beyond the grid."""
        places = self.grid.places(x, y, beyond=2)
        heights, cells = places.read(self.heights), places.cells.astype(np.intp)
        soil = Soil(heights, self.error.astype(float).take(cells), self.seen.take(cells))
        outside = np.flatnonzero(np.isnan(places.along))
        soil.error[outside], soil.seen[outside] = 0, False
        return soil

    def fill(self, soil: Soil, x: np.ndarray, y: np.ndarray, box: Bounds) -> None:
        """Look at those of the points that lie in a box and have no height yet."""
        open_points = np.flatnonzero(within(box, x, y) & np.isnan(soil.heights))
        for values, found in zip(soil, self.look(x.take(open_points), y.take(open_points)), strict=True):
            values[open_points] = found
