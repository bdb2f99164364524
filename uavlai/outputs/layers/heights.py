"""The terrain model, canopy height model and classified points that `--save-layers` writes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import laspy
import lazrs
import numpy as np
import pyproj
import rasterio
from laspy.vlrs.known import WktCoordinateSystemVlr
from rasterio.transform import Affine

from uavlai.methods.geometry.grid import Bounds
from uavlai.methods.geometry.tiles import cell_centres
from uavlai.outputs.layers.rasters import create_layer
from uavlai.readers.clouds.cloud import Points


@contextmanager
def height_rasters(
    paths: Sequence[Path], crs: pyproj.CRS, boxes: Sequence[Bounds], cell_m: float
) -> Iterator[Callable[[Bounds, np.ndarray, np.ndarray], None]]:
    """The terrain and height files. Yields `add(box, terrain, height)`, for values at its `cell_centres`."""
    corners = np.array(boxes)
    x, y = cell_centres((*corners[:, :2].min(axis=0), *corners[:, 2:].max(axis=0) + cell_m), cell_m)
    transform = Affine(cell_m, 0, x[0] - cell_m / 2, 0, -cell_m, y[0] + cell_m / 2)
    layout = (crs, transform, (len(y), len(x)), np.float32, np.nan)
    with create_layer(paths[0], *layout) as paste_terrain, create_layer(paths[1], *layout) as paste_height:

        def add(box: Bounds, terrain: np.ndarray, height: np.ndarray) -> None:
            east, north = cell_centres(box, cell_m)
            if len(east) and len(north):
                corner = round((y[0] - north[0]) / cell_m), round((east[0] - x[0]) / cell_m)
                for paste, values in ((paste_terrain, terrain), (paste_height, height)):
                    values = values.reshape(len(north), len(east))
                    paste(*corner, values, np.isfinite(values))

        yield add


@contextmanager
def classified_cloud(
    path: Path, crs: pyproj.CRS, corner: Sequence[float], standard_time: bool
) -> Iterator[Callable[[Points], None]]:
    """A LAZ file in metres, by the LAS 1.4 specification. Yields `add(points)`."""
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
        with laspy.open(path, "w", header=header) as writer:
            yield add
    except lazrs.LazrsError as error:
        raise OSError(f"{path.name} is incomplete") from error
