"""Span the gaps between soil that was seen, and say how far off that may be.

Ridges, beds, terraces, ditches and wheel tracks all run on unchanged in one direction. So each gap is
spanned by a straight line along the rows and by one across them, and each line counts for as much as the
soil that was seen is even in its direction.
"""

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.rules import RULES

# The variance of a line without any soil, which loses against every other.
_NO_LINE = 1e6
_LAG_M, _OVERHANG = RULES.roughness_lag_m, RULES.overhang_per_m
_SWELL, _SWELL_M = RULES.swell_per_m, RULES.swell_length_m
_ROUGHNESS_LINES = 40


def span(grid: Grid, heights: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Heights at all nodes, and their standard error in m, which is 0 where `seen`. Some must be seen.

    The `heights` are those above the land's usual slope, since soil is taken to run on level.
    """
    along, along_variance = (values.T.copy() for values in _lines(heights.T, seen.T, grid.steps[0]))
    across, across_variance = _lines(heights, seen, grid.steps[1])
    # The variances are rough guesses, so the better line is favoured beyond their ratio.
    share = across_variance**2 / (along_variance**2 + across_variance**2 + 1e-24)
    variance = share * along_variance + (1 - share) * (across_variance + share * (along - across) ** 2)
    return across + share * (along - across), np.minimum(np.sqrt(variance), RULES.unknown_error_m)


def roughness(heights: np.ndarray, seen: np.ndarray, step_m: float) -> float:
    """By how many m the soil usually departs from a short straight line along the second axis."""
    lag, stride = max(round(_LAG_M / step_m), 1), len(seen) // _ROUGHNESS_LINES + 1
    heights, seen = heights[::stride], seen[::stride]
    whole = seen[:, : -2 * lag] & seen[:, lag:-lag] & seen[:, 2 * lag :]
    bends = heights[:, lag:-lag] - (heights[:, : -2 * lag] + heights[:, 2 * lag :]) / 2
    squares, count = whole * np.minimum(bends**2, RULES.rough_m**2), np.count_nonzero(whole)
    return float(np.sqrt(squares.sum() / count)) if count else RULES.usual_noise_m


def _lines(heights: np.ndarray, seen: np.ndarray, step_m: float) -> tuple[np.ndarray, np.ndarray]:
    """Straight lines over the gaps along the second axis, and their variance."""
    found, variance = np.array(heights, np.float32, order="C"), np.zeros(heights.shape, np.float32)
    seen = np.ascontiguousarray(seen)
    _draw(found, seen, step_m, RULES.rough_share * roughness(found, seen, step_m), variance)
    return found, variance


@kernel
def _draw(heights: np.ndarray, seen: np.ndarray, step_m: float, rough: float, variance: np.ndarray) -> None:
    lines, length = heights.shape
    for line in range(lines):
        start, z = -1, heights[line]
        for end in range(length + 1):
            if end < length and not seen[line, end]:
                continue
            for node in range(start + 1, end):
                before, after = (node - start) * step_m, (end - node) * step_m
                if start >= 0 and end < length:
                    rise, part = z[end] - z[start], before / (before + after)
                    z[node], distance = z[start] + part * rise, 2 * part * after
                    doubt = (_SWELL * distance) ** 2 * max(distance * (1 / _SWELL_M), 1.0)
                    # A rise that is too steep for a swell may be a step, anywhere in the gap.
                    doubt += max(abs(rise) - _OVERHANG * (before + after) / 2, 0.0) ** 2 * part * (1 - part)
                elif start >= 0 or end < length:
                    z[node], distance = (z[start], before) if start >= 0 else (z[end], after)
                    doubt = (_OVERHANG * distance) ** 2
                else:
                    distance, doubt = 0.0, _NO_LINE
                variance[line, node] = doubt + (rough * min(distance * (1 / _LAG_M), 1.0)) ** 2
            start = end
