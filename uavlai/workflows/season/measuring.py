"""Survey and measure a season's deliveries, each after those whose findings it uses."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from pandas import DataFrame
from pandas.api.types import infer_dtype

from uavlai.columns import Column
from uavlai.sensors.contract import Measurement, Survey
from uavlai.sensors.registry import find_sensor, measuring_rounds
from uavlai.sensors.source import Source
from uavlai.workflows.season.cache import Entry, digest
from uavlai.workflows.season.flights import Delivery
from uavlai.workflows.season.layers import Saving, SeasonLayers
from uavlai.workflows.season.tasks import Runner, Task


def measure_deliveries(deliveries: Sequence[Delivery], runner: Runner, layers: SeasonLayers | None) -> None:
    """Give each sound delivery its measurement, or its failure. A kept one only lends its survey."""
    usable = [item for item in deliveries if not item.failure]
    rounds = list(measuring_rounds(dict.fromkeys(item.sensor for item in usable)))
    surveys: list[Survey] = []
    survey_keys: dict[tuple[str, str], str] = {}
    for rank, names in enumerate(rounds):
        items = [item for item in usable if item.sensor in names]
        sources = {item.title: _prepared(item, usable) for item in items if not item.kept}
        surveyed = [item for item in items if find_sensor(item.sensor).survey]
        share = (rank + 0.5 * bool(surveyed)) / len(rounds)
        tables = _surveyed(surveyed, sources, runner.within(rank / len(rounds), share))
        for item in (item for item in surveyed if item.title in tables):
            surveys.append(Survey(item.flight.day, item.sensor, item.applied_shift, tables[item.title]))
            survey_keys[item.flight.day, item.sensor] = item.basis["survey"]

        items, tasks = [item for item in items if item.status == "ok"], []
        for item in items:
            sensor = find_sensor(item.sensor)
            known: Sequence[Survey] = surveys if sensor.survey else []
            known = sensor.relies_on(item.flight.day, known) if sensor.relies_on else known
            needs = [survey_keys[own.day, own.sensor] for own in known]
            item.key = digest(item.key, needs)
            saving = layers.wanted(item) if layers else None
            work = partial(_measure, sources[item.title], known=known, saving=saving)
            tasks.append(Task(item.key, f"Measuring {item.title}", work, item.stamps, bool(saving), needs))
        for item, entry in _answered(items, runner.within(share, (rank + 1) / len(rounds)).run(tasks)):
            tables = {name: layer for name, layer in entry.tables.items() if name}
            columns = {name: Column(*column) for name, column in entry.values["columns"].items()}
            item.measurement = Measurement(
                entry.tables[""], tables, entry.values["record"], entry.values["notes"], columns
            )


def _prepared(item: Delivery, others: Sequence[Delivery]) -> Source:
    """Its source with the plots moved, and with what the flight's other sensors found."""
    assert item.source
    used = [
        other
        for other in others
        if other.flight is item.flight and other.sensor in item.source.sensor.uses and other.status == "ok"
    ]
    found = {
        other.sensor: replace(other.source.moved(other.applied_shift), measured=other.measurement)
        for other in used
        if other.source and other.measurement
    }
    item.key = digest(item.content, item.basis["plots"], item.applied_shift, [other.key for other in used])
    source = item.source.moved(item.applied_shift)
    return replace(source, job=replace(source.job, found=found))


def _surveyed(items: Sequence[Delivery], sources: dict[str, Source], runner: Runner) -> dict[str, DataFrame]:
    """The surveys' outlines by title: made now or, for a kept delivery, as the cache still has it."""
    fresh, tasks = [item for item in items if not item.kept], []
    for item in fresh:
        key = item.basis["survey"] = digest("survey", item.key)
        tasks.append(Task(key, f"Surveying {item.title}", partial(_survey, sources[item.title]), item.stamps))
    answered = _answered(fresh, runner.run(tasks, _outline))
    for item in (item for item in items if item.kept):
        if entry := runner.cache.get(item.basis.get("survey", "")):
            answered.append((item, _outline(entry)))
    return {item.title: entry.tables[""] for item, entry in answered}


def _outline(survey: Entry) -> Entry:
    """A survey without its columns of bytes, which would make memory grow with the flights."""
    table = survey.tables[""]
    bulky = [name for name, values in table.items() if infer_dtype(values) == "bytes"]
    # The columns are copied through lists, or a column of text would keep the whole table in memory.
    return Entry({}, {"": DataFrame(table.drop(columns=bulky).to_dict("list"))})


def _answered(items: Sequence[Delivery], answers: Sequence[Entry | str]) -> list[tuple[Delivery, Entry]]:
    """The deliveries whose task succeeded. The others get their failure."""
    answered = []
    for item, answer in zip(items, answers, strict=True):
        if isinstance(answer, str):
            item.failure, item.measurement = answer, None
        else:
            answered.append((item, answer))
    return answered


def _unopened(source: Source) -> Source:
    """A copy to work on. What it reads goes with it, so that memory does not grow with the flights."""
    found = {name: _unopened(other) for name, other in source.job.found.items() if isinstance(other, Source)}
    return replace(source, job=replace(source.job, found=found))


def _survey(source: Source, advance: Callable[[float], None]) -> Entry:
    return Entry({}, {"": _unopened(source).survey(advance=advance)})


def _measure(
    source: Source,
    advance: Callable[[float], None],
    known: Sequence[Survey],
    saving: Saving | None,
    needed: Sequence[Entry] = (),
) -> Entry:
    known = [own._replace(table=whole.tables[""]) for own, whole in zip(known, needed, strict=True)]
    with saving.folder() if saving else nullcontext() as folder:
        job = {"layers": folder.path, "writer": folder} if folder else {}
        found = _unopened(source).measure(advance=advance, known=known, **job)
    values = {"record": found.record, "notes": found.notes, "columns": found.columns}
    return Entry(values, {"": found.table, **found.layers})
