"""Points filed by grid cell, so that any plot can be fetched. A large cloud goes to a temporary file.

Each chunk of the cloud is sorted by cell and appended as a run. Only the cells near plots exist, held as
spans of a row-major numbering, so plots may lie kilometres apart.
"""

import mmap
import threading
from typing import IO, NamedTuple

import numpy as np
import pyproj
import shapely

from uavlai.compiled import kernel
from uavlai.readers.clouds.records import RECORD, Z_STEPS_PER_M, Points

_MOST_CELLS = 1_000_000
# A cell's side is cut into so many steps. In cells of up to 6 m, whole millimetres stay exact.
_CELL_STEPS = 60_000
# With the libraries and two tiles at work, this keeps a run under a gigabyte.
_MOST_HELD_BYTES = 290_000_000
# Less is held where the plots themselves take room, as the cells of a map do.
_BYTES_PER_PLOT = 3000
# Mapped pages count as resident memory, so the map is renewed after this much has been read through it.
_REMAP_BYTES = 50_000_000


class Run(NamedTuple):
    """One chunk's records sorted by cell: the cells that occur, and where each one's records end.

    `first` is the place of its first record in the store's memory, or None if it is to go to the file.
    """

    records: np.ndarray
    cells: np.ndarray
    ends: np.ndarray
    first: int | None


class PointStore:
    """The points within `margin_m` of the outlines' boxes, of which there are at most `most_points`.

    For each chunk, `make_room`, fill the run's records and `append` it. Then `finish`.
    """

    def __init__(
        self, outlines: np.ndarray, crs: pyproj.CRS, margin_m: float, most_points: int, file: IO[bytes]
    ) -> None:
        self.outlines, self.crs, self.margin_m = outlines, crs, margin_m
        self.standard_time = False
        """Whether `gps_time` is adjusted standard GPS time in every file, and not seconds of the week."""
        self._file, self._lock = file, threading.Lock()
        self._runs: list[tuple[np.ndarray, np.ndarray, int]] = []
        self._angle_steps: list[float] = []
        self._in_memory = most_points * RECORD.itemsize + _BYTES_PER_PLOT * len(outlines) <= _MOST_HELD_BYTES
        self._records, self._filled = np.empty(most_points if self._in_memory else 0, RECORD), 0
        self._bytes_read = _REMAP_BYTES

        boxes = _boxes(outlines, margin_m)
        # The boxes of a map's cells overlap many times, and those of two trials may lie far apart.
        extent = boxes[:, 2:].max(axis=0) - boxes[:, :2].min(axis=0)
        area = min(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1).sum(), extent.prod())
        self._cell_m = float(np.ceil(np.sqrt(area / _MOST_CELLS)))
        self._origin = np.floor(boxes[:, :2].min(axis=0) / self._cell_m) * self._cell_m
        self._size = ((boxes[:, 2:].max(axis=0) - self._origin) // self._cell_m).astype(np.int64) + 1
        self._starts, self._stops = self._spans(boxes)
        self._firsts = np.concatenate([[0], np.cumsum(self._stops - self._starts)])

    def make_room(self, x: np.ndarray, y: np.ndarray) -> tuple[Run, np.ndarray, np.ndarray]:
        """An unfilled run, each point's place in it or -1, and rows of the records' x and y.

        This is safe on several threads at once.
        """
        steps = np.empty((2, len(x)), np.uint16)
        places, ends = np.empty(len(x), np.int32), np.zeros(self._firsts[-1], np.int32)
        grid = (*self._origin, self._cell_m, *self._size, self._starts, self._stops, self._firsts)
        _locate(x, y, *grid, places, steps, ends)
        present, count = np.flatnonzero(np.diff(ends, prepend=0)).astype(np.int32), int(ends[-1])
        if not self._in_memory:
            return Run(np.empty(count, RECORD), present, ends[present], None), places, steps
        with self._lock:
            first, self._filled = self._filled, self._filled + count
        return Run(self._records[first : first + count], present, ends[present], first), places, steps

    def append(self, run: Run) -> None:
        """Add runs in the order of the files, which then is the order of the points within a cell."""
        first = run.first
        if first is None:
            first, self._filled = self._filled, self._filled + len(run.records)
            self._file.write(run.records.view(np.uint8).data)
        self._runs.append((run.cells, run.ends, first))

    def end_file(self, angle_step_deg: float) -> None:
        """Close a file's runs. A step of 0 replaces its scan angles by straight down."""
        self._angle_steps += [angle_step_deg] * (len(self._runs) - len(self._angle_steps))

    def finish(self) -> None:
        """Make the store ready for reading."""
        self._file.flush()
        self._records.flags.writeable = False
        cells, ends, bases = zip(*self._runs, strict=True)
        self._runs = []
        counts = np.zeros(self._firsts[-1] + 1, np.int64)
        for present, own in zip(cells, ends, strict=True):
            counts[present + 1] += np.diff(own, prepend=0)
        self._before = counts.cumsum()
        entries = np.cumsum([0, *map(len, cells)])
        self._index = np.concatenate(cells), np.concatenate(ends), entries, np.array(bases)

    def points(self, plot: int) -> Points:
        """A plot's points with all those within the margin, and some a little farther."""
        return self._fetch(self._cells_under(self.outlines[plot], self.margin_m))

    def points_in(self, polygon: shapely.Geometry) -> Points:
        """The gathered points of the cells under a polygon's box, so some lie a little outside it."""
        return self._fetch(self._cells_under(polygon, 0))

    def count_in_box(self, box: tuple[float, ...]) -> float:
        """The points in a box of whole metres. Cells that are larger count by their share in it."""
        corners = np.reshape(box, (2, 2))
        cells = np.ptp((corners - self._origin) // self._cell_m, axis=0) + 1
        share = np.prod(np.ceil(np.ptp(corners, axis=0)) / (cells * self._cell_m))
        return float(share * self._count(self._cells_in(np.array([box]))))

    def count_in(self, polygon: shapely.Geometry) -> int:
        """How many points `points_in` would give."""
        return self._count(self._cells_under(polygon, 0))

    def _count(self, ranges: np.ndarray) -> int:
        return int((self._before[ranges[1]] - self._before[ranges[0]]).sum())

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
        return self._cells_in(_boxes(polygon, margin_m))

    def _cells_in(self, boxes: np.ndarray) -> np.ndarray:
        """Ranges of stored cells, as a row of starts and a row of stops."""
        keys = np.array(self._spans(boxes))
        span = np.maximum(np.searchsorted(self._starts, keys, side="right") - 1, 0)
        return self._firsts[span] + np.clip(keys, self._starts[span], self._stops[span]) - self._starts[span]

    def _slices(self, ranges: np.ndarray) -> np.ndarray:
        """Rows of (first record, count, run, cell), by cell and then by run, whatever the chunk size was."""
        found = _find(ranges, *self._index, np.empty((0, 4), np.int64))
        slices = np.empty((found, 4), np.int64)
        _find(ranges, *self._index, slices)
        return slices[np.argsort(slices[:, 3], kind="stable")]

    def _fetch(self, ranges: np.ndarray) -> Points:
        slices = self._slices(ranges)
        count = slices[:, 1].sum()
        span = np.searchsorted(self._firsts, slices[:, 3], side="right") - 1
        rows, columns = np.divmod(self._starts[span] + slices[:, 3] - self._firsts[span], self._size[0])
        corners = self._origin + np.column_stack([columns, rows]) * self._cell_m
        points = Points.empty(count)
        with self._lock:
            if count and not self._in_memory:
                # The system maps some 64 kB around each place that is touched.
                self._bytes_read += count * RECORD.itemsize + 32_768 * np.count_nonzero(ranges[1])
                if self._bytes_read > _REMAP_BYTES:
                    mapped = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
                    self._records, self._bytes_read = np.frombuffer(mapped, RECORD), 0
            records = self._records
        angle_steps = np.array(self._angle_steps, np.float32)
        _gather(records, slices, corners, self._cell_m, angle_steps, *vars(points).values())
        return points


def _boxes(polygons: shapely.Geometry | np.ndarray, margin_m: float) -> np.ndarray:
    parts = shapely.get_parts(polygons)
    return shapely.bounds(parts[~shapely.is_empty(parts)]) + margin_m * np.array([-1, -1, 1, 1])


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
    x: np.ndarray, y: np.ndarray, left: float, bottom: float, cell_m: float, width: int, height: int,
    starts: np.ndarray, stops: np.ndarray, firsts: np.ndarray, places: np.ndarray, steps: np.ndarray,
    ends: np.ndarray,
) -> None:  # fmt: skip
    """A counting sort by cell: each point's place and its steps in the cell, and where each cell ends."""
    span = np.int64(0)
    for i in range(len(x)):
        places[i] = -1
        column, row = (x[i] - left) / cell_m, (y[i] - bottom) / cell_m
        if 0 <= column < width and 0 <= row < height:
            key = int(row) * width + int(column)
            if not starts[span] <= key < stops[span]:
                span = _first_at_least(stops, np.int64(0), len(stops) - 1, key + 1)
            if starts[span] <= key < stops[span]:
                places[i] = firsts[span] + key - starts[span]
                ends[places[i]] += 1
                steps[0, i] = int((column - int(column)) * _CELL_STEPS + 0.5)
                steps[1, i] = int((row - int(row)) * _CELL_STEPS + 0.5)
    before = 0
    for cell in range(len(ends)):
        count = ends[cell]
        ends[cell] = before
        before += count
    for i in range(len(x)):
        cell = places[i]
        if cell >= 0:
            places[i] = ends[cell]
            ends[cell] += 1


@kernel
def _find(
    ranges: np.ndarray, cells: np.ndarray, ends: np.ndarray, entries: np.ndarray, bases: np.ndarray,
    slices: np.ndarray,
) -> int:  # fmt: skip
    """Count the (run, cell) slices in the ranges, and describe as many as `slices` has room for."""
    found = 0
    for run in range(len(bases)):
        entry, last = entries[run], entries[run + 1]
        for r in range(ranges.shape[1]):
            entry = _first_at_least(cells, entry, last, ranges[0, r])
            while entry < last and cells[entry] < ranges[1, r]:
                if found < len(slices):
                    start = ends[entry - 1] if entry > entries[run] else 0
                    slices[found, 0], slices[found, 1] = bases[run] + start, ends[entry] - start
                    slices[found, 2], slices[found, 3] = run, cells[entry]
                found += 1
                entry += 1
    return found


@kernel
def _gather(
    records: np.ndarray, slices: np.ndarray, corners: np.ndarray, cell_m: float,
    angle_steps: np.ndarray, x: np.ndarray, y: np.ndarray, z: np.ndarray, time: np.ndarray, angle: np.ndarray,
    source: np.ndarray, intensity: np.ndarray, number: np.ndarray, count: np.ndarray, kind: np.ndarray,
) -> None:  # fmt: skip
    i, step_m = np.uint64(0), cell_m / _CELL_STEPS
    for s in range(len(slices)):
        first, angle_step = slices[s, 0], angle_steps[slices[s, 2]]
        left, bottom = corners[s, 0], corners[s, 1]
        for place in range(first, first + slices[s, 1]):
            record = records[np.uint64(place)]
            x[i], y[i], z[i] = left + record.x * step_m, bottom + record.y * step_m, record.z / Z_STEPS_PER_M
            time[i], angle[i] = record.gps_time, np.float32(record.scan_angle) * angle_step
            source[i], intensity[i], kind[i] = record.source, record.intensity, record.classification
            number[i], count[i] = record.returns & 15, record.returns >> 4
            i += np.uint64(1)
