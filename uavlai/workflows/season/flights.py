"""Find and inspect each flight's files, and turn them into tasks whose keys name all that they depend on."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import shapely

from uavlai.files import existing_file, fingerprint
from uavlai.installed import BUILT_IN, plugins
from uavlai.outputs.tables import json_values
from uavlai.readers.season import Flight, SeasonFile
from uavlai.results.run import Basis
from uavlai.sensors.contract import Job, Measurement, Sensor
from uavlai.sensors.location import Location
from uavlai.sensors.registry import find_sensor
from uavlai.sensors.source import Source
from uavlai.workflows.season.cache import digest, file_digest, file_stamp, input_digest, program_digest
from uavlai.workflows.season.tasks import failure_message

FILE = "a file"


@dataclass
class Delivery:
    """One sensor's files from one flight, and what became of them.

    `basis` is what its measurement rests on, as the result records it. `content` stands for the files,
    the settings and the code, and `key` for those and all else that the measurement depends on.
    `failure` says why it has no values, and `kept` why it has those of the stored result. The layers of
    its `measurement` are empty, so that memory does not grow with the flights: `whole()` reads them too.
    """

    flight: Flight
    sensor: str
    paths: Sequence[Path] = ()
    source: Source | None = None
    basis: Basis = field(default_factory=Basis)
    content: str = ""
    stamps: dict[Path, Any] = field(default_factory=dict)
    location: Location = field(default_factory=Location)
    key: str = ""
    measurement: Measurement | None = None
    whole: Callable[[], Measurement] = field(init=False, repr=False)
    failure: str = ""
    kept: str = ""

    def measured(self, read: Callable[[], Measurement]) -> None:
        """Take the measurement that `read` gives, now and whenever it is needed whole."""
        found, self.whole = read(), read
        emptied = {name: pd.DataFrame(columns=layer.columns) for name, layer in found.layers.items()}
        self.measurement = replace(found, table=found.table.copy(), layers=emptied)

    @property
    def title(self) -> str:
        return f"{self.flight.day} {self.sensor}"

    @property
    def method(self) -> Sensor:
        """The sensor as it is installed."""
        return find_sensor(self.sensor)

    @property
    def applied_shift(self) -> tuple[float, float]:
        return self.location.shift if self.location.applied and self.location.shift else (0.0, 0.0)

    @property
    def status(self) -> str:
        return "failed" if self.failure else "kept" if self.kept else "ok"

    @property
    def outdated(self) -> bool:
        """Whether its values come from another version of the sensor's method."""
        return self.basis["method"] != self.method.version


def find_deliveries(season: SeasonFile, outlines: gpd.GeoDataFrame) -> list[Delivery]:
    """Every flight's sensors, in order. One that cannot be used says why in `failure`."""
    deliveries = [Delivery(flight, sensor) for flight in season.flights for sensor in flight.patterns]
    # The terrain is shared by all flights, and is read once.
    identify = cache(lambda path: (file_stamp(path), input_digest(path)))
    mark, plots_key = cache(lambda path: fingerprint([path])), outlines_digest(outlines)
    for item in deliveries:
        item.basis = Basis(method=item.method.version, plots=plots_key, lacks=[])
        try:
            job = Job(dtm=season.dtm if item.method.takes_terrain else None, day=item.flight.day)
            chosen, shared = _recipe(item, job)
            marks = {f"{name} file": mark(file) for name, file in shared.items() if file.is_file()}
            item.basis["recipe"] = json_values(chosen | marks | {"shift": item.flight.shift})

            paths = [existing_file(path) for path in season.files(item.flight.patterns[item.sensor])]
            item.paths, item.source = paths, Source(item.sensor, paths, outlines, item.flight.settings, job)
            files = dict.fromkeys([*map(existing_file, shared.values()), *item.source.files])
            item.stamps = {file: identify(file)[0] for file in files}
            # The key holds file names, which results record, but no folders, so a project can be moved.
            item.basis["files"] = digest([(file.name, identify(file)[1]) for file in files], len(paths))
            item.content = digest(item.title, chosen, item.basis["files"], _code_digest(item.sensor))
        except Exception as error:
            item.failure = failure_message(error)
    return deliveries


def _recipe(item: Delivery, job: Job) -> tuple[dict[str, Any], dict[str, Path]]:
    """The settings that bear on it, with FILE in place of each path, and those files by name."""
    settings = item.flight.settings
    chosen = settings.affecting(item.method.prefix) | {"dtm": None}
    shared = {name: Path(path) for name, path in settings.files().items() if name in chosen}
    shared |= {"dtm": job.dtm} if job.dtm else {}
    return chosen | dict.fromkeys(shared, FILE), shared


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
