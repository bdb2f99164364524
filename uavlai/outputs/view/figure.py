"""The 3D view as a picture with a key."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from uavlai.outputs.figures.style import literal, new_figure
from uavlai.outputs.view.scene import GROUND_COLOUR, STRAY_COLOUR, TERRAIN_COLOUR, build_scene, height_scale
from uavlai.outputs.view.window import render_scene
from uavlai.sensors.previews import PlotCloud

_MARGIN_PX = 8


def view_figure(cloud: PlotCloud, title: str) -> Figure:
    """The plot beside the same view without its plants, which shows what the terrain rests on."""
    scene = build_scene(cloud)
    pictures = render_scene(scene)
    rows, columns = np.nonzero((pictures[0] < 1).any(axis=2))
    crop = tuple(slice(max(at.min() - _MARGIN_PX, 0), at.max() + _MARGIN_PX) for at in (rows, columns))
    height, width = pictures[0][crop].shape[:2]
    figure, axes = new_figure(1, 2, (12, 1.2 + min(5.4 * height / width, 5)))
    for panel, picture, label in zip(axes, pictures, ("All points", "Without the plants"), strict=True):
        panel.imshow(picture[crop])
        panel.set_title(label, fontsize=10)
        panel.set_axis_off()
    figure.suptitle(literal(title))
    figure.colorbar(height_scale(cloud), ax=axes, shrink=0.8, pad=0.02, label="Plant points' height (m)")
    dots = {"ground": (GROUND_COLOUR, "Ground points"), "strays": (STRAY_COLOUR, "Strays, left out")}
    keys = [
        Line2D([], [], color=colour, marker="s", markersize=4, linestyle="", label=label)
        for name, (colour, label) in dots.items()
        if len(scene.points[name][0])
    ]
    terrain = Patch(color=TERRAIN_COLOUR, label="Terrain")
    outline = Line2D([], [], color="black", linewidth=1, label="Plot outline")
    figure.legend(handles=[*keys, terrain, outline], loc="outside lower center", ncols=4, frameon=False)
    return figure
