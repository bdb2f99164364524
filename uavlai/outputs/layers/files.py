"""The plant masks, terrain, canopy heights and classified points that `--save-layers` writes."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import laspy
import lazrs
import numpy as np
import pyproj
import rasterio
from laspy.vlrs.known import WktCoordinateSystemVlr
from rasterio.errors import RasterioError
from rasterio.transform import Affine
from rasterio.windows import Window

from uavlai.errors import InputError
from uavlai.methods.geometry.grid import Bounds
from uavlai.methods.geometry.tiles import cell_centres
from uavlai.readers.clouds.cloud import Points
from uavlai.readers.rasters.mosaic import Mosaic, small_cache
from uavlai.readers.rasters.piece import Piece
from uavlai.readers.rasters.raster import shifted
from uavlai.readers.rasters.regrid import common_grid, onto_grid, paste_into
from uavlai.readers.rasters.storage import check_tiff
from uavlai.sensors.layers import HEIGHT_FILE, POINTS_FILE, TERRAIN_FILE

NO_DATA = 255


@dataclass(frozen=True)
class LayerFolder:
    """A LayerWriter that writes into `path`."""

    path: Path

    @contextmanager
    def mask(self, name: str, mosaic: Mosaic) -> Iterator[Callable[[Piece, np.ndarray], None]]:
        """On the first file's grid: 1 for plant, 0 for background and 255 outside the plots' data.

        The pieces wait until all have come. Packed, those of a large flight take a few megabytes.
        """
        rasters = [placed.raster for placed in mosaic.placements if placed.touching.any()]
        parts: list[tuple[int, Window, bytes]] = []

        def add(piece: Piece, plant: np.ndarray) -> None:
            packed = zlib.compress(np.packbits([plant & piece.inside, piece.inside]).tobytes(), 1)
            parts.append((rasters.index(piece.raster), piece.window, packed))

        yield add
        transform, shape = common_grid(rasters)
        parts.sort(key=lambda part: (part[0], part[1].row_off, part[1].col_off, part[2]))
        with _raster(self.path / name, rasters[0].crs, transform, shape, np.uint8, NO_DATA) as paste:
            for file, window, packed in parts:
                bits = np.frombuffer(zlib.decompress(packed), np.uint8)
                both = np.unpackbits(bits, count=2 * window.height * window.width)
                plant, inside = both.reshape(2, window.height, window.width)
                source = shifted(rasters[file].transform, window.col_off, window.row_off)
                paste(
                    *onto_grid(source, rasters[file].crs, transform, rasters[0].crs, plant, inside.view(bool))
                )

    @contextmanager
    def heights(
        self, prefix: str, crs: pyproj.CRS, boxes: Sequence[Bounds], cell_m: float
    ) -> Iterator[Callable[[Bounds, np.ndarray, np.ndarray], None]]:
        """Under the usual names or, if another sensor of the run has taken them, with the prefix."""
        start = f"{prefix}_" * (self.path / HEIGHT_FILE).exists()
        paths = [self.path / (start + name) for name in (TERRAIN_FILE, HEIGHT_FILE)]
        corners = np.array(boxes)
        x, y = cell_centres((*corners[:, :2].min(axis=0), *corners[:, 2:].max(axis=0) + cell_m), cell_m)
        transform = Affine(cell_m, 0, x[0] - cell_m / 2, 0, -cell_m, y[0] + cell_m / 2)
        layout = (crs, transform, (len(y), len(x)), np.float32, np.nan)
        with _raster(paths[0], *layout) as paste_terrain, _raster(paths[1], *layout) as paste_height:

            def add(box: Bounds, terrain: np.ndarray, height: np.ndarray) -> None:
                east, north = cell_centres(box, cell_m)
                if len(east) and len(north):
                    corner = round((y[0] - north[0]) / cell_m), round((east[0] - x[0]) / cell_m)
                    for paste, values in ((paste_terrain, terrain), (paste_height, height)):
                        values = values.reshape(len(north), len(east))
                        paste(*corner, values, np.isfinite(values))

            yield add

    @contextmanager
    def points(
        self, crs: pyproj.CRS, corner: Sequence[float], standard_time: bool = False
    ) -> Iterator[Callable[[Points], None]]:
        """A LAZ file in metres, by the LAS 1.4 specification."""
        header = laspy.LasHeader(point_format=6, version="1.4")
        header.scales, header.offsets = np.full(3, 0.001), np.array([corner[0], corner[1], 0.0])
        header.generating_software = "uavlai"
        # The specification asks for the WKT of 2001. laspy would write that of 2019, which few programs read.
        header.vlrs.append(WktCoordinateSystemVlr(rasterio.CRS.from_user_input(crs).to_wkt()))
        header.global_encoding.wkt, header.global_encoding.gps_time_type = True, int(standard_time)

        def add(points: Points) -> None:
            record = laspy.ScaleAwarePointRecord.zeros(len(points), header=header)
            record.x, record.y, record.z = points.x, points.y, points.z
            record.gps_time, record.intensity = points.gps_time, points.intensity
            record.return_number = np.maximum(points.return_number, 1)
            record.number_of_returns = np.maximum(points.return_count, record.return_number)
            record.point_source_id, record.scanner_channel = points.source & 0xFFFF, points.source >> 16
            record.scan_angle = np.rint(points.scan_angle / 0.006)
            record.classification = points.classification
            writer.write_points(record)

        try:
            with laspy.open(self.path / POINTS_FILE, "w", header=header) as writer:
                yield add
        except lazrs.LazrsError as error:
            raise OSError(f"{POINTS_FILE} is incomplete") from error


@contextmanager
def _raster(
    path: Path, crs: Any, transform: Affine, shape: tuple[int, int], dtype: Any, nodata: float
) -> Iterator[Callable[[int, int, np.ndarray, np.ndarray], None]]:
    """A one-band GeoTIFF that takes no room where it is empty. Yields `paste(row, col, values, where)`."""
    layout = {"tiled": True, "sparse_ok": True, "compress": "deflate", "zlevel": 1, "bigtiff": "if_safer"}
    grid = {"crs": crs, "transform": transform, "height": shape[0], "width": shape[1], "count": 1}

    def paste(row: int, col: int, values: np.ndarray, where: np.ndarray) -> None:
        top, left = max(row, 0), max(col, 0)
        bottom, right = min(row + values.shape[0], shape[0]), min(col + values.shape[1], shape[1])
        if top < bottom and left < right:
            window = Window(left, top, right - left, bottom - top)
            merged = layer.read(1, window=window)
            paste_into(merged, row - top, col - left, values, where)
            layer.write(merged, 1, window=window)

    try:
        with small_cache(), rasterio.open(path, "w+", dtype=dtype, nodata=nodata, **grid, **layout) as layer:
            yield paste
        # GDAL writes the last blocks on closing, and does not report it if the disk is full by then.
        check_tiff(path)
    except (RasterioError, InputError) as error:
        raise OSError(f"{path.name} is incomplete") from error
