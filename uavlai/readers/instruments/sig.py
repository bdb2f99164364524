"""Spectra Vista's `.sig` text files."""

from pathlib import Path

import numpy as np

from uavlai.methods.vegetation.reflectance import without_overlaps
from uavlai.readers.instruments.scan import Scan, damaged, header_fields, local_times, number_rows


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
    units = [unit.strip().lower() for unit in header.get("units", "").split(",")]
    scan = Scan(path, nm, None, signal=target, unit=units[-1] or "counts", splices_nm=splices)
    scan.times = local_times(header.get("time", "").split(",")[-1])
    if scan.unit == "counts":
        scan.exposure = None
    if len(set(units)) == 1 and np.ptp(white) > 0:
        scan.reflectance = percent / 100
    return scan
