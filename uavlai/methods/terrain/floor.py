"""The floor of the lowest returns along the rows, which draws tracks, banks and uneven ridges."""

import numpy as np

from uavlai.methods.terrain.knots import Knots
from uavlai.methods.terrain.patches import running
from uavlai.methods.terrain.returns import Returns
from uavlai.methods.terrain.rules import RULES


def usual_tilt(surface: np.ndarray) -> np.ndarray:
    """A plane with the median slope of a surface, which on terraces is that of the treads."""
    rows, columns = surface.shape
    stride = RULES.tilt_stride
    along, across = np.median(np.diff(surface[:, ::stride], axis=0)), np.median(np.diff(surface[::stride]))
    return surface[0, 0] + along * np.arange(rows)[:, None] + across * np.arange(columns)


def follow_floor(
    returns: Returns, surface: np.ndarray, lowest: np.ndarray, nodes: np.ndarray, width: float, scale: float
) -> np.ndarray:
    """Move the surface to the floor of the `lowest` returns where those at the `nodes` clearly vote for that.

    The floor is their morphological opening along the rows, which keeps steps and ditches. A layer is `width`
    m in deviation.
    """
    grid, half = returns.grid, RULES.floor_m * scale / 2
    along, tilt = grid.reach(half)[0], usual_tilt(surface)
    floor = running(np.minimum, (lowest - tilt).astype(np.float32), (along, 0))
    # The extra step out and back fills the pit of one node that a stray leaves.
    floor = running(np.minimum, running(np.maximum, floor, (along + 1, 0)), (1, 0)) + tilt
    # A node's lowest return lies below the middle of the layer, and on a flank at the node's lower edge.
    floor += width + abs(np.gradient(surface, axis=1)) / 2
    floor = np.where(np.isfinite(floor), floor, surface)
    differs = (abs(floor - surface) > RULES.floor_widths * width) & nodes
    gain, most = returns.gain(floor, surface, differs, width), RULES.floor_votes / 2
    # No one node may carry its neighbours, nor hold them down in a ditch, but each may refuse for itself.
    say = np.minimum(np.where(floor > surface, np.maximum(gain, -most), gain), most)
    better = Knots(grid, half, grid.steps[1] / 2).around(say) > RULES.floor_votes
    return np.where(better & differs & (gain > -most), floor, surface)
