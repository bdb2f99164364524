"""How each row's features were made, as a short text that travels with the row in a flat table.

It reads like `rgb.method=3 & rgb.pixel_m=0.011 & lidar.dtm=false & buffer=-0.3`. A name with a dot is a
condition of that sensor. `plot_m` stands in for the polygons, which a flat table lacks, and `sown` for
the season file. `files` are one-way marks, by which a model knows its own flight again. The others are the
settings that are not at their defaults. Values are JSON.
"""

import hashlib
import json
from typing import Any

import numpy as np
import pandas as pd

from uavlai.installed import sensor_names, spectral_prefix
from uavlai.readers.crs import in_metres
from uavlai.readers.tables.band_columns import band_columns
from uavlai.results.result import Result, days_of
from uavlai.results.run import Run, flight_records, flight_settings
from uavlai.settings import Settings

MADE_WITH, PLOT_SIZE, SOWN, FILES = "qc_made_with", "plot_m", "sown", "files"
# A cube with more bands is hyperspectral.
_MOST_BROAD_BANDS = 12


def made_with(result: Result, flat: pd.DataFrame) -> pd.Series:
    """The text for each row of a result that we measured. `flat` is its flat table."""
    run, outlines = result.run, outlines_in_metres(result)
    settings = Settings.recorded(run["settings"])
    if outlines is not None and settings.buffer:
        outlines = outlines.buffer(settings.buffer, join_style="mitre")
    days = days_of(flat) if "season" in run else pd.Series("", flat.index)
    found: dict[str, Any] = {}
    for prefix in run["sensors"]:
        records = flight_records(run, prefix) if "season" in run else {"": run["sensors"][prefix]}
        earlier = run.get("season", {}).get("other_methods", {}).get(prefix, {})
        own: dict[str, Any] = {
            "method": days.map(earlier).fillna(run.get("methods", {}).get(prefix, 1)).astype(int),
            "camera": days.map({day: record.get("camera") for day, record in records.items()}),
        }
        if prefix == spectral_prefix():
            own["bands"] = kind_of_bands(flat)
        if f"{prefix}_h95" in flat:
            own["dtm"] = any(entry["sensor"] == "dtm" for entry in run.get("inputs", []))
        if outlines is not None and {f"qc_{prefix}_pixels", f"qc_{prefix}_coverage"} <= set(flat):
            own["pixel_m"] = _pixel_m(flat, prefix, outlines.area, days)
        found |= {f"{prefix}.{name}": values for name, values in own.items()}
    by_day = pd.DataFrame(found, flat.index).groupby(days).first().to_dict("index")
    trial = {SOWN: run.get("season", {}).get(SOWN), PLOT_SIZE: plot_sides_m(result)}
    trial = {name: value for name, value in trial.items() if value}
    rest = {day: _changed(run, str(day)) | trial | _files(run, str(day)) for day in by_day}
    return days.map({day: _as_text(own, rest[day]) for day, own in by_day.items()})


def file_marks(run: Run) -> list[tuple[str, str, str | None]]:
    """For each file that a sensor read: the sensor, a mark of the file's path, and its date."""
    return [
        (entry["sensor"], hashlib.sha256(ascii(entry["path"]).encode()).hexdigest()[:16], entry["date"])
        for entry in run.get("inputs", [])
        if entry["sensor"] in sensor_names()
    ]


def _files(run: Run, day: str) -> dict[str, list[str]]:
    """One mark for each sensor of a season's date, or of the only flight, however many tiles it has."""
    marks = {sensor: mark for sensor, mark, date in sorted(file_marks(run), key=str) if day in ("", date)}
    return {FILES: list(marks.values())} if marks else {}


def _changed(run: Run, day: str) -> dict[str, Any]:
    """The settings that redefine this date's columns, and are not at their defaults."""
    settings, defaults = Settings.recorded(flight_settings(run, day)), Settings()
    return {
        name: value
        for prefix in run["sensors"]
        for name, value in settings.affecting(prefix, meaning_only=True).items()
        if value != getattr(defaults, name)
    }


def _as_text(conditions: dict[Any, Any], settings: dict[str, Any]) -> str:
    values = {name: value for name, value in conditions.items() if pd.notna(value)} | settings
    return " & ".join(f"{name}={json.dumps(value)}".replace("&", r"\u0026") for name, value in values.items())


def read_made_with(text: object) -> dict[str, Any]:
    """The values in a text by name. There are none if it is missing or damaged."""
    try:
        return {name: json.loads(value) for name, value in (p.split("=", 1) for p in str(text).split(" & "))}
    except (ValueError, RecursionError):
        return {}


def outlines_in_metres(result: Result | None) -> Any:
    """The polygons in metres, or None for a table without any."""
    shapes: Any = getattr(result.table, "geometry", None) if result else None
    return in_metres(shapes) if getattr(shapes, "crs", None) and len(shapes) else None


def plot_sides_m(result: Result | None) -> list[float] | None:
    """The median width and length of the plots as drawn: the sides of their smallest rectangles."""
    if (outlines := outlines_in_metres(result)) is None:
        return None
    rectangles = outlines.minimum_rotated_rectangle()
    half_sum = rectangles.length / 4
    half_difference = np.sqrt(np.maximum(half_sum**2 - rectangles.area, 0))
    sides = [round(float((half_sum + sign * half_difference).median()), 3) for sign in (-1, 1)]
    return sides if np.isfinite(sides).all() else None


def kind_of_bands(table: pd.DataFrame) -> str | None:
    """A multispectral camera's wavelengths, which tell it from another even where neither is named."""
    nm = band_columns(table.columns).values()
    return "narrow" if len(nm) > _MOST_BROAD_BANDS else " ".join(f"{band:.0f}" for band in nm) or None


def _pixel_m(table: pd.DataFrame, prefix: str, areas_m2: pd.Series, days: pd.Series) -> pd.Series:
    """The side of a pixel on each row's flight, to two figures, from the pixels counted in its plots."""
    pixels, coverage = (table[f"qc_{prefix}_{name}"].astype(float) for name in ("pixels", "coverage"))
    areas = (areas_m2.to_numpy() * coverage / pixels.where(pixels > 0)).groupby(days).median()
    return days.map({day: float(f"{area**0.5:.2g}") for day, area in areas.items()})
