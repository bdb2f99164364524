"""Measure every plot in one flight."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd

from uavlai.errors import InputError
from uavlai.files import PathLike, existing_file, user_path
from uavlai.installed import map_sensors
from uavlai.readers.config import read_settings
from uavlai.readers.patterns import expanded
from uavlai.readers.plots import measured_outlines, read_plots
from uavlai.readers.tables.dates import parse_date
from uavlai.results.run import Input
from uavlai.sensors.contract import Job
from uavlai.sensors.extras.indices import check_indices
from uavlai.sensors.registry import find_sensor, measuring_rounds
from uavlai.sensors.source import Source
from uavlai.settings import Settings
from uavlai.workflows.features import Features
from uavlai.workflows.fusion import describe_methods, fuse
from uavlai.workflows.registration import Registration

Files = PathLike | Iterable[PathLike] | None
Progress = Callable[[str, float], None]
# An opened raster holds about 1 kB for each plot. From so many, as in a map, the next sensor needs the room.
_MANY_PLOTS = 20_000


def extract(
    plots: PathLike | gpd.GeoDataFrame,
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
    save_layers: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **settings: Any,
) -> Features:
    """Measure every plot in one flight, with any combination of sensors.

    Parameters
    ----------
    plots : path or GeoDataFrame
        The plot polygons, in any CRS.
    rgb : path or list of paths, optional
        An RGB orthomosaic, or its tiles.
    cube : path or list of paths, optional
        Hyperspectral or multispectral reflectance: one file, its tiles, or a file for each band.
    las : path or list of paths, optional
        Point clouds.
    dsm : path or list of paths, optional
        A surface model from photogrammetry.
    dtm : path, optional
        The terrain from a bare-soil flight, as a raster or a point cloud.
    raster : dict, optional
        One-band maps by name, such as `{"ndvi": "ndvi.tif"}`, which gives `ndvi_mean` and others.
    sensors : dict, optional
        The files of sensors from other packages, by the sensor's name.
    date : str or date, optional
        The day of the flight.
    config : path or Settings, optional
        Settings, or a TOML file of them.
    save_layers : path, optional
        A folder for masks, height models and classified points.
    overwrite : bool
        Whether earlier files in that folder may be replaced.
    progress : callable, optional
        Called as `progress(stage, fraction)`.
    **settings
        Any of the `Settings`, such as `buffer=-0.2` in metres. They take precedence over `config`.

    Returns
    -------
    Features
        A row for every plot. One that cannot be measured has NaN and a flag in `qc_flags`.

    Raises
    ------
    InputError
        If a file or a setting cannot be used. Headers are checked before any work.

    Examples
    --------
    >>> import uavlai
    >>> features = uavlai.extract("sample_data/plots.geojson", rgb="sample_data/rgb.tif", buffer=-0.1)
    >>> len(features.table), bool(features.table["rgb_cover"].between(0, 1).all())
    (32, True)
    """
    chosen = read_settings(config, settings)
    given = {"rgb": rgb, "cube": cube, "las": las, "dsm": dsm, **map_sensors(raster), **(sensors or {})}
    files = sensor_files(given)
    job = flight_job(files, dtm, date)
    table = read_plots(plots, chosen)
    return measure_flight(table, files, chosen, job, {"plots": plots}, save_layers, overwrite, progress)


def flight_job(sensors: Iterable[str], dtm: PathLike | None, date: Any) -> Job:
    """The terrain and the date that a user gave, checked."""
    job = Job(
        dtm=None if dtm is None else existing_file(dtm), day=f"{parse_date(date):%Y-%m-%d}" if date else ""
    )
    check_terrain_use(dtm, sensors)
    return job


def measure_flight(
    table: gpd.GeoDataFrame,
    files: Mapping[str, Sequence[Path]],
    chosen: Settings,
    job: Job,
    other_inputs: Mapping[str, object],
    save_layers: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    sown: bool = True,
) -> Features:
    """Run each sensor on these plots, and join their rows. Paths among `other_inputs` are recorded.

    Plots that are not `sown` are the cells of a map.
    """
    check_indices(chosen, files)
    day, outlines = pd.Timestamp(job.day) if job.day else None, measured_outlines(table, chosen)
    sources = {name: Source(name, paths, outlines, chosen, job) for name, paths in files.items()}
    # Listing the files reads every header, so that a bad file stops the run before any work.
    needed = [file for source in sources.values() for file in source.files]

    others = {**other_inputs, "dtm": job.dtm}
    named = {name: [path] for name, path in others.items() if isinstance(path, str | os.PathLike)}
    inputs = [
        Input(sensor=name, path=str(user_path(path).absolute()), date=job.day or None)
        for name, paths in {**named, **files}.items()
        for path in paths
    ]
    registration = Registration(sources, sown)
    with ExitStack() as stack:
        saving = {}
        if save_layers is not None:
            from uavlai.outputs.layers.folder import layer_folder

            names = [name for source in sources.values() for name in source.sensor.layer_files]
            guarded = [*needed, *(entry["path"] for entry in inputs)]
            folder = stack.enter_context(layer_folder(save_layers, names, overwrite, guarded))
            saving = {"layers": folder.path, "writer": folder}
        for rank, name in enumerate(chain(*measuring_rounds(sources))):
            found = {other: sources[other] for other in sources[name].sensor.uses if other in sources}
            advance = stage(progress, f"Measuring {name}", rank, len(sources))
            show = partial(registration.compare, name)
            sources[name].measured = sources[name].measure(found=found, advance=advance, show=show, **saving)
            show()
            if len(table) > _MANY_PLOTS:
                sources[name].close()
            sources[name].release(to_system=len(sources) > 1 or len(table) > _MANY_PLOTS)
        features = fuse(
            table, day, {name: source.measured for name, source in sources.items()}, chosen, inputs
        )
    registration.mark(features)
    describe_methods(features, sources)
    return features


def sensor_files(given: Mapping[str, Files]) -> dict[str, list[Path]]:
    """Each sensor's files, checked to exist. A file that is named twice counts once."""
    sources = {}
    for name, files in given.items():
        if unique := {file.resolve(): file for file in map(existing_file, expanded(files))}:
            sources[name] = list(unique.values())
    if not sources:
        raise InputError("There is nothing to measure. Give --rgb, --cube, --las, --dsm or --raster.")
    return sources


def check_terrain_use(dtm: PathLike | None, sensors: Iterable[str]) -> None:
    """Refuse a terrain model that none of these sensors would use."""
    if dtm and not any(find_sensor(name).takes_terrain for name in sensors):
        raise InputError(f"{dtm}: a terrain model gives heights only with --las or --dsm. Add one of them.")


def stage(progress: Progress | None, title: str, rank: int, count: int) -> Callable[[float], None]:
    """The `advance` callback for one of `count` equal stages."""
    done = 0.0

    def advance(share: float) -> None:
        nonlocal done
        done = min(done + share, 1)
        if progress:
            progress(title, (rank + done) / count)

    advance(0)
    return advance
