"""Where a laser shows that the soil has moved since the bare flight, as after hilling, follow the laser."""

from dataclasses import replace

import numpy as np

from uavlai.methods.terrain.rules import RULES
from uavlai.methods.terrain.terrain import Ground


def following_moved_soil(own: Ground, given: Ground) -> tuple[Ground, np.ndarray]:
    """The `given` terrain, blended with the laser's `own` where they differ, and how many m it moved.

    Each counts by the inverse of its variance. That of the given one is its mean squared distance from the
    soil that is seen nearby, beyond what two flights over the same soil differ by.
    """
    grid, sure = own.grid, own.seen & (own.error < RULES.sure_soil_m)
    misfit = np.nan_to_num(own.heights - given.heights)
    reach = max(RULES.hilling_reach_m, grid.steps[0])
    squares = sure * (np.minimum(misfit**2, RULES.relief_m**2) - own.error**2)
    variance = (grid.mean(squares, sure, reach) - RULES.same_soil_m**2).clip(0)
    share = variance / (variance + own.error**2)
    error = np.hypot(
        (1 - share) * np.sqrt(given.error**2 + variance + RULES.bare_flight_error_m**2), share * own.error
    )
    return replace(given, heights=given.heights + share * misfit, error=error), np.sqrt(variance)
