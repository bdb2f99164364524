"""Point clouds as PLY or as XYZ text. Neither states an extent, and a CRS only by a .prj beside it."""

import os
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from uavlai.errors import InputError
from uavlai.readers.height_units import METRES
from uavlai.readers.tables.names import without_unit

TEXT_SUFFIXES = (".xyz", ".txt", ".csv", ".pts", ".asc")
Columns = dict[str, np.ndarray]
"""x, y and z, and any of intensity, classification, gps_time, return_number and return_count."""

# The names of these columns, without case or punctuation. CloudCompare puts "scalar" in front.
_NAMES = {
    **{"x": "x", "easting": "x", "east": "x", "longitude": "x", "lon": "x"},
    **{"y": "y", "northing": "y", "north": "y", "latitude": "y", "lat": "y"},
    **{"z": "z", "elevation": "z", "altitude": "z", "height": "z"},
    **{"intensity": "intensity", "classification": "classification", "gpstime": "gps_time"},
    **{"returnnumber": "return_number", "numberofreturns": "return_count"},
}
_PLY_TYPES = {
    **{"char": "i1", "short": "i2", "int": "i4", "float": "f4"},
    **{"uchar": "u1", "ushort": "u2", "uint": "u4"},
}
_MOST_HEADER_LINES = 200


def plain_format(path: Path) -> str | None:
    """`PLY` or `XYZ`, or None for what should be LAS."""
    with path.open("rb") as file:
        start = file.read(4)
    if start[:3] == b"ply":
        return "PLY"
    return "XYZ" if path.suffix.lower() in TEXT_SUFFIXES and start != b"LASF" else None


def is_cloud(path: Path) -> bool:
    """Whether a file that may be a raster or a cloud is a cloud, by its name. An .asc is taken for a grid."""
    return path.suffix.lower() in {".las", ".laz", ".ply", *TEXT_SUFFIXES} - {".asc"}


def read_plain(
    path: Path, chunk_points: int, left_out: Callable[[int], object] = lambda rows: None
) -> Iterator[Columns]:
    """The points that have a position, a chunk at a time. `left_out` is told how many others each had."""
    kind, ends_whole = plain_format(path), True
    try:
        with path.open("rb") as file:
            for chunk in (_ply if kind == "PLY" else _xyz)(file, chunk_points):
                placed = np.isfinite(chunk["x"]) & np.isfinite(chunk["y"]) & np.isfinite(chunk["z"])
                ends_whole = placed[-1]
                left_out(int((~placed).sum()))
                if placed.any():
                    yield chunk if placed.all() else {name: values[placed] for name, values in chunk.items()}
            file.seek(-1, os.SEEK_END)
            if kind == "XYZ" and not ends_whole and file.read() not in b"\r\n":
                raise ValueError("it is truncated in the middle of a line")
    except (ValueError, TypeError, LookupError) as error:
        raise InputError(
            f"{path}: cannot be read as {kind} points ({error}). Export it again as LAS."
        ) from None


def _positions(names: list[str]) -> dict[str, int]:
    """Where each column that we use lies. Of two with one meaning, the first counts."""
    known = [_NAMES.get(without_unit(name.strip()).removeprefix("scalar")) for name in names]
    return {name: known.index(name) for name in known if name}


def _ply(file: IO[bytes], chunk_points: int) -> Iterator[Columns]:
    form, elements = "", list[tuple[str, int, list[list[str]]]]()
    for _ in range(_MOST_HEADER_LINES):
        key, *words = file.readline(1000).decode("latin-1").split() or [""]
        if key == "format":
            form = words[0]
        elif key == "element":
            elements.append((words[0], int(words[1]), []))
        elif key == "property":
            elements[-1][2].append(words)
        elif key == "end_header":
            break
    name, count, properties = elements[0]
    columns = _positions([words[-1] for words in properties])
    if key != "end_header" or name != "vertex" or not {"x", "y", "z"} <= set(columns):
        raise ValueError("it does not begin with vertices that have x, y and z")
    if form == "ascii":
        chunks = _text(file, columns, chunk_points, sep=r"\s+", nrows=count)
    else:
        order: Any = {"binary_little_endian": "<", "binary_big_endian": ">"}[form]
        record = np.dtype(
            [("", np.dtype(_PLY_TYPES.get(kind, kind)).newbyteorder(order)) for kind, _ in properties]
        )
        sizes = (min(chunk_points, count - start) for start in range(0, count, chunk_points))
        blocks = (np.fromfile(file, record, size) for size in sizes)
        chunks = ({name: block[f"f{at}"] for name, at in columns.items()} for block in blocks)
    read = 0
    for chunk in chunks:
        if not len(chunk["x"]):
            break
        read += len(chunk["x"])
        yield chunk
    if read < count:
        raise ValueError(f"it is truncated, after {read:,} of its {count:,} points")


def _xyz(file: IO[bytes], chunk_points: int) -> Iterator[Columns]:
    """By the names in the line above the numbers, or else from the first three columns."""
    names, layout = _xyz_layout(file)
    columns = _positions(names)
    columns = columns if {"x", "y", "z"} <= set(columns) else {"x": 0, "y": 1, "z": 2}
    file.seek(0)
    return _text(file, columns, chunk_points, **layout)


def xyz_height_unit_m(path: Path) -> float | None:
    """Metres in the unit that a text file's heading gives its heights, as in `Z (ft)`."""
    with path.open("rb") as file:
        names = _xyz_layout(file)[0]
    at = _positions(names).get("z")
    unit = at is not None and re.search(r"[(\[](.*)[)\]]", names[at])
    return METRES.get(unit[1].strip().lower()) if unit else None


def _xyz_layout(file: IO[bytes]) -> tuple[list[str], dict[str, Any]]:
    """The cells of the line above the numbers, and how pandas is to read those."""
    above = ""
    for number, line in enumerate(islice(file, _MOST_HEADER_LINES)):
        text = line.decode("utf-8-sig", "replace").strip().replace('"', "")
        # Between commas and spaces, "1,5 2,5" has decimal commas and "1.5, 2.5" has not.
        by_commas = "," in text and ("." in text or not re.search(r"\d\s+[-\d]", text))
        mark = ";" if ";" in text else "," if by_commas else None
        cells = text.split(mark)
        numbers = sum(
            bool(re.fullmatch(r"\s*[-+]?[\d.,]+(e[-+]?\d+)?\s*", cell, re.IGNORECASE)) for cell in cells
        )
        # Where spaces part the columns, a unit in brackets still belongs to the name before it.
        names = re.sub(r"\s+(?=[(\[])", "", above.lstrip("#/ ")).split(mark)
        # Below a heading, even a row that lacks a coordinate is data.
        if numbers >= (2 if {"x", "y", "z"} <= set(_positions(names)) else 3) and text[0] != "#":
            decimal = "," if mark != "," and "," in text else "."
            return names, {"sep": mark or r"\s+", "decimal": decimal, "skiprows": number}
        above = text or above
    raise ValueError("no line holds x, y and z")


def _text(file: IO[bytes], columns: dict[str, int], chunk_points: int, **layout: Any) -> Iterator[Columns]:
    options = {"header": None, "dtype": float, "comment": "#", "encoding_errors": "replace", **layout}
    with pd.read_csv(file, usecols=list(columns.values()), chunksize=chunk_points, **options) as tables:
        for table in tables:
            yield {name: table[at].to_numpy() for name, at in columns.items()}
