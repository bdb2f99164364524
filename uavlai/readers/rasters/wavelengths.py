"""The wavelength of each band of a cube, from wherever the file or the user gives it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from uavlai.columns import band_name
from uavlai.errors import InputError
from uavlai.files import existing_file
from uavlai.readers.rasters.envi import read_header
from uavlai.readers.rasters.raster import Raster
from uavlai.readers.text import read_text

_RANGE_NM = (200.0, 15000.0)
_NUMBER = r"\d+(?:\.\d+)?(?:e[+-]?\d+)?"
_WITH_UNIT = re.compile(r"(?<![\d.,])(\d+(?:[.,]\d+)?)[ _]*(nm|nanomet|[uµμ]m|micro)", re.IGNORECASE)
_BARE = re.compile(rf"(?:x|wl|wvl|wavelength)?[ _]*({_NUMBER})", re.IGNORECASE)
_LONGEST_LIST_MB = 1


def find_wavelengths(raster: Raster, given: str | Sequence[float] | None) -> tuple[np.ndarray, str]:
    """Wavelengths in nm by stored band, without alpha, and their origin. Those that are given come first."""
    count = len(raster.bands)
    if given is not None:
        wavelengths = _in_nm(_listed(existing_file(given)) if isinstance(given, str) else given)
        if wavelengths is None:
            raise InputError(f"--wavelengths must be from {_RANGE_NM[0]:.0f} to {_RANGE_NM[1]:.0f} nm.")
        if len(wavelengths) != count:
            alpha = " and an alpha band" * (raster.alpha is not None)
            raise InputError(
                f"{raster.path}: has {count} bands{alpha}, but --wavelengths gives {len(wavelengths)}. "
                "Give one for each band, in the file's order."
            )
        origin = "given"
    else:
        origin, wavelengths = _stated(raster)
    names = [band_name(wavelength) for wavelength in wavelengths]
    if len(set(names)) < count:
        repeated = next(name for name in names if names.count(name) > 1)
        raise InputError(
            f"{raster.path}: two bands have the wavelength {repeated} nm. Mend that with --wavelengths."
        )
    return np.array(names, float), origin


def good_bands(raster: Raster) -> np.ndarray:
    """By stored band, false where the bad-band list has a 0."""
    count = len(raster.bands)
    listed = _items(raster.metadata["bbl"]) if raster.metadata.get("bbl") else _band_tags(raster, "bbl")
    try:
        good = np.array([float(item or 1) != 0 for item in listed])
    except ValueError:
        good = np.empty(0, bool)
    if len(good) not in (count, raster.count):
        raise InputError(f"{raster.path}: its bad-band list (bbl) must hold a 0 or 1 for each band. Mend it.")
    return good[:count]


def _stated(raster: Raster) -> tuple[str, np.ndarray]:
    count = len(raster.bands)
    for origin, items in _candidates(raster):
        if len(items) in (count, raster.count) and (wavelengths := _in_nm(items[:count])) is not None:
            return origin, wavelengths
    listed = len(_items(raster.metadata.get("wavelength", "")))
    cause = f"lists {listed} wavelengths that do not suit" if listed else "states no wavelengths for"
    raise InputError(
        f"{raster.path}: {cause} its {count} bands. Give them in nm, in the file's order, with "
        "--wavelengths: a text file, or a list such as 475,560,668,717,842."
    )


def _candidates(raster: Raster) -> Iterator[tuple[str, list[str]]]:
    """Lists that may be wavelengths, the most exact first."""
    units = raster.metadata.get("wavelength units", "").lower()
    if units in ("wavenumber", "ghz", "mhz", "index"):
        return
    yield "header", _items(raster.metadata.get("wavelength", ""))
    yield "band tags", _band_tags(raster, "wavelength", "centralwavelength", "centerwavelength")
    if raster.driver == "ENVI" and "band names" in raster.metadata:
        descriptions = [name.strip() for name in raster.metadata["band names"].split(",")]
    else:
        with raster.dataset() as dataset:
            descriptions = [(text or "").strip() for text in dataset.descriptions]
    named = [_WITH_UNIT.search(text) for text in descriptions]
    yield "band names", [match[1].replace(",", ".") if match else "" for match in named]
    for file in raster.files:
        if file.name.lower().endswith(".stac.json"):
            yield "STAC item", _stac(file)
    # GDAL rounds these to whole nanometres.
    yield "IMAGERY tags", _band_tags(raster, "centralwavelengthum")
    bare = [match[1] if (match := _BARE.fullmatch(text)) else "" for text in descriptions]
    # Bare numbers that count up by one, or start below the visible, are the numbers of bands.
    numbers = np.array([float(item) for item in bare if item])
    if len(numbers) > 1 and numbers.min() >= 300 and (np.diff(numbers) != 1).any():
        yield "band names", bare


def _band_tags(raster: Raster, *keys: str) -> list[str]:
    """For each band, the value of any of these keys in any of its metadata domains."""
    values = []
    with raster.dataset() as dataset:
        for band in dataset.indexes:
            tags = {
                re.sub("[_ ]", "", key.lower()): value
                for domain in (*dataset.tag_namespaces(band), None)
                for key, value in dataset.tags(band, ns=domain).items()
            }
            values.append(next((tags[key] for key in keys if key in tags), ""))
    return values


def _stac(file: Path) -> list[str]:
    try:
        bands = json.loads(file.read_bytes())["properties"]["eo:bands"]
        return [str(1000 * float(band["center_wavelength"])) for band in bands]
    except (ValueError, KeyError, TypeError):
        return []


def _items(text: str) -> list[str]:
    return re.findall(r"[^\s,{}\[\]]+", text)


def _in_nm(items: Sequence[str | float]) -> np.ndarray | None:
    """The numbers in nm. Their size tells nm from micrometres, since stated units are often wrong."""
    try:
        numbers = np.array([float(str(item).lower().removesuffix("nm")) for item in items])
    except ValueError:
        return None
    # Small whole numbers are those of the bands, and not micrometres.
    if (numbers % 1 == 0).all() and (numbers < _RANGE_NM[0]).any():
        return None
    for unit in (1, 1e3, 1e9):
        if ((numbers * unit >= _RANGE_NM[0]) & (numbers * unit <= _RANGE_NM[1])).all():
            return numbers * unit
    return None


def _listed(file: Path) -> list[str]:
    """One row or one column of numbers, or a table's column of wavelengths."""
    text = read_text(file, _LONGEST_LIST_MB)
    if file.suffix.lower() == ".hdr":
        return _items(read_header(file).get("wavelength", ""))
    # Rows hold a number; comments and titles may too, but not as a whole cell.
    cell = re.compile(rf"(^|[,;\t{{\[])\s*{_NUMBER}\s*(nm)?\s*($|[,;\t}}\]]| \d)")
    lines = [line.replace('"', "").strip() for line in text.splitlines()]
    lines = [line for line in lines if cell.search(line) and not line.startswith("#")]
    # A comma is a decimal mark if something else parts the numbers, or if each line is one number.
    one_each = len(lines) > 1 and all(re.fullmatch(r"(\d{3,}|0)(,\d+)?|[12],\d{3}", line) for line in lines)
    if "." not in "".join(lines) and (one_each or re.search(r"\d[;\t ]+\d", "\n".join(lines))):
        lines = [line.replace(",", ".") for line in lines]
    rows = [re.findall(_NUMBER, line, re.IGNORECASE) for line in lines]
    if len(rows) > 1 and len({len(row) for row in rows}) == 1:
        # Beside the wavelengths a table may have band numbers and widths; a wrapped list has neither.
        columns = [list(column) for column in zip(*rows, strict=True)]
        fitting = [column for column in columns if _in_nm(column) is not None]
        if 0 < len(fitting) < len(columns):
            return max(fitting, key=lambda column: float(column[0]))
    return [number for row in rows for number in row]
