"""Stream point clouds once, and keep the points on and around the plots, in metres."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import geopandas as gpd
import laspy
import numpy as np
import shapely

from uavlai.errors import OutputError
from uavlai.readers.clouds.las import CloudFile, inspect_clouds, misses_plots, read_chunks
from uavlai.readers.clouds.plain import Columns
from uavlai.readers.clouds.point_store import Points, PointStore, Run
from uavlai.readers.crs import Move, is_true_metres, metric_crs, mover, reproject
from uavlai.settings import Settings
from uavlai.threads import thread_map

__all__ = ["CloudFile", "PointStore", "Points", "gather_points", "inspect_clouds"]

_LOW_NOISE, _HIGH_NOISE = 7, 18
# A scan angle in this range is wrong, since such a beam misses the ground. Larger ones count from the zenith.
_SIDEWAYS_DEG = (90, 135)
_MOST_SIDEWAYS_SHARE = 0.01


@contextmanager
def gather_points(
    files: Sequence[CloudFile],
    plots: gpd.GeoDataFrame,
    settings: Settings,
    margin_m: float,
    advance: Callable[[float], None] = lambda share: None,
) -> Iterator[PointStore]:
    """The pooled points of all files, without noise classes and withheld points.

    The store's CRS is the cloud's own if that is in true metres. `advance` gets shares that add up to 1.
    """
    crs = next(file.crs for file in files if file.plots_covered)
    outlines = reproject(plots, crs)
    if not is_true_metres(crs, *shapely.total_bounds(outlines)[:2]):
        crs = metric_crs(plots)
        outlines = reproject(plots, crs)
    total = sum(file.point_count for file in files)

    with tempfile.TemporaryFile(prefix="uavlai-") as scratch:
        store = PointStore(outlines, crs, margin_m, scratch)
        store.standard_time = all(file.standard_time for file in files)
        try:
            for file in files:
                _stream(file, store, settings, lambda count: advance(count / total))
            store.finish()
        except OSError as error:
            raise OutputError(
                f"{tempfile.gettempdir()}: no room to sort the points ({error.strerror}). They need 48 bytes "
                "each: free some space, or set TMPDIR to another folder."
            ) from error
        if not any(map(store.count_in, outlines)):
            raise misses_plots(files[0], plots)
        yield store


def _stream(file: CloudFile, store: PointStore, settings: Settings, count: Callable[[int], None]) -> None:
    sort = partial(_sort_chunk, file, mover(file.crs, store.crs), store)
    sideways = 0
    for run, read, odd in thread_map(sort, read_chunks(file.path, settings.chunk_points), settings.workers):
        store.append(run)
        sideways += odd
        count(read)
    nadir = sideways > _MOST_SIDEWAYS_SHARE * file.point_count
    store.end_file(nadir)
    if nadir:
        file.notes.append(f"{file.path}: its scan angles pass 90 degrees, so beams are taken as vertical.")


def _sort_chunk(
    file: CloudFile, move: Move | None, store: PointStore, chunk: laspy.ScaleAwarePointRecord | Columns
) -> tuple[Run, int, int]:
    """The chunk as a run, with its number of points and of sideways scan angles."""
    points, usable = _plain_points(file, chunk) if isinstance(chunk, dict) else _las_points(file, chunk)
    if move:
        points.x[:], points.y[:] = move(points.x, points.y)
    degrees = np.abs(points.scan_angle)
    sideways = (degrees >= _SIDEWAYS_DEG[0]) & (degrees < _SIDEWAYS_DEG[1])
    points.scan_angle[sideways] = 0
    usable &= (points.classification != _LOW_NOISE) & (points.classification != _HIGH_NOISE)
    return store.sort(points, usable), len(points), int(sideways.sum())


def _plain_points(file: CloudFile, chunk: Columns) -> tuple[Points, np.ndarray]:
    """Single returns from straight above, unless the file says otherwise. All are usable."""
    count = len(chunk["x"])

    def column(name: str, dtype: type, default: int = 0) -> np.ndarray:
        return np.nan_to_num(chunk[name]).astype(dtype) if name in chunk else np.full(count, default, dtype)

    points = Points(
        column("x", np.float64) * file.xy_scale,
        column("y", np.float64) * file.xy_scale,
        column("z", np.float64) * file.z_unit.metres,
        gps_time=column("gps_time", np.float64),
        scan_angle=np.zeros(count, np.float32),
        source=np.zeros(count, np.uint32),
        intensity=column("intensity", np.float32),
        return_number=column("return_number", np.uint8, 1),
        return_count=column("return_count", np.uint8, 1),
        classification=column("classification", np.uint8),
    )
    return points, np.ones(count, bool)


def _las_points(file: CloudFile, chunk: laspy.ScaleAwarePointRecord) -> tuple[Points, np.ndarray]:
    """The points, and which of them are not withheld."""

    def column(name: str, dtype: type) -> np.ndarray:
        return np.array(chunk[name], dtype)

    def metres(name: str, axis: int, unit: float) -> np.ndarray:
        values = chunk[name] * (chunk.scales[axis] * unit)
        values += chunk.offsets[axis] * unit
        return values

    x, y, z = metres("X", 0, file.xy_scale), metres("Y", 1, file.xy_scale), metres("Z", 2, file.z_unit.metres)
    source = column("point_source_id", np.uint32)
    if chunk.point_format.id < 6:
        degrees = column("scan_angle_rank", np.float32)
    else:
        degrees = column("scan_angle", np.float32) * np.float32(0.006)
        source |= column("scanner_channel", np.uint32) << 16
    timed = "gps_time" in chunk.point_format.dimension_names
    points = Points(
        x,
        y,
        z,
        gps_time=column("gps_time", np.float64) if timed else np.zeros(len(x)),
        scan_angle=degrees,
        source=source,
        intensity=column("intensity", np.float32),
        return_number=column("return_number", np.uint8),
        return_count=column("number_of_returns", np.uint8),
        classification=column("classification", np.uint8),
    )
    return points, ~column("withheld", np.bool_)
