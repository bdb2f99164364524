"""Six numbers that describe a pixel and its neighbours, from which its share of leaf is judged.

An image has three channels, of which leaves raise the second: red, green and blue, or red, near infrared and
red again. Greenness is the second channel less a mix of the others, over the mean L of all three. Every
feature is such a ratio, so a change of light leaves it nearly alone.

Images are worked in tiles that fit the processor's cache. A tile is one flat array with a margin all round,
so that every filter is a plain loop over shifted copies of it; what wraps around spoils only the margin.
"""

import numpy as np

from uavlai.compiled import kernel

# The planes that hold the features: greenness as it is, smoothed over 3 x 3 and over 9 x 9 pixels; L against
# that of the 9 x 9 pixels, as it is and smoothed; and the highest smoothed greenness within 7 x 7.
OWN, SMOOTH, WIDE, GLEAM, RELIEF, HIGHEST, FEATURES = range(7)
REACH = 4  # Pixels: how far away a pixel can change the features, 1 by smoothing and 3 by the wide filters.
# Greenness is against this much red and the rest blue, which follows CIELAB's green-red
# axis: straw and sand stay near grey on it, and yellow-green leaves do not.
RED_WEIGHT = 0.75

_ROWS, _COLUMNS = 48, 120  # Pixels in a tile. Its planes then take 0.3 MB, which a core's own cache holds.
_PLANE = (_ROWS + 2 * REACH) * (_COLUMNS + 2 * REACH) + 16
_WIDE_LIGHT, _PRESENT, _WEIGHT, _SPARE, _PLANES = 6, 7, 8, 9, 10
_ZERO, _ONE, _TINY, _NEVER = np.float32(0), np.float32(1), np.float32(1e-6), np.float32(-99)
FAST = {"nnan", "ninf", "nsz", "contract"}


@kernel
def new_planes(rows: int, columns: int) -> np.ndarray:
    """Room for `filter_tile` on an image of this size. A small plot clears only what it will use."""
    planes = np.empty((_PLANES, _PLANE), np.float32)
    planes[:, : (min(rows, _ROWS) + 2 * REACH) * (min(columns, _COLUMNS) + 2 * REACH)] = 0
    return planes


@kernel
def tiles(counted: np.ndarray) -> list[tuple[int, int, int, int]]:
    """The top, bottom, left and right of tiles that together hold every counted pixel, and few others."""
    found = []
    for top in range(0, len(counted), _ROWS):
        bottom = min(top + _ROWS, len(counted))
        used = np.zeros(counted.shape[1], np.bool_)
        for y in range(top, bottom):
            row = counted[y]
            for x in range(len(used)):
                used[x] |= row[x]
        left = 0
        while left < len(used):
            if used[left]:
                right = min(left + _COLUMNS, len(used))
                while not used[right - 1]:
                    right -= 1
                found.append((top, bottom, left, right))
                left = right
            else:
                left += 1
    return found


@kernel(fastmath=FAST)
def filter_tile(
    packed: np.ndarray,
    valid: np.ndarray,
    tile: tuple[int, int, int, int],
    gain: np.ndarray,
    dark: float,
    soil: float,
    planes: np.ndarray,
) -> None:
    """Put the features of one tile of an image of (rows, 3 x columns) in the planes.

    The channels are times `gain`, `dark` is added to L, and greenness is counted from that of the `soil`.
    """
    top, bottom, left, right = tile
    width = right - left + 2 * REACH
    size = (bottom - top + 2 * REACH) * width
    gaps = _load(packed, valid, top - REACH, bottom + REACH, left - REACH, right + REACH, gain, planes) < size
    own, smooth, wide, light, smooth_light = (
        planes[OWN],
        planes[SMOOTH],
        planes[WIDE],
        planes[GLEAM],
        planes[RELIEF],
    )
    wide_light, present, weight, spare = (
        planes[_WIDE_LIGHT],
        planes[_PRESENT],
        planes[_WEIGHT],
        planes[_SPARE],
    )
    _smooth(own, width, size, spare, smooth)
    _smooth(light, width, size, spare, smooth_light)
    if gaps:  # Means are then taken over the pixels that have data.
        _smooth(present, width, size, spare, weight)
        _divide(smooth, smooth_light, present, weight, size)
    _wide_mean(smooth, width, size, spare, wide)
    _wide_mean(smooth_light, width, size, spare, wide_light)
    if gaps:
        _wide_mean(present, width, size, spare, weight)
        _divide(wide, wide_light, present, weight, size)
    for green, level in ((own, light), (smooth, smooth_light), (wide, wide_light)):
        for i in range(size):
            green[i] = green[i] / (level[i] + dark) - soil
    for level in (light, smooth_light):
        for i in range(size):
            level[i] = (level[i] - wide_light[i]) / (level[i] + wide_light[i] + dark)
    for i in range(size):
        weight[i] = smooth[i] if present[i] > 0 else _NEVER
    _wide_maximum(weight, width, size, spare, planes[HIGHEST])


def pixel_features(
    image: np.ndarray, valid: np.ndarray, counted: np.ndarray, gain: np.ndarray, dark: float, soil: float
) -> np.ndarray:
    """The features of the `counted` pixels of a (rows, columns, 3) image, as (features, pixels)."""
    features, planes = np.empty((FEATURES, *valid.shape), np.float32), new_planes(*valid.shape)
    for tile in tiles(counted):
        top, bottom, left, right = tile
        filter_tile(
            image.reshape(len(image), -1), valid, tile, gain, np.float32(dark), np.float32(soil), planes
        )
        rows, width = bottom - top + 2 * REACH, right - left + 2 * REACH
        found = planes[:FEATURES, : rows * width].reshape(-1, rows, width)
        features[:, top:bottom, left:right] = found[:, REACH:-REACH, REACH:-REACH]
    return features[:, counted]


@kernel(fastmath={"nsz", "contract"})
def _load(
    packed: np.ndarray,
    valid: np.ndarray,
    top: int,
    bottom: int,
    left: int,
    right: int,
    gain: np.ndarray,
    planes: np.ndarray,
) -> int:
    """Undivided greenness, L and presence, all 0 where there is no data. Returns the number with data."""
    width, count = right - left, 0
    first, last = max(left, 0), min(right, valid.shape[1])
    if top < 0 or bottom > len(valid) or last - first < width:
        for plane in (OWN, GLEAM, _PRESENT):
            planes[plane, : (bottom - top) * width] = 0
    gain_r, gain_g, gain_b, flat = gain[0], gain[1], gain[2], planes.reshape(-1)
    for y in range(max(top, 0), min(bottom, len(valid))):
        colours, present = packed[y, 3 * first :], valid[y, first:]
        out = flat[(y - top) * width + first - left :]
        for x in range(last - first):
            r = max(np.float32(colours[3 * x]) * gain_r, _ZERO)
            g = max(np.float32(colours[3 * x + 1]) * gain_g, _ZERO)
            b = max(np.float32(colours[3 * x + 2]) * gain_b, _ZERO)
            green = g - np.float32(RED_WEIGHT) * r - np.float32(1 - RED_WEIGHT) * b
            out[OWN * _PLANE + x] = green if present[x] else _ZERO
            out[GLEAM * _PLANE + x] = (r + g + b) * np.float32(1 / 3) if present[x] else _ZERO
            out[_PRESENT * _PLANE + x] = _ONE if present[x] else _ZERO
            count += present[x]
    return count


@kernel(fastmath=FAST)
def _divide(green: np.ndarray, light: np.ndarray, present: np.ndarray, weight: np.ndarray, size: int) -> None:
    for i in range(size):
        scale = present[i] / max(weight[i], _TINY)
        green[i] *= scale
        light[i] *= scale


@kernel(fastmath=FAST)
def _smooth(plane: np.ndarray, width: int, size: int, spare: np.ndarray, out: np.ndarray) -> None:
    """The 3 x 3 mean, with weights 1, 2, 1."""
    for source, step, target in ((plane, width, spare), (spare, 1, out)):
        a, b, c, means = source, source[step:], source[2 * step :], target[step:]
        for i in range(size - 2 * step):
            means[i] = (a[i] + b[i] + b[i] + c[i]) * np.float32(1 / 4)


@kernel(fastmath=FAST)
def _wide_mean(plane: np.ndarray, width: int, size: int, spare: np.ndarray, out: np.ndarray) -> None:
    """The 7 x 7 mean."""
    for a, step, target in ((plane, width, spare), (spare, 1, out)):
        b, c, d, e, f, g = a[step:], a[2 * step :], a[3 * step :], a[4 * step :], a[5 * step :], a[6 * step :]
        means = target[3 * step :]
        for i in range(size - 6 * step):
            means[i] = (a[i] + b[i] + c[i] + d[i] + e[i] + f[i] + g[i]) * np.float32(1 / 7)


@kernel(fastmath=FAST)
def _wide_maximum(plane: np.ndarray, width: int, size: int, spare: np.ndarray, out: np.ndarray) -> None:
    """The 7 x 7 maximum."""
    for a, step, target in ((plane, width, spare), (spare, 1, out)):
        b, c, d, e, f, g = a[step:], a[2 * step :], a[3 * step :], a[4 * step :], a[5 * step :], a[6 * step :]
        largest = target[3 * step :]
        for i in range(size - 6 * step):
            largest[i] = max(a[i], b[i], c[i], d[i], e[i], f[i], g[i])
