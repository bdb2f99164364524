"""The picture by which a cloud is matched with another flight or sensor."""

from __future__ import annotations

from contextlib import nullcontext

import geopandas as gpd
import numpy as np
import shapely

from uavlai.methods.alignment.cells import Sums
from uavlai.readers.clouds.cloud import PointStore, gather_points
from uavlai.readers.crs import reproject
from uavlai.readers.rasters.lookup import move_points
from uavlai.sensors.lidar.flight import Clouds
from uavlai.sensors.shift_channel import PatchGrid, Picture
from uavlai.settings import Settings

_CELL_M = 0.08  # A cell then holds a point or more of most drone scans.


def cloud_picture(
    clouds: Clouds, plots: gpd.GeoDataFrame, settings: Settings, held: PointStore | None = None
) -> Picture:
    """The heights and intensities of the points, which are read unless they are `held`."""

    def sums(grid: PatchGrid) -> list[Sums]:
        found, patches = [], gpd.GeoDataFrame(geometry=grid.patches)
        with nullcontext(held) if held else gather_points(clouds.files, patches, settings, 0) as store:
            for patch, points in enumerate(map(store.points_in, reproject(patches, store.crs))):
                x, y = move_points(points.x, points.y, store.crs, patches.crs)
                found.append(grid.sums(patch, x, y, np.stack([points.z, points.intensity])))
        return found

    boxes = [shapely.intersects(reproject(plots, f.crs), shapely.box(*f.bounds)) for f in clouds.files]
    return Picture(_CELL_M, np.any(boxes, axis=0), sums)
