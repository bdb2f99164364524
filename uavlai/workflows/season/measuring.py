"""Survey and measure a season's deliveries, each after those whose findings it uses."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import NamedTuple

from pandas import DataFrame
from pandas.api.types import infer_dtype

from uavlai.columns import Column
from uavlai.errors import OutputError
from uavlai.sensors.contract import Measurement, Survey
from uavlai.sensors.mistakes import all_of, require
from uavlai.sensors.registry import measuring_rounds
from uavlai.sensors.source import Source
from uavlai.workflows.season.cache import Cache, Entry, digest
from uavlai.workflows.season.flights import Delivery
from uavlai.workflows.season.layers import Saving, SeasonLayers
from uavlai.workflows.season.tasks import Runner, Task


class _Prepared(NamedTuple):
    """A source with its plots moved, the `others` of its flight that it uses, and their cache `keys`."""

    source: Source
    others: list[Source]
    keys: list[str]


def measure_deliveries(deliveries: Sequence[Delivery], runner: Runner, layers: SeasonLayers | None) -> None:
    """Give each sound delivery its measurement, or its failure. A kept one only lends its survey."""
    usable = [item for item in deliveries if not item.failure]
    rounds = list(measuring_rounds(dict.fromkeys(item.sensor for item in usable)))
    sources = {item.title: item.source.moved(item.applied_shift) for item in usable if item.source}
    surveys: list[Survey] = []
    for rank, names in enumerate(rounds):
        items = [item for item in usable if item.sensor in names]
        flights = {item.title: _prepared(item, usable, sources) for item in items if not item.kept}
        surveyed = [item for item in items if item.method.survey]
        share = (rank + 0.5 * bool(surveyed)) / len(rounds)
        surveys += _surveys(surveyed, flights, runner.within(rank / len(rounds), share))
        survey_keys = {(item.flight.day, item.sensor): item.basis.get("survey", "") for item in usable}

        items, tasks = [item for item in items if item.status == "ok"], []
        for item in items:
            known: Sequence[Survey] = surveys if item.method.survey else []
            known = list(item.method.relies_on(item.flight.day, known)) if item.method.relies_on else known
            require(all_of(Survey, known), item.sensor, "`relies_on` must return some of the surveys")
            needs = [survey_keys[own.day, own.sensor] for own in known]
            item.key = digest(item.key, needs)
            saving = layers.wanted(item) if layers else None
            flight = flights[item.title]
            work, title = partial(_measure, flight, known=known, saving=saving), f"Measuring {item.title}"
            tasks.append(Task(item.key, title, work, item.stamps, bool(saving), flight.keys + needs))
        answers = runner.within(share, (rank + 1) / len(rounds)).run(tasks, lambda entry: Entry({}, {}))
        for item, _ in _answered(items, answers):
            item.measured(partial(_remembered, runner.cache, item.key))
    for source in sources.values():
        source.close()


def _remembered(cache: Cache, key: str) -> Measurement:
    if (entry := cache.get(key)) is None:
        raise OutputError(f"{cache.folder}: lost a file while the season was measured. Run it again.")
    return _measurement(entry)


def _measurement(entry: Entry) -> Measurement:
    layers = {name: layer for name, layer in entry.tables.items() if name}
    columns = {name: Column(*column) for name, column in entry.values["columns"].items()}
    return Measurement(entry.tables[""], layers, entry.values["record"], entry.values["notes"], columns)


def _prepared(item: Delivery, others: Sequence[Delivery], sources: Mapping[str, Source]) -> _Prepared:
    flown = [other for other in others if other.flight is item.flight and other.status == "ok"]
    used = [other for other in flown if other.sensor in item.method.uses]
    keys = [other.key for other in used]
    item.key = digest(item.content, item.basis["plots"], item.applied_shift, keys)
    return _Prepared(sources[item.title], [sources[other.title] for other in used], keys)


def _surveys(items: Sequence[Delivery], flights: dict[str, _Prepared], runner: Runner) -> list[Survey]:
    """Their outlines: made now or, for a kept delivery, as the cache still has it."""
    fresh, tasks = [item for item in items if not item.kept], []
    for item in fresh:
        key = item.basis["survey"] = digest("survey", item.key)
        flight, title = flights[item.title], f"Surveying {item.title}"
        tasks.append(Task(key, title, partial(_survey, flight), item.stamps, needs=flight.keys))
    answered = _answered(fresh, runner.run(tasks, _outline))
    for item in (item for item in items if item.kept):
        if entry := runner.cache.get(item.basis.get("survey", "")):
            answered.append((item, _outline(entry)))
    tables = {item.title: entry.tables[""] for item, entry in answered}
    surveyed = (item for item in items if item.title in tables)
    return [Survey(item.flight.day, item.sensor, item.applied_shift, tables[item.title]) for item in surveyed]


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


@contextmanager
def _findings(flight: _Prepared, needed: Sequence[Entry]) -> Iterator[dict[str, Source]]:
    """What the other sensors found, for one step. The memory of that step goes with it."""
    pairs = zip(flight.others, needed, strict=False)
    yield {other.name: other.having(_measurement(entry)) for other, entry in pairs}
    flight.source.release()


def _survey(flight: _Prepared, advance: Callable[[float], None], needed: Sequence[Entry] = ()) -> Entry:
    with _findings(flight, needed) as others:
        return Entry({}, {"": flight.source.survey(advance=advance, found=others)})


def _measure(
    flight: _Prepared,
    advance: Callable[[float], None],
    known: Sequence[Survey],
    saving: Saving | None,
    needed: Sequence[Entry] = (),
) -> Entry:
    surveys = needed[len(flight.others) :]
    known = [own._replace(table=whole.tables[""]) for own, whole in zip(known, surveys, strict=True)]
    with _findings(flight, needed) as others, saving.folder() if saving else nullcontext() as folder:
        job = {"layers": folder.path, "writer": folder} if folder else {}
        found = flight.source.measure(advance=advance, found=others, known=known, **job)
    values = {"record": found.record, "notes": found.notes, "columns": found.columns}
    return Entry(values, {"": found.table, **found.layers})
