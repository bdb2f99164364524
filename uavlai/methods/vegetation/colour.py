"""Mean colours and colour indices of a set of pixels, each the mean of per-pixel values."""

from typing import Any, NamedTuple

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.pixels import Marks

_SUMS = 13  # How many sums of plant pixels there are.
_BATCH = 1024  # Pixels that are summed at once. Single precision is exact to 7 digits for so few.
_INSIDE, _PLANT, _GROUND = 1, 2, 4  # Bits that say what a pixel is.

# VARI divides by G + R - B. Below this share of G + R, a bluish pixel would outweigh hundreds of others.
_LEAST_VARI_DIVISOR = np.float32(0.1)
# Resampling overshoots white a little. Far beyond it, the file's white level is not the one assumed.
_WHITE, _BEYOND_WHITE = np.float32(254.5), np.float32(280)
_ZERO, _TINY, _ONE, _FULL = np.float32(0), np.float32(1e-9), np.float32(1), np.float32(255)
# Without branches, and free to add in any order, a loop works on several pixels at a time.
_ANY_ORDER = {"reassoc", "nsz", "nnan"}


class ColourSums(NamedTuple):
    """With a row for each polygon. Those of a polygon's parts add up to those of the whole.

    Attributes
    ----------
    plants
        What `colour_means` takes.
    ground
        The sums of red, green and blue over pixels of ground.
    ground_pixels, overexposed
        The number of those pixels, and of all that are pure white or beyond white.
    """

    plants: np.ndarray
    ground: np.ndarray
    ground_pixels: np.ndarray
    overexposed: np.ndarray

    @classmethod
    def zeros(cls, polygons: int) -> "ColourSums":
        return cls(
            np.zeros((polygons, _SUMS)), np.zeros((polygons, 3)), np.zeros(polygons), np.zeros(polygons)
        )


def colour_sums(colours: np.ndarray, marks: Marks, plant: np.ndarray, ground: np.ndarray) -> ColourSums:
    """By polygon of a (rows, columns, 3) image, in which the pixels of `plant` and `ground` are marked."""
    sums, packed = ColourSums.zeros(len(marks.boxes)), colours.reshape(len(colours), -1)
    room = _BATCH + colours.shape[1]
    batch = np.empty(3 * room, np.float32), np.empty(room, np.uint8)
    _by_polygon(packed, marks.boxes, marks.starts, marks.marked, plant, ground, *batch, *sums)
    return sums


def colour_means(sums: np.ndarray) -> dict[str, np.ndarray]:
    """The features, from the `plants` of ColourSums. A pixel is left out of a ratio it has none of."""
    pixels, r, g, b, lit, r_norm, g_norm, b_norm, gli, with_ngrdi, ngrdi, with_vari, vari = sums.T
    with np.errstate(invalid="ignore"):
        return {
            "r": r / pixels,
            "g": g / pixels,
            "b": b / pixels,
            "r_norm": r_norm / lit,
            "g_norm": g_norm / lit,
            "b_norm": b_norm / lit,
            "exg": (2 * g_norm - r_norm - b_norm) / lit,
            "gli": gli / lit,
            "ngrdi": ngrdi / with_ngrdi,
            "vari": vari / with_vari,
        }


@kernel
def _by_polygon(
    packed: np.ndarray,
    boxes: np.ndarray,
    starts: np.ndarray,
    marked: np.ndarray,
    plant: np.ndarray,
    ground: np.ndarray,
    colours: np.ndarray,
    kinds: np.ndarray,
    plant_sums: np.ndarray,
    ground_sums: np.ndarray,
    ground_pixels: np.ndarray,
    overexposed: np.ndarray,
) -> None:
    """The rows of each box are put end to end in `colours` and `kinds`, since long loops are quicker."""
    for part in range(len(boxes)):
        left, top, right, bottom = boxes[part, 0], boxes[part, 1], boxes[part, 2], boxes[part, 3]
        count, width = 0, right - left
        for row in range(top, bottom):
            line, batch = packed[row, 3 * left :], colours[3 * count :]
            for i in range(3 * width):
                batch[i] = line[i]
            inside, kind = marked[starts[part] + (row - top) * width :], kinds[count:]
            is_plant, is_ground = plant[row, left:], ground[row, left:]
            for i in range(width):
                kind[i] = inside[i] * (_INSIDE + _PLANT * is_plant[i] + _GROUND * is_ground[i])
            count += width
            if count >= _BATCH or row == bottom - 1:
                for place, value in enumerate(_of_plants(colours, kinds[:count])):
                    plant_sums[part, place] += value
                colour, pixels, white = _beside_plants(colours, kinds[:count])
                for channel, value in enumerate(colour):
                    ground_sums[part, channel] += value
                ground_pixels[part] += pixels
                overexposed[part] += white
                count = 0


@kernel(fastmath=_ANY_ORDER)
def _beside_plants(colours: np.ndarray, kinds: np.ndarray) -> tuple[Any, ...]:
    """The ground's sums of red, green and blue, its pixels, and the overexposed pixels."""
    red = green = blue = pixels = white = _ZERO
    for i in range(len(kinds)):
        r, g, b = colours[3 * i], colours[3 * i + 1], colours[3 * i + 2]
        bare = _ONE if kinds[i] & _GROUND else _ZERO
        red, green, blue, pixels = red + bare * r, green + bare * g, blue + bare * b, pixels + bare
        white += (
            _ONE if (kinds[i] > 0) & ((min(r, g, b) > _WHITE) | (max(r, g, b) > _BEYOND_WHITE)) else _ZERO
        )
    return (red, green, blue), pixels, white


@kernel(fastmath=_ANY_ORDER)
def _of_plants(colours: np.ndarray, kinds: np.ndarray) -> tuple[Any, ...]:
    pixels = red = green = blue = lit = r_norm = g_norm = b_norm = gli = _ZERO
    with_ngrdi = ngrdi = with_vari = vari = _ZERO
    for i in range(len(kinds)):
        # Other pixels are made black, and so add nothing. Resampling leaves values outside 0-255 in float
        # mosaics, and they would unbound the ratios.
        plant = _ONE if kinds[i] & _PLANT else _ZERO
        r = min(max(colours[3 * i], _ZERO), _FULL) * plant
        g = min(max(colours[3 * i + 1], _ZERO), _FULL) * plant
        b = min(max(colours[3 * i + 2], _ZERO), _FULL) * plant
        pixels, red, green, blue, total = pixels + plant, red + r, green + g, blue + b, r + g + b
        lit += _ONE if total > 0 else _ZERO
        share = _ONE / max(total, _TINY)
        r_norm, g_norm, b_norm = r_norm + r * share, g_norm + g * share, b_norm + b * share
        gli += (g + g - r - b) / max(total + g, _TINY)
        with_ngrdi += _ONE if g + r > 0 else _ZERO
        ngrdi += (g - r) / max(g + r, _TINY)
        steady = _ONE if g + r - b > _LEAST_VARI_DIVISOR * (g + r) else _ZERO
        with_vari += steady
        vari += steady * (g - r) / max(g + r - b, _TINY)
    return pixels, red, green, blue, lit, r_norm, g_norm, b_norm, gli, with_ngrdi, ngrdi, with_vari, vari
