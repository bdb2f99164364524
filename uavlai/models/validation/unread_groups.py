"""Plots of a treatment, cultivar or block in which no plot was read.

Held-out plots had their like among the training plots, so their errors say too little of these.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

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
_NO_FACTORS = {*PLACES, *TIMES, *map(loose, (AGE, FIRST_FLOWN, "date", "plot_id", "sown", "in_training"))}


class Design(NamedTuple):
    """A table's `levels_of` the model's factors, by name, and a number for each row's plot."""

    levels: dict[str, pd.Series]
    plots: np.ndarray


@dataclass(frozen=True)
class Factor:
    """A column that divides the trial, with the number of `plots` that were read at each of its levels.

    At another level the variance of the errors is greater by the share `added`. The levels of a `local` one
    differ between sites or years, so the test of a new site or year covers new levels. The training
    table itself had treatments that were `passed_over`.
    """

    name: str
    plots: dict[str, int]
    added: float
    local: bool
    passed_over: list[str]

    @property
    def is_block(self) -> bool:
        return bool(_BLOCK.fullmatch(loose(self.name)))

    @property
    def is_tested(self) -> bool:
        """Whether the wider interval can be trusted. A few treatments say nothing of the next."""
        return self.is_block or len(self.plots) >= FEW_GROUPS

    def missed(self, levels: pd.Series, plots: np.ndarray) -> dict[str, np.ndarray]:
        """The rows of each level that has no reading, unless the held-out plots cover that case."""
        found, count = {}, sum(self.plots.values())
        for level, rows in levels.groupby(levels).indices.items():
            own = len(set(plots[rows]))
            chance = (1 - own / max(plots.max() + 1, count + own)) ** count * (len(self.plots) + 1)
            # A plot that was alone in its level was itself held out as one of an unread level.
            if level not in self.plots and (chance < LEAST_CHANCE or 1 not in self.plots.values()):
                found[str(level)] = rows
        return found

    def unread(self, levels: pd.Series, plots: np.ndarray, marks: np.ndarray, read: np.ndarray) -> np.ndarray:
        """Which rows are of a level that was `missed`. `marks` and `read` are as from `about_flights`.

        A column whose name does not tell what it is counts only where the features show that it matters.
        """
        found = np.zeros(len(levels), bool)
        for rows in self.missed(levels, plots).values():
            by_plot = pd.DataFrame(marks[rows]).groupby(plots[rows]).mean().dropna().to_numpy()
            found[rows] = _is_named(self.name) or (len(by_plot) > 0 and means_differ(by_plot, read))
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


def factors_of(data: Dataset, held_out: pd.DataFrame) -> Iterator[Factor]:
    """The columns that give each plot one level, which it shares with others. The folds' own needs none."""
    rows, years = data.rows, [name for name in data.rows if loose(name) in YEARS]
    seasons = season_numbers(data.labels("date")).to_numpy()
    trials = rows.groupby([data.sites, seasons, *years], dropna=False).ngroup().to_numpy()
    plots = pd.Series(trials).groupby([trials, rows.index if data.plots is None else data.plots]).ngroup()
    others = {*_NO_FACTORS, loose(data.target), loose(data.group or "")}
    genotypes = genotype_columns(rows)
    for name in rows:
        if loose(name) in others or str(name).startswith("qc_") or rows[name].dtype.kind not in "iufOb":
            continue
        most = plots.nunique() // 2 if _is_named(name) else min(plots.nunique() // 2, FEW_GROUPS)
        if name not in genotypes and rows[name].dropna().astype(str).nunique() > most:
            continue
        levels = levels_of(rows[name])
        # The controls' cells may have been left empty.
        if levels.isna().all() and _TREATMENT.search(loose(name)):
            levels = pd.Series("", levels.index)
        if levels.groupby(plots).nunique().max() == 1:
            counts = plots.groupby(levels).nunique()
            local = trials.any() and (pd.Series(trials).groupby(levels).nunique() == 1).mean() > 0.5
            added = _added_variance(held_out, levels, plots)
            factor = Factor(str(name), {str(k): int(n) for k, n in counts.items()}, added, bool(local), [])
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
