"""One plot's pixels, for a closer look."""

from typing import Any

import geopandas as gpd
import numpy as np
import xarray as xr
from rasterio.transform import Affine

from uavlai.errors import InputError
from uavlai.files import PathLike
from uavlai.readers.config import read_settings
from uavlai.readers.plots import measured_outlines, read_plots
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.readers.rasters.raster import apply, shifted
from uavlai.readers.rasters.regrid import onto_grid, paste_into
from uavlai.readers.tables.ids import find_plots
from uavlai.sensors.registry import find_sensor
from uavlai.settings import Settings
from uavlai.workflows.extract import Files, sensor_files

LARGEST_CLIP_BYTES = 2**31


def clip(
    plots: PathLike | gpd.GeoDataFrame,
    plot_id: str | int,
    *,
    cube: Files = None,
    rgb: Files = None,
    dsm: Files = None,
    config: PathLike | Settings | None = None,
    **settings: Any,
) -> xr.DataArray:
    """The pixels of one plot from one sensor.

    Parameters
    ----------
    plots : path or GeoDataFrame
        The plot polygons.
    plot_id : str or int
        The plot's name.
    cube, rgb, dsm : path or list of paths, optional
        The files of exactly one sensor.
    config : path or Settings, optional
        Settings, or a TOML file of them.
    **settings
        Any of the `Settings`. They take precedence over `config`.

    Returns
    -------
    xarray.DataArray
        From a cube, reflectance as a fraction by (wavelength, y, x), with wavelengths in nm. From an RGB
        mosaic, 0 to 255 by (band, y, x). From a surface model, metres by (y, x). It is NaN outside the plot
        and where there is no data. The coordinates are pixel centres in the raster's CRS; on a rotated grid
        they are the two-dimensional `xc` and `yc`. The attributes hold `crs`, `transform` and `coverage`.

    Examples
    --------
    >>> import uavlai
    >>> uavlai.clip("sample_data/plots.geojson", "P01", cube="sample_data/hsi.tif").dims
    ('wavelength', 'y', 'x')
    """
    if sum(files is not None for files in (cube, rgb, dsm)) != 1:
        raise InputError("A clip is of one sensor. Give exactly one of cube=, rgb= and dsm=.")
    ((sensor, paths),) = sensor_files({"cube": cube, "rgb": rgb, "dsm": dsm}).items()
    chosen = read_settings(config, settings)
    outlines = measured_outlines(read_plots(plots, chosen), chosen)
    (plot,) = find_plots([plot_id], outlines["plot_id"].tolist())

    # All the plots are placed, so that scale and bands are settled just as in an extraction.
    bands = find_sensor(sensor).bands
    assert bands
    mosaic, title, units, coords = bands(paths, outlines, chosen)
    values, transform, crs = _gather(mosaic, outlines, plot, chosen)

    dims, pixels = (*coords, "y", "x"), values.transpose(2, 0, 1) if coords else values[..., 0]
    cols, rows = np.arange(values.shape[1]) + 0.5, np.arange(values.shape[0]) + 0.5
    if transform.b or transform.d:
        x, y = apply(transform, *np.meshgrid(cols, rows))
        coords |= {"xc": (("y", "x"), x), "yc": (("y", "x"), y)}
    else:
        coords |= {"x": apply(transform, cols, 0)[0], "y": apply(transform, 0, rows)[1]}
    attrs = {
        "plot_id": outlines["plot_id"].iloc[plot],
        "units": units,
        "crs": crs.to_wkt(),
        "transform": tuple(transform)[:6],
        "coverage": float(mosaic.coverage[plot]),
    }
    return xr.DataArray(pixels, coords, dims, title, attrs)


def _gather(
    mosaic: Mosaic, outlines: gpd.GeoDataFrame, plot: int, settings: Settings
) -> tuple[np.ndarray, Affine, Any]:
    """The plot as (rows, cols, bands) on the grid of its best file, with that grid's transform and CRS."""
    name = outlines["plot_id"].iloc[plot]
    placed = mosaic.best_for(plot)
    if placed is None:
        raise InputError(f"Plot '{name}' lies outside {mosaic.rasters[0].path}. Choose a plot on the data.")
    raster, bounds = placed.raster, placed.polygons[plot].bounds
    (left, top), (right, bottom) = np.floor(bounds[:2]).astype(int), np.ceil(bounds[2:]).astype(int)
    shape = (int(bottom - top), int(right - left), len(raster.bands))
    if (size := 4 * shape[0] * shape[1] * shape[2]) > LARGEST_CLIP_BYTES:
        raise InputError(
            f"Plot '{name}' would take {size / 2**30:.1f} GB as a clip, and the limit is 2 GB. "
            "Clip a smaller polygon; `extract` has no such limit."
        )
    values, transform = np.full(shape, np.nan, np.float32), shifted(raster.transform, left, top)
    only = np.arange(len(outlines)) == plot
    for _, piece in mosaic.map(lambda piece: piece, only=only, workers=settings.workers):
        scaled = piece.raster.scaled(piece.values)
        moved = onto_grid(piece.transform, piece.raster.crs, transform, raster.crs, scaled, piece.inside)
        paste_into(values, *moved)
    return values, transform, raster.crs
