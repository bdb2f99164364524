"""Decode the top of a compressed mosaic while the command is still importing its libraries.

Imports keep one core busy for most of a second. Decoding needs only rasterio, and leaves Python free.
"""

import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.windows import Window

from uavlai.readers.rasters.formats import identify, masks_and_overviews

# About what one core decodes in that time, and a step short enough to stop at.
_MOST_BYTES, _STEP_BYTES = 200_000_000, 8_000_000


class _HeadStart(threading.Thread):
    def __init__(self, dataset: Any, step: int) -> None:
        super().__init__()
        self._dataset, self._step = dataset, step
        rows = min(dataset.height, _MOST_BYTES // _row_bytes(dataset))
        self._values = np.empty((rows, dataset.width, dataset.count), dataset.dtypes[0])
        self.done = self._values[:0]
        self.wanted = True

    def run(self) -> None:
        # The reader meets a damaged block again, if a plot lies on it, and reports it then.
        with suppress(Exception), self._dataset as dataset:
            while self.wanted and len(rows := self._values[len(self.done) :][: self._step]):
                dataset.read(
                    window=Window(0, len(self.done), *rows.shape[1::-1]), out=rows.transpose(2, 0, 1)
                )
                self.done = self._values[: len(self.done) + len(rows)]


_STARTED: dict[Path, _HeadStart] = {}


@contextmanager
def head_start(paths: Iterable[str], terrain: str | None = None) -> Iterator[None]:
    """Begin on the first of these files that is worth it, and on a bare-soil terrain.

    Any fault in one is left for the reader to name.
    """
    for path in paths:
        with suppress(Exception):
            _begin(path)
        if _STARTED:
            break
    if terrain:
        with suppress(Exception):
            _begin(terrain)
    try:
        yield
    finally:
        forget(list(_STARTED))


def _begin(path: str) -> None:
    file, driver = identify(path)
    masks_and_overviews(file)
    if driver != "GTiff" or file in _STARTED:
        return
    # The reader will say if it is not georeferenced.
    with warnings.catch_warnings(action="ignore"):
        dataset = rasterio.open(file, driver=driver)
    block_rows = dataset.block_shapes[0][0]
    block_bytes = block_rows * _row_bytes(dataset)
    if (
        dataset.compression
        and (dataset.count == 1 or dataset.interleaving.name == "pixel")
        and block_bytes <= _MOST_BYTES / 4
    ):
        _STARTED[file] = _HeadStart(dataset, block_rows * max(_STEP_BYTES // block_bytes, 1))
        _STARTED[file].start()
    else:
        dataset.close()


def _row_bytes(dataset: Any) -> int:
    return dataset.width * dataset.count * np.dtype(dataset.dtypes[0]).itemsize


def decoded_already(file: Path, window: Window) -> np.ndarray | None:
    """A window as (rows, cols, bands), if the head start got that far. It goes no farther after this."""
    if not (started := _STARTED.get(file)):
        return None
    started.wanted = False
    return started.done[window.toslices()] if window.row_off + window.height <= len(started.done) else None


def forget(files: Iterable[Path]) -> None:
    """Free what was decoded of these files."""
    for file in files:
        if started := _STARTED.pop(file, None):
            started.wanted = False
            started.join()
