"""Say in seconds what each input is, and all that would stop or spoil a run."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavlai.errors import InputError
from uavlai.files import PathLike, existing_file
from uavlai.installed import map_sensors, sensor_names
from uavlai.readers.config import read_settings
from uavlai.readers.crs import PlotsElsewhere, crs_name, metric_crs, reproject
from uavlai.readers.patterns import expanded
from uavlai.readers.plots import measured_outlines, read_plots, read_polygons
from uavlai.readers.season import noting, read_sound_parts
from uavlai.readers.tables.dates import parse_date
from uavlai.readers.tables.names import listed
from uavlai.readers.tables.table import source_name
from uavlai.sensors.contract import Job, SourceInfo
from uavlai.sensors.extras.indices import check_indices
from uavlai.sensors.registry import find_sensor
from uavlai.sensors.source import Source
from uavlai.settings import Settings
from uavlai.workflows.extract import Files, check_terrain_use
from uavlai.workflows.season.extras import check_extras
from uavlai.workflows.season.flights import repeated_files

# Neighbours drawn edge to edge overlap by slivers, which do no harm.
_NOTABLE_OVERLAP = 0.05


@dataclass(repr=False)
class CheckReport:
    """What `check` found. Printing it shows everything.

    Attributes
    ----------
    problems : list of str
        What would stop the run or fail a flight.
    warnings : list of str
        What would leave values missing or doubtful.
    plots : int
        The number of plots.
    """

    rows: list[dict[str, Any]] = field(default_factory=list)
    plots: int = 0
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Whether there are no problems."""
        return not self.problems

    @property
    def files(self) -> pd.DataFrame:
        """A row per readable file: `date`, `sensor`, `path`, `plots_covered`, and a column per fact."""
        return pd.DataFrame(
            {key: row[key] for key in row if key != "facts"} | row["facts"] for row in self.rows
        )

    def describe_files(self) -> str:
        """The same as lines of text."""
        lines = []
        for row in self.rows:
            facts = [f"{name} {fact}" for name, fact in row["facts"].items()]
            if row["plots_covered"] is not None:
                facts.append(f"covers {row['plots_covered']:,} of {self.plots:,} plots")
            lines += [f"{row['date']} {row['sensor']}: {row['path']}".lstrip(), "  " + "; ".join(facts)]
        return "\n".join(filter(str.strip, lines))

    def __repr__(self) -> str:
        warnings = [f"Warning: {text}" for text in self.warnings]
        return "\n".join([self.describe_files(), *warnings, *(f"Problem: {text}" for text in self.problems)])


def check(
    plots: PathLike | gpd.GeoDataFrame | Mapping[str, Any],
    *,
    rgb: Files = None,
    cube: Files = None,
    las: Files = None,
    dsm: Files = None,
    dtm: PathLike | None = None,
    raster: Mapping[str, Files] | None = None,
    sensors: Mapping[str, Files] | None = None,
    date: Any = None,
    config: PathLike | Settings | None = None,
    **settings: Any,
) -> CheckReport:
    """Inspect the inputs of `extract` or of a season, without measuring anything.

    Parameters
    ----------
    plots : path, GeoDataFrame or dict
        The plot polygons. Or, with no other argument, a season file (`.toml`) or a dict of its keys.
    rgb, cube, las, dsm : path or list of paths, optional
        Each sensor's files, as for `extract`.
    dtm : path, optional
        The terrain from a bare-soil flight.
    raster : dict, optional
        One-band maps by name, such as `{"ndvi": "ndvi.tif"}`, which gives `ndvi_mean` and others.
    sensors : dict, optional
        The files of sensors from other packages, by the sensor's name.
    date : str or date, optional
        The day of the flight.
    config : path or Settings, optional
        Settings, or a TOML file of them.
    **settings
        Any of the `Settings`. They take precedence over `config`.

    Returns
    -------
    CheckReport
        `files` says what each file is, `problems` would stop the run, and `warnings` would spoil values.
        Bad input is listed there and does not raise.

    Examples
    --------
    >>> import uavlai
    >>> uavlai.check("sample_data/plots.geojson", cube="sample_data/hsi.tif").problems
    []
    """
    report = CheckReport()
    given = {"rgb": rgb, "cube": cube, "las": las, "dsm": dsm, **(sensors or {})}
    with noting(report.problems):
        given |= map_sensors(raster)
    named = {name: paths for name, files in given.items() if (paths := expanded(files))}
    if isinstance(plots, Mapping) or Path(source_name(plots)).suffix.lower() == ".toml":
        if named or any(value is not None for value in (dtm, date, config, *settings.values())):
            raise InputError(
                "A season file names its own inputs and settings. Check it without other options."
            )
        with noting(report.problems):
            _check_season(report, plots)
    else:
        chosen = Settings()
        for source, overrides in ((config, {}), *((None, {name: value}) for name, value in settings.items())):
            with noting(report.problems):
                chosen = read_settings(source or chosen, overrides)
        with noting(report.problems):
            parse_date(date)
        if not named:
            report.warnings.append("There is nothing to measure yet. Add --rgb, --cube, --las or --dsm.")
        else:
            with noting(report.problems):
                check_terrain_use(dtm, named)
            with noting(report.problems):
                check_indices(chosen, named)
        outlines, terrain = _check_plots(report, plots, chosen)[1], _terrain(report, dtm)
        for sensor, files in named.items():
            _check_sensor(report, "", sensor, files, outlines, chosen, terrain)
    report.problems = list(dict.fromkeys(report.problems))
    report.warnings = list(dict.fromkeys(report.warnings))
    return report


def _check_season(report: CheckReport, source: PathLike | Mapping[str, Any]) -> None:
    season, mistakes = read_sound_parts(source, sensor_names())
    report.problems += mistakes
    plots = outlines = None
    if season.plots is not None:
        plots, outlines = _check_plots(report, season.plots, season.settings)
    terrain, found = _terrain(report, season.dtm), {}
    for flight in season.flights:
        for sensor, patterns in flight.patterns.items():
            files: list[Path] = []
            for pattern in patterns:
                with noting(report.problems, f"{flight.day} {sensor}: "):
                    files += season.files([pattern])
            _check_sensor(report, flight.day, sensor, files, outlines, flight.settings, terrain)
            found[flight.day, sensor] = files
    report.warnings += repeated_files(found)
    with noting(report.warnings):
        check_indices(season.settings, {sensor for _, sensor in found})
    if season.dtm and not any(find_sensor(sensor).takes_terrain for _, sensor in found):
        report.warnings.append(f"{season.dtm}: is not used, since no flight has las or dsm.")
    check_extras(season, plots, report.problems, report.warnings)


def _terrain(report: CheckReport, dtm: PathLike | None) -> Path | None:
    with noting(report.problems):
        return None if dtm is None else existing_file(dtm)
    return None


def _check_plots(
    report: CheckReport, source: Any, settings: Settings
) -> tuple[gpd.GeoDataFrame | None, gpd.GeoDataFrame | None]:
    """The plots if they are sound, and outlines to inspect the other files with, if there are any."""
    in_memory, plots = isinstance(source, pd.DataFrame | pd.Series), None
    with noting(report.problems):
        outlines = plots = read_plots(source, settings)
        report.warnings += plots.attrs["notes"]
    if plots is None:
        # Where only the names are at fault, the polygons still show what each file covers.
        try:
            polygons = source if in_memory else read_polygons(existing_file(source), settings.layer)
            outlines = read_plots(polygons.geometry, Settings(crs=settings.crs))
        except InputError:
            report.warnings.append("Until the plots can be read, the other files are checked only in part.")
            return None, None
    with noting(report.problems):
        outlines = measured_outlines(outlines, settings)

    shapes, names = reproject(outlines, metric_crs(outlines)), outlines["plot_id"].to_numpy()
    areas = shapely.area(shapes)
    facts = {"count": f"{len(names):,} ({listed(names, 3)})", "CRS": crs_name(outlines.crs)}
    facts["area"] = f"{areas.min():.1f} to {areas.max():.1f} m2"
    report.plots = len(outlines)
    _add_row(report, "", "plots", SourceInfo(Path("(in memory)" if in_memory else source), facts, None))
    if (areas == 0).any():
        report.warnings.append(
            f"Plots with no area, after any buffer, get no values: {listed(names[areas == 0])}."
        )
    if pairs := [f"{names[one]} with {names[other]}" for one, other in _overlapping(shapes)]:
        report.warnings.append(f"Plots overlap, so some ground counts in both: {listed(pairs, 4)}.")
    return plots, outlines


def _overlapping(shapes: np.ndarray) -> np.ndarray:
    pairs = shapely.STRtree(shapes).query(shapes, "intersects").T
    pairs = pairs[pairs[:, 0] < pairs[:, 1]]
    shared = shapely.area(shapely.intersection(*shapes[pairs.T]))
    return pairs[shared > _NOTABLE_OVERLAP * shapely.area(shapes)[pairs].min(axis=1)]


def _check_sensor(
    report: CheckReport,
    day: str,
    sensor: str,
    files: Sequence[PathLike],
    outlines: gpd.GeoDataFrame | None,
    settings: Settings,
    dtm: Path | None,
) -> None:
    """Add one sensor's files to the report. `day` is empty outside a season."""
    problems: list[str] = []
    unique: dict[Path, Path] = {}
    for file in files:
        with noting(problems):
            unique.setdefault(existing_file(file).resolve(), existing_file(file))
    paths = list(unique.values())
    sources = _inspect(sensor, paths, outlines, settings, dtm, problems)
    for source in sources:
        _add_row(report, day, sensor, source)
    report.problems += [f"{day} {sensor}: {text}" if day else text for text in problems]

    covered = [source.plots_covered for source in sources if source.path in paths]
    lacking = report.plots - sum(filter(None, covered))
    if lacking > 0 and covered and None not in covered and not problems:
        count = "at least " * (len(covered) > 1) + f"{lacking:,} of {report.plots:,} plots"
        report.warnings.append(f"{day} {sensor}: {count} lie outside the data, and get no values.".strip())


def _inspect(
    sensor: str,
    paths: list[Path],
    outlines: gpd.GeoDataFrame | None,
    settings: Settings,
    dtm: Path | None,
    errors: list[str],
) -> list[SourceInfo]:
    """What the sound files are. A sensor stops at its first bad file, so after one they are tried in turn."""
    ignored = [PlotsElsewhere] if outlines is None else []
    if outlines is None:
        # Any polygon lets the readers get through the headers. That it lies elsewhere is of no interest.
        outlines = gpd.GeoDataFrame({"plot_id": ["1"]}, geometry=[shapely.box(3, 0, 3.001, 0.001)], crs=4326)

    def attempt(some: list[Path], problems: list[str], terrain: Path | None = None) -> list[SourceInfo]:
        with noting(problems), suppress(*ignored):
            return Source(sensor, some, outlines, settings, Job(dtm=terrain)).infos if some else []
        return []

    if sources := attempt(paths, [], dtm):
        return sources
    sound = [path for path in paths if attempt([path], [])]
    if not sound and sensor in sensor_names() and find_sensor(sensor).file_per_band:
        attempt(paths, errors)
        return []
    # A tile that no plot touches is refused on its own, so it is tried again beside a sound file.
    sound += [path for path in paths if path not in sound and attempt([*sound[:1], path], errors)]
    together = attempt(sound, errors, dtm) or attempt(sound, [])
    return together or [info for path in sound for info in attempt([path], [])]


def _add_row(report: CheckReport, day: str, sensor: str, source: SourceInfo) -> None:
    row = {"date": day, "sensor": sensor, "path": str(source.path), "plots_covered": source.plots_covered}
    report.rows.append(row | {"facts": dict(source.facts)})
    report.warnings += [
        text if source.path.name in text else f"{source.path}: {text}" for text in source.warnings
    ]
