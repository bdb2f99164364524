"""Adjusted means and tests of a factorial trial.

Each combination of the factors' levels, a cell, has a fixed mean. An adjusted mean is the plain average of
its cells, and a test compares such averages, as type III sums of squares do.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import fdtrc, stdtrit

from uavlai.errors import InputError
from uavlai.trials import reml
from uavlai.trials.design import Design, check_size
from uavlai.trials.kenward_roger import FixedEffects, Test
from uavlai.trials.matrix import (
    ModelMatrix,
    Term,
    independent,
    indicators,
    is_nested,
    level_count,
    renumbered,
)
from uavlai.trials.mixed_model import MixedModel, Response, Solution
from uavlai.trials.whole_plots import subsets

CELLS = "cells"
LEVEL, TEST_LEVEL = 0.9, 0.05
# A treatment's interaction with the replicates must be this unlikely before whole plots are suspected.
_SUSPICION_LEVEL = 0.01
# A least significant difference is averaged over at most this many pairs of levels.
_MOST_PAIRS = 200
# Negative variances need a slower solver, and matter only where there are few whole plots.
_MOST_SIGNED_LEVELS = 200


class Effect(NamedTuple):
    """A main effect or an interaction.

    `groups` gives each plot's row of `levels`. `means` and `hypothesis` are combinations of the model's
    coefficients. `filled` marks the means that include a cell without plots.
    """

    factors: tuple[str, ...]
    groups: np.ndarray
    levels: pd.DataFrame
    means: np.ndarray
    filled: np.ndarray
    hypothesis: np.ndarray


class TreatmentEffects(NamedTuple):
    """For each effect of the factorial, a table of its means and a row of `tests`."""

    means: list[pd.DataFrame]
    tests: pd.DataFrame
    fit: Solution
    converged: bool


class Factorial:
    """The model of a design's cells, and its effects."""

    def __init__(self, design: Design) -> None:
        self.design, names = design, design.compared
        if lone := [name for name in names if not design.codes(name).any()]:
            raise InputError(f"Only one level of '{lone[0]}' has values, so there is nothing to compare.")
        check_size(int(np.prod([level_count(design.codes(name)) for name in names], dtype=float)))
        cells = design.codes(*names)
        first = np.unique(cells, return_index=True)[1]
        levels = {name: design.codes(name)[first] for name in names}
        terms = list(subsets(names))
        basis = np.eye(len(first))
        if len(names) > 1 and len(design) - len(first) < level_count(design.fixed_replicates):
            # With one plot to a cell, the highest interaction must serve as the error.
            terms.pop()
            basis = np.hstack([_columns(levels, term) for term in terms])
            basis = basis[:, independent(basis.T @ basis)]
        fixed = Term(CELLS, indicators(cells) @ sparse.csr_array(basis), random=False)
        matrix = ModelMatrix([fixed, *design.field_terms([fixed], few_variances=True)])
        self.model = MixedModel(matrix, None, len(design))
        # Whole plots that were not repeated leave their factors without an error to be tested against.
        self.unreplicated = {
            name
            for whole, groups in design.whole_plots.items()
            if is_nested(design.codes(*set(whole) & set(names)), groups)
            for name in whole
        }
        if self.model.residual_df < 1:
            raise InputError("Too few plots repeat a treatment to measure the error. Replicates are needed.")
        if self.unreplicated >= set(names):
            raise InputError(
                f"The design cannot separate {' and '.join(names)} from position: each level covers one "
                "area, so none is replicated. To compare them all the same, use --no-spatial."
            )
        grid, empty, filling = _whole_grid(levels)
        self.effects = []
        for term in terms:
            groups = design.codes(*term)
            examples = np.unique(groups, return_index=True)[1]
            # The share of each of the grid's cells in each mean.
            shares = np.all([design.codes(name)[examples, None] == grid[name] for name in term], axis=0)
            shares = shares / shares.sum(axis=1, keepdims=True)
            means = shares[:, ~empty] + sparse.csr_array(shares[:, empty]) @ filling
            named = design.factors[list(term)].iloc[examples].reset_index(drop=True).astype(object)
            filled, hypothesis = shares[:, empty].any(axis=1), _hypothesis(levels, term) @ basis
            self.effects.append(Effect(term, groups, named, means @ basis, filled, hypothesis))

    def fit(self, values: np.ndarray) -> TreatmentEffects:
        """The means and tests of `values`: plots x imputations."""
        model, response = self.model, Response(self.model, values)
        signed = model.members[:, model.matrix.signed].sum() <= _MOST_SIGNED_LEVELS
        solution, converged, _ = reml.fit(model, response, signed=False)
        if signed and (solution.ratios[model.matrix.signed] == reml.ZERO).any():
            # Held at zero, a whole plots' variance would be too large on average, and so would the errors.
            freed = reml.fit(model, response, solution.ratios)
            solution = freed.solution if freed.converged and _is_covariance(freed.solution) else solution
        estimates = FixedEffects(solution, np.flatnonzero(model.matrix.terms == CELLS))
        means, tests = [], []
        for effect in self.effects:
            value, error, df = estimates.estimate(effect.means)
            error[:] = np.nan if self.unreplicated & set(effect.factors) else error
            value, reach = value + response.mean, error * stdtrit(df, (1 + LEVEL) / 2)
            table = {"adjusted": value, "se": error, "df": df, "low": value - reach, "high": value + reach}
            means.append(pd.DataFrame(table))
            tests.append(self._test(effect, estimates))
        tested = pd.DataFrame(tests, columns=[*Test._fields, "lsd"])
        return TreatmentEffects(means, tested, solution, converged)

    def _test(self, effect: Effect, estimates: FixedEffects) -> tuple[float, ...]:
        """The F test and, for a main effect, the mean least significant difference of two levels."""
        if set(effect.factors) <= self.unreplicated or not len(effect.hypothesis):
            return (len(effect.hypothesis), *[np.nan] * 4)
        lsd = np.nan
        if len(effect.factors) == 1:
            pairs = np.array(np.triu_indices(len(effect.means), 1))
            first, second = pairs[:, :: -(-pairs.shape[1] // _MOST_PAIRS)]
            _, error, df = estimates.estimate(effect.means[first] - effect.means[second])
            lsd = (error * stdtrit(df, 1 - TEST_LEVEL / 2)).mean()
        return (*estimates.test(effect.hypothesis), lsd)

    def doubtful_effects(self, effects: TreatmentEffects) -> list[bool]:
        """Which effects may be wrong because whole plots went undeclared, where the layout cannot tell.

        All are if a factor's plots in a replicate plainly err together. Otherwise a factor's own is if it
        would no longer be significant, had it been on whole plots.
        """
        design, fit, doubtful = self.design, effects.fit, [False] * len(self.effects)
        if not design.whole_plots_unsure:
            return doubtful
        for number, name in enumerate(design.compared):  # The main effects come first.
            groups = indicators(design.codes(design.replicate or design.block, name))
            if groups.shape[1] > _MOST_SIGNED_LEVELS:
                continue
            projected = fit.project(groups.toarray())
            sizes, vectors = np.linalg.eigh(groups.T @ projected)
            kept = sizes > 1e-8
            scores = vectors[:, kept].T @ projected.T @ fit.response.values
            # The sum of squares of replicates by this factor, in units of the residual variance.
            share = (scores**2 / sizes[kept, None]).sum(axis=0).mean() / fit.variance
            df, rest = kept.sum(), fit.model.residual_df - kept.sum()
            if not (df and rest):
                continue
            if fdtrc(df, rest, share / df / ((df + rest - share) / rest)) < _SUSPICION_LEVEL:
                return [True] * len(self.effects)
            test = effects.tests.iloc[number]
            doubtful[number] = test["p"] < TEST_LEVEL <= fdtrc(test["df"], df, test["f"] * df / share)
        return doubtful


def _is_covariance(fit: Solution) -> bool:
    """Whether negative variances leave the means' variances positive."""
    cells = fit.model.matrix.terms == CELLS
    return bool((np.linalg.eigvalsh(fit.covariance[np.ix_(cells, cells)]) > 0).all())


def _columns(levels: dict[str, np.ndarray], term: tuple[str, ...]) -> np.ndarray:
    """Cells x the levels of a term. The empty term is the overall mean."""
    nothing = 0 * next(iter(levels.values()))
    return indicators(renumbered(nothing, *(levels[name] for name in term))).toarray()


def _whole_grid(levels: dict[str, np.ndarray]) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
    """The levels of all combinations, which of them are empty, and those as combinations of the others.

    An empty cell gets the sum of its main effects, or NaN if the other cells do not settle that.
    """
    shape = [codes.max() + 1 for codes in levels.values()]
    grid = dict(zip(levels, np.indices(shape).reshape(len(shape), -1), strict=True))
    empty = ~np.isin(np.arange(np.prod(shape)), np.ravel_multi_index(tuple(levels.values()), shape))
    if not empty.any():
        return grid, empty, np.empty((0, len(empty)))
    additive = np.hstack([_columns(grid, (name,)) for name in grid])
    filling = np.linalg.lstsq(additive[~empty].T, additive[empty].T)[0].T
    filling[np.abs(filling @ additive[~empty] - additive[empty]).max(axis=1) > 1e-6] = np.nan
    return grid, empty, filling


def _hypothesis(levels: dict[str, np.ndarray], term: tuple[str, ...]) -> np.ndarray:
    """Contrasts of cells for what a term adds to all the terms that do not contain it."""
    others = np.hstack([_columns(levels, tuple(name for name in levels if name != out)) for out in term])
    columns = np.hstack([others, _columns(levels, term)])
    kept = independent(columns.T @ columns)
    return np.linalg.qr(columns[:, kept])[0][:, kept[: others.shape[1]].sum() :].T
