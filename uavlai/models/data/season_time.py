"""The time of season, by which flights of different years and sites are compared."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from uavlai.models.data.dataset import SEASON_GAP_DAYS, YEARS, day_numbers, time_labels
from uavlai.readers.tables.ids import as_ids

YEAR_DAYS = 365.25
# Flights that have only labels are taken to be as far apart as is usual in trials.
DAYS_PER_LABEL = 14.0
# The columns that count time, and the days in each one's unit.
COUNTS = {"doy": 1, "dap": 1, "das": 1, "dat": 1, "day": 1, "week": 7}
# The name under which the days after a known sowing date are kept beside those columns.
AGE = "days after sowing"
# The same for the first date of a row that holds a whole season.
FIRST_FLOWN = "first flown"


def season_numbers(dates: Iterable[str | None]) -> pd.Series:
    """A number for each date's season, in order of time."""
    return (day_numbers(dates).sort_values().diff() > SEASON_GAP_DAYS).cumsum().sort_index()


def spans_seasons(dates: Iterable[str | None], times: Mapping[str, list[str]]) -> bool:
    """Whether these dates, or the values of a column such as `year`, are of more than one season."""
    return bool(season_numbers(set(dates)).any()) or any(len(times.get(name, ())) > 1 for name in YEARS)


def row_times(table: pd.DataFrame) -> dict[str, list[str | None]]:
    """Each row's time besides its date, as text: `AGE`, `FIRST_FLOWN` and columns such as `dap`."""
    times = time_labels(table) | {name: as_ids(table[name]) for name in (AGE, FIRST_FLOWN) if name in table}
    return {name: [label if isinstance(label, str) else None for label in own] for name, own in times.items()}


def in_series(label: str) -> tuple[str, float] | None:
    """The letters and the number of a label such as T1."""
    found = re.fullmatch(r"(\D*)(\d{1,9})(\D*)", label.casefold())
    return (found[1] + found[3], float(found[2])) if found else None


def on_one_clock(own: pd.DataFrame, read: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The day of season of each row of two tables, or NaN. They have `date`, and columns such as `dap`.

    Days are counted from sowing if they can be, else by the calendar, and else by labels.
    """
    both = pd.concat([read, own], join="inner", ignore_index=True)
    counts = {AGE: 1} | dict(sorted(COUNTS.items()))
    clocks = [
        unit * pd.to_numeric(both[name], errors="coerce") for name, unit in counts.items() if name in both
    ]
    clocks.append(_calendar(day_numbers(both["date"]), len(read)))
    clocks += [_by_label(both[name]) for name in ("date", "stage") if name in both]
    # Of the clocks that serve both tables best, the first is taken.
    best = max(
        clocks, key=lambda days: min(part.mean() for part in np.split(days.notna().to_numpy(), [len(read)]))
    )
    return best.to_numpy(float)[len(read) :], best.to_numpy(float)[: len(read)]


def _calendar(days: pd.Series, read: int) -> pd.Series:
    """Days of a year that starts in the middle of the longest break between the first `read` of them."""
    seen = np.unique(days[:read].dropna() % YEAR_DAYS)
    if not len(seen):
        return days * np.nan
    breaks = np.diff(seen, append=seen[0] + YEAR_DAYS)
    return (days - seen[breaks.argmax()] - breaks.max() / 2) % YEAR_DAYS


def _by_label(labels: pd.Series) -> pd.Series:
    """The days of those labels that are in one series with the first."""
    found = {label: place for label in labels.dropna().unique() if (place := in_series(label))}
    first = next(iter(found.values()), ("", 0))[0]
    numbers = {label: number for label, (stem, number) in found.items() if stem == first and stem}
    return DAYS_PER_LABEL * labels.map(numbers).astype(float)
