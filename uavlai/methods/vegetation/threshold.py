"""Split a histogram in two, or find a gap in it. A threshold is the last bin of the lower class."""

import numpy as np

from uavlai.methods.vegetation.spread import STILL

# A gap is this many of these steps from soil to leaf, and holds at most this share of the smaller class.
_GAP_STEPS, _GAP_EDGES, _MOST_IN_GAP = 3, np.linspace(0.1, 0.7, 13), 0.004
_LEAST_WAY = 0.0075  # Of greenness or NDVI. Soil varies by as much.
# Two contrasts in a run of eight pixels: of its halves, and of every other pixel. Noise makes them alike.
_HALVES, _ALTERNATE = np.repeat([1, -1], 4) / 4, np.tile([1, -1], 4) / 4
_CHANCE = 5  # Over the root of the runs: three standard errors of ln(one median contrast / the other).


def balanced_threshold(counts: np.ndarray) -> int:
    """Balanced histogram thresholding (Anjos and Shahbazkia 2008).

    The occupied bins lie on a scale whose fulcrum stays at their middle. The outermost bin of the heavier
    side is taken off until one bin is left. It finds the valley only between classes of similar weight.
    """
    occupied = np.flatnonzero(counts)
    first, last = (int(occupied[0]), int(occupied[-1])) if len(occupied) else (0, 0)
    below = [0, *np.cumsum(counts, dtype=float).tolist()]  # The weight of the bins before each.
    while first < last:
        left = below[(first + last) // 2 + 1]
        if below[last + 1] - left > left - below[first]:
            last -= 1
        else:
            first += 1
    return first


def otsu_threshold(counts: np.ndarray) -> int:
    """The split with the largest variance between the classes (Otsu 1979); in an empty gap, its middle."""
    below = np.cumsum(counts, dtype=float)
    moment = np.cumsum(counts * np.arange(len(counts)), dtype=float)
    pairs = below * (below[-1] - below)
    if not pairs.any():
        return int(np.argmax(counts))
    between = (moment[-1] * below - moment * below[-1]) ** 2 / np.where(pairs > 0, pairs, np.inf)
    best = np.flatnonzero(between == between.max())
    return int(best[len(best) // 2])


def has_whole_pixels(values: np.ndarray, leaf: np.ndarray, soil: float) -> bool:
    """Whether a sample's greenness or NDVI shows no mixtures of the `soil` with the pixels that are `leaf`.

    Mixtures fill the whole way from the soil's value to the leaves'. Whole pixels leave a gap in it,
    however their plants differ. So does a crop that mixes every pixel, beside bare ground, but it is patchy.
    """
    if not leaf.any():
        return False
    counts = np.histogram(values, soil + _GAP_EDGES * max(np.median(values[leaf]) - soil, _LEAST_WAY))[0]
    fewer = min(np.count_nonzero(leaf), np.count_nonzero(~leaf))
    gap = np.convolve(counts, np.ones(_GAP_STEPS), "valid").min() <= _MOST_IN_GAP * fewer
    return bool(gap) and not is_patchy(values, leaf)


def is_patchy(values: np.ndarray, leaf: np.ndarray) -> bool:
    """Whether neighbours among the `leaf` rise and fall together, as over the gaps of a crop.

    The pixels come row by row.
    """
    runs, on_leaf = (
        own[: len(own) // len(_HALVES) * len(_HALVES)].reshape(-1, len(_HALVES)) for own in (values, leaf)
    )
    runs = runs[on_leaf.all(axis=1)]
    if not len(runs):
        return False
    broad, fine = (np.median(abs(runs @ signs)) for signs in (_HALVES, _ALTERNATE))
    return bool(broad > np.exp(_CHANCE / len(runs) ** 0.5) * fine + STILL)
