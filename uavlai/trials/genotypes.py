"""Genotype values and heritability of one trait.

Genotypes are random for the BLUPs and the heritability, and fixed for the BLUEs. Both are the genotype's
value averaged over the replicates, the treatments and the trend.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import helmert
from scipy.special import ndtr

from uavlai.errors import InputError
from uavlai.trials import reml
from uavlai.trials.design import REPLICATE, Design, check_size
from uavlai.trials.kenward_roger import Adjustment
from uavlai.trials.matrix import FIXED, ModelMatrix, Term, contrasts, independent, is_nested, level_count
from uavlai.trials.mixed_model import MixedModel, Response, Solution
from uavlai.trials.splines import PLANE

INTERCEPT, TREATMENT, INTERACTION = "intercept", "treatment", "genotype_by_treatment"
# From this many plots on, the variances are known well enough to be taken as they were estimated.
_LARGE_TRIAL = 1000
# In a smaller trial their uncertainty adds at most this share to an error variance, or 6 % to the error.
# The correction is of first order, and runs wild where a variance is barely determined.
_MOST_ADDED = 0.125
# Beyond this many standard errors, a genetic variance needs no further fit to be sure.
_SURE = 5
# With 19 and 29 degrees of freedom for error, the BLUEs' 90 % intervals held 82 and 85 % in simulated trials.
# With a single variance for the trend they held 86 and 88 %.
_FEWEST_DF_FOR_ALL_VARIANCES = 30
_GENOTYPES_AT_ONCE = 2000
_NO_TREND = "To compare them all the same, without a trend, use --no-spatial."
_CONFOUNDED = {
    REPLICATE: "some replicates share no genotype with the others. Leave out --replicate, or add the checks.",
    TREATMENT: "some treatments share no genotype with the others. Leave out --treatment, or add the checks.",
    PLANE: "the repeated genotypes keep to their own rows or columns, so that a slope of the field looks "
    f"like a difference between genotypes. {_NO_TREND}",
}


class GenotypeValues(NamedTuple):
    """`table` has a row per genotype. `p_value` tests for a genetic variance, and `fit` has random ones."""

    table: pd.DataFrame
    heritability: float
    p_value: float
    fit: Solution
    converged: bool


def genotype_model(design: Design) -> MixedModel:
    """The model with random genotypes. A design that cannot tell them from their places is refused."""
    genotypes, treatments = design.codes(design.genotype), design.codes(*design.treatments)
    _check_layout(design, genotypes)
    terms = [
        Term(INTERCEPT, np.ones((len(design), 1)), random=False),
        Term(TREATMENT, contrasts(treatments), random=False),
    ]
    terms += design.field_terms(terms, few_variances=design.is_short_of(_FEWEST_DF_FOR_ALL_VARIANCES))
    if level_count(genotypes) < level_count(genotypes, treatments) < len(design):
        terms.append(Term(INTERACTION, _interaction(genotypes, treatments)))
        check_size(sum(term.columns.shape[1] for term in terms))
    model = MixedModel(ModelMatrix(terms), genotypes, len(design))

    fixed = np.flatnonzero(model.matrix.component == FIXED)[1:]
    if model.with_fixed_groups().residual_df < 1:
        raise _confounded("too few plots repeat a genotype to measure the error. More replicates are needed.")
    within = model.within[np.ix_(fixed, fixed)]
    squares = within.diagonal() + (1 / model.sizes) @ model.totals[:, fixed] ** 2
    if len(aliased := fixed[~independent(within, squares)]):
        raise _confounded(_CONFOUNDED[model.matrix.terms[aliased[0]]])
    return model


def _confounded(cause: str) -> InputError:
    return InputError(f"The design cannot separate genotype from position: {cause}")


def _check_layout(design: Design, genotypes: np.ndarray) -> None:
    if not genotypes.any():
        raise InputError("Only one genotype has values, so there is nothing to compare.")
    if level_count(genotypes) == len(design):
        raise _confounded(
            "every genotype has a single plot, with no replicates or repeated checks. "
            f"Check that '{design.genotype}' names the genotypes, and that each plot has a row of its own."
        )
    if design.genotype in design.one_area:
        raise _confounded(f"the plots of each genotype lie side by side, so none is replicated. {_NO_TREND}")
    blocks = design.codes(design.replicate, design.block)
    if design.block and blocks.any() and is_nested(genotypes, blocks):
        raise _confounded("each genotype lies in a single block, so no two blocks can be compared.")


def _interaction(genotypes: np.ndarray, treatments: np.ndarray) -> sparse.csr_array:
    """Effects that sum to zero over each genotype's treatments, so that its value stays their mean."""
    weights = helmert(treatments.max() + 1).T[treatments]
    width = weights.shape[1]
    columns = genotypes[:, None] * width + np.arange(width)
    return sparse.csr_array((weights.ravel(), columns.ravel(), np.arange(len(genotypes) + 1) * width))


def genotype_values(model: MixedModel, values: np.ndarray, neutral: np.ndarray) -> GenotypeValues:
    """Fit both models to `values`: plots x imputations. `neutral` was filled in without the genotypes.

    Heritability is the genotypes' effective dimension over their number less one (Oakey et al. 2006),
    which is the sum of their reliabilities, 1 - prediction error variance / genetic variance, over that.
    """
    response = Response(model, values)
    random = reml.fit(model, response, signed=False)
    # A small trial's likelihood may have two peaks, and neither fit should lead the other to one of them.
    start = random.solution.ratios if model.plots >= _LARGE_TRIAL else None
    fixed = reml.fit(model.with_fixed_groups(), response, start, signed=False)
    blue, blue_variance, _ = _estimates(fixed.solution)
    blup, blup_variance, error_variance = _estimates(random.solution)
    reliability = (1 - error_variance / (random.solution.ratios[-1] * random.solution.variance)).clip(0, 1)
    if model.plots < _LARGE_TRIAL and PLANE in model.matrix.terms:
        # The genetic variance is unsure too, and sets how far a BLUP is shrunk (Prasad and Rao 1990).
        shrinking = 2 * error_variance * reliability / max(_standard_errors(random), 1) ** 2
        blue_variance += _unsure_trend(fixed.solution).clip(0, _MOST_ADDED * blue_variance)
        blup_variance += (_unsure_trend(random.solution) + shrinking).clip(0, _MOST_ADDED * blup_variance)
    table = {
        "blue": blue,
        "blue_se": np.sqrt(blue_variance),
        "blup": blup,
        "blup_se": np.sqrt(blup_variance),
        "reliability": reliability,
    }
    # Imputed values are pulled towards their genotype's mean, so the test uses the neutral ones.
    tested = random if values.shape[1] == 1 else reml.fit(model, Response(model, neutral), signed=False)
    heritability = min(float(reliability.sum()) / (len(reliability) - 1), 1)
    converged = random.converged and fixed.converged
    return GenotypeValues(pd.DataFrame(table), heritability, _p_value(tested), random.solution, converged)


def _estimates(fit: Solution) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each genotype's value, its error variance, and that of its departure from the intercept."""
    totals, weights, covariance = fit.model.totals, fit.weights, fit.covariance
    parts = np.array_split(totals, -(-len(totals) // _GENOTYPES_AT_ONCE))
    effect = weights + weights**2 * np.concatenate([np.vecdot(part @ covariance, part) for part in parts])
    value = effect - 2 * weights * (totals @ covariance[0]) + covariance[0, 0]
    estimates = fit.response.mean + fit.coefficients[0] + fit.effects
    of_values = fit.variance * value + fit.imputation_variance(estimates)
    of_effects = fit.variance * effect + fit.imputation_variance(fit.effects)
    return estimates.mean(axis=1), of_values, of_effects


def _unsure_trend(fit: Solution) -> np.ndarray:
    """What estimating the variances of the trend, rows and columns adds to that of each genotype's value."""
    adjustment = Adjustment(fit)
    loadings = adjustment.loadings(fit.covariance[:, :1] - fit.covariance @ fit.model.totals.T * fit.weights)
    return fit.variance * (loadings * (adjustment.weights @ loadings)).sum(axis=0)


def _standard_errors(fit: reml.Fit) -> float:
    """How many standard errors the genetic variance lies above zero."""
    own, shared, others = fit.curvature[-1, -1], fit.curvature[-1, :-1], fit.curvature[:-1, :-1]
    information = (own - shared @ np.linalg.pinv(others, hermitian=True) @ shared) / 2
    return float(fit.solution.ratios[-1] * np.sqrt(max(information, 0)))


def _p_value(tested: reml.Fit) -> float:
    """The likelihood-ratio test of no genetic variance: half a chi-squared tail, as zero is its bound.

    Where the Wald test leaves no doubt, its p-value is given instead.
    """
    fit = tested.solution
    if fit.ratios[-1] <= reml.ZERO:
        return 1.0
    errors = _standard_errors(tested)
    if errors < _SURE:
        without = reml.fit(fit.model, fit.response, fit.ratios, without_groups=True, signed=False).solution
        errors = np.sqrt(max(without.deviance - fit.deviance, 0))
    return float(ndtr(-errors))
