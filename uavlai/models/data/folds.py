"""Split rows into training and held-out parts, and cross-validate on them."""

from collections.abc import Callable, Sequence
from time import thread_time
from typing import Any, NamedTuple

import numpy as np

from uavlai.models.parallel import Progress, run_all

Fold = tuple[np.ndarray, np.ndarray]
# From training rows and held-out rows to predictions for the latter: a row of them for each candidate.
Predict = Callable[[np.ndarray, np.ndarray], np.ndarray]
FEWEST_TO_FIT = 4
# Fewer groups than this are dates, years or trials, not a sample of plots.
FEW_GROUPS = 10


def make_folds(
    n_rows: int, groups: np.ndarray | None = None, *, count: int = 5, repeats: int = 1, seed: int = 0
) -> list[Fold]:
    """Shuffled (training rows, held-out rows) pairs that never split a group.

    Up to twice `count` groups are held out one at a time. A single group cannot be held out, so its rows are.
    """
    codes = np.arange(n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    if codes.max() == 0:
        codes = np.arange(n_rows)
    sizes = np.bincount(codes)
    if len(sizes) <= (count if len(sizes) == n_rows else 2 * count):
        return [(np.flatnonzero(codes != code), np.flatnonzero(codes == code)) for code in range(len(sizes))]
    random = np.random.default_rng(seed)
    folds: list[Fold] = []
    for _ in range(repeats):
        order = random.permutation(len(sizes))
        home, load = np.empty(len(sizes), int), np.zeros(count, int)
        for code in order[np.argsort(-sizes[order], kind="stable")]:
            home[code] = load.argmin()
            load[home[code]] += sizes[code]
        folds += [(np.flatnonzero(home[codes] != k), np.flatnonzero(home[codes] == k)) for k in range(count)]
    return folds


def group_numbers(groups: np.ndarray | None, n_rows: int) -> np.ndarray:
    """A number for each row's group or, where holding one out would leave too few rows, for the row."""
    codes = np.arange(n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    return codes if n_rows - np.bincount(codes).max() >= FEWEST_TO_FIT else np.arange(n_rows)


class FoldFit(NamedTuple):
    """An `estimator` fitted on the rows `train`, its predictions for the rows `test`, and the CPU time."""

    train: np.ndarray
    test: np.ndarray
    estimator: Any
    predicted: np.ndarray
    seconds: float


def cross_validate(
    fit: Callable[[np.ndarray, np.ndarray], tuple[Any, np.ndarray]],
    folds: Sequence[Fold],
    workers: int | None = None,
    progress: Progress | None = None,
) -> list[FoldFit]:
    """The one loop over folds: every score that we report, and every choice in tuning, comes from here.

    `fit(train, test)` gives what it fitted on the rows `train`, and its predictions for the rows `test`.
    """

    def fit_fold(fold: Fold) -> FoldFit:
        start = thread_time()
        return FoldFit(*fold, *fit(*fold), thread_time() - start)

    return run_all(fit_fold, folds, workers, progress, "Training")


def held_out_errors(predict: Predict, y: np.ndarray, folds: list[Fold]) -> np.ndarray:
    """Predicted less measured, in the order of the rows. Estimators tune themselves with this."""
    fits = cross_validate(lambda *fold: (None, predict(*fold)), folds, workers=1)
    order = np.argsort(np.concatenate([fit.test for fit in fits]))
    return np.hstack([fit.predicted - y[fit.test] for fit in fits])[..., order]


def best_candidate(predict: Predict, y: np.ndarray, folds: list[Fold]) -> tuple[int, float]:
    """The candidate with the least held-out error, and its R2; 0 for a constant trait."""
    squares = np.mean(held_out_errors(predict, y, folds) ** 2, axis=1)
    return int(squares.argmin()), float(1 - squares.min() / y.var()) if y.var() > 0 else 0.0


def subsample(n_rows: int, most: int, seed: int = 0) -> np.ndarray:
    """All row positions or, of more than `most`, that many at random and in order."""
    return np.sort(np.random.default_rng(seed).permutation(n_rows)[:most])


def independent_errors(errors: np.ndarray, groups: np.ndarray) -> float:
    """How many independent values held-out errors are worth, given a number for each one's group.

    This is the rows over Kish's design effect: errors that are alike within a date count as one. `errors`
    may have a row for each of several candidates, whose median effect is taken.
    """
    errors = np.atleast_2d(errors)
    sums = np.array([np.bincount(groups, row) for row in errors])
    effect = np.median(np.vecdot(sums, sums) / np.maximum(np.vecdot(errors, errors), 1e-300))
    return float(np.clip(len(groups) / max(effect, 1), len(np.unique(groups)), len(groups)))


def error_weights(errors: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each candidate's share of the normal likelihood: sharp for many errors, nearly flat for three dates."""
    losses = np.log(np.vecdot(errors, errors) + 1e-300) * independent_errors(errors, groups) / 2
    weights = np.exp(losses.min() - losses)
    return weights / weights.sum()
