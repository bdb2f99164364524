"""Simulated red and near-infrared scenes with each pixel's true share of leaf, to train and test cube cover.

The ground is ray-traced by the simulator, or drawn as flat shapes with or without shadows. Either gives how
much leaf, soil and straw each pixel holds in each kind of light. Spectra, blur, noise and clouds are then
drawn at random.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter

from uavlai.simulation import Field
from uavlai.simulation.optics import CHLOROPHYLL_STEPS
from uavlai.simulation.scene import Patch, appearance

SIDE = 48  # Pixels across a window. A scene has several, each like a plot.
WINDOWS = 6
FIELDS = 24
COARSE_SIDE = 150  # Pixels across a traced field of 9 m: 6 cm each.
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
    """Windows of blobs, alone or in rows, from under a pixel to many pixels across, of 3 x 3 rays a pixel."""
    side, width = 3 * SIDE, random.choice([0, 0.7, 1, 1.5, 2, 3, 4, 6, 9, 14])
    period, rowed = random.uniform(10, 90), random.choice([0, 0, 1, 3])
    shadow = random.integers(-4, 5, 2) * max(round(width / 2), 1) * (random.random() < 0.45)
    textures = [(random.uniform(0, 0.25), random.choice([1, 2, 4, 9])) for _ in range(2)]
    usual, spread = random.uniform(-2.2, 2.2), random.choice([0.05, 0.5, 1.5])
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
        yield _averaged(_ground(materials, lights, leaf), 3)


def blended(random: Random) -> Iterator[Ground]:
    """Windows whose shares of leaf are spread evenly between soil and leaf, and are lit alike."""
    width, spread = random.choice([0, 0, 1, 2, 4]), random.uniform(0.3, 1)
    lights = np.array([1, 1, 0])[:, None, None]
    for middle in random.uniform(0.1, 0.9, WINDOWS):
        leaf = (middle + spread * _window(_noise(width), SIDE, random)).clip(0, 1)
        yield _ground(np.array([leaf, 1 - leaf, 0 * leaf]), lights, leaf)


def _pair(ndvi: float, nir: float) -> np.ndarray:
    return np.array([nir * (1 - ndvi) / (1 + ndvi), nir])


def scene(seed: int, coarse: bool = False) -> list[tuple[np.ndarray, np.ndarray]]:
    """Windows of one flight: each a (rows, columns, red and NIR) image, and its true shares of leaf.

    A `coarse` one is of a ray-traced crop in pixels that hide its gaps, which is the hardest kind.
    """
    random = np.random.default_rng([seed, 2])
    kind = random.choice(["traced", "drawn", "blended"], p=[0.58, 0.38, 0.04])
    if kind == "traced" or coarse:
        sizes = [own for own in traced(seed % FIELDS) if not coarse or own.shape[-1] <= COARSE_SIDE]
        ground = sizes[random.integers(len(sizes))]
        grounds = [_window(ground, SIDE, random) for _ in range(WINDOWS)]
    else:
        grounds = list({"drawn": drawn, "blended": blended}[kind](random))

    leaf_ndvi = random.uniform(0.74, 0.92) if random.random() < 0.75 else random.uniform(0.55, 0.76)
    leaf_nir, vigour = random.uniform(0.36, 0.56), random.choice([0, 0.1, 0.25])
    soil_nir = np.exp(random.uniform(np.log(0.06), np.log(0.55)))
    soil_ndvi = random.uniform(0.02, 0.27) if random.random() < 0.85 else random.uniform(0.25, 0.4)
    if random.random() < 0.07:  # Water, clear or muddy.
        soil_ndvi, soil_nir = random.uniform(-0.5, 0), random.uniform(0.02, 0.1)
    soil_ndvi = min(soil_ndvi, leaf_ndvi - 0.35)
    straw = _pair(random.uniform(0.06, 0.22), random.uniform(0.3, 0.5))
    if kind == "drawn" and random.random() < 0.7:  # Or a second soil.
        straw = _pair(soil_ndvi + random.uniform(-0.1, 0.1), soil_nir * random.uniform(0.5, 1.5))
    sky = random.uniform(0.1, 0.3) if random.random() < 0.8 else random.uniform(0.3, 1)
    sky = sky * np.array([1, random.uniform(0.75, 1)])
    lights = np.array([1 - sky, sky, np.array([0.03, 0.85]) * random.uniform(0.7, 1.15)])
    blur = np.exp(random.uniform(np.log(0.3), np.log(1.5))) * (random.random() < 0.55)
    noise, speckle = random.uniform(0.0005, 0.004), random.uniform(0, 0.04) * (random.random() < 0.4)
    patchy, clouded = random.choice([0, 0.01, 0.03]), random.random() < 0.4
    apart = random.uniform(0, 0.5) * (random.random() < 0.25)

    windows = []
    for ground in grounds:
        leaf = _pair(leaf_ndvi, leaf_nir) * np.exp(random.normal(0, [vigour, vigour / 3]))
        soil = _pair(soil_ndvi + random.normal(0, patchy), soil_nir * np.exp(random.normal(0, 5 * patchy)))
        spectra = (np.array([leaf, soil, straw])[:, None] * lights).reshape(-1, 2)
        image = np.tensordot(ground[:-1], spectra, (0, 0))
        # The two bands come from two lenses, and lie a little apart.
        image[1:, :, 0] += apart * (image[:-1, :, 0] - image[1:, :, 0])
        image = gaussian_filter(image * random.normal(1, speckle, image.shape), (blur, blur, 0))
        image += random.normal(0, noise / (1 + blur), image.shape)
        if clouded and random.random() < 0.6:
            edge = np.add.outer(*random.normal(size=(2, 1)) * (np.arange(SIDE) - random.uniform(0, SIDE)))
            shade = (1 + np.tanh(edge / random.choice([0.01, 0.01, 3, 10]))) / 2
            image *= (1 - random.uniform(0.4, 0.8) * shade)[..., None]
        windows.append((image.clip(0).astype(np.float32), ground[-1]))
    return windows
