"""How far each flight lies from the first, and whether the plots are moved to follow it."""

import math
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from itertools import groupby, pairwise
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from uavlai.methods.alignment.shift import NOTABLE_SHIFT_M
from uavlai.sensors.registry import find_sensor
from uavlai.sensors.shift import Recall, Shift, comparable, measure_shift, sample_anew
from uavlai.sensors.shift_channel import PatchGrid
from uavlai.settings import Settings
from uavlai.workflows.season.cache import Cache, Entry, digest, pack
from uavlai.workflows.season.flights import Delivery, Location
from uavlai.workflows.season.tasks import Runner, Task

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
    # The next flight will be compared with these.
    runner.cache.keep(_samples_key(item) for flight in flights[:1] + flights[-1:] for item in flight)
    unknown = []
    for flight in flights:
        given = flight[0].flight.shift
        usual = Location((0.0, 0.0), note="The reference") if flight is flights[0] else Location()
        for item in flight:
            known = Location(given, note="Given in the season file") if given else settled.get(item.title)
            item.location = known or usual
        if unlocated := [item for item in flight if item.location.shift is None]:
            unknown.append(unlocated)

    def task(flight: Group, reference: Group, most: int | None = None) -> Task:
        shared = _shared(flight, [item for item in reference if item.location.shift] or reference)[:most]
        sides = [[item for item in side if item.sensor in shared] for side in (flight, reference)]
        paths = [{item.sensor: item.paths for item in side} for side in sides]
        keys = [{item.sensor: _samples_key(item) for item in side} for side in sides]
        # A cluster's workers write nothing.
        recall = sample_anew if runner.client else partial(_recalled, runner.cache, keys)
        return Task(
            digest("shift", [[item.content for item in side] for side in sides], flight[0].basis["plots"]),
            f"Locating the flight of {flight[0].flight.day}",
            partial(_measure, paths[0], paths[1], outlines, flight[0].flight.settings, recall),
            {path: stamp for side in sides for item in side for path, stamp in item.stamps.items()},
        )

    # Only the quickest sensor is tried against the first flight. Where it fails, the crop has changed too
    # much for the others as well, and a neighbouring date has more in common.
    direct = [task(flight, flights[0], most=1) for flight in unknown]
    beside = set()
    for flight, tried, answer in zip(unknown, direct, runner.run(direct), strict=True):
        if _shift(answer).beside:
            beside.add(flight[0].flight.day)
        _adopt(flight, _located(flights[0], answer))
        before = [other for other in flights if other[0].flight.day < flight[0].flight.day]
        located = [other for other in before if other[0].location.shift]
        nearest = ([other for other in located if _shared(flight, other)] or located)[-1]
        vague = flight[0].location.shift is None or flight[0].location.error_m >= NOTABLE_SHIFT_M
        if vague and (again := task(flight, nearest)).key != tried.key:
            _adopt(flight, _located(nearest, runner.run([again])[0]))

    if align and unknown:
        references = {item.sensor: [item] for item in flights[0] if _positioned_apart(item.sensor)}
        apart = [
            [item] for flight in unknown if len(flight) > 1 for item in flight if item.sensor in references
        ]
        tasks = [task(alone, references[alone[0].sensor]) for alone in apart]
        for (item,), answer in zip(apart, runner.run(tasks), strict=True):
            own = _located(references[item.sensor], answer)
            if own.shift and not _agree(own, item.location):
                item.location = own
            _adopt([item], own)
    for item in sound:
        item.location = _judged(item.location, align or bool(item.flight.shift))
    if _first_stands_apart(flights):
        for item in sound:
            item.location = item.location._replace(doubtful=True)
    # After a first flight over bare soil, no later one may match it. They can still expose each other.
    adrift = [flight for flight in unknown if align and flight[0].location.shift is None]
    steps = runner.run([task(flight, before) for before, flight in pairwise(adrift)])
    for chain in _chains(adrift, [_shift(answer) for answer in steps]):
        _doubt_strays(chain, beside)


def _chains(flights: Sequence[Group], steps: Sequence[Shift]) -> list[list[tuple[Group, Location]]]:
    """Runs of flights that each match the one before, with their places against the first of the run."""
    chains: list[list[tuple[Group, Location]]] = []
    for flight, step in zip(flights, [Shift(), *steps], strict=False):
        if step.east_m is None or step.north_m is None:
            chains.append([(flight, Location((0.0, 0.0)))])
        else:
            east, north = chains[-1][-1][1].shift or (0, 0)
            chains[-1].append((flight, Location((east + step.east_m, north + step.north_m), step.error_m)))
    return chains


def _doubt_strays(chain: Sequence[tuple[Group, Location]], beside: Container[str]) -> None:
    """Flag each flight that surely lies apart from half of its run or more.

    All are flagged if the plots lie `beside` the crop on half of their days, and so is a flight that matches
    no other, unless its sensors cannot show a shift at all.
    """
    flights = [flight for flight, _ in chain]
    alone = len(flights) == 1 and _shared(flights[0], flights[0])
    if alone or 2 * sum(flight[0].flight.day in beside for flight in flights) >= len(flights):
        for item in (item for flight in flights for item in flight):
            item.location = item.location._replace(doubtful=True)
    for rank, (flight, own) in enumerate(chain):
        apart = []
        for other_rank, (other_flight, other) in enumerate(chain):
            between = chain[min(rank, other_rank) + 1 : max(rank, other_rank) + 1]
            error = math.hypot(*(place.error_m for _, place in between))
            east, north = np.subtract(own.shift or (0, 0), other.shift or (0, 0))
            if math.hypot(east, north) > max(error, NOTABLE_SHIFT_M):
                day = other_flight[0].flight.day
                apart.append(f"It lies {east:+.2f} m east and {north:+.2f} m north of the flight of {day}.")
        if 2 * len(apart) >= len(chain):
            for item in flight:
                item.location = Location(note=apart[0], doubtful=True)


def _shared(flight: Group, other: Group) -> list[str]:
    return comparable([item.sensor for item in flight], [item.sensor for item in other])


def _judged(location: Location, align: bool) -> Location:
    sure, large = location.size_m > location.error_m, location.size_m >= NOTABLE_SHIFT_M
    doubtful = (large and not sure) or location.warp_m > 0
    return location._replace(applied=align and sure, doubtful=align and doubtful)


def _positioned_apart(sensor: str) -> bool:
    channel = find_sensor(sensor).shift_channel
    return channel is not None and channel.own_position


def _measure(
    flight: dict[str, Sequence[Path]],
    reference: dict[str, Sequence[Path]],
    outlines: gpd.GeoDataFrame,
    settings: Settings,
    recall: Recall,
    advance: Callable[[float], None],
) -> Entry:
    return Entry(asdict(measure_shift(flight, reference, outlines, settings, recall)), {})


def _samples_key(item: Delivery) -> str:
    return digest("samples", item.content)


def _recalled(
    cache: Cache,
    keys: Sequence[Mapping[str, str]],
    side: int,
    sensor: str,
    grid: PatchGrid,
    sample: Callable[[], np.ndarray],
) -> np.ndarray:
    """A delivery's samples, which are read from its files only once for all that it is compared with."""
    key, layout = keys[side][sensor], digest(grid.patches.bounds.to_numpy().tolist(), grid.cell_m)
    if (kept := cache.get(key)) and kept.values["layout"] == layout:
        return kept.tables[""]["value"].to_numpy().reshape(kept.values["shape"])
    samples = sample()
    table = pd.DataFrame({"value": samples.ravel()})
    cache.put(key, pack(Entry({"layout": layout, "shape": samples.shape}, {"": table})))
    return samples


def _shift(answer: Entry | str) -> Shift:
    return Shift(note=answer) if isinstance(answer, str) else Shift(**answer.values)


def _located(reference: Group, answer: Entry | str) -> Location:
    """A measured shift, added to its reference's own."""
    found = _shift(answer)
    start = next((item.location for item in reference if item.sensor == found.source), Location())
    if found.east_m is None or found.north_m is None or start.shift is None:
        return Location(note=found.note)
    # A reference whose shift is within its error is measured where it lies, and so counts as unshifted.
    east, north = start.shift if start.size_m > start.error_m else (0, 0)
    shift = (round(east + found.east_m, 3), round(north + found.north_m, 3))
    error = round(math.hypot(start.error_m, found.error_m), 3)
    note = f"From {found.source}, against {reference[0].flight.day}"
    return Location(shift, error, note, warp_m=max(found.warp_m, start.warp_m))


def _adopt(flight: Group, found: Location) -> None:
    """Of two answers, the more precise one stands."""
    for item in flight:
        if item.location.shift is None or (found.shift and found.error_m < item.location.error_m):
            item.location = found


def _agree(one: Location, other: Location) -> bool:
    return bool(
        one.shift and other.shift and math.dist(one.shift, other.shift) <= max(one.error_m, other.error_m)
    )


def _first_stands_apart(flights: Sequence[Group]) -> bool:
    """Whether most flights agree with each other but not with the first, on which the plots may not lie."""
    if not flights or flights[0][0].flight.shift:
        return False
    later = [flight[0].location for flight in flights[1:] if flight[0].location.shift]
    moved = [own for own in later if own.applied and own.error_m and own.size_m >= NOTABLE_SHIFT_M]
    return any(sum(_agree(own, other) for other in moved) > max(len(later) / 2, 1) for own in moved)


def shift_notes(deliveries: Group, align: bool) -> list[str]:
    """What the user should know of shifts that were not applied."""
    remedy = "If you know it, give it in the season file, as shift = [east, north]."
    sound, notes = [item for item in deliveries if item.status == "ok"], {}
    if sound and sound[0].location.doubtful:
        return [
            f"{sound[0].flight.day}: most flights agree with each other, but not with this first one. The "
            "plots were moved as if they fit it. If they do, add shift = [0, 0] to that flight in the season "
            "file. If they fit the others, give it the opposite of their shift."
        ]
    for item in (item for item in sound if item.location.warp_m or not item.location.applied):
        day, size = item.flight.day, item.location.size_m
        if item.location.warp_m:
            notes[day] = (
                f"{day}: parts of the field lie {item.location.warp_m:.2f} m from the rest, as when a flight "
                "is turned or bent. No one shift fits it: process it again with ground control points."
            )
        elif item.location.doubtful and item.location.shift is None:
            notes[day] = (
                f"{day}: the shift from the first flight could not be measured, so the plots were not moved. "
                f"{item.location.note} {remedy}"
            )
        elif item.location.doubtful:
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
