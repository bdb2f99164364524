"""The columns and flags that LiDAR and surface models share."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import shapely

from uavlai.columns import Column
from uavlai.methods.canopy.sums import PERCENTILES, Canopies
from uavlai.readers.height_units import HeightUnit
from uavlai.sensors.contract import Job
from uavlai.sensors.extras.joining import flags_column
from uavlai.sensors.heights.terrain import IMAGERY, Terrain
from uavlai.settings import Settings

# The stated error is this many standard errors, which holds nine times in ten.
STANDARD_ERRORS = 1.645
# Of the points that lie within the error of the threshold, at most half can cross it, and fewer do, since the
# error changes sign within a plot (simulated).
CROSSING_SHARE = 0.3
# An error matters from this many m or this share of H95, or from this much cover.
_MATTERS_M, _MATTERS_SHARE, _MATTERS_COVER = 0.02, 0.05, 0.05
_LEAST_SEEN_SHARE = 0.5
# A plot is flagged if more than this share of it has no terrain.
MOST_UNPLACED = 0.05
# On bare soil a few points in a thousand lie just above any threshold.
_NOISE_COVER = 0.005
# A mask finds up to about this much cover on bare soil.
_SHOWN_COVER = 0.02
# No crop's top stands above this multiple of its H95 or of its median, plus so many m. Nor does its H95 stand
# so far above that of the trial's taller plots. Simulated maize reaches half of each allowance.
_OVER_H95, _OVER_MEDIAN, _OVER_TRIAL = (1.25, 0.25), (2.5, 1.0), (2.5, 1.0)
_TRIAL_PLOTS = 4
# A fault in over this share of the cropped plots is taken to be in all.
_MOST_PLOTS = 2 / 3
# Photogrammetry rounds off the foot of a plant, and two flights differ by a few centimetres on bare soil.
_SURFACE_THRESHOLD_M, _SURFACE_DEVIATIONS = (0.05, 0.15), 2.5
# A crop whose H95 is under so many thresholds has many plants beneath it. So has one in which imagery shows
# this much more cover: what matters, plus the usual error of a mask.
_LOW_CROP, _UNSEEN_COVER = 2.0, 0.07
# A trial is at the seedling stage if this share of its plots is that low (real potato: over half).
_SEEDLING_PLOTS = 0.2
# Its other plots are unsure up to an H95 of so many thresholds (real potato: they reach 3.5).
_YOUNG_CROP = 4.0
# Field crops stay under this many m. A surface that shows more, and states no unit, may be in feet.
_TALLEST_CROP_M = 4.5


def surface_doubts(prefix: str, table: pd.DataFrame, unit: HeightUnit, job: Job) -> pd.DataFrame:
    """The table of a surface made from photographs, with the flags that the whole trial has a say in."""
    h95, cover = table[f"{prefix}_h95"], table[f"{prefix}_cover"]
    low = (h95 > 0) & (h95 < _LOW_CROP * table[f"qc_{prefix}_threshold"])
    # Where many plots hardly show, one that does not show at all need not be bare.
    low |= (h95 == 0) & (low.sum() > _SEEDLING_PLOTS * h95.count())
    low |= _imagery_covers(job, len(table)).max(axis=1).to_numpy(float) > cover + _UNSEEN_COVER
    # Where most plots are too low, the terrain has taken in the smaller plants of the others as well, unless
    # another flight saw the soil beneath most of their plants.
    young = (h95 > 0) & (h95 < _YOUNG_CROP * table[f"qc_{prefix}_threshold"])
    hidden = 1 - table[f"qc_{prefix}_ground_seen"] > cover / 2
    low |= young & hidden & (low.sum() > _MOST_PLOTS * h95.count())
    feet = unit == HeightUnit(1, "guessed") and h95[h95 > 0].median() > _TALLEST_CROP_M
    unsure = f"{prefix}_unit_unsure"
    # Overgrown alleys belong to the whole trial, though chance hides them on some lines.
    terrain = f"{prefix}_terrain_unsure"
    doubts = {f"{prefix}_low_plants": low, terrain: trial_wide(table, terrain, h95 > 0)}
    return table.assign(**doubts, **{unsure: table[unsure] | feet})


def trial_wide(table: pd.DataFrame, flag: str, cropped: pd.Series) -> pd.Series:
    """The plots that have a flag, and all the `cropped` ones if most of those have it."""
    raised = table.reindex(columns=[flag])[flag].eq(True)
    return raised | cropped & ((raised & cropped).sum() > _MOST_PLOTS * cropped.sum())


def surface_threshold(noise: float, settings: Settings) -> float:
    """The height in m from which a surface made from photographs is plant."""
    # In whole centimetres, so that a trace more or less of noise leaves a season's flights comparable.
    from_noise = float(np.clip(int(100 * _SURFACE_DEVIATIONS * noise) / 100, *_SURFACE_THRESHOLD_M))
    return from_noise if settings.plant_threshold is None else settings.plant_threshold


def imagery_cover(job: Job, plots: int) -> np.ndarray:
    """The least cover that the flight's imagery shows in each plot, or NaN."""
    return _imagery_covers(job, plots).min(axis=1).to_numpy(float)


def _imagery_covers(job: Job, plots: int) -> pd.DataFrame:
    """A column for each image sensor of the flight, if it has any."""
    tables = (job.found[name].measured.table for name in job.found.keys() & IMAGERY)
    covers = (table.filter(regex="^[a-z]+_cover$") for table in tables)
    return pd.concat([pd.DataFrame(index=range(plots)), *covers], axis=1).astype(float)


def height_table(
    prefix: str, canopies: Canopies, threshold: np.ndarray | float, green: np.ndarray | float = 0.0
) -> pd.DataFrame:
    """The shared columns of whole plots, by position, with a column of true or false for each flag.

    `green` is their cover in imagery. Where that shows a crop, a few raised pixels are its tops and no noise.
    """
    totals, heights = canopies.totals, canopies.percentiles()
    median, h95, points = heights[:, 0], heights[:, -1], totals["points"]
    cover = totals["plant_points"] / points
    bare = (cover < _NOISE_COVER + 2 * totals["sunk"] / points) & (h95 <= 2 * threshold)
    bare &= (cover == 0) | ~np.greater(green, _SHOWN_COVER)
    # The filter erases plants smaller than a few cells, which the percentiles still see.
    top = np.maximum(canopies.top, h95)
    under_tops = totals["top_error"] / np.maximum(totals["top_weight"], 1e-12)
    error = np.where(bare | (cover == 0), totals["error"] / points, under_tops)
    unsure = error > np.maximum(_MATTERS_M, _MATTERS_SHARE * h95)
    unsure |= CROSSING_SHARE * totals["near_threshold"] > _MATTERS_COVER * points
    columns = {f"{prefix}_h{percent}": heights[:, rank] * ~bare for rank, percent in enumerate(PERCENTILES)}
    columns |= {
        f"{prefix}_height_max": top * ~bare,
        f"{prefix}_cover": cover,
        f"qc_{prefix}_threshold": threshold,
        f"qc_{prefix}_ground_seen": totals["seen"] / points,
        f"qc_{prefix}_height_error": error,
        f"{prefix}_no_plants": bare,
        f"{prefix}_terrain_unsure": unsure,
        f"{prefix}_little_ground": unsure & (totals["seen"] < _LEAST_SEEN_SHARE * points),
        f"{prefix}_tall_object": (top > np.polyval(_OVER_H95, h95))
        | (top > np.polyval(_OVER_MEDIAN, median)),
    }
    return pd.DataFrame(columns, canopies.plots)


def finished(
    prefix: str,
    table: pd.DataFrame,
    outlines: np.ndarray,
    terrain: Terrain,
    columns: Mapping[str, Column],
    flags: Mapping[str, str],
) -> pd.DataFrame:
    """A row for every plot with the `columns` in order, and with the `flags` that are true joined in one."""
    table = table.reindex(range(len(outlines)))
    h95, offset = table[f"{prefix}_h95"], f"qc_{prefix}_dtm_offset"
    raised = table.reindex(columns=list(flags)).eq(True)
    if (h95 > 0).sum() >= _TRIAL_PLOTS:
        # What most plots have is the crop, such as vines over grass.
        top = table[f"{prefix}_height_max"]
        raised[f"{prefix}_tall_object"] &= top > np.polyval(_OVER_H95, top[h95 > 0].median())
        raised[f"{prefix}_tall_object"] |= h95 > np.polyval(_OVER_TRIAL, h95[h95 > 0].quantile(0.75, "lower"))
    raised[f"{prefix}_offset_unknown"] = h95.notna() & (not terrain.sure)
    if terrain.base:
        middles, plots = shapely.get_coordinates(shapely.centroid(outlines), return_index=True)
        known = terrain.record["dtm_offset_m"] is not None
        table.loc[plots, offset] = terrain.tiled(*middles.T.copy()).heights if known else np.nan
    table = table.reindex(columns=[name for name in columns if terrain.base or name != offset]).astype(float)
    return table.assign(**flags_column({flag: raised[flag].to_numpy() for flag in flags}))


def height_columns(prefix: str, label: str, samples: str) -> dict[str, Column]:
    """`samples` is what the sensor's heights are made of: points or pixels."""
    ranked = f"th percentile of the plant {samples}' height above the terrain."
    seen = "Share of the plot where soil was really seen, by this flight or one that its terrain rests on."
    error = "How far off the terrain may be under the taller plants. It is less for nine plots in ten."
    offset = "How far this flight lay above --dtm, or the season's bare flight, here. It has been removed."
    described = {
        **{f"{prefix}_h{percent}": (f"H{percent}", "m", f"{percent}{ranked}") for percent in PERCENTILES},
        f"{prefix}_height_max": ("maximum height", "m", "Top of the median-filtered canopy height model."),
        f"{prefix}_volume": ("volume", "m³/m²", "Mean of the canopy height model, soil included."),
        f"{prefix}_cover": ("cover", "fraction", f"Share of the {samples} that are on plants."),
        f"qc_{prefix}_threshold": ("plant threshold", "m", f"Higher {samples} count as plants."),
        f"qc_{prefix}_ground_seen": ("soil seen", "fraction", seen),
        f"qc_{prefix}_height_error": ("terrain error", "m", error),
        f"qc_{prefix}_dtm_offset": ("offset from the terrain", "m", offset),
    }
    return {name: Column(f"{label} {title}", unit, text) for name, (title, unit, text) in described.items()}


def height_flags(prefix: str) -> dict[str, str]:
    return {
        f"{prefix}_no_plants": "Nothing stands out from the soil, so heights are 0.",
        f"{prefix}_low_plants": "Many plants are too low for a surface made from photographs to show. Cover "
        "is too low, and heights are those of the taller ones.",
        f"{prefix}_terrain_unsure": "The terrain's error could move H95 by over 2 cm and 5 %, cover by 0.05 "
        "or PAI by 0.3.",
        f"{prefix}_little_ground": "Too little soil shows. The terrain comes from the surroundings.",
        f"{prefix}_no_terrain": "Part or all of the plot has no terrain beneath it, and is left out.",
        f"{prefix}_offset_unknown": "No sure bare ground ties this flight to the one that gave the terrain.",
        f"{prefix}_tall_object": "A tree, a pole or something else far above the crop is in the heights.",
        f"{prefix}_unit_unsure": "The heights may be in feet or in metres. Say which with --height-unit.",
    }
