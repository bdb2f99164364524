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
_SWELL_M = RULES.swell_length_m


def span(grid: Grid, heights: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Heights at all nodes, and their standard error in m, which is 0 where `seen`. Some must be seen."""
    heights = np.where(seen, heights, 0.0)
    plane = grid.plane(heights, seen * 1.0)
    along, along_variance = _lines(heights.T, plane.T, seen.T, grid.steps[0])
    across, across_variance = _lines(heights, plane, seen, grid.steps[1])
    along, along_variance = along.T, along_variance.T
    # The variances are rough guesses, so the better line is favoured beyond their ratio.
    share = across_variance**2 / (along_variance**2 + across_variance**2 + 1e-24)
    variance = (
        share * along_variance + (1 - share) * across_variance + share * (1 - share) * (along - across) ** 2
    )
    return across + share * (along - across), np.minimum(np.sqrt(variance), RULES.unknown_error_m)


def roughness(heights: np.ndarray, seen: np.ndarray, step_m: float) -> float:
    """By how many m the soil usually departs from a short straight line along the second axis."""
    lag = max(round(RULES.roughness_lag_m / step_m), 1)
    heights, seen = heights[::2], seen[::2]
    whole = seen[:, : -2 * lag] & seen[:, lag:-lag] & seen[:, 2 * lag :]
    bends = (heights[:, lag:-lag] - (heights[:, : -2 * lag] + heights[:, 2 * lag :]) / 2)[whole]
    return (
        float(np.sqrt(np.mean(np.minimum(bends**2, RULES.rough_m**2)))) if len(bends) else RULES.usual_noise_m
    )


def _lines(
    heights: np.ndarray, plane: np.ndarray, seen: np.ndarray, step_m: float
) -> tuple[np.ndarray, np.ndarray]:
    """Straight lines over the gaps along the second axis, and their variance."""
    found, variance = np.array(heights, order="C"), np.zeros(heights.shape)
    rough = RULES.rough_share * roughness(found, seen, step_m)
    errors = (rough, RULES.rim_share, RULES.roughness_lag_m, RULES.swell_per_m, RULES.overhang_per_m)
    _draw(found, np.ascontiguousarray(plane), np.ascontiguousarray(seen), step_m, errors, variance)
    return found, variance


@kernel
def _rim_roughness(heights: np.ndarray, plane: np.ndarray, seen: np.ndarray, rim: int, lag: int) -> float:
    """How far the soil departs from both level and the land's slope, within `lag` nodes of a gap's rim."""
    tilted, level, step = 0.0, 0.0, 1 if lag > 0 else -1
    for node in range(rim + step, min(max(rim + lag + step, -1), len(seen)), step):
        if seen[node]:
            level = max(level, abs(heights[node] - heights[rim]))
            tilted = max(tilted, abs(heights[node] - heights[rim] - plane[node] + plane[rim]))
    return min(tilted, level)


@kernel
def _draw(
    heights: np.ndarray,
    plane: np.ndarray,
    seen: np.ndarray,
    step_m: float,
    errors: tuple[float, float, float, float, float],
    variance: np.ndarray,
) -> None:
    usual, rim_share, lag_m, swell, overhang = errors
    lines, length = heights.shape
    lag = max(round(lag_m / step_m), 1)
    for line in range(lines):
        start, z, tilt = -1, heights[line], plane[line]
        for end in range(length + 1):
            if end < length and not seen[line, end]:
                continue
            if end > start + 1:
                first = _rim_roughness(z, tilt, seen[line], start, -lag) if start >= 0 else 0.0
                last = _rim_roughness(z, tilt, seen[line], end, lag) if end < length else 0.0
            for node in range(start + 1, end):
                before, after = (node - start) * step_m, (end - node) * step_m
                if start >= 0 and end < length:
                    rise, part = z[end] - z[start], before / (before + after)
                    z[node] = z[start] + part * rise
                    # A rise that the land's slope does not explain may be a step, anywhere in the gap.
                    step = min(abs(rise), abs(rise - tilt[end] + tilt[start]))
                    step = max(step - overhang * (before + after) / 2, 0.0)
                    distance, rough = 2 * part * after, first + part * (last - first)
                    doubt = (swell * distance) ** 2 * max(distance / _SWELL_M, 1) + step**2 * part * (
                        1 - part
                    )
                elif start >= 0 or end < length:
                    rim, distance, rough = (start, before, first) if start >= 0 else (end, after, last)
                    z[node], doubt = z[rim] - tilt[rim] + tilt[node], (overhang * distance) ** 2
                else:
                    z[node], distance, rough, doubt = tilt[node], 0.0, 0.0, _NO_LINE
                variance[line, node] = doubt + (max(usual, rim_share * rough) * min(distance / lag_m, 1)) ** 2
            start = end
