"""Plot temperatures from a thermal mosaic in degrees Celsius."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
import shapely
from geopandas import GeoDataFrame
from rasterio.mask import mask

from uavlai.columns import Column
from uavlai.errors import InputError
from uavlai.files import existing_file
from uavlai.readers.crs import crs_name, no_overlap, reproject
from uavlai.sensors.contract import Job, Measurement, Sensor, SourceInfo
from uavlai.settings import Settings

COLUMNS = {
    "thermal_mean": Column("Plot temperature", "°C", "Mean of all pixels, soil included."),
    "thermal_p10": Column("Cool end", "°C", "10th percentile. Near the canopy's where leaves are coolest."),
    "qc_thermal_coverage": Column("Thermal coverage", "", "Share of the plot that has data."),
}
FLAGS = {
    "thermal_no_data": "The thermal mosaic has no pixel in the plot.",
    "thermal_partial_coverage": "The thermal mosaic covers less than 90 % of the plot.",
}
PLAUSIBLE_CELSIUS = (-40, 100)


@contextmanager
def open_mosaic(paths: Sequence[Path]) -> Iterator[rasterio.DatasetReader]:
    if len(paths) > 1:
        raise InputError(f"{paths[1]}: the thermal sensor takes one mosaic. Merge the files first.")
    try:
        with rasterio.open(existing_file(paths[0]), driver="GTiff") as raster:
            if raster.crs is None or raster.count != 1:
                raise InputError(f"{paths[0]}: not a thermal mosaic. Give a GeoTIFF with a CRS and one band.")
            yield raster
    except rasterio.RasterioIOError as error:
        raise InputError(f"{paths[0]}: cannot be read ({error}). Give a complete GeoTIFF.") from None


def inspect(paths: Sequence[Path], plots: GeoDataFrame, settings: Settings, job: Job) -> list[SourceInfo]:
    """Check the header. This runs before any sensor starts its work."""
    with open_mosaic(paths) as raster:
        covered = int(shapely.intersects(reproject(plots, raster.crs), shapely.box(*raster.bounds)).sum())
        if not covered:
            raise no_overlap(paths[0], raster.bounds, raster.crs, plots)
        return [SourceInfo(paths[0], {"CRS": crs_name(raster.crs)}, covered, files=paths)]


def measure(paths: Sequence[Path], plots: GeoDataFrame, settings: Settings, job: Job) -> Measurement:
    """One row for every plot, in the plots' order, even for a plot without data."""
    rows = []
    with open_mosaic(paths) as raster:
        for polygon in reproject(plots, raster.crs):
            rows.append(measure_plot(raster, polygon))
            job.advance(1 / len(plots))
    return Measurement(pd.DataFrame(rows, columns=[*COLUMNS, "qc_flags"]))


def measure_plot(
    raster: rasterio.DatasetReader, polygon: shapely.Geometry
) -> tuple[float, float, float, str]:
    values = np.empty(0)
    if polygon.intersection(shapely.box(*raster.bounds)).area > 0:
        values = mask(raster, [polygon], crop=True, filled=False)[0].compressed().astype(float)
    celsius = values[np.isfinite(values)] * raster.scales[0] + raster.offsets[0]
    if celsius.size == 0:
        return np.nan, np.nan, 0.0, "thermal_no_data"
    if celsius.min() < PLAUSIBLE_CELSIUS[0] or celsius.max() > PLAUSIBLE_CELSIUS[1]:
        raise InputError(
            f"{raster.name}: holds values from {celsius.min():g} to {celsius.max():g}, which are not degrees "
            "Celsius. Convert it, or declare its scale, offset and no-data value."
        )
    coverage = min(celsius.size * abs(raster.transform.determinant) / polygon.area, 1.0)
    flag = "thermal_partial_coverage" if coverage < 0.9 else ""
    return celsius.mean(), np.percentile(celsius, 10), coverage, flag


SENSOR = Sensor("thermal", measure, COLUMNS, FLAGS, inspect)
