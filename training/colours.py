"""Random colours of soils and leaves, and random textures. Colours are linear light, unless levels."""

from functools import cache

import numpy as np
from numpy.random import Generator
from scipy import ndimage

_GAMMA = 2.2
_TEXTURE_SIDE = 768
_TEXTURE_WIDTHS = (0.6, 1.2, 2.5, 5, 10, 25, 60)  # Pixels.


def to_linear(levels: np.ndarray) -> np.ndarray:
    return (np.asarray(levels, np.float32) / 255) ** _GAMMA


def to_levels(linear: np.ndarray) -> np.ndarray:
    return 255 * np.maximum(linear, 0) ** (1 / _GAMMA)


def log_uniform(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def colour(green: float, redness: float, yellowness: float) -> np.ndarray:
    """From the level of green, ln(R / G) and ln(G / B) as a camera stores them."""
    return to_linear(np.minimum(green * np.exp([redness, 0, -yellowness]), 250))


def soil_colour(random: Generator) -> np.ndarray:
    """Grey to brown mostly, and sometimes red, yellow, or under water."""
    kind, green = random.random(), random.triangular(35, 105, 225)
    if kind < 0.1:
        return colour(min(green, 130), random.uniform(0.3, 0.7), random.uniform(0.2, 0.55))
    if kind < 0.17:
        return colour(min(green, 140), random.uniform(-0.13, 0.03), random.uniform(-0.1, 0.2))
    if kind < 0.27:
        return colour(green, random.uniform(0.04, 0.2), random.uniform(0.25, 0.5))
    redness = random.uniform(0, 0.26)
    return colour(green, redness, redness * random.uniform(0.7, 1.6) + random.normal(0, 0.04))


def straw_colour(random: Generator) -> np.ndarray:
    return colour(random.uniform(140, 220), random.uniform(0.04, 0.2), random.uniform(0.1, 0.52))


def leaf_colour(random: Generator) -> np.ndarray:
    """Green mostly, and sometimes waxy blue-green, or yellow-green."""
    kind = random.random()
    if kind < 0.15:
        return colour(random.uniform(90, 170), random.uniform(-0.48, -0.27), random.uniform(0.07, 0.3))
    if kind < 0.32:
        return colour(random.uniform(120, 205), random.uniform(-0.25, -0.02), random.uniform(0.6, 1.3))
    return colour(random.uniform(55, 165), random.uniform(-0.65, -0.2), random.uniform(0.35, 1.05))


def pale_leaf_colour(random: Generator) -> np.ndarray:
    redness = random.uniform(-0.25, -0.06)
    return colour(random.uniform(100, 190), redness, random.uniform(0.25, 0.6) + redness)


def yellow_leaf_colour(random: Generator) -> np.ndarray:
    return colour(random.uniform(140, 205), random.uniform(-0.05, 0.08), random.uniform(0.8, 1.25))


def purple_colour(random: Generator) -> np.ndarray:
    """Of a purple or red crop, which is no green cover."""
    return colour(random.uniform(35, 80), random.uniform(0.3, 0.75), random.uniform(-0.65, 0.1))


def skylight(random: Generator) -> np.ndarray:
    """What is left of each channel in a shadow, as (3, 1, 1)."""
    # Light from the soil around is warm. That from the sky is blue, and very blue beside a low sun.
    blue = random.uniform(-0.3, 0.45) if random.random() < 0.75 else random.uniform(0.45, 1.1)
    left = log_uniform(random, 0.04, 0.45 if blue < 0.45 else 0.25) * np.exp([-0.7 * blue, 0, blue])
    return left.astype(np.float32)[:, None, None]


@cache
def _textures() -> np.ndarray:
    noise = np.random.default_rng(0).standard_normal((len(_TEXTURE_WIDTHS), _TEXTURE_SIDE, _TEXTURE_SIDE))
    smooth = [ndimage.gaussian_filter(n, w, mode="wrap") for n, w in zip(noise, _TEXTURE_WIDTHS, strict=True)]
    return np.array([(texture - texture.mean()) / texture.std() for texture in smooth], np.float32)


def texture(random: Generator, side: int, finest: int, coarsest: int | None = None) -> np.ndarray:
    """A square of smooth noise of unit deviation, with a width between these steps of _TEXTURE_WIDTHS."""
    step = random.integers(finest, (coarsest or finest) + 1)
    top, left = random.integers(_TEXTURE_SIDE - side + 1, size=2)
    return _textures()[step, top : top + side, left : left + side]
