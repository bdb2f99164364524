"""What `--save-layers` offers a sensor, so that no sensor writes a file itself."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np

from uavlai.methods.geometry.grid import Bounds

TERRAIN_FILE, HEIGHT_FILE, POINTS_FILE = "dtm.tif", "chm.tif", "classified.laz"


class LayerWriter(Protocol):
    """Each method opens files by name, and yields a function that adds one part to them."""

    def mask(self, name: str, mosaic: Any) -> AbstractContextManager[Callable[[Any, np.ndarray], None]]:
        """`add(piece, plant)`, from any thread."""

    def heights(
        self, prefix: str, crs: Any, boxes: Sequence[Bounds], cell_m: float
    ) -> AbstractContextManager[Callable[[Bounds, np.ndarray, np.ndarray], None]]:
        """`add(box, terrain, canopy_height)`, with values in metres at the box's `cell_centres`."""

    def points(
        self, crs: Any, corner: Sequence[float], standard_time: bool = False
    ) -> AbstractContextManager[Callable[[Any], None]]:
        """`add(points)`, for classified points near this corner. Times are adjusted standard or week time."""
