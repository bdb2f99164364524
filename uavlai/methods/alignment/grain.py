"""Match the finest grain of the bare soil: clods, stones and straw, which neither grow nor lean.

It gives a peak one cell wide, and so places a flight far more exactly than its crop can. It also ties a
closed canopy to a bare field, by the alleys and margins. Rain or hoeing may wipe it out.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import fft, ndimage

# A cell shows a plant if its first channel lies this share of the way from its low values to its high ones,
# and at least this far above them, which is more than a ratio of bands varies on bare soil.
_PLANT_SHARE, _LEAST_PLANT = 0.2, 0.03
_PLANT_REACH_M = 0.2  # Blur and shade make the soil beside a plant change with it.
_GRAIN_CELLS, _CONTRAST_CELLS = (
    3,
    11,
)  # The widths over which the level, and then the contrast, are evened out.
_ROUNDING = 1e-4  # of the level; less contrast than this is no grain
_NOISE_FLOOR = 0.3  # of the spectrum's mean level; weaker frequencies are not raised all the way
_BLUR_CELLS = 0.6  # The very finest detail depends on how the pixels happen to fall.
_PEAK_CELLS = 3
_STEPS = 100  # to a cell, in placing the peak

Each = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


class Grain(NamedTuple):
    """The highest peak of the correlation, in metres, and how many times as high as the next one it is."""

    shift_m: np.ndarray
    lead: float


def match_grain(
    pairs: Sequence[tuple[np.ndarray, np.ndarray]], cell_m: float, reach_m: float, each: Each = map
) -> Iterator[Grain]:
    """The shift of each pair's first patch by each channel in turn. The first channel shows the plants."""
    patches = [patch for pair in pairs for patch in pair]
    # Each picture has its own soil. One mask on both would match itself, at no shift.
    soils = list(each(partial(_soil, cell_m=cell_m), patches))
    for images in zip(*patches, strict=True):
        grains = list(each(lambda both: _grain(*both), list(zip(images, soils, strict=True))))
        yield _peak(list(zip(grains[::2], grains[1::2], strict=True)), cell_m, round(reach_m / cell_m))


def _peak(pairs: list[tuple[np.ndarray, np.ndarray]], cell_m: float, reach: int) -> Grain:
    size = [fft.next_fast_len(side + reach, real=True) for side in pairs[0][0].shape]
    down, across = fft.fftfreq(size[0]), fft.rfftfreq(size[1])
    spectrum = np.exp(-2 * (np.pi * _BLUR_CELLS * np.hypot(down[:, None], across)) ** 2) * sum(
        fft.rfft2(a, size) * fft.rfft2(b, size).conj() for a, b in pairs
    )
    lags = np.arange(-reach, reach + 1)
    scores = fft.irfft2(spectrum, size).take(lags, 0, mode="wrap").take(lags, 1, mode="wrap")
    row, column = lags[list(np.unravel_index(scores.argmax(), scores.shape))]
    rival = scores[np.hypot(lags[:, None] - row, lags - column) > _PEAK_CELLS].max(initial=0)
    # The Fourier series gives the correlation between the cells as well. Its other half mirrors this one.
    rows, columns = np.add.outer([row, column], np.linspace(-1, 1, 2 * _STEPS + 1))
    spectrum[:, 0] /= 2
    turn = 2j * np.pi
    fine = (np.exp(turn * np.outer(rows, down)) @ spectrum @ np.exp(turn * np.outer(across, columns))).real
    row, column = np.unravel_index(fine.argmax(), fine.shape)
    return Grain(cell_m * np.array([rows[row], columns[column]]), scores.max() / rival if rival else 0.0)


def _soil(patch: np.ndarray, cell_m: float) -> np.ndarray:
    known = np.isfinite(patch).all(axis=0)
    low, high = np.percentile(patch[0, known], [5, 95])
    soil = known & (patch[0] <= low + max(_PLANT_SHARE * (high - low), _LEAST_PLANT))
    return ndimage.minimum_filter(soil, 2 * round(_PLANT_REACH_M / cell_m) + 1)


def _grain(image: np.ndarray, soil: np.ndarray) -> np.ndarray:
    """The finest detail on the soil, with even contrast and a flat spectrum; 0 elsewhere."""

    def mean(values: np.ndarray, width: int) -> np.ndarray:
        sums, counts = (ndimage.uniform_filter(each, width, np.float32) for each in (values, soil))
        return soil * sums / np.maximum(counts, 0.5 / width**2)

    image = np.where(soil, image, 0).astype(np.float32)
    detail = image - mean(image, _GRAIN_CELLS)
    contrast = np.sqrt(np.abs(mean(detail**2, _CONTRAST_CELLS)))
    even = detail / np.where(contrast > _ROUNDING * np.abs(image), contrast, np.inf)
    size = [fft.next_fast_len(side, real=True) for side in soil.shape]
    spectrum = fft.rfft2(even.clip(-3, 3), size)
    # Flattening takes out ridges and wheel tracks, which match all along their length.
    level = ndimage.uniform_filter(np.abs(spectrum), 3, mode=("wrap", "reflect"))
    flat = fft.irfft2(spectrum / (level + _NOISE_FLOOR * level.mean() + 1e-20), size)
    return flat[: soil.shape[0], : soil.shape[1]] * soil
