"""Split a histogram in two. Each function returns the last bin of the lower class."""

import numpy as np


def balanced_threshold(counts: np.ndarray) -> int:
    """Balanced histogram thresholding (Anjos and Shahbazkia 2008).

    The occupied bins lie on a scale whose fulcrum stays at their middle. The outermost bin of the heavier
    side is taken off until one bin is left. It finds the valley only between classes of similar weight.
    """
    occupied = np.flatnonzero(counts)
    first, last = (int(occupied[0]), int(occupied[-1])) if len(occupied) else (0, 0)
    weights = counts.tolist()
    middle = (first + last) // 2
    lean = sum(weights[middle + 1 :]) - sum(weights[: middle + 1])
    while first < last:
        if lean > 0:
            lean -= weights[last]
            last -= 1
        else:
            lean += weights[first]
            first += 1
        if (first + last) // 2 < middle:
            lean += 2 * weights[middle]
        elif (first + last) // 2 > middle:
            lean -= 2 * weights[middle + 1]
        middle = (first + last) // 2
    return middle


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
