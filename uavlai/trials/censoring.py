"""Fill in values that are known only to lie beyond a limit, such as a stage that no flight saw.

Leaving such plots out, or taking the limit for the value, would make the latest genotypes look earlier than
they are. They are drawn instead from the mixed model, given the limit, and the model is fitted again to
what was drawn until the two agree. That is Monte Carlo EM for a Tobit model (Wei and Tanner 1990).
"""

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from uavlai.trials import reml
from uavlai.trials.design import Design
from uavlai.trials.matrix import ModelMatrix, Term, contrasts, level_count
from uavlai.trials.mixed_model import MixedModel, Response, Solution

# With this many imputations, chance adds under 1 % to a standard error.
_IMPUTATIONS = 64
_ROUNDS, _DRAWS_PER_ROUND = 25, 4


def imputed(design: Design, values: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Plots x imputations, starting from `values`.

    `limits` (plots x 2) are the least and the most that each value can be, and are equal where it was seen.
    """
    censored = limits[:, 0] < limits[:, 1]
    cells, treatments = design.codes(*design.compared), design.codes(*design.treatments)
    terms = [Term("intercept", np.ones((len(design), 1)), random=False)]
    # A fixed effect whose plots are all censored would grow without end.
    if design.genotype and level_count(treatments[~censored]) == level_count(treatments):
        terms.append(Term("treatment", contrasts(treatments), random=False))
    model = MixedModel(ModelMatrix(terms + design.field_terms(terms)), cells, len(design))
    random = np.random.default_rng(0)
    drawn = np.repeat(values[:, None], _IMPUTATIONS, axis=1)
    fit = reml.fit(model, Response(model, values), signed=False).solution
    for _ in range(_ROUNDS):
        for _ in range(_DRAWS_PER_ROUND):
            expected, spread = _draw_expected(fit, drawn, random)[censored], np.sqrt(fit.variance)
            least, most = (limits[censored].T[:, :, None] - expected) / spread
            drawn[censored] = expected + spread * _truncated_normal(least, most, random)
        fit = reml.fit(model, Response(model, drawn), fit.ratios, signed=False, steps=1).solution
    return drawn


def filled_alike(values: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """The values, with each censored one as expected from its limits and the spread of the whole trial.

    These know nothing of genotypes, so a test of them is fair. The limit itself would be a poor stand-in:
    a peak after day 65 is no early peak where all peak on day 76.
    """
    censored, random = limits[:, 0] < limits[:, 1], np.random.default_rng(0)
    drawn = np.repeat(values[:, None], _IMPUTATIONS, axis=1)
    for _ in range(_ROUNDS):
        mean, spread = drawn.mean(), drawn.std()
        least, most = (np.repeat(limits[censored].T[:, :, None], _IMPUTATIONS, axis=2) - mean) / spread
        drawn[censored] = mean + spread * _truncated_normal(least, most, random)
    return drawn.mean(axis=1)


def _truncated_normal(least: np.ndarray, most: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Standard normal draws between limits. They are made in the lower tail, where no digits are lost."""
    side = np.where(least + most > 0, -1, 1)
    share = random.uniform(size=least.shape)
    ends = log_ndtr(side * least) + np.log1p(-share), log_ndtr(side * most) + np.log(share)
    return side * ndtri_exp(np.logaddexp(*ends))


def _draw_expected(fit: Solution, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The plots' values without their errors, drawn given `values`.

    A trial is simulated from the model. Its errors, plus the residuals of its difference from the real
    trial, are a draw of the real errors.
    """
    model, count = fit.model, values.shape[1]
    spread = np.sqrt(fit.variance * model.members @ fit.ratios[:-1])
    effects = random.normal(0, np.sqrt(fit.variance * fit.ratios[-1]), (len(model.sizes), count))
    errors = random.normal(0, np.sqrt(fit.variance), values.shape)
    simulated = model.matrix.times(spread[:, None] * random.standard_normal((len(spread), count)))
    return values - errors - fit.project(values - simulated - model.groups @ effects - errors)
