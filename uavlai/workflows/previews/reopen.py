"""Open a result's flight again as it was measured."""

from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import cast

import pandas as pd

from uavlai.errors import InputError
from uavlai.readers.plots import measured_outlines
from uavlai.results.result import Result
from uavlai.results.run import SensorRecord, flight_records, flight_settings
from uavlai.sensors.contract import Job, Measurement, Survey
from uavlai.sensors.registry import find_sensor
from uavlai.sensors.source import Source
from uavlai.settings import Settings
from uavlai.workflows.season.cache import Cache


def reopen(
    result: Result, sensor: str, day: str, surveys: dict[tuple[str, str], Survey] | None = None
) -> Source:
    """One sensor on one date, with the outlines, settings, findings and terrain of the run.

    Files that are gone or have changed raise InputError. `surveys` keeps those of a season's flights, by
    date and sensor, from one call to the next.
    """
    flight, surveys = _unchanged(result, sensor, day), {} if surveys is None else surveys
    if not (donors := flight.measured.record.get("terrain_from")):
        return flight
    keys = [*map(tuple, donors), (day, sensor)]
    for when, name in (key for key in keys if key not in surveys):
        shift = _as_recorded(result, name, when, None).job.dtm_shift
        if (table := _cached_survey(result, name, when)) is None:
            table = (flight if (when, name) == keys[-1] else _unchanged(result, name, when)).survey()
        surveys[when, name] = Survey(when, name, shift, table)
    flight.job = replace(flight.job, known=[surveys[key] for key in keys])
    return flight


def _cached_survey(result: Result, sensor: str, day: str) -> pd.DataFrame | None:
    """A survey costs as much as measuring, so it comes from a season's cache if that lies by the result."""
    key = result.run["season"].get("bases", {}).get(f"{day} {sensor}", {}).get("survey")
    folders = result.folder.glob("*.cache") if key and result.folder else ()
    return next((entry.tables[""] for folder in folders if (entry := Cache(folder).get(str(key)))), None)


def _unchanged(result: Result, sensor: str, day: str) -> Source:
    """From where the files were, or else from where they are if they moved along with the result."""
    errors = []
    for folder in dict.fromkeys([None, result.folder]):
        flight = _as_recorded(result, sensor, day, folder)
        try:
            for source in (flight, *flight.job.found.values()):
                cast(Source, source).check_unchanged()
            return flight
        except InputError as error:
            errors.append(error)
    raise errors[-1]


def _as_recorded(result: Result, sensor: str, day: str, folder: Path | None) -> Source:
    run, rows, shift = result.run, result.table, (0.0, 0.0)
    values = flight_settings(run, day)
    if "season" in run:
        rows = rows[rows["date"] == day]
    if rows.empty:
        raise InputError(
            f"The rows of {day}, on which the terrain rests, were removed. Give the whole season."
        )
    if (flights := result.layers.get("flights")) is not None:
        moved = flights[(flights["date"] == day) & (flights["sensor"] == sensor) & flights["shift_applied"]]
        shift = next(zip(moved["shift_east_m"], moved["shift_north_m"], strict=True), shift)
    settings, rows = Settings.recorded(values | {"workers": None}), rows.reset_index(drop=True)
    named_files = {name: str(_found_again(path, folder)) for name, path in settings.files().items()}
    settings = settings.changed(**named_files)
    outlines = measured_outlines(rows.assign(geometry=rows.geometry.fillna()), settings)
    inputs = [entry for entry in run["inputs"] if (entry["date"] or day) == day]

    def files(name: str) -> list[Path]:
        return [_found_again(entry["path"], folder) for entry in inputs if entry["sensor"] == name]

    def records(name: str) -> dict[str, SensorRecord]:
        return flight_records(run, find_sensor(name).prefix)

    used = [name for name in find_sensor(sensor).uses if day in records(name)]
    found = {name: _as_recorded(result, name, day, folder) for name in used}
    job = Job(dtm=next(iter(files("dtm")), None), found=found, day=day)
    measured = Measurement(rows, record=records(sensor)[day])
    return Source(sensor, files(sensor), outlines, settings, job, measured).moved(shift)


def _found_again(recorded: str, folder: Path | None) -> Path:
    """Where an input is now, if its project was moved or renamed along with the result in `folder`.

    The longest end of the old path that leads to a file from that folder, or from one above it, wins.
    """
    if folder is None:
        return Path(recorded)
    # PureWindowsPath splits at both kinds of slash, so it reads paths from any system.
    parts = PureWindowsPath(recorded).parts
    places = (
        start.joinpath(*parts[cut:]) for cut in range(1, len(parts)) for start in (folder, *folder.parents)
    )
    return next((place for place in places if place != Path(recorded) and place.is_file()), Path(recorded))
