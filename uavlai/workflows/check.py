"""Say in seconds what each input is, and all that would stop or spoil a run."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import geopandas as gpd

from uavlai.errors import InputError
from uavlai.files import PathLike, existing_file
from uavlai.installed import map_sensors, sensor_names
from uavlai.readers.config import read_settings
from uavlai.readers.patterns import expanded
from uavlai.readers.season import noting, read_sound_parts
from uavlai.readers.tables.dates import parse_date
from uavlai.sensors.extras.indices import check_indices
from uavlai.sensors.registry import find_sensor
from uavlai.settings import Settings
from uavlai.workflows.check_files import CheckReport, check_plots, check_sensor
from uavlai.workflows.extract import Files, check_terrain_use
from uavlai.workflows.season.extras import check_extras
from uavlai.workflows.season.flights import repeated_files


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
    if isinstance(plots, Mapping) or (
        isinstance(plots, str | os.PathLike) and Path(plots).suffix.lower() == ".toml"
    ):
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
        outlines, terrain = check_plots(report, plots, chosen)[1], _terrain(report, dtm)
        for sensor, files in named.items():
            check_sensor(report, "", sensor, files, outlines, chosen, terrain)
    report.problems = list(dict.fromkeys(report.problems))
    report.warnings = list(dict.fromkeys(report.warnings))
    return report


def _check_season(report: CheckReport, source: PathLike | Mapping[str, Any]) -> None:
    season, mistakes = read_sound_parts(source, sensor_names())
    report.problems += mistakes
    plots = outlines = None
    if season.plots is not None:
        plots, outlines = check_plots(report, season.plots, season.settings)
    terrain, found = _terrain(report, season.dtm), {}
    for flight in season.flights:
        for sensor, patterns in flight.patterns.items():
            files: list[Path] = []
            for pattern in patterns:
                with noting(report.problems, f"{flight.day} {sensor}: "):
                    files += season.files([pattern])
            check_sensor(report, flight.day, sensor, files, outlines, flight.settings, terrain)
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
