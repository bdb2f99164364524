"""What a sample of a colour mosaic says of its soil, its leaves, and how finely its pixels show them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from uavlai.methods.vegetation.patch import Patch
from uavlai.methods.vegetation.pixel_network import OWN, SMOOTH, WIDE, pixel_features
from uavlai.methods.vegetation.spread import spread

# Greenness has no unit: see pixel_network. After changing any of these, train the network again.
_SOIL_QUANTILE = 0.03  # Anything rarer and less green than this may be a marker, and weighs no more for it.
_SOIL_WIDTH = 0.1  # Greenness by which a pixel weighs e times less in the soil's colour.
_BRIGHTEST = 1 / 3  # The light of twice the mean brightness. Dark pixels have noisy colours, and weigh less.
_LEAST_CONTRAST = 0.04  # Greenness. It is added, so that the noise of bare soil is not blown up.
_QUANTILES = np.array([0, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99, 0.998])  # Of greenness: where classes start.
_STEPS, _STEPS_PER_CONTRAST = 8, 4  # Of the histogram of greenness.
_YELLOWEST_SOIL = 0.5  # ln(G / B) of dry straw. No soil has more, and none more green than red.


class Scene(NamedTuple):
    """A flight as its sample shows it. Only `soil` changes with the exposure or a colour cast.

    Attributes
    ----------
    soil
        The colour of the least green part of the sample. In a closed canopy that is leaves.
    contrast
        By how much the greenest pixels are greener than that.
    traits
        The colours of classes of greenness, the histogram of greenness, and the texture of soil and leaves.
    features
        Those of the sample's counted pixels, as (features, pixels).
    """

    soil: np.ndarray
    contrast: float
    traits: np.ndarray
    features: np.ndarray


def survey(patches: Sequence[Patch]) -> Scene:
    """Describe a flight from patches of it, which together have at least one counted pixel."""
    colours = np.concatenate([patch.colours for patch in patches]).clip(0)

    def mean_colour(weights: np.ndarray) -> np.ndarray:
        found = weights @ colours
        return np.maximum(found, 1e-3 * found.max() + np.float32(1e-9))

    # Against the mean colour the same pixels are the least green, whatever the cast.
    grey = mean_colour(_shares_of(np.ones(len(colours), np.float32)))
    green, _, light = np.hstack([pixel_features(patch, grey)[SMOOTH] for patch in patches])
    light = np.minimum(light, _BRIGHTEST)
    above = np.maximum(green - np.quantile(green, _SOIL_QUANTILE), 0)
    on_soil = _shares_of(np.exp(-above / _SOIL_WIDTH) * (1 + light) / (1 - light))
    soil = mean_colour(on_soil)

    features = np.hstack([pixel_features(patch, soil) for patch in patches])
    own, smooth, wide = features[OWN], features[SMOOTH], features[WIDE]
    on_leaves, on_canopy = (_shares_of(np.maximum(scale[0], 0) ** 2) for scale in (smooth, wide))
    contrast = float(on_leaves @ np.maximum(smooth[0], 0)) + _LEAST_CONTRAST
    units, places = np.array([[contrast], [contrast], [1]]), np.column_stack([on_leaves, on_canopy])
    steps = (own[0] / contrast * _STEPS_PER_CONTRAST + 1.5).clip(0, _STEPS - 1).astype(int)
    counts, changes = np.bincount(steps, minlength=_STEPS), np.vstack([own - smooth, smooth - wide])
    between = _shares_of(np.maximum(smooth[0] * (contrast - smooth[0]), 0))
    traits = [
        np.arcsinh(_by_greenness(smooth) / units),
        np.sqrt(counts / len(steps)),
        own @ places / units,
        *(spread(changes, weights) for weights in (on_soil, between, on_leaves)),
        np.bincount(steps, own[2], _STEPS) / (counts + 1),
    ]
    return Scene(soil, contrast, np.concatenate(traits, axis=None, dtype=np.float32), features)


def cast_needed(colours: np.ndarray) -> np.ndarray:
    """By how much colours along the last axis are too green or too yellow for soil, as a logarithm."""
    red, green, blue = np.log(colours).T
    return np.maximum(green - red, green - blue - _YELLOWEST_SOIL)


def _shares_of(weights: np.ndarray) -> np.ndarray:
    weights = weights + np.float32(1e-9)
    return weights / weights.sum()


def _by_greenness(values: np.ndarray) -> np.ndarray:
    """The means of (3, pixels) in the classes of _QUANTILES of the first row."""
    count = values.shape[1]
    starts = (_QUANTILES * count).astype(int)
    sums = np.add.reduceat(values.take(np.argsort(values[0]), axis=1), starts, axis=1)
    return sums / np.maximum(np.diff(starts, append=count), 1)
