"""What a pixel of red, near infrared and green and its neighbours show of leaf, soil and shade.

A pixel's NDVI lies a share `way` of the way from the soil's to the leaves'. If it is a linear mixture of the
two (Adams et al. 1986), and the leaves' red plus near infrared is `brightness` times the soil's,

    unmixed = way / (way + brightness (1 - way));    light = (R + N) (way + brightness (1 - way)),

where `light` is the R + N that a pure leaf would have in its place. Light enters the features only against
that of the neighbours, so neither the scale of a cube nor the wide shadow of a cloud changes them.

Its hue, G / (G + R), likewise lies some way from the soil's to the leaves'. That tells a pale leaf from a
mixture, and a leaf from shaded soil, which gets much near infrared from the leaves but little green.

Images are worked in tiles that fit the processor's cache. A tile is one flat array with a margin all round,
so every filter is a plain loop over shifted copies of it. What wraps around spoils only the margin.
"""

from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.vegetation.patch import REACH, Patch

# The planes of the features. The way of the pixel, its means over 3 x 3 and 9 x 9 pixels, the highest and
# lowest 3 x 3 mean within 7 x 7, and the unmixed share:
WAY, NEAR_WAY, WIDE_WAY, HIGHEST_WAY, LOWEST_WAY, UNMIXED = range(6)
GREEN, NEAR_GREEN = 6, 7  # The way of its hue, and the mean of that over 3 x 3 pixels.
# The pixel's light over that with shadows under 5 pixels wide filled in, and that with glints as narrow
# removed over the pixel's. Neither looks across the edge of a cloud's shadow.
OF_FILLED, OVER_DIMMED = 8, 9
INPUTS = 10  # So many of the features give the share of leaf. The others would let a cloud's edge change it.
# The pixel's light as a share of its sum with the mean of 9 x 9 pixels, and of the highest light there:
OF_MEAN, OF_HIGHEST, FEATURES = range(10, 13)
LIGHT, _PRESENT, _NEAR_COUNT, _WIDE_COUNT, _SPARE, PLANES = range(FEATURES, FEATURES + 6)
TILE_ROWS, TILE_COLUMNS = 40, 120  # The planes then take 0.4 MB, which a core's own cache holds.
PLANE = (TILE_ROWS + 2 * REACH) * (TILE_COLUMNS + 2 * REACH) + 80  # Values from one plane to the next.
_ZERO, _ONE, _TINY, _NEVER = np.float32(0), np.float32(1), np.float32(1e-9), np.float32(-1e9)
_GREENEST = np.float32(2)  # A hue farther on the way than this is noise.
FAST = {"nnan", "ninf", "nsz", "contract"}

# Filters of 3 x 3 pixels, which one after another give the wider ones. Each row holds the kind, the plane
# that is read, the step between the pixels, and the plane that is written.
_SUM, _HIGHEST = range(2)
_FIRST_FILTERS = np.array(
    [
        (_SUM, _PRESENT, 1, _NEAR_COUNT),
        (_SUM, _NEAR_COUNT, 3, _WIDE_COUNT),
        (_SUM, WAY, 1, NEAR_WAY),
        (_SUM, NEAR_WAY, 3, WIDE_WAY),
        (_SUM, GREEN, 1, NEAR_GREEN),
        (_SUM, LIGHT, 1, OF_MEAN),
        (_SUM, OF_MEAN, 3, OF_MEAN),
        (_HIGHEST, LIGHT, 1, OF_FILLED),
        (_HIGHEST, OF_FILLED, 3, OF_HIGHEST),
        (_HIGHEST, OF_FILLED, 1, OF_FILLED),
        (_HIGHEST, OVER_DIMMED, 1, OVER_DIMMED),
        (_HIGHEST, OVER_DIMMED, 1, OVER_DIMMED),
    ]
)
_SECOND_FILTERS = np.array(
    [
        (_HIGHEST, plane, step, plane)
        for plane, second in ((HIGHEST_WAY, 2), (LOWEST_WAY, 2), (OF_FILLED, 1), (OVER_DIMMED, 1))
        for step in (1, second)
    ]
)


class Mixture(NamedTuple):
    """The NDVI of a flight's soil and of its leaves, the leaves' R + N over the soil's, and their hues."""

    soil: float
    leaf: float
    brightness: float
    soil_hue: float
    leaf_hue: float


def pixel_features(patches: Iterable[Patch], mixture: Mixture) -> np.ndarray:
    """The features of the counted pixels, as (features, pixels). They come tile by tile, and row by row."""
    planes, terms, features = np.zeros((PLANES, PLANE), np.float32), np.array(mixture, np.float32), []
    for image, valid, counted in patches:
        for top, left in product(range(0, len(valid), TILE_ROWS), range(0, valid.shape[1], TILE_COLUMNS)):
            rows, cols = np.nonzero(counted[top : top + TILE_ROWS, left : left + TILE_COLUMNS])
            _, width = describe_tile(image.reshape(len(image), -1), valid, top, left, terms, planes.ravel())
            places = (rows + REACH) * (width + 2 * REACH) + cols + REACH
            features.append(planes[:FEATURES].take(places, axis=1))
    return np.hstack(features)


@kernel(fastmath=FAST)
def describe_tile(
    image: np.ndarray, valid: np.ndarray, top: int, left: int, mixture: np.ndarray, p: np.ndarray
) -> tuple[int, int]:
    """Put the features of a tile of (rows, 3 x columns), with its margin, in the planes `p`.

    Returns the tile's rows and columns. Pixels without data are no neighbours.
    """
    bottom, right = min(top + TILE_ROWS, len(valid)), min(left + TILE_COLUMNS, valid.shape[1])
    width = right - left + 2 * REACH
    size = (bottom - top + 2 * REACH) * width
    for i in range(size):
        p[WAY * PLANE + i] = p[GREEN * PLANE + i] = p[LIGHT * PLANE + i] = p[_PRESENT * PLANE + i] = _ZERO
    soil, brightness, soil_hue = mixture[0], mixture[2], mixture[3]
    per_ndvi, per_hue = _ONE / (mixture[1] - soil), _ONE / (mixture[4] - soil_hue)
    first, last = max(left - REACH, 0), min(right + REACH, valid.shape[1])
    for row in range(max(top - REACH, 0), min(bottom + REACH, len(valid))):
        line, has_data = image[row, 3 * first :], valid[row, first:]
        out = p[(row - top + REACH) * width + first - left + REACH :]
        for i in range(last - first):
            red = max(line[3 * i], _TINY)
            nir = max(line[3 * i + 1], _TINY)
            green = max(line[3 * i + 2], _TINY)
            way, present = max(((nir - red) / (nir + red) - soil) * per_ndvi, -_ONE), np.float32(has_data[i])
            hue = min(max((green / (green + red) - soil_hue) * per_hue, -_ONE), _GREENEST)
            held = min(max(way, _ZERO), _ONE)
            weight = held + brightness * (_ONE - held)
            out[WAY * PLANE + i], out[UNMIXED * PLANE + i] = way * present, held / weight
            out[LIGHT * PLANE + i], out[_PRESENT * PLANE + i] = (nir + red) * weight * present, present
            out[GREEN * PLANE + i] = hue * present

    # The lowest is the highest of the negative.
    for i in range(size):
        p[OVER_DIMMED * PLANE + i] = -p[LIGHT * PLANE + i] if p[_PRESENT * PLANE + i] > 0 else _NEVER
    _filter(p, _FIRST_FILTERS, width, size)
    for i in range(size):
        each = _ONE / max(p[_NEAR_COUNT * PLANE + i], _ONE)
        near = p[NEAR_WAY * PLANE + i] * each
        p[NEAR_GREEN * PLANE + i] *= each
        absent = _ZERO if p[_PRESENT * PLANE + i] > 0 else _NEVER
        p[NEAR_WAY * PLANE + i] = near
        p[HIGHEST_WAY * PLANE + i], p[LOWEST_WAY * PLANE + i] = absent + near, absent - near
        p[OF_FILLED * PLANE + i] = absent - p[OF_FILLED * PLANE + i]
        p[OVER_DIMMED * PLANE + i] = absent - p[OVER_DIMMED * PLANE + i]
    _filter(p, _SECOND_FILTERS, width, size)
    for i in range(size):
        light, each = p[LIGHT * PLANE + i], _ONE / max(p[_WIDE_COUNT * PLANE + i], _ONE)
        p[WIDE_WAY * PLANE + i] *= each
        p[LOWEST_WAY * PLANE + i] = -p[LOWEST_WAY * PLANE + i]
        p[OF_MEAN * PLANE + i] = light / (light + p[OF_MEAN * PLANE + i] * each + _TINY)
        p[OF_HIGHEST * PLANE + i] = light / (p[OF_HIGHEST * PLANE + i] + _TINY)
        p[OF_FILLED * PLANE + i] = light / (abs(p[OF_FILLED * PLANE + i]) + _TINY)
        p[OVER_DIMMED * PLANE + i] = max(p[OVER_DIMMED * PLANE + i], _ZERO) / (light + _TINY)
    return bottom - top, right - left


@kernel(fastmath=FAST)
def _filter(planes: np.ndarray, filters: np.ndarray, width: int, size: int) -> None:
    """Each filter goes down the columns into the spare plane, and from there along the rows."""
    for turn in range(2 * len(filters)):
        own, along = turn // 2, turn % 2
        source, target = (_SPARE, filters[own, 3]) if along else (filters[own, 1], _SPARE)
        shift = filters[own, 2] * (1 if along else width)
        a, out = planes[source * PLANE :], planes[target * PLANE + shift :]
        b, c = a[shift:], a[2 * shift :]
        if filters[own, 0] == _SUM:
            for i in range(size - 2 * shift):
                out[i] = a[i] + b[i] + c[i]
        else:
            for i in range(size - 2 * shift):
                out[i] = max(max(a[i], b[i]), c[i])
