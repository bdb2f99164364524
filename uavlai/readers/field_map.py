"""Read back a map that `map` wrote."""

import json
from pathlib import Path

import rasterio
import xarray as xr

from uavlai.errors import InputError


def read_map(file: Path) -> xr.Dataset:
    """The bands by their column names, with the attributes `run` and `transform`."""
    try:
        with rasterio.open(file.absolute(), driver="GTiff") as raster:
            run = raster.tags()["uavlai_run"]
            json.loads(run)
            bands = {
                name: (("y", "x"), raster.read(band), raster.tags(band))
                for band, name in enumerate(raster.descriptions, 1)
            }
            return xr.Dataset(bands, attrs={"run": run, "transform": tuple(raster.transform)[:6]})
    except (rasterio.errors.RasterioError, KeyError, ValueError):
        raise InputError(f"{file}: is not a map of uavlai, or is damaged. Give the output of map.") from None
