"""Measure a field cell by cell, and predict a trait over it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavlai.errors import InputError
from uavlai.files import PathLike
from uavlai.installed import map_sensors
from uavlai.methods.geometry.lattice import Lattice
from uavlai.outputs.field_map import check_map_output, write_map
from uavlai.readers.config import read_settings
from uavlai.settings import Setting, Settings
from uavlai.workflows.extract import Files, Progress, flight_job, measure_flight, sensor_files
from uavlai.workflows.map.area import mapped_area
from uavlai.workflows.map.layers import Layers, Part, as_dataset

if TYPE_CHECKING:
    import xarray as xr

    from uavlai.workflows.modelling.model import Model

# 100 ha at 1 m. Each cell is a row of a table while it is measured, and a million rows take some 3 GB.
MOST_CELLS = 1_000_000
_MOST_CELLS_IN_BOUNDS = 50 * MOST_CELLS
# A model maps larger cells in parts of at most this side, in m, so that alleys and tracks still show.
_LARGEST_PART_M = 2.0
_CELL, _WINDOW = Setting(within=(0.05, 100)), Setting(within=(0.1, 100))


def map(
    *,
    rgb: Files = None,
    cube: Files = None,
    las: Files = None,
    dsm: Files = None,
    dtm: PathLike | None = None,
    raster: Mapping[str, Files] | None = None,
    sensors: Mapping[str, Files] | None = None,
    boundary: PathLike | gpd.GeoDataFrame | None = None,
    cell: float = 1.0,
    model: PathLike | Model | None = None,
    window: float | None = None,
    date: Any = None,
    output: PathLike | None = None,
    overwrite: bool = False,
    config: PathLike | Settings | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> xr.Dataset:
    """Map cover, height, plant area and indices over a field, and with a model a trait such as LAI.

    Each cell is measured as `extract` measures a plot, with one plant mask and one terrain for the whole
    field. A model instead sees square windows with the area of its training plots, centred on the cells.

    Parameters
    ----------
    rgb, cube, las, dsm : path or list of paths, optional
        Each sensor's files, as for `extract`.
    dtm : path, optional
        The terrain from a bare-soil flight.
    raster : dict, optional
        One-band maps by name, as for `extract`.
    sensors : dict, optional
        The files of sensors from other packages, by the sensor's name.
    boundary : path or GeoDataFrame, optional
        Polygons around the ground to map. By default, all that was flown.
    cell : float
        The side of a cell, in metres.
    model : path or Model, optional
        From `train`. The settings of its training features become the defaults here.
    window : float, optional
        The side of the model's windows in metres, for a model that does not know its plots' size.
    date : str or date, optional
        The day of the flight.
    output : path, optional
        A Cloud-Optimised GeoTIFF to write, with a QGIS style beside it.
    overwrite : bool
        Whether an earlier output may be replaced.
    config : path or Settings, optional
        Settings, or a TOML file of them.
    progress : callable, optional
        Called as `progress(stage, fraction)`.
    **settings
        Any of the `Settings`. They take precedence over `config`.

    Returns
    -------
    xarray.Dataset
        A variable by (y, x) for each feature, named as in `extract`, and NaN where there is no value. With a
        model, also `<target>_pred`, `<target>_low`, `<target>_high` and `outside_training`. `qc_flags` is 0
        on sound cells, and else the sum of its `flag_masks` that apply. The attributes hold `crs`,
        `transform` and `notes`.

    Examples
    --------
    >>> import uavlai
    >>> field = uavlai.map(rgb="sample_data/rgb.tif", cell=2, output="cover.tif")
    >>> field["rgb_cover"].dims, bool(0 < field["rgb_cover"].mean() < 1)
    (('y', 'x'), True)
    """
    given = {"rgb": rgb, "cube": cube, "las": las, "dsm": dsm, **map_sensors(raster), **(sensors or {})}
    files = sensor_files(given)
    job = flight_job(files, dtm, date)
    cell_m = _CELL.checked("cell", cell)
    if window is not None and model is None:
        raise InputError("--window is the size of what a model sees. Give --model too, or use --cell.")
    trained = None
    if model is not None:
        from uavlai.workflows.map.windows import check_model, window_side, with_model
        from uavlai.workflows.modelling.model import as_model

        check_model(trained := as_model(model), files)
        side_m = window_side(trained) if window is None else _WINDOW.checked("window", window)
    chosen = read_settings(config, settings, _training_settings(trained))
    if output is not None:
        named = [path for paths in files.values() for path in paths]
        inputs = [*named, dtm, boundary, model, *chosen.files().values()]
        check_map_output(output, overwrite, inputs)

    area = mapped_area(boundary, files, chosen)
    parts = [cells := _cells(area[0], cell_m)]
    if trained:
        # The parts may be as many as the cells that a map may have.
        room = math.sqrt(min(MOST_CELLS / area[0].area, _MOST_CELLS_IN_BOUNDS / area[0].envelope.area))
        if (count := min(math.ceil(cell_m / _LARGEST_PART_M), math.floor(cell_m * room))) > 1:
            parts.append(_cells(area[0], cell_m / count))
        parts.append(_windows(parts[-1].lattice, area[0], side_m))
    polygons = np.concatenate([_squares(part, area[0]) for part in parts])
    # Bare numbers could pass for those of a model's training plots.
    ids = "square " + pd.RangeIndex(len(polygons)).astype(str)
    plots = gpd.GeoDataFrame({"plot_id": ids}, geometry=polygons, crs=area.crs)
    exact = chosen.changed(buffer=0)
    features = measure_flight(plots, files, exact, job, {"boundary": boundary}, progress=progress, sown=False)
    # The training plots' buffer is part of the windows' size.
    features.run["settings"]["buffer"] = chosen.buffer
    ends = np.cumsum([0, *(np.count_nonzero(part.measured) for part in parts)])
    tables = [replace(features, table=features.table.iloc[start:stop]) for start, stop in pairwise(ends)]
    layers = Layers.of(tables[0], cells)
    if trained:
        fine = layers if parts[-2] is cells else Layers.of(tables[-2], parts[-2])
        layers = with_model(layers, fine, trained, tables[-1], parts[-1])
    field = as_dataset(layers)
    if output is not None:
        write_map(field, output)
    return field


def _training_settings(model: Model | None) -> Settings:
    by_sensor = model.trained.settings.values() if model else []
    return Settings.recorded({name: value for own in by_sensor for name, value in own.items()})


def _cells(area: shapely.Geometry, cell_m: float) -> Part:
    """The cells whose centre lies in the area."""
    if area.area / cell_m**2 > MOST_CELLS or area.envelope.area / cell_m**2 > _MOST_CELLS_IN_BOUNDS:
        raise InputError(
            f"The field spans {area.envelope.area / 1e4:,.1f} ha, which is over {MOST_CELLS:,} cells of "
            f"{cell_m:g} m. Give a larger --cell, or a --boundary around a part of it."
        )
    lattice = Lattice.over(area.bounds, cell_m)
    inside = lattice.inside(area)
    if not inside.any():
        raise InputError(f"No cell of {cell_m:g} m has its centre in the field. Give a smaller --cell.")
    return Part(lattice, inside, cell_m)


def _windows(cells: Lattice, area: shapely.Geometry, side_m: float) -> Part:
    """The model's windows that some cell of the area needs."""
    lattice, reach_m = cells.windows(side_m)
    return Part(lattice, lattice.inside(area.buffer(reach_m, join_style="mitre")), side_m)


def _squares(part: Part, area: shapely.Geometry) -> np.ndarray:
    """The polygons to measure. They stop at the edge of the area, so that roads and hedges stay out."""
    squares = part.lattice.squares(part.measured, part.side_m)
    edge = ~shapely.contains(area, squares)
    squares[edge] = shapely.buffer(shapely.intersection(squares[edge], area), 0)
    return squares
