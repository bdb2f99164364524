"""Sums over the chosen pixels of a cube, band by band, in one pass and without copies."""

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.pixels import flat_view


def band_sums(values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The sums of the values and of their squares as (2, bands), over the chosen of (rows, cols, bands)."""
    sums = np.zeros((2, values.shape[2]))
    flat, row_step, col_step, band_step = flat_view(values)
    if band_step == 1:
        _add_spectra(flat, row_step, col_step, chosen, sums[0], sums[1])
    else:
        _add_rows(flat, row_step, band_step, chosen, sums[0], sums[1])
    return sums


@kernel
def _add_spectra(
    flat: np.ndarray, row_step: int, col_step: int, chosen: np.ndarray, total: np.ndarray, squares: np.ndarray
) -> None:
    for row in range(chosen.shape[0]):
        for col in range(chosen.shape[1]):
            if chosen[row, col]:
                start = np.uint64(row * row_step + col * col_step)
                for band in range(len(total)):
                    value = np.float64(flat[start + np.uint64(band)])
                    total[band] += value
                    squares[band] += value * value


@kernel(fastmath={"reassoc"})
def _add_rows(
    flat: np.ndarray,
    row_step: int,
    band_step: int,
    chosen: np.ndarray,
    total: np.ndarray,
    squares: np.ndarray,
) -> None:
    for band in range(len(total)):
        band_total = band_squares = np.float64(0)
        for row in range(chosen.shape[0]):
            start = np.uint64(row * row_step + band * band_step)
            for col in range(chosen.shape[1]):
                stored = np.float64(flat[start + np.uint64(col)])
                value = stored if chosen[row, col] else np.float64(0)
                band_total += value
                band_squares += value * value
        total[band], squares[band] = band_total, band_squares
