"""Open a result's flight again as it was measured."""

from pathlib import Path, PureWindowsPath

from uavlai.readers.plots import measured_outlines
from uavlai.results.result import Result
from uavlai.results.run import SensorRecord, flight_records
from uavlai.sensors.contract import Job, Measurement
from uavlai.sensors.registry import find_sensor
from uavlai.sensors.source import Source
from uavlai.settings import Settings


def reopen(result: Result, sensor: str, day: str) -> Source:
    """One sensor on one date, with the outlines, settings and findings of the run. No file is read yet."""
    run, rows, shift = result.run, result.table, (0.0, 0.0)
    values = run["settings"] | run.get("season", {}).get("settings", {}).get(day, {})
    if "season" in run:
        rows = rows[rows["date"] == day]
    if (flights := result.layers.get("flights")) is not None:
        moved = flights[(flights["date"] == day) & (flights["sensor"] == sensor) & flights["shift_applied"]]
        shift = next(zip(moved["shift_east_m"], moved["shift_north_m"], strict=True), shift)
    settings, rows = Settings.recorded(values | {"workers": None}), rows.reset_index(drop=True)
    settings = settings.changed(
        **{name: str(_found_again(path, result.folder)) for name, path in settings.files().items()}
    )
    outlines = measured_outlines(rows.assign(geometry=rows.geometry.fillna()), settings)

    def files(name: str) -> list[Path]:
        return [
            _found_again(entry["path"], result.folder)
            for entry in run["inputs"]
            if entry["sensor"] == name and (entry["date"] or day) == day
        ]

    def records(name: str) -> dict[str, SensorRecord]:
        return flight_records(run, find_sensor(name).prefix)

    found = {name: reopen(result, name, day) for name in find_sensor(sensor).uses if day in records(name)}
    job = Job(dtm=next(iter(files("dtm")), None), found=found, day=day)
    measured = Measurement(rows, record=records(sensor)[day])
    return Source(sensor, files(sensor), outlines, settings, job, measured).moved(shift)


def _found_again(recorded: str, folder: Path | None) -> Path:
    """Where an input is now, if its project was moved or renamed along with the result in `folder`.

    The longest end of the old path that leads to a file from that folder, or from one above it, wins.
    `Source.check_unchanged` then tells whether it is the same file.
    """
    if folder is None or Path(recorded).is_file():
        return Path(recorded)
    # This class reads the paths of any system.
    parts = PureWindowsPath(recorded).parts
    places = (
        start.joinpath(*parts[cut:]) for cut in range(1, len(parts)) for start in (folder, *folder.parents)
    )
    return next(filter(Path.is_file, places), Path(recorded))
