"""Train the network that corrects a cube's unmixed shares of leaf, on the scenes of cube_scenes.py.

It takes about twenty minutes on one core, and rewrites uavlai/methods/vegetation/cube_cover.npz.
"""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from training.cube_scenes import FIRST_LEAFY, FIRST_NARROW, SWARDS, scene
from training.hypernetwork import Batch, Course, Verdict, descend, forward, untrained
from uavlai.methods.vegetation.cube_features import HIGHEST_WAY, INPUTS, UNMIXED, pixel_features
from uavlai.methods.vegetation.cube_mask import LAYERS, WEIGHTS, faintest_way
from uavlai.methods.vegetation.cube_scene import survey
from uavlai.methods.vegetation.leaf_network import SceneNetwork

FIRST_SEEDS, TEST_SEEDS = range(1000, 81_000), [*range(1000), *range(81_000, 82_000), *SWARDS[9000:9200]]
# The last course adds swards and further crops, each with one spectrum.
SEEDS = [
    *FIRST_SEEDS,
    *SWARDS[:8000],
    *range(130_014, 148_014, 3),
    *range(FIRST_NARROW, FIRST_NARROW + 21_600, 3),
]
KEPT, PIXELS = 3, 96  # The windows that are kept of each scene, and the pixels of each window.
PARTS = 14, 14, 20, 32  # Pixels across the part of a window from which they are drawn.
SCENE_UNITS = 96, 64
STEPS, BATCH = 30_000, 96
COURSE = Course(LAYERS, rate=0.003, decay=0.03, doubt_weight=0.004)
TRAIT_NOISE = 0.15  # Deviations. Without it the network learns the quirks of the simulation.
# The weight of a window's error in cover against its pixels' errors, and the error past which it is linear.
COVER_WEIGHT, LARGE_ERROR = 30, 0.05
# Crops spend much of a season above this cover, so such windows are drawn this many times as often.
CLOSED, CLOSED_WEIGHT = 0.9, 1.5
LEAFY_WEIGHT = 2  # Likewise for crops of single leaves, whose light is the truest.
# Few scenes are closed all over, and those read low. Two courses of small steps draw them more often.
CLOSED_SCENE_WEIGHT, REFINING, REFINING_STEPS = 8, COURSE._replace(rate=0.0007), 4000
LAST_CLOSED_WEIGHT, LAST_COURSE, LAST_STEPS = 12, COURSE._replace(rate=0.0003, decay=0.12), 1500
LEAK = 0.05  # The slope that training gives a share beyond 0 or 1, so that it can come back.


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


def judge(batch: Windows, correction: np.ndarray) -> Verdict:
    raw = batch.unmixed + correction
    held = raw.clip(0, 1)
    shares = held * batch.fade
    error = shares - batch.truth
    # Each half of the pixels answers for the other's error in cover. Chance errors, which a whole plot
    # averages out, then do not draw thin and dense crops towards each other.
    halves = error.reshape(len(error), -1, 2).mean(axis=1).clip(-LARGE_ERROR, LARGE_ERROR)
    slope = error + COVER_WEIGHT * np.tile(halves[:, ::-1], PIXELS // 2)
    slope *= np.where(held == raw, np.float32(1), np.float32(LEAK) * (slope * (raw - held) > 0))
    return Verdict(slope * batch.fade / PIXELS, *np.mean([shares, shares * (1 - shares), error], axis=2))


def train(data: Windows) -> SceneNetwork:
    """On the windows of SEEDS."""
    seeds, closed = np.repeat(SEEDS, KEPT), data.truth.mean(axis=1) > CLOSED
    first, usual = (
        seeds <= FIRST_SEEDS[-1],
        LEAFY_WEIGHT ** ((seeds >= FIRST_LEAFY) & ~np.isin(seeds, SWARDS)),
    )
    all_closed = closed.reshape(-1, KEPT).all(axis=1).repeat(KEPT) & first
    random = np.random.default_rng(0)
    network = untrained(random, data.traits[first], SCENE_UNITS, LAYERS)

    def draw(random: np.random.Generator, ladder: np.ndarray, count: int) -> Batch:
        rows = np.searchsorted(ladder, random.uniform(0, ladder[-1], count))
        batch = Windows(*(own[rows] for own in data))
        noise = TRAIT_NOISE * network.deviation * random.standard_normal(batch.traits.shape)
        return Batch(batch.traits + noise, batch.features, partial(judge, batch))

    sample: np.ndarray | None = data.features[first, :, 0].T
    for course, weights, steps, count in (
        (COURSE, first * CLOSED_WEIGHT**closed, STEPS, BATCH),
        (REFINING, first * CLOSED_SCENE_WEIGHT**all_closed, REFINING_STEPS, BATCH),
        (LAST_COURSE, LAST_CLOSED_WEIGHT**all_closed, LAST_STEPS, 2 * BATCH),
    ):
        network = descend(
            network, course, sample, partial(draw, random, np.cumsum(usual * weights), count), steps
        )
        sample, random = None, np.random.default_rng(1)
    return network


def report(network: SceneNetwork, data: Windows) -> None:
    _, (*_, correction) = forward(LAYERS, network.activations(data.traits)[-1], data.features)
    for name, shares in (("Unmixed", data.unmixed), ("Corrected", (data.unmixed + correction).clip(0, 1))):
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
