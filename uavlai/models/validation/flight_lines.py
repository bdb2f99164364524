"""Correct a prediction on one of a model's training flights, by what that flight's readings taught it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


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
