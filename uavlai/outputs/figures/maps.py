"""Maps of the plots, one for each date, with their colour scales."""

import textwrap
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D

from uavlai.outputs.classes import break_labels, class_breaks, class_colours
from uavlai.outputs.figures.style import COLOURS, literal, new_figure
from uavlai.readers.crs import metric_crs, reproject
from uavlai.results.result import days_of

_BLANK = "#d9d9d9"
_WIDEST_IN, _TALLEST_IN, _TITLE_IN = 9.6, 6.5, 0.3
_MOST_LABELS = 200
# A gap of this many plot lengths lies between two fields, not within one.
_LONGEST_GAP = 15
# A title's letters in an inch of the figure's width, beside the key, and the height of its lines.
_TITLE_LETTERS_PER_IN, _LINE_IN = 7, 0.21


def has_outlines(table: pd.DataFrame) -> bool:
    """Whether there is anything to map."""
    return isinstance(table, gpd.GeoDataFrame) and bool((shapely.area(table.geometry.to_numpy()) > 0).any())


class FieldPlan(NamedTuple):
    """Outlines by plot, in metres from the south-west corner. Fields that lie far apart are drawn nearer.

    Each of `fields` has the place of the plan's origin in `crs`, and its bounds on the plan.
    """

    paths: dict[str, Path]
    size: np.ndarray
    plot_width: float
    crs: pyproj.CRS
    fields: list[tuple[np.ndarray, np.ndarray]]

    @property
    def squeezed(self) -> bool:
        """Whether distances between fields are not true."""
        return len(self.fields) > 1

    @classmethod
    def of(cls, table: gpd.GeoDataFrame) -> "FieldPlan":
        plots = table[shapely.area(table.geometry.to_numpy()) > 0].drop_duplicates("plot_id")
        crs = metric_crs(plots)
        shapes = shapely.orient_polygons(reproject(plots, crs))
        bounds = shapely.bounds(shapes)
        longest = _LONGEST_GAP * np.nanmax(bounds[:, 2:] - bounds[:, :2])
        moves = np.column_stack([_closed_gaps(bounds[:, axis], longest) for axis in (0, 1)])
        corner = np.nanmin(bounds[:, :2] - moves, axis=0)
        parts, plot_of_part = shapely.get_parts(shapes, return_index=True)
        rings, part_of_ring = shapely.get_rings(parts, return_index=True)
        points, ring = shapely.get_coordinates(rings, return_index=True)
        plot = plot_of_part[part_of_ring[ring]]
        codes = np.where(np.diff(ring, prepend=-1), Path.MOVETO, Path.LINETO).astype(np.uint8)
        codes[np.diff(ring, append=-1) != 0] = Path.CLOSEPOLY
        points = points - moves[plot] - corner
        cuts = np.searchsorted(plot, np.arange(1, len(plots)))
        paths = map(Path, np.split(points, cuts), np.split(codes, cuts))
        width = np.nanmedian(3 * shapely.area(shapes) / shapely.length(shapes))
        origins = moves + corner
        fields = [
            (origin, shapely.total_bounds(shapes[(origins == origin).all(axis=1)]) - np.tile(origin, 2))
            for origin in np.unique(origins, axis=0)
        ]
        return cls(dict(zip(plots["plot_id"], paths, strict=True)), points.max(axis=0), width, crs, fields)


def _closed_gaps(starts: np.ndarray, longest: float) -> np.ndarray:
    """How far each plot moves back along one axis when the gaps between fields are shortened."""
    order = np.argsort(starts)
    gaps = np.diff(starts[order], prepend=starts[order[0]])
    return np.cumsum(np.where(gaps > longest, gaps - longest / 5, 0))[np.argsort(order)]


def value_map(
    plan: FieldPlan, rows: pd.DataFrame, values: pd.Series, title: str, unit: str = "", by_date: bool = True
) -> Figure:
    """The plots of `rows` coloured by `values`, in classes of each date's own or else of all together.

    Where `rows` has a column `flagged` that is true, the plot gets a triangle.
    """
    numbers, days = values.to_numpy(float, na_value=np.nan), days_of(rows).to_numpy()
    colours, scales = to_rgba_array([_BLANK] * len(rows)), {}
    for day in np.unique(days[np.isfinite(numbers)]):
        here = (days == day) & np.isfinite(numbers)
        breaks = scales[day] = class_breaks(numbers[here] if by_date else numbers, unit, numbers)
        colours[here] = to_rgba_array(class_colours(breaks))[np.digitize(numbers[here], breaks[1:-1])]
    keys = {"No value": _BLANK} if np.isnan(numbers).any() else {}
    named = np.full(len(rows), True) if len(rows) <= _MOST_LABELS else days == min(days)
    return _draw(plan, rows, colours, named, keys, title, scales)


def _colour_bar(axes: Axes, breaks: np.ndarray, left: float, bottom: float, width: float) -> None:
    """Classes of equal width, with as many of their ends named as there is room for."""
    edges = np.linspace(left, left + width, len(breaks))
    bar = axes.pcolor(edges, [bottom, bottom + 0.09], np.zeros((1, len(breaks) - 1)))
    bar.set(array=None, facecolor=class_colours(breaks))
    labels = break_labels(breaks)
    every = int(np.ceil((0.07 * max(map(len, labels)) + 0.06) / (edges[1] - edges[0])))
    for x, label in zip(edges[::every], labels[::every], strict=True):
        axes.text(x, bottom - 0.04, label, ha="center", va="top", fontsize=8)


def flag_map(plan: FieldPlan, rows: pd.DataFrame, flagged: np.ndarray) -> Figure:
    """Where the flagged plots lie. They are named where there is room, unless a whole date is flagged."""
    colours = to_rgba_array([_BLANK, COLOURS[1]])[flagged.astype(int)]
    whole_date = pd.Series(flagged).groupby(days_of(rows).to_numpy()).transform("all").to_numpy()
    keys = {"No flag": _BLANK, "Flagged": COLOURS[1]}
    return _draw(plan, rows, colours, flagged & ~whole_date, keys, "Quality flags", {})


def _arrangement(size: np.ndarray, count: int, plots: int) -> tuple[int, float]:
    """The maps in a row, and the inches per metre, that draw the field largest in a figure of fair size."""
    tallest = _TALLEST_IN * (1.6 if plots > 500 else 1 if count > 5 or plots > 100 else 0.75)

    def scale(across: int) -> float:
        down = -(-count // across)
        room = max(tallest / down - _TITLE_IN, 0.8)
        return min((_WIDEST_IN / across - 0.35) / size[0], room / size[1])

    across = max(range(1, min(count, 5) + 1), key=lambda across: scale(across) * (1 + 0.06 * across))
    return across, scale(across)


def _draw(
    plan: FieldPlan,
    rows: pd.DataFrame,
    colours: np.ndarray,
    named: np.ndarray,
    keys: dict[str, str],
    title: str,
    scales: dict[str, np.ndarray],
) -> Figure:
    """All dates share one axes, measured in inches: an axes for each would take most of the time."""
    days = days_of(rows).to_numpy()
    dates, ids = np.unique(days), rows["plot_id"].to_numpy()
    across, scale = _arrangement(plan.size, len(dates), len(plan.paths))
    margins = np.array([0.35, _TITLE_IN + 0.05 + 0.35 * bool(scales)])
    cell = np.maximum(plan.size * scale, (1.4, 0.2)) + margins
    width = max(across * cell[0] + 0.2, 6)
    title = textwrap.fill(title, int(_TITLE_LETTERS_PER_IN * width))
    more = _LINE_IN * title.count("\n")
    height = max(-(-len(dates) // across) * cell[1] + 0.9, 2.8) + more
    figure, axes = new_figure(size=(width, height))
    figure.set_layout_engine("none")
    axes.set(position=(0, 0, 1, 1), xlim=(0, width), ylim=(0, height))
    axes.set_axis_off()
    axes.text(0.25, height - 0.12, literal(title), va="top", fontsize=12, fontweight="bold")

    known = rows["plot_id"].isin(plan.paths).to_numpy()
    points = plan.plot_width * scale * 72
    for rank, date in enumerate(dates):
        left, top = 0.25 + rank % across * cell[0], height - more - 0.4 - rank // across * cell[1] - _TITLE_IN
        axes.text(left, top + 0.06, date, fontsize=10)
        placed = Affine2D().scale(scale).translate(left, top - plan.size[1] * scale) + axes.transData
        if date in scales:
            _colour_bar(axes, scales[date], left, top - plan.size[1] * scale - 0.17, min(cell[0] - 0.45, 3))
        here = np.flatnonzero((days == date) & known)
        paths = [plan.paths[name] for name in ids[here]]
        edges = {"edgecolors": "white", "linewidths": 0.4 if points > 4 else 0}
        shapes = PathCollection(paths, facecolors=colours[here], transform=placed, snap=False, **edges)
        axes.add_collection(shapes, autolim=False)
        if "flagged" in rows and len(marked := here[rows["flagged"].to_numpy()[here]]):
            # The mark goes near a corner, so that it does not hide the plot's name.
            rings = [np.asarray(plan.paths[name].vertices)[:-1] for name in ids[marked]]
            x, y = np.transpose([(2 * ring[0] + ring.mean(axis=0)) / 3 for ring in rings])
            mark = {"color": COLOURS[1], "mec": "white", "mew": 0.5, "markersize": np.clip(points, 4, 7)}
            axes.plot(x, y, "^", transform=placed, **mark)
        if named.sum() <= _MOST_LABELS:
            for row in here[named[here]]:
                _name(axes, placed, plan.paths[ids[row]], str(ids[row]), colours[row], points, scale * 72)

    metres = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(0, min(plan.size.max(), 3 / scale))[1]
    axes.plot([0.25, 0.25 + metres * scale], [0.22, 0.22], color="black", linewidth=2, solid_capstyle="butt")
    remark = "; fields are drawn nearer than they are" * plan.squeezed
    axes.text(0.32 + metres * scale, 0.22, f"{metres:g} m; north is up{remark}", va="center", fontsize=9)
    if keys:
        handles = [Patch(color=colour, label=label) for label, colour in keys.items()]
        axes.legend(handles=handles, loc="upper right", ncols=2, frameon=False, fontsize=9)
    return figure


def _name(
    axes: Axes, placed: Affine2D, path: Path, name: str, fill: np.ndarray, width_pt: float, scale_pt: float
) -> None:
    """Write a plot's name along its longest side, if it fits."""
    sides = np.diff(np.asarray(path.vertices), axis=0)
    east, north = sides[np.hypot(*sides.T).argmax()]
    font = min(8, 0.85 * width_pt, 1.4 * np.hypot(east, north) * scale_pt / max(len(name), 1))
    if font >= 5:
        fits = 0.7 * len(name) * font < 0.8 * width_pt
        turn = 0 if fits else (np.degrees(np.arctan2(north, east)) + 60) % 180 - 60
        ink = "black" if fill[:3] @ (0.3, 0.6, 0.1) > 0.5 else "white"
        x, y = (np.min(path.vertices, axis=0) + np.max(path.vertices, axis=0)) / 2
        label = literal(name)
        axes.text(x, y, label, transform=placed, ha="center", va="center", rotation=turn, size=font, c=ink)
