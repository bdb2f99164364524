"""One tile of a point cloud: ordered, freed of duplicates, and measured against its terrain."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import shapely

from uavlai.methods.canopy.plant_points import GROUND, noise_below, strays
from uavlai.methods.canopy.pulses import pulse_shares
from uavlai.methods.geometry.grid import Bounds, Grid, whole_metres
from uavlai.methods.geometry.point_order import PointIndex, duplicates, sort_points
from uavlai.methods.geometry.polygon import inside_polygon
from uavlai.methods.geometry.tiles import Tile, plan_tiles
from uavlai.methods.terrain.cell_model import median_terrain
from uavlai.methods.terrain.cloth import drape
from uavlai.methods.terrain.ground import Ground, cloth_cell, find_ground
from uavlai.readers.clouds.cloud import Points, PointStore
from uavlai.settings import Settings

SURROUNDINGS_M = 3.0
_TILE_MARGIN_M = 2.0
# The paper gives no settings for its cloth. These are the filter's own, with a threshold that crops exceed.
_PUBLISHED_CLOTH_M, _PUBLISHED_THRESHOLD_M = 0.5, 0.1


class Terrain(Protocol):
    """Soil heights anywhere (NaN where unknown), and where they rest on soil that was really seen."""

    def at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray: ...

    def seen_at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class TileCloud:
    """A tile's points with their surroundings. `x`, `y` and `z` are those of `read[order]`."""

    read: Points
    order: np.ndarray
    index: PointIndex
    bounds: Bounds
    x: np.ndarray
    y: np.ndarray
    z: np.ndarray

    @property
    def density(self) -> float:
        """Points per m2 where there are any."""
        return len(self.x) / np.count_nonzero(self.index.counts) / math.prod(self.index.grid.steps)


@dataclass(frozen=True)
class TileHeights:
    """Per point: the height above the terrain (NaN without any), and whether it is to be ignored.

    `soil` is given where the classes are settled without a threshold.
    """

    terrain: Terrain
    height: np.ndarray
    stray: np.ndarray
    noise: float
    soil: np.ndarray | None


def cloud_tiles(store: PointStore, *, plot_by_plot: bool = False, margin_m: float = 0.0) -> list[Tile]:
    """Tiles that neighbouring plots share, or each plot's own. `margin_m` widens the ground they cover."""

    def count_in(box: Bounds) -> float:
        return store.count_in(_area(box))

    outlines = shapely.buffer(store.outlines, margin_m, join_style="mitre") if margin_m else store.outlines
    if not plot_by_plot:
        return plan_tiles(outlines, count_in, _TILE_MARGIN_M)
    return [
        Tile(tile.box, tile.window, np.array([plot]), tile.density)
        for plot in range(len(outlines))
        for tile in plan_tiles(outlines[plot : plot + 1], count_in, _TILE_MARGIN_M)
    ]


def _area(box: Bounds) -> shapely.Polygon:
    """Shrunk a little, so that it touches no further cell of the store."""
    return shapely.box(box[0] + 0.001, box[1] + 0.001, box[2] - 0.001, box[3] - 0.001)


def read_tile(store: PointStore, tile: Tile) -> TileCloud:
    """The points in a tile's window, of which there is at least one."""
    points = store.points_in(_area(tile.window))
    bounds = whole_metres(points.x.min(), points.y.min(), points.x.max(), points.y.max())
    # Cells of two dozen points or more are never empty by chance, so they also show what is covered.
    cell = 0.25 * math.ceil(math.sqrt(24 / tile.density) / 0.25)
    order, index = sort_points(Grid.over(bounds, cell), points.x, points.y, points.z)
    cloud = TileCloud(points, order, index, bounds, points.x[order], points.y[order], points.z[order])
    repeated = duplicates(cloud.x, cloud.y, cloud.z, order, points.gps_time, points.return_number)
    return keep_points(cloud, ~repeated) if repeated.any() else cloud


def keep_points(cloud: TileCloud, chosen: np.ndarray) -> TileCloud:
    kept = np.flatnonzero(chosen)
    x, y, z = cloud.x[kept], cloud.y[kept], cloud.z[kept]
    return TileCloud(cloud.read, cloud.order[kept], cloud.index.keeping(kept), cloud.bounds, x, y, z)


def return_weights(cloud: TileCloud) -> tuple[np.ndarray, bool]:
    """Each point's weight for PAI, and whether pulses with several returns had to be counted instead."""
    read, weights = cloud.read, np.ones(len(cloud.x))
    shared = np.flatnonzero(((read.return_count != 1) | (read.return_number != 1))[cloud.order])
    if not len(shared):
        return weights, False
    chosen = cloud.order[shared]
    fields = (read.source, read.gps_time, read.return_number, read.return_count, read.intensity)
    xyz = np.array([cloud.x[shared], cloud.y[shared], cloud.z[shared]])
    shares = pulse_shares(*(field[chosen] for field in fields), xyz)  # type: ignore[call-arg]
    if shares is not None:
        weights[shared] = shares
    return weights, shares is None


def own_ground(
    cloud: TileCloud, settings: Settings, outline: shapely.Geometry | None = None
) -> tuple[Ground | None, np.ndarray | None]:
    """The terrain that the tile's own points give, and the soil points if the method names them.

    With an `outline`, the paper's recipe is followed on the points inside it alone.
    """
    x, y, z = cloud.x, cloud.y, cloud.z
    if settings.ground == "classes":
        soil = cloud.read.classification[cloud.order] == GROUND
    elif outline is not None:
        inside = inside_polygon(outline, x, y)
        soil = np.zeros(len(x), bool)
        if inside.any():
            resolution = settings.cloth_resolution or _PUBLISHED_CLOTH_M
            grid, cloth = drape(x[inside], y[inside], z[inside], resolution, 3, False)
            threshold = (
                _PUBLISHED_THRESHOLD_M if settings.plant_threshold is None else settings.plant_threshold
            )
            soil = inside & (abs(z - grid.read(cloth, x, y)) < threshold)
    else:
        return find_ground(cloud.bounds, x, y, z, cloud.density, cell=settings.cloth_resolution), None
    if not soil.any():
        return None, soil
    return median_terrain(cloud.bounds, x[soil], y[soil], z[soil], settings.terrain_cell, cloud.density), soil


def tile_heights(
    cloud: TileCloud, settings: Settings, outline: shapely.Geometry, bare_soil: Terrain | None
) -> TileHeights | None:
    """Heights above the bare-soil flight or the tile's own terrain, or None if there is no terrain."""
    terrain: Terrain | None = bare_soil
    soil = None
    by_plot = settings.recipe.cloth_by_plot
    if bare_soil is None or by_plot or settings.ground == "classes":
        own, soil = own_ground(cloud, settings, outline if by_plot else None)
        terrain = bare_soil or own
    if terrain is None:
        return None
    height = cloud.z - terrain.at(cloud.x, cloud.y)
    unknown = np.isnan(height)
    noise = terrain.noise if isinstance(terrain, Ground) else noise_below(height)
    if settings.recipe.drop_strays:
        found = strays(Grid.over(cloud.bounds, cloth_cell(cloud.density)), cloud.x, cloud.y, height, noise)
        unknown |= found if soil is None else found & ~soil
    return TileHeights(terrain, height, unknown, noise, soil)
