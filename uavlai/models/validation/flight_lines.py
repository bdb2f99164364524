"""What the readings of one training flight tell of the predictions on it, and of their intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from uavlai.models.data.arrays import inverse
from uavlai.models.validation.group_errors import LEAST_WIDENING
from uavlai.models.validation.intervals import NORMAL_QUANTILE, Interval


@dataclass(frozen=True)
class FlightLine:
    """A prediction from `low` to `high` gets an offset that runs from `at_low` to `at_high`.

    Beyond that range the readings say nothing, and the correction fades out over `reach`. All five are in the
    trait's unit. `site` is empty if the table named none. Since format 4 the line is level.
    """

    date: str
    site: str
    low: float
    high: float
    at_low: float
    at_high: float
    reach: float


def on_flight_lines(
    lines: Sequence[FlightLine], predicted: np.ndarray, dates: np.ndarray, sites: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's offset, and how far, from 0 to 1, its flight's correction applies.

    Where the table or the model names no site, the date alone tells the flight, unless several share it.
    """
    offset, share = np.zeros((2, len(predicted)))
    days = [line.date for line in lines]
    for line in lines:
        unnamed = (sites == "") | (not line.site)
        own = (dates == line.date) & ((sites == line.site) | (unnamed & (days.count(line.date) == 1)))
        knots = line.low - line.reach, line.low, line.high, line.high + line.reach
        offset[own] = np.interp(predicted[own], knots, (0, line.at_low, line.at_high, 0))
        share[own] = np.interp(predicted[own], knots, (0, 1, 1, 0))
    return offset, share


def flight_widening(
    held_out: pd.DataFrame, interval: Interval, dates: np.ndarray, sites: np.ndarray
) -> np.ndarray:
    """How many times as wide as the `interval` each row's must be, for what is known of its flight's bias.

    The interval was set by all the `held_out` rows, so a flight with few readings had little say in it. Its
    variance gains the square of its mean error and that mean's own variance, beyond what is usual.
    """
    observed, predicted = held_out[["observed", "predicted"]].to_numpy().T
    deviation = interval.half_width(predicted) / NORMAL_QUANTILE
    errors = held_out.assign(error=(observed - predicted) * inverse(deviation)).fillna({"site": ""})
    flights = errors.groupby(["date", "site"]).agg(bias=("error", "mean"), readings=("row", "nunique"))
    if len(flights) < 2:
        return np.ones(len(dates))
    squares = flights["bias"] ** 2 + 1 / flights["readings"]
    widening = np.sqrt(1 + (squares - np.average(squares, weights=flights["readings"])).clip(0))
    widening = widening.where(widening > LEAST_WIDENING, 1)
    own = widening.reindex(pd.MultiIndex.from_arrays([dates, sites])).to_numpy()
    return np.where(np.isnan(own), widening.groupby("date").mean().reindex(dates, fill_value=1), own)
