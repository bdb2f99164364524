"""The terrain of a bare-soil flight (`--dtm`), from a raster or a cloud, brought to this flight's level."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from uavlai.methods.geometry.grid import Bounds
from uavlai.methods.geometry.tiles import within
from uavlai.methods.terrain.flight_offset import Offset, fit_offset
from uavlai.readers.clouds.cloud import CloudFile, gather_points, inspect_clouds
from uavlai.readers.clouds.plain import is_cloud
from uavlai.readers.rasters.elevation import open_elevation, sample_heights
from uavlai.readers.rasters.lookup import move_points
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.sensors.contract import Job, SourceInfo
from uavlai.sensors.lidar.tiles import Terrain, cloud_tiles, own_ground, read_tile
from uavlai.sensors.pixels import source_infos
from uavlai.settings import Settings
from uavlai.threads import thread_map

# Bare ground for the offset is sought this far around the plots.
HEADLAND_M = 6.0
Lookup = Callable[[np.ndarray, np.ndarray], np.ndarray]


class TiledGround:
    """The terrains of several tiles as one. Each answers for its own box."""

    def __init__(self, parts: Iterable[tuple[Bounds, Terrain | None]]) -> None:
        self._parts = [(box, ground) for box, ground in parts if ground]
        self._boxes = np.array([box for box, _ in self._parts]).reshape(-1, 4)

    def at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self._look_up(lambda ground: ground.at, np.full(len(x), np.nan), x, y)

    def seen_at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self._look_up(lambda ground: ground.seen_at, np.zeros(len(x), bool), x, y)

    def where_seen(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Heights, with NaN where no soil was seen."""
        return np.where(self.seen_at(x, y), self.at(x, y), np.nan)

    def _look_up(
        self, read: Callable[[Terrain], Lookup], found: np.ndarray, x: np.ndarray, y: np.ndarray
    ) -> np.ndarray:
        if len(x):
            near = (self._boxes[:, :2] <= (x.max() + 1, y.max() + 1)) & (
                self._boxes[:, 2:] >= (x.min(), y.min())
            )
            for part in np.flatnonzero(near.all(axis=1)):
                box, ground = self._parts[part]
                here = within(box, x, y)
                found[here] = read(ground)(x[here], y[here])
        return found


@dataclass(frozen=True)
class BareSoil:
    """Terrain heights at coordinates of this flight, with the offset between the flights once it is known."""

    path: Path
    lookup: Lookup
    shift: tuple[float, float]
    notes: list[str]
    offset: Offset | None = None

    def at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        heights = self.lookup(x - self.shift[0], y - self.shift[1])
        return heights + self.offset.at(x, y) if self.offset else heights

    def seen_at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.ones(len(x), bool)

    def levelled(self, samples: np.ndarray, *, all_soil: bool = False) -> BareSoil:
        """With the offset from samples: rows of x, y and this flight's height above the terrain."""
        return replace(self, offset=fit_offset(*samples, all_soil=all_soil))

    def plot_offsets(self, outlines: np.ndarray) -> np.ndarray:
        """The offset at each plot's middle."""
        offsets = np.full(len(outlines), np.nan)
        if self.offset:
            middles, plots = shapely.get_coordinates(shapely.centroid(outlines), return_index=True)
            offsets[plots] = self.offset.at(*np.ascontiguousarray(middles.T))
        return offsets

    def report(self, flight: str) -> tuple[dict[str, Any], list[str]]:
        """The offset for the run's record, and in words."""
        if self.offset is None:
            note = (
                f"No bare ground was found that the {flight} shares with {self.path.name}, so any vertical "
                "offset between them is still in the heights. Include a headland in both flights."
            )
            return {"dtm": self.path.name, "dtm_offset_m": None}, [*self.notes, note]
        median, patches = self.offset.median, int(self.offset.bare.sum())
        note = (
            f"On {patches:,} patches of bare ground the {flight} lies {abs(median) * 100:.1f} cm "
            f"{'above' if median >= 0 else 'below'} {self.path.name}. This offset was removed."
        )
        record = {"dtm": self.path.name, "dtm_offset_m": round(median, 4), "dtm_offset_patches": patches}
        return record, [*self.notes, note]


TerrainFile = Mosaic | CloudFile | None


def open_terrain(plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> TerrainFile:
    """The job's bare-soil flight, checked, if there is one."""
    if job.dtm is None:
        return None
    if is_cloud(job.dtm):
        return inspect_clouds([job.dtm], plots, settings)[0]
    return open_elevation([job.dtm], plots, settings)


def cloud_info(file: CloudFile) -> SourceInfo:
    return SourceInfo(file.path, file.facts, file.plots_covered, file.notes, file.files)


def with_terrain(infos: list[SourceInfo], terrain: TerrainFile) -> list[SourceInfo]:
    """Add the bare-soil flight, if any, to what the first source depends on."""
    if terrain is None:
        return infos
    added = source_infos(terrain)[0] if isinstance(terrain, Mosaic) else cloud_info(terrain)
    first, *others = infos
    facts = first.facts | {"terrain": added.path.name}
    warnings, files = [*first.warnings, *added.warnings], [*first.files, *added.files]
    return [replace(first, facts=facts, warnings=warnings, files=files), *others]


def read_bare_soil(
    file: TerrainFile, plots: gpd.GeoDataFrame, crs: pyproj.CRS, settings: Settings, job: Job
) -> BareSoil | None:
    """The terrain, looked up in `crs`. A cloud gets the same ground finding as any other."""
    if file is None or job.dtm is None:
        return None
    if isinstance(file, Mosaic):
        return BareSoil(job.dtm, partial(sample_heights, file, crs=crs), job.dtm_shift, file.notes)
    with gather_points([file], plots, settings, HEADLAND_M) as store:
        tiles = cloud_tiles(store, margin_m=HEADLAND_M)
        grounds = thread_map(
            lambda tile: own_ground(read_tile(store, tile), settings)[0], tiles, settings.workers
        )
        terrain = TiledGround(zip((tile.box for tile in tiles), grounds, strict=True))

    def lookup(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return terrain.where_seen(*move_points(x, y, crs, store.crs))

    return BareSoil(job.dtm, lookup, job.dtm_shift, file.notes)
