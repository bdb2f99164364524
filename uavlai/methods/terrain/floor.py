"""The floor of the lowest returns, which draws beds, tracks, banks and uneven ridges."""

import numpy as np

from uavlai.methods.terrain.patches import running
from uavlai.methods.terrain.returns import Nodes, Plane, Returns
from uavlai.methods.terrain.rules import RULES


def usual_tilt(heights: np.ndarray, step_m: float) -> Plane:
    """A plane with the median slope of the finite heights. Steps above `step_m` do not count as slope."""

    def rise(lines: np.ndarray) -> float:
        rises = np.diff(lines[:: len(lines) // RULES.tilt_lines + 1])
        rises = np.sort(np.append(rises[np.isfinite(rises)], 0))
        first, last = rises.searchsorted(rises[len(rises) // 2] + np.array([-step_m, step_m]))
        return float(rises[(first + last) // 2])

    return Plane(0.0, rise(heights.T), rise(heights))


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
    pit, floor = np.minimum(reach, [1, 0]), running(np.minimum, nodes.lowest, tuple(reach))
    # The extra step out and back fills the pit of one node that a stray leaves.
    floor = running(np.minimum, running(np.maximum, floor, tuple(reach + pit)), tuple(pit)) + width
    np.copyto(floor, surface, where=np.isinf(floor))
    # A node's lowest return lies a width below the middle of the layer, and on a flank at its lower edge.
    sides = abs(np.diff(floor, axis=1))
    floor[:, 1:-1] += np.minimum(sides[:, 1:], sides[:, :-1]) / 2
    differs = (abs(floor - surface) > RULES.floor_widths * width) & voting
    gain, most = returns.gain(floor, surface, differs, width), RULES.floor_votes / 2
    # No one node may carry its neighbours, nor hold them down in a ditch, but each may refuse for itself.
    raised = floor > surface
    say = np.minimum(gain - raised * np.minimum(gain + most, 0), most)
    # A raised floor with no crop above it may be a lodged mat.
    say *= ~(raised & (say > 0) & (nodes.highest < floor + RULES.covered_m * scale))
    better = grid.blur(say, *np.maximum(half, grid.steps[1] / 2)) > RULES.floor_votes
    return surface + (better & differs & (gain > -most)) * (floor - surface)
