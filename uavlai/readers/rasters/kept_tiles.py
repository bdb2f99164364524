"""The tiles that were decoded for a sample of a file, kept so that the pass over its plots can use them."""

from itertools import product
from typing import Any

import numpy as np
from rasterio.windows import Window

_LEAST_PIXELS = 128**2  # A smaller tile is decoded in about the time that a read of its own takes to begin.


class KeptTiles:
    """Of one file. Each tile that is read is kept, while all fit in `room` bytes."""

    def __init__(self) -> None:
        self.room = 0
        self._tiles: dict[tuple[int, int], np.ndarray] = {}

    def read(self, dataset: Any, window: Window, out: np.ndarray) -> None:
        """Put a window in `out`, which is (bands, rows, cols)."""
        height, width = dataset.block_shapes[0]
        (top, bottom), (left, right) = window.toranges()
        tiled = width < dataset.width and height * width >= _LEAST_PIXELS
        most = tiled * self.room // (height * width * len(out) * out.itemsize)
        starts = range(top - top % height, bottom, height), range(left - left % width, right, width)
        if not (most or (self._tiles and any(corner in self._tiles for corner in product(*starts)))):
            dataset.read(window=window, out=out)
            return
        for y, x in product(*starts):
            if (y, x) not in self._tiles and len(self._tiles) < most:
                rows, cols = min(height, dataset.height - y), min(width, dataset.width - x)
                whole = np.empty_like(out, shape=(len(out), rows, cols))
                dataset.read(window=Window(x, y, cols, rows), out=whole)
                self._tiles[y, x] = whole
            y0, y1, x0, x1 = max(y, top), min(y + height, bottom), max(x, left), min(x + width, right)
            part = out[:, y0 - top : y1 - top, x0 - left : x1 - left]
            # The pass over the plots reads each tile once, and can use its memory afterwards.
            tile = self._tiles.get((y, x)) if most else self._tiles.pop((y, x), None)
            if tile is None:
                dataset.read(window=Window(x0, y0, x1 - x0, y1 - y0), out=part)
            else:
                part[:] = tile[:, y0 - y : y1 - y, x0 - x : x1 - x]

    def forget(self) -> None:
        """Free the tiles, unless they are still being gathered."""
        if not self.room:
            self._tiles.clear()
