"""Write flat tables, workbooks and JSON."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from uavlai.errors import OutputError
from uavlai.files import PathLike, staged

TABLE_SUFFIXES = (".csv", ".parquet", ".xlsx")
# The size of an Excel sheet, less its header row.
_MOST_SHEET_ROWS, _MOST_SHEET_COLUMNS = 1_048_575, 16_384

# Spreadsheets run a cell that starts like this, unless it is a plain number.
_FORMULA = r"^(?![+-]?\d+(?:\.\d+)?$)(?='*[=+\-@\t\r])"


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    """Write CSV, Parquet or Excel, by the name's ending. In CSV, formula-like text gets an apostrophe."""
    if Path(path).suffix.lower() == ".xlsx":
        write_workbook({"table": frame}, path)
        return
    with staged(path) as draft:
        if Path(path).suffix.lower() == ".parquet":
            frame.to_parquet(draft, index=False)
        else:
            draft.write_bytes(csv_bytes(frame))


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """A table as CSV in UTF-8."""
    safe, stream = _as_text(frame), pa.BufferOutputStream()
    columns = [arrow_column(values) for _, values in safe.items()]
    pyarrow.csv.write_csv(pa.table(columns, names=list(map(str, safe.columns))), stream)
    return stream.getvalue().to_pybytes()


def write_workbook(sheets: Mapping[str, pd.DataFrame], path: PathLike) -> None:
    """Write an Excel workbook with a sheet for each table. Text stays text, and is never a formula."""
    from openpyxl import Workbook

    for name, frame in sheets.items():
        if len(frame) > _MOST_SHEET_ROWS or frame.shape[1] > _MOST_SHEET_COLUMNS:
            raise OutputError(
                f"{path}: sheet {name} would have {len(frame):,} rows and {frame.shape[1]:,} columns, and "
                f"Excel holds {_MOST_SHEET_ROWS:,} and {_MOST_SHEET_COLUMNS:,}. Write .csv instead."
            )
    with staged(path) as draft:
        book = Workbook(write_only=True)
        for name, frame in sheets.items():
            _fill_sheet(book.create_sheet(name), frame)
        book.save(draft)


def _fill_sheet(sheet: Any, frame: pd.DataFrame) -> None:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
    from openpyxl.utils import get_column_letter

    def cell(value: Any) -> Any:
        if isinstance(value, float):
            return value if math.isfinite(value) else None
        if isinstance(value, bytes) or getattr(value, "tzinfo", None):  # Excel has neither.
            value = str(value)
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
        text.data_type = "s"  # openpyxl would take =1+1 for a formula, and #N/A for an error.
        return text

    header = list(map(str, frame.columns))
    sheet.freeze_panes = "A2"
    for number, name in enumerate(header, 1):
        # In a column of the default width, Excel shows a date as ####.
        sheet.column_dimensions[get_column_letter(number)].width = max(len(name) + 2, 12)
    sheet.append(list(map(cell, header)))
    for row in zip(*(arrow_column(values).to_pylist() for _, values in frame.items()), strict=True):
        sheet.append(list(map(cell, row)))


def arrow_column(values: pd.Series) -> pa.Array:
    """A column in a type that every format has. Whole days become dates, which QGIS's time slider needs."""
    if values.dtype.kind == "M" and values.dt.tz is None:
        if (values.isna() | (values == values.dt.normalize())).all():
            return pa.array(values.to_numpy().astype("datetime64[D]"), from_pandas=True)
    elif values.dtype.kind == "O":
        values = values.astype(object).infer_objects()
        if pd.api.types.infer_dtype(values) not in ("date", "boolean", "bytes", "floating", "integer"):
            return pa.array(values.astype(object).map(str, na_action="ignore"), pa.string(), from_pandas=True)
    return pa.array(values, from_pandas=True)


def _as_text(frame: pd.DataFrame) -> pd.DataFrame:
    safe = frame.copy()
    for name in frame.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"]):
        safe[name] = frame[name].astype(object).replace(_FORMULA, "'", regex=True)
    return safe.set_axis(pd.Series(frame.columns, dtype=object).replace(_FORMULA, "'", regex=True), axis=1)


def json_values(data: Any) -> Any:
    """Plain JSON values from NumPy's, dates and paths. NaN becomes null, as JSON has no word for it."""
    if isinstance(data, dict):
        return {str(key): json_values(value) for key, value in data.items()}
    if isinstance(data, np.ndarray | np.generic):
        return json_values(data.tolist())
    if isinstance(data, list | tuple):
        return [json_values(value) for value in data]
    if isinstance(data, float):
        return data if math.isfinite(data) else None
    if data is None or data is pd.NaT or data is pd.NA:
        return None
    return data if isinstance(data, str | int) else str(data)


def write_json(data: Any, path: PathLike) -> None:
    """Write strict JSON."""
    with staged(path) as draft:
        draft.write_text(json.dumps(json_values(data), indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
