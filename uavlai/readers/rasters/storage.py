"""How a raster's bytes lie in its file: enough to see that they are all there, and to map plain ones."""

from __future__ import annotations

import mmap
import struct
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import Any

import numpy as np

from uavlai.errors import InputError

TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

PREDICTOR, _TILE_WIDTH = 317, 322
_STRIP_TAGS, _TILE_TAGS = (273, 279), (324, 325)
_MOST_MAPPED_BANDS = 16
_INTEGER_TYPES = {3: "u2", 4: "u4", 16: "u8"}


@dataclass(frozen=True)
class PlainLayout:
    """Uncompressed values in equal blocks, which may be a single one.

    `starts` is the byte offset of each block by block row and column. `strides` are the bytes between
    rows, columns and bands within a block.
    """

    path: Path
    dtype: np.dtype
    block: tuple[int, int]
    bands: int
    starts: np.ndarray
    strides: tuple[int, int, int]

    @property
    def scattered(self) -> bool:
        """Whether each of many bands lies elsewhere in the file. Mapping those would take too much memory."""
        return self.strides[2] > self.strides[0] and self.bands > _MOST_MAPPED_BANDS

    def view(self, top: int, left: int, rows: int, cols: int) -> np.ndarray | None:
        """The window as (rows, cols, bands), copied only if scattered, or None if it crosses blocks.

        Each view maps the file anew, so its pages stop counting as our memory when the view is dropped.
        """
        (block_row, row), (block_col, col) = divmod(top, self.block[0]), divmod(left, self.block[1])
        if row + rows > self.block[0] or col + cols > self.block[1]:
            return None
        shape = (rows, cols, self.bands)
        start = int(self.starts[block_row, block_col]) + row * self.strides[0] + col * self.strides[1]
        with self.path.open("rb") as file:
            values = self._copy(file, start, shape) if self.scattered else self._map(file, start, shape)
        return values if self.dtype.isnative else values.astype(self.dtype.newbyteorder("="))

    def _map(self, file: BufferedReader, start: int, shape: tuple[int, int, int]) -> np.ndarray:
        span = self.dtype.itemsize + sum((n - 1) * step for n, step in zip(shape, self.strides, strict=True))
        lead = start % mmap.ALLOCATIONGRANULARITY
        mapped = mmap.mmap(file.fileno(), lead + span, access=mmap.ACCESS_READ, offset=start - lead)
        return np.ndarray(shape, self.dtype, mapped, lead, self.strides)

    def _copy(self, file: BufferedReader, start: int, shape: tuple[int, int, int]) -> np.ndarray:
        rows, cols, bands = shape
        values = np.empty((bands, rows, cols), self.dtype)
        run = bytearray((rows - 1) * self.strides[0] + cols * self.dtype.itemsize)
        window = np.ndarray((rows, cols), self.dtype, run, 0, self.strides[:2])
        for band in range(bands):
            file.seek(start + band * self.strides[2])
            if file.readinto(run) < len(run):
                raise truncated(self.path, file.tell() + 1)
            values[band] = window
        return values.transpose(1, 2, 0)


def truncated(path: Path, needed: int) -> InputError:
    """The error for a file that ends before its header says it does."""
    return InputError(
        f"{path}: is truncated: it has {path.stat().st_size:,} bytes, and its header describes at least "
        f"{needed:,}. Copy or export it again."
    )


def tiff_layout(path: Path, dataset: Any) -> PlainLayout | None:
    """The layout of a TIFF whose values can be mapped, which halves the time to read a cube."""
    order, (tags, *_) = directories(path)
    starts, sizes = block_table(tags)
    converted = {"COMPRESSION", "NBITS", "SOURCE_COLOR_SPACE"} & {
        key for band in (0, 1) for key in dataset.tags(band, ns="IMAGE_STRUCTURE")
    }
    # With the bands stored apart, GDAL's direct reads are as fast as a map.
    apart = dataset.count > 1 and dataset.interleaving.name != "pixel"
    if converted or apart or not (len(starts) and starts.all() and sizes.all()):
        return None

    dtype = np.dtype(dataset.dtypes[0]).newbyteorder(order)
    rows, cols = dataset.block_shapes[0]
    grid = (-(-dataset.height // rows), -(-dataset.width // cols))
    strides = (cols * dataset.count * dtype.itemsize, dataset.count * dtype.itemsize, dtype.itemsize)
    if _TILE_WIDTH not in tags and (np.diff(starts) == rows * strides[0]).all():
        # Strips that follow each other are one block.
        rows, grid, starts = dataset.height, (1, 1), starts[:1]
    if len(starts) != grid[0] * grid[1] or (grid != (1, 1) and _TILE_WIDTH not in tags):
        return None
    if (end := int(starts.max()) + rows * strides[0]) > path.stat().st_size:
        raise truncated(path, end)
    return PlainLayout(path, dtype, (rows, cols), dataset.count, starts.reshape(grid), strides)


def check_tiff(path: Path) -> None:
    """Refuse a TIFF that lacks some of its blocks. GDAL would notice only on reading those."""
    for tags in directories(path)[1]:
        starts, sizes = block_table(tags)
        if len(starts) == len(sizes) and (end := int((starts + sizes).max(initial=0))) > path.stat().st_size:
            raise truncated(path, end)


def block_table(tags: dict[int, np.ndarray]) -> list[np.ndarray]:
    """The first byte and the size of each tile or strip."""
    return [tags.get(tag, np.zeros(0, int)) for tag in (_TILE_TAGS if _TILE_WIDTH in tags else _STRIP_TAGS)]


def directories(path: Path) -> tuple[str, list[dict[int, np.ndarray]]]:
    """The byte order, and the tags that we use of the image and of each overview and mask."""
    size = path.stat().st_size
    with path.open("rb") as file:

        def read(start: int, length: int) -> bytes:
            if start + length > size:
                raise truncated(path, start + length)
            file.seek(start)
            return file.read(length)

        head = read(0, 8)
        order = "<" if head[:2] == b"II" else ">"
        big = b"+" in head[2:4]
        pointer, counter = (struct.Struct(order + code) for code in ("QQ" if big else "IH"))
        entry = struct.Struct(order + ("HHQ8s" if big else "HHI4s"))
        (start,) = pointer.unpack(read(pointer.size, pointer.size))
        found: list[dict[int, np.ndarray]] = []
        # An image has at most two directories per level of overviews. The limit also ends a damaged loop.
        while start and len(found) < 32:
            length = min(counter.unpack(read(start, counter.size))[0], 0xFFFF) * entry.size
            tags = {}
            for tag, kind, count, field in entry.iter_unpack(read(start + counter.size, length)):
                if tag in (PREDICTOR, _TILE_WIDTH, *_STRIP_TAGS, *_TILE_TAGS) and count:
                    dtype = np.dtype(order + _INTEGER_TYPES.get(kind, "u1"))
                    needed = count * dtype.itemsize
                    data = field if needed <= len(field) else read(pointer.unpack(field)[0], needed)
                    tags[tag] = np.frombuffer(data, dtype, count).astype(np.int64)
            found.append(tags)
            (start,) = pointer.unpack(read(start + counter.size + length, pointer.size))
    return order, found or [{}]
