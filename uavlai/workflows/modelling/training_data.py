"""From a user's table and ground truth to the rows that a model learns from."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from uavlai.columns import STD_PREFIX
from uavlai.errors import InputError
from uavlai.files import existing_file
from uavlai.installed import settings_by_prefix
from uavlai.models.data.arrays import MOST_COLUMNS, mean_and_spread, plausible
from uavlai.models.data.dataset import Dataset, group_codes
from uavlai.models.data.layout import PREFIXES
from uavlai.models.data.limits import physical_range
from uavlai.models.data.predictors import choose_predictors, predictor_table
from uavlai.models.data.procedure import Procedure
from uavlai.readers.result import is_result, read_result
from uavlai.readers.tables.band_columns import band_columns
from uavlai.readers.tables.cells import numbers
from uavlai.readers.tables.dates import date_column
from uavlai.readers.tables.ids import as_ids, id_column
from uavlai.readers.tables.names import find_column, listed, loose, match_column
from uavlai.readers.tables.table import TableLike, read_table, source_name
from uavlai.readers.tables.truth import DEFAULT_TOLERANCE_DAYS, join_truth
from uavlai.results.result import Result
from uavlai.results.run import Run
from uavlai.settings import Settings

log = logging.getLogger(__name__)

FEWEST_ROWS, MOST_ROWS, MOST_VALUES = 10, 20_000, 30_000_000
_FEWEST_VALUES = 3


@dataclass(frozen=True)
class Source:
    """A flat `table`, the `result` that it came from if it is one of ours, and its name for messages."""

    table: pd.DataFrame
    result: Result | None
    where: str

    @classmethod
    def read(cls, source: TableLike, text: Sequence[str] = ()) -> "Source":
        where = source_name(source)
        if paths_of(source) and existing_file(where).suffix.lower() == ".gpkg" and is_result(where):
            source = read_result(where)
        return cls(read_table(source, text=text), source if isinstance(source, Result) else None, where)

    @property
    def run(self) -> Run:
        return self.result.run if self.result else {}

    def prefixes(self) -> tuple[str, ...]:
        """Of our sensors, of installed ones and of those that made this result."""
        installed = settings_by_prefix(with_plugins=True)
        return tuple(dict.fromkeys([*PREFIXES, *installed, *self.run.get("sensors", ())]))

    def settings(self) -> dict[str, dict[str, Any]]:
        """The extraction settings that define each sensor's features. Unknown for a plain table."""
        if "settings" not in self.run:
            return {}
        settings = Settings.recorded(self.run["settings"])
        return {prefix: settings.affecting(prefix, meaning_only=True) for prefix in self.prefixes()}

    def predictors(
        self, features: str | Sequence[str] | None, never: Sequence[str] = (), extra: Sequence[str] = ()
    ) -> pd.DataFrame:
        """The chosen predictors as numbers. `extra` are columns that came with the ground truth."""
        patterns = [part.strip() for text in as_list(features) for part in self._split(text) if part.strip()]
        users = [*self.run.get("attributes", ()), *extra]
        names = choose_predictors(self.table, patterns, self.prefixes(), never, users, self.where)
        if len(names) > MOST_COLUMNS:
            raise InputError(
                f"{self.where}: has {len(names):,} predictors, and the limit is {MOST_COLUMNS:,}. "
                "Choose some with --features."
            )
        return predictor_table(self.table, names, self.where)

    def _split(self, text: str) -> list[str]:
        return [text] if text in self.table else text.split(",")


def as_list(names: str | Sequence[str] | None) -> list[str]:
    """One name or several."""
    return [names] if isinstance(names, str) else [] if names is None else [str(name) for name in names]


def paths_of(*sources: object) -> list[str]:
    """The absolute paths of those sources that are files."""
    return [str(Path(s).expanduser().absolute()) for s in sources if isinstance(s, str | os.PathLike)]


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
) -> Dataset:
    """The rows that have both a value of `target` and predictors, grouped by `group` or by repeated plots."""
    procedure = Procedure.of(preset, seed)
    if group and not procedure.keep_groups:
        raise InputError(f"--preset {preset} uses random folds, and --group asks for grouped ones. Drop one.")
    source, inputs = Source.read(table, as_list(id)), paths_of(table, truth)
    frame, where = source.table, source.where
    if truth is None and source.result and not match_column(frame.columns, target):
        truth = source.result.layers.get("truth")
    notes, extra, account = [], [], None
    if truth is None:
        column = _own_target(frame, target, where)
        plot_column = find_column(frame.columns, id, where) if id else id_column(frame.columns)
    else:
        days = DEFAULT_TOLERANCE_DAYS if tolerance_days is None else tolerance_days
        joined = join_truth(frame, truth, [target], tolerance_days=days, id=id, where=where)
        frame, (column,), extra, account = joined.table, joined.targets, joined.extra, joined.summary
        # The join may be by sample number, while the folds must still keep plots whole.
        notes, plot_column = list(joined.notes), (not id and id_column(source.table.columns)) or "plot_id"
    if group:
        group = find_column(frame.columns, group, where)
    if group == column:
        raise InputError(f"{where}: '{target}' cannot be both the target and the group. Name another group.")

    y = plausible(numbers(frame, column, where))
    X = replace(source, table=frame).predictors(features, [column, *as_list(group)], extra)
    spectra = [*band_columns(frame.columns), *band_columns(frame.columns, STD_PREFIX)]
    rows = frame.drop(columns=[name for name in (*X.columns, *spectra) if name != group], errors="ignore")
    rows = rows.copy()  # Merges pandas' blocks, of which a wide table has hundreds.
    if plot_column:
        rows = rows.assign(plot_id=as_ids(frame[plot_column]))
    if "date" not in rows and (dates := date_column(rows)):
        rows = rows.assign(date=rows[dates])
    known = source.result.columns if source.result else {}
    unit = known[column].unit if column in known else "m²/m²" if loose(target) in ("lai", "pai") else ""
    data = Dataset(X, y, target.strip(), rows, prefixes=source.prefixes(), settings=source.settings())
    data = replace(data, unit=unit, truth=account, inputs=inputs, notes=notes, procedure=procedure)
    data = _grouped(_usable(data.take(~np.isnan(y)), where), group, plot_column)
    if data.groups is not None and not procedure.keep_groups:
        data.warn(
            f"The {procedure.preset} folds ignore that {data.group} repeats, so the scores may flatter."
        )
        data = data.grouped_by(None)
    return replace(data, limits=physical_range(data.target, data.y))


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
        data.notes.append(
            f"{gaps} of {len(data.y)} rows lack some features, which were estimated from their others."
        )
        log.info(data.notes[-1])
    return data


def _grouped(data: Dataset, group: str | None, plot_column: str | None) -> Dataset:
    """By the column asked for, else by plot, else such that identical rows stay together."""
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
    if data.plots is not None:
        return replace(data, groups=data.plots, group="plot" if plot_column == "plot_id" else plot_column)
    twins = group_codes(pd.util.hash_pandas_object(data.X, index=False))
    if FEWEST_ROWS <= twins.max() < len(twins) - 1:
        return replace(data, groups=twins, group="identical features")
    return data
