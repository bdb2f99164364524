"""Plot IDs: which column holds them, their text, and which spellings mean the same plot."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from uavlai.errors import InputError
from uavlai.readers.tables.names import listed, loose

PLOT_NAMES = (
    *("plotid", "plot", "plotno", "plotnr", "plotnum", "plotnumber", "plotname", "plotcode", "plotlabel"),
    *("idplot", "plots", "parcel", "parcela", "parcelle", "parzelle", "observationunitname"),
)
ID_NAMES = (*PLOT_NAMES, "id", "name", "sampleid", "sample")


def id_column(columns: Iterable[str]) -> str | None:
    """The column most likely to name the plots, by the order of `ID_NAMES`."""
    found = [name for name in columns if loose(name) in ID_NAMES]
    return min(found, key=lambda name: (ID_NAMES.index(loose(name)), name != "plot_id"), default=None)


def as_ids(values: pd.Series) -> pd.Series:
    """IDs as text, None where missing. The number 7.0 gives `7`; the text `007` stays."""
    return pd.Series([_as_id(value) for value in values], index=values.index, dtype=object, name=values.name)


def _as_id(value: object) -> str | None:
    if pd.isna(value):
        return None
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip() or None


def _plain(text: str) -> str:
    """An ID without what spreadsheets and typing change: case, spacing, leading zeros and a closing .0."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    whole = re.fullmatch(r"(\d+)(?:[.,]0+)?", text)
    return (whole[1].lstrip("0") or "0") if whole else text


def match_ids(ids: Iterable[str | None], known: Iterable[str | None]) -> dict[str, str]:
    """The known ID that each of `ids` means. Those that mean none, or could mean several, are left out."""
    exact = {name for name in known if isinstance(name, str)}
    spellings = defaultdict(list)
    for name in exact:
        spellings[_plain(name)].append(name)
    matches = {}
    for name in {name for name in ids if isinstance(name, str)}:
        candidates = [name] if name in exact else spellings.get(_plain(name), [])
        if len(candidates) == 1:
            matches[name] = candidates[0]
    return matches


def find_plots(names: Iterable[object], ids: Sequence[str]) -> list[int]:
    """The positions of the plots that a user names. An unknown name raises InputError."""
    typed = [str(name) for name in names]
    matched = match_ids(typed, ids)
    if unknown := [f"'{name}'" for name in typed if name not in matched]:
        raise InputError(f"There is no plot {', '.join(unknown)}. The plots are: {listed(ids)}.")
    return [ids.index(matched[name]) for name in typed]
