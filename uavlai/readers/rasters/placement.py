"""Put plots on a raster's grid, and cut the work into windows that follow the file's blocks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from functools import cached_property

import geopandas as gpd
import numpy as np
import shapely
from rasterio.windows import Window

from uavlai.errors import InputError
from uavlai.methods.geometry.pixels import polygon_edges, scan_polygon
from uavlai.readers.crs import reproject
from uavlai.readers.rasters.raster import Raster, apply

Box = tuple[int, int, int, int]
"""Left, top, right and bottom in pixels, the last two exclusive."""

_PIECE_PIXELS = 2**20
_PIECE_BYTES = 2**25
_MAPPED_BYTES = 2**26
_TILED_CELL_SIDE = 512
# Counting a plot's pixels takes a step per row. For one that runs far off the grid, its area will do.
_MOST_COUNTED_ROWS = 10**6


class Placement:
    """The plots in a raster's pixel coordinates. `boxes` are their windows, cut at the grid's edge."""

    def __init__(self, raster: Raster, plots: gpd.GeoDataFrame | gpd.GeoSeries) -> None:
        if raster.transform.is_identity or raster.transform.is_degenerate:
            raise InputError(
                f"{raster.path}: is not georeferenced, so plots cannot be placed on it. "
                "Give the orthorectified mosaic, not a raw frame or scan."
            )
        if raster.crs is None:
            raise InputError(f"{raster.path}: states no CRS. Give it with --crs, such as --crs EPSG:32616.")
        self.raster = raster
        origin, to_pixels = np.array([raster.transform.c, raster.transform.f]), ~raster.transform
        linear = np.array([[to_pixels.a, to_pixels.d], [to_pixels.b, to_pixels.e]])
        # Rounding keeps an edge drawn through pixel centres on the same side in every tile of a mosaic.
        self.polygons = shapely.transform(
            reproject(plots, raster.crs), lambda points: np.round((points - origin) @ linear, 5)
        )
        bounds = np.nan_to_num(shapely.bounds(self.polygons))
        whole = np.hstack([np.floor(bounds[:, :2]), np.ceil(bounds[:, 2:])])
        self.boxes = whole.clip(0, [raster.width, raster.height] * 2).astype(int)
        self.touching = (self.boxes[:, 2:] > self.boxes[:, :2]).all(axis=1)
        self.touching &= shapely.intersects(self.polygons, shapely.box(0, 0, raster.width, raster.height))
        # A mosaic may have hundreds of tiles, so each keeps only its own plots.
        self.polygons[~self.touching] = None

    def on(self, raster: Raster) -> Placement:
        """The same placement, for a copy of the raster that is read by other rules."""
        placed = copy(self)
        placed.raster = raster
        return placed

    @cached_property
    def _edges(self) -> list[np.ndarray]:
        return polygon_edges(self.polygons)

    def inside(self, plot: int, box: Box) -> np.ndarray:
        """Which pixels of the box have their centre in the plot."""
        left, top, right, bottom = box
        inside = np.zeros((bottom - top, right - left), bool)
        scan_polygon(self._edges[plot], top, bottom, left, inside)
        return inside

    def pixel_count(self, plot: int) -> float:
        """How many pixels the plot would have if the grid had no edge."""
        edges = self._edges[plot]
        if np.abs(edges).max() > _MOST_COUNTED_ROWS:
            return self.polygons[plot].area
        return scan_polygon(edges, -_MOST_COUNTED_ROWS, _MOST_COUNTED_ROWS, 0, np.zeros((0, 0), bool))

    def cells(self, plots: np.ndarray) -> Iterator[list[tuple[int, Box]]]:
        """The parts of these plots' windows, in groups that are read together, in the file's order.

        The cuts depend on the file and on each plot alone, so the order of plots cannot change a sum.
        """
        raster = self.raster
        rows, cols = _cell_shape(raster)
        cells = defaultdict(list)
        for plot, (left, top, right, bottom) in zip(plots.tolist(), self.boxes[plots].tolist(), strict=True):
            ys, xs = range(top - top % rows, bottom, rows), range(left - left % cols, right, cols)
            outline = self.polygons[plot]
            for y in ys:
                for x in xs:
                    box = (max(left, x), max(top, y), min(right, x + cols), min(bottom, y + rows))
                    if len(ys) * len(xs) < 5 or outline.intersects(shapely.box(*box)):
                        cells[y, x].append((plot, box))
        for corner in sorted(cells):
            parts = [(plot, piece) for plot, box in cells[corner] for piece in _bounded(box, raster)]
            if raster.mapped:
                yield from _batches(sorted(parts, key=lambda part: part[1][1]), raster)
            else:
                yield parts


def window_of(box: Box) -> Window:
    return Window(box[0], box[1], box[2] - box[0], box[3] - box[1])


def pixels_at(raster: Raster, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The fractional columns and rows of points in the raster's CRS."""
    return apply(~raster.transform, x, y)


def _most_pixels(raster: Raster) -> int:
    return min(_PIECE_PIXELS, _PIECE_BYTES // (raster.count * raster.dtype.itemsize))


def _cell_shape(raster: Raster) -> tuple[int, int]:
    """Whole blocks, so that each is decoded once, and few enough to bound memory."""
    rows, cols = raster.block
    if raster.mapped:
        return rows, cols
    blocks = max(1, _most_pixels(raster) // (rows * cols))
    if cols >= raster.width:
        return rows * min(blocks, max(1, _TILED_CELL_SIDE // rows)), cols
    across = min(blocks, max(2, _TILED_CELL_SIDE // cols))
    return rows * min(blocks // across, max(1, _TILED_CELL_SIDE // rows)), cols * across


def _bounded(box: Box, raster: Raster) -> Iterator[Box]:
    left, top, right, bottom = box
    rows = max(1, _most_pixels(raster) // (right - left))
    if raster.mapped:
        # The system may bring in the whole of each row that a window touches.
        rows = min(rows, max(1, _MAPPED_BYTES // (raster.block[1] * raster.count * raster.dtype.itemsize)))
    for row in range(top, bottom, rows):
        yield left, row, right, min(row + rows, bottom)


def _batches(parts: list[tuple[int, Box]], raster: Raster) -> Iterator[list[tuple[int, Box]]]:
    """Groups of small parts, since giving each to a thread would cost more than reading it."""
    batch: list[tuple[int, Box]] = []
    pixels = 0
    for plot, box in parts:
        size = (box[2] - box[0]) * (box[3] - box[1])
        if batch and pixels + size > _most_pixels(raster):
            yield batch
            batch, pixels = [], 0
        batch.append((plot, box))
        pixels += size
    yield batch
