"""The record of a run: what went in, and what was decided. It is stored as the layer `run`."""

from typing import Any, TypedDict

# What one sensor decided from the data of one flight, as JSON values. The sensor chooses the keys.
SensorRecord = dict[str, Any]


class Input(TypedDict):
    """A file that was read. `sensor` is a sensor's name, or the file's role, such as `plots` or `dtm`."""

    sensor: str
    path: str
    date: str | None


class Basis(TypedDict, total=False):
    """What one sensor's values on one date rest on. A later run judges by it whether they can be kept."""

    method: int  # the version of the sensor's method
    recipe: dict[str, Any]  # the settings that bear on them, and marks of the files that those name
    files: str  # a digest of every file that was read
    plots: str  # a digest of the plots' names and outlines
    location: dict[str, Any]  # the shift, its error, and whether it was applied
    survey: str  # the key under which the cache has the flight's survey
    lacks: list[str]  # by date and sensor, what would have helped in measuring but was gone
    layers: list[str]
    notes: list[str]


class SeasonRecord(TypedDict, total=False):
    """Dates are written as 2025-06-30."""

    flights: dict[str, dict[str, SensorRecord]]  # by date, then by prefix
    settings: dict[str, dict[str, Any]]  # by date, those that differ from the season's
    sown: str  # absent unless the season file gives it
    failures: list[str]
    files: dict[str, list[str]]  # by date and sensor, the paths that were measured
    bases: dict[str, Basis]  # by date and sensor
    other_methods: dict[str, dict[str, int]]  # by prefix and date, the versions that are not today's
    fields: dict[str, list[str]]  # by layer, the columns that are ours and not the user's
    origin: list[str]  # marks by which a later run knows this season


class Run(TypedDict, total=False):
    """A key is absent where it does not apply, as in predictions for a table that we did not measure."""

    settings: dict[str, Any]
    inputs: list[Input]
    sensors: dict[str, SensorRecord]  # by prefix; in a season, what all the flights agree on
    methods: dict[str, int]  # by prefix, the version of the method; 1 where absent
    methods_text: dict[str, str]  # by prefix, a paragraph for a paper
    attributes: list[str]  # the user's own columns
    flags: dict[str, str]  # what each flag means
    notes: list[str]
    versions: dict[str, str]  # of uavlai, Python and the libraries
    season: SeasonRecord
    trial: dict[str, Any]  # the columns of the design, where the positions are from, and the whole plots
    predictions: dict[str, dict[str, Any]]  # by target, the model's summary


def input_paths(run: Run) -> list[str]:
    """The files that a run read."""
    return [entry["path"] for entry in run.get("inputs", [])]


def flight_records(run: Run, prefix: str) -> dict[str, SensorRecord]:
    """What a sensor decided on each date that it measured. A flight without a date is under ''."""
    if "season" in run:
        return {day: own[prefix] for day, own in sorted(run["season"]["flights"].items()) if prefix in own}
    if prefix not in run.get("sensors", {}):
        return {}
    return {next((entry["date"] for entry in run["inputs"] if entry["date"]), ""): run["sensors"][prefix]}


def flight_settings(run: Run, day: str) -> dict[str, Any]:
    """The run's settings, with those that the flight of this date had of its own."""
    return run.get("settings", {}) | run.get("season", {}).get("settings", {}).get(day, {})
