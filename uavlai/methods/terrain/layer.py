"""The soil as a layer of laser returns: move a surface to its middle, and test that it is there."""

import math

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.knots import Knots
from uavlai.methods.terrain.returns import Layer, Returns
from uavlai.methods.terrain.rules import RULES


def caught(
    returns: Returns, surface: np.ndarray, relief: np.ndarray, noise: float, scale: float
) -> np.ndarray:
    """Move a first guess, which holds the `relief` of any ridges, to a layer some centimetres from it."""
    widening, reach = np.multiply(RULES.catching_m, scale).tolist()
    width = math.hypot(noise, widening)
    layer = returns.layer(surface, width)
    shapes, sizes = _shapes(returns.grid, relief, scale)
    knots = Knots(returns.grid, reach, reach)
    return surface + regressed(knots, RULES.step_gain * layer.pull, layer.weight, shapes, width / sizes)


def fit_layer(
    returns: Returns, surface: np.ndarray, relief: np.ndarray, noise: float, scale: float
) -> tuple[np.ndarray, float]:
    """Move a surface to the middle of the layer that it lies in, and measure the layer's deviation in m.

    Each round corrects the level, and the height and sideways place of the ridges in `relief`, as far as the
    returns around support that. Long narrow tracks follow. `scale` widens all this for sparse clouds.
    """
    grid = returns.grid
    shapes, sizes = _shapes(grid, relief, scale)
    along, across, depth = np.multiply(RULES.track_term if scale == 1 else RULES.sparse_term, scale).tolist()
    for widening, reach in np.multiply(RULES.fit_rounds_m, scale).tolist():
        width = math.hypot(min(noise, RULES.agreement_m * scale), widening)
        layer = returns.layer(surface, width)
        noise, pull = layer.noise, RULES.step_gain * layer.pull - width * _pull_of_leaves(grid, layer, scale)
        change = regressed(Knots(grid, reach, reach), pull, layer.weight, shapes, width / sizes)
        pull -= change * layer.weight
        change += regressed(Knots(grid, along, across), pull, layer.weight, [], np.array([width / depth]))
        surface = surface + change
    return surface, noise


def _shapes(grid: Grid, relief: np.ndarray, scale: float) -> tuple[list[np.ndarray], np.ndarray]:
    """What higher ridges and shifted ridges add, and how much of a level and of these is expected."""
    shapes = [relief, np.gradient(relief, grid.steps[1], axis=1)] if relief.any() else []
    return shapes, np.array([RULES.level_off_m * scale, RULES.ridge_off_share, RULES.ridge_aside_m])


def regressed(
    knots: Knots, pull: np.ndarray, weight: np.ndarray, shapes: list[np.ndarray], doubts: np.ndarray
) -> np.ndarray:
    """The sum of a smooth level and smooth multiples of some `shapes` that best explains the nodes' offsets.

    This is ridge regression around each knot. `pull` is a node's offset times its `weight`, and `doubts` are
    the noise over the expected size of the level and of each multiple.
    """
    terms, weighted = range(len(shapes) + 1), [weight, *(weight * shape for shape in shapes)]
    right = [knots.sums(values) for values in (pull, *(pull * shape for shape in shapes))]
    normal = {}
    for i in terms:
        for j in terms[: i + 1]:
            normal[i, j] = normal[j, i] = knots.sums(weighted[i] * shapes[j - 1] if j else weighted[i])
        normal[i, i] += float(doubts[i]) ** 2
    # Elimination on all knots at once is many times faster than a solver called for each.
    for i in terms:
        for j in (*terms[:i], *terms[i + 1 :]):
            factor = normal[j, i] / normal[i, i]
            right[j] = right[j] - factor * right[i]
            for k in terms[i + 1 :]:
                normal[j, k] = normal[j, k] - factor * normal[i, k]
    change, *multiples = (knots.at_nodes(right[i] / normal[i, i]) for i in terms)
    for multiple, shape in zip(multiples, shapes, strict=True):
        change += multiple * shape
    return change


def _pull_of_leaves(grid: Grid, layer: Layer, scale: float) -> np.ndarray:
    """Leaves among the soil's returns pull the fit up, here in widths of the layer.

    Their number is estimated from those just above, and from how fast the foliage thins out downward.
    """
    per_leaf, most = RULES.leaf_pull
    leaves = Knots(grid, RULES.leaves_along_m * scale, 0).mean(layer.above, layer.weight)
    return layer.weight * np.minimum(per_leaf * layer.thinning * leaves, most)


def shows_soil(grid: Grid, layer: Layer, counts: np.ndarray, covered: np.ndarray, scale: float) -> np.ndarray:
    """The nodes around which a layer stands out from the foliage above it, with little beneath it."""
    of_layer, of_all = RULES.beneath_shares
    near, far = (
        Knots(grid, reach * scale, reach * scale) for reach in (RULES.evidence_m, RULES.far_evidence_m)
    )
    weight, above, beneath = (
        near.around(sums) + RULES.far_evidence * far.around(sums)
        for sums in (
            covered * layer.weight,
            covered * layer.above,
            covered * (layer.beneath - of_layer * layer.weight - of_all * counts),
        )
    )
    return (weight - above > RULES.layer_errors * np.sqrt(weight + above) + 1) & (beneath < 0)
