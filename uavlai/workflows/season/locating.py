"""Measure where each flight of a season lies, and each sensor that is positioned apart from the rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from uavlai.methods.alignment.fit import NOTABLE_SHIFT_M
from uavlai.sensors.location import Location, fits
from uavlai.sensors.patches import channel_of, usual_lead
from uavlai.workflows.season.comparing import Comparer, Group
from uavlai.workflows.season.flights import Delivery

_FITTED = "The plots fit its crop"
_SHADOW_M = 0.35  # Cool shadows moved the crop by up to this in simulated thermal maps, under a low sun.


@dataclass
class Locator:
    """Sets the locations of the deliveries whose titles are `free`. `apart` is whether each gets its own."""

    flights: Sequence[Group]
    free: set[str]
    comparer: Comparer
    apart: bool
    _unchecked: list[Delivery] = field(default_factory=list)

    def run(self) -> None:
        """Give each flight a shift: against the first, against a neighbouring date, or from its plots."""
        first, *later = self.flights
        unknown = list(filter(None, ([item for item in one if item.title in self.free] for one in later)))
        self._within(first)
        # Only the quickest sensor is tried against the first flight. Where it fails, the crop has changed too
        # much for the others as well, and a neighbouring date has more in common.
        direct = self.comparer.shifts([(flight, first) for flight in unknown], most=1)
        for flight, found in zip(unknown, direct, strict=True):
            _adopt(flight, own := _located(first, found))
            # If only the crop has moved, the soil of a nearer date may tell why.
            if own.is_vague:
                earlier = [other for other in self.flights if other[0].flight.day < flight[0].flight.day]
                self._against_nearest(flight, earlier[::-1])
            if flight[0].location.shift is None and fits(own.crop_m):
                fitted = own._replace(shift=(0.0, 0.0), error_m=NOTABLE_SHIFT_M, note=_FITTED, by_fit=True)
                _adopt(flight, fitted)
            self._within(flight)
        for flight in reversed(unknown):
            if all(item.location.shift is None for item in flight):
                self._against_nearest(
                    flight, [one for one in later if one[0].flight.day > flight[0].flight.day]
                )
                self._within(flight)
        self._by_own_sensor()

    def _against_nearest(self, flight: Group, others: Sequence[Group]) -> None:
        if located := [other for other in others if other[0].location.shift]:
            sensors = {item.sensor for item in flight}
            nearest = next((one for one in located if sensors & {item.sensor for item in one}), located[0])
            _adopt(flight, _located(nearest, *self.comparer.shifts([(flight, nearest)])))

    def _within(self, flight: Group) -> None:
        """Compare the other sensors with the one that placed their flight, and saw the same crop."""
        shown = [item for item in flight if item.method.shift_channel]
        if not (self.apart and shown):
            return
        together = [item for item in shown if not channel_of(item.sensor).own_position]
        by_sensor = {item.sensor: item for item in shown}
        usual = by_sensor[usual_lead(by_sensor)]
        lead = next((item for item in shown if item.sensor == item.location.source), usual)
        anchors = together if any(item is lead for item in together) else [lead]
        others = [item for item in shown if item.title in self.free - {own.title for own in anchors}]
        titles = {item.title for item in others}
        self._unchecked = [item for item in self._unchecked if item.title not in titles]
        if lead.location.shift is None:
            self._unchecked += others
            return
        answers = self.comparer.shifts([([item], anchors) for item in others])
        for item, found in zip(others, answers, strict=True):
            if found.has_moved or found.size_m >= NOTABLE_SHIFT_M or found.warp_m:
                # Both saw the same lean, but maybe not the same shadows.
                own = found._replace(lean_m=_SHADOW_M * found.shaded, fall_m=0, hint_m=None)
                item.location = _located(anchors, own)
            elif found.shift is None:
                self._unchecked.append(item)
                if found.crop_m and not fits(np.subtract(found.crop_m, lead.location.crop_m or 0)):
                    item.location = found
                elif self._may_be_bare(item) and not fits(found.crop_m):
                    item.location = item.location._replace(unchecked=True, relief_m=found.relief_m)

    def _by_own_sensor(self) -> None:
        """Compare those that could not be checked so with another date's: a checked one, or the first."""
        unchecked = {item.title for item in self._unchecked}
        partners = []
        for item in self._unchecked:
            same = [one for flight in self.flights for one in flight if one.sensor == item.sensor]
            same = [one for one in same if one.location.shift]
            checked = [one for one in same if not (one.title in unchecked or one.location.unchecked)]
            nearest = min(checked, key=lambda one: abs(one.flight.date - item.flight.date), default=None)
            partners.append(nearest or next(iter(same), item))
        for item, partner in zip(self._unchecked, partners, strict=True):
            alone = partner is item
            own = Location() if alone else _located([partner], *self.comparer.shifts([([item], [partner])]))
            if own.shift:
                best = item.location.or_better(own) if own.agrees(item.location) else own
                item.location = best._replace(unchecked=own.unchecked)
            elif not self._may_be_bare(item) or _stands_apart(partner, self.flights):
                item.location = Location(note="It matches neither the rest of its flight nor another date.")

    def _may_be_bare(self, item: Delivery) -> bool:
        """Heights of the first flight, which the plots are said to fit. On bare soil they are 0 anywhere."""
        return item.flight is self.flights[0][0].flight and channel_of(item.sensor).heights


def _stands_apart(item: Delivery, flights: Sequence[Group]) -> bool:
    """Whether it was found to lie notably apart from another sensor of its day."""
    if (shift := item.location.shift) is None:
        return False
    same_day = [one.location for flight in flights for one in flight if one.flight is item.flight]
    return any(one.shift and math.dist(one.shift, shift) >= NOTABLE_SHIFT_M for one in same_day)


def _located(reference: Group, found: Location) -> Location:
    """A measured shift, added to its reference's own."""
    start = next((item.location for item in reference if item.sensor == found.against), Location())
    if found.shift is None or start.shift is None:
        return found._replace(shift=None)
    hinted = found.hint_m or start.hint_m
    other = f"{found.against} of " * (found.against != found.source)
    return found._replace(
        shift=(round(start.shift[0] + found.shift[0], 3), round(start.shift[1] + found.shift[1], 3)),
        error_m=round(math.hypot(start.error_m, found.error_m), 3),
        note=f"From {found.source}, against {other}{reference[0].flight.day}",
        warp_m=max(found.warp_m, start.warp_m),
        # A crop that had not moved passes on no lean.
        lean_m=max(found.lean_m, start.lean_m * start.has_moved),
        fall_m=max(found.fall_m, start.fall_m * start.has_moved),
        hint_m=np.add(found.hint_m or found.shift, start.hint_m or start.shift).tolist() if hinted else None,
        by_fit=start.by_fit,
        unchecked=start.unchecked,
    )


def _adopt(flight: Group, found: Location) -> None:
    for item in flight:
        item.location = item.location.or_better(found)
