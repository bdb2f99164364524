"""Go through a result's flights, and choose the plots worth looking at."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from uavlai.columns import FLAGS, split_flags
from uavlai.errors import InputError
from uavlai.installed import sensor_names
from uavlai.readers.tables.dates import parse_date
from uavlai.readers.tables.ids import find_plots
from uavlai.readers.tables.names import listed
from uavlai.results.result import Result
from uavlai.results.run import flight_records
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


def redraw(
    result: Result,
    sensor: str,
    draw: Callable[[Source, dict[int, str]], list[Drawing]],
    most_flights: int,
    plots: Sequence[object] | None,
    date: Any,
) -> tuple[list[Drawing], list[str]]:
    """What `draw` makes of some plots on each flight, and why any flight had to be left out.

    `draw` gets titles by the plots' positions. Without `plots`, typical and worst ones are chosen. Without
    a `date`, at most `most_flights` are spread over the season.
    """
    days = list(flight_records(result.run, find_sensor(sensor).prefix))
    if date is not None:
        if (day := f"{parse_date(date):%Y-%m-%d}") not in days:
            known = listed(filter(None, days)) or "none"
            raise InputError(f"There is no {sensor} flight on {day}. The dates are: {known}.")
        days = [day]
    drawings, problems = [], []
    for rank in np.unique(np.linspace(0, len(days) - 1, min(most_flights, len(days))).round().astype(int)):
        day = days[rank]
        if day and "season" in result.run and not (result.table["date"] == day).any():
            continue
        flight = reopen(result, sensor, day)
        chosen = _examples(flight, 2 if len(days) == 1 else 1) if plots is None else _named(flight, plots)
        ids = flight.plots["plot_id"]
        titles = {
            plot: f"{role} {ids.iloc[plot]!s:.28}" + f", {day}" * bool(day) for plot, role in chosen.items()
        }
        try:
            flight.check_unchanged()
            drawings += draw(flight, titles) if titles else []
        except InputError as error:
            problems.append(f"No {sensor} pictures{' for ' * bool(day)}{day}. {error}")
    return drawings, problems


def stored(flight: Source, feature: str) -> np.ndarray:
    """Each plot's value of this sensor's feature, such as `cover`; NaN if the user removed the column."""
    rows = flight.measured.table
    return pd.Series(rows.get(f"{flight.sensor.prefix}_{feature}", np.nan), rows.index).to_numpy(float)


def own_flags(flight: Source) -> list[list[str]]:
    """Each plot's flags from this sensor."""
    cells = flight.measured.table.get(FLAGS, [""] * len(flight.plots))
    return [[flag for flag in split_flags(cell) if flag.startswith(flight.sensor.prefix)] for cell in cells]


def _has_data(flight: Source) -> np.ndarray:
    coverage = flight.measured.table.get(f"qc_{flight.sensor.prefix}_coverage", 1)
    return np.asarray((coverage > 0) & ~flight.plots.is_empty)


def _named(flight: Source, plots: Sequence[object]) -> dict[int, str]:
    if len(plots) > _MOST_NAMED_PLOTS:
        raise InputError(f"One figure holds at most {_MOST_NAMED_PLOTS} plots. Name fewer.")
    seen = _has_data(flight)
    return {plot: "Plot" for plot in find_plots(plots, flight.plots["plot_id"].tolist()) if seen[plot]}


def _examples(flight: Source, pairs: int) -> dict[int, str]:
    """Typical plots have no rare flag, and a cover near the median.

    The worst have the rarest flags. Failing those, they are furthest from the median cover or, for heights,
    have the least soil in view.
    """
    seen, cover = np.flatnonzero(_has_data(flight)), np.nan_to_num(stored(flight, "cover"))
    if not len(seen):
        return {}
    flags = own_flags(flight)
    share = pd.Series(flags).iloc[seen].explode().value_counts() / len(seen)
    rarity = np.array([sum(1 - share[flag] for flag in flags[plot] if share[flag] < 0.5) for plot in seen])
    apart = abs(cover[seen] - np.median(cover[seen]))
    heights = isinstance(flight.sensor.preview, PointPreview)
    hard, hardest = (cover[seen], "Densest: plot") if heights else (apart, "Least typical: plot")
    typical = [(plot, "Typical: plot") for plot in seen[np.lexsort((apart, rarity))]]
    worst = [(seen[at], "Flagged: plot" if rarity[at] else hardest) for at in np.lexsort((-hard, -rarity))]
    chosen: dict[int, str] = {}
    for candidates in [typical, worst] * pairs:
        chosen |= next(({int(plot): role} for plot, role in candidates if plot not in chosen), {})
    return chosen
