"""What the RGB sensor adds on request."""

from __future__ import annotations

from uavlai.readers.rasters.cells import Cell
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.sensors.contract import Measurement
from uavlai.sensors.extras.indices import colour_indices
from uavlai.sensors.extras.joining import joined
from uavlai.sensors.extras.texture import Texture, texture_flags
from uavlai.settings import Settings

COLOUR_FLAGS = {
    "rgb_undefined_index": "An index divides by zero on this plot's colour.",
    **texture_flags("rgb"),
}
# The weights of red, green and blue in scikit-image's grey. Over 256, each level spans 8 of the 256 values.
_GREY = {0: 0.2125 / 256, 1: 0.7154 / 256, 2: 0.0721 / 256}


class ColourExtras:
    """Show it every cell once, as it is stored. Then add its columns to the measurement."""

    def __init__(self, mosaic: Mosaic, settings: Settings) -> None:
        self._settings = settings
        self._texture = Texture("rgb", mosaic, settings.texture, _GREY, "grey") if settings.texture else None

    def see(self, cell: Cell) -> None:
        if self._texture:
            self._texture.see(cell)

    def added_to(self, measured: Measurement) -> Measurement:
        parts = [colour_indices(self._settings, measured.table)] if self._settings.index else []
        parts += [self._texture.measurement()] if self._texture else []
        return joined(measured, *parts) if parts else measured
