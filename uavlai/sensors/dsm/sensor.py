"""Heights, cover and volume from a photogrammetric surface model, with or without a bare-soil terrain."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely

from uavlai.columns import FLAGS, join_flags
from uavlai.methods.canopy.plant_points import GROUND, PLANT, noise_below
from uavlai.methods.canopy.sums import Canopy, median_range
from uavlai.methods.geometry.grid import Bounds
from uavlai.methods.geometry.polygon import inside_polygon
from uavlai.methods.geometry.tiles import Tile, cell_centres, plan_tiles
from uavlai.methods.terrain.flight_offset import thinned
from uavlai.methods.terrain.ground import Ground, find_ground
from uavlai.readers.crs import is_true_metres, metric_crs, reproject
from uavlai.readers.rasters.elevation import heights, open_elevation, sample_heights
from uavlai.readers.rasters.lookup import move_points
from uavlai.readers.rasters.mosaic import Mosaic, quality_columns, quality_flags
from uavlai.readers.rasters.piece import Piece
from uavlai.sensors.contract import Job, Measurement, Sensor
from uavlai.sensors.dsm import PREFIX, SETTINGS
from uavlai.sensors.dsm.methods_text import methods
from uavlai.sensors.heights.bare_soil import (
    HEADLAND_M,
    BareSoil,
    TerrainFile,
    TiledGround,
    open_terrain,
    read_bare_soil,
    with_terrain,
)
from uavlai.sensors.heights.columns import LEAST_SEEN_SHARE, height_columns, height_flags, height_values
from uavlai.sensors.layers import HEIGHT_FILE, TERRAIN_FILE, LayerWriter
from uavlai.sensors.lidar.tiles import Terrain
from uavlai.sensors.pixels import source_infos
from uavlai.sensors.previews import PlotCloud, PointPreview, check_drawable
from uavlai.sensors.shift_channel import ShiftChannel
from uavlai.settings import Settings
from uavlai.threads import thread_map

# Soil is sought in samples this far apart, however fine the pixels.
_SAMPLE_M = 0.07
_BARE_ROUGHNESS_M = 0.02
# Photogrammetry rounds off the foot of a plant, and two flights differ by a few centimetres on bare soil.
_THRESHOLD_M = (0.05, 0.15)
_CROP_M = (0.25, 5.0)
_WITHOUT_DTM = "Without --dtm, dsm heights are above the furrows and alleys, so they include any ridge."
_HEIGHT_COLUMNS = height_columns("dsm", "DSM", "pixels")


@dataclass(frozen=True)
class _Surface:
    """The surface model, seen in a CRS of true metres."""

    mosaic: Mosaic
    crs: pyproj.CRS
    outlines: np.ndarray
    step_m: float
    bare_soil_file: TerrainFile

    def tiles(self, grown_m: float, margin_m: float) -> list[Tile]:
        footprints = [gpd.GeoSeries([raster.footprint], crs=raster.crs) for raster in self.mosaic.rasters]
        covered = shapely.union_all([reproject(footprint, self.crs)[0] for footprint in footprints])

        def count_in(box: Bounds) -> float:
            area = shapely.box(*box)
            return area.area / self.step_m**2 if area.intersects(covered) else 0

        touched = np.any([placed.touching for placed in self.mosaic.placements], axis=0)
        return plan_tiles(
            shapely.buffer(self.outlines[touched], grown_m, join_style="mitre"), count_in, margin_m
        )

    def samples(self, box: Bounds, step_m: float) -> np.ndarray:
        """x, y and height on a lattice, as (3, rows, columns)."""
        x, y = np.meshgrid(*cell_centres(box, step_m))
        return np.array([x, y, sample_heights(self.mosaic, x, y, self.crs)])


@dataclass(frozen=True)
class _Sums:
    canopy: Canopy
    seen: float
    top: float

    def __add__(self, other: _Sums) -> _Sums:
        return _Sums(self.canopy + other.canopy, self.seen + other.seen, max(self.top, other.top))


class _Classifier(NamedTuple):
    """What tells plant from soil: the terrain, a height in metres, and whether its level is sure."""

    terrain: Terrain
    threshold: float
    sure: bool

    @classmethod
    def of(cls, surface: _Surface, plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> _Classifier:
        terrain: Terrain
        if bare_soil := read_bare_soil(surface.bare_soil_file, plots, surface.crs, settings, job):
            terrain, noise, sure = level_terrain(surface, bare_soil, settings)
        else:
            (terrain, noise), sure = own_terrain(surface, settings), True
        from_noise = round(float(np.clip(2.5 * noise, *_THRESHOLD_M)), 3)
        return cls(
            terrain, from_noise if settings.plant_threshold is None else settings.plant_threshold, sure
        )

    def points(self, crs: pyproj.CRS, piece: Piece) -> list[np.ndarray]:
        """Of each counted pixel: x, y, z, the height above the terrain (NaN without any), and its class."""
        x, y = move_points(*piece.centres(piece.inside), piece.raster.crs, crs)
        z = heights(piece)[piece.inside]
        height = z - self.terrain.at(x, y)
        return [x, y, z, height, np.where(height > self.threshold, PLANT, GROUND)]


def measure(surface: _Surface, plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> Measurement:
    """Heights, cover and volume of every plot."""
    terrain, threshold, sure = classifier = _Classifier.of(surface, plots, settings, job)
    bare_soil = terrain if isinstance(terrain, BareSoil) else None
    record, notes = bare_soil.report("surface model") if bare_soil else ({}, [_WITHOUT_DTM])
    job.advance(0.5)

    sums: dict[int, _Sums] = {}
    work = partial(_piece_sums, surface.crs, classifier)
    for plot, part in surface.mosaic.map(
        work, workers=settings.workers, advance=lambda share: job.advance(share / 2)
    ):
        if part:
            sums[plot] = sums[plot] + part if plot in sums else part
    quality = surface.mosaic.quality("dsm")
    rows = [
        _row(sums.get(plot), pixels, threshold, sure) for plot, pixels in enumerate(quality["qc_dsm_pixels"])
    ]
    table = pd.DataFrame(rows, columns=[*_HEIGHT_COLUMNS, FLAGS]).astype(
        dict.fromkeys(_HEIGHT_COLUMNS, float)
    )
    flags = list(map(join_flags, zip(quality.pop(FLAGS), table.pop(FLAGS), strict=True)))
    if bare_soil:
        table["qc_dsm_dtm_offset"] = bare_soil.plot_offsets(surface.outlines)
    del table["qc_dsm_ground_seen" if bare_soil else "qc_dsm_dtm_offset"]
    if job.writer:
        _save_layers(surface, terrain, threshold, job.writer, settings)
    record |= {"plant_threshold_m": threshold, **surface.mosaic.record}
    return Measurement(table.join(quality).assign(**{FLAGS: flags}), {}, record, surface.mosaic.notes + notes)


def open_surface(paths: Sequence[Path], plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> _Surface:
    mosaic = open_elevation(paths, plots, settings)
    raster = next(placed.raster for placed in mosaic.placements if placed.touching.any())
    crs = pyproj.CRS(raster.crs).to_2d()
    if not is_true_metres(crs, *raster.footprint.bounds[:2]):
        crs = metric_crs(plots)
    step_m = max(_SAMPLE_M, round(max(raster.pixel_size_m), 2))
    return _Surface(mosaic, crs, reproject(plots, crs), step_m, open_terrain(plots, settings, job))


def own_terrain(surface: _Surface, settings: Settings) -> tuple[TiledGround, float]:
    """A smooth terrain through the lowest ground in view, and that ground's noise."""

    def ground_of(tile: Tile) -> Ground | None:
        samples = surface.samples(tile.window, surface.step_m).reshape(3, -1)
        x, y, z = (np.ascontiguousarray(axis) for axis in samples[:, np.isfinite(samples[2])])
        if not len(x):
            return None
        return find_ground(
            tile.window, x, y, z, surface.step_m**-2, cell=settings.cloth_resolution, opaque=True
        )

    tiles = surface.tiles(0.5, HEADLAND_M)
    grounds = list(thread_map(ground_of, tiles, settings.workers))
    noise = float(np.median([ground.noise for ground in grounds if ground] or 0.0))
    return TiledGround(zip((tile.box for tile in tiles), grounds, strict=True)), noise


def level_terrain(surface: _Surface, bare_soil: BareSoil, settings: Settings) -> tuple[BareSoil, float, bool]:
    """The terrain at this flight's level, the noise on bare ground, and whether that is surely bare."""

    def patches_of(tile: Tile) -> np.ndarray:
        """Per patch of 3 x 3 samples: x, y, and the mean and deviation of the flights' difference."""
        samples = surface.samples(tile.box, surface.step_m)
        rows, columns = samples.shape[1] // 3, samples.shape[2] // 3
        samples[2] -= bare_soil.at(samples[0].ravel(), samples[1].ravel()).reshape(samples.shape[1:])
        patches = samples[:, : 3 * rows, : 3 * columns].reshape(3, rows, 3, columns, 3)
        found = np.vstack([patches.mean(axis=(2, 4)).reshape(3, -1), patches[2].std(axis=(1, 3)).ravel()])
        return found[:, np.isfinite(found[3])]

    tiles = surface.tiles(HEADLAND_M, 0)
    patches = np.hstack(
        [thinned(found, len(tiles)) for found in thread_map(patches_of, tiles, settings.workers)]
    )
    roughest = max(_BARE_ROUGHNESS_M, 1.5 * np.quantile(patches[3], 0.05)) if patches.size else 0
    x, y, difference, roughness = map(np.ascontiguousarray, patches[:, patches[3] <= roughest])
    bare_soil = bare_soil.levelled(np.array([x, y, difference]))
    if bare_soil.offset is None:
        return bare_soil, 0.0, False
    bare = bare_soil.offset.bare
    noise = math.hypot(noise_below(difference - bare_soil.offset.at(x, y)), np.median(roughness[bare]))
    # With no soil in view, the lowest canopy passes for it. So an offset as high as a crop needs proof:
    # bare ground outside the plots, and a clear step from it up to the rest.
    rest = patches[2] - bare_soil.offset.at(*map(np.ascontiguousarray, patches[:2]))
    rest = rest[rest > 2 * noise + _THRESHOLD_M[0]]
    step = len(rest) > 0.05 * patches.shape[1] and np.median(rest) > _THRESHOLD_M[1]
    outside = np.count_nonzero(~inside_polygon(shapely.union_all(surface.outlines), x[bare], y[bare]))
    crop_like = _CROP_M[0] < bare_soil.offset.median < _CROP_M[1]
    return bare_soil, noise, not crop_like or bool(step and outside > 0.25 * bare.sum())


def _piece_sums(crs: pyproj.CRS, classifier: _Classifier, piece: Piece) -> _Sums | None:
    terrain, threshold = classifier.terrain, classifier.threshold
    x, y, _, height, kind = classifier.points(crs, piece)
    model = np.full(piece.inside.shape, np.nan)
    model[piece.inside] = height
    known = np.isfinite(height)
    if not known.any():
        return None
    canopy = Canopy.of(height[known], kind[known] == PLANT, np.ones(known.sum())).scaled(piece.weight)
    seen = piece.weight * np.count_nonzero(terrain.seen_at(x, y)[known])
    return _Sums(canopy, seen, median_range(model, threshold)[1])


def _row(sums: _Sums | None, pixels: int, threshold: float, sure: bool) -> dict[str, Any]:
    if sums is None:
        return {FLAGS: "dsm_no_terrain" if pixels else ""}
    canopy = sums.canopy
    values, flags = height_values("dsm", canopy, sums.top, threshold)
    raised = {
        "dsm_little_ground": sums.seen < LEAST_SEEN_SHARE * canopy.points,
        "dsm_no_terrain": canopy.points < 0.95 * pixels,
        "dsm_offset_unknown": not sure,
    }
    return values | {
        "dsm_volume": canopy.summed_height / canopy.points,
        "qc_dsm_threshold": threshold,
        "qc_dsm_ground_seen": sums.seen / canopy.points,
        FLAGS: join_flags([*flags, *(flag for flag, applies in raised.items() if applies)]),
    }


def _save_layers(
    surface: _Surface, terrain: Terrain, threshold: float, writer: LayerWriter, settings: Settings
) -> None:
    boxes = [tile.box for tile in surface.tiles(0, 0)]
    cell_m = max(settings.terrain_cell, surface.step_m)
    with writer.heights(PREFIX, surface.crs, boxes, cell_m) as add:
        for box in boxes:
            x, y, z = surface.samples(box, cell_m).reshape(3, -1)
            soil = np.where(np.isnan(z), np.nan, terrain.at(x, y))
            add(box, soil, np.where(z - soil <= threshold, 0.0, z - soil))


def plot_clouds(
    surface: _Surface, plots: gpd.GeoDataFrame, settings: Settings, job: Job, only: Sequence[int]
) -> list[PlotCloud]:
    """The plots at some positions, with a point for each pixel."""
    check_drawable(
        shapely.area(surface.outlines[only]).max() / np.prod(surface.mosaic.rasters[0].pixel_size_m)
    )
    classifier = _Classifier.of(surface, plots, settings, job)
    parts: dict[int, list[list[np.ndarray]]] = {plot: [] for plot in only}
    chosen = np.isin(np.arange(len(plots)), only)
    for plot, (x, y, z, height, kind) in surface.mosaic.map(
        partial(classifier.points, surface.crs), only=chosen
    ):
        parts[plot].append([values[np.isfinite(height)] for values in (x, y, z, height, kind)])
    return [
        PlotCloud.of(surface.crs, surface.outlines[plot], parts[plot], classifier.terrain.at, surface.step_m)
        for plot in only
    ]


SENSOR = Sensor(
    prefix=PREFIX,
    settings=SETTINGS,
    open=open_surface,
    measure=measure,
    inspect=lambda surface, *_: with_terrain(source_infos(surface.mosaic), surface.bare_soil_file),
    preview=PointPreview(plot_clouds, "Surface model and the ground beneath it.", widest_strip_m=0.15),
    shift_channel=ShiftChannel.of_pixels(lambda surface, piece: heights(piece)[None]),
    methods=methods,
    columns={**_HEIGHT_COLUMNS, **quality_columns("dsm")},
    flags={**quality_flags("dsm"), **height_flags("dsm")},
    layer_files=(TERRAIN_FILE, HEIGHT_FILE),
)
