"""Which pixels of a cube are plant, and each one's share of leaf.

Linear unmixing takes shaded soil for leaf, since light that has been among leaves is rich in near infrared,
and it needs pure pixels. A network of two small layers corrects its share from the pixel's features. Its
weights are put out by another, which looks at the scene's traits once. training/cube_cover.py trains them.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.vegetation.cube_features import (
    FAST,
    HIGHEST_WAY,
    INPUTS,
    LIGHT,
    OF_FILLED,
    OF_HIGHEST,
    PLANE,
    PLANES,
    TILE_COLUMNS,
    TILE_ROWS,
    UNMIXED,
    describe_tile,
)
from uavlai.methods.vegetation.cube_scene import Scene
from uavlai.methods.vegetation.dense_layer import dense_layer
from uavlai.methods.vegetation.doubt import GROUND, KINDS, NEW_SCENES
from uavlai.methods.vegetation.leaf_network import trained_network
from uavlai.methods.vegetation.patch import REACH

WEIGHTS = Path(__file__).with_name("cube_cover.npz")
_FIRST, _SECOND = 16, 8  # Units in the two layers.
LAYERS = (_FIRST, INPUTS + 1), (_SECOND, _FIRST + 1), (1, _SECOND + 1)  # By unit: weights, then a bias.
_SHARES = _FIRST + _SECOND  # The plane after those of the units.
_VECTOR = 8  # Pixels in a vector instruction.
NDVI_GUARD = 0.3  # Above that of common soils, sand and straw, and below that of living leaves.
_SOIL_MARGIN = 0.07  # The NDVI by which the guard stays above a soil that comes near it.
_FAINTEST_NDVI = 0.02  # Above the soil and its scatter: the least that is a sign of leaves.
_SUNLIT_LEAF_NIR = 0.45  # Reflectance at 800 nm that some leaf of a well-lit, calibrated canopy reaches.
_SOME_LEAF = 0.15  # A pixel that passes only because a threshold followed the scene must hold this share.
# The soil's NDVI says whether ground is in doubt.
_DOUBT_FACTORS = np.where(np.array(KINDS) == GROUND, 0, NEW_SCENES)
# Reflectance that stands for exactly a threshold must pass, however it was rounded when stored.
_ROUNDING = 1e-6
_ZERO, _ONE, _TINY = np.float32(0), np.float32(1), np.float32(1e-9)


class CubeRule(NamedTuple):
    """How one flight's pixels are judged, as plain numbers.

    A plant pixel has at least this `ndvi`, and in full light this `nir`. With `whole_pixels` it counts whole.
    With `own_thresholds`, which the user set, other pixels hold no leaf. `mixture` and `traits` are the
    Scene's, and `faintest` is its `faintest_way`.
    """

    ndvi: float
    nir: float
    whole_pixels: bool
    own_thresholds: bool
    mixture: Sequence[float]
    faintest: float
    traits: Sequence[float]


def ndvi_guard(scene: Scene) -> float:
    """The least NDVI of a plant pixel on this soil."""
    return max(NDVI_GUARD, round(scene.mixture.soil + _SOIL_MARGIN, 3))


def faintest_way(scene: Scene) -> float:
    """Shares fade in as the highest way nearby rises from this to twice this, so that bare soil has none."""
    return (_FAINTEST_NDVI + scene.scatter) / (scene.mixture.leaf - scene.mixture.soil)


def passes(image: np.ndarray, least_nir: float, least_ndvi: float | None) -> np.ndarray:
    """Which pixels of (rows, columns, red and NIR first) reach fixed thresholds."""
    red, nir = image[..., 0], image[..., 1]
    bright = nir >= least_nir - _ROUNDING
    return bright if least_ndvi is None else bright & (nir - red >= (least_ndvi - _ROUNDING) * (nir + red))


def weights_and_doubts(traits: Sequence[float]) -> list[np.ndarray]:
    """For a scene with these traits: the weights of the LAYERS in turn, and the doubts of its cover."""
    outputs = trained_network(WEIGHTS.name).activations(np.array([traits]))[-1][0]
    return [outputs[: -len(KINDS)], np.exp(outputs[-len(KINDS) :]) * _DOUBT_FACTORS]


def leaf_finder(rule: CubeRule) -> Callable[..., tuple[np.ndarray, np.ndarray]]:
    """`find(image, valid, counted)` gives the plant pixels and the shares of leaf, of the counted pixels."""
    terms = np.array([rule.ndvi - _ROUNDING, rule.nir, rule.faintest], np.float32)
    # Soil that is as green as the usual guard passes it by chance, however bright.
    trusted = rule.own_thresholds or rule.ndvi <= NDVI_GUARD
    switches = rule.whole_pixels, rule.own_thresholds, trusted
    constants = np.array(rule.mixture, np.float32), terms, switches, weights_and_doubts(rule.traits)[0]

    def find(image: np.ndarray, valid: np.ndarray, counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found = np.zeros(counted.shape, bool), np.zeros(counted.shape, np.float32)
        scratch = np.zeros(PLANES * PLANE, np.float32), np.zeros((_SHARES + 1) * PLANE, np.float32)
        _find(constants, image.reshape(len(image), -1), valid, counted, scratch, found)
        return found

    return find


@kernel(fastmath=FAST)
def _find(
    constants: Any, image: np.ndarray, valid: np.ndarray, counted: np.ndarray, scratch: Any, found: Any
) -> None:
    mixture, (least_ndvi, least_nir, faintest), (whole_pixels, own_thresholds, trusted), weights = constants
    (plant, shares), (planes, units), across = found, scratch, -(-valid.shape[1] // TILE_COLUMNS)
    # From the light of a leaf to its near infrared, as a share of that in full light.
    to_full_light = np.float32((1 + mixture[1]) / 2 / _SUNLIT_LEAF_NIR)
    for tile in range(-(-len(valid) // TILE_ROWS) * across):
        top, left = tile // across * TILE_ROWS, tile % across * TILE_COLUMNS
        if not _any_counted(counted, top, top + TILE_ROWS, left):
            continue
        height, width = describe_tile(image, valid, top, left, mixture, planes)
        for row in range(top, top + height):
            features = planes[(row - top + REACH) * (width + 2 * REACH) + REACH :]
            line, wanted = image[row, 3 * left :], counted[row, left:]
            if not whole_pixels and _any_counted(counted, row, row + 1, left):
                _correct(features, width, faintest, weights, units)
            of_around = features[(OF_FILLED if whole_pixels else OF_HIGHEST) * PLANE :]
            is_plant, share = plant[row, left:], shares[row, left:]
            for col in range(width):
                red, nir = line[3 * col], line[3 * col + 1]
                light = min(features[LIGHT * PLANE + col] / (of_around[col] + _TINY) * to_full_light, _ONE)
                leaf = _ONE if whole_pixels else units[_SHARES * PLANE + col]
                bright = nir + np.float32(_ROUNDING)
                sure = (leaf > np.float32(_SOME_LEAF)) | (trusted & (bright >= least_nir))
                passed = (nir - red >= least_ndvi * (nir + red)) & (bright >= least_nir * light) & sure
                is_plant[col] = passed & wanted[col]
                share[col] = leaf if wanted[col] & (passed | (not (whole_pixels | own_thresholds))) else _ZERO


@kernel(inline="always")
def _any_counted(counted: np.ndarray, top: int, bottom: int, left: int) -> bool:
    """In these rows of a tile. An array's own `any` would make Numba import SciPy in every run."""
    for row in range(top, min(bottom, len(counted))):
        for col in range(left, min(left + TILE_COLUMNS, counted.shape[1])):
            if counted[row, col]:
                return True
    return False


@kernel(fastmath=FAST)
def _correct(
    features: np.ndarray, count: int, faintest: float, weights: np.ndarray, units: np.ndarray
) -> None:
    """Put the shares of a run of pixels after the units. Each feature or unit is a PLANE further on."""
    # Whole vectors are quicker than a remainder, and the planes have room for them.
    count = (count + _VECTOR - 1) // _VECTOR * _VECTOR
    second, last = units[_FIRST * PLANE :], weights[-_SECOND - 1 :]
    dense_layer(weights, INPUTS, features, PLANE, count, _FIRST, units)
    dense_layer(weights[_FIRST * (INPUTS + 1) :], _FIRST, units, PLANE, count, _SECOND, second)
    for i in range(count):
        share = features[UNMIXED * PLANE + i] + last[_SECOND]
        for unit in range(_SECOND):
            share += last[unit] * second[unit * PLANE + i]
        fade = min(max(features[HIGHEST_WAY * PLANE + i] / faintest - _ONE, _ZERO), _ONE)
        second[_SECOND * PLANE + i] = min(max(share, _ZERO), _ONE) * fade
