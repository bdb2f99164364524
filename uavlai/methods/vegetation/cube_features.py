"""What a pixel of red and near infrared and its neighbours show of leaf, soil and shade.

A pixel's NDVI lies a share `way` of the way from the soil's to the leaves'. If it is a linear mixture of the
two (Adams et al. 1986), and the leaves' red plus near infrared is `brightness` times the soil's,

    unmixed = way / (way + brightness (1 - way));    light = (R + N) (way + brightness (1 - way)),

where `light` is the R + N that a pure leaf would have in its place. Light enters the features only against
that of the neighbours, so neither the scale of a cube nor the wide shadow of a cloud changes them.

Images are worked in tiles that fit the processor's cache. A tile is one flat array with a margin all round,
so every filter is a plain loop over shifted copies of it. What wraps around spoils only the margin.
"""

from typing import NamedTuple

import numpy as np

from uavlai.compiled import kernel

REACH = 4  # Pixels: how far away a pixel can change the features.
# The planes of the features. The way of the pixel, its means over 3 x 3 and 9 x 9 pixels, the highest and
# lowest 3 x 3 mean within 7 x 7, and the unmixed share:
WAY, NEAR_WAY, WIDE_WAY, HIGHEST_WAY, LOWEST_WAY, UNMIXED = range(6)
# The pixel's light as a share of its sum with the mean of 9 x 9 pixels, of the highest light there, and of
# the light with shadows under 5 pixels wide filled in:
OF_MEAN, OF_HIGHEST, OF_FILLED, FEATURES = range(6, 10)
LIGHT, _PRESENT, _NEAR_COUNT, _WIDE_COUNT, _SPARE, _PLANES = range(FEATURES, FEATURES + 6)
TILE_ROWS, TILE_COLUMNS = 40, 120  # The planes then take 0.4 MB, which a core's own cache holds.
PLANE = (TILE_ROWS + 2 * REACH) * (TILE_COLUMNS + 2 * REACH) + 80
_ZERO, _ONE, _TINY, _NEVER = np.float32(0), np.float32(1), np.float32(1e-9), np.float32(-1e9)
FAST = {"nnan", "ninf", "nsz", "contract"}


class Mixture(NamedTuple):
    """The NDVI of a flight's soil and of its leaves, and the leaves' R + N over the soil's."""

    soil: float
    leaf: float
    brightness: float


def pixel_features(image: np.ndarray, valid: np.ndarray, counted: np.ndarray, mixture: Mixture) -> np.ndarray:
    """The features of the `counted` pixels of a (rows, columns, red and NIR) image, as (features, pixels).

    The pixels come tile by tile, and row by row within each.
    """
    features = np.empty((FEATURES, np.count_nonzero(counted)), np.float32)
    _features(image, valid, counted, np.array(mixture, np.float32), features)
    return features


@kernel
def _features(
    image: np.ndarray, valid: np.ndarray, counted: np.ndarray, mixture: np.ndarray, features: np.ndarray
) -> None:
    planes, found = new_planes(), 0
    for tile in tiles(counted):
        describe_tile(image, valid, tile, mixture, planes)
        top, bottom, left, right = tile
        for row in range(top, bottom):
            start = (row - top + REACH) * (right - left + 2 * REACH) + REACH - left
            for col in range(left, right):
                if counted[row, col]:
                    for feature in range(FEATURES):
                        features[feature, found] = planes[feature, start + col]
                    found += 1


@kernel
def new_planes() -> np.ndarray:
    """Room for `describe_tile`."""
    return np.zeros((_PLANES, PLANE), np.float32)


@kernel
def tiles(counted: np.ndarray) -> list[tuple[int, int, int, int]]:
    """The top, bottom, left and right of tiles that together hold every counted pixel."""
    rows, cols = counted.shape
    found = []
    for top in range(0, rows, TILE_ROWS):
        for left in range(0, cols, TILE_COLUMNS):
            right, first, last = min(left + TILE_COLUMNS, cols), rows, 0
            for row in range(top, min(top + TILE_ROWS, rows)):
                run, used = counted[row, left:], False
                for col in range(right - left):
                    used |= run[col]
                if used:
                    first, last = min(first, row), row + 1
            if last:
                found.append((first, last, left, right))
    return found


@kernel(fastmath=FAST)
def describe_tile(
    image: np.ndarray,
    valid: np.ndarray,
    tile: tuple[int, int, int, int],
    mixture: np.ndarray,
    planes: np.ndarray,
) -> None:
    """Put the features of one tile and its margin in the planes. Pixels without data are no neighbours."""
    top, bottom, left, right = tile
    width = right - left + 2 * REACH
    size = (bottom - top + 2 * REACH) * width
    way, light, present, spare = planes[WAY], planes[LIGHT], planes[_PRESENT], planes[_SPARE]
    near, wide, highest, lowest = planes[NEAR_WAY], planes[WIDE_WAY], planes[HIGHEST_WAY], planes[LOWEST_WAY]
    mean, brightest, filled = planes[OF_MEAN], planes[OF_HIGHEST], planes[OF_FILLED]
    near_count, wide_count, unmixed = planes[_NEAR_COUNT], planes[_WIDE_COUNT], planes[UNMIXED]

    for i in range(size):
        way[i] = light[i] = present[i] = _ZERO
    first, last = max(left - REACH, 0), min(right + REACH, valid.shape[1])
    for row in range(max(top - REACH, 0), min(bottom + REACH, len(valid))):
        pairs, has_data = image[row].reshape(-1)[2 * first :], valid[row, first:]
        start = (row - top + REACH) * width + first - left + REACH
        reds, nirs, marks = way[start:], light[start:], present[start:]
        for col in range(last - first):
            reds[col], nirs[col], marks[col] = pairs[2 * col], pairs[2 * col + 1], has_data[col]
    soil, leaf, brightness = mixture[0], mixture[1], mixture[2]
    for i in range(size):
        red, nir = max(way[i], _ZERO), max(light[i], _ZERO)
        own = max(((nir - red) / (nir + red + _TINY) - soil) / (leaf - soil), -_ONE)
        held = min(max(own, _ZERO), _ONE)
        weight = held + brightness * (_ONE - held)
        way[i], light[i], unmixed[i] = own * present[i], (nir + red) * weight * present[i], held / weight

    _add(present, 1, width, size, spare, near_count)
    _add(near_count, 3, width, size, spare, wide_count)
    _add(way, 1, width, size, spare, near)
    _add(near, 3, width, size, spare, wide)
    _add(light, 1, width, size, spare, mean)
    _add(mean, 3, width, size, spare, mean)
    for i in range(size):
        near[i] /= max(near_count[i], _ONE)
        wide[i] /= max(wide_count[i], _ONE)
    _raise(light, 1, width, size, spare, filled)
    _raise(filled, 3, width, size, spare, brightest)
    _raise(filled, 1, width, size, spare, filled)
    # The lowest is the highest of the negative.
    for i in range(size):
        highest[i] = near[i] if present[i] else _NEVER
        lowest[i] = -near[i] if present[i] else _NEVER
    for i in range(size):
        filled[i] = -filled[i] if present[i] else _NEVER
    for plane, step in ((highest, 2), (lowest, 2), (filled, 1)):
        _raise(plane, 1, width, size, spare, plane)
        _raise(plane, step, width, size, spare, plane)
    for i in range(size):
        lowest[i] = -lowest[i]
        mean[i] = light[i] / (light[i] + mean[i] / max(wide_count[i], _ONE) + _TINY)
    for i in range(size):
        brightest[i] = light[i] / (brightest[i] + _TINY)
        filled[i] = light[i] / (abs(filled[i]) + _TINY)


@kernel(fastmath=FAST)
def _add(plane: np.ndarray, step: int, width: int, size: int, spare: np.ndarray, out: np.ndarray) -> None:
    """The sum of 3 x 3 pixels that lie `step` apart."""
    for a, shift, target in ((plane, step * width, spare), (spare, step, out)):
        b, c, sums = a[shift:], a[2 * shift :], target[shift:]
        for i in range(size - 2 * shift):
            sums[i] = a[i] + b[i] + c[i]


@kernel(fastmath=FAST)
def _raise(plane: np.ndarray, step: int, width: int, size: int, spare: np.ndarray, out: np.ndarray) -> None:
    """The highest of 3 x 3 pixels that lie `step` apart."""
    for a, shift, target in ((plane, step * width, spare), (spare, step, out)):
        b, c, highest = a[shift:], a[2 * shift :], target[shift:]
        for i in range(size - 2 * shift):
            highest[i] = max(a[i], b[i], c[i])
