"""A user's table of features, with what is known of how it was made."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from uavlai.errors import InputError
from uavlai.files import existing_file, user_path
from uavlai.installed import settings_by_prefix
from uavlai.models.data.arrays import MOST_COLUMNS
from uavlai.models.data.layout import PREFIXES
from uavlai.models.data.predictors import choose_predictors, predictor_table
from uavlai.process import return_freed_memory
from uavlai.readers.result import is_result, read_result
from uavlai.readers.tables.dates import date_column, parse_dates
from uavlai.readers.tables.ids import as_ids, id_column
from uavlai.readers.tables.names import find_column
from uavlai.readers.tables.table import TableLike, read_table, source_name
from uavlai.results.result import Result
from uavlai.results.run import Run
from uavlai.workflows.features import Features
from uavlai.workflows.made_with import FILES, MADE_WITH, file_marks, read_made_with


@dataclass(frozen=True)
class Source:
    """A flat `table`, the `result` that it came from if it is one of ours, and its name for messages."""

    table: pd.DataFrame
    result: Result | None
    where: str

    @classmethod
    def read(cls, source: TableLike, text: Sequence[str] = (), name: str = "The table") -> "Source":
        where = source_name(source, name)
        if paths_of(source) and existing_file(where).suffix.lower() == ".gpkg" and is_result(where):
            source = Features(**vars(read_result(where)))
        table = read_table(source, text=text)
        # The text of a large file takes several times the memory of its numbers.
        pa.default_memory_pool().release_unused()
        return_freed_memory()
        return cls(table, source if isinstance(source, Result) else None, where)

    @property
    def run(self) -> Run:
        return self.result.run if self.result else {}

    @cached_property
    def dates(self) -> pd.Series:
        """Each row's date as 2025-06-30, or its label, such as T1. None where it is unknown."""
        name = date_column(self.table)
        values = self.table[name] if name else pd.Series(None, self.table.index, object)
        try:
            return as_ids(parse_dates(values, self.where).dt.strftime("%Y-%m-%d"))
        except InputError:
            return as_ids(values)

    def plot_column(self, id: str | None) -> str | None:
        return find_column(self.table.columns, id, self.where) if id else id_column(self.table.columns)

    def take(self, rows: np.ndarray) -> "Source":
        """Some rows, by position or mask."""
        if result := self.result:
            result = replace(result, table=result.table.iloc[rows].reset_index(drop=True))
        return Source(self.table.iloc[rows].reset_index(drop=True), result, self.where)

    def prefixes(self) -> tuple[str, ...]:
        """Of our sensors, of installed ones and of those that made this table."""
        installed = settings_by_prefix(with_plugins=True)
        recorded = [name.partition(".")[0] for record, _ in self.made_with for name in record if "." in name]
        return tuple(dict.fromkeys([*PREFIXES, *installed, *self.run.get("sensors", ()), *recorded]))

    @cached_property
    def made_with(self) -> list[tuple[dict[str, Any], np.ndarray]]:
        """Each record of how features were made that the table carries, with the rows that have it."""
        texts = self.table.get(MADE_WITH, pd.Series("", self.table.index)).astype(str)
        found = [(read_made_with(text), rows) for text, rows in texts.groupby(texts).indices.items()]
        return [(record, rows) for record, rows in found if record]

    def flight_files(self) -> list[tuple[set[str], np.ndarray]]:
        """The `file_marks` of each flight that has any, with its rows."""
        by_day: dict[str | None, set[str]] = {}
        for _, mark, day in file_marks(self.run):
            by_day.setdefault(day, set()).add(mark)
        if by_day:
            undated = self.dates.isna()
            return [(marks, np.flatnonzero(undated | (self.dates == day))) for day, marks in by_day.items()]
        recorded = [(record.get(FILES), rows) for record, rows in self.made_with]
        return [(set(map(str, marks)), rows) for marks, rows in recorded if isinstance(marks, list)]

    def predictors(
        self, features: str | Sequence[str] | None, never: Sequence[str] = (), extra: Sequence[str] = ()
    ) -> pd.DataFrame:
        """The chosen predictors as numbers. `extra` are columns that came with the ground truth."""
        parts = ([text] if text in self.table else text.split(",") for text in as_list(features))
        patterns = [part.strip() for own in parts for part in own if part.strip()]
        users = [*self.run.get("attributes", ()), *extra]
        names = choose_predictors(self.table, patterns, self.prefixes(), never, users, self.where)
        if len(names) > MOST_COLUMNS:
            raise InputError(
                f"{self.where}: has {len(names):,} predictors, and the limit is {MOST_COLUMNS:,}. "
                "Choose some with --features."
            )
        return predictor_table(self.table, names, self.where)


def as_list(names: str | Sequence[str] | None) -> list[str]:
    """One name or several."""
    return [names] if isinstance(names, str) else [] if names is None else [str(name) for name in names]


def paths_of(*sources: object) -> list[str]:
    """The absolute paths of those sources that are files."""
    return [str(user_path(s).absolute()) for s in sources if isinstance(s, str | os.PathLike)]
