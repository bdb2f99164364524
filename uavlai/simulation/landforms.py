"""Shapes of the land that a field can have besides its slope and ridges."""

from dataclasses import dataclass
from typing import Literal

import numpy as np


@dataclass(frozen=True)
class Landform:
    """A straight feature of the soil, which repeats sideways.

    Parameters
    ----------
    kind : {"terraces", "beds", "ditches"}
        Terraces step up at each repeat. Beds are raised strips, and ditches or wheel tracks sunken ones.
    height : float
        The height of a step or bed, or the depth of a ditch, in m.
    spacing : float
        The distance between repeats in m.
    width : float
        The width of a bed or ditch at half its height, in m.
    bank : float
        The width of each sloping side in m.
    offset : float
        How far one step, or the middle of one strip, lies from the middle of the trial, in m.
    angle : float
        Its direction in degrees from that of the crop rows.

    Examples
    --------
    >>> from uavlai.simulation import Landform
    >>> ditch = Landform("ditches", height=0.4, spacing=20, width=1.0)
    >>> ditch.relief(np.array([0.0, 3.0]), np.zeros(2)).tolist()
    [-0.4, -0.0]
    """

    kind: Literal["terraces", "beds", "ditches"]
    height: float
    spacing: float
    width: float = 1.0
    bank: float = 0.3
    offset: float = 0.0
    angle: float = 0.0

    def relief(self, across: np.ndarray, along: np.ndarray) -> np.ndarray:
        """Its height in m, at places across and along the rows from the middle of the trial."""
        turn = float(np.radians(self.angle))
        sideways = across * float(np.cos(turn)) + along * float(np.sin(turn)) - self.offset
        repeat = np.rint(sideways / self.spacing)
        sideways -= repeat * self.spacing
        if self.kind == "terraces":
            return self.height * (repeat + np.clip(sideways / self.bank, -0.5, 0.5))
        strip = np.clip((self.width / 2 - np.abs(sideways)) / self.bank + 0.5, 0, 1)
        return strip * (self.height if self.kind == "beds" else -self.height)
