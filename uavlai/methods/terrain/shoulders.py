"""The bare ends of beds or ridges that a closed crop hides, and that stop at its alleys.

A surface that smears the crop draws its end as one even slope. A sharp one draws a wall, and then a gentle
ramp up to the foot of that wall is the soil's own.
"""

import math
from collections.abc import Callable

import numpy as np

from uavlai.methods.terrain.rules import RULES
from uavlai.methods.terrain.terrain import Ground

AtPoints = Callable[[np.ndarray, np.ndarray], np.ndarray]


def end_sections(ground: Ground, surface: np.ndarray, heights_at: AtPoints) -> np.ndarray:
    """Heights in m above the terrain on some short lines, each from open soil into the end of a row.

    `surface` has the heights at the terrain's nodes.
    """
    grid, rise = ground.grid, surface - ground.heights
    before, after = RULES.end_section_m
    inward, starts = grid.reach(after)[0] - 1, []
    for way in (1, -1):
        open_soil, crop = rise[::way] < RULES.least_wall_m, rise[::way] > RULES.crop_step_m
        last = open_soil & np.roll(open_soil, 1, 0) & ~np.roll(open_soil, -1, 0) & np.roll(crop, -inward, 0)
        lines, across = np.divmod(np.flatnonzero(last[::way]), grid.shape[1])
        starts.append([lines * grid.steps[0], across * grid.steps[1], np.full(len(lines), way)])
    chosen = np.hstack(starts)
    along, across, way = chosen[:, :: chosen.shape[1] // RULES.end_sections + 1, None]
    places = along + way * np.arange(-before, after, RULES.end_step_m) + 1j * across
    at = (complex(*grid.origin) + places * complex(math.cos(grid.angle), math.sin(grid.angle))).ravel()
    x, y = at.real.copy(), at.imag.copy()
    sections = (heights_at(x, y) - ground.at(x, y)).reshape(places.shape)
    return sections[np.isfinite(sections).all(axis=1)]


def shoulder_height(sections: np.ndarray) -> float:
    """By how many m the soil rises before the crop's wall begins in most of the `sections`, or 0."""
    if len(sections) < RULES.least_samples:
        return 0.0
    wall = round(RULES.sharp_wall_m / RULES.end_step_m)
    steep = abs(np.diff(sections[:, :-wall])) > RULES.crop_slope * RULES.end_step_m
    foot, top = (
        np.take_along_axis(sections, steep.argmax(axis=1)[:, None] + on, 1)[:, 0] for on in (0, wall)
    )
    sharp = steep.any(axis=1) & (2 * top > foot + sections.max(axis=1))
    height = float(np.median(foot * sharp))
    return height if RULES.least_shoulder_m < height < RULES.ridge_heights_m[1] else 0.0
