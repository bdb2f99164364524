"""One tile of a point cloud, measured against its terrain."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import shapely

from uavlai.methods.canopy.plant_points import GROUND, strays
from uavlai.methods.canopy.pulses import pulse_shares, soil_reflectance
from uavlai.methods.canopy.soil_layer import SoilLayer, soil_layers
from uavlai.methods.geometry.grid import Grid
from uavlai.methods.geometry.polygon import inside_polygon
from uavlai.methods.geometry.tiles import Tile
from uavlai.methods.terrain.cell_model import median_terrain
from uavlai.methods.terrain.cloth import drape
from uavlai.methods.terrain.ground import cloth_cell
from uavlai.methods.terrain.rules import RULES
from uavlai.methods.terrain.terrain import Soil
from uavlai.sensors.heights.cloud_tiles import Cloud, TileCloud
from uavlai.sensors.heights.columns import surface_threshold
from uavlai.sensors.heights.terrain import Terrain
from uavlai.settings import Settings

# The paper gives no settings for its cloth. These are the filter's own, with a threshold that crops exceed.
_CLOTH_M, _CLOTH_THRESHOLD_M = 0.5, 0.1
# Returns within this many deviations of the terrain show the soil's brightness, and so many are plenty.
_SOIL_DEVIATIONS, _BRIGHTNESS_POINTS = 3, 20_000


@dataclass(frozen=True)
class TileHeights:
    """Per point: the terrain `under` it, its height above that (NaN without any), and whether it counts.

    `soil` is given where the classes are settled without a threshold, and `threshold` where one is fixed.
    `aside_m` is how far the strips lay to the side of each other.
    """

    terrain: Terrain
    under: Soil
    height: np.ndarray
    usable: np.ndarray
    soil: np.ndarray | None
    threshold: float | None
    aside_m: float

    def over(self, points: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, SoilLayer]:
        """How far in m some plots' points lie above their plot's threshold, and those plots' soil.

        Where classes decide, the first are infinite and the thresholds NaN.
        """
        none = np.zeros(len(starts) - 1)
        if self.soil is not None:
            return np.where(self.soil[points], -np.inf, np.inf), SoilLayer(none + np.nan, none, none)
        height = self.height.take(points)
        if self.threshold is not None:
            return height - self.threshold, SoilLayer(none + self.threshold, none, none)
        layer = soil_layers(height, starts, self.terrain.noise)
        # Where the terrain follows seen soil only roughly, as on a bank, the soil scatters more about it.
        rough = _SOIL_DEVIATIONS * self.under.error.take(points) * self.under.seen.take(points)
        limit = np.maximum(np.repeat(layer.threshold, np.diff(starts)), rough.clip(0, RULES.relief_m / 2))
        return height - limit, layer


def tile_heights(flight: Cloud, tile: Tile, cloud: TileCloud, known: Terrain | None) -> TileHeights | None:
    """Heights above a terrain that is `known` or else the tile's own, or None if there is no terrain."""
    settings, soil = flight.settings, None
    if settings.ground == "classes":
        soil = cloud.read.classification[cloud.order] == GROUND
    elif settings.recipe.cloth_by_plot:
        soil = _soil_by_cloth(cloud, flight.store.outlines[tile.plots[0]], settings)
    aside_m = 0.0
    if known or soil is None:
        near = known and known.around(tile.box)
        cloud, terrain, aside_m = flight.strips_together(
            cloud, lambda own: near or flight.tile_terrain(tile, own)
        )
    elif soil.any():
        x, y, z = cloud.x[soil], cloud.y[soil], cloud.z[soil]
        terrain = Terrain.of(
            [(tile.box, median_terrain(cloud.bounds, x, y, z, settings.terrain_cell, cloud.density))]
        )
    else:
        return None
    under = terrain.look(cloud.x, cloud.y)
    height = cloud.z - under.heights
    usable = np.isfinite(height)
    if settings.recipe.drop_strays:
        grid = Grid.over(cloud.bounds, cloth_cell(cloud.density))
        found = strays(grid, cloud.x, cloud.y, height, terrain.noise)
        usable &= ~found if soil is None else ~found | soil
    threshold = settings.plant_threshold if flight.laser else surface_threshold(terrain.noise, settings)
    return TileHeights(terrain, under, height, usable, soil, threshold, aside_m)


def _soil_by_cloth(cloud: TileCloud, outline: shapely.Geometry, settings: Settings) -> np.ndarray:
    """The paper's recipe, on the points inside one outline alone."""
    x, y, z = cloud.x, cloud.y, cloud.z
    inside = inside_polygon(outline, x, y)
    if not inside.any():
        return inside
    resolution = settings.cloth_resolution or _CLOTH_M
    grid, cloth = drape(x[inside], y[inside], z[inside], resolution, 3, False)
    threshold = _CLOTH_THRESHOLD_M if settings.plant_threshold is None else settings.plant_threshold
    return inside & (abs(z - grid.read(cloth, x, y)) < threshold)


def return_weights(cloud: TileCloud, heights: TileHeights) -> tuple[np.ndarray, float | None]:
    """Each point's share of its pulse, and the soil's brightness beside the leaves that was allowed for.

    That is None if pulses with several returns had to be counted instead.
    """
    read, weights = cloud.read, np.ones(len(cloud.x))
    several = ((read.return_count != 1) | (read.return_number != 1)).take(cloud.order)
    shared = np.flatnonzero(several)
    if not len(shared):
        return weights, 1.0
    chosen = cloud.order.take(shared)
    intensity, brightness = read.intensity.take(chosen), 1.0
    if heights.soil is None:
        limit = _SOIL_DEVIATIONS * heights.terrain.noise
        some = np.s_[:: len(weights) // _BRIGHTNESS_POINTS + 1]
        on_soil, starts = heights.height[some] < limit, cloud.index.starts
        # Leaves split pulses around them. A bank or a road above the terrain does not, and is left out.
        leafy = np.repeat(np.diff(shared.searchsorted(starts)) > 0, np.diff(starts))[some]
        single = ~several[some] & heights.usable[some] & (on_soil | leafy)
        brightness = soil_reflectance(read.intensity.take(cloud.order[some][single]), on_soil[single])
        intensity *= 1 + (heights.height.take(shared) < limit) * np.float32(1 / brightness - 1)
    fields = (read.source, read.gps_time, read.return_number, read.return_count)
    xyz = np.array([axis.take(shared) for axis in (cloud.x, cloud.y, cloud.z)])
    shares = pulse_shares(*(field.take(chosen) for field in fields), intensity, xyz)  # type: ignore[call-arg]
    if shares is None:
        return weights, None
    weights[shared] = shares
    return weights, brightness
