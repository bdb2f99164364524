"""Which pixels of a cube are plant, and each one's share of leaf."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import geopandas as gpd
import numpy as np

from uavlai.methods.vegetation.cube_mask import (
    NDVI_GUARD,
    bright_enough,
    greener_than,
    light_around,
    ndvi_guard,
)
from uavlai.methods.vegetation.indices import INDICES, choose_bands
from uavlai.methods.vegetation.leaf_share import ShareRule, leaf_shares, share_rule
from uavlai.methods.vegetation.scene import Patch, soil_ndvi, survey
from uavlai.methods.vegetation.soil import above_black, unmixed
from uavlai.readers.rasters.channels import scaled_bands
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.readers.rasters.piece import Piece
from uavlai.sensors.cube import SETTINGS
from uavlai.sensors.plants.examples import Taught
from uavlai.sensors.plants.mask import PlantMask
from uavlai.sensors.plants.sample import flight_sample, halo
from uavlai.settings import Settings

# Where no soil shows, the flight is a closed canopy if its median NDVI is at least this. Otherwise it could
# as well be an even mixture. It has no gaps either if 99 % of it is above the second.
_CLOSED_NDVI, _GAPLESS_NDVI = 0.7, 0.5
# A pixel that passes only because a threshold followed the scene must also hold this share of leaf.
_SOME_LEAF = 0.15


def settle_rule(mosaic: Mosaic, wavelengths: np.ndarray, plots: gpd.GeoDataFrame, settings: Settings) -> Any:
    """The flight's rule as the run records it, or None if the bands allow no mask."""
    guard, roles = settings.ndvi_threshold, INDICES["ndvi"].roles
    if guard is None and settings.recipe.ndvi_guard:
        guard = NDVI_GUARD
    bands = choose_bands(roles, wavelengths)
    if bands is None and guard is None:
        bands = choose_bands({"nir": roles["nir"]}, wavelengths)
    if bands is None:
        return None
    red, nir = int(bands.get("red", bands["nir"])), int(bands["nir"])
    rule = {
        "bands": [red, nir],
        "nir_nm": float(wavelengths[nir]),
        "nir": settings.nir_threshold,
        "ndvi": guard,
    }
    if not settings.recipe.unmix_cover:
        return rule
    patches = flight_sample(mosaic, plots, _reader(red, nir), settings.workers)
    if not patches:
        return rule
    scene = survey(patches, "cube")
    soil, pixels = scene.soil, above_black(np.concatenate([patch.image[patch.counted] for patch in patches]))
    if settings.ndvi_threshold is None:
        rule["ndvi"] = ndvi_guard(soil)
    ndvi = (pixels[:, 1] - pixels[:, 0]) / (pixels[:, 1] + pixels[:, 0])
    closed = bool(np.median(ndvi) >= _CLOSED_NDVI)
    gapless = closed and bool(np.quantile(ndvi, 0.01) >= _GAPLESS_NDVI)
    return rule | {
        "soil_ndvi": round(soil_ndvi(soil.colour), 3) if soil.seen else None,
        "doubtful": soil.doubt or not (soil.seen or closed),
        "whole_pixels": unmixed(ndvi, ndvi >= rule["ndvi"], soil_ndvi(soil.colour)) if soil.seen else gapless,
        "leaf_ndvi": round(soil_ndvi(scene.leaf), 3),
        "own_thresholds": any(
            getattr(settings, name) != SETTINGS[name].default for name in ("nir_threshold", "ndvi_threshold")
        ),
        "shares": share_rule(scene, "cube")._asdict(),
    }


def cube_mask(mosaic: Mosaic, rule: Mapping[str, Any] | None, taught: Taught | None) -> PlantMask:
    """The mask of what `settle_rule` returned. Its channels are red, near infrared and red again."""
    if rule is None:
        return PlantMask("hsi", _reader(0, 0), taught=taught)
    read, least_nir, guard = _reader(*rule["bands"]), rule["nir"], rule["ndvi"]

    def green(piece: Piece, image: np.ndarray) -> np.ndarray:
        return (
            piece.inside
            if guard is None
            else piece.inside & greener_than(image[..., 0], image[..., 1], guard)
        )

    def by_threshold(piece: Piece, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        plant = green(piece, image) & bright_enough(image[..., 1], least_nir)
        return plant, plant

    if "shares" not in rule:
        return PlantMask("hsi", read, by_threshold, taught, record=rule)
    terms = ShareRule(**rule["shares"])

    def by_share(piece: Piece, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        leafy, nir = green(piece, image), image[..., 1]
        if rule["whole_pixels"]:
            shares = leafy & bright_enough(nir, least_nir, light_around(nir))
        else:
            shares = leaf_shares(Patch(image, piece.valid, piece.inside), terms)
        sure = shares > _SOME_LEAF
        if guard <= NDVI_GUARD or rule["own_thresholds"]:
            sure |= bright_enough(nir, least_nir)
        plant = leafy & sure & bright_enough(nir, least_nir, nir.max())
        return plant, shares * plant if rule["own_thresholds"] else shares

    doubtful = rule["doubtful"] and not (taught and taught.plants)
    return PlantMask("hsi", read, by_share, taught, halo(mosaic), doubtful, rule)


def _reader(red: int, nir: int) -> Callable[[Piece], np.ndarray]:
    return partial(scaled_bands, places=np.array([red, nir, red]))
