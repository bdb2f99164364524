"""A multispectral camera's thermal band, in degrees Celsius."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from uavlai.readers.rasters.lookup import values_at
from uavlai.readers.rasters.piece import Piece, read_piece
from uavlai.readers.rasters.raster import Raster

_ZERO_K = -273.15
# What a field can measure in °C, from a frosty dawn to dark soil at noon.
_FIELD_C = (-30.0, 85.0)
# As gain and offset, in the order in which they are tried. MicaSense and Sentera store centikelvin. Metashape
# users divide every band by 32,768, which leaves it from 0.74 to 1.09.
_UNITS = {
    "centikelvin / 32768": (327.68, _ZERO_K),
    "°C": (1.0, 0.0),
    "kelvin": (1.0, _ZERO_K),
    "centikelvin": (0.01, _ZERO_K),
}
_FAHRENHEIT = ("f", "°f", "degf", "deg f", "fahrenheit")


def in_celsius(raster: Raster, band: int, sample: np.ndarray) -> Raster | None:
    """A copy that reads this band in °C, with the unit among its findings; None if it holds no temperatures.

    The ranges of the units do not overlap in a field, so the `sample` (as stored) tells which it is.
    """
    low, high = raster.fill.possible
    stored = sample[:, band]
    stored = stored[(stored >= low) & (stored <= high) & ~np.isin(stored, raster.fill.fills)]
    # An 8-bit band is a picture, stretched between limits that it does not state.
    if not len(stored) or (raster.dtype == np.uint8 and raster.gain[band] == 1):
        return None
    usual = np.percentile(stored, [5, 95]) * raster.gain[band] + raster.offset[band]
    stated = raster.units[band].lower()
    for unit, (gain, offset) in ({"°F": (5 / 9, -160 / 9)} if stated in _FAHRENHEIT else _UNITS).items():
        coldest, warmest = usual * gain + offset
        # A band that lies wholly between 0 and 1 is reflectance, or stretched.
        fraction = gain == 1 and 0 <= min(usual) <= max(usual) <= 1
        if _FIELD_C[0] <= coldest and warmest <= _FIELD_C[1] and not fraction:
            converted = replace(raster, gain=raster.gain * gain, offset=raster.offset * gain + offset)
            return replace(converted, bands=np.array([band])).noting(thermal_unit=unit)
    return None


def temperatures(piece: Piece, where: np.ndarray) -> np.ndarray:
    """°C at the marked pixels of a piece of a cube, row by row, and NaN where it is not known."""
    cube, (thermal, *others) = piece.raster, piece.raster.thermal
    if thermal.path == cube.path:
        stored = piece.values[..., thermal.bands[0]][where]
        return np.where(np.isin(stored, thermal.fill.fills), np.nan, _celsius(thermal, stored))
    if not others and _grid(thermal) == _grid(cube):
        own = read_piece(thermal, piece.window)
        return np.where(own.valid[where], _celsius(thermal, own.values[..., 0][where]), np.nan)
    return values_at(
        cube.thermal, lambda own: _celsius(own.raster, own.values[..., 0]), *piece.centres(where), cube.crs
    )


def _grid(raster: Raster) -> tuple[object, ...]:
    return raster.transform, raster.width, raster.height, raster.crs and raster.crs.srs


def _celsius(thermal: Raster, stored: np.ndarray) -> np.ndarray:
    degrees = stored * thermal.gain[thermal.bands[0]] + thermal.offset[thermal.bands[0]]
    return np.where((degrees >= _FIELD_C[0]) & (degrees <= _FIELD_C[1]), degrees, np.nan)
