"""LI-COR LAI-2200 and LAI-2200C files, from the console or saved by FV2200, as a table of readings."""

import math
import re
from typing import Any

import pandas as pd

from uavlai.errors import InputError
from uavlai.readers.tables.dates import parse_date
from uavlai.readers.tables.ids import PLOT_NAMES
from uavlai.readers.tables.names import loose

_START = re.compile(r"^[ \t]*LAI_FILE\t", re.IGNORECASE | re.MULTILINE)
_RESULTS = {"lai": "lai", "sel": "lai_se", "acf": "acf", "difn": "difn", "mta": "mta", "smp": "samples"}


def is_lai2200(text: str) -> bool:
    """FV2200's summary tables start with the same word, but have more than two cells in that line."""
    return bool(re.match(r"\s*LAI_FILE\t[^\t\r\n]*\t*[\r\n]", text[:1000], re.IGNORECASE))


def read_lai2200(text: str, where: object) -> pd.DataFrame:
    """One row per record, with the results as the instrument or FV2200 computed them.

    The plot is the answer to a prompt such as PLOT, or else the record's name. Each answer is also a column.
    """
    records = _START.split(re.sub(r"\r\n?", "\n", text))[1:]
    return pd.DataFrame([_reading(record.split("\n"), where) for record in records])


def _reading(lines: list[str], where: object) -> dict[str, Any]:
    fields: dict[str, str] = {}
    for key, _, value in (line.partition("\t") for line in lines[1:]):
        fields.setdefault(key.strip().lower(), value.strip())
    return named_reading(lines[0].strip(), fields, where)


def named_reading(name: str, fields: dict[str, str], where: object) -> dict[str, Any]:
    """A record's row, from its fields by their lower-case names."""
    where = f"{where}, record '{name[:40]}'"
    row: dict[str, Any] = {"plot_id": name, "date": parse_date(fields.get("date"), where)}
    for key, column in _RESULTS.items():
        if key in fields or key in ("lai", "smp"):
            try:
                row[column] = float(fields[key].replace(",", ".") or "nan")
            except (KeyError, ValueError):
                raise InputError(
                    f"{where}: has no readable {key.upper()} line. Copy the file again, "
                    "or recompute it in FV2200."
                ) from None
    # Without a pair of readings above and below the canopy, the console still writes a number.
    if not (row["samples"] > 0 and 0 <= row["lai"] < math.inf):
        row["lai"] = math.nan
    row["record"] = name
    for number in "12":
        prompt, answer = fields.get(f"prompt{number}", "").lower(), fields.get(f"resp{number}")
        if prompt and answer:
            if loose(prompt) in PLOT_NAMES:
                row["plot_id"] = answer
            else:
                row[f"response{number}" if prompt in row else prompt] = answer
    return row
