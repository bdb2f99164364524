"""How the network of the RGB mask is fitted: the scenes that it is shown, and what counts as an error."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from training.hypernetwork import Batch, Course, Verdict, descend, untrained
from training.lessons import STRIPS, Lessons
from uavlai.methods.vegetation.colour_scene import cast_needed
from uavlai.methods.vegetation.leaf_network import SceneNetwork, scene_inputs
from uavlai.methods.vegetation.pixel_network import FEATURES, LAYERS, SMOOTH

UNITS = (192, 128)  # In the hidden layers of the scene's network.
BATCH = 192  # Strips in a step.
# With less decay or more steps the network fits its own scenes better, and other simulations worse.
COURSE = Course(LAYERS, rate=0.0035, decay=0.25, doubt_weight=0.01)
REFINING_RATE = 0.0005  # A seventh of the first course's.
TRAIT_NOISE = 0.18  # Deviations. Without it the network learns the quirks of the drawings.
PIXEL_WEIGHT, COVER_WEIGHT = 0.8, 8  # In the loss: of the errors of a strip's pixels, and of its cover.
LARGE_ERROR = 0.06  # Of cover. Beyond it an error pulls no harder.
CLOSED, CLOSED_DRAWS = 0.92, 3  # Crops spend much of a season above this cover, so it is drawn more often.
STRONG_CASTS = 0.3  # Share of scenes whose channel gains reach 0.85 to 1.15. The others vary by 4 %.
# A scene hides its soil if the pixels that are taken for soil hold this share of leaf. It is fair only if
# they are too green for soil: by a fixed amount if it has less than this contrast, or else by their share.
HIDDEN_SOIL, EVEN_CONTRAST, GREEN_IF_EVEN, GREEN_PER_LEAF = 0.15, 0.15, 0.2, 0.45


def fit(random: Generator, lessons: Lessons, steps: int) -> SceneNetwork:
    inputs = scene_inputs(lessons.soil * _casts(random, len(lessons.soil)), lessons.contrast, lessons.traits)
    sample = np.moveaxis(lessons.pixels[:, :, :FEATURES, ::16], 2, 0).reshape(FEATURES, -1)
    return descend(untrained(random, inputs, UNITS, LAYERS), COURSE, sample, _batches(random, lessons), steps)


def refine(random: Generator, network: SceneNetwork, lessons: Lessons, steps: int) -> SceneNetwork:
    """Train a fitted network further, in steps that are too small to undo what it has learnt."""
    network = SceneNetwork(
        network.mean.astype(np.float32), network.deviation.astype(np.float32), network.layers
    )
    return descend(network, COURSE._replace(rate=REFINING_RATE), None, _batches(random, lessons), steps)


def _batches(random: Generator, lessons: Lessons) -> Callable[[], Batch]:
    trait_noise, leafy = TRAIT_NOISE * lessons.traits.std(axis=0), _leaf_in_soil(lessons)
    covers = np.vecdot(lessons.pixels[:, :, -2], lessons.pixels[:, :, -1]).ravel()
    pool = np.arange(len(covers)).repeat(np.where(covers > CLOSED, CLOSED_DRAWS, 1))

    def draw() -> Batch:
        scenes, strips, soil = _fair_draw(random, lessons, leafy, pool)
        traits = lessons.traits[scenes] + trait_noise * random.standard_normal((BATCH, len(trait_noise)))
        pixels = lessons.pixels[scenes, strips]
        judge = partial(_judge, pixels[:, -2], pixels[:, -1], lessons.cover[scenes, None])
        return Batch(scene_inputs(soil, lessons.contrast[scenes], traits), pixels[:, :FEATURES], judge)

    return draw


def _judge(truth: np.ndarray, areas: np.ndarray, scene_cover: np.ndarray, raw: np.ndarray) -> Verdict:
    shares = raw.clip(0, 1)
    cover, mixed, error = np.vecdot([shares, shares * (1 - shares), shares - truth], areas)
    # A pixel of a sparse crop weighs more, as its few plants must be found as well as a dense crop's many.
    slope = PIXEL_WEIGHT / np.sqrt(scene_cover + 0.02) * (shares - truth)
    slope += COVER_WEIGHT * error.clip(-LARGE_ERROR, LARGE_ERROR)[:, None] * (shares == raw)
    return Verdict(areas * slope, cover, mixed, error)


def _leaf_in_soil(lessons: Lessons) -> np.ndarray:
    """By scene, the true share of leaf in the pixels that were taken for soil."""
    green = lessons.pixels[:, :, SMOOTH.start] * lessons.contrast[:, None, None]
    weights = lessons.pixels[:, :, -1] * np.exp(-green.clip(0) / 0.04)
    return (weights * lessons.pixels[:, :, -2]).sum(axis=(1, 2)) / weights.sum(axis=(1, 2))


def _fair_draw(
    random: Generator, lessons: Lessons, leafy: np.ndarray, pool: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Scenes, a strip of each, and their soil under a cast.

    Left out are leaves that hide the soil and have a soil's colour. Nothing could tell those from bare
    ground, and the network would learn to answer half-way to both.
    """
    scenes, strips = np.divmod(pool[random.integers(len(pool), size=2 * BATCH)], STRIPS)
    soil = lessons.soil[scenes] * _casts(random, len(scenes))
    needed = np.where(
        lessons.contrast[scenes] < EVEN_CONTRAST, GREEN_IF_EVEN, GREEN_PER_LEAF * leafy[scenes] - HIDDEN_SOIL
    )
    fair = np.flatnonzero((leafy[scenes] < HIDDEN_SOIL) | (cast_needed(soil) > needed))[:BATCH]
    return scenes[fair], strips[fair], soil[fair]


def _casts(random: Generator, count: int) -> np.ndarray:
    strong = 1 + random.uniform(-0.2, 0.2, (count, 3)).clip(-0.155, 0.155)
    return np.where(random.random((count, 1)) < STRONG_CASTS, strong, random.normal(1, 0.04, (count, 3)))
