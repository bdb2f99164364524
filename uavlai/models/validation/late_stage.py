"""Flights that are later in the season than any that was read, and leave the course of the readings.

Biomass goes on growing after the canopy has closed, and stays when it senesces. The features show neither.
No held-out date is later than the last, so none reveals that. The course of the readings does.
"""

import re

import numpy as np
import pandas as pd

from uavlai.models.data.dataset import YEARS
from uavlai.models.data.season_time import on_one_clock, season_numbers

# The trend is that of the last four weeks: long enough to average weekly readings, and shorter than a stage.
_TREND_DAYS = 28
# A rise by less than this share of the last readings is within the usual error of a ground reading.
_LEAST_RISE = 0.1
# Under this share of its fastest rate, a logistic curve is within a fifth of its top, as LAI near its peak.
_STILL_RISING = 2 / 3
# Growth may still quicken, so readings may pass their trend by this factor: about the root of a doubling.
_MOST_OVER_TREND = 1.4
# A bias of this share of an interval's half width takes its coverage from 90 % to under 80 %.
_MOST_BIAS = 0.5


def is_canopy(target: str) -> bool:
    """Whether a trait is named as leaf area or cover. These rise and fall with what the sensors see."""
    return bool(re.search("(?i)(?<![a-z])[lpg]ai(?![a-z])|leaf.?area|cover", target))


def by_trend(means: pd.Series, days: np.ndarray) -> np.ndarray:
    """Where `means` of readings, indexed by at least two days in order, have risen to on later `days`.

    A parabola through the last of them gives their rate. One that was slowing goes on so, up to its peak.
    """
    since = means.index.to_numpy(float) - means.index[-1]
    last = slice(-max(3, int(np.sum(since >= -_TREND_DAYS))), None)
    terms = np.polynomial.polynomial.polyfit(since[last], means.to_numpy()[last], min(len(since) - 1, 2))
    rate, slowing = np.maximum([terms[1], -terms[2:].sum()], 0)
    ahead = np.clip(days - means.index[-1], 0, rate / (2 * slowing) if slowing else np.inf)
    return means.iloc[-1] + rate * ahead - slowing * ahead**2


def _trials(read: pd.DataFrame) -> list[pd.DataFrame]:
    keys = [season_numbers(read["date"]).to_numpy(), *read.filter(["site", *YEARS])]
    return [own for _, own in read.groupby(keys, dropna=False)]


def _course(trial: pd.DataFrame) -> pd.Series:
    return trial.groupby("day")["observed"].mean()


def continues_rise(read: pd.DataFrame, part: np.ndarray) -> bool:
    """Whether a `part` of the readings has risen from those before it, and no further than their course.

    `read` is as in `outgrown`.
    """
    for trial in _trials(read.assign(day=on_one_clock(read, read)[0], part=part)):
        if not trial["part"].any():
            continue
        others, own = (_course(trial[trial["part"] == side]) for side in (False, True))
        days = own.index.to_numpy()
        if len(others) < 2 or not len(own) or days[0] <= others.index[0]:
            return False
        course = np.where(
            days > others.index[-1], by_trend(others, days), np.interp(days, others.index, others)
        )
        if not own.between(others[others.index < days[0]].max(), _MOST_OVER_TREND * course).all():
            return False
    return True


def _direction(courses: list[pd.Series]) -> int:
    """1 if the readings rose notably and never fell, -1 for the reverse, and otherwise 0."""
    for sign in (1, -1):
        steps = [sign * np.diff(own) / (_LEAST_RISE * own.abs().max() or 1) for own in courses]
        if steps and all(own.sum() > 1 and own.min() > -1 for own in steps):
            return sign
    return 0


def outgrown(
    target: str, read: pd.DataFrame, times: pd.DataFrame, sites: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """The rows of flights after the last reading whose median prediction falls short of the readings' trend.

    `read` has `observed`, `site` and the training rows' times, and `times` has the new rows', both as in
    `on_one_clock`. `values` are the predictions and the ends of their intervals.
    """
    days, read_days = on_one_clock(times, read)
    read = read.assign(day=read_days).dropna(subset="day").reset_index(drop=True)
    late = days > read["day"].max()
    if not late.any():
        return late
    courses = [_course(own) for own in _trials(read)]
    # A trial whose readings ended long before the others' tells nothing of what follows those.
    courses = [own for own in courses if len(own) > 1 and own.index[-1] > read["day"].max() - _TREND_DAYS / 2]
    # A trait that went one way is taken never to turn back, unless it is the canopy itself.
    steady = 0 if is_canopy(target) else _direction(courses)
    if not (steady or _still_rising(courses)):
        return np.zeros(len(late), bool)
    if steady < 0:
        courses, values = [-own for own in courses], -values[[0, 2, 1]]

    def continued(own: list[pd.Series], to: np.ndarray) -> np.ndarray:
        return np.mean([by_trend(course, to) for course in own], axis=0)

    def shortfall(expected: np.ndarray) -> np.ndarray:
        """By each row's flight, and how much of it the interval allows for."""
        gaps = pd.DataFrame({"short": expected - values[0], "allowed": _MOST_BIAS * (values[2] - values[0])})
        return gaps.groupby([days, sites]).transform("median").to_numpy().T

    expected = continued(courses, days)
    if steady:
        # A few noisy means may bend the parabola to a stop, so the line through the last two gets half a say.
        short, allowed = shortfall((expected + continued([own.iloc[-2:] for own in courses], days)) / 2)
        return late & (short > np.maximum(allowed, _LEAST_RISE * np.mean([np.ptp(own) for own in courses])))
    (short, allowed), reached = shortfall(expected), continued(courses, np.array(read["day"].max()))
    return late & (short > allowed) & (expected - reached > _LEAST_RISE * abs(reached))


def _still_rising(courses: list[pd.Series]) -> bool:
    rates = [by_trend(own, own.index[-1:].to_numpy() + 1)[0] - own.iloc[-1] for own in courses]
    fastest = [np.gradient(own, own.index).max() for own in courses]
    return bool(sum(rates) > _STILL_RISING * max(sum(fastest), 0))
