"""Measure a field cell by cell, and predict a trait over it."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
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
from uavlai.workflows.map.layers import Part, as_dataset

if TYPE_CHECKING:
    import xarray as xr

    from uavlai.workflows.modelling.model import Model

# 100 ha at 1 m. Each cell is a row of a table while it is measured, and a million rows take some 3 GB.
MOST_CELLS = 1_000_000
_MOST_CELLS_IN_BOUNDS = 50 * MOST_CELLS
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
    trained = _model(model)
    if trained and trained.trained.schedule:
        raise InputError("This model needs a season's flights, and a map has one. Use it with `predict`.")
    if window is not None and not trained:
        raise InputError("--window is the size of what a model sees. Give --model too, or use --cell.")
    chosen = read_settings(config, settings, _training_settings(trained))
    if output is not None:
        named = [path for paths in files.values() for path in paths]
        inputs = [*named, dtm, boundary, model, *chosen.files().values()]
        check_map_output(output, overwrite, inputs)

    area = mapped_area(boundary, files, chosen)
    cells, polygons = _cells(area[0], cell_m)
    windows = None
    if trained:
        side_m = _window_side(trained, chosen) if window is None else _WINDOW.checked("window", window)
        windows, squares = _windows(cells.lattice, area[0], side_m, boundary is not None)
        polygons = np.concatenate([polygons, squares])
    plots = gpd.GeoDataFrame(
        {"plot_id": pd.RangeIndex(len(polygons)).astype(str)}, geometry=polygons, crs=area.crs
    )
    exact = chosen.changed(buffer=0)
    features = measure_flight(plots, files, exact, job, {"boundary": boundary}, progress=progress)
    # The training plots' buffer is part of the windows' size.
    features.run["settings"]["buffer"] = chosen.buffer
    field = as_dataset(features, cells, trained, windows)
    if output is not None:
        write_map(field, output)
    return field


def _model(model: PathLike | Model | None) -> Model | None:
    if not isinstance(model, str | os.PathLike):
        return model
    from uavlai.workflows.modelling.model import load_model

    return load_model(model)


def _training_settings(model: Model | None) -> Settings:
    by_sensor = model.trained.settings.values() if model else []
    return Settings.recorded({name: value for own in by_sensor for name, value in own.items()})


def _window_side(model: Model, settings: Settings) -> float:
    """The side of a square with the area that was measured in a typical training plot."""
    if model.plot_size is None:
        raise InputError(
            "The model does not know the size of its training plots, so give --window: the side in metres "
            "of a square with their area."
        )
    return math.sqrt(math.prod(max(side + 2 * settings.buffer, 0) for side in model.plot_size))


def _cells(area: shapely.Geometry, cell_m: float) -> tuple[Part, np.ndarray]:
    """The cells whose centre lies in the area, and their squares."""
    if area.area / cell_m**2 > MOST_CELLS or area.envelope.area / cell_m**2 > _MOST_CELLS_IN_BOUNDS:
        raise InputError(
            f"The field spans {area.envelope.area / 1e4:,.1f} ha, which is over {MOST_CELLS:,} cells of "
            f"{cell_m:g} m. Give a larger --cell, or a --boundary around a part of it."
        )
    lattice = Lattice.over(area.bounds, cell_m)
    inside = lattice.inside(area)
    if not inside.any():
        raise InputError(f"No cell of {cell_m:g} m has its centre in the field. Give a smaller --cell.")
    return Part(lattice, inside, cell_m), lattice.squares(inside, cell_m)


def _windows(cells: Lattice, area: shapely.Geometry, side_m: float, cut: bool) -> tuple[Part, np.ndarray]:
    """The model's windows. With `cut`, they stop at the boundary, so that roads and hedges stay out."""
    lattice, reach_m = cells.windows(side_m)
    needed = lattice.inside(area.buffer(reach_m, join_style="mitre"))
    squares = lattice.squares(needed, side_m)
    if cut:
        edge = ~shapely.contains(area, squares)
        squares[edge] = shapely.buffer(shapely.intersection(squares[edge], area), 0)
    return Part(lattice, needed, side_m), squares
