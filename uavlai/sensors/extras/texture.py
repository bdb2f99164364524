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
from uavlai.methods.geometry.pixels import flat_view
from uavlai.methods.vegetation import texture
from uavlai.readers.rasters.cells import Cell
from uavlai.readers.rasters.mosaic import Mosaic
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
    grey: texture.Grey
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
        self._plots = WholePlots(mosaic, _finish, len(texture.MEASURES) + 1)

    def see(self, cell: Cell) -> None:
        """Take a cell as it is stored."""
        grid, whole = self._grids[cell.whole.raster.path], flat_view(cell.whole.values)
        for piece, (rows, cols) in cell.pieces():
            (top, left), image = grid.corners[piece.plot], whole.from_pixel(rows.start, cols.start)
            row, col = piece.window.row_off - top, piece.window.col_off - left
            if grid.cell == _ONE_PIXEL:
                sums = texture.pixel_levels(image, piece.inside, grid.grey)
            else:
                row, col, sums = texture.cell_sums(image, piece.inside, grid.grey, (row, col), grid.cell)
            self._plots.add(piece, _Cells(grid, row, col, sums))

    def measurement(self) -> Measurement:
        """The columns, once every piece has been seen."""
        *values, coarse = self._plots.rows().T
        names = [f"{self._prefix}_texture_{measure}" for measure in texture.MEASURES]
        raised = coarse == 1, ~np.isnan(coarse) & np.isnan(values[0])
        table = dict(zip(names, values, strict=True))
        table |= flags_column(dict(zip(texture_flags(self._prefix), raised, strict=True)))
        how = f"of {100 * self._distance_m:g} cm, in {texture.LEVELS} levels of {self._of}, soil included."
        columns = {
            name: Column(f"Texture {measure}", "", f"{_MEANINGS[measure]} {how}")
            for name, measure in zip(names, texture.MEASURES, strict=True)
        }
        record = {"texture": {"distance_m": self._distance_m, "levels": texture.LEVELS, "of": self._of}}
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
    cells = np.prod(placed.boxes[:, 2:] - placed.boxes[:, :2], axis=1).max() / math.prod(cell)
    if cells > MOST_CELLS:
        raise InputError(
            f"{raster.path}: a plot spans {cells:,.0f} cells of texture, and the limit is {MOST_CELLS:,}. "
            "Give --texture a larger distance, or smaller plots."
        )
    bands, weights = raster.bands[list(grey)], np.array(list(grey.values()))
    spare = (0, 3 - len(bands))
    terms = *np.pad(weights * raster.gain[bands], spare).tolist(), float(weights @ raster.offset[bands])
    stored, turn = texture.Grey(tuple(np.pad(bands, spare, "edge").tolist()), terms), raster.transform
    return _Grid(cell, corners.tolist(), stored, min(sizes) < 1, (turn.a, turn.b, turn.d, turn.e))


def _finish(parts: list[_Cells]) -> list[float]:
    if len(layouts := dict.fromkeys(part.grid.layout for part in parts)) > 1:
        # Cells of files with other pixels do not line up, so the layout with most of the plot stands for it.
        groups = [[part for part in parts if part.grid.layout == layout] for layout in layouts]
        parts = max(groups, key=lambda group: sum(map(_area, group)))
    grid, sums = parts[0].grid, _pasted(parts) if len(parts) > 1 else parts[0].sums
    levels = sums if grid.cell == _ONE_PIXEL else texture.cell_levels(sums)
    return [*texture.measures(levels).tolist(), grid.coarse]


def _area(part: _Cells) -> float:
    return float((part.sums > 0 if part.grid.cell == _ONE_PIXEL else part.sums[texture.AREA]).sum())


def _pasted(parts: list[_Cells]) -> np.ndarray:
    top, left = min(part.row for part in parts), min(part.col for part in parts)
    bottom, right = np.max([np.add((part.row, part.col), part.sums.shape[-2:]) for part in parts], axis=0)
    whole = np.zeros((*parts[0].sums.shape[:-2], bottom - top, right - left), parts[0].sums.dtype)
    for _, row, col, sums in parts:
        whole[..., row - top :, col - left :][..., : sums.shape[-2], : sums.shape[-1]] += sums
    return whole
