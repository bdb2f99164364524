"""Any table that users have, as a plain DataFrame."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa

from uavlai.errors import InputError
from uavlai.files import PathLike, existing_file, user_path
from uavlai.readers.result import is_result, read_result
from uavlai.readers.tables.cells import typed_columns
from uavlai.readers.tables.delimited import split_text
from uavlai.readers.tables.folders import gather_files
from uavlai.readers.tables.ids import ID_NAMES, as_ids, id_column
from uavlai.readers.tables.licor import read_licor
from uavlai.readers.tables.long_form import read_brapi
from uavlai.readers.tables.names import listed, loose, match_column
from uavlai.readers.tables.sheet import LIMIT_MB, WORKBOOKS, Sheet, first_rows, named_columns, read_workbook
from uavlai.readers.text import read_text
from uavlai.results.result import Result

log = logging.getLogger(__name__)

TableLike: TypeAlias = PathLike | Result | pd.DataFrame
_VECTORS = (".gpkg", ".shp", ".dbf", ".geojson", ".fgb")


def source_name(source: object, fallback: str = "The table") -> str:
    """What to call a table in a message."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else fallback


def read_table(source: TableLike, *, text: Iterable[str] = ()) -> pd.DataFrame:
    """Read CSV, Excel, Parquet, a GeoPackage, an LAI-2200 file, a result or a DataFrame. See docs/tables.md.

    Columns of IDs, and those named in `text`, are text. Dates are left as written.
    """
    text = list(text)
    if isinstance(source, Result):
        return _plain(source.flat(), text, "The result")
    if isinstance(source, pd.DataFrame):
        return _plain(source, text, "The table")
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A {type(source).__name__} is not a table. Give a path or a DataFrame.")
    path = user_path(source)
    if path.is_dir() or ("*" in path.name and not path.exists()):
        return _read_canopy_files(source)
    file = existing_file(source)
    suffix = file.suffix.lower()
    if suffix == ".parquet":
        return _plain(_read_parquet(file), text, file)
    if suffix == ".json":
        return _plain(read_brapi(file), text, file)
    if suffix in _VECTORS:
        return _plain(read_result(file).flat() if is_result(file) else _read_attributes(file), text, file)
    if suffix in WORKBOOKS:
        sheet, delimiter = _table_sheet(read_workbook(file), file), None
    else:
        content = read_text(file, LIMIT_MB)
        if (readings := read_licor(content, file)) is not None:
            return readings
        sheet, delimiter = split_text(content, file)
        del content
    columns = named_columns(sheet, file, delimiter)
    usual_mark = {None: ".", ";": ","}.get(delimiter)
    return typed_columns(columns, _text_columns(columns, text), file, usual_mark)


def _read_canopy_files(source: PathLike) -> pd.DataFrame:
    """The console writes a file per plot, so these alone may come as a folder or a pattern."""
    tables = []
    for file in gather_files(source, (".txt",)):
        if (readings := read_licor(read_text(file, LIMIT_MB), file)) is None:
            raise InputError(
                f"{file}: is not an LAI-2200 or LAI-2000 file. Move it out of {source}, or give one table."
            )
        tables.append(readings)
    return pd.concat(tables, ignore_index=True)


def _text_columns(columns: Iterable[str], text: list[str]) -> set[str]:
    names = list(columns)
    asked = {match_column(names, name) for name in text}
    return {name for name in names if name in asked or loose(name) in ID_NAMES}


def _plain(frame: pd.DataFrame, text: list[str], where: object) -> pd.DataFrame:
    table = pd.DataFrame(frame).loc[:, [str(dtype) != "geometry" for dtype in frame.dtypes]]
    levels = [name for name in table.index.names if name is not None and name not in table.columns]
    table = (table.reset_index(levels) if levels else table).reset_index(drop=True)
    table.columns = pd.Index([str(name).strip() for name in table.columns])
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()]
        raise InputError(f"{where}: has several columns named {listed(repeated)}. Rename or remove them.")
    for name in _text_columns(table.columns, text):
        table[name] = as_ids(table[name])
    return table


def _table_sheet(sheets: dict[str, Sheet], file: Path) -> Sheet:
    """The sheet that holds the table: the only one, or the only one with a column of plots."""
    if not sheets:
        raise InputError(f"{file}: is empty. Give a table with a header row and data below it.")
    tables = [name for name, sheet in sheets.items() if len(sheet) > 1] or list(sheets)
    with_plots = [name for name in tables if any(map(id_column, first_rows(sheets[name], 30)))] or tables
    if len(with_plots) > 1:
        raise InputError(
            f"{file}: has several sheets that could be the table ({listed(with_plots)}). "
            "Save the one to use, or all their rows together, as a file of its own."
        )
    if len(sheets) > 1:
        log.info("%s: reading sheet '%s'.", file, with_plots[0])
    return sheets[with_plots[0]]


def _read_parquet(file: Path) -> pd.DataFrame:
    try:
        return pd.read_parquet(file).drop(columns="geometry", errors="ignore")
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{file}: is not a Parquet file, or is damaged ({error}). Write it again.") from None


def _read_attributes(file: Path) -> pd.DataFrame:
    from uavlai.readers.vectors.layers import open_layers

    with open_layers(file) as layers:
        if len(layers) != 1:
            names = listed(layer.name for layer in layers)
            raise InputError(f"{file}: has the layers {names}. Export the one to use on its own.")
        return layers[0].read()
