"""Intervals on a flight that is earlier in the season than any that was read.

A model seldom predicts much below its lowest readings, so a younger crop is given those. No held-out date
shows that, since none is younger than the first. The calendar does: it bounds how much smaller the crop was.
"""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from uavlai.models.data.dataset import SEASON_GAP_DAYS, day_numbers
from uavlai.models.data.season_time import COUNTS, DAYS_PER_LABEL, YEAR_DAYS, in_series

# A young crop is taken to grow by up to a tenth each day, and so to double in a week.
_DOUBLING_DAYS = 7.0
# The lowest readings are those up to this quantile, which one slip cannot move.
_LOWEST = 0.1
# A crop that is too young for the model brings at least this share of its plots down to them.
_MOST_PLOTS = 0.75


def days_early(dates: Iterable[str | None], read: Iterable[str | None]) -> np.ndarray:
    """By how many days each date precedes the first reading of every season that was `read`, or 0.

    Years are compared by the calendar. A date that is nearer to a season's end than to its start is late.
    """
    days, seen = day_numbers(dates).to_numpy(float), np.unique(day_numbers(set(read)).dropna())
    if not len(seen):
        return np.zeros(len(days))
    early = []
    for season in np.split(seen, np.flatnonzero(np.diff(seen) > SEASON_GAP_DAYS) + 1):
        before = (season[0] - days) % YEAR_DAYS
        early.append(np.where(2 * before < YEAR_DAYS - np.ptp(season), before, 0))
    return np.min(early, axis=0)


def days_early_by_count(times: Mapping[str, pd.Series], read: Mapping[str, list[str]]) -> np.ndarray | None:
    """The same from a column such as `dap`. None if the two share none."""
    for name in sorted(COUNTS.keys() & times.keys() & read.keys()):
        own, theirs = (pd.to_numeric(pd.Series(each[name]), errors="coerce") for each in (times, read))
        if own.notna().all() and theirs.notna().any():
            return COUNTS[name] * (theirs.min() - own).clip(0).to_numpy(float)
    return None


def days_early_by_label(labels: pd.Series, read: Iterable[str]) -> np.ndarray:
    """The same from labels such as T1. A new one that has no place in their series may be early."""
    known = set(read)
    series = [found for label in known if (found := in_series(label))]

    def steps(label: str) -> float:
        stem, number = in_series(label) or (None, 0)
        first = min((theirs for own, theirs in series if own == stem), default=number + 1)
        return 0 if label in known or not known else max(first - number, 0)

    return DAYS_PER_LABEL * labels.map({own: steps(own) for own in labels.dropna()}).fillna(0).to_numpy(float)


def lower_ends(
    predicted: np.ndarray, low: np.ndarray, days: np.ndarray, readings: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """An interval that reaches the lowest `readings` goes on to what they may have been `days` before.

    Also marks those that then reach twice as far, on a day on which few plots stand clear of that floor.
    """
    lowest = np.quantile(readings, _LOWEST)
    at_floor = (days > 0) & (low <= lowest) & (readings.min() >= 0)
    lowered = np.where(at_floor, np.minimum(low, lowest * 0.5 ** (days / _DOUBLING_DAYS)), low)
    share = pd.Series(at_floor).where(~np.isnan(low)).astype(float).groupby(days).transform("mean")
    return lowered, (low - lowered > predicted - low) & (share.to_numpy() >= _MOST_PLOTS)
