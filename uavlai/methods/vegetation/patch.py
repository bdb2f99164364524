"""A part of an image, with the neighbours that its pixels are judged by."""

from typing import NamedTuple

import numpy as np

REACH = 4  # Pixels: how far away a pixel can change another's share of leaf.


class Patch(NamedTuple):
    """A (rows, columns, 3) `image`, its `valid` pixels, and those of them that are `counted`."""

    image: np.ndarray
    valid: np.ndarray
    counted: np.ndarray

    @property
    def colours(self) -> np.ndarray:
        """Of the counted pixels, as (pixels, 3)."""
        return self.image.reshape(-1, 3).compress(self.counted.ravel(), axis=0)
