"""The error that a plot's cover is expected to have, from how much of the plot is ground, mixture and leaf.

A flight has one doubt for each of the three: the error in cover that a unit of it brings.
"""

import numpy as np

KINDS = GROUND, MIXTURE, LEAF = range(3)
# An error in cover of up to this counts as right. A plot that is expected to have more is flagged.
MOST_EXPECTED_ERROR = 0.04
# New scenes err this many times as much as the training scenes. Set on simulations that were not trained on.
NEW_SCENES = 1.4


def expected_errors(doubts: np.ndarray, cover: np.ndarray, mixed: np.ndarray) -> np.ndarray:
    """As (plots, KINDS), from the plots' means of s and of s (1 - s) over their pixels' shares s."""
    return doubts * np.column_stack([1 - cover - mixed, 2 * mixed, cover - mixed])
