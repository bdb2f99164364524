"""A flight's imagery around the plots, thinned to lie behind a map."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import shapely

from uavlai.outputs.figures.maps import FieldPlan
from uavlai.readers.rasters.lookup import move_points
from uavlai.readers.rasters.piece import read_piece
from uavlai.readers.rasters.placement import window_of
from uavlai.readers.rasters.preview import box_within
from uavlai.readers.rasters.raster import apply
from uavlai.sensors.source import Source

# Around the plots, as a share of the field's longer side.
_MARGIN = 0.04
# All bands are read, so a cube gets fewer pixels.
_MOST_VALUES = 2**25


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
            window = window_of(box)
            room = min(pixels / len(mosaic.rasters) / len(plan.fields), _MOST_VALUES / raster.count)
            step = max(math.sqrt(window.width * window.height / room), 1)
            rows, cols = math.ceil(window.height / step), math.ceil(window.width / step)
            try:
                piece = read_piece(raster, window, (rows, cols))
                colours = classify(replace(piece, inside=np.zeros_like(piece.valid)))[0]
            finally:
                raster.close()
            ends = apply(piece.transform, np.array([0, cols, 0]), np.array([0, 0, rows]))
            corner, right, below = np.transpose(move_points(*ends, raster.crs, plan.crs)) - start
            yield (
                colours,
                piece.valid,
                np.concatenate([(right - corner) / cols, (below - corner) / rows, corner]),
            )
