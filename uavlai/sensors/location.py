"""Where a flight lies, and how sure that is."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from uavlai.methods.alignment.fit import NOTABLE_SHIFT_M
from uavlai.methods.alignment.shift import GRAIN_ERROR_M

HINT_ERROR_M = 2 * GRAIN_ERROR_M


class Location(NamedTuple):
    """Where a flight shows the field, minus where a reference does, in metres east and north.

    The `shift` is None if it is not known, and `note` then says why. Moving the plots by it fits them to the
    flight to within `error_m`. `source` is the sensor that showed it, `against` the reference's. `warp_m`,
    `lean_m`, `fall_m` and `hint_m` are those of a `Match`, and `crop_m` and `harmless_m` the `Fit` of the
    moved plots. A season decides whether the shift is `applied`, and whether it is `doubtful`: whether the
    plots may still lie well beside the crop. It is `by_fit` if it rests on how the plots fit some flight, and
    not on the first.
    It is `shaded` if one sensor shows shadows as crop.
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
