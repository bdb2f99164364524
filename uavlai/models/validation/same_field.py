"""Tell which rows a table shows to be of the field that a model was trained on."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from uavlai.models.validation.recognition import BEYOND_CHANCE
from uavlai.readers.tables.names import natural_order

# A run of unread plots may be another field once chance would give so long a one less often than this.
LEAST_CHANCE = 0.05
# Places are kept to within 8 m, so two that are this close may be one. Few trials are wider than the second.
_SAME_GROUND_M, OTHER_FIELD_M = 16, 200
# Fewer plots than this that occur twice on a flight are further samples, not a second field.
_FEWEST_REPEATS = 3
# The features of two sets of plots differ once chance would make them so unlike less often than this.
UNLIKE_CHANCE = 0.001
_APART, _BESIDE, _AMONG = range(3)


class Flights(NamedTuple):
    """Each row's date and site, and what the table shows of it beside the model's record.

    `files` and `site` are 1 where they are the model's, -1 where they are others, and 0 where either side has
    none. Rows of one date and site that differ in their `part` were made differently, and so may be of
    different fields. Those that are `whole` have a named site, or one flight's files. A row that is
    `repeated` has the plot, date and site of an earlier one, but other features. `place` is as from
    `places_by_name`. `plots` has the names that training rows had, else None, and `reused` marks them if they
    never recur. A row of a `new_date` is of a day on which its site gave no training rows, and one of a
    `new_year` of another season than them all. `metres` is the distance to the nearest training plot, or NaN.
    `days_early` are those before the first reading. `times` are as from `row_times`.
    """

    dates: np.ndarray
    sites: np.ndarray
    files: np.ndarray
    site: np.ndarray
    part: np.ndarray
    whole: np.ndarray
    repeated: np.ndarray
    place: np.ndarray | None
    plots: np.ndarray
    reused: np.ndarray
    new_date: np.ndarray
    new_year: np.ndarray
    metres: np.ndarray
    days_early: np.ndarray
    times: dict[str, list[str | None]]

    def apart(self, repeats: float, names_recur: bool) -> np.ndarray:
        """Those rows of a `new_date` whose name or place is of another field.

        Names tell nothing if they are given anew on each date, as those of samples are. `names_recur` says
        that the training rows' were not. `repeats` is as below.
        """
        among = ~(self.metres > OTHER_FIELD_M)
        if self.place is not None and (names_recur or (pd.notna(self.plots) & self.new_date).any()):
            among &= (self.place != _APART) | (self.metres < _SAME_GROUND_M)
        evidence = pd.DataFrame({"among": among, "repeated": self.repeated})
        by_flight = evidence.groupby([self.dates, self.sites, self.part], dropna=False)
        share_among, share_repeated = by_flight.transform("mean").to_numpy().T
        # Of two fields that are numbered alike, neither can be told to be the training field.
        stacked = share_repeated > min(BEYOND_CHANCE * repeats, 0.5)
        stacked &= by_flight["repeated"].transform("sum").to_numpy() >= _FEWEST_REPEATS
        return self.new_date & (self.site == 0) & (stacked | ~(among | (self.whole & (share_among > 0))))

    def of_training_field(
        self, recognised: np.ndarray, namesakes: np.ndarray, repeats: float, dated: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """1 for rows shown to be of a training field, -1 for another, else 0; and those in doubt or worse.

        The strongest evidence decides. `namesakes` have the plot and date of a training row. If they are not
        `recognised` as that row, they are of another field that is numbered alike, or of a table that stacks
        several. But where a share of the training rows `repeats` a plot and date, as further samples do, so
        will some new rows. `dated` says whether the training rows had dates.
        """
        others = (namesakes | self.repeated) & ~recognised
        on_site = pd.DataFrame({"others": others, "reused": self.reused}).groupby([self.sites, self.part])
        others_on_site, reused_on_site = on_site.transform("mean").to_numpy().T
        others &= others_on_site > min(BEYOND_CHANCE * repeats, 0.5)
        evidence = pd.DataFrame(np.column_stack([recognised, others, self.metres < _SAME_GROUND_M]))
        by_flight = evidence.groupby([self.dates, self.sites, self.part], dropna=False)
        same_rows, other_rows, same_ground = by_flight.transform("sum").to_numpy().T
        held = same_rows > 0
        # Another field's samples may be numbered alike, and only training rows can show that they are not.
        telling = held | ((reused_on_site == 0) & (len(set(self.sites)) == 1) & (self.place is not None))
        place = (_places(recognised) if self.place is None else self.place) * (telling & ~others)
        strongest_first = [
            (self.files > 0, 1),
            (BEYOND_CHANCE * other_rows > same_rows, -1),
            (recognised | (held & self.whole), 1),
            (~held & (self.files < 0), -1),
            (self.site != 0, self.site),
            (self.metres > OTHER_FIELD_M, np.where(same_ground > 0, self.whole, -1)),
            ((place == _AMONG) | (self.whole & (same_ground > 0)), 1),
        ]
        field = np.select(*zip(*strongest_first, strict=True))
        # With a date on one side only, the same field may have been flown on another day.
        any_day = (pd.notna(self.dates) != dated) & ~held & (self.files <= 0)
        return field, (field < 0) | ((field == 0) & (place != _BESIDE)) | any_day


def means_differ(own: np.ndarray, theirs: np.ndarray) -> bool:
    """Whether two sets of rows are too unlike to be drawn from one flight, by Hotelling's (1931) test."""
    if len(own) + len(theirs) < 3:
        return False
    values, vectors = np.linalg.eigh(sum(len(r) * np.atleast_2d(np.cov(r.T, ddof=0)) for r in (own, theirs)))
    used, count = values > 1e-9 * values.max(), len(own) + len(theirs)
    step = (own.mean(axis=0) - theirs.mean(axis=0)) @ vectors[:, used]
    between, free = len(own) * len(theirs) / count * np.sum(step**2 / values[used]), count - used.sum() - 1
    return bool(used.any() and fdtrc(used.sum(), free, between * free / used.sum()) < UNLIKE_CHANCE)


def places_by_name(names: Sequence[str | None], trained: Sequence[str | None]) -> np.ndarray | None:
    """Where each name falls in order with the `trained` ones. None if they are not numbered in series."""
    read = set(filter(None, trained))
    series = {name: re.sub(r"\d+", "0", name).casefold() for name in {*read, *filter(None, names)}}
    if 2 * len({series[name] for name in read}) > len(read):
        return None
    order = sorted(series, key=lambda name: (series[name], natural_order(name.casefold()), name))
    places = dict(zip(order, _places(np.array([name in read for name in order])), strict=True))
    return np.array([places.get(name or "", _APART) for name in names])


def _places(read: np.ndarray) -> np.ndarray:
    """Whether each of a line of plots is among those `read`, just before or after them all, or apart.

    Plots that are read at random leave runs of unread ones, whose lengths follow a geometric distribution.
    """
    at = np.flatnonzero(read)
    if len(at) < 2:
        return np.where(read, _AMONG, _APART)
    run, share = np.cumsum(read), (len(at) - 1) / (at[-1] - at[0] + 1)
    chance = (1 - share) ** np.bincount(run, ~read)[run]
    inner = (run > 0) & (run < len(at))
    # Each of the inner runs has its own chance to be long.
    among = read | (inner & (chance > LEAST_CHANCE / len(at)))
    return np.select([among, chance > LEAST_CHANCE], [_AMONG, _BESIDE], _APART)
