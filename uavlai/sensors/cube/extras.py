"""Everything that a cube gives beside its mask, cover and mean spectrum."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from uavlai.columns import Column
from uavlai.readers.rasters.cells import Cell
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.sensors.contract import Measurement
from uavlai.sensors.cube.spectra import INDEX_COLUMNS, SPECTRUM_FLAGS, band_notes, usual_indices
from uavlai.sensors.cube.temperature import CANOPY, TEMPERATURE_COLUMNS, TEMPERATURE_FLAGS, Temperature
from uavlai.sensors.extras.indices import cube_indices, cube_notes, cube_requests
from uavlai.sensors.extras.joining import joined
from uavlai.sensors.extras.texture import Texture, texture_flags
from uavlai.settings import Settings

EXTRA_COLUMNS: dict[str, Column] = INDEX_COLUMNS | TEMPERATURE_COLUMNS
EXTRA_FLAGS = SPECTRUM_FLAGS | TEMPERATURE_FLAGS | texture_flags("hsi")
# Texture is of the near infrared, where leaves and their shadows differ most.
_TEXTURE_NM = 800


class CubeExtras:
    """Show it every cell once, with its plant pixels. Then add its columns to the measurement."""

    def __init__(self, mosaic: Mosaic, wavelengths: np.ndarray, settings: Settings) -> None:
        self._mosaic, self._wavelengths, self._camera = mosaic, wavelengths, settings.camera
        thermal = any(raster.thermal for raster in mosaic.rasters)
        self._temperature = Temperature(mosaic) if thermal else None
        self._requests = cube_requests(settings, wavelengths, thermal)
        self._texture = None
        if settings.texture:
            band = int(np.abs(wavelengths - _TEXTURE_NM).argmin())
            of = f"reflectance at {wavelengths[band]:g} nm"
            self._texture = Texture("hsi", mosaic, settings.texture, {band: 1.0}, of)

    @property
    def notes(self) -> list[str]:
        """What the user should know about the bands. It is known before any pixel is read."""
        return band_notes(self._mosaic, self._wavelengths) + cube_notes(self._requests, self._wavelengths)

    def see(self, cell: Cell, plant: np.ndarray) -> None:
        if self._temperature:
            for piece, at in cell.pieces():
                self._temperature.see(piece, plant[at] & piece.inside)
        if self._texture:
            self._texture.see(cell)

    def added_to(self, measured: Measurement) -> Measurement:
        spectra = measured.layers["band_mean"].to_numpy()
        seen = measured.table["qc_hsi_pixels"].to_numpy() > 0
        usual = usual_indices(self._mosaic, self._wavelengths, spectra, seen)
        warm = [self._temperature.measurement()] if self._temperature else []
        celsius = warm[0].table[CANOPY].to_numpy() if warm else np.nan
        asked = [cube_indices(self._requests, spectra, self._wavelengths, celsius)] if self._requests else []
        grain = [self._texture.measurement()] if self._texture else []
        whole = joined(usual, measured, *warm, *asked, *grain)
        return replace(whole, record=whole.record | {"camera": self._camera}, notes=whole.notes + self.notes)
