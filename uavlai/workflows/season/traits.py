"""Traits of the whole season, per plot, from any column that was measured or predicted on several dates."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from uavlai.columns import FLAGS, KEYS, Column
from uavlai.errors import InputError
from uavlai.methods import growth
from uavlai.readers.result import is_result, read_result
from uavlai.readers.tables.cells import numbers
from uavlai.readers.tables.dates import parse_dates
from uavlai.readers.tables.names import find_column, listed
from uavlai.readers.tables.table import TableLike, read_table, source_name
from uavlai.readers.tables.truth import keyed
from uavlai.results.headlines import CROP_COVER, CURVES
from uavlai.results.result import Result
from uavlai.workflows.season.trait_columns import TraitColumns
from uavlai.workflows.season.weather import Weather, check_bare_when_sown, daily_radiation, season_clocks

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_DAYS = 550
NO_RADIATION = "Radiation use efficiency needs daily radiation. Give that table too, or no biomass."


@dataclass(repr=False)
class SeasonTraits:
    """`table` has a row per plot, `curves` a row per plot and day, and `measured` the values they rest on.

    `columns` and `flags` say what each name means, and `notes` why a trait could not be had.
    """

    table: pd.DataFrame
    curves: pd.DataFrame
    measured: pd.DataFrame
    columns: dict[str, Column] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    flags: dict[str, str] = field(default_factory=dict)

    def figure(self) -> "Figure":
        """The growth curves, one panel for each column."""
        from uavlai.outputs.figures.season import curves_figure

        return curves_figure(self.measured, self.curves, self.columns)


def usual_columns(names: Iterable[str]) -> list[str]:
    """The columns that get season traits unless others are asked for."""
    names = list(names)
    return [name for name in names if name.endswith("_pred")] + [name for name in CURVES if name in names]


def season_traits(
    table: TableLike,
    columns: str | Sequence[str] | None = None,
    *,
    closure: float = 0.8,
    senescence: float = 0.8,
    radiation: TableLike | None = None,
    cover: str | None = None,
    biomass: str | None = None,
    sown: Any = None,
    temperature: TableLike | None = None,
    base_temperature: float = 0.0,
    max_temperature: float = math.inf,
) -> SeasonTraits:
    """Each plot's growth curve, peak, area under the curve, fastest growth, closure and senescence.

    Parameters
    ----------
    table : Season, DataFrame or path
        A season, predictions, or any table with plots and dates. Repeated readings are averaged.
    columns : str or list of str, optional
        The columns to follow. By default, the predictions and each sensor's main features.
    closure : float
        Closure is when a cover reaches this fraction, or another column this share of its peak.
    senescence : float
        Senescence is when the curve has fallen for good to this share of its peak.
    radiation : DataFrame or path, optional
        Daily radiation in MJ/m², for the intercepted radiation.
    cover : str, optional
        The column that gives the share of radiation intercepted, from 0 to 1.
    biomass : str, optional
        A column in g/m², for the radiation use efficiency.
    sown : str or date, optional
        The day of sowing, for timing in days after it. By default, a season's own.
    temperature : DataFrame or path, optional
        Daily air temperatures in °C, for timing in degree days. By default, any in `radiation`.
    base_temperature, max_temperature : float
        The daily means in °C below which the crop does not develop, and above which it gets no faster.

    Returns
    -------
    SeasonTraits
        Its `table` has a row per plot, and its `curves` a row per plot and day. `figure()` draws them.

    Notes
    -----
    The curve f minimises sum w (y - f)² + h⁴ ∫ f''², a cubic smoothing spline (Reinsch 1967). The weight w
    is the time that a flight stands for, and h is 14 days / 2π. Its slopes are limited so that it does not
    overshoot between flights (Fritsch and Carlson 1980).

    An event that the flights did not see is NaN, with its limits in columns that end in `_after` and
    `_before`. Analyse these too, as `trial` does: leaving such plots out would drop the latest ones.

    Examples
    --------
    A leaf area index that rises steadily from 1 to 3 in 20 days has a leaf area duration of 40 days:

    >>> import pandas as pd
    >>> import uavlai
    >>> dates = ["2025-06-01", "2025-06-11", "2025-06-21"]
    >>> readings = pd.DataFrame({"plot_id": "A", "date": dates, "lai": [1.0, 2.0, 3.0]})
    >>> uavlai.season_traits(readings, "lai").table["lai_auc"].round(1).tolist()
    [40.0]
    """
    for name, share in (("closure", closure), ("senescence", senescence)):
        if not (isinstance(share, float) and 0 < share < 1):
            raise InputError(f"{name} is {share!r}. Give a fraction between 0 and 1, such as 0.8.")
    if radiation is None and biomass:
        raise InputError(NO_RADIATION)
    where = source_name(table, "The table")
    if isinstance(table, str | os.PathLike) and is_result(table):
        table = read_result(table, other_layers=False)
    source = table if isinstance(table, Result) else Result(read_table(table))
    rows = _dated_rows(source.table, where)
    asked = usual_columns(rows) if columns is None else [columns] if isinstance(columns, str) else columns
    if radiation is not None:
        cover = cover or next((name for name in CROP_COVER if name in rows), "cover")
    cover, biomass = (name and find_column(rows.columns, str(name), where) for name in (cover, biomass))
    names = [find_column(rows.columns, name, where) for name in asked]
    names = list(dict.fromkeys([*names, *filter(None, (cover, biomass))]))
    if not names:
        raise InputError(
            f"{where}: name the columns to follow over the season, among {listed(rows.columns)}."
        )

    measured = rows[KEYS].assign(**{name: numbers(rows, name, where) for name in names})
    plots, dates = pd.Index(rows["plot_id"].unique()), pd.DatetimeIndex(rows["date"].unique()).sort_values()
    means = measured.groupby(KEYS).mean().reindex(pd.MultiIndex.from_product([plots, dates]))
    values = {name: means[name].to_numpy().reshape(len(plots), -1) for name in names}
    days, calendar = (dates - dates[0]).days.to_numpy(), pd.date_range(dates[0], dates[-1], unit="ns")
    traits = SeasonTraits(pd.DataFrame(), pd.DataFrame(), measured)
    sown = source.run.get("season", {}).get("sown") if sown is None else sown
    weather = Weather(temperature, radiation, base_temperature, max_temperature)
    clocks = season_clocks(calendar, sown, weather, traits.notes)

    curves, found = {}, TraitColumns(plots)
    for name in names:
        curves[name] = growth.daily_curves(days, values[name])
        # A cover in percent is followed like any other column, relative to its own peak.
        is_cover = (name == cover or "cover" in name.lower()) and not (values[name] > 1.5).any()
        if is_cover:
            curves[name] = curves[name].clip(0, 1)
            check_bare_when_sown(name, values[name], dates, sown)
        elif name == cover:
            raise InputError(
                f"{where}: {name} goes up to {np.nanmax(values[name]):g}. Give cover from 0 to 1."
            )
        shape = growth.curve_traits(days, values[name], curves[name], closure, senescence, is_cover)
        column = traits.columns[name] = source.column(name)
        found.add_sizes(name, column, shape, _period(calendar, *growth.common_period(days, values[name])))
        closed = f"{closure:g}" if is_cover else f"{closure:.0%} of its peak"
        found.add_events(name, column, shape.events, clocks, closed, f"{senescence:.0%} of its peak")
        if undrawn := int(np.isnan(curves[name]).all(axis=1).sum()):
            least = growth.LEAST_FLIGHTS
            traits.notes.append(
                f"{name}: {undrawn} plots have values on fewer than {least} dates, so no traits."
            )

    if radiation is not None and cover:
        start, end = growth.common_period(days, values[cover])
        daily = daily_radiation(radiation, calendar[start : end + 1], traits.notes)
        intercepted = np.full_like(curves[cover], np.nan)
        intercepted[:, start : end + 1] = growth.running_total(curves[cover][:, start : end + 1] * daily)
        meaning = f"Daily radiation x {cover}, summed {_period(calendar, start, end)}"
        found.add(
            "intercepted_radiation", intercepted[:, end], Column("Intercepted radiation", "MJ/m²", meaning)
        )
        if biomass:
            meaning = f"Slope of {biomass} on intercepted radiation; g/MJ if that is in g/m2"
            rue = growth.radiation_use_efficiency(intercepted[:, days], values[biomass])
            found.add("rue", rue, Column("Radiation use efficiency", "", meaning))

    if FLAGS in rows:
        found.inherit_flags(rows[[*KEYS, FLAGS]], measured, names)
    traits.table, traits.flags = found.table(), found.flags
    traits.columns |= found.columns
    keys = {"plot_id": plots.repeat(len(calendar)), "date": np.tile(calendar, len(plots))}
    traits.curves = pd.DataFrame(keys | {name: curve.ravel() for name, curve in curves.items()})
    return traits


def _dated_rows(table: pd.DataFrame, where: str) -> pd.DataFrame:
    rows = keyed(read_table(table), where)
    if missing := [key for key in KEYS if key not in rows]:
        raise InputError(f"{where}: has no column {missing[0]} among {listed(rows.columns)}. Add it.")
    rows = rows.assign(date=parse_dates(rows["date"], where)).dropna(subset=KEYS)
    if reason := unsupported(rows["date"]):
        raise InputError(f"{where}: {reason}")
    return rows


def unsupported(dates: pd.Series) -> str:
    """Why these dates make no growth curve; empty if they do."""
    if dates.nunique() < growth.LEAST_FLIGHTS:
        return f"Season traits need at least {growth.LEAST_FLIGHTS} dates, not {dates.nunique()}."
    if (dates.max() - dates.min()).days > MOST_DAYS:
        return (
            f"Season traits need dates within {MOST_DAYS} days, not from {dates.min():%Y-%m-%d} to "
            f"{dates.max():%Y-%m-%d}. Correct the dates, or take each year on its own."
        )
    return ""


def _period(calendar: pd.DatetimeIndex, start: int, end: int) -> str:
    return f"from {calendar[start]:%Y-%m-%d} to {calendar[end]:%Y-%m-%d}"
