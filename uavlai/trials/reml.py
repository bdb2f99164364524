"""Estimate variances by restricted maximum likelihood (REML).

The residual variance is profiled out. The ratios of the others to it take Newton steps within their bounds.
All derivatives come from the inverse of the mixed model equations, so no step touches the plots.
"""

from typing import NamedTuple

import numpy as np

from uavlai.trials.mixed_model import MixedModel, Response, Solution

# A ratio at the lower bound is a variance of zero. The upper one is met only by a trait without noise.
ZERO, _HIGHEST = 1e-7, 1e7
_FIRST_RATIO, _FIRST_GROUP_RATIO = 0.2, 1.0
_RESCALINGS, _MOST_STEPS, _MOST_HALVINGS = 2, 100, 12
# The fit has converged once a step promises to lower the deviance by less than this. That step is still
# taken, which leaves the ratios within about a thousandth of their standard errors.
_TOLERANCE = 1e-3
# Models with at most this many ratios are cheap, and are solved finely enough to match textbook answers.
_FEW_RATIOS, _FINE_TOLERANCE = 3, 1e-7
# Within this much deviance of the optimum, its exact curvature is a better guide than the average one.
_NEAR = 2.0


class Fit(NamedTuple):
    """The solution at the estimated ratios, and the deviance's curvature there."""

    solution: Solution
    converged: bool
    curvature: np.ndarray


class _Slopes(NamedTuple):
    """Derivatives of the deviance by the ratios.

    The gradient is `expected` - `observed`, for the squared length of Z'Py in each term. `average` is the
    average information of Gilmour, Thompson and Cullis (1995), and `exact` the second derivative.
    """

    expected: np.ndarray
    observed: np.ndarray
    average: np.ndarray
    exact: np.ndarray


def fit(
    model: MixedModel,
    response: Response,
    start: np.ndarray | None = None,
    *,
    without_groups: bool = False,
    signed: bool = True,
    steps: int = _MOST_STEPS,
) -> Fit:
    """Fit the model, from the ratios `start` if given.

    `without_groups` holds the variance of random groups at zero. Unless `signed`, no variance is negative.
    """
    count, terms = model.ratio_count, len(model.matrix.random)
    lowest, highest = np.full(count, ZERO), np.full(count, _HIGHEST)
    lowest[:terms][model.matrix.signed & signed] = -np.inf
    highest[terms:] = ZERO if without_groups else _HIGHEST
    first = np.where(np.arange(count) < terms, _FIRST_RATIO, _FIRST_GROUP_RATIO)
    solution = Solution(model, response, (first if start is None else start[:count]).clip(lowest, highest))
    if not count:
        return Fit(solution, True, np.empty((0, 0)))
    tolerance = _FINE_TOLERANCE if count <= _FEW_RATIOS else _TOLERANCE
    if start is None:
        for _ in range(_RESCALINGS):
            # Rescaling each ratio (Fellner and Schall) finds its order of magnitude faster than Newton does.
            slopes = _slopes(solution)
            scaled = solution.ratios * slopes.observed / slopes.expected.clip(ZERO)
            solution = _lower(solution, scaled.clip(ZERO, highest) - solution.ratios) or solution
    for _ in range(steps):
        slopes = _slopes(solution)
        step, gain = _newton_step(slopes, lowest - solution.ratios, highest - solution.ratios)
        better = _lower(solution, step, 1 if gain < tolerance else _MOST_HALVINGS)
        if better is None or gain < tolerance:
            return Fit(better or solution, bool(gain < _TOLERANCE), slopes.average)
        solution = better
    return Fit(solution, False, slopes.average)


def _lower(solution: Solution, step: np.ndarray, tries: int = _MOST_HALVINGS) -> Solution | None:
    """The solution after the step, which is halved until it lowers the deviance."""
    for halvings in range(tries):
        ratios = solution.ratios + step / 2**halvings
        ratios[np.abs(ratios) < 2 * ZERO] = ZERO
        try:
            moved = Solution(solution.model, solution.response, ratios)
        except np.linalg.LinAlgError:
            continue
        if moved.deviance <= solution.deviance:
            return moved
    return None


def _slopes(solution: Solution) -> _Slopes:
    model, members = solution.model, solution.model.members
    products = solution.projected_terms()
    scale = np.sqrt(solution.variance * solution.coefficients.shape[1])
    scores = solution.precision[:, None] * solution.coefficients / scale  # W'Py
    expected, observed = products.diagonal() @ members, (scores**2).sum(axis=1) @ members
    by_term = scores[:, :, None] * members[:, None, :]
    moved = (products @ by_term.reshape(len(scores), -1)).reshape(by_term.shape)
    curvature = np.einsum("cik,cil->kl", by_term, moved)
    correction = curvature - members.T @ np.square(products, out=products) @ members
    if model.random_groups:
        kept, covariance = solution.shrinkage, solution.covariance
        group_scores = solution.effects / solution.ratios[-1] / scale
        right = model.totals.T @ (kept[:, None] * group_scores)
        solved = covariance @ right
        across = (scores * solved).sum(axis=1) * solution.precision @ members
        own = (model.sizes * kept) @ (group_scores**2).sum(axis=1) - np.vdot(right, solved)
        expected = np.append(expected, model.sizes @ kept - np.vdot(model.between(kept**2), covariance))
        observed = np.append(observed, (group_scores**2).sum())
        curvature = np.block([[curvature, across[:, None]], [across, own]])
        # The groups' exact curvature would cost a product of large matrices, and is close to the average.
        correction = np.pad(correction, (0, 1))
    average = curvature - np.outer(observed, observed) / model.residual_df
    return _Slopes(expected, observed, average, average + correction)


def _newton_step(slopes: _Slopes, least: np.ndarray, most: np.ndarray) -> tuple[np.ndarray, float]:
    """The step between `least` and `most`, and the fall in deviance that it promises."""
    gradient = slopes.expected - slopes.observed
    step = _bounded_minimum(gradient, slopes.average, least, most)
    free = (least < step) & (step < most)
    if -gradient @ step < _NEAR and (np.linalg.eigvalsh(slopes.exact[np.ix_(free, free)]) > 0).all():
        bounds = np.where(free, least, step), np.where(free, most, step)
        exact = _bounded_minimum(gradient, slopes.exact, *bounds)
        step = exact if gradient @ exact < 0 else step
    return step, float(-gradient @ step / 2)


def _bounded_minimum(
    gradient: np.ndarray, curvature: np.ndarray, least: np.ndarray, most: np.ndarray
) -> np.ndarray:
    """The x between the bounds that minimises gradient'x + x' curvature x / 2, by an active set."""
    # Terms that the design cannot tell apart would make the curvature singular.
    curvature = curvature + np.diag(1e-9 * np.abs(curvature.diagonal()) + 1e-20)
    step, held = np.zeros(len(gradient)).clip(least, most), least == most
    for _ in range(4 * len(gradient)):
        move = np.zeros(len(step))
        move[~held] = -np.linalg.solve(curvature[np.ix_(~held, ~held)], (gradient + curvature @ step)[~held])
        bound = np.where(move < 0, least, most)
        room = np.divide(bound - step, move, out=np.full(len(step), np.inf), where=move != 0)
        if (share := room.min()) < 1:
            first = room.argmin()
            step += share * move
            step[first], held[first] = bound[first], True
            continue
        step += move
        slope = gradient + curvature @ step
        leaving = held & (least < most) & np.where(step == least, slope < 0, slope > 0)
        if not leaving.any():
            break
        held[leaving.argmax()] = False
    return step
