"""Write layers on a source's grid, a window at a time."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.errors import RasterioError
from rasterio.transform import Affine
from rasterio.windows import Window

from uavlai.errors import InputError
from uavlai.readers.rasters.mosaic import Mosaic, small_cache
from uavlai.readers.rasters.piece import Piece
from uavlai.readers.rasters.raster import shifted
from uavlai.readers.rasters.regrid import common_grid, onto_grid, paste_into
from uavlai.readers.rasters.storage import check_tiff

NO_DATA = 255


@contextmanager
def create_layer(
    path: Path, crs: Any, transform: Affine, shape: tuple[int, int], dtype: Any, nodata: float
) -> Iterator[Callable[[int, int, np.ndarray, np.ndarray], None]]:
    """A one-band GeoTIFF that takes no room where it is empty. Yields `paste(row, col, values, where)`."""
    layout = {"tiled": True, "sparse_ok": True, "compress": "deflate", "zlevel": 1, "bigtiff": "if_safer"}
    grid = {"crs": crs, "transform": transform, "height": shape[0], "width": shape[1]}

    def paste(row: int, col: int, values: np.ndarray, where: np.ndarray) -> None:
        top, left = max(row, 0), max(col, 0)
        bottom, right = min(row + values.shape[0], shape[0]), min(col + values.shape[1], shape[1])
        if top < bottom and left < right:
            window = Window(left, top, right - left, bottom - top)
            merged = layer.read(1, window=window)
            paste_into(merged, row - top, col - left, values, where)
            layer.write(merged, 1, window=window)

    try:
        with (
            small_cache(),
            rasterio.open(
                path, "w+", "GTiff", count=1, dtype=dtype, nodata=nodata, **grid, **layout
            ) as layer,
        ):
            yield paste
        # GDAL writes the last blocks on closing, and does not report it if the disk is full by then.
        check_tiff(path)
    except (RasterioError, InputError) as error:
        raise OSError(f"{path.name} is incomplete") from error


@contextmanager
def mask_raster(path: Path, mosaic: Mosaic) -> Iterator[Callable[[Piece, np.ndarray], None]]:
    """A plant mask on the first file's grid: 1 for plant, 0 for background, 255 outside the plots' data.

    Yields `add(piece, plant)`, for any thread. Packed, a large flight's masks take a few megabytes.
    """
    rasters = [placed.raster for placed in mosaic.placements if placed.touching.any()]
    parts: list[tuple[int, Window, bytes]] = []

    def add(piece: Piece, plant: np.ndarray) -> None:
        packed = zlib.compress(np.packbits([plant & piece.inside, piece.inside]).tobytes(), 1)
        parts.append((rasters.index(piece.raster), piece.window, packed))

    yield add
    transform, shape = common_grid(rasters)
    parts.sort(key=lambda part: (part[0], part[1].row_off, part[1].col_off, part[2]))
    with create_layer(path, rasters[0].crs, transform, shape, np.uint8, NO_DATA) as paste:
        for file, window, packed in parts:
            bits = np.frombuffer(zlib.decompress(packed), np.uint8)
            both = np.unpackbits(bits, count=2 * window.height * window.width)
            plant, inside = both.reshape(2, window.height, window.width)
            source = shifted(rasters[file].transform, window.col_off, window.row_off)
            paste(*onto_grid(source, rasters[file].crs, transform, rasters[0].crs, plant, inside.view(bool)))
