"""Mean colours and colour indices of a set of pixels, each the mean of per-pixel values."""

from typing import Any, NamedTuple

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.pixels import Marks

_SUMS = 13  # How many sums of plant pixels there are.
_SAMPLED_ROWS = 5  # One row in so many is enough for what only raises flags.
_BATCH = 1024  # Chosen pixels that are put side by side before they are summed.

# VARI divides by G + R - B. Below this share of G + R, a bluish pixel would outweigh hundreds of others.
_LEAST_VARI_DIVISOR = 0.1
# Resampling overshoots white a little. Far beyond it, the file's white level is not the one assumed.
_WHITE, _BEYOND_WHITE = np.float32(254.5), np.float32(280)


class ColourSums(NamedTuple):
    """With a row for each polygon. Those of a polygon's parts add up to those of the whole.

    Attributes
    ----------
    plants
        What `colour_means` takes.
    ground
        The sums of red, green and blue over pixels of ground, estimated from some of the rows.
    ground_pixels, overexposed
        The number of those pixels, and of all that are pure white or beyond white, likewise.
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
    _by_polygon(packed, marks.boxes, marks.starts, marks.marked, plant, ground, *sums)
    return sums


@kernel
def _by_polygon(
    packed: np.ndarray,
    boxes: np.ndarray,
    starts: np.ndarray,
    marked: np.ndarray,
    plant: np.ndarray,
    ground: np.ndarray,
    sums: np.ndarray,
    ground_sums: np.ndarray,
    ground_pixels: np.ndarray,
    white: np.ndarray,
) -> None:
    # Unsigned places spare every access a test for a negative index.
    kept, places = np.empty((3, _BATCH + packed.shape[1]), np.float32), np.empty(packed.shape[1], np.uint64)
    reds, greens, blues = kept[0], kept[1], kept[2]
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    for part in range(len(boxes)):
        left, top, right, bottom = boxes[part, 0], boxes[part, 1], boxes[part, 2], boxes[part, 3]
        count, width = np.uint64(0), np.uint64(right - left)
        for row in range(top, bottom):
            run, wanted = marked[starts[part] + (row - top) * (right - left) :], plant[row, left:]
            line, found = packed[row, 3 * left :], np.uint64(0)
            for col in range(width):
                places[found] = col
                found += np.uint64(run[col] & wanted[col])
            for i in range(found):
                at = three * places[i]
                reds[count + i], greens[count + i], blues[count + i] = (
                    line[at],
                    line[at + one],
                    line[at + two],
                )
            count += found
            if count >= _BATCH or row == bottom - 1:
                for place, value in enumerate(_sums(reds[:count], greens, blues)):
                    sums[part, place] += value
                count = np.uint64(0)
            if (row - top) % _SAMPLED_ROWS == 0:
                rows = min(_SAMPLED_ROWS, bottom - row)
                red, green, blue, pixels, blanks = _beside_plants(line, run[:width], ground[row, left:])
                for channel, value in enumerate((red, green, blue)):
                    ground_sums[part, channel] += rows * value
                ground_pixels[part] += rows * pixels
                white[part] += rows * blanks


@kernel(fastmath={"reassoc", "nsz", "nnan"})
def _beside_plants(line: np.ndarray, marked: np.ndarray, ground: np.ndarray) -> tuple[Any, ...]:
    """Of one row: the ground's sums of red, green and blue, its pixels, and the overexposed pixels."""
    red = green = blue = pixels = blanks = np.float32(0)
    for col in range(len(marked)):
        r, g, b, bare = (
            line[3 * col],
            line[3 * col + 1],
            line[3 * col + 2],
            np.float32(marked[col] & ground[col]),
        )
        red, green, blue, pixels = red + bare * r, green + bare * g, blue + bare * b, pixels + bare
        blanks += np.float32(marked[col] & ((min(r, g, b) > _WHITE) | (max(r, g, b) > _BEYOND_WHITE)))
    return red, green, blue, pixels, blanks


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


# Without branches, and free to add in any order, the loop works on several pixels at a time.
@kernel(fastmath={"reassoc", "nsz", "nnan"})
def _sums(reds: np.ndarray, greens: np.ndarray, blues: np.ndarray) -> tuple[float, ...]:
    red = green = blue = lit = r_norm = g_norm = b_norm = gli = 0.0
    pixels, with_ngrdi, ngrdi, with_vari, vari = float(len(reds)), 0.0, 0.0, 0.0, 0.0
    for i in range(len(reds)):
        # Resampling leaves values outside 0-255 in float mosaics, and they would unbound the ratios.
        r = min(max(np.float64(reds[i]), 0.0), 255.0)
        g = min(max(np.float64(greens[i]), 0.0), 255.0)
        b = min(max(np.float64(blues[i]), 0.0), 255.0)
        red += r
        green += g
        blue += b
        total = r + g + b
        share = 1 / total if total > 0 else 0.0
        lit += 1.0 if total > 0 else 0.0
        r_norm += r * share
        g_norm += g * share
        b_norm += b * share
        gli += (2 * g - r - b) / (total + g) if total > 0 else 0.0
        with_ngrdi += 1.0 if g + r > 0 else 0.0
        ngrdi += (g - r) / (g + r) if g + r > 0 else 0.0
        steady = g + r - b > _LEAST_VARI_DIVISOR * (g + r)
        with_vari += 1.0 if steady else 0.0
        vari += (g - r) / (g + r - b) if steady else 0.0
    return pixels, red, green, blue, lit, r_norm, g_norm, b_norm, gli, with_ngrdi, ngrdi, with_vari, vari
