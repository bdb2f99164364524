"""Recognise the rows that a model was trained on, whose in-sample fit would flatter it.

Names alone cannot tell, since another trial may number its plots alike. So each training row leaves a
signature: a few random projections of its standardised features.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from uavlai.models.data.arrays import inverse, mean_and_spread, squared_distances
from uavlai.models.data.folds import subsample

_PROJECTIONS = 8
# Distances, as shares of that between neighbouring training rows. The first allows for a saved CSV.
_SAVED, _IDENTICAL = 0.02, 1e-5
# Fewer values than this can be the same in two plots by chance.
_FEWEST_VALUES = 4
_CHUNK_ROWS = 200
# Rounding moves 999 signatures in 1,000 by fewer of its standard deviations (chi with 8 degrees of freedom).
_ROUNDING_REACH = 5.1
# Rounded rows cannot be told apart once this share of the training rows lies within that reach of another.
_MOST_CONFUSED = 0.1
_MOST_DECIMALS = 5
# Features with this step or a finer one are never identical by chance, unless training rows are too.
_FINE_STEP = 1e-4
# What befell none of n training rows may still befall this many in n (Hanley and Lippman-Hand 1983).
_RULE_OF_THREE = 3
# A new row is about as far from its second-nearest training row as from the nearest. A table of this many
# rows, most of which are much nearer to one, is the training table measured again.
_FEWEST_ROWS, _MUCH_NEARER = 10, 0.33
# Rows that were measured again lie within this many times their median distance.
_SCATTER = 3.0
# A share of a few dozen rows seldom comes out this many times too large.
BEYOND_CHANCE = 3.0


@dataclass(frozen=True)
class Signatures:
    """`rows` is the training rows' features times `projection`. The model was `fitted` to some or all."""

    projection: np.ndarray
    rows: np.ndarray
    spacing: float
    fitted: np.ndarray

    @classmethod
    def fit(cls, filled: np.ndarray, fitted: np.ndarray) -> Self:
        from scipy.spatial import KDTree

        directions = np.random.default_rng(0).normal(size=(filled.shape[1], _PROJECTIONS))
        projection = directions * inverse(mean_and_spread(filled)[1])[:, None]
        distinct = np.unique(filled @ projection, axis=0)
        nearest = KDTree(distinct).query(distinct, [min(2, len(distinct))])[0]
        return cls(projection, filled @ projection, float(np.median(nearest)), fitted)

    def find(
        self,
        X: np.ndarray,
        own: np.ndarray,
        named: np.ndarray | None,
        probe: np.ndarray,
        dates: list[str | None],
    ) -> np.ndarray:
        """The training row that each row is, or -1. `own` are the rows' signatures.

        `named` lists for each row the training rows that its plot and date allow, padded with -1. It is None
        if either side lacks names. `probe` holds some training rows, which show how they were rounded,
        and `dates` are those of them all.
        """
        telling = ((X > 0) | (X < 0)).sum(axis=1) >= _FEWEST_VALUES
        (nearest, _), (distance, further) = _two_nearest(own, self.rows)
        identical, saved = (distance <= self.spacing * share for share in (_IDENTICAL, _SAVED))
        steps = _rounding_steps(X)
        rounded = np.where(
            saved, nearest, self._before_rounding(own, steps * (steps > _rounding_steps(probe)))
        )
        much_nearer = distance < _MUCH_NEARER * further
        if len(X) >= _FEWEST_ROWS and much_nearer.mean() > 0.5 > np.mean(rounded >= 0):
            rounded = np.where(distance <= _SCATTER * np.median(distance[much_nearer]), nearest, -1)
        found = np.where(telling, rounded, np.where(identical & (named is None), nearest, -1))
        exact = identical & (steps.min() <= _FINE_STEP)
        found[self._by_chance(found, exact, named is not None)] = -1
        if named is None:
            return found
        # A flight that was measured again has slightly different features. Another trial's are unrelated.
        distances = np.where(named < 0, np.inf, np.linalg.norm(own[:, None] - self.rows[named], axis=2))
        distance, named = distances.min(axis=1), named[np.arange(len(named)), distances.argmin(axis=1)]
        found = np.where(distance <= self.spacing * _IDENTICAL, named, found)
        # A training row that is there under its own name is not another plot as well.
        found[(found != named) & np.isin(found, found[found == named]) & ~exact] = -1
        # A second row with the name of one that was found is judged with its like: they may be another field.
        reach, second = np.zeros(len(own)), (found < 0) & np.isin(named, found)
        for rows in (second & (named >= 0), ~second & (named >= 0)):
            if 2 * (distance[rows] <= self.spacing).sum() > rows.sum():
                reach[rows] = max(self.spacing, _SCATTER * np.median(distance[rows]))
        found = np.where((found < 0) & (distance <= reach), named, found)
        # Coarse features make a few of another field's plots the same as their namesakes.
        matched = pd.Series(found >= 0)[named >= 0].groupby(named[named >= 0]).any()
        share = matched.groupby(np.array(dates, object)[matched.index], dropna=False).transform("mean")
        return np.where((share.reindex(named).to_numpy() < 0.5) & ~exact, -1, found)

    def _by_chance(self, found: np.ndarray, exact: np.ndarray, named: bool) -> np.ndarray:
        """The rows whose likeness to the training row `found` may be chance.

        Where training rows share their features, so do some new rows. Under another name they are new,
        and without names if they are no commoner than that. Nor do a few rows count that are not `exact`.
        """
        if len(set(found[found >= 0])) >= len(np.unique(self.rows, axis=0)) / 2:
            return np.zeros(len(found), bool)
        twins = pd.DataFrame(self.rows).duplicated(keep=False).mean()
        rate = max(twins, _RULE_OF_THREE / len(self.rows))
        few = np.mean(found >= 0) < min(BEYOND_CHANCE * rate, 0.5)
        return np.full(len(found), few or named) if twins else few & ~exact

    def on_own_date(self, found: np.ndarray, dates: np.ndarray, theirs: list[str | None]) -> np.ndarray:
        """Of the training rows with the same features as the one `found`, that of the row's own date.

        A row of another date is only a lookalike, if the table also holds the training row on its own date.
        """
        kind = np.unique(self.rows, axis=0, return_inverse=True)[1]
        rows = {key: row for row, key in enumerate(zip(kind, theirs, strict=True))}
        own = [rows.get(key, at) for at, key in zip(found, zip(kind[found], dates, strict=True), strict=True)]
        found = np.where(found < 0, found, own)
        on_date = np.array(theirs, object)[found] == dates
        return np.where(~on_date & np.isin(found, found[on_date]), -1, found)

    def _before_rounding(self, own: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The training row from which rounding could have made each signature, or -1.

        Rounding to a step adds an error of variance step² / 12, and distances are taken in those units.
        """
        errors, least = (
            self.projection * steps[:, None] / np.sqrt(12),
            self.spacing * _SAVED / _ROUNDING_REACH,
        )
        if not np.linalg.norm(errors) > least > 0:
            return np.full(len(own), -1)
        values, vectors = np.linalg.eigh(errors.T @ errors)
        whiten = vectors / np.sqrt(values.clip(0) + least**2)
        distinct = np.unique(self.rows, axis=0) @ whiten
        neighbours = _two_nearest(distinct[subsample(len(distinct), _CHUNK_ROWS)], distinct)[1][1]
        (nearest, _), (distance, _) = _two_nearest(own @ whiten, self.rows @ whiten)
        near, confused = distance < _ROUNDING_REACH, np.mean(neighbours < _ROUNDING_REACH)
        return np.where(near & (confused < min(near.mean() / BEYOND_CHANCE, _MOST_CONFUSED)), nearest, -1)


def _two_nearest(own: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions and distances of each row's two nearest. A search tree would be slower to import."""
    centre = rows.mean(axis=0)
    chunks, centred = np.array_split(own - centre, len(own) // _CHUNK_ROWS + 1), rows - centre
    at = np.vstack([squared_distances(chunk, centred).argpartition(1)[:, :2] for chunk in chunks]).T
    return at, np.linalg.norm(own - rows[at], axis=2)


def _rounding_steps(X: np.ndarray) -> np.ndarray:
    """The decimal step to which each column has been rounded, or 0."""
    rows, steps = np.nan_to_num(X[subsample(len(X), _CHUNK_ROWS)]), np.zeros(X.shape[1])
    for step in 10.0 ** np.arange(-_MOST_DECIMALS, 1):
        # The tolerance allows for single precision.
        whole = np.abs(rows / step - np.round(rows / step)) < 1e-3
        steps[whole.all(axis=0) & rows.any(axis=0)] = step
    return steps
