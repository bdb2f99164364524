"""The heights of a plot's lowest returns: where its plants begin, and whether its soil looks like soil.

Above a true terrain, the soil's returns scatter normally about 0 by the scanner's noise, and leaves get no
fewer upward. What departs from that shows a wrong terrain, or soil that is not clear of the plants.
"""

import math
from typing import NamedTuple

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.terrain.rules import RULES

# Heights are counted between these deviations of the noise, in so many bins to a deviation.
_LOWEST, _HIGHEST, _PER_DEVIATION = -6, 10, 4
_EDGES = np.arange(_LOWEST * _PER_DEVIATION, _HIGHEST * _PER_DEVIATION + 1) / _PER_DEVIATION
_MIDDLES = (_EDGES[1:] + _EDGES[:-1]) / 2
# The thresholds that are tried, in deviations, and the share of the soil's returns above each.
_STEPS = np.linspace(1.0, 3.5, 51)
_TAIL = np.array([math.erfc(step / math.sqrt(2)) / 2 for step in _STEPS])


class SoilLayer(NamedTuple):
    """Per plot: the plant `threshold` and the terrain's `misfit` in m, and the returns in a `shoulder`.

    Those could as well be soil as plants, as when they lie just above the threshold with fewer above them.
    """

    threshold: np.ndarray
    misfit: np.ndarray
    shoulder: np.ndarray


def soil_layers(height: np.ndarray, starts: np.ndarray, noise: float) -> SoilLayer:
    """Plot n has the heights from `starts[n]` up to `starts[n + 1]`."""
    noise = max(noise, RULES.least_noise_m)
    counts = np.zeros((len(starts) - 1, len(_EDGES) + 1))
    _count(height, starts, _PER_DEVIATION / noise, counts)
    up_to, plots = counts.cumsum(axis=1), np.arange(len(counts))

    depth, chance = _depth(counts[:, 1:-1])
    # A sward or a bank in the tile scatters more than a plot's own soil, whose deviations are used from here.
    # Under a terrain that lies low, fewer returns lie just beneath it than just above, and they seem shallow.
    beneath, above = (counts[:, 1:-1] @ (abs(_MIDDLES - side) < 0.5) + 1 for side in (-0.5, 0.5))
    own = np.clip((depth + chance) * np.maximum(above / beneath, 1) ** 0.5, RULES.least_noise_m / noise, 1)

    def below(deviations: np.ndarray | float) -> np.ndarray:
        place = (np.minimum(deviations * own, _HIGHEST) - _LOWEST) * _PER_DEVIATION
        edge = place.astype(int)
        return up_to[plots, edge] + (place - edge) * counts[plots, edge + 1]

    near, midway, far = RULES.threshold_bands
    soil, straying = below(0), math.erfc(near / math.sqrt(2)) - math.erfc(midway / math.sqrt(2))
    # Some of the soil strays into each band: into the upper one, as much as into its mirror image.
    lower = (below(midway) - below(near) - straying * soil).clip(0) / (midway - near)
    upper = (below(far) - below(midway) - below(-midway) + below(-far)).clip(0) / (far - midway)
    thinning = np.minimum((lower + RULES.few_leaves) / (upper + RULES.few_leaves), 1)
    balance = _balance(soil, np.minimum(lower, upper), thinning)
    threshold = np.maximum(balance, RULES.least_threshold_m / (own * noise))
    bands = np.diff([below(threshold + band * RULES.shoulder_deviations) for band in range(5)], axis=0)
    # What the bands up to each hold beyond its own count.
    shoulder = (bands.cumsum(axis=0) - np.arange(1, 5)[:, None] * bands).max(axis=0)
    # Dense leaves that reach down into the soil's scatter, or beneath the least threshold, are no clearer.
    # Those that thin out toward the soil leave fewer to mistake.
    unsure = RULES.unsure_leaves * np.sqrt(thinning)
    shoulder = np.maximum(shoulder, (unsure + threshold - balance) * lower)
    return SoilLayer(threshold * own * noise, _misfit(counts[:, 1:-1]) * noise, shoulder)


def _balance(soil: np.ndarray, band: np.ndarray, thinning: np.ndarray) -> np.ndarray:
    """The deviations at which as much soil is taken for leaves as leaves for soil.

    `soil` counts the lower half of its scatter. Leaves reach down into that from a `band` above, `thinning`
    out as they do between bands. On bare soil this gives 3.5, and under dense low leaves about 1.3.
    """
    at_soil, power = RULES.leaves_at_soil
    leaves = at_soil * band * thinning**power
    excess = 2 * soil[:, None] * _TAIL - leaves[:, None] * _STEPS
    return _STEPS[np.count_nonzero(excess[:, :-1] > 0, axis=1)]


def _depth(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The root mean square in deviations of the returns beneath the terrain, and how far chance moves it."""
    beneath = (_MIDDLES < 0) & (-RULES.stray_deviations < _MIDDLES)
    low = counts @ beneath + RULES.least_samples
    return np.sqrt((counts @ (beneath * _MIDDLES**2) + RULES.least_samples) / low), low**-0.5


def _misfit(counts: np.ndarray) -> np.ndarray:
    """By how many deviations the terrain lies too high, beyond chance, from the counts at `_MIDDLES`.

    If it lies in a sward or a mat, the returns beneath it reach deeper than noise does. If it was drawn from
    a sward to the soil under the crop, that soil's layer lies beneath it.
    """
    near, (depth, chance) = abs(_MIDDLES) < RULES.significance, _depth(counts)
    close = counts @ near + RULES.least_samples
    sinking = -(counts @ (near * _MIDDLES)) / close - close**-0.5
    return RULES.misfit_gain * np.maximum(depth - 1 - chance, sinking).clip(0)


@kernel
def _count(height: np.ndarray, starts: np.ndarray, bins_per_m: float, counts: np.ndarray) -> None:
    """The first and last bins hold all that lies beyond the edges."""
    first, last = 1.0 - _LOWEST * _PER_DEVIATION, counts.shape[1] - 1.0
    for plot in range(len(starts) - 1):
        for point in range(starts[plot], starts[plot + 1]):
            counts[plot, np.uint32(min(max(height[np.uint64(point)] * bins_per_m + first, 0.0), last))] += 1
