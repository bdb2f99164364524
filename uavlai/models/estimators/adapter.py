"""Use any scikit-learn regressor, and turn the common kinds into plain arrays so that they can be saved."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from uavlai.models.data.arrays import mean_and_spread
from uavlai.models.data.folds import group_numbers
from uavlai.models.data.limits import UNBOUNDED
from uavlai.models.estimators.functions import Blend, Kernels, Linear, Member
from uavlai.models.estimators.transforms import Transform
from uavlai.models.solvers.trees import Forest


class Adapter:
    """A user's estimator, fitted on the predictors as they are, with gaps filled."""

    def __init__(self, estimator: Any, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> None:
        self.estimator = estimator
        grouped = groups is not None and _takes_groups(estimator)
        self.estimator.fit(X.copy(), y, **({"groups": group_numbers(groups, len(y))} if grouped else {}))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.ravel(self.estimator.predict(X.copy())).astype(float)

    def as_blend(self, X: np.ndarray, name: str) -> Blend | None:
        """The same function as plain arrays, if it is of a known kind and gives the same predictions."""
        X = X[:500]
        mean, spread = mean_and_spread(X)
        step = np.where(spread > 0, spread, 1.0)
        trials = np.vstack([X, X + step * np.random.default_rng(0).normal(size=X.shape)])
        try:
            expected = self.predict(trials)
            member = self._member(name, trials, mean, step)
        except ValueError:
            # It refuses made-up rows, such as negative ones, so it is none of the known kinds.
            return None
        return Blend([member]) if member and _same(member.predict(trials), expected) else None

    def _member(self, name: str, trials: np.ndarray, mean: np.ndarray, step: np.ndarray) -> Member | None:
        if line := _affine(lambda X: self.predict(X)[:, None], trials, mean, step):
            return Member(name, Linear(line[0][:, 0], float(line[1][0])), [])
        last, transforms = getattr(self.estimator, "best_estimator_", self.estimator), []
        if len(getattr(last, "steps", ())) > 1:
            front = last[:-1]
            if not (line := _affine(lambda X: np.asarray(front.transform(X.copy())), trials, mean, step)):
                return None
            ones, fences = np.ones(len(line[1])), np.full(len(line[1]), UNBOUNDED)
            columns = np.arange(len(mean))
            transforms = [Transform(columns, "none", 1.0, line[0], -fences, fences, -line[1], ones)]
        last = last[-1] if hasattr(last, "steps") else last
        function = _function(getattr(last, "best_estimator_", last))
        return Member(name, function, transforms) if function else None


def _takes_groups(estimator: Any) -> bool:
    """A search, such as `GridSearchCV`, does not name `groups` in its `fit`, but passes them to its `cv`."""
    splitter: Any = getattr(estimator, "cv", None)
    asks = hasattr(splitter, "get_metadata_routing") and splitter.get_metadata_routing().consumes(
        "split", ["groups"]
    )
    return has_fit_parameter(estimator, "groups") or (bool(asks) and hasattr(estimator, "refit"))


def _same(ours: np.ndarray, theirs: np.ndarray) -> bool:
    return bool(np.all(np.abs(ours - theirs) <= 1e-7 * (theirs.std(axis=0) + np.abs(theirs))))


def _affine(
    function: Callable[[np.ndarray], np.ndarray], trials: np.ndarray, mean: np.ndarray, step: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """The matrix and offset of a function that is linear, found by moving one predictor at a time."""
    values = function(trials)
    if not _same(function((trials + trials[::-1]) / 2), (values + values[::-1]) / 2):
        return None
    centre = function(mean[None])[0]
    matrix = (function(mean + np.diag(step)) - centre) / step[:, None]
    return matrix, centre - mean @ matrix


def _function(estimator: Any) -> Kernels | Forest | None:
    if getattr(estimator, "kernel", None) == "rbf" and hasattr(estimator, "support_vectors_"):
        level = Linear(np.zeros(estimator.n_features_in_), float(estimator.intercept_[0]))
        length = np.array([estimator._gamma**-0.5])
        return Kernels(level, "gaussian", estimator.support_vectors_, length, estimator.dual_coef_)
    members = getattr(estimator, "estimators_", [estimator])
    members = members.ravel() if hasattr(members, "ravel") else members
    trees: list[Any] = [getattr(member, "tree_", None) for member in members]
    if None in trees:
        return None
    start = getattr(getattr(estimator, "init_", None), "constant_", None)
    share = 1 / len(trees) if start is None else estimator.learning_rate
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    column, cut, left, right, value = (
        np.concatenate([getattr(tree, part).ravel() for tree in trees])
        for part in ("feature", "threshold", "children_left", "children_right", "value")
    )
    # scikit-learn rounds predictors to float32 before comparing, which moves each cut a little.
    below = cut.astype(np.float32)
    below = np.where(below > cut, np.nextafter(below, np.float32(-np.inf)), below)
    cut = (below.astype(float) + np.nextafter(below, np.float32(np.inf))) / 2
    nodes = roots, column.clip(-1), left + roots.repeat(sizes), right + roots.repeat(sizes)
    roots, column, left, right = (part.astype(np.int32) for part in nodes)
    intercept = 0.0 if start is None else float(np.ravel(start)[0])
    value = np.where(column < 0, value * share, cut)
    return Forest(roots, column, value, left, right, intercept, np.zeros(0))
