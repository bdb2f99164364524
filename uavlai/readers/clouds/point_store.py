"""Points filed by grid cell in a temporary file, so that any plot can be fetched in bounded memory.

Each chunk of the cloud is sorted by cell and appended as a run. Only the cells near plots exist, held as
spans of a row-major numbering, so plots may lie kilometres apart.
"""

import mmap
import threading
from dataclasses import dataclass, fields
from typing import IO, NamedTuple

import numpy as np
import pyproj
import shapely

from uavlai.compiled import kernel

_MOST_CELLS = 1_000_000
# Mapped pages count as resident memory, so the map is renewed after this much has been read through it.
_REMAP_BYTES = 50_000_000

_RECORD = np.dtype(
    [
        *[(name, "f8") for name in ("x", "y", "z", "gps_time")],
        ("scan_angle", "f4"),
        ("source", "u4"),
        ("intensity", "f4"),
        *[(name, "u1") for name in ("return_number", "return_count", "classification")],
    ],
    align=True,
)


@dataclass(frozen=True)
class Points:
    """Returns in metres. `source` joins the point source ID and the scanner channel.

    `scan_angle` is in degrees, with its sign, or 0 where it is unusable. `gps_time` is 0
    where the format has none.
    """

    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    gps_time: np.ndarray
    scan_angle: np.ndarray
    source: np.ndarray
    intensity: np.ndarray
    return_number: np.ndarray
    return_count: np.ndarray
    classification: np.ndarray

    @property
    def cos_angle(self) -> np.ndarray:
        """The absolute cosine of the scan angle."""
        return np.abs(np.cos(self.scan_angle * np.float32(np.pi / 180)))

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Points":
        if isinstance(chosen, np.ndarray) and chosen.dtype == bool:
            chosen = np.flatnonzero(chosen)
        return Points(**{name: values[chosen] for name, values in vars(self).items()})


class Run(NamedTuple):
    """One chunk's records sorted by cell: the cells that occur, and where each one's records end."""

    records: np.ndarray
    cells: np.ndarray
    ends: np.ndarray


class PointStore:
    """The points within `margin_m` of the outlines' boxes. Fill with `sort` and `append`, then `finish`."""

    def __init__(self, outlines: np.ndarray, crs: pyproj.CRS, margin_m: float, file: IO[bytes]) -> None:
        self.outlines, self.crs, self.margin_m = outlines, crs, margin_m
        self.standard_time = False
        """Whether `gps_time` is adjusted standard GPS time in every file, and not seconds of the week."""
        self._file, self._lock = file, threading.Lock()
        self._runs: list[tuple[np.ndarray, np.ndarray]] = []
        self._nadir: list[bool] = []
        self._records = np.empty(0, _RECORD)
        self._bytes_read = _REMAP_BYTES

        parts = shapely.get_parts(outlines)
        boxes = shapely.bounds(parts[~shapely.is_empty(parts)]) + margin_m * np.array([-1, -1, 1, 1])
        area = np.prod(boxes[:, 2:] - boxes[:, :2], axis=1).sum()
        self._cell_m = float(np.ceil(np.sqrt(area / _MOST_CELLS)))
        self._origin = np.floor(boxes[:, :2].min(axis=0) / self._cell_m) * self._cell_m
        self._size = ((boxes[:, 2:].max(axis=0) - self._origin) // self._cell_m).astype(np.int64) + 1
        self._starts, self._stops = self._spans(boxes)
        self._firsts = np.concatenate([[0], np.cumsum(self._stops - self._starts)])

    def sort(self, points: Points, usable: np.ndarray) -> Run:
        """File one chunk. This is safe on several threads at once."""
        cells = np.empty(len(points), np.int32)
        counts = np.zeros(self._firsts[-1], np.int64)
        grid = (*self._origin, self._cell_m, *self._size, self._starts, self._stops, self._firsts)
        _locate(points.x, points.y, usable, *grid, cells, counts)
        ends = np.cumsum(counts)
        records = np.empty(ends[-1], _RECORD)
        _scatter(*vars(points).values(), cells, ends - counts, records)
        present = np.flatnonzero(counts)
        return Run(records, present.astype(np.int32), ends[present].astype(np.int32))

    def append(self, run: Run) -> None:
        """Add runs in the order of the files, which then is the order of the points within a cell."""
        self._file.write(run.records.view(np.uint8).data)
        self._runs.append((run.cells, run.ends))

    def end_file(self, nadir: bool) -> None:
        """Close a file's runs. With `nadir`, its scan angles are replaced by straight down."""
        self._nadir += [nadir] * (len(self._runs) - len(self._nadir))

    def finish(self) -> None:
        """Make the store ready for reading."""
        self._file.flush()
        cells, ends = zip(*self._runs, strict=True)
        self._runs = []
        entries = np.cumsum([0, *map(len, cells)])
        bases = np.cumsum([0, *(int(end[-1]) if len(end) else 0 for end in ends)])
        self._index = (np.concatenate(cells), np.concatenate(ends), entries, bases, np.array(self._nadir))

    def points(self, plot: int) -> Points:
        """A plot's points with all those within the margin, and some a little farther."""
        return self._fetch(self._cells_under(self.outlines[plot], self.margin_m))

    def points_in(self, polygon: shapely.Geometry) -> Points:
        """The gathered points of the cells under a polygon's box, so some lie a little outside it."""
        return self._fetch(self._cells_under(polygon, 0))

    def count_in(self, polygon: shapely.Geometry) -> int:
        """How many points `points_in` would give."""
        return int(self._slices(self._cells_under(polygon, 0))[:, 1].sum())

    def _spans(self, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The starts and stops of the disjoint spans of the row-major numbering that cover the boxes."""
        low = np.maximum((boxes[:, :2] - self._origin) // self._cell_m, 0).astype(np.int64)
        high = np.minimum((boxes[:, 2:] - self._origin) // self._cell_m + 1, self._size).astype(np.int64)
        rows = np.where((high > low).all(axis=1), high[:, 1] - low[:, 1], 0)
        box = np.repeat(np.arange(len(boxes)), rows)
        row = low[box, 1] + np.arange(len(box)) - (np.cumsum(rows) - rows)[box]
        starts, stops = np.sort(row * self._size[0] + [low[box, 0], high[box, 0]], axis=1)
        apart = starts[1:] > stops[:-1]
        return np.append(starts[:1], starts[1:][apart]), np.append(stops[:-1][apart], stops[-1:])

    def _cells_under(self, polygon: shapely.Geometry, margin_m: float) -> np.ndarray:
        """Ranges of stored cells, as a row of starts and a row of stops."""
        parts = shapely.get_parts(polygon)
        boxes = shapely.bounds(parts[~shapely.is_empty(parts)]) + margin_m * np.array([-1, -1, 1, 1])
        keys = np.array(self._spans(boxes))
        span = np.maximum(np.searchsorted(self._starts, keys, side="right") - 1, 0)
        return self._firsts[span] + np.clip(keys, self._starts[span], self._stops[span]) - self._starts[span]

    def _slices(self, ranges: np.ndarray) -> np.ndarray:
        """Rows of (first record, count, nadir), by cell and then by run, whatever the chunk size was."""
        found = _find(ranges, *self._index, np.empty((0, 4), np.int64))
        slices = np.empty((found, 4), np.int64)
        _find(ranges, *self._index, slices)
        return slices[np.argsort(slices[:, 3], kind="stable")]

    def _fetch(self, ranges: np.ndarray) -> Points:
        slices = self._slices(ranges)
        count = slices[:, 1].sum()
        points = Points(*(np.empty(count, _RECORD[field.name]) for field in fields(Points)))
        if count:
            with self._lock:
                # The system maps some 64 kB around each place that is touched.
                self._bytes_read += count * _RECORD.itemsize + 32_768 * np.count_nonzero(ranges[1])
                if self._bytes_read > _REMAP_BYTES:
                    mapped = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
                    self._records, self._bytes_read = np.frombuffer(mapped, _RECORD), 0
                records = self._records
            _gather(records, slices, *vars(points).values())
        return points


@kernel
def _first_at_least(values: np.ndarray, low: int, high: int, wanted: int) -> int:
    while low < high:
        middle = (low + high) // 2
        if values[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _locate(
    x: np.ndarray, y: np.ndarray, usable: np.ndarray, left: float, bottom: float, cell_m: float,
    width: int, height: int, starts: np.ndarray, stops: np.ndarray, firsts: np.ndarray,
    cells: np.ndarray, counts: np.ndarray,
) -> None:  # fmt: skip
    span = np.int64(0)
    for i in range(len(x)):
        cells[i] = -1
        column, row = (x[i] - left) / cell_m, (y[i] - bottom) / cell_m
        if usable[i] and 0 <= column < width and 0 <= row < height:
            key = int(row) * width + int(column)
            if not starts[span] <= key < stops[span]:
                span = _first_at_least(stops, np.int64(0), len(stops) - 1, key + 1)
            if starts[span] <= key < stops[span]:
                cells[i] = firsts[span] + key - starts[span]
                counts[cells[i]] += 1


@kernel
def _scatter(
    x: np.ndarray, y: np.ndarray, z: np.ndarray, time: np.ndarray, angle: np.ndarray, source: np.ndarray,
    intensity: np.ndarray, number: np.ndarray, count: np.ndarray, kind: np.ndarray,
    cells: np.ndarray, places: np.ndarray, records: np.ndarray,
) -> None:  # fmt: skip
    for i in range(len(x)):
        if cells[i] >= 0:
            record = records[places[cells[i]]]
            places[cells[i]] += 1
            record.x, record.y, record.z, record.gps_time = x[i], y[i], z[i], time[i]
            record.scan_angle, record.source, record.intensity = angle[i], source[i], intensity[i]
            record.return_number, record.return_count, record.classification = number[i], count[i], kind[i]


@kernel
def _find(
    ranges: np.ndarray, cells: np.ndarray, ends: np.ndarray, entries: np.ndarray, bases: np.ndarray,
    nadir: np.ndarray, slices: np.ndarray,
) -> int:  # fmt: skip
    """Count the (run, cell) slices in the ranges, and describe as many as `slices` has room for."""
    found = 0
    for run in range(len(nadir)):
        entry, last = entries[run], entries[run + 1]
        for r in range(ranges.shape[1]):
            entry = _first_at_least(cells, entry, last, ranges[0, r])
            while entry < last and cells[entry] < ranges[1, r]:
                if found < len(slices):
                    start = ends[entry - 1] if entry > entries[run] else 0
                    slices[found, 0], slices[found, 1] = bases[run] + start, ends[entry] - start
                    slices[found, 2], slices[found, 3] = nadir[run], cells[entry]
                found += 1
                entry += 1
    return found


@kernel
def _gather(
    records: np.ndarray, slices: np.ndarray, x: np.ndarray, y: np.ndarray, z: np.ndarray, time: np.ndarray,
    angle: np.ndarray, source: np.ndarray, intensity: np.ndarray, number: np.ndarray, count: np.ndarray,
    kind: np.ndarray,
) -> None:  # fmt: skip
    i = 0
    for s in range(len(slices)):
        for place in range(slices[s, 0], slices[s, 0] + slices[s, 1]):
            record = records[place]
            x[i], y[i], z[i], time[i] = record.x, record.y, record.z, record.gps_time
            angle[i] = 0 if slices[s, 2] else record.scan_angle
            source[i], intensity[i] = record.source, record.intensity
            number[i], count[i], kind[i] = record.return_number, record.return_count, record.classification
            i += 1
