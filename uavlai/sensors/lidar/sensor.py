"""Heights, cover, volume and plant area index from LAS and LAZ point clouds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely
from threadpoolctl import threadpool_limits

from uavlai.columns import FLAGS, join_flags
from uavlai.errors import InputError
from uavlai.methods.geometry.grid import Grid
from uavlai.methods.geometry.polygon import inside_polygon
from uavlai.methods.geometry.tiles import Tile, within
from uavlai.methods.terrain.cell_model import cell_medians, raster_cell
from uavlai.methods.terrain.flight_offset import thinned
from uavlai.methods.terrain.ground import Ground
from uavlai.readers.clouds.cloud import Points, PointStore, gather_points, inspect_clouds
from uavlai.sensors.contract import Job, Measurement, Sensor, SourceInfo
from uavlai.sensors.heights import layers as height_layers
from uavlai.sensors.heights.bare_soil import HEADLAND_M, BareSoil, open_bare_soil, with_terrain
from uavlai.sensors.lidar.classes import point_classes, tile_layers
from uavlai.sensors.lidar.columns import COLUMNS, LIDAR_FLAGS
from uavlai.sensors.lidar.plots import PlotPart, PlotSums, plants, plot_row, plot_sums, point_terms
from uavlai.sensors.lidar.tiles import (
    SURROUNDINGS_M,
    TileCloud,
    TileHeights,
    cloud_tiles,
    own_ground,
    read_tile,
    return_weights,
    tile_heights,
)
from uavlai.settings import Settings
from uavlai.threads import thread_map

_READING_SHARE = 0.4
_NOTABLE_RIDGE_M = 0.06


@dataclass(frozen=True)
class LidarFlight:
    """The gathered points of one flight, cut into tiles."""

    store: PointStore
    tiles: list[Tile]
    bare_soil: BareSoil | None
    settings: Settings
    notes: list[str]

    def classify(self, tile: Tile) -> tuple[TileCloud, TileHeights | None, list[PlotPart]]:
        cloud, outlines = read_tile(self.store, tile), self.store.outlines[tile.plots]
        heights = tile_heights(cloud, self.settings, outlines[0], self.bare_soil)
        return cloud, heights, [PlotPart.of(cloud, tile.box, outline) for outline in outlines]

    @property
    def cell_m(self) -> float:
        return raster_cell(self.settings.terrain_cell, min(tile.density for tile in self.tiles))


@dataclass
class _TileAnswer:
    """`unplaced` are the plots with points that have no terrain beneath them."""

    sums: dict[int, PlotSums] = field(default_factory=dict)
    unplaced: list[int] = field(default_factory=list)
    counted: bool = False
    ridge_m: float = 0.0
    layers: tuple[Points, np.ndarray, np.ndarray] | None = None


def inspect(paths: Sequence[Path], plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> list[SourceInfo]:
    files = inspect_clouds(paths, plots, settings)
    infos = [SourceInfo(file.path, file.facts, file.plots_covered, file.notes, [file.path]) for file in files]
    return with_terrain(infos, plots, settings, job)


def measure(paths: Sequence[Path], plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> Measurement:
    rows: list[dict[str, Any]] = [
        {FLAGS: "lidar_no_data", "qc_lidar_density": 0.0, "qc_lidar_coverage": 0.0} for _ in range(len(plots))
    ]
    profiles = [np.empty(0)] * len(plots)
    sums: dict[int, PlotSums] = {}
    unplaced: set[int] = set()
    counted, ridges = False, []
    with open_flight(paths, plots, settings, job) as flight, _layer_writer(flight, job.layers) as save:
        areas = shapely.area(flight.store.outlines)
        last_tile = {plot: rank for rank, tile in enumerate(flight.tiles) for plot in tile.plots.tolist()}
        answers = thread_map(partial(_measure_tile, flight, bool(job.layers)), flight.tiles, settings.workers)
        for rank, (tile, answer) in enumerate(zip(flight.tiles, answers, strict=True)):
            for plot, part in answer.sums.items():
                sums[plot] = sums[plot] + part if plot in sums else part
            for plot in [plot for plot in sums if last_tile[plot] == rank]:
                rows[plot], profiles[plot] = plot_row(
                    sums.pop(plot), areas[plot], settings, not flight.bare_soil
                )
            unplaced.update(answer.unplaced)
            counted |= answer.counted
            ridges.append(answer.ridge_m)
            save(tile, answer)
            job.advance((1 - _READING_SHARE) / len(flight.tiles))

    table = pd.DataFrame(rows, columns=[*COLUMNS, FLAGS]).astype(dict.fromkeys(COLUMNS, float))
    if settings.ground == "classes" and not table["qc_lidar_ground_points"].sum():
        raise InputError(
            f'{paths[0]}: no point on the plots has class 2 (ground). Leave out ground = "classes".'
        )
    for plot in unplaced:
        earlier = table.at[plot, FLAGS].replace("lidar_no_data", "")
        table.at[plot, FLAGS] = join_flags([earlier, "lidar_no_terrain"])
    record: dict[str, Any] = {"pai_weights": "counts" if counted else "pulse shares"}
    notes = flight.notes
    if ridges and (ridge_m := float(np.median(ridges))) > _NOTABLE_RIDGE_M:
        record["ridge_height_m"] = round(ridge_m, 2)
        notes.append(f"Ridges about {ridge_m * 100:.0f} cm high were found in the cloud, and count as soil.")
    if counted:
        notes.append("The cloud has no usable intensity or pulse times, so PAI counts returns.")
    if flight.bare_soil:
        table["qc_lidar_dtm_offset"] = flight.bare_soil.plot_offsets(flight.store.outlines)
        if flight.bare_soil.offset is None:
            table[FLAGS] = [join_flags([flags, "lidar_offset_unknown"]) for flags in table[FLAGS]]
        found, said = flight.bare_soil.report("cloud")
        record, notes = record | found, notes + said
    else:
        del table["qc_lidar_dtm_offset"]
    return Measurement(table, {"lidar_pad": _profile_table(profiles, settings.pad_layer)}, record, notes)


@contextmanager
def open_flight(
    paths: Sequence[Path], plots: gpd.GeoDataFrame, settings: Settings, job: Job
) -> Iterator[LidarFlight]:
    """Read the clouds once, level any bare-soil terrain to them, and plan the tiles."""
    files = inspect_clouds(paths, plots, settings)
    margin = HEADLAND_M if job.dtm else SURROUNDINGS_M
    reading = gather_points(files, plots, settings, margin, lambda share: job.advance(share * _READING_SHARE))
    # The tiles keep the cores busy already, and BLAS's own threads would spin beside them.
    with reading as store, threadpool_limits(1, "blas"):
        bare_soil = open_bare_soil(plots, store.crs, settings, job)
        if bare_soil:
            sample = partial(_soil_samples, store, bare_soil, settings)
            tiles = cloud_tiles(store, margin_m=HEADLAND_M)
            samples = [thinned(found, len(tiles)) for found in thread_map(sample, tiles, settings.workers)]
            bare_soil = bare_soil.levelled(np.hstack([np.empty((3, 0)), *samples]), all_soil=True)
        tiles = cloud_tiles(store, plot_by_plot=settings.published)
        yield LidarFlight(store, tiles, bare_soil, settings, [note for file in files for note in file.notes])


def _soil_samples(store: PointStore, bare_soil: BareSoil, settings: Settings, tile: Tile) -> np.ndarray:
    """Per patch of soil that this flight sees: x, y, and the median height above the bare-soil flight."""
    cloud = read_tile(store, tile)
    ground, soil = own_ground(cloud, settings)
    if ground is None:
        return np.empty((3, 0))
    if soil is None:
        soil = abs(cloud.z - ground.at(cloud.x, cloud.y)) < max(2.5 * ground.noise, 0.01)
    soil = np.flatnonzero(soil & ground.seen_at(cloud.x, cloud.y) & within(tile.box, cloud.x, cloud.y))
    x, y = cloud.x[soil], cloud.y[soil]
    difference = cloud.z[soil] - bare_soil.at(x, y)
    known = np.isfinite(difference)
    grid = Grid.over(tile.box, 2 * cloud.index.grid.steps[0])
    cells = grid.cells(x[known], y[known])
    patches, medians = cell_medians(cells, difference[known])
    full = np.bincount(cells)[patches] >= 10
    return np.array([*(axis[patches] for axis in grid.nodes()), medians])[:, full]


def _measure_tile(flight: LidarFlight, with_layers: bool, tile: Tile) -> _TileAnswer:
    cloud, heights, parts = flight.classify(tile)
    by_plot = dict(zip(tile.plots.tolist(), parts, strict=True))
    if heights is None:
        return _TileAnswer(unplaced=[plot for plot, part in by_plot.items() if len(part.inside)])
    weights, counted = return_weights(cloud)
    terms = point_terms(cloud, heights, weights)
    answer = _TileAnswer(
        counted=counted, ridge_m=heights.terrain.ridge_m if isinstance(heights.terrain, Ground) else 0
    )
    for plot, part in by_plot.items():
        if found := plot_sums(cloud, heights, terms, part, flight.settings):
            answer.sums[plot] = found
        if flight.bare_soil and np.isnan(heights.height[part.inside]).sum() > 0.05 * len(part.inside):
            answer.unplaced.append(plot)
    if with_layers:
        answer.layers = tile_layers(cloud, heights, tile.box, parts, flight.cell_m, flight.settings)
    return answer


@contextmanager
def _layer_writer(flight: LidarFlight, folder: Path | None) -> Iterator[Callable[[Tile, _TileAnswer], None]]:
    if folder is None or not flight.tiles:
        yield lambda tile, answer: None
        return
    crs, boxes = flight.store.crs, [tile.box for tile in flight.tiles]
    rasters = folder / height_layers.TERRAIN_FILE, folder / height_layers.HEIGHT_FILE
    with (
        height_layers.height_rasters(rasters, crs, boxes, flight.cell_m) as add_heights,
        height_layers.classified_cloud(folder / height_layers.POINTS_FILE, crs, boxes[0]) as add_points,
    ):

        def save(tile: Tile, answer: _TileAnswer) -> None:
            if answer.layers:
                add_points(answer.layers[0])
                add_heights(tile.box, *answer.layers[1:])

        yield save


def _profile_table(profiles: list[np.ndarray], layer_m: float) -> pd.DataFrame:
    sizes = [len(profile) for profile in profiles]
    layer = np.concatenate([np.arange(size) for size in sizes])
    columns = {"height_from": (layer * layer_m).round(6), "height_to": ((layer + 1) * layer_m).round(6)}
    return pd.DataFrame({**columns, "pad": np.concatenate(profiles)}, np.repeat(np.arange(len(sizes)), sizes))


@dataclass(frozen=True)
class PlotCloud:
    """One plot's points in metres, with their `height` above the terrain and their ASPRS class as `kind`.

    `terrain` is by `terrain_y` and `terrain_x`, with NaN outside the plot.
    """

    crs: pyproj.CRS
    outline: shapely.Geometry
    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    height: np.ndarray
    kind: np.ndarray
    threshold: float
    terrain_x: np.ndarray
    terrain_y: np.ndarray
    terrain: np.ndarray


def plot_cloud(flight: LidarFlight, plot: int) -> PlotCloud:
    """The classified points and the terrain of the plot at a position, for drawing."""
    outline = flight.store.outlines[plot]
    tiles = [tile for tile in flight.tiles if plot in tile.plots]
    east, north = height_layers.cell_centres(outline.bounds, flight.cell_m) if tiles else np.empty((2, 0))
    x, y = (axis.ravel() for axis in np.meshgrid(east, north))
    terrain, in_plot = np.full(len(x), np.nan), inside_polygon(outline, x, y)
    found, thresholds = [np.empty((5, 0))], []
    for tile in tiles:
        cloud, heights, parts = flight.classify(tile)
        if heights:
            part = parts[tile.plots.tolist().index(plot)]
            kind = point_classes(heights, [part], flight.settings)
            found.append(
                np.array(
                    [values[part.inside] for values in (cloud.x, cloud.y, cloud.z, heights.height, kind)]
                )
            )
            thresholds.append(plants(heights, part.inside[~heights.stray[part.inside]], flight.settings)[1])
            here = in_plot & within(tile.box, x, y)
            terrain[here] = heights.terrain.at(x[here], y[here])
    px, py, pz, height, kind = np.hstack(found)
    threshold = thresholds[np.argmax([part.shape[1] for part in found[1:]])] if thresholds else np.nan
    surface = terrain.reshape(len(north), len(east))
    return PlotCloud(
        flight.store.crs, outline, px, py, pz, height, kind.astype(np.uint8), threshold, east, north, surface
    )


SENSOR = Sensor(
    prefix="lidar",
    measure=measure,
    inspect=inspect,
    columns=COLUMNS,
    flags=LIDAR_FLAGS,
    layer_files=(height_layers.TERRAIN_FILE, height_layers.HEIGHT_FILE, height_layers.POINTS_FILE),
)
