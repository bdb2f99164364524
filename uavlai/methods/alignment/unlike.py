"""Match two unlike sensors, such as a camera and a laser, by what they have in common: the crop."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from uavlai.methods.alignment.fit import UNLIKE_ERROR_M
from uavlai.methods.alignment.glance import glance
from uavlai.methods.alignment.grain import Each
from uavlai.methods.alignment.shading import match_shading
from uavlai.methods.alignment.shift import Match, find_shift

# Over so many m, a picture shows where the crop is strong, and a small shift does not matter.
_VIGOUR_M = 1.5


class Side(NamedTuple):
    """One sensor's `samples` as patches x channels x rows x columns, and whether its crop is `low`."""

    samples: np.ndarray
    heights: bool
    low: bool

    @property
    def shaded(self) -> bool:
        """Whether shadows look like crop, as they do in a map of temperature."""
        return self.low and self.samples.shape[1] == 1

    def view(self, other: "Side") -> np.ndarray:
        """One channel with the crop high. Beside a shaded map, an image is shown by its darkness."""
        if other.shaded and not self.heights and self.samples.shape[1] > 1:
            return -self.samples[:, -1:]
        return self.samples[:, :1] * (-1 if self.low else 1)


def match_unlike(
    moved: Side, reference: Side, cell_m: float, each: Each, unmoved_m: Sequence[float], along: np.ndarray
) -> Match:
    """As `find_shift`. `along` is the order of the patches along the field."""
    sides = moved, reference
    views = moved.view(reference), reference.view(moved)
    match = find_shift(*views, cell_m, each, unmoved_m, moved.heights and reference.heights)
    pictures = [side for side in sides if not side.heights and side.samples.shape[1] > 1]
    if not match.known and pictures and (moved.heights or reference.heights):
        # On bare soil, a picture's brightness still shows the relief.
        one, other = (side.samples[along, 0 if side.heights else -1] for side in sides)
        match = match_shading(one, other, cell_m)
    if not match.known:
        # Beside grass, little but single plants is left to match. Those can show that nothing has moved.
        shifts = [
            glance(one[0], other[0], cell_m)
            for one, other in zip(moved.samples, reference.samples, strict=True)
        ]
        if all(own is not None and math.dist(own, unmoved_m) < UNLIKE_ERROR_M for own in shifts):
            match = Match(unmoved_m[0], unmoved_m[1], 1.0)
    return match._replace(error_m=max(match.error_m, UNLIKE_ERROR_M))


def opposed(one: np.ndarray, other: np.ndarray, cell_m: float) -> bool:
    """Whether one sensor is low where the other is high. Both are patches x rows x columns."""
    side = max(round(_VIGOUR_M / cell_m), 1)
    rows, columns = (length // side for length in one.shape[1:])
    both = np.ma.masked_invalid(np.where(np.isfinite(one + other), [one, other], np.nan))[
        ..., : rows * side, : columns * side
    ]
    blocks = both.reshape(2, len(one), rows, side, columns, side).mean(axis=(3, 5))
    # Differences between neighbours are free of the ground's slope.
    return bool(sum(np.ma.diff(blocks, 2, axis).prod(axis=0).filled(0).sum() for axis in (2, 3)) < 0)
