"""Which pixels of a cube are plant, and how much of the ground they cover.

A pixel of a few centimetres passes the mask with a fifth of it leaf, so counting the mask overstates cover.
Cover therefore counts each masked pixel by its likely share of leaf.
"""

from typing import NamedTuple

import numpy as np

NDVI_GUARD = 0.3

_SOIL_NDVI = 0.15
_STEP = 0.004
_BINS = 256
_LEVELS = (np.arange(_BINS) + 0.5) * _STEP
# The pixels above this quantile of NIR - red are taken to be sunlit leaves and nothing else.
_LEAF_QUANTILE = 0.75
_PLAINLY_MIXED = 0.7
_MOST_LOSS_PER_MIXED = 5
# Stretches of NIR - red between soil and leaf, as shares of the leaves': where they start, and how wide.
_STRETCH_STARTS = np.linspace(0.1, 0.6, 26)
_STRETCH = 0.15
# Whole numbers that stand for exactly the threshold must pass, however the scale rounds.
_ROUNDING = 1e-7


class Greenness(NamedTuple):
    """A sparse histogram of plant pixels by NDVI and by NIR - red, and a full one of `all_lifts`.

    A pixel's lift is its NIR - red. `all_lifts` counts soil and shadow too.
    """

    bins: np.ndarray
    counts: np.ndarray
    all_lifts: np.ndarray


def plant_pixels(red: np.ndarray, nir: np.ndarray, least_nir: float, least_ndvi: float | None) -> np.ndarray:
    """Bright in the near infrared, which shadow is not, and green by NDVI, which sand is not."""
    plant = nir >= least_nir - _ROUNDING
    if least_ndvi is not None:
        plant &= nir - red >= (least_ndvi - _ROUNDING) * (nir + red)
    return plant


def greenness(red: np.ndarray, nir: np.ndarray, plant: np.ndarray) -> Greenness:
    """What `leaf_pixels` needs to know of these pixels."""
    difference = nir - red + _ROUNDING
    ndvi, lift = _bin(difference[plant] / np.maximum((nir + red)[plant], _STEP)), _bin(difference)
    bins, counts = np.unique(ndvi * _BINS + lift[plant], return_counts=True)
    return Greenness(bins, counts.astype(np.uint32), np.bincount(lift, minlength=_BINS).astype(np.uint32))


def pooled(first: Greenness, second: Greenness) -> Greenness:
    """The histogram of both sets of pixels."""
    bins, counts = np.concatenate([first.bins, second.bins]), np.concatenate([first.counts, second.counts])
    if len(bins) > _BINS**2:
        dense = np.bincount(bins, counts)
        bins, counts = np.flatnonzero(dense).astype(np.uint16), dense[dense > 0].astype(np.uint32)
    return Greenness(bins, counts, first.all_lifts + second.all_lifts)


def leaf_pixels(plants: Greenness) -> float:
    """The area of leaf, in pixels, among one plot's plant pixels.

    A pixel's share of leaf is judged against the plot's own sunlit leaves in two ways. NIR - red grows in
    proportion to leaf but falls in shade. NDVI holds in shade but rises faster than leaf, so it is scaled
    from soil to leaf and cubed (Carlson and Ripley 1997 square it, for pixels without shade). The larger
    share counts.

    A weak or yellow plant looks like a mixture too, so the total lost is held to a multiple of the evidence
    for mixing: the pixels that are low by both measures, or those in the emptiest stretch between soil and
    leaf if they are fewer. Mixtures fill that whole way, while whole pixels of differing plants leave a
    gap, and then the answer is the number of plant pixels.
    """
    (ndvi, lift), counts = np.divmod(plants.bins, _BINS), plants.counts
    sunlit = counts * (lift >= _quantile(lift, counts, _LEAF_QUANTILE))
    leaf_ndvi, leaf_lift = _LEVELS[_quantile(ndvi, sunlit, 0.5)], _LEVELS[_quantile(lift, sunlit, 0.5)]
    if leaf_ndvi <= _SOIL_NDVI:
        return float(counts.sum())
    scaled = ((_LEVELS - _SOIL_NDVI) / (leaf_ndvi - _SOIL_NDVI)).clip(0, 1)
    by_lift = np.minimum(_LEVELS / leaf_lift, 1)[lift]
    lost = counts @ (1 - np.maximum((scaled**3)[ndvi], by_lift))
    mixed = counts[np.maximum(scaled[ndvi], by_lift) < _PLAINLY_MIXED].sum()
    starts, below = _STRETCH_STARTS * leaf_lift, plants.all_lifts.cumsum()
    emptiest = np.min(below[_bin(starts + _STRETCH * leaf_lift)] - below[_bin(starts)])
    return float(counts.sum() - min(lost, _MOST_LOSS_PER_MIXED * min(mixed, emptiest)))


def _bin(values: np.ndarray) -> np.ndarray:
    return np.minimum(np.maximum(values / _STEP, 0), _BINS - 1).astype(np.uint16)


def _quantile(bins: np.ndarray, counts: np.ndarray, share: float) -> int:
    running = np.bincount(bins, counts).cumsum()
    return int(running.searchsorted(share * running[-1]))
