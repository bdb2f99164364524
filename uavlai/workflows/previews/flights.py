"""Go through a result's flights, and choose the plots worth looking at."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from uavlai.columns import FLAGS, is_finding, split_flags
from uavlai.errors import InputError
from uavlai.installed import sensor_names
from uavlai.readers.tables.dates import parse_date
from uavlai.readers.tables.ids import find_plots
from uavlai.readers.tables.names import listed
from uavlai.results.result import Result
from uavlai.results.run import flight_records
from uavlai.sensors.contract import Survey
from uavlai.sensors.previews import PointPreview
from uavlai.sensors.registry import find_sensor
from uavlai.sensors.source import Source
from uavlai.workflows.previews.reopen import reopen

Drawing = TypeVar("Drawing")

_MOST_NAMED_PLOTS = 48


def flown(result: Result, kind: type) -> list[str]:
    """The installed sensors of a result that have this kind of preview."""
    names = {entry["sensor"] for entry in result.run.get("inputs", [])}
    return [name for name in sensor_names() if name in names and isinstance(find_sensor(name).preview, kind)]


def measured_days(result: Result, sensor: str) -> list[str]:
    """The dates on which a sensor flew, of those that are still in the table."""
    days = flight_records(result.run, find_sensor(sensor).prefix)
    return [day for day in days if "season" not in result.run or (result.table["date"] == day).any()]


def spread(days: list[str], most: int) -> list[str]:
    """At most so many of the days, from all over the season."""
    return [days[rank] for rank in np.linspace(0, len(days) - 1, min(most, len(days))).round().astype(int)]


def redraw(
    result: Result,
    sensor: str,
    draw: Callable[[Source, dict[int, str]], list[Drawing]],
    most_flights: int,
    plots: Sequence[object] | None,
    date: Any,
) -> tuple[list[Drawing], list[str]]:
    """What `draw` makes of some plots on each flight, and why any flight had to be left out.

    `draw` gets titles by the plots' positions. Without `plots`, typical and doubtful ones are chosen. Without
    a `date`, at most `most_flights` are spread over the season.
    """
    days = measured_days(result, sensor)
    if date is not None:
        if (day := f"{parse_date(date):%Y-%m-%d}") not in days:
            known = listed(filter(None, days)) or "none"
            raise InputError(f"There is no {sensor} flight on {day}. The dates are: {known}.")
        days = [day]
    ids = list(result.table["plot_id"].unique())
    if plots is not None and len(plots) > _MOST_NAMED_PLOTS:
        raise InputError(f"One figure holds at most {_MOST_NAMED_PLOTS} plots. Name fewer.")
    names = None if plots is None else [ids[plot] for plot in find_plots(plots, ids)]
    drawings, problems = [], []
    surveys: dict[tuple[str, str], Survey] = {}
    for day in spread(days, most_flights):
        try:
            flight = reopen(result, sensor, day, surveys)
            seen = {name: plot for plot, name in flight.plots["plot_id"][has_data(flight)].items()}
            if empty := [name for name in names or () if name not in seen]:
                when = f" on {day}" if day else ""
                problems.append(f"There is no {sensor} data{when} for plot {listed(empty)}.")
            named = {seen[name]: "Plot" for name in names or () if name in seen}
            titles = titled(flight, examples(flight, 2 if len(days) == 1 else 1) if names is None else named)
            drawings += draw(flight, titles) if titles else []
        except InputError as error:
            problems.append(unshown(sensor, day, error))
    return drawings, problems


def titled(flight: Source, roles: dict[int, str]) -> dict[int, str]:
    """Each plot's role, name and date."""
    ids, day = flight.plots["plot_id"].tolist(), flight.job.day
    return {plot: f"{role} {ids[plot]!s:.28}" + f", {day}" * bool(day) for plot, role in roles.items()}


def unshown(sensor: str, day: str, error: InputError) -> str:
    """Why a flight has no pictures."""
    return f"No {sensor} pictures{' for ' * bool(day)}{day}. {error}"


def stored(flight: Source, feature: str) -> np.ndarray:
    """Each plot's value of this sensor's feature, such as `cover`; NaN if the user removed the column."""
    rows = flight.measured.table
    return pd.Series(rows.get(f"{flight.sensor.prefix}_{feature}", np.nan), rows.index).to_numpy(float)


def own_flags(flight: Source) -> list[list[str]]:
    """Each plot's doubts from this sensor, in words."""
    cells = flight.measured.table.get(FLAGS, [""] * len(flight.plots))
    start = f"{flight.sensor.prefix}_"
    own = (
        [flag for flag in split_flags(cell) if flag.startswith(start) and not is_finding(flag)]
        for cell in cells
    )
    return [[flag.removeprefix(start).replace("_", " ") for flag in flags] for flags in own]


def has_data(flight: Source) -> np.ndarray:
    """Which plots the sensor saw."""
    coverage = flight.measured.table.get(f"qc_{flight.sensor.prefix}_coverage", 1)
    return np.asarray((coverage > 0) & ~flight.plots.is_empty)


def examples(flight: Source, pairs: int) -> dict[int, str]:
    """Typical plots have no rare flag, and a cover near the median.

    Doubtful ones have the rarest flags. Failing those, they are furthest from the median cover or, for
    heights, have the least soil in view.
    """
    seen, cover = np.flatnonzero(has_data(flight)), np.nan_to_num(stored(flight, "cover"))
    if not len(seen):
        return {}
    flags = own_flags(flight)
    share = pd.Series(flags).iloc[seen].explode().value_counts() / len(seen)
    rarity = np.array([sum(1 - share[flag] for flag in flags[plot] if share[flag] < 0.5) for plot in seen])
    apart = abs(cover[seen] - np.median(cover[seen]))
    heights = isinstance(flight.sensor.preview, PointPreview)
    hard, hardest = (cover[seen], "Densest: plot") if heights else (apart, "Least typical: plot")
    hardest = hardest if np.ptp(cover[seen]) else "Another: plot"
    typical = [(plot, "Typical: plot") for plot in seen[np.lexsort((apart, rarity))]]
    doubtful = [(seen[at], "Flagged: plot" if rarity[at] else hardest) for at in np.lexsort((-hard, -rarity))]
    chosen: dict[int, str] = {}
    for candidates in [typical, doubtful] * pairs:
        chosen |= next(({int(plot): role} for plot, role in candidates if plot not in chosen), {})
    return chosen
