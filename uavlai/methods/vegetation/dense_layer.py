"""One layer of a small neural network, for a run of pixels at a time."""

import numpy as np

from uavlai.compiled import kernel


@kernel(inline="always")
def dense_layer(
    weights: np.ndarray, inputs: int, source: np.ndarray, step: int, count: int, units: int, out: np.ndarray
) -> None:
    """Each unit is its weighted inputs plus its bias, or 0 if that is less.

    `weights` holds each unit's weights and then its bias. The `count` pixels of each input in `source`, and
    of each unit in `out`, start `step` after those of the last. `inputs` must be a constant, so that the
    compiler unrolls their loop and works on several pixels at once.
    """
    for unit in range(units):
        own, target = weights[unit * (inputs + 1) :], out[unit * step :]
        for i in range(count):
            total = own[inputs]
            for k in range(inputs):
                total += own[k] * source[k * step + i]
            target[i] = max(total, np.float32(0))
