"""Text files from Ocean Optics' programs: OceanView, SpectraSuite, OOIBase32 and the Jaz.

Counts, percent reflectance and irradiance are all saved as the same two columns, mostly without saying which.
"""

import re
from pathlib import Path

import numpy as np

from uavlai.errors import InputError
from uavlai.methods.vegetation.reflectance import ratio
from uavlai.readers.instruments.scan import UNSTATED, Scan, clock_time, header_fields, number_rows

_TIMES = ("%a %b %d %H:%M:%S %Y", "%m-%d-%Y, %H:%M:%S")
_MS = {"sec": 1e3, "s": 1e3, "msec": 1.0, "ms": 1.0, "usec": 1e-3, "us": 1e-3}
_YES = ("yes", "true", "enabled", "sí", "si", "oui", "ja", "sim")
_FULL_SCALES = np.array([4095, 16383, 32767, 65535, 200_000])
_BRIGHTEST_PERCENT, _HIGHEST_ABSORBANCE = 150, 3


def read_ocean(path: Path, lines: list[str], start: int, values: str) -> Scan:
    """`start` is the first line after the header; `values` is what the user says the numbers are."""
    header = header_fields(lines[:start], ":")
    letters = "".join(lines[start : start + 1]).split()
    named = bool(letters) and set(letters) <= set("WDRSP")
    columns = number_rows(lines, start + named, path, _field(header, "number of pixels|mero de pixeles"))
    if len(columns) != (len(letters) if named else 2) or "pixel" in _field(header, "xaxis").lower():
        raise InputError(f"{path}: is not one column of wavelengths and one of values. Save it in that form.")
    when = re.sub(r" [A-Za-z]\S* (?=\d{4}$)", " ", _field(header, "^(date|fecha|datum|data)$"))
    scan = Scan(path, columns[0], clock_time(when, _TIMES), exposure=_integration_ms(header))
    scan.dark_corrected = _field(header, "electric(al)? dark|ctrica del obscuridad").lower().startswith(_YES)

    if named:
        parts = dict(zip(letters, columns, strict=True))
        scan.signal = _unsaturated(parts["S"], scan) if "S" in parts else None
        if scan.signal is not None and all(name in parts and parts[name].any() for name in "DR"):
            scan.reflectance = ratio(scan.signal - parts["D"], _unsaturated(parts["R"], scan) - parts["D"])
        return scan

    label = f"{lines[0]} {path.name}".lower()
    if re.search("absorbance", label):
        raise InputError(f"{path}: holds absorbance, not reflectance. Save it from the reflectance view.")
    kind = "irradiance" if "irrad" in label else _kind(scan, columns[1], header, label, values)
    if kind in ("percent", "fraction"):
        scan.reflectance = columns[1] / (100 if kind == "percent" else 1)
    elif kind == "irradiance":
        scan.signal, scan.unit, scan.exposure, scan.dark_corrected = columns[1], kind, 1.0, True
    else:
        scan.signal, scan.unit = _unsaturated(columns[1], scan), kind
    return scan


def _field(header: dict[str, str], pattern: str) -> str:
    return next((value for name, value in header.items() if re.search(pattern, name)), "")


def _integration_ms(header: dict[str, str]) -> float | None:
    for name, value in header.items():
        unit = re.search(r"\((\w+)\)$", name)
        number = re.match(r"[0-9]{1,12}([.,][0-9]*)?([eE][+-]?[0-9]{1,2})?", value)
        if "integra" in name and unit and unit[1] in _MS and number:
            return float(number[0].replace(",", ".")) * _MS[unit[1]] or None
    return None


def _kind(scan: Scan, numbers: np.ndarray, header: dict[str, str], label: str, told: str) -> str:
    """Percent only where the size of the numbers allows it and the header, the name or the noise shows it."""
    if told != "auto":
        return told
    middle = numbers[len(numbers) // 4 : -len(numbers) // 4]
    bright = np.quantile(middle, 0.9)
    if bright > _BRIGHTEST_PERCENT:
        return "counts"
    if bright > _HIGHEST_ABSORBANCE:
        has_white = _field(header, "reference spectrum present|referencia de presente")
        if has_white.lower().startswith(_YES) or re.search("reflect(ion|ance)|transmission", label):
            return "percent"
        if _has_noise_of_a_ratio(scan.nm, numbers):
            scan.flags.append("spectra_percent_inferred")
            return "percent"
    return UNSTATED


def _has_noise_of_a_ratio(nm: np.ndarray, numbers: np.ndarray) -> bool:
    """Whether the ends are much noisier than the middle, as in reflectance. Counts show the opposite."""
    noise = np.abs(np.diff(numbers, 2))
    end = max(len(noise) // 20, 1)
    at_ends = max(np.median(noise[:end]), np.median(noise[-end:]))
    # Calibrated daylight is noisy at the ends too, but shows oxygen's dip at 761 nm.
    dip, shoulder = numbers[abs(nm - 761) < 2], numbers[abs(nm - 753) < 2]
    daylight = dip.size and shoulder.size and dip.min() < 0.85 * shoulder.mean()
    return at_ends > 4 * np.median(noise[5 * end : 12 * end]) > 0 and not daylight


def _unsaturated(counts: np.ndarray, scan: Scan) -> np.ndarray:
    """The counts, with NaN where the detector was saturated."""
    top = counts == counts.max()
    if top.sum() < 3 or top.all() or not np.isclose(counts.max(), _FULL_SCALES, rtol=0.05).any():
        return counts
    scan.flags.append("spectra_saturated")
    return np.where(top, np.nan, counts)
