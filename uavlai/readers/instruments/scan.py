"""One spectrometer reading, and what the text formats share."""

import datetime as dt
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from uavlai.errors import InputError

LIMIT_MB = 5
UNSTATED = "numbers of unstated kind"
_FEWEST_BANDS = 10


@dataclass(eq=False)
class Scan:
    """`reflectance` is a fraction, and is set only if the file holds it or holds its own white reference.

    `signal` is the target's counts or radiance, which becomes comparable between scans once it is divided
    by `exposure`. `splices_nm` are the last wavelengths of all detectors but the last.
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
    rows: list[list[float]] = []
    for number, line in enumerate(lines[start:], start + 1):
        if line.lstrip().startswith(">>>"):
            break
        cells = line.replace(";", " ").replace(", ", " ").split()
        if len(cells) == 1 and (cells[0].count(",") == 1 or "." in line):
            cells = cells[0].split(",")
        if not cells:
            continue
        try:
            rows.append([float(cell.replace(",", ".")) for cell in cells])
        except ValueError:
            rows.append([])
        if not 2 <= len(rows[-1]) == len(rows[0]):
            raise damaged(path, f"line {number} ('{line.strip()[:40]}') is not a wavelength with its values")
    if not rows or (re.fullmatch(r"[0-9]{1,9}", stated_rows) and len(rows) < int(stated_rows)):
        raise damaged(path, f"is cut short, after {len(rows)} wavelengths")
    return np.array(rows).T


def clock_time(text: str, formats: tuple[str, ...]) -> dt.datetime | None:
    """The instrument's local time, if it is in one of these formats."""
    for form in formats:
        try:
            time = dt.datetime.strptime(text.strip(), form)
        except ValueError:
            continue
        return time if 1980 < time.year < 2200 else None
    return None
