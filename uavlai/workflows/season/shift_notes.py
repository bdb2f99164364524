"""What a season tells the user of its flights' shifts."""

import math

from uavlai.methods.alignment.fit import NOTABLE_SHIFT_M
from uavlai.sensors.location import Location
from uavlai.workflows.season.comparing import Group, sound_flights
from uavlai.workflows.season.flights import Delivery


def shift_notes(deliveries: Group, align: bool) -> list[str]:
    """What the user should know of shifts that are in doubt, or were not applied."""
    flights = sound_flights(deliveries)
    if flights and all(item.location.doubtful for item in flights[0]):
        first = flights[0]
        return [_sensor_note(item) for item in first if item.location.applied] or [
            f"{first[0].flight.day}: the plots may have been drawn on a later flight, which lies apart from "
            "this first one. They were moved as if they fit the first. If they do, add shift = [0, 0] to it "
            "in the season file. If they fit the later flight, give the first the opposite of its shift."
        ]
    notes: list[str] = []
    for flight in flights:
        doubtful = [item for item in flight if item.location.doubtful]
        if 0 < len(doubtful) < len(flight) or flight[0].location.terrain_of:
            notes += map(_sensor_note, doubtful)
        elif note := _note(flight[0].location):
            notes.append(f"{flight[0].flight.day}: {note}")
    return notes


def _sensor_note(item: Delivery) -> str:
    """No `shift` is advised, as it would hold for the day's other sensors too."""
    own = item.location
    if own.terrain_of:
        return (
            f"{item.title} takes its terrain from {own.terrain_of}, whose heights could not be placed. If "
            "the plots fit those, give that flight shift = [0, 0] in the season file."
        )
    placed = own.shift and not own.unchecked
    place = f"seems to lie {own.size_m:.2f} m from the plots" if placed else "could not be placed"
    shadows = ", though its shadows may be the cause" * own.shaded
    return (
        f"{item.title} {place}{shadows}. The plots were {'' if own.applied else 'not '}moved for it. "
        "Check that it, the other files, the plots and any terrain lie on each other, and georeference "
        "it if not."
    )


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
