"""Gaps in single bands of a multispectral mosaic, filled with a value that the file does not declare."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from uavlai.readers.rasters.raster import Raster

# Near a fill value, as a share of the brightest band's median: 0.002 to 0.005 of reflectance.
_NEAR = 0.01
# Noise that clips a twentieth of a band at 0 leaves several times this share of its readings that near.
_CLIPPED_SHARE = 0.002


def with_band_gaps(raster: Raster, sample: np.ndarray) -> tuple[Raster, np.ndarray]:
    """A copy that knows in which bands a fill value is a gap, and the sample (as stored) without the gaps.

    Each band comes from a lens of its own, and can lack ground that the others have. But 0 may also be a
    dark reading that was clipped, and then other readings of that band come close to it.
    """
    stored = sample[:, raster.bands].astype(float)
    fills = list({*raster.fill.fills, *[-1.0] * (raster.dtype.kind == "i")})
    readings = stored[~np.isin(stored, fills).any(axis=1)]
    if not len(readings):
        return raster, sample
    near = max(_NEAR * np.median(readings, axis=0).max(), 0 if raster.dtype.kind == "f" else 1)
    gaps, whole = [], np.ones(len(sample), bool)
    for fill in fills:
        apart = (np.abs(readings - fill) <= near).mean(axis=0) < _CLIPPED_SHARE
        gaps += [(band, fill) for band in raster.bands[apart].tolist()]
        whole &= (stored[:, apart] != fill).all(axis=1)
    return replace(raster, gaps=tuple(gaps)), sample[whole]
