"""Find and inspect each flight's files, and turn them into tasks whose keys name all that they depend on."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import geopandas as gpd
import shapely

from uavlai.errors import InputError
from uavlai.files import existing_file
from uavlai.installed import BUILT_IN, plugins
from uavlai.readers.patterns import matching_files
from uavlai.readers.season import Flight, SeasonFile
from uavlai.sensors.contract import Job, Measurement
from uavlai.sensors.registry import find_sensor
from uavlai.sensors.source import Source
from uavlai.workflows.season.cache import Cache, digest, file_digest, file_stamp, program_digest
from uavlai.workflows.season.tasks import failure_message


@dataclass
class Delivery:
    """One sensor's files from one flight, and what became of them.

    `content` stands for the files and the settings that bear on them. `shift` is where the field lies
    against the first flight, in metres east and north; `moved` is whether the plots follow it.
    `missing` says that none of the files is there now; if they once were, `paths` and `content` are those.
    `key` stands for all that its measurement depends on.
    """

    flight: Flight
    sensor: str
    paths: Sequence[Path] = ()
    content: str = ""
    stamps: dict[Path, Any] = field(default_factory=dict)
    failure: str = ""
    missing: str = ""
    shift: tuple[float, float] | None = None
    shift_note: str = ""
    moved: bool = False
    source: Source | None = None
    key: str = ""
    measurement: Measurement | None = None

    @property
    def title(self) -> str:
        return f"{self.flight.day} {self.sensor}"

    @property
    def applied_shift(self) -> tuple[float, float]:
        return self.shift if self.moved and self.shift else (0.0, 0.0)

    @property
    def status(self) -> str:
        return "failed" if self.failure else "kept" if self.missing else "ok"


def find_deliveries(season: SeasonFile, outlines: gpd.GeoDataFrame, remembered: Cache) -> list[Delivery]:
    """Every flight's sensors, in order. One that cannot be used says why in `failure`."""
    deliveries = [Delivery(flight, sensor) for flight in season.flights for sensor in flight.patterns]
    # The terrain is shared by all flights, and is read once.
    identify = cache(lambda path: (file_stamp(path), file_digest(path)))
    for delivery in deliveries:
        try:
            _find(delivery, season, outlines, remembered, identify)
        except Exception as error:
            delivery.failure = failure_message(error)
    return deliveries


def _find(
    delivery: Delivery,
    season: SeasonFile,
    outlines: gpd.GeoDataFrame,
    remembered: Cache,
    identify: Callable[[Path], tuple[Any, str]],
) -> None:
    sensor, settings = delivery.sensor, delivery.flight.settings
    patterns = delivery.flight.patterns[sensor]
    job = Job(dtm=season.dtm if find_sensor(sensor).takes_terrain else None, day=delivery.flight.day)
    chosen, shared = settings.affecting(find_sensor(sensor).prefix), [job.dtm] if job.dtm else []
    for name, path in settings.files().items():
        if name in chosen and file_stamp(Path(path)):
            shared.append(Path(chosen.pop(name)))

    def contents(files: Sequence[Path]) -> list[tuple[str, str]]:
        # Names, but not folders: results record the names, and a project may be moved.
        return [(file.name, identify(file)[1]) for file in dict.fromkeys(files)]

    recipe = digest(delivery.title, chosen, contents(shared), _code_digest(sensor))
    sighting = digest("the files as last found", recipe, patterns)
    try:
        delivery.paths = [existing_file(path) for path in season.files(patterns)]
    except InputError as error:
        # Imagery is archived, and disks are unplugged. Neither should cost what was measured.
        last = remembered.get(sighting)
        if last is None or any(matching_files(season.folder, pattern) for pattern in patterns):
            raise
        delivery.missing, delivery.content = str(error), last.values["content"]
        delivery.paths = [Path(path) for path in last.values["paths"]]
        delivery.stamps = dict.fromkeys(delivery.paths)
    delivery.source = Source(sensor, delivery.paths, outlines, settings, job)
    if delivery.missing:
        return
    files = delivery.source.files
    delivery.stamps = {file: identify(file)[0] for file in (*files, *shared)}
    delivery.content = digest(recipe, contents(files), len(delivery.paths))
    remembered.update(sighting, {"content": delivery.content, "paths": list(map(str, delivery.paths))})


def repeated_files(paths: Mapping[tuple[str, str], Sequence[Path]]) -> list[str]:
    """Warnings about a file that is listed for several dates: the usual slip when a flight is copied."""
    dates: dict[Path, dict[str, None]] = defaultdict(dict)
    for (day, _), files in paths.items():
        for file in files:
            dates[file.resolve()][day] = None
    repeated = {", ".join(days): file for file, days in reversed(dates.items()) if len(days) > 1}
    return [
        f"{file}: is listed for several dates ({days}). Check the paths." for days, file in repeated.items()
    ]


def _code_digest(sensor: str) -> str:
    if sensor in BUILT_IN:
        return program_digest()
    versions = [entry.dist and entry.dist.version for entry in plugins().select(name=sensor)]
    source = getattr(inspect.getmodule(find_sensor(sensor).measure), "__file__", None)
    return digest(program_digest(), versions, source and file_digest(Path(source)))


def outlines_digest(outlines: gpd.GeoDataFrame) -> str:
    """The plots' names and polygons. Their other attributes change no measurement."""
    shapes = shapely.to_wkb(outlines.geometry.to_numpy(), hex=True)
    return digest(list(outlines["plot_id"]), list(shapes), outlines.crs.to_wkt())
