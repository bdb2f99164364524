"""Fit the scene's network by gradient descent through the pixel networks that it puts out."""

import numpy as np
from numpy.random import Generator

from training.lessons import STRIPS, Lessons
from training.optimiser import Soap
from uavlai.methods.vegetation.colour_scene import cast_needed
from uavlai.methods.vegetation.leaf_network import SceneNetwork, scene_inputs
from uavlai.methods.vegetation.pixel_network import FEATURES, LAYERS, SMOOTH

UNITS = (96, 40)  # In the hidden layers of the scene's network.
BATCH = 96  # Strips in a step.
RATE, DECAY = 0.0035, 0.06
TRAIT_NOISE = 0.3  # Deviations. Without it the network learns the quirks of the drawings.
COVER_WEIGHT = 4  # Of a strip's error in cover, against the errors of its pixels.
LARGE_ERROR = 0.06  # Of cover. Beyond it an error pulls no harder.
STRONG_CASTS = 0.3  # Share of scenes whose channel gains reach 0.85 to 1.15. The others vary by 4 %.
# A scene hides its soil if the pixels that are taken for soil hold this share of leaf. It is fair only if
# they are too green for soil: by a fixed amount if it has less than this contrast, or else by their share.
HIDDEN_SOIL, EVEN_CONTRAST, GREEN_IF_EVEN, GREEN_PER_LEAF = 0.15, 0.15, 0.2, 0.45
_CUTS = np.cumsum(np.prod(LAYERS, axis=1))


def fit(random: Generator, lessons: Lessons, steps: int) -> SceneNetwork:
    mean, whitening = _whitening(lessons.pixels)
    inputs = scene_inputs(lessons.soil * _casts(random, len(lessons.soil)), lessons.contrast, lessons.traits)
    network = SceneNetwork(inputs.mean(axis=0), inputs.std(axis=0), _first_layers(random, inputs.shape[1]))
    optimisers = [Soap(layer) for layer in network.layers]
    trait_noise = TRAIT_NOISE * lessons.traits.std(axis=0)
    leafy = _leaf_in_soil(lessons)
    for step in range(1, steps + 1):
        scenes, soil = _fair_draw(random, lessons, leafy)
        strips = random.integers(STRIPS, size=BATCH)
        traits = lessons.traits[scenes] + trait_noise * random.standard_normal((BATCH, len(trait_noise)))
        found = network.activations(scene_inputs(soil, lessons.contrast[scenes], traits))
        pixels = lessons.pixels[scenes, strips]
        pixels[:, :FEATURES] = whitening @ (pixels[:, :FEATURES] - mean)
        slope = _output_gradient(found.pop(), pixels, lessons.cover[scenes]) / BATCH
        rate = RATE * min(step / 100, 1, 1.4 * (1 - step / steps) + 0.01)
        for layer, optimiser, before in zip(network.layers[::-1], optimisers[::-1], found[::-1], strict=True):
            gradient = np.vstack([before.T @ slope, slope.sum(axis=0)])
            slope = slope @ layer[:-1].T * (before > 0)
            layer -= rate * optimiser.direction(gradient, step)
            layer[:-1] *= 1 - rate * DECAY
    # The whitening is linear, so the weights of the pixels' first layer can take it in.
    last = network.layers[-1]
    first = last[:, : _CUTS[0]].reshape(len(last), *LAYERS[0])
    plain = first[..., :-1] @ whitening
    last[:, : _CUTS[0]] = np.dstack([plain, first[..., -1:] - plain @ mean]).reshape(len(last), -1)
    return network


def _leaf_in_soil(lessons: Lessons) -> np.ndarray:
    """By scene, the true share of leaf in the pixels that were taken for soil."""
    green = lessons.pixels[:, :, SMOOTH.start] * lessons.contrast[:, None, None]
    weights = lessons.pixels[:, :, -1] * np.exp(-green.clip(0) / 0.04)
    return (weights * lessons.pixels[:, :, -2]).sum(axis=(1, 2)) / weights.sum(axis=(1, 2))


def _fair_draw(random: Generator, lessons: Lessons, leafy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scenes, and their soil under a cast. Left out are leaves that hide the soil and have a soil's colour.

    Nothing could tell those from bare ground, and the network would learn to answer half-way to both.
    """
    scenes = random.integers(len(leafy), size=2 * BATCH)
    soil = lessons.soil[scenes] * _casts(random, len(scenes))
    needed = np.where(
        lessons.contrast[scenes] < EVEN_CONTRAST, GREEN_IF_EVEN, GREEN_PER_LEAF * leafy[scenes] - HIDDEN_SOIL
    )
    fair = np.flatnonzero((leafy[scenes] < HIDDEN_SOIL) | (cast_needed(soil) > needed))[:BATCH]
    return scenes[fair], soil[fair]


def _whitening(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A mean and a matrix that make the features unrelated, which speeds up the descent."""
    features = np.moveaxis(pixels[:, :, :FEATURES, ::16], 2, 0).reshape(FEATURES, -1)
    variances, axes = np.linalg.eigh(np.cov(features))
    return features.mean(axis=1, keepdims=True), (axes / np.sqrt(variances + 0.005) @ axes.T).astype(
        np.float32
    )


def _casts(random: Generator, count: int) -> np.ndarray:
    strong = 1 + random.uniform(-0.2, 0.2, (count, 3)).clip(-0.155, 0.155)
    return np.where(random.random((count, 1)) < STRONG_CASTS, strong, random.normal(1, 0.04, (count, 3)))


def _first_layers(random: Generator, inputs: int) -> list[np.ndarray]:
    """At first every scene gets nearly the same pixel network."""

    def layer(inputs: int, units: int, size: float) -> np.ndarray:
        weights = random.normal(0, size * np.sqrt(2 / inputs), (inputs, units))
        return np.vstack([weights, np.zeros(units)]).astype(np.float32)

    last = layer(UNITS[1], _CUTS[-1], 0.02)
    last[-1] = np.concatenate([layer(size - 1, units, 0.5).T for units, size in LAYERS], axis=None)
    return [layer(inputs, UNITS[0], 1), layer(*UNITS, 1), last]


def _output_gradient(outputs: np.ndarray, pixels: np.ndarray, cover: np.ndarray) -> np.ndarray:
    """Of the loss by the outputs of the scene's network, with a row for each strip."""
    parts = np.split(outputs, _CUTS[:-1], axis=1)
    layers = [part.reshape(-1, *shape) for part, shape in zip(parts, LAYERS, strict=True)]
    found, truth, weights = [pixels[:, :FEATURES]], pixels[:, -2:-1], pixels[:, -1:]
    for layer in layers:
        sums = layer[..., :-1] @ found[-1]
        sums += layer[..., -1:]
        found.append(np.maximum(sums, 0, out=sums))
    shares = np.minimum(found.pop(), 1)
    error = ((shares - truth) * weights).sum(axis=2, keepdims=True)
    # A pixel of a sparse crop weighs more, as its few plants must be found as well as a dense crop's many.
    slope = (shares - truth) * (0.5 / np.sqrt(cover + 0.02))[:, None, None]
    slope += COVER_WEIGHT * error.clip(-LARGE_ERROR, LARGE_ERROR) * ((shares > 0) & (shares < 1))
    slope *= weights
    gradients = []
    for layer, before in zip(layers[::-1], found[::-1], strict=True):
        gradients.insert(0, np.dstack([slope @ before.swapaxes(1, 2), slope.sum(axis=2)]).reshape(BATCH, -1))
        if layer is not layers[0]:
            slope = (
                layer[..., :-1].swapaxes(1, 2) @ slope
                if len(layer[0]) > 1
                else layer[:, 0, :-1, None] * slope
            )
            slope *= before > 0
    gradient = np.hstack(gradients)
    sizes = np.linalg.norm(gradient, axis=1, keepdims=True) + 1e-9
    return gradient * np.minimum(4 * sizes.mean() / sizes, 1)  # One hopeless scene must not steer the step.
