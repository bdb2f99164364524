"""A flight's terrain over the whole field, and the evidence on it from outside the heights themselves."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyproj
import shapely

from uavlai.methods.geometry.grid import Bounds, Grid
from uavlai.methods.geometry.polygon import covered_nodes
from uavlai.methods.geometry.tiles import within
from uavlai.methods.terrain.patches import running
from uavlai.methods.terrain.pooling import Look
from uavlai.methods.terrain.rules import RULES
from uavlai.methods.terrain.terrain import Ground, Soil
from uavlai.sensors.contract import Job

# Bare ground is sought this far around the plots, in m.
HEADLAND_M = 6.0
IMAGERY = ("rgb", "cube")
_LEAST_GREEN_SHARE = 0.02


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
        return Soil(soil.heights + base.heights, np.hypot(soil.error, base.error), base.seen)

    def at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self.look(x, y).heights

    def tiled(self, x: np.ndarray, y: np.ndarray) -> Soil:
        """What the tiles hold, without the base."""
        soil = Soil(np.full(len(x), np.nan), np.zeros(len(x)), np.zeros(len(x), bool))
        if not len(x):
            return soil
        rim = np.array([-1, -1, 1, 1]) * HEADLAND_M
        extent = np.array([x.min(), y.min(), x.max(), y.max()])
        near = self.around(tuple(extent + rim)) if len(self.grounds) > 1 else self
        if len(near.grounds) == 1:
            return near.grounds[0].look(x, y)
        left = np.arange(len(x))
        for grown in (0, rim):
            for box, ground in zip(near.boxes + grown, near.grounds, strict=True):
                if len(left) and (box[:2] <= extent[2:]).all() and (box[2:] > extent[:2]).all():
                    here = within(box, x[left], y[left])
                    here, left = left[here], left[~here]
                    for values, found in zip(soil, ground.look(x[here], y[here]), strict=True):
                        values[here] = found
        return soil


class Clues:
    """Where the plots are, and what the flight's imagery shows, at the nodes of any grid."""

    def __init__(self, outlines: np.ndarray, crs: pyproj.CRS, buffer_m: float, job: Job) -> None:
        self._outlines, self._crs = shapely.STRtree(outlines), crs
        # Plots that the user shrank are sown up to their first outline.
        self._rim_m = RULES.foot_m - min(buffer_m, 0)
        self._imagery = [job.found[name] for name in IMAGERY if name in job.found]
        self._turn = threading.Lock()
        self.saw_plants = False
        """Whether the imagery has shown any crop. If not, the crop may be ripe and look like soil."""

    def in_plots(self, grid: Grid) -> np.ndarray:
        x, y = grid.nodes()
        near = self._outlines.query(shapely.box(x.min(), y.min(), x.max(), y.max()))
        return covered_nodes(self._outlines.geometries[near], grid)

    def sown(self, grid: Grid) -> np.ndarray:
        """The nodes in and just around the plots."""
        return running(np.maximum, self.in_plots(grid), grid.reach(self._rim_m))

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
