"""Plots as the camera saw them, each beside the same picture under its plant mask."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from uavlai.outputs.figures.style import COLOURS, literal, new_figure

# Neither leaves nor soil have this colour, in true or in false colour.
VEIL = np.array([0.42, 0.50, 0.95])
VEIL_SHARE = 0.8
_HEADROOM = 1.25
_OUTLINE = COLOURS[7]
_PICTURE_IN, _TITLE_IN = 2.6, 0.48


class PlotPicture(NamedTuple):
    """A plot turned to lie along the x axis.

    `colours` is (rows, cols, 3) on any scale, NaN without data, over `size_m` (length, width). `background`
    marks the plot's pixels that are not plant. `rings` are its outline, in metres from the lower left.
    """

    title: str
    remark: str
    colours: np.ndarray
    background: np.ndarray
    size_m: tuple[float, float]
    rings: list[np.ndarray]


def masks_figure(pictures: Sequence[PlotPicture]) -> Figure:
    """Two plots to a row. Long, narrow ones have their mask below and not beside them."""
    shape = float(np.median([picture.size_m[1] / picture.size_m[0] for picture in pictures]))
    stacked = shape < 0.3
    box = np.array([1, max(shape, 0.1)]) * _PICTURE_IN * (2.03 if stacked else 1)
    step = np.array([0, -box[1] - 0.05]) if stacked else np.array([box[0] + 0.05, 0])
    cell = box + abs(step) + (0.25, _TITLE_IN + 0.05)
    across = min(len(pictures), 2)
    size = np.array([across * cell[0], -(-len(pictures) // across) * cell[1] + 0.45])
    figure, axes = new_figure(size=tuple(size))
    figure.set_layout_engine("none")
    axes.set_axis_off()
    for rank, picture in enumerate(pictures):
        left, top = 0.12 + rank % across * cell[0], size[1] - rank // across * cell[1] - _TITLE_IN
        axes.text(left, top + 0.24, literal(picture.title), fontsize=10, fontweight="bold")
        axes.text(left, top + 0.07, literal(picture.remark), fontsize=9)
        scale = (box / picture.size_m).min()
        width, height = scale * np.array(picture.size_m)
        corner = np.array([left, top - height])
        for (x, y), image in zip((corner, corner + step), _pair(picture), strict=True):
            axes.imshow(image, extent=(x, x + width, y, y + height), aspect="auto", interpolation="nearest")
            for ring in picture.rings:
                axes.plot(*(ring * scale + (x, y)).T, color=_OUTLINE, linewidth=1)
        metres = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, picture.size_m[0])[1]
        right = left + cell[0] - 0.25
        axes.plot([right - metres * scale, right], [top + 0.07] * 2, color="black", solid_capstyle="butt")
        axes.text(right, top + 0.13, f"{metres:g} m", fontsize=8, ha="right")
    axes.set(position=(0, 0, 1, 1), xlim=(0, size[0]), ylim=(0, size[1]))
    keys = [
        Line2D([], [], color=_OUTLINE, label="Measured outline"),
        Patch(color=tuple(VEIL), label="Masked as background"),
    ]
    axes.legend(handles=keys, loc="lower center", ncols=2, frameon=False, fontsize=9)
    return figure


def brightened(colours: np.ndarray) -> np.ndarray:
    """From 0 to 1, with one gain for all three colours so that hues are kept. No data is white."""
    white = max(_HEADROOM * float(np.percentile(np.nan_to_num(colours[::2, ::2]), 99.5)), 1e-6)
    return np.nan_to_num((colours / white).clip(0, 1), nan=1.0)


def _pair(picture: PlotPicture) -> list[np.ndarray]:
    """The picture, and the same under the veil."""
    plain = brightened(picture.colours)
    veiled = plain + picture.background[..., None] * VEIL_SHARE * (VEIL - plain)
    return [(255 * image).astype(np.uint8) for image in (plain, veiled)]
