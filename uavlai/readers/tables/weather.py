"""Read a weather table's daily radiation in MJ/m2, and its daily air temperature in °C."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from uavlai.errors import InputError
from uavlai.readers.tables.cells import numbers
from uavlai.readers.tables.dates import date_column, parse_dates
from uavlai.readers.tables.names import listed, match_column
from uavlai.readers.tables.table import TableLike, read_table, source_name

_RADIATION = re.compile(
    r"radiat|irradia|solar|strahlung|allsky|(?<![a-z])(s?rad|par|ghi|rs|rg)(?![a-z])", re.I
)
_OTHER = re.compile(r"(?<![a-z])net|diffus|direct|extra|long.?wave", re.I)
# To MJ/m2 per day, from a unit in the column's name. Watts are the mean over 24 hours.
_UNITS = {
    r"kw\W*h": 3.6,
    r"w\W*h(r|m|\b)": 0.0036,
    r"kj": 0.001,
    r"j\W*cm": 0.01,
    r"j\W*m": 1e-6,
    r"kw\W*m": 86.4,
    r"w\W*m": 0.0864,
    r"(cal\W*cm|langley|ly\b)": 0.04184,
}
# More than reaches the top of the atmosphere in a day, anywhere.
_MOST_MJ = 50

# Matched against a name in lower case, with spaces between its words. TX, TN, TG, TXK, TNK and TMK are the
# codes of the Dutch and German weather services.
_TEMPERATURE = re.compile(
    r"temp|\b(t|ta|t2m|t ?air|(t ?(min|max|mean|avg|ave|moy))|(min|max) ?t|t[xngm]k?)\b"
)
_NOT_AIR = re.compile(r"soil|boden|\bsol\b|ground|grass|dew|wet|surface|skin|leaf|canopy|apparent|range|time")
_HIGHEST, _LOWEST = re.compile(r"max|high|\btxk?\b"), re.compile(r"min|low|\btnk?\b")
# Beyond the extremes ever recorded at a weather station.
_AIR_CELSIUS = (-90, 57)
_USUAL_CHANGE_CELSIUS = 5  # Most daily means lie closer than this to those of the days around them.


def read_radiation(source: TableLike) -> pd.Series:
    """Radiation by date, in order. Days without a value, or with a fill such as 0 or -999, are left out."""
    where, table = source_name(source, "The radiation table"), read_table(source)
    dates, others = _dated(table, where)
    named = [name for name in others if _RADIATION.search(name) and not _OTHER.search(name)]
    candidates = [exact] if (exact := match_column(others, "radiation")) else named
    if len(candidates) != 1:
        raise InputError(
            f"{where}: cannot tell which of {listed(candidates or table.columns)} is the daily radiation. "
            "Name that column 'radiation'."
        )
    name = candidates[0]
    if "mol" in name.lower():
        raise InputError(f"{where}: {name} counts photons. Give energy, in MJ/m2 per day.")
    factor = next((to_mj for unit, to_mj in _UNITS.items() if re.search(rf"\b{unit}", _spelt(name))), 1)
    values = pd.Series(numbers(table, name, where), dates)
    radiation = _daily(values[(values > -9) & (values != 0)] * factor, name, where)
    if not radiation.between(0, _MOST_MJ).all():
        raise InputError(
            f"{where}: {name} runs from {radiation.min() / factor:g} to {radiation.max() / factor:g}, "
            "which is not a day's MJ/m2. Convert it, or name its unit, as in 'radiation (W/m2)'."
        )
    return radiation


def has_temperature(source: TableLike) -> bool:
    """Whether any column is named like an air temperature."""
    return bool(_temperature_columns(read_table(source).columns))


def read_temperature(source: TableLike) -> pd.Series:
    """The mean of each day's least and greatest temperature or, failing those, the table's daily mean."""
    where, table = source_name(source, "The temperature table"), read_table(source)
    dates, others = _dated(table, where)
    names = _temperature_columns(others)
    highs, lows = ([name for name in names if kind.search(_spelt(name))] for kind in (_HIGHEST, _LOWEST))
    means = [name for name in names if name not in highs + lows]
    used = highs + lows if len(highs) == len(lows) == 1 else means if len(means) == 1 else []
    if not used:
        raise InputError(
            f"{where}: cannot tell which of {listed(names or table.columns)} give the daily air temperature. "
            "Name two columns 'tmin' and 'tmax', or one 'temperature'."
        )
    celsius = [_daily(_celsius(table, name, where).set_axis(dates), name, where) for name in used]
    daily = pd.concat(celsius, axis=1, join="inner").mean(axis=1)
    # A logger that is down writes zeros. They are real only where the days around them are as cold.
    zeros = daily.index.isin(dates[np.all([numbers(table, name, where) == 0 for name in used], axis=0)])
    around = daily.mask(zeros).interpolate("time", limit_direction="both")
    return daily[~(abs(around - daily) > _USUAL_CHANGE_CELSIUS)]


def _temperature_columns(names: Iterable[str]) -> list[str]:
    return [name for name in names if _TEMPERATURE.search(_spelt(name)) and not _NOT_AIR.search(_spelt(name))]


def _celsius(table: pd.DataFrame, name: str, where: str) -> pd.Series:
    given = pd.Series(numbers(table, name, where))
    given = given.where(given > _AIR_CELSIUS[0])  # Fills such as -99 and -999 mean no value.
    if re.search(r"\b(deg ?)?f\b|fahr", _spelt(name)):
        values = (given - 32) / 1.8
    else:
        values = given - 273.15 if re.search(r"\bk\b|kelvin", _spelt(name)) else given
    if not values.dropna().between(*_AIR_CELSIUS).all():
        raise InputError(
            f"{where}: {name} runs from {given.min():g} to {given.max():g}, which is not an air temperature "
            f"in °C. Convert it, or name its unit, as in '{name} (F)'."
        )
    return values


def _spelt(name: str) -> str:
    return re.sub(r"_|(?<=[a-z]{3})(?=[A-Z])", " ", name).lower()


def _dated(table: pd.DataFrame, where: str) -> tuple[pd.Series, list[str]]:
    """The rows' dates, and the names of the other columns."""
    if (dated := date_column(table)) is None:
        raise InputError(f"{where}: has no column of dates among {listed(table.columns)}. Name one 'date'.")
    return parse_dates(table[dated], where), [name for name in table.columns if name != dated]


def _daily(values: pd.Series, name: str, where: str) -> pd.Series:
    daily = values[values.index.notna()].dropna().sort_index()
    if daily.empty:
        raise InputError(f"{where}: {name} has no values. Give one for each day.")
    if daily.index.has_duplicates:
        day = daily.index[daily.index.duplicated()][0]
        raise InputError(f"{where}: has several rows for {day:%Y-%m-%d}. Give one row for each day.")
    return daily
