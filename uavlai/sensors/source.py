"""One sensor's files from one flight, opened once for checking, measuring and drawing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import geopandas as gpd
import numpy as np
import pandas as pd

from uavlai.errors import InputError
from uavlai.files import fingerprint
from uavlai.process import return_freed_memory
from uavlai.readers.crs import in_metres, metric_crs, reproject
from uavlai.readers.rasters.head_start import forget
from uavlai.readers.rasters.lookup import move_points, values_at
from uavlai.readers.rasters.piece import Piece
from uavlai.readers.tables.names import listed
from uavlai.sensors.contract import Job, Measurement, Sensor, SourceInfo
from uavlai.sensors.mistakes import all_of, check_measurement, require
from uavlai.sensors.previews import Imagery, PixelPreview, PlotCloud, PointPreview
from uavlai.sensors.registry import find_sensor
from uavlai.sensors.shift_channel import Picture
from uavlai.settings import Settings

# QGIS writes these beside any raster that it shows.
_VIEWERS_FILES = (".aux.xml", ".ovr")


@dataclass
class Source:
    """`name` is the sensor's, `plots` are the outlines to measure, and `measured` is what it found."""

    name: str
    paths: Sequence[Path]
    plots: gpd.GeoDataFrame
    settings: Settings
    job: Job = field(default_factory=Job)
    measured: Measurement = field(default_factory=lambda: Measurement(pd.DataFrame()))

    def __post_init__(self) -> None:
        if not self.sensor.takes_terrain:
            self.job = replace(self.job, dtm=None)

    def __getstate__(self) -> dict[str, Any]:
        """A cluster's worker opens the files for itself."""
        return {own.name: getattr(self, own.name) for own in fields(self)}

    @cached_property
    def sensor(self) -> Sensor:
        return find_sensor(self.name)

    @cached_property
    def opened(self) -> Any:
        opener = self.sensor.open
        return opener(self.paths, self.plots.copy(), self.settings, self.job) if opener else self.paths

    def release(self, to_system: bool = True) -> None:
        """Free the memory that reading the files took. Once the system has it, it is slow to get again."""
        forget(self.files)
        if to_system:
            return_freed_memory()

    def close(self) -> None:
        """Forget the headers too. What is needed again is opened again."""
        for name in ("opened", "imagery"):
            vars(self).pop(name, None)

    def having(self, measured: Measurement) -> Source:
        """The same opened files, with a measurement that was kept elsewhere."""
        twin = replace(self, measured=measured)
        twin.opened = self.opened
        return twin

    def _step(self, step: Any, *more: Any, **job: Any) -> Any:
        own = replace(self.job, **job)
        found = {name: _Finding(cast(Source, other), own.dtm_shift) for name, other in own.found.items()}
        return step(self.opened, self.plots.copy(), self.settings, replace(own, found=found), *more)

    @cached_property
    def infos(self) -> list[SourceInfo]:
        """What each file is. A bad one raises InputError."""
        check = self.sensor.inspect or (lambda *_: [SourceInfo(path, {}, None) for path in self.paths])
        infos = self._step(check)
        require(all_of(SourceInfo, infos), self.name, "`inspect` must return a list of SourceInfo")
        return infos

    @property
    def files(self) -> list[Path]:
        """Every file that the measurements depend on."""
        files = [*self.paths, *(file for info in self.infos for file in info.files)]
        return list(dict.fromkeys(Path(file).absolute() for file in files))

    @property
    def fingerprint(self) -> str:
        """Differs if the method or the files' content does."""
        data = [file for file in self.files if not file.name.endswith(_VIEWERS_FILES)]
        return f"{self.sensor.version}-{fingerprint(data)}"

    def check_unchanged(self) -> None:
        """Refuse to go on from a stored measurement unless these files and this method gave it."""
        for path in (*self.paths, self.job.dtm):
            if path and not path.is_file():
                raise InputError(f"{path.name}: has been moved or deleted since the run. Put it back.")
        if self.measured.record.get("fingerprint") != self.fingerprint:
            raise InputError(
                f"{listed(path.name for path in self.paths)}: the data or uavlai's method have changed since "
                "the run. Measure the flight again."
            )

    def moved(self, shift: tuple[float, float]) -> Source:
        """The source to use instead, with the plots and their terrain moved by metres east and north."""
        if not any(shift):
            return self
        self.close()
        shapes = in_metres(self.plots).translate(*shift)
        geometry = gpd.GeoSeries(reproject(shapes, self.plots.crs), self.plots.index, self.plots.crs)
        return replace(
            self, plots=self.plots.assign(geometry=geometry), job=replace(self.job, dtm_shift=shift)
        )

    def survey(self, **job: Any) -> pd.DataFrame:
        """What this flight shows about the field. Keywords replace fields of the Job."""
        table = self._step(self.sensor.survey, **job)
        require(isinstance(table, pd.DataFrame), self.name, "`survey` must return a DataFrame")
        return table

    def measure(self, **job: Any) -> Measurement:
        """A row for every plot. Keywords replace fields of the Job."""
        found = self._step(self.sensor.measure, **job)
        check_measurement(self.name, self.sensor.prefix, found, self.plots)
        return replace(found, record=found.record | {"fingerprint": self.fingerprint})

    def picture(self) -> Picture:
        """What shows where the field lies, from a sensor that has a shift channel."""
        assert self.sensor.shift_channel
        return self.sensor.shift_channel.picture(self.opened, self.plots, self.settings)

    @cached_property
    def imagery(self) -> Imagery:
        """The mosaic and the mask of an image sensor that has been measured."""
        preview = self.sensor.preview
        assert isinstance(preview, PixelPreview)
        classify = preview.classifier(self.opened, self.settings, self.measured)

        def checked(piece: Piece) -> tuple[np.ndarray, np.ndarray]:
            colours, plants = classify(piece)
            fits = np.shape(colours) == (*np.shape(plants), 3) == (*piece.inside.shape, 3)
            require(fits, self.name, "`preview` must give (rows, cols, 3) colours and (rows, cols) plants")
            return colours, plants

        return Imagery(self.opened.mosaic, checked, preview.halo)

    def plants_at(self, x: np.ndarray, y: np.ndarray, crs: Any) -> np.ndarray:
        """At map points in and around the plots: 1 on a plant, 0 on the background, NaN without imagery."""
        if not isinstance(self.sensor.preview, PixelPreview):
            return np.full(len(x), np.nan)
        mosaic, classify, halo = self.imagery
        try:
            return values_at(mosaic.rasters, lambda piece: classify(piece)[1], x, y, crs, halo)
        finally:
            for raster in mosaic.rasters:
                raster.close()

    def clouds(self, only: Sequence[int]) -> list[PlotCloud]:
        """The classified points of the plots at these positions, from a height sensor."""
        assert isinstance(self.sensor.preview, PointPreview)
        return self._step(self.sensor.preview.clouds, only)


class _Finding:
    """One sensor's `Found`, for another whose plots were moved by `shift` m east and north."""

    def __init__(self, source: Source, shift: tuple[float, float]) -> None:
        self._source, self._apart_m = source, np.subtract(source.job.dtm_shift, shift)
        self._crs = metric_crs(source.plots) if self._apart_m.any() else None
        self.measured = replace(source.measured, table=source.measured.table.copy())

    def plants_at(self, x: np.ndarray, y: np.ndarray, crs: Any) -> np.ndarray:
        # Sensors with shifts of their own show the same ground at different coordinates.
        if self._crs:
            (x, y), crs = move_points(x, y, crs, self._crs), self._crs
            x, y = x + self._apart_m[0], y + self._apart_m[1]
        return self._source.plants_at(x, y, crs)
