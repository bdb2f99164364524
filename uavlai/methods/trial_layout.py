"""The geometry and numbering of a rectangular trial.

Everything is as on a field map: a range is a line of plots from left to right, and ranges lie one above
another. Arrays of plots have the shape (ranges, rows) and start at the bottom left.
"""

import numpy as np
import shapely

from uavlai.errors import InputError

STARTS = ("bottom-left", "bottom-right", "top-left", "top-right")


def from_start(cells: np.ndarray, start: str) -> np.ndarray:
    """Move what was counted from the starting corner to its place on the map."""
    return cells[:: -1 if "top" in start else 1, :: -1 if "right" in start else 1]


def numbering(
    shape: tuple[int, int], direction: str, serpentine: bool, hundreds: bool, first: int | None
) -> np.ndarray:
    """Plot numbers, counted from the starting corner. With `hundreds` the lines begin at 101, 201, ..."""
    lines, length = shape if direction == "horizontal" else shape[::-1]
    stride = 10 ** max(2, len(str(length))) if hundreds else length
    first = 1 + stride * hundreds if first is None else first
    numbers = first + np.arange(lines)[:, None] * stride + np.arange(length)
    if serpentine:
        numbers[1::2] = numbers[1::2, ::-1]
    return numbers if direction == "horizontal" else numbers.T


def _axes(bearing: float) -> tuple[np.ndarray, np.ndarray]:
    """Unit vectors to the map's right and top, whose bearing is in degrees clockwise from north."""
    sine, cosine = np.sin(np.radians(bearing)), np.cos(np.radians(bearing))
    return np.array([cosine, -sine]), np.array([sine, cosine])


def ordered_corners(points: np.ndarray, bearing: float) -> np.ndarray:
    """Four corners as bottom left, bottom right, top right, top left, with the top nearest to the bearing."""
    offsets = points - points.mean(axis=0)
    ring = points[np.argsort(np.arctan2(offsets[:, 1], offsets[:, 0]))]
    edges = np.roll(ring, -1, axis=0) - ring
    lengths = np.hypot(*edges.T)
    along = edges / np.maximum(lengths, 0.01)[:, None]
    cosines = (along * np.roll(along, 1, axis=0)).sum(axis=1)
    if lengths.min() < 0.01 or np.abs(cosines).max() > 0.7:
        raise InputError("The four corners are far from forming a rectangle. Check each for a typing error.")
    turns = [np.roll(ring, -turn, axis=0) for turn in range(4)]
    return max(turns, key=lambda corners: np.cos(np.radians(top_bearing(corners) - bearing)))


def top_bearing(corners: np.ndarray) -> float:
    """The direction from the map's bottom to its top, in degrees clockwise from north."""
    east, north = corners[2:].sum(axis=0) - corners[:2].sum(axis=0)
    return float(np.degrees(np.arctan2(east, north)))


def side_lengths(corners: np.ndarray) -> np.ndarray:
    """The trial's mean width and height on the map."""
    edges = np.hypot(*(np.roll(corners, -1, axis=0) - corners).T)
    return (edges[:2] + edges[2:]) / 2


def corners_from_origin(origin: np.ndarray, bearing: float, size: np.ndarray, start: str) -> np.ndarray:
    """The ordered corners of a trial of this width and height whose starting corner is at the origin."""
    unit_square = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) - ("right" in start, "top" in start)
    return origin + (unit_square * size) @ np.array(_axes(bearing))


def spans(count: int, extent: float, size: float | None, alley: float | None, name: str) -> np.ndarray:
    """Where each plot starts and ends along one side, as (count, 2) fractions of its extent in metres.

    The outer plots touch the corners, unless both size and alley are given: then the plots are centred.
    """
    if size is None:
        alley = alley or 0.0
        size = (extent - (count - 1) * alley) / count
    elif alley is None:
        # Corners picked by hand are a little off, which must not make touching plots an error.
        size = extent / count if 1 < count * size / extent < 1.02 else size
        alley = max(extent - count * size, 0) / max(count - 1, 1)
    needed = count * size + (count - 1) * alley
    if size <= 0 or not -0.02 * extent <= extent - needed <= 0.02 * extent + 2 * alley:
        plots = f" of {size:.4g} m" if size > 0 else ""
        raise InputError(
            f"{count} {name}{plots} with alleys of {alley:.4g} m do not fit corners that are {extent:.4g} m "
            "apart. Check that sizes are in metres with left-to-right first, and that --rows and --ranges "
            "are not swapped."
        )
    starts = (extent - needed) / 2 + np.arange(count) * (size + alley)
    return np.column_stack([starts, starts + size]) / extent


def plot_polygons(corners: np.ndarray, across: np.ndarray, up: np.ndarray) -> np.ndarray:
    """Polygons from the `spans` of both sides. Bilinear, so a trial that is not quite square is followed."""
    u, v = across[None, :, [0, 1, 1, 0], None], up[:, None, [0, 0, 1, 1], None]
    bottom, top = corners[0] + u * (corners[1] - corners[0]), corners[3] + u * (corners[2] - corners[3])
    return shapely.polygons(bottom + v * (top - bottom))
