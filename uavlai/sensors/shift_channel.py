"""The picture of the field that a sensor offers for measuring the shift between flights."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import geopandas as gpd
import numpy as np

from uavlai.readers.crs import metric_crs
from uavlai.readers.rasters.lookup import move_points
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.readers.rasters.piece import Piece
from uavlai.readers.rasters.placement import Placement
from uavlai.readers.rasters.raster import Raster, apply
from uavlai.settings import Settings

if TYPE_CHECKING:
    from uavlai.methods.alignment.cells import Sums


class PatchGrid:
    """Cells over equal patches in a metric CRS. Rows run north.

    A cell's centre lies on `anchor`, so that a mosaic gives the same cells wherever it is placed. They lie
    `offset_m` east and north of those of any grid without an anchor.
    """

    def __init__(self, patches: gpd.GeoSeries, cell_m: float, anchor: tuple[float, float] = (0, 0)) -> None:
        self.patches, self.cell_m, self.offset_m = patches, cell_m, np.mod(anchor, cell_m)
        bounds = patches.bounds.to_numpy()
        self._corners = (bounds[:, :2] // cell_m - 1) * cell_m + self.offset_m
        west, south, east, north = bounds[0]
        self.shape = (int((north - south) / cell_m) + 4, int((east - west) / cell_m) + 4)

    def sums(self, patch: int, x: np.ndarray, y: np.ndarray, values: np.ndarray) -> Sums:
        from uavlai.methods.alignment.cells import grid_sums

        west, south = self._corners[patch]
        return grid_sums((y - south) / self.cell_m, (x - west) / self.cell_m, values, self.shape)

    def values_at(self, images: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """An image for each patch, interpolated at these map points. NaN outside all patches."""
        from scipy.ndimage import map_coordinates

        values = np.full(x.shape, np.nan, np.float32)
        for image, (west, south) in zip(images, self._corners, strict=True):
            cells = np.stack([y - south, x - west]) / self.cell_m
            np.fmax(values, map_coordinates(image, cells, order=1, cval=np.nan), out=values)
        return values


class Picture(NamedTuple):
    """One sensor of one flight: its `PatchGrid.sums` on each patch and, as `anchor`, a pixel's centre."""

    pixel_m: float
    plots_covered: np.ndarray
    sums: Callable[[PatchGrid], list[Sums]]
    anchor: tuple[float, float] = (0, 0)


class ShiftChannel(NamedTuple):
    """How a sensor shows where the field lies. Make it with `ShiftChannel.of_pixels`.

    Parameters
    ----------
    picture : callable
        Lays the sensor's values on a grid, so that two flights can be matched. `of_pixels` provides it.
    own_position : bool
        Whether the sensor is positioned apart from the flight's others, and so may have a shift of its own.
    slow : bool
        Whether the whole file has to be read. Such a sensor is tried last.
    heights : bool
        Whether the first channel is a height in metres. It then shows the soil's relief, and how far the
        crop could fall.

    Examples
    --------
    >>> from uavlai import ShiftChannel
    >>> ShiftChannel.of_pixels(lambda opened, piece: piece.values[None, ..., 0]).slow
    False
    """

    picture: Callable[[Any, gpd.GeoDataFrame, Settings], Picture]
    own_position: bool = False
    slow: bool = False
    heights: bool = False

    @classmethod
    def of_pixels(
        cls, channels: Callable[[Any, Piece], np.ndarray], own_position: bool = False, heights: bool = False
    ) -> ShiftChannel:
        """The shift channel of a raster that was opened as PlotPixels.

        Parameters
        ----------
        channels : callable
            `channels(opened, piece)` gives one or more images to match, as (channels, rows, cols). The
            first should be higher on plants than on soil, and not change with shadows.
        own_position : bool
            Whether the sensor is positioned apart from the flight's others.
        heights : bool
            Whether the first channel is a height in metres.

        Returns
        -------
        ShiftChannel
            For the sensor's `shift_channel`.
        """

        def picture(opened: Any, plots: gpd.GeoDataFrame, settings: Settings) -> Picture:
            mosaic = opened if isinstance(opened, Mosaic) else opened.mosaic
            pixel_m = max(max(raster.pixel_size_m) for raster in mosaic.rasters)
            covered = np.any([placed.touching for placed in mosaic.placements], axis=0)
            first, middle = mosaic.rasters[0], np.array([0.5])
            (x,), (y,) = move_points(*apply(first.transform, middle, middle), first.crs, metric_crs(plots))
            sums = partial(_raster_sums, mosaic.rasters, partial(channels, opened), settings)
            return Picture(pixel_m, covered, sums, (x, y))

        return cls(picture, own_position, heights=heights)


def _raster_sums(
    rasters: Sequence[Raster], channels: Callable[[Piece], np.ndarray], settings: Settings, grid: PatchGrid
) -> list[Sums]:
    from uavlai.methods.alignment.cells import Sums

    def spread(piece: Piece) -> Sums:
        # Two samples to a cell in each direction say enough about it.
        step = max(int(grid.cell_m / max(piece.raster.pixel_size_m) / 2), 1)
        thinned = replace(piece, values=piece.values[::step, ::step], valid=piece.valid[::step, ::step])
        inside = piece.inside[::step, ::step]
        rows, columns = np.nonzero(inside)
        # Over a few metres, any change of CRS is linear.
        corners = apply(piece.transform, np.array([0, 1000, 0]), np.array([0, 0, 1000]))
        x, y = (
            at[0] + ((at[1] - at[0]) * (step * columns + 0.5) + (at[2] - at[0]) * (step * rows + 0.5)) / 1000
            for at in move_points(*corners, piece.raster.crs, grid.patches.crs)
        )
        return grid.sums(piece.plot, x, y, channels(thinned)[:, inside])

    sums = [Sums(np.zeros(grid.shape), np.zeros((1, *grid.shape))) for _ in grid.patches]
    on_patches = Mosaic([Placement(raster, grid.patches) for raster in rasters], grid.patches)
    for patch, part in on_patches.map(spread, workers=settings.workers):
        sums[patch] = Sums(*map(np.add, sums[patch], part))
    return sums
