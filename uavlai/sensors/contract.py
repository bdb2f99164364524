"""What a sensor is. Ours and those registered under the entry point `uavlai.sensors` are alike."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from uavlai.columns import Column
from uavlai.settings import Setting, Settings

if TYPE_CHECKING:
    import numpy as np
    from geopandas import GeoDataFrame, GeoSeries
    from pandas import DataFrame

    from uavlai.sensors.layers import LayerWriter
    from uavlai.sensors.previews import Bands, PixelPreview, PointPreview
    from uavlai.sensors.shift_channel import Picture, ShiftChannel


@dataclass
class Measurement:
    """A sensor's answer for one flight.

    Parameters
    ----------
    table : DataFrame
        One row per plot, in the plots' order: `<prefix>_*`, `qc_<prefix>_*` and optionally `qc_flags`.
    layers : dict of DataFrame
        Further tables by name. The index of each gives its rows' plots by position.
    record : dict
        What was decided from the data, such as a scale or a threshold, as JSON values.
    notes : list of str
        Sentences for the user.
    columns : dict of Column
        The meaning of columns that depend on the settings or the files, and so are not in the Sensor.

    Examples
    --------
    >>> import pandas as pd
    >>> from uavlai import Measurement
    >>> Measurement(pd.DataFrame({"thermal_mean": [21.5, 23.0]}), record={"unit": "°C"}).table.shape
    (2, 1)
    """

    table: DataFrame
    layers: dict[str, DataFrame] = field(default_factory=dict)
    record: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    columns: dict[str, Column] = field(default_factory=dict)


class Found(Protocol):
    """What another sensor found in the same flight."""

    measured: Measurement

    def plants_at(self, x: np.ndarray, y: np.ndarray, crs: Any) -> np.ndarray:
        """At map points in and around the plots: 1 on a plant, 0 on the background, NaN without imagery."""


class Survey(NamedTuple):
    """What a sensor's `survey` gave on one flight, whose plots were moved by `shift` (east, north) m."""

    day: str
    sensor: str
    shift: tuple[float, float]
    table: DataFrame


def _unwatched(share: float) -> None:
    """Ignore a report of progress."""


@dataclass(frozen=True)
class Job:
    """What a sensor gets beside its files, the plots and the settings.

    Parameters
    ----------
    dtm : Path, optional
        The terrain from a bare-soil flight, for sensors with `takes_terrain`.
    dtm_shift : tuple of float
        Metres east and north from the season's first flight to this one. The plots have been moved by this
        much already; a terrain must be moved likewise.
    layers : Path, optional
        A folder for the sensor's `layer_files`, if the user wants them.
    advance : callable
        `advance(share)` reports that another share, from 0 to 1, of this sensor's work is done.
    found : mapping
        By name, the sensors in `Sensor.uses` that also flew. Each has its Measurement as `measured`, and
        `plants_at(x, y, crs)`, which gives 1 on a plant, 0 on the background and NaN without imagery.
        Give it coordinates in your own files: it allows for a shift between the two sensors.
    known : sequence
        In a season, for a sensor with a `survey`: the flights' surveys, each with its `day`,
        `sensor`, `shift` and `table`. Outside a season it is empty.
    day : str
        The date of this flight as 2025-06-30, or empty.
    writer : object, optional
        Writes our own sensors' masks, height models and points into `layers`.
    show : callable, optional
        Takes our own cloud's picture while its points are held, so that they need not be read again.

    Examples
    --------
    >>> from uavlai import Job
    >>> shares = []
    >>> Job(advance=shares.append).advance(0.5)
    >>> shares
    [0.5]
    """

    dtm: Path | None = None
    dtm_shift: tuple[float, float] = (0.0, 0.0)
    layers: Path | None = None
    advance: Callable[[float], None] = _unwatched
    found: Mapping[str, Found] = field(default_factory=dict)
    known: Sequence[Survey] = ()
    day: str = ""
    writer: LayerWriter | None = None
    show: Callable[[Picture], None] | None = None


@dataclass(frozen=True)
class SourceInfo:
    """What one file is, found without reading all of it. `uavlai check` prints this.

    Parameters
    ----------
    path : Path
        The file.
    facts : dict of str
        Short texts by name, such as the CRS and the resolution.
    plots_covered : int or None
        The number of plots that it touches, or None where the header does not tell.
    warnings : sequence of str
        What would leave values missing or doubtful.
    files : sequence of Path
        All files that its content depends on, sidecars included. A season notices when they change.

    Examples
    --------
    >>> from pathlib import Path
    >>> from uavlai import SourceInfo
    >>> SourceInfo(Path("thermal.tif"), {"resolution": "5.0 cm"}, 32).plots_covered
    32
    """

    path: Path
    facts: dict[str, str]
    plots_covered: int | None
    warnings: Sequence[str] = ()
    files: Sequence[Path] = ()


@dataclass(frozen=True)
class Sensor:
    """A way to turn one kind of file into a row per plot.

    Every step is called as `step(opened, plots, settings, job)`. `opened` is what `open` returned, or the
    list of paths if the sensor has no `open`. `plots` holds `plot_id` and the buffered polygons.

    Parameters
    ----------
    prefix : str
        The start of its column names, such as "thermal".
    measure : callable
        The step that returns a Measurement.
    columns : mapping of Column
        What each column means.
    flags : mapping of str
        What each flag means. Names start with the prefix. Every flag marks its row as unreliable, except
        `<prefix>_no_plants`, which says only that the plot is bare.
    inspect : callable, optional
        The step that returns a SourceInfo for each file.
    layer_files : sequence of str
        The files that it saves in `job.layers` on request.
    open : callable, optional
        The step that gets the paths and reads their headers. It and `inspect` run for all sensors before
        any is measured, and raise InputError for a bad file. All steps share what it returns, unless the
        plots are moved or a cluster does the work. A season holds that for every flight, so it should
        keep neither pixels nor open files. PlotPixels opens any raster.
    settings : mapping of Setting
        Its own settings by name. Their values are attributes of `settings`.
    version : int
        Raise it when the method changes what a column means. Results and models record it.
    takes_terrain : bool
        False keeps `--dtm` from it.
    uses : sequence of str
        The names of the sensors whose findings it wants in `job.found`. They are measured first.
    survey : callable, optional
        The step that returns a DataFrame of what this flight shows about the field itself. A season
        surveys all flights before it measures any, and hands the tables to `measure` in `job.known`.
    relies_on : callable, optional
        `relies_on(day, surveys)` returns those surveys that this day needs; by default all. A flight is
        measured again when they change. Here the tables lack any column of `bytes` values, so large
        arrays can be packed into those without filling the memory. `measure` gets the tables whole.
    preview : PixelPreview, optional
        How the report shows its plant mask. Other sensors see the same mask through `job.found`. It needs
        `open` to return a PlotPixels.
    shift_channel : ShiftChannel, optional
        The picture that shows how far it lies from the flight's other sensors, and from other flights.
        `ShiftChannel.of_pixels` needs `open` to return a PlotPixels.
    footprints : callable, optional
        `footprints(paths, settings)` returns a GeoSeries for each file, with the ground that it covers. `map`
        needs it for files that are no rasters.
    methods : callable, optional
        `methods(settings, table, records)` returns sentences for a paper, from the result's table and
        each flight's `Measurement.record`. If flights differ in their settings, it is called for each.
    bands : callable, optional
        For our own rasters, `bands(paths, plots, settings)` opens them for `clip`.
    file_per_band : bool
        Whether each band may come in a file of its own. `check` then opens the files together.

    Examples
    --------
    >>> import pandas as pd
    >>> import uavlai
    >>> def measure(paths, plots, settings, job):
    ...     return uavlai.Measurement(pd.DataFrame({"size_area": plots.area}))
    >>> sensor = uavlai.Sensor("size", measure, columns={"size_area": uavlai.Column("Area", "m²")})
    >>> sensor.columns["size_area"].unit
    'm²'
    """

    prefix: str
    measure: Callable[[Any, GeoDataFrame, Settings, Job], Measurement]
    columns: Mapping[str, Column] = field(default_factory=dict)
    flags: Mapping[str, str] = field(default_factory=dict)
    inspect: Callable[[Any, GeoDataFrame, Settings, Job], list[SourceInfo]] | None = None
    layer_files: Sequence[str] = ()
    open: Callable[[Sequence[Path], GeoDataFrame, Settings, Job], Any] | None = None
    settings: Mapping[str, Setting] = field(default_factory=dict)
    version: int = 1
    takes_terrain: bool = True
    uses: Sequence[str] = ()
    survey: Callable[[Any, GeoDataFrame, Settings, Job], DataFrame] | None = None
    relies_on: Callable[[str, Sequence[Survey]], Sequence[Survey]] | None = None
    preview: PixelPreview | PointPreview | None = None
    shift_channel: ShiftChannel | None = None
    footprints: Callable[[Sequence[Path], Settings], list[GeoSeries]] | None = None
    methods: Callable[[Settings, DataFrame, Sequence[Mapping[str, Any]]], list[str]] | None = None
    bands: Callable[[Sequence[Path], GeoDataFrame, Settings], Bands] | None = None
    file_per_band: bool = False
