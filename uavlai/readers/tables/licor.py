"""Files of LI-COR's plant canopy analysers, as a table of readings: LAI-2200, LAI-2200C and LAI-2000."""

import math
import re
from typing import Any

import pandas as pd

from uavlai.errors import InputError
from uavlai.readers.tables.dates import parse_date
from uavlai.readers.tables.ids import PLOT_NAMES
from uavlai.readers.tables.names import loose

_RESULTS = {"lai": "lai", "sel": "lai_se", "acf": "acf", "difn": "difn", "mta": "mta", "smp": "samples"}
# An LAI-2200 record has a line for each field, and begins with its name.
_START_2200 = re.compile(r"^[ \t]*LAI_FILE\t", re.IGNORECASE | re.MULTILINE)
# An LAI-2000 record begins with a line of names and a line of values: the record's number, the day (without
# a year), the time, the answers to two prompts, and the six results.
_START_2000 = re.compile(
    r"^[ \t]*FILE[ \t]+DATE[ \t]+TIME\b(.*)\bLAI\s+SEL\s+DIFN\s+MTA\s+SEM\s+SMP\s*?[\r\n]\s*(.*)",
    re.MULTILINE,
)
_VALUES_2000 = re.compile(r"(\d+)\s+(\d\d? \w+)\s+\d\d?:\d\d(?::\d\d)?(.*?)((?:\s+\S+){6})\s*")


def is_lai2200(text: str) -> bool:
    """FV2200's summary tables start with the same word, but have more than two cells in that line."""
    return bool(re.match(r"\s*LAI_FILE\t[^\t\r\n]*\t*[\r\n]", text[:1000], re.IGNORECASE))


def read_licor(text: str, where: object) -> pd.DataFrame | None:
    """One row per record, with the results that the instrument or FV2200 computed. None for any other file.

    The plot is the answer to a prompt such as PLOT, or else the record's name. Each answer is also a column.
    """
    if not (is_lai2200(text) or _START_2000.search(text[:2000])):
        return None
    text = re.sub(r"\r\n?", "\n", text)
    if is_lai2200(text):
        return pd.DataFrame(_record_2200(record.split("\n"), where) for record in _START_2200.split(text)[1:])
    return pd.DataFrame(_record_2000(prompts, line, where) for prompts, line in _START_2000.findall(text))


def _record_2200(lines: list[str], where: object) -> dict[str, Any]:
    fields: dict[str, str] = {}
    for key, _, value in (line.partition("\t") for line in lines[1:]):
        fields.setdefault(key.strip().lower(), value.strip())
    return _reading(lines[0].strip(), fields, where)


def _record_2000(prompts: str, line: str, where: object) -> dict[str, Any]:
    if not (found := _VALUES_2000.fullmatch(line)):
        raise InputError(
            f"{where}: '{line[:60]}' is not an LAI-2000's line of results. Download the file again."
        )
    number, day, answers, results = found.groups()
    given = [answer.strip() for answer in answers.split("\t")[1:3]] if "\t" in answers else answers.split()
    if len(given) != len(prompts.split()):
        raise InputError(
            f"{where}: in record {number}, '{answers.strip()}' is not one word for each prompt. "
            "Save the results as a table from FV2000."
        )
    fields = dict(zip(("lai", "sel", "difn", "mta", "sem", "smp"), results.split(), strict=True))
    for rank, (prompt, answer) in enumerate(zip(prompts.split(), given, strict=True), 1):
        fields |= {f"prompt{rank}": prompt, f"resp{rank}": answer}
    return _reading(number, fields, where) | {"date": day}


def _reading(name: str, fields: dict[str, str], where: object) -> dict[str, Any]:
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
