"""Split a histogram in two, or find a gap in it. A threshold is the last bin of the lower class."""

import numpy as np

# A gap is this many of these steps from soil to leaf, and holds at most this share of the smaller class.
_GAP_STEPS, _GAP_EDGES, _MOST_IN_GAP = 3, np.linspace(0.1, 0.7, 13), 0.004
_LEAST_WAY = 0.0075  # Of greenness or NDVI. Soil varies by as much.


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
    however their plants differ.
    """
    if not leaf.any():
        return False
    counts = np.histogram(values, soil + _GAP_EDGES * max(np.median(values[leaf]) - soil, _LEAST_WAY))[0]
    fewer = min(np.count_nonzero(leaf), np.count_nonzero(~leaf))
    return bool(np.convolve(counts, np.ones(_GAP_STEPS), "valid").min() <= _MOST_IN_GAP * fewer)
