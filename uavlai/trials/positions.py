"""Rows and columns of plots from their polygons."""

import numpy as np

from uavlai.methods.geometry.frame import rectangles

# In plot sizes: centres that are offset by more than this lie in different rows.
_APART = 0.3
# A gap wider than this many rows lies between two fields, and is drawn in to that width.
_WIDEST_GAP = 5


def polygon_positions(shapes: np.ndarray) -> np.ndarray:
    """Row and column (plots x 2) of polygons in a projected CRS, in steps of the usual spacing from 1.

    The field may be turned or sheared. Rows count roughly northwards, and columns eastwards.
    """
    corners, turn = rectangles(shapes)
    corners = (corners - corners.mean()) * np.conj(turn)
    turned = np.stack([corners.imag, corners.real], axis=-1)
    centres = turned.mean(axis=1) / np.median(np.ptp(turned, axis=1), axis=0)
    return np.column_stack([_lines(_unsheared(*pair)) for pair in (centres.T, centres.T[::-1])])


def _unsheared(across: np.ndarray, along: np.ndarray) -> np.ndarray:
    """The offsets across the lines, less their drift from each plot to its neighbours in the line."""
    from scipy.spatial import KDTree

    # Stretched, so that a plot's nearest neighbours are those in its own line.
    points = np.column_stack([10 * across, along])
    neighbours = KDTree(points).query(points, min(3, len(points)))[1].reshape(len(points), -1)[:, 1:]
    drift, run = across[neighbours] - across[:, None], along[neighbours] - along[:, None]
    inline = (np.abs(drift) < _APART) & (np.abs(run) > 1 - _APART)
    if not inline.any():
        return across
    return across - along * (drift * np.sign(run))[inline].sum() / np.abs(run[inline]).sum()


def _lines(offsets: np.ndarray) -> np.ndarray:
    """The position of each plot's line. Plots that form no lines are binned by their size."""
    order = np.argsort(offsets)
    starts = np.diff(offsets[order], prepend=offsets[order[0]]) > _APART
    line: np.ndarray = np.cumsum(starts)[np.argsort(order)]
    middles = np.bincount(line, offsets) / np.bincount(line)
    if np.abs(offsets - middles[line]).max() > 0.5:
        middles, line = np.unique(np.round(offsets - offsets.min()), return_inverse=True)
    gaps = np.diff(middles)
    steps = (gaps / np.median(gaps)).clip(max=_WIDEST_GAP) if len(gaps) else gaps
    return np.cumsum(np.append(1.0, steps))[line]
