"""Each pixel's share of leaf in a colour mosaic, by a rule that is settled on a sample of the flight."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from uavlai.methods.vegetation.colour_scene import Scene, cast_needed, survey
from uavlai.methods.vegetation.greenness import RED_WEIGHT
from uavlai.methods.vegetation.leaf_network import SceneNetwork, trained_network, weights_and_doubts
from uavlai.methods.vegetation.patch import Patch
from uavlai.methods.vegetation.pixel_network import GREENEST, NO_LIMIT, OWN, feature_shares, pixel_shares
from uavlai.methods.vegetation.threshold import has_whole_pixels

PLANT_SHARE = 0.4  # From this share of leaf a pixel is plant. People who outline leaves include as much.

# ln(G / R) of brown soil and of grey soil under the strongest cast allowed for: gains of 0.85 and 1.15.
_CAST_BROWN, _CAST_GREY = 0.16, 0.32
_PALE_LEAF = 0.2  # 0.75 ln(G / R) + 0.25 ln(G / B). Ground that is greener may be a pale, closed crop.
_EVEN = 0.15  # The contrast below which the sample may hold one thing only: all soil, or all leaves.
_PURPLE = 0.75  # Green over the lesser of red and blue. No soil has less, under such a cast.
# Ground is plainly bare up to this share of the contrast, if that loses at most this share of the leaf.
_BARE, _MOST_LOST = 0.25, 0.002


class ShareRule(NamedTuple):
    """One flight's rule, as plain values.

    Attributes
    ----------
    soil, weights
        The colour that pixels are compared with, and the weights of the network that judges them.
    bare
        A pixel with no neighbour greener than this has no leaf.
    doubts
        For `expected_errors`.
    whole_pixels
        Whether no pixel is a mixture, as in a picture that was painted or classified. Shares are then 0 or 1.
    doubtful
        Whether what was taken for soil could as well be plants.
    """

    soil: list[float]
    weights: list[float]
    bare: float
    doubts: list[float]
    whole_pixels: bool
    doubtful: bool


def share_rule(patches: Sequence[Patch], network: SceneNetwork | None = None) -> ShareRule:
    """The rule for a flight, from patches of it with at least one counted pixel among them."""
    return rule_and_shares(patches, network)[0]


def rule_and_shares(
    patches: Sequence[Patch], network: SceneNetwork | None = None
) -> tuple[ShareRule, np.ndarray]:
    """The `share_rule`, and the network's shares of the patches' counted pixels."""
    scene = survey(patches)
    weights, doubts = weights_and_doubts(scene, network or trained_network())
    shares = feature_shares(scene.features, weights)
    green, leaf = scene.features[OWN][0], shares >= PLANT_SHARE
    rule = ShareRule(
        scene.soil.tolist(),
        weights.astype(float).round(5).tolist(),
        _bare(scene, shares),
        doubts.astype(float).round(4).tolist(),
        not leaf.all() and has_whole_pixels(green, leaf, np.median(green[~leaf])),
        _doubtful(scene, shares),
    )
    return rule, shares * (scene.features[GREENEST] > rule.bare)


def leaf_shares(patch: Patch, rule: ShareRule) -> np.ndarray:
    """From 0 to 1 for the counted pixels, and 0 for the others."""
    shares = pixel_shares(patch, np.array(rule.soil), np.array(rule.weights), rule.bare)
    return (shares >= PLANT_SHARE).astype(np.float32) if rule.whole_pixels else shares


def _bare(scene: Scene, shares: np.ndarray) -> float:
    limits = np.linspace(-_BARE, _BARE, 11) * scene.contrast
    harmless = [at for at in limits if shares @ (scene.features[GREENEST] <= at) <= _MOST_LOST * shares.sum()]
    return float(max(harmless, default=NO_LIMIT))


def _doubtful(scene: Scene, shares: np.ndarray) -> bool:
    red, green, blue = scene.soil
    pale = green / red**RED_WEIGHT / blue ** (1 - RED_WEIGHT) > np.exp(_PALE_LEAF)
    either = _CAST_BROWN < cast_needed(scene.soil) < _CAST_GREY or (pale and shares.mean() < PLANT_SHARE)
    return bool((either and scene.contrast < _EVEN) or green < _PURPLE * min(red, blue))
