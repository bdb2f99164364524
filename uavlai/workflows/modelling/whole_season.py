"""End-of-season traits, such as yield: from a row per plot and date to a row per plot."""

from dataclasses import replace

import numpy as np
import pandas as pd

from uavlai.errors import InputError
from uavlai.models.data.arrays import MOST_COLUMNS
from uavlai.models.data.dataset import Dataset
from uavlai.models.data.season_table import MOST_DAYS, REACH_DAYS, Schedule
from uavlai.models.data.season_time import AGE, FIRST_FLOWN
from uavlai.readers.tables.dates import is_date, parse_dates
from uavlai.readers.tables.ids import as_ids
from uavlai.readers.tables.names import listed, loose, natural_order
from uavlai.readers.tables.truth import PLACES
from uavlai.workflows.made_with import SOWN
from uavlai.workflows.modelling.source import Source

_SOWING_NAMES = ("sown", "sowing", "sowingdate", "planted", "plantingdate")
# A feature that more plots than this lack on a flight, as heights before emergence, is not used from it.
_MOST_MISSING = 0.2
_MOST_BANDS = 16


def plot_numbers(source: Source, plot_column: str | None) -> np.ndarray:
    """A number for each row's plot, in order of appearance. A row without a name is its own plot."""
    table = source.table
    ids = as_ids(table[plot_column]) if plot_column else pd.Series(None, table.index, object)
    keys = [ids.fillna(pd.Series(range(len(ids)), ids.index)).map(repr)]
    # In one of our own results the names are unique, and a winter crop's flights may span two years.
    if not source.result:
        keys += [table[name] for name in table if loose(name) in (*PLACES, "year", "season")]
        keys.append(_sowing_dates(source))
    return ids.groupby(keys, sort=False, dropna=False).ngroup().to_numpy()


def varying_columns(table: pd.DataFrame, plot: np.ndarray) -> list[str]:
    """The columns that change within a plot."""
    counts = table.groupby(plot).nunique().max()
    return list(counts.index[counts > 1])


def is_constant_by_plot(source: Source, plot_column: str | None, y: np.ndarray) -> bool:
    """Whether most measured plots have the trait on several dates, and each always has the same value."""
    rows = pd.DataFrame({"y": y, "date": source.dates})
    counts = rows.groupby(plot_numbers(source, plot_column) + np.where(np.isnan(y), np.nan, 0)).nunique()
    return bool(counts["y"].max() == 1 and (counts["date"] > 1).mean() > 0.5)


def days_after_sowing(source: Source) -> np.ndarray | None:
    """Of each row, or None where no row has a sowing date."""
    if (sown := _sowing_dates(source)).isna().all():
        return None
    days = parse_dates(source.dates, source.where) - parse_dates(sown, source.where)
    return days.dt.days.to_numpy(float)


def _sowing_dates(source: Source) -> pd.Series:
    """From a column such as `sown`, or else from the season file, of which a flat table has a record."""
    column = next((name for name in source.table if loose(name) in _SOWING_NAMES), None)
    stated = pd.Series(source.run.get("season", {}).get("sown"), source.table.index, object)
    for record, rows in source.made_with:
        if isinstance(day := record.get(SOWN), str):
            stated.iloc[rows] = day
    return source.table[column] if column else stated


def with_age(rows: pd.DataFrame, source: Source) -> pd.DataFrame:
    """The `rows` of a source with their days after sowing, if its dates and sowing dates tell them."""
    try:
        days = days_after_sowing(source)
    except InputError:
        return rows
    return rows if days is None else rows.assign(**{AGE: days})


def one_row_per_plot(data: Dataset, source: Source, plot_column: str | None, thin_bands: bool) -> Dataset:
    """Each plot's features on every flight, side by side, and its season traits.

    The flights are those that most plots had. With `thin_bands`, a few of the band means stand for a cube.
    """
    layout, dates, plot = data.layout, source.dates, plot_numbers(source, plot_column)
    features = list(data.X)
    if thin_bands:
        count = len(layout.bands)
        bands = layout.bands[np.linspace(0, count - 1, min(count, _MOST_BANDS), dtype=int)]
        features = [layout.names[column] for column in (*layout.others, *bands)]
    labels = sorted(set(dates.dropna()), key=natural_order)
    dated, day = all(map(is_date, labels)), days_after_sowing(source)
    sown = day is not None
    if day is None and dated:
        day = (parse_dates(dates, source.where) - pd.Timestamp(labels[0])).dt.days.to_numpy(float)
    elif day is None:
        day = dates.map({label: rank * 2 * REACH_DAYS for rank, label in enumerate(labels)}).to_numpy(float)
    flights = pd.DataFrame({"plot": plot, "day": day, "date": dates})[~np.isnan(data.y)].dropna()
    too_long = np.abs(flights["day"]).max() >= MOST_DAYS
    if not len(flights) or too_long or (not sown and _several_seasons(flights)):
        raise InputError(
            f"{source.where}: its flights ({listed(labels)}) are not of one season, or not of the season "
            f"that was sown. Give each row's sowing date in a column named sown, or correct it."
        )
    flights = flights.drop_duplicates(["plot", "day"]).sort_values("day")
    schedules = flights.groupby("plot")["day"].agg(tuple)
    commonest = schedules.map(schedules.value_counts().to_dict().get).idxmax()
    usual = flights[flights["plot"] == commonest]
    # Where another season ends sooner, the model must not ask for flights that it cannot use.
    ends = np.sort(flights.groupby("plot")["day"].max())
    usual = usual[usual["day"] <= max(ends[int(_MOST_MISSING * len(ends))] + REACH_DAYS, usual["day"].min())]
    if len(usual) * len(features) > MOST_COLUMNS:
        raise InputError(
            f"{source.where}: {len(features):,} features on {len(usual)} flights are over the limit of "
            f"{MOST_COLUMNS:,} predictors. Choose some with --features."
        )
    schedule = Schedule(list(usual["date"]), [int(day) for day in usual["day"]], sown, dated, features)
    table = schedule.by_plot(data.X[features].to_numpy(), plot, day)[0]
    y = pd.Series(data.y).groupby(plot).first().to_numpy()
    table = schedule.with_traits(table.loc[:, table[~np.isnan(y)].isna().mean() <= _MOST_MISSING])
    note = f"'{data.target}' is taken as an end-of-season trait: one row per plot, from the flights of "
    note += f"{listed(schedule.dates)}."
    if sown and flights.groupby("plot")["date"].first().nunique() > 1:
        note += " Other sowings' flights are interpolated to the same days after sowing."
    data.note(note)
    rows = data.rows.drop(columns=["date", *varying_columns(data.rows, plot)], errors="ignore")
    rows = rows.iloc[np.unique(plot, return_index=True)[1]].reset_index(drop=True)
    rows[FIRST_FLOWN] = flights.groupby("plot")["date"].first()
    return replace(data, X=table, y=y, rows=rows, schedule=schedule)


def _several_seasons(flights: pd.DataFrame) -> bool:
    """Whether some plots were first flown only after others were last flown."""
    spans = flights.groupby("plot")["day"].agg(["min", "max"])
    spans = spans[spans["min"] < spans["max"]]
    return bool(spans["min"].max() > spans["max"].min() + MOST_DAYS / 5)


def on_schedule(
    schedule: Schedule, X: np.ndarray, source: Source, plot: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """A row per plot on the model's days; whether it was flown near each of them; and the rows used."""
    day = days_after_sowing(source) if schedule.sown else None
    if day is None:
        if lacking := [date for date in schedule.dates if date not in set(source.dates)]:
            where = "this season" if schedule.sown else "both seasons and train again"
            raise InputError(
                f"{source.where}: lacks the model's flights of {listed(lacking)}. Another season's flights "
                f"are matched by days after sowing: give `sown` (in the season file, or as a column) for "
                f"{where}. To predict from fewer flights, train with --until."
            )
        day = source.dates.map(dict(zip(schedule.dates, schedule.days, strict=True))).to_numpy(float)
    table, away = schedule.by_plot(X, plot, day)
    for wanted in (schedule.days[0], schedule.days[-1]):
        if not np.nanmin(day) - REACH_DAYS <= wanted <= np.nanmax(day) + REACH_DAYS:
            raise InputError(
                f"{source.where}: was flown from {np.nanmin(day):.0f} to {np.nanmax(day):.0f} days after "
                f"sowing, and the model needs day {wanted}. Check `sown`, or train on fewer flights "
                f"(--until)."
            )
    return table, away.max(axis=1) <= REACH_DAYS, day <= schedule.days[-1] + REACH_DAYS
