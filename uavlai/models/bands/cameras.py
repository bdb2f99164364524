"""Multispectral cameras, and what their bands would record of a finely sampled spectrum."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from uavlai.errors import InputError
from uavlai.readers.rasters import cameras

# Centre and full width at half maximum of each band, in nm.
Camera = Sequence[tuple[float, float]]

# Those that are compared unless others are named.
CAMERAS = ("micasense-dual", "micasense-rededge", "dji-mavic-3m", "dji-p4-multispectral", "parrot-sequoia")
# Between bands farther apart than this, the spectrum is not known.
WIDEST_GAP_NM = 20.0


def camera_bands(camera: str | Camera) -> Camera:
    """The bands of a camera given by name, as text such as "560:27,668:14", or as (centre, width) pairs."""
    with suppress(InputError):
        return cameras.CAMERAS[cameras.camera_name(camera)].filters
    try:
        pairs = [band.split(":") for band in camera.split(",")] if isinstance(camera, str) else camera
        bands = sorted((float(centre), float(width)) for centre, width in pairs)
    except (TypeError, ValueError):
        bands = []
    if not bands or not all(0.01 <= width < centre < math.inf and centre >= 100 for centre, width in bands):
        raise InputError(
            f"Camera {camera!r} is not understood. Give centre:width in nm for each band, such as "
            f"560:27,668:14,842:57, or one of {', '.join(cameras.CAMERAS)}."
        )
    return bands


def band_responses(wavelengths_nm: np.ndarray, camera: Camera) -> np.ndarray:
    """Weights, camera bands by wavelengths (rising), that average a spectrum over each flat-topped band.

    The spectrum is taken as straight between its wavelengths. A band of which less than half lies
    within the spectrum has a row of NaN.
    """
    centre, width = np.array(camera, float).T[:, :, None]
    left, right = wavelengths_nm[:-1], wavelengths_nm[1:]
    start, stop = np.clip(centre - width / 2, left, right), np.clip(centre + width / 2, left, right)
    length = (stop - start) * (right - left <= WIDEST_GAP_NM)
    along = ((start + stop) / 2 - left) / (right - left)
    weights = np.zeros((len(camera), len(wavelengths_nm)))
    weights[:, :-1] += length * (1 - along)
    weights[:, 1:] += length * along
    covered = weights.sum(axis=1, keepdims=True)
    return weights / np.where(covered >= width / 2, covered, np.nan)
