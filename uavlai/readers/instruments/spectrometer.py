"""Read a spectrometer file of any supported make, told apart by its content."""

import re
from pathlib import Path

import numpy as np

from uavlai.errors import InputError
from uavlai.files import existing_file
from uavlai.readers.instruments.asd import SIGNATURES, read_asd
from uavlai.readers.instruments.ocean import read_ocean
from uavlai.readers.instruments.scan import LIMIT_MB, Scan, damaged
from uavlai.readers.instruments.sed import read_sed
from uavlai.readers.instruments.sig import read_sig
from uavlai.readers.tables.licor import is_lai2200
from uavlai.readers.text import read_text

SUFFIXES = (".asd", ".sed", ".sig", ".txt", ".jaz", ".transmission", ".reflection", ".scope")


def read_scan(path: Path, values: str = "auto") -> Scan:
    """One file's spectrum. `values` says what Ocean Optics' numbers are: counts, percent or fraction."""
    with existing_file(path).open("rb") as file:
        data = file.read(LIMIT_MB * 10**6)
    is_asd = data[:3] in SIGNATURES and b"\0" in data[:484]
    with np.errstate(all="ignore"):
        scan = read_asd(path, data) if is_asd else _read_text_scan(path, values)
    if not (np.diff(scan.nm) > 0).all():
        raise damaged(path, "its wavelengths are out of order")
    return scan


def _read_text_scan(path: Path, values: str) -> Scan:
    text = read_text(path, LIMIT_MB)
    if is_lai2200(text):
        raise InputError(
            f"{path}: is an LAI-2200 file, not a spectrum. Give it to train or bands as --truth."
        )
    lines = re.split(r"\r\n|\r|\n", text)
    for number, line in enumerate(line.strip().lower() for line in lines[:200]):
        if line == "data:":
            return read_sed(path, lines, number)
        if line.replace(" ", "") == "data=":
            return read_sig(path, lines, number)
        if line.startswith(">>>"):
            return read_ocean(path, lines, number + 1, values)
    if re.fullmatch(r"\s*[0-9][0-9.,eE+]*[\s,;]+[-0-9][-0-9.,eE+]*\s*", lines[0][:80]):
        return read_ocean(path, lines, 0, values)
    raise InputError(
        f"{path}: is not a spectrometer file that uavlai knows, or is cut short. "
        "Give OceanView or SpectraSuite text, .sed, .sig or .asd files."
    )
