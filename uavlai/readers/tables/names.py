"""Names and words as users type them: finding a column, and the words for a missing value."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches

from uavlai.errors import InputError

# How people and programs write "no value" in a cell, in lower case.
MISSING = (
    *("", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "?", "*", "na", "n/a", "n.a.", "nan", "nat", "<na>"),
    *("null", "none", "nd", "n.d.", "missing", "#n/a", "#nv", "#div/0!", "#value!", "#num!", "#ref!"),
)


def loose(name: object) -> str:
    """A name without case, spaces, underscores or punctuation: `Plot ID` and `plot_id` give `plotid`."""
    # A mark between digits stays, or band 550.2 would be band 5502.
    return re.sub(r"(?<!\d)[\W_]+|[\W_]+(?!\d)", "", unicodedata.normalize("NFKC", str(name)).casefold())


def without_unit(name: object) -> str:
    """The loose name without a unit or ontology term: `LAI (m2/m2)` and `LAI|CO_321:07` give `lai`."""
    return loose(re.sub(r"(?<=.)([(\[][^(\[]*[)\]])?\s*(\|\w+:\d+)?\s*$", "", str(name)))


def _matches(columns: list[str], wanted: str) -> list[str]:
    for form in (str, lambda name: str(name).strip().casefold(), loose):
        if form(wanted) and (found := [name for name in columns if form(name) == form(wanted)]):
            return found
    return [name for name in columns if without_unit(name) == loose(wanted) != ""]


def match_column(columns: Iterable[str], wanted: str) -> str | None:
    """The one column that `wanted` means, if there is one."""
    found = _matches(list(columns), wanted)
    return found[0] if len(found) == 1 else None


def find_column(columns: Iterable[str], wanted: str, where: object) -> str:
    """The column that `wanted` means: by its exact name, else ignoring case, spacing and a unit."""
    names = list(columns)
    found = _matches(names, wanted)
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(
            f"{where}: '{wanted}' could be any of the columns {listed(found)}. Name one exactly."
        )
    close = get_close_matches(wanted, [str(name) for name in names], n=1)
    hint = f"Did you mean '{close[0]}'?" if close else "Name one of them."
    raise InputError(f"{where}: has no column '{wanted}'. Its columns are {listed(names, 15)}. {hint}")


def listed(items: Iterable[object], most: int = 8) -> str:
    """The first few items, for a message."""
    texts = [str(item)[:80] for item in items]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def natural_order(name: object) -> str:
    """A sort key that puts `P2` before `P10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(name))
