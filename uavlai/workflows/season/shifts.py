"""Whether the plots are moved to follow each flight, and whether they are in doubt."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from uavlai.methods.alignment.fit import NOTABLE_SHIFT_M
from uavlai.methods.alignment.shift import CANOPY_ERROR_M, HINT_ERROR_M
from uavlai.sensors.location import Location, fits, shows_crop
from uavlai.workflows.season.comparing import Comparer, Group, samples_key, sound_flights
from uavlai.workflows.season.locating import Locator
from uavlai.workflows.season.tasks import Runner

_EVEN_M = 0.06  # Relief up to this is tilth and the scanner's noise. Real potato ridges gave 0.1 m.


def find_shifts(deliveries: Group, align: bool, settled: Mapping[str, Location], runner: Runner) -> None:
    """Set each sound delivery's location. Those in `settled`, by title, cannot be measured again."""
    flights = sound_flights(deliveries)
    sound = [item for flight in flights for item in flight]
    # The next flight will be compared with these.
    runner.cache.keep(samples_key(item) for flight in flights[:1] + flights[-1:] for item in flight)
    free = set()
    for flight in flights:
        given = flight[0].flight.shift
        usual = Location((0.0, 0.0), note="The reference") if flight is flights[0] else Location()
        for item in flight:
            known = Location(given, note="Given in the season file") if given else settled.get(item.title)
            item.location = known or usual
            free |= set() if known else {item.title}
    if flights:
        Locator(flights, free, Comparer(runner), align).run()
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
    elif flights and not flights[0][0].flight.shift:
        _doubt(_of_two_positions(flights[0], sound))


def doubt_unchecked(deliveries: Group) -> None:
    """Once they are measured: heights that nothing could place, and those whose terrain rests on them.

    They are sound only if they found bare soil, and lend it to other flights only if that is even.
    """
    measured = [(item, item.measurement) for item in deliveries if item.measurement]
    _doubt(
        [item for item, own in measured if item.location.unchecked and shows_crop(own, item.method.prefix)]
    )
    unplaced = {
        (item.flight.day, item.sensor)
        for item, _ in measured
        if (item.location.doubtful and (item.location.shift is None or item.location.warp_m))
        or (item.location.unchecked and item.location.relief_m > _EVEN_M)
    }
    for item, own in measured:
        lenders = [day for day, sensor in own.record.get("terrain_from", ()) if (day, sensor) in unplaced]
        if lenders and not item.location.doubtful:
            item.location = item.location._replace(doubtful=True, terrain_of=lenders[0])


def _of_two_positions(first: Group, sound: Group) -> Group:
    """The deliveries that are in doubt because the first flight's sensors lie apart from each other."""
    apart = [item for item in first if item.location.applied]
    if any(item.location.crop_m and not fits(item.location.crop_m) for item in apart):
        return sound  # The plots were drawn on the sensor that was taken to be off.
    # Nothing shows which of them a bare-soil terrain fits, and the crop may not show it of the plots.
    shown = any(fits(item.location.crop_m) for item in sound)
    unsure = {item.sensor for item in apart if not shown or (item.source and item.source.job.dtm)}
    return [item for item in sound if item.sensor in unsure]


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
    doubtful |= location.by_fit and location.crop_m is not None and not fits(location.crop_m)
    return location._replace(applied=align and sure, doubtful=align and doubtful)


def _matters(own: Location, heights: bool) -> bool:
    """Whether the plots may lie far enough from their ground to change their values."""
    harmless = min(own.harmless_m, NOTABLE_SHIFT_M if heights else math.inf)
    return (
        own.size_m > max(min(own.error_m, CANOPY_ERROR_M), harmless)
        # A lean may cancel a shift, so that only the soil hints at it.
        or math.hypot(*own.hint_m or ()) > max(HINT_ERROR_M, harmless)
        # The crop's vague match does not stand against its being seen beside the plots.
        or (own.lean_m > 0 and min(own.error_m, math.hypot(*own.crop_m or ())) >= NOTABLE_SHIFT_M)
    )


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
    if any(fits(own.crop_m) for own in moved):
        return False
    return any(
        (own.crop_m and own.shift and fits(np.add(own.crop_m, own.shift)))
        or sum(own.agrees(other) for other in moved) > max(len(later) / 2, 1)
        for own in moved
    )
