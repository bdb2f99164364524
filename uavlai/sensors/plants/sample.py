"""A sample of a flight, on which the rule of its mask is settled before any plot is measured."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import geopandas as gpd
import numpy as np
import shapely

from uavlai.methods.geometry.pixels import mark_polygons
from uavlai.methods.vegetation.patch import REACH, Patch
from uavlai.readers.crs import reproject
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.readers.rasters.piece import Piece
from uavlai.readers.rasters.placement import Placement
from uavlai.readers.rasters.raster import Raster

Seen = TypeVar("Seen")

_SIDE = 48  # Pixels across a square of the sample.
_SQUARES = 64
_LINES = 12  # Of squares. Those on one line share the strips of a striped file.
_PIXELS = 50_000  # Enough to count. A larger sample counts only some of its rows.
# Decoding more than this for one square or line costs too much to be done freely, as in a compressed cube.
_HEAVY_BYTES = 2**23
_HEAVY_SHARE = 0.1  # Of such a file's blocks under the plots.
_KEPT_BYTES = 2**25  # About what the squares touch of an RGB mosaic in tiles of 256 pixels.


def over(mosaic: Mosaic, shapes: gpd.GeoSeries) -> Mosaic | None:
    """The same rasters with other polygons on them, or None if those touch none."""
    placements = [Placement(raster, shapes) for raster in mosaic.rasters]
    return Mosaic(placements, shapes) if any(placed.touching.any() for placed in placements) else None


def look_at_squares(
    mosaic: Mosaic, plots: gpd.GeoDataFrame, look: Callable[[Piece], Seen], workers: int | None
) -> list[Seen]:
    """What `look` sees in squares spread over the plots and the alleys that they reach. None is empty.

    The squares depend on the ground and the pixel size, and not on the order of the plots or the tiling.
    """
    used = [placed.raster for placed in mosaic.placements if placed.touching.any()]
    raster = min(used, key=lambda raster: raster.pixel_size_m)
    outlines = reproject(plots, raster.crs)[np.any([placed.touching for placed in mosaic.placements], axis=0)]
    halo = 0 if any(map(_has_heavy_tiles, used)) else REACH  # It would take the large tiles all round.
    # If the squares all fall where the mosaic is empty, more of them are tried, and at last the plots.
    for more in (1, 16, 0):
        shapes = gpd.GeoSeries(_squares(raster, used, outlines, more) if more else outlines, crs=raster.crs)
        squares = over(mosaic, shapes)
        with _keeping_tiles(used):
            if squares and (found := list(squares.map(look, halo=halo, workers=workers))):
                return [seen for _, seen in sorted(found, key=lambda pair: pair[0])]
    return []


@contextmanager
def _keeping_tiles(rasters: list[Raster]) -> Iterator[None]:
    """In a small mosaic the squares touch most tiles, which the plots would then decode again."""
    try:
        for raster in rasters:
            raster.keep_tiles(_KEPT_BYTES // len(rasters))
        yield
    finally:
        for raster in rasters:
            raster.keep_tiles(0)


def thinned(patches: Sequence[Patch]) -> list[Patch]:
    """The patches with only as many of their rows counted as a sample needs."""
    step = max(math.ceil(sum(np.count_nonzero(patch.counted) for patch in patches) / _PIXELS), 1)
    kept = [patch._replace(counted=np.zeros_like(patch.counted)) for patch in patches]
    for patch, thin in zip(patches, kept, strict=True):
        rows = np.flatnonzero(patch.counted.any(axis=1))[::step]
        thin.counted[rows] = patch.counted[rows]
    return kept


def in_plots(mosaic: Mosaic, piece: Piece) -> np.ndarray:
    """Which pixels of a piece of one of the mosaic's rasters lie in any of its plots."""
    placed, window = next(p for p in mosaic.placements if p.raster.path == piece.raster.path), piece.window
    box = np.array([window.col_off, window.row_off] * 2) + np.array([0, 0, window.width, window.height])
    overlap = (placed.boxes[:, :2] < box[2:]).all(axis=1) & (placed.boxes[:, 2:] > box[:2]).all(axis=1)
    near = np.flatnonzero(placed.touching & overlap)
    boxes = np.tile(box, (len(near), 1))
    return mark_polygons(placed.outlines, near, boxes, boxes, (box[0], box[1]), piece.valid).any


def _has_heavy_tiles(raster: Raster) -> bool:
    return not raster.mapped and raster.block_bytes > _HEAVY_BYTES and raster.block[1] < raster.width


def _squares(raster: Raster, used: list[Raster], outlines: np.ndarray, more: int) -> np.ndarray:
    """Cells of a lattice that touch the plots, on a few lines across them."""
    pixel = math.sqrt(abs(raster.transform.determinant))
    footprints = [reproject(gpd.GeoSeries([other.footprint], crs=other.crs), raster.crs)[0] for other in used]
    imaged = shapely.total_bounds(footprints)
    west, south, east, north = shapely.total_bounds(shapely.clip_by_rect(outlines, *imaged))
    side, lines, squares = _SIDE * pixel, _LINES * more, _SQUARES * more
    if _has_heavy_tiles(raster):
        side, west, north = raster.block[1] * pixel, raster.transform.c, raster.transform.f
        squares = min(math.ceil(_HEAVY_SHARE * shapely.area(outlines).sum() / side**2), _LINES) * more
    elif not raster.mapped and raster.block_bytes * _SIDE / raster.block[0] > _HEAVY_BYTES * _LINES / 4:
        lines = min(max(round(_HEAVY_SHARE * (north - south) / side), 2), _LINES) * more
    tree = shapely.STRtree(outlines)

    def on_plots(cells: np.ndarray) -> np.ndarray:
        # A cell that only borders a plot has none of its pixels.
        inner = shapely.box(*(shapely.bounds(cells) + np.array([1, 1, -1, -1]) * pixel / 2).T)
        return cells[np.unique(tree.query(inner, "intersects")[0])]

    tops, lefts = np.arange(north, south, -side), np.arange(west, east, side)
    strips = on_plots(shapely.box(west, tops - side, east + side, tops))
    strips = shapely.bounds(strips if len(tops) * len(lefts) <= squares else _spread(strips, lines))
    cells = on_plots(shapely.box(lefts, strips[:, 1:2], lefts + side, strips[:, 3:]).ravel())
    # Stepping by the golden ratio keeps the squares from falling into step with the plots or the rows.
    return cells[np.sort(np.argsort((np.arange(len(cells)) * 0.618034 + 0.5) % 1)[:squares])]


def _spread(items: np.ndarray, count: int) -> np.ndarray:
    places = np.unique((np.arange(count) + 0.5) * len(items) // count).astype(int)
    return items[places[places < len(items)]]
