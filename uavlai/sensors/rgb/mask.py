"""Which pixels of a colour mosaic are plant, by the flight's own soil and leaves or by a plain threshold."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import geopandas as gpd
import numpy as np

from uavlai.methods.vegetation.greenness import LEVELS, greenness, histogram
from uavlai.methods.vegetation.leaf_share import PLANT_SHARE, ShareRule, leaf_shares, rule_and_shares
from uavlai.methods.vegetation.other_crops import MOST_LEAF
from uavlai.methods.vegetation.patch import REACH, Patch
from uavlai.methods.vegetation.threshold import balanced_threshold, otsu_threshold
from uavlai.readers.rasters.channels import scaled_bands
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.readers.rasters.piece import Piece
from uavlai.sensors.plants.examples import Taught
from uavlai.sensors.plants.mask import PlantMask
from uavlai.sensors.plants.sample import in_plots, look_at_squares, thinned
from uavlai.settings import Settings

_LEAST_ALLEY = 200  # Pixels of the sample.


def settle_rule(
    mosaic: Mosaic, plots: gpd.GeoDataFrame, settings: Settings, taught: Taught | None
) -> tuple[dict[str, Any], np.ndarray]:
    """The flight's rule as the run records it, and each plot's threshold of greenness."""
    none = np.full(len(plots), np.nan)
    if taught and taught.plants:
        return {"method": "examples"}, none
    if settings.rgb_mask == "none":
        return {"method": "none"}, none
    if settings.rgb_mask == "otsu" or settings.recipe.rgb_threshold_by_plot:
        return _by_histogram(mosaic, len(plots), settings)
    return _by_sample(mosaic, plots, settings)


def rgb_mask(
    mosaic: Mosaic, rule: Mapping[str, Any], thresholds: np.ndarray, taught: Taught | None
) -> PlantMask:
    """The mask of what `settle_rule` returned."""
    if rule["method"] in ("none", "examples"):
        return PlantMask("rgb", scaled_bands, taught=taught, record=rule)
    if rule["method"] == "leaf shares":
        terms = ShareRule(**rule["shares"])

        def by_share(piece: Piece, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            shares = leaf_shares(Patch(image, piece.valid, piece.inside), terms)
            return shares >= PLANT_SHARE, shares

        return PlantMask("rgb", scaled_bands, by_share, taught, REACH, terms.doubtful, rule, terms.doubts)

    def by_threshold(piece: Piece, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        threshold = np.nanmedian(thresholds) if piece.plot < 0 else thresholds[piece.plot]
        plant = piece.inside & (greenness(image) > threshold)
        return plant, plant

    return PlantMask("rgb", scaled_bands, by_threshold, taught, record=rule)


def _by_sample(
    mosaic: Mosaic, plots: gpd.GeoDataFrame, settings: Settings
) -> tuple[dict[str, Any], np.ndarray]:
    def look(piece: Piece) -> tuple[Patch, np.ndarray]:
        image = scaled_bands(piece)
        # Pure white has no colour, and would pass for the soil.
        red, green, blue = image.transpose(2, 0, 1)
        coloured = (green < 255) | (red != green) | (blue != green)
        return Patch(image, piece.valid, piece.inside & coloured), in_plots(mosaic, piece)

    seen = look_at_squares(mosaic, plots, look, settings.workers)
    patches = thinned([patch for patch, _ in seen])
    if not any(patch.counted.any() for patch in patches):
        return {"method": "threshold", "threshold": 0.0}, np.zeros(len(plots))
    rule, shares = rule_and_shares(patches)
    pixels = np.concatenate([patch.colours for patch in patches])
    planted = np.concatenate([inside[p.counted] for p, (_, inside) in zip(patches, seen, strict=True)])
    alleys = pixels[~planted & (shares <= MOST_LEAF)]
    ground = alleys.mean(axis=0, dtype=float).tolist() if len(alleys) >= _LEAST_ALLEY else rule.soil
    threshold = float(np.quantile(greenness(pixels), np.mean(shares < PLANT_SHARE)))
    record = {"method": "leaf shares", "alleys": ground, "shares": rule._asdict()}
    return record, np.full(len(plots), threshold)


def _by_histogram(mosaic: Mosaic, plots: int, settings: Settings) -> tuple[dict[str, Any], np.ndarray]:
    """These methods split the histogram of every pixel, which takes a pass of its own."""
    by_plot, otsu = settings.recipe.rgb_threshold_by_plot, settings.rgb_mask == "otsu"
    histograms = np.zeros((plots if by_plot else 1, len(LEVELS)), np.float32 if by_plot else float)
    for plot, counts in mosaic.map(
        lambda piece: piece.weight * histogram(scaled_bands(piece)[piece.inside]), workers=settings.workers
    ):
        histograms[plot if by_plot else 0] += counts
    thresholds = LEVELS[[(otsu_threshold if otsu else balanced_threshold)(counts) for counts in histograms]]
    if by_plot:
        return {"method": "otsu by plot" if otsu else "balanced by plot"}, thresholds
    return {"method": "otsu", "threshold": float(thresholds[0])}, thresholds.repeat(plots)
