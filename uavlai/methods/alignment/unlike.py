"""Show two unlike sensors, such as a camera and a laser, by what they have in common: the crop."""

from typing import NamedTuple

import numpy as np

UNLIKE_ERROR_M = 0.075  # Twice what lay between the heights and the greenness of real potato flights.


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
