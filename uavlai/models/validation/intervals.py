"""90 % prediction intervals from held-out errors (cross-conformal prediction, Vovk 2015)."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from uavlai.models.data.folds import independent_errors

LEVEL = 0.9
# Errors are never expected to fall below this share of their mean, however the line runs.
_FLOOR = 0.4
_MOST_WIDENING = 2.0


@dataclass(frozen=True)
class Interval:
    """Half width: max(`base` + `slope` prediction, `least`), more for rows outside the training data."""

    base: float
    slope: float
    least: float

    @classmethod
    def fit(
        cls, observed: np.ndarray, predicted: np.ndarray, novelty: np.ndarray, groups: Any = None
    ) -> Self:
        """Errors usually grow with the trait, so a line gives their size and a quantile scales it.

        The line's slope is shrunk by its own standard error, and vanishes where it could be chance.
        Errors from a few `groups` tell little of the next, which widens the interval as Student's t would.
        """
        sizes = np.abs(observed - predicted) / _widening(novelty)
        count, typical, centred = len(sizes), float(sizes.mean()), predicted - predicted.mean()
        if not typical:
            return cls(0.0, 0.0, 0.0)
        slope, squares = 0.0, float(centred @ centred)
        if squares > 1e-18 * float(predicted @ predicted) and (raw := float(centred @ sizes) / squares):
            slope = raw * max(0.0, 1 - float(sizes.var()) / squares / raw**2)
        shape = cls(typical - slope * float(predicted.mean()), slope, _FLOOR * typical)
        ratios = np.sort(sizes / shape.half_width(predicted, np.zeros(count)))
        independent = count if groups is None else independent_errors(observed - predicted, groups)
        factor = float(ratios[min(math.ceil(LEVEL * (count + 1)), count) - 1])
        return shape.times(factor * (1 + 1.5 * (1 / independent - 1 / count)))

    def times(self, factor: float) -> Self:
        return type(self)(factor * self.base, factor * self.slope, factor * self.least)

    def half_width(self, predicted: np.ndarray, novelty: np.ndarray) -> np.ndarray:
        return np.maximum(self.base + self.slope * predicted, self.least) * _widening(novelty)

    def ends(self, predicted: np.ndarray, novelty: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
        """The lower ends and the upper ends, within the trait's limits."""
        half = self.half_width(predicted, novelty)
        return np.clip([predicted - half, predicted + half], *limits)


def _widening(novelty: np.ndarray) -> np.ndarray:
    return np.clip(novelty, 1, _MOST_WIDENING)
