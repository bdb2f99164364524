"""Canopy temperature, from a camera's thermal band and the plant mask of its other bands."""

from __future__ import annotations

import numpy as np
import pandas as pd

from uavlai.columns import Column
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
}

_Part = tuple[np.ndarray, np.ndarray]


class Temperature:
    """Gathered while the sensor reads its pieces."""

    def __init__(self, mosaic: Mosaic) -> None:
        self._plots: WholePlots[_Part] = WholePlots(mosaic, _finish, 3)

    def see(self, piece: Piece, plant: np.ndarray) -> None:
        """Take a piece with its plant pixels."""
        plant = plant[piece.inside]
        celsius = temperatures(piece, piece.inside) if piece.raster.thermal else np.full(len(plant), np.nan)
        known = ~np.isnan(celsius)
        sums = piece.weight * np.array([celsius[known].sum(), known.sum(), len(known)])
        self._plots.add(piece, (celsius[known & plant].astype(np.float32), sums))

    def measurement(self) -> Measurement:
        """The columns, once every piece has been seen."""
        *values, share = self._plots.rows().T
        table = dict(zip(TEMPERATURE_COLUMNS, values, strict=True))
        table |= flags_column({"hsi_partial_temperature": share < FULL_COVERAGE})
        return Measurement(pd.DataFrame(table))


def _finish(parts: list[_Part]) -> tuple[float, float, float]:
    leaves = np.concatenate([own for own, _ in parts])
    total, known, area = np.sum([sums for _, sums in parts], axis=0)
    # Pixels at the leaves' edges hold soil, which can be 20 °C warmer. They would draw a mean up.
    return np.median(leaves) if len(leaves) else np.nan, total / known if known else np.nan, known / area
