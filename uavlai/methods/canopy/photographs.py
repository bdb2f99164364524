"""Tell a cloud made from photographs, which is one surface, from a laser's, which has depth."""

from collections.abc import Iterable

import numpy as np

# Planes are fitted to so many nearest points, around about this many points of each sample.
_FEW, _MANY, _TRIED = 8, 64, 150
# A point this far above the lowest of those around it, on top of the land's slope, is on a plant or a ridge.
_RAISED_M = 0.08
# A laser's returns scatter by 4 cm or more in real bean rows, and near by 0.66 times as much as farther off,
# or more. Surfaces scatter by under 2.5 cm, and near by under 0.3 times as much.
_DEEP_M, _NEAR_SHARE = 0.016, 0.5


def has_depth(samples: Iterable[np.ndarray]) -> bool | None:
    """Whether what stands out in samples (rows of x, y and z) has depth, or None if next to nothing does."""
    found = np.hstack([np.empty((3, 0)), *(_scatter(xyz) for xyz in samples if xyz.shape[1] > _MANY)])
    rise, near, far = found
    raised = rise > _RAISED_M
    if raised.sum() <= 0.02 * len(raised):
        return None
    return bool(np.median(near[raised]) > _DEEP_M and np.median(near[raised] / far[raised]) > _NEAR_SHARE)


def _scatter(xyz: np.ndarray) -> np.ndarray:
    """For some points: their rise over the land, and the scatter about planes through few and many."""
    xyz = np.unique(xyz, axis=1)
    xyz = xyz - xyz.mean(axis=1, keepdims=True)
    tried = np.arange(0, xyz.shape[1], xyz.shape[1] // _TRIED + 1)
    distance = (xyz[0] - xyz[0, tried, None]) ** 2 + (xyz[1] - xyz[1, tried, None]) ** 2
    nearest = np.argpartition(distance, (_FEW, min(_MANY, xyz.shape[1] - 1)), axis=1)
    land = _off_plane(xyz.T[None])[0]
    scatters = [
        np.sqrt((_off_plane(xyz.T[nearest[:, :count]]) ** 2).sum(axis=1) / (count - 3)) + 1e-6
        for count in (_FEW, _MANY)
    ]
    return np.array([land[tried] - np.quantile(land, 0.1), *scatters])


def _off_plane(groups: np.ndarray) -> np.ndarray:
    """For groups of points as (group, point, 3), each point's height above its group's plane."""
    groups = groups - groups.mean(axis=1, keepdims=True)
    places, z = groups[..., :2], groups[..., 2:]
    slopes = np.linalg.solve(places.mT @ places + 1e-9 * np.eye(2), places.mT @ z)
    return (z - places @ slopes)[..., 0]
