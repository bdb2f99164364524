"""Turn columns of text into numbers: decimal commas, thousands marks and words for "missing"."""

import logging
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from uavlai.errors import InputError
from uavlai.missing_codes import FILL_VALUES
from uavlai.readers.tables.names import MISSING

log = logging.getLogger(__name__)

_FORMS = {
    ".": r"^[+-]?((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+)(e[+-]?\d+)?$",
    ",": r"^[+-]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)(e[+-]?\d+)?$",
}
_CODE = r"^(0\d+|\d{16,})$"  # 007, or a barcode that a float would round
_MISSING = pa.array(MISSING)
_NO_TEXT = pa.scalar(None, pa.string())


def typed_columns(
    columns: dict[str, pa.Array], keep_text: Collection[str], where: object, usual_mark: str | None
) -> pd.DataFrame:
    """A table of numbers where a column holds only numbers, and of text elsewhere.

    The decimal mark of 1,234 or 1.234 comes from the rest of its column, else from the other columns, else
    it is `usual_mark`. A usual point means that points are always decimal, as in a workbook's numbers.
    """
    values = {name: _plain_numbers(cells) for name, cells in columns.items() if name not in keep_text}
    tidied = {name: _tidy(columns[name]) for name, numbers in values.items() if numbers is None}
    if any(_matches(cells, ",").any() for cells in tidied.values()):
        tidied |= {name: columns[name] for name in values if name not in tidied}
    fits = {name: _fits(cells) for name, cells in tidied.items() if _fits(cells[:20]).any(axis=0).all()}
    fits = {name: fit for name, fit in fits.items() if fit.any(axis=0).all()}
    seen = {mark for fit in fits.values() for mark in _proven(fit)}
    for name, fit in fits.items():
        values[name] = _read(tidied[name], fit, seen, usual_mark, f"{where}, column '{name}'")
    return pd.DataFrame({name: _column(cells, values.get(name)) for name, cells in columns.items()})


def numbers(table: pd.DataFrame, column: str, where: object) -> np.ndarray:
    """A column that must hold numbers, with NaN where one is missing."""
    series = table[column]
    if pd.api.types.is_numeric_dtype(series):
        values = series.to_numpy(float, na_value=np.nan, copy=True)
    else:
        cells = _tidy(pa.array([None if pd.isna(cell) else str(cell) for cell in series], pa.string()))
        fit = _fits(cells)
        if not fit.any(axis=0).all():
            row = fit.any(axis=0).argmin()
            raise InputError(
                f"{where}: column '{column}' holds '{str(series.iloc[row])[:40]}' in data row {row + 1}, "
                "which is not a number like the others. Correct it, or leave the cell empty."
            )
        values = _read(cells, fit, set(), None, f"{where}, column '{column}'").copy()
    filled = np.isin(values, FILL_VALUES)
    if filled.any() and not (values[~filled] < 0).any():
        log.warning("%s: %g in column '%s' is taken to mean no value.", where, values[filled][0], column)
        values[filled] = np.nan
    values[np.isinf(values)] = np.nan
    return values


def _matches(cells: pa.Array, pattern: str, if_null: bool = False) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, pattern, ignore_case=True).fill_null(if_null))


def _plain_numbers(cells: pa.Array) -> np.ndarray | None:
    try:
        # Arrow is slow to fail on a long column.
        pc.cast(cells[:20], pa.float64())
        return pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _tidy(cells: pa.Array) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells)
    if _matches(cells, "[^0-9.,-]").any():
        cells = pc.replace_substring_regex(pc.utf8_lower(cells), r"^['\x{200b}]|\x{200b}", "")
        cells = pc.replace_substring_regex(cells, r"^[\x{2212}\x{2013}]", "-")
        cells = pc.replace_substring_regex(cells, r"(\d)\pZ?%$", r"\1")
        grouped = pc.match_substring_regex(cells, r"^[+-]?\d{1,3}([\pZ'\x{2019}]\d{3})+([.,]\d+)?$")
        cells = pc.if_else(grouped, pc.replace_substring_regex(cells, r"[\pZ'\x{2019}]", ""), cells)
    return pc.if_else(pc.is_in(cells, _MISSING), _NO_TEXT, cells)


def _fits(cells: pa.Array) -> np.ndarray:
    """Two rows: which cells are numbers with a decimal point, and which with a decimal comma."""
    return np.array([_matches(cells, form, if_null=True) for form in _FORMS.values()])


def _proven(fit: np.ndarray) -> set[str]:
    """The decimal marks without which some cell would not be a number."""
    return {mark for mark, other_fits in zip(_FORMS, fit[::-1], strict=True) if not other_fits.all()}


def _read(cells: pa.Array, fit: np.ndarray, seen: set[str], usual_mark: str | None, where: str) -> np.ndarray:
    """Each cell by the decimal mark that fits it. `seen` are the marks that the whole table proves."""
    point, proven = fit[0].copy(), _proven(fit)
    either = {mark: rows for mark in _FORMS if (rows := fit.all(axis=0) & _matches(cells, f"[{mark}]")).any()}
    one_style = len(proven or either) < 2
    for mark, doubtful in either.items():
        thousands = _matches(cells, f"[{mark}].*[.,]").any() if proven else seen == {"."} and not usual_mark
        if mark == usual_mark == "." or (one_style and mark in (proven or seen or (".", usual_mark))):
            point[doubtful] = mark == "."
        elif one_style and thousands:
            point[doubtful] = mark == ","
        else:
            raise InputError(
                f"{where}: '{cells[doubtful.argmax()]}' is ambiguous, since its mark could be for decimals "
                "or thousands. Save the table without thousands separators and with one kind of decimal mark."
            )
    with_comma = pc.replace_substring(pc.replace_substring(cells, ".", ""), ",", ".")
    plain = pc.if_else(point, pc.replace_substring(cells, ",", ""), with_comma)
    return pc.cast(plain, pa.float64()).to_numpy(zero_copy_only=False)


def _column(cells: pa.Array, values: np.ndarray | None) -> np.ndarray | pd.Series:
    if values is not None:
        whole = values == np.floor(values)
        if not (whole | np.isnan(values)).all():
            return values
        if not _matches(cells, _CODE).any():
            written_whole = whole.all() and not _matches(cells, "[.,a-z]").any()
            return values.astype(np.int64) if written_whole else values
    # Our CSV files put an apostrophe before text that a spreadsheet would run as a formula.
    text = pc.replace_substring_regex(pc.utf8_trim_whitespace(cells), r"^'('*[=+\-@\t\r])", r"\1")
    return pc.if_else(pc.equal(text, ""), _NO_TEXT, text).to_pandas()
