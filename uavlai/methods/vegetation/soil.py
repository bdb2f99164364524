"""Find the colour of a flight's soil in a sample of its pixels.

Soil is a peak in the histogram of greenness, taken in logarithms. A colour cast or a change of exposure then
only moves the histogram along, and the same pixels are found.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from uavlai.methods.vegetation.pixel_features import RED_WEIGHT

# All in units of greenness, which is a natural logarithm of a ratio. Chosen on simulated fields.
_STEP, _SPAN = 0.005, 3.0  # The histogram's bins, and how far it reaches to both sides of grey.
_FINEST = 0.015  # The least smoothing of the histogram: what rounding to 8 bits does to a dull colour.
_GREEN_DISCOUNT = 0.1  # A peak this much greener than another must be e times as high to be the soil.
_PEAK_WIDTH = 2.5  # Deviations of the noise to both sides of a peak that belong to it.
_CLEAR_OF_NOISE = 4  # Deviations of the noise by which a tail must leave its peak to be something else.
_SOIL_SCATTER = 0.12  # And by how much at least: one soil seldom varies more.
_LEAST_SOIL = 0.004  # Share of the sample. A smaller peak may be a marker or a person.
_TAIL = (0.01, 0.04)  # Quantiles of greenness that stand in where nearly every pixel holds some leaf.
_QUARTILE_OF_DIFFERENCES = 0.45  # Deviations: the lower quartile of |x - y|, for normal x and y.
_DARKEST = 0.02  # Share of the sample's mean. Darker values are raised to it, as they have no logarithm.
# A gap is this many of these steps from soil to leaf, and holds at most this share of the smaller class.
_GAP_BINS, _GAP_EDGES, _MOST_IN_GAP = 3, np.linspace(0.1, 0.7, 13), 0.004


class SoilRange(NamedTuple):
    """What can be soil to one kind of camera.

    `excess` says how far a colour lies towards leaves. Up to `ordinary` it needs no explaining, up to `sure`
    it is soil, up to `most` it may be, and past that it is not. Peaks below the greenness `plain` are all
    equally like soil. `usual` is the colour to assume where none is seen. `coloured` says that the first and
    third channels differ.
    """

    excess: Callable[[np.ndarray], float]
    ordinary: float
    sure: float
    most: float
    plain: float
    usual: tuple[float, float, float]
    coloured: bool


class Soil(NamedTuple):
    """The soil's `colour`, whether it was `seen`, and the `noise` in greenness.

    With `doubt`, what was taken for soil is green enough to be leaves.
    """

    colour: np.ndarray
    seen: bool
    doubt: bool
    noise: float


def log_greenness(colours: np.ndarray) -> np.ndarray:
    """0.75 ln(G / R) + 0.25 ln(G / B), of positive colours along the last axis."""
    return np.log(colours) @ np.array([-RED_WEIGHT, 1, RED_WEIGHT - 1], np.float32)


def above_black(colours: np.ndarray) -> np.ndarray:
    """The (pixels, 3) colours, with none so dark that it has no logarithm."""
    colours = np.maximum(colours, 0, dtype=np.float32)
    return np.maximum(colours, _DARKEST * colours.mean() + np.float32(1e-9))


def find_soil(colours: np.ndarray, limits: SoilRange) -> Soil:
    """The soil among positive (pixels, 3) colours, in the order of rows so that most follow a neighbour."""
    greenness = log_greenness(colours)
    noise = _noise(greenness)
    if limits.coloured:
        # Mixtures make neighbours differ in greenness too, but hardly in red against blue.
        noise = min(noise, _noise(np.log(colours[:, 0] / colours[:, 2])))
    bins = ((greenness.clip(-_SPAN, _SPAN) + _SPAN) / _STEP).astype(np.intp)
    levels = np.arange(round(2 * _SPAN / _STEP) + 1) * _STEP - _SPAN
    counts = np.bincount(bins, minlength=len(levels))
    sums = np.array([np.bincount(bins, channel, len(levels)) for channel in colours.T])

    def mean_colour(low: float, high: float) -> tuple[np.ndarray, float]:
        within = (levels >= low - _STEP) & (levels <= high)
        count = max(counts[within].sum(), 1)
        return sums[:, within].sum(axis=1) / count, count / len(bins)

    low, high = np.quantile(levels[bins], _TAIL)
    colour = mean_colour(low, high)[0]
    apart = np.median(greenness) - high > _SOIL_SCATTER
    excess = limits.excess(colour) if apart else np.inf
    # Dark pixels have noisy colours, so each counts by its brightness.
    for peak in _peaks(levels, sums[1], noise, limits.plain):
        found, share = mean_colour(peak - _PEAK_WIDTH * noise, peak + _PEAK_WIDTH * noise)
        if share < _LEAST_SOIL or (own := limits.excess(found)) > limits.most:
            continue
        # A greenish peak with a long tail away from green is made of mixtures, and the tail is the soil.
        tailed, clear = peak - high > _SOIL_SCATTER, peak - high > _CLEAR_OF_NOISE * noise
        if not (tailed and clear and own > limits.ordinary):
            colour, excess = colour if tailed and own > limits.sure else found, own
        break
    if excess > limits.most:
        return Soil(np.array(limits.usual) * colours[:, 1].mean() / limits.usual[1], False, False, noise)
    return Soil(colour, True, bool(excess > limits.sure), noise)


def _noise(values: np.ndarray) -> float:
    steps = np.abs(np.diff(values, append=values[-1]))
    return max(float(np.quantile(steps, 0.25)) / _QUARTILE_OF_DIFFERENCES, _FINEST)


def _peaks(levels: np.ndarray, weights: np.ndarray, noise: float, plain: float) -> np.ndarray:
    """The greenness of the histogram's peaks, the most like soil first."""
    reach = min(round(3 * noise / _STEP), len(levels) // 2)
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) * _STEP / noise) ** 2)
    smooth = np.convolve(weights, bell, "same")
    tops = np.flatnonzero((smooth[1:-1] > smooth[:-2]) & (smooth[1:-1] >= smooth[2:])) + 1
    return levels[tops[np.argsort(np.maximum(levels[tops], plain) / _GREEN_DISCOUNT - np.log(smooth[tops]))]]


def unmixed(greenness: np.ndarray, leaf: np.ndarray, soil: float) -> bool:
    """Whether a sample shows whole pixels only, from each pixel's greenness and those that are `leaf`.

    Mixtures fill the whole way from the soil's greenness to the leaves'. Whole pixels leave a gap in it,
    however their plants differ.
    """
    if not leaf.any():
        return False
    way = (greenness - soil) / max(np.median(greenness[leaf]) - soil, _FINEST)
    counts = np.histogram(way, _GAP_EDGES)[0]
    fewer = min(np.count_nonzero(leaf), np.count_nonzero(~leaf))
    return bool(np.convolve(counts, np.ones(_GAP_BINS), "valid").min() <= _MOST_IN_GAP * fewer)
