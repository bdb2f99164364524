"""One plot's ground and plant points, to look at in 3D."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import pandas as pd

from uavlai.errors import InputError
from uavlai.files import PathLike, check_output, existing_file, staged
from uavlai.methods.canopy.plant_points import GROUND, PLANT
from uavlai.outputs.figures.files import save_figure
from uavlai.outputs.report.records import flight_records
from uavlai.outputs.view.figure import view_figure
from uavlai.outputs.view.ply import write_ply
from uavlai.outputs.view.scene import build_scene
from uavlai.outputs.view.window import show_scene
from uavlai.readers.config import read_settings
from uavlai.readers.plots import measured_outlines, read_plots
from uavlai.readers.result import is_result, read_result
from uavlai.readers.tables.dates import parse_date
from uavlai.readers.tables.ids import match_ids
from uavlai.readers.tables.names import listed
from uavlai.results.result import Result
from uavlai.sensors.contract import Job
from uavlai.sensors.lidar.sensor import PlotCloud, open_flight, plot_cloud
from uavlai.settings import Settings
from uavlai.workflows.extract import Files, extract, sensor_files
from uavlai.workflows.report.flights import PREFIXES, PlotFrame, redraw
from uavlai.workflows.report.points import MOST_PLOT_POINTS, recorded_clouds

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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
        """Write the picture as `.png`, or the points as `.ply`."""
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
    """The points of one `plot`, classified exactly as `extract` does it.

    `source` is a result or its GeoPackage, which knows its files and settings; `date` then picks the flight
    of a season. With `las` or `dsm`, it is the plots instead, and the other arguments are those of `extract`.

    >>> view("season.gpkg", "P07", date="2024-07-10").show()
    >>> view("plots.geojson", "P07", las="lidar.las").save("P07.ply")
    """
    day = f"{parse_date(date):%Y-%m-%d}" if date else ""
    if las and dsm:
        raise InputError("One view shows one surface. Give --las or --dsm, not both.")
    if las or dsm:
        chosen = read_settings(config, settings)
        plots = read_plots(
            source.table[["plot_id", "geometry"]] if isinstance(source, Result) else source, chosen
        )
        name = _plot_id(plot, plots["plot_id"].tolist())
        if las:
            clouds = [_classified(plots, name, las, dtm, chosen)]
        else:
            # A surface model's plant threshold comes from the whole flight.
            measured = extract(
                plots[["plot_id", "geometry"]], dsm=dsm, dtm=dtm, config=replace(chosen, id=None)
            )
            clouds = _recorded(measured, name, "")[1]
    else:
        result = _result(source)
        options = {"dtm": dtm, "config": config, **settings}
        if given := [key for key, value in options.items() if value is not None]:
            raise InputError(
                f"A result is shown as it was measured, so {listed(given)} would have no effect. "
                "To try other settings, give --plots and --las."
            )
        name = _plot_id(plot, result.table["plot_id"].unique().tolist())
        day, clouds = _recorded(result, name, day)
    title = ", ".join(filter(None, [f"Plot {name}", day]))
    if not clouds or not len(clouds[0].x):
        raise InputError(f"{title}: has no points. Choose another plot; 'uavlai check' counts those covered.")
    return PlotView(title, clouds[0])


def _plot_id(plot: object, ids: Sequence[str]) -> str:
    if plot is None and len(ids) == 1:
        return ids[0]
    if plot is None:
        raise InputError(f"Choose a plot with --plot. The plots are: {listed(ids)}.")
    if not (matched := match_ids([str(plot)], ids)):
        raise InputError(f"There is no plot '{plot}'. The plots are: {listed(ids)}.")
    return matched[str(plot)]


def _classified(
    plots: gpd.GeoDataFrame, name: str, las: Files, dtm: PathLike | None, settings: Settings
) -> PlotCloud:
    """Only this plot is classified, but all are placed, since the ground's tiles depend on them."""
    paths, position = sensor_files({"las": las})["las"], plots["plot_id"].tolist().index(name)
    job = Job(dtm=None if dtm is None else existing_file(dtm))
    with open_flight(paths, measured_outlines(plots, settings), settings, job) as flight:
        if flight.store.count_in(flight.store.outlines[position]) > MOST_PLOT_POINTS:
            raise InputError(
                f"Plot {name}: has over {MOST_PLOT_POINTS:,} points in and around it, too many to draw. "
                "Give a smaller polygon."
            )
        return plot_cloud(flight, position)


def _result(source: object) -> Result:
    if isinstance(source, Result):
        return source
    if isinstance(source, str | os.PathLike) and is_result(source):
        return read_result(source)
    raise InputError(
        "There are no points to show. Add --las or --dsm, or give a GeoPackage from extract or season."
    )


def _recorded(result: Result, name: str, day: str) -> tuple[str, list[PlotCloud]]:
    """The flight's date and the plot's points, from the point cloud if there is one."""
    sensors = {
        flown: sensor for sensor in ("dsm", "las") for flown in flight_records(result, PREFIXES[sensor])
    }
    if not sensors or "geometry" not in result.table:
        raise InputError("This result has no points to show. Give one that was measured with --las or --dsm.")
    if not day and len(sensors) == 1:
        (day,) = sensors
    if day not in sensors:
        dates = listed(sorted(filter(None, sensors)))
        raise InputError(
            f"Choose a flight with --date. Those with points are: {dates}."
            if dates
            else "This result has no date. Leave out --date."
        )
    clouds, problems = redraw(
        result,
        sensors[day],
        lambda flight, titles: recorded_clouds(flight, list(titles)),
        1,
        [name],
        day or None,
    )
    if problems:
        raise InputError(problems[0])
    return day, clouds
