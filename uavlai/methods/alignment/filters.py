"""What the quick look at a shift shares with the full search. It needs no SciPy, which is slow to import."""

from collections.abc import Sequence

import numpy as np


def blurring(size: Sequence[int], cells: float) -> np.ndarray:
    """The spectrum of a Gaussian blur with this standard deviation."""
    cycles = np.hypot(np.fft.fftfreq(size[0])[:, None], np.fft.rfftfreq(size[1]))
    return np.exp(-2 * (np.pi * cells * cycles) ** 2)


def edge_fade(density: np.ndarray, known: np.ndarray) -> np.ndarray:
    """From 1 within the data to 0 at its edge, given the share of `known` cells round each cell."""
    return np.clip(2.5 * density / np.median(density[known]) - 1.5, 0, 1)
