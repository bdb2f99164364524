"""What a sample of a flight's red, near infrared and green says of its soil, its leaves and its shade.

Only NDVI, hue and the light of a pixel against its neighbours' are used, so a cloud changes next to nothing.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from uavlai.methods.vegetation import cube_features as planes
from uavlai.methods.vegetation.cube_features import Mixture, pixel_features
from uavlai.methods.vegetation.patch import Patch
from uavlai.methods.vegetation.spread import spread

# Bare soils have an NDVI of 0.05 to 0.3, and red soil or peat more. Up to the second of these, ground is soil
# for sure; up to the third it may be.
_COMMON_SOIL_NDVI, SURE_SOIL_NDVI, HIGHEST_SOIL_NDVI = 0.2, 0.36, 0.5
_PALEST_LEAF_NDVI = 0.6  # Green leaves reach this. Where no pixel does, all are taken for mixtures.
_LEAST_CONTRAST = 0.25  # The NDVI by which leaves are at least above the soil.
_COMMON_SOIL_HUE, _LEAST_HUE_CONTRAST = 0.42, 0.15  # G / (G + R). Green leaves have 0.6 to 0.75.
_STEP = 0.0025  # The NDVI across a bin of the histogram.
_FINEST = 0.0075  # The least deviation of NDVI that a soil is taken to have.
_GREEN_DISCOUNT = 0.05  # A peak with this much more NDVI than another must be e times as high to be the soil.
_LEAST_SOIL = 0.004  # Share of the sample. A smaller peak may be a marker or a person.
_TAIL = 0.025  # The quantile of NDVI that stands in for the soil where nearly every pixel holds some leaf.
_SOIL_SPREAD = 0.05  # The most that one soil deviates in NDVI.
_OTHER_GROUND = 0.3  # Ground this far below the soil in NDVI is of another kind, such as water.
_MEDIAN_DEVIATION = 0.674  # The median of |x|, for x normal with a deviation of 1.
_SMOOTHING = 0.015  # Of the histogram, in NDVI.
# Neighbours within this NDVI of each other are even ground. Uneven ground has this much of its weight.
_EVEN_NDVI, _UNEVEN_WEIGHT = 0.1, 0.1
_GREEN_MARGIN = 0.15  # The NDVI above the soil's from which a pixel tells of the leaves.
_LEAF_QUANTILE = 0.9  # Of those pixels: the NDVI of pure leaves.
_BRIGHTNESS = (0.3, 15)  # The range of leaves' R + N over the soil's: from chalk to open water.
# A green leaf reflects at least 1.5 times as much green as red, and soil less green than red. So a crop is
# not pure leaf if over this share of its pixels is below that hue.
_LEAST_LEAF_HUE, _MOST_DULL = 0.6, 0.1
_WAYS = (0.05, 0.2, 0.4, 0.6, 0.75, 0.87, 0.96, 1.04)  # Between the bins of the histogram of the way.
_RARE = 1e-4  # Added to a class's share of the sample, so that none is empty.


class Scene(NamedTuple):
    """A flight as its sample shows it.

    Attributes
    ----------
    mixture
        The soil and the leaves. Where the soil was not `seen`, a common one stands in.
    greenest
        The NDVI of the greenest pixels, which is the leaves' unless it is too low for that.
    scatter
        The soil's standard deviation in NDVI.
    dull
        Whether much of the crop has too little green for pure leaves.
    traits
        Further numbers without a unit, by which the correction for shade and blur knows the kind of scene.
    ndvi
        Of the sample's pixels.
    """

    mixture: Mixture
    seen: bool
    greenest: float
    scatter: float
    dull: bool
    traits: np.ndarray
    ndvi: np.ndarray


def survey(patches: Sequence[Patch]) -> Scene:
    """Describe a flight from patches of it, which together have at least one counted pixel."""
    # On the way from 0 to 1 the features are of NDVI and hue themselves, and of plain brightness.
    plain = pixel_features(patches, Mixture(0, 1, 1, 0, 1))
    ndvi, hue = plain[planes.WAY], plain[planes.GREEN]
    # Shade has a noisy NDVI, and a high one beside leaves. Pure soil is bright, and like its neighbours.
    sunlit = plain[planes.OF_HIGHEST] ** 2
    unevenness = (plain[planes.HIGHEST_WAY] - plain[planes.LOWEST_WAY]) / _EVEN_NDVI
    peak = _soil_peak(ndvi, sunlit * (_UNEVEN_WEIGHT + 1 / (1 + (unevenness**2) ** 2)))
    # Only the side of the soil away from green is free of leaves, and shows its own scatter.
    below = peak - ndvi[(ndvi < peak) & (ndvi > peak - _OTHER_GROUND)]
    scatter = max(float(np.median(below)) / _MEDIAN_DEVIATION if len(below) else 0, _FINEST)
    tail, middle = np.quantile(ndvi, [_TAIL, 0.5]).tolist()
    # A broad peak above common soils is made of mixtures, and the soil lies in the tail.
    seen = math.isfinite(peak) and (peak <= _COMMON_SOIL_NDVI or scatter <= _SOIL_SPREAD)
    soil = peak if seen else min(tail, _COMMON_SOIL_NDVI)
    scatter = scatter if seen else _FINEST
    green = ndvi > soil + np.clip(4 * scatter, _GREEN_MARGIN, 2 * _GREEN_MARGIN)
    usual, greenest = (
        _quantiles(ndvi[green], sunlit[green], [0.5, _LEAF_QUANTILE]) if green.any() else [soil] * 2
    )
    leaf = max(greenest, _PALEST_LEAF_NDVI, soil + _LEAST_CONTRAST)

    # How brightness rises with NDVI among neighbours, which share their light.
    rise = (ndvi - plain[planes.WIDE_WAY]) / (leaf - soil)
    of_mean = plain[planes.OF_MEAN].clip(0.02, 0.98)
    slope = float(rise @ np.log(of_mean / (1 - of_mean))) / (float(rise @ rise) + 1e-3)
    soil_hue, leaf_hue = (_hue(hue, sunlit, ndvi - own) for own in (soil, greenest))
    brightness = math.exp(np.clip(slope, *np.log(_BRIGHTNESS)))
    mixture = Mixture(soil, leaf, brightness, soil_hue, max(leaf_hue, soil_hue + _LEAST_HUE_CONTRAST))
    levels = [soil, greenest, usual, middle, max(tail - soil, -_OTHER_GROUND)]
    has_green = np.ptp(hue) > 0  # Red stands in for a green band that is lacking.
    known = [*levels, math.log(brightness), math.log(scatter), seen, soil_hue, leaf_hue, has_green]
    traits = np.array([*known, *_texture(pixel_features(patches, mixture), of_mean)])
    dull = has_green and np.sum(hue[green] < _LEAST_LEAF_HUE) > _MOST_DULL * green.sum()
    return Scene(mixture, seen, greenest, scatter, bool(dull), traits, ndvi)


def _soil_peak(ndvi: np.ndarray, weights: np.ndarray) -> float:
    """The NDVI of the histogram's peak that is most like soil, or infinity if none can be."""
    levels = np.arange(-1, 1 + _STEP, _STEP)
    counts = np.bincount(np.rint((ndvi + 1) / _STEP).astype(np.intp), weights, len(levels))
    bell = np.exp(-0.5 * (np.linspace(-3, 3, 1 + 6 * round(_SMOOTHING / _STEP))) ** 2)
    smooth = np.convolve(counts, bell, "same")
    peaks = np.flatnonzero((smooth[1:-1] > smooth[:-2]) & (smooth[1:-1] >= smooth[2:])) + 1
    peaks = peaks[(smooth[peaks] >= _LEAST_SOIL * counts.sum()) & (levels[peaks] <= HIGHEST_SOIL_NDVI)]
    unlike = np.maximum(levels[peaks], _COMMON_SOIL_NDVI) / _GREEN_DISCOUNT - np.log(smooth[peaks])
    return float(levels[peaks[unlike.argmin()]]) if len(peaks) else math.inf


def _hue(hue: np.ndarray, sunlit: np.ndarray, ndvi_off: np.ndarray) -> float:
    """Of the sunlit pixels that are off a kind's NDVI by little. Without any, that of a common soil."""
    weights = sunlit * (abs(ndvi_off) < _SOIL_SPREAD)
    return float((weights @ hue + _COMMON_SOIL_HUE) / (weights.sum() + 1))


def _quantiles(values: np.ndarray, weights: np.ndarray, shares: list[float]) -> list[float]:
    """Of NDVI, to the step of the histogram."""
    running = np.bincount(np.rint((values + 1) / _STEP).astype(np.intp), weights).cumsum()
    return (np.searchsorted(running, np.multiply(shares, running[-1])) * _STEP - 1).tolist()


def _texture(features: np.ndarray, of_mean: np.ndarray) -> np.ndarray:
    """For pixels like soil, between, and like leaf: their share, and how they differ from their neighbours.

    Only pixels near leaves count, so that the amount of bare ground matters little. `of_mean` is the feature
    of that name for plain brightness.
    """
    way, near, green = features[planes.WAY], features[planes.NEAR_WAY], features[planes.GREEN]
    leafy = features[planes.HIGHEST_WAY].clip(0, 1) ** 2
    held = way.clip(0, 1)
    classes = np.array([(1 - held) ** 2, 4 * held * (1 - held), held**2]) ** 2 * leafy
    totals = classes.sum(axis=1) + _RARE * len(way)
    classes /= totals[:, None]
    lit, shade = features[planes.OF_MEAN] - 0.5, 1 - features[planes.OF_FILLED]
    changes = np.array([way - near, near - features[planes.WIDE_WAY], green - features[planes.NEAR_GREEN]])
    rough, greener = abs(changes), green - way
    measures = np.array([*rough, lit, shade, 1 - features[planes.OVER_DIMMED], greener, greener * shade])
    changes = np.vstack([changes, of_mean - 0.5])
    return np.concatenate(
        [
            np.sqrt(totals / totals.sum()),
            measures @ classes.T,
            _by_way(way, leafy, [lit, greener, features[planes.OF_HIGHEST], rough[0]]),
            *(spread(changes, weights) for weights in classes),
        ],
        axis=None,
    )


def _by_way(way: np.ndarray, weights: np.ndarray, measures: list[np.ndarray]) -> list[np.ndarray]:
    """The histogram of the way, and the measures' means in its bins.

    Pure leaves pile up at its end. Crowns with gaps finer than a pixel thin out towards it.
    """
    bins, count = (
        np.add.reduce([way > edge for edge in _WAYS], dtype=np.uint8).astype(np.intp),
        len(_WAYS) + 1,
    )
    totals = np.bincount(bins, weights, count) + _RARE * len(way)
    means = (np.bincount(bins, weights * measure, count) / totals for measure in measures)
    return [np.sqrt(totals / totals.sum()), *means]
