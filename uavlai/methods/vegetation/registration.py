"""Whether a mosaic's bands lie on each other. Each has a lens of its own, and must be moved into place.

Pixels are mostly mixtures of two spectra, the soil's and the leaves', in more or less light. So their red,
near infrared and green lie close to one plane, and the determinant of the bands' correlations is small. A
band that is out of place leaves that plane, and comes back to it when it is moved back.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from uavlai.methods.vegetation.patch import REACH, Patch

_STEP = 5  # Pixels between those that are compared with their neighbours, down and across.
_PATCHES = 24  # Enough of them.
_FEWEST = 200  # Of such pixels. Among fewer, some move may fit better by chance.
_NOISE = 1e-4  # The share of a band's mean square that is taken to be noise, even in a drawing.
_MUCH_BETTER = 0.5  # A move must shrink the determinant to this. It does from about 0.7 of a pixel.


def bands_apart(patches: Sequence[Patch]) -> bool:
    """Whether one of the three bands fits the others much better when it is moved by up to REACH pixels."""
    side, found = 2 * REACH + 1, [np.empty((0, 3, (2 * REACH + 1) ** 2), np.float32)]
    for image, valid, _ in patches[:: max(len(patches) // _PATCHES, 1)]:
        if min(valid.shape) >= side:
            around = sliding_window_view(image, (side, side), axis=(0, 1))[::_STEP, ::_STEP]
            whole = sliding_window_view(valid, (side, side))[::_STEP, ::_STEP]
            found.append(around[whole.all(axis=(2, 3))].reshape(-1, 3, side**2))
    around, still = np.concatenate(found), side**2 // 2
    if len(around) < _FEWEST:
        return False
    pixels = around[..., still]
    for band in range(3):
        moved = around[:, band]
        products = np.tile(pixels.T @ pixels, (side**2, 1, 1)).astype(float)
        products[:, band] = products[:, :, band] = moved.T @ pixels
        products[:, band, band] = np.einsum("pm,pm->m", moved, moved)
        squares = np.diagonal(products, axis1=1, axis2=2)
        misfit = np.linalg.det(products * (1 + _NOISE * np.eye(3))) / np.maximum(squares.prod(axis=1), 1e-30)
        if misfit.min() < _MUCH_BETTER * misfit[still]:
            return True
    return False
