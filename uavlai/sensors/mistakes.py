"""Refuse a sensor that breaks the contract, before that can spoil a result."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from uavlai.columns import FLAGS, Column
from uavlai.errors import InputError
from uavlai.installed import sensor_names
from uavlai.results.result import DICTIONARY, FEATURES, RUN
from uavlai.sensors.contract import Measurement, Sensor
from uavlai.settings import Setting, declared

# Keywords of `extract`, and keys of a flight in a season file.
_TAKEN_SETTINGS = {"plots", "date", "dtm", "raster", "shift", "sensors", "config", "overwrite", "progress"}
_TAKEN_LAYERS = {FEATURES, RUN, DICTIONARY, "flights", "truth", "traits", "curves", "layer_styles"}


def require(kept: Any, sensor: str, rule: str) -> None:
    """Raise InputError unless the sensor has `kept` this rule."""
    if not kept:
        raise InputError(f"Sensor '{sensor}' has a fault: {rule}. Report this to its authors.")


def all_of(kind: type, values: Any) -> bool:
    """Whether this is a collection of that kind. A text is no collection of texts."""
    several = isinstance(values, Iterable) and not isinstance(values, str)
    return several and all(isinstance(value, kind) for value in values)


def check_sensor(name: str, sensor: Any) -> None:
    """What can be seen before it runs."""
    require(isinstance(sensor, Sensor), name, "its entry point must name a Sensor")
    require(all_of(Column, sensor.columns.values()), name, "each of its `columns` must be a Column")
    require(all_of(Setting, sensor.settings.values()), name, "each of its `settings` must be a Setting")
    taken = sorted(sensor.settings.keys() & {*declared(), *_TAKEN_SETTINGS, *sensor_names()})
    require(not taken, name, f"the settings {taken} need other names, which start with {sensor.prefix}_")
    require(all_of(str, sensor.layer_files), name, "`layer_files` must be a list of file names")
    require(all_of(str, sensor.uses) and name not in sensor.uses, name, "`uses` must list other sensors")
    require(sensor.open or not sensor.preview, name, "`preview` needs `open=PlotPixels`")


def check_measurement(name: str, prefix: str, found: Any, plots: pd.DataFrame) -> None:
    """That each value will land on its own plot, and overwrite nothing."""
    whole = isinstance(found, Measurement) and isinstance(found.table, pd.DataFrame)
    require(whole, name, "`measure` must return a Measurement of a DataFrame")
    table, count = found.table, len(plots)
    require(len(table) == count, name, f"it gave {len(table)} rows for {count} plots, not one row per plot")
    for labels in (pd.RangeIndex(count), pd.Index(plots["plot_id"])):
        shuffled = not table.index.equals(labels) and set(table.index) == set(labels)
        require(not shuffled, name, "the index of its table shows that the rows are not in the plots' order")
    starts = f"{prefix}_", f"qc_{prefix}_"
    strays = [own for own in table if own != FLAGS and not str(own).startswith(starts)]
    require(not strays, name, f"the columns {strays} must start with {' or '.join(starts)}")
    if FLAGS in table:
        require(all_of(str, table[FLAGS].dropna()), name, f"{FLAGS} must be text, with ; between flags")
    require(all_of(str, found.notes), name, "`notes` must be a list of sentences")
    require(all_of(Column, found.columns.values()), name, "each of its `columns` must be a Column")
    for title, layer in found.layers.items():
        require(title and title.lower() not in _TAKEN_LAYERS, name, f"no layer may be called '{title}'")
        placed = np.isin(layer.index, np.arange(count)).all()
        require(placed, name, f"the index of the layer {title} must count the plots from 0")
