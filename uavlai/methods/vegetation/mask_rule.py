"""Draw the rule that tells plant from background from the greenness histogram of a whole flight."""

import math

import numpy as np

from uavlai.methods.vegetation.greenness import LEVELS, PLAINLY_GREEN, STEPS, MaskRule
from uavlai.methods.vegetation.threshold import balanced_threshold

# Greenness as a share of brightness, so that exposure does not matter.
_NEARLY_GREY = 0.06  # Stones, straw and shadow stay below this.
_SOIL_SPAN = 0.10  # A colour cast can make soil this green, and a plant exceeds the soil by as much.

_SOIL_DEVIATIONS = 2.5
_CORE = 2 / 3  # A leaf's core begins this far along the way from the soil to the typical leaf.
_AGREEMENT = 0.02  # The share of the smaller class by which balancing may differ from the check.
_RISE = 2  # Counts that grow by this factor after a valley are plants of another colour.
_FEW = 0.001  # A peak that holds no more than this share of the flight is chance.
_BELL = np.exp(-0.5 * (np.arange(-4 * STEPS, 4 * STEPS + 1) / STEPS) ** 2)


def flight_rule(counts: np.ndarray, light: np.ndarray) -> tuple[MaskRule, bool]:
    """The rule for the two rows of a smoothed `histogram`, and whether balancing gave its threshold.

    Balanced histogram thresholding proposes a threshold. It stands if it divides the pixels as a check does,
    which stays between soil and leaves, clear of the soil's scatter and of grey, and below what is plainly
    green. Neither bare soil nor a closed canopy is therefore split.
    """
    brightness = max(round(float(light.sum() / max(counts.sum(), 1)), 1), 1.0)
    smooth, smooth_light = (np.convolve(row, _BELL, "same") for row in (counts, light))
    soil, scatter = _soil_peak(counts, smooth, smooth_light)
    highest = max(soil, 0) + PLAINLY_GREEN * brightness
    clear_of_soil = soil + max(_SOIL_SPAN * brightness, _SOIL_DEVIATIONS * scatter)
    lowest = min(max(_NEARLY_GREY * brightness, clear_of_soil), highest)
    leaf = _median(counts * (lowest < LEVELS), lowest)
    core = min(max(soil + _CORE * (leaf - soil), lowest), highest)
    checked = math.floor(_pale_valley(smooth, smooth_light, lowest, core, leaf) * STEPS) / STEPS

    proposed = float(LEVELS[balanced_threshold(counts)])
    above = counts[checked < LEVELS].sum()
    disputed = abs(counts[proposed < LEVELS].sum() - above)
    stands = bool(lowest <= proposed <= highest and disputed < _AGREEMENT * min(above, counts.sum() - above))
    return MaskRule(proposed if stands else checked, soil, brightness), stands


def _pale_valley(smooth: np.ndarray, light: np.ndarray, lowest: float, core: float, leaf: float) -> float:
    """`core`, unless the counts rise again before it: then the valley below those paler plants."""
    few = _FEW * smooth.sum() / _BELL.sum()
    # Straw may be greener than a dark flight's soil, but not for its own brightness.
    straw = LEVELS[(LEVELS * smooth <= _NEARLY_GREY * light) & (smooth > few)].max(initial=lowest)
    span = (straw <= LEVELS) & (leaf >= LEVELS)
    levels, heights = LEVELS[span], smooth[span]
    before, after = np.minimum.accumulate(heights), np.minimum.accumulate(heights[::-1])[::-1]
    # Fine leaves and gaps blur into one peak. Its foot has neither soil before it nor a second valley after.
    apart = (_RISE * before < smooth[straw >= LEVELS].max()) | (heights > _RISE * after)
    risen = apart & (heights > _RISE * before + few) & (levels <= core)
    return float(levels[before[: risen.argmax()].argmin()]) if risen.any() else core


def _soil_peak(counts: np.ndarray, smooth: np.ndarray, light: np.ndarray) -> tuple[float, float]:
    """The greenness and standard deviation of the soil. With no peak that can be soil, those of pure grey."""
    # Leaves under a cloud have little greenness too, but much for their brightness.
    greyish = smooth * (LEVELS * smooth <= _SOIL_SPAN * light)
    peak = int(np.argmax(greyish))
    if not greyish[peak] or greyish[peak] < smooth[max(peak - 1, 0) : peak + 2].max():
        return 0.0, 0.0
    soil = float(LEVELS[peak])
    # Only the side away from green is free of leaves.
    return soil, (soil - _median(counts * (soil >= LEVELS), soil)) / 0.6745


def _median(counts: np.ndarray, if_empty: float) -> float:
    below = np.cumsum(counts)
    return float(LEVELS[np.searchsorted(below, below[-1] / 2)]) if below[-1] else if_empty
