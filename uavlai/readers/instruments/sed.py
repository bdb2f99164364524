"""Spectral Evolution's `.sed` text files."""

from pathlib import Path

from uavlai.errors import InputError
from uavlai.methods.vegetation.reflectance import ratio
from uavlai.readers.instruments.scan import Scan, clock_time, damaged, header_fields, number_rows

_TIMES = ("%m/%d/%Y %H:%M:%S", "%m/%d/%Y %H:%M:%S.%f", "%d.%m.%Y %H:%M:%S", "%Y-%m-%d %H:%M:%S")


def read_sed(path: Path, lines: list[str], data_line: int) -> Scan:
    """Header values come in pairs: the white reference's, then the target's."""
    header = header_fields(lines[:data_line], ":")
    heading = "".join(lines[data_line + 1 : data_line + 2]).strip().lower()
    names = [" ".join(name.split()) for name in heading.split("\t")]
    values = number_rows(lines, data_line + 2, path, header.get("channels", ""))
    if len(names) != len(values) or "wvl" not in names:
        raise damaged(path, "its column names do not fit its data")
    columns = dict(zip(names, values, strict=True))
    when = " ".join(header.get(name, "").split(",")[-1].strip() for name in ("date", "time"))
    scan = Scan(path, columns["wvl"], clock_time(when, _TIMES))

    # Raw counts are left out: only these are already divided by the integration time.
    for label, unit in (("norm. dn", "counts"), ("rad.", "radiance"), ("irrad.", "irradiance")):
        if f"{label} (target)" in columns:
            scan.signal, scan.unit = columns[f"{label} (target)"], unit
            if f"{label} (ref.)" in columns:
                scan.reflectance = ratio(scan.signal, columns[f"{label} (ref.)"])
    # The instrument's own figure comes last, since it also allows for the panel's calibration.
    for name, divisor in (("tgt./ref.", 1), ("tgt./ref. %", 100), ("reflect. %", 100), ("reflect. [1.0]", 1)):
        if name in columns:
            scan.reflectance = columns[name] / divisor
    if scan.reflectance is None and scan.signal is None:
        raise InputError(
            f"{path}: holds neither reflectance nor normalised counts. Export it with reflectance."
        )
    return scan
