"""The steps of gradient descent."""

import numpy as np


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
