"""How far each flight lies from the first, and whether the plots are moved to follow it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import geopandas as gpd

from uavlai.sensors.registry import find_sensor
from uavlai.sensors.shift import comparable, measure_shift
from uavlai.settings import Settings
from uavlai.workflows.season.cache import Entry, digest
from uavlai.workflows.season.flights import Delivery
from uavlai.workflows.season.tasks import Runner, Task

# Below this, a shift changes little in plots that are a row or more wide.
_NOTABLE_SHIFT_M = 0.1


def find_shifts(
    deliveries: Sequence[Delivery], outlines: gpd.GeoDataFrame, plots_key: str, align: bool, runner: Runner
) -> list[str]:
    """Set each delivery's shift, and return notes for the user.

    A flight gets one shift, from its best sensor. Before plots are moved, its cube and its cloud are
    each compared with the first flight's too, since one sensor's error need not be another's.
    """
    first, *later = (list(group) for _, group in groupby(deliveries, lambda delivery: delivery.flight.day))

    def task(flight: Sequence[Delivery], reference: Sequence[Delivery], most: int | None = None) -> Task:
        ours, theirs = ([item.sensor for item in side if not item.failure] for side in (flight, reference))
        shared = comparable(ours, theirs)[:most]
        sides = [[item for item in side if item.sensor in shared] for side in (flight, reference)]
        paths = [{item.sensor: item.paths for item in side} for side in sides]
        return Task(
            digest("shift", [[item.content for item in side] for side in sides], plots_key),
            f"Locating the flight of {flight[0].flight.day}",
            partial(_measure, paths[0], paths[1], outlines, flight[0].flight.settings),
            {path: stamp for side in sides for item in side for path, stamp in item.stamps.items()},
        )

    for flight in (first, *later):
        given = flight[0].flight.shift
        if given or flight is first:
            for item in flight:
                item.shift = given or (0.0, 0.0)
                item.shift_note = "Given in the season file" if given else "The reference"
    unknown = [flight for flight in later if not flight[0].flight.shift]
    # Only the quickest sensor is tried against the first flight. Where it fails, the crop has changed too
    # much for the others as well, and a neighbouring date has more in common.
    direct = [task(flight, first, most=1) for flight in unknown]
    for flight, tried, answer in zip(unknown, direct, runner.run(direct), strict=True):
        _adopt(flight, first, answer)
        nearest = [first, *(other for other in later[: later.index(flight)] if other[0].shift)][-1]
        if flight[0].shift is None and (again := task(flight, nearest)).key != tried.key:
            _adopt(flight, nearest, runner.run([again])[0])

    if align:
        references = {item.sensor: [item] for item in first if _positioned_apart(item.sensor)}
        apart = [
            [item] for flight in unknown if len(flight) > 1 for item in flight if item.sensor in references
        ]
        tasks = [task(alone, references[alone[0].sensor]) for alone in apart]
        for alone, answer in zip(apart, runner.run(tasks), strict=True):
            _adopt(alone, references[alone[0].sensor], answer)
    for item in deliveries:
        item.moved = item.shift is not None and any(item.shift) and (align or bool(item.flight.shift))
    return _notes(deliveries, align)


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


def _adopt(flight: Sequence[Delivery], reference: Sequence[Delivery], answer: Entry | str) -> None:
    """Add a measured shift to its reference's own. An unknown one leaves an earlier answer standing."""
    found: dict[str, Any] = {"east_m": None, "note": answer} if isinstance(answer, str) else answer.values
    east, north = reference[0].shift or (0, 0)
    for item in flight:
        if found["east_m"] is not None:
            item.shift = (round(east + found["east_m"], 3), round(north + found["north_m"], 3))
            item.shift_note = f"From {found['source']}, against {reference[0].flight.day}"
        elif item.shift is None:
            item.shift_note = found["note"]


def _notes(deliveries: Sequence[Delivery], align: bool) -> list[str]:
    sound = [item for item in deliveries if not item.failure]
    if align:
        lost = dict.fromkeys(item.flight.day for item in sound if item.shift is None)
        remedy = "Give it in the season file, as shift = [east, north]."
        return [
            f"{day}: the shift could not be measured, so the plots were not moved. {remedy}" for day in lost
        ]
    sizes = {item.flight.day: math.hypot(*item.shift) for item in sound if item.shift and not item.moved}
    return [
        f"{day}: the flight lies {size:.2f} m from the first. With --align, the plots follow it."
        for day, size in sizes.items()
        if size >= _NOTABLE_SHIFT_M
    ]
