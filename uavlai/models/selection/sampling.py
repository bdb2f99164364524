"""Choose the plots whose measurement would teach a model most, from their features alone.

Each pick is the plot that most lowers a Gaussian process's variance summed over all plots (Cohn 1996).
That covers the range of the trial without spending the budget on lone outliers.
"""

from collections.abc import Callable

import numpy as np

from uavlai.models.data.arrays import squared_distances
from uavlai.models.data.folds import subsample
from uavlai.models.data.gaps import GapFiller
from uavlai.models.data.layout import Layout
from uavlai.models.estimators.functions import similarity
from uavlai.models.estimators.transforms import Transforms, transformed

_LENGTH, _NOISE = 1.8, 0.02
_MOST_JUDGES = 1000
_COMPONENTS = 30


def plot_coordinates(X: np.ndarray, layout: Layout, plot: np.ndarray, date: np.ndarray) -> np.ndarray:
    """One row per plot, with variance 1 in all: its features on each date, side by side.

    `plot` and `date` number the rows of `X`. A plot that a date lacks is taken as average on it.
    """
    X = GapFiller.fit(X, layout.shares()).fill(X)
    Z = transformed(Transforms.fit(X, layout).overview(), X)
    Z = Z @ np.linalg.svd(Z[subsample(len(Z), 500)], full_matrices=False)[2][:_COMPONENTS].T
    sums = np.zeros((plot.max() + 1, date.max() + 1, Z.shape[1]))
    counts = np.zeros((*sums.shape[:2], 1))
    np.add.at(sums, (plot, date), Z)
    np.add.at(counts, (plot, date), 1)
    means = sums.sum(axis=0) / counts.sum(axis=0)
    places = ((sums - counts * means) / np.maximum(counts, 1)).reshape(len(sums), -1)
    return places / (np.sqrt(places.var(axis=0).sum()) or 1)


def plot_covariance(places: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """How alike the trait is expected to be on these plots and on every plot."""
    return similarity(squared_distances(places[rows], places), _LENGTH, "matern")


def most_informative(
    covariance: Callable[[np.ndarray], np.ndarray],
    total: int,
    count: int,
    known: np.ndarray,
    noise: float = _NOISE,
) -> tuple[np.ndarray, np.ndarray]:
    """The best `count` of `total` rows in order, given those `known`, and the variance left after each.

    `covariance` gives that of some rows with every row. Every row has the same variance to begin with.
    """
    judges = subsample(total, _MOST_JUDGES)
    remaining = covariance(judges)
    variance = np.full(total, start := remaining[0, judges[0]])
    steps = np.zeros((len(known) + count, total))
    picks: list[int] = []
    left = []
    for step in range(len(steps)):
        gains = np.einsum("ij,ij->j", remaining, remaining) / (variance + noise)
        gains[picks] = -1
        pick = int(known[step] if step < len(known) else gains.argmax())
        column = covariance(np.array([pick]))[0] - steps[:step, pick] @ steps[:step]
        steps[step] = column / np.sqrt(variance[pick] + noise)
        remaining -= np.outer(steps[step, judges], steps[step])
        variance -= steps[step] ** 2
        picks.append(pick)
        left.append(variance.mean() / start)
    return np.array(picks[len(known) :]), np.array(left[len(known) :])
