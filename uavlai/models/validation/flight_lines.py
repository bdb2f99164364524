"""Calibrate a model on each of its training flights, by that flight's own ground readings.

A day's light, soil and growth stage bias all of a flight's predictions alike, and features that follow the
growth between flights may exaggerate the differences within one. Each flight therefore gets a line through
its held-out errors: its own offset, shrunk as a random effect is, and a slope shared by all.

Another field may have been flown on the same day, so a date alone never earns a row the correction.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from uavlai.models.data.dataset import Dataset

# Lines are used only if chance would explain as much of the errors less often than this (an F test).
_SIGNIFICANCE = 0.01
_FEWEST_SPARE_ROWS = 10
# However poorly the plots of one flight are told apart, this much of their differences and order is kept.
_LEAST_GAIN = 0.2
# A line holds over its readings, and at least this many within-flight standard deviations from their mean.
_USUAL_SPREADS = 3.0


@dataclass(frozen=True)
class FlightLine:
    """A prediction from `low` to `high` is corrected along a line from `at_low` to `at_high`.

    Beyond that range the readings say nothing, and the correction fades out over `reach`. All five are in the
    trait's unit. `site` is empty if the table named none.
    """

    date: str
    site: str
    low: float
    high: float
    at_low: float
    at_high: float
    reach: float


def fit_flight_lines(data: Dataset, rows: pd.DataFrame) -> list[FlightLine]:
    """From held-out rows. There are none unless several flights have errors of their own."""
    from scipy.special import fdtrc

    table = rows.assign(
        date=np.array(data.labels("date"))[rows["row"]],
        site=data.sites[rows["row"]],
        error=rows["observed"] - rows["predicted"],
    ).dropna(subset="date")
    flights = table.groupby(["date", "site"])
    count, spare = flights.ngroups, len(table) - flights.ngroups - 1
    if count < 2 or spare < _FEWEST_SPARE_ROWS:
        return []
    x, error = ((table[name] - flights[name].transform("mean")).to_numpy() for name in ("predicted", "error"))
    total, squares = float(table["error"] @ table["error"]), float(x @ x)
    slope = float(x @ error) / squares if squares else 0.0
    noise = float(np.sum((error - slope * x) ** 2)) / spare
    if not noise or fdtrc(count + 1, spare, (total - spare * noise) / (count + 1) / noise) > _SIGNIFICANCE:
        return []
    slope = max(slope - noise / squares / slope, _LEAST_GAIN - 1) if slope**2 * squares > noise else 0.0

    own = flights["predicted"].agg(["size", "min", "mean", "max"])
    size, offset = own["size"].to_numpy(), flights["error"].mean().to_numpy()
    between = max(float(size @ offset**2) - count * noise, 0) / len(table)
    offset = offset * size * between / (size * between + noise)
    spread = _USUAL_SPREADS * np.sqrt(squares / spare)
    ends = np.c_[own["min"].clip(upper=own["mean"] - spread), own["max"].clip(own["mean"] + spread)]
    # A flight's mean is known from its few readings only, so the slope about it is shrunk as well.
    at_ends = offset[:, None] + (slope * size / (size + 1))[:, None] * (ends - own[["mean"]].to_numpy())
    # A fade at least as long as the correction keeps the predictions in order.
    reach = np.abs(at_ends).max(axis=1) + np.sqrt(total / len(table))
    values = np.column_stack([ends, at_ends, reach]).tolist()
    return [FlightLine(*flight, *line) for flight, line in zip(own.index, values, strict=True)]


def on_flight_lines(
    lines: Sequence[FlightLine], predicted: np.ndarray, dates: np.ndarray, sites: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The corrected predictions, and how far, from 0 to 1, each row's line applies.

    Where the table or the model names no site, the date alone tells the flight, unless several share it.
    """
    corrected, share = predicted.copy(), np.zeros(len(predicted))
    days = [line.date for line in lines]
    for line in lines:
        unnamed = (sites == "") | (not line.site)
        own = (dates == line.date) & ((sites == line.site) | (unnamed & (days.count(line.date) == 1)))
        knots = line.low - line.reach, line.low, line.high, line.high + line.reach
        corrected[own] += np.interp(predicted[own], knots, (0, line.at_low, line.at_high, 0))
        share[own] = np.interp(predicted[own], knots, (0, 1, 1, 0))
    return corrected, share
