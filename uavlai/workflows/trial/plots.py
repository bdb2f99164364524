"""The plots of a trial, and the tables that hold their measurements."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from uavlai.columns import Column
from uavlai.errors import InputError
from uavlai.files import existing_file
from uavlai.readers.plots import read_polygons
from uavlai.readers.result import is_result, read_result
from uavlai.readers.tables.dates import date_column
from uavlai.readers.tables.ids import ID_NAMES, PLOT_NAMES, as_ids, id_column, match_ids
from uavlai.readers.tables.long_form import with_trait_columns
from uavlai.readers.tables.names import find_column, listed, loose, match_column
from uavlai.readers.tables.table import TableLike, read_table, source_name
from uavlai.readers.tables.truth import PLACES, TIMES, keyed
from uavlai.results.result import Result

REPLICATE_NAMES = ("rep", "replicate", "replication")
_MOST_UNNAMED = 0.1  # of a table's rows

_POLYGON_FILES = (".gpkg", ".shp", ".geojson")


class Measurements(NamedTuple):
    """A table, with each row's plot (its index among the plots) and date, which may be a label or missing.

    The columns in `by_name_only` are not taken for traits unless they are asked for.
    """

    table: pd.DataFrame
    plot: np.ndarray
    date: pd.Series
    where: str
    by_name_only: Sequence[str] = ()


@dataclass
class Plots:
    """`table` has a row per plot, with the columns that `found` gives for the names asked for.

    Unless they are `named` in a column or have polygons, each row was taken to be a plot.
    """

    ids: np.ndarray
    table: pd.DataFrame
    found: dict[str, str]
    geometry: Any
    measurements: list[Measurements]
    where: str
    named: bool = True
    columns: dict[str, Column] = field(default_factory=dict)
    flags: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def read_trial_plots(source: TableLike, truth: TableLike | None, names: Sequence[str]) -> Plots:
    """Read the table and the ground truth. The design's columns, `names`, may be in either."""
    where = source_name(source)
    result, rows, geometry = _read(source, names)
    rows = with_trait_columns(rows, None, where) if geometry is None else rows
    if rows.empty:
        raise InputError(f"{where}: has no rows. Give a table with a row per plot.")
    if truth is None and result:
        truth = result.layers.get("truth")
    ground_name = source_name(truth, "The ground truth")
    ground = None if truth is None else with_trait_columns(read_table(truth, text=names), None, ground_name)
    own = [name for name in names if ground is None or match_column(rows.columns, name)]
    found = {name: find_column(rows.columns, name, where) for name in own}
    if geometry is not None:
        found |= {name: name for name in ("grid_range", "grid_row") if name in rows}

    ids = id_column(rows.columns.drop(list(found.values())))
    dates = _dates(rows, where)
    plot = _plot_numbers(rows, dates, ids, list(dict.fromkeys(found.values())), where)
    first = np.unique(plot, return_index=True)[1]
    table = rows.iloc[first][list(dict.fromkeys(found.values()))].reset_index(drop=True)
    labels = (as_ids(rows[ids].iloc[first]) if ids else pd.Series(first + 1).astype(str)).to_numpy()
    attributes = result.run.get("attributes", []) if result else []
    plots = Plots(labels, table, found, None if geometry is None else geometry.iloc[first], [], where)
    plots.named = bool(ids) or geometry is not None
    plots.measurements.append(Measurements(rows, plot, dates, where, attributes))
    if result:
        plots.columns, plots.flags = result.columns, result.run.get("flags", {})
        if "traits" in result.layers:
            _join(plots, rows.iloc[first], read_table(result.layers["traits"]), where, attributes)
    if ground is not None:
        _join(plots, rows.iloc[first], ground, ground_name)
        _add_design(plots, [name for name in names if name not in own], rows.columns)
    return plots


def _read(source: TableLike, text: Sequence[str]) -> tuple[Result | None, pd.DataFrame, Any]:
    """The result, if the source is one of ours; its rows; and their polygons, if it has any."""
    file = existing_file(source) if isinstance(source, str | os.PathLike) else None
    if file and is_result(file):
        source = read_result(file)
    elif file and file.suffix.lower() in _POLYGON_FILES:
        rows = read_table(file, text=text)
        try:
            return None, rows, _polygons(read_polygons(file, None))
        except InputError:
            return None, rows, None
    if not isinstance(source, Result):
        return None, read_table(source, text=text), _polygons(source)
    if "trial" in source.run:
        raise InputError("That is the result of a trial's analysis. Give the table that it was made from.")
    return source, read_table(source, text=text), _polygons(source.table)


def _polygons(table: Any) -> Any:
    geometry = table.geometry if getattr(table, "active_geometry_name", None) else None
    usable = geometry is not None and geometry.crs and geometry.geom_type.str.contains("Polygon").any()
    return geometry if usable else None


def _dates(rows: pd.DataFrame, where: str) -> pd.Series:
    if column := date_column(rows):
        return keyed(rows[[column]], where)["date"]
    return pd.Series(pd.NaT, rows.index, "datetime64[ns]")


def _plot_numbers(
    rows: pd.DataFrame, dates: pd.Series, ids: str | None, design: list[str], where: str
) -> np.ndarray:
    """Rows are of one plot if they agree in their ID and design. Without IDs, no row repeats a plot."""
    keys = rows[design].assign(_id=as_ids(rows[ids]) if ids else None)
    occurrence = keys.groupby([*(keys[name] for name in keys), dates], dropna=False).cumcount()
    keys["_occurrence"] = occurrence.where(keys["_id"].isna(), 0)
    plot = keys.groupby(list(keys), dropna=False, sort=False).ngroup().to_numpy()
    _check_one_trial(rows.drop(columns=design), plot, dates, where)
    return plot


def context_columns(rows: pd.DataFrame) -> list[str]:
    """The columns that name a site or a time."""
    return list(filter(None, (match_column(rows.columns, kind) for kind in (*PLACES, *TIMES))))


def _check_one_trial(rows: pd.DataFrame, plot: np.ndarray, dates: pd.Series, where: str) -> None:
    """Refuse rows that seem to repeat a plot, but are of another site, time or trait."""
    remedies = dict.fromkeys(
        context_columns(rows),
        "Give one trial at a time. If that column tells the flights apart, name it date.",
    )
    traits = [name for name in rows if loose(name) in ("trait", "variable")]
    for name, remedy in (remedies | dict.fromkeys(traits, "Name the column of readings value.")).items():
        if rows[name].groupby([plot, dates], dropna=False).nunique().max() > 1:
            values = listed(rows[name].unique(), 4)
            raise InputError(
                f"{where}: has the same plot under several values of '{name}' ({values}). {remedy}"
            )


def _join(
    plots: Plots, own: pd.DataFrame, other: pd.DataFrame, where: str, by_name_only: Sequence[str] = ()
) -> None:
    """Add the rows of another table to the measurements. They keep their own dates."""
    theirs = id_column(other.columns)
    candidates = [as_ids(own[name]) for name in own if loose(name) in ID_NAMES]
    candidates = [ids for ids in candidates if ids.dropna().is_unique]
    if not (theirs and candidates):
        raise InputError(
            f"{plots.where if theirs else where}: has no column that gives each plot an ID of its own, "
            "so the two tables cannot be joined. Add one named plot_id."
        )
    # A field book may have both a database key and the plot's number.
    offered = [as_ids(other[name]) for name in (theirs, *(n for n in other if loose(n) in PLOT_NAMES))]
    ids = next((ids for ids in offered if any(match_ids(ids, own) for own in candidates)), offered[0])
    _check_named(plots, ids, where)
    # Polygons often have both a running number and the field book's `Plot`. In a tie, the column of the same
    # name is used.
    known = max(candidates, key=lambda own: (len(match_ids(ids, own)), loose(own.name) == loose(ids.name)))
    plot = ids.map(match_ids(ids, known)).map({name: index for index, name in enumerate(known) if name})
    matched = plot.notna().to_numpy()
    if not matched.any():
        raise InputError(
            f"{where}: none of its plots ({listed(ids, 4)}) is in {plots.where} ({listed(known, 4)}). "
            "Use the same plot IDs in both."
        )
    if len(unmatched := ids[~matched].dropna().unique()):
        plots.notes.append(
            f"{where}: {len(unmatched)} plots are not in {plots.where}: {listed(unmatched, 20)}."
        )
    other, numbers = other[matched], plot[matched].to_numpy(int)
    dates = _dates(other, where)
    _check_one_trial(other, numbers, dates, where)
    plots.measurements.append(Measurements(other, numbers, dates, where, by_name_only))


def _check_named(plots: Plots, ids: pd.Series, where: str) -> None:
    """A few rows without a plot are totals or remarks. Many are readings, as under merged cells."""
    if ids.isna().sum() > max(_MOST_UNNAMED * len(ids), 2):
        raise InputError(
            f"{where}: {ids.isna().sum()} rows have nothing in '{ids.name}'. Name the plot in every row, "
            "also where cells were merged, or remove those rows."
        )
    if ids.isna().any():
        plots.notes.append(f"{where}: {ids.isna().sum()} rows name no plot, and were left out.")


def _add_design(plots: Plots, names: list[str], own_columns: Iterable[str]) -> None:
    """Take these columns from the ground truth, which then serves as the field book."""
    ground = plots.measurements[-1]
    for name in names:
        columns = dict.fromkeys([*own_columns, *ground.table.columns])
        column = plots.found[name] = find_column(columns, name, f"{plots.where} with {ground.where}")
        by_plot = ground.table[column].groupby(ground.plot)
        if len(torn := by_plot.nunique().loc[lambda count: count > 1].index):
            raise InputError(
                f"{ground.where}: gives the plots {listed(plots.ids[torn])} more than one "
                f"'{column}'. Correct them."
            )
        plots.table[column] = by_plot.first()
