"""Choose the traits to analyse, and give each one's value by plot and date."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np
import pandas as pd

from uavlai.columns import FLAGS, STD_PREFIX, join_flags, split_flags
from uavlai.errors import InputError
from uavlai.readers.tables.band_columns import band_columns
from uavlai.readers.tables.cells import numbers
from uavlai.readers.tables.dates import date_column, is_date, parse_dates
from uavlai.readers.tables.ids import ID_NAMES
from uavlai.readers.tables.names import listed, loose, match_column
from uavlai.readers.tables.truth import DEFAULT_TOLERANCE_DAYS, PLACES, TIMES
from uavlai.results.trial import PARTS
from uavlai.workflows.trial.plots import REPLICATE_NAMES, Measurements, Plots

# The endings of the columns that hold the least (0) or the most (1) that a season trait can be.
_LIMITS = {"_after": 0, "_above": 0, "_before": 1}
_BOOKKEEPING = {
    *(*ID_NAMES, *PLACES, *TIMES, "fid", "entry", "entryno", "check", "outsidetraining"),
    *("row", "col", "column", "range", "pass", "gridrow", "gridrange", *REPLICATE_NAMES),
    *("block", "blk", "subblock", "wholeplot", "mainplot", "subplot", "lat", "lon", "latitude", "longitude"),
}
# A column of text is a trait with a typing error if more than this share of it is numbers.
_MOSTLY = 0.5
_AVERAGED = "Repeated readings of a plot on one date were averaged"
_LIMIT_HINT = " If a plot had not reached a stage by the last visit, write that day as a limit, such as >74."
_ONE_ROUND = "Plots that were measured in one round over several days were analysed under the first"
_APART = (
    "No plot was measured twice. If the dates are those of one harvest, remove their column. "
    "Each date was analysed on its own"
)
# Replicates may be measured so many days apart, as their effects take up the difference. Stages lie farther.
_REPLICATES_APART_DAYS = 21


class Trait(NamedTuple):
    """By plot: `values`, `limits` (the least and the most that each can be) and quality `flags`.

    A trait that could not be read has only its `problem`. `is_date` values are days of the year.
    """

    name: str
    date: pd.Timestamp
    values: np.ndarray = np.empty(0)
    limits: np.ndarray = np.empty(0)
    flags: np.ndarray = np.empty(0)
    is_date: bool = False
    remarks: tuple[str, ...] = ()
    problem: str = ""


def chosen_traits(plots: Plots, patterns: Sequence[str], replicate: str | None) -> list[Trait]:
    """The traits that match the patterns or, without any, all of them."""
    replicates = pd.factorize(plots.table[replicate])[0] if replicate else np.zeros(len(plots.table), int)
    chosen: dict[str, Measurements] = {}
    unmatched = dict.fromkeys(patterns)
    for source in plots.measurements:
        design = (*plots.found.values(), date_column(source.table))
        columns = [name for name in source.table if name not in design]
        possible = _possible(source.table[columns])
        unasked = {*band_columns(possible), *band_columns(possible, STD_PREFIX), *source.by_name_only}
        names = [] if patterns else [name for name in possible if name not in unasked]
        for pattern in patterns:
            wildcard = [name for name in possible if fnmatchcase(name.lower(), pattern.lower())]
            exact = match_column(columns, pattern) if pattern in columns or not wildcard else None
            if found := [exact] if exact else wildcard:
                names += found
                unmatched.pop(pattern, None)
        # The ground truth comes last, and replaces a column of the same name.
        chosen |= dict.fromkeys(names, source)
    if unmatched or not chosen:
        columns = list(dict.fromkeys(name for source in plots.measurements for name in source.table))
        cause = f"--traits '{listed(unmatched)}' matches no" if unmatched else "no column looks like a"
        raise InputError(
            f"{plots.where}: {cause} trait. Name some with --traits, among {listed(columns, 30)}."
        )
    traits = []
    for name, source in chosen.items():
        stem, _, part = name.rpartition("_")
        if stem in chosen and part in PARTS:
            traits.append(Trait(name, pd.NaT, problem=f"The results of {stem} need that name. Rename it."))
        else:
            traits += _by_date(source, name, replicates)
    for remark in (_AVERAGED, _ONE_ROUND, _APART):
        if concerned := dict.fromkeys(trait.name for trait in traits if remark in trait.remarks):
            plots.notes.append(f"{remark} for {listed(concerned)}.")
    return traits


def _possible(table: pd.DataFrame) -> list[str]:
    """The columns that a wildcard may take: not IDs, quality columns, or those that go with another."""
    companions = {limit for name in table for limit in _limit_columns(table, name)}
    companions |= {name[:-4] + end for name in table if name.endswith("_pred") for end in ("low", "high")}
    companions |= {name.removesuffix("das") + "date" for name in table if name.endswith("_das")}
    return [
        name
        for name, values in table.items()
        if not (name in companions or name.lower().startswith("qc_") or loose(name) in _BOOKKEEPING)
        if _is_date(values) or _holds_numbers(values)
    ]


def _limit_columns(table: pd.DataFrame, name: str) -> list[str]:
    """The columns that hold a trait's limits. One filled beside a value, as `weight_after` is, holds none."""
    names = [name + ending for ending in _LIMITS if name + ending in table]
    return [limit for limit in names if not (table[limit].notna() & table[name].notna()).any()]


def _is_date(values: pd.Series) -> bool:
    if values.dtype.kind != "O":
        return values.dtype.kind == "M"
    if str(values.name).endswith("_date"):
        return True
    written = values.dropna().astype(str).unique()
    return len(written) > 1 and all(map(is_date, written)) and not _holds_numbers(values)


def _holds_numbers(values: pd.Series) -> bool:
    if values.dtype.kind != "O":
        return values.dtype.kind in "fiu"
    text = values.dropna().astype(str).str.replace(",", ".").str.lstrip("<>= ")
    return len(text) > 0 and pd.to_numeric(text, errors="coerce").notna().mean() > _MOSTLY


def _by_date(source: Measurements, name: str, replicates: np.ndarray) -> Iterator[Trait]:
    """`replicates` has a code for each plot."""
    try:
        values, limits = _read(source, name)
    except InputError as error:
        hint = _LIMIT_HINT if _holds_numbers(source.table[name]) else ""
        yield Trait(name, pd.NaT, problem=f"{error}{hint}")
        return
    known, holds_dates = ~np.isnan(values), _is_date(source.table[name])
    flags, plots = _flags(source.table, name), len(replicates)
    rounds = _rounds(source.date.where(known), source.plot, replicates)
    codes, dates = pd.factorize(rounds, sort=True, use_na_sentinel=False)
    # An attribute of the plots is written beside every date, but is one measurement.
    by_plot = pd.Series(values).groupby(source.plot)
    constant = len(dates.dropna()) > 1 and by_plot.count().max() > 1 and by_plot.nunique().max() == 1
    apart = len(dates.dropna()) > 1 and by_plot.count().max() == 1
    codes, dates = (0 * codes, [pd.NaT]) if constant else (codes, dates)
    for code, date in enumerate(dates):
        rows = known & (codes == code)
        if known.any() and not rows.any():
            continue
        plot = source.plot[rows]
        counts = np.bincount(plot, minlength=plots)
        sums = np.column_stack([np.bincount(plot, part[rows], plots) for part in (values, *limits.T)])
        means = sums / np.where(counts, counts, np.nan)[:, None]
        plot_flags = np.full(plots, "", object)
        plot_flags[plot] = flags[rows]
        # A label such as T1 is no date, so it becomes part of the name.
        key = (f"{name}_{date}", pd.NaT) if isinstance(date, str) else (name, pd.Timestamp(date))
        remarks = {_AVERAGED: counts.max() > 1, _ONE_ROUND: source.date[rows].nunique() > 1, _APART: apart}
        made = tuple(remark for remark, true in remarks.items() if true and not constant)
        yield Trait(*key, means[:, 0], means[:, 1:], plot_flags, holds_dates, made)


def _rounds(dates: pd.Series, plot: np.ndarray, replicates: np.ndarray) -> pd.Series:
    """Each row's date, but that of the first day where measuring went on over other plots for some days."""
    if dates.dtype.kind != "M":
        return dates
    firsts: dict[pd.Timestamp, pd.Timestamp] = {}
    measured: set[int] = set()
    last = pd.NaT
    for date, plots in pd.Series(plot, dates.index).groupby(dates):
        shared = np.isin(replicates[plots], replicates[list(measured)]).any()
        longest = pd.Timedelta(days=DEFAULT_TOLERANCE_DAYS if shared else _REPLICATES_APART_DAYS)
        goes_on = date - last <= longest and measured.isdisjoint(plots)
        firsts[date], measured = (firsts[last], measured | set(plots)) if goes_on else (date, set(plots))
        last = date
    return dates.replace(firsts)


def _read(source: Measurements, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Each row's value, or else its limit or the middle of its two; and the limits, which may be infinite."""
    table = _with_written_limits(source.table, name)
    names = [name, *_limit_columns(table, name)]
    if _is_date(table[name]):
        dates = pd.DataFrame({column: parse_dates(table[column], source.where) for column in names})
        new_year = dates.min().min().to_period("Y").start_time if dates.notna().any(axis=None) else pd.NaT
        columns = [(dates[column] - new_year).dt.days.to_numpy(float) + 1 for column in names]
    else:
        columns = [numbers(table, column, source.where) for column in names]
    values, limits = columns[0], np.column_stack([columns[0], columns[0]])
    for column, limit in zip(names[1:], columns[1:], strict=True):
        limits[:, _LIMITS[column.removeprefix(name)]] = np.where(np.isnan(values), limit, values)
    middle = (np.fmin(*limits.T) + np.fmax(*limits.T)) / 2
    return middle, np.where(np.isnan(limits), [-np.inf, np.inf], limits)


def _with_written_limits(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """With cells such as `>74` moved to the columns of limits."""
    if table[name].dtype.kind != "O":
        return table
    for sign, ending in ((">", "_after"), ("<", "_before")):
        limit = table[name].astype(str).str.extract(rf"^{sign}=?\s*(.+)", expand=False)
        if limit.notna().any() and name + ending not in table:
            table = table.assign(**{name: table[name].mask(limit.notna()), name + ending: limit})
    return table


def _flags(table: pd.DataFrame, name: str) -> np.ndarray:
    """The rows' flags that bear on a trait: those of its sensor and flight, and all for a prediction."""
    if FLAGS not in table:
        return np.full(len(table), "", object)
    starts = ("",) if "_pred" in name else (name.partition("_")[0] + "_", "flight_")
    # A season's flags for events that were not seen are left out, as the analysis flags those itself.
    timed = tuple(column.removesuffix("date") for column in table if column.endswith("_date"))
    codes, cells = pd.factorize(table[FLAGS], use_na_sentinel=False)
    own = ([flag for flag in split_flags(cell) if flag.startswith(starts)] for cell in cells)
    kept = [join_flags(flag for flag in flags if not flag.startswith(timed)) for flags in own]
    return np.array(kept, object)[codes]
