"""Cross-sections through plots: the points, their classes and the fitted ground."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from uavlai.methods.canopy.plant_points import GROUND, PLANT
from uavlai.outputs.figures import style
from uavlai.outputs.figures.style import literal, new_figure

_GROUND_STEPS, _STEP_POINTS = 80, 12


class CrossSection(NamedTuple):
    """The points of a strip, in metres: `distance` along it, elevation `z` and `height` above the ground."""

    title: str
    remark: str
    distance: np.ndarray
    z: np.ndarray
    height: np.ndarray
    kind: np.ndarray
    h95: float
    strip: str

    def ground_line(self, steps: int) -> tuple[np.ndarray, np.ndarray, float] | None:
        """Distances, the ground there above its mean level, and that level. None without usable points."""
        if not (usable := (self.kind == GROUND) | (self.kind == PLANT)).any():
            return None
        distance, ground = self.distance[usable], (self.z - self.height)[usable]
        steps = min(steps, len(distance) // _STEP_POINTS + 2)
        step = (steps * distance / max(distance.max(), 1e-6)).astype(int).clip(0, steps - 1)
        counts, filled = np.bincount(step), np.unique(step)
        distance, ground = (np.bincount(step, own)[filled] / counts[filled] for own in (distance, ground))
        return distance, ground - ground.mean(), ground.mean()


def sections_figure(sections: Sequence[CrossSection]) -> Figure:
    """Two to a row, all on one scale of height."""
    across = min(len(sections), 2)
    down = -(-len(sections) // across)
    figure, axes = new_figure(down, across, (5.4 * across, 2.1 * down + 0.7), sharey=True, squeeze=False)
    ends, keys = [0.0, 0.2], {}
    for panel, section in zip(axes.flat, sections, strict=False):
        panel.set_title(literal(f"{section.title}\n{section.remark}"), loc="left", fontsize=10)
        soil, plant = section.kind == GROUND, section.kind == PLANT
        if (line := section.ground_line(_GROUND_STEPS)) is None:
            panel.text(0.5, 0.5, "No points in this strip", ha="center", transform=panel.transAxes)
            continue
        distance, ground, level = line
        z, usable = section.z - level, soil | plant
        dot = 3 if len(z) > 1000 else 4.5
        for chosen, colour, marker, size, label in (
            (plant, style.PLANT, ".", dot, "Plant"),
            (soil, style.SOIL, ".", dot, "Soil"),
            (~usable, style.COLOURS[3], "x", 4, "Stray, left out"),
        ):
            if chosen.any():
                dots = {"color": colour, "markersize": size, "markeredgewidth": marker == "x"}
                (keys[label],) = panel.plot(section.distance[chosen], z[chosen], marker, **dots)
        (keys["Fitted ground"],) = panel.plot(distance, ground, color="black", linewidth=1.2)
        if section.h95 > 0:
            (keys["Canopy height (95th percentile)"],) = panel.plot(
                distance, ground + section.h95, "--", color=style.COLOURS[0], linewidth=1
            )
        ends += [z[usable].min(), z[usable].max(), ground.max() + np.nan_to_num(section.h95)]
    for panel in axes.flat[len(sections) :]:
        panel.set_visible(False)
    axes[0, 0].set_ylim(min(ends) - 0.05, max(ends) + 0.05)
    for panel in axes[:, 0]:
        panel.set_ylabel("Above mean ground (m)", fontsize=9)
    for panel in axes[-1]:
        panel.set_xlabel("Distance through the plot (m)")
    look = {"ncols": 3 * across - 1, "frameon": False, "markerscale": 2, "fontsize": 9}
    figure.legend(keys.values(), keys, loc="outside lower center", **look)
    return figure
