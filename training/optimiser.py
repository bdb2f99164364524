"""The steps of gradient descent."""

import numpy as np

from uavlai.methods.vegetation.leaf_network import SceneNetwork


class Soap:
    """Adam along the principal axes of a layer's gradients (Vyas et al. 2025), which needs fewer steps."""

    def __init__(self, layer: np.ndarray) -> None:
        self.momentum, self.power = np.zeros_like(layer), np.zeros_like(layer)
        self.spreads = [np.zeros((size, size), np.float32) for size in layer.shape]
        self.axes = [np.eye(size, dtype=np.float32) for size in layer.shape]

    def direction(self, gradient: np.ndarray, step: int) -> np.ndarray:
        if step % 2:
            for spread, side in zip(self.spreads, (gradient, gradient.T), strict=True):
                spread += 0.03 * (side @ side.T - spread)
        if step in (1, 5, 15) or step % 50 == 0:
            axes = [np.linalg.eigh(spread)[1] for spread in self.spreads]
            self.power = (axes[0].T @ self.axes[0]) ** 2 @ self.power @ (self.axes[1].T @ axes[1]) ** 2
            self.axes = axes
        left, right = self.axes
        self.momentum += 0.1 * (gradient - self.momentum)
        self.power += 0.01 * ((left.T @ gradient @ right) ** 2 - self.power)
        return (
            left
            @ (left.T @ self.momentum @ right / (np.sqrt(self.power / (1 - 0.99**step)) + 1e-9))
            @ right.T
        )


class Descent:
    """Changes a scene's network in place, with weight `decay` (Loshchilov and Hutter 2019)."""

    def __init__(self, network: SceneNetwork, decay: float) -> None:
        self.layers, self.decay = [(layer, Soap(layer)) for layer in network.layers], decay

    def step(self, number: int, rate: float, inputs: list[np.ndarray], slope: np.ndarray) -> None:
        """From what went into each layer, and the `slope` of the loss by the last one's outputs."""
        for (layer, optimiser), before in zip(self.layers[::-1], inputs[::-1], strict=True):
            gradient = np.vstack([before.T @ slope, slope.sum(axis=0)])
            slope = slope @ layer[:-1].T * (before > 0)
            layer -= rate * optimiser.direction(gradient, number)
            layer[:-1] *= 1 - rate * self.decay


def taking(
    network: SceneNetwork, shape: tuple[int, int], matrix: np.ndarray, shift: np.ndarray
) -> SceneNetwork:
    """The network whose pixel networks answer to x as these answer to `matrix` @ x + `shift`.

    `shape` is that of their first layer.
    """
    last, size = network.layers[-1].copy(), np.prod(shape)
    first = last[:, :size].reshape(len(last), *shape)
    weights, bias = first[..., :-1], first[..., -1:]
    last[:, :size] = np.dstack([weights @ matrix, bias + weights @ shift]).reshape(len(last), -1)
    return network._replace(layers=[*network.layers[:-1], last])
