"""A flight's terrain over the whole field, and the evidence on it from outside the heights themselves."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyproj
import shapely

from uavlai.methods.geometry.grid import Bounds, Grid
from uavlai.methods.geometry.polygon import covered_nodes
from uavlai.methods.terrain.patches import running
from uavlai.methods.terrain.pooling import Look
from uavlai.methods.terrain.terrain import Ground, Soil
from uavlai.sensors.contract import Job

# Bare ground is sought this far around the plots, in m.
HEADLAND_M = 6.0
IMAGERY = ("rgb", "cube")
_LEAST_GREEN_SHARE = 0.02
# Plots share a direction if their sides agree this well, as sides that scatter by 17 degrees do.
_LEAST_ALIGNED, _SAMPLE_PLOTS = 0.5, 50


@dataclass(frozen=True)
class Terrain:
    """The terrains of several tiles as one. Each answers for its own box, and beyond it where no other does.

    With a `base`, the tiles hold how far this flight lies above that. `sure` is false if that distance could
    be the height of grass or a crop. `record` and `notes` say what was done.
    """

    boxes: np.ndarray
    grounds: list[Ground]
    base: Look | None = None
    sure: bool = True
    record: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, parts: Iterable[tuple[Bounds, Ground | None]]) -> Terrain:
        found = [(box, ground) for box, ground in parts if ground]
        return cls(np.array([box for box, _ in found], float).reshape(-1, 4), [ground for _, ground in found])

    def around(self, box: Bounds) -> Terrain:
        """Only the tiles that overlap a box."""
        near = np.flatnonzero(((self.boxes[:, :2] < box[2:]) & (self.boxes[:, 2:] > box[:2])).all(axis=1))
        return replace(self, boxes=self.boxes[near], grounds=[self.grounds[tile] for tile in near])

    @property
    def noise(self) -> float:
        """The deviation of the soil's points in m."""
        return float(np.median([ground.noise for ground in self.grounds] or 0.0))

    def look(self, x: np.ndarray, y: np.ndarray) -> Soil:
        """Heights are NaN where there is no terrain."""
        soil = self.tiled(x, y)
        if self.base is None:
            return soil
        base = self.base(x, y)
        error = np.sqrt(soil.error**2 + base.error**2) if base.error.any() else soil.error
        return Soil(np.add(soil.heights, base.heights, out=soil.heights), error, base.seen)

    def at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self.look(x, y).heights

    def tiled(self, x: np.ndarray, y: np.ndarray) -> Soil:
        """What the tiles hold, without the base."""
        if len(self.grounds) == 1:
            return self.grounds[0].look(x, y)
        soil = Soil.unknown(len(x))
        if not len(x):
            return soil
        extent = np.array([x.min(), y.min(), x.max() + 1e-3, y.max() + 1e-3])
        for rim in np.outer((0, HEADLAND_M), (-1, -1, 1, 1)):
            near = self.around(tuple(extent + rim))
            for box, ground in zip(near.boxes + rim, near.grounds, strict=True):
                ground.fill(soil, x, y, box)
            if not np.isnan(soil.heights).any():
                break
        return soil


class Clues:
    """Where the plots are, and what the flight's imagery shows, at the nodes of any grid."""

    def __init__(self, outlines: np.ndarray, crs: pyproj.CRS, buffer_m: float, job: Job) -> None:
        self._outlines, self._crs = shapely.STRtree(outlines), crs
        self._shrunk_m = max(-buffer_m, 0)
        self._imagery = [job.found[name] for name in IMAGERY if name in job.found]
        self._turn = threading.Lock()
        self.saw_plants = False
        """Whether the imagery has shown any crop. If not, the crop may be ripe and look like soil."""

    @cached_property
    def long_side(self) -> float | None:
        """The direction of the plots' longer sides in radians from east, if most share one."""
        outlines = self._outlines.geometries
        outlines = outlines[
            np.argsort(shapely.bounds(outlines).sum(axis=1))[:: len(outlines) // _SAMPLE_PLOTS + 1]
        ]
        corners, ring = shapely.get_coordinates(shapely.oriented_envelope(outlines), return_index=True)
        sides = np.diff(corners @ (1, 1j))[ring[1:] == ring[:-1]] ** 2
        # A side that is turned by a right angle has the same fourth power, so square plots have a say too.
        either = (sides**2).sum()
        if abs(either) <= _LEAST_ALIGNED * abs(sides**2).sum():
            return None
        longer = np.angle(sides.sum())
        return float(longer + np.angle(either * np.exp(-2j * longer)) / 2) / 2

    def in_plots(self, grid: Grid) -> np.ndarray:
        x, y = Grid(grid.origin, tuple(np.multiply(grid.steps, grid.shape)), (2, 2), grid.angle).nodes()
        near = self._outlines.query(shapely.box(x.min(), y.min(), x.max(), y.max()))
        return covered_nodes(self._outlines.geometries[near], grid)

    def sown(self, grid: Grid) -> np.ndarray:
        """The nodes in the plots as they were before the user shrank them."""
        inside = self.in_plots(grid)
        return running(np.maximum, inside, grid.reach(self._shrunk_m)) if self._shrunk_m else inside

    @property
    def plants(self) -> Callable[[Grid], np.ndarray] | None:
        """Gives 1 at nodes on a plant, 0 on the background and NaN outside the imagery, if there is any."""
        return self._plants if self._imagery else None

    def _plants(self, grid: Grid) -> np.ndarray:
        (x, y), found = grid.nodes(), np.full(grid.size, np.nan)
        with self._turn:
            for imagery in self._imagery:
                unknown = np.isnan(found)
                found[unknown] = imagery.plants_at(x[unknown], y[unknown], self._crs)
            self.saw_plants |= bool(np.mean(found > 0) > _LEAST_GREEN_SHARE)
        return found.reshape(grid.shape)
