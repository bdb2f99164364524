"""Which points lie in polygons."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely

from uavlai.compiled import kernel
from uavlai.methods.geometry.grid import Bounds, Grid
from uavlai.methods.geometry.point_order import PointIndex

# Coordinates are stored to a millimetre or so, and plots are often drawn on round numbers, so points do
# fall on an edge. Moving them by less than any storage step keeps rounding from deciding their side.
_NUDGE_M = np.tile((1.0e-6, 1.7e-6), 2)
_MOST_MEMBERS = 2_000_000


class Members(NamedTuple):
    """The points of some polygons: those of `polygons[n]` are `points[starts[n] : starts[n + 1]]`.

    `boxes` are the polygons' bounds, as far as they were searched.
    """

    polygons: np.ndarray
    boxes: np.ndarray
    starts: np.ndarray
    points: np.ndarray

    def keeping(self, usable: np.ndarray) -> Members:
        """With only the points that are marked, and only the polygons that still have any."""
        kept = np.flatnonzero(usable[self.points])
        starts = kept.searchsorted(self.starts)
        filled = np.flatnonzero(np.diff(starts))
        return Members(
            self.polygons[filled], self.boxes[filled], np.r_[starts[filled], len(kept)], self.points[kept]
        )

    def total(self, values: np.ndarray) -> np.ndarray:
        """Each polygon's sum of values that stand in the order of `points`. None may be empty."""
        return np.add.reduceat(values, self.starts[:-1], dtype=float)


def all_edges(polygons: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows of x0, y0, x1, y1, with holes running against their shells, and where each polygon's begin."""
    parts, owner = shapely.get_parts(shapely.orient_polygons(polygons), return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    corners, ring = shapely.get_coordinates(rings, return_index=True)
    joined = ring[:-1] == ring[1:]
    edges = np.hstack([corners[:-1], corners[1:]])[joined]
    return edges, owner[part[ring[:-1][joined]]].searchsorted(np.arange(len(polygons) + 1))


def inside_polygon(polygon: shapely.Geometry, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """True for points inside, with holes and parts. A point on a shared edge belongs to one plot only."""
    inside = np.zeros(len(x), np.bool_)
    x, y = np.ascontiguousarray(x, float), np.ascontiguousarray(y, float)
    _toggle_at_crossings(all_edges(np.array([polygon]))[0] - _NUDGE_M, x, y, inside)
    return inside


def members(
    polygons: np.ndarray, box: Bounds, index: PointIndex, x: np.ndarray, y: np.ndarray
) -> Iterator[Members]:
    """The indexed points in each polygon's part of a box, in batches of bounded size."""
    edges, firsts = all_edges(polygons)
    edges -= _NUDGE_M
    boxes = shapely.bounds(polygons).clip(box[:2] * 2, box[2:] * 2)
    columns = index.grid.shape[1]
    first, last = (
        index.grid.cells(*np.ascontiguousarray(corner.T)) for corner in (boxes[:, :2], boxes[:, 2:])
    )
    spans = np.column_stack([first // columns, last // columns + 1, first % columns, last % columns + 1])
    below = np.pad(index.counts.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
    top, bottom, left, right = spans.T
    most = below[bottom, right] - below[top, right] - below[bottom, left] + below[top, left]
    limits = np.array(box, float) - _NUDGE_M[0]
    for batch in np.split(
        np.arange(len(polygons)), np.flatnonzero(np.diff(most.cumsum() // _MOST_MEMBERS)) + 1
    ):
        starts, points = np.zeros(len(batch) + 1, np.int64), np.empty(most[batch].sum() + 1, np.int64)
        indexed = index.starts, columns, x, y, np.zeros(len(x), bool)
        _collect(edges, firsts[batch[0] :], spans[batch], limits, *indexed, starts, points)
        yield Members(batch, boxes[batch], starts, points[: starts[-1]])


def covered_nodes(polygons: np.ndarray, grid: Grid) -> np.ndarray:
    """Which of a grid's nodes lie in any of the polygons."""
    (x0, y0), turn = grid.frame[:2], grid.frame[2:].reshape(2, 2)
    edges = ((all_edges(polygons)[0].reshape(-1, 2) - (x0, y0)) @ turn.T).reshape(-1, 4)
    crossings = np.zeros((grid.shape[0], grid.shape[1] + 1), np.int32)
    _wind(edges, crossings)
    return crossings.cumsum(axis=1)[:, :-1] != 0


@kernel
def _wind(edges: np.ndarray, crossings: np.ndarray) -> None:
    rows, columns = crossings.shape
    for edge in range(len(edges)):
        u0, v0, u1, v1 = edges[edge, 0], edges[edge, 1], edges[edge, 2], edges[edge, 3]
        for row in range(max(int(np.ceil(min(u0, u1))), 0), min(int(np.ceil(max(u0, u1))), rows)):
            crossing = np.ceil(v0 + (row - u0) * (v1 - v0) / (u1 - u0))
            crossings[row, int(min(max(crossing, 0.0), columns - 1.0))] += 1 if u1 > u0 else -1


@kernel
def _collect(
    edges: np.ndarray, firsts: np.ndarray, spans: np.ndarray, box: np.ndarray, cells: np.ndarray,
    columns: int, x: np.ndarray, y: np.ndarray, inside: np.ndarray, starts: np.ndarray, points: np.ndarray,
) -> None:  # fmt: skip
    west, south, east, north, count = box[0], box[1], box[2], box[3], 0
    for polygon in range(len(spans)):
        for row in range(spans[polygon, 0], spans[polygon, 1]):
            begin, end = cells[row * columns + spans[polygon, 2]], cells[row * columns + spans[polygon, 3]]
            xs, ys, flags = x[begin:end], y[begin:end], inside[begin:end]
            _toggle_at_crossings(edges[firsts[polygon] : firsts[polygon + 1]], xs, ys, flags)
            for point in range(end - begin):
                points[count] = begin + point
                boxed = (xs[point] >= west) & (xs[point] < east) & (ys[point] >= south) & (ys[point] < north)
                count += flags[point] & boxed
                flags[point] = False
        starts[polygon + 1] = count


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
