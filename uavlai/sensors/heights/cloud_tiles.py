"""A point cloud in tiles: each ordered, freed of duplicates, with its strips levelled and its own terrain."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import shapely

from uavlai.methods.canopy.photographs import has_depth
from uavlai.methods.canopy.plant_points import GROUND
from uavlai.methods.geometry.grid import Bounds, Grid, whole_metres
from uavlai.methods.geometry.point_order import PointIndex, sort_points, thinned
from uavlai.methods.geometry.tiles import MOST_POINTS, Tile, plan_tiles
from uavlai.methods.terrain.cell_model import median_terrain
from uavlai.methods.terrain.ground import cloth_cell, find_ground
from uavlai.methods.terrain.pooling import Look
from uavlai.methods.terrain.rules import RULES
from uavlai.methods.terrain.sideways import strip_shifts
from uavlai.methods.terrain.strips import find_strips
from uavlai.methods.terrain.surface_ground import photographed_ground
from uavlai.methods.terrain.terrain import Ground
from uavlai.readers.clouds.cloud import Points, PointStore
from uavlai.sensors.heights.terrain import HEADLAND_M, Clues, Terrain
from uavlai.settings import Settings
from uavlai.threads import thread_map

_TILE_MARGIN_M = 2.0
# What kind of cloud this is shows in squares of so many points, on so many plots.
_SAMPLE_POINTS, _SAMPLES = 3000, 12


@dataclass(frozen=True)
class TileCloud:
    """A tile's points with their surroundings. `x`, `y` and `z` are those of `read[order]`.

    `strips` are the source IDs of its strips, with the offsets in m that were taken off their `z`, and
    `strip_of` numbers each point's strip.
    """

    read: Points
    order: np.ndarray
    index: PointIndex
    bounds: Bounds
    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    strips: tuple[tuple[int, float], ...] = ()
    strip_of: np.ndarray | None = None

    @cached_property
    def density(self) -> float:
        """Points per m2 where there are any."""
        return len(self.x) / np.count_nonzero(self.index.counts) / self.index.grid.cell_area


@dataclass(frozen=True)
class Cloud:
    """A flight's gathered points, and what else is known for finding its soil."""

    store: PointStore
    clues: Clues
    settings: Settings

    def tiles(self, *, with_headland: bool = False, plot_by_plot: bool = False) -> list[Tile]:
        """Tiles that neighbouring plots share, or each plot's own."""
        outlines, margin_m = self.store.outlines, _TILE_MARGIN_M
        if with_headland or not self.laser:
            # The surroundings may take up to about two thirds of a tile.
            margin_m = float(np.clip(0.2 * math.sqrt(MOST_POINTS / self._density), margin_m, HEADLAND_M))
        if not plot_by_plot:
            return plan_tiles(outlines, self._count_in, margin_m)
        return [
            replace(tile, plots=np.array([plot]))
            for plot in range(len(outlines))
            for tile in plan_tiles(outlines[plot : plot + 1], self._count_in, _TILE_MARGIN_M)
        ]

    def _count_in(self, box: Bounds) -> float:
        return self.store.count_in_box(_shrunk(box))

    @cached_property
    def _samples(self) -> list[Points]:
        """The points nearest to the middles of some plots, whatever the order of the plots."""
        middles = np.unique(shapely.get_coordinates(shapely.point_on_surface(self.store.outlines)), axis=0)
        found = []
        for x, y in middles[:: len(middles) // _SAMPLES + 1]:
            for reach in (1, 3, 10, 30):
                points = self.store.points_in(shapely.box(x - reach, y - reach, x + reach, y + reach))
                if len(points) >= _SAMPLE_POINTS / 3:
                    break
            if len(points):
                apart = np.maximum(abs(points.x - x), abs(points.y - y))
                rank = min(_SAMPLE_POINTS, len(apart) - 1)
                found.append(points[apart <= np.partition(apart, rank)[rank]])
        return found

    @property
    def _density(self) -> float:
        return max((len(p) / max(np.ptp(p.x) * np.ptp(p.y), 0.01) for p in self._samples), default=1.0)

    @cached_property
    def laser(self) -> bool:
        """Whether a laser made the cloud, and not photographs. Its fields tell, or else its shape."""

        def varies(name: str) -> bool:
            return any(np.ptp(getattr(points, name)) > 0 for points in self._samples)

        if self.settings.recipe.cloth_by_plot or self.settings.ground == "classes":
            return True
        if varies("gps_time") and any(map(varies, ("intensity", "cos_angle", "return_count"))):
            return True
        return has_depth(np.array([points.x, points.y, points.z]) for points in self._samples) is not False

    def read(self, tile: Tile) -> TileCloud:
        """The points in a tile's window, of which there is at least one."""
        points = self.store.points_in(shapely.box(*_shrunk(tile.window)))
        bounds = whole_metres(points.x.min(), points.y.min(), points.x.max(), points.y.max())
        # Cells of two dozen points or more are never empty by chance, so they also show what is covered.
        cell = 0.25 * math.ceil(math.sqrt(24 / tile.density) / 0.25)
        order, index, (x, y, z) = sort_points(
            Grid.over(bounds, cell), points.x, points.y, points.z, points.gps_time, points.return_number
        )
        cloud = TileCloud(points, order, index, bounds, x, y, z)
        if self.settings.recipe.level_strips:
            strips = find_strips(points.source, points.gps_time, cloud.order, cloud.z, cloud.index.starts)
            cloud = replace(cloud, strip_of=strips.of_point)
            if strips.offsets.any():
                found = tuple(zip((strips.sources & 0xFFFF).tolist(), strips.offsets.tolist(), strict=True))
                return replace(cloud, z=cloud.z - strips.offsets[strips.of_point], strips=found)
        return cloud

    def ground(self, cloud: TileCloud, base: Look | None = None) -> Ground | None:
        """The terrain that a tile's own points give, or with a `base`, how far it lies above that."""
        settings, x, y = self.settings, cloud.x, cloud.y
        z = cloud.z - base(x, y).heights if base else cloud.z
        usable = np.isfinite(z)
        if settings.ground == "classes":
            usable &= cloud.read.classification[cloud.order] == GROUND
        if not usable.any():
            return None
        if not usable.all():
            x, y, z = x[usable], y[usable], z[usable]
        if settings.ground == "classes":
            return median_terrain(cloud.bounds, x, y, z, settings.terrain_cell, cloud.density)
        if not self.laser:
            return photographed_ground(cloud.bounds, x, y, z, cloud.density, self.clues)
        options = {"cell": settings.cloth_resolution, "plants": self.clues.plants, "always_ask": bool(base)}
        return find_ground(cloud.bounds, x, y, z, cloud.density, **options).as_stored()

    def tile_terrain(self, tile: Tile, cloud: TileCloud, base: Look | None = None) -> Terrain:
        return replace(Terrain.of([(tile.box, self.ground(cloud, base))]), base=base)

    def terrain(self, tiles: list[Tile], base: Look | None = None) -> Terrain:
        """The `ground` of every tile."""

        def of_tile(tile: Tile) -> list[Ground]:
            return self.strips_together(self.read(tile), partial(self.tile_terrain, tile, base=base))[
                1
            ].grounds

        found = zip(tiles, thread_map(of_tile, tiles, self.settings.workers), strict=True)
        return Terrain.of((tile.box, ground) for tile, grounds in found for ground in grounds)

    def strips_together(
        self, cloud: TileCloud, terrain_of: Callable[[TileCloud], Terrain]
    ) -> tuple[TileCloud, Terrain, float]:
        """The points with their strips shifted onto one terrain, that terrain, and how many m apart they lay.

        The shifted points serve for heights alone. Nothing tells which strip lies right among the plots.
        """
        strips, terrain = cloud.strip_of, terrain_of(cloud)
        if strips is None or not strips.any() or not self.laser:
            return cloud, terrain, 0.0
        some = thinned(cloud.x, cloud.y, len(strips) // RULES.shift_points + 1)
        cells = Grid.over(cloud.bounds, cloth_cell(cloud.density))
        moved = np.zeros((int(strips.max()) + 1, 2))
        for _ in range(RULES.shift_rounds):
            x, y, z = cloud.x[some], cloud.y[some], cloud.z[some]
            shifts = strip_shifts(cells, x, y, z, strips[some], len(moved), terrain.at)
            if not shifts.any():
                break
            moved += shifts[:, :2]
            east, north, up = shifts[strips].T
            cloud = replace(cloud, x=cloud.x - east, y=cloud.y - north, z=cloud.z - up)
            terrain = terrain_of(cloud)
        return cloud, terrain, float(np.hypot(*np.ptp(moved, axis=0)))


def _shrunk(box: Bounds) -> Bounds:
    """Shrunk a little, so that it touches no further cell of the store."""
    return box[0] + 0.001, box[1] + 0.001, box[2] - 0.001, box[3] - 0.001
