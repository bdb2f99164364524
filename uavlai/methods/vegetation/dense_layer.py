"""One layer of a small neural network, for a run of pixels at a time."""

from typing import Any

import numpy as np
from numba.np.unsafe import ndarray

from uavlai.compiled import kernel

_as_tuple: Any = ndarray.to_fixed_tuple


@kernel(inline="always")
def dense_layer(
    weights: np.ndarray, inputs: int, source: np.ndarray, step: int, count: int, units: int, out: np.ndarray
) -> None:
    """Each unit is its weighted inputs plus its bias, or 0 if that is less.

    `weights` holds each unit's weights and then its bias. The `count` pixels of each input in `source`, and
    of each unit in `out`, start `step` after those of the last. `inputs` must be a constant: a unit's weights
    are then a tuple, which the compiler keeps in registers.
    """
    for unit in range(units):
        start, target = unit * (inputs + 1), out[unit * step :]
        own, bias = _as_tuple(weights[start:], inputs), weights[start + inputs]
        for i in range(count):
            total = bias
            for k in range(inputs):
                total += own[k] * source[k * step + i]
            target[i] = max(total, np.float32(0))
