"""Find ridges, even where leaves hide nearly all of them.

Rows repeat, so the canopy itself shows their direction, spacing and bends. Ridges of many heights and
shapes are laid under the rows, and each is scored by whether a thin layer of points lies on it with
nothing beneath. Soil is such a layer; foliage, which only gets denser upward, is not.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.grid import Bounds, Grid
from uavlai.methods.terrain.rows import row_pattern, row_phase

_HEIGHTS_M = 0.03 * np.arange(1, 13)
_PHASES = 24
_LOWEST_M, _BIN_M, _BINS = -0.1, 0.01, 64
# A point speaks for a surface that it lies on, against one just below it, and strongly against one above it.
_VOTE_BY_DEVIATIONS_ABOVE = {-6: -8, -4: -2.5, -2: 0, -1: 0.7, 0: 1, 1: 0.6, 2: -0.6, 3: -1, 4: 0}
# Votes are whole numbers, so that their sum does not depend on the points' order.
_VOTE_UNITS = 32
# The most that the blocks on one side can add to a score, so that a ridge can still end abruptly.
_ALONG, _ACROSS, _AT_CANOPY_EDGE = 8.0, 5.0, 2.0
# Points stand this high on average under a canopy, and hardly ever on bare ridges.
_COVERED_M = 0.12


@dataclass(frozen=True)
class Ridges:
    """Heights above the furrows, on a grid that runs along the rows."""

    grid: Grid
    heights: np.ndarray
    evidence: float


def find_ridges(
    bounds: Bounds, x: np.ndarray, y: np.ndarray, height: np.ndarray, noise: float, density: float
) -> Ridges:
    """The most likely ridges, of no height where the soil is flat. `height` is above the furrows."""
    low = np.flatnonzero(height < _LOWEST_M + _BINS * _BIN_M)
    low_height, signal = height[low], np.clip(height, 0.0, 0.6)
    coarser = min(max(math.sqrt(400 / density), 1.0), 1.5)
    # On a flank, a small error sideways is a large one in height.
    width = np.sqrt(noise**2 + 0.013**2 + (0.42 * np.gradient(_profiles(), axis=0)[:, None, :]) ** 2)
    gap = (_LOWEST_M + (np.arange(_BINS) + 0.5) * _BIN_M)[:, None] - _profiles()[:, None, :]
    votes = np.interp(gap / width, *np.transpose(list(_VOTE_BY_DEVIATIONS_ABOVE.items())))
    votes = np.rint(votes * _VOTE_UNITS).astype(np.int32)
    found: list[Ridges] = []
    # A low crop shows its rows best. Under a tall or closed one, only the soil's own points show them.
    trials: tuple[tuple[Any, float], ...] = ((slice(None), 0.6), (low[low_height < 0.3], 0.9))
    for chosen, reach in trials:
        heights = signal[chosen]
        angle, spacing = row_pattern(bounds, x[chosen], y[chosen], heights)
        if not found or abs(math.sin(angle - found[0].grid.angle)) > 0.05:
            grid = Grid.over(bounds, 0.3 * coarser, 0.06 * coarser, angle)
            cells = grid.cells(x, y)
            counts, sums = grid.total(cells), grid.total(cells, signal)
            mean, low_cells = grid.mean(sums, counts, 0.15, 0.3), cells[low]
        if found:
            cells = cells[chosen]
            counts, sums = grid.total(cells), grid.total(cells, heights)
        position = _PHASES * row_phase(grid, counts, sums, spacing, reach).ravel()
        found.append(_fit(grid, spacing, position, mean, (low_cells, low_height), votes))
    return max(found, key=lambda ridges: ridges.evidence)


@cache
def _profiles() -> np.ndarray:
    """Candidate cross-sections by phase, from narrow ridges to flat-topped beds. The first is flat soil."""
    wave = 0.5 + 0.5 * np.cos(2 * np.pi * np.arange(_PHASES) / _PHASES)
    # Each with its depth below the furrow level, which is found a little above the bottom of a narrow furrow.
    shapes = [
        (wave**2.2, 0),
        (wave, 0.01),
        (1 - (1 - wave) ** 2.5, 0.02),
        (np.clip(2 * wave - 0.2, 0, 1), 0.01),
    ]
    ridges = [height * shape - depth for height in _HEIGHTS_M for shape, depth in shapes]
    return np.array([0 * wave, *ridges]).T


def _fit(
    grid: Grid,
    spacing: float,
    position: np.ndarray,
    mean: np.ndarray,
    points: tuple[np.ndarray, np.ndarray],
    votes: np.ndarray,
) -> Ridges:
    """Score every profile in blocks half a row wide. `position` is each node's place in the profiles."""
    profiles, (cells, height) = _profiles(), points
    column = np.arange(grid.shape[1]) // max(2, round(0.5 * spacing / grid.steps[1]))
    shape = grid.shape[0], int(column[-1]) + 1
    block = (np.arange(shape[0])[:, None] * shape[1] + column).ravel()
    tally = np.zeros((math.prod(shape), profiles.shape[1]), np.int32)
    _vote(cells, height, block, np.rint(position).astype(int) % _PHASES, votes, tally)
    own = (tally - tally[:, :1]).astype(np.float32) / _VOTE_UNITS

    mean = np.bincount(block, mean.ravel()) / np.bincount(block)
    covered = mean > _COVERED_M
    counts = np.bincount(block, grid.total(cells).ravel())
    # The top of a dense, low canopy is a layer too, if a thicker one. So ask more of a ridge that bears next
    # to nothing, and more still if the open soil around shows no ridges.
    open_soil = ~covered & (counts > 0)
    gain = own[open_soil][:, profiles[0] > 0.045].max(axis=1)
    ridged = np.count_nonzero(gain > 3 + 0.2 * counts[open_soil]) > 0.1 * len(gain)
    raised = covered if ridged else mean > _COVERED_M / 2
    borne = mean[raised, None] - profiles.mean(axis=0)
    own[raised] -= 0.25 * counts[raised, None] * np.clip(((0.04 if ridged else 0.09) - borne) / 0.04, 0, 1)
    if not ridged:
        # A very low ridge cannot be told from the lowest leaves.
        own[raised] -= (
            0.1 * counts[raised, None] * np.interp(profiles[0], [0, 0.01, 0.07, 0.13], [0, 1, 1, 0])
        )

    chance = _chances(_with_neighbours(own, covered, shape), covered)
    sections = np.einsum("bc,pc->bp", chance, profiles.astype(np.float32))
    before = position.astype(int)
    part = position - before
    heights = sections[block, before % _PHASES] * (1 - part) + sections[block, (before + 1) % _PHASES] * part
    # Every block gains a little by chance, and narrow rows make more blocks.
    evidence = float((chance * own).sum()) - 0.3 * np.count_nonzero(counts)
    return Ridges(grid, heights.reshape(grid.shape), evidence)


def _with_neighbours(own: np.ndarray, covered: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Each block's scores with those of its row, and then of the rows beside it."""
    rows, columns = shape
    # A block that reaches out from under the canopy has far more soil points, and must not outvote the rest.
    told = own.copy()
    told[covered] = np.maximum(own[covered], -3)
    rim = np.pad(covered.reshape(shape), 1)
    inner = covered & (rim[2:, 1:-1] & rim[:-2, 1:-1] & rim[1:-1, 2:] & rim[1:-1, :-2]).ravel()
    # What is too faint in any one block under the canopy can be plain in all of them, if they are many.
    pooled = 8 * np.minimum(told[inner], 3).sum(axis=0) / (inner.sum() + 30)
    told[covered] += np.maximum(pooled - pooled.max(), -_ACROSS)
    along = told.copy()
    _share(told, along, covered, columns, rows, 1, columns, _ALONG)
    scores = along + np.minimum(own + 3, 0) * covered[:, None]
    _share(along, scores, covered, rows, columns, columns, 1, _ACROSS)
    return scores


def _chances(scores: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """Each profile's probability. Where points say little, a block is taken to be like others of its kind."""
    chance = np.exp(0.7 * np.maximum(scores - scores.max(axis=1, keepdims=True), -40))
    for alike in (np.flatnonzero(covered), np.flatnonzero(~covered)):
        sample, prior = chance[alike[:: len(alike) // 500 + 1]], np.ones(chance.shape[1], np.float32)
        for _ in range(10):
            prior = prior * np.einsum("bc,b->c", sample, 1 / np.einsum("bc,c->b", sample, prior))
            prior = prior / max(len(sample), 1) + 1e-4
        chance[alike] *= prior
    return chance / chance.sum(axis=1, keepdims=True)


@kernel
def _vote(
    cells: np.ndarray,
    height: np.ndarray,
    block: np.ndarray,
    phase: np.ndarray,
    votes: np.ndarray,
    scores: np.ndarray,
) -> None:
    for point in range(len(cells)):
        level = int((height[point] - _LOWEST_M) / _BIN_M)
        if 0 <= level < _BINS:
            place, step = block[cells[point]], phase[cells[point]]
            for candidate in range(scores.shape[1]):
                scores[place, candidate] += votes[step, level, candidate]


@kernel
def _share(
    own: np.ndarray,
    shared: np.ndarray,
    covered: np.ndarray,
    lines: int,
    steps: int,
    line_stride: int,
    step_stride: int,
    most: float,
) -> None:
    """Pass scores both ways along lines of blocks, as semi-global matching does for stereo images."""
    candidates = own.shape[1]
    for line in range(2 * lines):
        message, under = np.zeros(candidates), False
        for step in range(steps):
            block = line // 2 * line_stride + (steps - 1 - step if line % 2 else step) * step_stride
            best, floor = -np.inf, -most if covered[block] == under else -_AT_CANOPY_EDGE
            under = covered[block]
            for candidate in range(candidates):
                message[candidate] = max(message[candidate], floor)
                shared[block, candidate] += message[candidate]
                message[candidate] += own[block, candidate]
            for candidate in range(candidates):
                best = max(best, message[candidate])
            for candidate in range(candidates):
                message[candidate] = message[candidate] - best
