"""Ridge regression and Gaussian processes, averaged over their settings by held-out error.

With A = (K + noise I)^-1, the errors on a held-out fold f are A_ff^-1 (A y)_f (An, Liu and Venkatesh 2007).
One eigendecomposition of K therefore gives them for every fold and every noise level, without refitting.
"""

from itertools import product

import numpy as np
from scipy.linalg import solve_triangular

from uavlai.models.data.arrays import squared_distances
from uavlai.models.data.folds import Fold, error_weights, held_out_errors, subsample
from uavlai.models.estimators.base import TrainingSet
from uavlai.models.estimators.functions import Kernels, Linear, Member, member_limits, similarity
from uavlai.models.estimators.transforms import Transform, transformed

# In units of the spread of the rows. Ridge is a Gaussian process without a curved part.
LENGTHS = (0.6, 1.8, 5.4)
_STRAIGHT = 0.0
_NOISES = 10.0 ** np.arange(-6, 2.1, 0.5)
# Prior variances, as multiples of that of a straight line.
_INTERCEPT, _TREND = 10.0, 0.3
_GROUP_OFFSETS, _FLIGHT_OFFSETS = (0.0, 1.0), (0.1, 1.0)
# Beyond this many rows the kernel is spanned by a sample of them (Nystrom), and costs grow linearly.
MOST_LANDMARKS = 1000
_CHUNK_ROWS = 2000
# Noise levels with less than this share of the best one's weight are dropped.
_LEAST_SHARE = 0.001
# One eigendecomposition serves every noise level, and takes as long as this many linear solves.
_SOLVES_PER_EIGH = 7
_CURVE_LANDMARKS, _CURVE_NOISE = 60, 10.0


def fit_gaussian_process(
    name: str, transforms: list[Transform], training: TrainingSet, curved: bool
) -> tuple[Member, np.ndarray]:
    """The member, and its held-out errors on the tuning rows.

    Where the groups are a few dates or trials, half the candidates give each its own offset, as a mixed
    model would, so that a day's light or soil is not mistaken for the trait.
    """
    variances = _GROUP_OFFSETS if training.few_groups else [0.0]
    kinds = list(product(LENGTHS if curved else [_STRAIGHT], variances))
    member, errors, _ = _fit(name, transforms, training, kinds, training.group)
    return member, errors


def with_flight_offsets(
    member: Member, training: TrainingSet, flight: np.ndarray
) -> tuple[Member, np.ndarray, np.ndarray]:
    """One of these members fitted again at its own length, its errors, and each numbered flight's offset."""
    kinds = list(product([member.tuned.get("length", _STRAIGHT)], _FLIGHT_OFFSETS))
    return _fit(member.name, member.transforms, training, kinds, flight)


def _fit(
    name: str,
    transforms: list[Transform],
    training: TrainingSet,
    kinds: list[tuple[float, float]],
    group: np.ndarray,
) -> tuple[Member, np.ndarray, np.ndarray]:
    """The member, its held-out errors and the groups' offsets. A kind is a length and their variance."""
    Z, tuning = transformed(transforms, training.X), training.tuning
    rows, own = Z[training.tuning_rows], group[training.tuning_rows]
    kernels = (_covariance(rows, rows, length) + offset * (own[:, None] == own) for length, offset in kinds)
    held_out = np.vstack([_held_out(K, tuning.y, tuning.folds) for K in kernels])
    errors = np.clip(held_out, *member_limits(tuning.y)) - tuning.y
    weights = error_weights(errors, tuning.group).reshape(len(kinds), -1)
    by_kind = weights.sum(axis=1)
    weights[by_kind < 0.1 * by_kind.max()] = 0
    weights /= weights.sum()

    landmarks = Z[subsample(len(Z), MOST_LANDMARKS, training.seed)]
    duals: dict[float, np.ndarray] = {}
    offsets = np.zeros(group.max() + 1)
    for (length, offset), shares in zip(kinds, weights, strict=True):
        if shares.any():
            design = np.sqrt(offset) * (group[:, None] == np.arange(len(offsets) if offset else 0))
            dual, effects = _dual(Z, training.y, landmarks, length, design, shares)
            duals[length] = duals.get(length, 0) + dual
            offsets[: len(effects)] += np.sqrt(offset) * effects
    tuned = {"noise": float(np.exp(weights.sum(axis=0) @ np.log(_NOISES)))}
    if _STRAIGHT not in duals:
        tuned["length"] = float(np.exp(weights.sum(axis=1) @ np.log([length for length, _ in kinds])))
    function = _function(duals, landmarks, training.y.mean())
    return Member(name, function, transforms, tuned), weights.ravel() @ errors, offsets


def smooth_curve(Z: np.ndarray, training: TrainingSet) -> Linear | Kernels:
    """A stiff Gaussian process in a few columns, with nothing tuned."""
    landmarks, length = Z[subsample(len(Z), _CURVE_LANDMARKS, training.seed)], LENGTHS[1]
    dual, _ = _dual(Z, training.y, landmarks, length, Z[:, :0], np.isclose(_NOISES, _CURVE_NOISE))
    return _function({length: dual}, landmarks, training.y.mean())


def _function(duals: dict[float, np.ndarray], landmarks: np.ndarray, mean: float) -> Linear | Kernels:
    """From the landmarks' weights at each length."""
    lengths, weights = np.array(list(duals)), np.array(list(duals.values()))
    slopes, intercept = weights.sum(axis=0) @ landmarks, float(mean + _INTERCEPT * weights.sum())
    if _STRAIGHT in duals:
        return Linear(slopes, intercept)
    line = Linear(slopes * _TREND, intercept)
    return Kernels(line, "matern", landmarks, lengths, weights * lengths[:, None] ** 2)


def _covariance(A: np.ndarray, B: np.ndarray, length: float) -> np.ndarray:
    """Scaled by length^2, so that a given noise smooths about as much at every length."""
    if length == _STRAIGHT:
        return A @ B.T + _INTERCEPT
    return length**2 * similarity(squared_distances(A, B), length, "matern") + _TREND * A @ B.T + _INTERCEPT


def _held_out(K: np.ndarray, y: np.ndarray, folds: list[Fold]) -> np.ndarray:
    """Held-out predictions, one row per noise level."""
    values, vectors = np.linalg.eigh(K)
    shrink = 1 / (np.maximum(values, 0) + _NOISES[:, None])
    duals = (shrink * ((y - y.mean()) @ vectors)) @ vectors.T

    def predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        parts = vectors[test] * np.sqrt(shrink)[:, None]
        return y[test] - np.linalg.solve(parts @ parts.mT, duals[:, test, None])[..., 0]

    return y + held_out_errors(predict, y, folds)


def _dual(
    Z: np.ndarray,
    y: np.ndarray,
    landmarks: np.ndarray,
    length: float,
    offsets: np.ndarray,
    shares: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The weights of the landmarks and of the columns of `offsets`, summed over noise levels by `shares`."""
    K, centred = _covariance(landmarks, landmarks, length), y - y.mean()
    if len(landmarks) == len(Z):
        dual = _solve_over_noises(K + offsets @ offsets.T, centred, shares)
        return dual, dual @ offsets
    root = np.linalg.cholesky(K + 1e-10 * K.diagonal().max() * np.eye(len(K)))
    whiten = solve_triangular(root, np.eye(len(K)), lower=True).T
    size = len(K) + offsets.shape[1]
    gram, moments = np.zeros((size, size)), np.zeros(size)
    for start in range(0, len(Z), _CHUNK_ROWS):
        rows = slice(start, start + _CHUNK_ROWS)
        features = np.hstack([_covariance(Z[rows], landmarks, length) @ whiten, offsets[rows]])
        gram += features.T @ features
        moments += centred[rows] @ features
    weights = _solve_over_noises(gram, moments, shares)
    return whiten @ weights[: len(K)], weights[len(K) :]


def _solve_over_noises(A: np.ndarray, b: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The sum over noise levels of share (A + noise I)^-1 b. Many rows leave only a few levels a share."""
    levels = np.flatnonzero(shares > _LEAST_SHARE * shares.max())
    if len(levels) > _SOLVES_PER_EIGH:
        values, vectors = np.linalg.eigh(A)
        return vectors @ (shares @ (1 / (np.maximum(values, 0) + _NOISES[:, None])) * (b @ vectors))
    answers = [np.linalg.solve(A + _NOISES[level] * np.eye(len(A)), b) for level in levels]
    return shares.sum() * np.average(answers, axis=0, weights=shares[levels])
