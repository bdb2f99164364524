"""Spectra Vista's `.sig` text files."""

from pathlib import Path

import numpy as np

from uavlai.methods.vegetation.reflectance import without_overlaps
from uavlai.readers.instruments.scan import Scan, clock_time, damaged, header_fields, number_rows

# The time is in the computer's own style. With AM or PM that is American; otherwise 3/4 could be either.
_EITHER_ORDER = ("%d/%m/%Y %H:%M:%S", "%m/%d/%Y %H:%M:%S")
_TIMES = (
    "%m/%d/%Y %I:%M:%S %p",
    "%m/%d/%y %I:%M:%S %p",
    "%d.%m.%Y %H:%M:%S",
    "%Y-%m-%d %H:%M:%S",
    "%Y/%m/%d %H:%M:%S",
)


def read_sig(path: Path, lines: list[str], data_line: int) -> Scan:
    """The columns are wavelength, white reference, target and reflectance in percent."""
    header = header_fields(lines[:data_line], "=")
    values = number_rows(lines, data_line + 1, path)
    if len(values) != 4:
        raise damaged(path, f"has {len(values)} columns, not 4")
    keep, splices = without_overlaps(values[0])
    if len(splices) > 2:
        raise damaged(path, "its wavelengths are out of order")
    nm, white, target, percent = values[:, keep]
    when = header.get("time", "").split(",")[-1]
    possible = {clock_time(when, (form,)) for form in (*_TIMES, *_EITHER_ORDER)} - {None}
    time = possible.pop() if len(possible) == 1 else None
    units = [unit.strip().lower() for unit in header.get("units", "").split(",")]
    scan = Scan(path, nm, time, signal=target, unit=units[-1] or "counts", splices_nm=splices)
    if scan.unit == "counts":
        scan.exposure = None
    if len(set(units)) == 1 and np.ptp(white) > 0:
        scan.reflectance = percent / 100
    return scan
