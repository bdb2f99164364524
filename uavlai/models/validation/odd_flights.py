"""Find training flights whose readings the other flights contradict, as when they are in another unit.

Each flight, date, site and year is predicted from the rest. A unit multiplies, so logarithms are compared.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from uavlai.models.data.dataset import Dataset, group_codes
from uavlai.models.estimators.functions import Kernels
from uavlai.models.validation.late_stage import continues_rise, is_canopy
from uavlai.models.validation.odd_readings import odd_readings
from uavlai.models.validation.other_flights import Miss, Process, times_of, where
from uavlai.models.validation.scores import LITTLE_SKILL_R2, scores
from uavlai.models.validation.slips import by_a_factor

# Added before the logarithm, as a share of the median reading, so that 0 can be compared too.
_FLOOR = 0.1
# Standard deviations by which the mean of the logarithms must be missed.
_BEYOND_CHANCE = 2.5
# The quantiles between which readings are many enough to predict from.
_USUAL = (0.1, 0.9)
_FEWEST_READINGS = 5
# Masks read under this cover on bare soil, as a fraction. A trait follows cover from this correlation on.
_BARE_COVER, _FOLLOWS = 0.1, 0.7
# With this many rows the check takes about half a second.
_MOST_ROWS = 600
# A prediction leans on readings that change it by this factor, which is about the usual error.
_LEANING = 1.2


@dataclass(frozen=True)
class OddFlights:
    """The training `rows` that are in doubt. Their `pull` on a prediction is the logarithm of a factor.

    There is no `pull` if the other rows are too few to say which side is right.
    """

    rows: np.ndarray
    pull: Kernels | None

    def lean_on(self, Z: np.ndarray) -> np.ndarray:
        """Which predictions depend on those rows. `Z` are features as the `Domain` transforms them."""
        return np.abs(self.pull.predict(Z)) > np.log(_LEANING) if self.pull else np.ones(len(Z), bool)


def odd_flights(data: Dataset, Z: np.ndarray, held_out: pd.DataFrame) -> OddFlights | None:
    """The readings of an amount that are a factor from what the rest predict. Warnings name them.

    The worst part is set aside and the rest are judged again, since it makes sound ones look odd too.
    """
    if data.y.min() < 0:
        return None
    floor = _FLOOR * np.median(data.y[data.y > 0])
    # Every flight keeps its share of a large table, however few readings it has.
    shuffled = pd.Series(data.flights).sample(frac=1, random_state=data.procedure.seed)
    kept = shuffled.groupby(shuffled).cumcount().nsmallest(_MOST_ROWS).index.to_numpy()
    parts, odd = list(_parts(data)), np.zeros(len(Z), bool)
    # A model without skill cannot say what a reading should have been.
    if scores(held_out["observed"], held_out["predicted"])["r2"] >= LITTLE_SKILL_R2:
        odd = odd_readings(data, Z, kept, held_out, floor)
    while (
        parts
        and 2 * odd.sum() < len(odd)
        and (found := list(_contradicted(data, Z, kept[~odd[kept]], parts, floor)))
    ):
        if harvests := [part for _, part, miss in found if _has_grown(data, part, ~odd, miss)]:
            # It is sound, but would make the flights that look like it seem to be read too low.
            kept = kept[~harvests[0][kept]]
            continue
        _, worst, miss = max(found, key=lambda each: each[0])
        data.warn(
            f"The {worst.sum()} readings of '{data.target}' {where(data, worst)} average {miss.read:.3g}, "
            f"which the other flights contradict: they predict about {max(miss.predicted, 0):.2g} for such "
            "plots. Check for another unit, or for 0 in place of an empty cell. Predictions that depend on "
            "them are flagged doubtful_readings."
        )
        odd |= worst
    if not odd.any():
        return None
    if len(set(data.flights[~odd])) < 2 or 2 * odd.sum() >= len(odd):
        return OddFlights(np.flatnonzero(odd), None)
    pull = Process(data, Z, kept).without(np.log1p(data.y[kept] / floor), np.flatnonzero(odd[kept])).pull
    return OddFlights(np.flatnonzero(odd), pull)


def _contradicted(
    data: Dataset, Z: np.ndarray, kept: np.ndarray, parts: list[np.ndarray], floor: float
) -> Iterator[tuple[float, np.ndarray, Miss]]:
    """The parts that the rest of the rows `kept` contradict, with the deviations and the miss."""
    process, y = Process(data, Z, kept), data.y[kept]
    covers = data.X.filter(regex="(?i)_cover$").iloc[kept]
    for part in parts:
        rows, others = np.flatnonzero(part[kept]), y[~part[kept]]
        if not (len(rows) and len(set(others)) > 1):
            continue
        miss = process.without(np.log1p(y / floor), rows).miss
        far = miss.deviations > _BEYOND_CHANCE and by_a_factor(*floor * np.expm1(miss[:2]))
        blank = not y[rows].any() and _shows_a_crop(covers, y, part[kept])
        # Two sites cannot show how far sites usually differ, so their readings must themselves be far apart.
        if len(set(data.flights[kept])) == len(set(data.sites[kept])) == 2:
            far = far and by_a_factor(y[rows].mean(), others.mean())
        if far or blank:
            plain = process.without(y, rows).miss
            if blank or _is_far_as_read(plain, others):
                yield miss.deviations, part, plain


def _has_grown(data: Dataset, part: np.ndarray, sound: np.ndarray, miss: Miss) -> bool:
    """Whether the part is a late harvest. Biomass grows on under a closed canopy, and leaf area does not."""
    if miss.read < miss.predicted or is_canopy(data.target):
        return False
    return continues_rise(times_of(data).assign(site=data.sites, observed=data.y)[sound], part[sound])


def _shows_a_crop(covers: pd.DataFrame, y: np.ndarray, part: np.ndarray) -> bool:
    """Whether every sensor saw leaves on these rows, and the trait follows cover on the others."""
    others = covers[~part].loc[:, lambda own: own.std() > 0]
    follows = others.corrwith(pd.Series(y[~part], others.index)) > _FOLLOWS
    return bool(follows.any() and covers[part].median().min() > _BARE_COVER)


def _is_far_as_read(miss: Miss, others: np.ndarray) -> bool:
    """Whether readings are missed in their own unit too, and by more than the prediction extrapolates.

    A logarithm alone would doubt bare soil, to which no model of a grown crop comes down.
    """
    beyond = abs(miss.predicted - np.clip(miss.predicted, *np.quantile(others, _USUAL)))
    far = miss.deviations > 1 and abs(miss.read - miss.predicted) > beyond
    return bool(far and by_a_factor(miss.read, miss.predicted))


def _parts(data: Dataset) -> Iterator[np.ndarray]:
    """The rows of each flight, date, site and year, which may each have been noted on a sheet of its own.

    The larger side of a table sets its unit, so no part is more than half of it.
    """
    dates, seen = pd.Series(data.labels("date"), dtype=object), set()
    for labels in (data.flights, dates, data.sites, dates.str[:4]):
        codes = group_codes(pd.Series(labels))
        for code in range(codes.max() + 1):
            part = codes == code
            if _FEWEST_READINGS <= part.sum() <= len(part) / 2 and part.tobytes() not in seen:
                seen.add(part.tobytes())
                yield part
