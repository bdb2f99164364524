"""How far each flight lies from the first, and whether the plots are moved to follow it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from itertools import groupby
from pathlib import Path

import geopandas as gpd

from uavlai.sensors.registry import find_sensor
from uavlai.sensors.shift import Shift, comparable, measure_shift
from uavlai.settings import Settings
from uavlai.workflows.season.cache import Entry, digest
from uavlai.workflows.season.flights import Delivery, Location
from uavlai.workflows.season.tasks import Runner, Task

# Below this, a shift changes little in plots that are a row or more wide.
NOTABLE_SHIFT_M = 0.1

Group = Sequence[Delivery]


def find_shifts(
    deliveries: Group,
    outlines: gpd.GeoDataFrame,
    align: bool,
    settled: Mapping[str, Location],
    runner: Runner,
) -> None:
    """Set each sound delivery's location. Those in `settled`, by title, cannot be measured again.

    A flight gets one shift, from its best sensor. Before plots are moved, its cube and its cloud are
    each compared with the first flight's too, since one sensor's error need not be another's.
    """
    sound = [item for item in deliveries if item.status == "ok"]
    flights = [list(group) for _, group in groupby(sound, lambda item: item.flight.day)]
    unknown = []
    for flight in flights:
        given = flight[0].flight.shift
        usual = Location((0.0, 0.0), note="The reference") if flight is flights[0] else Location()
        for item in flight:
            known = Location(given, note="Given in the season file") if given else settled.get(item.title)
            item.location = known or usual
        if not any(item.location.shift for item in flight):
            unknown.append(flight)

    def task(flight: Group, reference: Group, most: int | None = None) -> Task:
        located = [item.sensor for item in reference if item.location.shift]
        shared = comparable([item.sensor for item in flight], located)[:most]
        sides = [[item for item in side if item.sensor in shared] for side in (flight, reference)]
        paths = [{item.sensor: item.paths for item in side} for side in sides]
        return Task(
            digest("shift", [[item.content for item in side] for side in sides], flight[0].basis["plots"]),
            f"Locating the flight of {flight[0].flight.day}",
            partial(_measure, paths[0], paths[1], outlines, flight[0].flight.settings),
            {path: stamp for side in sides for item in side for path, stamp in item.stamps.items()},
        )

    # Only the quickest sensor is tried against the first flight. Where it fails, the crop has changed too
    # much for the others as well, and a neighbouring date has more in common.
    direct = [task(flight, flights[0], most=1) for flight in unknown]
    for flight, tried, answer in zip(unknown, direct, runner.run(direct), strict=True):
        _adopt(flight, flights[0], answer)
        nearest = [other for other in flights[: flights.index(flight)] if other[0].location.shift][-1]
        if flight[0].location.shift is None and (again := task(flight, nearest)).key != tried.key:
            _adopt(flight, nearest, runner.run([again])[0])

    if align and unknown:
        references = {item.sensor: [item] for item in flights[0] if _positioned_apart(item.sensor)}
        apart = [
            [item] for flight in unknown if len(flight) > 1 for item in flight if item.sensor in references
        ]
        tasks = [task(alone, references[alone[0].sensor]) for alone in apart]
        for alone, answer in zip(apart, runner.run(tasks), strict=True):
            _adopt(alone, references[alone[0].sensor], answer)
    for item in sound:
        item.location = _judged(item.location, align or bool(item.flight.shift))


def _judged(location: Location, align: bool) -> Location:
    size = math.hypot(*location.shift or ())
    sure = size > location.error_m
    return location._replace(applied=align and sure, doubtful=align and not sure and size >= NOTABLE_SHIFT_M)


def _positioned_apart(sensor: str) -> bool:
    channel = find_sensor(sensor).shift_channel
    return channel is not None and channel.own_position


def _measure(
    flight: dict[str, Sequence[Path]],
    reference: dict[str, Sequence[Path]],
    outlines: gpd.GeoDataFrame,
    settings: Settings,
    advance: Callable[[float], None],
) -> Entry:
    return Entry(asdict(measure_shift(flight, reference, outlines, settings)), {})


def _adopt(flight: Group, reference: Group, answer: Entry | str) -> None:
    """Add a measured shift to its reference's own. An unknown one leaves an earlier answer standing."""
    found = Shift(note=answer) if isinstance(answer, str) else Shift(**answer.values)
    start = next((item.location for item in reference if item.sensor == found.source), Location())
    for item in flight:
        if found.east_m is not None and found.north_m is not None and start.shift:
            shift = (round(start.shift[0] + found.east_m, 3), round(start.shift[1] + found.north_m, 3))
            note = f"From {found.source}, against {reference[0].flight.day}"
            item.location = Location(shift, round(math.hypot(start.error_m, found.error_m), 3), note)
        elif item.location.shift is None:
            item.location = Location(note=found.note)


def shift_notes(deliveries: Group, align: bool) -> list[str]:
    """What the user should know of shifts that were not applied."""
    remedy = "If you know it, give it in the season file, as shift = [east, north]."
    notes = {}
    for item in (item for item in deliveries if item.status == "ok" and not item.location.applied):
        day, size = item.flight.day, math.hypot(*item.location.shift or ())
        if item.location.doubtful:
            notes[day] = (
                f"{day}: the flight seems to lie {size:.2f} m from the first, but that may be wrong by "
                f"{item.location.error_m:.2f} m, so the plots were not moved. {remedy}"
            )
        elif align and item.location.shift is None:
            notes[day] = f"{day}: the shift could not be measured, so the plots were not moved. {remedy}"
        elif size >= max(NOTABLE_SHIFT_M, item.location.error_m):
            notes[day] = (
                f"{day}: the flight lies {size:.2f} m from the first. With --align, the plots follow it."
            )
    return list(notes.values())
