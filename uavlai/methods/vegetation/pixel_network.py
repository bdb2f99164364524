"""Ten numbers that describe a pixel and its neighbours, and the network that makes them a share of leaf.

Colours are first divided by the soil's. With L the mean of the three, a pixel's greenness is
(G - 0.75 R - 0.25 B) / (L + DARK), its warmth (R - B) / 2 / (L + DARK), and its light (L - 1) / (L + 1).
The features are these three for the pixel, for the mean of its 3 x 3 and for that of its 9 x 9 pixels, and
then the highest of the second greenness within 7 x 7. Means are over the pixels that have data.

Images are worked in tiles that fit the processor's cache. A tile is one flat array with a margin all round,
so that every filter is a plain loop over shifted copies of it; what wraps around spoils only the margin.
"""

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.vegetation.greenness import RED_WEIGHT
from uavlai.methods.vegetation.patch import REACH, Patch

OWN, SMOOTH, WIDE = slice(0, 3), slice(3, 6), slice(6, 9)  # Among the features: greenness, warmth and light.
GREENEST, FEATURES = 9, 10
_FIRST, _SECOND = 8, 4  # Units in the two hidden layers.
LAYERS = (
    (_FIRST, FEATURES + 1),
    (_SECOND, _FIRST + 1),
    (1, _SECOND + 1),
)  # Units, and their weights and bias.
DARK = np.float32(0.2)  # Share of the soil's brightness below which colours are mostly noise.

_ROWS, _COLUMNS = 48, 128  # Pixels in a tile. Its planes then take 0.4 MB, which a core's own cache holds.
_PLANE = (_ROWS + 2 * REACH) * (_COLUMNS + 2 * REACH) + 48
# At each of the three scales, a tile has planes of undivided greenness and warmth, L, and presence of data.
_KINDS, _GREENEST, _SPARE, _PLANES = 4, 12, 13, 14
_ZERO, _ONE, _TINY = np.float32(0), np.float32(1), np.float32(1e-9)
_FAST = {"nnan", "ninf", "nsz", "contract", "arcp"}
NO_LIMIT = -1e9  # A greenness below any other.


def pixel_features(patch: Patch, soil: np.ndarray) -> np.ndarray:
    """Of the counted pixels, as (FEATURES, pixels). `soil` is a colour on the image's scale."""
    return _run(patch, soil, np.empty(0), NO_LIMIT, FEATURES).compress(patch.counted.ravel(), 1)


def pixel_shares(patch: Patch, soil: np.ndarray, weights: np.ndarray, bare: float = NO_LIMIT) -> np.ndarray:
    """From 0 to 1 for the counted pixels, and 0 for the others. `weights` holds the LAYERS in turn.

    A pixel with no neighbour greener than `bare` has no leaf.
    """
    return _run(patch, soil, weights, bare, 1).reshape(patch.valid.shape)


def feature_shares(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The same for pixels whose `pixel_features` are at hand."""
    ends = np.prod(LAYERS, axis=1).cumsum()
    for shape, part in zip(LAYERS, np.split(np.float32(weights), ends[:-1]), strict=True):
        layer = part.reshape(shape)
        features = layer[:, :-1] @ features
        features += layer[:, -1:]
        np.maximum(features, 0, out=features)
    return np.minimum(features[0], 1)


def _run(patch: Patch, soil: np.ndarray, weights: np.ndarray, bare: float, outputs: int) -> np.ndarray:
    image, valid, counted = (np.ascontiguousarray(part) for part in patch)
    terms = 1 / np.asarray(soil, np.float32), np.asarray(weights, np.float32), np.float32(bare)
    # Which columns have counted pixels, in each row of tiles.
    used = np.array([counted[top : top + _ROWS].any(axis=0) for top in range(0, len(counted), _ROWS)])
    planes, found = np.empty(_PLANES * _PLANE, np.float32), np.zeros((outputs, valid.size), np.float32)
    _judge(image.reshape(len(image), -1), valid, counted.ravel(), used, *terms, planes, found)
    return found


# One kernel serves both, as each takes seconds to compile.
@kernel(fastmath=_FAST)
def _judge(
    packed: np.ndarray,
    valid: np.ndarray,
    counted: np.ndarray,
    used: np.ndarray,
    gain: np.ndarray,
    weights: np.ndarray,
    bare: float,
    planes: np.ndarray,
    found: np.ndarray,
) -> None:
    """Put the shares of an image of (rows, 3 x columns) in `found`, or without weights the features."""
    rows, columns = valid.shape
    size = (min(rows, _ROWS) + 2 * REACH) * (min(columns, _COLUMNS) + 2 * REACH)
    for plane in range(_PLANES):  # A small plot clears only what it will use.
        _fill(planes[plane * _PLANE :], size, _ZERO)
    for top in range(0, rows, _ROWS):
        bottom, right, wanted = min(top + _ROWS, rows), 0, used[top // _ROWS]
        for left in range(columns):
            if left < right or not wanted[left]:
                continue
            right = min(left + _COLUMNS, columns)
            while not wanted[right - 1]:
                right -= 1
            height, stride = bottom - top + 2 * REACH, right - left + 2 * REACH
            whole = _load(packed, valid, top - REACH, height, left - REACH, stride, gain, planes)
            _filter(planes, stride, height * stride, whole)
            if len(weights):
                _shares(planes[REACH * stride :], (bottom - top) * stride, weights, bare)
            for y in range(top, bottom):
                tile, start = planes[(y - top + REACH) * stride + REACH :], y * columns + left
                row = counted[start : start + right - left]
                if len(weights):
                    shares, out = tile[_SPARE * _PLANE :], found[0, start:]
                    for x in range(len(row)):
                        out[x] = shares[x] if row[x] else _ZERO
                else:
                    _features(tile, row, found, start)


@kernel(fastmath=_FAST)
def _features(planes: np.ndarray, counted: np.ndarray, found: np.ndarray, start: int) -> None:
    """Of the row of a tile with which `planes` begin. They go to `found` from `start` on."""
    for i in range(np.uint64(len(counted))):
        if counted[i]:
            for k, value in enumerate(_described(planes, i)):
                found[k, np.uint64(start) + i] = value


@kernel(fastmath=_FAST)
def _shares(planes: np.ndarray, size: int, weights: np.ndarray, bare: float) -> None:
    """Into the spare plane. One long loop, margins and all, is quicker than picking out the pixels."""
    for i in range(np.uint64(size)):
        features = _described(planes, i)
        share = _network(weights, features)
        planes[np.uint64(_SPARE * _PLANE) + i] = share if features[GREENEST] > bare else _ZERO


@kernel
def _fill(plane: np.ndarray, size: int, value: float) -> None:
    for i in range(size):
        plane[i] = value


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
) -> bool:
    """The planes of single pixels, which are all 0 where there is no data. Says whether all have data."""
    first, last, count = max(left, 0), min(left + width, valid.shape[1]), np.int32(0)
    if top < 0 or top + height > len(valid) or last - first < width:
        for plane in range(_KINDS):
            _fill(planes[plane * _PLANE :], height * width, _ZERO)
    gain_r, gain_g, gain_b = gain[0], gain[1], gain[2]
    for y in range(max(top, 0), min(top + height, len(valid))):
        colours, present = packed[y, 3 * first :], valid[y, first:]
        out = planes[(y - top) * width + first - left :]
        for x in range(last - first):
            r, g, b = colours[3 * x] * gain_r, colours[3 * x + 1] * gain_g, colours[3 * x + 2] * gain_b
            r = r if present[x] & (r > 0) else _ZERO
            g = g if present[x] & (g > 0) else _ZERO
            b = b if present[x] & (b > 0) else _ZERO
            out[x] = g - np.float32(RED_WEIGHT) * r - np.float32(1 - RED_WEIGHT) * b
            out[_PLANE + x] = (r - b) * np.float32(1 / 2)
            out[2 * _PLANE + x] = (r + g + b) * np.float32(1 / 3)
            out[3 * _PLANE + x] = np.float32(present[x])
            count = np.int32(count + present[x])
    return count == height * width


@kernel(fastmath=_FAST)
def _filter(planes: np.ndarray, stride: int, size: int, whole: bool) -> None:
    """Fill the planes of the two wider scales, and that of the greenest neighbour."""
    spare, greenest = planes[_SPARE * _PLANE :], planes[_GREENEST * _PLANE :]
    for kind in range(_KINDS):
        # Weights of 1, 2, 1. Every second pixel of that, four times, then makes an even mean of 9.
        for scale in range(2):
            source, near, far = planes[(scale * _KINDS + kind) * _PLANE :], scale, 1 + 2 * scale
            if whole and kind == _KINDS - 1:
                _fill(source[_KINDS * _PLANE :], size, _ONE)
            else:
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


@kernel(fastmath=_FAST, forceinline=True)
def _described(planes: np.ndarray, pixel: int) -> tuple:
    own, smooth, wide = _at_scale(planes, pixel, 0), _at_scale(planes, pixel, 1), _at_scale(planes, pixel, 2)
    return own + smooth + wide + (planes[pixel + np.uint64(_GREENEST * _PLANE)],)


@kernel(fastmath=_FAST, forceinline=True)
def _at_scale(planes: np.ndarray, pixel: int, scale: int) -> tuple:
    """Greenness, warmth and light."""
    at, step = pixel + np.uint64(scale * _KINDS * _PLANE), np.uint64(_PLANE)
    green, warm, light = planes[at], planes[at + step], planes[at + step + step]
    present = planes[at + step + step + step] + _TINY
    dimmed, both = light + DARK * present, light + present
    inverse = _ONE / (dimmed * both)
    return green * both * inverse, warm * both * inverse, (light - present) * dimmed * inverse


@kernel(fastmath=_FAST, forceinline=True)
def _network(weights: np.ndarray, features: tuple) -> np.float32:
    """Tuples stay in the processor's registers, which is several times as quick as layers in memory."""
    first = _four_units(weights, 0, features) + _four_units(weights, 4 * (FEATURES + 1), features)
    second = _four_units(weights, _FIRST * (FEATURES + 1), first)
    return min(_unit(weights, _FIRST * (FEATURES + 1) + _SECOND * (_FIRST + 1), second), _ONE)


@kernel(fastmath=_FAST, forceinline=True)
def _four_units(weights: np.ndarray, start: int, inputs: tuple) -> tuple:
    step = len(inputs) + 1
    a, b = _unit(weights, start, inputs), _unit(weights, start + step, inputs)
    return a, b, _unit(weights, start + 2 * step, inputs), _unit(weights, start + 3 * step, inputs)


@kernel(fastmath=_FAST, forceinline=True)
def _unit(weights: np.ndarray, start: int, inputs: tuple) -> np.float32:
    total = weights[start + len(inputs)]
    for k in range(len(inputs)):
        total += weights[start + k] * inputs[k]
    return max(total, _ZERO)
