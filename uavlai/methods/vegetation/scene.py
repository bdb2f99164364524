"""What a sample of a flight says of its soil, its light and its leaves."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from uavlai.methods.vegetation.pixel_features import RED_WEIGHT, pixel_features
from uavlai.methods.vegetation.soil import Soil, SoilRange, above_black, find_soil

Camera = Literal["rgb", "cube"]

# Soils and straw run from grey to red: no more green than red, and at most this much more green than blue.
_YELLOWEST_SOIL = 0.5  # ln(G / B), that of dry straw.
_BLUEST_SOIL = -0.4  # And that of grey soil in blue shade, under a strong cast.
# ln(G / R) of brown soil and of grey soil under the strongest cast allowed for: gains of 0.85 and 1.15.
_CAST_BROWN, _CAST_GREY = 0.16, 0.32
_GREY = 0.03  # ln(G / R) of the greenest soil without a cast.
_BROWN_SOIL = -0.1  # Its greenness. Anything redder is no more like soil for that.
# Bare soils have an NDVI of 0.05 to 0.3, and red soil or peat more.
_COMMON_SOIL_NDVI, _SURE_SOIL_NDVI, _HIGHEST_SOIL_NDVI = 0.2, 0.36, 0.5
# The dark level, below which colours are mostly noise, as a share of the soil's or the sample's brightness.
DARK: dict[Camera, float] = {"rgb": 0.2, "cube": 0.04}
_FAINTEST = 0.002  # Added to a spread of greenness or of L, so that an even image has a logarithm.


def cast_needed(colour: np.ndarray) -> float:
    """By how much a colour is too green or too yellow for soil, as a logarithm."""
    red, green, blue = colour
    return max(math.log(green / red), math.log(green / blue) - _YELLOWEST_SOIL)


def _beyond_soil(colour: np.ndarray) -> float:
    """No cast makes soil purple, so a purple crop is never taken for it."""
    return math.inf if math.log(colour[1] / colour[2]) < _BLUEST_SOIL else cast_needed(colour)


def soil_ndvi(colour: np.ndarray) -> float:
    """The NDVI of red, near infrared and red."""
    return float((colour[1] - colour[0]) / (colour[1] + colour[0]))


_SOILS: dict[Camera, SoilRange] = {
    "rgb": SoilRange(
        _beyond_soil,
        ordinary=_GREY,
        sure=_CAST_BROWN,
        most=_CAST_GREY,
        plain=_BROWN_SOIL,
        usual=(1.15, 1, 0.85),
        coloured=True,
    ),
    "cube": SoilRange(
        soil_ndvi,
        ordinary=_SURE_SOIL_NDVI,
        sure=_SURE_SOIL_NDVI,
        most=_HIGHEST_SOIL_NDVI,
        plain=2 * math.atanh(_COMMON_SOIL_NDVI),
        usual=(0.7, 1, 0.7),
        coloured=False,
    ),
}


class Patch(NamedTuple):
    """A (rows, columns, 3) `image`, its `valid` pixels, and those of them that are `counted`."""

    image: np.ndarray
    valid: np.ndarray
    counted: np.ndarray


class Scene(NamedTuple):
    """A flight as its sample shows it. Nothing here depends much on how much of the sample is leaf.

    Attributes
    ----------
    soil, gain, soil_greenness
        The soil, the gain of each channel that brings the flight to a common scale, and the soil's
        greenness on that scale. The greennesses below are counted from it.
    contrast, peak
        The greenness of the leaves, and that of their greenest pixels.
    leaf, leaf_light
        The leaves' colour, and the logarithm of their brightness over the soil's.
    noise, scatter
        The soil's standard deviation in greenness, before and after smoothing.
    grain, patchiness
        Logarithms that rise as the leaves get smaller than pixels: of the detail in brightness between
        neighbours over that between patches, and of the latter's detail in greenness over the contrast.
    """

    soil: Soil
    gain: np.ndarray
    soil_greenness: float
    contrast: float
    peak: float
    leaf: np.ndarray
    leaf_light: float
    noise: float
    scatter: float
    grain: float
    patchiness: float


def survey(patches: Sequence[Patch], camera: Camera) -> Scene:
    """Describe a flight from patches of it, which together have at least one counted pixel."""
    colours = above_black(np.concatenate([patch.image[patch.counted] for patch in patches]))
    soil = find_soil(colours, _SOILS[camera])
    # Dividing by the soil's colour takes out any cast. Reflectance has none, and keeps its ratios.
    gain = 1 / (soil.colour if camera == "rgb" else np.full(3, colours.mean())).astype(np.float32)
    red, green, blue = ground = soil.colour * gain
    level = float((green - RED_WEIGHT * red - (1 - RED_WEIGHT) * blue) / ground.mean())
    own, smooth, wide, gleam, relief, _ = np.hstack(
        [pixel_features(*patch, gain, DARK[camera], level) for patch in patches]
    )
    leaves, canopy = _weights(smooth), _weights(wide)
    contrast, leaf = max(float(leaves @ smooth), 0), leaves @ colours
    # Only the side of the soil away from green is free of leaves, and shows its own scatter.
    noise, scatter = (math.sqrt((v[v < 0] ** 2).sum() / max((v < 0).sum(), 1)) for v in (own, smooth))
    fine, broad, patchy = (
        math.sqrt(canopy @ v**2) + _FAINTEST for v in (gleam - relief, relief, smooth - wide)
    )
    return Scene(
        soil,
        gain,
        level,
        contrast,
        peak=max(float(_weights(own.clip(0) ** 2) @ own), 0),
        leaf=leaf,
        leaf_light=math.log((leaf * gain).sum() / ground.sum()),
        noise=noise + 2.5 * _FAINTEST,
        scatter=scatter + 2.5 * _FAINTEST,
        grain=math.log(fine / broad),
        patchiness=math.log(patchy / (contrast + 10 * _FAINTEST)),
    )


def _weights(above_soil: np.ndarray) -> np.ndarray:
    """Weights that add up to 1, and lie mostly on the greenest pixels."""
    weights = np.maximum(above_soil, 0) ** 2 + np.float32(1e-9)
    return weights / weights.sum()
