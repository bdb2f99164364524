"""Stream point clouds once, and keep the points on and around the plots, in metres."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import geopandas as gpd
import shapely

from uavlai.errors import OutputError
from uavlai.readers.clouds.las import CloudFile, inspect_clouds, misses_plots, read_chunks
from uavlai.readers.clouds.point_store import PointStore, Run
from uavlai.readers.clouds.records import RECORD, Chunk, Points, fill, positions
from uavlai.readers.crs import Move, is_true_metres, metric_crs, mover, reproject
from uavlai.settings import Settings
from uavlai.threads import thread_map

__all__ = ["CloudFile", "PointStore", "Points", "gather_points", "inspect_clouds"]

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
        store = PointStore(outlines, crs, margin_m, total, scratch)
        store.standard_time = all(file.standard_time for file in files)
        try:
            for file in files:
                _stream(file, store, settings, lambda count: advance(count / total))
            store.finish()
        except OSError as error:
            raise OutputError(
                f"{tempfile.gettempdir()}: no room to sort the points ({error.strerror}). They need "
                f"{RECORD.itemsize} bytes each: free some space, or set TMPDIR to another folder."
            ) from error
        if not any(map(store.count_in, outlines)):
            raise misses_plots(files[0], plots)
        yield store


def _stream(file: CloudFile, store: PointStore, settings: Settings, count: Callable[[int], None]) -> None:
    sort = partial(_file_chunk, file, mover(file.crs, store.crs), store)
    sideways = 0
    for run, read, odd in thread_map(sort, read_chunks(file.path, settings.chunk_points), settings.workers):
        store.append(run)
        sideways += odd
        count(read)
    nadir = sideways > _MOST_SIDEWAYS_SHARE * file.point_count
    store.end_file(0.0 if nadir else file.angle_step_deg)
    if nadir:
        file.notes.append(f"{file.path}: its scan angles pass 90 degrees, so beams are taken as vertical.")


def _file_chunk(file: CloudFile, move: Move | None, store: PointStore, chunk: Chunk) -> tuple[Run, int, int]:
    """The chunk as a run, with its number of points and of sideways scan angles."""
    x, y = positions(file, chunk)
    if move:
        x, y = move(x, y)
    run, places, steps = store.make_room(x, y)
    return run, len(x), fill(run.records, places, steps, file, chunk)
