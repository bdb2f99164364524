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
from uavlai.methods.vegetation.dense_layer import dense_layer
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
_RUN, _BATCH = 32, 256  # Pixels of a row that are described together, and that pass the network together.
_OUTPUT = FEATURES + _FIRST + _SECOND  # The last of a batch's rows, of which each unit has one.
_PLANE = (_ROWS + 2 * REACH) * (_COLUMNS + 2 * REACH) + _RUN + 16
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

    A pixel with no neighbour greener than `bare` has no leaf, and is spared the network.
    """
    return _run(patch, soil, weights, bare, 1).reshape(patch.valid.shape)


def _run(patch: Patch, soil: np.ndarray, weights: np.ndarray, bare: float, outputs: int) -> np.ndarray:
    image, valid, counted = (np.ascontiguousarray(part) for part in patch)
    terms = 1 / np.asarray(soil, np.float32), np.asarray(weights, np.float32), np.float32(bare)
    # Which columns have counted pixels, in each row of tiles.
    used = np.array([counted[top : top + _ROWS].any(axis=0) for top in range(0, len(counted), _ROWS)])
    planes, units = np.empty(_PLANES * _PLANE, np.float32), np.zeros((_OUTPUT + 1) * _BATCH, np.float32)
    runs, found = np.empty((_BATCH // _RUN, 2), np.int64), np.zeros((outputs, valid.size), np.float32)
    _judge(image.reshape(len(image), -1), valid, counted.ravel(), used, *terms, planes, units, runs, found)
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
    units: np.ndarray,
    runs: np.ndarray,
    found: np.ndarray,
) -> None:
    """Put the shares of an image of (rows, 3 x columns) in `found`, or without weights the features."""
    rows, columns = valid.shape
    size, filled = (min(rows, _ROWS) + 2 * REACH) * (min(columns, _COLUMNS) + 2 * REACH) + _RUN, 0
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
            for y in range(top, bottom):
                in_image, in_tile, x = y * columns + left, (y - top + REACH) * stride + REACH, 0
                row, greenest = counted[in_image:], planes[_GREENEST * _PLANE + in_tile :]
                while x < right - left:
                    if not (row[np.uint64(x)] & (greenest[np.uint64(x)] > bare)):
                        x += 1
                        continue
                    _describe(planes, in_tile + x, units, filled * _RUN)
                    runs[filled, 0], runs[filled, 1] = in_image + x, min(_RUN, right - left - x)
                    x, filled = x + _RUN, filled + 1
                    if filled == len(runs):
                        _answer(units, runs, weights, bare, counted, found)
                        filled = 0
    _answer(units, runs[:filled], weights, bare, counted, found)


@kernel(fastmath=_FAST)
def _answer(
    units: np.ndarray,
    runs: np.ndarray,
    weights: np.ndarray,
    bare: float,
    counted: np.ndarray,
    found: np.ndarray,
) -> None:
    """Finish a batch. Each of its `runs` has the place of its first pixel in the image, and its length."""
    highest = _ONE if len(weights) else np.float32(-NO_LIMIT)
    if len(weights):
        _network(units, weights)
    for k in range(len(found)):
        for run in range(len(runs)):
            values = units[(_OUTPUT if len(weights) else k) * _BATCH + run * _RUN :]
            greenest = units[GREENEST * _BATCH + run * _RUN :]
            marked, out = counted[runs[run, 0] :], found[k, runs[run, 0] :]
            for i in range(runs[run, 1]):
                out[i] = min(values[i], highest) * np.float32(marked[i] & (greenest[i] > bare))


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


@kernel(fastmath=_FAST, inline="always")
def _describe(planes: np.ndarray, start: int, units: np.ndarray, place: int) -> None:
    """Put the features of the run of pixels from `start` in the batch, at `place`."""
    plane, batch = np.uint64(_PLANE), np.uint64(_BATCH)
    for scale in range(3):
        sums, out = np.uint64(start + scale * _KINDS * _PLANE), np.uint64(place + 3 * scale * _BATCH)
        for i in range(np.uint64(_RUN)):
            green, warm = planes[sums + i], planes[sums + plane + i]
            light = planes[sums + plane + plane + i]
            present = planes[sums + plane + plane + plane + i] + _TINY
            dimmed, both = light + DARK * present, light + present
            inverse = _ONE / (dimmed * both)
            units[out + i] = green * both * inverse
            units[out + batch + i] = warm * both * inverse
            units[out + batch + batch + i] = (light - present) * dimmed * inverse
    sums, out = np.uint64(start + _GREENEST * _PLANE), np.uint64(place + GREENEST * _BATCH)
    for i in range(np.uint64(_RUN)):
        units[out + i] = planes[sums + i]


@kernel(fastmath=_FAST)
def _network(units: np.ndarray, weights: np.ndarray) -> None:
    first, second = units[FEATURES * _BATCH :], units[(FEATURES + _FIRST) * _BATCH :]
    dense_layer(weights, FEATURES, units, _BATCH, _BATCH, _FIRST, first)
    weights = weights[_FIRST * (FEATURES + 1) :]
    dense_layer(weights, _FIRST, first, _BATCH, _BATCH, _SECOND, second)
    weights = weights[_SECOND * (_FIRST + 1) :]
    dense_layer(weights, _SECOND, second, _BATCH, _BATCH, 1, units[_OUTPUT * _BATCH :])
