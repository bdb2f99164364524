"""A flight's clouds: opened, gathered, and classified a tile at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import pandas as pd
from threadpoolctl import threadpool_limits

from uavlai.methods.geometry.polygon import Members, members
from uavlai.methods.geometry.tiles import Tile
from uavlai.methods.terrain.cell_model import raster_cell
from uavlai.readers.clouds.cloud import CloudFile, gather_points, inspect_clouds
from uavlai.sensors.contract import Job
from uavlai.sensors.heights.bare_soil import over_bare_soil, read_bare_soil
from uavlai.sensors.heights.cloud_tiles import Cloud, TileCloud
from uavlai.sensors.heights.inputs import Inputs, open_inputs
from uavlai.sensors.heights.season import as_survey, pooled
from uavlai.sensors.heights.terrain import HEADLAND_M, Clues, Terrain
from uavlai.sensors.lidar.tiles import TileHeights, tile_heights
from uavlai.settings import Settings

READING_SHARE = 0.4


Clouds = Inputs[list[CloudFile]]


@dataclass(frozen=True)
class LidarFlight:
    """One flight's points cut into tiles, and the terrain if other flights have a part in it."""

    cloud: Cloud
    tiles: list[Tile]
    known: Terrain | None

    def classify(self, tile: Tile) -> tuple[TileCloud, TileHeights | None, list[Members]]:
        """A tile's points, their heights, and which of them lie in each of its plots."""
        cloud, outlines = self.cloud.read(tile), self.cloud.store.outlines[tile.plots]
        heights = tile_heights(self.cloud, tile, cloud, self.known)
        return cloud, heights, list(members(outlines, tile.box, cloud.index, cloud.x, cloud.y))

    @property
    def cell_m(self) -> float:
        """The cells of saved and drawn rasters."""
        density = min((tile.density for tile in self.tiles), default=1.0)
        return raster_cell(self.cloud.settings.terrain_cell, density)


def open_clouds(paths: Sequence[Path], plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> Clouds:
    return open_inputs(inspect_clouds, paths, plots, settings, job)


@contextmanager
def _gathered(clouds: Clouds, plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> Iterator[Cloud]:
    reading = gather_points(
        clouds.files, plots, settings, HEADLAND_M, lambda share: job.advance(share * READING_SHARE)
    )
    # The tiles keep the cores busy already, and BLAS's own threads would spin beside them.
    with reading as store, threadpool_limits(1, "blas"):
        yield Cloud(store, Clues(store.outlines, store.crs, settings.buffer, job), settings)


@contextmanager
def open_flight(
    clouds: Clouds, plots: gpd.GeoDataFrame, settings: Settings, job: Job
) -> Iterator[LidarFlight]:
    """Read the clouds once, plan the tiles, and bring the terrain of other flights to this one's level."""
    with _gathered(clouds, plots, settings, job) as cloud:
        base = read_bare_soil(clouds.bare_soil, plots, cloud.store.crs, settings, job)
        tiles, known = cloud.tiles(with_headland=bool(base)), None
        if base:
            gaps = cloud.terrain(tiles, base)
            known = over_bare_soil(gaps, base, job, cloud.laser, cloud.clues.saw_plants)
        elif job.known:
            known = pooled(job)
        yield LidarFlight(
            cloud, cloud.tiles(plot_by_plot=True) if settings.recipe.cloth_by_plot else tiles, known
        )


def survey(clouds: Clouds, plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> pd.DataFrame:
    """The soil that this flight sees, unless the terrain is given or is not ours to find."""
    if job.dtm or settings.ground == "classes" or settings.recipe.cloth_by_plot:
        return pd.DataFrame()
    with _gathered(clouds, plots, settings, job) as cloud:
        terrain = cloud.terrain(cloud.tiles())
        return as_survey(terrain, cloud.clues, cloud.store.crs, cloud.laser, settings.workers)
