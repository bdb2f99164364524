"""What the held-out errors of a treatment or site tell of its other plots.

The model learns mostly from the groups that were read most, and they set its interval too. A group with few
readings may be missed in a way of its own, which its own held-out errors show.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from uavlai.models.data.arrays import inverse
from uavlai.models.validation.intervals import NORMAL_QUANTILE, Interval

# The variance of the groups' biases, in squares of the usual error, and how likely each is beforehand.
_VARIANCES, _CHANCES = np.array([0, 0.25, 1, 4, 16]), np.array([0.6, 0.1, 0.1, 0.1, 0.1])
# The usual scatter counts as this many plots beside a group's own.
_USUAL_PLOTS = 4
# Biases and the size of the errors are fitted in turn, and have settled after so many rounds.
_ROUNDS = 2
# Chance alone gives a group with ten readings up to about this factor, which is then left out.
LEAST_WIDENING = 1.15


class Grouping(NamedTuple):
    """The group of each held-out row, and of each row to predict. None or NaN is no group."""

    held_out: pd.Series
    new: pd.Series


def group_corrections(
    read: pd.DataFrame, interval: Interval, groupings: list[Grouping], predicted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What to add to each of `predicted`, and how many times as wide as the `interval` its own must be.

    `read` are the held-out rows, with their plots and sites.
    """
    observed, held_out, novelty = read[["observed", "predicted", "novelty"]].to_numpy().T
    plots = (read["plot"].fillna(read["row"].astype(str)) + " " + read["site"].fillna("")).to_numpy()

    def fitted(shape: Interval) -> tuple[np.ndarray, ...]:
        usual = shape.half_width(held_out, novelty) / NORMAL_QUANTILE
        left, *new = _by_groups((observed - held_out) * inverse(usual), plots, groupings, len(predicted))
        return left * usual, *new

    # A group's bias distorts how the errors seem to grow with the trait, so that is found anew, from level.
    shape = Interval(NORMAL_QUANTILE * float(np.std(observed - held_out)), 0.0, 0.0)
    for _ in range(_ROUNDS):
        shape = Interval.fit(held_out + fitted(shape)[0], held_out, novelty)
    (_, offset, widening), half = fitted(shape), shape.half_width(predicted)
    needed = np.maximum(widening * half * inverse(interval.half_width(predicted)), 1)
    return offset * half / NORMAL_QUANTILE, np.where(widening > LEAST_WIDENING, needed, 1)


def _by_groups(
    errors: np.ndarray, plots: np.ndarray, groupings: list[Grouping], count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The errors without the groups' biases, and the bias and scatter of `count` new rows, in usual errors.

    Each grouping is fitted to what the earlier ones leave.
    """
    offset, doubt, scatter = np.zeros(count), np.zeros(count), np.ones(count)
    for grouping in groupings:
        held_out, new = (np.asarray(each, object) for each in grouping)
        by_plot = pd.Series(errors).groupby([held_out, plots]).mean().groupby(level=0)
        if not 1 < by_plot.ngroups < by_plot.size().sum():
            continue
        groups = _pooled(by_plot.mean(), by_plot.size(), by_plot.var().fillna(0))
        errors = errors - groups["bias"].reindex(held_out, fill_value=0).to_numpy()
        squares = pd.Series(errors**2).groupby(held_out).mean()
        groups["scatter"] = (groups["plots"] * squares + _USUAL_PLOTS) / (groups["plots"] + _USUAL_PLOTS)
        # A row of no known group may be of the worst, and the interval allows only for the usual one.
        squares = groups["bias"] ** 2
        unknown = squares.max() - np.average(squares, weights=groups["plots"])
        own = groups.reindex(new).fillna({"bias": 0, "scatter": 1, "doubt": unknown})
        offset, doubt = offset + own["bias"].to_numpy(), doubt + own["doubt"].to_numpy()
        scatter = np.maximum(scatter, own["scatter"].to_numpy())
    return errors, offset, np.sqrt(scatter + doubt)


def _pooled(means: pd.Series, plots: pd.Series, variances: pd.Series) -> pd.DataFrame:
    """Each group's bias and its variance, as random effects averaged over `_VARIANCES` by their evidence."""
    # A few plots may agree by chance, so the usual scatter counts as one more.
    within = (variances @ (plots - 1) + 1) / ((plots - 1).sum() + 1)
    noise, mean = within / plots.to_numpy(), means.to_numpy()
    total = _VARIANCES[:, None] + noise
    weights = softmax(np.log(_CHANCES) - np.sum(np.log(total) + mean**2 / total, axis=1) / 2)
    kept = _VARIANCES[:, None] / total
    bias = weights @ kept * mean
    doubt = weights @ (kept * noise + (kept * mean - bias) ** 2)
    return pd.DataFrame({"bias": bias, "doubt": doubt, "plots": plots}, means.index)
