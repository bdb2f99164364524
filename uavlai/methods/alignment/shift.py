"""Find the shift between two pictures of a field, and how sure it is.

The crop gives a first answer. Where it has grown, its outline matches at every shift that makes the two
outlines touch, and the correlation shows a ring instead of a peak. The shift is therefore the centre of
symmetry, not the highest point. But a crop can lean, so only the soil can confirm a small shift.
"""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from uavlai.methods.alignment.centre import centre_of_symmetry, centre_with_error
from uavlai.methods.alignment.crop import (
    CROP_SHARE,
    LODGED_M,
    PLANT_SHARE,
    fallen_m,
    levelled,
    plant_radius_m,
)
from uavlai.methods.alignment.fit import NOTABLE_SHIFT_M
from uavlai.methods.alignment.grain import Each, Grain, Peak, match_grain, match_marks
from uavlai.methods.alignment.texture import Pairs, Texture, around_zero, overlap, texture
from uavlai.methods.alignment.warp import warp

LARGEST_SHIFT_M = 8.0
LEAST_CONFIDENCE = 0.95

# Blurring fills wider and wider rings. Each row is a blur in metres, the metres from which a shift is a
# rival, and the standard deviations by which a peak must stand out. Chance alone gives about 4.
_SCALES = ((0.0, 0.3, 8.5), (0.25, 0.5, 5.3), (0.4, 0.6, 4.8))
_RING_M = 0.8
_AGREEMENT_M = 0.15  # A peak farther than this from its centre of symmetry is one side of a ring.
_USUAL_SHIFT_M = 2.5  # Plots repeat as well, so a larger shift needs more evidence.
_LEAST_OVERLAP = 0.3
_BLOCKS = 4  # along each side of a patch
_FEWEST_BLOCKS = 8
_RIVALS = 12
_DRAWS = 500
# Mosaics show a canopy from slightly different sides, which moves it by a few centimetres.
CANOPY_ERROR_M = 0.05
# The shadows of ridges, clods and seedlings move about this far between morning and afternoon.
_SHADOW_ERROR_M = 0.1
_VAGUE_M = 0.15  # Three times the error of a sharp peak.
# The soil's grain is believed if its peak is this many times as high as the next. By chance, the
# highest of some ten thousand peaks leads by about 6 %.
_LEAST_LEAD = 1.5
# A weaker peak may be the edge of a shadow. From this many standard deviations on, it still casts doubt.
_LEAST_SCORE = 4.0
# Less will do within this distance of where the soil of an unmoved flight would match, as chance seldom
# puts the highest peak just there.
_UNMOVED_SCORE, _UNMOVED_M = 3.5, 0.04
_LEAN_M = 0.25  # A canopy that still stands leans by up to this. Real potatoes leant by 0.15 m.
GRAIN_ERROR_M = 0.025  # The shadows of clods move about this far between real flights.
HINT_ERROR_M = 2 * GRAIN_ERROR_M  # And of a peak too weak to be believed alone.
# The coarser marks have so many times the grain's error. They missed by up to 0.11 m in simulated fields.
_MARK_ERRORS = 6
# And heights so many: a surface model is often resampled from a coarser grid, to which their match snaps.
_RELIEF_ERRORS = 3


class Match(NamedTuple):
    """Metres along the row and column numbers from the reference to the moved picture, and how sure that is.

    The confidence is the share of bootstrap samples in which the shift beats its rivals, lowered in
    proportion if its peak is weak. Below LEAST_CONFIDENCE the shift means nothing. Above, `error_m` is
    how far from the true shift it may lie, and `warp_m` how far parts of the field surely lie from the rest.
    If only the crop shows the shift, up to `lean_m` of it may be the crop's own, or `fall_m` if it fell over.
    It is `tied` if the next row or plot may fit as well: it wins only by being the smaller shift, or no
    single plants sharpen it. `hint_m` is where the soil matches, but too weakly to be believed alone.
    """

    rows_m: float = 0.0
    columns_m: float = 0.0
    confidence: float = 0.0
    error_m: float = 0.0
    warp_m: float = 0.0
    lean_m: float = 0.0
    fall_m: float = 0.0
    tied: bool = False
    hint_m: np.ndarray | None = None

    @property
    def known(self) -> bool:
        return self.confidence >= LEAST_CONFIDENCE


def find_shift(
    moved: Iterable[np.ndarray],
    reference: Iterable[np.ndarray],
    cell_m: float,
    each: Each = map,
    unmoved_m: Sequence[float] = (0, 0),
    heights: bool = False,
) -> Match:
    """The one shift that fits all pairs of patches, each (channels, rows, columns) with NaN for no data.

    The soil's grain is the most exact, and is used if it is clear and the crop does not contradict it.
    Its coarser marks confirm the crop's answer, or place a crop that has fallen over.
    `unmoved_m` is the shift that a well-placed flight would show. `heights` says what channel 0 holds.
    `each` applies a function to the pairs, and may do so on threads.
    """
    both = zip(moved, reference, strict=True)
    patches = [pair for pair in both if all(np.isfinite(side).all(axis=0).any() for side in pair)]
    if not patches:
        return Match()
    if heights:
        patches = list(each(lambda pair: (levelled(pair[0]), levelled(pair[1])), patches))
    pairs = list(each(lambda pair: (texture(pair[0], cell_m), texture(pair[1], cell_m)), patches))
    start, confidence, tied, tries = _rough_shift(pairs, cell_m)
    warp_m = warp(tries[-1][0], start, _ring(cell_m), NOTABLE_SHIFT_M / cell_m) * cell_m if tries else 0.0
    # One band may be a map of anything, in which the soil cannot be told from the crop.
    bright, share = len(patches[0][0]) > 1, CROP_SHARE if heights else PLANT_SHARE

    def by_soil(peak: Peak, errors: float) -> Match:
        rows_m, columns_m = peak.shift_m.tolist()
        return Match(rows_m, columns_m, 1.0, errors * max(GRAIN_ERROR_M, cell_m / 3), warp_m)

    crop_m, reach_m = start * cell_m, LODGED_M if tries else LARGEST_SHIFT_M
    moved_m = math.dist(crop_m, unmoved_m)

    def clear(peak: Peak, slack_m: float) -> bool:
        """A fallen crop is not taken to hide a shift, unless the flight has moved in any case."""
        farthest_m = moved_m + slack_m if tries and moved_m <= LODGED_M else math.inf
        return peak.lead >= _LEAST_LEAD and math.dist(peak.shift_m, unmoved_m) <= farthest_m

    weak, marks = [], []
    # Colour comes first, as shadows leave it alone.
    grains = match_grain(patches, cell_m, LARGEST_SHIFT_M, each, share) if bright or heights else ()
    for channel, grain in enumerate(grains):
        if clear(peak := grain.peak(crop_m, reach_m), _LEAN_M):
            return by_soil(peak, _RELIEF_ERRORS if heights and not channel else 1)
        weak.append(grain.peak(crop_m, _LEAN_M + cell_m))
    if not tries:
        return Match(confidence=confidence)
    for peak in weak:
        if peak.score >= _UNMOVED_SCORE and math.dist(peak.shift_m, unmoved_m) <= _UNMOVED_M:
            return by_soil(peak, 2)
    for grain in match_marks(patches, cell_m, LARGEST_SHIFT_M, each) if bright else ():
        peak = grain.peak(crop_m, reach_m)
        # Where the two agree, the crop is the more exact.
        if clear(peak, -_AGREEMENT_M) and math.dist(peak.shift_m, crop_m) >= _AGREEMENT_M:
            return by_soil(peak, _MARK_ERRORS)
        marks.append(grain)
    crop = _crop_match(tries, start, confidence, cell_m)
    crop = crop._replace(warp_m=warp_m, tied=tied or crop.error_m > _VAGUE_M)
    if not any(_moved_along(grain, crop, unmoved_m) for grain in marks):
        crop = _leaning(crop, patches, cell_m, heights)
    if (hint := max(weak, key=lambda peak: peak.score, default=None)) is None or hint.score < _LEAST_SCORE:
        return crop
    gap_m = math.dist(hint.shift_m, crop[:2]) + GRAIN_ERROR_M
    return crop._replace(error_m=math.hypot(crop.error_m, gap_m), hint_m=hint.shift_m)


def _leaning(
    crop: Match, patches: list[tuple[np.ndarray, np.ndarray]], cell_m: float, heights: bool
) -> Match:
    """With how much of the match may be the crop's own. Without heights, only the plants' width tells."""
    sides = list(zip(*patches, strict=True))
    radius_m = max(plant_radius_m(side, cell_m) for side in sides)
    fall_m = min(max(map(fallen_m, sides)) if heights else radius_m, LODGED_M)
    lean_m = min(radius_m, fall_m, _LEAN_M)
    return crop._replace(lean_m=lean_m, fall_m=fall_m if lean_m >= NOTABLE_SHIFT_M else lean_m)


def _moved_along(marks: Grain, crop: Match, unmoved_m: Sequence[float]) -> bool:
    """Whether the soil moved with the crop. Straight tracks can show that, though they give no one peak."""
    there, here = (marks.peak(np.array(place), marks.cell_m).score for place in (crop[:2], unmoved_m))
    best = marks.peak(np.array(crop[:2]), LODGED_M).score
    return there >= max(_LEAST_SCORE, best / _LEAST_LEAD, here * _LEAST_LEAD)


def _rough_shift(pairs: Pairs, cell_m: float) -> tuple[np.ndarray, float, bool, list[tuple[Pairs, float]]]:
    """The answer of `_best_shift` and, if that is sure, the channels to refine it by.

    Shadows move with the sun and not with the field. So the first channel, which they should not change,
    is trusted alone where it can be, and the others only fill in, as on bare soil. Each set of channels comes
    with its least error in metres.
    """
    unshaded = [(Texture(a.channels[:1], a.weight), Texture(b.channels[:1], b.weight)) for a, b in pairs]
    start, confidence, tied = _best_shift(unshaded, cell_m)
    tries = [(unshaded, CANOPY_ERROR_M)]
    if confidence < LEAST_CONFIDENCE and len(pairs[0][0].channels) > 1:
        start, confidence, tied = _best_shift(pairs, cell_m)
        tries.append((pairs, _SHADOW_ERROR_M))
    return start, confidence, tied, tries if confidence >= LEAST_CONFIDENCE else []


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


def _best_shift(pairs: Pairs, cell_m: float) -> tuple[np.ndarray, float, bool]:
    """The shift in whole cells, the confidence that it is not another altogether, and whether it is tied."""
    ring = _ring(cell_m)
    reach = round(LARGEST_SHIFT_M / cell_m) + ring
    scores, usable = _correlation(pairs, reach)
    if not scores.any():
        return np.zeros(2, int), 0.0, False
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
        won, unaided = _share_won(pairs, peaks - reach, plausible[*peaks.T], blur_m / cell_m)
        confidence = max(confidence, round(float(strength * won), 3))
        if confidence >= LEAST_CONFIDENCE:
            return np.round(centre).astype(int) - reach, confidence, unaided < LEAST_CONFIDENCE
    return np.zeros(2, int), confidence, False


def _correlation(pairs: Pairs, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean product at each shift from -reach to reach, and where enough overlaps to judge by it."""
    size = [fft.next_fast_len(side + reach, real=True) for side in pairs[0][0].weight.shape]

    def summed(images: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        spectra = (fft.rfft2(a, size) * fft.rfft2(b, size).conj() for a, b in images)
        return around_zero(reduce(np.add, spectra), size, reach)

    products = summed([(a.channels, b.channels) for a, b in pairs]).mean(axis=0)
    weights = summed([(a.weight, b.weight) for a, b in pairs])
    usable = weights > _LEAST_OVERLAP * weights.max()
    return usable * products / np.maximum(weights, 1), usable


def _rivals(scores: np.ndarray, best: np.ndarray, tolerance: float) -> np.ndarray:
    """The highest peaks that remain once the surroundings of the best are cut away."""
    rows, columns = np.indices(scores.shape)
    others = np.where(np.hypot(rows - best[0], columns - best[1]) > tolerance, scores, -np.inf)
    peaks = np.argwhere((others == ndimage.maximum_filter(others, 3)) & np.isfinite(others))
    return peaks[np.argsort(-others[*peaks.T], kind="stable")[:_RIVALS]]


def _share_won(pairs: Pairs, shifts: np.ndarray, weights: np.ndarray, blur: float) -> list[float]:
    """How often the first shift beats all others in bootstrap samples of blocks: weighted, and not."""
    blurred = [
        (ndimage.gaussian_filter(a.channels, (0, blur, blur)) * a.weight, b.channels) for a, b in pairs
    ]
    products = _block_products(blurred, shifts)
    cells = _block_products([(a.weight[None], b.weight[None]) for a, b in pairs], shifts)
    filled = cells[0] > 0.1 * cells[0].max()
    blocks = filled.sum()
    if blocks < _FEWEST_BLOCKS or len(shifts) == 1:
        return [0.0, 0.0]
    draws = np.random.default_rng(0).multinomial(blocks, np.full(blocks, 1 / blocks), _DRAWS).T
    scores = products[:, filled] @ draws / np.maximum(cells[:, filled] @ draws, 1)
    return [float((own[0] > own[1:].max(axis=0)).mean()) for own in (weights[:, None] * scores, scores)]


def _block_products(pairs: list[tuple[np.ndarray, np.ndarray]], shifts: np.ndarray) -> np.ndarray:
    """Shifts x blocks of the references: the products of the pairs' images, summed over each block."""
    sides, sums = pairs[0][0].shape[1:], []
    for shift in shifts:
        here, there = overlap(sides, shift)
        rows, columns = (
            np.eye(_BLOCKS, dtype=np.float32)[np.arange(side)[part] * _BLOCKS // side]
            for side, part in zip(sides, here, strict=True)
        )
        sums.append([rows.T @ (a[:, *there] * b[:, *here]).sum(axis=0) @ columns for a, b in pairs])
    return np.reshape(sums, (len(shifts), -1))
