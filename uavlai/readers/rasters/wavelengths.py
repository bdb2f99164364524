"""The wavelength of each band of a cube, from wherever the file or the user gives it."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from uavlai.errors import InputError
from uavlai.files import existing_file
from uavlai.readers.rasters.envi import read_header
from uavlai.readers.rasters.raster import Raster
from uavlai.readers.text import read_text

_RANGE_NM = (200.0, 15000.0)
_NUMBER = r"\d+(?:\.\d+)?(?:e[+-]?\d+)?"
_LIGHT_M_PER_S = 299_792_458
# ENVI's units, as a factor and a power: nm = factor * value ** power. Wavenumbers are per centimetre.
_UNITS = {
    r"nm|nanomet\w*": (1, 1),
    r"[uµμ]m|micro\w*": (1e3, 1),
    r"mm|millimet\w*": (1e6, 1),
    r"wavenumber\w*|cm\^?-1|1/cm": (1e7, -1),
    r"cm|centimet\w*": (1e7, 1),
    r"m|met(?:er|re)s?": (1e9, 1),
    r"å|[aå]ngstr\w*": (0.1, 1),
    r"ghz": (_LIGHT_M_PER_S, -1),
    r"mhz": (_LIGHT_M_PER_S * 1e3, -1),
}
# In a band's name, "10m" or "5cm" is the size of its pixels.
_WITH_UNIT = re.compile(
    rf"(?<![\d.,])(\d+(?:[.,]\d+)?(?:e[+-]?\d+)?)[ _]*(?![cm]?m\b)({'|'.join(_UNITS)})(?![a-z])",
    re.IGNORECASE,
)
_BARE = re.compile(rf"(?:x|wl|wvl|wavelength)?[ _]*({_NUMBER})", re.IGNORECASE)
_LONGEST_LIST_MB = 1


def given_wavelengths(given: str | Sequence[float]) -> np.ndarray:
    """The user's list, or the file that holds it, in nm."""
    wavelengths = _in_nm(*_listed(existing_file(given))) if isinstance(given, str) else _in_nm(given)
    if wavelengths is None:
        raise InputError(f"--wavelengths must be from {_RANGE_NM[0]:.0f} to {_RANGE_NM[1]:.0f} nm.")
    return wavelengths


def good_bands(raster: Raster) -> np.ndarray:
    """By stored band, false where the bad-band list has a 0."""
    count = len(raster.bands)
    listed = _items(raster.metadata["bbl"]) if raster.metadata.get("bbl") else _band_tags(raster)("bbl")
    try:
        good = np.array([float(item or 1) != 0 for item in listed])
    except ValueError:
        good = np.empty(0, bool)
    if len(good) not in (count, raster.count):
        raise InputError(f"{raster.path}: its bad-band list (bbl) must hold a 0 or 1 for each band. Mend it.")
    return good[:count]


def stated_wavelengths(raster: Raster) -> tuple[str, np.ndarray] | None:
    """Where the file states its wavelengths, and those in nm by stored band, without alpha."""
    count = len(raster.bands)
    for origin, items, unit in _candidates(raster):
        if len(items) in (count, raster.count) and (wavelengths := _in_nm(items[:count], unit)) is not None:
            return origin, wavelengths
    return None


def no_wavelengths(raster: Raster) -> InputError:
    """The error for a file whose bands nothing identifies."""
    count, listed = len(raster.bands), len(_items(raster.metadata.get("wavelength", "")))
    cause = f"lists {listed} wavelengths that do not suit" if listed else "states no wavelengths or names for"
    remedy = (
        "Give --wavelengths in nm, as a list or a text file, in the order of the file's own bands, which "
        "differs between programs. If they are in rising order, --camera will do."
        if count > 1
        else "Give all the bands' files, with names that end in the band, such as _red and _nir; or give "
        "--wavelengths. A map of an index or of temperature goes to --raster NAME=FILE."
    )
    return InputError(f"{raster.path}: {cause} its {count} band{'s' * (count > 1)}. {remedy}")


def band_descriptions(raster: Raster) -> list[str]:
    """The name of each stored band, or an empty text."""
    names = raster.metadata.get("band names", "").split(",")
    from_header = raster.driver == "ENVI" and len(names) == raster.count
    return [name.strip() for name in names] if from_header else raster.descriptions


def _candidates(raster: Raster) -> Iterator[tuple[str, list[str], str]]:
    """Lists that may be wavelengths, the most exact first, each with its origin and stated unit."""
    unit = raster.metadata.get("wavelength units", "")
    if unit.lower() == "index":
        return
    yield "header", _items(raster.metadata.get("wavelength", "")), unit
    tags = _band_tags(raster)
    tagged = tags("wavelength", "centralwavelength", "centerwavelength")
    yield "band tags", tagged, tags("wavelengthunits", "wavelengthunit")[0] or unit
    descriptions = band_descriptions(raster)
    named = [_WITH_UNIT.search(text) for text in descriptions]
    values = [match[1].replace(",", ".") if match else "" for match in named]
    yield "band names", values, named[0][2] if named[0] else ""
    for file in raster.files:
        if file.name.lower().endswith(".stac.json"):
            yield "STAC item", _stac(file), "nm"
    # GDAL rounds these to whole nanometres.
    yield "IMAGERY tags", tags("centralwavelengthum"), "um"
    bare = [match[1] if (match := _BARE.fullmatch(text)) else "" for text in descriptions]
    # Bare numbers that count up by one, or start below the visible, are the numbers of bands.
    numbers = np.array([float(item) for item in bare if item])
    if len(numbers) > 1 and numbers.min() >= 300 and (np.diff(numbers) != 1).any():
        yield "band names", bare, unit


def _band_tags(raster: Raster) -> Callable[..., list[str]]:
    """A look-up that gives, for each band, the value of any of some keys in any of its metadata domains."""
    with raster.dataset() as dataset:
        bands = [
            {
                key.lower().replace("_", "").replace(" ", ""): value
                for domain in (*dataset.tag_namespaces(band), None)
                for key, value in dataset.tags(band, ns=domain).items()
            }
            for band in dataset.indexes
        ]
    return lambda *keys: [next((tags[key] for key in keys if key in tags), "") for tags in bands]


def _stac(file: Path) -> list[str]:
    try:
        bands = json.loads(file.read_bytes())["properties"]["eo:bands"]
        return [str(1000 * float(band["center_wavelength"])) for band in bands]
    except (ValueError, KeyError, TypeError):
        return []


def _items(text: str) -> list[str]:
    return re.findall(r"[^\s,{}\[\]]+", text)


def _in_nm(items: Sequence[str | float], unit: str = "") -> np.ndarray | None:
    """The numbers in nm, by their stated unit. If that is missing or gives no light, their size tells it."""
    try:
        numbers = np.array([float(str(item).lower().removesuffix("nm")) for item in items])
    except ValueError:
        return None
    # Small whole numbers are those of the bands, and not micrometres.
    if (numbers % 1 == 0).all() and (numbers < _RANGE_NM[0]).any():
        return None
    stated = [rule for name, rule in _UNITS.items() if re.fullmatch(name, unit.strip(), re.IGNORECASE)]
    for factor, power in (*stated, (1, 1), (1e3, 1), (1e9, 1)) if numbers.all() else ():
        nm = factor * numbers**power
        if ((nm >= _RANGE_NM[0]) & (nm <= _RANGE_NM[1])).all():
            return nm
    return None


def _listed(file: Path) -> tuple[list[str], str]:
    """One row or one column of numbers, or a table's column of wavelengths; and an ENVI header's unit."""
    text = read_text(file, _LONGEST_LIST_MB)
    if file.suffix.lower() == ".hdr":
        header = read_header(file)
        return _items(header.get("wavelength", "")), header.get("wavelength units", "")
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
            return max(fitting, key=lambda column: float(column[0])), ""
    return [number for row in rows for number in row], ""
