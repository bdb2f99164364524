"""Ground truth with a row per plot and trait, as Field Book and BrAPI servers export it."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from uavlai.errors import InputError
from uavlai.readers.tables.ids import as_ids
from uavlai.readers.tables.names import listed, loose, match_column

log = logging.getLogger(__name__)

_TRAIT_NAMES = (
    "trait",
    "traitname",
    "observationvariablename",
    "variable",
    "variablename",
    "observationvariabledbid",
)
_VALUE_NAMES = ("value", "observationvalue", "traitvalue")
_COORDINATES = r"\s*-?\d+[.,]\d+\s*[;,]\s*-?\d+[.,]\d+.*"


def with_trait_columns(table: pd.DataFrame, targets: Sequence[str] | None, where: str) -> pd.DataFrame:
    """Of a table with the columns trait and value, the targets' rows, with a column for each target.

    With `targets` None, every trait is one. Any other table comes back as it is.
    """
    names = {loose(name): name for name in table.columns}
    trait, value = (
        next((names[n] for n in known if n in names), None) for known in (_TRAIT_NAMES, _VALUE_NAMES)
    )
    if trait is None or value is None:
        return table
    traits = as_ids(table[trait])
    known = traits.dropna().unique().tolist()
    columns = {}
    for target in known if targets is None else targets:
        # People type the same trait as LAI and lai.
        spellings = [name for name in known if match_column([name], target)]
        if len({loose(name) for name in spellings}) > 1:
            spellings = [name for name in spellings if loose(name) == loose(target)]
        if spellings:
            columns[spellings[0].partition("|")[0]] = traits.isin(spellings)
        elif (other := match_column(table.columns, target)) is None or (other == value and len(known) > 1):
            raise InputError(
                f"{where}: has a row per plot and trait, and '{target}' is not one trait. "
                f"Give one of these as the target: {listed(known, 20)}."
            )
    if not columns:
        return table
    # Field Book's `location` is where the phone was, which differs for each reading, and not the site.
    places = {name: table[name].dropna().astype(str) for name in table if loose(name) == "location"}
    phone = [name for name, cells in places.items() if cells.str.fullmatch(_COORDINATES).all()]
    wide = table.drop(columns=[trait, value, *phone])
    wide = wide.assign(**{name: table[value].where(rows) for name, rows in columns.items()})
    return wide[pd.DataFrame(columns).any(axis=1)].reset_index(drop=True)


def read_brapi(file: Path) -> pd.DataFrame:
    """A saved answer of a BrAPI server: its list of observations, or its table of them."""
    try:
        content = json.loads(file.read_bytes())
        result = content["result"] if isinstance(content, dict) else {"data": content}
        if "headerRow" in result:
            traits = [variable["observationVariableName"] for variable in result["observationVariables"]]
            table = pd.DataFrame(result["data"], columns=[*result["headerRow"], *traits])
        else:
            flat = ({k: v for k, v in r.items() if not isinstance(v, dict | list)} for r in result["data"])
            table = pd.DataFrame(flat)
        paging = isinstance(content, dict) and (content.get("metadata") or {}).get("pagination")
        if paging and (pages := paging.get("totalPages") or 1) > 1:
            log.warning(
                "%s: is only one of %d pages of observations. Export with a larger pageSize.", file, pages
            )
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{file}: does not hold BrAPI observations. Export them again, or as CSV.") from None
    return table
