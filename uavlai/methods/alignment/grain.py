"""Match the finest grain of the bare soil: clods, stones and straw, which neither grow nor lean.

It gives a peak one cell wide, and so places a flight far more exactly than its crop can. It also ties a
closed canopy to a bare field, by the alleys and margins. Rain or hoeing may wipe it out.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import fft, ndimage

from uavlai.methods.alignment.crop import PLANT_SHARE, plants
from uavlai.methods.alignment.filters import blurring
from uavlai.methods.alignment.texture import around_zero, flattened

_PLANT_REACH_M = 0.2  # Blur and shade make the soil beside a plant change with it.
# The widths over which the level, and then the contrast, are evened out.
_GRAIN_CELLS, _CONTRAST_CELLS = 3, 11
_ROUNDING = 1e-4  # of the level; less contrast than this is no grain
_NOISE_FLOOR = 0.3  # of the spectrum's mean level; weaker frequencies are not raised all the way
_BLUR_CELLS = 0.6  # The very finest detail depends on how the pixels happen to fall.
# A shift is judged only if this share of the soil, and this many cells of it, lie on soil.
_LEAST_OVERLAP, _FEWEST_CELLS = 0.2, 500
_PEAK_CELLS = 3
_STEPS = 100  # to a cell, in placing the peak
_MARK_FLOOR = 10.0  # Coarser marks are hardly flattened, so that tracks count.
_MARK_CELLS = 3  # to a cell of the soil's coarser marks
# The crop's shadow falls over with it. That is all that is darker than this share of sunlit soil, and comes
# within this distance of a plant.
_SHADE, _SHADE_REACH_M = 0.75, 0.5


Each = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


class Peak(NamedTuple):
    """A shift, its score in standard deviations, and that as a multiple of the highest score elsewhere."""

    shift_m: np.ndarray
    score: float
    lead: float


class Grain(NamedTuple):
    """The correlation of two pictures' grain: its `spectrum`, and its `scores` in standard deviations.

    The scores run from -reach to reach cells, and `size` is the shape of the whole correlation.
    """

    spectrum: np.ndarray
    size: list[int]
    scores: np.ndarray
    cell_m: float

    def peak(self, around_m: np.ndarray, radius_m: float) -> Peak:
        """The highest peak within a circle."""
        lags = np.arange(len(self.scores)) - len(self.scores) // 2

        def cells_from(place: np.ndarray) -> np.ndarray:
            return np.hypot(lags[:, None] - place[0], lags - place[1])

        near = np.where(cells_from(around_m / self.cell_m) <= radius_m / self.cell_m, self.scores, 0)
        best = lags[list(np.unravel_index(near.argmax(), near.shape))]
        # Deep troughs betray a pattern that repeats, such as a scanner's lines.
        rival = np.abs(self.scores[cells_from(best) > _PEAK_CELLS]).max(initial=1)
        # The Fourier series gives the correlation between the cells as well.
        rows, columns = np.add.outer(best, np.linspace(-1, 1, 2 * _STEPS + 1))
        down = np.exp(2j * np.pi * np.outer(rows, fft.fftfreq(self.size[0])))
        across = np.exp(2j * np.pi * np.outer(fft.rfftfreq(self.size[1]), columns))
        across[0] /= 2  # Every other column also stands for its mirror image.
        fine = (down @ self.spectrum @ across).real
        row, column = np.unravel_index(fine.argmax(), fine.shape)
        return Peak(self.cell_m * np.array([rows[row], columns[column]]), near.max(), near.max() / rival)


def match_grain(
    pairs: Sequence[tuple[np.ndarray, np.ndarray]], cell_m: float, reach_m: float, each: Each, share: float
) -> Iterator[Grain]:
    """Correlate the pairs by each channel in turn. The first channel shows the `plants`, above `share`."""
    return _match(pairs, cell_m, reach_m, each, partial(_soil, cell_m=cell_m, share=share), _NOISE_FLOOR)


def _match(
    pairs: Sequence[tuple[np.ndarray, np.ndarray]],
    cell_m: float,
    reach_m: float,
    each: Each,
    soil_of: Callable[[np.ndarray], np.ndarray],
    floor: float,
) -> Iterator[Grain]:
    patches, reach = [patch for pair in pairs for patch in pair], round(reach_m / cell_m)
    size = [fft.next_fast_len(side + reach, real=True) for side in patches[0].shape[1:]]

    def cross_spectrum(images: list[np.ndarray]) -> np.ndarray:
        spectra = list(each(partial(fft.rfft2, s=size), images))
        return np.sum([a * b.conj() for a, b in zip(spectra[::2], spectra[1::2], strict=True)], axis=0)

    # Each picture has its own soil. One mask on both would match itself, at no shift.
    soils = list(each(soil_of, patches))
    # Chance scores highest where the soils overlap most, which is near the true shift.
    overlap = around_zero(cross_spectrum([soil.astype(np.float32) for soil in soils]), size, reach)
    usable = overlap > max(_LEAST_OVERLAP * overlap.max(), _FEWEST_CELLS)
    for images in zip(*patches, strict=True) if usable.any() else ():
        grains = list(
            each(lambda both: _grain(both[0], both[1], floor), list(zip(images, soils, strict=True)))
        )
        spectrum = cross_spectrum(grains) * blurring(size, _BLUR_CELLS)
        scores = usable * around_zero(spectrum, size, reach) / np.sqrt(np.maximum(overlap, 1))
        yield Grain(spectrum, size, scores / (scores[usable].std() or 1), cell_m)


def match_marks(
    pairs: Sequence[tuple[np.ndarray, np.ndarray]], cell_m: float, reach_m: float, each: Each = map
) -> Iterator[Grain]:
    """As `match_grain`, by the coarser marks that outlast rain: tracks, damp patches, stones and targets."""
    coarse = [(_sunlit_soil(a, cell_m), _sunlit_soil(b, cell_m)) for a, b in pairs]
    return _match(coarse, _MARK_CELLS * cell_m, reach_m, each, _among_known, _MARK_FLOOR)


def _sunlit_soil(patch: np.ndarray, cell_m: float) -> np.ndarray:
    """In coarser cells, with NaN for all else. The last channel is the brightness."""
    if (soil := _soil(patch, cell_m)).any():
        dark = patch[-1] < _SHADE * np.percentile(patch[-1, soil], 75)
        near = ndimage.maximum_filter(plants(patch), 2 * round(_SHADE_REACH_M / cell_m) + 1)
        soil &= ~ndimage.maximum_filter(ndimage.binary_propagation(dark & near, mask=dark), 3)
    rows, columns = (side // _MARK_CELLS for side in soil.shape)
    whole = np.where(soil, patch, np.nan)[:, : rows * _MARK_CELLS, : columns * _MARK_CELLS]
    return whole.reshape(-1, rows, _MARK_CELLS, columns, _MARK_CELLS).mean(axis=(2, 4))


def _among_known(patch: np.ndarray) -> np.ndarray:
    return ndimage.minimum_filter(np.isfinite(patch).all(axis=0), _GRAIN_CELLS)


def _soil(patch: np.ndarray, cell_m: float, share: float = PLANT_SHARE) -> np.ndarray:
    soil = np.isfinite(patch).all(axis=0) & ~plants(patch, share)
    return ndimage.minimum_filter(soil, max(2 * round(_PLANT_REACH_M / cell_m) + 1, _GRAIN_CELLS))


def _grain(image: np.ndarray, soil: np.ndarray, floor: float) -> np.ndarray:
    """The finest detail on the soil, with even contrast and a flat spectrum; 0 elsewhere."""
    # From all its neighbours: a mean over those on soil alone would trace the soil's edge on any gradient.
    image = np.nan_to_num(image).astype(np.float32)
    detail = soil * (image - ndimage.uniform_filter(image, _GRAIN_CELLS))
    squares, cells = (ndimage.uniform_filter(each, _CONTRAST_CELLS, np.float32) for each in (detail**2, soil))
    contrast = np.sqrt(np.abs(squares) / np.maximum(cells, 1 / _CONTRAST_CELLS**2))
    even = detail / np.where(contrast > _ROUNDING * np.abs(image), contrast, np.inf)
    size = [fft.next_fast_len(side, real=True) for side in soil.shape]
    # Flattening takes out ridges and wheel tracks, which match all along their length.
    return flattened(even.clip(-3, 3), size, floor) * soil
