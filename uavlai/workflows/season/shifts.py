"""How far each flight lies from the first, and whether the plots are moved to follow it."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np

from uavlai.methods.alignment.fit import NOTABLE_SHIFT_M
from uavlai.sensors.shift import HINT_ERROR_M, Location
from uavlai.workflows.season.comparing import Comparer, Group, samples_key, shared_sensors
from uavlai.workflows.season.tasks import Runner

_FITTED = "The plots fit its crop"


def find_shifts(deliveries: Group, align: bool, settled: Mapping[str, Location], runner: Runner) -> None:
    """Set each sound delivery's location. Those in `settled`, by title, cannot be measured again."""
    sound = [item for item in deliveries if item.status == "ok"]
    flights = [list(group) for _, group in groupby(sound, lambda item: item.flight.day)]
    # The next flight will be compared with these.
    runner.cache.keep(samples_key(item) for flight in flights[:1] + flights[-1:] for item in flight)
    unknown = []
    for flight in flights:
        given = flight[0].flight.shift
        usual = Location((0.0, 0.0), note="The reference") if flight is flights[0] else Location()
        for item in flight:
            known = Location(given, note="Given in the season file") if given else settled.get(item.title)
            item.location = known or usual
        if unlocated := [item for item in flight if item.location.shift is None]:
            unknown.append(unlocated)

    comparer = Comparer(runner)
    _locate(unknown, flights, comparer)
    if align and unknown:
        _locate_apart(unknown, flights[0], comparer)
    before, adrift = Location(), False
    for flight in flights:
        # A terrain that lies beside its ridges spoils heights, however little the plots' means change.
        heights = any(item.method.takes_terrain for item in flight)
        for item in flight:
            own = _with_fall(item.location, before, adrift)
            item.location = _judged(own, align or bool(item.flight.shift), heights)
        before = flight[0].location
        adrift |= before.size_m > max(NOTABLE_SHIFT_M, before.whole_error_m)
    if _first_stands_apart(flights):
        _doubt(sound)


def _locate(unknown: Sequence[Group], flights: Sequence[Group], comparer: Comparer) -> None:
    """Give each flight one shift: against the first, against a neighbouring date, or from its plots."""

    def compare_with_nearest(flight: Group, others: Sequence[Group]) -> None:
        if located := [other for other in others if other[0].location.shift]:
            nearest = next((other for other in located if shared_sensors(flight, other)), located[0])
            _adopt(flight, _located(nearest, *comparer.shifts([(flight, nearest)])))

    # Only the quickest sensor is tried against the first flight. Where it fails, the crop has changed too
    # much for the others as well, and a neighbouring date has more in common.
    direct = comparer.shifts([(flight, flights[0]) for flight in unknown], most=1)
    for flight, found in zip(unknown, direct, strict=True):
        _adopt(flight, own := _located(flights[0], found))
        # If only the crop has moved, the soil of a nearer date may tell why.
        if own.is_vague:
            earlier = [other for other in flights if other[0].flight.day < flight[0].flight.day]
            compare_with_nearest(flight, earlier[::-1])
        if flight[0].location.shift is None and _fits(own.crop_m):
            _adopt(flight, own._replace(shift=(0.0, 0.0), error_m=NOTABLE_SHIFT_M, note=_FITTED, by_fit=True))
    for flight in (flight for flight in reversed(unknown) if flight[0].location.shift is None):
        later = [other for other in flights if other[0].flight.day > flight[0].flight.day]
        compare_with_nearest(flight, later)


def _locate_apart(unknown: Sequence[Group], first: Group, comparer: Comparer) -> None:
    """Compare cubes, clouds and maps with the first flight's too, as each may have its own error."""
    pairs = [
        ([item], [reference])
        for reference in first
        if (channel := reference.method.shift_channel) and channel.own_position
        for flight in unknown
        for item in flight
        if len(flight) > 1 and item.sensor == reference.sensor
    ]
    for ((item,), reference), found in zip(pairs, comparer.shifts(pairs), strict=True):
        own = _located(reference, found)
        if own.shift and not _agree(own, item.location):
            item.location = own
        _adopt([item], own)


def _located(reference: Group, found: Location) -> Location:
    """A measured shift, added to its reference's own."""
    start = next((item.location for item in reference if item.sensor == found.source), Location())
    if found.shift is None or start.shift is None:
        return found._replace(shift=None)
    return found._replace(
        shift=(round(start.shift[0] + found.shift[0], 3), round(start.shift[1] + found.shift[1], 3)),
        error_m=round(math.hypot(start.error_m, found.error_m), 3),
        note=f"From {found.source}, against {reference[0].flight.day}",
        warp_m=max(found.warp_m, start.warp_m),
        # A crop that had not moved passes on no lean.
        lean_m=max(found.lean_m, start.lean_m * start.has_moved),
        fall_m=max(found.fall_m, start.fall_m * start.has_moved),
        hint_m=found.hint_m and np.add(start.shift, found.hint_m).tolist(),
        by_fit=start.by_fit,
    )


def _adopt(flight: Group, found: Location) -> None:
    for item in flight:
        item.location = item.location.or_better(found)


def _with_fall(own: Location, before: Location, adrift: bool) -> Location:
    """Allow for a crop that lies farther from its roots than a standing one can."""
    # A crop that may have been leaning on the date before may now lean farther.
    leant = before.doubtful and not before.applied and before.shift
    if leant and own.shift and math.dist(leant, own.shift) < own.lean_m:
        own = own._replace(lean_m=max(own.lean_m, own.size_m))
    # Once flights are `adrift`, one more shift is likelier than that the whole trial fell one way.
    return own._replace(lean_m=max(own.lean_m, own.fall_m)) if own.has_moved and not adrift else own


def _judged(location: Location, align: bool, heights: bool) -> Location:
    """A shift is sure if neither noise nor a lean explains it. Any other is a doubt, if it matters."""
    sure = location.size_m > location.whole_error_m
    # Plots that follow the crop alone follow its lean too. Seedlings are too small for that to matter.
    leaning = location.lean_m >= NOTABLE_SHIFT_M or (location.lean_m > 0 and _beside(location))
    doubtful = (
        (leaning if sure else _matters(location, heights)) or location.warp_m > 0 or location.shift is None
    )
    # What rests on the fit of one flight's crop is in doubt if this one's lies elsewhere.
    doubtful |= location.by_fit and location.crop_m is not None and not _fits(location.crop_m)
    return location._replace(applied=align and sure, doubtful=align and doubtful)


def _matters(own: Location, heights: bool) -> bool:
    """Whether the plots may lie far enough from their ground to change their values."""
    harmless = min(own.harmless_m, NOTABLE_SHIFT_M if heights else math.inf)
    return (
        own.size_m > max(min(own.error_m, NOTABLE_SHIFT_M), harmless)
        # A lean may cancel a shift, so that only the soil hints at it.
        or math.hypot(*own.hint_m or ()) > max(HINT_ERROR_M, harmless)
        # The crop's vague match does not stand against its being seen beside the plots.
        or (own.lean_m > 0 and min(own.error_m, math.hypot(*own.crop_m or ())) >= NOTABLE_SHIFT_M)
    )


def _agree(one: Location, other: Location) -> bool:
    return bool(
        one.shift and other.shift and math.dist(one.shift, other.shift) <= max(one.error_m, other.error_m)
    )


def _fits(crop_m: Sequence[float] | None) -> bool:
    """Whether the crop is known to lie in the middle of the plots."""
    return crop_m is not None and math.hypot(*crop_m) < NOTABLE_SHIFT_M


def _beside(own: Location) -> bool:
    """Whether the middle of the crop lies off the moved plots by more than the error of both."""
    return math.hypot(*own.crop_m or ()) > own.error_m + NOTABLE_SHIFT_M


def _doubt(items: Group) -> None:
    for item in items:
        item.location = item.location._replace(doubtful=True)


def _first_stands_apart(flights: Sequence[Group]) -> bool:
    """Whether the plots seem to have been drawn on another flight than the first.

    That is so if a shift takes them off a crop that they fitted. Where the crop does not show that it
    fits the moved plots, it is enough that most flights agree with each other but not with the first.
    """
    if not flights or flights[0][0].flight.shift:
        return False
    later = [flight[0].location for flight in flights[1:] if flight[0].location.shift]
    moved = [own for own in later if own.applied and own.error_m and own.size_m >= NOTABLE_SHIFT_M]
    if any(_fits(own.crop_m) for own in moved):
        return False
    return any(
        (own.crop_m and own.shift and _fits(np.add(own.crop_m, own.shift).tolist()))
        or sum(_agree(own, other) for other in moved) > max(len(later) / 2, 1)
        for own in moved
    )


def shift_notes(deliveries: Group, align: bool) -> list[str]:
    """What the user should know of shifts that are in doubt, or were not applied."""
    sound = [item for item in deliveries if item.status == "ok"]
    if sound and sound[0].location.doubtful:
        return [
            f"{sound[0].flight.day}: the plots may have been drawn on a later flight, which lies apart from "
            "this first one. They were moved as if they fit the first. If they do, add shift = [0, 0] to it "
            "in the season file. If they fit the later flight, give the first the opposite of its shift."
        ]
    notes = {item.flight.day: note for item in sound if (note := _note(item.location))}
    return [f"{day}: {note}" for day, note in notes.items()]


def _note(own: Location) -> str:
    remedy = "If you know it, give it in the season file, as shift = [east, north]."
    size = f"{own.size_m:.2f} m"
    if own.warp_m:
        return (
            f"parts of the field lie {own.warp_m:.2f} m from the rest, as when a flight is turned or bent. "
            "No one shift fits it: process it again with ground control points."
        )
    if own.applied:
        fallen = "but it may lean or have fallen over, and the flight's own shift may differ"
        return f"the plots were moved by {size} to follow the crop, {fallen}. {remedy}" * own.doubtful
    if own.shift is None:
        why = own.note
        if own.crop_m:
            east, north = own.crop_m
            why = f"Its crop seems to lie {east:+z.2f} m east and {north:+z.2f} m north of the plots."
        note = f"the shift from the first flight could not be measured, so the plots were not moved. {why}"
        return f"{note} {remedy}" * own.doubtful
    if own.doubtful:
        why = f"that may be wrong by {own.error_m:.2f} m"
        why = "only the crop shows it, and that may be leaning" if own.has_moved else why
        why = "the soil shows that only faintly" if own.hint_m else why
        east, north = own.hint_m or own.shift
        return (
            f"the flight seems to lie {math.hypot(east, north):.2f} m from the first, but {why}, so the "
            f"plots were not moved. If it does, give shift = [{east:z.2f}, {north:z.2f}] in the season "
            "file. If the plots fit it as they are, give [0, 0]."
        )
    sure = own.size_m >= max(NOTABLE_SHIFT_M, own.whole_error_m)
    return f"the flight lies {size} from the first. With --align, the plots follow it." * sure
