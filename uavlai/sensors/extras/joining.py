"""Put together what is found apart: the pieces of a plot, and the columns of a measurement."""

from __future__ import annotations

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from uavlai.columns import FLAGS, join_flags
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.readers.rasters.piece import Piece
from uavlai.sensors.contract import Measurement

Part = TypeVar("Part")


class WholePlots(Generic[Part]):
    """For measures that need all of a plot at once. Its parts are kept only until the last has come.

    `finish(parts)` gives a plot's numbers. It gets the parts in one order, whichever thread came first.
    """

    def __init__(self, mosaic: Mosaic, finish: Callable[[list[Part]], Any], width: int) -> None:
        self.placements = {placed.raster.path: placed for placed in mosaic.placements}
        self._finish, self._lock = finish, threading.Lock()
        self._rows = np.full((len(mosaic.placements[0].boxes), width), np.nan)
        self._parts: dict[int, dict[tuple[Any, ...], Part]] = defaultdict(dict)
        self._pixels: Counter[tuple[int, Any]] = Counter()

    def add(self, piece: Piece, part: Part) -> None:
        """Take what one piece gave. Any thread may call this, once for each piece."""
        plot, path = piece.plot, piece.raster.path
        pixels, expected = int(np.count_nonzero(piece.inside)), self.placements[path].pixel_counts[plot]
        with self._lock:
            self._parts[plot][path, *piece.window.flatten()] = part
            self._pixels[plot, path] += pixels
            whole = self._parts.pop(plot) if self._pixels[plot, path] == expected else None
        if whole:
            self._close(plot, whole)

    def rows(self) -> np.ndarray:
        """(plots, width), with NaN for a plot that had no piece. Plots with gaps are finished now."""
        while self._parts:
            self._close(*self._parts.popitem())
        return self._rows

    def _close(self, plot: int, parts: Mapping[tuple[Any, ...], Part]) -> None:
        self._rows[plot] = self._finish([parts[key] for key in sorted(parts)])


def flags_column(raised: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """`qc_flags`, from the rows that carry each flag."""
    cells = np.full(len(next(iter(raised.values()))), "", object)
    for flag, rows in raised.items():
        cells[rows] += np.where(cells[rows] == "", flag, f";{flag}").astype(object)
    return {FLAGS: cells}


def joined(*parts: Measurement) -> Measurement:
    """One measurement with the columns, flags, layers, records and notes of all."""
    flags = np.full(len(parts[0].table), "", object)
    for cells in (part.table[FLAGS].to_numpy(object) for part in parts if FLAGS in part.table):
        rows = cells != ""
        flags[rows] = [join_flags(pair) for pair in zip(flags[rows], cells[rows], strict=True)]
    table = pd.concat([part.table.drop(columns=FLAGS, errors="ignore") for part in parts], axis=1)
    return Measurement(
        table.assign(**{FLAGS: flags}),
        {name: layer for part in parts for name, layer in part.layers.items()},
        {key: value for part in parts for key, value in part.record.items()},
        list(dict.fromkeys(note for part in parts for note in part.notes)),
        {name: column for part in parts for name, column in part.columns.items()},
    )
