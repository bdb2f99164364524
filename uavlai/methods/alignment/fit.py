"""How the plots lie on their crop, judged from one flight alone.

A plot is sown alike on both sides of its middle. So its picture is most like its own mirror image where the
mirror stands in the middle of the crop, however large the plants are and however the polygon is buffered.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

# Under this distance a misfit changes little in plots that are a row or more wide.
NOTABLE_SHIFT_M = 0.1
UNLIKE_ERROR_M = 0.075  # Twice what lay between the heights and the greenness of real potato flights.
_FARTHEST_M = 1.0  # at which the middle of the crop is sought
_SURROUND_M = 0.5  # The mirror takes in this much of the alleys, so that it sees where the crop ends.
VIEW_MARGIN_M = _FARTHEST_M + _SURROUND_M
_LEAST_ERRORS = 3.0  # standard errors over the plots, by which one place must beat another
_FEWEST_PLOTS = 4
# Evenly spaced rows mirror about every row and every gap. But a plot that takes in a row of its neighbour is
# higher on one side than on the other. An average such tilt counts as much as this loss of correlation.
_TILT_COST = 0.3
# Of a plot with its mirror image. Bare soil gives about 0.1, and real potato rows gave 0.5 to 0.9.
_LEAST_CORRELATION = 0.4
# A fit must clearly beat the places at these distances. Farther off, the next row or alley mirrors as well.
_RIVALS_M = (0.25, 0.6)
# A move is harmless while it changes the mean of this share of the plots by less than this share of the
# contrast between crop and soil. That is about 0.02 in cover.
_MOST_PLOTS, _HARMLESS_CHANGE = 0.9, 0.02


class Fit(NamedTuple):
    """`offset_m` leads from the plots to the middle of their crop, and is None if the crop does not show it.

    The plots can be moved by `harmless_m` in any direction before their means change. `nearby_m` is the
    distance to the best middle short of the next row, however weakly that shows.
    """

    offset_m: np.ndarray | None = None
    harmless_m: float = NOTABLE_SHIFT_M
    nearby_m: float = 0.0


def fit_of_plots(views: np.ndarray, cell_m: float) -> Fit:
    """From a picture of each plot, with VIEW_MARGIN_M round it and NaN for no data.

    `views` is (plots, along, across), and the offset follows those axes.
    """
    margin = round(VIEW_MARGIN_M / cell_m)
    views = views[np.isfinite(views[:, margin:-margin, margin:-margin]).any(axis=(1, 2))]
    if len(views) < _FEWEST_PLOTS:
        return Fit()
    profiles = [_profiles(turned[..., margin:-margin]) for turned in (views, views.swapaxes(1, 2))]
    middles, nearby = zip(*(_middle(own, cell_m) for own in profiles), strict=True)
    offset_m = np.nan_to_num(middles)
    # One axis is enough to show a misfit, but it takes both to show that there is none.
    shown = np.isfinite(middles).all() or np.abs(offset_m).max() >= NOTABLE_SHIFT_M
    contrast = np.median([np.ptp(np.percentile(view[np.isfinite(view)], [1, 99])) for view in views])
    harmless = min(_harmless_cells(own, margin, _HARMLESS_CHANGE * contrast) for own in profiles)
    return Fit(offset_m if shown else None, harmless * cell_m, float(np.hypot(*nearby)))


def _profiles(views: np.ndarray) -> np.ndarray:
    """Each plot's mean along the second axis. Where it has no data, it runs as the other plots do."""
    steps = np.ma.masked_invalid(np.diff(views, axis=1, prepend=np.nan)).mean(axis=2)
    return np.where(np.ma.getmaskarray(steps), steps.mean(axis=0).filled(0), steps).cumsum(axis=1)


def _middle(profiles: np.ndarray, cell_m: float) -> tuple[float, float]:
    """Metres to where the profiles mirror best, or NaN if that is not clear; and to the best place nearby."""
    farthest = round(_FARTHEST_M / cell_m)
    windows = sliding_window_view(profiles, profiles.shape[1] - 2 * farthest, axis=1)
    surround = round(_SURROUND_M / cell_m)
    slopes = _slopes(windows[..., surround : windows.shape[2] - surround])
    # What all plots share is the slope of the ground, or the pattern of their rows.
    tilts = np.abs(slopes - slopes.mean(axis=0))
    windows = windows - windows.mean(axis=2, keepdims=True) - _slopes(windows)[..., None] * _ramp(windows)
    likeness = (windows * windows[..., ::-1]).sum(axis=2) / ((windows**2).sum(axis=2) + 1e-20)
    scores = likeness - _TILT_COST * tilts / (tilts.mean() + 1e-20)
    places_m = cell_m * np.arange(-farthest, farthest + 1)
    best = scores.mean(axis=0).argmax()
    fits = np.abs(places_m) < NOTABLE_SHIFT_M
    rivals = (np.abs(places_m) > _RIVALS_M[0]) & (np.abs(places_m) < _RIVALS_M[1]) if fits[best] else fits
    leads = scores[:, [best]] - scores[:, rivals]
    clear = leads.mean(axis=0) > _LEAST_ERRORS * leads.std(axis=0, ddof=1) / len(leads) ** 0.5
    shown = likeness[:, best].mean() >= _LEAST_CORRELATION and clear.any() and clear.all()
    near = np.abs(places_m) <= _RIVALS_M[0]
    return places_m[best] if shown else np.nan, places_m[near][scores.mean(axis=0)[near].argmax()]


def _ramp(windows: np.ndarray) -> np.ndarray:
    return np.arange(windows.shape[-1]) - (windows.shape[-1] - 1) / 2


def _slopes(windows: np.ndarray) -> np.ndarray:
    """Of the straight line through each window, per cell."""
    return windows @ _ramp(windows) / max(_ramp(windows) @ _ramp(windows), 1)


def _harmless_cells(profiles: np.ndarray, margin: int, most: float) -> int:
    """By how many cells the plots can slide along their profiles before their means change by `most`."""
    means = sliding_window_view(profiles, profiles.shape[1] - 2 * margin, 1).mean(axis=2)
    harmful = np.quantile(np.abs(means - means[:, [margin]]), _MOST_PLOTS, axis=0) > most
    return int(np.abs(np.flatnonzero(harmful) - margin).min(initial=margin)) - 1
