"""The direction, spacing and bends of crop rows, from the ripple that they make in the points' heights."""

import math

import numpy as np

from uavlai.methods.geometry.grid import Bounds, Grid

_SPACING_M = (0.45, 2.1)
_CELL_M = 0.18


def row_pattern(bounds: Bounds, x: np.ndarray, y: np.ndarray, height: np.ndarray) -> tuple[float, float]:
    """The direction (radians from east) and the spacing of the strongest ripple in the spectrum."""
    grid = Grid.over(bounds, _CELL_M)
    cells = grid.cells(x, y)
    ripple = _ripple(grid, grid.total(cells), grid.total(cells, height), 0.35, 0.35)
    size = [max(64, 16 * math.ceil(side / 16)) for side in grid.shape]
    power = np.abs(np.fft.fftshift(np.fft.rfft2(ripple.astype(np.float32), size), axes=0)) ** 2
    east, north = np.meshgrid(
        np.fft.fftshift(np.fft.fftfreq(size[0], _CELL_M)), np.fft.rfftfreq(size[1], _CELL_M), indexing="ij"
    )
    frequency = np.sqrt(east**2 + north**2)
    power = power * ((frequency > 1 / _SPACING_M[1]) & (frequency < 1 / _SPACING_M[0])) + 1e-30
    # Bends spread a ripple over neighbouring frequencies.
    spectrum = Grid((0, 0), (1 / (_CELL_M * size[0]), 1 / (_CELL_M * size[1])), power.shape)
    peak = np.unravel_index(spectrum.blur(power, 0.05).argmax(), power.shape)
    near = (east - east[peak]) ** 2 + (north - north[peak]) ** 2 < 0.12**2
    wave = [np.average(axis[near], weights=power[near]) for axis in (east, north)]
    return math.atan2(wave[1], wave[0]) - math.pi / 2, 1 / max(math.hypot(*wave), 1 / _SPACING_M[1])


def row_phase(grid: Grid, counts: np.ndarray, sums: np.ndarray, spacing: float, reach: float) -> np.ndarray:
    """Where each node lies between two rows, from 0 to 1, by complex demodulation.

    The grid runs along the rows, and holds the points' number and summed height. A longer `reach` (metres)
    is steadier, and a shorter one follows sharper bends.
    """
    ripple = _ripple(grid, counts, sums, 0.3, 0.8 * spacing)
    straight = np.arange(grid.shape[1]) * grid.steps[1] / spacing
    sine, cosine = (
        grid.blur(ripple * wave(2 * np.pi * straight), reach, 1.2 * reach * spacing)
        for wave in (np.sin, np.cos)
    )
    phase = straight - np.arctan2(sine, cosine) / (2 * np.pi)
    return phase - np.floor(phase)


def _ripple(grid: Grid, counts: np.ndarray, sums: np.ndarray, along: float, across: float) -> np.ndarray:
    """Per cell, the summed excess of the heights over their mean in the surroundings."""
    return sums - counts * grid.mean(sums, counts, along, across)
