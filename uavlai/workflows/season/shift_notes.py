"""What a season tells the user of its flights' shifts."""

import math

from uavlai.methods.alignment.fit import NOTABLE_SHIFT_M
from uavlai.sensors.shift import Location
from uavlai.workflows.season.comparing import Group


def shift_notes(deliveries: Group, align: bool) -> list[str]:
    """What the user should know of shifts that are in doubt, or were not applied."""
    sound = [item for item in deliveries if item.status == "ok"]
    first = [item for item in sound if item.flight.day == sound[0].flight.day]
    if apart := [item for item in first if item.location.applied and item.location.doubtful]:
        return [
            f"{item.title} lies {item.location.size_m:.2f} m from that day's {item.location.against}, and "
            "the plots or the terrain may fit either. Georeference the one to the other."
            for item in apart
        ]
    if first and all(item.location.doubtful for item in first):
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
