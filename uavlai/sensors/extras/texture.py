"""Each plot's texture, gathered while a sensor reads its pieces."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from uavlai.columns import Column
from uavlai.errors import InputError
from uavlai.methods.vegetation.texture import (
    LEVELS,
    MEASURES,
    Grey,
    cell_levels,
    cell_sums,
    pixel_levels,
    texture,
)
from uavlai.readers.rasters.cells import Cell
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.readers.rasters.piece import Piece
from uavlai.readers.rasters.placement import Placement
from uavlai.sensors.contract import Measurement
from uavlai.sensors.extras.joining import WholePlots, flags_column

# A plot's cells are held twice over, at 16 bytes each: 128 x 128 m at 5 cm takes 200 MB.
MOST_CELLS = 2560**2
# A cell within this share of a whole number of pixels is taken to be that: a sliver would blur it.
_NEAR_WHOLE = 0.02
_ONE_PIXEL = (1.0, 1.0)
_MEANINGS = {
    "contrast": "Mean squared difference between the grey levels of neighbouring cells",
    "homogeneity": "Mean of 1 / (1 + squared difference) between the grey levels of neighbouring cells",
    "entropy": "Entropy, in nats, of the pairs of grey levels of neighbouring cells",
    "correlation": "Correlation between the grey levels of neighbouring cells",
}


class _Grid(NamedTuple):
    """One file's cells: their height and width in pixels, each plot's first row and column, and its grey.

    Files with the same `layout` have pixels of one size and direction.
    """

    cell: tuple[float, float]
    corners: list[list[int]]
    grey: Grey
    coarse: bool
    layout: tuple[float, ...]


class _Cells(NamedTuple):
    """A piece's first row and column of cells, and their sums or, where cells are pixels, their levels."""

    grid: _Grid
    row: int
    col: int
    sums: np.ndarray


class Texture:
    """`grey` gives the weight of each of a raster's `bands`, by position, in a grey from 0 to 1."""

    def __init__(
        self, prefix: str, mosaic: Mosaic, distance_m: float, grey: Mapping[int, float], of: str
    ) -> None:
        self._prefix, self._distance_m, self._of = prefix, distance_m, of
        self._grids = {placed.raster.path: _grid(placed, distance_m, grey) for placed in mosaic.placements}
        self._plots = WholePlots(mosaic, _finish, len(MEASURES) + 1)

    def see(self, cell: Cell) -> None:
        """Take a cell as it is stored."""
        for piece, _ in cell.pieces():
            self._see(piece)

    def _see(self, piece: Piece) -> None:
        window, grid = piece.window, self._grids[piece.raster.path]
        top, left = grid.corners[piece.plot]
        row, col = window.row_off - top, window.col_off - left
        if grid.cell == _ONE_PIXEL:
            sums = pixel_levels(piece.values, piece.inside, grid.grey)[None]
        else:
            row, col, sums = cell_sums(piece.values, piece.inside, grid.grey, (row, col), grid.cell)
        self._plots.add(piece, _Cells(grid, row, col, sums))

    def measurement(self) -> Measurement:
        """The columns, once every piece has been seen."""
        *values, coarse = self._plots.rows().T
        names = [f"{self._prefix}_texture_{measure}" for measure in MEASURES]
        raised = coarse == 1, ~np.isnan(coarse) & np.isnan(values[0])
        table = dict(zip(names, values, strict=True))
        table |= flags_column(dict(zip(texture_flags(self._prefix), raised, strict=True)))
        how = f"of {100 * self._distance_m:g} cm, in {LEVELS} levels of {self._of}, soil included."
        columns = {
            name: Column(f"Texture {measure}", "", f"{_MEANINGS[measure]} {how}")
            for name, measure in zip(names, MEASURES, strict=True)
        }
        record = {"texture": {"distance_m": self._distance_m, "levels": LEVELS, "of": self._of}}
        return Measurement(pd.DataFrame(table), record=record, columns=columns)


def texture_flags(prefix: str) -> dict[str, str]:
    """What the flags of texture mean."""
    return {
        f"{prefix}_texture_coarse": "The pixels are larger than the texture's distance, so it is of single "
        "pixels and does not compare with other flights. Give --texture a larger distance.",
        f"{prefix}_texture_too_small": "The plot holds too few whole cells of the texture's size.",
    }


def _grid(placed: Placement, distance_m: float, grey: Mapping[int, float]) -> _Grid:
    raster = placed.raster
    sizes = [distance_m / size for size in reversed(raster.pixel_size_m)]
    sizes = [round(size) if math.isclose(size, round(size), rel_tol=_NEAR_WHOLE) else size for size in sizes]
    cell = float(max(sizes[0], 1)), float(max(sizes[1], 1))
    # Cells start at the plot's first pixel, so that its texture does not depend on where a tile begins.
    bounds = np.nan_to_num(shapely.bounds(placed.polygons))
    corners = np.ceil(bounds[:, [1, 0]] - 0.5).astype(int)
    if (
        cells := np.prod(placed.boxes[:, 2:] - placed.boxes[:, :2], axis=1).max() / math.prod(cell)
    ) > MOST_CELLS:
        raise InputError(
            f"{raster.path}: a plot spans {cells:,.0f} cells of texture, and the limit is {MOST_CELLS:,}. "
            "Give --texture a larger distance, or smaller plots."
        )
    bands, weights = raster.bands[list(grey)], np.array(list(grey.values()))
    spare = (0, 3 - len(bands))
    terms = *np.pad(weights * raster.gain[bands], spare).tolist(), float(weights @ raster.offset[bands])
    stored, (a, b, _, d, e, _) = (
        Grey(tuple(np.pad(bands, spare, "edge").tolist()), terms),
        raster.transform[:6],
    )
    return _Grid(cell, corners.tolist(), stored, min(sizes) < 1, (a, b, d, e))


def _finish(parts: list[_Cells]) -> list[float]:
    layouts = dict.fromkeys(part.grid.layout for part in parts)
    if len(layouts) > 1:
        # Cells of files with other pixels do not line up, so the layout with most of the plot stands for it.
        best = max(
            layouts, key=lambda layout: sum(_area(part) for part in parts if part.grid.layout == layout)
        )
        parts = [part for part in parts if part.grid.layout == best]
    grid, sums = parts[0].grid, _pasted(parts) if len(parts) > 1 else parts[0].sums
    return [*texture(sums[0] if grid.cell == _ONE_PIXEL else cell_levels(sums)).tolist(), grid.coarse]


def _area(part: _Cells) -> float:
    return float((part.sums > 0 if part.grid.cell == _ONE_PIXEL else part.sums[1]).sum())


def _pasted(parts: list[_Cells]) -> np.ndarray:
    top, left = min(part.row for part in parts), min(part.col for part in parts)
    bottom = max(part.row + part.sums.shape[1] for part in parts)
    right = max(part.col + part.sums.shape[2] for part in parts)
    whole = np.zeros((len(parts[0].sums), bottom - top, right - left), parts[0].sums.dtype)
    for *_, row, col, sums in parts:
        whole[:, row - top :, col - left :][:, : sums.shape[1], : sums.shape[2]] += sums
    return whole
