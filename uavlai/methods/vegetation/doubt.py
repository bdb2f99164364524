"""The error that a plot's cover is expected to have, from how much of the plot is ground, mixture and leaf.

A flight has one doubt for each of the three: the error in cover that a unit of it brings.
"""

import numpy as np

KINDS = GROUND, MIXTURE, LEAF = range(3)
# Past this expected error, most simulated plots are off by more than the 0.04 that counts as right.
MOST_EXPECTED_ERROR = 0.04


def expected_errors(doubts: np.ndarray, cover: np.ndarray, mixed: np.ndarray) -> np.ndarray:
    """As (plots, KINDS), from the plots' means of s and of s (1 - s) over their pixels' shares s."""
    return doubts * np.column_stack([1 - cover - mixed, 2 * mixed, cover - mixed])
