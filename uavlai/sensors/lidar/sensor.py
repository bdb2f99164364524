"""Heights, cover, volume and plant area index from LAS and LAZ point clouds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from threadpoolctl import threadpool_limits

from uavlai.columns import FLAGS, join_flags, split_flags
from uavlai.errors import InputError
from uavlai.methods.geometry.grid import Grid
from uavlai.methods.geometry.tiles import Tile, within
from uavlai.methods.terrain.cell_model import cell_medians, raster_cell
from uavlai.methods.terrain.flight_offset import thinned
from uavlai.methods.terrain.ground import Ground
from uavlai.readers.clouds.cloud import CloudFile, Points, PointStore, gather_points, inspect_clouds
from uavlai.readers.clouds.footprint import cloud_footprints
from uavlai.readers.crs import reproject
from uavlai.readers.rasters.lookup import move_points
from uavlai.sensors.contract import Job, Measurement, Sensor
from uavlai.sensors.heights.bare_soil import (
    HEADLAND_M,
    BareSoil,
    TerrainFile,
    TiledGround,
    cloud_info,
    open_terrain,
    read_bare_soil,
    with_terrain,
)
from uavlai.sensors.layers import HEIGHT_FILE, POINTS_FILE, TERRAIN_FILE, LayerWriter
from uavlai.sensors.lidar import PREFIX, SETTINGS
from uavlai.sensors.lidar.classes import point_classes, tile_layers
from uavlai.sensors.lidar.columns import COLUMNS, LIDAR_FLAGS
from uavlai.sensors.lidar.methods_text import methods
from uavlai.sensors.lidar.plots import PlotPart, PlotSums, plot_row, plot_sums, point_terms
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
from uavlai.sensors.previews import PlotCloud, PointPreview, check_drawable
from uavlai.sensors.shift_channel import PatchGrid, Picture, ShiftChannel
from uavlai.settings import Settings
from uavlai.threads import thread_map

_READING_SHARE = 0.4
_NOTABLE_RIDGE_M = 0.06
_SHIFT_CELL_M = 0.08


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


class Clouds(NamedTuple):
    """A flight's checked files, and the bare-soil flight."""

    files: list[CloudFile]
    terrain: TerrainFile


def open_clouds(paths: Sequence[Path], plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> Clouds:
    return Clouds(inspect_clouds(paths, plots, settings), open_terrain(plots, settings, job))


def measure(clouds: Clouds, plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> Measurement:
    """Heights, cover, volume and plant area of every plot."""
    rows: list[dict[str, Any]] = [
        {FLAGS: "lidar_no_data", "qc_lidar_density": 0.0, "qc_lidar_coverage": 0.0} for _ in range(len(plots))
    ]
    profiles = [np.empty(0)] * len(plots)
    sums: dict[int, PlotSums] = {}
    unplaced: set[int] = set()
    counted, ridges = False, []
    with open_flight(clouds, plots, settings, job) as flight, _layer_writer(flight, job.writer) as save:
        areas = shapely.area(flight.store.outlines)
        last_tile = {plot: rank for rank, tile in enumerate(flight.tiles) for plot in tile.plots.tolist()}
        answers = thread_map(partial(_measure_tile, flight, bool(job.writer)), flight.tiles, settings.workers)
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
            f"{clouds.files[0].path}: no point on the plots has class 2 (ground). "
            'Leave out ground = "classes".'
        )
    for plot in unplaced:
        earlier = [flag for flag in split_flags(table.at[plot, FLAGS]) if flag != "lidar_no_data"]
        table.at[plot, FLAGS] = join_flags([*earlier, "lidar_no_terrain"])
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
    clouds: Clouds, plots: gpd.GeoDataFrame, settings: Settings, job: Job
) -> Iterator[LidarFlight]:
    """Read the clouds once, level any bare-soil terrain to them, and plan the tiles."""
    files = clouds.files
    margin = HEADLAND_M if job.dtm else SURROUNDINGS_M
    reading = gather_points(files, plots, settings, margin, lambda share: job.advance(share * _READING_SHARE))
    # The tiles keep the cores busy already, and BLAS's own threads would spin beside them.
    with reading as store, threadpool_limits(1, "blas"):
        bare_soil = read_bare_soil(clouds.terrain, plots, store.crs, settings, job)
        if bare_soil:
            sample = partial(_soil_samples, store, bare_soil, settings)
            tiles = cloud_tiles(store, margin_m=HEADLAND_M)
            samples = [thinned(found, len(tiles)) for found in thread_map(sample, tiles, settings.workers)]
            bare_soil = bare_soil.levelled(np.hstack([np.empty((3, 0)), *samples]), all_soil=True)
        tiles = cloud_tiles(store, plot_by_plot=settings.recipe.cloth_by_plot)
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
def _layer_writer(
    flight: LidarFlight, writer: LayerWriter | None
) -> Iterator[Callable[[Tile, _TileAnswer], None]]:
    if writer is None or not flight.tiles:
        yield lambda tile, answer: None
        return
    crs, boxes = flight.store.crs, [tile.box for tile in flight.tiles]
    with (
        writer.heights(PREFIX, crs, boxes, flight.cell_m) as add_heights,
        writer.points(crs, boxes[0], flight.store.standard_time) as add_points,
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


def plot_clouds(
    clouds: Clouds, plots: gpd.GeoDataFrame, settings: Settings, job: Job, only: Sequence[int]
) -> list[PlotCloud]:
    """The classified points and the terrain of the plots at some positions."""
    with open_flight(clouds, plots, settings, job) as flight:
        for plot in only:
            check_drawable(flight.store.count_in(flight.store.outlines[plot]))
        return [_plot_cloud(flight, plot) for plot in only]


def _plot_cloud(flight: LidarFlight, plot: int) -> PlotCloud:
    outline, found, terrains = flight.store.outlines[plot], [], []
    for tile in (tile for tile in flight.tiles if plot in tile.plots):
        cloud, heights, parts = flight.classify(tile)
        if heights:
            part = parts[tile.plots.tolist().index(plot)]
            kind = point_classes(heights, [part], flight.settings)
            found.append(
                [values[part.inside] for values in (cloud.x, cloud.y, cloud.z, heights.height, kind)]
            )
            terrains.append((tile.box, heights.terrain))
    return PlotCloud.of(flight.store.crs, outline, found, TiledGround(terrains).at, flight.cell_m)


def _shift_picture(clouds: Clouds, plots: gpd.GeoDataFrame, settings: Settings) -> Picture:
    """The heights and intensities of the points."""

    def sums(grid: PatchGrid) -> list[np.ndarray]:
        found, patches = [], gpd.GeoDataFrame(geometry=grid.patches)
        with gather_points(clouds.files, patches, settings, margin_m=0) as store:
            for patch, points in enumerate(map(store.points, range(len(patches)))):
                x, y = move_points(points.x, points.y, store.crs, patches.crs)
                found.append(grid.sums(patch, x, y, np.stack([points.z, points.intensity])))
        return found

    boxes = [shapely.intersects(reproject(plots, f.crs), shapely.box(*f.bounds)) for f in clouds.files]
    return Picture(_SHIFT_CELL_M, np.any(boxes, axis=0), sums)


SENSOR = Sensor(
    prefix=PREFIX,
    settings=SETTINGS,
    open=open_clouds,
    measure=measure,
    inspect=lambda clouds, *_: with_terrain(list(map(cloud_info, clouds.files)), clouds.terrain),
    preview=PointPreview(plot_clouds, "LiDAR points and the fitted ground.", widest_strip_m=1.0),
    shift_channel=ShiftChannel(_shift_picture, own_position=True, slow=True),
    methods=methods,
    footprints=cloud_footprints,
    columns=COLUMNS,
    flags=LIDAR_FLAGS,
    layer_files=(TERRAIN_FILE, HEIGHT_FILE, POINTS_FILE),
)
