"""Readings that were mistyped, given in another unit, or given twice."""

import numpy as np
import pandas as pd

# Standard deviations of the other readings. A lost decimal point puts a usual reading over twenty away.
_FAR = 8.0
# The nearest units that are mixed up are pounds and kilograms.
_UNIT_FACTOR = 2.2
# Readings are taken for the training ones if chance would make them so alike less often than this.
_LEAST_CHANCE = 1e-4


def far_reading(held_out: pd.DataFrame) -> int | None:
    """The training row whose reading is missed by far more than all the others differ, if there is one."""
    miss = (held_out["observed"] - held_out["predicted"]).abs().to_numpy()
    row = held_out["row"].iloc[miss.argmax()]
    return int(row) if miss.max() > _FAR * held_out["observed"][held_out["row"] != row].std() > 0 else None


def in_other_unit(readings: np.ndarray, predicted: np.ndarray, low: np.ndarray, high: np.ndarray) -> bool:
    """Whether readings of an amount all lie on one side of their intervals, and a unit's factor away."""
    smaller, larger = sorted((readings.mean(), predicted.mean()))
    return bool(((readings <= low).all() or (readings > high).all()) and 0 <= _UNIT_FACTOR * smaller < larger)


def trained_on(plots: pd.Series, readings: np.ndarray, learnt: pd.DataFrame) -> np.ndarray:
    """Which readings repeat a `plot` and its `observed` value of `learnt`, if too many do for chance."""
    same = pd.MultiIndex.from_arrays([plots, readings]).isin(pd.MultiIndex.from_frame(learnt))
    shares = learnt["observed"].value_counts(normalize=True)[readings[same]]
    # A score of under ten classes may well be the same in another year.
    return same & (shares.prod() < _LEAST_CHANCE and shares.sum() < same.sum() / 10)
