"""Views reduced to what the networks see: each scene's description, and some pixels of each of its strips."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from training.colours import to_linear
from training.views import View
from uavlai.methods.vegetation.colour_scene import survey
from uavlai.methods.vegetation.leaf_network import feature_scales
from uavlai.methods.vegetation.patch import Patch
from uavlai.methods.vegetation.pixel_network import GREENEST

STRIPS = 4  # They stand for plots, whose cover must each be right.
_PIXELS = 256  # Drawn from each strip.
_MOST_SURVEYED = 12_000  # Pixels.
_LINEAR = 0.06  # Share of views whose values follow the light, as in a mosaic made from raw files.
_PLAIN_SOIL = 0.2  # How often a pixel far from anything green is drawn, against one among leaves.


class Lessons(NamedTuple):
    """By scene: the fields of its Scene, its `cover`, and `pixels` as (strips, features + 2, pixels).

    After the features come the true share of leaf, and weights that add up to 1 in each strip.
    """

    soil: np.ndarray
    contrast: np.ndarray
    traits: np.ndarray
    cover: np.ndarray
    pixels: np.ndarray


def lessons_of(random: Generator, views: Iterable[View]) -> Lessons:
    return Lessons(
        *(np.array(field, np.float32) for field in zip(*(_lesson(random, v) for v in views), strict=True))
    )


def _lesson(random: Generator, view: View) -> tuple:
    step = view.leaf.size // _MOST_SURVEYED + 1
    counted = np.zeros(view.leaf.shape, bool)
    counted[::step] = True
    image = 255 * to_linear(view.image) if random.random() < _LINEAR else view.image.astype(np.float32)
    scene = survey([Patch(image, np.ones_like(counted), counted)])
    leaf = view.leaf[::step]
    rows = np.vstack([scene.features * feature_scales(scene.contrast)[:, None], leaf.ravel()])
    chance = _PLAIN_SOIL + np.maximum(rows[GREENEST].clip(0, 1), leaf.ravel() > 0)
    strips = []
    for strip in np.array_split(np.arange(leaf.size).reshape(leaf.shape), STRIPS, axis=1):
        ladder = np.cumsum(chance[strip], dtype=float)
        drawn = strip.ravel()[
            np.searchsorted(ladder, (np.arange(_PIXELS) + random.random(_PIXELS)) * ladder[-1] / _PIXELS)
        ]
        strips.append(np.vstack([rows[:, drawn], 1 / chance[drawn] / (1 / chance[drawn]).sum()]))
    return scene.soil, scene.contrast, scene.traits, leaf.mean(), np.array(strips, np.float32)
