"""Plots that were drawn as closed lines."""

from functools import reduce

import numpy as np
import shapely

# A line is closed if its ends are within this share of its length, as after rounding or a missed snap.
_LARGEST_GAP = 0.002


def closed_as_polygons(shapes: np.ndarray) -> np.ndarray:
    """A copy in which closed lines are polygons. One that lies inside another of the same shape is a hole."""
    shapes = shapely.force_2d(shapes)
    for index in np.flatnonzero((shapely.get_dimensions(shapes) == 1) & ~shapely.is_empty(shapes)):
        lines = shapely.get_parts(shapely.line_merge(shapes[index]))
        gaps = shapely.distance(shapely.get_point(lines, 0), shapely.get_point(lines, -1))
        closed = (gaps <= _LARGEST_GAP * shapely.length(lines)) & (shapely.get_num_points(lines) > 3)
        if len(lines) and closed.all():
            rings = [shapely.make_valid(shapely.Polygon(line.coords), method="structure") for line in lines]
            shapes[index] = reduce(shapely.symmetric_difference, rings)
    return shapes
