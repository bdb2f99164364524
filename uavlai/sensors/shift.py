"""The horizontal shift of one flight against another, from a few patches of whatever sensor both have."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely

from uavlai.methods.alignment.shift import LARGEST_SHIFT_M, LEAST_CONFIDENCE, Match, find_shift, grid_sums
from uavlai.methods.vegetation.indices import INDICES, choose_bands
from uavlai.readers.clouds.cloud import CloudFile, gather_points, inspect_clouds
from uavlai.readers.crs import metric_crs, reproject
from uavlai.readers.rasters.cube import open_cube
from uavlai.readers.rasters.elevation import heights, open_elevation
from uavlai.readers.rasters.lookup import move_points
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.readers.rasters.orthomosaic import colours, open_orthomosaic
from uavlai.readers.rasters.piece import Piece
from uavlai.readers.rasters.placement import Placement
from uavlai.readers.rasters.raster import apply
from uavlai.settings import Settings

_FINEST_CELL_M = 0.05
_POINT_CELL_M = 0.08
_PATCH_M = 14.0
_MARGIN_M = 2.0  # Field edges, tracks and border rows change least over a season.
_PATCH_PIXELS = 8_000_000
_FEWEST_PATCHES, _MOST_PATCHES = 3, 8


@dataclass(frozen=True)
class Shift:
    """Where a flight shows the field, minus where the reference does. None if it is not known.

    Moving the plots by this much fits them to the flight. `source` is the input it was measured on, and
    `note` says why it is unknown.
    """

    east_m: float | None
    north_m: float | None
    confidence: float
    source: str
    note: str = ""

    @property
    def known(self) -> bool:
        """Whether one shift fitted clearly better than all others."""
        return self.east_m is not None


class _Grid:
    """Cells over equal patches in a metric CRS. Rows run north."""

    def __init__(self, patches: gpd.GeoSeries, cell_m: float) -> None:
        self.patches, self.cell_m, self._bounds = patches, cell_m, patches.bounds.to_numpy()
        west, south, east, north = self._bounds[0]
        self.shape = (int((north - south) / cell_m) + 2, int((east - west) / cell_m) + 2)

    def sums(self, patch: int, x: np.ndarray, y: np.ndarray, values: np.ndarray) -> np.ndarray:
        west, south = self._bounds[patch, :2]
        return grid_sums((y - south) / self.cell_m, (x - west) / self.cell_m, values, self.shape)


@dataclass(frozen=True)
class _Source:
    """One sensor of one flight. `sums` gives its `grid_sums` on each patch."""

    pixel_m: float
    plots_covered: np.ndarray
    sums: Callable[[_Grid], list[np.ndarray]]


def measure_shift(
    flight: Mapping[str, Sequence[Path]],
    reference: Mapping[str, Sequence[Path]],
    plots: gpd.GeoDataFrame,
    settings: Settings,
) -> Shift:
    """The shift in metres along the axes of `metric_crs(plots)`.

    The inputs `rgb`, `cube`, `dsm` and `las` that both flights have are tried in turn until one is sure.
    """
    unknown = Shift(None, None, 0.0, "", "The flights have no sensor in common.")
    for name in ("rgb", "cube", "dsm", "las"):
        if not (flight.get(name) and reference.get(name)):
            continue
        match = _match([_open(name, each[name], plots, settings) for each in (flight, reference)], plots)
        if match.confidence >= LEAST_CONFIDENCE:
            east, north = (round(metres, 3) + 0.0 for metres in (match.columns_m, match.rows_m))
            return Shift(east, north, match.confidence, name)
        if match.confidence > unknown.confidence or not unknown.source:
            note = f"No shift of up to {LARGEST_SHIFT_M:g} m fits clearly better than the others."
            unknown = Shift(None, None, match.confidence, name, note)
    return unknown


def _match(sources: list[_Source], plots: gpd.GeoDataFrame) -> Match:
    cell_m = max(_FINEST_CELL_M, *(source.pixel_m for source in sources))
    crs = metric_crs(plots)
    outlines = reproject(plots, crs)[sources[0].plots_covered & sources[1].plots_covered]
    if not shapely.area(outlines).any():
        return Match()
    affordable = _PATCH_PIXELS * (min(source.pixel_m for source in sources) / _PATCH_M) ** 2
    patches = gpd.GeoSeries(
        _patches(outlines, int(np.clip(affordable, _FEWEST_PATCHES, _MOST_PATCHES))), crs=crs
    )
    grid = _Grid(patches, cell_m)
    moved, fixed = (
        [sums[1:] / np.where(sums[0] > 0, sums[0], np.nan) for sums in source.sums(grid)]
        for source in sources
    )
    return find_shift(moved, fixed, cell_m)


def _patches(outlines: np.ndarray, count: int) -> np.ndarray:
    """Equal boxes of a lattice over the trial, well filled with plots and as far apart as can be."""
    bounds = shapely.total_bounds(outlines)
    origin, extent = bounds[:2] - _MARGIN_M, bounds[2:] - bounds[:2] + 2 * _MARGIN_M
    size = extent / np.maximum(np.round(extent / _PATCH_M), 1)
    vertices = shapely.get_coordinates(shapely.segmentize(outlines, _PATCH_M / 2))
    corners = origin + size * np.unique((vertices - origin) // size, axis=0)
    boxes = shapely.box(*corners.T, *(corners + size).T)
    box, plot = shapely.STRtree(outlines).query(boxes)
    filled = np.bincount(box, shapely.area(shapely.intersection(boxes[box], outlines[plot])), len(boxes))
    usable = np.flatnonzero(filled >= 0.4 * filled.max())
    chosen, distance = [], np.full(len(usable), np.inf)
    for _ in range(min(count, len(usable))):
        chosen.append(usable[np.argmax(distance)])
        distance = np.minimum(distance, np.hypot(*(corners[usable] - corners[chosen[-1]]).T))
    return boxes[chosen]


def _open(name: str, paths: Sequence[Path], plots: gpd.GeoDataFrame, settings: Settings) -> _Source:
    if name == "las":
        files = inspect_clouds(paths, plots, settings)
        boxes = [shapely.intersects(reproject(plots, f.crs), shapely.box(*f.bounds)) for f in files]
        return _Source(_POINT_CELL_M, np.any(boxes, axis=0), partial(_cloud_sums, files, settings))
    channels: Callable[[Piece], np.ndarray]
    if name == "rgb":
        mosaic, channels = open_orthomosaic(paths, plots, settings), _colour_channels
    elif name == "dsm":
        mosaic, channels = open_elevation(paths, plots, settings), lambda piece: heights(piece)[None]
    else:
        mosaic, wavelengths = open_cube(paths, plots, settings)
        bands = choose_bands(INDICES["ndvi"].roles, wavelengths) or {"red": 0, "nir": -1}
        channels = partial(_cube_channels, [bands["red"], bands["nir"]])
    pixel_m = max(max(raster.pixel_size_m) for raster in mosaic.rasters)
    covered = np.any([placed.touching for placed in mosaic.placements], axis=0)
    return _Source(pixel_m, covered, partial(_raster_sums, mosaic, channels, settings))


def _colour_channels(piece: Piece) -> np.ndarray:
    red, green, blue = np.moveaxis(colours(piece), -1, 0).astype(np.float32)
    return np.stack([green - (red + blue) / 2, red + green + blue])


def _cube_channels(bands: list[int], piece: Piece) -> np.ndarray:
    red, nir = np.moveaxis(piece.values[..., piece.raster.bands[bands]], -1, 0).astype(np.float32)
    return np.stack([nir - red, red])


def _raster_sums(
    mosaic: Mosaic, channels: Callable[[Piece], np.ndarray], settings: Settings, grid: _Grid
) -> list[np.ndarray]:
    def spread(piece: Piece) -> np.ndarray:
        # Two samples to a cell in each direction say enough about it.
        step = max(int(grid.cell_m / max(piece.raster.pixel_size_m) / 2), 1)
        thinned = replace(piece, values=piece.values[::step, ::step], valid=piece.valid[::step, ::step])
        inside = piece.inside[::step, ::step]
        rows, columns = np.nonzero(inside)
        # Over a few metres, any change of CRS is linear.
        corners = apply(piece.transform, np.array([0, 1000, 0]), np.array([0, 0, 1000]))
        x, y = (
            at[0] + ((at[1] - at[0]) * (step * columns + 0.5) + (at[2] - at[0]) * (step * rows + 0.5)) / 1000
            for at in move_points(*corners, piece.raster.crs, grid.patches.crs)
        )
        return grid.sums(piece.plot, x, y, channels(thinned)[:, inside])

    sums = [np.zeros((2, *grid.shape)) for _ in grid.patches]
    on_patches = Mosaic([Placement(raster, grid.patches) for raster in mosaic.rasters], grid.patches)
    for patch, part in on_patches.map(spread, workers=settings.workers):
        sums[patch] = sums[patch] + part if sums[patch].any() else part
    return sums


def _cloud_sums(files: Sequence[CloudFile], settings: Settings, grid: _Grid) -> list[np.ndarray]:
    sums = []
    with gather_points(files, gpd.GeoDataFrame(geometry=grid.patches), settings, margin_m=0) as store:
        for patch in range(len(grid.patches)):
            points = store.points(patch)
            x, y = move_points(points.x, points.y, store.crs, grid.patches.crs)
            sums.append(grid.sums(patch, x, y, np.stack([points.z, points.intensity])))
    return sums
