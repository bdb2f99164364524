"""Measure every plot in one flight."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import geopandas as gpd

from uavlai.errors import InputError, OutputError
from uavlai.files import PathLike, check_output, existing_file, path_list, scratch_beside
from uavlai.outputs.geopackage.styles import write_raster_style
from uavlai.readers.config import read_settings
from uavlai.readers.plots import measured_outlines, read_plots
from uavlai.readers.tables.dates import parse_date
from uavlai.sensors.contract import Job, SourceInfo
from uavlai.sensors.registry import WITHOUT_TERRAIN, find_sensor
from uavlai.settings import Settings
from uavlai.workflows.features import Features
from uavlai.workflows.fusion import fuse

Files = PathLike | Iterable[PathLike] | None
Progress = Callable[[str, float], None]


def extract(
    plots: PathLike | gpd.GeoDataFrame,
    *,
    rgb: Files = None,
    cube: Files = None,
    las: Files = None,
    dsm: Files = None,
    dtm: PathLike | None = None,
    sensors: Mapping[str, Files] | None = None,
    date: Any = None,
    config: PathLike | Settings | None = None,
    save_layers: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **settings: Any,
) -> Features:
    """Per-plot features from any combination of sensors.

    Each sensor takes one file or several; `sensors` holds the files of outside sensors by name. `dtm` is
    the terrain from a bare-soil flight. Keywords such as `buffer=-0.2` are `Settings`, and take precedence
    over `config`. `save_layers` is a folder for masks, height models and classified points, where
    `overwrite` allows replacing earlier ones.

    >>> features = extract("plots.geojson", cube="hsi.tif", las="lidar.las")
    >>> features.save("features.gpkg")
    """
    chosen = read_settings(config, settings)
    day = parse_date(date) if date else None
    sources = sensor_files({"rgb": rgb, "cube": cube, "las": las, "dsm": dsm, **(sensors or {})})
    job = Job(dtm=None if dtm is None else existing_file(dtm))
    check_terrain_use(dtm, sources)
    table = read_plots(plots, chosen)
    outlines = measured_outlines(table, chosen)
    infos = inspect_sources(sources, outlines, chosen, job)

    others = {"plots": plots, "dtm": job.dtm}
    files = {name: [path] for name, path in others.items() if isinstance(path, str | os.PathLike)} | sources
    inputs = [
        {"sensor": name, "path": str(Path(path).expanduser().absolute()), "date": day and f"{day:%Y-%m-%d}"}
        for name, paths in files.items()
        for path in paths
    ]
    measurements = {}
    needed = [file for found in infos.values() for info in found for file in info.files]
    with _layer_folder(save_layers, sources, overwrite, [*needed, *(i["path"] for i in inputs)]) as folder:
        # RGB goes last: the allocator holds on to its many small pieces, which would add to the next peak.
        for rank, name in enumerate(sorted(sources, key=lambda name: name == "rgb")):
            advance = stage(progress, f"Measuring {name}", rank, len(sources))
            task = replace(job, layers=folder, advance=advance)
            measurements[name] = find_sensor(name).measure(sources[name], outlines, chosen, task)
        return fuse(table, day, {name: measurements[name] for name in sources}, chosen, inputs)


def sensor_files(given: Mapping[str, Files]) -> dict[str, list[Path]]:
    """Each sensor's files, checked to exist. A file that is named twice counts once."""
    sources = {}
    for name, files in given.items():
        if unique := {file.resolve(): file for file in map(existing_file, path_list(files))}:
            sources[name] = list(unique.values())
    if not sources:
        raise InputError("There is nothing to measure. Give at least one of --rgb, --cube, --las and --dsm.")
    return sources


def check_terrain_use(dtm: PathLike | None, sensors: Iterable[str]) -> None:
    """Refuse a terrain model that none of these sensors would use."""
    if dtm and set(sensors) <= set(WITHOUT_TERRAIN):
        raise InputError(f"{dtm}: a terrain model gives heights only with --las or --dsm. Add one of them.")


def inspect_sources(
    sources: Mapping[str, Sequence[Path]], outlines: gpd.GeoDataFrame, settings: Settings, job: Job
) -> dict[str, list[SourceInfo]]:
    """Check every header, so that a bad file stops the run before any work."""
    checks = {name: find_sensor(name).inspect for name in sources}
    return {name: check(sources[name], outlines, settings, job) for name, check in checks.items() if check}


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


@contextmanager
def _layer_folder(
    folder: PathLike | None, sensors: Iterable[str], overwrite: bool, inputs: Sequence[object]
) -> Iterator[Path | None]:
    """A scratch folder whose files move into `folder` once every sensor has succeeded."""
    if folder is None:
        yield None
        return
    target = Path(folder).expanduser()
    if target.is_file():
        raise OutputError(f"{folder}: is a file. Give --save-layers a folder.")
    for name in (name for sensor in sensors for name in find_sensor(sensor).layer_files):
        check_output(target / name, overwrite=overwrite, inputs=inputs)
    with scratch_beside(target / "layers") as scratch:
        yield scratch
        for raster in list(scratch.glob("*.tif")):
            write_raster_style(raster)
        drafts = sorted(scratch.iterdir())
        for draft in drafts:
            check_output(target / draft.name, overwrite=overwrite, inputs=inputs)
        for draft in drafts:
            # Statistics and overviews that QGIS kept for the earlier raster would describe the new one.
            for ending in (".aux.xml", ".ovr"):
                (target / (draft.name + ending)).unlink(missing_ok=True)
            draft.replace(target / draft.name)
