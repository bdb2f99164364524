"""A sample of a flight, on which the rule of its mask is settled before any plot is measured."""

from __future__ import annotations

import math
from collections.abc import Callable

import geopandas as gpd
import numpy as np
import shapely

from uavlai.methods.vegetation.pixel_features import REACH
from uavlai.methods.vegetation.scene import Patch
from uavlai.readers.crs import reproject
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.readers.rasters.piece import Piece
from uavlai.readers.rasters.placement import Placement
from uavlai.readers.rasters.raster import Raster

_SIDE = 48  # Pixels across a square of the sample.
_SQUARES = 64
_LINES = 12  # Of squares. Those on one line share the strips of a striped file.
_PIXELS = 50_000  # Enough to count. A larger sample counts only some of its rows.
# Decoding more than this for one square or line costs too much to be done freely, as in a compressed cube.
_HEAVY_BYTES = 2**23
_HEAVY_SHARE = 0.1  # Of such a file's blocks under the plots.


def halo(mosaic: Mosaic) -> int:
    """How many pixels to read round a piece: none where that would mean decoding large tiles again."""
    return 0 if any(map(_has_heavy_tiles, mosaic.rasters)) else REACH


def over(mosaic: Mosaic, shapes: gpd.GeoSeries) -> Mosaic | None:
    """The same rasters with other polygons on them, or None if those touch none."""
    placements = [Placement(raster, shapes) for raster in mosaic.rasters]
    return Mosaic(placements, shapes) if any(placed.touching.any() for placed in placements) else None


def flight_sample(
    mosaic: Mosaic, plots: gpd.GeoDataFrame, channels: Callable[[Piece], np.ndarray], workers: int | None
) -> list[Patch]:
    """Squares spread over the plots, with the alleys that they reach. None of them is empty.

    The squares depend on the ground and the pixel size, and not on the order of the plots or the tiling.
    """
    used = [placed.raster for placed in mosaic.placements if placed.touching.any()]
    raster = min(used, key=lambda raster: raster.pixel_size_m)
    outlines = reproject(plots, raster.crs)[np.any([placed.touching for placed in mosaic.placements], axis=0)]
    patches: list[Patch] = []
    # If the squares all fall where the mosaic is empty, more of them are tried, and at last the plots.
    for more in (1, 16, 0):
        shapes = gpd.GeoSeries(_squares(raster, used, outlines, more) if more else outlines, crs=raster.crs)
        if squares := over(mosaic, shapes):
            pieces = squares.map(
                lambda piece: Patch(channels(piece), piece.valid, piece.inside),
                halo=halo(mosaic),
                workers=workers,
            )
            patches = [patch for _, patch in sorted(pieces, key=lambda pair: pair[0])]
        if patches:
            break
    step = math.ceil(sum(np.count_nonzero(patch.counted) for patch in patches) / _PIXELS)
    return [_thinned(patch, step) for patch in patches]


def _thinned(patch: Patch, step: int) -> Patch:
    counted = np.zeros_like(patch.counted)
    rows = np.flatnonzero(patch.counted.any(axis=1))[::step]
    counted[rows] = patch.counted[rows]
    return patch._replace(counted=counted)


def _has_heavy_tiles(raster: Raster) -> bool:
    return not raster.mapped and raster.block_bytes > _HEAVY_BYTES and raster.block[1] < raster.width


def _squares(raster: Raster, used: list[Raster], outlines: np.ndarray, more: int) -> np.ndarray:
    """Cells of a lattice that touch the plots, on a few lines across them."""
    pixel = math.sqrt(abs(raster.transform.determinant))
    imaged = gpd.GeoSeries([shapely.union_all([_footprint(other, raster) for other in used])]).total_bounds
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
        inner = shapely.buffer(cells, -pixel / 2, join_style="mitre")
        return cells[np.unique(tree.query(inner, "intersects")[0])]

    tops, lefts = np.arange(north, south, -side), np.arange(west, east, side)
    strips = on_plots(shapely.box(west, tops - side, east + side, tops))
    strips = shapely.bounds(strips if len(tops) * len(lefts) <= squares else _spread(strips, lines))
    cells = on_plots(shapely.box(lefts, strips[:, 1:2], lefts + side, strips[:, 3:]).ravel())
    # Stepping by the golden ratio keeps the squares from falling into step with the plots or the rows.
    return cells[np.sort(np.argsort((np.arange(len(cells)) * 0.618034 + 0.5) % 1)[:squares])]


def _footprint(raster: Raster, like: Raster) -> shapely.Polygon:
    return reproject(gpd.GeoSeries([raster.footprint], crs=raster.crs), like.crs)[0]


def _spread(items: np.ndarray, count: int) -> np.ndarray:
    return (
        items[np.unique((np.arange(count) + 0.5) * len(items) // count).astype(int)] if len(items) else items
    )
