"""Whether spectra can be those of a field. Bands out of order, or on a wrong scale, give some that cannot.

The limits follow from what leaves and soils have in common. Leaves absorb blue and red, and climb from red
through the red edge to the near infrared. Soils rise all the way from blue to the near infrared.
"""

from typing import NamedTuple

import numpy as np

from uavlai.methods.vegetation.indices import choose_bands

# A field has some odd pixels: panels, labels, puddles, and leaf edges where the bands are out of register.
MOST_ODD_SHARE = 0.25

_BANDS_NM = {"blue": 475, "green": 550, "red": 670, "red_edge": 720, "nir": 800}
# One band is above another if it is this many times as bright. Calibration errs by about a tenth.
_ABOVE = 1.15
# Water falls towards the near infrared, as no soil does, and seldom reflects more than this.
_BRIGHTEST_WATER = 0.2
# Even hairy leaves and flowers absorb blue or red. Brighter in every visible band are raw counts and paint.
_PALEST_PLANT = 0.25
# A pixel is mostly leaf from this NDVI, and a sample shows leaves if this share of it is.
_LEAF_NDVI, _LEAST_LEAF_SHARE = 0.6, 0.01
# Sunlit green canopies: their near infrared, and their green at most. The usual wrong scales are 2 and 3.3
# times the true one, which takes a typical canopy outside.
_LEAF_NIR, _BRIGHTEST_LEAF_GREEN = (0.25, 0.7), 0.2
# Leaves beyond this near infrared or green are as likely 3.3 times too bright: a thin crop on dark soil or
# water reflects 0.18 of the near infrared, and 0.045 of the green.
_BRIGHT_LEAF_NIR, _BRIGHT_LEAF_GREEN = 0.59, 0.15
# The least green pixels of a sample that stand for its ground, and the greenest for its leaves.
_GROUND_SHARE = 0.05
_SOIL_NDVI = 0.35  # Ground below this holds too little leaf to be green.


def _bands(spectra: np.ndarray, wavelengths_nm: np.ndarray) -> list[np.ndarray]:
    """Blue, green, red, red edge and near infrared. One that is lacking is NaN, and fails every test."""
    chosen = [choose_bands({role: nm}, wavelengths_nm) for role, nm in _BANDS_NM.items()]
    return [spectra[:, min(band.values())] if band else np.full(len(spectra), np.nan) for band in chosen]


def odd_pixels(spectra: np.ndarray, wavelengths_nm: np.ndarray) -> np.ndarray:
    """Which of (pixels, bands), as fractions, are neither plant nor soil, water or shadow."""
    blue, green, red, edge, nir = _bands(spectra, wavelengths_nm)
    visible = np.fmax(np.fmax(blue, green), red)
    # Shadow is lit by the blue sky, so only the brighter pixels are held to the rise of a soil.
    lit = blue >= np.percentile(blue, 75) / 2 if len(blue) else False
    falling_soil = lit & (blue > _ABOVE * green) & (green > _ABOVE * red) & (nir > _ABOVE * blue)
    bright = np.fmax(visible, edge)
    return falling_soil | ((bright > _ABOVE**3 * nir) & (bright > _BRIGHTEST_WATER))


def out_of_order(spectra: np.ndarray, wavelengths_nm: np.ndarray) -> bool:
    """Whether (pixels, bands) show that two bands are swapped, however little of them is soil.

    The brighter of the least green pixels must rise from band to band. Leaves among them may lift green above
    red, but only if they raise the NDVI too, and are themselves greener than red.
    """
    bands = np.array(_bands(spectra, wavelengths_nm))
    ndvi = (bands[4] - bands[2]) / np.maximum(bands[4] + bands[2], 1e-6)
    if not len(ndvi) or np.isnan(ndvi).any():
        return False
    low, high = np.quantile(ndvi, [_GROUND_SHARE, 1 - _GROUND_SHARE])
    ground, (_, leaf_green, leaf_red, _, _) = bands[:, ndvi <= low], np.median(bands[:, ndvi >= high], axis=1)
    blue, green, red, edge, nir = np.median(ground[:, ground[4] >= np.median(ground[4])], axis=1)
    if _ABOVE**3 * nir < np.nanmax([blue, green, red, edge]) <= _BRIGHTEST_WATER:
        return False
    falls = blue > _ABOVE * green or red > _ABOVE * edge or edge > _ABOVE * nir
    bluish = blue > _ABOVE**2 * red and low < _LEAF_NDVI
    return bool(falls or bluish or (green > _ABOVE * red and (leaf_red > leaf_green or low < _SOIL_NDVI)))


def odd_plants(spectra: np.ndarray, wavelengths_nm: np.ndarray) -> np.ndarray:
    """Which mean spectra of plants, as (plots, bands), no plant has."""
    blue, green, red, edge, nir = _bands(spectra, wavelengths_nm)
    negative = np.fmin(np.fmin(green, red), edge) < 0
    edge_out_of_place = (edge > _ABOVE * nir) | (_ABOVE * edge < np.fmax(green, red))
    pale = np.minimum(np.fmin(blue, green), red) > _PALEST_PLANT
    return negative | edge_out_of_place | pale | (blue > _ABOVE**3 * green)


class Leaves(NamedTuple):
    """The median green of a sample's leaves, and the near infrared of the sunlit ones."""

    green: float
    nir: float

    @property
    def fit(self) -> bool:
        """Whether they are as bright as leaves are."""
        return _LEAF_NIR[0] <= self.nir <= _LEAF_NIR[1] and not self.green > _BRIGHTEST_LEAF_GREEN

    @property
    def bright(self) -> bool:
        """Whether they are brighter than is usual."""
        return self.nir > _BRIGHT_LEAF_NIR or self.green > _BRIGHT_LEAF_GREEN


def leaves_in(spectra: np.ndarray, wavelengths_nm: np.ndarray) -> Leaves | None:
    """Those among (pixels, bands), or None if they are too few to judge a scale by."""
    _, green, red, _, nir = _bands(spectra, wavelengths_nm)
    leaf = nir - red > _LEAF_NDVI * (nir + red)
    if not leaf.any() or leaf.mean() < _LEAST_LEAF_SHARE:
        return None
    return Leaves(float(np.median(green[leaf])), float(np.percentile(nir[leaf], 75)))
