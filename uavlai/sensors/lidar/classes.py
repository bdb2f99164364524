"""A tile's points with their classes, and its height rasters: for saved layers and for drawing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from uavlai.methods.canopy.height_model import highest, model_cell
from uavlai.methods.canopy.plant_points import GROUND, HIGH_STRAY, LOW_STRAY, PLANT, UNCLASSIFIED
from uavlai.methods.geometry.grid import Bounds, Grid
from uavlai.methods.geometry.polygon import Members
from uavlai.methods.geometry.tiles import cell_centres, within
from uavlai.readers.clouds.cloud import Points
from uavlai.sensors.heights.cloud_tiles import TileCloud
from uavlai.sensors.lidar.tiles import TileHeights
from uavlai.settings import Settings


def point_classes(heights: TileHeights, batches: Sequence[Members]) -> np.ndarray:
    """ASPRS classes. Each plot's points get that plot's threshold, and the rest one of their own."""
    height, between = heights.height, heights.usable.copy()
    classes = np.select([height < 0, height > 0], [LOW_STRAY, HIGH_STRAY], UNCLASSIFIED).astype(np.uint8)
    for batch in batches:
        inside = batch.keeping(heights.usable)
        classes[inside.points] = np.where(heights.over(inside.points, inside.starts)[0] > 0, PLANT, GROUND)
        between[inside.points] = False
    rest = np.flatnonzero(between)
    classes[rest] = np.where(heights.over(rest, np.array([0, len(rest)]))[0] > 0, PLANT, GROUND)
    return classes


def tile_layers(
    cloud: TileCloud,
    heights: TileHeights,
    box: Bounds,
    batches: Sequence[Members],
    cell_m: float,
    settings: Settings,
) -> tuple[Points, np.ndarray, np.ndarray]:
    """The classified points in a tile's box, and its terrain and canopy height at the `cell_centres`."""
    classes = point_classes(heights, batches)
    # The paper's recipe classifies nothing outside its plot.
    saved = (
        batches[0].points if settings.recipe.cloth_by_plot else np.flatnonzero(within(box, cloud.x, cloud.y))
    )
    points = replace(cloud.read[cloud.order[saved]], z=cloud.z[saved], classification=classes[saved])

    usable = saved[heights.usable[saved]]
    x, y = (axis.ravel() for axis in np.meshgrid(*cell_centres(box, cell_m)))
    rim = max(float(model_cell(cloud.density)), cell_m)
    grid = Grid.over((box[0] - rim, box[1] - rim, box[2] + rim, box[3] + rim), rim)
    plant_height = np.where(classes[usable] == PLANT, heights.height[usable].clip(0), 0.0)
    canopy = highest(grid, cloud.x[usable], cloud.y[usable], plant_height).ravel()[grid.cells(x, y)]
    measured = cloud.index.grid.total(cloud.index.grid.cells(cloud.x[usable], cloud.y[usable])) > 0
    terrain = np.where(measured.ravel()[cloud.index.grid.cells(x, y)], heights.terrain.at(x, y), np.nan)
    return points, terrain, canopy
