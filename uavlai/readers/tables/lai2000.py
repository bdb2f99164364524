"""LI-COR LAI-2000 files, as a table of readings.

Each record begins with a line of names and a line of values: the record's number, the day (without a year),
the time, the answers to two prompts, and the six results.
"""

import re
from typing import Any

import pandas as pd

from uavlai.errors import InputError
from uavlai.readers.tables.lai2200 import named_reading

_NAMES = re.compile(
    r"^[ \t]*FILE[ \t]+DATE[ \t]+TIME\b(.*)\bLAI\s+SEL\s+DIFN\s+MTA\s+SEM\s+SMP\s*?[\r\n]\s*(.*)",
    re.MULTILINE,
)
_VALUES = re.compile(r"(\d+)\s+(\d\d? \w+)\s+\d\d?:\d\d(?::\d\d)?(.*?)((?:\s+\S+){6})\s*")
_RESULTS = ("lai", "sel", "difn", "mta", "sem", "smp")


def is_lai2000(text: str) -> bool:
    return bool(_NAMES.search(text[:2000]))


def read_lai2000(text: str, where: object) -> pd.DataFrame:
    """One row per record, with the same columns as from an LAI-2200. `date` is the day as it is written."""
    return pd.DataFrame(
        [_reading(names, line, where) for names, line in _NAMES.findall(re.sub(r"\r\n?", "\n", text))]
    )


def _reading(prompts: str, line: str, where: object) -> dict[str, Any]:
    if not (found := _VALUES.fullmatch(line)):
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
    fields = dict(zip(_RESULTS, results.split(), strict=True))
    for rank, (prompt, answer) in enumerate(zip(prompts.split(), given, strict=True), 1):
        fields |= {f"prompt{rank}": prompt, f"resp{rank}": answer}
    return named_reading(number, fields, where) | {"date": day}
