"""Simulated trials of leaves in flat layers, with the shadows that each layer casts on those below.

This shares no code with uavlai's simulator or with training/, so the plant masks have seen nothing of it.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter, uniform_filter

RAY_M, RAYS, LAYERS = 0.005, 840, 10
PLOT_M, ALLEY_M = np.array([1.0, 1.7]), 0.4
CORNERS_M = [np.array([i, j]) * (PLOT_M + ALLEY_M) + ALLEY_M / 2 for i in range(3) for j in range(2)]
WAVELENGTHS_NM = [475, 560, 668, 717, 842]


class Crop(NamedTuple):
    """Lengths in metres, as seen from above, and typical reflectances of a leaf at WAVELENGTHS_NM."""

    leaf_length: float
    leaf_width: float
    row_spacing: float
    plant_spacing: float
    height: float
    reflectance: tuple[float, ...]


CROPS = {
    "Cereal": Crop(0.14, 0.013, 0.2, 0.04, 0.6, (0.045, 0.10, 0.045, 0.24, 0.47)),
    "Soybean": Crop(0.08, 0.05, 0.5, 0.08, 0.6, (0.04, 0.11, 0.04, 0.27, 0.50)),
    "Maize": Crop(0.45, 0.06, 0.5, 0.25, 1.5, (0.04, 0.09, 0.04, 0.23, 0.45)),
    "Beet": Crop(0.2, 0.12, 0.5, 0.22, 0.4, (0.045, 0.14, 0.055, 0.30, 0.50)),
}
SOILS = np.array(
    [
        [0.09, 0.13, 0.17, 0.19, 0.23],  # Loam.
        [0.18, 0.25, 0.31, 0.33, 0.37],  # Sand.
        [0.04, 0.055, 0.07, 0.08, 0.11],  # Dark or wet.
        [0.05, 0.10, 0.19, 0.22, 0.27],  # Red.
        [0.14, 0.16, 0.17, 0.18, 0.20],  # Grey.
    ]
)
_SKY_IN_SUN = np.array([0.24, 0.17, 0.12, 0.11, 0.08])  # The share of the light that is diffuse, by band.
_SCATTERED = 0.8  # Of a leaf's reflectance: what reaches a spot from the leaves that hide the sky from it.
_ANGLES = np.linspace(0, 2 * np.pi, 8, endpoint=False)  # Of a leaf's corners.


def trial(random: Generator, crop: Crop, sunny: bool) -> tuple[np.ndarray, np.ndarray]:
    """Reflectance as (bands, RAYS, RAYS), and where a ray meets a leaf."""
    areas = np.exp(random.uniform(np.log(0.2), np.log(3.5)) + random.normal(0, 0.4, len(CORNERS_M)))
    layers = _layers(random, crop, areas.clip(max=5))
    height = crop.height * min(areas.mean() / 2, 1) ** 0.5 / LAYERS / RAY_M
    lean = height * np.tan(random.uniform(0.4, 1)) * np.exp(2j * np.pi * random.random())
    tone, (sun, sky) = np.zeros((RAYS, RAYS), np.float32), np.ones((2, RAYS, RAYS), np.float32)
    lit, open_sky = np.ones((2, RAYS, RAYS), np.float32)
    for layer in layers:  # From the top down.
        seen = (tone == 0) & (layer > 0)
        tone[seen], sun[seen], sky[seen] = layer[seen], lit[seen], open_sky[seen]
        lit = np.roll(lit * (layer == 0), (round(lean.real), round(lean.imag)), (0, 1))
        open_sky = uniform_filter(open_sky * (layer == 0), 2 * round(1.5 * height) + 1, mode="wrap")
    leaf = tone > 0
    sun, sky = np.where(leaf, sun * tone, lit), np.where(leaf, sky, open_sky)
    clods = gaussian_filter(random.standard_normal(leaf.shape, np.float32), random.uniform(1, 5))
    soil = np.float32(SOILS[random.integers(len(SOILS))])[:, None, None] * np.exp(0.12 * clods / clods.std())
    green = np.float32(crop.reflectance * np.exp(random.normal(0, 0.08, len(WAVELENGTHS_NM))))[:, None, None]
    diffuse = np.float32(_SKY_IN_SUN)[:, None, None] if sunny else 1
    light = (1 - diffuse) * sun + diffuse * sky + _SCATTERED * green * (1 - sky)
    return np.where(leaf, green * tone**0.3, soil) * light, leaf


def _layers(random: Generator, crop: Crop, areas: np.ndarray) -> list[np.ndarray]:
    """By layer, how squarely each leaf faces the sun, or 0. `areas` are the plots' leaf areas from above."""
    images = [Image.new("F", (RAYS, RAYS)) for _ in range(LAYERS)]
    pens, steps = (
        [ImageDraw.Draw(image) for image in images],
        np.array([crop.row_spacing, crop.plant_spacing]),
    )
    for corner, area in zip(CORNERS_M, areas, strict=True):
        grown = min(area / 1.5, 1) ** 0.3
        length, width = grown * crop.leaf_length, grown * crop.leaf_width
        count = round(area * PLOT_M.prod() / (0.7 * length * width))
        stems = corner + (random.integers(PLOT_M / steps + 0.01, size=(count, 2)) + 0.5) * steps
        heading = np.exp(2j * np.pi * random.random((count, 1)))
        outwards = max(0.6 * crop.row_spacing * grown**2, 0.6 * length) * random.random((count, 1)) ** 0.5
        shape = length / 2 * np.cos(_ANGLES) + 0.5j * width * np.sin(_ANGLES)
        corners = (stems @ [[1], [1j]] + heading * (outwards + shape)) / RAY_M
        for outline, pen, tone in zip(
            corners.view(float).tolist(),
            random.integers(LAYERS, size=count),
            random.uniform(0.5, 1.4, count),
            strict=True,
        ):
            pens[pen].polygon(outline, tone)
    return [np.asarray(image) for image in images]
