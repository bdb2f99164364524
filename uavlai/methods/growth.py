"""Growth curves through a season's flights, and the traits that are read from them.

Arrays are plots by flights, or plots by days. Days are whole numbers from the first flight, and
NaN is a value that is missing or that the flights do not support.
"""

from typing import NamedTuple

import numpy as np

LEAST_FLIGHTS = 3
# A canopy does not rise and fall within a fortnight, so faster wiggles are noise.
_NOISE_PERIOD_DAYS = 14
# An event between two flights further apart than this has no date worth reporting.
_LONGEST_GAP_DAYS = 45
# A peak has a date only if the curve lies this share of its range lower on both sides.
_PEAK_PROMINENCE = 0.05
# A curve has levelled off when its slope is below this share of its fastest growth.
_LEVEL_SLOPE = 0.1
# A plot whose range is below this share of the vigorous plots' range did not grow, and gets no events.
_LEAST_RANGE = 0.1
# A value this share of the vigorous plots' peak below an earlier and a later one is more than noise. From a
# level canopy, it is most of the fall that counts as senescence.
_DIP = 0.15


class Timing(NamedTuple):
    """The day of an event in each plot or, where the flights did not see it, limits that it lies between.

    An event that had not come by the last flight has only `after`, and one that was over by the first only
    `before`. Where nothing is known, all three are NaN.
    """

    day: np.ndarray
    after: np.ndarray
    before: np.ndarray


class CurveTraits(NamedTuple):
    """One value per plot. Rates are per day, and the area is in value x days.

    `peak_above` is the highest value of a curve whose peak lies outside the flights. `dips` marks curves that
    fall and rise again, as after a cut or a flight that read too low.
    """

    peak: np.ndarray
    peak_above: np.ndarray
    auc: np.ndarray
    max_rate: np.ndarray
    events: dict[str, Timing]
    dips: np.ndarray


def daily_curves(days: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each plot's curve on every day from 0 to the last flight; NaN outside the plot's own flights.

    A cubic smoothing spline averages flights that are days apart, and all but passes through those
    that are weeks apart. Its slopes are then limited, so that between two flights the curve neither
    dips below zero before emergence nor bulges above a plateau, as a plain spline would.
    """
    from scipy.interpolate import CubicHermiteSpline

    curves = np.full((len(values), days[-1] + 1), np.nan)
    patterns, pattern_of = np.unique(np.isfinite(values), axis=0, return_inverse=True)
    for number, seen in enumerate(patterns):
        if seen.sum() >= LEAST_FLIGHTS:
            plots, flown = np.flatnonzero(pattern_of == number), days[seen]
            levels, slopes = _smoothing_spline(flown, values[np.ix_(plots, seen)])
            spline = CubicHermiteSpline(flown, levels, _limited(flown, levels, slopes), axis=1)
            curves[plots, flown[0] : flown[-1] + 1] = spline(np.arange(flown[0], flown[-1] + 1))
    return curves


def _smoothing_spline(days: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Values and slopes at the flights, of the f that minimises sum w (y - f)^2 + h^4 int f''^2.

    The weight w is the time that a flight stands for, which makes h a time whatever the schedule.
    """
    gaps = np.diff(days).astype(float)
    weights = np.convolve(np.pad(gaps, 1, mode="edge"), [0.5, 0.5], mode="valid")
    bends = np.diff(np.diff(np.eye(len(days)), axis=0) / gaps[:, None], axis=0)
    overlap = np.diag(gaps[:-1] + gaps[1:]) / 3 + (np.diag(gaps[1:-1], 1) + np.diag(gaps[1:-1], -1)) / 6
    to_curvature = np.linalg.solve(overlap, bends)
    roughness = (_NOISE_PERIOD_DAYS / (2 * np.pi)) ** 4 * bends.T @ to_curvature
    levels = np.linalg.solve(np.diag(weights) + roughness, (values * weights).T).T
    levels = levels.clip(values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True))

    curvature = np.pad(levels @ to_curvature.T, ((0, 0), (1, 1)))
    secants = np.diff(levels) / gaps
    leaving = secants - gaps * (2 * curvature[:, :-1] + curvature[:, 1:]) / 6
    arriving = secants[:, -1] + gaps[-1] * curvature[:, -2] / 6
    return levels, np.column_stack([leaving, arriving])


def _limited(days: np.ndarray, levels: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Slopes that keep each piece monotone, except that a summit may lie between two flights."""
    secants = np.pad(np.diff(levels) / np.diff(days), ((0, 0), (1, 1)), mode="edge")
    before, after = secants[:, :-1], secants[:, 1:]
    # A cubic piece is monotone while its end slopes are within three times its mean slope.
    most = 3 * np.minimum(np.abs(before), np.abs(after))
    rising, falling = (before > 0) & (after > 0), (before < 0) & (after < 0)
    summit = (before > 0) & (after < 0)
    return slopes.clip(np.where(falling | summit, -most, 0), np.where(rising | summit, most, 0))


def common_period(days: np.ndarray, values: np.ndarray) -> tuple[int, int]:
    """The first and last day on which most plots were measured: totals compare only over one period."""
    counts = np.isfinite(values).sum(axis=0)
    usual = days[counts >= counts.max() / 2]
    return int(usual[0]), int(usual[-1])


def curve_traits(
    days: np.ndarray,
    values: np.ndarray,
    curves: np.ndarray,
    closure: float,
    senescence: float,
    is_cover: bool,
) -> CurveTraits:
    """Read the traits from `daily_curves(days, values)`.

    Closure is the day on which a cover reaches `closure`, or any other column that share of its peak.
    Senescence is the day on which the curve has fallen for good to the share `senescence` of its peak.
    """
    plots, drawn = np.arange(len(curves)), np.isfinite(curves)
    first, last = drawn.argmax(axis=1), _last(drawn)
    top_day = np.where(drawn, curves, -np.inf).argmax(axis=1)
    top = curves[plots, top_day]
    extent = top - np.fmin.reduce(curves, axis=1)
    grew = extent > _LEAST_RANGE * np.quantile(np.nan_to_num(extent), 0.9)

    rates = np.gradient(curves, axis=1)
    steepest = np.where(np.isfinite(rates), rates, -np.inf).argmax(axis=1)
    # A curve that is level and then falls has no growth rate: its small rise is only the spline's ripple.
    rise = np.fmax.reduce(curves - np.fmin.accumulate(curves, axis=1), axis=1)
    max_rate = _where(rise > _PEAK_PROMINENCE * extent, rates[plots, steepest])
    opening, closing = _end_flights(values)
    # The steepest day is found only if the flights saw slower growth both before and after it.
    second, last_but_one = days[opening[:, 1]], days[closing[:, 0]]
    early, late = (max_rate > 0) & (steepest < second), (max_rate > 0) & (steepest > last_but_one)

    # The highest value is a peak only if, on each side, the curve comes down or has levelled off.
    rose = top - curves[plots, first] > _PEAK_PROMINENCE * extent
    fell = top - curves[plots, last] > _PEAK_PROMINENCE * extent
    level = _LEVEL_SLOPE * np.fmax.reduce(np.abs(rates), axis=1)
    has_peak = (rose | (-_secant(days, values, opening) < level)) & (
        fell | (_secant(days, values, closing) < level)
    )
    rising, fading = ~has_peak & rose & ~fell, ~has_peak & fell & ~rose
    positive = np.where(top > 0, top, np.nan)
    near_top = curves >= (top - _PEAK_PROMINENCE * extent)[:, None]

    closed = np.full(len(curves), closure) if is_cover else closure * positive
    reached = curves >= closed[:, None]
    closure_day = _where(~reached[plots, first], _crossing(curves, closed, reached.argmax(axis=1) - 1))
    aged = senescence * positive
    senescence_day = _crossing(curves, aged, _last(curves > aged[:, None]))

    def timing(event: np.ndarray, after: np.ndarray, before: np.ndarray, real: np.ndarray = grew) -> Timing:
        flown = np.where(np.isfinite(values), days, np.nan)
        previous = np.fmax.reduce(np.where(flown <= event[:, None], flown, np.nan), axis=1)
        following = np.fmin.reduce(np.where(flown >= event[:, None], flown, np.nan), axis=1)
        unseen = following - previous > _LONGEST_GAP_DAYS
        parts = _where(~unseen, event), np.where(unseen, previous, after), np.where(unseen, following, before)
        return Timing(*(_where(real, part) for part in parts))

    closed_at_first = _where(reached[plots, first], first)
    if is_cover:
        # Cover closes at a fixed level, so closure is timed even in a plot that hardly changed.
        open_at_last = np.where(reached.any(axis=1), np.nan, last)
        closure_timing = timing(closure_day, open_at_last, closed_at_first, drawn.any(axis=1))
    else:
        # If the peak comes after the last flight, the closure seen so far is only a lower limit.
        never = _where(rising, np.fmax(closure_day, closed_at_first))
        closure_timing = timing(
            _where(has_peak, closure_day), never, _where(has_peak | fading, closed_at_first)
        )
    events = {
        "peak": timing(
            _where(rose & fell, top_day),
            _where(rose & ~fell, near_top.argmax(axis=1)),
            _where(fell & ~rose, _last(near_top)),
        ),
        "max_rate": timing(
            _where((max_rate > 0) & ~early & ~late, steepest),
            _where(late, last_but_one),
            _where(early, second),
        ),
        "closure": closure_timing,
        "senescence": timing(
            _where(has_peak, senescence_day),
            _where((has_peak | rising) & (curves[plots, last] > aged), last),
            _where(fading, senescence_day),
        ),
    }
    start, end = common_period(days, values)
    return CurveTraits(
        peak=_where(has_peak | ~grew, top),
        peak_above=_where(grew & ~has_peak, top),
        auc=running_total(curves[:, start : end + 1])[:, -1],
        max_rate=_where(max_rate > 0, max_rate),
        events=events,
        dips=_deepest_dip(values) > _DIP * np.quantile(np.nan_to_num(abs(top)), 0.9),
    )


def _deepest_dip(values: np.ndarray) -> np.ndarray:
    """How far each plot's values fall below both an earlier and a later one."""
    before, after = np.fmax.accumulate(values, axis=1), np.fmax.accumulate(values[:, ::-1], axis=1)[:, ::-1]
    return np.fmax.reduce(np.minimum(before, after) - values, axis=1)


def _where(known: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.where(known, values, np.nan)


def _last(true: np.ndarray) -> np.ndarray:
    """The last day on which each plot's condition holds."""
    return true.shape[1] - 1 - true[:, ::-1].argmax(axis=1)


def _end_flights(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions of each plot's first two, and of its last two, flights with a value."""
    seen = np.isfinite(values)
    return np.argsort(~seen, axis=1, kind="stable")[:, :2], np.argsort(seen, axis=1, kind="stable")[:, -2:]


def _secant(days: np.ndarray, values: np.ndarray, pair: np.ndarray) -> np.ndarray:
    return (np.diff(np.take_along_axis(values, pair, axis=1)) / np.diff(days[pair]))[:, 0]


def _crossing(curves: np.ndarray, level: np.ndarray, day: np.ndarray) -> np.ndarray:
    """When each curve passes its level between `day` and the next day; NaN if it does not."""
    plots, day = np.arange(len(curves)), day.clip(0, curves.shape[1] - 2)
    before, after = curves[plots, day] - level, curves[plots, day + 1] - level
    passes = (before != 0) & (before * after <= 0)
    return day + before / np.where(passes, before - after, np.nan)


def running_total(daily: np.ndarray) -> np.ndarray:
    """The integral of daily values up to each day, by trapezoids; NaN throughout if a day is missing."""
    total = np.cumsum(daily, axis=1) - (daily + daily[:, :1]) / 2
    return np.where(np.isfinite(total[:, -1:]), total, np.nan)


def degree_days(celsius: np.ndarray, base: float, ceiling: float) -> np.ndarray:
    """The thermal time in °C days up to each day, from 0 on the first: the sum of min(T, ceiling) - base.

    Days below the base add nothing (McMaster and Wilhelm 1997, method 1). It is NaN from a missing day on.
    """
    return np.concatenate([[0], np.cumsum(celsius[1:].clip(base, ceiling) - base)])


def radiation_use_efficiency(intercepted: np.ndarray, biomass: np.ndarray) -> np.ndarray:
    """The least-squares slope of biomass on the radiation intercepted so far, both plots by dates.

    Dates after a plot's greatest biomass are left out, since a senescing crop sheds what it made.
    """
    used = np.isfinite(intercepted) & np.isfinite(biomass)
    used &= np.arange(biomass.shape[1]) <= np.where(used, biomass, -np.inf).argmax(axis=1)[:, None]
    count = used.sum(axis=1)
    mean = np.where(used, intercepted, 0).sum(axis=1) / np.maximum(count, 1)
    spread = np.where(used, intercepted - mean[:, None], 0)
    variance = (spread**2).sum(axis=1)
    covariance = (spread * np.where(used, biomass, 0)).sum(axis=1)
    return covariance / np.where((count >= LEAST_FLIGHTS) & (variance > 1e-12), variance, np.nan)
