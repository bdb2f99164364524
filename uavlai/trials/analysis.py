"""Analyse traits one by one, with the models that their plots share."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from uavlai.columns import FLAGS, is_finding, join_flags, split_flags
from uavlai.errors import InputError
from uavlai.missing_codes import likely_codes
from uavlai.trials import genotypes, residuals, treatments
from uavlai.trials.censoring import filled_alike, imputed
from uavlai.trials.design import Design
from uavlai.trials.mixed_model import MixedModel, Solution
from uavlai.trials.reml import ZERO

NO_SIGNAL, NOT_CONVERGED, TIED = "no_genetic_signal", "not_converged", "tied_values"
OUTLIER, CENSORED, ALL_CENSORED = "outlier", "censored", "all_censored"
EMPTY_CELLS, ONE_AREA, HIDDEN_WHOLE_PLOTS = "empty_cells", "one_area", "whole_plots_suspected"
NOT_ANALYSED, FEW_CHECKS, SUBSAMPLES = "not_analysed", "few_checks", "subsamples_suspected"
CODED, SEVERAL_TRIALS, LIKE_NAMES = "coded_values", "several_trials", "like_names"
UNEVEN = "uneven_errors"
TRIAL_FLAGS = {
    NOT_ANALYSED: "The trait could not be analysed. Its message says why.",
    NO_SIGNAL: "The genotypes differ no more than chance would make them, so they are not ranked.",
    NOT_CONVERGED: "The variances did not settle, so the values and errors may be off.",
    TIED: "Most plots have the very same value, which the model does not expect. Distrust the errors.",
    CODED: "Values such as 0 or -9 stand apart, and were analysed. If they mean no value, empty their cells.",
    SEVERAL_TRIALS: "The plots are of several sites or years, which the model ignores. Give one at a time.",
    LIKE_NAMES: "Names that differ only in case or spaces were kept apart. If one, spell them alike.",
    FEW_CHECKS: "Too few plots repeat a genotype to measure the error and the trend. Distrust the errors.",
    SUBSAMPLES: "Rows that repeat a genotype in a replicate were taken as plots. Name each plot in plot_id.",
    OUTLIER: "A plot's residual is too large for chance. It was kept: check its value.",
    UNEVEN: "Plots scatter more at this level of the trait than at others, so the stated error is too small.",
    CENSORED: "The flights did not see some plots reach this stage. Their values were estimated.",
    ALL_CENSORED: "The flights saw none of these plots reach this stage, so the value is a rough guess.",
    EMPTY_CELLS: "A combination of levels has no plot, and was estimated from its main effects.",
    ONE_AREA: "Each level of a factor lies in one part of the field, so its effect may be that of the soil.",
    HIDDEN_WHOLE_PLOTS: "This would differ if the trial was a split plot. Say which with --whole-plot.",
}
_OF_DESIGN = (EMPTY_CELLS, ONE_AREA, HIDDEN_WHOLE_PLOTS)
_FEWEST_VALUES = 4
# Anything larger is a marker for no data, such as the largest 32-bit number.
_LARGEST = 1e30
# Shares of a trait's plots: those with one same value, and those that are censored.
_MOST_TIED, _MOST_CENSORED = 0.75, 0.75
# Degrees of freedom for error that a trial of mostly single plots needs. With 2, 7 and 12 of them, the BLUEs'
# 90 % intervals held 57, 75 and 85 % in simulated augmented designs. A trend needs more: on patchy soil,
# with 18 and 33 of them, they held 77 and 86 %.
_FEWEST_CHECK_DF, _FEWEST_CHECK_DF_WITH_TREND = 12, 30
_MOST_SPREAD = 1.2  # At this multiple of the stated error, a 90 % interval holds only 83 %.
_NOT_POSITION = (genotypes.TREATMENT, genotypes.INTERACTION, treatments.CELLS)


@dataclass
class TraitResult:
    """One trait on one date. `summary` holds its figures, and `plots` has a row for every plot."""

    summary: dict[str, Any]
    plots: pd.DataFrame = field(default_factory=pd.DataFrame)
    genotypes: pd.DataFrame = field(default_factory=pd.DataFrame)
    means: list[tuple[tuple[str, ...], pd.DataFrame, pd.DataFrame]] = field(default_factory=list)
    tests: pd.DataFrame = field(default_factory=pd.DataFrame)


class Analysis:
    """The models of the plots that have a value. Raises InputError if the design supports none.

    Where treatments can be compared and genotypes cannot, `remark` says why.
    """

    def __init__(self, design: Design, known: np.ndarray) -> None:
        if known.sum() < _FEWEST_VALUES:
            raise InputError(f"Only {known.sum()} plots have a value.")
        self.known, self.design, self.remark = known, design.take(known), ""
        self._like_names = design.like_names()[known]
        self.factorial = treatments.Factorial(self.design) if design.treatments else None
        self.model: MixedModel | None = None
        if design.genotype:
            self._names = design.factors[design.genotype].cat.categories
            try:
                self.model = genotypes.genotype_model(self.design)
            except InputError as error:
                if not self.factorial:
                    raise
                self.remark = str(error)

    def run(self, values: np.ndarray, limits: np.ndarray, plot_flags: np.ndarray) -> TraitResult:
        """Analyse a trait. `limits` are as for `imputed`, and `plot_flags` are passed on."""
        values, limits = values[self.known], limits[self.known]
        censored = limits[:, 0] < limits[:, 1]
        flags = self._checked(values, censored, plot_flags[self.known])
        try:
            drawn = imputed(self.design, values, limits) if censored.any() else values[:, None]
            tested = filled_alike(values, limits) if censored.any() else values
            found = genotypes.genotype_values(self.model, drawn, tested) if self.model else None
            effects = self.factorial.fit(drawn) if self.factorial else None
        except np.linalg.LinAlgError:
            raise InputError("The design explains every value exactly, so no error is left.") from None
        fits = [fit for fit in (found, effects) if fit]
        converged = all(fit.converged for fit in fits)
        flags += [NOT_CONVERGED] * (not converged)

        # The plots are described by the random genotypes' fit, in which a single plot too has a residual.
        plots, spread = _plots(fits[0].fit, values, censored, self.design.codes(*self.design.compared))
        own = {OUTLIER: plots["outlier"].to_numpy(bool), CENSORED: censored}
        own |= {LIKE_NAMES: self._like_names, UNEVEN: spread > _MOST_SPREAD}
        rows = _Rows(drawn.mean(axis=1), own, plot_flags[self.known])
        counts = {"plots": len(values), "censored": int(censored.sum()), "outliers": int(own[OUTLIER].sum())}
        state = {"converged": converged, "message": self.remark, "variances": _variances(fits[0].fit)}
        every_plot = plots.set_axis(np.flatnonzero(self.known)).reindex(range(len(self.known)))
        result = TraitResult(counts | state, every_plot)
        if effects:
            flags += self._add_treatments(result, effects, rows, flags)
        if found:
            flags += self._add_genotypes(result, found, rows, flags)
        result.summary[FLAGS] = join_flags([*flags, *(name for name, marks in own.items() if marks.any())])
        return result

    def _checked(self, values: np.ndarray, censored: np.ndarray, plot_flags: np.ndarray) -> list[str]:
        """Refuse values that no model can use, and flag those that strain it."""
        seen = values[~censored]
        if len(seen) < max(_FEWEST_VALUES, (1 - _MOST_CENSORED) * len(values)):
            raise InputError(f"The flights saw only {len(seen)} of {len(values)} plots reach this stage.")
        if np.abs(seen).max() > _LARGEST:
            raise InputError(
                f"It has a value of size {np.abs(seen).max():g}. Empty the cells that hold no data."
            )
        if np.ptp(seen) <= 1e-12 * np.abs(seen).max():
            raise InputError(f"Every plot has the value {seen[0]:g}, so there is no signal.")
        cells = self.design.codes(*self.design.compared)
        first = np.unique(cells, return_index=True)[1]
        if len(first) < len(cells) and (values == values[first][cells]).all():
            raise InputError(f"It never differs between plots of one {' and '.join(self.design.compared)}.")
        tied = np.unique(seen, return_counts=True)[1].max() > _MOST_TIED * len(seen)
        # The 0 of a plot that was found to be bare is a measurement.
        coded = [
            cell
            for cell in plot_flags[~censored][likely_codes(seen)]
            if not any(map(is_finding, split_flags(cell)))
        ]
        doubts = {TIED: tied, CODED: bool(coded), SEVERAL_TRIALS: self.design.several_trials}
        return [flag for flag, raised in doubts.items() if raised]

    def _add_genotypes(
        self, result: TraitResult, found: genotypes.GenotypeValues, rows: "_Rows", flags: list[str]
    ) -> list[str]:
        model, ranked = found.fit.model, found.p_value < treatments.TEST_LEVEL
        needed_df = _FEWEST_CHECK_DF if self.design.positions is None else _FEWEST_CHECK_DF_WITH_TREND
        few_checks = np.median(model.sizes) == 1 and model.with_fixed_groups().residual_df < needed_df
        raised = [NO_SIGNAL] * (not ranked) + [FEW_CHECKS] * bool(few_checks)
        raised += [SUBSAMPLES] * self.design.rows_unsure
        table = rows.grouped(self.design.codes(self.design.genotype), flags + raised)
        rank = found.table["blup"].rank(method="min", ascending=False) * (1 if ranked else np.nan)
        table = pd.concat([table.drop(columns=FLAGS), found.table.assign(rank=rank), table[FLAGS]], axis=1)
        table.index = self.design.factors[self.design.genotype].cat.categories
        result.genotypes = table.reindex(self._names).fillna({"plots": 0, FLAGS: ""})
        result.summary |= {
            "genotypes": len(table),
            "heritability": found.heritability,
            "genetic_p": found.p_value,
            "ranked": ranked,
        }
        return raised

    def _add_treatments(
        self, result: TraitResult, effects: treatments.TreatmentEffects, rows: "_Rows", flags: list[str]
    ) -> list[str]:
        assert self.factorial
        doubts, test_flags = self.factorial.doubtful_effects(effects), []
        for effect, means, doubtful in zip(self.factorial.effects, effects.means, doubts, strict=True):
            raised = [ONE_AREA] * bool(set(effect.factors) & set(self.design.one_area))
            raised += [HIDDEN_WHOLE_PLOTS] * bool(doubtful)
            table = rows.grouped(effect.groups, flags + raised)
            filled = table[FLAGS][effect.filled]
            table.loc[effect.filled, FLAGS] = [join_flags([old, EMPTY_CELLS]) for old in filled]
            table = pd.concat([table.drop(columns=FLAGS), means, table[FLAGS]], axis=1)
            result.means.append((effect.factors, effect.levels, table))
            test_flags.append(join_flags(table[FLAGS]))
        result.tests = effects.tests.assign(**{FLAGS: test_flags})
        return [name for name in split_flags(join_flags(test_flags)) if name in _OF_DESIGN]


@dataclass
class _Rows:
    """The plots' values, the flags that the analysis gave them, and those that they came with."""

    values: np.ndarray
    marks: dict[str, np.ndarray]
    flags: np.ndarray

    def grouped(self, groups: np.ndarray, shared: list[str]) -> pd.DataFrame:
        """`plots`, `mean` and flags of each group: the `shared` ones and those of its plots."""
        plots = np.bincount(groups)
        flags = np.full(len(plots), join_flags(shared), object)
        raised = {name: np.bincount(groups, marks) > 0 for name, marks in self.marks.items()}
        raised[ALL_CENSORED] = np.bincount(groups, self.marks[CENSORED]) == plots
        for cell in sorted(filter(None, set(self.flags))):
            raised[cell] = np.bincount(groups, self.flags == cell) > 0
        for cell, marks in raised.items():
            flags[marks] = [join_flags([old, cell]) for old in flags[marks]]
        return pd.DataFrame({"plots": plots, "mean": np.bincount(groups, self.values) / plots, FLAGS: flags})


def _plots(
    fit: Solution, values: np.ndarray, censored: np.ndarray, cells: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray]:
    """The plots' columns, and their `spread`."""
    trend, residual = residuals.trend(fit, _NOT_POSITION), residuals.residuals(fit)
    seen, spread = np.where(censored, np.nan, 1), np.ones(len(values))
    # The residuals of drawn values say nothing of their spread.
    spread[~censored] = residuals.spread(values[~censored], residual[~censored], cells[~censored])
    table = pd.DataFrame(
        {
            "value": values * seen,
            "trend": trend,
            "corrected": (values - trend) * seen,
            "residual": residual * seen,
            "outlier": pd.array(residuals.outliers(fit, residual, spread), "boolean"),
        }
    )
    return table, spread


def _variances(fit: Solution) -> dict[str, float]:
    names = fit.model.matrix.random + ["genotype"] * fit.model.random_groups
    variances = np.where(fit.ratios == ZERO, 0, fit.ratios * fit.variance)
    return dict(zip(names, variances.tolist(), strict=True)) | {"residual": fit.variance}
