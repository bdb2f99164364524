"""A surface model in a CRS of true metres, and the terrain beneath it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely

from uavlai.methods.geometry.grid import Bounds
from uavlai.methods.geometry.tiles import Tile, cell_centres, plan_tiles
from uavlai.methods.terrain.ground import find_ground
from uavlai.methods.terrain.pooling import Look
from uavlai.methods.terrain.rules import RULES
from uavlai.methods.terrain.terrain import Ground
from uavlai.readers.crs import is_true_metres, metric_crs, reproject
from uavlai.readers.rasters.elevation import open_elevation, sample_heights
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.sensors.contract import Job
from uavlai.sensors.heights.bare_soil import over_bare_soil, read_bare_soil
from uavlai.sensors.heights.inputs import Inputs, open_inputs
from uavlai.sensors.heights.season import as_survey, pooled
from uavlai.sensors.heights.terrain import HEADLAND_M, Clues, Terrain
from uavlai.settings import Settings
from uavlai.threads import thread_map

# Over a bare-soil terrain no ridges are left to draw, so samples may lie this many m apart.
_OVER_TERRAIN_M = 0.1
# So many samples make a tile about 55 m wide, which takes in the headland of most trials.
_TILE_SAMPLES = 800_000


@dataclass(frozen=True)
class Surface:
    """`step_m` is how far apart it is sampled for soil, however fine the pixels."""

    inputs: Inputs[Mosaic]
    crs: pyproj.CRS
    outlines: np.ndarray
    step_m: float

    @property
    def mosaic(self) -> Mosaic:
        return self.inputs.files

    def tiles(self, step_m: float, margin_m: float) -> list[Tile]:
        footprints = [gpd.GeoSeries([raster.footprint], crs=raster.crs) for raster in self.mosaic.rasters]
        covered = shapely.union_all([reproject(footprint, self.crs)[0] for footprint in footprints])

        def count_in(box: Bounds) -> float:
            area = shapely.box(*box)
            return area.area / step_m**2 if area.intersects(covered) else 0

        touched = np.any([placed.touching for placed in self.mosaic.placements], axis=0)
        return plan_tiles(self.outlines[touched], count_in, margin_m, _TILE_SAMPLES)

    def samples(self, box: Bounds, step_m: float) -> list[np.ndarray]:
        """x, y and height on a lattice."""
        x, y = (axis.ravel() for axis in np.meshgrid(*cell_centres(box, step_m)))
        return [x, y, sample_heights(self.mosaic, x, y, self.crs)]


def open_surface(paths: Sequence[Path], plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> Surface:
    inputs = open_inputs(open_elevation, paths, plots, settings, job)
    raster = next(placed.raster for placed in inputs.files.placements if placed.touching.any())
    crs = pyproj.CRS(raster.crs).to_2d()
    if not is_true_metres(crs, *raster.footprint.bounds[:2]):
        crs = metric_crs(plots)
    step_m = max(RULES.across_m, round(max(raster.pixel_size_m), 2))
    return Surface(inputs, crs, reproject(plots, crs), step_m)


def _own_terrain(surface: Surface, clues: Clues, settings: Settings, base: Look | None = None) -> Terrain:
    """The terrain that the surface itself shows, or with a `base`, how far that lies above it."""
    step_m = max(surface.step_m, _OVER_TERRAIN_M) if base else surface.step_m

    def ground_of(tile: Tile) -> Ground | None:
        x, y, z = surface.samples(tile.window, step_m)
        z = z - base(x, y).heights if base else z
        known = np.flatnonzero(np.isfinite(z))
        if not len(known):
            return None
        options = {"cell": settings.cloth_resolution, "sown": clues.sown, "plants": clues.plants}
        return find_ground(tile.window, x[known], y[known], z[known], step_m**-2, **options).as_stored()

    tiles = surface.tiles(step_m, HEADLAND_M)
    return Terrain.of(
        zip((tile.box for tile in tiles), thread_map(ground_of, tiles, settings.workers), strict=True)
    )


def find_terrain(surface: Surface, plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> Terrain:
    """From the best evidence there is: a bare-soil flight, the season's flights, or this flight alone."""
    clues = Clues(surface.outlines, surface.crs, settings.buffer, job)
    if base := read_bare_soil(surface.inputs.bare_soil, plots, surface.crs, settings, job):
        gaps = _own_terrain(surface, clues, settings, base)
        return over_bare_soil(gaps, base, job, False, clues.saw_plants)
    return pooled(job) if job.known else _own_terrain(surface, clues, settings)


def survey(surface: Surface, plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> pd.DataFrame:
    """The soil that this flight sees, unless the terrain is given."""
    if job.dtm:
        return pd.DataFrame()
    clues = Clues(surface.outlines, surface.crs, settings.buffer, job)
    return as_survey(_own_terrain(surface, clues, settings), clues, surface.crs, laser=False)
