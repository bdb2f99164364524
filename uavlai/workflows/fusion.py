"""Join the sensors' measurements of one flight into one result."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import version
from platform import python_version

import geopandas as gpd
import numpy as np
import pandas as pd

from uavlai import __version__
from uavlai.columns import FLAGS, KEYS, Column, free_names, join_flags
from uavlai.readers.plots import measured_outlines
from uavlai.results.run import Input, Run, flight_records, flight_settings
from uavlai.sensors.contract import Measurement
from uavlai.sensors.mistakes import require
from uavlai.sensors.registry import find_sensor
from uavlai.settings import Settings
from uavlai.workflows.features import Features

_COLUMNS = {
    "plot_id": Column("Plot", "", "The plot's name, as text"),
    "date": Column("Date", "", "The day of the flight"),
    FLAGS: Column(
        "Quality flags", "", "Reasons for caution, separated by semicolons; empty when all is well"
    ),
}
_NO_AREA = "plot_no_area"
_FLAGS = {_NO_AREA: "The plot has no polygon, or the buffer shrank it to nothing."}


def fuse(
    plots: gpd.GeoDataFrame,
    date: pd.Timestamp | None,
    measurements: Mapping[str, Measurement],
    settings: Settings,
    inputs: list[Input],
) -> Features:
    """One row per plot: keys, the user's attributes, each sensor's features, then the quality columns."""
    sensors = {name: find_sensor(name) for name in measurements}
    plots = plots.reset_index(drop=True)
    keys = pd.DataFrame({"plot_id": plots["plot_id"], "date": pd.Series(date, plots.index, "datetime64[ns]")})
    columns, meanings, layers = dict(_COLUMNS), dict(_FLAGS), {}
    tables, flags = [], [np.where(measured_outlines(plots, settings).is_empty, _NO_AREA, "")]
    for name, measurement in measurements.items():
        tables.append(measurement.table.drop(columns=FLAGS, errors="ignore").set_axis(plots.index))
        if FLAGS in measurement.table:
            flags.append(measurement.table[FLAGS].to_numpy())
        columns |= {**sensors[name].columns, **measurement.columns}
        meanings |= sensors[name].flags
        for title, layer in measurement.layers.items():
            require(title not in layers, name, f"another sensor has a layer '{title}' too")
            parts = [keys.iloc[layer.index], layer]
            layers[title] = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)

    measured = pd.concat(tables, axis=1).replace([np.inf, -np.inf], np.nan)
    measured = measured[sorted(measured.columns, key=lambda name: name.startswith("qc_"))]
    measured[FLAGS] = [join_flags(cells) for cells in zip(*flags, strict=True)]
    attributes = pd.DataFrame(plots.drop(columns=["plot_id", "geometry"]))
    prefixes = tuple(f"{sensor.prefix}_" for sensor in sensors.values())
    attributes = attributes.rename(columns=free_names(attributes.columns, KEYS, prefixes))
    columns |= {name: Column(name, "", "From the plots file") for name in attributes}
    table = gpd.GeoDataFrame(pd.concat([keys, attributes, measured], axis=1), geometry=plots.geometry)

    records = {sensors[name].prefix: measurement.record for name, measurement in measurements.items()}
    run: Run = {
        "settings": settings.as_dict()
        | {k: v for prefix in records for k, v in settings.affecting(prefix).items()},
        "inputs": inputs,
        "sensors": records,
        "methods": {sensor.prefix: sensor.version for sensor in sensors.values()},
        "attributes": list(attributes.columns),
        "flags": meanings,
        "notes": [*plots.attrs.get("notes", []), *(n for m in measurements.values() for n in m.notes)],
        "versions": dict(_versions()),
    }
    used = [name for frame in (table, *layers.values()) for name in frame if name in columns]
    return Features(table, layers, {name: columns[name] for name in used}, run)


def describe_methods(result: Features, names: Iterable[str]) -> None:
    """Record each sensor's method in words now, since a later version would describe its own."""
    texts = result.run["methods_text"] = {}
    for name in names:
        sensor, dates = find_sensor(name), defaultdict[str, list[str]](list)
        if not sensor.methods:
            continue
        records, by_settings = flight_records(result.run, sensor.prefix), dict[Settings, str]()
        for day in records:
            if (settings := Settings.recorded(flight_settings(result.run, day))) not in by_settings:
                sentences = sensor.methods(settings, result.table, list(records.values()))
                require(not isinstance(sentences, str), name, "`methods` must return a list of sentences")
                by_settings[settings] = " ".join(filter(None, sentences))
            dates[by_settings[settings]].append(day)
        parts = (f"On {', '.join(days)}: " * (len(dates) > 1) + text for text, days in dates.items())
        texts[sensor.prefix] = " ".join(parts)


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "numba", "rasterio", "laspy", "pyproj")}
    return {"uavlai": __version__, "python": python_version(), **libraries}
