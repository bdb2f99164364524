"""Join ground measurements to a table of plots and dates."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from uavlai.errors import InputError
from uavlai.readers.tables.cells import numbers
from uavlai.readers.tables.dates import date_column, is_date, parse_dates, with_year
from uavlai.readers.tables.dates import readings as date_readings
from uavlai.readers.tables.id_columns import id_columns
from uavlai.readers.tables.ids import as_ids, id_column, match_ids
from uavlai.readers.tables.long_form import with_trait_columns
from uavlai.readers.tables.names import find_column, listed, loose, match_column
from uavlai.readers.tables.table import TableLike, read_table, source_name

log = logging.getLogger(__name__)

DEFAULT_TOLERANCE_DAYS = 3
# Columns that tell apart rows with the same plot number.
_PLACES = (
    *("site", "location", "loc", "farm", "field", "environment", "env"),
    *("trial", "study", "experiment", "expt"),
)
PLACES = tuple(place + ending for place in _PLACES for ending in ("", "name", "id"))
_HARVEST = ("harvestdate", "harvested", "harvest")
TIMES = ("year", "season", "doy", "dap", "das", "dat", "day", "week", "stage", "flight", "timepoint")


@dataclass
class Joined:
    """Every row of the table, with the `targets` and the `extra` columns that came from the ground truth.

    `unmatched` lists the ground rows that were not used: `plot_id`, `date` and `reason`.
    """

    table: pd.DataFrame
    targets: list[str]
    extra: list[str]
    unmatched: pd.DataFrame
    notes: list[str]
    summary: dict[str, Any]


def keyed(table: pd.DataFrame, where: object, id: str | None = None) -> pd.DataFrame:
    """A copy with the keys `plot_id` (text) and `date`, each if the table has such a column.

    A date column that holds only labels, such as `June` or `T1`, stays text.
    """
    keys = {}
    if column := find_column(table.columns, id, where) if id else id_column(table.columns):
        keys["plot_id"] = as_ids(table[column])
    if column := date_column(table):
        distinct = table[column].dropna().unique()
        labels = len(distinct) and not any(is_date(value) for value in distinct)
        keys["date"] = as_ids(table[column]) if labels else parse_dates(table[column], where)
    # `Plot ID` becomes the key; a column such as `plot` stays beside it, so that users can still name it.
    respelt = {match_column(table.columns, key): key for key in keys}
    respelt = {name: key for name, key in respelt.items() if name is not None and name == keys[key].name}
    return table.rename(columns=respelt).copy().assign(**keys)


def join_truth(
    table: pd.DataFrame,
    truth: TableLike,
    targets: Sequence[str],
    *,
    tolerance_days: float = DEFAULT_TOLERANCE_DAYS,
    id: str | None = None,
    where: str = "The table",
    name: str = "The ground truth",
    flights: pd.DataFrame | None = None,
) -> Joined:
    """Give each ground reading to its plot's nearest flight, and average the readings that share one.

    `where` and `name` are what messages call the table, and a ground truth that has been read already.
    A table with one row for each plot's season has lost its dates, so `flights` is the one that it came from.
    """
    if not tolerance_days >= 0:
        raise InputError(f"The date tolerance is {tolerance_days}. Give a number of days, 0 or more.")
    name = source_name(truth, name)
    ground = with_trait_columns(read_table(truth, text=[id] if id else []), targets, name)
    names = list(dict.fromkeys(find_column(ground.columns, target, name) for target in targets))
    values = pd.DataFrame({target: numbers(ground, target, name) for target in names}, index=ground.index)
    table_id, ground_id = id_columns(table, ground, id, where, name)
    ground_date = date_column(ground)
    usual = id or ground_id == id_column(ground.columns)
    notes = [] if usual else [f"{name}: plots are joined by '{ground_id}'."]
    plots, table = as_ids(table[table_id]), keyed(table, where, "plot_id" if "plot_id" in table else table_id)
    if ground_date and "date" in table:
        ground[ground_date] = with_year(ground[ground_date], table["date"])
    ground = keyed(ground, name, ground_id)

    readings = pd.DataFrame({"plot": ground["plot_id"].map(match_ids(ground["plot_id"], plots))})
    rows = pd.DataFrame({"plot": plots})
    rows["day"], readings["day"], dated = _days(table, plots, ground, tolerance_days, where, name, notes)
    if not dated:
        _check_year(table if flights is None else flights, ground, where, name)
    context = _context(table, ground, PLACES if dated else (*PLACES, *TIMES), where, name)
    for own, theirs in context:
        rows["plot"] += "\n" + own
        readings["plot"] = readings["plot"].astype(object) + "\n" + theirs
        notes.append(f"{name}: rows are also joined by '{theirs.name}'.")
    readings["plot"] = readings["plot"].where(readings["plot"].isin(rows["plot"]))
    readings["flight"] = _nearest(rows, readings)
    gap = (readings["flight"] - readings["day"]).abs()
    reason = np.select(
        [
            values.isna().all(axis=1),
            ground["plot_id"].isna(),
            readings["plot"].isna(),
            readings["day"].isna(),
            ~(gap <= tolerance_days),
        ],
        ["no value", "no plot ID", "no such plot", "no date", f"no flight within {tolerance_days:g} days"],
        "",
    )
    used = reason == ""
    if not used.any():
        raise InputError(_nothing_matches(table, plots, ground, reason, where, name))

    groups = [readings["plot"][used], readings["flight"][used]]
    taken = {loose(column) for column in (*table.columns, *names, ground_id, ground_date)}
    extra = [column for column in ground.columns if loose(column) not in taken and column != "date"]
    merged = values[used].groupby(groups).mean().join(_shared_values(ground.loc[used, extra], groups))
    merged = merged.reindex(pd.MultiIndex.from_frame(rows)).set_axis(table.index)
    replaced = [column for column in table.columns if loose(column) in map(loose, names)]
    unmatched = ground.reindex(columns=["plot_id", "date"]).assign(reason=reason)[~used]
    summary = {
        "readings": len(ground),
        "readings_used": int(used.sum()),
        "rows_matched": int(merged[names].notna().any(axis=1).sum()),
        "tolerance_days": tolerance_days,
        "largest_gap_days": int(gap[used].max()) if dated else None,
        "unmatched": [
            {"plot_id": _text(plot), "date": _text(date), "reason": why}
            for plot, date, why in unmatched.itertuples(index=False)
        ],
    }
    if replaced:
        notes.append(f"{where}: its own {listed(replaced)} is replaced by the values in {name}.")
    notes = _report(summary, len(table), name, notes)
    table = pd.concat([table.drop(columns=replaced), merged], axis=1)
    return Joined(table, names, extra, unmatched.reset_index(drop=True), notes, summary)


def _days(
    table: pd.DataFrame,
    plots: pd.Series,
    ground: pd.DataFrame,
    tolerance: float,
    where: str,
    name: str,
    notes: list[str],
) -> tuple[Any, Any, bool]:
    """Day numbers for the rows of both sides, and whether they are real dates."""
    flown, sampled = (side["date"] if "date" in side else pd.Series(dtype=object) for side in (table, ground))
    real = [pd.api.types.is_datetime64_any_dtype(dates) for dates in (flown, sampled)]
    if flown.notna().any() and sampled.notna().any():
        if all(real):
            return _day_numbers(flown), _day_numbers(sampled), True
        if any(real):
            label, labels = (name, sampled) if real[0] else (where, flown)
            parse_dates(labels, label)
        # A label such as T1 must match exactly, so labels get day numbers further apart than the tolerance.
        codes = pd.factorize(pd.concat([flown, sampled]))[0]
        days = np.where(codes < 0, np.nan, codes * (min(tolerance, 1e9) + 1.0))
        return days[: len(flown)], days[len(flown) :], False
    if flown.nunique() > 1 and plots.duplicated().any():
        raise InputError(
            f"{name}: has no dates, but {where} holds {flown.nunique()} flights ({_distinct(flown)}). "
            "Add a column named date that says when each value was measured."
        )
    if sampled.nunique() > 1 and (not real[1] or (sampled.max() - sampled.min()).days > 2 * tolerance):
        raise InputError(
            f"{where}: has no date, but {name} holds several ({_distinct(sampled)}). "
            "Extract with --date, add a date column, or keep only the readings of this flight."
        )
    if flown.notna().any() or sampled.notna().any():
        notes.append(f"{name if flown.notna().any() else where} has no dates, so dates are not compared.")
    return 0.0, 0.0, False


def _check_year(flights: pd.DataFrame, ground: pd.DataFrame, where: str, name: str) -> None:
    """Refuse readings of another year than the flights', whose plots would have the same names."""
    flown, read = _years(flights), _years(ground)
    # A trial's first or second year cannot be compared with the calendar.
    comparable = {own.str.fullmatch(r"\d{4}").any() for own in (flown, read)}
    if len(flown) and len(read) and len(comparable) == 1 and not match_ids(read, flown):
        raise InputError(
            f"{name}: is of the year {_distinct(read)}, but {where} is of {_distinct(flown)}. Give the "
            "readings of the same year or, if the season spans two, give both tables the same column year."
        )


def _years(side: pd.DataFrame) -> pd.Series:
    """The calendar years in a column `year`, or else in the dates of the flights, readings or harvest."""
    harvest = next((column for column in side if loose(column) in _HARVEST), None)
    column = match_column(side.columns, "year") or date_column(side) or harvest
    cells = as_ids(side[column].drop_duplicates()).dropna() if column else pd.Series(dtype=object)
    if column == match_column(side.columns, "year"):
        # A season such as 2024/25 is of both years.
        spans = cells.str.extract(r"^(\d\d)(\d\d)\W(?:\d\d)?(\d\d)$").dropna()
        return pd.concat([cells, spans[0] + spans[1], spans[0] + spans[2]])
    years = {str(day.year) for cell in cells for day in date_readings(cell).values()}
    return pd.Series(sorted(years), dtype=object)


def _context(
    table: pd.DataFrame, ground: pd.DataFrame, kinds: tuple[str, ...], where: str, name: str
) -> list[tuple[pd.Series, pd.Series]]:
    """The further columns to join on, if the same plot number is used at several sites or times."""
    pairs, lacking = [], []
    for kind in kinds:
        columns = [match_column(side.columns, kind) for side in (table, ground)]
        for side, column, label in ((table, columns[0], name), (ground, columns[1], where)):
            if column is None or side.groupby("plot_id")[column].nunique().max() < 2:
                continue
            if None in columns:
                lacking.append((side, column, label))
                continue
            own, theirs = as_ids(table[columns[0]]), as_ids(ground[columns[1]])
            pairs.append((own, theirs.map(match_ids(theirs, own)).astype(object), columns))
            break
    for side, column, label in lacking:
        keys = ["plot_id", *(columns[side is ground] for *_, columns in pairs)]
        if side.groupby(keys)[column].nunique().max() > 1:
            raise InputError(
                f"{label}: has no column '{column}', but the other table has the same plot under several "
                f"({_distinct(side[column])}). Add that column, or keep only the rows of one."
            )
    return [(own, theirs) for own, theirs, _ in pairs]


def _day_numbers(dates: pd.Series) -> pd.Series:
    return (dates - pd.Timestamp(0)) / pd.Timedelta(days=1)


def _nearest(rows: pd.DataFrame, readings: pd.DataFrame) -> pd.Series:
    """The day of the nearest flight over each reading's plot; the earlier of two that are equally near."""
    flights, known = (side.dropna().astype({"plot": object}).sort_values("day") for side in (rows, readings))
    flights["flight"] = flights["day"]
    found = pd.merge_asof(known, flights, on="day", by="plot", direction="nearest")
    return found["flight"].set_axis(known.index).reindex(readings.index)


def _shared_values(columns: pd.DataFrame, groups: list[pd.Series]) -> pd.DataFrame:
    """One row per group: the mean of decimal numbers, and the first of anything else."""
    decimal = columns.select_dtypes("float").columns
    shared = columns.groupby(groups).first()
    shared[decimal] = columns[decimal].groupby(groups).mean()
    return shared


def _text(value: object) -> str | None:
    return None if pd.isna(value) else str(value).removesuffix(" 00:00:00")


def _distinct(values: pd.Series) -> str:
    return listed(map(_text, values.dropna().drop_duplicates()), 6)


def _nothing_matches(
    table: pd.DataFrame, plots: pd.Series, ground: pd.DataFrame, reason: np.ndarray, where: str, name: str
) -> str:
    if (reason == "no value").all():
        return f"{name}: the target column is empty. Fill it in, or choose another."
    if np.isin(reason, ["no value", "no plot ID", "no such plot"]).all():
        return (
            f"{name}: none of its plots ({_distinct(ground['plot_id'])}) is in {where} ({_distinct(plots)}). "
            f"Use the same plot IDs in both, or pick another column ({listed(ground.columns, 15)}) with --id."
        )
    return (
        f"{name}: none of its dates ({_distinct(ground['date'])}) is near enough to a flight in {where} "
        f"({_distinct(table['date'])}). Check the dates, or allow more days with --tolerance. For an "
        "end-of-season trait such as yield, rename the column of dates to harvest_date."
    )


def _report(summary: dict[str, Any], rows: int, name: str, remarks: list[str]) -> list[str]:
    joined = (
        f"{name}: {summary['readings_used']} of {summary['readings']} readings joined to "
        f"{summary['rows_matched']} of {rows} rows"
    )
    if (gap := summary["largest_gap_days"]) is not None:
        joined += f", at most {gap} days from the flight (tolerance {summary['tolerance_days']:g})"
    joined += "; repeats are averaged." if summary["readings_used"] > summary["rows_matched"] else "."
    by_reason: dict[str, list[str]] = {}
    for row in summary["unmatched"]:
        reading = " on ".join(filter(None, (row["plot_id"] or "?", row["date"])))
        by_reason.setdefault(row["reason"], []).append(reading)
    unused = [f"{name}: {len(own)} unmatched ({why}): {listed(own, 20)}." for why, own in by_reason.items()]
    for note in (joined, *remarks):
        log.info("%s", note)
    for note in unused:
        log.warning("%s", note)
    return [joined, *remarks, *unused]
