"""The ground that a map covers: a boundary, or all that was flown."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import shapely

from uavlai.errors import InputError
from uavlai.files import PathLike, existing_file
from uavlai.installed import plugins
from uavlai.readers.crs import metric_crs, reproject
from uavlai.readers.plots import read_plots, read_polygons
from uavlai.readers.rasters.raster import open_raster
from uavlai.sensors.registry import find_sensor
from uavlai.settings import Settings


def mapped_area(
    boundary: PathLike | gpd.GeoDataFrame | None, files: Mapping[str, Sequence[Path]], settings: Settings
) -> gpd.GeoSeries:
    """One geometry, in a CRS of true metres: the flight's own if it states such a CRS."""
    flown = [footprint for name, paths in files.items() for footprint in _footprints(name, paths, settings)]
    parts = placed = [footprint for footprint in flown if footprint.crs]
    if boundary is not None:
        given = isinstance(boundary, gpd.GeoDataFrame | gpd.GeoSeries)
        polygons: Any = boundary if given else read_polygons(existing_file(str(boundary)), settings.layer)
        parts = [read_plots(polygons.geometry, Settings(crs=settings.crs)).geometry]
    if not parts:
        first = next(iter(files.values()))[0]
        raise InputError(f"{first}: states no CRS. Give it with --crs, as in --crs EPSG:32616.")
    crs = metric_crs((placed or parts)[0])
    shapes = [shape for part in parts for shape in reproject(part, crs)]
    return gpd.GeoSeries([shapely.union_all(shapes)], crs=crs)


def _footprints(name: str, paths: Sequence[Path], settings: Settings) -> list[gpd.GeoSeries]:
    if own := find_sensor(name).footprints:
        return own(paths, settings)
    try:
        rasters = [open_raster(path, settings) for path in paths]
    except InputError as error:
        hint = f" To map other files, the sensor {name} needs `footprints`." * (name in plugins().names)
        raise InputError(f"{error}{hint}") from None
    for raster in rasters:
        raster.close()
    return [gpd.GeoSeries([raster.footprint], crs=raster.crs and raster.crs.to_2d()) for raster in rasters]
