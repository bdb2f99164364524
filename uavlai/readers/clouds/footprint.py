"""The ground that point clouds cover, found without any plots."""

from collections.abc import Sequence
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely

from uavlai.readers.clouds.las import METRES_PER_DEGREE, read_chunks, read_header, xy_scale_of
from uavlai.readers.crs import parse_crs
from uavlai.settings import Settings

# Drones give tens to thousands of points per m2. An extent with fewer than this is stretched by strays.
_LEAST_POINTS_PER_M2 = 1
# The share of the points at either end of an axis that may be strays, such as those at (0, 0).
_STRAY_SHARE = 0.02
_SAMPLED_POINTS = 200_000


def cloud_footprints(paths: Sequence[Path], settings: Settings) -> list[gpd.GeoSeries]:
    """A box around each file's points, without those that lie far from the rest."""
    footprints = []
    for path in paths:
        header = read_header(path)
        crs = header.stated.crs or (parse_crs(settings.crs) if settings.crs else None)
        scale = xy_scale_of(crs, header.stated) if crs else 1
        bounds, count = header.bounds * scale, header.point_count
        unit_m = METRES_PER_DEGREE if crs and crs.is_geographic else 1
        if count < _LEAST_POINTS_PER_M2 * (shapely.box(*bounds).area * unit_m**2):
            bounds = _without_strays(path, count, settings) * scale
        footprints.append(gpd.GeoSeries([shapely.box(*bounds)], crs=crs and crs.to_2d()))
    return footprints


def _without_strays(path: Path, count: int, settings: Settings) -> np.ndarray:
    step, chunks = max(count // _SAMPLED_POINTS, 1), read_chunks(path, settings.chunk_points)
    points = np.vstack(
        [np.column_stack([np.asarray(chunk[axis])[::step] for axis in "xy"]) for chunk in chunks]
    )
    low, high = np.quantile(points, [_STRAY_SHARE, 1 - _STRAY_SHARE], axis=0)
    near = points[((points >= 2 * low - high) & (points <= 2 * high - low)).all(axis=1)]
    return np.concatenate([near.min(axis=0), near.max(axis=0)])
