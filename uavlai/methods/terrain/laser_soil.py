"""The soil in a laser's cloud: open soil as it lies, and under the crop wherever returns show a layer."""

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.layer import fit_layer, follow_floor, gathered, shows_soil
from uavlai.methods.terrain.open_soil import first_noise, open_soil
from uavlai.methods.terrain.patches import running
from uavlai.methods.terrain.returns import Layer, Nodes, Returns
from uavlai.methods.terrain.ridges import ridge_profile
from uavlai.methods.terrain.rows import row_phase
from uavlai.methods.terrain.rules import RULES
from uavlai.methods.terrain.spans import span
from uavlai.methods.terrain.terrain import Ground


def laser_ground(
    returns: Returns, level: np.ndarray, spacing: float, scale: float, plants: np.ndarray
) -> Ground:
    """The terrain, from the furrow `level` at the nodes. Several shapes are tried, and the returns vote.

    `spacing` is that of the rows in m, or 0 if the cloud is too sparse to show ridges. `plants` is 1 where
    imagery shows a plant, 0 where it shows none, and NaN without imagery.
    """
    grid, nodes = returns.grid, returns.by_node(0.5)
    filled = nodes.counts > 0
    noise = first_noise(nodes, level, scale)
    width = float(np.hypot(noise, RULES.fold_blur_m * scale))
    bare, voting = open_soil(grid, nodes, level, noise, scale)
    plane = grid.plane(level, filled * 1.0)
    floor_of = plane, nodes.lowest - plane
    furrow_window = np.maximum(RULES.cell_m * scale, [0, 1.1 * spacing])
    cloth, level = level, follow_floor(returns, level, floor_of, voting, width, furrow_window)
    if (level > cloth).any():
        # A ditch or a step had pulled the cloth down, and made the soil beside it look raised.
        bare, voting = open_soil(grid, nodes, level, noise, scale)
    bare &= ~(plants > 0)

    covered = _covered(nodes, level, scale) & ~bare
    # Ridges may stop at the end of a plot, so at first only the furrows of open soil are carried on.
    tops, half = np.where(bare, nodes.tops, np.nan), (0, grid.reach(spacing / 2)[1])
    troughs = tops < running(np.fmax, running(np.fmin, tops, half), half) + RULES.least_ridge_m
    level = _carried(returns, level, tops, troughs, covered, width, scale)
    relief, doubt = np.zeros((2, *grid.shape))
    if spacing and covered.any():
        relief, doubt = _ridges(returns, level, _covered(nodes, level, scale), voting, spacing, noise)
    under_crop = running(np.maximum, covered, (1, 1)) & ~bare
    surface = level + relief
    if np.count_nonzero(troughs) < np.count_nonzero(bare) or relief.any():
        carried = _carried(returns, surface, tops, bare, covered, width, scale)
        surface = np.where(under_crop & relief.any(), surface, carried)
    for window in RULES.floor_windows_m:
        floor = follow_floor(returns, surface, floor_of, voting & ~bare, width, np.multiply(window, scale))
        surface = np.where(voting & ~bare, floor, surface)

    furrows = relief <= relief.min() + np.ptp(relief) / 4
    for _ in range(2):
        surface, noise = fit_layer(returns, surface, relief, noise, scale)
        layer = returns.layer(surface, max(noise, 2 * RULES.least_noise_m))
        seen = (layer.weight > nodes.counts / 2) & ~(plants > 0)
        seen |= shows_soil(grid, layer, nodes.counts, covered, scale) & voting
        anchors = seen & (furrows | covered)
        if not anchors.any() or noise > RULES.most_noise_m * scale:
            return Ground.unseen(grid, level, noise)
        spanned, gap_error = span(grid, surface - relief, anchors)
        surface = np.where(seen | ~under_crop & ~furrows, surface, spanned + relief)
        if nodes.counts[~seen].sum() < RULES.refit_share * len(returns.z):
            break
    error = np.sqrt(
        gap_error**2 * ~seen + _variance(grid, surface, layer, nodes.counts, seen, doubt * covered, scale)
    )
    return Ground(grid, surface, error, seen, layer.noise, float(np.ptp(relief)))


def _covered(nodes: Nodes, level: np.ndarray, scale: float) -> np.ndarray:
    """The nodes that hold a crop or a ridge. At the ends of rows, open soil would outvote the rest."""
    empty = nodes.counts == 0
    return ~empty & running(np.minimum, empty | (nodes.highest - level > RULES.covered_m * scale), (1, 0))


def _carried(
    returns: Returns,
    surface: np.ndarray,
    tops: np.ndarray,
    soil: np.ndarray,
    covered: np.ndarray,
    width: float,
    scale: float,
) -> np.ndarray:
    """Carry the `tops` of open `soil` on under the crop, unless the returns there are for the `surface`."""
    if not soil.any():
        return surface
    carried, error = span(returns.grid, tops, soil)
    votes = gathered(returns.grid, returns.gain(surface, carried, covered, width), scale)
    # The less sure the span, the more it is for the returns to choose it.
    return np.where(~soil & (votes > 1 - (error / RULES.agreement_m) ** 2), surface, carried)


def _ridges(
    returns: Returns, level: np.ndarray, covered: np.ndarray, voting: np.ndarray, spacing: float, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """The height of any ridges above the furrow level at each node, and by how much that may be off."""
    grid, height = returns.grid, returns.above(level)
    phase = row_phase(grid, returns.cells, height, spacing)
    beside = running(np.maximum, covered, (0, round(spacing / 4 / grid.steps[1])))
    furrows = beside & (abs(phase - 0.5) < RULES.furrow_phase)
    folded = np.flatnonzero(((covered | furrows) & voting).ravel()[returns.cells])
    profile, doubt = ridge_profile(phase.ravel()[returns.cells[folded]], height[folded], spacing, noise)
    step = np.minimum((phase * RULES.phases).astype(int), RULES.phases - 1)
    relief = profile[step] + (phase * RULES.phases - step) * (np.roll(profile, -1) - profile)[step]
    return relief, doubt[step]


def _variance(
    grid: Grid,
    surface: np.ndarray,
    layer: Layer,
    counts: np.ndarray,
    seen: np.ndarray,
    doubt: np.ndarray,
    scale: float,
) -> np.ndarray:
    """The terrain's variance in m2 from noise, unseen parts of ridges, returns beneath it, and banks."""
    reach, excess = RULES.evidence_m * scale, layer.weight - layer.above
    from_noise = seen * layer.noise**2 / grid.blur(excess, reach, reach / 4).clip(1)
    doubt = doubt / (1 + grid.blur(excess, reach, grid.steps[1] / 2).clip(0) / RULES.settling_votes)
    beneath = layer.beneath - RULES.beneath_shares[1] * counts
    missed = RULES.missed_ditch_m * grid.mean(
        beneath, layer.weight + layer.beneath, reach / 2, reach / 2
    ).clip(0)
    # The grid is too coarse along the rows to draw a bank that crosses them.
    bend = np.pad((abs(np.diff(surface, 2, axis=0)) - layer.noise).clip(0), ((1, 1), (0, 0)))
    bank = RULES.flank_share * grid.mean(bend, np.ones(grid.shape), grid.steps[0], reach / 2)
    # Nor can it draw the sharp edge of a bed.
    edge = RULES.flank_share * np.pad(
        (abs(np.diff(surface, 2, axis=1)) - RULES.covered_m * scale).clip(0), ((0, 0), (1, 1))
    )
    return bank**2 + edge**2 + from_noise + doubt**2 + missed**2 + RULES.least_error_m**2
