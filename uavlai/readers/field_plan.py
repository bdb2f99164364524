"""A trial's plan: the field map, the field book and the surveyed corners."""

import os
import re
import string
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

from uavlai.errors import InputError
from uavlai.files import PathLike, existing_file
from uavlai.readers.plots import MOST_PLOTS
from uavlai.readers.tables.cells import numbers
from uavlai.readers.tables.delimited import split_text
from uavlai.readers.tables.ids import as_ids, id_column
from uavlai.readers.tables.names import MISSING, find_column, listed, loose, without_unit
from uavlai.readers.tables.sheet import WORKBOOKS, first_rows, read_workbook
from uavlai.readers.tables.table import TableLike, read_table, source_name
from uavlai.readers.text import read_text
from uavlai.readers.vectors.layers import SUFFIXES, open_layers

_NOT_PLOTS = ("border", "b", "fill", "filler", "guard", "buffer", "x", "empty", "0")
_LABEL = re.compile(r"(v|x|col|column|row|range|pass)[ _.]?\d+", re.IGNORECASE)
_POSITIONS = [("range", across) for across in ("row", "column", "col", "pass")]
_POSITIONS += [("row", "column"), ("row", "col")]
_AXES = [("x", "y"), ("easting", "northing"), ("longitude", "latitude"), ("lon", "lat"), ("long", "lat")]


def read_field_map(source: Any) -> np.ndarray:
    """Plot IDs as they lie in the field, the bottom line first; None where there is no plot."""
    where = source_name(source, "The field map")
    rows = _map_rows(existing_file(source)) if isinstance(source, str | os.PathLike) else source
    cells = _trimmed(pd.DataFrame(rows).apply(as_ids).fillna("").to_numpy(object), where)
    cells = _trimmed(_without_labels(cells, where), where)
    if not ((cells != "").any(axis=0).all() and (cells != "").any(axis=1).all()):
        raise InputError(
            f"{where}: has a wholly empty line or column between its plots. Delete it if it only marks an "
            "alley, or fill it with x if it takes the room of plots."
        )
    if not any(re.search(r"\.\d*[1-9]", cell) for cell in cells.ravel()):
        cells = np.frompyfunc(lambda cell: re.sub(r"^(\d+)\.0+$", r"\1", cell), 1, 1)(cells)
    names, counts = np.unique(cells.astype(str), return_counts=True)
    empty = [name for name in names if name.lower() in MISSING]
    empty += [name for name in names[counts > 1] if name.lower() in _NOT_PLOTS]
    if repeated := [name for name in names[counts > 1] if name not in empty]:
        raise InputError(
            f"{where}: repeats {listed(repeated)}. A field map holds each plot's ID once, laid out as in the "
            "field; a list with one plot per line goes to --book."
        )
    if len(empty) == len(names):
        raise InputError(f"{where}: holds no plot. Give a sheet of plot IDs, laid out as in the field.")
    return np.where(np.isin(cells.astype(str), empty), np.array(None), cells)[::-1]


def _map_rows(file: Path) -> list[list[str]]:
    if file.suffix.lower() not in WORKBOOKS:
        return first_rows(split_text(read_text(file, 20), file)[0])
    sheets = read_workbook(file)
    maps = [name for name in sheets if re.search("map|layout|plan", name.lower())] or list(sheets)
    if len(maps) != 1:
        raise InputError(f"{file}: has the sheets {listed(sheets)}. Name the field map's sheet 'map'.")
    return first_rows(sheets[maps[0]])


def _trimmed(cells: np.ndarray, where: str) -> np.ndarray:
    """Without empty margins, or lines of a few words above and below."""
    filled = cells != ""
    for line, row in zip(filled, cells, strict=True):
        if 0 < 2 * line.sum() < filled.sum(axis=1).max() and re.search(" |^sep=|^```", row[line][0]):
            line[:] = False
    lines, columns = np.nonzero(filled)
    if not len(lines):
        raise InputError(f"{where}: holds no plot. Give a sheet of plot IDs, laid out as in the field.")
    return np.where(filled, cells, "")[lines.min() : lines.max() + 1, columns.min() : columns.max() + 1]


def _without_labels(cells: np.ndarray, where: str) -> np.ndarray:
    """Without a header and a first column that only count the rows and ranges."""
    if min(cells.shape) < 2:
        return cells

    def named(edge: np.ndarray, rest: np.ndarray) -> bool:
        return all(map(_LABEL.fullmatch, edge)) and not any(map(_LABEL.fullmatch, rest.ravel()))

    def counting(edge: np.ndarray) -> bool:
        runs = [[str(number + first) for number in range(len(edge))] for first in (0, 1)]
        runs.append(list(string.ascii_uppercase[: len(edge)]))
        return list(edge) in runs or list(edge[::-1]) in runs

    top, left, rest = cells[0, 1:], cells[1:, 0], cells[1:, 1:]
    corner = not any(map(str.isdigit, cells[0, 0]))
    header = named(top, rest) or (corner and counting(top) and (counting(left) or named(left, rest)))
    margin = named(left, rest) or (corner and header and counting(left))
    for name, side in () if header or margin else (("line", cells), ("column", cells.T)):
        # If 1, 2, 3 are plots, the map also holds higher numbers near them, such as 4 or 11.
        after = string.ascii_uppercase if side[0, 0].isalpha() else range(len(side[0]) + 1, len(side[0]) + 90)
        if counting(side[0]) and set(map(str, after)).isdisjoint(side[1:].ravel()):
            raise InputError(
                f"{where}: its first {name} ({listed(side[0], 4)}) could be plots or headings. Delete it if "
                "it is headings. If it is plots, put a line Row 1, Row 2, ... above the map."
            )
    return cells[int(header) :, int(margin) :]


def read_field_book(source: TableLike, id: str | None) -> pd.DataFrame:
    """The book's other columns, indexed by plot ID."""
    where = source_name(source, "The field book")
    book = read_table(source, text=[id] if id else [])
    column = find_column(book.columns, id, where) if id else id_column(book.columns)
    if column is None:
        raise InputError(
            f"{where}: has no column of plot IDs among {listed(book.columns)}. Name it with --id."
        )
    book = book.set_index(as_ids(book[column]).rename(None)).drop(columns=column)
    book = book[book.index.notna()]
    if book.index.has_duplicates:
        repeated = listed(book.index[book.index.duplicated()].unique())
        raise InputError(
            f"{where}: column '{column}' repeats {repeated}. Keep one row per plot, or use --id."
        )
    return book


def position_columns(book: pd.DataFrame) -> list[str]:
    """The book's columns that count up the map and across it, if it has both."""
    names = {loose(name): name for name in book.columns}
    return next(([names[up], names[across]] for up, across in _POSITIONS if {up, across} <= set(names)), [])


def book_positions(book: pd.DataFrame, where: str) -> tuple[np.ndarray, list[str]] | None:
    """Plot IDs as (ranges, rows) from the starting corner, and the two columns that place them, if any."""
    used = position_columns(book)
    if not used or book.empty:
        return None
    places = np.array([numbers(book, name, where) for name in used])
    if not (places == np.round(places)).all():
        raise InputError(f"{where}: {listed(used)} must be whole numbers in every row. Fill them in.")
    places -= places.min(axis=1, keepdims=True)
    if np.prod(places.max(axis=1) + 1) > MOST_PLOTS:
        raise InputError(f"{where}: {listed(used)} span more than {MOST_PLOTS:,} plots. Check them.")
    if (shared := pd.DataFrame(places.T).duplicated(keep=False).to_numpy()).any():
        raise InputError(
            f"{where}: the plots {listed(book.index[shared])} share their {' and '.join(used)} with others. "
            "Give one trial at a time, or a --map."
        )
    cells = np.full(places.max(axis=1).astype(int) + 1, None, object)
    cells[tuple(places.astype(int))] = book.index
    return cells, used


def read_corners(source: PathLike) -> tuple[np.ndarray, Any]:
    """Coordinates and their CRS, if stated, from points, a four-sided polygon or a table of x and y."""
    file = existing_file(source)
    if file.suffix.lower() in (".csv", ".txt", ".tsv", *WORKBOOKS):
        table = read_table(file)
        names = {without_unit(name): name for name in table.columns}
        for axes in _AXES:
            if set(axes) <= set(names):
                return np.column_stack([numbers(table, names[axis], file) for axis in axes]), None
        raise InputError(
            f"{file}: needs the columns x and y, or lon and lat, but has {listed(table.columns)}."
        )
    if file.suffix.lower() not in SUFFIXES:
        raise InputError(f"{file}: is not a file of corners. Give a table, or one of: {' '.join(SUFFIXES)}.")
    with open_layers(file, 100) as layers:
        if (first := next((layer for layer in layers if layer.kind), None)) is None:
            raise InputError(f"{file}: holds neither points nor a polygon. Export it again.")
        shapes = first.read().geometry
    return np.unique(shapely.get_coordinates(shapes.to_numpy()), axis=0), shapes.crs
