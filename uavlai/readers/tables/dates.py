"""Calendar dates as people and spreadsheets write them. The time of day is dropped."""

import datetime as dt
import re
from contextlib import suppress

import numpy as np
import pandas as pd

from uavlai.errors import InputError
from uavlai.readers.tables.names import MISSING, listed, without_unit

_DATE_NAMES = ("date", "datum", "fecha", "datetime", "timestamp", "observationtimestamp", "timetaken")
_DATE_ROLES = "sampling|sample|sampled|measurement|measured|observation|obs|survey|collection|flight|lai"
# Formats by the order of day and month that they imply; "" where it is not in doubt. A space stands for any
# punctuation in a date with a month's name. 21-07-20 is left out, since its year could be at either end.
_FORMATS = {
    "": (
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y_%m_%d", "%Y %m %d", "%Y年%m月%d日", "%d.%m.%Y", "%d.%m.%y"),
        *("%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y", "%Y %b %d"),
    ),
    "day first": ("%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y"),
    "month first": ("%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y"),
}
# How months begin in German, French, Italian, Spanish, Portuguese and Dutch, where that is not as in English.
_MONTHS = {
    **{
        "jan": "jän|gen|ene",
        "feb": "f[eé]v",
        "mar": "mär|mrz|mrt|maa",
        "apr": "avr|abr",
        "may": "mai|mag|mei",
    },
    **{"jun": "juin|giu", "jul": "juil|lug", "aug": "ao[uû]|ago", "sep": "set", "oct": "okt|ott|out"},
    **{"dec": "dez|déc|dic"},
}
_TIME = re.compile(r"(?<=\d)(?:t|,? )\d\d?:\d\d.*|(?<=\d{8})[t_ ]\d{4,6}z?$")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_LONGEST_SEASON = dt.timedelta(330)
_EXCEL_EPOCH = dt.date(1899, 12, 30)
_EXCEL_DAYS = range(32874, 73051)  # 1990 to 2099


def date_column(table: pd.DataFrame) -> str | None:
    """The column that says when a row was measured. A sowing or harvest date does not."""
    for pattern in (*_DATE_NAMES, f"(?:{_DATE_ROLES})date|date(?:of)?(?:{_DATE_ROLES})"):
        found = [name for name in table.columns if re.fullmatch(pattern, without_unit(name))]
        if found:
            return "date" if "date" in found else found[0]
    return None


def parse_date(value: object, where: object = "Date") -> pd.Timestamp:
    """One date, at midnight; NaT for none."""
    return parse_dates(pd.Series([value], dtype=object), where).iloc[0]


def is_date(value: object) -> bool:
    """Whether a value can be read as a date in at least one way."""
    return not _is_blank(value) and bool(readings(value))


def parse_dates(values: pd.Series, where: object) -> pd.Series:
    """A column of dates. One date such as 7/20/2021 settles the order of day and month for all."""
    codes, distinct = pd.factorize(values)
    meanings = {value: readings(value) for value in distinct if not _is_blank(value)}
    for value, options in meanings.items():
        if not options:
            raise InputError(f"{where}: '{str(value)[:40]}' is not a date. Write dates as 2021-07-20.")
    settled = {order: value for value, options in meanings.items() if len(options) == 1 for order in options}
    settled.pop("", None)
    if len(settled) > 1:
        raise InputError(
            f"{where}: the dates {listed(settled.values())} put day and month in different orders. "
            "Write dates as 2021-07-20."
        )
    days = []
    for value in distinct:
        options = meanings.get(value, {})
        possible = sorted({day for order, day in options.items() if not settled or order in ("", *settled)})
        if len(possible) > 1:
            raise InputError(
                f"{where}: the date '{value}' is ambiguous, since day and month could be either way round. "
                f"Write it as {possible[0]} or {possible[1]}."
            )
        days.append(possible[0] if possible else None)
    dates = np.array([*days, None], dtype="datetime64[D]").astype("datetime64[ns]")
    return pd.Series(dates[codes], index=values.index, name=values.name)


def _is_blank(value: object) -> bool:
    return bool(pd.isna(value)) or str(value).strip().lower() in MISSING


def readings(value: object) -> dict[str, dt.date]:
    """The dates that a value can mean, by the order of day and month ("" where that is not in doubt)."""
    text = _TIME.sub("", _WEEKDAY.sub("", " ".join(str(value)[:80].lower().split())))
    if (serial := re.fullmatch(r"(\d{5})([.,]\d+)?", text)) and int(serial[1]) in _EXCEL_DAYS:
        return {"": _EXCEL_EPOCH + dt.timedelta(int(serial[1]))}
    if re.search("[a-z]", text):  # 20th July, 2021 becomes 20 jul 2021
        text = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text)
        text = " ".join(map(_short_month, re.findall(r"\d+|[^\W\d_]+", text)))
    text = re.sub(r"(?<=[-/.年月]) |\.$|(?<=^\d{8})\.0$", "", text)
    # These two need all their digits, which strptime does not insist on.
    full = {"": ("%Y%m%d", "%Y-%j")} if re.fullmatch(r"\d{8}|\d{4}-\d{3}", text) else None
    found = {}
    for order, forms in (full or _FORMATS).items():
        for form in forms:
            with suppress(ValueError):
                day = dt.datetime.strptime(text, form).date()
                if 1900 <= day.year < 2200 and f"{day:%y}" in text:  # day 366 may run into the next year
                    found[order] = day
    return found


def _short_month(word: str) -> str:
    """A month's name as its first three letters in English. A number stays as it is."""
    english = (month for month, others in _MONTHS.items() if re.match(others, word))
    return next(english, word[:3] if word.isalpha() else word)


def with_year(days: pd.Series, flights: pd.Series) -> pd.Series:
    """Days such as `24 MAY` in the year that brings them nearest to a season's flights. Others stay."""
    yearless = days.notna().any() and days.dropna().astype(str).str.fullmatch(r"\d\d?[- ][^\W\d]{3,}").all()
    if not yearless or flights.dtype.kind != "M" or not flights.max() - flights.min() < _LONGEST_SEASON:
        return days
    middle = flights.mean().date()

    def nearest(day: str) -> object:
        years = range(middle.year - 1, middle.year + 2)
        dates = [date for year in years for date in readings(f"{day} {year}").values()]
        return min(dates, key=lambda date: abs(date - middle), default=day)

    return days.map(nearest, na_action="ignore")
