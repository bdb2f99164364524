"""The terrain of a bare-soil flight (`--dtm`), from a raster or a cloud, brought to this flight's level."""

from __future__ import annotations

from dataclasses import replace

import geopandas as gpd
import numpy as np
import pyproj

from uavlai.methods.terrain.pooling import (
    Look,
    following_moved_soil,
    levelled,
    moved_area,
    renewed,
    tie,
    to_own_floors,
)
from uavlai.methods.terrain.ridge_growth import land_and_relief, regrown, ridge_growth
from uavlai.methods.terrain.rules import RULES
from uavlai.methods.terrain.terrain import Soil
from uavlai.readers.rasters.elevation import in_memory, sample_heights
from uavlai.readers.rasters.lookup import move_points
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.sensors.contract import Job
from uavlai.sensors.heights.inputs import Heights
from uavlai.sensors.heights.terrain import HEADLAND_M, Clues, Terrain
from uavlai.settings import Settings

# Where a bare-soil cloud's terrain may be off by more than this many m, it has none.
_MOST_ERROR_M = 0.05
_NOTABLE_OFFSET_M = 0.01


def read_bare_soil(
    file: Heights | None, plots: gpd.GeoDataFrame, crs: pyproj.CRS, settings: Settings, job: Job
) -> Look | None:
    """The terrain at coordinates of this flight in `crs`. A cloud gets the usual ground finding."""
    if file is None:
        return None
    east, north = job.dtm_shift
    if isinstance(file, Mosaic):
        held = in_memory(file, plots, 2 * HEADLAND_M, settings.workers)

        def in_raster(x: np.ndarray, y: np.ndarray) -> Soil:
            heights = sample_heights(held, x - east if east else x, y - north if north else y, crs)
            return Soil(heights, np.zeros(len(x), np.float32), np.isfinite(heights))

        return in_raster
    # Only a cloud needs these, and they are slow to import.
    from uavlai.readers.clouds.cloud import gather_points
    from uavlai.sensors.heights.cloud_tiles import Cloud

    with gather_points(file, plots, settings, HEADLAND_M) as store:
        # Nothing is sown yet, so ridges inside the plots are soil too.
        cloud = Cloud(store, Clues(store.outlines[:0], store.crs, 0, Job()), settings)
        terrain = cloud.terrain(cloud.tiles(with_headland=True))

    def in_cloud(x: np.ndarray, y: np.ndarray) -> Soil:
        soil = terrain.look(*move_points(x - east, y - north, crs, store.crs))
        return soil._replace(heights=np.where(soil.error <= _MOST_ERROR_M, soil.heights, np.nan))

    return in_cloud


def over_bare_soil(gaps: Terrain, base: Look, job: Job, laser: bool, checked: bool) -> Terrain:
    """The bare-soil terrain at this flight's level, from the terrain of this flight's heights above it.

    Without `job.dtm`, the bare soil is that of the season.
    """
    if growth := ridge_growth(gaps.grounds, base):
        lands, reliefs = zip(*(land_and_relief(gap, base) for gap in gaps.grounds), strict=True)
        land = replace(
            gaps, grounds=[replace(g, heights=z) for g, z in zip(gaps.grounds, lands, strict=True)]
        )
        left = [
            replace(g, heights=g.heights - growth * z) for g, z in zip(gaps.grounds, reliefs, strict=True)
        ]
        base, gaps = regrown(base, land.look, growth), replace(gaps, grounds=left)
    link = tie(gaps.grounds, base, laser=laser, checked=checked, differences=True)
    grounds, moved_m2 = [], 0.0
    for ground in gaps.grounds:
        zero = np.zeros(ground.grid.size)
        level, moved = levelled(ground, Soil(zero, zero, zero == 0), link, laser)
        if laser and link.offset:
            level, moved = following_moved_soil(ground, level)
        elif ground.ridge_m > RULES.hilled_m and ground.clear_ridges and moved.any():
            level = renewed(ground, level, moved)
        elif link.offset:
            level = to_own_floors(ground, level)
        grounds.append(link.doubted(level))
        moved_m2 += moved_area(ground, moved)
    name = job.dtm.name if job.dtm else "the season's bare flight"
    record: dict[str, object] = {"dtm": name} if job.dtm else {}
    record |= {"dtm_offset_m": None, "soil_moved_m2": round(moved_m2)}
    notes = moved_notes(moved_m2, name)
    if growth:
        record["ridge_growth"] = round(growth, 2)
        notes.append(
            f"The ridges stand {abs(growth):.0%} {'higher' if growth > 0 else 'lower'} than in {name}. "
            "This was allowed for."
        )
    if link.offset is None:
        notes.append(
            f"No bare ground was found that this flight shares with {name}, so any vertical offset between "
            "them is still in the heights. Include a headland in both flights."
        )
    else:
        median, patches = link.offset.median, int(link.offset.bare.sum())
        record |= {"dtm_offset_m": round(median, 4), "dtm_offset_patches": patches}
        if abs(median) >= _NOTABLE_OFFSET_M:
            notes.append(
                f"On bare ground this flight lies {abs(median) * 100:.1f} cm "
                f"{'above' if median >= 0 else 'below'} {name}. This offset was removed."
            )
    return Terrain(gaps.boxes, grounds, base, link.sure, record, notes)


def moved_notes(area_m2: float, other: str) -> list[str]:
    note = f"On about {area_m2:,.0f} m² the soil differs from that of {other}, as after hilling."
    return [note] * (area_m2 >= 1)
