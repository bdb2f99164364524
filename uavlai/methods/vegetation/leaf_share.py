"""Each pixel's share of leaf: where its greenness lies on the way from the flight's soil to its leaves.

With x the pixel's greenness, `top` that of the leaves nearby, and k the leaves' brightness over the soil's,

    t = (x / top - low) / (high - low), held to 0..1;    share = t / (t + k (1 - t)).

The second step is linear unmixing (Adams et al. 1986) for a ratio, in which the brighter part of a pixel
weighs more than its area. Shares fade to 0 where nothing nearby stands out from the soil.
"""

import math
from typing import NamedTuple

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.vegetation.pixel_features import (
    FAST,
    GLEAM,
    HIGHEST,
    OWN,
    REACH,
    SMOOTH,
    WIDE,
    filter_tile,
    new_planes,
    tiles,
)
from uavlai.methods.vegetation.scene import DARK, Camera, Patch, Scene, cast_needed

PLANT_SHARE = 0.4  # From this share of leaf a pixel is plant. People who outline leaves include as much.


class _Ramp(NamedTuple):
    """Constants without a unit, for one kind of camera and one size of leaf in pixels."""

    low: float  # Share of `top` up to which a pixel is soil.
    high: float  # Share of `top` from which it is all leaf, for leaves of the usual contrast.
    high_by_contrast: float  # Added per e-fold of contrast: pure pixels of vivid leaves vary more.
    palest: float  # Share of the leaves' greenness below which `top` does not follow paler plants down.
    core: float  # Share of the leaves' greenness that some pixel nearby must reach for full shares.
    sharpening: float  # Of the difference between the 3 x 3 and the 9 x 9 pixels, which is added to x.
    shading: float  # By which x is scaled with the pixel's gleam: dark green is often the ground.
    gleam: float  # Share of `top` that is added per unit of gleam: pale leaves outshine their gaps.
    light_power: float  # Of the leaves' brightness over the soil's, in k.
    light_offset: float  # Added to ln k. Mixed pixels hold more shaded soil than shaded leaf.


class _Constants(NamedTuple):
    """The ramps for leaves of many pixels and of less than one, and what does not depend on that."""

    fine: _Ramp
    coarse: _Ramp
    middle: float  # The scene's grain halfway between them,
    steepness: float  # and the slope of the logistic curve from one to the other.
    patchiness: float  # Weight of the scene's patchiness, which is added to its grain.
    least_leaf: float  # Greenness that pure leaves have at least, however mixed their pixels are.
    leaf_scatters: float  # And at least this many of the soil's scatter.
    least_core: float  # Greenness,
    core_scatters: float  # and scatters on top of it, that `core` does not go below.
    noise_weight: float  # A pixel counts half against its neighbours at a contrast of this many noises.
    gleam_by_light: float  # Added to `gleam`, and
    low_by_light: float  # to `low`, per e-fold of the leaves' brightness over the soil's.


# Chosen by least squares on cover and on pixels, and rounded. docs/methods-rgb.md lists the images.
_CONSTANTS: dict[Camera, _Constants] = {
    "rgb": _Constants(
        _Ramp(0.14, 0.98, -0.29, 0.15, 0.26, -0.45, 0.4, 0.73, 1.07, 0),
        _Ramp(0.24, 1.13, -0.38, 0.45, 0.55, -0.2, -0.5, 1.1, 0.91, -0.48),
        middle=-0.95,
        steepness=9.7,
        patchiness=0.285,
        least_leaf=0.035,
        leaf_scatters=7.2,
        least_core=0.06,
        core_scatters=1,
        noise_weight=7.8,
        gleam_by_light=1.2,
        low_by_light=0.16,
    ),
    "cube": _Constants(
        _Ramp(0.47, 0.74, 0, 0.75, 0.2, 0, 0.55, 1.2, 0.48, 0),
        _Ramp(0.24, 1.13, 0, 0.66, 0.1, -0.73, -4.85, 4.2, 0.19, -0.12),
        middle=-0.14,
        steepness=4,
        patchiness=0,
        least_leaf=1.14,
        leaf_scatters=0,
        least_core=0.15,
        core_scatters=2,
        noise_weight=0,
        gleam_by_light=0,
        low_by_light=0.035,
    ),
}
_LONE_PIXEL = 0.25  # What smoothing leaves of the greenness of a single pixel.
_PALEST_NOISES = 10  # Noises of greenness that a leaf must have if single pixels are to be told from soil.
_USUAL_CONTRAST = 0.3  # Greenness of leaves over soil in a colour mosaic.
_LEAF_LIGHT = (-1, 0.8)  # The range of ln(leaf / soil) in brightness that the constants were chosen on.
# The greenest pixels are straw or stones once they are this much redder than grey and this much brighter than
# the soil, both as logarithms. Cores must then be greener than grey, to which ln(G / R) adds this per unit.
_STRAW_REDNESS, _STRAW_LIGHT, _GREENNESS_PER_CAST = 0.03, 0.25, 0.7
_ZERO, _ONE = np.float32(0), np.float32(1)


class ShareRule(NamedTuple):
    """The equation's terms for one flight, as plain numbers.

    `gain`, `dark` and `soil` are those of the features. `top` is the highest greenness nearby, held between
    `palest` and `leaf`. Shares fade in as that greenness rises from half of `core` to all of it. `own` is the
    weight in x of the pixel against its neighbours, and `light` is k.
    """

    gain: list[float]
    dark: float
    soil: float
    leaf: float
    palest: float
    core: float
    own: float
    sharpening: float
    shading: float
    gleam: float
    low: float
    high: float
    light: float


def share_rule(scene: Scene, camera: Camera) -> ShareRule:
    """The rule that fits this scene."""
    fixed = _CONSTANTS[camera]
    grain = scene.grain + fixed.patchiness * scene.patchiness
    coarse = (1 + math.tanh(fixed.steepness * (grain - fixed.middle) / 2)) / 2
    ramp = _Ramp(*(a + coarse * (b - a) for a, b in zip(fixed.fine, fixed.coarse, strict=True)))
    light = float(np.clip(scene.leaf_light, *_LEAF_LIGHT))
    # A smooth maximum of what the leaves show, and of what they must have.
    bounds = (scene.contrast + scene.peak) / 2, fixed.least_leaf - scene.soil_greenness
    leaf = float(np.linalg.norm([*bounds, fixed.leaf_scatters * scene.scatter], 4))
    core = max(fixed.least_core + fixed.core_scatters * scene.scatter, ramp.core * leaf)
    if camera == "rgb":
        redness = -cast_needed(scene.leaf)
        straw = np.clip([redness / _STRAW_REDNESS, scene.leaf_light / _STRAW_LIGHT], 0, 1).prod()
        core = max(core, float(2 * straw * (scene.contrast + _GREENNESS_PER_CAST * redness)))
    low = ramp.low + fixed.low_by_light * light
    return ShareRule(
        scene.gain.tolist(),
        DARK[camera],
        scene.soil_greenness,
        leaf,
        palest=ramp.palest * leaf,
        core=core,
        own=1 / (1 + (fixed.noise_weight * scene.noise / leaf) ** 2),
        sharpening=ramp.sharpening,
        shading=ramp.shading,
        gleam=ramp.gleam + fixed.gleam_by_light * light,
        low=low,
        high=max(ramp.high + ramp.high_by_contrast * math.log(leaf / _USUAL_CONTRAST), low + 0.1),
        light=math.exp(ramp.light_power * light + ramp.light_offset),
    )


def for_whole_pixels(rule: ShareRule, scene: Scene) -> ShareRule:
    """The rule where no pixel is a mixture, so that each can be judged by itself, even a lone one."""
    leaf = max(rule.leaf, scene.peak)
    palest = min(max(rule.palest, _PALEST_NOISES * scene.noise), leaf)
    core = min(rule.core, _LONE_PIXEL * leaf)
    return rule._replace(leaf=leaf, palest=palest, core=core, own=1, sharpening=0, shading=0, gleam=0)


def leaf_shares(patch: Patch, rule: ShareRule) -> np.ndarray:
    """From 0 to 1 for the counted pixels of a C-ordered image, and 0 for the others."""
    gain, *terms = rule
    packed = patch.image.reshape(len(patch.image), -1)
    return _shares(
        packed, patch.valid, patch.counted, np.array(gain, np.float32), np.array(terms, np.float32)
    )


@kernel(fastmath=FAST)
def _shares(
    packed: np.ndarray, valid: np.ndarray, counted: np.ndarray, gain: np.ndarray, terms: np.ndarray
) -> np.ndarray:
    dark, soil, leaf, palest, core, own, sharpening, shading, gleam, low, high, light = terms
    shares, planes = np.zeros(counted.shape, np.float32), new_planes(len(valid), valid.shape[1])
    steepness, fade = _ONE / (high - low), np.float32(2) / core
    for tile in tiles(counted):
        filter_tile(packed, valid, tile, gain, dark, soil, planes)
        first, last, left, right = tile
        width = right - left + 2 * REACH
        found, smooth, wide, gleams, highest = (
            planes[OWN],
            planes[SMOOTH],
            planes[WIDE],
            planes[GLEAM],
            planes[HIGHEST],
        )
        for i in range((last - first + REACH) * width):
            top = min(max(highest[i], palest), leaf)
            x = smooth[i] + own * (found[i] - smooth[i]) + sharpening * (smooth[i] - wide[i])
            x += gleams[i] * (shading * x + gleam * min(highest[i], leaf))
            t = min(max((x / top - low) * steepness, _ZERO), _ONE)
            found[i] = t / (t + light * (_ONE - t)) * min(max(fade * highest[i] - _ONE, _ZERO), _ONE)
        for y in range(first, last):
            row, wanted, out = (
                found[(y - first + REACH) * width + REACH :],
                counted[y, left:],
                shares[y, left:],
            )
            for i in range(right - left):
                out[i] = row[i] if wanted[i] else _ZERO
    return shares
