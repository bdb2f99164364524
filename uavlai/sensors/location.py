"""Where a flight lies, and how sure that is."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from uavlai.methods.alignment.fit import NOTABLE_SHIFT_M
from uavlai.sensors.contract import Measurement

SHIFT_IN_DOUBT = "flight_shift_in_doubt"
# A sensor shows a crop if this share of its plots has so much cover, which is more than cover's own error.
_CROPPED_PLOTS, _LEAST_COVER = 0.1, 0.05
# A map that varies within plots by less than this share of what it does between them is smooth, as of soil.
_ROUGH = 0.25


class Location(NamedTuple):
    """Where a flight shows the field, minus where a reference does, in metres east and north.

    The `shift` is None if it is not known, and `note` then says why. Moving the plots by it fits them to the
    flight to within `error_m`. `source` is the sensor that showed it, `against` the reference's. `warp_m`,
    `lean_m`, `fall_m` and `hint_m` are those of a `Match`, and `crop_m` and `harmless_m` the `Fit` of the
    moved plots. A season decides whether the shift is `applied`, and whether it is `doubtful`: whether the
    plots may still lie well beside the crop. It is `by_fit` if it rests on how the plots fit some flight, and
    not on the first.
    It is `shaded` if one sensor shows shadows as crop, and `unchecked` if it rests on heights that matched
    no other sensor. Those have a `relief_m`. `terrain_of` is the day of doubtful heights that gave
    it its terrain.
    """

    shift: tuple[float, float] | None = None
    error_m: float = 0.0
    source: str = ""
    note: str = ""
    warp_m: float = 0.0
    lean_m: float = 0.0
    fall_m: float = 0.0
    hint_m: Sequence[float] | None = None
    crop_m: Sequence[float] | None = None
    harmless_m: float = NOTABLE_SHIFT_M
    by_fit: bool = False
    against: str = ""
    shaded: bool = False
    unchecked: bool = False
    relief_m: float = 0.0
    terrain_of: str = ""
    applied: bool = False
    doubtful: bool = False

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Location:
        """From its fields as JSON values."""
        return cls(**{**stored, "shift": stored.get("shift") and tuple(stored["shift"])})

    @property
    def size_m(self) -> float:
        return math.hypot(*self.shift or ())

    @property
    def whole_error_m(self) -> float:
        """How far the shift may be wrong, also if the crop leans."""
        return max(self.error_m, self.lean_m)

    @property
    def is_vague(self) -> bool:
        """Whether another sensor or date is worth a try, as it is if only the crop is seen to move."""
        return not self.is_sharp or (self.lean_m > 0 and self.has_moved)

    @property
    def has_moved(self) -> bool:
        return self.size_m > self.error_m

    @property
    def is_sharp(self) -> bool:
        """Whether the match is precise, whatever it may be a match of."""
        return self.shift is not None and self.error_m < NOTABLE_SHIFT_M

    def agrees(self, other: Location) -> bool:
        gap_m = math.dist(self.shift, other.shift) if self.shift and other.shift else math.inf
        return gap_m <= max(self.error_m, other.error_m)

    def or_better(self, other: Location) -> Location:
        """The more precise of two answers for one flight. Either may show how far the crop can fall."""
        if not (self.shift and other.shift):
            return self if self.shift else other
        best = min(self, other, key=lambda each: (each.whole_error_m, each.error_m))
        return best._replace(fall_m=max(self.fall_m, other.fall_m)) if best.lean_m else best


def fits(crop_m: Iterable[float] | None) -> bool:
    """Whether the crop is known to lie in the middle of the plots."""
    return crop_m is not None and math.hypot(*crop_m) < NOTABLE_SHIFT_M


def shows_crop(measured: Measurement, prefix: str) -> bool:
    """Whether a sensor found plants, or a map their pattern. If not, it hardly matters where plots lie."""
    table = measured.table.reindex(columns=[f"{prefix}_{name}" for name in ("cover", "mean", "std")])
    cover, means, deviations = (column.astype(float).dropna() for _, column in table.items())
    return bool((cover > _LEAST_COVER).mean() > _CROPPED_PLOTS or deviations.median() > _ROUGH * means.std())


def shift_flag(prefix: str) -> str:
    """The flag for a doubt about one sensor's position."""
    return SHIFT_IN_DOUBT.replace("flight", prefix)
