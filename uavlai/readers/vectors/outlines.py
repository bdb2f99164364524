"""Tell the plots in a drawing: closed lines count, and the boundary round them all does not."""

from functools import reduce

import numpy as np
import shapely

# A line is closed if its ends are within this share of its length, as after rounding or a missed snap.
_LARGEST_GAP = 0.002
# A boundary is at least this many times as large as a plot within it. Two plots would make it twice.
_BOUNDARY_AREAS = 1.5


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


def is_boundary(shapes: np.ndarray) -> np.ndarray:
    """Which outlines go round several others, and round more than half of them all."""
    polygons = closed_as_polygons(shapes)
    areas = np.nan_to_num(shapely.area(polygons))
    centres = shapely.centroid(polygons)
    # By centres, since a boundary that was traced by hand cuts the corners of some plots.
    outer, inner = shapely.STRtree(centres).query(shapely.make_valid(polygons), "contains")
    within = (areas[inner] > 0) & (areas[outer] > _BOUNDARY_AREAS * areas[inner])
    enclosed = np.bincount(outer[within], minlength=len(shapes))
    return enclosed > max(int(np.count_nonzero(areas)) - 1, 2) / 2
