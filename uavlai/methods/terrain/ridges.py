"""The cross-section of ridges or beds under a crop, from the few returns that reach the soil.

Rows repeat, so the returns under all of them can be laid over each other. The soil then shows as a thin
layer with nothing beneath it and the crop above. No shape is assumed.
"""

from typing import NamedTuple

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.knots import Knots
from uavlai.methods.terrain.open_soil import Kinds
from uavlai.methods.terrain.patches import running
from uavlai.methods.terrain.returns import Nodes, Returns
from uavlai.methods.terrain.rows import row_phase
from uavlai.methods.terrain.rules import RULES

LEVELS = np.arange(*RULES.ridge_range_m, RULES.ridge_step_m)


def ridge_relief(
    returns: Returns, nodes: Nodes, kinds: Kinds, spacing: float
) -> tuple[np.ndarray, np.ndarray]:
    """The height in m of any ridges above the furrow level at each node, and by how much that may be off."""
    grid, bare = returns.grid, kinds.bare
    low = (np.where(bare, nodes.tops, nodes.lowest) - kinds.level).astype(np.float32)
    low[~(low > LEVELS[0])] = np.inf
    phase = _phase(grid, low, kinds, spacing)
    from_furrow = abs(phase - 0.5)
    leafless = bare | (nodes.highest - kinds.level < RULES.covered_m)
    flat = _flat(grid, low, kinds, leafless, spacing)
    # Ridges may stop at an alley or a headland. They are taken to run on wherever no crest shows flat.
    say = (from_furrow > 0.5 - RULES.furrow_phase) * ((nodes.counts > 0) - np.float32(2) * flat)
    ridged = Knots(grid, 0, spacing / 2).around(say) > 0

    beside = running(np.maximum, kinds.covered, (0, grid.reach(spacing / 4)[1]))
    under = kinds.covered & kinds.voting | bare & beside & (from_furrow < RULES.furrow_phase)
    step = (phase * RULES.phases + 0.5).astype(np.int32)
    step[step == RULES.phases] = 0
    line = np.where(under, step, np.where(bare & ridged, step + RULES.phases, 2 * RULES.phases))
    # The returns that were too high for the fit are counted at their node's highest.
    left_out = (nodes.counts - grid.total(returns.cells))[kinds.covered]
    counts = _folded(line.take(returns.cells), returns.above(kinds.level))
    counts += _folded(line[kinds.covered], (nodes.highest - kinds.level)[kinds.covered], left_out)
    profile, doubt = np.array(ridge_profile(counts[0], counts[1], spacing, kinds.noise), np.float32)
    slope = (np.roll(profile, -1) - np.roll(profile, 1)) / 2
    aside = phase * RULES.phases - np.rint(phase * RULES.phases)
    return (profile.take(step) + aside * slope.take(step)) * ridged, doubt.take(step)


def _folded(lines: np.ndarray, heights: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Counts by kind of return, step and level. `lines` run through the steps of one kind, then the other."""
    levels = ((heights - LEVELS[0]) / RULES.ridge_step_m + 0.5).clip(0, len(LEVELS) - 1).astype(np.int32)
    size = 2 * RULES.phases * len(LEVELS)
    return (
        np.bincount(lines * len(LEVELS) + levels, weights, size)[:size]
        .reshape(2, RULES.phases, -1)
        .astype(float)
    )


def _phase(grid: Grid, low: np.ndarray, kinds: Kinds, spacing: float) -> np.ndarray:
    """From the nodes that are lowest along their row. Where the crop hides the soil, a crest is likelier."""
    floor = running(np.minimum, low, (grid.reach(RULES.row_floor_m)[0], 0))
    likely = (kinds.bare | (low < floor + RULES.significance * kinds.noise)) & (low < RULES.relief_m)
    weights = likely + np.float32(RULES.hidden_weight) * kinds.covered
    return row_phase(grid, np.where(likely, low, np.float32(RULES.relief_m)), weights, spacing)


def _flat(grid: Grid, low: np.ndarray, kinds: Kinds, leafless: np.ndarray, spacing: float) -> np.ndarray:
    """The nodes in and next to open ground whose soil lies level with the nearest furrow."""
    soil = low + np.float32(kinds.noise) * ~kinds.bare
    level = low < running(np.minimum, soil, (0, grid.reach(spacing / 2)[1] + 1)) + RULES.least_ridge_m
    return level & running(np.maximum, level & leafless, (1, 0))


def ridge_profile(
    counts: np.ndarray, open_counts: np.ndarray, spacing: float, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """The soil's height in m at each step across a row, and by how much that may be off.

    The returns under the crop, and those on bare ridges, are counted by step and by their `LEVELS` above the
    furrows. The heights are all 0 without evidence of a ridge.
    """
    above = (LEVELS[:, None] - LEVELS) / np.hypot(noise, RULES.fold_blur_m)
    vote = np.interp(above, RULES.vote_at, RULES.votes)
    # The first and last levels also hold all that lies beyond them.
    vote[[0, -1]] = 0
    # Low leaves may hide a layer, but only returns beneath a surface rule it out.
    beneath = vote * ((above < 0) & (vote < 0))
    layers, ruled_out = (counts @ (vote - beneath)).clip(0), counts @ beneath
    each, most = RULES.open_ridge_votes
    open_votes = (open_counts @ vote).clip(0) * np.minimum(
        each, most / (open_counts.sum(axis=1)[:, None] + 1)
    )
    cost = RULES.slope_votes * ((LEVELS[:, None] - LEVELS) * RULES.phases / spacing) ** 2
    at_furrows = abs(LEVELS) < RULES.least_ridge_m

    found = _section(counts, above, layers + ruled_out, open_votes, cost)
    if found.is_ridge:
        return found.heights, found.doubt
    # What won may be the top of an opaque row, which can still stand on a ridge like the bare ones.
    if found.heights.max() > RULES.least_ridge_m and open_votes.any():
        lent = _section(counts, above, layers * at_furrows + ruled_out, open_votes, cost)
        if lent.is_ridge:
            return lent.heights, lent.doubt
    for_flat = (layers + ruled_out)[:, at_furrows].max(axis=1).clip(0)
    return np.zeros(RULES.phases), abs(found.heights) / (1 + for_flat / RULES.settling_votes)


class _Section(NamedTuple):
    """Heights in m above the lowest that has support, their doubt, and whether they pass for a ridge."""

    heights: np.ndarray
    doubt: np.ndarray
    is_ridge: bool


def _section(
    counts: np.ndarray, above: np.ndarray, votes: np.ndarray, open_votes: np.ndarray, cost: np.ndarray
) -> _Section:
    """The best cross-section. A ridge's crest has a layer or bare ridges for it, and bears a crop."""
    path = _best_cycle(votes + open_votes, cost)
    support, open_support = (values[np.arange(RULES.phases), path] for values in (votes, open_votes))
    over_path = above[:, path].T
    chance = (counts * (abs(over_path) < RULES.vote_at[-1])).sum(axis=1)
    own = np.maximum(support - np.sqrt(chance), 0)
    weight = own + open_support
    if not weight.any():
        return _Section(weight, weight, False)
    # Where nothing supports it, the path may dive to keep clear of the leaves.
    furrow = LEVELS[path][weight > 0].min()
    profile = (LEVELS[path] - furrow).clip(0)
    curved = _curving_on(profile, weight)
    crest = profile >= (1 - RULES.crest_share) * profile.max()
    shown = support[crest].sum() > RULES.significance * np.sqrt(chance[crest].sum())
    shown |= open_support[crest].mean() > 1
    borne = (counts * (over_path > RULES.vote_at[-1]))[crest].sum() > RULES.borne_share * counts[crest].sum()
    raised = profile.max() >= RULES.least_ridge_m and furrow <= RULES.agreement_m
    assumed = RULES.assumed_share * curved / (1 + own / RULES.settling_votes)
    return _Section(curved, np.hypot(curved - profile, assumed), bool(raised and shown and borne))


def _curving_on(profile: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The profile if, where it has no weight, it went on curving as it does on either side."""
    same = np.eye(len(profile))
    bend = np.roll(same, 1, 0) + np.roll(same, -1, 0) - 2 * same
    return np.linalg.solve(np.diag(weight) + RULES.bend_votes * bend.T @ bend, weight * profile)


def _best_cycle(votes: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """The level at each step that gathers most votes less the cost of moving, by Viterbi's algorithm.

    The path runs over three rows, so that the middle one joins up at both ends.
    """
    steps, levels = len(votes), np.arange(votes.shape[1])
    best, came_from = np.zeros(votes.shape[1]), []
    for step in range(3 * steps):
        reached = best - cost
        came_from.append(reached.argmax(axis=1))
        best = reached[levels, came_from[-1]] + votes[step % steps]
    path = [int(best.argmax())]
    for earlier in came_from[:0:-1]:
        path.append(earlier[path[-1]])
    return np.array(path[::-1][steps : 2 * steps])
