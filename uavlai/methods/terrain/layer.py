"""The soil as a layer of laser returns: move a surface to its middle, and test that it is there."""

import math

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.geometry.knots import Knots
from uavlai.methods.terrain.returns import Layer, Returns
from uavlai.methods.terrain.rules import RULES


def caught(
    returns: Returns, surface: np.ndarray, relief: np.ndarray, noise: float, scale: float
) -> tuple[np.ndarray, np.ndarray]:
    """Move a first guess, and the `relief` of any ridges in it, to a layer some centimetres from it."""
    widening, reach = RULES.catching_m
    layer = returns.layer(surface, math.hypot(noise, widening * scale))
    level, ridges = _corrections(returns.grid, layer, RULES.step_gain * layer.pull, relief, reach, scale)
    return surface + level + ridges, relief + ridges


def fit_layer(
    returns: Returns, surface: np.ndarray, relief: np.ndarray, noise: float, scale: float
) -> tuple[np.ndarray, np.ndarray, Layer]:
    """Move a surface to the middle of the layer that it lies in, and correct the `relief` of its ridges.

    Long narrow tracks follow. `scale` widens all this for sparse clouds. The layer is that of the last
    round, which moves the surface by millimetres.
    """
    grid = returns.grid
    for widening, reach in RULES.fit_rounds_m:
        layer = returns.layer(surface, math.hypot(min(noise, RULES.agreement_m * scale), widening * scale))
        noise, pull = layer.noise, RULES.step_gain * layer.pull - _pull_of_leaves(grid, layer, scale)
        level, ridges = _corrections(grid, layer, pull, relief, reach, scale)
        surface, relief = surface + level + ridges, relief + ridges
    along, across, depth = (scale * size for size in (RULES.track_term if scale == 1 else RULES.sparse_term))
    pull -= (level + ridges) * layer.weight
    tracks, _ = regressed(grid.knots(along, across), pull, layer.weight, [], [layer.width / depth])
    return surface + tracks, relief, layer


def _corrections(
    grid: Grid, layer: Layer, pull: np.ndarray, relief: np.ndarray, reach_m: float, scale: float
) -> tuple[np.ndarray, np.ndarray | float]:
    """Those of the level, and of the ridges' height and sideways place, as far as returns support them."""
    shapes = [relief, np.gradient(relief, axis=1) / grid.steps[1]] if relief.any() else []
    doubts = [
        layer.width / size for size in (RULES.level_off_m * scale, RULES.ridge_off_share, RULES.ridge_aside_m)
    ]
    return regressed(grid.knots(reach_m * scale), pull, layer.weight, shapes, doubts)


def regressed(
    knots: Knots, pull: np.ndarray, weight: np.ndarray, shapes: list[np.ndarray], doubts: list[float]
) -> tuple[np.ndarray, np.ndarray | float]:
    """The smooth level and the summed smooth multiples of `shapes` that best explain the nodes' offsets.

    This is ridge regression around each knot. `pull` is a node's offset times its `weight`, and `doubts` are
    the noise over the expected size of the level and of each multiple.
    """
    terms, weighted = range(len(shapes) + 1), [weight, *(weight * shape for shape in shapes)]
    right = [knots.sums(values) for values in (pull, *(pull * shape for shape in shapes))]
    normal = {}
    for i in terms:
        for j in terms[: i + 1]:
            normal[i, j] = normal[j, i] = knots.sums(weighted[i] * shapes[j - 1] if j else weighted[i])
        normal[i, i] += doubts[i] ** 2
    # Elimination on all knots at once is many times faster than a solver called for each.
    for i in terms:
        for j in (*terms[:i], *terms[i + 1 :]):
            factor = normal[j, i] / normal[i, i]
            right[j] = right[j] - factor * right[i]
            for k in terms[i + 1 :]:
                normal[j, k] = normal[j, k] - factor * normal[i, k]
    level, *multiples = (knots.at_nodes(right[i] / normal[i, i]) for i in terms)
    return level, sum((multiple * shape for multiple, shape in zip(multiples, shapes, strict=True)), 0.0)


def _pull_of_leaves(grid: Grid, layer: Layer, scale: float) -> np.ndarray:
    """Leaves among the soil's returns pull the fit up, by this many m times their weight.

    Their number is estimated from those just above, and from how fast the foliage thins out downward.
    """
    per_leaf, most = RULES.leaf_pull
    leaves = grid.mean(layer.above, layer.weight, RULES.leaves_along_m * scale, 0)
    return layer.width * layer.weight * np.minimum(per_leaf * layer.thinning * leaves, most)


def shows_soil(grid: Grid, layer: Layer, counts: np.ndarray, covered: np.ndarray, scale: float) -> np.ndarray:
    """The nodes around which a layer stands out from the foliage above it, with little beneath it."""
    of_layer, of_all = RULES.beneath_shares
    near, far = RULES.evidence_m * scale, RULES.far_evidence_m * scale
    surplus = layer.beneath - of_layer * layer.weight - of_all * counts
    sums = (covered * own for own in (layer.weight, layer.above, surplus))
    weight, above, beneath = (grid.blur(own, near) + RULES.far_evidence * grid.blur(own, far) for own in sums)
    return (weight - above > np.sqrt(weight + above) + 1) & (beneath < 0)
