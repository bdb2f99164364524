"""How a trial was laid out, and the model terms that follow from it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import sparse

from uavlai.errors import InputError
from uavlai.trials.matrix import Term, contrasts, independent, indicators, is_nested, level_count, renumbered
from uavlai.trials.splines import trend_terms

REPLICATE = "replicate"
# The equations are dense: at this size they take 1 GB, and a second for each step.
MOST_EFFECTS = 4000
# In simulated trials of this size, estimating the variances of rows and columns leaves tests at their level.
_FEWEST_PLOTS_FOR_LINES = 200


def spelling(labels: pd.Series) -> pd.Series:
    """What is left of names without their case, their spaces and the like."""
    return labels.astype(str).str.casefold().str.replace(r"\s|\.$|(?<=[a-z])[-_]", "", regex=True)


@dataclass(frozen=True)
class Design:
    """A row per plot. `factors` holds the categorical columns that the next four fields name.

    `positions` are rows and columns (plots x 2), or None for no trend. `whole_plots` codes, for each set of
    factors that was applied to groups of plots, those groups. The levels of a factor in `one_area` each
    lie in one part of the field. With `whole_plots_unsure`, nothing shows whether there were any.
    With `rows_unsure`, several rows may be readings of one plot. With `several_trials`, the plots differ in
    a site or year that the model has no term for.
    """

    factors: pd.DataFrame
    genotype: str | None = None
    treatments: tuple[str, ...] = ()
    replicate: str | None = None
    block: str | None = None
    positions: np.ndarray | None = None
    whole_plots: Mapping[tuple[str, ...], np.ndarray] = field(default_factory=dict)
    one_area: tuple[str, ...] = ()
    whole_plots_unsure: bool = False
    rows_unsure: bool = False
    several_trials: bool = False

    def __len__(self) -> int:
        return len(self.factors)

    def like_names(self) -> np.ndarray:
        """The plots of genotypes and treatments that share their `spelling` with another."""
        columns = [self.factors[name].cat for name in self.compared]
        shared = [
            spelling(own.categories.to_series()).duplicated(keep=False).iloc[own.codes] for own in columns
        ]
        return np.any(shared, axis=0)

    @property
    def compared(self) -> tuple[str, ...]:
        """The factors whose levels are compared: the genotype, if any, and then the treatments."""
        return (self.genotype, *self.treatments) if self.genotype else self.treatments

    def codes(self, *names: str | None) -> np.ndarray:
        """A code for each combination of these factors' levels. A name that is None is passed over."""
        levels = [self.factors[name].cat.codes.to_numpy(int) for name in names if name]
        return renumbered(np.zeros(len(self), int), *levels)

    def is_short_of(self, error_df: int) -> bool:
        """Whether it is replicated, and yet leaves fewer degrees of freedom for error than this."""
        cells = self.codes(*self.compared)
        left = len(self) - level_count(cells) - self.fixed_replicates.max()
        return bool(np.median(np.bincount(cells)) > 1 and left < error_df)

    def take(self, plots: np.ndarray) -> Design:
        """The design of these plots alone."""
        return replace(
            self,
            factors=self.factors[plots].apply(lambda levels: levels.cat.remove_unused_categories()),
            positions=None if self.positions is None else self.positions[plots],
            whole_plots={names: codes[plots] for names, codes in self.whole_plots.items()},
        )

    @property
    def fixed_replicates(self) -> np.ndarray:
        """The replicates' codes; all zero if a treatment covers whole replicates, which are then random."""
        replicates = self.codes(self.replicate)
        covered = any(is_nested(replicates, self.codes(name)) for name in self.treatments)
        return replicates * (not covered)

    def field_terms(self, fixed: Sequence[Term], few_variances: bool = False) -> list[Term]:
        """The terms for where a plot lies: replicate, trend, whole plots, block, row and column.

        What `fixed` or earlier terms explain is left out. `few_variances` is for tests and small trials:
        with all seven, an F test on 32 plots rejects a true null hypothesis twice as often as it should.
        """
        replicates = self.fixed_replicates
        terms = [Term(REPLICATE, contrasts(replicates), random=False)]
        strata = {f"whole_plot_{'_'.join(names)}": codes for names, codes in self.whole_plots.items()}
        strata |= {"block": self.codes(self.replicate, self.block), REPLICATE: self.codes(self.replicate)}
        lines = {}
        if self.positions is not None:
            lines = dict(zip(("row", "column"), line_numbers(self.positions).T, strict=True))
            cells = self.codes(*self.compared)
            if few_variances and all(_are_complete(line, cells) for line in lines.values()):
                strata |= lines  # A Latin square was laid out to be analysed by its rows and columns.
            else:
                terms += trend_terms(self.positions, one_variance=few_variances)
            if few_variances and len(self) < _FEWEST_PLOTS_FOR_LINES:
                lines = {}
        seen: list[np.ndarray] = []
        for name, codes in (strata | lines).items():
            repeated = any(is_nested(codes, other) and is_nested(other, codes) for other in seen)
            # A factor with mostly one plot to a level cannot be told from the residual.
            if not (repeated or level_count(codes) > 0.75 * len(self)):
                terms.append(Term(name, indicators(codes), signed=name in strata))
                seen.append(codes)
        check_size(sum(term.columns.shape[1] for term in (*fixed, *terms)))
        return _without_aliases(fixed, terms)


def line_numbers(positions: np.ndarray) -> np.ndarray:
    """Positions as counts of rows and columns from zero, without gaps."""
    return np.column_stack([np.unique(axis, return_inverse=True)[1] for axis in positions.T])


def _are_complete(blocks: np.ndarray, cells: np.ndarray) -> bool:
    """Whether each block holds each cell, in just one plot."""
    return level_count(blocks, cells) == level_count(blocks) * level_count(cells) == len(cells)


def check_size(effects: int) -> None:
    """Refuse a model that is too large to solve."""
    if effects > MOST_EFFECTS:
        raise InputError(
            f"The model needs {effects:,} effects for rows, columns, blocks and combinations with "
            f"treatments, and the limit is {MOST_EFFECTS:,}. Analyse the trial in parts."
        )


def _without_aliases(fixed: Sequence[Term], terms: list[Term]) -> list[Term]:
    """Without the fixed columns, and the random terms, that the fixed columns before them explain."""
    own, random = [term for term in terms if not term.random], [term for term in terms if term.random]
    # Arbitrary effects stand for each random term.
    effects = np.random.default_rng(0)
    probes = [term.columns @ effects.normal(size=(term.columns.shape[1], 1)) for term in random]
    parts = [term.columns for term in (*fixed, *own)] + probes
    columns = sparse.hstack(list(map(sparse.csc_array, parts)))
    ends = np.cumsum([part.shape[1] for part in parts])
    kept = np.split(independent((columns.T @ columns).toarray()), ends[:-1])[len(fixed) :]
    return [
        term if term.random else term._replace(columns=term.columns[:, keep])
        for term, keep in zip(own + random, kept, strict=True)
        if keep.any()
    ]
