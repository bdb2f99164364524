"""Fit a scene's network by gradient descent through the pixel networks that it puts out.

Both plant masks are trained by this. A row is a part of a scene, like a plot, with its own pixel network.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from training.optimiser import Soap
from uavlai.methods.vegetation.doubt import KINDS, expected_errors
from uavlai.methods.vegetation.leaf_network import SceneNetwork

Shapes = Sequence[tuple[int, int]]
"""Of a pixel network's layers: their units, and each unit's weights and bias."""
LEAST_DOUBT = 0.003  # Of cover. It keeps the likelihood finite where there is no error at all.
_WARMING = 100  # Steps over which the rate rises.
_LEAST_VARIANCE = 0.003  # Of a mixture of features, so that whitening does not blow up its noise.


class Verdict(NamedTuple):
    """By row: the `slope` of the loss by its pixels' outputs, the terms of its doubts, and its `error`."""

    slope: np.ndarray
    cover: np.ndarray
    mixed: np.ndarray
    error: np.ndarray


class Batch(NamedTuple):
    """By row: the `inputs` of the scene's network, and `features` as (rows, features, pixels).

    `judge` is given the pixels' outputs.
    """

    inputs: np.ndarray
    features: np.ndarray
    judge: Callable[[np.ndarray], Verdict]


class Course(NamedTuple):
    """The pixel network's `shapes`, the highest `rate`, the weights' `decay`, and the doubts' weight."""

    shapes: Shapes
    rate: float
    decay: float
    doubt_weight: float


def untrained(random: Generator, inputs: np.ndarray, units: Sequence[int], shapes: Shapes) -> SceneNetwork:
    """For scenes with these `inputs`. Every one of them gets nearly the same pixel network."""

    def layer(inputs: int, units: int, size: float) -> np.ndarray:
        weights = random.normal(0, size * np.sqrt(2 / inputs), (inputs, units))
        return np.vstack([weights, np.zeros(units)]).astype(np.float32)

    usual = [layer(size - 1, count, 0.5 if count > 1 else 0.05).T for count, size in shapes]
    usual = np.concatenate([*usual, np.full(len(KINDS), np.log(0.02))], axis=None)
    last = layer(units[1], len(usual), 0.02)
    last[-1] = usual
    layers = [layer(inputs.shape[1], units[0], 1), layer(*units, 1), last]
    return SceneNetwork(inputs.mean(axis=0), inputs.std(axis=0), layers)


def descend(
    network: SceneNetwork, course: Course, sample: np.ndarray | None, draw: Callable[[], Batch], steps: int
) -> SceneNetwork:
    """Train on features that are made unrelated, which is quicker. `sample` is (features, pixels).

    A network that has been trained already takes no sample, since it sees features as they are.
    """
    mean, whitening = _whitening(sample, course.shapes[0][1] - 1)
    optimisers = [Soap(layer) for layer in network.layers]
    for step in range(1, steps + 1):
        batch = draw()
        *found, outputs = network.activations(batch.inputs)
        slope = _gradient(course, outputs, whitening @ (batch.features - mean), batch.judge) / len(outputs)
        rate = course.rate * min(step / _WARMING, 1, 1.3 * (1 - step / steps) + 0.005)
        for layer, optimiser, before in reversed([*zip(network.layers, optimisers, found, strict=True)]):
            gradient = np.vstack([before.T @ slope, slope.sum(axis=0)])
            slope = slope @ layer[:-1].T * (before > 0)
            layer -= rate * optimiser.direction(gradient, step)
            layer[:-1] *= 1 - rate * course.decay  # Loshchilov and Hutter 2019.

    # The first layer of the pixel networks takes in the whitening, so that they see features as they are.
    last, size = network.layers[-1], np.prod(course.shapes[0])
    first = last[:, :size].reshape(len(last), *course.shapes[0])
    weights = first[..., :-1] @ whitening
    last[:, :size] = np.dstack([weights, first[..., -1:] - weights @ mean]).reshape(len(last), -1)
    return network


def _whitening(sample: np.ndarray | None, features: int) -> tuple[np.ndarray, np.ndarray]:
    if sample is None:
        return np.zeros((features, 1), np.float32), np.eye(features, dtype=np.float32)
    variances, axes = np.linalg.eigh(np.cov(sample))
    return sample.mean(axis=1, keepdims=True), np.float32(
        axes / np.sqrt(variances + _LEAST_VARIANCE) @ axes.T
    )


def forward(shapes: Shapes, outputs: np.ndarray, features: np.ndarray) -> tuple[list, list[np.ndarray]]:
    """The pixel networks' layers among these `outputs`; and what goes into each, and out of the last."""
    parts, found = np.split(outputs, np.cumsum(np.prod(shapes, axis=1)), axis=1)[:-1], [features]
    layers = [part.reshape(-1, *shape) for part, shape in zip(parts, shapes, strict=True)]
    for layer in layers:
        sums = layer[..., :-1] @ found[-1]
        sums += layer[..., -1:]
        found.append(sums[:, 0] if layer is layers[-1] else np.maximum(sums, 0, out=sums))
    return layers, found


def _gradient(
    course: Course, outputs: np.ndarray, features: np.ndarray, judge: Callable[[np.ndarray], Verdict]
) -> np.ndarray:
    """Of the loss by the outputs of the scene's network."""
    layers, (*found, raw) = forward(course.shapes, outputs, features)
    verdict, parts = judge(raw), []
    slope = verdict.slope[:, None]
    for layer, before in zip(layers[::-1], found[::-1], strict=True):
        parts.insert(0, np.dstack([slope @ before.swapaxes(1, 2), slope.sum(axis=2)]).reshape(len(raw), -1))
        if layer is not layers[0]:
            back = layer[..., :-1].swapaxes(1, 2)
            slope = (back * slope if layer is layers[-1] else back @ slope) * (before > 0)
    gradient = np.hstack(parts)
    sizes = np.linalg.norm(gradient, axis=1, keepdims=True) + 1e-9
    gradient *= np.minimum(4 * sizes.mean() / sizes, 1)  # One hopeless scene must not steer the step.

    # The doubts are fitted by the likelihood of each row's error in cover, as a Laplace distribution.
    errors = expected_errors(np.exp(outputs[:, -len(KINDS) :]), verdict.cover, verdict.mixed)
    expected = errors.sum(axis=1, keepdims=True) + LEAST_DOUBT
    surprise = np.minimum(abs(verdict.error)[:, None] / expected, 10)
    return np.hstack([gradient, course.doubt_weight * (1 - surprise) * errors / expected], dtype=np.float32)
