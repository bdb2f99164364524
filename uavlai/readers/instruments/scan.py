"""One spectrometer reading, and what the text formats share."""

import datetime as dt
import re
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np

from uavlai.errors import InputError
from uavlai.readers.tables.dates import readings

LIMIT_MB = 5
UNSTATED = "numbers of unstated kind"
DATE_ASSUMED = "spectra_date_assumed"
_FEWEST_BANDS = 10
_USUAL = "usual"
_readings = lru_cache(readings)  # A campaign has thousands of files, but few days.
_CLOCK = re.compile(r"(.+?(?:/\d{4}|\s))\D*(\d\d?)[:.](\d\d)(?:[:.](\d\d))?(?:\.\d+)?\D*")
_MORNING, _AFTERNOON = r"a\.? ?m\b|上午|午前|오전", r"p\.? ?m\b|下午|午後|오후"


@dataclass(eq=False)
class Scan:
    """`reflectance` is a fraction, and is set only if the file holds it or holds its own white reference.

    `signal` is the target's counts or radiance, which becomes comparable between scans once it is divided
    by `exposure`. `splices_nm` are the last wavelengths of all detectors but the last. Where the order of day
    and month depends on the computer, `times` holds each reading of it, and `settle_times` sets `time`.
    """

    path: Path
    nm: np.ndarray
    time: dt.datetime | None
    reflectance: np.ndarray | None = None
    signal: np.ndarray | None = None
    unit: str = "counts"
    exposure: float | np.ndarray | None = 1.0
    dark_corrected: bool = True
    splices_nm: tuple[float, ...] = ()
    flags: list[str] = field(default_factory=list)
    times: dict[str, dt.datetime] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.nm) < _FEWEST_BANDS or not ((self.nm > 100) & (self.nm < 3000)).all():
            raise InputError(
                f"{self.path}: does not hold a spectrum of {_FEWEST_BANDS} or more wavelengths between 100 "
                "and 3,000 nm. Save it again with wavelengths in nm."
            )


def damaged(path: Path, fault: str) -> InputError:
    """The error for a file that is not as the instrument wrote it."""
    return InputError(f"{path}: {fault}. Copy it from the instrument again.")


def header_fields(lines: list[str], separator: str) -> dict[str, str]:
    """The `name: value` lines of a header, by lower-case name."""
    pairs = (line.partition(separator) for line in lines)
    return {name.strip().lower(): value.strip() for name, found, value in pairs if found}


def number_rows(lines: list[str], start: int, path: Path, stated_rows: str = "") -> np.ndarray:
    """The columns of numbers from line `start` on. `stated_rows` is the length that the header promises."""
    text = "\n".join(lines[start:]).partition(">>>")[0].replace(";", " ").replace(", ", " ")
    if not re.search(r"[^\s,]", text):
        raise damaged(path, "is cut short, after 0 wavelengths")
    first = text.strip().partition("\n")[0]
    parts_columns = len(first.split()) == 1 and (first.count(",") == 1 or "." in first)
    rows = text.replace(",", " " if parts_columns else ".").split("\n")
    if (values := _numbers(rows)) is None:
        top = next(row for row in rows if row.strip())
        bad = start + next(at for at, row in enumerate(rows) if row.strip() and _numbers([top, row]) is None)
        line = f"line {bad + 1} ('{lines[bad].strip()[:40]}')"
        raise damaged(path, f"{line} is not a wavelength with its values")
    if re.fullmatch(r"[0-9]{1,9}", stated_rows) and len(values) < int(stated_rows):
        raise damaged(path, f"is cut short, after {len(values)} wavelengths")
    return values.T


def _numbers(rows: list[str]) -> np.ndarray | None:
    """None unless the rows make a table of two or more columns."""
    try:
        values = np.loadtxt(rows, comments=None, ndmin=2)
    except ValueError:
        return None
    return values if values.shape[1] > 1 else None


def clock_time(text: str, formats: tuple[str, ...]) -> dt.datetime | None:
    """The instrument's local time, if it is in one of these formats."""
    for form in formats:
        try:
            time = dt.datetime.strptime(text.strip(), form)
        except ValueError:
            continue
        return time if 1980 < time.year < 2200 else None
    return None


def local_times(text: str) -> dict[str, dt.datetime]:
    """What a time in any computer's own style can mean, by the order of day and month."""
    if not (found := _CLOCK.fullmatch(text := text.strip().lower())):
        return {}
    hour, minute, second = (int(part or 0) for part in found.groups()[1:])
    if half := re.search(f"({_AFTERNOON})|{_MORNING}", text):
        hour = hour % 12 + (12 if half[1] else 0)
    clock = dt.timedelta(hours=hour, minutes=minute, seconds=second)
    times = {order: dt.datetime.combine(day, dt.time()) + clock for order, day in _readings(found[1]).items()}
    # 7/2/2021 with AM or PM is the American style. Countries that put the day first write the month as 02.
    if half and len(times) == 2 and re.match(r"\d+/\d/", text):
        times[_USUAL] = times["month first"]
    return times


def settle_times(scans: list[Scan]) -> None:
    """Give each scan its `time`. One that shows the order of day and month shows it for all."""
    shown = {order for scan in scans for order in _shown_order(scan)}
    order = _USUAL if not shown else shown.pop() if len(shown) == 1 else ""
    for scan in scans:
        if len(possible := set(scan.times.values())) == 1:
            scan.time = possible.pop()
        elif possible:
            scan.time = scan.times.get(order)
            scan.flags += [DATE_ASSUMED] * (order == _USUAL and _USUAL in scan.times)


def _shown_order(scan: Scan) -> set[str]:
    """By a date such as 15/07/2021, or by the day on which the file was saved, which most copies keep."""
    orders = set(scan.times) - {"", _USUAL}
    if len(orders) > 1:
        saved = dt.datetime.fromtimestamp(scan.path.stat().st_mtime)
        orders = {order for order in orders if abs(scan.times[order] - saved) < dt.timedelta(days=1)}
    return orders if len(orders) == 1 else set()
