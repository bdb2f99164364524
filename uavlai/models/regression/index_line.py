"""A linear equation in vegetation indices, as plain arrays that a model file can hold."""

from dataclasses import dataclass

import numpy as np

from uavlai.methods.vegetation.indices import INDICES
from uavlai.models.arrays import Positions, Vector, require


@dataclass(frozen=True)
class IndexLine:
    """`columns` holds the bands of each of `indices` in turn.

    A ratio can explode on new rows, so each index is held to `least`..`most`, and to their middle where
    it is undefined.
    """

    indices: list[str]
    columns: Positions
    least: Vector
    most: Vector
    slopes: Vector
    intercept: float

    def predict(self, X: np.ndarray) -> np.ndarray:
        bands = iter(X[:, self.columns].T)
        with np.errstate(all="ignore"):
            values = np.column_stack(
                [INDICES[name].formula(*(next(bands) for _ in INDICES[name].roles)) for name in self.indices]
            )
        values = np.where(np.isnan(values), (self.least + self.most) / 2, values)
        return np.clip(values, self.least, self.most) @ self.slopes + self.intercept

    def check(self, width: int) -> None:
        require(0 < len(self.indices) <= len(INDICES) and set(self.indices) <= set(INDICES), "indices")
        require(len(self.columns) == sum(len(INDICES[name].roles) for name in self.indices), "indices")
        require(self.columns.min() >= 0 and self.columns.max() < width, "indices")
        require(all(len(v) == len(self.indices) for v in (self.least, self.most, self.slopes)), "indices")
