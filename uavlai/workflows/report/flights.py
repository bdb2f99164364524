"""Open a result's flights again as they were measured, and choose the plots worth looking at."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavlai.columns import FLAGS, split_flags
from uavlai.errors import InputError
from uavlai.outputs.report.records import flight_records
from uavlai.readers.crs import metric_crs
from uavlai.readers.plots import measured_outlines
from uavlai.readers.tables.dates import parse_date
from uavlai.readers.tables.ids import match_ids
from uavlai.readers.tables.names import listed
from uavlai.results.result import Result
from uavlai.sensors.contract import Job
from uavlai.settings import Settings

Drawing = TypeVar("Drawing")

PREFIXES = {"rgb": "rgb", "cube": "hsi", "las": "lidar", "dsm": "dsm"}
_MOST_NAMED_PLOTS = 48


class PlotFrame(NamedTuple):
    """The smallest rectangle around a plot: its middle, unit vectors along and across, and its sides in m."""

    middle: np.ndarray
    axes: np.ndarray
    size: np.ndarray

    @classmethod
    def of(cls, outline: shapely.Geometry) -> PlotFrame:
        corners = shapely.get_coordinates(shapely.oriented_envelope(outline))[:4]
        short, long = sorted(np.diff(corners[:3], axis=0), key=lambda side: np.hypot(*side))
        east, north = long / np.hypot(*long) * (1 if long[0] >= 0 else -1)
        size = np.array([np.hypot(*long), np.hypot(*short)])
        return cls(corners.mean(axis=0), np.array([[east, north], [-north, east]]), size)

    def local(self, points: np.ndarray) -> np.ndarray:
        """Rows of x and y as metres along and across, from the middle."""
        return (points - self.middle) @ self.axes.T


@dataclass(frozen=True)
class RecordedFlight:
    """One sensor on one date. `outlines` are those measured, buffered and shifted, for each of `rows`."""

    sensor: str
    day: str
    rows: pd.DataFrame
    outlines: gpd.GeoDataFrame
    paths: list[Path]
    settings: Settings
    record: Mapping[str, Any]
    job: Job

    def value(self, plot: int, column: str) -> float:
        """A stored value; NaN if it is empty or the user has removed the column."""
        return float(self.rows[column].astype(float).iloc[plot]) if column in self.rows else np.nan

    def flags(self) -> list[list[str]]:
        """Each plot's flags from this sensor."""
        cells = self.rows.get(FLAGS, [""] * len(self.rows))
        return [
            [flag for flag in split_flags(cell) if flag.startswith(PREFIXES[self.sensor])] for cell in cells
        ]

    def confirm(self, plot: int, found: Mapping[str, tuple[float, float]]) -> None:
        """Refuse a picture unless it gives the stored values again. `found` has each with its tolerance."""
        for column, (value, tolerance) in found.items():
            stored = self.value(plot, column)
            if not np.isnan(stored) and not abs(value - stored) <= tolerance:
                files = [*self.paths, *filter(None, [self.job.dtm])]
                raise InputError(
                    f"{listed(path.name for path in files)}: the data, the plots or uavlai have changed "
                    f"since the run. Plot {self.rows['plot_id'].iloc[plot]} now gives {column} {value:.6g}, "
                    f"and the result holds {stored:.6g}. Measure the flight again."
                )


def redraw(
    result: Result,
    sensor: str,
    draw: Callable[[RecordedFlight, dict[int, str]], list[Drawing]],
    most_flights: int,
    plots: Sequence[object] | None,
    date: Any,
) -> tuple[list[Drawing], list[str]]:
    """What `draw` makes of some plots on each flight, and why any flight had to be left out.

    `draw` gets titles by the plots' positions. Without `plots`, typical and worst ones are chosen. Without
    a `date`, at most `most_flights` are spread over the season.
    """
    records = flight_records(result, PREFIXES[sensor])
    days = list(records)
    if date is not None:
        days = [f"{parse_date(date):%Y-%m-%d}"]
        if days[0] not in records:
            raise InputError(
                f"There is no {sensor} flight on {days[0]}. The dates are: "
                f"{listed(filter(None, records)) or 'none'}."
            )
    drawings, problems = [], []
    for rank in np.unique(np.linspace(0, len(days) - 1, min(most_flights, len(days))).round().astype(int)):
        flight = _reopen(result, sensor, days[rank], records[days[rank]])
        if flight is None:
            continue
        chosen = _examples(flight, 2 if len(days) == 1 else 1) if plots is None else _named(flight, plots)
        titles = {
            plot: ", ".join(filter(None, [f"{role} {flight.rows['plot_id'].iloc[plot]!s:.28}", flight.day]))
            for plot, role in chosen.items()
        }
        try:
            for path in (*flight.paths, flight.job.dtm):
                if path and not path.is_file():
                    raise InputError(f"{path.name}: has been moved or deleted since the run. Put it back.")
            drawings += draw(flight, titles) if titles else []
        except InputError as error:
            problems.append(f"No {sensor} pictures{' for ' * bool(flight.day)}{flight.day}. {error}")
    return drawings, problems


def _reopen(result: Result, sensor: str, day: str, record: Mapping[str, Any]) -> RecordedFlight | None:
    run, rows, shift = result.run, result.table, (0.0, 0.0)
    values = {setting.name: run["settings"].get(setting.name) for setting in fields(Settings)}
    if "season" in run:
        rows = rows[rows["date"] == day]
        values |= run["season"].get("settings", {}).get(day, {})
        if (flights := result.layers.get("flights")) is not None:
            moved = flights[
                (flights["date"] == day) & (flights["sensor"] == sensor) & flights["shift_applied"]
            ]
            shift = next(zip(moved["shift_east_m"], moved["shift_north_m"], strict=True), shift)
    if rows.empty:
        return None
    settings = Settings.of(values | {"workers": None})
    rows = rows.reset_index(drop=True)
    outlines = measured_outlines(rows.assign(geometry=rows.geometry.fillna()), settings)
    if any(shift):
        outlines = outlines.set_geometry(outlines.geometry.to_crs(metric_crs(outlines)).translate(*shift))

    def files(name: str, date: str) -> list[Path]:
        return [Path(e["path"]) for e in run["inputs"] if e["sensor"] == name and (e["date"] or date) == date]

    dtm = next(iter(files("dtm", day)), None) if sensor in ("las", "dsm") else None
    job = Job(dtm=dtm, dtm_shift=shift)
    return RecordedFlight(sensor, day, rows, outlines, files(sensor, day), settings, record, job)


def _has_data(flight: RecordedFlight) -> np.ndarray:
    coverage = flight.rows.get(f"qc_{PREFIXES[flight.sensor]}_coverage", 1)
    return np.asarray((coverage > 0) & ~flight.outlines.is_empty)


def _named(flight: RecordedFlight, plots: Sequence[object]) -> dict[int, str]:
    ids, names = flight.rows["plot_id"].tolist(), [str(name) for name in plots]
    if len(names) > _MOST_NAMED_PLOTS:
        raise InputError(f"One figure holds at most {_MOST_NAMED_PLOTS} plots. Name fewer.")
    matched = match_ids(names, ids)
    if unknown := [name for name in names if name not in matched]:
        raise InputError(f"There is no plot {listed(unknown)}. The plots are: {listed(ids)}.")
    seen = _has_data(flight)
    return {plot: "Plot" for plot in (ids.index(matched[name]) for name in names) if seen[plot]}


def _examples(flight: RecordedFlight, pairs: int) -> dict[int, str]:
    """Typical plots have no rare flag, and a cover near the median.

    The worst have the rarest flags. Failing those, they are furthest from the median cover or, for heights,
    have the least soil in view.
    """
    column = f"{PREFIXES[flight.sensor]}_cover"
    seen = np.flatnonzero(_has_data(flight))
    cover = pd.Series(flight.rows.get(column, 0.0), flight.rows.index).astype(float).fillna(0).to_numpy()
    if not len(seen):
        return {}
    flags = flight.flags()
    share = pd.Series(flags).iloc[seen].explode().value_counts() / len(seen)
    rarity = np.array([sum(1 - share[flag] for flag in flags[plot] if share[flag] < 0.5) for plot in seen])
    apart = abs(cover[seen] - np.median(cover[seen]))
    hard, hardest = (
        (cover[seen], "Densest: plot") if flight.sensor in ("las", "dsm") else (apart, "Least typical: plot")
    )
    typical = [(plot, "Typical: plot") for plot in seen[np.lexsort((apart, rarity))]]
    worst = [(seen[at], "Flagged: plot" if rarity[at] else hardest) for at in np.lexsort((-hard, -rarity))]
    chosen: dict[int, str] = {}
    for candidates in [typical, worst] * pairs:
        chosen |= next(({int(plot): role} for plot, role in candidates if plot not in chosen), {})
    return chosen
