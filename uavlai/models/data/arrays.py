"""Small operations on tables of numbers."""

import numpy as np

# No step of a prediction is wider than this, which bounds the memory that a model file can ask for.
MOST_COLUMNS = 10_000
# Larger values cannot be measurements, and would overflow.
_LARGEST = 1e30


def plausible(X: np.ndarray) -> np.ndarray:
    """Values with infinities and raster fill values such as -3.4e38 made NaN."""
    return np.where(np.abs(X) < _LARGEST, X, np.nan)


def mean_and_spread(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, ignoring NaN. A constant column's spread is exactly 0."""
    known = ~np.isnan(X)
    count = np.maximum(known.sum(axis=0), 1)
    mean = X.sum(axis=0, where=known) / count
    spread = np.sqrt(((X - mean) ** 2).sum(axis=0, where=known) / count)
    return mean, np.where(spread > 1e-9 * np.abs(mean), spread, 0.0)


def inverse(spread: np.ndarray) -> np.ndarray:
    """1 / spread, and 0 for a constant column, from which nothing can be learnt."""
    return np.divide(1.0, spread, out=np.zeros_like(spread), where=spread > 0)


def standardise(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Columns with mean 0 and deviation 1, the means and the scales. A constant column becomes exactly 0."""
    values = np.asarray(values, dtype=np.float64)
    mean, deviation = values.mean(axis=0), values.std(axis=0)
    varies = deviation > 1e-12 * np.abs(mean)
    scale = np.where(varies, deviation, 1.0)
    return np.ascontiguousarray((values - mean) / scale * varies), mean, scale


def squared_distances(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Between each row of A and each row of B."""
    squares = A @ (-2 * B).T
    squares += np.vecdot(A, A)[:, None]
    squares += np.vecdot(B, B)
    return np.maximum(squares, 0, out=squares)
