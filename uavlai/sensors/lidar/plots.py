"""From a tile's heights to its plots' sums, and from those to their rows."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from uavlai.methods.canopy.height_model import height_models, model_cell
from uavlai.methods.canopy.sums import Canopies
from uavlai.methods.canopy.water import open_density
from uavlai.methods.geometry.polygon import Members
from uavlai.methods.terrain.cell_model import raster_cell
from uavlai.methods.terrain.rules import RULES
from uavlai.sensors.heights.cloud_tiles import TileCloud
from uavlai.sensors.heights.columns import CROSSING_SHARE, STANDARD_ERRORS, height_table
from uavlai.sensors.lidar.tiles import TileHeights
from uavlai.settings import Settings

FULL_COVERAGE = 0.9
FEW_POINTS = 50
# Fewer plant points than this share may be clods or the edge of a bank. A crop no higher than so many
# deviations of the noise has half of its height within the soil's scatter (simulated).
FAINT_COVER, FAINT_DEVIATIONS = 0.01, 6
# Between sparser points, the relief of the land passes for plants.
LEAST_POINTS_PER_M2 = 1
LEAST_GROUND_POINTS, LEAST_GROUND_SHARE = 10, 0.01
# A plot's pulses are compared with those on open ground if this share of it lies near any.
_NEAR_OPEN_SHARE = 0.25
# An error matters from this much PAI, at the usual extinction of 0.5: a share of the ground's weight.
_MATTERS_GROUND = 1 - math.exp(-0.3 * 0.5)


def plot_sums(
    cloud: TileCloud,
    heights: TileHeights,
    weights: np.ndarray,
    plots: np.ndarray,
    batches: list[Members],
    settings: Settings,
) -> Iterator[Canopies]:
    """The sums of the parts of the tile's `plots` that have any usable point."""
    grid, counts = cloud.index.grid, cloud.index.counts.ravel()
    cell, filled = np.repeat(np.arange(grid.size), counts), np.flatnonzero(counts)
    pulses, on_plants = (
        grid.total(filled, np.add.reduceat(values, cloud.index.starts[filled]))
        for values in (weights, weights * (heights.height > RULES.covered_m))
    )
    expected = open_density(grid, pulses, on_plants).ravel()
    by_cell = {
        "area": grid.cell_area / np.maximum(counts, 1),
        "open_density": np.nan_to_num(expected),
        "near_open": np.isfinite(expected),
    }
    cosine = cloud.read.cos_angle
    for batch in batches:
        inside = batch.keeping(heights.usable)
        points, starts, sizes = inside.points, inside.starts, np.diff(inside.starts)
        if not len(points):
            continue
        cells, height, weight = cell[points], heights.height[points], weights[points]
        totals = {name: inside.total(values[cells]) for name, values in by_cell.items()}
        over, thresholds = heights.over(points, starts)
        place = cloud.x[points], cloud.y[points]
        if settings.recipe.heights_from_raw_points:
            cells_m = np.full(len(sizes), raster_cell(settings.terrain_cell, cloud.density))
            _, lowest, top = height_models(inside.boxes, cells_m, starts, *place, cloud.z[points], -np.inf)
            volume = inside.total(height)
        else:
            cells_m, model = model_cell(sizes / totals["area"]), np.maximum(height * (over > 0), 0)
            mean, lowest, top = height_models(inside.boxes, cells_m, starts, *place, model, 0.0)
            volume = mean * totals["area"]
        totals |= {
            "volume": volume,
            "pulses": inside.total(weight),
            "seen": inside.total(heights.under.seen[points]),
            "cosine": inside.total(cosine[cloud.order[points]]),
            "threshold": thresholds * sizes,
            "noise": heights.terrain.noise * sizes,
        }
        error = STANDARD_ERRORS * heights.under.error[points]
        yield Canopies.of(plots[inside.polygons], starts, height, over, error, weight, (lowest, top), totals)


def plot_rows(
    canopies: Canopies, areas: np.ndarray, settings: Settings, laser: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Whole plots' columns and flags by position, and their plant area density by layer.

    PAD = c / k * ln(weight below the layer's top / weight below its bottom) / thickness, where c is the mean
    cosine of the scan angle and k the extinction. The layers add up to PAI.
    """
    totals, area = canopies.totals, areas[canopies.plots]
    points, covered, ground = totals["points"], totals["area"], totals["ground_weight"]
    threshold = totals["threshold"] / points
    table = height_table("lidar", canopies, np.nan_to_num(threshold))
    plants = ~table["lidar_no_plants"].to_numpy()
    ground_points, coverage = points - totals["plant_points"], np.minimum(covered / area, 1.0)
    part, layer, depth = canopies.optical_depths(settings.pad_layer)
    index = depth * (totals["cosine"] / points)[part] / settings.extinction
    has_index = (ground > 0) & (laser | ~plants)
    profiles = pd.DataFrame(
        {
            "height_from": (layer * settings.pad_layer).round(6),
            "height_to": ((layer + 1) * settings.pad_layer).round(6),
            "pad": index / settings.pad_layer,
        },
        canopies.plots[part],
    )[has_index[part]]
    if settings.recipe.heights_from_raw_points:
        table["lidar_height_max"] = np.where(
            canopies.top >= canopies.lowest, canopies.top - canopies.lowest, np.nan
        )
    if laser:
        few = ground_points < np.maximum(LEAST_GROUND_POINTS, LEAST_GROUND_SHARE * points)
        table["lidar_little_ground"] |= few & (totals["plant_points"] > 0)
        table["lidar_terrain_unsure"] |= CROSSING_SHARE * totals[
            "near_weight"
        ] > _MATTERS_GROUND * np.maximum(ground, 1)
    odds = np.log(totals["pulses"] / covered) - totals["open_density"] / np.maximum(totals["near_open"], 1)
    noise, cosine = totals["noise"] / points, totals["cosine"] / points
    faint = (table["lidar_cover"] < FAINT_COVER) | (table["lidar_h95"] < FAINT_DEVIATIONS * noise)
    columns = {
        "lidar_volume": totals["volume"] / (1 if settings.recipe.heights_from_raw_points else covered),
        "lidar_plant_points": totals["plant_points"],
        "lidar_pai": np.where(has_index, np.bincount(part, index, len(points)), np.nan),
        "qc_lidar_density": points / np.where(coverage >= FULL_COVERAGE, area, covered),
        "qc_lidar_coverage": coverage,
        "qc_lidar_ground_points": ground_points,
        "qc_lidar_noise": noise,
        "qc_lidar_threshold": threshold,
        "lidar_partial_coverage": coverage < FULL_COVERAGE,
        "lidar_few_points": points < np.maximum(FEW_POINTS, LEAST_POINTS_PER_M2 * covered),
        "lidar_faint_crop": laser & plants & faint,
        "lidar_no_ground": laser & (ground <= 0),
        "lidar_from_photographs": plants & (not laser),
        "shadow_m": table["lidar_h95"] * np.tan(np.arccos(cosine.clip(0, 1))),
        "pulse_excess": np.where(laser & (totals["near_open"] > _NEAR_OPEN_SHARE * points), odds, np.nan),
    }
    return pd.concat(
        [table.drop(columns="qc_lidar_threshold"), pd.DataFrame(columns, table.index)], axis=1
    ), profiles
