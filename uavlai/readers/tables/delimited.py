"""Split delimited text into columns of cells."""

import re

import numpy as np
import pyarrow as pa
from pyarrow.csv import ConvertOptions, InvalidRow, ParseOptions, ReadOptions, read_csv

from uavlai.errors import InputError

MOST_COLUMNS, MOST_CELLS = 20_000, 200_000_000
SAMPLE_ROWS = 60
NUMBER = re.compile(r"\s*[+-]?\d+([.,]\d*)?([eE][+-]?\d+)?\s*")
_QUOTED = re.compile(r'"[^"]*"')


def split_text(text: str, where: object) -> tuple[list[pa.Array], str]:
    """Equally long columns of text, with null for empty cells, and the delimiter. Empty lines are dropped."""
    if "\0" in text:
        raise InputError(f"{where}: is not a text table. Give a CSV, Excel or Parquet file.")
    lines = re.split(r"[\r\n]+", _QUOTED.sub("_", text[:1_000_000]), maxsplit=SAMPLE_ROWS)
    lines = [line.strip(" ") for line in lines[:SAMPLE_ROWS] if line.strip()]
    delimiter = _delimiter(lines)
    # Arrow sees a quotation mark only at the very start of a cell, and takes each space for a delimiter.
    if delimiter == " " or f'{delimiter} "' in text or "\n " in text:
        text = re.sub(rf'("[^"]*")|(?<![^\r\n{delimiter}]) +', r"\1", text)
    width = max((len(line.split(None if delimiter == " " else delimiter)) for line in lines), default=1)
    # Arrow reads an unclosed quotation to the end of the file, and so would swallow this last line.
    columns = _parse(f"{text}\nend{delimiter * (width - 1)}\n".encode(), delimiter, width, where)
    if columns[0][-1].as_py() != "end":
        raise _stray_quote(where)
    return [column[:-1] for column in columns], delimiter


def _delimiter(lines: list[str]) -> str:
    """The delimiter that yields the most numbers. Counting commas would be misled by decimal commas."""
    scores: dict[str, tuple[int, int]] = {}
    for delimiter in "\t;,|":
        rows = [line[:2000].split(delimiter) for line in lines if delimiter in line[:2000]]
        if len(rows) > len(lines) / 4:
            numbers = sum(bool(NUMBER.fullmatch(cell)) for row in rows for cell in row)
            scores[delimiter] = (numbers, 0 if numbers else len(rows))
    return max(scores, key=scores.__getitem__, default=" " if all(" " in line for line in lines) else ",")


def _parse(text: bytes, delimiter: str, width: int, where: object) -> list[pa.Array]:
    """Arrow wants rows of one length, so those that it rejects are padded, parsed again and put back."""
    if width > MOST_COLUMNS or width * text.count(b"\n") > MOST_CELLS:
        raise InputError(f"{where}: exceeds the limit of {MOST_COLUMNS:,} columns or {MOST_CELLS:,} cells.")
    uneven: list[InvalidRow] = []

    def set_aside(row: InvalidRow) -> str:
        uneven.append(row)
        return "skip"

    def read(text: bytes) -> pa.Table:
        as_text = {str(number): pa.string() for number in range(width)}
        return read_csv(
            pa.BufferReader(text),
            ReadOptions(use_threads=False, column_names=list(as_text), block_size=2**30),
            ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=set_aside),
            ConvertOptions(column_types=as_text, null_values=[""], strings_can_be_null=True),
        )

    table = read(text)
    if uneven:
        if (widest := max(row.actual_columns for row in uneven)) > width:
            return _parse(text, delimiter, widest, where)
        places = [row.number - 1 for row in uneven]
        padded = read(
            "".join(f"{row.text}{delimiter * (width - row.actual_columns)}\n" for row in uneven).encode()
        )
        if len(padded) != len(places):
            raise _stray_quote(where)
        even = np.delete(np.arange(len(table) + len(places)), places)
        table = pa.concat_tables([table, padded]).take(np.argsort([*even, *places]))
    return [own.chunk(0) if own.num_chunks == 1 else own.combine_chunks() for own in table.columns]


def _stray_quote(where: object) -> InputError:
    return InputError(f"{where}: has a quotation mark that is never closed. Remove it.")
