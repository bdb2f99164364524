"""Valleys in the lines along the rows, and how far the crop beside them has lifted their floors."""

from typing import NamedTuple

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.patches import running, sliding_sum
from uavlai.methods.terrain.rules import RULES


class Valleys(NamedTuple):
    """At the lowest node of each valley in a line: its depth in m, and its floor's share of its width."""

    depth: np.ndarray
    flatness: np.ndarray

    @property
    def lift(self) -> np.ndarray:
        """About how many m the crop on either side has lifted the floor, by its leaves or by smearing."""
        lift, floors = self.depth.copy(), self.depth > 0
        lift[floors] *= np.interp(self.flatness[floors], RULES.flatness, RULES.lift_shares)
        return lift


def valleys(tops: np.ndarray, reach: int) -> Valleys:
    """The valleys along the first axis with walls within `reach` nodes. Other nodes have a depth of 0."""
    lines = np.ascontiguousarray(tops.T, np.float32)
    found = np.zeros((2, *lines.shape), np.float32)
    _valleys(lines, reach, RULES.least_wall_m, RULES.floor_levels, found)
    return Valleys(*(np.ascontiguousarray(part.T) for part in found))


@kernel
def _valleys(
    lines: np.ndarray, reach: int, least: float, levels: tuple[float, float], found: np.ndarray
) -> None:
    length = lines.shape[1]
    for line in range(len(lines)):
        z = lines[line]
        for node in range(1, length - 1):
            if not z[node - 1] > z[node] <= z[node + 1]:
                continue
            depth = np.inf
            for way in (-1, 1):
                wall = 0.0
                for at in range(node + way, min(max(node + way * reach, -1), length), way):
                    if not z[at] >= z[node]:
                        break
                    wall = max(wall, z[at] - z[node])
                depth = min(depth, wall)
            if depth < least:
                continue
            floor = width = 0.0
            for way in (-1, 1):
                at = node
                for rank in range(2):
                    level = z[node] + levels[rank] * depth
                    while z[at + way] < level:
                        at += way
                    reached = abs(at - node) + (level - z[at]) / (z[at + way] - z[at])
                    floor, width = (floor, width + reached) if rank else (floor + reached, width)
            found[0, line, node], found[1, line, node] = depth, floor / width


def in_alleys(grid: Grid, floors: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The floors that run on across many lines, as an alley does and a gap between two plants does not."""
    skew_m, length_m = RULES.alley_reach_m
    beside = running(np.maximum, floors, (grid.reach(skew_m)[0], 0))
    votes = known * (beside - np.float32(RULES.alley_share))
    return floors & (sliding_sum(votes, (0, grid.reach(length_m)[1])) > 0)


def on_feet(grid: Grid, tops: np.ndarray, soil: np.ndarray, noise: float) -> np.ndarray:
    """The soil that rises steadily into a crop beside it, and so carries some of its smear."""
    feet, rough = np.zeros(grid.shape, bool), RULES.soil_deviations * noise
    limits = RULES.least_wall_m + rough, RULES.least_error_m + rough
    for axis, (near, far) in enumerate(
        zip(grid.reach(RULES.foot_m), grid.reach(RULES.widest_foot_m), strict=True)
    ):
        lines = (np.ascontiguousarray(values.swapaxes(axis, 1)) for values in (tops, soil))
        feet |= _feet(*lines, near, far, *limits).swapaxes(axis, 1)
    return feet


@kernel
def _feet(lines: np.ndarray, soil: np.ndarray, near: int, far: int, wall: float, fall: float) -> np.ndarray:
    feet, length = np.zeros(soil.shape, np.bool_), lines.shape[1]
    for line in range(len(lines)):
        z = lines[line]
        for edge in range(length - 1):
            if soil[line, edge] == soil[line, edge + 1]:
                continue
            # The way leads out from the crop, over the soil.
            node, way = (edge, -1) if soil[line, edge] else (edge + 1, 1)
            walled = False
            for step in range(1, far + 1):
                walled |= z[min(max(node - way * step, 0), length - 1)] - z[node] > wall
            for _ in range(far if walled else 0):
                falls = False
                for step in range(1, near + 1):
                    falls |= z[node] - z[min(max(node + way * step, 0), length - 1)] > fall
                if not (falls and soil[line, node]):
                    break
                feet[line, node] = True
                node += way
    return feet
