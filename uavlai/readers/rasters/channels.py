"""Some bands of a piece, scaled, as one compact array."""

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.pixels import Flat, flat_view
from uavlai.readers.rasters.piece import Piece


def scaled_bands(piece: Piece, places: np.ndarray | slice = slice(None)) -> np.ndarray:
    """The raster's usable bands at these places, as (rows, cols, bands) of float32 that is 0 without data."""
    raster, bands = piece.raster, piece.raster.bands[places]
    image = np.empty((*piece.valid.shape, len(bands)), np.float32)
    scale = np.array([raster.gain[bands], raster.offset[bands]])
    stored = flat_view(piece.values)
    gather = _gather_rgba if stored[2:] == (4, 1) and bands.tolist() == [0, 1, 2] else _gather
    gather(stored, piece.valid, bands, scale, image.reshape(len(image), -1))
    return image


@kernel
def _gather(stored: Flat, valid: np.ndarray, bands: np.ndarray, scale: np.ndarray, image: np.ndarray) -> None:
    (flat, row_step, col_step, band_step), (gain, offset) = stored, scale
    for row in range(len(valid)):
        present, out = valid[row], image[row]
        for place, band in enumerate(bands):
            start, times, plus = row * row_step + band * band_step, gain[place], offset[place]
            for col in range(len(present)):
                # A pixel that is not wanted may lie on a page of the file that need never be read.
                value = flat[np.uint64(start + col * col_step)] * times + plus if present[col] else 0.0
                out[np.uint64(col * len(bands) + place)] = value


@kernel
def _gather_rgba(
    stored: Flat, valid: np.ndarray, _: np.ndarray, scale: np.ndarray, image: np.ndarray
) -> None:
    """The usual mosaic. With steps that it knows, the compiler takes several pixels at a time."""
    gain, offset = (scale[0, 0], scale[0, 1], scale[0, 2]), (scale[1, 0], scale[1, 1], scale[1, 2])
    for row in range(len(valid)):
        line, present, out = stored.memory[row * stored.row_step :], valid[row], image[row]
        for col in range(len(present)):
            for band in range(3):
                value = line[4 * col + band] * gain[band] + offset[band]
                out[3 * col + band] = value if present[col] else 0.0
