"""Crops of single, tilted leaves, and the light that reaches what a camera above them sees.

Their crowns have gaps finer than most pixels, and the soil in those gaps is dim and lit partly by the leaves.
The sun's shadows are cast leaf by leaf. Diffuse light is followed through a coarse grid of leaf area, by
discrete ordinates (Myneni et al. 1989). Lengths are in rays, and a square joins up with its opposite edges.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.ndimage import uniform_filter

from training.colours import log_uniform
from uavlai.compiled import kernel

RAYS = 288  # Across a square.
_CELL, _LEVELS = 12, 8  # Of the grid: rays across a cell, and cells from the soil to the highest leaf.
_ORDINATES, _BOUNCES = 8, 7
_ALBEDO = 0.92  # The share of near infrared that a leaf reflects or lets through.
_PROJECTION = 0.5  # The area that leaves of every orientation turn to a beam, per leaf area.
_DIMMEST_LEAF = 0.1  # The least of the sun that a sunlit leaf takes, as real ones curl.


class Stand(NamedTuple):
    """By ray: the number of its `leaf`, or -1 for soil, and its `lights`, as shares of those in the open.

    They are the sun, the sky, and near infrared that has been among leaves.
    """

    leaf: np.ndarray
    lights: np.ndarray


def stands(
    random: Generator, ray: float, count: int, narrow: bool = False, dense: bool = False
) -> Iterator[Stand]:
    """Plots of one crop under one sun, with rays that are `ray` metres apart.

    Cereals have `narrow` leaves, and a `dense` crop is near its full growth.
    """
    width = log_uniform(random, 0.025 if dense else max(0.008, 0.9 * ray), 0.025 if narrow else 0.15)
    length = min(width * log_uniform(random, 1, 1 + 0.35 / width**0.9 / 1.5), 0.6)
    rows = max(round(RAYS * ray / log_uniform(random, 0.12 + 2 * width, 0.9)), 1)
    per_row = max(round(RAYS * ray / log_uniform(random, 0.03 + width, 0.4)), 1)
    crown = max(random.uniform(0.25, 0.8) * RAYS / rows, 0.6 * length / ray)
    height, steepness = log_uniform(random, 0.2, 1.8) / ray, random.uniform(0.25, 1.05)
    usual, spread = 6 * random.uniform(0.7 if dense else 0.15, 1) ** 2, random.choice([0.1, 0.4, 0.8])
    alley = random.uniform(0.08, 0.45) * (random.random() < 0.7)
    sun = np.tan(random.uniform(0.25, 1.1)) * np.exp(2j * np.pi * random.random())
    overcast, soil = random.random() < 0.25, random.uniform(0.05, 0.35)
    # Leaves differ in how much their tilt shows and in how much they scatter, and suns in their haze.
    tilting, hazy = random.uniform((0.2, -0.3), (1.4, 0.3)).clip(0, 1)
    scattering = random.triangular(0, 1.4, 2)
    for _ in range(count):
        lai = min(usual * np.exp(random.normal(0, spread)), 7)
        grown, planted = 0.35 + 0.65 * min(lai / 3.5, 1) ** 0.6, 1 - alley * random.uniform(0.5, 1.2)
        radii = np.array([length, width]) / ray / 2 * grown**0.5
        number = int(lai * planted * RAYS**2 / np.pi / radii.prod()) + 1
        centres, bearing = _crowns(random, number, rows, per_row, planted, crown * grown, height * grown)
        leaves = centres, *_axes(random, bearing, steepness, radii)
        normals = np.cross(*leaves[1:])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) * np.sign(normals[:, 2:])
        top, leaf = _cast(*leaves, 0j)
        lit = _sunlit(top, leaf, *_cast(*leaves, sun), sun)
        facing = np.maximum(abs(normals @ [sun.real, sun.imag, 1]), _DIMMEST_LEAF)[leaf]
        direct = np.where(leaf < 0, lit, (hazy + (1 - hazy) * lit) * (1 + tilting * (facing - 1)))
        sky, among = _diffuse(centres, np.pi * radii.prod(), top, leaf >= 0, sun, soil)
        yield Stand(leaf, np.array([sky if overcast else direct, sky, scattering * among], np.float32))


def _crowns(
    random: Generator, number: int, rows: int, per_row: int, planted: float, crown: float, height: float
) -> tuple[np.ndarray, np.ndarray]:
    """The centres of leaves in domed plants along rows, and the bearing of each from its plant."""
    sizes = np.exp(random.normal(0, 0.2, rows * per_row)) * (random.random(rows * per_row) > 0.05) + 0.01
    row, place = np.divmod(np.arange(len(sizes)), per_row)
    along = planted * (place + random.normal(0, 0.2, len(row))) / per_row
    across = (row + random.normal(0, 0.03, len(row)) + random.integers(rows // 2 + 1) * along) / rows
    stems = RAYS * (across + 1j * along)
    plant = random.choice(len(sizes), number, p=sizes**2 / (sizes @ sizes))
    outwards, bearing = np.sqrt(random.random(number)), random.uniform(0, 2 * np.pi, number)
    where = stems[plant] + crown * sizes[plant] * outwards * np.exp(1j * bearing)
    level = random.random(number) ** random.uniform(0.3, 1) * np.sqrt(sizes[plant] * (1 - 0.7 * outwards**2))
    return np.column_stack([where.real, where.imag, 1 + height * level]), bearing


def _axes(random: Generator, bearing: np.ndarray, steepness: float, radii: np.ndarray) -> list[np.ndarray]:
    """Half of each leaf's length and half of its width, as vectors."""
    rise, roll = random.normal([[steepness], [0]], 0.35, (2, len(bearing))) * random.choice(
        [-1, 1], len(bearing)
    )
    along = np.array([np.cos(rise) * np.cos(bearing), np.cos(rise) * np.sin(bearing), np.sin(rise)])
    level = np.array([-np.sin(bearing), np.cos(bearing), 0 * bearing])
    across = level * np.cos(roll) + np.cross(along, level, axis=0) * np.sin(roll)
    size = random.uniform(0.7, 1.3, len(bearing))
    return [(size * radius * axis).T for radius, axis in zip(radii, (along, across), strict=True)]


@kernel
def _cast(centres: np.ndarray, along: np.ndarray, across: np.ndarray, lean: complex) -> tuple:
    """The height and number of the highest leaf on rays that move by `lean` for each unit of height."""
    top, hit = np.zeros((RAYS, RAYS), np.float32), np.full((RAYS, RAYS), -1, np.int32)
    for leaf in range(len(centres)):
        c, a, b = centres[leaf], along[leaf], across[leaf]
        middle = complex(c[0], c[1]) - lean * c[2]
        u, v = complex(a[0], a[1]) - lean * a[2], complex(b[0], b[1]) - lean * b[2]
        area, wide, tall = (u.conjugate() * v).imag, np.hypot(u.real, v.real), np.hypot(u.imag, v.imag)
        for y in range(int(np.ceil(middle.imag - tall)), int(np.floor(middle.imag + tall)) + 1):
            for x in range(int(np.ceil(middle.real - wide)), int(np.floor(middle.real + wide)) + 1):
                off = (complex(x, y) - middle).conjugate()
                s, t = (off * v).imag / area, -(off * u).imag / area
                height = max(c[2] + s * a[2] + t * b[2], 0.1)
                if s * s + t * t < 1 and height > top[y % RAYS, x % RAYS]:
                    top[y % RAYS, x % RAYS], hit[y % RAYS, x % RAYS] = height, leaf
    return top, hit


def _sunlit(
    top: np.ndarray, leaf: np.ndarray, highest: np.ndarray, first: np.ndarray, sun: complex
) -> np.ndarray:
    """Whether the sun's ray to each visible spot meets no other leaf first."""
    y, x = np.ogrid[:RAYS, :RAYS]
    beam = tuple(np.rint(at - lean * top).astype(int) % RAYS for at, lean in ((y, sun.imag), (x, sun.real)))
    return (first[beam] == leaf) | (highest[beam] <= top)


def _diffuse(
    centres: np.ndarray, area: float, top: np.ndarray, on_leaf: np.ndarray, sun: complex, soil: float
) -> np.ndarray:
    """On each visible spot: the sky's light, and near infrared that leaves have scattered."""
    cells, step = RAYS // _CELL, centres[:, 2].max() * 1.001 / _LEVELS
    x, y, z = (centres // [_CELL, _CELL, step]).astype(int).T
    density = np.zeros((_LEVELS, cells, cells))
    np.add.at(density, (z, y % cells, x % cells), area / _CELL**2)
    # The ordinates stand for equal parts of the light on level ground.
    upright = np.sqrt((np.arange(_ORDINATES) + 0.5) / _ORDINATES)
    leans = np.sqrt(upright**-2 - 1) * np.exp(2.4j * np.arange(_ORDINATES))

    def along(leans: np.ndarray) -> Callable[[np.ndarray, np.ndarray, bool], np.ndarray]:
        stopped = 1 - np.exp(-_PROJECTION * np.multiply.outer(np.hypot(1, abs(leans)), density))
        return partial(_sweep, stopped, leans, step / _CELL)

    sweep, dark, open_sky = along(leans), np.zeros_like(density), np.ones((cells, cells))
    sky, beam = sweep(open_sky, dark, True), along(np.array([sun]))(open_sky, dark, True)
    down = up = np.zeros_like(sky)
    for _ in range(_BOUNCES):
        light = _PROJECTION * np.hypot(1, abs(sun)) * beam + down + up
        glow = _ALBEDO * (light[1:] + light[:-1]) / 4
        down = sweep(0 * open_sky, glow, True)
        up = sweep(soil * (beam[0] + down[0]), glow, False)
    # A leaf that shows from above is nearer the sky than most in its cell. It also lets light up from below.
    lights = np.array([sky, down + up * (np.arange(_LEVELS + 1) > 0)[:, None, None]], np.float32)
    lights = uniform_filter(lights.repeat(3, 2).repeat(3, 3), (0, 0, 3, 3), mode="wrap")
    fine = np.arange(RAYS) * 3 // _CELL
    return lights[:, np.minimum(top // step + on_leaf, _LEVELS).astype(int), fine[:, None], fine]


@kernel
def _sweep(
    stopped: np.ndarray, leans: np.ndarray, step: float, start: np.ndarray, glow: np.ndarray, down: bool
) -> np.ndarray:
    """The mean light of beams between the levels. Leaves replace the share `stopped` by their `glow`."""
    cells, light = len(start), np.zeros((_LEVELS + 1, *start.shape))
    for ordinate, lean in enumerate(leans):
        beams = np.empty_like(start)
        for turn in range(_LEVELS + 1):
            level = _LEVELS - turn if down else turn
            crossed = level if down else level - 1
            rows = (np.arange(cells) + round(lean.imag * step * level)) % cells
            columns = (np.arange(cells) + round(lean.real * step * level)) % cells
            for y, i in enumerate(rows):
                for x, j in enumerate(columns):
                    if turn:
                        beams[y, x] += stopped[ordinate, crossed, i, j] * (glow[crossed, i, j] - beams[y, x])
                    else:
                        beams[y, x] = start[i, j]
                    light[level, i, j] += beams[y, x]
    return light / len(leans)
