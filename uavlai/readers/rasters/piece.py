"""Pixels with their mask and their place on the map."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from rasterio.transform import Affine
from rasterio.windows import Window

from uavlai.readers.rasters.raster import Raster, apply, shifted


@dataclass(frozen=True)
class Piece:
    """The pixels of one file over part of one plot, with their mask and their place on the map.

    A plot comes as several pieces if it is large, or lies across the file's blocks or several files. Sum
    over ``values[inside]`` of each, and every pixel of the plot is counted once.

    Parameters
    ----------
    plot : int
        The plot's position among the plots, from 0. It is -1 for a window that belongs to no plot.
    raster : Raster
        The file. It has `path`, `crs` and `pixel_size_m` (width and height in metres).
        ``raster.scaled(values)`` gives the usable bands as float32, with the file's scale applied.
    window : rasterio.windows.Window
        The columns and rows of the file that `values` cover.
    values : numpy.ndarray
        All bands as they are stored, with the shape (rows, columns, bands). Do not change them: they may
        be a view of the file.
    valid : numpy.ndarray
        True where a pixel has data, with the shape (rows, columns).
    inside : numpy.ndarray
        True where a pixel has data and counts for this plot, with the shape (rows, columns).
    weight : float
        The area of a pixel over that of the finest file's pixels. Multiply sums by it. It is 1 unless
        the files differ in pixel size.

    Attributes
    ----------
    transform : affine.Affine
        From the columns and rows of `values` to coordinates in the raster's CRS.

    Examples
    --------
    >>> import geopandas as gpd
    >>> from uavlai import PlotPixels
    >>> piece, *others = PlotPixels(["sample_data/hsi.tif"], gpd.read_file("sample_data/plots.geojson"))
    >>> piece.values[piece.inside].shape[1]
    101
    """

    plot: int
    raster: Raster
    window: Window
    values: np.ndarray
    valid: np.ndarray
    inside: np.ndarray
    weight: float = 1.0

    @property
    def transform(self) -> Affine:
        """From the columns and rows of `values` to the raster's CRS."""
        window, (rows, cols) = self.window, self.valid.shape
        return shifted(
            self.raster.transform, window.col_off, window.row_off, window.width / cols, window.height / rows
        )

    def centres(self, where: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The x and y of the marked pixels in the raster's CRS, row by row.

        Parameters
        ----------
        where : numpy.ndarray
            True for the pixels wanted, with the shape (rows, columns). It is usually `inside`.

        Returns
        -------
        x, y : numpy.ndarray
            In the same order as ``values[where]``.
        """
        rows, cols = np.nonzero(where)
        return apply(self.transform, cols + 0.5, rows + 0.5)


def read_piece(raster: Raster, window: Window, shape: tuple[int, int] | None = None) -> Piece:
    """A window in which every pixel with data counts, thinned to `shape` (rows, columns) if that is given."""
    values, mask = raster.read(window, shape)
    valid = raster.valid(values, mask)
    return Piece(-1, raster, window, values, valid, valid)
