"""Heights, cover, volume and plant area index from point clouds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavlai.errors import InputError
from uavlai.methods.canopy.sums import Canopies
from uavlai.methods.canopy.water import missing_returns
from uavlai.methods.geometry.tiles import Tile
from uavlai.methods.terrain.rules import RULES
from uavlai.readers.clouds.cloud import Points
from uavlai.readers.clouds.footprint import cloud_footprints
from uavlai.readers.height_units import HeightUnit
from uavlai.sensors.contract import Job, Measurement, Sensor
from uavlai.sensors.heights.columns import MOST_UNPLACED, finished, imagery_cover, surface_doubts, trial_wide
from uavlai.sensors.heights.season import relies_on
from uavlai.sensors.heights.terrain import IMAGERY, Terrain
from uavlai.sensors.layers import HEIGHT_FILE, POINTS_FILE, TERRAIN_FILE, LayerWriter
from uavlai.sensors.lidar import PREFIX, SETTINGS
from uavlai.sensors.lidar.classes import point_classes, tile_layers
from uavlai.sensors.lidar.columns import COLUMNS, LIDAR_FLAGS, RAW_POINT_COLUMNS
from uavlai.sensors.lidar.flight import READING_SHARE, Clouds, LidarFlight, open_clouds, open_flight, survey
from uavlai.sensors.lidar.methods_text import methods
from uavlai.sensors.lidar.picture import cloud_picture
from uavlai.sensors.lidar.plots import plot_rows, plot_sums
from uavlai.sensors.lidar.tiles import return_weights
from uavlai.sensors.previews import PlotCloud, PointPreview, check_drawable
from uavlai.sensors.shift_channel import ShiftChannel
from uavlai.settings import Settings
from uavlai.threads import thread_map

_NOTABLE_RIDGE_M, _NOTABLE_STRIP_M = 0.06, 0.02
# Rows are made once the plots' histograms have so many entries, since each small table costs pandas 3 ms.
_BATCH_ENTRIES = 300_000
# Imagery counts low weeds and mixed pixels too, but stays under this multiple of the cover, plus so much.
_GREENER = 1.5, 0.15
# In feet, a noise of 1.1 cm and a crop of 0.3 m read as this. Makers state 2 to 3 cm for most drone scanners.
_FEET_NOISE_M, _FEET_HEIGHT_M = 0.035, 1.0


@dataclass
class _TileAnswer:
    """`unplaced` are the plots with points that have no terrain beneath them.

    `brightness` is the soil's beside the leaves, or None if returns were counted.
    """

    unplaced: list[int]
    sums: list[Canopies] = field(default_factory=list)
    brightness: float | None = 1.0
    ridges_m: list[float] = field(default_factory=list)
    strips: Sequence[tuple[int, float]] = ()
    aside_m: float = 0.0
    layers: tuple[Points, np.ndarray, np.ndarray] | None = None


def measure(clouds: Clouds, plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> Measurement:
    """Heights, cover, volume and plant area of every plot."""
    tables, profiles, answers = [], [], []
    waiting: list[Canopies] = []
    with open_flight(clouds, plots, settings, job) as flight, _layer_writer(flight, job.writer) as save:
        outlines, laser = flight.cloud.store.outlines, flight.cloud.laser
        areas, last_tile = shapely.area(outlines), np.zeros(len(plots), int)
        for rank, tile in enumerate(flight.tiles):
            last_tile[tile.plots] = rank
        found = thread_map(partial(_measure_tile, flight, bool(job.writer)), flight.tiles, settings.workers)
        for rank, (tile, answer) in enumerate(zip(flight.tiles, found, strict=True)):
            waiting += answer.sums
            last = rank == len(flight.tiles) - 1
            if waiting and (last or sum(len(part.counts) for part in waiting) > _BATCH_ENTRIES):
                canopies = Canopies.joined(waiting)
                whole = last_tile[canopies.plots] <= rank
                table, profile = plot_rows(canopies[whole], areas, settings, laser)
                tables.append(table)
                profiles.append(profile)
                waiting = [canopies[~whole]]
            save(tile, answer)
            answer.sums, answer.layers = [], None
            answers.append(answer)
            job.advance((1 - READING_SHARE) / len(flight.tiles))
        if job.show:
            job.show(cloud_picture(clouds, plots, settings, flight.cloud.store))

    table = pd.concat(tables or [pd.DataFrame(columns=list(COLUMNS))]).reindex(range(len(plots)))
    if settings.ground == "classes" and not table["qc_lidar_ground_points"].sum():
        raise InputError(
            f"{clouds.files[0].path}: no point on the plots has class 2 (ground). "
            'Leave out ground = "classes".'
        )
    table["lidar_no_terrain"] = table.index.isin([plot for answer in answers for plot in answer.unplaced])
    table["lidar_no_data"] = table["lidar_h95"].isna() & ~table["lidar_no_terrain"]
    excess, shadows, shaded = table.reindex(columns=["pulse_excess", "shadow_m", "shaded"]).to_numpy(float).T
    cropped = (table["lidar_h95"] > 0).to_numpy()
    table["lidar_missing_returns"] = missing_returns(excess, shadows, shaded, cropped)
    # Merged echoes and weeds belong to the whole trial, though chance hides them in some plots.
    table["lidar_unclear_soil"] = trial_wide(table, "lidar_unclear_soil", table["lidar_h95"] > 0)
    table["lidar_unit_unsure"] = clouds.unit_unsure or (laser and _like_feet(clouds.unit, table))
    if laser:
        greener = imagery_cover(job, len(plots)) > np.polyval(_GREENER, table["lidar_cover"].to_numpy(float))
        table["lidar_faint_crop"] = table.get("lidar_faint_crop", False) | pd.Series(greener)
    else:
        table = surface_doubts(PREFIX, table, clouds.unit, job)
    terrain = flight.known or Terrain.of([])
    table = finished(PREFIX, table, outlines, terrain, COLUMNS, LIDAR_FLAGS)
    table = table.fillna({"qc_lidar_density": 0.0, "qc_lidar_coverage": 0.0})
    record, notes = _findings(answers, laser)
    layers = pd.concat(profiles or [pd.DataFrame(columns=["height_from", "height_to", "pad"], dtype=float)])
    notes = [*clouds.notes, *notes, *terrain.notes]
    record = clouds.record | record | terrain.record
    columns = RAW_POINT_COLUMNS if settings.recipe.heights_from_raw_points else {}
    return Measurement(table, {"lidar_pad": layers.sort_index(kind="stable")}, record, notes, columns)


def _like_feet(unit: HeightUnit, table: pd.DataFrame) -> bool:
    """Whether heights that were guessed to be metres show a tall crop, and too much noise for a drone."""
    if unit != HeightUnit(1, "guessed"):
        return False
    noise, height, density = table[["qc_lidar_noise", "lidar_h95", "qc_lidar_density"]].astype(float).median()
    return bool(noise > _FEET_NOISE_M and height > _FEET_HEIGHT_M and density > RULES.ridge_density)


def _findings(answers: Sequence[_TileAnswer], laser: bool) -> tuple[dict[str, Any], list[str]]:
    """What was decided from the points, for the run's record and in words."""
    brightness = [answer.brightness for answer in answers if answer.brightness is not None]
    counted = len(brightness) < len(answers)
    record: dict[str, Any] = {
        "pai_weights": "counts" if counted else "pulse shares",
        "from_photographs": not laser,
    }
    notes = ["The cloud has no usable intensity or pulse times, so PAI counts returns."] * counted
    if not laser:
        notes.append("The cloud is one surface, as photographs give, and is measured like a surface model.")
    if any(ratio != 1 for ratio in brightness):
        record["soil_brightness"] = round(float(np.median(brightness)), 2)
    ridge_m = float(np.median([ridge for answer in answers for ridge in answer.ridges_m] or 0.0))
    if ridge_m > _NOTABLE_RIDGE_M:
        record["ridge_height_m"] = round(ridge_m, 2)
        notes.append(f"Ridges about {ridge_m * 100:.0f} cm high were found in the cloud, and count as soil.")
    if strips := [strip for answer in answers for strip in answer.strips]:
        offsets = pd.DataFrame(strips).groupby(0)[1].median().round(3)
        apart = max(np.ptp([offset for _, offset in answer.strips]) for answer in answers if answer.strips)
        record |= {"strip_offsets_m": offsets.rename(str).to_dict(), "strips_apart_m": round(float(apart), 3)}
        if apart > _NOTABLE_STRIP_M:
            notes.append(
                f"The cloud's strips lay up to {apart * 100:.0f} cm apart in height, and were levelled."
            )
    if aside := max((answer.aside_m for answer in answers), default=0.0):
        record["strips_aside_m"] = round(aside, 3)
        notes.append(
            f"The cloud's strips lay up to {aside * 100:.0f} cm to the side of each other. Their heights "
            "were corrected for that."
        )
    return record, notes


def _measure_tile(flight: LidarFlight, with_layers: bool, tile: Tile) -> _TileAnswer:
    (cloud, heights, batches), settings = flight.classify(tile), flight.cloud.settings
    missing = np.ones(len(cloud.x), bool) if heights is None else np.isnan(heights.height)
    answer = _TileAnswer([], strips=cloud.strips)
    for batch in batches if missing.any() else ():
        lost = np.diff(np.r_[0, missing[batch.points].cumsum()][batch.starts])
        answer.unplaced += tile.plots[batch.polygons[lost > MOST_UNPLACED * np.diff(batch.starts)]].tolist()
    if heights:
        weights, answer.brightness = return_weights(cloud, heights)
        areas = shapely.area(flight.cloud.store.outlines[tile.plots])
        answer.sums = list(plot_sums(cloud, heights, weights, tile.plots, areas, batches, settings))
        answer.ridges_m = [ground.ridge_m for ground in heights.terrain.grounds]
        answer.aside_m = heights.aside_m
        if with_layers:
            answer.layers = tile_layers(cloud, heights, tile.box, batches, flight.cell_m, settings)
    return answer


@contextmanager
def _layer_writer(
    flight: LidarFlight, writer: LayerWriter | None
) -> Iterator[Callable[[Tile, _TileAnswer], None]]:
    if writer is None or not flight.tiles:
        yield lambda tile, answer: None
        return
    crs, boxes = flight.cloud.store.crs, [tile.box for tile in flight.tiles]
    with (
        writer.heights(PREFIX, crs, boxes, flight.cell_m) as add_heights,
        writer.points(crs, boxes[0], flight.cloud.store.standard_time) as add_points,
    ):

        def save(tile: Tile, answer: _TileAnswer) -> None:
            if answer.layers:
                add_points(answer.layers[0])
                add_heights(tile.box, *answer.layers[1:])

        yield save


def plot_clouds(
    clouds: Clouds, plots: gpd.GeoDataFrame, settings: Settings, job: Job, only: Sequence[int]
) -> list[PlotCloud]:
    """The classified points and the terrain of the plots at some positions."""
    parts: dict[int, list[list[np.ndarray]]] = {plot: [] for plot in only}
    terrains: dict[int, list[Terrain]] = {plot: [] for plot in only}
    with open_flight(clouds, plots, settings, job) as flight:
        store, tiles = flight.cloud.store, [tile for tile in flight.tiles if np.isin(tile.plots, only).any()]
        for plot in only:
            check_drawable(store.count_in(store.outlines[plot]))
        classified = thread_map(flight.classify, tiles, settings.workers)
        for tile, (cloud, heights, batches) in zip(tiles, classified, strict=True):
            if heights is None:
                continue
            columns = cloud.x, cloud.y, cloud.z, heights.height, point_classes(heights, batches)
            for batch in batches:
                for rank, plot in enumerate(tile.plots[batch.polygons].tolist()):
                    if plot in parts:
                        points = batch.points[batch.starts[rank] : batch.starts[rank + 1]]
                        parts[plot].append([values[points] for values in columns])
                        terrains[plot].append(heights.terrain)

    def terrain(plot: int) -> Terrain:
        return flight.known or Terrain.of((own.boxes[0], own.grounds[0]) for own in terrains[plot])

    return [
        PlotCloud.of(store.crs, store.outlines[plot], parts[plot], terrain(plot).at, flight.cell_m)
        for plot in only
    ]


SENSOR = Sensor(
    prefix=PREFIX,
    settings=SETTINGS,
    open=open_clouds,
    measure=measure,
    inspect=lambda clouds, *_: clouds.infos,
    preview=PointPreview(plot_clouds, "LiDAR points and the fitted ground.", widest_strip_m=1.0),
    shift_channel=ShiftChannel(cloud_picture, own_position=True, slow=True, heights=True),
    methods=methods,
    version=8,
    uses=IMAGERY,
    survey=survey,
    relies_on=partial(relies_on, "las"),
    footprints=cloud_footprints,
    columns=COLUMNS,
    flags=LIDAR_FLAGS,
    layer_files=(TERRAIN_FILE, HEIGHT_FILE, POINTS_FILE),
)
