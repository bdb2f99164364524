"""From a user's table and ground truth to the rows that a model learns from."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from uavlai.columns import STD_PREFIX
from uavlai.errors import InputError
from uavlai.missing_codes import likely_codes
from uavlai.models.data.arrays import mean_and_spread, plausible
from uavlai.models.data.dataset import TWINS, YEARS, Dataset, genotype_columns, group_codes, time_labels
from uavlai.models.data.limits import physical_range
from uavlai.models.data.procedure import Procedure
from uavlai.readers.tables.band_columns import band_columns
from uavlai.readers.tables.cells import numbers
from uavlai.readers.tables.dates import date_column, parse_date, parse_dates
from uavlai.readers.tables.ids import as_ids, id_column
from uavlai.readers.tables.names import find_column, listed, loose, match_column
from uavlai.readers.tables.table import TableLike, read_table, source_name
from uavlai.readers.tables.truth import DEFAULT_TOLERANCE_DAYS, Joined, join_truth
from uavlai.workflows.modelling.conditions import conditions_of, places_of, plot_size_m, shared_settings
from uavlai.workflows.modelling.source import Source, as_list, paths_of
from uavlai.workflows.modelling.whole_season import (
    is_constant_by_plot,
    one_row_per_plot,
    plot_numbers,
    varying_columns,
    with_age,
)

FEWEST_ROWS, MOST_ROWS, MOST_VALUES = 10, 20_000, 30_000_000
_FEWEST_VALUES = 3


def training_data(
    table: TableLike,
    target: str,
    truth: TableLike | None = None,
    group: str | None = None,
    features: str | Sequence[str] | None = None,
    tolerance_days: float | None = None,
    id: str | None = None,
    preset: str | None = None,
    seed: int = 0,
    until: Any = None,
    whole_season: bool = True,
) -> Dataset:
    """The rows that have both a value of `target` and predictors, in the groups that folds keep whole.

    With `whole_season`, a trait that has one value for all of a plot's flights gets one row per plot.
    """
    procedure = Procedure.of(preset, seed)
    if group and not procedure.keep_groups:
        raise InputError(f"--preset {preset} uses random folds, and --group asks for grouped ones. Drop one.")
    source, inputs = Source.read(table, as_list(id)), paths_of(table, truth)
    if truth is None and source.result and not match_column(source.table.columns, target):
        truth = source.result.layers.get("truth")
    notes, extra, account, where = [], [], None, source.where
    if truth is None:
        column, plot_column = _own_target(source.table, target, where), source.plot_column(id)
    else:
        joined = _joined(source, truth, target, tolerance_days, id, whole_season)
        (column,), extra, account = joined.targets, joined.extra, joined.summary
        account["file"] = Path(inputs[-1]).name if paths_of(truth) else None
        # The join may be by sample number, while the folds must still keep plots whole.
        notes, plot_column = list(joined.notes), (not id and id_column(source.table.columns)) or "plot_id"
        source = replace(source, table=joined.table)
    group = find_column(source.table.columns, group, where) if group else None
    if group == column:
        raise InputError(f"{where}: '{target}' cannot be both the target and the group. Name another group.")
    y = plausible(numbers(source.table, column, where))
    # A 0 or a 99 may be a true reading, however far it lies from the others.
    coded = likely_codes(y) & ((y < 0) | (y > 100))
    codes, y = [f"{code:g}" for code in np.unique(y[coded])], np.where(coded, np.nan, y)
    end_of_season = is_constant_by_plot(source, plot_column, y)
    if until is not None:
        early = _until(source, until)
        source, y = source.take(early), y[early]

    frame, X = source.table, source.predictors(features, [column, *as_list(group)], extra)
    X = X if features else X[procedure.default_predictors(list(X))]
    spectra = [*band_columns(frame.columns), *band_columns(frame.columns, STD_PREFIX)]
    rows = frame.drop(columns=[name for name in (*X.columns, *spectra) if name != group], errors="ignore")
    rows = rows.copy()  # Merges pandas' blocks, of which a wide table has hundreds.
    if plot_column:
        rows = rows.assign(plot_id=as_ids(frame[plot_column]))
    if date_column(frame):
        rows = with_age(rows.assign(date=source.dates), source)
    known = source.result.columns if source.result else {}
    unit = known[column].unit if column in known else "m²/m²" if loose(target) in ("lai", "pai") else ""
    data = Dataset(X, y, target.strip(), rows, prefixes=source.prefixes(), unit=unit)
    data = replace(data, truth=account, inputs=inputs, notes=notes, procedure=procedure)
    if codes:
        data.warn(f"{listed(codes)} in '{column}' is taken to mean no value, in {coded.sum()} rows.")
    if end_of_season and whole_season:
        if group and group in varying_columns(rows[[group]], plot_numbers(source, plot_column)):
            raise InputError(
                f"{where}: '{target}' has one value for each plot's whole season, so '{group}', which "
                f"changes within a plot, cannot be held out. Group by genotype, site or year, or use --until."
            )
        data = one_row_per_plot(data, source, plot_column, thin_bands=not features)
    else:
        if end_of_season:
            data.warn(
                f"'{target}' has one value for each plot, which is used on every date. Keep one flight."
            )
        source = source.take(~np.isnan(y))
    data = replace(data, unread=data.rows[np.isnan(data.y)])
    data = _grouped(_usable(data.take(~np.isnan(data.y)), where), group, plot_column)
    if data.groups is not None and not procedure.keep_groups:
        data.warn(
            f"The {procedure.preset} folds ignore that {data.group} repeats, so the scores may flatter."
        )
        data = data.grouped_by(None)
    places = places_of(source)
    return replace(
        data,
        places=np.unique(places[np.isfinite(places).all(axis=1)], axis=0).tolist(),
        limits=physical_range(data.target, data.y),
        settings=shared_settings(source, data.warn),
        conditions=conditions_of(source),
        plot_size_m=plot_size_m(source),
        # A season's files include those of flights without readings, on which nothing was learnt.
        flight_files=sorted({mark for marks, rows in source.flight_files() if len(rows) for mark in marks}),
    )


def _joined(
    source: Source, truth: TableLike, target: str, days: float | None, id: str | None, whole_season: bool
) -> Joined:
    """The table with its ground truth. A value without a date goes to each of its plot's flights."""
    frame, ground = source.table, read_table(truth, text=as_list(id))
    days = DEFAULT_TOLERANCE_DAYS if days is None else days
    options: dict[str, Any] = {"tolerance_days": days, "id": id, "where": source.where}
    options["name"] = source_name(truth, "The ground truth")
    plot_column = match_column(frame.columns, id) if id else None
    plot = plot_numbers(source, plot_column or id_column(frame.columns))
    is_dated = (name := date_column(ground)) and ground[name].notna().any()
    if is_dated or not whole_season or source.dates.groupby(plot).nunique().max() < 2:
        return join_truth(frame, ground, [target], **options)
    varying = varying_columns(frame, plot)
    first = frame.drop(columns=varying).iloc[np.unique(plot, return_index=True)[1]].reset_index(drop=True)
    joined = join_truth(first, ground, [target], flights=frame, **options)
    if joined.summary["rows_matched"] > joined.summary["readings_used"]:
        raise InputError(
            f"{options['name']}: does not say of which season or site each value is, and {source.where} has "
            "the same plot in several. Give both tables a column year or site, or keep the rows of one."
        )
    copies = joined.table.iloc[plot].set_axis(frame.index)
    return replace(joined, table=copies.join(frame[[name for name in varying if name not in copies]]))


def _until(source: Source, until: Any) -> np.ndarray:
    last, dates = parse_date(until, "--until"), parse_dates(source.dates, source.where)
    if not (early := (dates <= last).to_numpy()).any():
        flown = listed(sorted(set(source.dates.dropna()))) or "none"
        raise InputError(f"{source.where}: has no flight on or before {until}. Its dates: {flown}.")
    return early


def _own_target(frame: pd.DataFrame, target: str, where: str) -> str:
    try:
        return find_column(frame.columns, target, where)
    except InputError as error:
        raise InputError(f"{error} If the measurements are in another file, give it with --truth.") from None


def _usable(data: Dataset, where: str) -> Dataset:
    """Without the rows and predictors that hold nothing. Too little, or too much, is refused."""
    known = data.X.notna().to_numpy()
    filled = known.sum(axis=0) >= _FEWEST_VALUES
    rows = known[:, filled].any(axis=1)
    if len(data.y) < FEWEST_ROWS or rows.sum() < FEWEST_ROWS:
        count = len(data.y) if len(data.y) < FEWEST_ROWS else rows.sum()
        raise InputError(
            f"{where}: too few rows to train on: {count} have both '{data.target}' and features, and "
            f"at least {FEWEST_ROWS} are needed (30 or more for a useful model). Measure more plots or dates."
        )
    if rows.sum() > MOST_ROWS or rows.sum() * filled.sum() > MOST_VALUES:
        raise InputError(
            f"{where}: has {rows.sum():,} rows of {filled.sum():,} predictors; training takes up to "
            f"{MOST_ROWS:,} rows and {MOST_VALUES:,} values. Use a sample of the rows, or fewer --features."
        )
    if not filled.all():
        data.warn(f"Predictors left out as empty: {listed(data.X.columns[~filled])}.")
    if not rows.all():
        data.warn(f"Rows left out for having no features: {(~rows).sum()}.")
    data = data.only(data.X.columns[filled]).take(rows)
    if not mean_and_spread(data.y[:, None])[1][0]:
        raise InputError(
            f"{where}: '{data.target}' is constant, {data.y[0]:g} in every row, so there is nothing to "
            "learn. Check --target."
        )
    if not mean_and_spread(data.X.to_numpy())[1].any():
        raise InputError(
            f"{where}: every predictor is constant, so there is nothing to learn from. Check --features."
        )
    if gaps := int((~known[np.ix_(rows, filled)]).any(axis=1).sum()):
        data.note(f"{gaps} of {len(data.y)} rows lack some features, which were estimated from their others.")
    return data


def _has_plots_again(data: Dataset) -> bool:
    """Whether a plot has several rows. Another site or year uses the same numbers for other plots."""
    years = {name: own for name, own in time_labels(data.rows).items() if name in YEARS}
    keys = pd.DataFrame({"plot": data.plots, "site": data.sites, **years})
    return not data.schedule and bool(keys.duplicated().any())


def _grouped(data: Dataset, group: str | None, plot_column: str | None) -> Dataset:
    """By the column asked for, else by plot, else by genotype, else keeping identical rows together."""
    if group and group_codes(data.rows[group]).any():
        if blank := int(data.rows[group].isna().sum()):
            data.warn(f"{blank} rows have no '{group}', and are held out together.")
        return data.grouped_by(group)
    if group:
        data.warn(
            f"Every row has the same '{group}', so the scores do not tell how the model does on another. "
            "Errors there are often twice as large, so the model's intervals are doubled.",
        )
        data = replace(data, single_group=True)
    genotype = next((name for name in genotype_columns(data.rows) if name != plot_column), None)
    if data.plots is not None and (not genotype or _has_plots_again(data)):
        return replace(data, groups=data.plots, group="plot" if plot_column == "plot_id" else plot_column)
    if genotype:
        codes = pd.factorize(data.rows[genotype])[0]
        groups = np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
        return replace(data, groups=groups, group=genotype)
    twins = group_codes(pd.util.hash_pandas_object(data.X, index=False))
    if FEWEST_ROWS <= twins.max() < len(twins) - 1:
        return replace(data, groups=twins, group=TWINS)
    return data
