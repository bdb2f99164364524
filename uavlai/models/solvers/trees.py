"""Regression trees: random forests (Breiman 2001), extra trees (Geurts et al. 2006) and gradient boosting.

Nested validation fits thousands of small ensembles, where a general library spends its time on set-up.
`benchmarks.models` measures the gain over scikit-learn's.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from uavlai.compiled import kernel

# A node's occupied bins are the bits of one 64-bit word, so that small nodes skip the empty ones.
BINS = 63
_UNLIMITED_DEPTH = 64


@dataclass(frozen=True)
class Forest:
    """A sum of trees. Tree t starts at node `roots[t]`.

    A row goes to node `left` if its value in `column` is at most `value`, otherwise to node `right`.
    At a leaf `column` is -1 and `value` is added to the prediction.
    """

    roots: np.ndarray
    column: np.ndarray
    value: np.ndarray
    left: np.ndarray
    right: np.ndarray
    intercept: float
    importance: np.ndarray

    def predict(self, X: np.ndarray) -> np.ndarray:
        rows = np.require(X, float, ["C", "W"])
        return self.intercept + _walk(rows, self.roots, self.column, self.value, self.left, self.right)

    def part(self, start: int, stop: int) -> "Forest":
        """The sum of these trees alone, with the intercept only if the first is among them."""
        return replace(self, roots=self.roots[start:stop], intercept=0.0 if start else self.intercept)


def grow_forest(
    X: np.ndarray,
    y: np.ndarray,
    *,
    trees: int = 200,
    feature_share: float = 1 / 3,
    min_leaf: int = 1,
    depth: int = _UNLIMITED_DEPTH,
    random_cuts: bool = False,
    learning_rate: float = 0.0,
    seed: int = 0,
) -> Forest:
    """The mean of trees on bootstrap samples or, with `random_cuts`, of extra trees on all rows.

    With a `learning_rate` it is histogram gradient boosting: each tree fits what the earlier ones left.
    `importance` is each column's share of the squared error that the splits removed.
    """
    columns = np.array(np.transpose(X), float, order="C")
    codes, lower, upper = _binned(columns, np.argsort(columns, axis=1))
    nodes = trees * min(2 * (len(y) // min_leaf) + 1, 2 ** (depth + 1))
    roots, column, left = np.empty(trees, np.int32), np.empty(nodes, np.int32), np.empty(nodes, np.int32)
    value, gains = np.empty(nodes), np.zeros(len(columns))
    tries, mean = max(1, round(feature_share * len(columns))), float(np.mean(y))
    used = _grow(
        (columns, codes, lower, upper),
        np.asarray(y, float) - mean,
        (tries, int(min_leaf), int(depth), bool(random_cuts), float(learning_rate), int(seed) % 2**32),
        (roots, column, value, left, gains),
    )
    column, value, left = column[:used].copy(), value[:used].copy(), left[:used].copy()
    return Forest(roots, column, value, left, left + 1, mean, gains / (gains.sum() or 1))


boost_trees = partial(grow_forest, min_leaf=5, feature_share=1.0)


@kernel
def _binned(columns: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each value's bin of about equal count, and each bin's least and greatest value."""
    width, count = columns.shape
    codes = np.empty((width, count), np.uint8)
    lower, upper = np.empty((width, BINS)), np.empty((width, BINS))
    for j in range(width):
        code, last = -1, np.nan
        for rank in range(count):
            x = columns[j, order[j, rank]]
            if x != last and rank * BINS >= (code + 1) * count:
                code += 1
                lower[j, code] = x
            upper[j, code] = last = x
            codes[j, order[j, rank]] = code
    return codes, lower, upper


@kernel
def _grow(data: tuple, y: np.ndarray, settings: tuple, out: tuple) -> int:
    columns, codes, lower, upper = data
    tries, min_leaf, max_depth, random_cuts, rate, seed = settings
    roots, column, value, left, gains = out
    width, count = columns.shape
    state = np.uint64(seed)
    rows, choices, here = np.empty(count, np.int64), np.empty(width, np.int64), np.empty(count)
    sums, counts = np.zeros(BINS), np.zeros(BINS, np.int64)
    waiting = np.empty((max_depth + 2, 4), np.int64)
    for j in range(width):
        choices[j] = j
    used = 0
    for tree in range(len(roots)):
        for i in range(count):
            state, draw = _uniform(state)
            rows[i] = i if rate or random_cuts else int(draw * count)
        roots[tree] = used
        waiting[0, 0], waiting[0, 1], waiting[0, 2], waiting[0, 3] = used, 0, count, 0
        used += 1
        top = 1
        while top:
            top -= 1
            node, start, stop, depth = waiting[top, 0], waiting[top, 1], waiting[top, 2], waiting[top, 3]
            size, total, pure = stop - start, 0.0, True
            members = rows[start:stop]
            for i in range(size):
                here[i] = y[members[i]]
                total += here[i]
                pure &= here[i] == here[0]
            best, best_gain, best_cut = -1, 0.0, 0.0
            for tried in range(0 if pure or size < 2 * min_leaf or depth == max_depth else width):
                if tried >= tries and best >= 0:
                    break
                state, draw = _uniform(state)
                pick = tried + int(draw * (width - tried))
                j = choices[pick]
                choices[pick], choices[tried] = choices[tried], j
                if random_cuts:
                    state, draw = _uniform(state)
                    gain, cut = _random_cut(columns[j], members, here, total, min_leaf, draw)
                else:
                    gain, a, b = _best_cut(codes[j], members, here, total, min_leaf, best_gain, sums, counts)
                    cut = 0.5 * (upper[j, a] + lower[j, b])
                    cut = cut if cut < lower[j, b] else upper[j, a]
                if gain > best_gain:
                    best, best_gain, best_cut = j, gain, cut
            column[node], left[node] = best, 0
            if best < 0:
                value[node] = total / size * (rate if rate else 1 / len(roots))
                for i in range(size if rate else 0):
                    y[members[i]] -= value[node]
                continue
            middle = start
            for i in range(start, stop):
                if columns[best, rows[i]] <= best_cut:
                    rows[i], rows[middle] = rows[middle], rows[i]
                    middle += 1
            value[node], left[node] = best_cut, used
            gains[best] += best_gain
            for side in range(2):
                waiting[top, 0], waiting[top, 3] = used, depth + 1
                waiting[top, 1], waiting[top, 2] = (middle, stop) if side else (start, middle)
                used += 1
                top += 1
    return used


@kernel
def _uniform(state: np.uint64) -> tuple[np.uint64, float]:
    """Knuth's 64-bit linear congruential generator: the same numbers on every platform and version."""
    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return state, (state >> np.uint64(11)) * 2.0**-53


@kernel
def _gain(below: float, count: int, total: float, size: int, best: float) -> float:
    """The fall in squared error when `count` rows, whose targets sum to `below`, are split off.

    It is 0 if clearly less than `best`, which spares most cuts the division.
    """
    excess, weight = below * size - total * count, float(count) * (size - count) * size
    return excess * excess / weight if excess * excess > 0.999 * best * weight else 0.0


@kernel
def _best_cut(
    codes: np.ndarray,
    rows: np.ndarray,
    y: np.ndarray,
    total: float,
    min_leaf: int,
    best: float,
    sums: np.ndarray,
    counts: np.ndarray,
) -> tuple[float, int, int]:
    """The greatest gain, `best` included, and the bins on both sides of its cut.

    `sums` and `counts` are zero before and after.
    """
    occupied = 0
    for i in range(len(rows)):
        code = codes[np.uint64(rows[i])]
        sums[code] += y[i]
        counts[code] += 1
        occupied |= 1 << int(code)
    before, after, previous, below, count = 0, 0, 0, 0.0, 0
    while occupied:
        code = trailing_zeros(occupied) & 63  # type: ignore[call-arg]
        occupied &= occupied - 1
        if min_leaf <= count <= len(rows) - min_leaf:
            gain = _gain(below, count, total, len(rows), best)
            if gain > best:
                best, before, after = gain, previous, code
        below += sums[code]
        count += counts[code]
        sums[code], counts[code], previous = 0.0, 0, code
    return best, before, after


@kernel
def _random_cut(
    values: np.ndarray, rows: np.ndarray, y: np.ndarray, total: float, min_leaf: int, draw: float
) -> tuple[float, float]:
    least, most = np.inf, -np.inf
    for i in range(len(rows)):
        x = values[np.uint64(rows[i])]
        least, most = (x if x < least else least), (x if x > most else most)
    cut, below, count = least + draw * (most - least), 0.0, 0
    for i in range(len(rows)):
        inside = values[np.uint64(rows[i])] <= cut
        below += y[i] * inside
        count += inside
    allowed = min_leaf <= count <= len(rows) - min_leaf
    return (_gain(below, count, total, len(rows), 0.0) if allowed else 0.0), cut


@kernel
def _walk(
    X: np.ndarray,
    roots: np.ndarray,
    column: np.ndarray,
    value: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
) -> np.ndarray:
    answer = np.zeros(len(X))
    # A block of rows and one tree stay in the cache together.
    for start in range(0, len(X), 128):
        for root in roots:
            for i in range(start, min(start + 128, len(X))):
                node = root
                while column[node] >= 0:
                    node = left[node] if X[i, column[node]] <= value[node] else right[node]
                answer[i] += value[node]
    return answer
