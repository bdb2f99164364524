"""90 % prediction intervals from held-out errors (cross-conformal prediction, Vovk 2015)."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from uavlai.models.data.folds import FEW_GROUPS, independent_errors

LEVEL = 0.9
# The half width that holds `LEVEL` of normal errors, in standard deviations.
NORMAL_QUANTILE = 1.645
# Student's t with n degrees of freedom is wider than that by about this share over n.
_STUDENT = (NORMAL_QUANTILE**2 + 1) / 4
# Errors are never expected to fall below this share of their mean, however the line runs.
_FLOOR = 0.4
# On public tables, errors on a new date, year or site are about twice those within one.
WIDENING = 2.0
# On those tables the RMSE on a new group is about this share of the trait's standard deviation. A few groups
# may agree or differ by chance, so that counts as one more group, and moves the width by at most this factor.
_USUAL_TRANSFER_ERROR, _MOST_PULL = 0.75, 1.25


@dataclass(frozen=True)
class Interval:
    """The half width is max(`base` + `slope` prediction, `least`), in the trait's unit.

    It is up to `novel` times wider outside the training data, and `new_date` times on an untested date or
    field.
    """

    base: float
    slope: float
    least: float
    novel: float = WIDENING
    new_date: float = 1.0

    @classmethod
    def fit(
        cls,
        observed: np.ndarray,
        predicted: np.ndarray,
        novelty: np.ndarray,
        groups: Any = None,
        transfer: bool = False,
    ) -> Self:
        """Errors usually grow with the trait, so a line gives their size and a quantile scales it.

        The line's slope is shrunk by its own standard error, and vanishes where it could be chance.
        With `transfer`, whole dates or sites were held out. Their errors already include the cost of being
        novel, and their tail is that of the worst of a few groups, so a normal quantile is used instead.
        """
        errors, novel = observed - predicted, 1.0 if transfer else WIDENING
        sizes = np.abs(errors) / np.clip(novelty, 1, novel)
        count, typical, centred = len(sizes), float(sizes.mean()), predicted - predicted.mean()
        if not typical:
            return cls(0.0, 0.0, 0.0, novel)
        independent = count if groups is None else independent_errors(errors, groups)
        slope, squares = 0.0, float(centred @ centred)
        if squares > 1e-18 * float(predicted @ predicted) and (raw := float(centred @ sizes) / squares):
            slope = raw * max(0.0, 1 - float(sizes.var()) / squares * count / independent / raw**2)
        shape = cls(typical - slope * float(predicted.mean()), slope, _FLOOR * typical, novel)
        ratios = np.sort(sizes / shape.half_width(predicted))
        quantile = ratios[min(math.ceil(LEVEL * (count + 1)), count) - 1]
        if transfer:
            # Two groups give a single difference, which cannot show that groups are alike.
            independent = 2 if len(set(groups)) == 2 else independent
            usual = _USUAL_TRANSFER_ERROR * observed.std() / np.sqrt(np.mean(errors**2))
            pull = np.clip(usual ** (1 / len(set(groups))), 1 / _MOST_PULL, _MOST_PULL)
            quantile = NORMAL_QUANTILE * np.sqrt(np.mean(ratios**2)) * pull
        elif groups is not None and len(set(groups)) <= FEW_GROUPS:
            # So few plots cannot show that their errors on several dates are independent.
            independent = len(set(groups))
        return shape.times(float(quantile) * (1 + _STUDENT * (1 / independent - 1 / count)))

    @property
    def is_for_transfer(self) -> bool:
        """Whether it allows for a new date or site as it stands, and so is not widened for novelty."""
        return self.novel == 1

    def times(self, factor: float) -> Self:
        return replace(self, base=factor * self.base, slope=factor * self.slope, least=factor * self.least)

    def half_width(self, predicted: np.ndarray, novelty: Any = 0, untested: Any = False) -> np.ndarray:
        widening = np.maximum(np.clip(novelty, 1, self.novel), self.new_date * np.asarray(untested))
        return np.maximum(self.base + self.slope * predicted, self.least) * widening


def interval_ends(predicted: np.ndarray, half_width: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    """The lower ends and the upper ends, within the trait's limits."""
    return np.clip([predicted - half_width, predicted + half_width], *limits)


@dataclass(frozen=True)
class Step:
    """How a model did on a new date, year or site, as its `name` says, when `count` of them were held out.

    `skill` is the share of the squared error that it saves over predicting the training mean.
    """

    name: str
    count: int
    rmse: float
    skill: float
    interval: Interval
