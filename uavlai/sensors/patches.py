"""The same patches of ground, as two sensors or two flights show them."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from uavlai.sensors.registry import find_sensor
from uavlai.sensors.shift_channel import PatchGrid, Picture, ShiftChannel

_FINEST_CELL_M = 0.05
_LEAST_WEIGHT = 1e-3  # of a sample. A cell that has less got it by rounding.


def channel_of(sensor: str) -> ShiftChannel:
    channel = find_sensor(sensor).shift_channel
    assert channel
    return channel


def usual_lead(sensors: Iterable[str]) -> str:
    """The sensor that a flight's others are compared with: its mosaic, or else a quick one."""
    return min(sensors, key=lambda name: (channel_of(name).own_position, channel_of(name).slow))


def common_cell_m(pictures: Iterable[Picture]) -> float:
    """The side of cells that the coarsest picture can fill."""
    return max(_FINEST_CELL_M, *(picture.pixel_m for picture in pictures))


def patch_means(source: Picture, grid: PatchGrid) -> np.ndarray:
    """Patches x channels x rows x columns, with NaN for no data."""
    means = [
        values / np.where(weights > _LEAST_WEIGHT, weights, np.nan) for weights, values in source.sums(grid)
    ]
    # A patch without any data has only one channel.
    return np.array(np.broadcast_arrays(*means), np.float32)
