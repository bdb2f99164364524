"""From a tile's heights to each plot's sums, and from those to its row."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from uavlai.columns import FLAGS, join_flags
from uavlai.methods.canopy.plant_points import plant_threshold
from uavlai.methods.canopy.sums import Canopy, height_model, highest, median_range
from uavlai.methods.geometry.grid import Bounds, Grid
from uavlai.methods.geometry.polygon import inside_polygon
from uavlai.methods.geometry.tiles import within
from uavlai.methods.terrain.cell_model import raster_cell
from uavlai.sensors.heights.columns import LEAST_SEEN_SHARE, height_values
from uavlai.sensors.lidar.tiles import TileCloud, TileHeights
from uavlai.settings import Settings

FULL_COVERAGE = 0.9
FEW_POINTS = 50
# Between sparser points, the relief of the land passes for plants.
LEAST_POINTS_PER_M2 = 1
LEAST_GROUND_POINTS, LEAST_GROUND_SHARE = 10, 0.01


@dataclass(frozen=True)
class PlotPart:
    """The points of one plot in one tile, by position in the tile."""

    bounds: Bounds
    inside: np.ndarray

    @classmethod
    def of(cls, cloud: TileCloud, box: Bounds, outline: shapely.Geometry) -> PlotPart:
        extent = outline.bounds
        bounds = (
            max(extent[0], box[0]),
            max(extent[1], box[1]),
            min(extent[2], box[2]),
            min(extent[3], box[3]),
        )
        near = cloud.index.near(bounds)
        x, y = cloud.x[near], cloud.y[near]
        inside = inside_polygon(outline, x, y)
        if bounds != extent:
            inside &= within(box, x, y)
        return cls(bounds, near[inside])


@dataclass(frozen=True)
class PlotSums:
    """`area_m2` is the ground covered. `seen`, `cosine`, `threshold` and `noise` are sums over points."""

    canopy: Canopy
    area_m2: float
    seen: int
    cosine: float
    threshold: float
    noise: float
    volume: float
    lowest: float
    top: float

    def __add__(self, other: PlotSums) -> PlotSums:
        added = {name: value + getattr(other, name) for name, value in vars(self).items()}
        added.update(lowest=min(self.lowest, other.lowest), top=max(self.top, other.top))
        return PlotSums(**added)


def plants(heights: TileHeights, chosen: np.ndarray, settings: Settings) -> tuple[np.ndarray, float]:
    """Which of the chosen points are plants, and the threshold (NaN where classes decide)."""
    if heights.soil is not None:
        return ~heights.soil[chosen], math.nan
    height, threshold = heights.height[chosen], settings.plant_threshold
    threshold = plant_threshold(height, heights.noise) if threshold is None else threshold
    return height > threshold, threshold


def point_terms(cloud: TileCloud, heights: TileHeights, weights: np.ndarray) -> list[np.ndarray]:
    """Per point: its weight, the area it stands for, whether soil was seen around it, and its cosine."""
    grid, counts = cloud.index.grid, cloud.index.counts.ravel()
    area = np.repeat(math.prod(grid.steps) / np.maximum(counts, 1), counts)
    seen = np.repeat(heights.terrain.seen_at(*grid.nodes()), counts)
    return [weights, area, seen, cloud.read.cos_angle[cloud.order]]


def plot_sums(
    cloud: TileCloud, heights: TileHeights, terms: list[np.ndarray], part: PlotPart, settings: Settings
) -> PlotSums | None:
    """The sums of one part of a plot, or None if it has no usable point."""
    chosen = part.inside[~heights.stray[part.inside]]
    if not len(chosen):
        return None
    weight, area, seen, cosine = (term[chosen] for term in terms)
    x, y, height, count = cloud.x[chosen], cloud.y[chosen], heights.height[chosen], len(chosen)
    plant, threshold = plants(heights, chosen, settings)
    canopy, covered = Canopy.of(height, plant, weight), float(area.sum())
    if settings.recipe.heights_from_raw_points:
        grid = Grid.over(part.bounds, raster_cell(settings.terrain_cell, cloud.density))
        lowest, top = median_range(highest(grid, x, y, cloud.z[chosen]), -math.inf)
        volume = height.sum()
    else:
        mean, top = height_model(part.bounds, x, y, np.maximum(height * plant, 0), count / covered)
        lowest, volume = 0.0, mean * covered
    by_point = int(np.count_nonzero(seen)), cosine.sum(dtype=float), threshold * count, heights.noise * count
    return PlotSums(canopy, covered, *by_point, volume, lowest, top)


def plot_row(
    sums: PlotSums, area: float, settings: Settings, own_terrain: bool
) -> tuple[dict[str, Any], np.ndarray]:
    """A plot's columns, and its plant area density by layer."""
    canopy = sums.canopy
    covered, volume = sums.area_m2, sums.volume
    seen, cosine, threshold, noise = (
        float(total / canopy.points) for total in (sums.seen, sums.cosine, sums.threshold, sums.noise)
    )
    row: dict[str, Any]
    row, flags = height_values("lidar", canopy, sums.top, 0.0 if math.isnan(threshold) else threshold)
    plant_points = round(canopy.plant_points)
    ground_points = round(canopy.points) - plant_points
    if settings.recipe.heights_from_raw_points:
        row["lidar_height_max"] = sums.top - sums.lowest if sums.top >= sums.lowest else math.nan
    density = np.empty(0)
    if canopy.ground_weight > 0:
        density = canopy.area_density(cosine, settings.extinction, settings.pad_layer)
    coverage = min(covered / area, 1.0)
    thin = ground_points < max(LEAST_GROUND_POINTS, LEAST_GROUND_SHARE * canopy.points) and plant_points > 0
    raised = {
        "lidar_partial_coverage": coverage < FULL_COVERAGE,
        "lidar_few_points": canopy.points < max(FEW_POINTS, LEAST_POINTS_PER_M2 * covered),
        "lidar_little_ground": thin or (own_terrain and seen < LEAST_SEEN_SHARE),
        "lidar_no_ground": canopy.ground_weight <= 0,
    }
    return row | {
        "lidar_volume": volume if settings.recipe.heights_from_raw_points else volume / covered,
        "lidar_plant_points": plant_points,
        "lidar_pai": float(density.sum()) * settings.pad_layer if canopy.ground_weight > 0 else math.nan,
        "qc_lidar_density": canopy.points / (area if coverage >= FULL_COVERAGE else covered),
        "qc_lidar_coverage": coverage,
        "qc_lidar_ground_points": ground_points,
        "qc_lidar_ground_seen": seen,
        "qc_lidar_noise": noise,
        "qc_lidar_threshold": threshold,
        FLAGS: join_flags([*flags, *(flag for flag, applies in raised.items() if applies)]),
    }, density
