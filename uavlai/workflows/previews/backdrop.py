"""A flight's imagery around the plots, thinned to lie behind a map."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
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

# Around the plots, as a share of the field's longer side.
_MARGIN = 0.04
_STRIP_VALUES = 2**24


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
    """Strip by strip, so that GDAL's cache holds each block until all its bands and its mask are read."""
    left, top, right, bottom = box
    height = step * math.ceil(_STRIP_VALUES / ((right - left) * raster.count * step))
    colours, valid = [], []
    try:
        with small_cache():
            for row in range(top, bottom, height):
                window = window_of((left, row, right, min(row + height, bottom)))
                shape = math.ceil(window.height / step), math.ceil(window.width / step)
                piece = read_piece(raster, window, shape)
                colours.append(classify(replace(piece, inside=np.zeros_like(piece.valid)))[0])
                valid.append(piece.valid)
    finally:
        raster.close()
    return np.concatenate(colours), np.concatenate(valid)
