"""Decode the top of a compressed mosaic while the command is still importing its libraries.

Imports keep one core busy for most of a second. Decoding needs only rasterio, and leaves Python free.
"""

import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.env import set_gdal_config
from rasterio.windows import Window

from uavlai.readers.rasters.formats import identify, masks_and_overviews

# About what one core decodes in that time, and a step short enough to stop at.
_MOST_BYTES, _STEP_BYTES = 200_000_000, 8_000_000
_CACHE_BYTES = 2**25  # GDAL would otherwise keep a second copy of all that is decoded.
_MOST_FILES = 12  # Of one sensor. So many may be its bands; more are tiles.


class _Top:
    """The first rows of one file. It may take this `share` of the bytes."""

    def __init__(self, dataset: Any, share: float) -> None:
        self.dataset, block_rows, row_bytes = dataset, dataset.block_shapes[0][0], _row_bytes(dataset)
        self._step = block_rows * max(int(share * _STEP_BYTES) // (block_rows * row_bytes), 1)
        rows = min(dataset.height, int(share * _MOST_BYTES) // row_bytes)
        self._values = np.empty((rows, dataset.width, dataset.count), dataset.dtypes[0])
        self.done = self._values[:0]
        self.wanted = True

    def advance(self) -> bool:
        """Decode some more rows, and say whether it did."""
        rows = self._values[len(self.done) :][: self._step]
        if self.wanted and len(rows):
            # The reader meets a damaged block again, if a plot lies on it, and reports it then.
            with suppress(Exception):
                window = Window(0, len(self.done), *rows.shape[1::-1])
                self.dataset.read(window=window, out=rows.transpose(2, 0, 1))
                self.done = self._values[: len(self.done) + len(rows)]
                return True
        self.dataset.close()
        return False


_STARTED: dict[Path, _Top] = {}


@contextmanager
def head_start(sensors: Iterable[Sequence[str]], terrain: str | None = None) -> Iterator[threading.Thread]:
    """Begin on the files of the first of these sensors that is worth it, and on a bare-soil terrain.

    Any fault in a file is left for the reader to name.
    """
    set_gdal_config("GDAL_CACHEMAX", _CACHE_BYTES)
    for paths in sensors:
        if not _STARTED:
            _begin(paths if len(paths) <= _MOST_FILES else paths[:1])
    _begin([terrain] if terrain else [])
    thread = threading.Thread(target=_take_turns, args=(list(_STARTED.values()),))
    thread.start()
    try:
        yield thread
    finally:
        forget(list(_STARTED))
        thread.join()


def _take_turns(tops: list[_Top]) -> None:
    while tops:
        tops[:] = [top for top in tops if top.advance()]


def _begin(paths: Sequence[str]) -> None:
    for path in paths:
        with suppress(Exception):
            file, driver = identify(path)
            masks_and_overviews(file)
            if driver != "GTiff" or file in _STARTED:
                continue
            # The reader will say if it is not georeferenced.
            with warnings.catch_warnings(action="ignore"):
                dataset = rasterio.open(file, driver=driver)
            by_pixel = dataset.count == 1 or dataset.interleaving.name == "pixel"
            small = dataset.block_shapes[0][0] * _row_bytes(dataset) <= _MOST_BYTES / len(paths) / 4
            if dataset.compression and by_pixel and small:
                _STARTED[file] = _Top(dataset, 1 / len(paths))
            else:
                dataset.close()


def _row_bytes(dataset: Any) -> int:
    return dataset.width * dataset.count * np.dtype(dataset.dtypes[0]).itemsize


def decoded_already(file: Path, window: Window) -> np.ndarray | None:
    """A window as (rows, cols, bands), if the head start has got that far."""
    top = _STARTED.get(file)
    return top.done[window.toslices()] if top and window.row_off + window.height <= len(top.done) else None


def halt(files: Iterable[Path]) -> None:
    """Go no farther in these files, as the reader now takes every core."""
    for file in files:
        if top := _STARTED.get(file):
            top.wanted = False


def forget(files: Sequence[Path]) -> None:
    """Free what was decoded of these files."""
    halt(files)
    for file in files:
        _STARTED.pop(file, None)
