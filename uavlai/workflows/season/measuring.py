"""Survey and measure a season's deliveries, each after those whose findings it uses."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from uavlai.columns import Column
from uavlai.sensors.contract import Measurement, Survey
from uavlai.sensors.registry import find_sensor, measuring_rounds
from uavlai.sensors.source import Source
from uavlai.workflows.season.cache import Entry, digest
from uavlai.workflows.season.flights import Delivery
from uavlai.workflows.season.tasks import Runner, Task


def measure_deliveries(deliveries: Sequence[Delivery], plots_key: str, runner: Runner) -> None:
    """Give each sound delivery its measurement, or its failure."""
    sound = [item for item in deliveries if not item.failure]
    rounds = list(measuring_rounds(dict.fromkeys(item.sensor for item in sound)))
    surveys: list[Survey] = []
    survey_keys: dict[tuple[str, str], str] = {}
    for rank, names in enumerate(rounds):
        items = [item for item in sound if item.sensor in names]
        for item in items:
            _prepare(item, sound, plots_key)
        surveyed = [item for item in items if find_sensor(item.sensor).survey]
        share = (rank + 0.5 * bool(surveyed)) / len(rounds)
        tasks = [_task(item, digest("survey", item.key), "Surveying", _survey) for item in surveyed]
        for item, entry in _answered(surveyed, tasks, runner.within(rank / len(rounds), share)):
            surveys.append(Survey(item.flight.day, item.sensor, item.applied_shift, entry.tables[""]))
            survey_keys[item.flight.day, item.sensor] = item.key

        items, tasks = [item for item in items if not item.failure], []
        for item in items:
            sensor = find_sensor(item.sensor)
            known: Sequence[Survey] = surveys if sensor.survey else []
            known = sensor.relies_on(item.flight.day, known) if sensor.relies_on else known
            item.key = digest(item.key, [survey_keys[own.day, own.sensor] for own in known])
            tasks.append(_task(item, item.key, "Measuring", _measure, known=known))
        for item, entry in _answered(items, tasks, runner.within(share, (rank + 1) / len(rounds))):
            layers = {name: layer for name, layer in entry.tables.items() if name}
            columns = {name: Column(*column) for name, column in entry.values["columns"].items()}
            item.measurement = Measurement(
                entry.tables[""], layers, entry.values["record"], entry.values["notes"], columns
            )


def _prepare(item: Delivery, others: Sequence[Delivery], plots_key: str) -> None:
    """Move its plots, and hand it what the flight's other sensors found."""
    assert item.source
    used = [own for own in others if own.flight is item.flight and own.sensor in item.source.sensor.uses]
    found = {}
    for own in used:
        if own.source and own.measurement:
            found[own.sensor], own.source.measured = own.source, own.measurement
    item.source = item.source.moved(item.applied_shift)
    item.source.job = replace(item.source.job, found=found)
    item.key = digest(item.content, plots_key, item.applied_shift, [o.key for o in used if o.sensor in found])


def _task(item: Delivery, key: str, verb: str, work: Callable[..., Entry], **job: Any) -> Task:
    return Task(key, f"{verb} {item.title}", partial(work, item.source, **job), item.stamps)


def _answered(items: Sequence[Delivery], tasks: list[Task], runner: Runner) -> list[tuple[Delivery, Entry]]:
    """The deliveries whose task succeeded. The others get their failure."""
    answered = []
    for item, answer in zip(items, runner.run(tasks), strict=True):
        if isinstance(answer, str):
            item.failure = item.missing or answer
        else:
            answered.append((item, answer))
    return answered


def _survey(source: Source, advance: Callable[[float], None]) -> Entry:
    return Entry({}, {"": source.survey(advance=advance)})


def _measure(source: Source, advance: Callable[[float], None], known: Sequence[Survey]) -> Entry:
    found = source.measure(advance=advance, known=known)
    values = {"record": found.record, "notes": found.notes, "columns": found.columns}
    return Entry(values, {"": found.table, **found.layers})
