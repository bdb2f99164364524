"""Square cells on the map's own grid, and moving windows over them."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import shapely


class Lattice(NamedTuple):
    """Cell centres in metres: `x` from west to east, and `y` from north to south."""

    x: np.ndarray
    y: np.ndarray
    step_m: float

    @classmethod
    def over(cls, bounds: tuple[float, ...], step_m: float, phase_m: float | None = None) -> Lattice:
        """Centres at `phase_m` past the multiples of `step_m`, to the bounds or just beyond them.

        By default they are the middles of the cells that touch the bounds. Either way they depend on the
        map's origin alone, so maps of different parts of a field agree where they overlap.
        """
        inset = step_m / 2 if phase_m is None else 0
        phase = step_m / 2 if phase_m is None else phase_m

        def axis(low: float, high: float) -> np.ndarray:
            first = math.floor((low + inset - phase) / step_m + 1e-6)
            last = math.ceil((high - inset - phase) / step_m - 1e-6)
            return np.arange(first, max(first, last) + 1) * step_m + phase

        west, south, east, north = bounds
        return cls(axis(west, east), axis(south, north)[::-1], step_m)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.y), len(self.x)

    def windows(self, side_m: float) -> tuple[Lattice, float]:
        """Where to put windows of this side, and how far one may lie from a cell that needs it.

        They lie on every nth cell, at most half a side apart: closer ones would share nearly all their data.
        """
        step = self.step_m * max(1, math.floor(side_m / 2 / self.step_m))
        bounds = self.x[0], self.y[-1], self.x[-1], self.y[0]
        return Lattice.over(bounds, step, self.step_m / 2), math.sqrt(2) * (step - self.step_m)

    def inside(self, area: shapely.Geometry) -> np.ndarray:
        """Which centres lie in the area, as (rows, columns)."""
        shapely.prepare(area)
        return shapely.intersects_xy(area, self.x[None], self.y[:, None])

    def squares(self, chosen: np.ndarray, side_m: float) -> np.ndarray:
        """A square around each chosen centre, row by row."""
        rows, columns = np.nonzero(chosen)
        x, y, half = self.x[columns], self.y[rows], side_m / 2
        return shapely.box(x - half, y - half, x + half, y + half)

    def pooled(self, values: np.ndarray, cells: Lattice) -> np.ndarray:
        """The mean of our values within each of the `cells`, which are no smaller. NaN is left out."""
        rows = np.rint((cells.y[0] - self.y) / cells.step_m).astype(int).clip(0, len(cells.y) - 1)
        columns = np.rint((self.x - cells.x[0]) / cells.step_m).astype(int).clip(0, len(cells.x) - 1)
        known = np.isfinite(values)
        cell, size = np.add.outer(rows * len(cells.x), columns)[known], math.prod(cells.shape)
        with np.errstate(invalid="ignore"):
            means = np.bincount(cell, values[known], size) / np.bincount(cell, None, size)
        return means.reshape(cells.shape)

    def interpolate(self, values: np.ndarray, cells: Lattice) -> np.ndarray:
        """Our values at the `cells`, bilinearly. A neighbour without a value is left out."""

        def around(positions: np.ndarray, count: int) -> list[tuple[np.ndarray, np.ndarray]]:
            below, share = np.divmod(positions.round(6), 1)
            return [(below.astype(int), 1 - share), (np.minimum(below.astype(int) + 1, count - 1), share)]

        rows = around((self.y[0] - cells.y) / self.step_m, len(self.y))
        columns = around((cells.x - self.x[0]) / self.step_m, len(self.x))
        found = np.array([values[np.ix_(row, column)] for row, _ in rows for column, _ in columns])
        weights = np.isfinite(found) * [np.outer(down, across) for _, down in rows for _, across in columns]
        with np.errstate(invalid="ignore"):
            return (np.nan_to_num(found) * weights).sum(axis=0) / weights.sum(axis=0)
