"""One plot's ground and plant points, to look at in 3D."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
from matplotlib.figure import Figure

from uavlai.errors import InputError
from uavlai.files import PathLike, check_output, staged
from uavlai.methods.canopy.plant_points import GROUND, PLANT
from uavlai.methods.geometry.frame import PlotFrame
from uavlai.outputs.figures.files import save_figure
from uavlai.outputs.view.figure import view_figure
from uavlai.outputs.view.ply import write_ply
from uavlai.outputs.view.scene import build_scene
from uavlai.outputs.view.window import show_scene
from uavlai.readers.config import read_settings
from uavlai.readers.plots import measured_outlines, read_plots
from uavlai.readers.result import is_result, read_result
from uavlai.readers.tables.dates import parse_date
from uavlai.readers.tables.ids import find_plots
from uavlai.readers.tables.names import listed
from uavlai.results.result import Result
from uavlai.results.run import flight_records
from uavlai.sensors.previews import PlotCloud, PointPreview
from uavlai.sensors.registry import find_sensor
from uavlai.sensors.source import Source
from uavlai.settings import Settings
from uavlai.workflows.extract import Files, flight_job, sensor_files
from uavlai.workflows.previews.flights import flown
from uavlai.workflows.previews.reopen import reopen

VIEW_SUFFIXES = (".png", ".ply")


@dataclass(frozen=True, repr=False)
class PlotView:
    """A plot's classified points and terrain. Drawing them needs Open3D."""

    title: str
    cloud: PlotCloud

    @property
    def points(self) -> pd.DataFrame:
        """x, y and z in `cloud.crs`, the height above the terrain, and the ASPRS classification."""
        columns = {name: getattr(self.cloud, name) for name in ("x", "y", "z", "height")}
        return pd.DataFrame(columns | {"classification": self.cloud.kind})

    def show(self) -> None:
        """Open a window, and return once it is closed."""
        show_scene(build_scene(self.cloud), self.title)

    def figure(self) -> Figure:
        """The view with and without the plants."""
        return view_figure(self.cloud, repr(self))

    def save(self, path: PathLike, overwrite: bool = False) -> Path:
        """Write the picture as `.png`, or the points as `.ply`.

        Parameters
        ----------
        path : path
            A name that ends in `.png` or `.ply`.
        overwrite : bool
            Whether an earlier file may be replaced.

        Returns
        -------
        Path
            The file that was written.
        """
        target = check_output(path, overwrite=overwrite, suffixes=VIEW_SUFFIXES)
        if target.suffix.lower() == ".ply":
            with staged(target) as draft:
                write_ply(self.cloud, draft)
        else:
            save_figure(self.figure(), target)
        return target

    def __repr__(self) -> str:
        length, width = PlotFrame.of(self.cloud.outline).size
        plant, ground = ((self.cloud.kind == kind).sum() for kind in (PLANT, GROUND))
        return f"{self.title}, {length:.1f} by {width:.1f} m, {plant:,} plant and {ground:,} ground points"


def view(
    source: PathLike | gpd.GeoDataFrame | Result,
    plot: object = None,
    *,
    las: Files = None,
    dsm: Files = None,
    dtm: PathLike | None = None,
    date: Any = None,
    config: PathLike | Settings | None = None,
    **settings: Any,
) -> PlotView:
    """The points of one plot, classified as `extract` does it.

    Parameters
    ----------
    source : Features, path or GeoDataFrame
        A result or its GeoPackage, which knows its files and settings. With `las` or `dsm`, the plots.
    plot : str or int, optional
        The plot's name. It is needed unless there is only one.
    las, dsm : path or list of paths, optional
        Point clouds or a surface model, as for `extract`.
    dtm : path, optional
        The terrain from a bare-soil flight.
    date : str or date, optional
        Picks the flight of a season.
    config : path or Settings, optional
        Settings, or a TOML file of them.
    **settings
        Any of the `Settings`. They take precedence over `config`.

    Returns
    -------
    PlotView
        `points` is a table in metres, `show()` opens a window, and `save(path)` writes a picture or a PLY.

    Examples
    --------
    >>> import uavlai
    >>> plot = uavlai.view("sample_data/plots.geojson", "P07", las="sample_data/lidar.las")
    >>> list(plot.points)
    ['x', 'y', 'z', 'height', 'classification']
    """
    if las and dsm:
        raise InputError("One view shows one surface. Give --las or --dsm, not both.")
    if las or dsm:
        chosen = read_settings(config, settings)
        outlines = source.table[["plot_id", "geometry"]] if isinstance(source, Result) else source
        plots = read_plots(outlines, chosen)
        ((sensor, paths),) = sensor_files({"las": las, "dsm": dsm}).items()
        job = flight_job([sensor], dtm, date)
        flight = Source(sensor, paths, measured_outlines(plots, chosen), chosen, job)
    else:
        result = _result(source)
        options = {"dtm": dtm, "config": config, **settings}
        if given := [key for key, value in options.items() if value is not None]:
            raise InputError(
                f"A result is shown as it was measured, so {listed(given)} would have no effect. "
                "To try other settings, give --plots and --las."
            )
        flight = _recorded(result, f"{parse_date(date):%Y-%m-%d}" if date else "")
    ids = flight.plots["plot_id"].tolist()
    if plot is None and len(ids) > 1:
        raise InputError(f"Choose a plot with --plot. The plots are: {listed(ids)}.")
    (position,) = [0] if plot is None else find_plots([plot], ids)
    (cloud,) = flight.clouds([position])
    title = ", ".join(filter(None, [f"Plot {ids[position]}", flight.job.day]))
    if not len(cloud.x):
        raise InputError(f"{title}: has no points. Choose another plot; 'uavlai check' counts those covered.")
    return PlotView(title, cloud)


def _result(source: object) -> Result:
    if isinstance(source, Result):
        return source
    if isinstance(source, str | os.PathLike) and is_result(source):
        return read_result(source)
    raise InputError(
        "There are no points to show. Add --las or --dsm, or give a GeoPackage from extract or season."
    )


def _recorded(result: Result, day: str) -> Source:
    """The flight of that day, from the point cloud if there is one."""
    names = reversed(flown(result, PointPreview))
    sensors = {date: name for name in names for date in flight_records(result.run, find_sensor(name).prefix)}
    if not sensors or "geometry" not in result.table:
        raise InputError("This result has no points to show. Give one that was measured with --las or --dsm.")
    if not day and len(sensors) == 1:
        (day,) = sensors
    if day not in sensors:
        if dates := listed(sorted(filter(None, sensors))):
            raise InputError(f"Choose a flight with --date. Those with points are: {dates}.")
        raise InputError("This result has no date. Leave out --date.")
    return reopen(result, sensors[day], day)
