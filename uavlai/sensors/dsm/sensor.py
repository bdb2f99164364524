"""Heights, cover and volume from a photogrammetric surface model, with or without a bare-soil terrain."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavlai.columns import FLAGS
from uavlai.methods.canopy.plant_points import GROUND, PLANT
from uavlai.methods.canopy.sums import Canopies
from uavlai.methods.geometry.tiles import cell_centres
from uavlai.readers.rasters.elevation import heights, open_elevation, sample_heights
from uavlai.readers.rasters.mosaic import quality_columns, quality_flags
from uavlai.sensors.contract import Job, Measurement, Sensor
from uavlai.sensors.dsm import PREFIX, SETTINGS
from uavlai.sensors.dsm.methods_text import methods
from uavlai.sensors.dsm.plots import cell_sums, pixels
from uavlai.sensors.dsm.surface import Surface, find_terrain, open_surface, survey
from uavlai.sensors.heights.columns import (
    MOST_UNPLACED,
    finished,
    height_columns,
    height_flags,
    height_table,
    imagery_cover,
    surface_doubts,
    surface_threshold,
)
from uavlai.sensors.heights.season import relies_on
from uavlai.sensors.heights.terrain import IMAGERY, Terrain
from uavlai.sensors.layers import HEIGHT_FILE, TERRAIN_FILE, LayerWriter
from uavlai.sensors.previews import Bands, PlotCloud, PointPreview, check_drawable
from uavlai.sensors.shift_channel import ShiftChannel
from uavlai.settings import Settings

_COLUMNS, _FLAGS = height_columns(PREFIX, "DSM", "pixels"), height_flags(PREFIX)


def measure(surface: Surface, plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> Measurement:
    """Heights, cover and volume of every plot."""
    surface = surface.decoded(plots, settings)
    terrain = find_terrain(surface, plots, settings, job)
    threshold = surface_threshold(terrain.noise, settings)
    job.advance(0.5)
    work, advance = partial(cell_sums, surface.crs, terrain, threshold), lambda share: job.advance(share / 2)
    parts = list(surface.mosaic.map_cells(work, workers=settings.workers, advance=advance))
    quality = surface.mosaic.quality(PREFIX)
    table, placed = pd.DataFrame(columns=list(_COLUMNS)), np.zeros(len(plots))
    if parts:
        canopies = Canopies.joined(parts)
        canopies = canopies[canopies.totals["points"] > 0]
        placed[canopies.plots] = points = canopies.totals["points"]
        table = height_table(PREFIX, canopies, threshold, imagery_cover(job, len(plots))[canopies.plots])
        table["dsm_volume"] = canopies.totals["summed_height"] / points
    table = table.reindex(quality.index)
    table["dsm_no_terrain"] = placed < (1 - MOST_UNPLACED) * quality["qc_dsm_pixels"]
    table["dsm_unit_unsure"] = surface.inputs.unit_unsure
    table = surface_doubts(PREFIX, table, surface.inputs.unit, job)
    table = finished(PREFIX, table, surface.outlines, terrain, _COLUMNS, _FLAGS)
    table = table.join(quality.drop(columns=FLAGS))
    table[FLAGS] = (quality[FLAGS] + ";" + table.pop(FLAGS)).str.strip(";")
    if job.writer:
        _save_layers(surface, terrain, threshold, job.writer, settings)
    inputs = surface.inputs
    record = inputs.record | terrain.record | {"plant_threshold_m": threshold, **inputs.files.record}
    return Measurement(table, {}, record, inputs.notes + terrain.notes)


def _save_layers(
    surface: Surface, terrain: Terrain, threshold: float, writer: LayerWriter, settings: Settings
) -> None:
    cell_m = max(settings.terrain_cell, surface.step_m)
    boxes = [tile.box for tile in surface.tiles(cell_m, 0)]
    with writer.heights(PREFIX, surface.crs, boxes, cell_m) as add:
        for box in boxes:
            x, y = (axis.ravel() for axis in np.meshgrid(*cell_centres(box, cell_m)))
            z = sample_heights(surface.mosaic, x, y, surface.crs)
            soil = np.where(np.isnan(z), np.nan, terrain.at(x, y))
            add(box, soil, np.where(z - soil <= threshold, 0.0, z - soil))


def plot_clouds(
    surface: Surface, plots: gpd.GeoDataFrame, settings: Settings, job: Job, only: Sequence[int]
) -> list[PlotCloud]:
    """The plots at some positions, with a point for each pixel."""
    check_drawable(
        shapely.area(surface.outlines[only]).max() / np.prod(surface.mosaic.rasters[0].pixel_size_m)
    )
    terrain = find_terrain(surface, plots, settings, job)
    threshold = surface_threshold(terrain.noise, settings)
    parts: dict[int, list[list[np.ndarray]]] = {plot: [] for plot in only}
    chosen = np.isin(np.arange(len(plots)), only)
    for plots_here, (x, y, z, starts) in surface.mosaic.map_cells(
        lambda cell: (cell.plots.tolist(), pixels(cell, surface.crs)), only=chosen
    ):
        height = z - terrain.at(x, y)
        columns = x, y, z, height, np.where(height > threshold, PLANT, GROUND)
        for plot, points in zip(plots_here, np.split(np.arange(len(x)), starts[1:-1]), strict=True):
            parts[plot].append([values[points[np.isfinite(height[points])]] for values in columns])
    return [
        PlotCloud.of(surface.crs, surface.outlines[plot], parts[plot], terrain.at, surface.step_m)
        for plot in only
    ]


SENSOR = Sensor(
    prefix=PREFIX,
    settings=SETTINGS,
    open=open_surface,
    measure=measure,
    bands=lambda *inputs: Bands(open_elevation(*inputs), "elevation", "m", {}),
    inspect=lambda surface, *_: surface.inputs.infos,
    preview=PointPreview(plot_clouds, "Surface model and the ground beneath it.", widest_strip_m=0.15),
    shift_channel=ShiftChannel.of_pixels(
        lambda surface, piece: heights(piece)[None], own_position=True, heights=True
    ),
    methods=methods,
    version=8,
    uses=IMAGERY,
    survey=survey,
    relies_on=partial(relies_on, "dsm"),
    columns={**_COLUMNS, **quality_columns("dsm")},
    flags={**quality_flags("dsm"), **_FLAGS},
    layer_files=(TERRAIN_FILE, HEIGHT_FILE),
)
