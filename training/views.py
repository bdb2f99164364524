"""The training images: drawn crops, simulated trials and photographs, each through a random camera."""

import io
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

from training import colours
from training.canopies import DEEP_SHADE, SIDE, Picture, blotches, drawn_canopy
from training.colours import log_uniform, texture, to_levels, to_linear
from training.stands import RAYS, stands
from training.swards import swards
from uavlai.simulation import Field, optics, scene

_LARGEST = 112  # Pixels across a view.
_FACTORS = (1, 1, 1, 2, 2, 3, 4, 4, 6, 8, 12)  # Pixels of a picture across one of a view.
_COLOURINGS = 2  # Views of a traced crop at each pixel size.
_DEEPEST_TOE = 30  # Levels. The curve of sRGB takes off 14, and cameras add contrast to that.


class View(NamedTuple):
    """An 8-bit `image` as (rows, columns, 3), and each pixel's share of `leaf`."""

    image: np.ndarray
    leaf: np.ndarray


def read_photographs(folder: Path) -> list[View]:
    """From a folder that holds a folder of images and one of masks, in which plants are white."""
    masks = {path.stem: path for path in folder.glob("mask*/*")}
    return [
        View(
            np.array(Image.open(path).convert("RGB")),
            np.array(Image.open(masks[path.stem]).convert("L")) > 127,
        )
        for path in sorted(folder.glob("image*/*"))
    ]


def drawn_views(random: Generator, ground: View | None) -> Iterator[View]:
    """Of one drawn crop, which stands on this photograph if one is given."""
    picture = drawn_canopy(random, _square(random, ground) if ground else None)
    for factor in random.choice(_FACTORS, 5, replace=False):
        yield _photographed(random, picture, factor, plain=False)


def heaped_views(random: Generator, photograph: View) -> Iterator[View]:
    """Of a photograph's own plants, copied over each other until they make a denser crop."""
    light, leaf = _square(random, photograph)
    plants, outline = max(
        (_square(random, photograph) for _ in range(2)), key=lambda square: square.leaf.mean()
    )
    plants = (plants * np.exp(random.normal(0, 0.12, (3, 1, 1))) * log_uniform(random, 0.5, 1.5))[
        :, outline > 0
    ]
    rows, columns = np.nonzero(outline)
    layers, reach = log_uniform(random, 0.15, 2.5), SIDE // random.choice([1, 1, 6])
    copies, dimming = min(math.ceil(layers / (outline.mean() + 0.01)), 60), random.uniform(0, 0.9)
    height = np.zeros_like(leaf)
    for copy in range(copies):
        turned = (rows * random.choice([-1, 1]), columns) if reach < SIDE or copy % 2 else (columns, rows)
        place = (turned[0] + random.integers(SIDE)) % SIDE, (turned[1] + random.integers(reach)) % SIDE
        light[:, *place], leaf[place], height[place] = plants, 1, (copy + 1) / copies
    around = ndimage.uniform_filter(leaf, 25)
    lighting = np.exp(-dimming * layers**0.5 * around * (1 - height) * np.array([[[3]], [[2.4]], [[3.3]]]))
    picture = Picture(light * lighting.astype(np.float32), leaf * (lighting[1] > DEEP_SHADE))
    for factor in random.choice(_FACTORS, 4, replace=False):
        yield _photographed(random, picture, factor, plain=random.random() < 0.5)


def blotch_views(random: Generator, resampling: float = 0.15) -> Iterator[View]:
    """Of flat patches. `resampling` is the share of views whose pixels are means of stored levels."""
    picture = blotches(random, SIDE)
    for factor in random.choice(_FACTORS[2:], 3, replace=False):
        image, leaf = _photographed(random, picture, factor, plain=True, resampling=resampling)
        yield View(_compressed(random, image) if random.random() < 0.25 else image, leaf)


def painted_views(random: Generator) -> Iterator[View]:
    """Of blotches in which every pixel is wholly leaf or wholly ground."""
    light, leaf = blotches(random, _LARGEST * 2 // 3)
    levels = to_levels(light * log_uniform(random, 0.15, 1.5))
    yield View(_stored(levels + random.normal(0, 8 * random.random() ** 1.5, levels.shape)), leaf)


def shaded_views(random: Generator) -> Iterator[View]:
    """Of painted blotches with sharp, grey shadows across them."""
    light, leaf = blotches(random, _LARGEST * 2 // 3)
    shade = texture(random, len(leaf), 3, 4) > random.uniform(-0.7, 1.5)
    levels = to_levels(light) * np.where(shade, random.uniform(0.25, 0.7), 1)
    yield View(_stored(levels + random.normal(0, 5 * random.random(), levels.shape)), leaf)


def straw_views(random: Generator) -> Iterator[View]:
    """Of painted blotches with yellow straw on their ground."""
    for image, leaf in painted_views(random):
        straw = (texture(random, len(leaf), 1, 4) > random.uniform(0.5, 1.5)) & (leaf == 0)
        tint = colours.colour(random.uniform(150, 220), random.uniform(0.04, 0.2), random.uniform(0.35, 0.55))
        image[straw] = _stored(to_levels(tint)[:, None, None] + random.normal(0, 3, (3, *leaf.shape)))[straw]
        yield View(image, leaf)


def dull_plot_views(random: Generator) -> Iterator[View]:
    """Of painted blotches on bright soil, among which one plot is pale, dull or dark."""
    side = _LARGEST * 2 // 3
    leaf = texture(random, side, 2, 4) < random.uniform(-1, 1)
    odd = colours.pale_leaf_colour(random) if random.random() < 0.7 else colours.leaf_colour(random)
    odd = odd * log_uniform(random, 0.4, 1)
    plants = np.where(
        np.arange(side) < side * random.uniform(0.1, 0.4), odd[:, None], colours.leaf_colour(random)[:, None]
    )
    soil = max((colours.soil_colour(random) for _ in range(3)), key=np.sum)
    levels = to_levels(np.where(leaf, plants[:, None], soil[:, None, None]))
    noise = random.normal(0, 8 * random.random() ** 1.5, levels.shape)
    yield View(_stored(levels + noise), leaf.astype(np.float32))


def photograph_views(random: Generator, photograph: View) -> Iterator[View]:
    """A part of it, often in other pixels, and with other colours and shadows."""
    factor, zoom = random.choice((1, 1, 1, *_FACTORS)), 1 + (random.random() < 0.15)
    image, leaf = _cut(random, photograph, factor * random.integers(_LARGEST, 3 * _LARGEST) // zoom)
    levels = image.transpose(2, 0, 1).astype(np.float32)
    if zoom > 1 and factor == 1:
        levels, leaf = (part.repeat(zoom, -1).repeat(zoom, -2) for part in (levels, leaf))
        levels = ndimage.gaussian_filter(levels, 0.8, axes=(1, 2))
    if factor > 1 and random.random() < 0.4:
        levels = to_levels(shrunk(to_linear(levels), factor))
    else:
        levels = shrunk(levels, factor)
    if random.random() < 0.2:
        levels = to_levels(_shadowed(random, to_linear(levels)))
    if random.random() < 0.25:
        levels = ndimage.gaussian_filter(levels, random.uniform(0.4, 1.1), axes=(1, 2))
    image = _stored(levels) if random.random() < 0.3 else _developed(random, levels, random.random() < 0.3)
    yield View(image, shrunk(leaf.astype(np.float32), factor))


def trial_views(random: Generator, brightest: float = 0.4) -> Iterator[View]:
    """Of a trial from uavlai's simulator, whose leaves have their own optics and true shadows.

    `brightest` is the highest reflectance of its soil at 800 nm.
    """
    pixel, top = log_uniform(random, 0.008, 0.13), random.uniform(0.3, 10)
    lowest = top * random.choice([0, 0.1, 0.4, 0.8])
    field = Field(
        plots=4,
        columns=2,
        rows=int(random.integers(2, 4)),
        row_spacing=random.uniform(0.4, 1),
        plot_length=float(np.clip(45 * pixel, 1, 4)),
        gap_rows=int(random.random() < 0.6),
        alley=random.uniform(0.2, 1),
        angle=random.uniform(0, 90),
        ridge=random.uniform(0, 0.22),
        residue=random.uniform(0, 0.6) * (random.random() < 0.35),
        lai=(lowest, top) if random.random() < 0.9 else 0,
        height=(random.uniform(0.1, 0.4) + 0.06 * lowest, 0.3 + 0.1 * top),
        chlorophyll=(random.uniform(8, 40), random.uniform(40, 65)),
        seed=int(random.integers(1000, 2**30)),
    )
    side = min(round(2 * max(field.half_size) * random.uniform(0.7, 1.2) / pixel), 160)
    east, north = random.normal(0, 0.25 * max(field.half_size) * (side == 160), 2)
    patch = scene.Patch(east - side * pixel / 2, north + side * pixel / 2, pixel, side, side)
    material, light = scene.appearance(field, patch)
    leaf = material[: len(optics.CHLOROPHYLL_STEPS)].sum(axis=0)
    nm = np.arange(400.0, 700, 5)
    response = optics.camera_response(nm)
    lighting = np.tensordot((optics.lights(nm) @ response).T, light, 1)
    for _ in range(2):  # As `write_rgb` records it.
        linear = (
            np.tensordot((optics.materials(nm, random.uniform(0.07, brightest)) @ response).T, material, 1)
            * lighting
        )
        for axis in (1, 2):
            linear = ndimage.convolve1d(linear, [0.2, 0.6, 0.2], axis)
        yield View(
            _stored(269 * (2.2 * linear) ** (1 / 2.4) - 14 + random.uniform(-2.5, 2.5, linear.shape)), leaf
        )
    for _ in range(3 if lowest > 2 else 1):  # Real crops have other colours, and deeper shadows.
        crop = colours.leaf_colour(random) * np.exp(
            random.normal(0, 0.15, (len(optics.CHLOROPHYLL_STEPS), 3))
        )
        soil = colours.soil_colour(random) * random.uniform(1, 1.8)
        tints = np.vstack([crop * random.uniform(0.4, 1.1), soil, 0.6 * soil, colours.straw_colour(random)])
        shading = lighting * lighting.mean(axis=0) ** random.uniform(0, 1.2)
        picture = Picture(np.tensordot(tints.T, material, 1) * shading, leaf)
        yield _photographed(random, picture, random.integers(1, 3), plain=False)


def stand_views(random: Generator, narrow: bool = False, dense: bool = False) -> Iterator[View]:
    """Of plots of single leaves, whose crowns have fine gaps with shaded soil in them.

    A `dense` crop is dark beside its soil, and the camera turns the shade among its leaves nearly black.
    """
    ray = log_uniform(random, 0.003, 0.011)
    plots = stands(random, ray, 2, narrow, dense)
    numbers, lights = (np.concatenate(part, axis=-1) for part in zip(*plots, strict=True))
    leaf = numbers >= 0
    tones = random.normal(0, random.uniform(0, 0.2), (1, numbers.max() + 2))
    tones = np.float32(np.exp(tones + random.normal(0, random.uniform(0, 0.08), (3, tones.shape[1]))))
    # How far each leaf has turned to a second colour, if the crop has one. Plots differ in that.
    turned = random.uniform(-1, 1, tones.shape[1])[numbers] + random.uniform(-0.8, 1.2, 2).repeat(RAYS)
    grain = np.tile(random.uniform(0, 0.25) * texture(random, RAYS, 0, 4), 2)
    foliage = (leaf * tones[:, numbers])[:, None] * lights * (random.uniform(0.3, 0.9) if dense else 1)
    fine = foliage, foliage * np.float32(turned.clip(0, 1)), ~leaf * np.exp(grain) * lights, np.float32(leaf)
    for factor in random.choice((2, 3, 4, 6, 8, 12), 5, replace=False):
        coarser = 1 + (factor > 3 and random.random() < 0.25)  # By a program, after the camera.
        *planes, share = (shrunk(part, factor // coarser) for part in fine)
        for _ in range(_COLOURINGS):
            # Both plots are seen whole, though a view is square.
            picture = Picture(np.tile(_coloured(random, *planes), (2, 1)), np.tile(share, (2, 1)))
            toe = max(random.uniform(-0.5, 1) + dense, 0) * _DEEPEST_TOE
            yield _photographed(random, picture, coarser, random.random() < 0.6, resampling=1, toe=toe)


def sward_views(random: Generator) -> Iterator[View]:
    """Of four plots whose leaves are far finer than the pixels."""
    side = random.integers(16, 48)
    leaf, on_leaves, on_soil = (
        np.block([[a, b], [c, d]]) for a, b, c, d in zip(*swards(random, side, 4), strict=True)
    )
    foliage = np.array([leaf * on_leaves] * 3)
    soil = (1 - leaf) * on_soil * np.exp(random.uniform(0, 0.15) * texture(random, 2 * side, 0, 4))
    picture = Picture(np.float32(_coloured(random, foliage, 0 * foliage, soil)), np.float32(leaf))
    yield _photographed(random, picture, 1, plain=random.random() < 0.7)


def _coloured(random: Generator, foliage: np.ndarray, turned: np.ndarray, soil: np.ndarray) -> np.ndarray:
    """From how much of each of a Stand's lights falls on leaves, by channel, and on the soil."""
    crop = second = colours.leaf_colour(random)
    if random.random() < 0.3:
        second = random.choice([colours.leaf_colour, colours.pale_leaf_colour, colours.yellow_leaf_colour])(
            random
        )
    sky = colours.skylight(random).ravel() ** 0.8
    among = crop / crop[1] * random.uniform(0.05, 0.3)  # Beside the near infrared that leaves scatter.
    spectra = np.float32([1 - sky, sky, among])
    light = np.einsum("lc,clyx->cyx", spectra * crop, foliage)
    light += np.einsum("lc,clyx->cyx", spectra * (second - crop), turned)
    return light + np.tensordot((spectra * colours.soil_colour(random)).T, soil, 1)


def _square(random: Generator, photograph: View) -> Picture:
    image, leaf = _cut(random, photograph, SIDE)
    grown = [(0, SIDE - size) for size in leaf.shape]
    light = to_linear(np.arange(256))[np.pad(image, [*grown, (0, 0)], "reflect").transpose(2, 0, 1)]
    return Picture(np.ascontiguousarray(light), np.pad(leaf, grown, "reflect").astype(np.float32))


def _cut(random: Generator, view: View, side: int) -> View:
    top, left = (random.integers(max(size - side, 0) + 1) for size in view.leaf.shape)
    return View(*(part[top : top + side, left : left + side] for part in view))


def shrunk(planes: np.ndarray, factor: int) -> np.ndarray:
    """The means of blocks, over the last two axes."""
    rows, columns = (size // factor * factor for size in planes.shape[-2:])
    planes = sum(planes[..., i:rows:factor, :] for i in range(factor))
    return sum(planes[..., i:columns:factor] for i in range(factor)) / np.float32(factor**2)


def _photographed(
    random: Generator, picture: Picture, factor: int, plain: bool, resampling: float = 0.35, toe: float = 0
) -> View:
    """Through a lens and a sensor. A `plain` camera adds only blur and noise, and sometimes not even blur.

    The `toe` of its tone curve takes up to so many levels off, which makes shade darker and more vivid.
    """
    side = min(_LARGEST * factor, len(picture.leaf))
    top, left = random.integers(len(picture.leaf) - side + 1, size=2)
    light, leaf = (part[..., top : top + side, left : left + side] for part in picture)
    leaf = shrunk(leaf, factor)
    # A camera mixes light. A program that makes a mosaic coarser mixes the stored levels.
    resampled = factor > 1 and random.random() < resampling
    light = shrunk(to_levels(light) if resampled else light, factor)
    if random.random() < (0.3 if resampled else 0.75 if plain else 0.95):
        blur = log_uniform(random, 0.4, 1.5 if factor < 3 and not plain else 0.7)
        light = ndimage.gaussian_filter(light, blur, axes=(1, 2))
    light = to_linear(light) if resampled else light
    if random.random() < 0.18:
        light = _shadowed(random, light)
    levels = np.hypot(to_levels(light * log_uniform(random, 0.6, 1.5)), toe) - toe
    if plain:
        return View(_stored(levels + random.normal(0, 9 * random.random() ** 2.5, levels.shape)), leaf)
    return View(_developed(random, levels, not resampled), leaf)


def _shadowed(random: Generator, light: np.ndarray) -> np.ndarray:
    """In patches, by a cloud or by something that stands beside the plants."""
    _, rows, columns = light.shape
    shade = texture(random, max(rows, columns), 3, 6)[:rows, :columns] + random.normal(0, 0.5)
    return light * (
        1 - (log_uniform(random, 1, 5) * shade).clip(0, 1) * (1 - colours.skylight(random) ** 0.75)
    )


def _developed(random: Generator, levels: np.ndarray, noisy: bool) -> np.ndarray:
    """With random colours and contrast, and perhaps noise, colour fringes, sharpening and JPEG."""
    grey = levels.mean(axis=0)
    middle, black = grey.mean() + 1, random.uniform(0, 0.2) * (random.random() < 0.4)
    # Cameras differ in how they render each hue, though all keep grey.
    rendering = log_uniform(random, 0.72, 1.3) * np.eye(3) + random.normal(0, 0.08, (3, 3))
    levels = grey + np.tensordot(rendering.astype(np.float32), levels - grey, 1)
    levels = middle * (np.maximum(levels / middle - black, 0) / (1 - black)) ** log_uniform(random, 0.8, 1.25)
    if noisy:
        noise = random.standard_normal(levels.shape, np.float32)
        if random.random() < 0.65:
            width = random.uniform(0.5, 1.3)
            noise += 5 * width * ndimage.gaussian_filter(noise, width, axes=(1, 2))
        # A sensor has fewer red and blue pixels than green ones, and its colour matrix sets them against it.
        noise[::2] *= random.uniform(1, 2)
        noise -= random.uniform(0, 0.6) * noise.mean(axis=0)
        levels += log_uniform(random, 1, 10) / noise.std() * noise
        if random.random() < 0.25:
            channel = random.integers(3)
            levels[channel] += random.uniform(0, 0.4) * (np.roll(levels[channel], 1, 0) - levels[channel])
        if random.random() < 0.3:
            levels += random.uniform(0, 1) * (grey - ndimage.uniform_filter(grey, 3))
    image = _stored(levels)
    return _compressed(random, image) if noisy and random.random() < 0.4 else image


def _compressed(random: Generator, image: np.ndarray) -> np.ndarray:
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=int(random.integers(70, 98)))
    return np.array(Image.open(file))


def _stored(levels: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(levels.transpose(1, 2, 0).clip(1, 255).round(), np.uint8)
