"""Classify pixels by the nearest of some typical pixels, which are drawn from example polygons.

A pixel is described by each band's share of its total, which shade leaves alone, and by the logarithm of that
total. Distances are counted in what varies within a polygon. The examples' pixels are clustered, and each
cluster takes the class that most of it has, so a little soil in a polygon of plants does no harm.
"""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from uavlai.compiled import kernel

_PER_CLASS = 8  # Clusters.
_CLASS_PIXELS = 1500  # Drawn from each class, so that all weigh the same however large their polygons are.
_FOLDS = 5
_DARK = 0.1  # Share of the examples' mean total that is added to each pixel's, to calm the noise of black.
# The least deviations within a class: of a band's share, in shares of an average band, and of the light.
_LEAST_HUE_DEVIATION, _LEAST_LIGHT_DEVIATION = 0.01, 0.35
# A pixel is unfamiliar if it is this far, in deviations, beyond where 99 % of the examples are from theirs.
_FAMILIAR_QUANTILE, _UNFAMILIAR_DEVIATIONS = 0.99, 4.0


class Prototypes(NamedTuple):
    """The `centres` of the clusters, after `whitening`, with their `labels`."""

    dark: float
    whitening: np.ndarray
    centres: np.ndarray
    labels: np.ndarray
    reach: float

    def classify(self, image: np.ndarray, counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For the counted pixels of (..., bands): the class, and whether it is unlike every example."""
        labels, strange = np.zeros(counted.shape, np.uint8), np.zeros(counted.shape, bool)
        nearest, distance = _nearest(self.whitening @ _described(image[counted], self.dark), self.centres)
        labels[counted], strange[counted] = self.labels[nearest], distance > self.reach**2
        return labels, strange


def learn_prototypes(polygons: Sequence[np.ndarray], labels: np.ndarray) -> Prototypes:
    """From each polygon's (pixels, bands), and its class."""
    from scipy.cluster.vq import kmeans2

    random = np.random.default_rng(0)
    counts = np.ceil(_CLASS_PIXELS / np.bincount(labels)[labels]).astype(int)
    drawn = [pixels[random.integers(len(pixels), size=n)] for pixels, n in zip(polygons, counts, strict=True)]
    dark = _DARK * float(np.abs(np.concatenate(drawn)).sum(axis=1).mean()) + 1e-9
    described = [_described(pixels, dark) for pixels in drawn]
    within = np.cov(np.hstack([part - part.mean(axis=1, keepdims=True) for part in described]))
    bands = len(within) - 1
    within += np.diag([(_LEAST_HUE_DEVIATION / bands) ** 2] * bands + [_LEAST_LIGHT_DEVIATION**2])
    whitening = np.linalg.inv(np.linalg.cholesky(within)).astype(np.float32)
    points, classes = whitening @ np.hstack(described), np.repeat(labels, counts)
    with warnings.catch_warnings(action="ignore"):  # An even polygon leaves clusters empty.
        found = [
            kmeans2(points.T[classes == label], _PER_CLASS, minit="points", seed=random)[0]
            for label in np.unique(labels)
        ]
    centres = np.unique(np.concatenate(found), axis=0)
    nearest, distance = _nearest(points, centres)
    votes = np.zeros((len(centres), labels.max() + 1))
    np.add.at(votes, (nearest, classes), 1)
    held = votes.any(axis=1)
    reach = np.sqrt(np.quantile(distance, _FAMILIAR_QUANTILE)) + _UNFAMILIAR_DEVIATIONS
    return Prototypes(dark, whitening, centres[held], votes[held].argmax(axis=1), float(reach))


def held_out_recall(polygons: Sequence[np.ndarray], labels: np.ndarray) -> np.ndarray:
    """By class, the mean share of a polygon that is recognised when it is left out. NaN with one polygon."""
    rank = np.array([np.count_nonzero(labels[:i] == label) for i, label in enumerate(labels)])
    folds = np.where(np.bincount(labels)[labels] > 1, rank % _FOLDS, -1)
    right = np.full(len(labels), np.nan)
    for fold in np.unique(folds[folds >= 0]):
        rest = np.flatnonzero(folds != fold).tolist()
        prototypes = learn_prototypes([polygons[i] for i in rest], labels[rest])
        for i in np.flatnonzero(folds == fold).tolist():
            found, _ = prototypes.classify(polygons[i], np.ones(len(polygons[i]), bool))
            right[i] = np.mean(found == labels[i])
    return np.bincount(labels, right) / np.bincount(labels)


def _described(pixels: np.ndarray, dark: float) -> np.ndarray:
    """From (pixels, bands) to (bands + 1, pixels)."""
    bands = np.maximum(pixels.T, 0, order="C")
    total = bands.sum(axis=0) + np.float32(dark)
    return np.vstack([(bands - bands.mean(axis=0)) / total, np.log(total)])


@kernel(fastmath={"nnan", "nsz", "contract"})
def _nearest(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column of `points`, the nearest row of `centres` and the square of its distance."""
    nearest, least = np.zeros(points.shape[1], np.int32), np.full(points.shape[1], 1e30, np.float32)
    run = np.empty(1024, np.float32)
    for start in range(0, len(least), len(run)):
        best, which = least[start : start + len(run)], nearest[start:]
        for centre in range(len(centres)):
            run[:] = 0
            for axis in range(len(points)):
                values, middle = points[axis, start:], centres[centre, axis]
                for i in range(len(best)):
                    run[i] += (values[i] - middle) ** 2
            for i in range(len(best)):
                which[i] = centre if run[i] < best[i] else which[i]
                best[i] = min(run[i], best[i])
    return nearest, least
