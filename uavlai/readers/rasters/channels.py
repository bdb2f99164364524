"""Some bands of a piece, scaled, as one compact array."""

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.pixels import flat_view
from uavlai.readers.rasters.piece import Piece


def scaled_bands(piece: Piece, places: np.ndarray | slice = slice(None)) -> np.ndarray:
    """The raster's usable bands at these places, as (rows, cols, bands) of float32 that is 0 without data."""
    raster, bands = piece.raster, piece.raster.bands[places]
    image = np.empty((*piece.valid.shape, len(bands)), np.float32)
    _gather(
        *flat_view(piece.values),
        piece.valid,
        bands,
        raster.gain,
        raster.offset,
        image.reshape(len(image), -1),
    )
    return image


@kernel
def _gather(
    flat: np.ndarray,
    row_step: int,
    col_step: int,
    band_step: int,
    valid: np.ndarray,
    bands: np.ndarray,
    gain: np.ndarray,
    offset: np.ndarray,
    image: np.ndarray,
) -> None:
    for row in range(len(valid)):
        present, out = valid[row], image[row]
        for place, band in enumerate(bands):
            start, times, plus = row * row_step + band * band_step, gain[band], offset[band]
            for col in range(len(present)):
                # A pixel that is not wanted may lie on a page of the file that need never be read.
                value = flat[np.uint64(start + col * col_step)] * times + plus if present[col] else 0.0
                out[np.uint64(col * len(bands) + place)] = value
