"""Join all flights' measurements into one result, with a row per plot and date."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from uavlai.columns import FLAGS, KEYS, join_flags, split_flags
from uavlai.readers.season import SeasonFile
from uavlai.results.run import Basis, Run
from uavlai.sensors.contract import Measurement
from uavlai.sensors.location import SHIFT_IN_DOUBT, Location, shift_flag
from uavlai.sensors.registry import find_sensor
from uavlai.workflows.fusion import describe_methods, fuse
from uavlai.workflows.season.flights import Delivery
from uavlai.workflows.season.result import BAND_LAYERS, OTHER_METHOD, Season

_FLAGS = {
    "flight_failed": "A sensor's files could not be used. The layer flights says why.",
    "flight_kept": "A sensor's files are missing or damaged, and its values are those last measured.",
    OTHER_METHOD: "A sensor's kept values come from another version of its method, and may not compare with "
    "those of other dates. The layer flights gives the versions.",
    SHIFT_IN_DOUBT: "The plots may lie beside their crop in this flight. The notes say why.",
}
_OWN_SHIFT = "The plots may lie beside their crop in this sensor's files. The notes say why."


def assemble(
    season: SeasonFile, plots: gpd.GeoDataFrame, deliveries: Sequence[Delivery], earlier: Run
) -> Season:
    """The measured flights' rows, by date and then in the plots' order. Notes and failures are left empty.

    `earlier` is the record of the result from which any values were kept.
    """
    sensors = dict.fromkeys(item.sensor for item in deliveries if item.measurement)
    parts = []
    for flight in season.flights:
        flown = [item for item in deliveries if item.flight is flight]
        if not any(item.measurement for item in flown):
            continue
        # Sensors that did not fly take part too, so that the user's attributes are named alike on all dates.
        measurements = {sensor: Measurement(pd.DataFrame(index=range(len(plots)))) for sensor in sensors}
        measurements |= {item.sensor: item.whole() for item in flown if item.measurement}
        part = fuse(plots, flight.date, measurements, season.settings, [])
        if raised := [*(flag for item in flown for flag in _flags(item)), *_shift_flags(flown)]:
            part.table[FLAGS] = [join_flags([flags, *raised]) for flags in part.table[FLAGS]]
        parts.append(part)

    table = pd.concat([part.table for part in parts], ignore_index=True)
    order = sorted(table, key=lambda name: (name == "geometry", name == FLAGS, name.startswith("qc_")))
    columns = {name: column for part in parts for name, column in part.columns.items()}
    result = Season(table[order], columns=columns, run=parts[0].run)
    for name in dict.fromkeys(name for part in parts for name in part.layers):
        layer = pd.concat([part.layers.pop(name) for part in parts if name in part.layers], ignore_index=True)
        if name in BAND_LAYERS:
            layer = layer[KEYS + sorted(layer.columns.drop(KEYS), key=float)]
        result.layers[name] = layer
    result.layers["flights"] = pd.DataFrame(map(_flight_row, deliveries)).astype({"date": "datetime64[ns]"})

    named = {"season": season.path, "plots": season.plots, "dtm": season.dtm, "truth": season.truth}
    inputs: list[tuple[str, Any, str | None]] = [
        (name, path, None) for name, path in named.items() if not isinstance(path, pd.DataFrame | None)
    ]
    inputs += [(item.sensor, path, item.flight.day) for item in deliveries for path in item.paths]
    measured = [item for item in deliveries if item.measurement]
    used = {flag for cell in table[FLAGS].unique() for flag in split_flags(cell)}
    former = {flag: meaning for flag, meaning in earlier.get("flags", {}).items() if flag in used}
    apart = {flag: _OWN_SHIFT for item in deliveries if (flag := shift_flag(item.method.prefix)) in used}
    result.run["flags"] = former | result.run["flags"] | _FLAGS | apart
    result.run |= {
        "inputs": [{"sensor": sensor, "path": str(path), "date": day} for sensor, path, day in inputs],
        "notes": [],
        "season": {
            "settings": _own_settings(season),
            "failures": [],
            "files": {item.title: list(map(str, item.paths)) for item in measured},
            "bases": {item.title: _basis(item) for item in measured},
        },
    }
    if season.sown:
        result.run["season"]["sown"] = f"{season.sown:%Y-%m-%d}"
    _record_methods(result, measured, earlier)
    return result


def _flags(item: Delivery) -> list[str]:
    raised = {
        f"flight_{item.status}": item.status != "ok",
        OTHER_METHOD: item.outdated,
    }
    return [flag for flag, applies in raised.items() if applies]


def _shift_flags(flown: Sequence[Delivery]) -> list[str]:
    """The flight's flag or, if only some of its sensors are in doubt, their own."""
    measured = [item for item in flown if not item.failure]
    own = [shift_flag(item.method.prefix) for item in measured if item.location.doubtful]
    return [SHIFT_IN_DOUBT] if own and len(own) == len(measured) else own


def _basis(item: Delivery) -> Basis:
    assert item.measurement
    notes, layers = item.measurement.notes, list(item.measurement.layers)
    return item.basis | Basis(location=item.location._asdict(), notes=notes, layers=layers)


def _record_methods(result: Season, measured: Sequence[Delivery], earlier: Run) -> None:
    """A sensor can describe only the flights of its present method. Without any, its earlier words stand."""
    current = [item for item in measured if not item.outdated]
    result.run["season"]["flights"] = _records(current)
    describe_methods(result, dict.fromkeys(item.sensor for item in current))
    records = result.run["season"]["flights"] = _records(measured)
    result.run["sensors"] = {}
    for name in dict.fromkeys(item.sensor for item in measured):
        prefix, own = find_sensor(name).prefix, [item for item in measured if item.sensor == name]
        result.run["sensors"][prefix] = _agreed(records, prefix)
        words = result.run["methods_text"]
        if older := {item.flight.day: item.basis["method"] for item in own if item.outdated}:
            result.run["season"].setdefault("other_methods", {})[prefix] = older
        if len(older) == len(own):
            result.run["methods"][prefix] = own[-1].basis["method"]
            if prefix in earlier.get("methods_text", {}):
                words[prefix] = earlier["methods_text"][prefix]
        elif older and prefix in words:
            words[prefix] += f" The values of {', '.join(older)} come from another version of this method."


def _records(deliveries: Sequence[Delivery]) -> dict[str, dict[str, Any]]:
    records: dict[str, dict[str, Any]] = {}
    for item in deliveries:
        assert item.measurement
        records.setdefault(item.flight.day, {})[item.method.prefix] = item.measurement.record
    return records


def _own_settings(season: SeasonFile) -> dict[str, dict[str, Any]]:
    """By date, the settings in which a flight differs from the season."""
    shared, own = season.settings.as_dict(), defaultdict[str, dict[str, Any]](dict)
    for flight in season.flights:
        for name, value in flight.settings.as_dict().items():
            if name != "workers" and value != shared.get(name):
                own[flight.day][name] = value
    return dict(own)


def _agreed(records: dict[str, dict[str, Any]], prefix: str) -> dict[str, Any]:
    """What a sensor decided alike on every date."""
    first, *others = (record[prefix] for record in records.values() if prefix in record)
    return {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}


def _flight_row(item: Delivery) -> dict[str, Any]:
    location = Location() if item.failure else item.location
    east, north = location.shift or (np.nan, np.nan)
    return {
        "date": item.flight.date,
        "sensor": item.sensor,
        "files": "; ".join(path.name for path in item.paths),
        "status": item.status,
        "message": item.failure or item.kept,
        "shift_east_m": east,
        "shift_north_m": north,
        "shift_error_m": location.whole_error_m if location.shift else np.nan,
        "shift_applied": location.applied,
        "shift_note": location.note,
        "method_version": item.basis["method"],
    }
