"""Readings that were mistyped, given in another unit, or given twice."""

import math

import numpy as np
import pandas as pd

# Standard deviations of the other readings. A lost decimal point puts a usual reading over twenty away.
_FAR = 8.0
# The nearest units that are mixed up are pounds and kilograms.
_UNIT_FACTOR = 2.2
# What is left of a factor of 2, as between one side of the leaves and both, if the model is 15 % off.
_LEAST_FACTOR = 1.7
# Readings are taken for the training ones if chance would make them so alike less often than this.
_LEAST_CHANCE = 1e-4


def far_reading(held_out: pd.DataFrame) -> int | None:
    """The training row whose reading is missed by far more than all the others differ, if there is one."""
    miss = (held_out["observed"] - held_out["predicted"]).abs().to_numpy()
    row = held_out["row"].iloc[miss.argmax()]
    return int(row) if miss.max() > _FAR * held_out["observed"][held_out["row"] != row].std() > 0 else None


def by_a_factor(read: float, predicted: float) -> bool:
    """Whether two amounts are so far apart that a slip of the unit may be the cause."""
    return bool(max(read, predicted) > _LEAST_FACTOR * max(min(read, predicted), 0))


def overturns(readings: np.ndarray, predicted: np.ndarray, error: np.ndarray) -> bool:
    """Whether readings of an amount are a factor from their predictions, and not just because both are small.

    `error` is the standard deviation of each prediction.
    """
    far = 2 * abs(np.mean(readings - predicted)) > error.mean()
    return bool(far and by_a_factor(readings.mean(), predicted.mean()))


def in_other_unit(readings: np.ndarray, predicted: np.ndarray, low: np.ndarray, high: np.ndarray) -> bool:
    """Whether readings of an amount all lie on one side of their intervals, and a unit's factor away."""
    smaller, larger = sorted((readings.mean(), predicted.mean()))
    return bool(((readings <= low).all() or (readings > high).all()) and 0 <= _UNIT_FACTOR * smaller < larger)


def trained_on(plots: pd.Series, readings: np.ndarray, learnt: pd.DataFrame) -> np.ndarray:
    """Which readings repeat a `plot` and its `observed` value of `learnt`, if too many do for chance."""
    same = pd.MultiIndex.from_arrays([plots, readings]).isin(pd.MultiIndex.from_frame(learnt))
    shares = learnt["observed"].value_counts(normalize=True)[readings[same]]
    # Among many readings, any few may be the ones that agree.
    ways = math.comb(int(np.isfinite(readings).sum()), int(same.sum()))
    unlikely = math.log(ways) + np.log(shares).sum() < math.log(_LEAST_CHANCE)
    # A score of under ten classes may well be the same in another year.
    return same & (unlikely and shares.sum() < same.sum() / 10)
