"""A fitted regression as plain arrays: a weighted sum of linear, kernel and tree members."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from uavlai.methods.vegetation.indices import INDICES
from uavlai.models.data.arrays import squared_distances
from uavlai.models.data.gaps import GapFiller
from uavlai.models.data.limits import UNBOUNDED
from uavlai.models.estimators.transforms import Transform, transformed
from uavlai.models.solvers.trees import Forest

Shape = Literal["matern", "gaussian"]

# A member may go this share of the training range beyond it, so that none can ruin the blend.
_MEMBER_REACH = 0.5


def similarity(squared_distance: np.ndarray, length: float, shape: Shape) -> np.ndarray:
    """With r = distance / length: exp(-r^2), or Matern 3/2, (1 + r) exp(-r)."""
    if shape == "gaussian":
        return np.exp(squared_distance * (-1 / length**2))
    r = np.sqrt(squared_distance)
    r /= length
    fall = np.exp(-r)
    r += 1
    r *= fall
    return r


@dataclass(frozen=True)
class Linear:
    slopes: np.ndarray
    intercept: float

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X @ self.slopes + self.intercept


@dataclass(frozen=True)
class Kernels:
    """A line, plus for each of `lengths` a weighted sum of similarities to `landmarks`."""

    line: Linear
    shape: Shape
    landmarks: np.ndarray
    lengths: np.ndarray
    weights: np.ndarray

    def predict(self, X: np.ndarray) -> np.ndarray:
        squares = squared_distances(X, self.landmarks)
        pairs = zip(self.lengths, self.weights, strict=True)
        return sum((similarity(squares, length, self.shape) @ w for length, w in pairs), self.line.predict(X))


@dataclass(frozen=True)
class IndexLine:
    """A linear equation in vegetation indices. `columns` holds the bands of each of `indices` in turn.

    A ratio can explode on new rows, so each index is held to `least`..`most`, and to their middle where
    it is undefined.
    """

    indices: list[str]
    columns: np.ndarray
    least: np.ndarray
    most: np.ndarray
    slopes: np.ndarray
    intercept: float

    def predict(self, X: np.ndarray) -> np.ndarray:
        values = index_values(self.indices, X[:, self.columns])
        values = np.where(np.isnan(values), (self.least + self.most) / 2, values)
        return np.clip(values, self.least, self.most) @ self.slopes + self.intercept


def index_values(indices: list[str], bands: np.ndarray) -> np.ndarray:
    """A column for each index, NaN where it is undefined. `bands` has those of each index in turn."""
    values, start = np.empty((len(bands), len(indices))), 0
    for column, index in enumerate(INDICES[name] for name in indices):
        with np.errstate(all="ignore"):
            values[:, column] = index.formula(*bands.T[start + np.arange(len(index.roles))])
        start += len(index.roles)
    return np.where(np.isfinite(values), values, np.nan)


@dataclass(frozen=True)
class IndexForest:
    """A forest on some `columns`, then on `indices` of `bands`, which are `usual` where undefined."""

    columns: np.ndarray
    indices: list[str]
    bands: np.ndarray
    usual: np.ndarray
    forest: Forest
    names: list[str]

    def predict(self, X: np.ndarray) -> np.ndarray:
        values = index_values(self.indices, X[:, self.bands])
        values = np.where(np.isnan(values), self.usual, values)
        return self.forest.predict(np.hstack([X[:, self.columns], values]))

    def ranking(self) -> list[dict[str, Any]]:
        """Each input's share of the squared error that the forest's splits removed, largest first."""
        shares = self.forest.importance
        return [{"name": self.names[at], "share": shares[at]} for at in np.argsort(-shares)]


@dataclass(frozen=True)
class OnColumns:
    """A function of some of the predictors."""

    columns: np.ndarray
    function: Linear | Forest | IndexLine

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.function.predict(X[:, self.columns])


@dataclass(frozen=True)
class Member:
    """One regression on its own transforms of the predictors. `tuned` holds the settings that were chosen."""

    name: str
    function: Linear | Kernels | Forest | IndexLine | IndexForest
    transforms: list[Transform]
    tuned: dict[str, float] = field(default_factory=dict)
    weight: float = 1.0

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.function.predict(transformed(self.transforms, X))


@dataclass(frozen=True)
class Blend:
    """Each member's prediction is held to `least`..`most` before it is weighed.

    `tuning_errors` are those on the inner folds, where they are known. They are not saved.
    """

    members: list[Member]
    least: float = -UNBOUNDED
    most: float = UNBOUNDED
    tuning_errors: np.ndarray | None = field(default=None, repr=False)

    def predict(self, X: np.ndarray) -> np.ndarray:
        parts = [m.weight * np.clip(m.predict(X), self.least, self.most) for m in self.members]
        return np.sum(parts, axis=0)

    def departures(self, X: np.ndarray) -> np.ndarray:
        """A column for each member: how far it is from the blend."""
        parts = np.column_stack([np.clip(m.predict(X), self.least, self.most) for m in self.members])
        return parts - np.average(parts, axis=1, weights=[m.weight for m in self.members])[:, None]

    def instead_of(self, predicted: np.ndarray, X: np.ndarray) -> np.ndarray:
        """The change if the blend replaces as much of another prediction as its weights sum to."""
        return self.predict(X) - sum(member.weight for member in self.members) * predicted


@dataclass(frozen=True)
class Pipeline:
    """Fill the gaps, apply `regression` (a Blend, or an Adapter), and hold the answer to `least`..`most`."""

    filler: GapFiller
    regression: Any
    least: float
    most: float

    @classmethod
    def bounded(cls, filler: GapFiller, regression: Any, y: np.ndarray, limits: tuple[float, float]) -> Self:
        """Predictions stay within the limits, and within one training range of the training range."""
        least, most = max(limits[0], y.min() - np.ptp(y)), min(limits[1], y.max() + np.ptp(y))
        return cls(filler, regression, float(least), float(most))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.clip(self.regression.predict(self.filler.fill(X)), self.least, self.most)


def constant_member(y: np.ndarray, width: int, weight: float = 1.0) -> Member:
    """Predicts the mean, whatever the `width` predictors are."""
    return Member("mean", Linear(np.zeros(width), float(y.mean())), [], {}, weight)


def member_limits(y: np.ndarray) -> tuple[float, float]:
    """How far a member of a blend may extrapolate."""
    reach = _MEMBER_REACH * float(np.ptp(y))
    least = float(y.min()) - reach
    return (max(least, 0.0) if y.min() >= 0 else least), float(y.max()) + reach
