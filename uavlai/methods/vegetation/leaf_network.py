"""From what a flight's sample shows to the weights of the network that judges its pixels.

One network looks at the scene once, and puts out the weights of a far smaller one, which then sees every
pixel (a hypernetwork, Ha et al. 2017). `python -m training` fits it.
"""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from uavlai.methods.vegetation.colour_scene import Scene
from uavlai.methods.vegetation.doubt import KINDS, NEW_SCENES
from uavlai.methods.vegetation.pixel_network import FEATURES, LAYERS

WEIGHTS_FILE = "leaf_network.npz"

# Hues are ln(R / G) and ln(G / B). These hold grey to brown soil under channel gains of 0.85 to 1.15.
_SOIL_HUES = np.array([[-0.25, -0.15], [0.53, 0.6]])
# Between these contrasts the leaves come to stand out so well that the soil's hue is no longer looked at.
_CLEAR_CONTRAST = (0.2, 0.3)
# The network hedges by about this share on plain soil and on plain leaf. Its shares are stretched by as much.
_HEDGE = 0.03
_FARTHEST = 3  # Deviations from the mean of the training scenes, to which each input is held.


class SceneNetwork(NamedTuple):
    """The `mean` and `deviation` of its inputs, and its `layers` as (inputs and a bias, units)."""

    mean: np.ndarray
    deviation: np.ndarray
    layers: list[np.ndarray]

    def activations(self, inputs: np.ndarray) -> list[np.ndarray]:
        """From (scenes, inputs) on, for every layer. The last gives `weights_and_doubts`."""
        found = [((inputs - self.mean) / self.deviation).clip(-_FARTHEST, _FARTHEST).astype(np.float32)]
        for layer in self.layers:
            sums = found[-1] @ layer[:-1] + layer[-1]
            found.append(sums if layer is self.layers[-1] else np.maximum(sums, 0))
        return found


@cache
def trained_network(name: str = WEIGHTS_FILE) -> SceneNetwork:
    with files(__package__).joinpath(name).open("rb") as file, np.load(file) as stored:
        mean, deviation, *layers = stored.values()
    return SceneNetwork(mean, deviation, layers)


def scene_inputs(soil: np.ndarray, contrast: np.ndarray, traits: np.ndarray) -> np.ndarray:
    """From the fields of several scenes, with a row for each.

    A cast changes only the soil's hue. Where leaves stand out from a usual soil, it changes nothing at all.
    """
    hue = -np.diff(np.log(soil))
    usual = hue.clip(*_SOIL_HUES)
    needed = np.interp(contrast, _CLEAR_CONTRAST, (1, 0))[:, None]
    return np.column_stack(
        [needed * (usual - _SOIL_HUES.mean(axis=0)), hue - usual, np.log(contrast), traits]
    )


def feature_scales(contrast: float) -> np.ndarray:
    """The network counts greenness and warmth in the scene's contrast."""
    return np.resize([1 / contrast, 1 / contrast, 1], FEATURES).astype(np.float32)


def weights_and_doubts(scene: Scene, network: SceneNetwork) -> tuple[np.ndarray, np.ndarray]:
    """The weights for `pixel_shares`, and the doubts for `expected_errors`."""
    inputs = scene_inputs(scene.soil[None], np.array([scene.contrast]), scene.traits[None])
    weights, doubts = np.split(network.activations(inputs)[-1][0], [-len(KINDS)])
    first = weights[: np.prod(LAYERS[0])].reshape(LAYERS[0])
    first[:, :-1] *= feature_scales(scene.contrast)
    weights[-1] -= _HEDGE
    weights[-np.prod(LAYERS[-1]) :] /= 1 - 2 * _HEDGE
    return weights, NEW_SCENES * np.exp(doubts)
