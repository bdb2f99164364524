"""The soil as a layer of laser returns: move a surface to its middle, and test that it is there."""

import math

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.patches import running
from uavlai.methods.terrain.returns import Layer, Returns
from uavlai.methods.terrain.rules import RULES


def centred(returns: Returns, level: np.ndarray, scale: float) -> np.ndarray:
    """Lift a coarse level from the lowest returns to the middle of their scatter."""
    grid, noise = returns.grid, RULES.usual_noise_m * scale
    level = level + noise
    for _ in range(2):
        layer = returns.layer(level, float(np.clip(noise, *np.multiply(RULES.centring_m, scale))))
        say = np.minimum(layer.weight, RULES.centring_returns)
        pull = RULES.step_gain * layer.pull / (layer.weight + 1e-9)
        level, noise = level + grid.spread(pull, say, RULES.evidence_m * grid.steps[0]), layer.noise
    return level


def fit_layer(
    returns: Returns, surface: np.ndarray, relief: np.ndarray, noise: float, scale: float
) -> tuple[np.ndarray, float]:
    """Move a surface to the middle of the layer near it, and measure the layer's deviation in m.

    Smooth corrections are added in turn, each as far as the returns support it (backfitting): swells, the
    height and sideways shift of the ridges in `relief`, and long narrow tracks. `scale` widens them for
    sparse clouds.
    """
    grid = returns.grid
    terms: list[tuple[np.ndarray | None, np.ndarray]] = [(None, np.multiply(RULES.swell_term, scale))]
    if relief.any():
        terms.append((relief - relief.mean(), np.array(RULES.ridge_height_term)))
        terms.append((np.gradient(relief, grid.steps[1], axis=1), np.array(RULES.ridge_shift_term)))
    terms.append((None, np.multiply(RULES.track_term if scale == 1 else RULES.sparse_term, scale)))
    surface, parts = surface.copy(), np.zeros((len(terms), *grid.shape))
    for widening in RULES.widening_m:
        width = math.hypot(min(noise, RULES.agreement_m * scale), widening * scale)
        layer = returns.layer(surface, width)
        noise, pull = layer.noise, layer.pull * RULES.step_gain
        if widening != RULES.widening_m[0]:
            pull -= _pull_of_leaves(grid, layer, width, scale)
        for part, (shape, (along, across, size)) in zip(parts, terms, strict=True):
            doubt = (width / size) ** 2
            top, bottom = (pull, layer.weight) if shape is None else (pull * shape, layer.weight * shape**2)
            change = grid.blur(top, along, across) - doubt * part
            change /= grid.blur(bottom, along, across) + doubt
            part += change
            if shape is not None:
                change *= shape
            surface += change
            pull -= change * layer.weight
    return surface, noise


def _pull_of_leaves(grid: Grid, layer: Layer, width: float, scale: float) -> np.ndarray:
    """Leaves among the soil's returns pull the fit up. Their number is estimated from those just above."""
    (per_leaf, most), reach = RULES.leaf_pull, RULES.evidence_m * scale
    leaves = grid.mean(layer.above, layer.weight, reach, grid.steps[1] / 1.5)
    return width * layer.weight * np.minimum(per_leaf * leaves, most)


def follow_floor(
    returns: Returns,
    surface: np.ndarray,
    floor_of: tuple[np.ndarray, np.ndarray],
    nodes: np.ndarray,
    width: float,
    window_m: np.ndarray,
) -> np.ndarray:
    """Move the surface to the floor of the returns where those at the `nodes` clearly vote for that.

    `floor_of` holds a plane and each node's lowest return above it. The floor is their morphological
    opening in a window along and across the rows, which keeps steps and ditches.
    """
    grid, (plane, lowest) = returns.grid, floor_of
    along, across = np.rint(window_m / 2 / grid.steps).astype(int).tolist()
    # The extra step out and back fills the pit of one node that a stray leaves.
    single = min(along, 1), min(across, 1)
    floor = running(np.minimum, lowest, (along, across))
    floor = running(np.minimum, running(np.maximum, floor, (along + single[0], across + single[1])), single)
    floor = np.where(np.isfinite(floor), floor + plane + width, surface)
    differs = abs(floor - surface) > RULES.floor_widths * width
    gain, most = returns.gain(floor, surface, differs & nodes, width), RULES.floor_votes / 2
    # No one node may carry its neighbours, nor hold them down in a ditch, but each may refuse for itself.
    say = np.minimum(np.where(floor > surface, np.maximum(gain, -most), gain), most)
    better = grid.blur(say, *np.maximum(window_m, grid.steps) / 2) > RULES.floor_votes
    return np.where(better & differs & (gain > -most), floor, surface)


def shows_soil(grid: Grid, layer: Layer, counts: np.ndarray, covered: np.ndarray, scale: float) -> np.ndarray:
    """The nodes around which a layer stands out from the foliage above it, with little beneath it."""
    of_layer, of_all = RULES.beneath_shares
    # One gap in the crop must not vouch for all around it.
    say = covered / np.maximum(layer.weight / 2, 1)
    excess, both, beneath = (
        gathered(grid, sums * say, scale)
        for sums in (
            layer.weight - layer.above,
            layer.weight + layer.above,
            layer.beneath - of_layer * layer.weight - of_all * counts,
        )
    )
    return (excess > 2 * np.sqrt(both) + 1) & (beneath < 0)


def gathered(grid: Grid, evidence: np.ndarray, scale: float) -> np.ndarray:
    """The evidence close to each node, and a part of that farther off."""
    reach = RULES.evidence_m * scale
    return grid.blur(evidence, reach) + RULES.far_evidence * grid.blur(evidence, 2.5 * reach)
