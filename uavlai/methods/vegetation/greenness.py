"""How green the pixels of a colour image are, and which of them are plant by a given rule.

Greenness is G - (3 R + B) / 4 on the 0-255 scale: 0 for any grey, negative for brown soil, 15 to 60 for
sunlit leaves. It follows the green-red axis of CIELAB, on which straw and sand stay near 0 and yellow-green
leaves do not. Being a difference and not a ratio, it stays calm in deep shadow.

Images are worked in tiles that fit the processor's cache. A tile is one flat array with a margin all round,
so that every filter is a plain loop over shifted copies of it; what wraps around spoils only the margin.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from uavlai.compiled import kernel

STEPS = 4  # histogram bins to a unit of greenness
LEVELS = np.arange(-255 * STEPS, 255 * STEPS + 1) / STEPS
REACH = 5  # How many pixels away a pixel can change the mask: 2 by smoothing, 3 by the search for a core.
PLAINLY_GREEN = 0.2  # Greenness per brightness that no soil has.

_TILE = 192
_EDGE = np.float32(0.45)  # A leaf ends this far along the way from its background to its core.
_SHADE = np.float32(0.8)  # Below this share of the flight's brightness, the threshold sinks with the light,
_DEEPEST_SHADE = np.float32(0.4)  # but to no less than this share of itself.
_DARK_NOISE = np.float32(2)
_BRIGHTNESS_NOISE = np.float32(10**2)
_LEAF_GLEAM = np.float32(0.1)  # Greenness granted per unit by which a pixel outshines its neighbours.
_MOST_NOISE = np.float32(0.04)  # As a share of the flight's brightness.
_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)


class MaskRule(NamedTuple):
    """A `threshold` of greenness, with the greenness of the flight's `soil` and its mean `brightness`.

    Without those two, the threshold is applied to each pixel as it stands.
    """

    threshold: float
    soil: float | None = None
    brightness: float | None = None


def histogram(colours: np.ndarray, valid: np.ndarray, counted: np.ndarray, *, smooth: bool) -> np.ndarray:
    """Two rows along LEVELS: the number of `counted` pixels, and the sum of their brightness.

    `colours` are (rows, columns, 3), and `valid` marks the pixels with data.
    """
    sums = np.zeros((len(LEVELS), 2))
    has_rim = not valid.all() or np.count_nonzero(counted[2:-2, 2:-2]) < np.count_nonzero(counted)
    for part, planes, width in _tiles(colours, valid, counted):
        green = _smooth(planes[0], width) if smooth else planes[0]
        # Missing pixels dim the greenness beside them. Left bright, the rim of a canopy would pass for soil.
        if smooth and has_rim:
            planes[1] *= _smooth(np.sign(planes[1]), width)
        _count(green, planes[1], counted[part].copy(), sums)
    return sums.T


def plant_mask(colours: np.ndarray, valid: np.ndarray, counted: np.ndarray, rule: MaskRule) -> np.ndarray:
    """True for the `counted` pixels that are plant."""
    plant = np.zeros(valid.shape, bool)
    for part, planes, width in _tiles(colours, valid, counted):
        if rule.soil is None:
            found = np.rint(planes[0] * STEPS) > rule.threshold * STEPS
        else:
            means = [_smooth(plane, width) for plane in planes]
            nearby = [_largest_nearby(plane, width) for plane in (means[0], -means[0], means[1])]
            found = _classify(planes[0], planes[1], *means, *nearby, *np.float32(rule))  # type: ignore[arg-type, misc]
        np.logical_and(found.reshape(-1, width)[REACH:-REACH, REACH:-REACH], counted[part], out=plant[part])
    return plant


def _tiles(
    colours: np.ndarray, valid: np.ndarray, counted: np.ndarray
) -> Iterator[tuple[tuple[slice, slice], np.ndarray, int]]:
    """The place, the flat planes and the width with margins of each tile that has pixels to count."""
    rows, columns = valid.shape
    packed, valid = np.ascontiguousarray(colours).reshape(rows, -1), np.ascontiguousarray(valid)
    height, width = (-(-size // -(-size // _TILE)) for size in (rows, columns))
    for top in range(0, rows, height):
        for left in range(0, columns, width):
            part = np.s_[top : top + height, left : left + width]
            if counted[part].any():
                planes = np.zeros((4, *(size + 2 * REACH for size in counted[part].shape)), np.float32)
                _load(packed, valid, top - REACH, left - REACH, planes)
                yield part, planes.reshape(4, -1), planes.shape[2]


def _smooth(plane: np.ndarray, width: int) -> np.ndarray:
    """The 5 x 5 mean, with weights 1, 2, 3, 2, 1."""
    return _mean_of_five(_mean_of_five(plane, width), 1)


def _largest_nearby(plane: np.ndarray, width: int) -> np.ndarray:
    """The 7 x 7 maximum."""
    return _largest_of_seven(_largest_of_seven(plane, width), 1)


@kernel
def _load(packed: np.ndarray, valid: np.ndarray, top: int, left: int, planes: np.ndarray) -> None:
    """Greenness, brightness, their product and brightness squared. Missing pixels stay black."""
    first, last = max(left, 0), min(left + planes.shape[2], valid.shape[1])
    for y in range(max(top, 0), min(top + planes.shape[1], valid.shape[0])):
        colours, present = packed[y, 3 * first :], valid[y, first:]
        greens, lights = planes[0, y - top, first - left :], planes[1, y - top, first - left :]
        products, squares = planes[2, y - top, first - left :], planes[3, y - top, first - left :]
        for x in range(last - first):
            r, g, b = (
                np.float32(colours[3 * x]),
                np.float32(colours[3 * x + 1]),
                np.float32(colours[3 * x + 2]),
            )
            greens[x] = g - np.float32(0.75) * r - np.float32(0.25) * b if present[x] else _ZERO
            lights[x] = (r + g + b) * np.float32(1 / 3) if present[x] else _ZERO
        for x in range(last - first):
            products[x] = greens[x] * lights[x]
            squares[x] = lights[x] * lights[x]


@kernel
def _mean_of_five(a: np.ndarray, step: int) -> np.ndarray:
    means = np.zeros(len(a), np.float32)
    b, c, d, e, out = a[step:], a[2 * step :], a[3 * step :], a[4 * step :], means[2 * step :]
    for i in range(len(e)):
        out[i] = (a[i] + e[i] + np.float32(2) * (b[i] + d[i]) + np.float32(3) * c[i]) * np.float32(1 / 9)
    return means


@kernel(fastmath={"nnan", "nsz"})
def _largest_of_seven(a: np.ndarray, step: int) -> np.ndarray:
    largest = np.zeros(len(a), np.float32)
    b, c, d, e, f, g = a[step:], a[2 * step :], a[3 * step :], a[4 * step :], a[5 * step :], a[6 * step :]
    out = largest[3 * step :]
    for i in range(len(g)):
        out[i] = max(a[i], b[i], c[i], d[i], e[i], f[i], g[i])
    return largest


@kernel
def _count(greens: np.ndarray, lights: np.ndarray, counted: np.ndarray, sums: np.ndarray) -> None:
    rows, columns = counted.shape
    for y in range(rows):
        start = (y + REACH) * (columns + 2 * REACH) + REACH
        green, light = greens[start:], lights[start:]
        for x in range(columns):
            if counted[y, x]:
                level = int(np.rint(green[x] * np.float32(STEPS))) + 255 * STEPS
                level = min(max(level, 0), len(sums) - 1)
                sums[level, 0] += 1
                sums[level, 1] += light[x]


@kernel(fastmath={"nnan", "nsz"})
def _classify(
    green: np.ndarray,
    light: np.ndarray,
    mean_green: np.ndarray,
    mean_light: np.ndarray,
    mean_product: np.ndarray,
    mean_square: np.ndarray,
    greenest: np.ndarray,
    negated_least_green: np.ndarray,
    brightest: np.ndarray,
    threshold: float,
    soil: float,
    brightness: float,
) -> np.ndarray:
    plant = np.zeros(len(green), np.bool_)
    cast = np.maximum(soil, _ZERO)
    for i in range(len(green)):
        # Cameras record colour with more noise and less detail than brightness. So the pixel's greenness is
        # averaged with what its brightness predicts, by a line fitted to its neighbours (a guided filter).
        covariance = mean_product[i] - mean_green[i] * mean_light[i]
        slope = covariance / (mean_square[i] - mean_light[i] * mean_light[i] + _BRIGHTNESS_NOISE)
        detail = light[i] - mean_light[i]
        own = _HALF * (green[i] + mean_green[i] + slope * detail) + _LEAF_GLEAM * detail
        # Noise is small: a gap of one pixel must not take on the green of the leaves around it.
        own = min(own, green[i] + _MOST_NOISE * brightness)

        core = threshold * min(max(brightest[i] / (_SHADE * brightness), _DEEPEST_SHADE), _ONE)
        # Inside a canopy the background is not the sunlit soil but shadow, which is grey.
        background = min(max(-negated_least_green[i], soil), cast)
        edge = min(max(background + _EDGE * (greenest[i] - background), _ZERO), core)
        plain = cast + np.float32(PLAINLY_GREEN) * min(light[i], brightness) + _DARK_NOISE
        plant[i] = ((greenest[i] > core) & (own > edge)) | (own > plain)
    return plant
