"""Ten numbers that describe a pixel and its neighbours, and the network that makes them a share of leaf.

Colours are first divided by the soil's. With L the mean of the three, a pixel's greenness is
(G - 0.75 R - 0.25 B) / (L + DARK), its warmth (R - B) / 2 / (L + DARK), and its light (L - 1) / (L + 1).
The features are these three for the pixel, for the mean of its 3 x 3 and for that of its 9 x 9 pixels, and
then the highest of the second greenness within 7 x 7. Means are over the pixels that have data.

Images are worked in tiles that fit the processor's cache. A tile is one flat array with a margin all round,
so that every filter is a plain loop over shifted copies of it; what wraps around spoils only the margin.
"""

from typing import Any

import numpy as np
from numba.np.unsafe import ndarray

from uavlai.compiled import kernel
from uavlai.methods.vegetation.greenness import RED_WEIGHT
from uavlai.methods.vegetation.patch import REACH, Patch

OWN, SMOOTH, WIDE = slice(0, 3), slice(3, 6), slice(6, 9)  # Among the features: greenness, warmth and light.
GREENEST, FEATURES = 9, 10
_FIRST, _SECOND = 12, 6  # Units in the two hidden layers.
_TO_FIRST, _TO_SECOND, _TO_SHARE = FEATURES + 1, _FIRST + 1, _SECOND + 1  # A unit's weights, then its bias.
LAYERS = ((_FIRST, _TO_FIRST), (_SECOND, _TO_SECOND), (1, _TO_SHARE))
DARK = np.float32(0.2)  # Share of the soil's brightness below which colours are mostly noise.

_ROWS, _COLUMNS = 48, 120  # Pixels in a tile. Its planes then take 0.4 MB, which a core's own cache holds.
_RUN = 128  # Pixels that pass through the network together.
_PLANE = (_ROWS + 2 * REACH) * (_COLUMNS + 2 * REACH) + _RUN + 16
# At each of the three scales, a tile has planes of undivided greenness and warmth, L, and presence of data.
_KINDS, _GREENEST, _SPARE, _SHARES, _PLANES = 4, 12, 13, 14, 15
_ZERO, _ONE, _TINY = np.float32(0), np.float32(1), np.float32(1e-9)
_FAST = {"nnan", "ninf", "nsz", "contract", "arcp"}
_as_tuple: Any = ndarray.to_fixed_tuple


def pixel_features(patch: Patch, soil: np.ndarray) -> np.ndarray:
    """Of the counted pixels, as (FEATURES, pixels). `soil` is a colour on the image's scale."""
    return _run(patch, soil, np.empty(0), FEATURES).reshape(FEATURES, -1).compress(patch.counted.ravel(), 1)


def pixel_shares(patch: Patch, soil: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """From 0 to 1 for the counted pixels, and 0 for the others. `weights` holds the LAYERS in turn."""
    return _run(patch, soil, weights, 1)[0]


def _run(patch: Patch, soil: np.ndarray, weights: np.ndarray, outputs: int) -> np.ndarray:
    found = np.zeros((outputs, *patch.valid.shape), np.float32)
    image, valid, counted = (np.ascontiguousarray(part) for part in patch)
    gain, weights = 1 / np.asarray(soil, np.float32), np.asarray(weights, np.float32)
    _judge(image.reshape(len(image), -1), valid, counted, gain, weights, found)
    return found


# One kernel serves both, as each takes seconds to compile.
@kernel(fastmath=_FAST)
def _judge(
    packed: np.ndarray,
    valid: np.ndarray,
    counted: np.ndarray,
    gain: np.ndarray,
    weights: np.ndarray,
    found: np.ndarray,
) -> None:
    """Put the shares of an image of (rows, 3 x columns) in `found`, or without weights the features."""
    rows, columns = valid.shape
    planes, units = (
        np.empty(_PLANES * _PLANE, np.float32),
        np.empty((FEATURES + _FIRST + _SECOND) * _RUN, np.float32),
    )
    used = np.empty(columns, np.uint8)
    for plane in range(_PLANES):  # A small plot clears only what it will use.
        planes[plane * _PLANE :][
            : (min(rows, _ROWS) + 2 * REACH) * (min(columns, _COLUMNS) + 2 * REACH) + _RUN
        ] = 0
    for top in range(0, rows, _ROWS):
        height = min(_ROWS, rows - top)
        used[:] = 0
        for y in range(top, top + height):
            row = counted[y].view(np.uint8)
            for x in range(columns):
                used[x] |= row[x]
        left = 0
        while left < columns:
            if not used[left]:
                left += 1
                continue
            width = min(_COLUMNS, columns - left)
            while not used[left + width - 1]:
                width -= 1
            stride = width + 2 * REACH
            _load(packed, valid, top - REACH, height + 2 * REACH, left - REACH, stride, gain, planes)
            _filter(planes, stride, (height + 2 * REACH) * stride)
            first = REACH * stride + REACH
            for start in range(first, first + height * stride - 2 * REACH, _RUN):
                _describe(planes[start:], units)
                if len(weights):
                    _network(units, weights, planes[_SHARES * _PLANE + start :])
                else:
                    for k in range(FEATURES):
                        for i in range(_RUN):
                            planes[k * _PLANE + start + i] = units[k * _RUN + i]
            for k in range(len(found)):
                answers = planes[(_SHARES if len(weights) else k) * _PLANE + first :]
                for y in range(height):
                    values, marked, out = (
                        answers[y * stride :],
                        counted[top + y, left:],
                        found[k, top + y, left:],
                    )
                    for x in range(width):
                        value = values[x]
                        out[x] = value if marked[x] else _ZERO
            left += width


@kernel(fastmath={"nsz", "contract"})
def _load(
    packed: np.ndarray,
    valid: np.ndarray,
    top: int,
    height: int,
    left: int,
    width: int,
    gain: np.ndarray,
    planes: np.ndarray,
) -> None:
    """The planes of single pixels, which are all 0 where there is no data."""
    first, last = max(left, 0), min(left + width, valid.shape[1])
    if top < 0 or top + height > len(valid) or last - first < width:
        for plane in range(_KINDS):
            planes[plane * _PLANE :][: height * width] = 0
    gain_r, gain_g, gain_b = gain[0], gain[1], gain[2]
    for y in range(max(top, 0), min(top + height, len(valid))):
        colours, present, out = (
            packed[y, 3 * first :],
            valid[y, first:],
            planes[(y - top) * width + first - left :],
        )
        for x in range(last - first):
            r, g, b = colours[3 * x] * gain_r, colours[3 * x + 1] * gain_g, colours[3 * x + 2] * gain_b
            r = r if present[x] & (r > 0) else _ZERO
            g = g if present[x] & (g > 0) else _ZERO
            b = b if present[x] & (b > 0) else _ZERO
            out[x] = g - np.float32(RED_WEIGHT) * r - np.float32(1 - RED_WEIGHT) * b
            out[_PLANE + x] = (r - b) * np.float32(1 / 2)
            out[2 * _PLANE + x] = (r + g + b) * np.float32(1 / 3)
            out[3 * _PLANE + x] = np.float32(present[x])


@kernel(fastmath=_FAST)
def _filter(planes: np.ndarray, stride: int, size: int) -> None:
    """Fill the planes of the two wider scales, and that of the greenest neighbour."""
    spare, greenest = planes[_SPARE * _PLANE :], planes[_GREENEST * _PLANE :]
    for kind in range(_KINDS):
        # Weights of 1, 2, 1. Every second pixel of that, four times, then makes an even mean of 9.
        for scale in range(2):
            source, near, far = planes[(scale * _KINDS + kind) * _PLANE :], scale, 1 + 2 * scale
            _of_four(source, near * stride, far * stride, size, False, spare)
            _of_four(spare, near, far, size, False, source[_KINDS * _PLANE :])
    smooth = planes[_KINDS * _PLANE :]
    for i in range(size):
        greenest[i] = smooth[i] / (smooth[2 * _PLANE + i] + DARK * smooth[3 * _PLANE + i] + _TINY)
    _of_four(greenest, stride, 3 * stride, size, True, spare)
    _of_four(spare, 1, 3, size, True, greenest)


@kernel(fastmath=_FAST)
def _of_four(a: np.ndarray, near: int, far: int, size: int, largest: bool, out: np.ndarray) -> None:
    """The mean or the largest of the values that lie `near` and `far` to both sides."""
    b, c, d, middle = a[far - near :], a[far + near :], a[2 * far :], out[far:]
    if largest:
        for i in range(size - 2 * far):
            middle[i] = max(a[i], b[i], c[i], d[i])
    else:
        for i in range(size - 2 * far):
            middle[i] = (a[i] + b[i] + c[i] + d[i]) * np.float32(1 / 4)


@kernel(fastmath=_FAST)
def _describe(planes: np.ndarray, units: np.ndarray) -> None:
    """The features of the run of pixels at which the planes start."""
    for scale in range(3):
        sums, out = planes[scale * _KINDS * _PLANE :], units[3 * scale * _RUN :]
        for i in range(_RUN):
            light, present = sums[2 * _PLANE + i], sums[3 * _PLANE + i] + _TINY
            dimmed, both = light + DARK * present, light + present
            inverse = _ONE / (dimmed * both)
            out[i] = sums[i] * both * inverse
            out[_RUN + i] = sums[_PLANE + i] * both * inverse
            out[2 * _RUN + i] = (light - present) * dimmed * inverse
    for i in range(_RUN):
        units[GREENEST * _RUN + i] = planes[_GREENEST * _PLANE + i]


@kernel(fastmath=_FAST)
def _network(units: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> None:
    """The layers are spelt out, and weights are tuples, so that the compiler keeps them in registers."""
    first, second = units[FEATURES * _RUN :], units[(FEATURES + _FIRST) * _RUN :]
    for unit in range(_FIRST):
        own, out = _as_tuple(weights[unit * _TO_FIRST :], _TO_FIRST), first[unit * _RUN :]
        for i in range(_RUN):
            total = own[FEATURES]
            for k in range(FEATURES):
                total += own[k] * units[k * _RUN + i]
            out[i] = max(total, _ZERO)
    weights = weights[_FIRST * _TO_FIRST :]
    for unit in range(_SECOND):
        own, out = _as_tuple(weights[unit * _TO_SECOND :], _TO_SECOND), second[unit * _RUN :]
        for i in range(_RUN):
            total = own[_FIRST]
            for k in range(_FIRST):
                total += own[k] * first[k * _RUN + i]
            out[i] = max(total, _ZERO)
    own = _as_tuple(weights[_SECOND * _TO_SECOND :], _TO_SHARE)
    for i in range(_RUN):
        total = own[_SECOND]
        for k in range(_SECOND):
            total += own[k] * second[k * _RUN + i]
        shares[i] = min(max(total, _ZERO), _ONE)
