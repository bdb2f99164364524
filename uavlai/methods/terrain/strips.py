"""Vertical offsets between the strips of one flight, measured on the soil where they overlap."""

from typing import NamedTuple

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.terrain.rules import RULES

# The standard error of a median is this share of the quartiles' distance, over the root of the count.
_MEDIAN_ERROR = 0.93


class Strips(NamedTuple):
    """The strip of each point, and of each strip its source ID and its height in m above their mean."""

    of_point: np.ndarray
    sources: np.ndarray
    offsets: np.ndarray


def find_strips(
    source: np.ndarray, time: np.ndarray, order: np.ndarray, z: np.ndarray, starts: np.ndarray
) -> Strips:
    """A strip is one source's pass without a break in time, in seconds.

    `order` sorts the points as `z` is sorted: by height within cells, which begin at `starts`.
    """
    # Returns come in runs of one source and second, so only the first of each is looked at.
    seconds = np.floor(time)
    firsts = np.flatnonzero(np.append(True, (seconds[1:] != seconds[:-1]) | (source[1:] != source[:-1])))
    occupied = np.unique(seconds[firsts])
    passes = np.append(0, np.cumsum(np.diff(occupied) > RULES.pass_gap_s))
    keys = source[firsts].astype(np.int64) << 32 | passes[occupied.searchsorted(seconds[firsts])]
    strips, lengths = np.unique(keys), np.diff(firsts, append=len(time))
    if not 1 < len(strips) < RULES.most_strips:
        return Strips(np.zeros(len(order), np.uint8), strips[:1] >> 32, np.zeros(1))
    of_run = strips.searchsorted(keys).astype(np.uint8)
    of_point = np.repeat(of_run, lengths).take(order)
    cells = np.flatnonzero(np.diff(starts) >= 2 * RULES.strip_returns)
    cells = cells[:: len(cells) // RULES.strip_cells + 1]
    lows = np.full((len(strips), len(cells)), np.nan)
    _quartiles(of_point, z, starts, cells, RULES.strip_returns, RULES.strip_layer_m, lows)
    return Strips(of_point, strips >> 32, adjusted(lows, np.bincount(of_run, lengths)))


def adjusted(lows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The offsets that best explain the median differences of rows of soil heights, by least squares.

    All are 0 unless some pair differs beyond chance. Their mean, weighted by `sizes`, is 0.
    """
    count = len(lows)
    # A very weak pull towards 0 fixes the mean, which differences leave open.
    normal, right, differ = np.diag(sizes / sizes.sum()), np.zeros(count), False
    for first, second in zip(*np.triu_indices(count, 1), strict=True):
        gaps = lows[first] - lows[second]
        gaps = np.sort(gaps[np.isfinite(gaps)])
        if (cells := len(gaps)) >= RULES.least_samples:
            gap = (gaps[cells // 2] + gaps[(cells - 1) // 2]) / 2
            error = _MEDIAN_ERROR * (gaps[-1 - cells // 4] - gaps[cells // 4]) / np.sqrt(cells)
            error = max(error, RULES.least_strip_error_m)
            differ |= abs(gap) > max(RULES.significance * error, RULES.least_noise_m)
            pair = np.eye(count)[first] - np.eye(count)[second]
            normal += np.outer(pair, pair) / error**2
            right += pair * gap / error**2
    return np.linalg.solve(normal, right).round(4) if differ else np.zeros(count)


@kernel
def _quartiles(
    strips: np.ndarray, z: np.ndarray, starts: np.ndarray, cells: np.ndarray, least: int, depth: float,
    lows: np.ndarray,
) -> None:  # fmt: skip
    """Each strip's lower quartile in each cell, at a rank whose expectation does not follow the count."""
    for rank in range(len(cells)):
        own, heights = strips[starts[cells[rank]] : starts[cells[rank] + 1]], z[starts[cells[rank]] :]
        for strip in range(len(lows)):
            count = 0
            for other in own:
                count += other == strip
            if count >= least:
                wanted, passed, lowest, before = (count + 1) / 4 - 1, 0, 0.0, 0.0
                for point in range(len(own)):
                    if own[point] == strip:
                        lowest = heights[point] if passed == 0 else lowest
                        if passed > wanted:
                            if heights[point] - lowest < depth:
                                lows[strip, rank] = before + (wanted % 1) * (heights[point] - before)
                            break
                        before, passed = heights[point], passed + 1
