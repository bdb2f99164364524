"""The cells of a workbook as text, and where the table lies among the cells of any sheet."""

import datetime as dt
import logging
import re
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from uavlai.errors import InputError
from uavlai.readers.tables.band_columns import band_columns
from uavlai.readers.tables.delimited import NUMBER, SAMPLE_ROWS
from uavlai.readers.tables.ids import id_column
from uavlai.readers.tables.names import MISSING, listed

log = logging.getLogger(__name__)

LIMIT_MB = 1000
WORKBOOKS = (".xlsx", ".xlsm", ".xls")
_SUMMARY = re.compile(
    r"(grand |overall |trial )?(totals?|sum|summe|gesamt|mean|average|avg|mittelwert|moyenne|median?|min|max"
    r"|sd|stdev|se|sem|cv|lsd)\W*",
    re.IGNORECASE,
)

Sheet = list[pa.Array]
"""Equally long columns of text, titles and header included. Empty cells are null."""


def first_rows(sheet: Sheet, count: int | None = None) -> list[list[str]]:
    """The first rows, stripped."""
    columns = [column[:count].to_pylist() for column in sheet]
    return [[(cell or "").strip() for cell in row] for row in zip(*columns, strict=True)]


def read_workbook(file: Path) -> dict[str, Sheet]:
    """The sheets of an Excel file that hold anything, by name."""
    try:
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                if sum(member.file_size for member in archive.infolist()) > LIMIT_MB * 1e6:
                    raise InputError(f"{file}: unpacks to more than {LIMIT_MB} MB. Save the table as CSV.")
        with warnings.catch_warnings(action="ignore"):  # about styles and other parts that are not read
            frames = pd.read_excel(file, sheet_name=None, header=None, dtype=object, na_filter=False)
    except InputError:
        raise
    except Exception as error:  # the Excel libraries raise anything at a damaged file
        raise InputError(
            f"{file}: cannot be opened as an Excel workbook ({error}). Save it again as .xlsx or CSV, "
            "without a password."
        ) from None
    return {
        name: [pa.array(map(_cell_text, column), pa.string()) for column in frame.to_numpy().T]
        for name, frame in frames.items()
        if frame.size
    }


def _cell_text(cell: object) -> str | None:
    if isinstance(cell, dt.datetime):
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    return None if pd.isna(cell) else str(cell) or None


def named_columns(sheet: Sheet, where: object, delimiter: str | None) -> dict[str, pa.Array]:
    """The columns below the header, without titles, units, closing notes, empty rows or empty columns."""
    rows = first_rows(sheet, SAMPLE_ROWS)
    if not any(map(any, rows)):
        raise InputError(f"{where}: is empty. Give a table with a header row and data below it.")
    start = _header_row(rows)
    header = [" ".join(re.sub(r"^'(?='*[=+\-@])", "", name).split()) for name in rows[start]]
    body = [column[start + 1 :] for column in sheet]
    keep = _data_rows(body, rows[start])
    plot = header.index(id_column(header) or header[0])

    def row(position: int) -> list[str]:
        return [(column[keep[position]].as_py() or "").strip() for column in body]

    if len(keep) > 1 and _is_units(row(0), plot):
        keep = keep[1:]
    while len(keep) > 1 and _is_footer(row(-1), plot):
        log.info("%s: the closing row '%s' is left out.", where, next(filter(None, row(-1)))[:40])
        keep = keep[:-1]
    if not len(keep):
        raise InputError(f"{where}: has no rows below the header ({listed(filter(None, header))}). Add data.")
    columns: dict[str, pa.Array] = {}
    for number, (name, cells) in enumerate(zip(header, body, strict=True), 1):
        cells = cells if len(keep) == len(cells) else cells.take(keep)
        if not name:
            filled = np.flatnonzero(_filled(cells))
            if not len(filled):
                continue
            if delimiter == "," and not any(header[number:]) and cells[filled[0]].as_py().strip().isdigit():
                raise InputError(
                    f"{where}: data row {filled[0] + 1} has more cells than the header has names. If its "
                    "numbers have decimal commas, save it with semicolons; otherwise name every column."
                )
        if not columns.setdefault(name or f"column_{number}", cells).equals(cells):
            raise InputError(f"{where}: two different columns are named '{name}'. Rename or remove one.")
    return columns


def _header_row(rows: list[list[str]]) -> int:
    """The row above the data that names the plot column, or else the first that is as wide as the data."""
    widths = [sum(map(bool, row)) for row in rows]
    used = [width for width in widths if width]
    usual = np.median(used[len(used) // 2 :])
    wide = [index for index, width in enumerate(widths) if width > usual / 2]
    names_only: list[int] = []
    for index in wide[:20]:
        cells = [cell for cell in rows[index] if cell]
        if sum(bool(NUMBER.fullmatch(cell)) for cell in cells) <= len(band_columns(dict.fromkeys(cells))):
            names_only.append(index)
        elif widths[index] >= usual and names_only:
            break
    # The corner cell is empty above the row names that R and pandas write.
    full = [index for index in wide if widths[index] + (not rows[index][0]) >= usual] or wide
    named = [index for index in names_only if id_column(cell for cell in rows[index] if cell[-1:] != ":")]
    return max(named, key=widths.__getitem__, default=full[0])


def _filled(cells: pa.Array) -> np.ndarray:
    return pc.not_equal(pc.utf8_trim_whitespace(cells), "").fill_null(False).to_numpy(zero_copy_only=False)


def _data_rows(body: Sheet, header: list[str]) -> np.ndarray:
    """The positions of the rows that are neither empty nor a repeat of the header."""
    filled, repeats = np.zeros(len(body[0]), bool), np.ones(len(body[0]), bool)
    for name, cells in zip(header, body, strict=True):
        if not filled.all():
            filled |= _filled(cells)
        if repeats.any():
            repeats &= np.asarray(pc.equal(pc.utf8_trim(cells.fill_null(""), " \ufeff"), name))
    return np.flatnonzero(filled & ~repeats)


def _is_units(cells: list[str], plot: int) -> bool:
    """A row of units has no number, and no plot's name."""
    name = cells[plot].lower()
    unnamed = name in (*MISSING, "#", "no.", "unit", "units", "text") or name[0] in "(["
    return unnamed and not any(map(NUMBER.fullmatch, cells))


def _is_footer(cells: list[str], plot: int) -> bool:
    """Whether a last row is a total, a mean or a remark, which would otherwise be read as a plot."""
    label, *others = filter(None, cells)
    if _SUMMARY.fullmatch(label) and cells[plot] in ("", label):
        return all(NUMBER.fullmatch(cell) or cell.lower() in MISSING for cell in others)
    sentence = not others and re.search(r": |\w \S+ \S+ \w", label)
    return len(cells) > 1 and bool(sentence or re.match("#[ #]|```", label))
