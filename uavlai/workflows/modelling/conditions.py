"""How a table's features were made, and whether they mean what they meant when a model was trained."""

import math
from typing import Any

import numpy as np
import pandas as pd

from uavlai.errors import InputError
from uavlai.models.data.layout import SPECTRAL
from uavlai.models.trained import Trained, condition_text
from uavlai.readers.crs import in_metres
from uavlai.readers.tables.band_columns import band_columns
from uavlai.readers.tables.ids import match_ids
from uavlai.results.run import flight_records
from uavlai.workflows.modelling.source import Source

# Pixels this many times finer or coarser mix leaf and soil differently, which changes cover and colour.
_PIXEL_RATIO = 2.0
# A cube with more bands is hyperspectral. Filters of one make differ by a few nm.
_MOST_BROAD_BANDS, _SAME_BAND_NM = 12, 5


def _outlines(source: Source) -> Any:
    """The polygons in metres, or None for a table without any."""
    shapes: Any = getattr(source.result.table, "geometry", None) if source.result else None
    return in_metres(shapes) if getattr(shapes, "crs", None) and len(shapes) else None


def plot_size_m(source: Source) -> list[float] | None:
    """The median width and length of the plots as drawn: the sides of their smallest rectangles."""
    if (outlines := _outlines(source)) is None:
        return None
    rectangles = outlines.minimum_rotated_rectangle()
    half_sum = rectangles.length / 4
    half_difference = np.sqrt(np.maximum(half_sum**2 - rectangles.area, 0))
    sides = [round(float((half_sum + sign * half_difference).median()), 3) for sign in (-1, 1)]
    return sides if np.isfinite(sides).all() else None


def _by_row(source: Source) -> dict[str, pd.DataFrame]:
    """For each sensor, the conditions of each row: `method`, `dtm`, `camera`, `bands` and `pixel_m`."""
    if "inputs" not in source.run or not source.run.get("sensors"):
        return {prefix: _shown_by_columns(source.table, prefix) for prefix in source.prefixes()}
    run, table, dates, outlines = source.run, source.table, source.dates, _outlines(source)
    if outlines is not None and (buffer := run.get("settings", {}).get("buffer")):
        outlines = outlines.buffer(buffer, join_style="mitre")
    found = {}
    for prefix in run["sensors"]:
        records = flight_records(run, prefix)
        flight = dates if "season" in run else pd.Series(next(iter(records), ""), dates.index)
        own = pd.DataFrame({"method": run.get("methods", {}).get(prefix, 1)}, dates.index)
        for day, version in run.get("season", {}).get("other_methods", {}).get(prefix, {}).items():
            own.loc[flight == day, "method"] = version
        own["camera"] = flight.map({date: record.get("camera") for date, record in records.items()})
        if prefix == SPECTRAL:
            own["bands"] = _kind_of_bands(table)
        if f"{prefix}_h95" in table:
            own["dtm"] = any(entry["sensor"] == "dtm" for entry in run["inputs"])
        if outlines is not None:
            own["pixel_m"] = _pixel_m(table, prefix, outlines.area.to_numpy(), flight)
        found[prefix] = own
    return found


def _shown_by_columns(table: pd.DataFrame, prefix: str) -> pd.DataFrame:
    """The conditions that a CSV of ours gives away. Without its quality columns it may be a mere excerpt."""
    own = pd.DataFrame(index=table.index)
    if prefix == SPECTRAL and f"qc_{prefix}_pixels" in table:
        own["bands"] = _kind_of_bands(table)
    if f"qc_{prefix}_ground_seen" in table:
        own["dtm"] = f"qc_{prefix}_dtm_offset" in table
    return own


def _pixel_m(table: pd.DataFrame, prefix: str, areas_m2: Any, flight: pd.Series) -> pd.Series | None:
    """The side of a pixel on each row's flight, from the pixels that were counted in plots of these areas."""
    if not {f"qc_{prefix}_pixels", f"qc_{prefix}_coverage"} <= set(table):
        return None
    pixels, coverage = (
        pd.to_numeric(table[f"qc_{prefix}_{name}"], "coerce") for name in ("pixels", "coverage")
    )
    areas = (areas_m2 * coverage / pixels.where(pixels > 0)).astype(float)
    return areas.groupby(flight.fillna("")).transform("median") ** 0.5


def measured_area_m2(trained: Trained) -> float:
    """The area that was measured in a typical training plot, within its buffer. It is 0 if unknown."""
    buffer = next((own["buffer"] for own in trained.settings.values() if "buffer" in own), 0)
    return math.prod(max(side + 2 * buffer, 0) for side in trained.plot_size_m) if trained.plot_size_m else 0


def _kind_of_bands(table: pd.DataFrame) -> str | None:
    """A multispectral camera's wavelengths, which tell it from another even where neither is named."""
    nm = band_columns(table.columns).values()
    return "narrow" if len(nm) > _MOST_BROAD_BANDS else " ".join(f"{band:.0f}" for band in nm) or None


def _same_bands(one: str, other: str) -> bool:
    if "narrow" in (one, other) or len(one.split()) != len(other.split()):
        return one == other
    return np.allclose(np.array(one.split(), float), np.array(other.split(), float), 0, _SAME_BAND_NM)


def conditions_of(source: Source) -> dict[str, dict[str, Any]]:
    """For each sensor, the values that each condition took. Of pixel sizes, the finest and the coarsest."""
    found = {
        prefix: {
            name: sorted(set(values.dropna().tolist()))
            for name, values in own.items()
            if values.notna().any()
        }
        for prefix, own in _by_row(source).items()
        if own.notna().any(axis=None)
    }
    for own in found.values():
        if sizes := own.get("pixel_m"):
            own["pixel_m"] = sorted({float(f"{size:.2g}") for size in (sizes[0], sizes[-1])})
    return found


def other_conditions(trained: Trained, source: Source, ids: pd.Series | None) -> tuple[np.ndarray, list[str]]:
    """The rows whose features were made otherwise than the model's, and a sentence on each difference."""
    differs, sentences, theirs = np.zeros(len(source.table), bool), [], _by_row(source)
    # A table without polygons tells its pixel size only if it has the plots whose area the model knows.
    if not source.result and ids is not None and (area := measured_area_m2(trained)):
        plots = set(filter(None, trained.plots))
        if plots and len(match_ids(plots, ids)) == len(plots):
            for prefix, own in theirs.items():
                own["pixel_m"] = _pixel_m(source.table, prefix, area, source.dates)
    for prefix in trained.conditions.keys() & theirs.keys():
        for name in sorted(trained.conditions[prefix].keys() & set(theirs[prefix])):
            known, values = trained.conditions[prefix][name], theirs[prefix][name]
            if name == "pixel_m":
                alike = values.between(min(known) / _PIXEL_RATIO, max(known) * _PIXEL_RATIO)
            elif name == "bands":
                alike = values.isin(
                    [own for own in values.dropna().unique() for k in known if _same_bands(own, k)]
                )
            else:
                alike = values.isin(known)
            if len(other := values[~alike].dropna()):
                differs[other.index] = True
                sentences.append(
                    f"The {prefix} features were made {condition_text(name, [other.iloc[0]])}, but the "
                    f"model's {condition_text(name, known)}. Make them alike, train anew, or recalibrate."
                )
    return differs, sorted(sentences)


def check_settings(trained: Trained, source: Source) -> list[str]:
    """Refuse extraction settings that redefine the model's features. A plain table gets a note instead."""
    theirs = source.settings()
    if trained.settings and not theirs:
        return [
            "The table does not record its settings, camera or methods, so they were not compared with the "
            "model's. A GeoPackage records them."
        ]
    differences = {
        name: f"{name} is {_shown(theirs[prefix][name])} here but was {_shown(value)} in training"
        for prefix, settings in trained.settings.items()
        for name, value in settings.items()
        if not _covers(theirs.get(prefix, {}).get(name, value), value)
    }
    if differences:
        raise InputError(
            f"{source.where}: was extracted with settings that change what the model's features mean: "
            f"{'; '.join(differences.values())}. Extract again with the model's settings, or train anew."
        )
    return []


def _covers(given: Any, trained: Any) -> bool:
    """A list, such as of extra indices, may hold more than the model needs."""
    if isinstance(given, list | tuple) and isinstance(trained, list | tuple):
        return all(item in given for item in trained)
    return given == trained


def _shown(value: object) -> str:
    return "automatic" if value is None else repr(value)
