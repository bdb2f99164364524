"""Neighbourhoods on a grid: patches of nodes that hang together, and running extremes and sums."""

import numpy as np

from uavlai.compiled import kernel


def patches(members: np.ndarray, along: np.ndarray, across: np.ndarray) -> np.ndarray:
    """A number for each node, shared by the members that are linked, and 0 for the other nodes.

    `along` and `across` say whether each node is linked to the next in that direction.
    """
    labels = np.zeros(members.shape, np.int64)
    _label(members, along, across, np.arange(members.size + 1), labels)
    return labels


def patch_mean(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The mean of the values in each patch, by its number."""
    return np.bincount(labels.ravel(), values.ravel()) / np.maximum(np.bincount(labels.ravel()), 1)


@kernel(inline="always")
def _root(parents: np.ndarray, label: int) -> int:
    while parents[label] != label:
        parents[label] = parents[parents[label]]
        label = parents[label]
    return label


@kernel
def _label(
    members: np.ndarray, along: np.ndarray, across: np.ndarray, parents: np.ndarray, labels: np.ndarray
) -> None:
    rows, columns = members.shape
    count = 0
    for i in range(rows):
        for j in range(columns):
            if members[i, j]:
                behind = _root(parents, labels[i - 1, j]) if i and along[i - 1, j] else 0
                beside = _root(parents, labels[i, j - 1]) if j and across[i, j - 1] else 0
                if behind and beside:
                    parents[max(behind, beside)] = min(behind, beside)
                elif not behind and not beside:
                    count += 1
                labels[i, j] = max(behind, beside) or count
    for i in range(rows):
        for j in range(columns):
            labels[i, j] = _root(parents, labels[i, j])


def running(extreme: np.ufunc, values: np.ndarray, reach: tuple[int, int]) -> np.ndarray:
    """The `np.minimum` or `np.maximum` within so many nodes along and across the rows."""
    for axis, nodes in enumerate(reach):
        if nodes:
            first, last = (values.take([end] * nodes, axis) for end in (0, -1))
            lines, window = np.concatenate([first, values, last], axis).swapaxes(axis, 0), 1
            while shift := min(window, 2 * nodes + 1 - window):
                lines, window = extreme(lines[shift:], lines[:-shift]), window + shift
            values = lines.swapaxes(axis, 0)
    return values


def between(marked: np.ndarray, *axes: int) -> np.ndarray:
    """All nodes from the first that is marked to the last, along each of some axes in turn."""
    for axis in axes:
        places = np.expand_dims(np.arange(marked.shape[axis], dtype=np.int32), 1 - axis)
        first, spare = (
            own.argmax(axis, keepdims=True).astype(np.int32) for own in (marked, np.flip(marked, axis))
        )
        marked = (places >= first) & (places < places.size - spare) & marked.any(axis, keepdims=True)
    return marked


def sliding_mean(values: np.ndarray, marked: np.ndarray, reach: tuple[int, int]) -> np.ndarray:
    """The mean of the marked nodes within so many along and across the rows, or 0 if there are none."""
    return sliding_sum(np.where(marked, values, 0), reach) / np.maximum(sliding_sum(marked, reach), 1)


def sliding_sum(values: np.ndarray, reach: tuple[int, int]) -> np.ndarray:
    """The sum within so many nodes along and across the rows, as float32. The values must be finite."""
    sums = np.empty(values.shape, np.float32)
    _slide(np.ascontiguousarray(values, np.float32), *reach, sums)
    return sums


@kernel
def _slide(values: np.ndarray, along: int, across: int, sums: np.ndarray) -> None:
    rows, columns = values.shape
    line, before = np.zeros(columns), np.zeros(columns + 2 * across + 1)
    for i in range(-along, rows):
        for row, sign in ((i + along, 1.0), (i - along - 1, -1.0)):
            if 0 <= row < rows:
                entering = values[row]
                for j in range(columns):
                    line[j] += sign * entering[j]
        if i >= 0:
            total, padded, ahead, found = 0.0, before[across + 1 :], before[2 * across + 1 :], sums[i]
            for j in range(columns):
                total += line[j]
                padded[j] = total
            padded[columns:] = total
            for j in range(columns):
                found[j] = ahead[j] - before[j]
