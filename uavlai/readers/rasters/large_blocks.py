"""Decode the large compressed blocks of a TIFF a few rows at a time.

GDAL holds a block three times over: compressed, decoded, and in the caller's array. A 512-pixel tile of a
hyperspectral cube then takes most of a gigabyte, and two cannot be decoded side by side.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from uavlai.compiled import kernel
from uavlai.errors import InputError
from uavlai.readers.rasters.storage import PREDICTOR, block_table, directories

LARGE_BYTES = 2**23  # Of one block, decoded.
_CHUNK_BYTES = 2**20
# Arrow's names for them. Its gzip also reads the zlib streams of TIFF.
_CODECS = {"DEFLATE": "gzip", "ZSTD": "zstd", "LZW": "lzw"}
_DIFFERENCES, _FLOAT_DIFFERENCES = 2, 3  # TIFF's predictors.
# LZW, as in section 13 of TIFF 6.0. Its table is cleared before it outgrows 12 bits, which bounds the bytes
# that one table can take in and give out.
_CLEAR, _END, _FIRST_CODE, _CODES = 256, 257, 258, 4096
_MOST_IN, _MOST_OUT = 2 * _CODES, _CODES**2 // 2


@dataclass(frozen=True)
class LargeBlocks:
    """Blocks of all bands, pixel by pixel. `starts` and `sizes` are their bytes, by block row and column."""

    path: Path
    dtype: np.dtype
    block: tuple[int, int]
    starts: np.ndarray
    sizes: np.ndarray
    codec: str
    predictor: int

    def read(self, top: int, left: int, into: np.ndarray, checked: bool) -> None:
        """Fill (rows, cols, bands). Unless `checked`, a block is left after the last row that is wanted.

        Its checksum, which comes at the end, is then not seen.
        """
        (rows, cols, bands), (height, width) = into.shape, self.block
        for y in range(top - top % height, top + rows, height):
            for x in range(left - left % width, left + cols, width):
                first, last, row = max(left, x), min(left + cols, x + width), y
                bottom = min(top + rows, y + height)
                for stored in self._rows((y // height, x // width), width * bands * self.dtype.itemsize):
                    start, stop = max(row, top), min(row + len(stored), bottom)
                    if start < stop:
                        values = self._values(stored[start - row : stop - row], bands)
                        target = into[start - top : stop - top, first - left : last - left]
                        target[:] = values[:, first - x : last - x]
                    row += len(stored)
                    if row >= (y + height + 1 if checked else bottom):
                        break
                if row < bottom:
                    raise self._damaged()

    def _rows(self, block: tuple[int, int], row_bytes: int) -> Iterator[np.ndarray]:
        """The block's decoded bytes, some whole rows at a time."""
        import pyarrow as pa

        rest = np.empty(0, np.uint8)
        try:
            with pa.OSFile(str(self.path)) as file:
                stream = file.get_stream(int(self.starts[block]), int(self.sizes[block]))
                if self.codec == "lzw":
                    chunks = _lzw_chunks(stream)
                else:
                    chunks = _chunks(pa.CompressedInputStream(stream, self.codec), row_bytes)
                for chunk in chunks:
                    chunk = np.concatenate([rest, chunk]) if len(rest) else chunk
                    whole = len(chunk) - len(chunk) % row_bytes
                    rest = chunk[whole:].copy()
                    yield chunk[:whole].reshape(-1, row_bytes)
        except OSError:
            raise self._damaged() from None

    def _values(self, stored: np.ndarray, bands: int) -> np.ndarray:
        rows, size = len(stored), self.dtype.itemsize
        if self.predictor == _FLOAT_DIFFERENCES:
            # A row holds the highest byte of every value, then the next, each less that of the last pixel.
            planes = stored.reshape(rows, -1, bands).cumsum(axis=1, dtype=np.uint8).reshape(rows, size, -1)
            return np.stack(list(planes.swapaxes(0, 1)), axis=-1).view(f">f{size}").reshape(rows, -1, bands)
        values = stored.view(self.dtype).reshape(rows, -1, bands)
        if self.predictor == _DIFFERENCES:
            whole = values.view(f"{self.dtype.str[0]}u{size}").cumsum(axis=1, dtype=f"u{size}")
            return whole.view(self.dtype.newbyteorder("="))
        return values

    def _damaged(self) -> InputError:
        return InputError(f"{self.path}: cannot be read, as a block is damaged. Copy or export it again.")


def large_blocks(path: Path, dataset: Any) -> LargeBlocks | None:
    """The layout of a TIFF whose blocks are large, and are compressed in a way that is decoded here."""
    (rows, cols), dtype = dataset.block_shapes[0], np.dtype(dataset.dtypes[0])
    codec = _CODECS.get(dataset.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION", ""))
    plain = dataset.interleaving.name == "pixel" and "NBITS" not in dataset.tags(1, ns="IMAGE_STRUCTURE")
    if not (codec and plain and rows * cols * dataset.count * dtype.itemsize > LARGE_BYTES):
        return None
    order, (tags, *_) = directories(path)
    (starts, sizes), grid = block_table(tags), (-(-dataset.height // rows), -(-dataset.width // cols))
    # GDAL fills blocks that are missing, and presents one tall strip as many.
    if not (len(starts) == len(sizes) == grid[0] * grid[1] and sizes.all()):
        return None
    table, predictor = (starts.reshape(grid), sizes.reshape(grid)), int(tags.get(PREDICTOR, [1])[0])
    # Versions of libtiff disagree on the order of the bytes in these, so the choice is left to GDAL.
    if predictor == _FLOAT_DIFFERENCES and not dtype.newbyteorder(order).isnative:
        return None
    return LargeBlocks(path, dtype.newbyteorder(order), (rows, cols), *table, codec, predictor)


def _chunks(stream: Any, row_bytes: int) -> Iterator[np.ndarray]:
    buffer = np.empty(max(_CHUNK_BYTES // row_bytes, 1) * row_bytes, np.uint8)
    while count := stream.readinto(buffer):
        yield buffer[:count]


def _lzw_chunks(stream: Any) -> Iterator[np.ndarray]:
    out, codes, bit, ended = np.empty(_CHUNK_BYTES + _MOST_OUT, np.uint8), b"", 0, False
    while not ended:
        codes, bit = codes[bit // 8 :], bit % 8
        if len(codes) < _CHUNK_BYTES:
            codes += stream.read(_CHUNK_BYTES)
        bit, count, ended = _lzw(np.frombuffer(codes, np.uint8), bit, len(codes) < _CHUNK_BYTES, out)
        yield out[:count]


@kernel
def _lzw(codes: np.ndarray, bit: int, is_last: bool, out: np.ndarray) -> tuple[int, int, bool]:
    """Decode from one clearing of the table to a later one. Returns its bit, the bytes, and whether it ended.

    Each entry of the table is a run of `out`. A code that cannot be right ends the block.
    """
    starts, count, free, width = np.empty(_CODES + 1, np.int64), 0, _FIRST_CODE, 9
    byte, held, bits = bit // 8 + 1, np.int64(codes[bit // 8]) if len(codes) else 0, 8 - bit % 8
    while True:
        while bits < width:
            if byte >= len(codes):
                return 0, count, True
            held, bits, byte = (held & 0xFFFF) << 8 | codes[byte], bits + 8, byte + 1
        bits -= width
        code = held >> bits & ((1 << width) - 1)
        if code == _CLEAR:
            if count > _CHUNK_BYTES or (not is_last and byte + _MOST_IN > len(codes)):
                return 8 * byte - bits, count, False
            free, width = _FIRST_CODE, 9
            continue
        if code == _END or code >= free or free > _CODES:
            return 0, count, True
        # The entry that this code begins is its own run and the first byte of the next.
        starts[free] = count
        if code < _CLEAR:
            out[count] = code
            count += 1
        else:
            for place in range(starts[code], starts[code + 1] + 1):
                out[np.uint64(count)] = out[np.uint64(place)]
                count += 1
        free += 1
        width += free == 1 << width and width < 12
