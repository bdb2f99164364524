"""Whether plots lie on their own crop, and not on that of the next row or plot.

Rows and plots repeat, and so match again one period away. Two things do not repeat: the trial's outer edge,
and the differences between its plots, which last from one flight to the next.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import KDTree

from uavlai.methods.alignment.crop import CROP_SHARE, levelled, plants
from uavlai.methods.alignment.fit import VIEW_MARGIN_M, Fit, fit_of_plots
from uavlai.methods.geometry.frame import rectangles

BORDER_M = 2.0  # of ground round the trial is looked at. Edges, tracks and border rows change least.
_MOST_VIEWS, _MOST_VIEW_CELLS = 100, 200  # plots, and cells along one, that show how the plots fit
_LEAST_CROP = 0.25  # of the fullest line of plants along an edge. A line with fewer has weeds at most.
_LEAST_BARE_M = 1.0  # Bare ground that is wider than the gap between rows is the end of the crop.
# Between how far the crop reaches on opposite sides, growth makes up to the first difference. From the
# second on, a row is missing.
_EVEN_M, _LOPSIDED_M = 0.3, 0.5
_RIVALS, _FEWEST_PAIRS = 120, 6  # neighbours that a plot may be mistaken for, and plots to judge that by
_LEAST_ERRORS = 3.0  # standard errors by which a neighbour must be more like a plot than it is itself
_TIE_ERRORS = 2.0  # and by which it must be more like itself than like the usual neighbour, to break a tie
_SOIL_M = 0.3  # A plot's crop is measured from the lowest ground within this distance.

# From an image for each patch, and from east and north, to the values there, with NaN outside the patches.
Lookup = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


class Edges(NamedTuple):
    """How the trial's outer edge lies against the outermost plots.

    `lopsided` is how much more of them is bare on one side than on the other, pointing to the crop, or 0 if
    that is less than a row. `offset` leads to the crop's middle, if it is seen to end on all sides.
    """

    lopsided: complex
    offset: complex | None

    def lie_at(self, offset: complex | None) -> bool:
        """Whether the crop is seen to end where it would with its middle at this offset."""
        return self.offset is not None and offset is not None and abs(self.offset - offset) < _EVEN_M / 2


class Layout:
    """The plots in an `area`, as equal rectangles. Places are complex: east + i north, in metres."""

    def __init__(self, outlines: np.ndarray, area: shapely.Geometry, cell_m: float) -> None:
        outlines = outlines[shapely.area(outlines) > 0]
        corners, self.turn = rectangles(outlines[shapely.intersects(outlines, area)])
        self.centres, self._all = corners.mean(axis=1), shapely.STRtree(outlines)
        sides = (np.ptp(part(corners / self.turn), axis=1) for part in (np.real, np.imag))
        self.halves = [float(np.median(side)) / 2 for side in sides]
        self.step = min(max(cell_m, 2 * max(self.halves) / _MOST_VIEW_CELLS), VIEW_MARGIN_M)

    def around(self, margin_m: float, step: float) -> np.ndarray:
        """From a plot's centre to the cells in and round it, as (along, across)."""
        reaches = [round(half / step) + round(margin_m / step) for half in self.halves]
        along, across = (step * np.arange(-reach, reach + 1) for reach in reaches)
        return self.turn * (along[:, None] + 1j * across)

    def outermost(self, outward: complex, reach_m: float) -> np.ndarray:
        """The centres of the plots that have no other within this reach."""
        rays = self.centres[:, None] + np.array([0, outward * reach_m])
        ray, _ = self._all.query(shapely.linestrings(rays.real, rays.imag), "intersects")
        return self.centres[np.bincount(ray, minlength=len(rays)) <= 1]


class Placing:
    """A layout, moved by `shift_m`, on the patches of one flight, in which plants are higher than soil."""

    def __init__(self, layout: Layout, images: np.ndarray, lookup: Lookup, shift_m: complex) -> None:
        self.layout, self._images, self._lookup, self.shift_m = layout, images, lookup, shift_m

    def at(self, shift_m: complex) -> "Placing":
        return Placing(self.layout, self._images, self._lookup, shift_m)

    def _views(self, images: np.ndarray, centres: np.ndarray, around: np.ndarray) -> np.ndarray:
        points = centres[:, None, None] + self.shift_m + around
        return self._lookup(images, points.real, points.imag)

    def fit(self) -> Fit:
        """As `fit_of_plots`, with the offset east and north."""
        own = self.layout
        centres = own.centres[:: len(own.centres) // _MOST_VIEWS + 1]
        fit = fit_of_plots(self._views(self._images, centres, own.around(VIEW_MARGIN_M, own.step)), own.step)
        if fit.offset_m is None:
            return fit
        offset = own.turn * complex(*fit.offset_m)
        return fit._replace(offset_m=np.array([offset.real, offset.imag]))

    def stands_out(self) -> bool:
        """Whether the plots are higher than the patches as a whole, with their alleys and border."""
        views = self._views(self._images, self.layout.centres, self.layout.around(0, 2 * self.layout.step))
        return not _mean(views, (0, 1, 2)) < _mean(self._images, (0, 1, 2))

    def edges(self) -> Edges:
        own, crop = self.layout, np.array([_crop(image) for image in self._images])
        lopsided, offset, seen = 0j, 0j, True
        for axis, (half, breadth) in zip(
            (own.turn, 1j * own.turn), (own.halves, own.halves[::-1]), strict=True
        ):
            beyond = np.arange(-2 * half, BORDER_M, own.step)
            around = (half + beyond)[:, None] + 1j * np.arange(-breadth, breadth, own.step)
            views = [
                self._views(crop, own.outermost(outward, 4 * half + 2 * BORDER_M), outward * around)
                for outward in (axis, -axis)
            ]
            shares = np.array([_mean(view, (0, 2)) for view in views])
            if not np.isfinite(shares[:, beyond < 0]).all():
                seen = False
                continue
            sown = shares > _LEAST_CROP * shares[:, beyond < 0].max()
            ends = np.where(sown, beyond, beyond[0]).max(axis=1)
            bare_m = own.step * (np.isfinite(shares) & (beyond > ends[:, None])).sum(axis=1)
            seen &= bool(sown.any(axis=1).all() and bare_m.min() >= _LEAST_BARE_M)
            offset += axis * (ends[0] - ends[1]) / 2
            # What grows beyond the plots may be a border or weeds, and is no sign of a misfit.
            ahead, behind = ends.clip(max=0)
            lopsided += axis * (ahead - behind) * (abs(ahead - behind) >= _LOPSIDED_M)
        return Edges(lopsided, offset if seen else None)

    def vigour(self) -> np.ndarray:
        """How far each plot's mean lies above its soil, with NaN unless most of it is seen."""
        step = 2 * self.layout.step
        views = self._views(self._images, self.layout.centres, self.layout.around(_SOIL_M, step))
        margin = round(_SOIL_M / step)
        inside = views[:, margin : views.shape[1] - margin, margin : views.shape[2] - margin]
        means = np.where(np.isfinite(inside).mean(axis=(1, 2)) > 0.5, _mean(inside, (1, 2)), np.nan)
        return means - np.fmin.reduce(_mean(views, 1), axis=1)


def mistaken(flight: Placing, reference: Placing, edges: Edges, tied: bool) -> bool:
    """Whether the plots lie on other crop in the flight, which has these `edges`, than in the reference.

    If the crop's match is `tied`, they are taken to, unless the edges or the plots' differences deny it.
    """
    if edges.lopsided and abs(edges.lopsided - reference.edges().lopsided) >= _LOPSIDED_M:
        return True
    layout, now, before = flight.layout, flight.vigour(), reference.vigour()
    places = np.column_stack([layout.centres.real, layout.centres.imag])
    tree, seen = KDTree(places), np.isfinite(before + now).sum()

    def likeness(move: np.ndarray) -> tuple[float, float]:
        """Fisher's z of the plots before against those that lie this far from them now, and its variance."""
        distances, others = tree.query(places + move)
        pairs = np.array([before, now[others]])[:, distances < min(layout.halves)]
        pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
        if pairs.shape[1] < max(_FEWEST_PAIRS, seen / 3) or not np.ptp(pairs, axis=1).all():
            return 0.0, np.inf
        return np.arctanh(np.corrcoef(pairs)[0, 1].clip(-0.99, 0.99)), 1 / (pairs.shape[1] - 3)

    middle = places[tree.query(places.mean(axis=0))[1]]
    moves = places[np.argsort(np.hypot(*(places - middle).T))[: _RIVALS + 1]] - middle
    scores, variances = np.array([likeness(move) for move in (*moves, *-moves)]).T
    placed = edges.lie_at(0) or (tied and edges.lie_at(reference.edges().offset))
    usual = np.median(scores[variances < np.inf]) if variances[0] < np.inf else 0
    if tied and not placed and not scores[0] > usual + _TIE_ERRORS * variances[0] ** 0.5:
        return True
    # Plots that were ahead may since have fallen behind, which is a likeness too.
    return bool((scores - abs(scores[0]) > _LEAST_ERRORS * np.sqrt(variances + variances[0])).any())


def _crop(image: np.ndarray) -> np.ndarray:
    """1 on plants, 0 on soil and NaN without data. Heights first lose the slope of the ground."""
    known = np.isfinite(image)
    return np.where(known, plants(levelled(image[None]), CROP_SHARE), np.nan) if known.any() else image


def _mean(values: np.ndarray, axis: int | tuple[int, ...]) -> np.ndarray:
    """Of the finite values, or NaN."""
    counts = np.isfinite(values).sum(axis=axis)
    return np.nansum(values, axis=axis) / np.where(counts, counts, np.nan)
