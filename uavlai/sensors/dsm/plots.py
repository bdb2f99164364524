"""From a surface model's pixels to its plots' sums, many small pieces at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyproj

from uavlai.compiled import kernel
from uavlai.methods.canopy.height_model import median_range
from uavlai.methods.canopy.sums import Canopies
from uavlai.readers.rasters.elevation import heights
from uavlai.readers.rasters.lookup import move_points
from uavlai.readers.rasters.piece import Piece
from uavlai.sensors.heights.columns import STANDARD_ERRORS
from uavlai.sensors.heights.terrain import Terrain

# So many pixels outweigh the cost of a call, and still fit in the processor's cache.
_BATCH_PIXELS = 100_000


def batches(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    """Runs of pieces of one file."""
    batch: list[Piece] = []
    size = 0
    for piece in pieces:
        if batch and (size > _BATCH_PIXELS or piece.raster is not batch[0].raster):
            yield batch
            batch, size = [], 0
        batch.append(piece)
        size += piece.inside.size
    if batch:
        yield batch


def pixels(pieces: Sequence[Piece], crs: pyproj.CRS) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The x, y and height of the counted pixels of some pieces of one file, and where each piece's begin."""
    raster = pieces[0].raster
    z = [heights(piece)[piece.inside] for piece in pieces]
    starts = np.cumsum([0, *map(len, z)])
    x, y = np.empty((2, starts[-1]))
    for piece, start in zip(pieces, starts.tolist(), strict=False):
        _centres(piece.inside, piece.window.col_off, piece.window.row_off, raster.transform[:6], start, x, y)
    return *move_points(x, y, raster.crs, crs), np.concatenate(z), starts


def piece_sums(crs: pyproj.CRS, terrain: Terrain, threshold: float, pieces: Sequence[Piece]) -> Canopies:
    """A part for each piece, of its pixels that have a terrain beneath them."""
    x, y, z, starts = pixels(pieces, crs)
    soil = terrain.look(x, y)
    height, error, seen = z - soil.heights, STANDARD_ERRORS * soil.error, soil.seen
    extremes = []
    for piece, part in zip(pieces, np.split(height, starts[1:-1]), strict=True):
        model = np.full(piece.inside.shape, np.nan)
        model[piece.inside] = part
        extremes.append(median_range(model, threshold))
    if np.isnan(height).any():
        known = np.flatnonzero(np.isfinite(height))
        height, error, seen, starts = height[known], error[known], seen[known], known.searchsorted(starts)
    plots, (lowest, top) = np.array([piece.plot for piece in pieces]), np.array(extremes).T
    more = {"seen": np.diff(np.flatnonzero(seen).searchsorted(starts))}
    weights = np.ones(len(height))
    return Canopies.of(
        plots, starts, height, height - threshold, error, weights, (lowest, top), more, pieces[0].weight
    )


@kernel
def _centres(
    inside: np.ndarray, left: int, top: int, transform: tuple[float, ...], start: int, x: np.ndarray,
    y: np.ndarray,
) -> None:  # fmt: skip
    a, b, c, d, e, f = transform
    for row in range(inside.shape[0]):
        for col in range(inside.shape[1]):
            if inside[row, col]:
                across, down = left + col + 0.5, top + row + 0.5
                x[start], y[start] = a * across + b * down + c, d * across + e * down + f
                start += 1
