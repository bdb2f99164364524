"""Train the small network that corrects a cube's unmixed shares of leaf, on the scenes of cube_scenes.py.

It takes about five minutes on one core, and rewrites uavlai/methods/vegetation/cube_cover.json.
"""

import json
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from training.cube_scenes import scene
from uavlai.methods.vegetation.cube_features import HIGHEST_WAY, UNMIXED, pixel_features
from uavlai.methods.vegetation.cube_mask import HIDDEN, WEIGHTS, faintest_way
from uavlai.methods.vegetation.cube_scene import survey

SEEDS, TEST_SEEDS, COARSE_SEEDS = range(9000), range(9000, 9400), range(10_000, 13_000)
PIXELS = 192  # Of each window.
PARTS = 14, 14, 20, 32  # Pixels across the part of a window from which they are drawn.
SCENE_UNITS = 32
STEPS, BATCH, RATE, DECAY = 42_000, 40, 0.006, 0.01
# The weight of a window's error in cover against its pixels' errors, and the error past which it is linear.
COVER_WEIGHT, LARGE_ERROR = 40, 0.05
# Crops spend much of a season above this cover, so such windows are drawn this many times as often.
CLOSED, CLOSED_WEIGHT = 0.9, 1.8
LEAK = 0.05  # The slope that training gives a share beyond 0 or 1, so that it can come back.
Layers = dict[str, np.ndarray]


class Windows(NamedTuple):
    """By window: its scene's traits, and for some pixels their features, their fading and their truth."""

    traits: np.ndarray
    features: np.ndarray
    fade: np.ndarray
    truth: np.ndarray


def windows(seeds: Iterable[int]) -> Windows:
    rows = []
    for seed in seeds:
        images, truths = zip(*scene(seed, coarse=seed in COARSE_SEEDS), strict=True)
        valid = np.ones(truths[0].shape, bool)
        found = survey([(image, valid, valid) for image in images])
        random = np.random.default_rng(seed)
        for image, truth in zip(images, truths, strict=True):
            # The cover of a small part must be right too, or errors of thin and dense crops could cancel.
            side, chosen = random.choice(PARTS), np.zeros(valid.shape, bool)
            top, left = random.integers(len(valid) - side + 1, size=2)
            chosen[top : top + side, left : left + side] = (
                random.permutation(side**2).reshape(side, -1) < PIXELS
            )
            features = pixel_features([(image, valid, chosen)], found.mixture)
            fade = (features[HIGHEST_WAY] / faintest_way(found) - 1).clip(0, 1)
            rows.append((found.traits, features.T, fade, truth[chosen]))
    return Windows(*(np.array(column, np.float32) for column in zip(*rows, strict=True)))


def forward(layers: Layers, batch: Windows, inputs: np.ndarray) -> tuple[np.ndarray, ...]:
    """The shares before they are held to 0..1, and the values of the three hidden layers."""
    kind = np.tanh(batch.traits @ layers["traits"] + layers["traits_bias"])
    first = inputs @ layers["first"]
    first += (kind @ layers["first_by_scene"] + layers["first_bias"])[:, None]
    second = np.maximum(first, 0, out=first) @ layers["second"]
    second += (kind @ layers["second_by_scene"] + layers["second_bias"])[:, None]
    np.maximum(second, 0, out=second)
    return batch.features[..., UNMIXED] + second @ layers["last"], kind, first, second


def gradients(layers: Layers, batch: Windows, inputs: np.ndarray) -> Layers:
    raw, kind, first, second = forward(layers, batch, inputs)
    held = raw.clip(0, 1)
    error = held * batch.fade - batch.truth
    # Each half of the pixels answers for the other's error in cover. Chance errors, which a whole plot
    # averages out, then do not draw thin and dense crops towards each other.
    halves = error.reshape(len(error), -1, 2).mean(axis=1).clip(-LARGE_ERROR, LARGE_ERROR)
    error += COVER_WEIGHT * np.tile(halves[:, ::-1], PIXELS // 2)
    slope = np.where(held == raw, np.float32(1), np.float32(LEAK) * (error * (raw - held) > 0))
    by_raw = error * batch.fade * slope / error.size
    by_second = by_raw[..., None] * layers["last"] * (second > 0)
    by_first = by_second @ layers["second"].T * (first > 0)
    ones = np.ones(PIXELS, np.float32)
    first_sums, second_sums = ones @ by_first, ones @ by_second
    by_kind = first_sums @ layers["first_by_scene"].T + second_sums @ layers["second_by_scene"].T
    by_kind *= 1 - kind**2

    def flat(values: np.ndarray) -> np.ndarray:
        return values.reshape(raw.size, -1)

    return {
        "traits": batch.traits.T @ by_kind,
        "traits_bias": by_kind.sum(axis=0),
        "first": flat(inputs).T @ flat(by_first),
        "first_by_scene": kind.T @ first_sums,
        "first_bias": first_sums.sum(axis=0),
        "second": flat(first).T @ flat(by_second),
        "second_by_scene": kind.T @ second_sums,
        "second_bias": second_sums.sum(axis=0),
        "last": by_raw.ravel() @ flat(second),
    }


def train(data: Windows, steps: int = STEPS) -> Layers:
    """By AdamW (Loshchilov and Hutter 2019) on standardised inputs. The result takes them as they are."""
    random = np.random.default_rng(0)
    pixels = data.features[:, 0]
    scales = {"traits": (data.traits.mean(0), data.traits.std(0)), "first": (pixels.mean(0), pixels.std(0))}
    data = data._replace(traits=(data.traits - scales["traits"][0]) / scales["traits"][1])
    inputs = (data.features - scales["first"][0]) / scales["first"][1]
    sizes = {"traits": (data.traits.shape[1], SCENE_UNITS), "first": (pixels.shape[1], HIDDEN[0])}
    sizes |= {"second": HIDDEN, "first_by_scene": (SCENE_UNITS, HIDDEN[0])}
    sizes |= {"second_by_scene": (SCENE_UNITS, HIDDEN[1])}
    layers = {name: random.normal(0, 0.6 / size[0] ** 0.5, size) for name, size in sizes.items()}
    layers |= {f"{name}_bias": np.zeros(sizes[name][1]) for name in ("traits", "first", "second")}
    layers["last"] = random.normal(0, 0.03, HIDDEN[1])
    layers = {name: values.astype(np.float32) for name, values in layers.items()}
    moments = {name: np.zeros((2, *values.shape), np.float32) for name, values in layers.items()}
    chances = np.where(data.truth.mean(axis=1) > CLOSED, CLOSED_WEIGHT, 1)
    for step, rows in enumerate(random.choice(len(inputs), (steps, BATCH), p=chances / chances.sum()), 1):
        rate = RATE * min(step / 300, 1 - step / steps)
        for name, slope in gradients(layers, Windows(*(own[rows] for own in data)), inputs[rows]).items():
            mean, square = moments[name]
            mean += 0.1 * (slope - mean)
            square += 0.005 * (slope**2 - square)
            layers[name] -= rate * (mean / (np.sqrt(square) + 1e-8) + DECAY * layers[name])
    for name, (mean, deviation) in scales.items():
        layers[name] /= deviation[:, None]
        layers[f"{name}_bias"] -= mean @ layers[name]
    return layers


def report(layers: Layers, data: Windows) -> None:
    plain, corrected = data.features[..., UNMIXED], forward(layers, data, data.features)[0].clip(0, 1)
    for name, shares in (("Unmixed", plain), ("Corrected", corrected)):
        errors = abs((shares * data.fade - data.truth).mean(axis=1))
        print(
            f"{name}: mean error in cover {errors.mean():.3f}, within 0.04 in {(errors <= 0.04).mean():.0%}"
        )


def main() -> None:
    layers = train(windows([*SEEDS, *COARSE_SEEDS]))
    lists = {name: values.astype(float).round(5).tolist() for name, values in layers.items()}
    WEIGHTS.write_text(json.dumps(lists, separators=(",", ":")) + "\n")
    report(layers, windows(TEST_SEEDS))


if __name__ == "__main__":
    main()
