"""Find readings that are a factor from the rest of their flight, as when one sheet is in another unit."""

import math

import numpy as np
import pandas as pd

from uavlai.models.data.dataset import Dataset
from uavlai.models.validation.other_flights import Process, where
from uavlai.models.validation.slips import by_a_factor
from uavlai.readers.tables.names import listed

# By simulation, n normal errors fall into sets over 3 + 30 / (n - 3) deviations apart less than once in 100.
_USUAL_SPLIT, _SPLIT_OF_FEW = 3.0, 30.0
# The halves of errors that are spread evenly lie 3.5 deviations apart, however many they are.
_LEAST_SPLIT = 4.0
_FEWEST_READINGS = 8
# A score of fewer classes falls into sets by its nature.
_FEWEST_VALUES = 10
# Simulated intervals still hold where a few readings shift their flight's mean by less than this share.
_LEAST_SHIFT = 0.1


def odd_readings(
    data: Dataset, Z: np.ndarray, kept: np.ndarray, held_out: pd.DataFrame, floor: float
) -> np.ndarray:
    """Which readings are a factor from the rest of their flight, and shift its mean. Warnings name any.

    `Z` and `kept` are as in `Process`. `floor` is added before a logarithm.
    """
    odd = np.zeros(len(data.y), bool)
    if len(set(data.y)) < _FEWEST_VALUES:
        return odd
    # Zeros have a check of their own.
    by_model = held_out[held_out["observed"] > 0].groupby("row")["predicted"].mean()
    process, logs = Process(data, Z, kept) if data.flights.any() else None, np.log1p(data.y[kept] / floor)
    # A block that was held out whole may well be missed as a whole.
    blocks = data.groups if data.groups is not None and data.holds_out_environments else 0 * data.flights
    for (flight, _), predicted in by_model.groupby([data.flights[by_model.index], blocks[by_model.index]]):
        witnesses, rows = [predicted], np.flatnonzero(data.flights[kept] == flight)
        if process and _FEWEST_READINGS <= len(rows) <= len(kept) / 2:
            # The model itself is misled where many of a flight's readings are off.
            by_others = floor * np.expm1(logs[rows] - process.without(logs, rows).errors)
            witnesses.append(pd.Series(by_others, kept[rows]).filter(predicted.index))
        for witness in witnesses:
            few, factor = split_off(data.y[witness.index], witness.clip(0).to_numpy(), floor)
            if few.any():
                odd[witness.index[few]] = _warn(data, witness.index[few], predicted.index, factor)
                break
    return odd


def split_off(readings: np.ndarray, predicted: np.ndarray, floor: float) -> tuple[np.ndarray, float]:
    """The smaller set and its factor, if the ratios of reading to prediction fall into two distinct ones."""
    count, misses = len(readings), np.log((readings + floor) / (predicted + floor))
    if count < _FEWEST_READINGS:
        return np.zeros(count, bool), 1.0
    ranked, sizes = np.sort(misses), np.arange(1, count)
    between = np.cumsum(ranked - misses.mean())[:-1] ** 2 / (sizes * (count - sizes))
    high = misses > ranked[between.argmax()]
    few = high if 2 * high.sum() <= count else ~high
    if not few.any():
        return few, 1.0
    gap = misses[few].mean() - misses[~few].mean()
    scatter = math.sqrt((few.sum() * misses[few].var() + (~few).sum() * misses[~few].var()) / (count - 2))
    beyond_chance = abs(gap) > max(_USUAL_SPLIT + _SPLIT_OF_FEW / (count - 3), _LEAST_SPLIT) * scatter
    # On a young crop, an ordinary error may be a factor too.
    errors = readings - (predicted + floor) * np.exp(misses[~few].mean()) + floor
    far = abs(errors[few].mean()) > _USUAL_SPLIT * errors[~few].std(ddof=1)
    return few & (beyond_chance and far and by_a_factor(math.exp(gap), 1)), math.exp(gap)


def _warn(data: Dataset, rows: pd.Index, flight: pd.Index, factor: float) -> bool:
    """Name the readings of these rows. The answer is whether they shift their flight's mean."""
    shifted = abs(1 - 1 / factor) * data.y[rows].sum() > _LEAST_SHIFT * data.y[flight].sum()
    plots = data.labels("plot_id")
    names = listed([plots[row] or f"row {row + 1}" for row in sorted(rows)])
    data.warn(
        f"Among the readings of '{data.target}' {where(data, np.isin(range(len(plots)), rows))}, those of "
        f"{names} are {factor:.2g} times what the others suggest. Check for another unit."
        + " Predictions that depend on them are flagged doubtful_readings."
        * bool(shifted)
    )
    return bool(shifted)
