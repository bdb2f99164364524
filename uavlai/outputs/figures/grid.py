"""A numbered preview of plot polygons, over the mosaic if there is one."""

from collections.abc import Sequence

import numpy as np
import shapely
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from uavlai.outputs.figures.style import COLOURS, literal, new_figure

_MOST_LABELS = 2500
_SMALLEST_FONT = 4


def grid_preview(
    polygons: np.ndarray,
    ids: Sequence[str],
    crs_name: str,
    backdrop: tuple[np.ndarray, np.ndarray] | None = None,
    aspect: float = 1.0,
) -> Figure:
    """Four-sided plots with the first one marked.

    `backdrop` is an RGBA image and the 3 x 3 matrix from its pixels to the plots' coordinates. `aspect` is
    the ground length of a unit of y over that of a unit of x.
    """
    rings = shapely.get_coordinates(polygons).reshape(len(polygons), 5, 2)
    low, high = rings.min(axis=(0, 1)), rings.max(axis=(0, 1))
    margin = 0.04 * ((high - low) * (1, aspect)).max() / np.array([1, aspect])
    extent = (high - low + 2 * margin) * (1, aspect)
    sides = np.diff(rings[0, :3], axis=0) * (1, aspect)
    lengths = np.hypot(*sides.T)
    letters = max(map(len, ids))
    # A label's height in map units, lying along the plot; then a page on which that is legible.
    room = min(0.75 * lengths.min(), 1.3 * lengths.max() / letters)
    inches_per_unit = np.clip(9 / 72 / room, 8 / extent.max(), 24 / extent.max())
    width, height = np.maximum(extent * inches_per_unit + (1.3, 1.0), (4.5, 3))
    figure, axes = new_figure(size=(width, height))

    if backdrop is not None:
        image, to_map = backdrop
        pixels, placed = (0, image.shape[1], image.shape[0], 0), Affine2D(to_map) + axes.transData
        axes.imshow(image, extent=pixels, transform=placed, interpolation="antialiased")
    line = COLOURS[0] if backdrop is None else COLOURS[7]
    axes.add_collection(PolyCollection(list(rings), facecolors="none", edgecolors=line, linewidths=0.7))
    axes.add_collection(PolyCollection([rings[0]], facecolors=COLOURS[1], alpha=0.6))

    font = min(room * inches_per_unit * 72, 11)
    every = int(max(np.ceil(len(ids) / _MOST_LABELS), np.ceil(_SMALLEST_FONT / font) ** 2))
    if 0.65 * letters * font < lengths.min() * inches_per_unit * 72:
        turn = 0.0
    else:
        east, north = sides[lengths.argmax()]
        turn = (np.degrees(np.arctan2(north, east)) + 60) % 180 - 60
    labels = [_label(name, max(font, _SMALLEST_FONT), turn) for name in ids[::every]]
    # As one collection, since thousands of texts take seconds to draw. Over a mosaic, white edged with black.
    for colour, edge in [("black", 0)] if backdrop is None else [("black", 1.6), ("white", 0)]:
        drawn = PathCollection(
            labels,
            offsets=rings[::every, :4].mean(axis=1),
            offset_transform=axes.transData,
            transform=Affine2D().scale(1 / 72) + figure.dpi_scale_trans,
            color=colour,
            linewidths=edge,
            in_layout=False,
        )
        axes.add_collection(drawn, autolim=False)

    thinned = f"; one in {every} is labelled" if every > 1 else ""
    axes.set_title(f"{len(ids):,} plots; plot {literal(ids[0])} is orange{thinned}", fontsize=10)
    axes.set(xlim=(low[0] - margin[0], high[0] + margin[0]), ylim=(low[1] - margin[1], high[1] + margin[1]))
    axes.set(xlabel=literal(crs_name), aspect=aspect)
    axes.ticklabel_format(useOffset=False, style="plain")
    axes.locator_params(axis="x", nbins=max(2, int(extent[0] * inches_per_unit / 1.2)))
    axes.tick_params(labelsize=8)
    return figure


def _label(name: str, size: float, degrees: float) -> Path:
    """The outline of a name in points, turned about its middle."""
    letters = TextPath((0, 0), literal(name), size)
    middle = (letters.vertices.min(axis=0) + letters.vertices.max(axis=0)) / 2
    return Affine2D().translate(*-middle).rotate_deg(degrees).transform_path(letters)
