"""The direction, spacing and bends of ridges and crop rows, from the ripple that they make in the heights."""

import math

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.grid import Bounds, Grid
from uavlai.methods.terrain.rules import RULES


def row_pattern(bounds: Bounds, x: np.ndarray, y: np.ndarray, height: np.ndarray) -> tuple[float, float]:
    """The direction (radians from east) and the spacing in m of the strongest ripple in the spectrum."""
    cell = RULES.spectrum_cell_m
    grid = Grid.over(bounds, cell)
    ripple = _ripple(grid, grid.cells(x, y), height, 2 * cell, 2 * cell)
    size = [max(64, 16 * math.ceil(side / 16)) for side in grid.shape]
    power = np.abs(np.fft.fftshift(np.fft.fft2(ripple.astype(np.float32), size))) ** 2
    east, north = np.meshgrid(*(np.fft.fftshift(np.fft.fftfreq(side, cell)) for side in size), indexing="ij")
    narrowest, widest = RULES.spacing_m
    squared = east**2 + north**2
    # A ditch or the edge of a plot has most power at long waves.
    power = power * np.sqrt(squared) * ((squared > widest**-2) & (squared < narrowest**-2)) + 1e-30
    spectrum = Grid((0, 0), (1 / (cell * size[0]), 1 / (cell * size[1])), power.shape)
    smooth = (spectrum.blur(power, RULES.bend_per_m) * (north >= 0)).ravel()
    peak = np.array([east.ravel()[smooth.argmax()], north.ravel()[smooth.argmax()]])

    def around(wave: np.ndarray) -> np.ndarray:
        return (east - wave[0]) ** 2 + (north - wave[1]) ** 2 < (2.5 * RULES.bend_per_m) ** 2

    # A flat bed between narrow paths ripples most at half its spacing.
    near, halved = around(peak), around(peak / 2)
    near = halved if power[halved].sum() > RULES.bed_power * power[near].sum() else near
    wave = [np.average(axis[near], weights=power[near]) for axis in (east, north)]
    # Rounded, so that a few points more or less leave the grid as it is.
    angle = round(math.atan2(wave[1], wave[0]) % math.pi / 2, 3) * 2 - math.pi / 2
    return angle, 1 / max(math.hypot(*wave), 1 / widest)


def row_phase(grid: Grid, cells: np.ndarray, height: np.ndarray, spacing: float) -> np.ndarray:
    """Where each node lies between two rows, from 0 to 1, by complex demodulation along the grid."""
    ripple = _ripple(grid, cells, height, RULES.bend_m / 2, spacing)
    straight = np.arange(grid.shape[1]) * grid.steps[1] / spacing
    sine, cosine = (
        grid.blur(ripple * wave(2 * np.pi * straight), RULES.bend_m, 1.2 * RULES.bend_m * spacing)
        for wave in (np.sin, np.cos)
    )
    phase = straight - np.arctan2(sine.astype(np.float32), cosine.astype(np.float32)) / (2 * np.pi)
    return phase - np.floor(phase)


def _ripple(grid: Grid, cells: np.ndarray, height: np.ndarray, along: float, across: float) -> np.ndarray:
    """Per cell, the summed excess of the heights over their mean in the surroundings.

    The low points show the soil's ridges. The canopy shows the rows, which helps where little soil is seen.
    """
    sums = np.zeros((4, grid.size))
    _add_heights(cells, height, RULES.relief_m, sums)
    low, every = (
        total - count * grid.mean(total, count, along, across)
        for count, total in sums.reshape(2, 2, *grid.shape)
    )
    return low + RULES.canopy_weight * every


@kernel
def _add_heights(cells: np.ndarray, height: np.ndarray, relief_m: float, sums: np.ndarray) -> None:
    for point in range(len(cells)):
        cell, clipped = np.uint32(cells[point]), min(max(height[point], 0.0), 2 * relief_m)
        low = 1.0 if clipped < relief_m else 0.0
        sums[0, cell] += low
        sums[1, cell] += low * clipped
        sums[2, cell] += 1
        sums[3, cell] += clipped
