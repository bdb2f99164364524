"""Which columns name the same plots in a table of features and in the ground truth."""

import pandas as pd

from uavlai.errors import InputError
from uavlai.readers.tables.ids import ID_NAMES, PLOT_NAMES, as_ids, id_column, match_ids
from uavlai.readers.tables.names import find_column, listed, loose, match_column

# Only these may be joined by bare numbers. Entries, rows and replicates are numbered from 1 as well.
_NUMBERED = (*PLOT_NAMES, "observationunitdbid", "plotdbid", "uniqueid")


def id_columns(
    table: pd.DataFrame, ground: pd.DataFrame, id: str | None, where: str, name: str
) -> tuple[str, str]:
    """The columns to join on, in the table and in the ground truth.

    Field books have several columns of IDs. The usual one is taken unless another matches more plots.
    """
    asked = [match_column(side.columns, id) if id else None for side in (table, ground)]
    if id and not any(asked):
        find_column(ground.columns, id, name)
    own, theirs = asked[0] or id_column(table.columns), asked[1] or id_column(ground.columns)
    if own is None:
        raise _no_ids(table, where)
    theirs = theirs or match_column(ground.columns, own)
    joins: dict[tuple[str, str], pd.Series] = {}
    for column in dict.fromkeys(filter(None, [theirs, *([] if asked[1] else ground.columns)])):
        # Polygons often have both a running number and the field book's `Plot`.
        named = column == theirs or loose(column) in (*_NUMBERED, *ID_NAMES)
        twin = match_column(table.columns, column) if named and not asked[0] else None
        if named or not pd.api.types.is_numeric_dtype(ground[column]):
            ids = as_ids(ground[column])
            for mine in filter(None, [twin, own]):
                matches = match_ids(ids, as_ids(table[mine]))
                if column == theirs or loose(column) in _NUMBERED or not all(map(str.isdigit, matches)):
                    joins[mine, column] = ids.map(matches).astype(object)
    if not joins:
        raise _no_ids(ground, name)
    most = max(join.nunique() for join in joins.values())
    best, *equals = [pair for pair, join in joins.items() if join.nunique() == most]
    for other in equals if best[1] != theirs else ():
        if other[0] == best[0] and not joins[other].equals(joins[best]):
            raise InputError(
                f"{name}: '{best[1]}' and '{other[1]}' could both name the plots. Pick one with --id."
            )
    return best


def _no_ids(table: pd.DataFrame, where: str) -> InputError:
    return InputError(
        f"{where}: has no column of plot IDs among {listed(table.columns)}. "
        "Name that column plot_id, or give its name with --id."
    )
