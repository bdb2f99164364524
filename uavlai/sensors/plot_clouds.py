"""A few plots' classified points or pixels, on the ground that measuring all the plots gives.

Tiles and the offset from a bare-soil terrain depend on every plot, so all are given and `only` some drawn.
"""

from collections.abc import Sequence
from pathlib import Path

import geopandas as gpd
import numpy as np

from uavlai.methods.canopy.plant_points import GROUND, PLANT
from uavlai.methods.geometry.polygon import inside_polygon
from uavlai.readers.rasters.elevation import heights
from uavlai.readers.rasters.lookup import move_points
from uavlai.readers.rasters.piece import Piece
from uavlai.sensors.contract import Job
from uavlai.sensors.dsm.sensor import level_terrain, open_surface, own_terrain
from uavlai.sensors.heights.bare_soil import open_bare_soil
from uavlai.sensors.heights.layers import cell_centres
from uavlai.sensors.lidar.sensor import PlotCloud, open_flight, plot_cloud
from uavlai.settings import Settings


def lidar_clouds(
    paths: Sequence[Path], plots: gpd.GeoDataFrame, settings: Settings, job: Job, only: Sequence[int]
) -> list[PlotCloud]:
    """From point clouds, which are read once."""
    with open_flight(paths, plots, settings, job) as flight:
        return [plot_cloud(flight, plot) for plot in only]


def surface_clouds(
    paths: Sequence[Path],
    plots: gpd.GeoDataFrame,
    settings: Settings,
    job: Job,
    only: Sequence[int],
    threshold: float,
) -> list[PlotCloud]:
    """From a surface model: a point for each pixel, which is plant if it is over `threshold` metres high."""
    surface = open_surface(paths, plots, settings)
    bare_soil = open_bare_soil(plots, surface.crs, settings, job)
    terrain = (
        level_terrain(surface, bare_soil, settings)[0] if bare_soil else own_terrain(surface, settings)[0]
    )

    def points(piece: Piece) -> np.ndarray:
        x, y = move_points(*piece.centres(piece.inside), piece.raster.crs, surface.crs)
        z = heights(piece)[piece.inside]
        found = np.array([x, y, z, z - terrain.at(x, y)])
        return found[:, np.isfinite(found[3])]

    parts = {plot: [np.empty((4, 0))] for plot in only}
    for plot, found in surface.mosaic.map(points, only=np.isin(np.arange(len(plots)), only)):
        parts[plot].append(found)

    def cloud(plot: int) -> PlotCloud:
        outline, (x, y, z, height) = surface.outlines[plot], np.hstack(parts[plot])
        east, north = cell_centres(outline.bounds, surface.step_m)
        cells = [axis.ravel() for axis in np.meshgrid(east, north)]
        soil = np.where(inside_polygon(outline, *cells), terrain.at(*cells), np.nan)
        kind = np.where(height > threshold, PLANT, GROUND).astype(np.uint8)
        grid = soil.reshape(len(north), len(east))
        return PlotCloud(surface.crs, outline, x, y, z, height, kind, threshold, east, north, grid)

    return list(map(cloud, only))
