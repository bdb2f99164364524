"""A map of a whole field, cell by cell."""

import numpy as np
from matplotlib.colorbar import Colorbar
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure

from uavlai.outputs.classes import break_labels, class_breaks, class_colours
from uavlai.outputs.figures.style import COLOURS, literal, new_figure

_WIDTH_IN = 6.0


def cells_figure(values: np.ndarray, cell_m: float, title: str, unit: str = "", flagged: float = 0) -> Figure:
    """Values by row from the north and column from the west, with NaN outside the field.

    `flagged` is the share of the cells that are in doubt.
    """
    breaks = class_breaks(values, unit)
    figure, bar = _draw(values, cell_m, title, breaks, class_colours(breaks))
    bar.set_ticks(list(breaks), labels=break_labels(breaks))
    if flagged:
        share = f"{flagged:.0%}" if flagged >= 0.01 else "Under 1%"
        figure.axes[0].set_title(f"{share} of the cells are flagged: see qc_flags", color=COLOURS[1])
    return figure


def flagged_cells_figure(flagged: np.ndarray, cell_m: float) -> Figure:
    """1 where a cell is flagged, 0 where it is not and NaN outside the field."""
    figure, bar = _draw(flagged, cell_m, "Quality", np.array([-0.5, 0.5, 1.5]), ["#d9d9d9", COLOURS[1]])
    bar.set_ticks([0, 1], labels=["No flag", "Flagged"])
    return figure


def _draw(
    values: np.ndarray, cell_m: float, title: str, breaks: np.ndarray, colours: list[str]
) -> tuple[Figure, Colorbar]:
    rows, columns = values.shape
    figure, axes = new_figure(size=(_WIDTH_IN, np.clip(0.75 * _WIDTH_IN * rows / columns + 0.6, 2.6, 6)))
    classes = {"cmap": ListedColormap(colours), "norm": BoundaryNorm(breaks, len(colours), clip=True)}
    extent = (0, columns * cell_m, 0, rows * cell_m)
    image = axes.imshow(values, extent=extent, interpolation="none", **classes)
    axes.set(xlabel="Metres east", ylabel="Metres north")
    return figure, figure.colorbar(image, axes.inset_axes((1.03, 0, 0.04, 1)), label=literal(title))
