"""Find the shift between two pictures of a field, and how sure it is.

Crop rows repeat, so a plain correlation is nearly as high one row further. Flattening the spectrum first
takes away what repeats, and leaves row ends, gaps, wheel tracks and single plants to decide. Where the crop
has grown, its outline matches at every shift that makes the two outlines touch, and the correlation shows a
ring instead of a peak. The shift is therefore the centre of symmetry, not the highest point.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from uavlai.compiled import kernel
from uavlai.methods.alignment.centre import Pairs, centre_of_symmetry, centre_with_error
from uavlai.methods.alignment.grain import Each, match_grain
from uavlai.methods.alignment.warp import overlap, warp

LARGEST_SHIFT_M = 8.0
LEAST_CONFIDENCE = 0.95
# Below this, a shift changes little in plots that are a row or more wide.
NOTABLE_SHIFT_M = 0.1

# Blurring fills wider and wider rings. Each row is a blur in metres, the metres from which a shift is a
# rival, and the standard deviations by which a peak must stand out. Chance alone gives about 4.
_SCALES = ((0.0, 0.3, 8.5), (0.25, 0.5, 5.3), (0.4, 0.6, 4.8))
_RING_M = 0.8
_AGREEMENT_M = 0.15  # A peak farther than this from its centre of symmetry is one side of a ring.
_USUAL_SHIFT_M = 2.5  # Plots repeat as well, so a larger shift needs more evidence.
_FADE_M = 1.4
_TREND_M = 2.5
_LEAST_OVERLAP = 0.3
_BLOCKS = 4  # along each side of a patch
_FEWEST_BLOCKS = 8
_RIVALS = 12
_DRAWS = 500
# Mosaics show a canopy from slightly different sides, which moves it by a few centimetres.
_LEAST_ERROR_M = 0.05
# The shadows of ridges, clods and seedlings move about this far between morning and afternoon.
_SHADOW_ERROR_M = 0.1
_VAGUE_M = 0.15  # Three times the error of a sharp peak.
# The soil's grain is believed if its peak is this many times as high as the next. By chance, the
# highest of some ten thousand peaks leads by about 6 %.
_LEAST_LEAD = 1.5
# A weaker peak may be the edge of a shadow. From this many standard deviations on, it still casts doubt.
_LEAST_SCORE = 4.0
_LEAN_M = 0.2  # Wind may move a whole canopy this far against its soil.
_GRAIN_ERROR_M = 0.025  # The shadows of clods move about this far between real flights.


class Match(NamedTuple):
    """Metres along the row and column numbers from the reference to the moved picture, and how sure that is.

    The confidence is the share of bootstrap samples in which the shift beats its rivals, lowered in
    proportion if its peak is weak. Below LEAST_CONFIDENCE the shift means nothing. Above, `error_m` is
    how far from the true shift it may lie, and `warp_m` how far parts of the field surely lie from the rest.
    """

    rows_m: float = 0.0
    columns_m: float = 0.0
    confidence: float = 0.0
    error_m: float = 0.0
    warp_m: float = 0.0


def grid_sums(
    rows: np.ndarray, columns: np.ndarray, values: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    """Share samples among the four nearest cells: the summed weights, then each channel's weighted sums.

    `values` are (channels, samples). Cell centres are at whole rows and columns.
    """
    sums = np.zeros((1 + len(values), *shape))
    _spread(rows, columns, np.ascontiguousarray(values, float), sums)
    return sums


@kernel
def _spread(rows: np.ndarray, columns: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(rows)):
        if not (0 <= rows[i] < sums.shape[1] - 1 and 0 <= columns[i] < sums.shape[2] - 1):
            continue
        top, left = int(rows[i]), int(columns[i])
        down, across = rows[i] - top, columns[i] - left
        for layer in range(len(sums)):
            value = values[layer - 1, i] if layer else 1.0
            sums[layer, top, left] += value * (1 - down) * (1 - across)
            sums[layer, top, left + 1] += value * (1 - down) * across
            sums[layer, top + 1, left] += value * down * (1 - across)
            sums[layer, top + 1, left + 1] += value * down * across


def find_shift(
    moved: Sequence[np.ndarray], reference: Sequence[np.ndarray], cell_m: float, each: Each = map
) -> Match:
    """The one shift that fits all pairs of patches, each (channels, rows, columns) with NaN for no data.

    The soil's grain is the most exact, and is used if it is clear and the crop does not contradict it.
    `each` applies a function to the pairs, and may do so on threads.
    """
    patches = [
        (a, b)
        for a, b in zip(moved, reference, strict=True)
        if np.isfinite(a).all(axis=0).any() and np.isfinite(b).all(axis=0).any()
    ]
    if not patches:
        return Match()
    pairs = list(each(lambda pair: (_texture(pair[0], cell_m), _texture(pair[1], cell_m)), patches))
    start, confidence, tries = _rough_shift(pairs, cell_m)
    warp_m = warp(tries[-1][0], start, _ring(cell_m), NOTABLE_SHIFT_M / cell_m) * cell_m if tries else 0.0
    # Heights alone show no grain.
    grains = match_grain(patches, cell_m, LARGEST_SHIFT_M, each) if len(patches[0][0]) > 1 else ()
    weak = []
    for grain in grains:  # Colour comes first, as shadows leave it alone.
        peak = grain.peak(start * cell_m, _LEAN_M + cell_m if tries else LARGEST_SHIFT_M)
        if peak.lead >= _LEAST_LEAD:
            rows_m, columns_m = peak.shift_m.tolist()
            return Match(rows_m, columns_m, 1.0, max(_GRAIN_ERROR_M, cell_m / 3), warp_m)
        weak += [peak.shift_m] * bool(peak.score >= _LEAST_SCORE)
    if not tries:
        return Match(confidence=confidence)
    crop = _crop_match(tries, start, confidence, cell_m)
    gap_m = max((math.dist(shift_m, crop[:2]) + _GRAIN_ERROR_M for shift_m in weak), default=0)
    return crop._replace(error_m=math.hypot(crop.error_m, gap_m), warp_m=warp_m)


def _rough_shift(pairs: Pairs, cell_m: float) -> tuple[np.ndarray, float, list[tuple[Pairs, float]]]:
    """The whole picture's shift in cells, its confidence and, if sure, the channels to refine it by.

    Shadows move with the sun and not with the field. So the first channel, which they should not change,
    is trusted alone where it can be, and the others only fill in, as on bare soil. Each set of channels comes
    with its least error in metres.
    """
    unshaded = [(a[[0, -1]], b[[0, -1]]) for a, b in pairs]
    start, confidence = _best_shift(unshaded, cell_m)
    tries = [(unshaded, _LEAST_ERROR_M)]
    if confidence < LEAST_CONFIDENCE and len(pairs[0][0]) > 2:
        start, confidence = _best_shift(pairs, cell_m)
        tries.append((pairs, _SHADOW_ERROR_M))
    return start, confidence, tries if confidence >= LEAST_CONFIDENCE else []


def _crop_match(
    tries: list[tuple[Pairs, float]], start: np.ndarray, confidence: float, cell_m: float
) -> Match:
    matches = []
    for channels, least_m in tries:
        centre, error, weakest = centre_with_error(channels, start, _ring(cell_m))
        # Rows may fix the shift across them and hardly at all along them. That part is then only noise.
        if error * cell_m > _VAGUE_M and abs(centre @ weakest) < error:
            centre -= (centre @ weakest) * weakest
        rows_m, columns_m = map(float, centre * cell_m)
        matches.append(Match(rows_m, columns_m, confidence, max(error * cell_m, least_m, cell_m / 2)))
    return min(matches, key=lambda match: match.error_m)


def _ring(cell_m: float) -> int:
    return max(round(_RING_M / cell_m), 2)


def _best_shift(pairs: Pairs, cell_m: float) -> tuple[np.ndarray, float]:
    """The shift in whole cells, and the confidence that it is not another altogether."""
    ring = _ring(cell_m)
    reach = round(LARGEST_SHIFT_M / cell_m) + ring
    scores, usable = _correlation(pairs, reach)
    if not scores.any():
        return np.zeros(2, int), 0.0
    distance_m = cell_m * np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1])
    plausible = np.sqrt(_USUAL_SHIFT_M / np.maximum(distance_m, _USUAL_SHIFT_M))
    confidence = 0.0
    for blur_m, rival_m, prominence in _SCALES:
        blurred = np.where(usable, plausible * ndimage.gaussian_filter(scores, blur_m / cell_m), -np.inf)
        best = np.array(np.unravel_index(np.argmax(blurred), blurred.shape))
        strength = np.clip(blurred.max() / blurred[usable].std() / prominence, 0, 1)
        if np.abs(best - reach).max() > reach - ring or not strength > confidence:
            continue
        centre = centre_of_symmetry(scores, best, ring)
        if np.hypot(*(centre - best)) > max(_AGREEMENT_M / cell_m, 1):
            continue
        peaks = np.vstack([best, _rivals(blurred, best, max(rival_m / cell_m, 2))])
        won = _share_won(pairs, peaks - reach, plausible[*peaks.T], blur_m / cell_m)
        confidence = max(confidence, round(float(strength * won), 3))
        if confidence >= LEAST_CONFIDENCE:
            return np.round(centre).astype(int) - reach, confidence
    return np.zeros(2, int), confidence


def _texture(patch: np.ndarray, cell_m: float) -> np.ndarray:
    """The channels with a flat spectrum and unit variance, and last the weight of each cell."""
    known = np.isfinite(patch).all(axis=0)
    trend = round(_TREND_M / cell_m) | 1
    weight = np.maximum(_blur(known.astype(np.float32), trend), 1e-6)
    # The data's own edge does not move with the field, and would match at no shift if it were left sharp.
    density = _blur(known.astype(np.float32), round(_FADE_M / cell_m) | 1)
    fade = known * np.clip(2.5 * density / np.median(density[known]) - 1.5, 0, 1) ** 2
    size = [fft.next_fast_len(side + 16, real=True) for side in known.shape]
    frequency = np.hypot(fft.fftfreq(size[0])[:, None], fft.rfftfreq(size[1]))
    # Detail finer than a cell is mostly noise, and flattening would raise it.
    damping = np.exp(-2 * (np.pi * frequency) ** 2).astype(np.float32)
    channels = []
    for channel in patch:
        low, middle, high = np.percentile(channel[known], [0.5, 50, 99.5])
        values = np.where(known, channel.clip(low, high) - middle, 0).astype(np.float32)
        values *= high - low > 1e-9 * abs(middle)  # Rounding errors in an even channel are no texture.
        spectrum = fft.rfft2((values - _blur(values, trend) / weight) * fade, size)
        level = ndimage.uniform_filter(np.abs(spectrum), 3, mode=("wrap", "reflect"))
        spectrum *= damping / (level + 0.1 * level.mean() + 1e-20)
        flat = fft.irfft2(spectrum, size)[: known.shape[0], : known.shape[1]] * fade
        channels.append((flat / (flat[known].std() + 1e-20)).clip(-3, 3))
    return np.stack([*channels, fade], dtype=np.float32)


def _blur(values: np.ndarray, width: int) -> np.ndarray:
    once = ndimage.uniform_filter(values, width, mode="constant")
    return ndimage.uniform_filter(once, width, mode="constant")


def _correlation(pairs: Pairs, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean product at each shift from -reach to reach, and where enough overlaps to judge by it."""
    size = [fft.next_fast_len(side + reach, real=True) for side in pairs[0][0].shape[1:]]
    spectra = sum(fft.rfft2(a, size) * fft.rfft2(b, size).conj() for a, b in pairs)
    lags = np.arange(-reach, reach + 1)
    sums = fft.irfft2(spectra, size).take(lags, 1, mode="wrap").take(lags, 2, mode="wrap")
    usable = sums[-1] > _LEAST_OVERLAP * sums[-1].max()
    return usable * sums[:-1].mean(axis=0) / np.maximum(sums[-1], 1), usable


def _rivals(scores: np.ndarray, best: np.ndarray, tolerance: float) -> np.ndarray:
    """The highest peaks that remain once the surroundings of the best are cut away."""
    rows, columns = np.indices(scores.shape)
    others = np.where(np.hypot(rows - best[0], columns - best[1]) > tolerance, scores, -np.inf)
    peaks = np.argwhere((others == ndimage.maximum_filter(others, 3)) & np.isfinite(others))
    return peaks[np.argsort(-others[*peaks.T], kind="stable")[:_RIVALS]]


def _share_won(pairs: Pairs, shifts: np.ndarray, weights: np.ndarray, blur: float) -> float:
    """How often the first shift beats all the others, over bootstrap samples of blocks."""
    pairs = [
        (np.vstack([ndimage.gaussian_filter(a[:-1], (0, blur, blur)) * a[-1], a[-1:]]), b) for a, b in pairs
    ]
    sums = np.array([np.hstack([_block_products(a, b, shift) for a, b in pairs]) for shift in shifts])
    sums = sums[..., sums[0, -1] > 0.1 * sums[0, -1].max()]
    blocks = sums.shape[-1]
    if blocks < _FEWEST_BLOCKS or len(shifts) == 1:
        return 0.0
    draws = np.random.default_rng(0).multinomial(blocks, np.full(blocks, 1 / blocks), _DRAWS).T
    scores = weights[:, None] * sums[:, :-1].sum(axis=1) @ draws / np.maximum(sums[:, -1] @ draws, 1)
    return float((scores[0] > scores[1:].max(axis=0)).mean())


def _block_products(moved: np.ndarray, reference: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Each channel's summed product at one shift, by block of the reference."""
    sides = reference.shape[1:]
    here, there = overlap(sides, shift)
    rows, columns = (
        np.eye(_BLOCKS, dtype=np.float32)[np.arange(side)[part] * _BLOCKS // side]
        for side, part in zip(sides, here, strict=True)
    )
    return (rows.T @ (moved[:, *there] * reference[:, *here]) @ columns).reshape(len(moved), -1)
