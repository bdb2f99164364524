"""The weather on a season's days, and the clocks by which its events are timed."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from uavlai.errors import InputError
from uavlai.methods.growth import Timing, degree_days
from uavlai.readers.tables.dates import parse_date
from uavlai.readers.tables.names import listed
from uavlai.readers.tables.table import TableLike, source_name
from uavlai.readers.tables.weather import has_temperature, read_radiation, read_temperature

_LONGEST_GAP_DAYS = 3
# Longer than any crop stands between sowing and a flight, short of an orchard. It catches a mistyped year.
_MOST_DAYS_SOWN = 3650
# Crops' base temperatures run from about -2 °C to 18 °C. One given in °F lies far above.
_BASE_CELSIUS = (-10, 25)
_MOST_BARE_COVER = 0.15  # Weeds and clods on a seedbed stay under this share of the usual plot.


class Weather(NamedTuple):
    """The keywords of `season_traits` that bear on degree days."""

    temperature: TableLike | None = None
    radiation: TableLike | None = None
    base_temperature: float = 0.0
    max_temperature: float = math.inf


class Clock(NamedTuple):
    """A way to tell time. `read` turns a Timing in days from the first flight into one in `unit`."""

    ending: str
    unit: str
    meaning: str
    read: Callable[[Timing], Timing]


def season_clocks(calendar: pd.DatetimeIndex, sown: Any, weather: Weather, notes: list[str]) -> list[Clock]:
    """The date, and days and degree days after sowing where these can be had."""

    def dates(timing: Timing) -> Timing:
        return Timing(*((calendar[0] + pd.to_timedelta(days.round(), "D")).to_numpy() for days in timing))

    clocks = [Clock("date", "", "The day", dates)]
    if pd.isna(start := parse_date(sown, "sown")):
        if weather.temperature is not None:
            raise InputError("Degree days are counted from sowing. Give that day too, as sown = 2025-05-01.")
        return clocks
    if not 0 <= (calendar[-1] - start).days <= _MOST_DAYS_SOWN:
        raise InputError(
            f"sown is {start:%Y-%m-%d}, but the last date is {calendar[-1]:%Y-%m-%d}. Correct it."
        )
    lead = (calendar[0] - start).days
    counted = f"after sowing on {start:%Y-%m-%d}"

    def days_after(timing: Timing) -> Timing:
        return Timing(*((days + lead).round(1) for days in timing))

    clocks.append(Clock("das", "days after sowing", f"The days {counted}", days_after))
    if (thermal := _thermal_time(pd.date_range(start, calendar[-1]), weather, notes)) is not None:
        ceiling = f" and up to {weather.max_temperature:g} °C" * math.isfinite(weather.max_temperature)
        meaning = f"The degree days above {weather.base_temperature:g} °C{ceiling}, {counted},"
        clocks.append(Clock("gdd", "°C days", meaning, lambda timing: _in_degree_days(timing, lead, thermal)))
    return clocks


def check_bare_when_sown(name: str, covers: np.ndarray, dates: pd.DatetimeIndex, sown: Any) -> None:
    """Refuse a day of sowing on which the crop already stood. `covers` is plots x dates."""
    start = parse_date(sown, "sown")
    before = pd.DataFrame(covers, columns=dates).loc[:, dates <= start].median().dropna()
    if len(before) and before.iloc[-1] > _MOST_BARE_COVER:
        raise InputError(
            f"sown is {start:%Y-%m-%d}, but {name} was already {before.iloc[-1]:.2f} on "
            f"{before.index[-1]:%Y-%m-%d}. Correct it, or leave out the flights of an earlier crop."
        )


def _thermal_time(days: pd.DatetimeIndex, weather: Weather, notes: list[str]) -> np.ndarray | None:
    """The degree days up to each of these days, for as long as the weather is known."""
    source, base = weather.temperature, weather.base_temperature
    if source is None and (weather.radiation is None or not has_temperature(weather.radiation)):
        return None
    if not (_BASE_CELSIUS[0] <= base <= _BASE_CELSIUS[1] and base < weather.max_temperature):
        raise InputError(f"base_temperature is {base:g}. Give it in °C, and below max_temperature.")
    table = weather.radiation if source is None else source
    assert table is not None
    try:
        celsius = read_temperature(table)
    except InputError as error:
        if source is not None:
            raise
        notes.append(f"There are no degree days. {error}")
        return None
    where, outcome = source_name(table, "The temperature table"), "so degree days end before that"
    daily = _on_days(celsius, days[1:], where, outcome, notes)
    thermal = degree_days(np.concatenate([[np.nan], daily]), base, weather.max_temperature)
    return thermal[np.isfinite(thermal)]


def _in_degree_days(timing: Timing, lead: int, thermal: np.ndarray) -> Timing:
    """An event beyond the known weather came after all of its degree days. Dropping it would bias a trial."""
    day, after, before = (
        np.interp(days + lead, np.arange(len(thermal)), thermal, right=np.nan).round(1) for days in timing
    )
    beyond = np.fmax(timing.day, timing.after) + lead > len(thermal) - 1
    return Timing(day, np.where(beyond & (len(thermal) > 1), thermal[-1].round(1), after), before)


def daily_radiation(source: TableLike, days: pd.DatetimeIndex, notes: list[str]) -> np.ndarray:
    """Radiation on each of these days, in MJ/m²."""
    where = source_name(source, "The radiation table")
    return _on_days(read_radiation(source), days, where, "so there is no intercepted radiation", notes)


def _on_days(
    values: pd.Series, days: pd.DatetimeIndex, where: str, loss: str, notes: list[str]
) -> np.ndarray:
    """Short gaps are bridged. A long one stays NaN, and a note tells of the `loss`."""
    daily = values.reindex(values.index.union(days))
    lacking = daily.reindex(days).isna()
    daily = daily.interpolate("time", limit=_LONGEST_GAP_DAYS, limit_area="inside").reindex(days)
    if lacking.any():
        outcome = loss if daily.isna().any() else "which were interpolated"
        notes.append(f"{where}: lacks {listed(days[lacking].strftime('%Y-%m-%d'), 3)}, {outcome}.")
    return daily.to_numpy()
