"""Pick the plots most worth measuring on the ground."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from uavlai.columns import FLAGS
from uavlai.errors import InputError
from uavlai.files import PathLike
from uavlai.models.data.dataset import group_codes
from uavlai.models.data.layout import Layout
from uavlai.models.selection.sampling import most_informative, plot_coordinates, plot_covariance
from uavlai.models.validation.recalibration import READING_NOISE
from uavlai.readers.tables.dates import parse_date, parse_dates
from uavlai.readers.tables.ids import as_ids, id_column, match_ids
from uavlai.readers.tables.names import find_column, listed, match_column
from uavlai.readers.tables.table import TableLike, read_table, source_name
from uavlai.workflows.made_with import MADE_WITH
from uavlai.workflows.modelling.model import Model, as_model
from uavlai.workflows.modelling.model_rows import ModelRows
from uavlai.workflows.modelling.source import Source, as_list
from uavlai.workflows.modelling.whole_season import plot_numbers

log = logging.getLogger(__name__)

MOST_PLOTS, MOST_PICKS, MOST_PLOT_DATES = 20_000, 1000, 1_000_000


def sample(
    table: TableLike,
    n: int,
    *,
    features: str | Sequence[str] | None = None,
    date: Any = None,
    measured: TableLike | None = None,
    model: Model | PathLike | None = None,
    id: str | None = None,
) -> pd.DataFrame:
    """Pick the plots most worth measuring on the ground, best first, so that the list can be cut short.

    Each pick is the plot that most lowers a Gaussian process's variance summed over all plots (Cohn 1996).
    No ground truth is needed.

    Parameters
    ----------
    table : Features, DataFrame or path
        Per-plot features: a result of `extract` or `season`, its GeoPackage, or any table.
    n : int
        How many plots.
    features : str or list of str, optional
        The predictors to judge by, as for `train`.
    date : str or date, optional
        Judge by this flight alone. By default a plot is judged by all its dates.
    measured : DataFrame or path, optional
        A table of the plots that need no visit.
    model : Model or path, optional
        Pick the readings that best recalibrate this model, for `predict(truth=...)`. Among several flights,
        each pick then has a `date`.
    id : str, optional
        The column that names the plots. By default it is found by its name.

    Returns
    -------
    DataFrame
        `rank`, `plot_id`, the plot's attributes and polygon if it has any, and `variance_left`: the share
        of the variance between plots that the picks so far leave unexplained.

    Examples
    --------
    >>> import uavlai
    >>> features = uavlai.extract("sample_data/plots.geojson", cube="sample_data/hsi.tif")
    >>> uavlai.sample(features, 3)["rank"].tolist()
    [1, 2, 3]
    """
    source = Source.read(table, as_list(id))
    if not len(source.table):
        raise InputError(f"{source.where}: has no rows. Give a table of plots and their features.")
    if model is not None and features:
        raise InputError("A model brings its own features. Drop --features or --model.")
    source = source.take(_on_date(source.dates, date, source.where))
    if model is None:
        X = source.predictors(features)
    else:
        seen = ModelRows.of(as_model(model).trained, source, id)
        source, X = seen.source, pd.DataFrame(seen.X, columns=seen.trained.predictors)
    frame, where, column, dates = source.table, source.where, source.plot_column(id), source.dates
    ids = as_ids(frame[column] if column else pd.Series(np.arange(1, len(frame) + 1)))
    if not column:
        log.warning(
            "%s: has no column of plot names, so plots are numbered by row. Name one with --id.", where
        )
    rows = np.flatnonzero(X.notna().any(axis=1) & ids.notna())
    # Two sites may use the same numbers.
    numbers = plot_numbers(source, column)
    plot = pd.factorize(numbers[rows])[0]
    names = ids.iloc[rows[np.unique(plot, return_index=True)[1]]]
    day, known = group_codes(dates.iloc[rows]), _known(measured, list(names), id)
    if not (isinstance(n, int | np.integer) and 1 <= n <= len(names) - len(known)):
        raise InputError(
            f"{where}: cannot pick {n} plots; {len(names) - len(known)} have features"
            f"{' and are not yet measured' if len(known) else ''}. Ask for a whole number up to that."
            + f" If '{column}' does not name the plots, give --id."
            * bool(column and not source.result)
        )
    too_many = len(names) > MOST_PLOTS or len(names) * (day.max() + 1) > MOST_PLOT_DATES
    if too_many or n + len(known) > MOST_PICKS:
        raise InputError(
            f"{where}: the limits are {MOST_PICKS:,} picked or measured plots among {MOST_PLOTS:,}, and "
            f"{MOST_PLOT_DATES:,} plots times dates. Pick within each trial, or on one --date."
        )
    if model is None:
        places = plot_coordinates(X.to_numpy()[rows], Layout.of(X.columns, source.prefixes()), plot, day)
        picks, left = most_informative(partial(plot_covariance, places), len(places), n, known)
        first = rows[np.unique(plot, return_index=True)[1][picks]]
    else:
        new, done = seen.for_recalibration(rows), np.flatnonzero(np.isin(plot, known))[:MOST_PICKS]
        picks, left = most_informative(new.covariance, len(rows), n, done, READING_NOISE)
        first = rows[picks]

    if source.result:
        own = source.result.table
        details = own[[name for name in (*source.run.get("attributes", ()), "geometry") if name in own]]
    else:
        # Only what holds for a plot on every date describes the plot.
        others = frame.drop(columns=[*X.columns, column, FLAGS, MADE_WITH], errors="ignore")
        details = others.select_dtypes(exclude="floating")
        details = details.loc[:, details.groupby(numbers).nunique().max().to_numpy() <= 1]
    front = pd.DataFrame({"rank": np.arange(1, n + 1), "plot_id": ids.iloc[first].to_numpy()})
    front["variance_left"] = left
    if model is not None and dates.nunique() > 1:
        front.insert(2, "date", dates.iloc[first].to_numpy())
    details = details.drop(columns=front.columns, errors="ignore").iloc[first].reset_index(drop=True)
    return details.assign(**front)[[*front.columns, *details.columns]]


def _on_date(dates: pd.Series, date: Any, where: str) -> np.ndarray:
    if date is None:
        return np.ones(len(dates), bool)
    days = parse_dates(dates, where)
    if not (chosen := (days == parse_date(date, "--date")).to_numpy()).any():
        held = listed(sorted(set(days.dropna().dt.strftime("%Y-%m-%d")))) or "none"
        raise InputError(f"{where}: has no rows on {date}. Its dates: {held}.")
    return chosen


def _known(measured: TableLike | None, names: list[str], id: str | None) -> np.ndarray:
    """The positions in `names` of the plots that were measured."""
    if measured is None:
        return np.zeros(0, int)
    frame, where = read_table(measured, text=as_list(id)), source_name(measured, "The measured plots")
    column = match_column(frame.columns, id or "plot_id") or id_column(frame.columns)
    ids = set(as_ids(frame[column or find_column(frame.columns, id or "plot_id", where)]).dropna())
    found = match_ids(ids, names)
    if unknown := sorted(ids - set(found)):
        log.warning("%s: these plots are not among those with features: %s.", where, listed(unknown))
    return np.flatnonzero(np.isin(names, list(found.values())))
