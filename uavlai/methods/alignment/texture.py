"""Prepare a picture for matching, by giving every size of detail the same weight.

Crop rows repeat, so a plain correlation is nearly as high one row further. Flattening the spectrum takes away
what repeats, and leaves row ends, gaps, wheel tracks and single plants to decide.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from uavlai.methods.alignment.filters import blurring, edge_fade

_FADE_M = 1.4
_TREND_M = 2.5


class Texture(NamedTuple):
    """A patch's `channels` with a flat spectrum and unit variance, and the `weight` of each cell."""

    channels: np.ndarray
    weight: np.ndarray

    def part(self, rows: slice, columns: slice) -> "Texture":
        return Texture(self.channels[:, rows, columns], self.weight[rows, columns])


# Each patch in the moved picture and in the reference.
Pairs = list[tuple[Texture, Texture]]


def texture(patch: np.ndarray, cell_m: float) -> Texture:
    """Of a patch that is (channels, rows, columns), with NaN for no data."""
    known = np.isfinite(patch).all(axis=0)
    trend = round(_TREND_M / cell_m) | 1
    weight = np.maximum(_blur(known.astype(np.float32), trend), 1e-6)
    # The data's own edge does not move with the field, and would match at no shift if it were left sharp.
    density = _blur(known.astype(np.float32), round(_FADE_M / cell_m) | 1)
    fade = known * edge_fade(density, known) ** 2
    size = [fft.next_fast_len(side + 16, real=True) for side in known.shape]
    # Detail finer than a cell is mostly noise, and flattening would raise it.
    damping = blurring(size, 1.0).astype(np.float32)
    channels = []
    for channel in patch:
        low, middle, high = np.percentile(channel[known], [0.5, 50, 99.5])
        values = np.where(known, channel.clip(low, high) - middle, 0).astype(np.float32)
        values *= high - low > 1e-9 * abs(middle)  # Rounding errors in an even channel are no texture.
        flat = flattened((values - _blur(values, trend) / weight) * fade, size, 0.1, damping) * fade
        channels.append((flat / (flat[known].std() + 1e-20)).clip(-3, 3))
    return Texture(np.array(channels, np.float32), fade.astype(np.float32))


def flattened(image: np.ndarray, size: list[int], floor: float, gain: np.ndarray | float = 1.0) -> np.ndarray:
    """The image with a spectrum as high as `gain`. Frequencies under `floor` of the mean are raised less."""
    spectrum = fft.rfft2(image, size)
    level = ndimage.uniform_filter(np.abs(spectrum), 3, mode=("wrap", "reflect"))
    spectrum *= gain / (level + floor * level.mean() + 1e-20)
    return fft.irfft2(spectrum, size)[: image.shape[0], : image.shape[1]]


def around_zero(spectrum: np.ndarray, size: list[int], reach: int) -> np.ndarray:
    """The correlation that has this spectrum, at the shifts from -reach to reach cells."""
    lags = np.arange(-reach, reach + 1)
    return fft.irfft2(spectrum, size).take(lags, -2, mode="wrap").take(lags, -1, mode="wrap")


def overlap(sides: tuple[int, ...], shift: np.ndarray) -> tuple[list[slice], list[slice]]:
    """The rows and columns of a reference and of a picture moved by `shift` that show the same ground."""
    here = [slice(max(-by, 0), side - max(by, 0)) for by, side in zip(shift, sides, strict=True)]
    there = [slice(max(by, 0), side - max(-by, 0)) for by, side in zip(shift, sides, strict=True)]
    return here, there


def _blur(values: np.ndarray, width: int) -> np.ndarray:
    once = ndimage.uniform_filter(values, width, mode="constant")
    return ndimage.uniform_filter(once, width, mode="constant")
