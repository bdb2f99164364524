"""The standard regressors that have a name on the command line. Each tunes itself on inner folds."""

from functools import partial
from itertools import product

import numpy as np
from sklearn import config_context
from sklearn.svm import SVR

from uavlai.models.data.arrays import squared_distances
from uavlai.models.data.folds import best_candidate
from uavlai.models.estimators.base import Regressor, TrainingSet
from uavlai.models.estimators.functions import Blend, Kernels, Linear, Member, similarity
from uavlai.models.estimators.gaussian_process import fit_gaussian_process
from uavlai.models.estimators.pls import PLS
from uavlai.models.estimators.transforms import Transform
from uavlai.models.solvers.trees import boost_trees, grow_forest

_SVR_GAMMAS, _SVR_COSTS, _SVR_EPSILON = (0.01, 0.1, 1.0), (0.3, 3.0, 30.0, 300.0), 0.1
_FOREST_SHARES, _FOREST_LEAVES = (0.1, 0.33, 0.7), (1, 5)
# Learning rate and depth; shallow trees need larger steps.
_BOOSTING = ((0.1, 2), (0.05, 4))
_BOOSTING_STEP, _BOOSTING_TREES = 25, 200


def _standardised(X: np.ndarray) -> Transform:
    return Transform.fit(X, np.arange(X.shape[1]), fenced=False)


class PartialLeastSquares(Regressor):
    def _fit(self, training: TrainingSet) -> Blend:
        pls = PLS(cv=training.folds).fit(training.X, training.y)
        line, tuned = Linear(pls.coef_, pls.intercept_), {"n_components": pls.n_components_}
        return Blend([Member("partial least squares", line, [], tuned)])


class SupportVectors(Regressor):
    """`gamma` is for predictors that together have a variance of 1, and C for a standardised trait."""

    def _fit(self, training: TrainingSet) -> Blend:
        scaler, rows = _standardised(training.X), training.tuning_rows
        Z, mean, spread = scaler.apply(training.X), float(training.y.mean()), float(training.y.std())
        y, squares = (training.y - mean) / spread, squared_distances(Z[rows], Z[rows])
        kernels = {gamma: similarity(squares, gamma**-0.5, "gaussian") for gamma in _SVR_GAMMAS}
        # A narrow kernel with a large C only interpolates noise, and takes longest to solve.
        grid = [(gamma, cost) for gamma, cost in product(_SVR_GAMMAS, _SVR_COSTS) if gamma * cost < 50]

        def predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
            predicted = []
            for gamma, cost in grid:
                svr, K = SVR(kernel="precomputed", C=cost, epsilon=_SVR_EPSILON, tol=0.01), kernels[gamma]
                svr.fit(K[np.ix_(train, train)], y[rows[train]])
                predicted.append(svr.dual_coef_[0] @ K[np.ix_(train[svr.support_], test)] + svr.intercept_)
            return np.array(predicted)

        with config_context(assume_finite=True, skip_parameter_validation=True):
            gamma, cost = grid[best_candidate(predict, y[rows], training.tuning.folds)[0]]
        svr = SVR(gamma=gamma, C=cost, epsilon=_SVR_EPSILON).fit(Z, y)
        level = Linear(np.zeros(Z.shape[1]), float(svr.intercept_[0]) * spread + mean)
        length, weights = np.array([gamma**-0.5]), svr.dual_coef_ * spread
        function = Kernels(level, "gaussian", svr.support_vectors_, length, weights)
        return Blend([Member("support vector regression", function, [scaler], {"C": cost, "gamma": gamma})])


class RandomForest(Regressor):
    def _fit(self, training: TrainingSet) -> Blend:
        tuning, seed, grid = training.tuning, training.seed, list(product(_FOREST_SHARES, _FOREST_LEAVES))

        def predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
            X, y = tuning.X[train], tuning.y[train]
            forests = (grow_forest(X, y, trees=30, feature_share=s, min_leaf=n, seed=seed) for s, n in grid)
            return np.array([forest.predict(tuning.X[test]) for forest in forests])

        share, leaf = grid[best_candidate(predict, tuning.y, tuning.folds)[0]]
        leaf = max(leaf, len(training.y) // 2000)
        forest = grow_forest(training.X, training.y, trees=300, feature_share=share, min_leaf=leaf, seed=seed)
        tuned = {"n_estimators": 300, "max_features": share, "min_samples_leaf": leaf}
        return Blend([Member("random forest", forest, [], tuned)])


class GradientBoosting(Regressor):
    def _fit(self, training: TrainingSet) -> Blend:
        tuning, seed, starts = training.tuning, training.seed, range(0, _BOOSTING_TREES, _BOOSTING_STEP)
        # Among many features most have a near twin, so a share of them is enough at each split.
        share = float(np.clip(30 / training.X.shape[1], 0.2, 1))
        boost = partial(boost_trees, feature_share=share, seed=seed)

        def predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
            X, y, held_out = tuning.X[train], tuning.y[train], tuning.X[test]
            fits = (boost(X, y, trees=_BOOSTING_TREES, learning_rate=r, depth=d) for r, d in _BOOSTING)
            steps = [[fit.part(at, at + _BOOSTING_STEP).predict(held_out) for at in starts] for fit in fits]
            return np.cumsum(steps, axis=1).reshape(-1, len(test))

        best, _ = best_candidate(predict, tuning.y, tuning.folds)
        (rate, depth), start = list(product(_BOOSTING, starts))[best]
        trees = start + _BOOSTING_STEP
        tuned = {"max_iter": trees, "learning_rate": rate, "max_leaf_nodes": 2**depth}
        forest = boost(training.X, training.y, trees=trees, learning_rate=rate, depth=depth)
        return Blend([Member("gradient boosting", forest, [], tuned)])


class GaussianProcess(Regressor):
    label, curved = "Gaussian process", True

    def _fit(self, training: TrainingSet) -> Blend:
        member, _ = fit_gaussian_process(self.label, [_standardised(training.X)], training, self.curved)
        return Blend([member])


class Ridge(GaussianProcess):
    label, curved = "ridge regression", False
