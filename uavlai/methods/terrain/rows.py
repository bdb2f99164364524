"""The direction, spacing and bends of ridges and crop rows, from the ripple that they make in the heights."""

import math

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.rules import RULES

_BEND_STRIDE = 3


def row_pattern(grid: Grid, heights: np.ndarray) -> tuple[float, float]:
    """The direction (radians from east) and the spacing in m of the strongest ripple in the spectrum.

    `heights` are those of the lowest returns above the furrows, on a square grid, and infinite without any.
    """
    cell, known = grid.steps[0], np.isfinite(heights)
    heights = heights.astype(np.float32).clip(0, 2 * RULES.relief_m)
    # The low cells show the soil's ridges. The canopy shows the rows, which helps where little soil is seen.
    low, every = (
        _ripple(grid, heights, used, RULES.ripple_mean_m) for used in (heights < RULES.relief_m, known)
    )
    # Padded to sizes that transform fast, and so that a small field has a fine enough spectrum.
    size = [max(64, 16 * math.ceil(side / 16)) for side in grid.shape]
    power = np.abs(np.fft.fftshift(np.fft.fft2(low + RULES.canopy_weight * every, size))) ** 2
    east, north = np.meshgrid(*(np.fft.fftshift(np.fft.fftfreq(side, cell)) for side in size), indexing="ij")
    narrowest, widest = RULES.spacing_m
    squared = east**2 + north**2
    # A ditch or the edge of a plot has most power at long waves.
    power = power * np.sqrt(squared) * ((squared > widest**-2) & (squared < narrowest**-2)) + 1e-30
    spectrum = Grid((0, 0), (1 / (cell * size[0]), 1 / (cell * size[1])), power.shape)
    best = (spectrum.blur(power, RULES.bend_per_m) * (north >= 0)).argmax()
    peak = np.array([east.flat[best], north.flat[best]])

    def around(wave: np.ndarray) -> np.ndarray:
        return (east - wave[0]) ** 2 + (north - wave[1]) ** 2 < RULES.peak_per_m**2

    # A flat bed between narrow paths ripples most at half its spacing.
    near, halved = around(peak), around(peak / 2)
    near = halved if power[halved].sum() > RULES.bed_power * power[near].sum() else near
    wave = [np.average(axis[near], weights=power[near]) for axis in (east, north)]
    # Rounded, so that a few points more or less leave the grid as it is.
    angle = round(math.atan2(wave[1], wave[0]) % math.pi / RULES.angle_step) * RULES.angle_step - math.pi / 2
    return angle, 1 / max(math.hypot(*wave), 1 / widest)


def row_phase(grid: Grid, heights: np.ndarray, weights: np.ndarray, spacing: float) -> np.ndarray:
    """Where each node lies between two crests, from 0 to 1, by complex demodulation along the grid."""
    ripple = _ripple(grid, heights, weights, spacing)
    straight = np.arange(grid.shape[1], dtype=np.float32) * np.float32(grid.steps[1] / spacing)
    near, far = ((along, rows * spacing) for along, rows in RULES.bend_reaches)
    waves = (ripple * wave(2 * np.pi * straight) for wave in (np.sin, np.cos))
    sine, cosine = (grid.blur(wave, *near) + RULES.far_bend * grid.blur(wave, *far) for wave in waves)
    # The bends change slowly across the rows, and angles are slow to work out.
    bends = np.arctan2(sine[:, ::_BEND_STRIDE], cosine[:, ::_BEND_STRIDE]) / (2 * np.pi)
    phase = straight - bends.take((np.arange(len(straight)) + 1) // _BEND_STRIDE, axis=1, mode="clip")
    return phase - np.floor(phase)


def _ripple(grid: Grid, heights: np.ndarray, weights: np.ndarray, across_m: float) -> np.ndarray:
    """The weighted excess of the heights over their mean in the surroundings."""
    return weights * (heights - grid.mean(heights * weights, weights, RULES.ripple_mean_m, across_m))
