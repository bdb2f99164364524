"""The cross-section of ridges or beds under a crop, from the few returns that reach the soil.

Rows repeat, so the returns under all of them can be laid over each other. The soil then shows as a thin
layer with nothing beneath it and the crop above. No shape is assumed.
"""

from typing import NamedTuple

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.open_soil import Kinds
from uavlai.methods.terrain.patches import running
from uavlai.methods.terrain.returns import Nodes, Returns
from uavlai.methods.terrain.rows import row_phase
from uavlai.methods.terrain.rules import RULES

LEVELS = np.arange(*RULES.ridge_range_m, RULES.ridge_step_m)
_LOWEST_M, _STEP_M = LEVELS[0], RULES.ridge_step_m


class Ridges(NamedTuple):
    """At each node, the height in m of any ridges above the furrow level, and by how much that may be off.

    `ends` is what is left of them in the nodes that hold both the end of a row and flat soil beyond it.
    """

    relief: np.ndarray
    doubt: np.ndarray
    ends: np.ndarray


def ridge_relief(returns: Returns, nodes: Nodes, kinds: Kinds, spacing: float) -> Ridges:
    """The ridges or beds under the crop, whose rows are `spacing` m apart."""
    grid, bare = returns.grid, kinds.bare
    low = np.where(bare, nodes.tops, nodes.lowest) - kinds.level
    low[~(low > LEVELS[0])] = np.inf
    phase = _phase(grid, low, kinds, spacing)
    from_furrow = abs(phase - 0.5)
    leafless = bare | (nodes.highest - kinds.level < RULES.covered_m)
    flat = _flat(grid, low, kinds, leafless, spacing)
    # Ridges may stop at an alley or a headland. They are taken to run on wherever no crest shows flat.
    say = (from_furrow > 0.5 - RULES.furrow_phase) * ((nodes.counts > 0) - np.float32(2) * flat)
    ridged = grid.blur(say, 0, spacing / 2) > 0

    beside = running(np.maximum, kinds.covered, (0, grid.reach(spacing / 4)[1]))
    under = kinds.covered & kinds.voting | bare & beside & (from_furrow < RULES.furrow_phase)
    nearest = np.rint(phase * RULES.phases)
    step, aside = nearest.astype(np.intp), phase * RULES.phases - nearest
    step[step == RULES.phases] = 0
    # A line for each step under the crop, then for each on bare ridges, and then for each elsewhere.
    line = step + RULES.phases * ~under * (np.uint8(1) + ~(bare & ridged))
    covered, on_bare, _ = counts = np.zeros((3, RULES.phases, len(LEVELS)))
    tops, left_out = (nodes.highest - kinds.level).ravel(), (nodes.counts * kinds.covered).ravel()
    _fold(returns.points, line.ravel(), kinds.level.ravel(), tops, left_out, counts.reshape(-1, len(LEVELS)))
    profile, doubt = np.array(ridge_profile(covered, on_bare, spacing, kinds.noise), np.float32)
    slope = (np.roll(profile, -1) - np.roll(profile, 1)) / 2
    section = profile.take(step) + aside * slope.take(step)
    ending = running(np.maximum, ridged, (1, 0)) & ~ridged & ~leafless
    return Ridges(section * ridged, doubt.take(step), section * ending)


@kernel
def _fold(
    points: np.ndarray, lines: np.ndarray, level: np.ndarray, tops: np.ndarray, left_out: np.ndarray,
    counts: np.ndarray,
) -> None:  # fmt: skip
    """Count the returns by their node's line and their height. Those `left_out` count at its top."""
    last = counts.shape[1] - 1.0
    for point in points:
        rank = (point.z - level[point.cell] - _LOWEST_M) * (1 / _STEP_M) + 0.5
        counts[lines[point.cell], np.uint32(min(max(rank, 0.0), last))] += 1
        left_out[point.cell] -= 1
    for node in range(len(lines)):
        rank = (tops[node] - _LOWEST_M) * (1 / _STEP_M) + 0.5
        counts[lines[node], np.uint32(min(max(rank, 0.0), last))] += max(left_out[node], 0)


def _phase(grid: Grid, low: np.ndarray, kinds: Kinds, spacing: float) -> np.ndarray:
    """From the nodes that are lowest along their row, and so likely show soil."""
    floor = running(np.minimum, low, (grid.reach(RULES.row_floor_m)[0], 0))
    likely = (kinds.bare | (low < floor + RULES.significance * kinds.noise)) & (low < RULES.relief_m)
    return row_phase(grid, np.minimum(low, RULES.relief_m), likely, spacing)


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
    if not found.bears_crop:
        # With nothing above it, it is the crop's own top, and casts no doubt on flat soil.
        return np.zeros(RULES.phases), np.zeros(RULES.phases)
    for_flat = (layers + ruled_out)[:, at_furrows].max(axis=1).clip(0)
    return np.zeros(RULES.phases), abs(found.heights) / (1 + for_flat / RULES.settling_votes)


class _Section(NamedTuple):
    """Heights in m above the lowest that has support, their doubt, and whether they pass for a ridge."""

    heights: np.ndarray
    doubt: np.ndarray
    is_ridge: bool
    bears_crop: bool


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
        return _Section(weight, weight, False, False)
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
    doubt = np.hypot(curved - profile, assumed)
    return _Section(curved, doubt, bool(raised and shown and borne), bool(borne))


def _curving_on(profile: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The profile if, where it has no weight, it went on curving as it does on either side."""
    same = np.eye(len(profile))
    bend = np.roll(same, 1, 0) + np.roll(same, -1, 0) - 2 * same
    return np.linalg.solve(np.diag(weight) + RULES.bend_votes * bend.T @ bend, weight * profile)


def _best_cycle(votes: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """The level at each step that gathers most votes less the cost of moving, by Viterbi's algorithm.

    The path runs over two rows, so that the one in its middle joins up at both ends.
    """
    steps, levels = len(votes), np.arange(votes.shape[1])
    best, came_from = np.zeros(votes.shape[1]), []
    for step in range(2 * steps):
        reached = best - cost
        came_from.append(reached.argmax(axis=1))
        best = reached[levels, came_from[-1]] + votes[step % steps]
    path = [int(best.argmax())]
    for earlier in came_from[:0:-1]:
        path.append(earlier[path[-1]])
    return np.roll(path[::-1][steps // 2 :][:steps], steps // 2)
