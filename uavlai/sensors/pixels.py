"""Any raster, read plot by plot: the start of a sensor of your own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from uavlai.columns import Column
from uavlai.readers.rasters.mosaic import Mosaic, quality_columns, quality_flags
from uavlai.readers.rasters.piece import Piece
from uavlai.readers.rasters.placement import Placement
from uavlai.readers.rasters.raster import open_raster
from uavlai.sensors.contract import Job, SourceInfo
from uavlai.settings import Settings


class PlotPixels:
    """An iterator over the pixels of each plot, in one raster or in tiles.

    It yields a Piece for each part of a plot, in the order of the file, so memory stays small whatever the
    plots' size. A pixel belongs to a plot when its centre is inside, and no ground is counted twice.

    Parameters
    ----------
    paths : sequence of path
        Rasters in any format and CRS that uavlai reads.
    plots : GeoDataFrame
        The polygons, in any CRS.
    settings : Settings, optional
        For `crs` and `workers`.
    job : Job, optional
        Unused here. It makes the class fit as the `open` of a Sensor.

    Examples
    --------
    >>> import geopandas as gpd
    >>> from uavlai import PlotPixels
    >>> pixels = PlotPixels(["sample_data/rgb.tif"], gpd.read_file("sample_data/plots.geojson"))
    >>> sorted({piece.plot for piece in pixels})[:3]
    [0, 1, 2]
    >>> float(pixels.quality("rgb")["qc_rgb_coverage"].min())
    1.0
    """

    def __init__(
        self,
        paths: Sequence[Path | str],
        plots: gpd.GeoDataFrame,
        settings: Settings | None = None,
        job: Job | None = None,
    ) -> None:
        self._settings = settings or Settings()
        self.mosaic = Mosaic([Placement(open_raster(path, self._settings), plots) for path in paths], plots)

    def __iter__(self) -> Iterator[Piece]:
        return (piece for _, piece in self.mosaic.map(lambda piece: piece, workers=self._settings.workers))

    @staticmethod
    def scaled(piece: Piece) -> np.ndarray:
        """A piece's values as (rows, cols, bands), with the file's scale and offset applied.

        Parameters
        ----------
        piece : Piece
            One that this object yielded.

        Returns
        -------
        numpy.ndarray
            The usable bands as float32, in the file's own unit.
        """
        return piece.raster.scaled(piece.values)

    def inspect(self, *_: object) -> list[SourceInfo]:
        """What each file is. `PlotPixels.inspect` fits as the `inspect` of a Sensor.

        Returns
        -------
        list of SourceInfo
            One for each file.
        """
        return source_infos(self.mosaic)

    def quality(self, prefix: str) -> pd.DataFrame:
        """Each plot's coverage, pixel count, files and `qc_flags`, once the pixels have been read.

        Parameters
        ----------
        prefix : str
            That of the sensor.

        Returns
        -------
        DataFrame
            A row per plot, to join to the sensor's own table.
        """
        return self.mosaic.quality(prefix)

    @staticmethod
    def quality_columns(prefix: str) -> dict[str, Column]:
        """What the columns of `quality` mean.

        Parameters
        ----------
        prefix : str
            That of the sensor.

        Returns
        -------
        dict of Column
            For `Sensor.columns`.
        """
        return quality_columns(prefix)

    @staticmethod
    def quality_flags(prefix: str) -> dict[str, str]:
        """What the flags of `quality` mean.

        Parameters
        ----------
        prefix : str
            That of the sensor.

        Returns
        -------
        dict of str
            For `Sensor.flags`.
        """
        return quality_flags(prefix)


def source_infos(mosaic: Mosaic) -> list[SourceInfo]:
    """What each file of a mosaic is."""
    files = ((placed.raster, int(placed.touching.sum())) for placed in mosaic.placements)
    return [SourceInfo(file.path, file.facts, plots, list(file.notes), file.files) for file, plots in files]
