"""Simulated scenes of red, near infrared and green with each pixel's true share of leaf, to train cube cover.

The ground is ray-traced, by the simulator or by stands.py, or drawn as flat shapes with or without shadows.
Each gives how much leaf, soil and straw each pixel holds in each kind of light. Spectra, blur, noise and
clouds are then drawn at random.
"""

from collections.abc import Iterator
from functools import cache, lru_cache

import numpy as np
from scipy.ndimage import gaussian_filter, uniform_filter

from training.colours import log_uniform
from training.stands import RAYS, stands
from training.swards import swards
from uavlai.simulation import Field
from uavlai.simulation.optics import CHLOROPHYLL_STEPS
from uavlai.simulation.scene import Patch, appearance

SIDE = 48  # Pixels across a window. A scene has several, each like a plot.
WINDOWS = 6
FIELDS = 24
FIRST_SUNNY = 37_002  # The scenes from this seed on have long shadows.
FIRST_LEAFY = 45_000  # And those from this one on are of single leaves in true light.
SWARDS = range(120_000, 130_000)  # But in these the leaves are far finer than the pixels.
FIRST_NARROW = 150_012  # From here on all leaves are narrow.
LEAFY_PIXELS = 2, 3, 4, 6, 9, 12  # Rays across a pixel.
SPECTRA_PER_GROUND = 3  # Scenes that share their ground, which is slow to draw.
COARSE_SIDE = 150  # Pixels across a traced field of 9 m: 6 cm each.
RED, NIR, GREEN = range(3)
NO_GREEN = 0.08  # Share of the scenes in which red stands in for a green band.
Random = np.random.Generator
# Leaf, soil and straw; in the sun, the sky's light and light that has been among leaves; then the leaf alone.
Ground = np.ndarray


def _ground(materials: np.ndarray, lights: np.ndarray, leaf: np.ndarray) -> Ground:
    return np.vstack([(materials[:, None] * lights).reshape(-1, *leaf.shape), leaf[None]], dtype=np.float32)


def _averaged(planes: np.ndarray, size: int) -> np.ndarray:
    rows, cols = (length // size * size for length in planes.shape[-2:])
    down = sum(planes[..., step:rows:size, :cols] for step in range(size))
    return sum(down[..., step::size] for step in range(size)) / size**2


@cache
def traced(seed: int) -> list[Ground]:
    """A field of nine plots at pixel sizes from 0.9 to 15 cm, of which some mix only nine rays."""
    random = np.random.default_rng([seed, 1])
    lai = random.permutation([0, *np.array([0.2, 0.5, 1, 1.5, 2.2, 3, 4, 5.5]) * random.uniform(0.8, 1.2, 8)])
    field = Field(
        plots=9,
        columns=3,
        rows=3,
        row_spacing=random.uniform(0.5, 1),
        plot_length=2.6,
        gap_rows=int(random.integers(2)),
        alley=0.5,
        angle=random.uniform(0, 90),
        ridge=random.choice([0, 0.1, 0.18]),
        residue=random.choice([0, 0, 0.15, 0.4]),
        lai=list(lai),
        height=[0.25, 0.45, 0.6, 0.8, 1.5, 2.5][seed % 6],
        seed=1000 + seed,
    )

    def rays(step: float, count: int, east: float = 0, north: float = 0) -> Ground:
        patch = Patch(east - step * count / 2, north + step * count / 2, step, count, count)
        material, light = appearance(field, patch)
        leaf = material[: len(CHLOROPHYLL_STEPS)].sum(axis=0)
        return _ground(np.array([leaf, material[-3] + 0.6 * material[-2], material[-1]]), light, leaf)

    def middles(step: float) -> Ground:
        """Fine rays would take too long over the whole field, so the plots' middles are put side by side."""
        parts = [rays(step, 4 * SIDE, *middle) for middle in field.rings.mean(axis=1).tolist()]
        return np.block([parts[:3], parts[3:6], parts[6:]])

    whole = rays(0.01, 900)
    grounds = [_averaged(whole, size) for size in (2, 3, 4, 5, 7, 10, 15)]
    grounds += [_averaged(middles(step), 3) for step in (0.003, 0.005, 0.007)]
    return grounds + [_averaged(rays(step, round(9 / step)), 3) for step in (0.015, 0.02, 0.027, 0.035)]


@cache
def _noise(width: float) -> np.ndarray:
    """Smooth noise of unit deviation, from which windows are cut."""
    white = np.random.default_rng(round(10 * width)).standard_normal((768, 768), np.float32)
    smooth = gaussian_filter(white, width, mode="wrap")
    return smooth / smooth.std()


def _window(planes: np.ndarray, side: int, random: Random) -> np.ndarray:
    top, left = (random.integers(length - side + 1) for length in planes.shape[-2:])
    return planes[..., top : top + side, left : left + side]


def drawn(random: Random) -> Iterator[Ground]:
    """Windows of blobs, alone or in rows, from under a pixel to many pixels across, of a few rays a pixel."""
    rays = random.choice([3, 3, 6])
    side, width = rays * SIDE, random.choice([0, 0.7, 1, 1, 1.5, 1.5, 2, 3, 4, 6, 9, 14])
    period, rowed = np.exp(random.uniform(2, 4.5)), random.choice([0, 0, 0.5, 1, 3])
    shadow = np.rint(random.uniform(-4, 4, 2) * max(width * random.random(), 1.5)).astype(int)
    shadow *= random.random() < 0.6
    textures = [(random.uniform(0, 0.25), random.choice([1, 2, 4, 9])) for _ in range(2)]
    usual, spread = random.uniform(-2.8, 2.2), random.choice([0.05, 0.5, 1.5])
    bare_edge, scattered = random.random() < 0.4, random.uniform(0, 0.4)
    straw_width, straw_from = random.choice([1, 4, 14]), random.choice([0, 1, np.inf, np.inf, np.inf, np.inf])
    across = np.arange(side, dtype=np.float32)
    for _ in range(WINDOWS):
        turn = random.uniform(0, np.pi)
        rows = np.cos((across * np.cos(turn) + across[:, None] * np.sin(turn)) * 2 * np.pi / period)
        height = (_window(_noise(width), side, random) + rowed * rows) / np.hypot(1, rowed * 0.6)
        leaf = (height > random.normal(usual, spread)) & (across >= bare_edge * random.uniform(0, 40))
        shaded = np.roll(leaf, shadow, (0, 1)) & ~leaf
        if shadow.any():
            shaded |= leaf & (_window(_noise(width), side, random) > 0.8)
        on_leaf, on_soil = (np.exp(depth * _window(_noise(size), side, random)) for depth, size in textures)
        straw = _window(_noise(straw_width), side, random) > straw_from
        materials = np.array([leaf * on_leaf, (~leaf & ~straw) * on_soil, (~leaf & straw) * on_soil])
        lights = np.array([~shaded, np.ones(leaf.shape), shaded * (scattered + 0.3 * leaf)], np.float32)
        yield _averaged(_ground(materials, lights, leaf), rays)


def sunny(random: Random) -> Iterator[Ground]:
    """Windows of leaves in clumps or rows, whose long shadows hide much of the soil."""
    side, width = 3 * SIDE, random.choice([0.7, 1, 1, 1.5, 2, 3, 4, 6, 9])
    period, rowed, clumped = np.exp(random.uniform(2, 5.5)), random.uniform(0, 2.5), random.uniform(0, 1.5)
    usual, spread = random.uniform(-1.5, 1.5), random.choice([0.1, 0.3, 0.8])
    shadow = random.normal(0, random.uniform(0.1, 0.5) * period + width, 2)
    scattered, lit_above = random.uniform(0, 0.5), random.uniform(0.4, 1.8)
    textures = [(random.uniform(0, 0.2), random.choice([1, 2, 4, 9])) for _ in range(2)]
    straw_width, straw_share = random.choice([2, 4, 9]), _sometimes(random, 0.25, 0, 0.6)
    across, turn = np.arange(side, dtype=np.float32), random.uniform(0, np.pi)
    for _ in range(WINDOWS):
        along = across * np.cos(turn) + across[:, None] * np.sin(turn) + random.uniform(0, period)
        height = _window(_noise(width), side, random) + rowed * np.cos(along * 2 * np.pi / period)
        height += clumped * _window(_noise(14), side, random)
        leaf = height > random.normal(usual, spread) * np.linalg.norm([1, 0.7 * rowed, clumped])
        high, low = (np.roll(leaf, np.rint(shadow * part).astype(int), (0, 1)) for part in (1, 0.5))
        shaded = np.where(leaf, _window(_noise(width), side, random) > lit_above, high | low)
        on_leaf, on_soil = (np.exp(depth * _window(_noise(size), side, random)) for depth, size in textures)
        straw = (straw_share * (1 + _window(_noise(straw_width), side, random))).clip(0, 1)
        materials = np.array([leaf * on_leaf, ~leaf * (1 - straw) * on_soil, ~leaf * straw * on_soil])
        among = scattered * np.minimum(2 * uniform_filter(np.float32(leaf), min(int(period), 60)), 1)
        lights = np.array([~shaded, np.ones(leaf.shape), shaded * (among + 0.25 * leaf)], np.float32)
        yield _averaged(_ground(materials, lights, leaf), 3)


@lru_cache(1)
def leafy(seed: int, narrow: bool) -> list[Ground]:
    """Plots of single leaves in true light, ray by ray."""
    random, grounds = np.random.default_rng([seed, 4]), []
    on_leaves, on_soil = random.uniform(0, 0.2, 2)
    grain, straw_width = random.choice([1, 2, 4, 9], 2)
    straw_from = _sometimes(random, 0.2, 0.3, 1.5) or np.inf
    for number, lights in stands(random, log_uniform(random, 0.004, 0.012), WINDOWS, narrow):
        leaf, straw = number >= 0, _window(_noise(straw_width), RAYS, random) > straw_from
        bare = ~leaf * np.exp(on_soil * _window(_noise(grain), RAYS, random))
        tints = np.exp(on_leaves * random.standard_normal(number.max() + 2, np.float32))[number]
        grounds.append(_ground(np.array([leaf * tints, bare * ~straw, bare * straw]), lights, leaf))
    return grounds


def unresolved(random: Random) -> Iterator[Ground]:
    for leaf, on_leaves, on_soil in swards(random, SIDE, WINDOWS):
        soil = (1 - leaf) * np.exp(random.uniform(0, 0.15) * _window(_noise(4), SIDE, random))
        yield np.vstack([leaf * on_leaves, soil * on_soil, 0 * on_soil, leaf[None]], dtype=np.float32)


def blended(random: Random) -> Iterator[Ground]:
    """Windows whose shares of leaf are spread evenly between soil and leaf, and are lit alike."""
    width, spread = random.choice([0, 0, 1, 2, 4]), random.uniform(0.3, 1)
    lights = np.array([1, 1, 0])[:, None, None]
    for middle in random.uniform(0.1, 0.9, WINDOWS):
        leaf = (middle + spread * _window(_noise(width), SIDE, random)).clip(0, 1)
        yield _ground(np.array([leaf, 1 - leaf, 0 * leaf]), lights, leaf)


def _spectrum(ndvi: float, nir: float, green_over_red: float) -> np.ndarray:
    red = nir * (1 - ndvi) / (1 + ndvi)
    return np.array([red, nir, red * green_over_red])


def _leaf(random: Random) -> np.ndarray:
    """Mostly green, and otherwise pale, waxy or purple."""
    ndvi = random.uniform(0.74, 0.93) if random.random() < 0.75 else random.uniform(0.55, 0.76)
    greenest = np.interp(ndvi, [0.55, 0.85], [2.2, 3.4])
    green = random.uniform(greenest / 2.3, greenest) if random.random() < 0.92 else random.uniform(0.85, 1.5)
    return _spectrum(ndvi, random.uniform(0.33, 0.56), green)


def _soil(random: Random, leaf: np.ndarray) -> np.ndarray:
    if random.random() < 0.07:  # Water, clear or muddy.
        return _spectrum(random.uniform(-0.5, 0), random.uniform(0.02, 0.1), random.uniform(0.9, 1.4))
    ndvi = random.uniform(0.02, 0.27) if random.random() < 0.85 else random.uniform(0.25, 0.42)
    highest = (leaf[NIR] - leaf[RED]) / (leaf[NIR] + leaf[RED]) - 0.35
    nir = np.exp(random.uniform(np.log(0.06), np.log(0.55)))
    return _spectrum(min(ndvi, highest), nir, random.uniform(0.48, 0.98))


def _lights(random: Random, leaf: np.ndarray, bluest: float) -> np.ndarray:
    """The sun, the sky and light that has been among leaves, as (lights, bands)."""
    sky = random.uniform(0.1, 0.3) if random.random() < 0.8 else random.uniform(0.3, 0.8)
    sky = sky * np.exp(random.uniform(0, bluest) * np.array([0, -1, 1]))
    # Light takes a leaf's colour once for each leaf that it meets.
    among_leaves = (leaf / leaf[NIR]) ** random.uniform(1, 1.7) * random.uniform(0.6, 1)
    return np.array([1 - sky, sky, among_leaves], np.float32)


def _sometimes(random: Random, chance: float, low: float, high: float) -> float:
    return random.uniform(low, high) * (random.random() < chance)


def scene(seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Windows of one flight: each a (rows, columns, red, NIR and green) image, and its shares of leaf."""
    random, grounds = np.random.default_rng([seed, 2]), _grounds(seed // SPECTRA_PER_GROUND)
    # The logarithm of the sky's green over its red is at most this, which is more in the clearest air.
    lit = list(_lit(random, grounds, 0.4 if seed >= FIRST_SUNNY else 0.25))
    return list(zip(_recorded(random, lit), (ground[-1] for ground in grounds), strict=True))


@lru_cache(1)
def _grounds(seed: int) -> list[Ground]:
    random = np.random.default_rng([seed, 3])
    if seed * SPECTRA_PER_GROUND in SWARDS:
        return list(unresolved(random))
    if seed * SPECTRA_PER_GROUND >= FIRST_LEAFY:
        crop, size = divmod(seed, len(LEAFY_PIXELS))
        plots = leafy(crop, seed * SPECTRA_PER_GROUND >= FIRST_NARROW)
        squares = (np.tile(_averaged(ground, LEAFY_PIXELS[size]), (2, 2)) for ground in plots)
        return [_window(square, SIDE, random).copy() for square in squares]
    if seed * SPECTRA_PER_GROUND >= FIRST_SUNNY:
        return list(sunny(random))
    # A traced crop in pixels that hide its gaps is the hardest kind, and so is drawn more often.
    kind = random.choice(["traced", "coarse", "drawn", "blended"], p=[0.3, 0.2, 0.47, 0.03])
    if kind in ("drawn", "blended"):
        return list(drawn(random) if kind == "drawn" else blended(random))
    sizes = [own for own in traced(seed % FIELDS) if kind == "traced" or own.shape[-1] <= COARSE_SIDE]
    ground = sizes[random.integers(len(sizes))]
    return [_window(ground, SIDE, random).copy() for _ in range(WINDOWS)]


def _lit(random: Random, grounds: list[Ground], bluest: float) -> Iterator[np.ndarray]:
    """The reflectance of each window, as (bands, rows, columns). A flight may have two crops or two soils."""
    leaves = [_leaf(random), _leaf(random)]
    lights = _lights(random, leaves[0], bluest)
    soils, two_crops = [_soil(random, leaves[0]), _soil(random, leaves[0])], _sometimes(random, 0.2, 0.2, 0.5)
    straw = _spectrum(random.uniform(0.06, 0.22), random.uniform(0.3, 0.5), random.uniform(0.65, 0.95))
    vigour, mottled = random.choice([0, 0.1, 0.25]), _sometimes(random, 0.7, 0, 0.25)
    patchy, two_soils = random.choice([0, 0.02, 0.05]), random.random() < 0.2
    for ground in grounds:
        # Chlorophyll darkens red most, and green less.
        pale = random.normal(0, vigour) + mottled * _window(_noise(random.choice([0, 1, 2])), SIDE, random)
        leaf = leaves[int(random.random() < two_crops)] * np.exp(random.normal(0, vigour / 3, 3))
        leaf = leaf[:, None, None] * np.exp(np.multiply.outer(np.float32([1, 0, 0.85]), pale))
        soil = (soils[0] * np.exp(random.normal(0, patchy, 3) + random.normal(0, 3 * patchy)))[:, None, None]
        if two_soils:
            other = (_window(_noise(14), SIDE, random) * 2 + random.normal(0, 2)).clip(0, 1)
            soil = soil + other * (soils[1][:, None, None] - soil)
        on_leaf, on_soil, on_straw = (lights.T @ ground[:-1].reshape(3, 3, -1)).reshape(3, 3, SIDE, SIDE)
        yield (on_leaf * leaf + on_soil * soil + on_straw * straw[:, None, None]).astype(np.float32)


def _recorded(random: Random, windows: list[np.ndarray]) -> np.ndarray:
    """What a camera makes of them, with the bands last."""
    images = np.array(windows)
    # Each band has a lens of its own, and they lie up to half a pixel apart.
    for band in range(3 * (random.random() < 0.25)):
        moved = np.roll(images[:, band], random.choice([-1, 1]), random.choice([1, 2]))
        images[:, band] += _sometimes(random, 0.6, 0, 0.5) * (moved - images[:, band])
    if speckle := _sometimes(random, 0.4, 0, 0.04):
        images *= 1 + speckle * random.standard_normal(images.shape, np.float32)
    blur = np.exp(random.uniform(np.log(0.3), np.log(1.5))) * (random.random() < 0.55)
    images = gaussian_filter(images, (0, 0, blur, blur))
    noise = random.uniform(0.0005, 0.004) + _sometimes(random, 0.15, 0, 0.005)
    images += noise / (1 + blur) * random.standard_normal(images.shape, np.float32)
    images += _sometimes(random, 0.12, -0.02, 0.04)  # An error of calibration.
    if random.random() < 0.4:
        for image in images[random.integers(WINDOWS - 1) :]:  # Under the edge of a cloud's shadow.
            edge = np.add.outer(*random.normal(size=(2, 1)) * (np.arange(SIDE) - random.uniform(0, SIDE)))
            image *= 1 - random.uniform(0.2, 0.4) * (1 + np.tanh(edge / random.choice([0.01, 0.01, 3, 10])))
    if random.random() < NO_GREEN:
        images[:, GREEN] = images[:, RED]
    return np.ascontiguousarray(images.clip(0).transpose(0, 2, 3, 1))
