"""The cross-section of ridges or beds under a crop, from the few returns that reach the soil.

Rows repeat, so the returns under all of them can be laid over each other. The soil then shows as a thin
layer with nothing beneath it and the crop above. No shape is assumed.
"""

import numpy as np

from uavlai.methods.terrain.rules import RULES


def ridge_profile(
    phase: np.ndarray, height: np.ndarray, spacing: float, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """The soil's height in m at each step across a row, and by how much that may be off.

    The heights are all 0 without evidence of a ridge.

    `phase` is each return's place between two rows from 0 to 1, and `height` is above the furrows.
    """
    lowest, highest = RULES.ridge_range_m
    levels = np.arange(lowest, highest, RULES.ridge_step_m)
    level = np.clip((height - lowest) / RULES.ridge_step_m + 0.5, 0, len(levels) - 1).astype(np.int32)
    step = (phase * RULES.phases + 0.5).astype(np.int32) % RULES.phases
    counts = np.bincount(step * len(levels) + level, minlength=RULES.phases * len(levels))
    counts = counts.reshape(RULES.phases, -1).astype(float)
    above = (levels[:, None] - levels) / np.hypot(noise, RULES.fold_blur_m)
    vote = np.interp(above, RULES.vote_at, RULES.votes)
    # The first and last levels also hold all that lies beyond them.
    vote[[0, -1]] = 0
    votes = counts @ vote
    slope = (levels[:, None] - levels) * RULES.phases / spacing
    path = _best_cycle(votes, RULES.slope_votes * slope**2)

    over_path = above[:, path].T
    support = votes[np.arange(RULES.phases), path]
    chance = (counts * (abs(over_path) < RULES.vote_at[-1])).sum(axis=1)
    weight = np.maximum(support - np.sqrt(chance), 0)
    if not weight.any():
        return np.zeros(RULES.phases), np.zeros(RULES.phases)
    # Where nothing supports it, the path may dive to keep clear of the leaves.
    furrow = levels[path][weight > 0].min()
    profile = np.maximum(levels[path], furrow)
    curved = _curving_on(profile, weight)
    crest = profile >= profile.max() - np.ptp(profile) / 3
    borne = (counts * (over_path > RULES.vote_at[-1]))[crest].sum() / max(counts[crest].sum(), 1)
    if (
        np.ptp(profile) < RULES.least_ridge_m
        or furrow > RULES.agreement_m
        or borne < RULES.borne_share
        or support[crest].sum() <= RULES.significance * np.sqrt(chance[crest].sum())
    ):
        for_flat = votes[:, abs(levels) < RULES.least_ridge_m].max(axis=1).clip(0)
        doubt = abs(curved - np.median(curved[weight > 0])) / (1 + for_flat / RULES.settling_votes)
        return np.zeros(RULES.phases), doubt
    smooth = (np.roll(profile, 1) + 2 * profile + np.roll(profile, -1)) / 4
    return smooth, abs(curved - smooth)


def _curving_on(profile: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The profile if, where it has no weight, it went on curving as it does on either side."""
    same = np.eye(len(profile))
    bend = np.roll(same, 1, 0) + np.roll(same, -1, 0) - 2 * same
    return np.linalg.solve(np.diag(weight) + RULES.bend_votes * bend.T @ bend, weight * profile)


def _best_cycle(votes: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """The level at each step that gathers most votes less the cost of moving, by Viterbi's algorithm.

    The path runs over three rows, so that the middle one joins up at both ends.
    """
    steps = len(votes)
    best, came_from = np.zeros(votes.shape[1]), []
    for step in range(3 * steps):
        reached = best - cost
        came_from.append(reached.argmax(axis=1))
        best = reached.max(axis=1) + votes[step % steps]
    path = [int(best.argmax())]
    for earlier in came_from[:0:-1]:
        path.append(earlier[path[-1]])
    return np.array(path[::-1][steps : 2 * steps])
