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
# Noise raises H95 by under so many times its square over H95 in nine plots of ten (simulated), which matters
# from this many m.
_WIDENING, _MATTERS_WIDENING_M = 6, 0.02
# Between sparser points, the relief of the land passes for plants.
LEAST_POINTS_PER_M2 = 1
LEAST_GROUND_POINTS = 10
# Where soil shows under less of a plot than this, and the ground around is uneven enough for this error in m,
# a low dense crop could stand on a bed that is not seen (simulated).
_LEAST_SEEN, _UNSEEN_ERROR_M = 0.1, 0.015
# A plot's pulses are compared with those on open ground if this share of it lies near any.
_NEAR_OPEN_SHARE = 0.25
# An error matters from this much cover, or from this share of the ground's weight, which is 0.3 of PAI at the
# usual extinction of 0.5.
_MATTERS_COVER, _MATTERS_GROUND = 0.05, 1 - math.exp(-0.3 * 0.5)
# With this standard error, PAI is off by 0.3 almost as often as not.
_UNSURE_PAI = 0.4


def plot_sums(
    cloud: TileCloud,
    heights: TileHeights,
    weights: np.ndarray,
    plots: np.ndarray,
    areas: np.ndarray,
    batches: list[Members],
    settings: Settings,
) -> Iterator[Canopies]:
    """The sums of the parts of the tile's `plots`, of these `areas` in m2, that have any usable point."""
    grid, counts = cloud.index.grid, cloud.index.counts.ravel()
    filled = np.flatnonzero(counts)
    pulses, on_plants = (
        grid.total(filled, np.add.reduceat(values, cloud.index.starts[filled]))
        for values in (weights, weights * (heights.height > RULES.covered_m))
    )
    expected, shaded = map(np.ravel, open_density(grid, pulses, on_plants))
    by_cell = {
        "area": grid.cell_area / np.maximum(counts, 1),
        "open_density": np.nan_to_num(expected),
        "shaded": shaded * np.isfinite(expected),
        "near_open": np.isfinite(expected),
    }
    cell, cosine = np.repeat(np.arange(grid.size, dtype=np.int32), counts), cloud.read.cos_angle
    for batch in batches:
        inside = batch.keeping(heights.usable)
        points, starts, sizes = inside.points, inside.starts, np.diff(inside.starts)
        if not len(points):
            continue
        height, weight = heights.height.take(points), weights.take(points)
        error, seen = heights.under.error.take(points), heights.under.seen.take(points)
        totals = _cell_totals(cell.take(points), starts, by_cell)
        over, layer = heights.over(points, starts)
        place = cloud.x.take(points), cloud.y.take(points)
        if settings.recipe.heights_from_raw_points:
            cells_m = np.full(len(sizes), raster_cell(settings.terrain_cell, cloud.density))
            _, lowest, top = height_models(inside.boxes, cells_m, starts, *place, cloud.z[points], -np.inf)
            volume = inside.total(height)
        else:
            cells_m = model_cell(sizes / _scanned(totals["area"], areas[inside.polygons]))
            model = np.maximum(height * (over > 0), 0)
            mean, lowest, top = height_models(inside.boxes, cells_m, starts, *place, model, 0.0)
            volume = mean * totals["area"]
        totals |= {
            "volume": volume,
            "pulses": inside.total(weight),
            "seen": inside.total(seen),
            "cosine": inside.total(cosine.take(cloud.order.take(points))),
            "threshold": layer.threshold * sizes,
            "shoulder": layer.shoulder,
            "noise": heights.terrain.noise * sizes,
        }
        error = np.maximum(STANDARD_ERRORS * error, np.repeat(layer.misfit, sizes))
        yield Canopies.of(plots[inside.polygons], starts, height, over, error, weight, (lowest, top), totals)


def _scanned(covered: np.ndarray, area: np.ndarray) -> np.ndarray:
    """The m2 that have points: a plot's own `area`, unless the `covered` cells fall well short of it."""
    return np.where(covered >= FULL_COVERAGE * area, area, covered)


def _cell_totals(
    cells: np.ndarray, starts: np.ndarray, values: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Each plot's sum over its points of their cells' `values`. Points come in runs of one cell."""
    begins = np.append(True, cells[1:] != cells[:-1])
    begins[starts[:-1]] = True
    firsts = np.flatnonzero(begins)
    lengths, runs = np.diff(firsts, append=len(cells)), firsts.searchsorted(starts[:-1])
    return {name: np.add.reduceat(own[cells[firsts]] * lengths, runs) for name, own in values.items()}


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
    # A few points up to twice this high are clods or a bank, however precise the scanner.
    table = height_table("lidar", canopies, np.nan_to_num(np.maximum(threshold, RULES.covered_m / 2)))
    plants = ~table["lidar_no_plants"].to_numpy()
    ground_points, coverage = points - totals["plant_points"], np.minimum(covered / area, 1.0)
    part, layer, depth = canopies.optical_depths(settings.pad_layer)
    index = depth * (totals["cosine"] / points)[part] / settings.extinction
    has_index = (ground > 0) & (laser | ~plants)
    bottom, top = (((layer + side) * settings.pad_layer).round(6) for side in (0, 1))
    layers = {"height_from": bottom, "height_to": top, "pad": index / settings.pad_layer}
    profiles = pd.DataFrame(layers, canopies.plots[part])[has_index[part]]
    if settings.recipe.heights_from_raw_points:
        extent = canopies.top - canopies.lowest
        table["lidar_height_max"] = np.where(extent >= 0, extent, np.nan)
    crossing = CROSSING_SHARE * totals["near_weight"]
    if laser:
        unseen = (totals["seen"] < _LEAST_SEEN * points) & (table["qc_lidar_height_error"] > _UNSEEN_ERROR_M)
        few = unseen | (ground_points < LEAST_GROUND_POINTS)
        table["lidar_little_ground"] |= few & (totals["plant_points"] > 0)
        table["lidar_terrain_unsure"] |= crossing > _MATTERS_GROUND * np.maximum(ground, 1)
    unclear = totals["shoulder"] > np.minimum(
        _MATTERS_COVER * points, _MATTERS_GROUND * np.maximum(ground_points, LEAST_GROUND_POINTS)
    )
    near_open = np.maximum(totals["near_open"], 1)
    odds = np.log(totals["pulses"] / covered) - totals["open_density"] / near_open
    noise, cosine = totals["noise"] / points, totals["cosine"] / points
    # No drone's scanner is so noisy, so what passed for soil is in part grass.
    unclear |= laser & (noise > RULES.worst_scanner_m) & (points > RULES.ridge_density * covered)
    faint = (table["lidar_cover"] < FAINT_COVER) | (table["lidar_h95"] < _least_h95(noise))
    # Chance in the count of the soil's returns, and those that could as well be leaves, as shares of them.
    soil = np.maximum(ground_points, 1)
    doubts = totals["shoulder"] / soil, crossing / np.maximum(ground, 1)
    index_error = (
        np.sqrt(1 / soil - 1 / points + np.square(doubts).sum(axis=0)) * cosine / settings.extinction
    )
    columns = {
        "lidar_volume": totals["volume"] / (1 if settings.recipe.heights_from_raw_points else covered),
        "lidar_plant_points": totals["plant_points"],
        "lidar_pai": np.where(has_index, np.bincount(part, index, len(points)), np.nan),
        "qc_lidar_density": points / _scanned(covered, area),
        "qc_lidar_coverage": coverage,
        "qc_lidar_ground_points": ground_points,
        "qc_lidar_pai_error": np.where(has_index, STANDARD_ERRORS * index_error, np.nan),
        "qc_lidar_noise": noise,
        "qc_lidar_threshold": threshold,
        "lidar_partial_coverage": coverage < FULL_COVERAGE,
        "lidar_few_points": points < np.maximum(FEW_POINTS, LEAST_POINTS_PER_M2 * covered),
        "lidar_faint_crop": laser & plants & faint,
        "lidar_unclear_soil": plants & unclear,
        "lidar_pai_unsure": has_index & plants & (index_error > _UNSURE_PAI),
        "lidar_no_ground": laser & (ground <= 0),
        "lidar_from_photographs": plants & (not laser),
        "shadow_m": table["lidar_h95"] * np.tan(np.arccos(cosine.clip(0, 1))),
        "shaded": totals["shaded"] / near_open,
        "pulse_excess": np.where(laser & (totals["near_open"] > _NEAR_OPEN_SHARE * points), odds, np.nan),
    }
    table = table.drop(columns="qc_lidar_threshold")
    return pd.concat([table, pd.DataFrame(columns, table.index)], axis=1), profiles


def _least_h95(noise: np.ndarray) -> np.ndarray:
    """The height in m below which the scanner's noise spoils a crop's measures."""
    in_m, in_share = _WIDENING * noise**2 / _MATTERS_WIDENING_M, math.sqrt(_WIDENING / 0.05) * noise
    return np.maximum(FAINT_DEVIATIONS * noise, np.minimum(in_m, in_share))
