"""A flight's imagery around the plots, thinned to lie behind a map."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import shapely

from uavlai.outputs.figures.maps import FieldPlan
from uavlai.readers.rasters.lookup import move_points
from uavlai.readers.rasters.mosaic import small_cache
from uavlai.readers.rasters.piece import Piece, read_piece
from uavlai.readers.rasters.placement import Box, window_of
from uavlai.readers.rasters.preview import box_within
from uavlai.readers.rasters.raster import Raster, apply
from uavlai.sensors.source import Source
from uavlai.threads import thread_map

# Around the plots, as a share of the field's longer side.
_MARGIN = 0.04
# More readers than this would push each other's strips out of GDAL's cache.
_STRIP_VALUES, _READERS = 2**23, 2


def backdrops(flight: Source, plan: FieldPlan, pixels: int) -> Iterator[tuple[np.ndarray, ...]]:
    """For each file and field: colours, where they are valid, and the matrix from pixels to the plan.

    The picture is moved as the plots were, but backwards, so that it lies beneath the plan's outlines.
    """
    mosaic, classify, _ = flight.imagery
    for origin, bounds in plan.fields:
        margin = _MARGIN * (bounds[2:] - bounds[:2]).max()
        start = origin + flight.job.dtm_shift
        corners = shapely.get_coordinates(shapely.box(*bounds[:2] - margin, *bounds[2:] + margin)) + start
        for raster in mosaic.rasters:
            x, y = move_points(corners[:, 0], corners[:, 1], plan.crs, raster.crs)
            if (box := box_within(raster, (min(x), min(y), max(x), max(y)))) is None:
                continue
            left, top, right, bottom = box
            room = pixels / len(mosaic.rasters) / len(plan.fields)
            step = math.ceil(math.sqrt((right - left) * (bottom - top) / room))
            colours, valid = _thinned(raster, classify, box, step)
            ends = apply(raster.transform, np.array([left, right, left]), np.array([top, top, bottom]))
            corner, east, south = np.transpose(move_points(*ends, raster.crs, plan.crs)) - start
            sides = (east - corner) / valid.shape[1], (south - corner) / valid.shape[0]
            yield colours, valid, np.concatenate([*sides, corner])


def _thinned(
    raster: Raster, classify: Callable[[Piece], Any], box: Box, step: int
) -> tuple[np.ndarray, np.ndarray]:
    """In strips of whole blocks, so that GDAL's cache holds each until its bands and its mask are read."""
    (left, top, right, bottom), block_rows = box, raster.block[0]
    height = math.ceil(_STRIP_VALUES / ((right - left) * raster.count))
    height = block_rows * math.ceil(max(height, step) / block_rows)
    cuts = [top, *range((top + step) // height * height + height, bottom - step, height), bottom]

    def strip(rows: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        first, last = (math.ceil((row - top) / step) for row in rows)
        window = window_of((left, rows[0], right, rows[1]))
        piece = read_piece(raster, window, (last - first, math.ceil(window.width / step)))
        return classify(replace(piece, inside=np.zeros_like(piece.valid)))[0], piece.valid

    try:
        with small_cache():
            colours, valid = zip(*thread_map(strip, pairwise(cuts), _READERS), strict=True)
    finally:
        raster.close()
    return np.concatenate(colours), np.concatenate(valid)
