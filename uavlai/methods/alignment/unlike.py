"""Show two unlike sensors, such as a camera and a laser, by what they have in common: the crop."""

from typing import NamedTuple

import numpy as np

UNLIKE_ERROR_M = 0.075  # Twice what lay between the heights and the greenness of real potato flights.
_VIGOUR_M = (
    1.5  # Over so many m, a picture shows where the crop is strong, and a small shift does not matter.
)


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
