"""The floor of the lowest returns, which draws beds, tracks, banks and uneven ridges."""

import numpy as np

from uavlai.methods.terrain.knots import Knots
from uavlai.methods.terrain.patches import running
from uavlai.methods.terrain.returns import Nodes, Returns
from uavlai.methods.terrain.rules import RULES


def usual_tilt(heights: np.ndarray, step_m: float) -> np.ndarray:
    """A plane with the median slope of the finite heights. Steps above `step_m` do not count as slope."""

    def rise(lines: np.ndarray) -> float:
        rises = np.diff(lines[:: RULES.tilt_stride])
        rises = np.r_[0, rises[np.isfinite(rises)]]
        return float(np.median(np.r_[0, rises[abs(rises - np.median(rises)) < step_m]]))

    rows, columns = heights.shape
    return rise(heights.T) * np.arange(rows)[:, None] + rise(heights) * np.arange(columns)


def follow_floor(
    returns: Returns,
    surface: np.ndarray,
    nodes: Nodes,
    voting: np.ndarray,
    width: float,
    scale: float,
    window_m: tuple[float, float],
) -> np.ndarray:
    """Move the surface to the floor of the lowest returns where the `voting` nodes clearly vote for that.

    The floor is their morphological opening in a window along and across the rows, which keeps steps and
    ditches. A layer is `width` m in deviation.
    """
    grid, half = returns.grid, np.multiply(window_m, scale / 2)
    reach = np.ceil(half / grid.steps - 0.5).astype(int)
    pit, tilt = np.minimum(reach, [1, 0]), usual_tilt(surface, width)
    floor = running(np.minimum, (nodes.lowest - tilt).astype(np.float32), tuple(reach))
    # The extra step out and back fills the pit of one node that a stray leaves.
    floor = running(np.minimum, running(np.maximum, floor, tuple(reach + pit)), tuple(pit)) + tilt
    floor = np.where(np.isfinite(floor), floor + width, surface)
    # A node's lowest return lies a width below the middle of the layer, and on a flank at its lower edge.
    sides = abs(np.diff(floor, axis=1))
    floor[:, 1:-1] += np.minimum(sides[:, 1:], sides[:, :-1]) / 2
    differs = (abs(floor - surface) > RULES.floor_widths * width) & voting
    gain, most = returns.gain(floor, surface, differs, width), RULES.floor_votes / 2
    # No one node may carry its neighbours, nor hold them down in a ditch, but each may refuse for itself.
    say = np.minimum(np.where(floor > surface, np.maximum(gain, -most), gain), most)
    # A raised floor with no crop above it may be a lodged mat.
    say[(floor > surface) & (say > 0) & (nodes.highest < floor + RULES.covered_m * scale)] = 0
    better = Knots(grid, *np.maximum(half, grid.steps[1] / 2)).around(say) > RULES.floor_votes
    return np.where(better & differs & (gain > -most), floor, surface)
