"""The terrain of a bare-soil flight (`--dtm`), from a raster or a cloud, brought to this flight's level."""

from __future__ import annotations

import geopandas as gpd
import numpy as np
import pyproj

from uavlai.methods.terrain.pooling import Look, levelled, tie
from uavlai.methods.terrain.terrain import Soil
from uavlai.readers.clouds.cloud import gather_points
from uavlai.readers.rasters.elevation import sample_heights
from uavlai.readers.rasters.lookup import move_points
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.sensors.contract import Job
from uavlai.sensors.heights.cloud_tiles import Cloud
from uavlai.sensors.heights.inputs import Heights
from uavlai.sensors.heights.terrain import HEADLAND_M, Clues, Terrain
from uavlai.settings import Settings

# Where a bare-soil cloud's terrain may be off by more than this many m, it has none.
_MOST_ERROR_M = 0.05


def read_bare_soil(
    file: Heights | None, plots: gpd.GeoDataFrame, crs: pyproj.CRS, settings: Settings, job: Job
) -> Look | None:
    """The terrain at coordinates of this flight in `crs`. A cloud gets the usual ground finding."""
    if file is None:
        return None
    east, north = job.dtm_shift
    if isinstance(file, Mosaic):

        def in_raster(x: np.ndarray, y: np.ndarray) -> Soil:
            heights = sample_heights(file, x - east, y - north, crs)
            return Soil(heights, np.zeros(len(x)), np.isfinite(heights))

        return in_raster
    with gather_points(file, plots, settings, HEADLAND_M) as store:
        # Nothing is sown yet, so ridges inside the plots are soil too.
        cloud = Cloud(store, Clues(store.outlines[:0], store.crs, 0, Job()), settings)
        terrain = cloud.terrain(cloud.tiles(with_headland=True))

    def in_cloud(x: np.ndarray, y: np.ndarray) -> Soil:
        soil = terrain.look(*move_points(x - east, y - north, crs, store.crs))
        return soil._replace(heights=np.where(soil.error <= _MOST_ERROR_M, soil.heights, np.nan))

    return in_cloud


def over_bare_soil(gaps: Terrain, base: Look, job: Job, laser: bool, checked: bool) -> Terrain:
    """The bare-soil terrain at this flight's level, from the terrain of this flight's heights above it."""
    assert job.dtm
    link, name = tie(gaps.grounds, base, laser=laser, checked=checked, differences=True), job.dtm.name
    grounds = []
    for ground in gaps.grounds:
        zero = np.zeros(ground.grid.size)
        grounds.append(link.doubted(levelled(ground, Soil(zero, zero, zero == 0), link, laser)[0]))
    record: dict[str, object] = {"dtm": name, "dtm_offset_m": None}
    note = (
        f"No bare ground was found that this flight shares with {name}, so any vertical offset between them "
        "is still in the heights. Include a headland in both flights."
    )
    if link.offset:
        median, patches = link.offset.median, int(link.offset.bare.sum())
        record |= {"dtm_offset_m": round(median, 4), "dtm_offset_patches": patches}
        note = (
            f"On {patches:,} patches of bare ground this flight lies {abs(median) * 100:.1f} cm "
            f"{'above' if median >= 0 else 'below'} {name}. This offset was removed."
        )
    return Terrain(gaps.boxes, grounds, base, link.sure, record, [note])
