"""Which cells of a patch are crop, and how far that crop can lie from its roots."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

# A cell shows a plant if its first channel lies this share of the way from its low values to its high ones,
# and at least this far above them, which is more than a ratio of bands varies on bare soil.
PLANT_SHARE, _LEAST_PLANT = 0.2, 0.03
CROP_SHARE = 0.4  # Ridges and low weeds stay under this share.
_THINNING = 7  # One cell in so many is enough to show the ground's slope.
_FALLEN = 0.5  # A stem that lies flat has its middle this share of its height from its root.
LODGED_M = _FALLEN * 3.0  # So far for tall maize.


def plants(patch: np.ndarray, share: float = PLANT_SHARE) -> np.ndarray:
    """The cells that stand out in the first channel, by their greenness or their height."""
    low, high = _levels(patch)
    return patch[0] > low + max(share * (high - low), _LEAST_PLANT)


def levelled(patch: np.ndarray) -> np.ndarray:
    """The patch without the slope of the ground in its first channel. It must have some data."""
    known = np.isfinite(image := patch[0])
    terms = np.array([known, *np.indices(image.shape)], float)
    low = terms[:, known][:, ::_THINNING].T, image[known][::_THINNING]
    for _ in range(3):  # A plane through the lower half, and again, sinks to the soil.
        plane = np.linalg.lstsq(*low, rcond=None)[0]
        above = low[1] - low[0] @ plane
        low = low[0][above <= np.median(above)], low[1][above <= np.median(above)]
    return np.array([image - np.tensordot(plane, terms, 1), *patch[1:]], patch.dtype)


def plant_radius_m(patches: Sequence[np.ndarray], cell_m: float) -> float:
    """The radius of one flight's larger plants, or half the width of its rows."""
    radii = []
    for patch in patches:
        depths = ndimage.distance_transform_edt(inside := np.pad(plants(patch), 1))
        radii.append(np.percentile(depths[inside], 95) if inside.any() else 0.0)
    return cell_m * float(np.median(radii))


def fallen_m(patches: Sequence[np.ndarray]) -> float:
    """How far one flight's crop would move by falling over, from its levelled heights in metres."""
    return _FALLEN * _span(patches)


def relief_m(patches: np.ndarray) -> float:
    """How high the ridges or the crop stand over the ground's slope, from patches of heights in metres."""
    filled = [levelled(patch) for patch in patches if np.isfinite(patch).all(axis=0).any()]
    return _span(filled) if filled else 0.0


def _span(patches: Sequence[np.ndarray]) -> float:
    return float(np.median([np.ptp(_levels(patch)) for patch in patches]))


def _levels(patch: np.ndarray) -> np.ndarray:
    """Of the soil and of the highest plants, in the first channel."""
    return np.percentile(patch[0, np.isfinite(patch).all(axis=0)], [5, 95])
