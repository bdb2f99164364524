"""Which points lie in a polygon."""

import numpy as np
import shapely

from uavlai.compiled import kernel

# Coordinates are stored to a millimetre or so, and plots are often drawn on round numbers, so points do
# fall on an edge. Moving them by less than any storage step keeps rounding from deciding their side.
_NUDGE_M = (1.0e-6, 1.7e-6)


def inside_polygon(polygon: shapely.Geometry, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """True for points inside, with holes and parts. A point on a shared edge belongs to one plot only."""
    corners, ring = shapely.get_coordinates(shapely.get_rings(shapely.get_parts(polygon)), return_index=True)
    edges = np.hstack([corners[:-1], corners[1:]])[ring[:-1] == ring[1:]] - np.tile(_NUDGE_M, 2)
    inside = np.zeros(len(x), np.bool_)
    _toggle_at_crossings(edges, np.ascontiguousarray(x, float), np.ascontiguousarray(y, float), inside)
    return inside


@kernel
def _toggle_at_crossings(edges: np.ndarray, x: np.ndarray, y: np.ndarray, inside: np.ndarray) -> None:
    """The even-odd rule, in blocks of points so that edges above or below a block cost nothing."""
    for start in range(0, len(x), 1024):
        xs, ys, flags = x[start : start + 1024], y[start : start + 1024], inside[start : start + 1024]
        low, high = np.inf, -np.inf
        for value in ys:
            low, high = min(low, value), max(high, value)
        for e in range(len(edges)):
            x0, y0, x1, y1 = edges[e, 0], edges[e, 1], edges[e, 2], edges[e, 3]
            if y0 == y1 or max(y0, y1) < low or min(y0, y1) > high:
                continue
            slope = (x1 - x0) / (y1 - y0)
            for i in range(len(xs)):
                flags[i] ^= ((y0 > ys[i]) != (y1 > ys[i])) & (xs[i] - x0 < slope * (ys[i] - y0))
