"""How a table's features were made, and whether they mean what they meant when a model was trained."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from pyproj import Transformer
from scipy.spatial import KDTree

from uavlai.errors import InputError
from uavlai.models.data.layout import NO_SENSOR, SPECTRAL, Layout
from uavlai.models.trained import Trained, condition_text
from uavlai.readers.tables.names import listed
from uavlai.settings import Settings
from uavlai.workflows.made_with import PLOT_SIZE, kind_of_bands, plot_sides_m
from uavlai.workflows.modelling.source import Source

# Pixels this many times finer or coarser mix leaf and soil differently, which changes cover and colour.
_PIXEL_RATIO = 2.0
# Filters of one make differ by a few nm.
_SAME_BAND_NM = 5
_METRES_PER_DEGREE = 111_200
# The type of each condition of a sensor.
_CONDITIONS = {"method": int, "camera": str, "bands": str, "dtm": bool, "pixel_m": float}


def plot_size_m(source: Source) -> list[float] | None:
    """The median width and length of the plots, from their polygons or else from the table's record."""
    if sides := plot_sides_m(source.result):
        return sides
    for record, _ in source.made_with:
        match record.get(PLOT_SIZE):
            case [float(width), float(length)] if 0 < width <= length < math.inf:
                return [width, length]
    return None


def places_of(source: Source) -> np.ndarray:
    """Each row's longitude and latitude, to about 10 m. NaN without a polygon on the earth."""
    outlines = getattr(source.result.table, "geometry", None) if source.result else None
    crs = getattr(outlines, "crs", None)
    if outlines is None or crs is None or not (crs.is_projected or crs.is_geographic):
        return np.full((len(source.table), 2), np.nan)
    west, south, east, north = outlines.bounds.to_numpy().T
    to_degrees = Transformer.from_crs(crs, 4326, always_xy=True)
    return np.round(np.column_stack(to_degrees.transform((west + east) / 2, (south + north) / 2)), 4)


def places_in_metres(source: Source) -> np.ndarray:
    """The same, as distances east and north that hold within one region."""
    places = places_of(source)
    latitudes = places[np.isfinite(places[:, 1]), 1]
    return places * _metres_per_degree(latitudes[0]) if len(latitudes) else places


def _metres_per_degree(latitude: float) -> np.ndarray:
    return _METRES_PER_DEGREE * np.array([math.cos(math.radians(latitude)), 1])


def metres_from_training(trained: Trained, source: Source) -> np.ndarray:
    """From each row's polygon to the nearest training plot. NaN where either side has none."""
    if not trained.places:
        return np.full(len(source.table), np.nan)
    places = places_of(source)
    metres = _metres_per_degree(trained.places[0][1])
    known, distance = np.isfinite(places).all(axis=1), np.full(len(places), np.nan)
    distance[known] = KDTree(trained.places * metres).query(places[known] * metres)[0]
    return distance


def _by_row(source: Source) -> dict[str, pd.DataFrame]:
    """For each sensor, the `_CONDITIONS` of each row, where they are known."""
    table, found = source.table, {}
    for prefix in source.prefixes():
        own = found[prefix] = pd.DataFrame(None, range(len(table)), list(_CONDITIONS), object)
        # Without a record, our quality columns still give two conditions away.
        if prefix == SPECTRAL and f"qc_{prefix}_pixels" in table:
            own["bands"] = kind_of_bands(table)
        if f"qc_{prefix}_ground_seen" in table:
            own["dtm"] = pd.Series(f"qc_{prefix}_dtm_offset" in table, own.index, object)
        for record, rows in source.made_with:
            for name, kind in _CONDITIONS.items():
                value = record.get(f"{prefix}.{name}")
                own.loc[rows, name] = value if isinstance(value, kind) else None
    return found


def measured_area_m2(trained: Trained) -> float:
    """The area that was measured in a typical training plot, within its buffer. It is 0 if unknown."""
    buffer = next((own["buffer"] for own in trained.settings.values() if "buffer" in own), 0)
    return math.prod(max(side + 2 * buffer, 0) for side in trained.plot_size_m) if trained.plot_size_m else 0


def _is_alike(name: str, value: Any, known: list[Any]) -> bool:
    """Whether a condition means the same as one of those `known` from training."""
    if name == "pixel_m":
        return min(known) / _PIXEL_RATIO <= value <= max(known) * _PIXEL_RATIO
    if name == "bands" and value != "narrow":
        own, *others = (pd.to_numeric(str(bands).split(), "coerce") for bands in (value, *known))
        return any(len(nm) == len(own) and np.allclose(nm, own, 0, _SAME_BAND_NM) for nm in others)
    return value in known


def conditions_of(source: Source) -> dict[str, dict[str, Any]]:
    """For each sensor, the values that each condition took. Of pixel sizes, the finest and the coarsest."""
    found: dict[str, dict[str, Any]] = {}
    for prefix, own in _by_row(source).items():
        for name in own.dropna(axis=1, how="all"):
            values = sorted(set(own[name].dropna()))
            if name == "pixel_m":
                del values[1:-1]
            found.setdefault(prefix, {})[name] = values
    return found


def other_conditions(trained: Trained, source: Source) -> tuple[np.ndarray, list[str]]:
    """The rows whose features were made otherwise than the model's, and a sentence on each difference."""
    differs, sentences = np.zeros(len(source.table), bool), []
    for prefix, own in _by_row(source).items():
        for name in _CONDITIONS:
            values, known = own[name].dropna(), trained.conditions.get(prefix, {}).get(name, [])
            if others := [value for value in values.unique() if known and not _is_alike(name, value, known)]:
                differs[values.index[values.isin(others)]] = True
                sentences.append(
                    f"The {prefix} features were made {condition_text(name, others[:1])}, but the "
                    f"model's {condition_text(name, known)}. Make them alike, train anew, or recalibrate."
                )
    return differs, sorted(sentences)


def unknown_conditions(trained: Trained, source: Source) -> np.ndarray:
    """The rows that cannot be compared with the model, since only one of the two says how it was made.

    Where neither does, both came from outside by the user's own route, and nothing suggests a difference.
    """
    recorded = np.zeros(len(source.table), bool)
    for _, rows in source.made_with:
        recorded[rows] = True
    is_of_sensors = set(Layout.of(trained.predictors, source.prefixes()).sensors) != {NO_SENSOR}
    return (recorded != bool(trained.settings)) & is_of_sensors


def _settings(source: Source) -> list[dict[str, dict[str, Any]]]:
    """For each of the table's records, the extraction settings that define each sensor's features."""
    found = [Settings.recorded(record) for record, _ in source.made_with]
    return [{p: settings.affecting(p, meaning_only=True) for p in source.prefixes()} for settings in found]


def shared_settings(source: Source, warn: Callable[[str], None]) -> dict[str, dict[str, Any]]:
    """The settings on which all the rows with a record agree."""
    shared, *others = _settings(source) or [{}]
    mixed = {n for p, own in shared.items() for n in own if any(o[p].get(n) != own[n] for o in others)}
    if mixed:
        warn(f"The rows were extracted with different settings ({listed(sorted(mixed))}). Make them alike.")
    return {prefix: {n: v for n, v in own.items() if n not in mixed} for prefix, own in shared.items()}


def check_settings(trained: Trained, source: Source) -> None:
    """Refuse extraction settings that redefine the model's features."""
    differences = {
        name: f"{name} is {_shown(theirs[prefix][name])} here but was {_shown(value)} in training"
        for theirs in _settings(source)
        for prefix, settings in trained.settings.items()
        for name, value in settings.items()
        if not _covers(theirs.get(prefix, {}).get(name, value), value)
    }
    if differences:
        raise InputError(
            f"{source.where}: was extracted with settings that change what the model's features mean: "
            f"{'; '.join(differences.values())}. Extract again with the model's settings, or train anew."
        )


def _covers(given: Any, trained: Any) -> bool:
    """A list, such as of extra indices, may hold more than the model needs."""
    if isinstance(given, list | tuple) and isinstance(trained, list | tuple):
        return all(item in given for item in trained)
    return given == trained


def _shown(value: object) -> str:
    return "automatic" if value is None else repr(value)
