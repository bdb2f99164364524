"""Train the network that corrects a cube's unmixed shares of leaf, on the scenes of cube_scenes.py.

It takes about ten minutes on one core, and rewrites uavlai/methods/vegetation/cube_cover.npz.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from training.cube_scenes import scene
from training.optimiser import Descent, taking
from uavlai.methods.vegetation.cube_features import HIGHEST_WAY, INPUTS, UNMIXED, pixel_features
from uavlai.methods.vegetation.cube_mask import LAYERS, WEIGHTS, faintest_way
from uavlai.methods.vegetation.cube_scene import survey
from uavlai.methods.vegetation.doubt import KINDS, expected_errors
from uavlai.methods.vegetation.leaf_network import SceneNetwork

SEEDS, TEST_SEEDS = range(1000, 47_000), [*range(1000), *range(47_000, 47_300)]
KEPT, PIXELS = 3, 96  # The windows that are kept of each scene, and the pixels of each window.
PARTS = 14, 14, 20, 32  # Pixels across the part of a window from which they are drawn.
SCENE_UNITS = 64, 32
STEPS, BATCH, RATE, DECAY = 26_000, 96, 0.003, 0.03
TRAIT_NOISE = 0.15  # Deviations. Without it the network learns the quirks of the simulation.
# The weight of a window's error in cover against its pixels' errors, and the error past which it is linear.
COVER_WEIGHT, LARGE_ERROR = 30, 0.05
# Crops spend much of a season above this cover, so such windows are drawn this many times as often.
CLOSED, CLOSED_WEIGHT = 0.9, 1.5
LEAK = 0.05  # The slope that training gives a share beyond 0 or 1, so that it can come back.
CHANCE_ERROR, DOUBT_WEIGHT = 0.003, 0.004  # In a window's cover; and the weight of learning the error's size.


class Windows(NamedTuple):
    """By window: its scene's traits, and for some pixels their features, their fading and their truth."""

    traits: np.ndarray
    features: np.ndarray
    unmixed: np.ndarray
    fade: np.ndarray
    truth: np.ndarray


def windows(seeds: Iterable[int]) -> Windows:
    rows = []
    for seed in seeds:
        images, truths = zip(*scene(seed), strict=True)
        valid = np.ones(truths[0].shape, bool)
        found = survey(
            [(image, valid, valid & (np.arange(len(valid)) % 2 == 0)[:, None]) for image in images]
        )
        random = np.random.default_rng(seed)
        for image, truth in zip(images[-KEPT:], truths[-KEPT:], strict=True):
            # The cover of a small part must be right too, or errors of thin and dense crops could cancel.
            side, chosen = random.choice(PARTS), np.zeros(valid.shape, bool)
            top, left = random.integers(len(valid) - side + 1, size=2)
            chosen[top : top + side, left : left + side] = (
                random.permutation(side**2).reshape(side, -1) < PIXELS
            )
            features = pixel_features([(image, valid, chosen)], found.mixture)
            fade = (features[HIGHEST_WAY] / faintest_way(found) - 1).clip(0, 1)
            rows.append((found.traits, features[:INPUTS], features[UNMIXED], fade, truth[chosen]))
    return Windows(*(np.array(column, np.float32) for column in zip(*rows, strict=True)))


def split_outputs(outputs: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """What the scene's network puts out, by window: the LAYERS, and the doubts."""
    *parts, doubts = np.split(outputs, np.cumsum(np.prod(LAYERS, axis=1)), axis=1)
    return [part.reshape(-1, *shape) for part, shape in zip(parts, LAYERS, strict=True)], np.exp(doubts)


def forward(layers: list[np.ndarray], batch: Windows) -> list[np.ndarray]:
    """What goes into each layer of the pixels' network, and last the shares before they are held to 0..1."""
    found = [batch.features]
    for layer in layers:
        sums = layer[..., :-1] @ found[-1]
        sums += layer[..., -1:]
        found.append(sums[:, 0] + batch.unmixed if layer is layers[-1] else np.maximum(sums, 0, out=sums))
    return found


def gradient(outputs: np.ndarray, batch: Windows) -> np.ndarray:
    """Of the loss by the outputs of the scene's network, with a row for each window."""
    layers, doubts = split_outputs(outputs)
    *found, raw = forward(layers, batch)
    held = raw.clip(0, 1)
    shares = held * batch.fade
    error = shares - batch.truth
    # The size of the error in cover is learnt as the scale of a Laplace distribution.
    parts = expected_errors(doubts, shares.mean(axis=1), (shares * (1 - shares)).mean(axis=1))
    expected = parts.sum(axis=1) + CHANCE_ERROR
    surprise = np.minimum(abs(error.mean(axis=1)) / expected, 10)
    gradients = [DOUBT_WEIGHT * parts * ((1 - surprise) / expected)[:, None]]
    # Each half of the pixels answers for the other's error in cover. Chance errors, which a whole plot
    # averages out, then do not draw thin and dense crops towards each other.
    halves = error.reshape(len(error), -1, 2).mean(axis=1).clip(-LARGE_ERROR, LARGE_ERROR)
    error += COVER_WEIGHT * np.tile(halves[:, ::-1], PIXELS // 2)
    error *= np.where(held == raw, np.float32(1), np.float32(LEAK) * (error * (raw - held) > 0))
    slope = (error * batch.fade / PIXELS)[:, None]
    for layer, before in zip(layers[::-1], found[::-1], strict=True):
        gradients.insert(0, np.dstack([slope @ before.swapaxes(1, 2), slope.sum(axis=2)]).reshape(BATCH, -1))
        if layer is not layers[0]:
            back = layer[..., :-1].swapaxes(1, 2)
            slope = (back * slope if layer is layers[-1] else back @ slope) * (before > 0)
    return np.hstack(gradients)


def train(data: Windows, steps: int = STEPS) -> SceneNetwork:
    """On features that are made unrelated, which speeds up the descent. The result takes them as they are."""
    random, pixels = np.random.default_rng(0), data.features[:, :, 0].T
    variances, axes = np.linalg.eigh(np.cov(pixels))
    mean, whitening = (
        pixels.mean(axis=1, keepdims=True),
        np.float32(axes / np.sqrt(variances + 0.002) @ axes.T),
    )
    network = SceneNetwork(data.traits.mean(axis=0), data.traits.std(axis=0), _first_layers(random, data))
    descent = Descent(network, DECAY)
    chances = np.where(data.truth.mean(axis=1) > CLOSED, CLOSED_WEIGHT, 1)
    for step, rows in enumerate(random.choice(len(chances), (steps, BATCH), p=chances / chances.sum()), 1):
        batch = Windows(*(own[rows] for own in data))
        noise = TRAIT_NOISE * network.deviation * random.standard_normal(batch.traits.shape)
        *found, outputs = network.activations(batch.traits + noise)
        slope = gradient(outputs, batch._replace(features=whitening @ (batch.features - mean))) / BATCH
        rate = RATE * min(step / 100, 1, 1.3 * (1 - step / steps) + 0.005)
        descent.step(step, rate, found, slope)
    return taking(network, LAYERS[0], whitening, -whitening @ mean)


def _first_layers(random: np.random.Generator, data: Windows) -> list[np.ndarray]:
    """At first every scene gets nearly the same pixel network."""

    def layer(inputs: int, units: int, size: float) -> np.ndarray:
        weights = random.normal(0, size * np.sqrt(2 / inputs), (inputs, units))
        return np.vstack([weights, np.zeros(units)]).astype(np.float32)

    usual = [layer(size - 1, units, 0.5 if units > 1 else 0.05).T for units, size in LAYERS]
    usual = np.concatenate([*usual, np.full(len(KINDS), np.log(0.02))], axis=None)
    last = layer(SCENE_UNITS[1], len(usual), 0.02)
    last[-1] = usual
    return [layer(data.traits.shape[1], SCENE_UNITS[0], 1), layer(*SCENE_UNITS, 1), last]


def report(network: SceneNetwork, data: Windows) -> None:
    corrected = forward(split_outputs(network.activations(data.traits)[-1])[0], data)[-1].clip(0, 1)
    for name, shares in (("Unmixed", data.unmixed), ("Corrected", corrected)):
        errors = abs((shares * data.fade - data.truth).mean(axis=1))
        print(
            f"{name}: mean error in cover {errors.mean():.4f}, within 0.04 in {(errors <= 0.04).mean():.1%}"
        )


def main() -> None:
    network = train(windows(SEEDS))
    np.savez(WEIGHTS, network.mean, network.deviation, *network.layers)
    report(network, windows(TEST_SEEDS))


if __name__ == "__main__":
    main()
