"""Write a flight's files as a user would be handed them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas as gpd

from uavlai.files import PathLike, staged
from uavlai.simulation.field import Field, Flight
from uavlai.simulation.laser import write_cloud
from uavlai.simulation.rasters import write_cube, write_rgb, write_surface


def _write_terrain(field: Field, flight: Flight, path: PathLike) -> None:
    """The terrain comes from an earlier flight over bare soil, without this one's shift and offset."""
    earlier = replace(flight, shift=(0, 0), z_offset=0, seed=flight.seed + 1)
    write_surface(replace(field, lai=0), earlier, path)


_PRODUCTS: dict[str, tuple[str, Callable[[Field, Flight, Path], None]]] = {
    "rgb": ("rgb.tif", write_rgb),
    "cube": ("hsi.tif", write_cube),
    "las": ("lidar.las", write_cloud),
    "dsm": ("dsm.tif", write_surface),
    "dtm": ("dtm.tif", _write_terrain),
}


def write_plots(field: Field, path: PathLike) -> None:
    """Write the plots' outlines, in the format that the name's ending says.

    Parameters
    ----------
    field : Field
        The trial.
    path : path
        The file to write. One of the same name is replaced.

    Returns
    -------
    None

    Examples
    --------
    >>> from uavlai.simulation import Field, write_plots
    >>> field = Field(plots=1, columns=1, rows=2, plot_length=2, margin=1, lai=2, height=0.5)
    >>> write_plots(field, "plots.gpkg")
    """
    write_outlines(field.outlines(), path)


def write_outlines(outlines: gpd.GeoDataFrame, path: PathLike) -> None:
    """GDAL misreads some marks in a path, so it writes in a temporary folder."""
    with TemporaryDirectory() as folder:
        outlines.to_file(Path(folder, f"plots{Path(path).suffix}"))
        for file in Path(folder).iterdir():
            with staged(Path(path).with_suffix(file.suffix)) as draft:
                draft.write_bytes(file.read_bytes())


def write_products(field: Field, flight: Flight, folder: PathLike, sensors: Sequence[str]) -> dict[str, Path]:
    """One file for each of `sensors` (rgb, cube, las, dsm, dtm). Files of the same names are replaced."""
    paths = {}
    for sensor in sensors:
        name, write = _PRODUCTS[sensor]
        paths[sensor] = Path(folder, name)
        with staged(paths[sensor]) as draft:
            write(field, flight, draft)
    return paths


def write_flight(
    field: Field, flight: Flight, folder: PathLike, sensors: Sequence[str] = ("rgb", "cube", "las")
) -> dict[str, Path]:
    """Write the plots and the sensors' files of one flight.

    Parameters
    ----------
    field : Field
        The trial.
    flight : Flight
        How it is recorded.
    folder : path
        Where to write. Files of the same names are replaced.
    sensors : sequence of str
        Any of "rgb", "cube", "las", "dsm" and "dtm".

    Returns
    -------
    dict
        The paths, under the names that `uavlai.extract` gives its arguments.

    Examples
    --------
    >>> from uavlai.simulation import Field, Flight, write_flight
    >>> field = Field(plots=1, columns=1, rows=2, plot_length=2, margin=1, lai=2, height=0.5)
    >>> list(write_flight(field, Flight(), "flight", ["las"]))
    ['plots', 'las']
    """
    plots = Path(folder, "plots.geojson")
    write_plots(field, plots)
    return {"plots": plots, **write_products(field, flight, folder, sensors)}
