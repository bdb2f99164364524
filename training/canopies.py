"""Draw random crops from above, leaf by leaf: grasses and broad leaves, on many soils and in many lights."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from training import colours
from training.colours import log_uniform, texture
from uavlai.compiled import kernel

SIDE = 384  # Pixels.
_PLOTS = 4  # Side by side. They may differ in cover and colour.
DEEP_SHADE = 0.05  # Share of the light below which people who outline leaves no longer see one.
_OUTLINE = 0.2  # Pixels by which they draw outside a leaf's edge.


class Picture(NamedTuple):
    """Linear `light` as (3, rows, columns), and each pixel's share of `leaf`."""

    light: np.ndarray
    leaf: np.ndarray


class _Crop(NamedTuple):
    """Its leaves' size in pixels, their `layers` over the ground, and each plot's colour."""

    length: float
    width: float
    layers: float
    colours: np.ndarray
    sheen: float
    withering: float


def drawn_canopy(random: Generator, ground: Picture | None) -> Picture:
    """Plants on this ground, which may have plants of its own, or on a drawn one."""
    light, leaf = ground or Picture(_soil(random), np.zeros((SIDE, SIDE), np.float32))
    height = np.zeros((SIDE, SIDE), np.float32)
    if not ground:
        _paint(_litter(random), light, leaf, height)
    crop = _crop(random)
    if random.random() > 0.07:
        _paint(_plants(random, crop), light, leaf, height)
    light *= np.exp(random.uniform(0, 0.15) * texture(random, SIDE, 0, 3))
    lighting = _lighting(random, height, crop.width)
    leaf += _OUTLINE * (
        ndimage.maximum_filter(leaf, footprint=ndimage.generate_binary_structure(2, 1)) - leaf
    )
    return Picture(
        light * lighting, leaf * (lighting[1] > DEEP_SHADE * np.quantile(lighting[1, ::8, ::8], 0.9))
    )


def blotches(random: Generator, side: int) -> Picture:
    """Flat patches of leaf on flat soil, with none of the clues that the shapes of leaves give."""
    covers = (1.3 * np.where(random.random() < 0.7, random.random(), random.random(_PLOTS)) - 0.1).clip(0, 1)
    if random.random() < 0.2:
        covers *= log_uniform(random, 0.01, 0.2)
    relief = texture(random, side, 0, 4) if random.random() < 0.85 else random.standard_normal((side, side))
    edges = np.quantile(relief[::2, ::2], covers) + 9 * (covers == 1) - 9 * (covers == 0)
    plot = np.arange(side) * _PLOTS // side
    leaf = relief < edges[plot]
    plants = _crop_colours(random, covers.min() > 0.5, 0.35 if side == SIDE else 0.65)[plot].T[:, None]
    soil = colours.soil_colour(random)[:, None, None]
    if random.random() < 0.45:
        other = random.choice([colours.straw_colour, colours.soil_colour] * 2 + [colours.purple_colour])(
            random
        )
        soil = np.where(texture(random, side, 1, 6) > random.uniform(-0.3, 1.3), other[:, None, None], soil)
    rough = random.uniform(0, 0.3) * (random.random() < (0.75 if side == SIDE else 0.4))
    plants, soil = (part * np.exp(rough * texture(random, side, 1, 3)) for part in (plants, soil))
    light = np.where(leaf, plants, soil)
    if side == SIDE and random.random() < 0.5:  # Leaves shade the soil beside them, and some of each other.
        step = random.normal(0, log_uniform(random, 1, 6), 2)
        shaded = np.any([np.roll(leaf, (k * step).astype(int), (0, 1)) for k in range(1, 5)], axis=0)
        shaded &= ~leaf | (texture(random, side, 1, 3) > random.uniform(-0.3, 1.5))
        light *= np.where(shaded, colours.skylight(random) ** 0.7, 1)
    elif random.random() < 0.15:
        shaded = texture(random, side, 4, 5) > random.normal()
        light *= np.where(shaded, np.float32(random.uniform(0.08, 0.5)), 1)
    return Picture(light, leaf.astype(np.float32))


def _crop(random: Generator) -> _Crop:
    kind = random.random()
    if kind < 0.2:  # A young cereal: thin, pale and waxy blades, of which the winter has browned some.
        width, tint = log_uniform(random, 2.5, 9), np.tile(colours.pale_leaf_colour(random), (_PLOTS, 1))
        length, layers = width * random.uniform(8, 18), log_uniform(random, 0.03, 0.8)
        return _Crop(length, width, layers, tint, log_uniform(random, 0.01, 0.14), random.random())
    grass = kind < 0.55
    width = log_uniform(random, 2.2, 12) if grass else log_uniform(random, 3, 45)
    length = width * (random.uniform(6, 18) if grass else random.uniform(1.1, 3))
    layers = log_uniform(random, 0.02, 1) if random.random() < 0.35 else log_uniform(random, 0.4, 7)
    sheen, withering = log_uniform(random, 0.001, 0.05), random.random() ** 4
    return _Crop(length, width, layers, _crop_colours(random, layers > 1), sheen, withering)


def _crop_colours(random: Generator, dense: bool, varied: float = 0.35) -> np.ndarray:
    """Of each plot, with a chance of `varied` that they differ. A dense crop is seldom pale."""
    pale = random.random() < (0.03 if dense else 0.2)
    found = np.tile((colours.pale_leaf_colour if pale else colours.leaf_colour)(random), (_PLOTS, 1))
    if random.random() < varied:
        other = random.choice([colours.leaf_colour, colours.pale_leaf_colour, colours.yellow_leaf_colour])
        found[random.integers(_PLOTS, size=random.integers(1, 3))] = other(random)
    return found


def _soil(random: Generator) -> np.ndarray:
    soil = colours.soil_colour(random)[:, None, None]
    if random.random() < 0.35:  # Damp patches, or a second soil.
        second = soil**1.15 * 0.6 if random.random() < 0.45 else colours.soil_colour(random)[:, None, None]
        soil = soil + (second - soil) * (2 * texture(random, SIDE, 4, 6) - random.random()).clip(0, 1)
    grain = sum(log_uniform(random, 0.03, 0.3) * texture(random, SIDE, step, step + 1) for step in (0, 2, 4))
    tint = log_uniform(random, 0.005, 0.05) * np.array([texture(random, SIDE, 1, 6) for _ in range(3)])
    warmth = random.uniform(-0.06, 0.15) * np.array([[[-1]], [[0]], [[1]]], np.float32)  # Of the hollows.
    soil = soil * np.exp(grain * (1 + warmth) + tint)
    if random.random() < 0.4:  # The shadows of clods.
        shade = (2 * (texture(random, SIDE, 1, 3) - random.uniform(0.2, 1.6))).clip(0, 1)
        soil *= 1 - shade * (1 - colours.skylight(random))
    return soil.astype(np.float32)


def _strokes(
    random: Generator,
    start: np.ndarray,
    size: tuple[np.ndarray | float, np.ndarray | float, np.ndarray | float],
    base: np.ndarray,
    tip: np.ndarray,
    sheen: float = 0,
    leaf: float | np.ndarray = 0,
) -> np.ndarray:
    """Rows for `_paint`, from (n, 2) starts, the length, width and height in pixels, and two colours."""
    count = len(start)
    length, width, height = (part * random.uniform(0.5, 1.3, count) for part in size)
    tone = np.exp(random.normal(0, random.uniform(0.1, 0.4), (count, 1)))
    tone = tone * np.exp(random.normal(0, random.uniform(0.02, 0.1), (count, 3)))
    heading, bend, phase = (
        random.uniform(0, 7, count),
        random.normal(0, 0.5, count),
        random.uniform(0, 7, count),
    )
    curl, shine = (
        random.uniform(-1, 1, count) * random.uniform(0.2, 0.8),
        sheen * random.exponential(1, count),
    )
    shape = [heading, bend, length, width, height, phase, curl, shine, np.broadcast_to(leaf, count)]
    return np.column_stack([start, *shape, base * tone, tip * tone]).astype(np.float32)


def _litter(random: Generator) -> np.ndarray:
    """Stones, straw, and the odd marker."""
    stone = colours.colour(random.uniform(100, 215), random.uniform(-0.02, 0.14), random.uniform(-0.04, 0.2))
    straw, marker = (
        colours.straw_colour(random),
        colours.to_linear([(240,) * 3, (230, 90, 40), (50, 80, 190)]),
    )
    pebble, stalk = log_uniform(random, 3, 20), log_uniform(random, 1.2, 6)
    parts = []
    for chance, most_cover, size, tint in (
        (0.45, 0.2, (1.4 * pebble, pebble, 0.3 * pebble), stone),
        (0.35, 0.7, (14 * stalk, stalk, stalk), straw),
        (0.1, 0.04, (45, 30, 3), marker[random.integers(3)]),
    ):
        count = (
            (random.random() < chance)
            * most_cover
            * random.random() ** 2
            * SIDE**2
            / (0.5 * size[0] * size[1])
        )
        parts.append(_strokes(random, random.uniform(0, SIDE, (round(count), 2)), size, tint, tint))
    return np.vstack(parts)


def _plants(random: Generator, crop: _Crop) -> np.ndarray:
    (length, width, layers, *_), each = crop, random.integers(3, 14)
    count = math.ceil(layers * (SIDE + length) ** 2 / (0.55 * length * width) / each)
    plants = random.uniform(-length / 2, SIDE + length / 2, (count, 2))
    if random.random() < (0.65 if layers < 3 else 0.35):  # In rows.
        spacing, axis = random.uniform(50, 190), random.integers(2)
        plants[:, axis] = (
            plants[:, axis] // spacing + random.normal(0.5, random.uniform(0.02, 0.2), count)
        ) * spacing
    plot = (plants[:, 0] * _PLOTS // SIDE).clip(0, _PLOTS - 1).astype(int)
    stand = np.ones(_PLOTS) if random.random() < 0.5 else random.uniform(-0.3, 1.3, _PLOTS).clip(0, 1) ** 2
    kept = random.random(count) < stand[plot]
    if random.random() < 0.3:  # An alley, whose soil is in full light.
        kept &= abs(plants[:, 1] - random.uniform(0, SIDE)) > random.uniform(20, 50) + length / 2
    plants, plot = plants[kept].repeat(each, axis=0), plot[kept].repeat(each)
    tints, green = crop.colours.copy(), np.ones(_PLOTS)
    if random.random() < 0.04:
        tints[0], green[0] = colours.purple_colour(random), 0
    # Leaves of one crop range from dull to vivid.
    vividness = np.exp(random.normal(0, random.uniform(0.05, 0.45), (len(plot), 1))).clip(0.4, 1.8)
    base = tints[plot, 1:2] * (tints[plot] / tints[plot, 1:2]) ** vividness
    # Leaves wither from their tips, and a few wholly. They stay part of a green plant.
    dead = colours.straw_colour(random) if random.random() < 0.7 else colours.yellow_leaf_colour(random)
    age = random.random((len(plot), 1))
    tip = np.where(age < 0.8 * crop.withering, dead * base[:, 1:2] / dead[1] * random.uniform(0.8, 2), base)
    base = np.where(age < 0.25 * crop.withering, tip, base)
    start = plants + random.normal(0, length * random.uniform(0.03, 0.4), plants.shape)
    size = (
        length,
        width,
        min(length, 60) * log_uniform(random, 0.2, 2) * (1 + min(layers, 3) * (length < 4 * width)),
    )
    return _strokes(random, start, size, base, tip, crop.sheen, green[plot])


def _lighting(random: Generator, height: np.ndarray, width: float) -> np.ndarray:
    """Low places among leaves get less light and greener light, and in the sun they may lie in shadow."""
    around = ndimage.uniform_filter(height, round(6 * width + 6))
    depth = (around - height) / (np.float32(0.5) * height.max() + 1) + 0.5 * around / (height.max() + 1)
    depth = (depth * (1 - height / (height.max() + 1)) ** 0.5).clip(0, 1.5)
    green = random.uniform(0.05, 0.35)
    loss = max(random.uniform(-0.6, 3.8), 0.2) * np.array([1, 1 - green, 1 + green], np.float32)
    light = np.exp(-loss[:, None, None] * depth)
    if random.random() < 0.55:
        bearing, slant = random.uniform(0, 7), random.uniform(0.4, 1.8)
        thickness = random.choice([2, 4, 12])  # Leaves below the one that is seen cast shadows too.
        shade = _shadows(height, slant * math.cos(bearing), slant * math.sin(bearing), thickness)
        shade = ndimage.uniform_filter(shade, random.choice([1, 3]))
        light = light**0.3 * (1 - shade) + light * shade * colours.skylight(random) ** 0.8
    return light


@kernel(fastmath=True)
def _paint(strokes: np.ndarray, light: np.ndarray, leaf: np.ndarray, top: np.ndarray) -> None:
    """Each stroke is a bent blade that rises from its start, and hides what is lower."""
    for stroke in strokes:
        x, y, heading, bend, length, width, height, phase, curl, shine, is_leaf = stroke[:11]
        steps = int(1.6 * length) + 2
        for step in range(steps):
            along = (step + 0.5) / steps
            dx, dy = math.cos(heading + bend * along), math.sin(heading + bend * along)
            x, y = x + dx * length / steps, y + dy * length / steps
            half, z = width * (along * (1 - along)) ** 0.4 * 0.87, height * (0.4 + 0.6 * along)
            wave, withered = math.sin(phase + 4 * along), min(max(3 * along - 1.4, 0), 1)
            ribs = int(3.2 * half) + 1
            for rib in range(ribs):
                across = (2 * rib + 1) / ribs - 1
                row, column = math.floor(y + dx * half * across), math.floor(x - dy * half * across)
                if 0 <= row < SIDE and 0 <= column < SIDE and z > top[row, column]:
                    top[row, column], leaf[row, column] = z, is_leaf
                    facing = 0.5 * wave + 0.5 * across
                    for c in range(3):
                        own = stroke[11 + c] + withered * (stroke[14 + c] - stroke[11 + c])
                        light[c, row, column] = own * (1 + curl * facing) + shine * (1 + facing) ** 2 * (
                            0.4 + 0.05 * c
                        )


@kernel(fastmath=True)
def _shadows(height: np.ndarray, dx: float, dy: float, thickness: int) -> np.ndarray:
    """1 where a ray towards the sun, moving dx and dy per pixel of height, passes just under a leaf.

    That is by at most `thickness` twelfths of the crop's height.
    """
    shade, step = np.zeros_like(height), height.max() / 12 + 0.1
    for k in range(1, 13):
        down, right = round(k * step * dy), round(k * step * dx)
        for row in range(max(-down, 0), min(SIDE - down, SIDE)):
            for column in range(max(-right, 0), min(SIDE - right, SIDE)):
                if 0 < height[row + down, column + right] - height[row, column] - k * step < thickness * step:
                    shade[row, column] = 1
    return shade
