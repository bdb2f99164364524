"""Canopy temperature, from a camera's thermal band and the plant mask of its other bands."""

from __future__ import annotations

import numpy as np
import pandas as pd

from uavlai.columns import Column
from uavlai.methods.vegetation.temperature import Warmth, canopy_temperature, warmth
from uavlai.readers.rasters.mosaic import FULL_COVERAGE, Mosaic
from uavlai.readers.rasters.piece import Piece
from uavlai.readers.rasters.thermal import temperatures
from uavlai.sensors.contract import Measurement
from uavlai.sensors.extras.joining import WholePlots, flags_column

CANOPY = "hsi_temperature"
TEMPERATURE_COLUMNS = {
    CANOPY: Column("Canopy temperature", "°C", "Median of the thermal band over plant pixels."),
    "hsi_temperature_plot": Column(
        "Temperature with soil", "°C", "Mean of the thermal band over all pixels."
    ),
}
TEMPERATURE_FLAGS = {
    "hsi_partial_temperature": f"Under {FULL_COVERAGE:.0%} of the plot's pixels have a temperature.",
    "hsi_mixed_temperature": "The thermal image is too blurred for these plants: their temperature includes "
    "soil.",
}

_Part = tuple[np.ndarray, np.ndarray]


class Temperature:
    """Gathered while the sensor reads its pieces."""

    def __init__(self, mosaic: Mosaic) -> None:
        self._plots: WholePlots[_Part] = WholePlots(mosaic, _finish, 4)

    def see(self, piece: Piece, plant: np.ndarray) -> None:
        """Take a piece with its plant pixels."""
        celsius = np.full(plant.shape, np.nan)
        if piece.raster.thermal:
            celsius[piece.inside] = temperatures(piece, piece.inside)
        sums = piece.weight * np.array([np.count_nonzero(piece.inside), *warmth(celsius, plant)])
        self._plots.add(piece, (celsius[plant & ~np.isnan(celsius)].astype(np.float32), sums))

    def measurement(self) -> Measurement:
        """The columns, once every piece has been seen."""
        *values, share, mixed = self._plots.rows().T
        table = dict(zip(TEMPERATURE_COLUMNS, values, strict=True))
        table |= flags_column(dict(zip(TEMPERATURE_FLAGS, (share < FULL_COVERAGE, mixed == 1), strict=True)))
        return Measurement(pd.DataFrame(table))


def _finish(parts: list[_Part]) -> tuple[float, float, float, bool]:
    area, *totals = np.sum([sums for _, sums in parts], axis=0)
    sums = Warmth(*totals)
    canopy, mixed = canopy_temperature(np.concatenate([leaves for leaves, _ in parts]), sums)
    return canopy, sums.total / sums.pixels if sums.pixels else np.nan, sums.pixels / area, mixed
