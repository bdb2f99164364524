"""Which pixels of a cube are plant, and each one's share of leaf."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import geopandas as gpd
import numpy as np

from uavlai.methods.vegetation.cube_mask import (
    NDVI_GUARD,
    CubeRule,
    faintest_way,
    leaf_finder,
    ndvi_guard,
    passes,
    weights_and_doubts,
)
from uavlai.methods.vegetation.cube_scene import HIGHEST_SOIL_NDVI, SURE_SOIL_NDVI, survey
from uavlai.methods.vegetation.indices import INDICES, choose_bands
from uavlai.methods.vegetation.patch import REACH, Patch
from uavlai.methods.vegetation.registration import bands_apart
from uavlai.methods.vegetation.threshold import has_whole_pixels, is_patchy
from uavlai.readers.rasters.channels import scaled_bands
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.readers.rasters.piece import Piece
from uavlai.readers.rasters.reflectance import MULTISPECTRAL_BANDS
from uavlai.sensors.cube import SETTINGS
from uavlai.sensors.plants.examples import Taught
from uavlai.sensors.plants.mask import PlantMask
from uavlai.sensors.plants.sample import in_plots, look_at_squares, thinned
from uavlai.settings import Settings

# Where no soil shows, the flight is a closed canopy if three quarters of it have the first NDVI. Otherwise it
# could as well be an even mixture. It has no gaps at all if half has the first, 99 % the second, and
# it is not patchy: soil that lies in deep shade has the NDVI of leaves.
_CLOSED_NDVI, _GAPLESS_NDVI = 0.7, 0.5
_GREEN_NM = 550
_THRESHOLDS = "nir_threshold", "ndvi_threshold"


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
    green = int((choose_bands({"green": _GREEN_NM}, wavelengths) or {"green": red})["green"])
    nm = float(wavelengths[nir])
    rule = {"bands": [red, nir, green], "nir_nm": nm, "nir": settings.nir_threshold, "ndvi": guard}
    if not settings.recipe.unmix_cover:
        return rule
    patches = _sample(mosaic, plots, _reader(red, nir, green), settings.workers)
    if not patches:
        return rule
    scene = survey(patches)
    least_ndvi = ndvi_guard(scene) if settings.ndvi_threshold is None else settings.ndvi_threshold
    lowest, quartile, middle = np.quantile(scene.ndvi, [0.01, 0.25, 0.5]).tolist()
    soil, gapless = scene.mixture.soil, middle >= _CLOSED_NDVI and lowest >= _GAPLESS_NDVI
    closed = gapless or quartile >= _CLOSED_NDVI
    plant = scene.ndvi >= least_ndvi
    whole = (
        has_whole_pixels(scene.ndvi, plant, soil)
        if scene.seen
        else gapless and not is_patchy(scene.ndvi, plant)
    )
    has_lenses = len(wavelengths) < MULTISPECTRAL_BANDS  # A hyperspectral camera has one for all its bands.
    terms = CubeRule(
        least_ndvi,
        settings.nir_threshold,
        whole_pixels=whole,
        own_thresholds=any(getattr(settings, name) != SETTINGS[name].default for name in _THRESHOLDS),
        mixture=list(scene.mixture),
        faintest=faintest_way(scene),
        traits=scene.traits.round(5).tolist(),
    )
    return rule | {
        **terms._asdict(),
        "soil_ndvi": round(soil, 3) if scene.seen else None,
        "leaf_ndvi": round(scene.greenest, 3),
        "too_dull": whole and scene.dull,
        "doubtful": soil > SURE_SOIL_NDVI or not (scene.seen or closed),
        "bands_apart": has_lenses and green != red and bands_apart(patches),
    }


def _sample(
    mosaic: Mosaic, plots: gpd.GeoDataFrame, read: Callable[[Piece], np.ndarray], workers: int | None
) -> list[Patch]:
    """Alleys that are greener than the plots hold grass, which is left out: it is unlike the crop."""

    def look(piece: Piece) -> tuple[Patch, np.ndarray, np.ndarray]:
        image = read(piece)
        return (
            Patch(image, piece.valid, piece.inside),
            passes(image, 0, HIGHEST_SOIL_NDVI),
            in_plots(mosaic, piece),
        )

    seen = look_at_squares(mosaic, plots, look, workers)
    counts = sum(
        (np.bincount((2 * sown + green)[patch.counted], minlength=4) for patch, green, sown in seen),
        np.zeros(4),
    )
    alley_soil, alley_green, plot_soil, plot_green = counts
    grassed = alley_green * plot_soil > plot_green * alley_soil
    return thinned(
        [patch._replace(counted=patch.counted & ~(grassed & green & ~sown)) for patch, green, sown in seen]
    )


def cube_mask(rule: Mapping[str, Any] | None, taught: Taught | None) -> PlantMask:
    """The mask of what `settle_rule` returned. Its channels are red, near infrared and green."""
    if rule is None:
        return PlantMask("hsi", _reader(0, 0, 0), taught=taught)
    read = _reader(*rule["bands"])

    def by_threshold(piece: Piece, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        plant = piece.inside & passes(image, rule["nir"], rule["ndvi"])
        return plant, plant

    if "mixture" not in rule:
        return PlantMask("hsi", read, by_threshold, taught, record=rule)
    find = leaf_finder(CubeRule(*(rule[name] for name in CubeRule._fields)))

    def by_share(piece: Piece, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return find(image, piece.valid, piece.inside)

    if taught and taught.plants:
        return PlantMask("hsi", read, by_share, taught, REACH, record=rule)
    doubts = weights_and_doubts(rule["traits"])[1] * (not rule["whole_pixels"])
    return PlantMask("hsi", read, by_share, taught, REACH, rule["doubtful"], rule, doubts.tolist())


def _reader(*bands: int) -> Callable[[Piece], np.ndarray]:
    return partial(scaled_bands, places=np.array(bands))
