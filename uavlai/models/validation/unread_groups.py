"""Plots of a treatment, cultivar or block in which no plot was read.

Held-out plots had their like among the training plots, so their errors say too little of these.
"""

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from uavlai.models.data.dataset import YEARS, Dataset, genotype_columns, group_codes
from uavlai.models.data.folds import FEW_GROUPS
from uavlai.models.data.season_time import AGE, FIRST_FLOWN, season_numbers
from uavlai.models.validation.intervals import WIDENING
from uavlai.models.validation.same_field import LEAST_CHANCE, means_differ
from uavlai.readers.tables.ids import as_ids
from uavlai.readers.tables.names import loose
from uavlai.readers.tables.truth import PLACES, TIMES

# How columns are named, without their spaces and signs. Treatments change the plants, and blocks are ground.
_TREATMENT = re.compile(
    "treat|trt|irrig|water|drought|stress|fert|nitrogen|^n(rate|level)?$|dose|cide$|tillage|management"
    "|density|crop|species|cultivar|variety|geno|hybrid|germplasm|entry|accession"
)
_BLOCK = re.compile("(.*block|bloc|blk|rep|replicate|replication|row|col|column|range|pass|strip)(no|id)?")
_NO_FACTORS = {*PLACES, *TIMES, *map(loose, (AGE, FIRST_FLOWN, "date", "plot_id", "sown"))}
_NO_FACTORS |= {"intraining", "outsidetraining"}


class Design(NamedTuple):
    """A table's `levels_of` the model's factors, by name, and a number for each row's plot."""

    levels: dict[str, pd.Series]
    plots: np.ndarray


@dataclass(frozen=True)
class Factor:
    """A column that divides the trial, with the number of `plots` that were read at each of its levels.

    At another level the variance of the errors is greater by the share `added`. The levels of a `local` one
    differ between sites or years, so the test of a new site or year covers new levels. The training
    table itself had treatments that were `passed_over`. `levels` has each reading's, for a treatment.
    """

    name: str
    plots: dict[str, int]
    added: float = 0.0
    local: bool = False
    passed_over: list[str] = field(default_factory=list)
    levels: list[str | None] | None = None

    @classmethod
    def of(cls, name: str, levels: pd.Series, plots: np.ndarray) -> Self:
        """From the level and the plot of each reading."""
        counts = pd.Series(plots).groupby(levels.to_numpy()).nunique()
        own = [None if pd.isna(level) else level for level in levels] if is_treatment(name, levels) else None
        return cls(name, {str(level): int(count) for level, count in counts.items()}, levels=own)

    @property
    def is_block(self) -> bool:
        return bool(_BLOCK.fullmatch(loose(self.name)))

    @property
    def is_tested(self) -> bool:
        """Whether the wider interval can be trusted. A few treatments say nothing of the next."""
        return self.is_block or len(self.plots) >= FEW_GROUPS

    def missed(
        self, levels: pd.Series, plots: np.ndarray, known: Collection[str] = (), tries: int = 1
    ) -> dict[str, np.ndarray]:
        """The rows of each level that has no reading, unless the held-out plots cover that case.

        A level that is `known` from other flights' readings counts only if it was not missed by chance, of
        which each of several flights has its own: they are the `tries`.
        """
        count, by_level = sum(self.plots.values()), levels.groupby(levels).indices
        unread = {str(level): rows for level, rows in by_level.items() if level not in self.plots}
        sizes = {level: len(set(plots[rows])) for level, rows in unread.items()}
        total = max(len(set(plots)), count + sum(sizes.values()))

        def by_chance(size: int, number: int) -> bool:
            """Whether random readings might miss any `number` of levels with so many plots in all."""
            ways = math.log(tries * math.comb(len(self.plots) + number, number))
            return not count or ways + count * math.log1p(-size / total) >= math.log(LEAST_CHANCE)

        avoided = not by_chance(sum(sizes.values()), len(sizes))
        # A plot that was alone in its level was itself held out as one of an unread level.
        covered = 1 in self.plots.values()
        return {
            level: rows
            for level, rows in unread.items()
            if avoided or not (by_chance(sizes[level], 1) and (covered or level in known))
        }

    def unread(
        self,
        levels: pd.Series,
        plots: np.ndarray,
        marks: np.ndarray,
        read: np.ndarray,
        known: Collection[str] = (),
    ) -> np.ndarray:
        """Which rows are of a level that was `missed`. `marks` and `read` are as from `about_flights`.

        A column whose name does not tell what it is counts only where the features show that it matters.
        """
        found = np.zeros(len(levels), bool)
        for rows in self.missed(levels, plots, known).values():
            by_plot = pd.DataFrame(marks[rows]).groupby(plots[rows]).mean().dropna().to_numpy()
            found[rows] = _is_named(self.name) or (len(by_plot) > 0 and means_differ(by_plot, read))
        return found

    def unread_on_flights(
        self, levels: pd.Series, plots: np.ndarray, flights: pd.DataFrame, keys: pd.DataFrame
    ) -> np.ndarray:
        """The rows of a treatment that their flight's readings passed over, though other flights' did not.

        `flights` has the rows' dates and sites, and `keys` those of the readings.
        """
        found = np.zeros(len(flights), bool)
        if self.levels is None or not _is_named(self.name):
            return found
        theirs, by_flight = pd.Series(self.levels), flights.groupby(["date", "site"]).indices
        readings = keys.groupby(["date", "site"]).indices
        for flight, read in readings.items():
            if (rows := by_flight.get(flight)) is not None:
                own = self.of(self.name, theirs.iloc[read], read)
                missed = own.missed(levels.iloc[rows], plots[rows], self.plots, len(readings))
                for level, at in missed.items():
                    found[rows[at]] = level in self.plots
        return found


def added_share(factors: list[Factor], unread: dict[str, np.ndarray]) -> np.ndarray:
    """The further error of rows at `unread` levels, as a share of the usual one. Their squares add up.

    Blocks, rows and treatments may divide the plots alike, so only the largest counts.
    """
    shares = (factor.added * unread[factor.name] for factor in factors if factor.name in unread)
    return np.sqrt(reduce(np.maximum, shares, np.zeros(1)))


def _is_named(column: str) -> bool:
    """Whether its name tells that a column is one of blocks, treatments or genotypes."""
    return bool(_BLOCK.fullmatch(loose(column)) or _TREATMENT.search(loose(column)))


def levels_of(column: pd.Series) -> pd.Series:
    """A column's cells as text, so that 1 and 1.0, or Dry and dry, are one level."""
    return as_ids(column).str.casefold().reset_index(drop=True)


def about_flights(
    marks: np.ndarray, dates: np.ndarray, signatures: np.ndarray, keys: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """Rows' signatures less their date's mean in training, or NaN; and the same for each training plot."""
    theirs, days = pd.DataFrame(signatures), keys["date"].fillna("")
    means = theirs.groupby(days).mean()
    plots = keys["plot"].fillna(pd.Series(keys.index.astype(str)))
    read = (theirs - means.loc[days].to_numpy()).groupby([plots, keys["site"]]).mean()
    return marks - means.reindex(pd.Series(dates).fillna("")).to_numpy(), read.to_numpy()


def dividing_columns(rows: pd.DataFrame, plots: np.ndarray, skipped: list[str]) -> dict[str, pd.Series]:
    """The `levels_of` the columns that give each plot one level, which it shares with others."""
    found, others, half = {}, {*_NO_FACTORS, *map(loose, skipped)}, len(set(plots)) // 2
    genotypes = genotype_columns(rows)
    for name, column in rows.items():
        if loose(name) in others or str(name).startswith("qc_") or column.dtype.kind not in "iufOb":
            continue
        count = (column.dropna().astype(str) if column.dtype.kind == "O" else column).nunique()
        if name not in genotypes and count > (half if _is_named(name) else min(half, FEW_GROUPS)):
            continue
        levels = levels_of(column)
        # The controls' cells may have been left empty.
        if levels.isna().all() and _TREATMENT.search(loose(name)):
            levels = pd.Series("", levels.index)
        if levels.groupby(plots).nunique().max() == 1:
            found[str(name)] = levels
    return found


def is_treatment(name: str, levels: pd.Series) -> bool:
    """Whether a dividing column has a few levels that are no blocks, so that each may have its own bias."""
    return 1 < levels.nunique() <= FEW_GROUPS and not _BLOCK.fullmatch(loose(name))


def factors_of(data: Dataset, held_out: pd.DataFrame) -> Iterator[Factor]:
    """The columns that divide the training plots. The folds' own needs none."""
    rows, years = data.rows, [name for name in data.rows if loose(name) in YEARS]
    seasons = season_numbers(data.labels("date")).to_numpy()
    trials = rows.groupby([data.sites, seasons, *years], dropna=False).ngroup().to_numpy()
    plots = pd.Series(trials).groupby([trials, rows.index if data.plots is None else data.plots]).ngroup()
    for name, levels in dividing_columns(rows, plots.to_numpy(), [data.target, data.group or ""]).items():
        factor = replace(
            Factor.of(name, levels, plots.to_numpy()),
            added=_added_variance(held_out, levels, plots),
            local=bool(trials.any() and (pd.Series(trials).groupby(levels).nunique() == 1).mean() > 0.5),
        )
        yield replace(factor, passed_over=_passed_over(factor, data))


def _passed_over(factor: Factor, data: Dataset) -> list[str]:
    """The treatments of the training table that have no reading."""
    if factor.is_tested or factor.local or not _is_named(factor.name) or factor.name not in data.unread:
        return []
    rows = pd.concat([own.filter(["plot_id", factor.name]) for own in (data.rows, data.unread)])
    plots = group_codes(rows["plot_id"]) if "plot_id" in rows else np.arange(len(rows))
    return list(factor.missed(levels_of(rows[factor.name]), plots))


def _added_variance(held_out: pd.DataFrame, levels: pd.Series, plots: pd.Series) -> float:
    """By how much the levels' mean errors differ beyond chance, as a share of the squared error.

    A few levels may agree by chance, so the usual loss on a new date or site counts as one more difference.
    """
    errors, rows = (held_out["observed"] - held_out["predicted"]).to_numpy(), held_out["row"].to_numpy()
    by_plot = pd.Series(errors).groupby([levels.to_numpy()[rows], plots.to_numpy()[rows]]).mean()
    by_level = by_plot.groupby(level=0)
    count, between = (
        by_level.ngroups,
        by_level.mean().var() - by_level.var().mean() * (1 / by_level.size()).mean(),
    )
    share = between / np.mean(errors**2) * (1 + 1 / count) if between > 0 else 0
    return float((WIDENING**2 - 1 + (count - 1) * share) / max(count, 1))
