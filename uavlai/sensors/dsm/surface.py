"""A surface model in a CRS of true metres, and the terrain beneath it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely

from uavlai.methods.geometry.grid import Bounds, Grid
from uavlai.methods.geometry.tiles import Tile, plan_tiles
from uavlai.methods.terrain.pooling import Look
from uavlai.methods.terrain.rules import RULES
from uavlai.methods.terrain.surface_ground import surface_ground, with_scatter
from uavlai.methods.terrain.terrain import Ground
from uavlai.readers.crs import is_true_metres, metric_crs, reproject
from uavlai.readers.rasters.elevation import in_memory, open_elevation, sample_heights
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.sensors.contract import Job
from uavlai.sensors.heights.bare_soil import over_bare_soil, read_bare_soil
from uavlai.sensors.heights.inputs import Inputs, open_inputs
from uavlai.sensors.heights.season import as_survey, bare_flight, credited, pooled
from uavlai.sensors.heights.terrain import HEADLAND_M, Clues, Terrain
from uavlai.settings import Settings
from uavlai.threads import thread_map, worker_count

# The soil's noise is measured at places this many m apart.
_SCATTER_STEP_M = 0.43
# So many samples make a tile about 55 m wide, which takes in the headland of most trials.
_TILE_SAMPLES = 800_000
# Each takes about 100 MB while its soil is sought.
_MOST_TILES_AT_ONCE = 4


@dataclass(frozen=True)
class Surface:
    """`step_m` is how far apart it is sampled for soil, however fine the pixels."""

    inputs: Inputs[Mosaic]
    mosaic: Mosaic
    crs: pyproj.CRS
    outlines: np.ndarray
    step_m: float

    def decoded(self, plots: gpd.GeoDataFrame, settings: Settings) -> Surface:
        """With its heights in memory, if they fit."""
        return replace(self, mosaic=in_memory(self.mosaic, plots, 2 * HEADLAND_M, settings.workers))

    def tiles(self, step_m: float, margin_m: float) -> list[Tile]:
        footprints = [gpd.GeoSeries([raster.footprint], crs=raster.crs) for raster in self.mosaic.rasters]
        covered = shapely.union_all([reproject(footprint, self.crs)[0] for footprint in footprints])

        def count_in(box: Bounds) -> float:
            area = shapely.box(*box)
            return area.area / step_m**2 if area.intersects(covered) else 0

        touched = np.any([placed.touching for placed in self.mosaic.placements], axis=0)
        return plan_tiles(self.outlines[touched], count_in, margin_m, _TILE_SAMPLES)


def open_surface(paths: Sequence[Path], plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> Surface:
    inputs = open_inputs(open_elevation, paths, plots, settings, job)
    raster = next(placed.raster for placed in inputs.files.placements if placed.touching.any())
    crs = pyproj.CRS(raster.crs).to_2d()
    if not is_true_metres(crs, *raster.footprint.bounds[:2]):
        crs = metric_crs(plots)
    step_m = max(RULES.surface_steps_m[1], round(max(raster.pixel_size_m), 2))
    return Surface(inputs, inputs.files, crs, reproject(plots, crs), step_m)


def _own_terrain(
    surface: Surface, clues: Clues, settings: Settings, base: Look | None = None, coarse: bool = False
) -> Terrain:
    """The terrain that the surface itself shows, or with a `base`, how far that lies above it."""
    steps = RULES.offset_steps_m if coarse else RULES.surface_steps_m
    steps = max(steps[0], 2 * surface.step_m), max(steps[1], surface.step_m)

    def at(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        z = sample_heights(surface.mosaic, x, y, surface.crs)
        return z - base(x, y).heights if base else z

    def at_nodes(grid: Grid) -> np.ndarray:
        x, y = grid.nodes()
        if coarse or grid.steps != steps:
            return at(x, y).reshape(grid.shape)
        # The mean of two places, which lowers the noise of the long cells.
        east, north = steps[0] / 4 * math.cos(grid.angle), steps[0] / 4 * math.sin(grid.angle)
        return (at(x - east, y - north) + at(x + east, y + north)).reshape(grid.shape) / 2

    def ground_of(tile: Tile) -> Ground | None:
        ground = surface_ground(at_nodes, tile.window, steps, clues, at)
        x, y = Grid.over(tile.window, max(_SCATTER_STEP_M, surface.step_m)).nodes()
        return ground and with_scatter(ground, x, y, at(x, y)).as_stored()

    workers = settings.workers or min(worker_count(), _MOST_TILES_AT_ONCE)
    tiles = surface.tiles(math.sqrt(steps[0] * steps[1] / 2), HEADLAND_M)
    return Terrain.of(zip((tile.box for tile in tiles), thread_map(ground_of, tiles, workers), strict=True))


def find_terrain(surface: Surface, plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> Terrain:
    """From the best evidence there is: a bare-soil flight, the season's flights, or this flight alone."""
    clues = Clues(surface.outlines, surface.crs, settings.buffer, job)
    given = surface.inputs.bare_soil
    base = bare_flight(job) if job.known else read_bare_soil(given, plots, surface.crs, settings, job)
    if base is None:
        return pooled(job) if job.known else _own_terrain(surface, clues, settings)
    # The offset needs only a coarse look. Very narrow alleys, and ridges made since, need a fine one.
    for coarse in (True, False):
        gaps = _own_terrain(surface, clues, settings, base, coarse)
        terrain = over_bare_soil(gaps, base, job, False, clues.saw_plants)
        hilled = any(ground.ridge_m > RULES.hilled_m for ground in gaps.grounds)
        if terrain.record["dtm_offset_m"] is not None and not hilled:
            break
    return credited(terrain, job)


def survey(surface: Surface, plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> pd.DataFrame:
    """The soil that this flight sees, unless the terrain is given."""
    if job.dtm:
        return pd.DataFrame()
    clues = Clues(surface.outlines, surface.crs, settings.buffer, job)
    terrain = _own_terrain(surface.decoded(plots, settings), clues, settings)
    return as_survey(terrain, clues, surface.crs, laser=False, workers=settings.workers)
