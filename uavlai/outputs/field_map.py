"""A field's map as a Cloud-Optimised GeoTIFF that opens styled in QGIS."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import rasterio
from rasterio.transform import Affine

from uavlai.columns import FLAGS
from uavlai.files import PathLike, check_output, staged, user_path
from uavlai.outputs.geopackage.styles import band_style, main_column

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 1


def check_map_output(path: PathLike, overwrite: bool, inputs: list[object]) -> None:
    """Refuse the map's path, or its style's, before any work."""
    target = check_output(path, overwrite=overwrite, inputs=inputs, suffixes=(".tif", ".tiff"))
    check_output(target.with_suffix(".qml"), overwrite=overwrite)


def write_map(field: xr.Dataset, path: PathLike) -> None:
    """A band for each variable, described by its name. The style shows the most telling one."""
    target, names = user_path(path), [str(name) for name in field.data_vars]
    grid = {"crs": field.attrs["crs"], "transform": Affine(*field.attrs["transform"]), "nodata": np.nan}
    grid |= {"height": field.sizes["y"], "width": field.sizes["x"], "count": len(names), "dtype": "float32"}
    # Overviews take the nearest cell, since averaging the flags' bits would invent other flags.
    layout = {"compress": "deflate", "predictor": "yes", "overview_resampling": "nearest"}
    with rasterio.MemoryFile() as memory:
        with memory.open(driver="COG", **grid, **layout) as raster:
            raster.update_tags(uavlai_format=FORMAT_VERSION, uavlai_run=field.attrs["run"])
            for band, name in enumerate(names, 1):
                raster.write(field[name].to_numpy(), band)
                raster.set_band_description(band, name)
                raster.set_band_unit(band, field[name].attrs["units"])
                raster.update_tags(band, **field[name].attrs)
        content = memory.read()

    cells = pd.DataFrame({name: field[name].to_numpy().ravel() for name in names})
    shown = main_column(cells) or FLAGS
    with staged(target) as draft, staged(target.with_suffix(".qml")) as style_draft:
        draft.write_bytes(content)
        qml = band_style(cells[shown].to_numpy(), names.index(shown) + 1, field[shown].attrs["units"])
        style_draft.write_text(qml, encoding="utf-8")
    # QGIS would otherwise use an earlier map's statistics for this one.
    target.with_name(f"{target.name}.aux.xml").unlink(missing_ok=True)
