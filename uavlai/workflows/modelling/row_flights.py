"""What a table tells of each row's flight, beside the flights on which a model was trained."""

import numpy as np
import pandas as pd

from uavlai.models.data.dataset import (
    SEASON_GAP_DAYS,
    YEARS,
    day_numbers,
    site_labels,
    time_labels,
)
from uavlai.models.data.season_time import row_times
from uavlai.models.trained import Trained
from uavlai.models.validation.early_stage import days_early, days_early_by_count, days_early_by_label
from uavlai.models.validation.same_field import Flights, places_by_name
from uavlai.readers.tables.ids import as_ids, match_ids
from uavlai.workflows.modelling.conditions import (
    metres_from_training,
)
from uavlai.workflows.modelling.source import Source
from uavlai.workflows.modelling.whole_season import with_age


def row_flights(
    trained: Trained,
    source: Source,
    plot_column: str | None,
    X: np.ndarray,
    new_date: np.ndarray,
    new_year: np.ndarray,
) -> tuple[Flights, np.ndarray | None]:
    """What the table tells of each row's flight, and the rows' `_namesakes`."""
    dates, sites, named = source.dates, site_labels(source.table), None
    place, repeated, namesake = None, np.zeros(len(dates), bool), np.full(len(dates), None)
    if plot_column:
        ids = as_ids(source.table[plot_column])
        plots = list(map(match_ids(ids, trained.plots).get, ids))
        named = _namesakes(trained, plots, dates, sites)
        if named is not None:
            keys = pd.DataFrame({"plot": ids.to_numpy(), "date": dates.to_numpy(), "site": sites})
            repeated = (keys.duplicated() & keys.notna().all(axis=1)).to_numpy(copy=True)
            if repeated.any():
                repeated &= ~keys.assign(features=np.nansum(X, axis=1)).duplicated().to_numpy()
            place = places_by_name([plot or id for plot, id in zip(plots, ids, strict=True)], trained.plots)
            namesake = np.array(plots, object)
    reused = pd.notna(namesake) & (len(set(trained.plots)) == len(trained.plots))
    theirs, (has_files, same_files) = set(trained.flight_files or ()), np.zeros((2, len(dates)), bool)
    for marks, rows in source.flight_files():
        has_files[rows] = True
        same_files[rows] |= bool(marks & theirs)
    files = np.where(same_files, 1, -1) * has_files * bool(theirs)
    known_sites = list(filter(None, set(trained.sites or ())))
    # Format 3 named the sites of its lines only.
    known_sites += [line.site for line in trained.flight_lines if line.site]
    site = np.where(np.isin(sites, known_sites), 1, -1) * (sites != "") * bool(known_sites)
    part, whole = np.zeros(len(sites), int), (sites != "") | has_files
    for number, (_, rows) in enumerate(source.made_with, 1):
        part[rows] = number
    part *= sites == ""
    return Flights(
        dates=dates.to_numpy(),
        sites=sites,
        files=files,
        site=site,
        part=part,
        whole=whole,
        repeated=repeated,
        place=place,
        plots=namesake,
        reused=reused,
        new_date=new_date,
        new_year=new_year,
        metres=metres_from_training(trained, source),
        days_early=_days_early(trained, source),
        times=row_times(with_age(source.table, source)),
    ), named


def _days_early(trained: Trained, source: Source) -> np.ndarray:
    """By how many days each row precedes the first reading: by a count of days, the calendar or a label."""
    own, theirs = time_labels(source.table), trained.times or {}
    if (early := days_early_by_count(own, theirs)) is not None:
        return early
    if day_numbers(set(trained.dates)).notna().any() and day_numbers(set(source.dates)).notna().any():
        return days_early(source.dates, trained.dates)
    pairs = [(own[name], theirs[name]) for name in own.keys() & theirs.keys() - set(YEARS)]
    pairs.append((source.dates, list(filter(None, trained.dates))))
    return np.max([days_early_by_label(*pair) for pair in pairs], axis=0)


def of_new_year(trained: Trained, source: Source) -> np.ndarray:
    """The rows of another season than any training row, by their date or by a column such as `year`."""
    days, seen = day_numbers(source.dates), day_numbers(trained.flown).dropna().to_numpy()
    far = [day for day in days.dropna().unique() if len(seen) and np.abs(seen - day).min() > SEASON_GAP_DAYS]
    new = days.isin(far).to_numpy()
    for name, own in time_labels(source.table).items():
        if name in YEARS and (theirs := (trained.times or {}).get(name)):
            new = new | (own.notna() & ~own.isin(theirs)).to_numpy()
    return new


def of_new_date(trained: Trained, source: Source) -> np.ndarray:
    """The rows of a date on which their site gave no training rows. A `year` or `stage` may stand for it."""
    dates, sites = source.dates, site_labels(source.table)
    seen = trained.flown
    new = dates.notna() & ~dates.isin(seen) & bool(seen)
    if any(trained.dates) and trained.sites:
        flown = pd.MultiIndex.from_arrays([dates, sites]).isin(
            set(zip(trained.dates, trained.sites, strict=True))
        )
        new |= dates.notna() & (sites != "") & np.isin(sites, list(set(trained.sites))) & ~flown
    for name, own in time_labels(source.table).items():
        if theirs := (trained.times or {}).get(name):
            new |= own.notna() & ~own.isin(theirs) & (dates.isna() | (not seen))
    return new.to_numpy()


def _namesakes(
    trained: Trained, plots: list[str | None], dates: pd.Series, sites: np.ndarray
) -> np.ndarray | None:
    """For each row, the training rows with its plot, date and site, padded with -1. None without names.

    `plots` are spelt as the model has them. A row without a date may be any of its plot's flights, and one
    without a training site may be of any.
    """
    theirs = trained.sites or [""] * len(trained.plots)
    keys = list(zip(trained.plots, trained.dates, theirs, strict=True))
    # A column that numbers the samples within each plot names nothing.
    if not (any(trained.plots) and 2 * len(set(keys)) > len(keys)):
        return None
    # A flight may have been extracted once with its date and once without.
    dated, known_sites = any(trained.dates) and dates.notna().any(), set(filter(None, theirs))
    rows: dict[tuple, dict[tuple, int]] = {}
    for row, (plot, date, site) in enumerate(keys):
        if plot:
            rows.setdefault((plot, dated and date), {})[date, site] = row
    named = np.full((len(plots), max(map(len, rows.values()))), -1)
    for own, plot, date, site in zip(named, plots, dates, sites, strict=True):
        alike = rows.get((plot, dated and date), {}).values()
        found = [row for row in alike if site not in known_sites or theirs[row] == site]
        own[: len(found)] = found
    return named
