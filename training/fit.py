"""Fit the scene's network by gradient descent through the pixel networks that it puts out."""

import numpy as np
from numpy.random import Generator

from training.lessons import STRIPS, Lessons
from training.optimiser import Descent, taking
from uavlai.compiled import kernel
from uavlai.methods.vegetation.colour_scene import cast_needed
from uavlai.methods.vegetation.doubt import KINDS, expected_errors
from uavlai.methods.vegetation.leaf_network import SceneNetwork, scene_inputs
from uavlai.methods.vegetation.pixel_network import FEATURES, LAYERS, SMOOTH

UNITS = (96, 40)  # In the hidden layers of the scene's network.
BATCH = 80  # Strips in a step.
RATE, FINISHING_RATE, DECAY = 0.0035, 0.0005, 0.06
TRAIT_NOISE = 0.25  # Deviations. Without it the network learns the quirks of the drawings.
# In the loss: of the errors of a strip's pixels, of its error in cover, and of how well that was foreseen.
PIXEL_WEIGHT, COVER_WEIGHT, DOUBT_WEIGHT = 0.8, 4, 0.01
LEAST_DOUBT = 0.003  # Of cover. It keeps the likelihood finite where there is no error at all.
LARGE_ERROR = 0.06  # Of cover. Beyond it an error pulls no harder.
CLOSED, CLOSED_DRAWS = 0.92, 3  # Crops spend much of a season above this cover, so it is drawn more often.
STRONG_CASTS = 0.3  # Share of scenes whose channel gains reach 0.85 to 1.15. The others vary by 4 %.
# A scene hides its soil if the pixels that are taken for soil hold this share of leaf. It is fair only if
# they are too green for soil: by a fixed amount if it has less than this contrast, or else by their share.
HIDDEN_SOIL, EVEN_CONTRAST, GREEN_IF_EVEN, GREEN_PER_LEAF = 0.15, 0.15, 0.2, 0.45
DOUBTS = len(KINDS)
_CUTS = np.cumsum(np.prod(LAYERS, axis=1))


def fit(random: Generator, lessons: Lessons, steps: int, start: SceneNetwork | None = None) -> SceneNetwork:
    """A new network, or one to `start` from, which is then changed in smaller steps."""
    mean, whitening = _whitening(lessons.pixels)
    inputs = scene_inputs(lessons.soil * _casts(random, len(lessons.soil)), lessons.contrast, lessons.traits)
    network = SceneNetwork(inputs.mean(axis=0), inputs.std(axis=0), _first_layers(random, inputs.shape[1]))
    if start:
        network = taking(start, LAYERS[0], np.linalg.inv(whitening), mean)
    descent = Descent(network, DECAY)
    trait_noise = TRAIT_NOISE * lessons.traits.std(axis=0)
    leafy = _leaf_in_soil(lessons)
    pool = np.arange(len(leafy)).repeat(np.where(lessons.cover > CLOSED, CLOSED_DRAWS, 1))
    for step in range(1, steps + 1):
        scenes, soil = _fair_draw(random, lessons, leafy, pool)
        traits = lessons.traits[scenes] + trait_noise * random.standard_normal((BATCH, len(trait_noise)))
        *found, outputs = network.activations(scene_inputs(soil, lessons.contrast[scenes], traits))
        pixels = lessons.pixels[scenes, random.integers(STRIPS, size=BATCH)]
        pixels[:, :FEATURES] = whitening @ (pixels[:, :FEATURES] - mean)
        slope = _output_gradient(outputs, pixels, lessons.cover[scenes]) / BATCH
        rate = (FINISHING_RATE if start else RATE) * min(step / 100, 1, 1.4 * (1 - step / steps) + 0.01)
        descent.step(step, rate, found, slope)
    return taking(network, LAYERS[0], whitening, -whitening @ mean)


def _leaf_in_soil(lessons: Lessons) -> np.ndarray:
    """By scene, the true share of leaf in the pixels that were taken for soil."""
    green = lessons.pixels[:, :, SMOOTH.start] * lessons.contrast[:, None, None]
    weights = lessons.pixels[:, :, -1] * np.exp(-green.clip(0) / 0.04)
    return (weights * lessons.pixels[:, :, -2]).sum(axis=(1, 2)) / weights.sum(axis=(1, 2))


def _fair_draw(
    random: Generator, lessons: Lessons, leafy: np.ndarray, pool: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Scenes, and their soil under a cast. Left out are leaves that hide the soil and have a soil's colour.

    Nothing could tell those from bare ground, and the network would learn to answer half-way to both.
    """
    scenes = pool[random.integers(len(pool), size=2 * BATCH)]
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

    last = layer(UNITS[1], _CUTS[-1] + DOUBTS, 0.02)
    last[-1, -DOUBTS:] = np.log(0.03)
    last[-1, :-DOUBTS] = np.concatenate([layer(size - 1, units, 0.5).T for units, size in LAYERS], axis=None)
    return [layer(inputs, UNITS[0], 1), layer(*UNITS, 1), last]


def _output_gradient(outputs: np.ndarray, pixels: np.ndarray, cover: np.ndarray) -> np.ndarray:
    """Of the loss by the outputs of the scene's network, with a row for each strip."""
    gradient, shares = np.zeros_like(outputs), np.zeros_like(pixels[:, -1])
    # A pixel of a sparse crop weighs more, as its few plants must be found as well as a dense crop's many.
    _backpropagate(np.array(LAYERS), outputs, pixels, PIXEL_WEIGHT / np.sqrt(cover + 0.02), gradient, shares)
    sizes = np.linalg.norm(gradient, axis=1, keepdims=True) + 1e-9
    gradient *= np.minimum(4 * sizes.mean() / sizes, 1)  # One hopeless scene must not steer the step.

    # The doubts are fitted by the likelihood of each strip's error in cover, as a Laplace distribution.
    found, mixed, truth = np.vecdot([shares, shares * (1 - shares), pixels[:, -2]], pixels[:, -1])
    parts = expected_errors(np.exp(outputs[:, -DOUBTS:]), found, mixed)
    expected = parts.sum(axis=1, keepdims=True) + LEAST_DOUBT
    surprise = np.minimum(abs(found - truth)[:, None] / expected, 10)
    gradient[:, -DOUBTS:] = DOUBT_WEIGHT * (1 - surprise) * parts / expected
    return gradient


@kernel(fastmath=True)
def _backpropagate(
    shapes: np.ndarray,
    outputs: np.ndarray,
    pixels: np.ndarray,
    emphasis: np.ndarray,
    gradient: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Fill in each strip's `shares`, and the `gradient` by the weights of its pixel network."""
    count = pixels.shape[2]
    # A row for each feature, and then for each unit of each layer.
    values = np.zeros((FEATURES + shapes[:, 0].sum(), count), np.float32)
    slopes = np.zeros_like(values)
    for strip in range(len(pixels)):
        weights, truth, areas = outputs[strip], pixels[strip, -2], pixels[strip, -1]
        for row in range(FEATURES):
            for i in range(count):
                values[row, i] = pixels[strip, row, i]
        at, row = 0, FEATURES
        for layer in range(len(shapes)):
            inputs = shapes[layer, 1] - 1
            first = row - inputs
            for _ in range(shapes[layer, 0]):
                own = values[row]
                own[:] = weights[at + inputs]
                for k in range(inputs):
                    weight, source = weights[at + k], values[first + k]
                    for i in range(count):
                        own[i] += weight * source[i]
                for i in range(count):
                    own[i] = max(own[i], np.float32(0))
                at, row = at + inputs + 1, row + 1

        found, error = shares[strip], 0.0
        for i in range(count):
            found[i] = min(values[-1, i], 1)
            error += (found[i] - truth[i]) * areas[i]
        pull = COVER_WEIGHT * min(max(error, -LARGE_ERROR), LARGE_ERROR)
        slopes[:] = 0
        for i in range(count):
            slopes[-1, i] = areas[i] * (emphasis[strip] * (found[i] - truth[i]) + pull * (0 < found[i] < 1))

        for layer in range(len(shapes) - 1, -1, -1):
            inputs = shapes[layer, 1] - 1
            first = row - shapes[layer, 0] - inputs
            for _ in range(shapes[layer, 0]):
                at, row = at - inputs - 1, row - 1
                own, total = slopes[row], np.float32(0)
                for i in range(count):
                    # A share that is held at 0 may still come back.
                    own[i] *= np.float32((values[row, i] > 0) | (layer == len(shapes) - 1))
                    total += own[i]
                gradient[strip, at + inputs] = total
                for k in range(inputs):
                    weight, source, back = weights[at + k], values[first + k], slopes[first + k]
                    total = np.float32(0)
                    for i in range(count):
                        total += own[i] * source[i]
                    gradient[strip, at + k] = total
                    for i in range(count if layer else 0):
                        back[i] += weight * own[i]
