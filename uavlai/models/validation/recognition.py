"""Recognise the rows that a model was trained on, whose in-sample fit would flatter it, and their flights.

Names alone cannot tell, since another trial may number its plots alike. So each training row leaves a
signature: a few random projections of its standardised features.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from uavlai.models.data.arrays import inverse, mean_and_spread, squared_distances

_PROJECTIONS = 8
# Distances, as shares of that between neighbouring training rows. The first allows for a rounded CSV.
_ROUNDED, _IDENTICAL = 0.02, 1e-5
# Fewer values than this can be the same in two plots by chance.
_FEWEST_VALUES = 4
_CHUNK_ROWS = 200
# A new row is about as far from its second-nearest training row as from the nearest. A table of this many
# rows, most of which are much nearer to one, is the training table coarsely rounded.
_FEWEST_ROWS, _MUCH_NEARER = 10, 0.33
# Rows that were measured again or coarsely rounded lie within this many times their median distance.
_SCATTER = 3.0
# A share of a few dozen rows seldom comes out this many times too large.
_BEYOND_CHANCE = 3.0
# One or two names say little of a flight, so the names of its whole site count as this many more rows.
_ROWS_OF_SITE = 2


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

    def find(self, X: np.ndarray, filled: np.ndarray, named: np.ndarray | None) -> np.ndarray:
        """The training row that each row is, or -1.

        `named` lists for each row the training rows that its plot and date allow, padded with -1. It is None
        if either side lacks names.
        """
        own, telling = filled @ self.projection, (np.abs(X) > 0).sum(axis=1) >= _FEWEST_VALUES
        nearest, second = self._nearest(own).T
        distance, further = (np.linalg.norm(own - self.rows[at], axis=1) for at in (nearest, second))
        identical, rounded = (distance <= self.spacing * share for share in (_IDENTICAL, _ROUNDED))
        if len(X) >= _FEWEST_ROWS and np.mean(distance < _MUCH_NEARER * further) > 0.5:
            rounded |= distance <= _SCATTER * np.median(distance[distance < _MUCH_NEARER * further])
        found = np.where(np.where(telling, rounded, identical & (named is None)), nearest, -1)
        if named is None:
            return found
        # Where plots can share their features, one under another name is new, unless most were renamed.
        if len(np.unique(self.rows, axis=0)) < len(self.rows) > 2 * (found >= 0).sum():
            found[:] = -1
        # A flight that was measured again has slightly different features. Another trial's are unrelated.
        distances = np.where(named < 0, np.inf, np.linalg.norm(own[:, None] - self.rows[named], axis=2))
        distance, named = distances.min(axis=1), named[np.arange(len(named)), distances.argmin(axis=1)]
        same_flights = 2 * (distance <= self.spacing).sum() > (named >= 0).sum()
        reach = max(self.spacing, _SCATTER * np.median(distance[named >= 0])) if same_flights else 0
        return np.where(distance <= np.maximum(reach * (found < 0), self.spacing * _IDENTICAL), named, found)

    def _nearest(self, own: np.ndarray) -> np.ndarray:
        """Each row's two nearest, by trying all: a search tree would take longer to import than this does."""
        centre = self.rows.mean(axis=0)
        rows, chunks = self.rows - centre, np.array_split(own - centre, len(own) // _CHUNK_ROWS + 1)
        return np.vstack([squared_distances(chunk, rows).argpartition(1)[:, :2] for chunk in chunks])


class Flights(NamedTuple):
    """Each row's date and site, and what the table shows of it beside the model's record.

    `files` and `site` are 1 where they are the model's, -1 where they are others, and 0 where either side
    has none. `known_plot` marks the rows that are named like a training plot.
    """

    dates: np.ndarray
    sites: np.ndarray
    files: np.ndarray
    site: np.ndarray
    known_plot: np.ndarray

    def of_training_field(self, recognised: np.ndarray, namesakes: np.ndarray, repeats: float) -> np.ndarray:
        """1 for rows that are shown to be of a training field, -1 for those of another, and else 0.

        The strongest evidence on a flight decides. `namesakes` have the plot and date of a training row. If
        they are not `recognised` as that row, they are of another field that is numbered alike. But where
        a share of the training rows `repeats` a plot and date, as further samples do, so will some new rows.
        """
        others = namesakes & ~recognised
        on_site = pd.DataFrame({"others": others, "known": self.known_plot}).groupby(self.sites)
        others_on_site, known_on_site = on_site.transform("mean").to_numpy().T
        others &= others_on_site > min(_BEYOND_CHANCE * repeats, 0.5)
        evidence = pd.DataFrame(np.column_stack([recognised, others, self.known_plot]))
        by_flight = evidence.assign(rows=1).groupby([self.dates, self.sites], dropna=False)
        same_rows, other_rows, known_plots, rows = by_flight.transform("sum").to_numpy().T
        same_plots = known_plots + _ROWS_OF_SITE * known_on_site > (rows + _ROWS_OF_SITE) / 2
        strongest_first = [self.files > 0, other_rows > same_rows, same_rows > 0, self.files < 0]
        return np.select([*strongest_first, self.site != 0, same_plots], [1, -1, 1, -1, self.site, 1])
