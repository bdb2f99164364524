"""One model under several kinds of hold-out, beside a baseline that knows only the date.

Over a season the date alone explains most of LAI. A model is worth what it adds to that.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from uavlai.errors import InputError
from uavlai.models.data.dataset import Dataset, group_codes
from uavlai.models.data.folds import Fold, cross_validate
from uavlai.models.estimators.trait import fit_model
from uavlai.models.parallel import Progress
from uavlai.models.validation.held_out import held_out_rows, held_out_scores
from uavlai.models.validation.importance import permutation_importance
from uavlai.models.validation.scores import fold_scores
from uavlai.readers.tables.dates import parse_dates


def date_baseline(data: Dataset, fold: Fold) -> np.ndarray:
    """The training mean on each row's date; on a new date, a line between its neighbours' means.

    Without a date, or with a label such as `T2` that training lacks, it is the mean of all training rows.
    """
    train, test = fold
    overall = np.full(len(test), data.y[train].mean())
    if "date" not in data.rows:
        return overall
    try:
        dates = parse_dates(data.rows["date"], "date")
        days, ordered = (dates - dates.min()).dt.days.to_numpy(float), True
    except InputError:
        days, ordered = group_codes(data.rows["date"]).astype(float), False
    dated = train[~np.isnan(days[train])]
    seen, which = np.unique(days[dated], return_inverse=True)
    if not len(seen):
        return overall
    between = np.interp(days[test], seen, np.bincount(which, data.y[dated]) / np.bincount(which))
    return np.where(~np.isnan(days[test]) if ordered else np.isin(days[test], seen), between, overall)


def _schemes(data: Dataset, columns: Sequence[str]) -> dict[str, Dataset]:
    schemes = {"random": data.grouped_by(None)}
    if data.plots is not None:
        schemes["plot"] = replace(data, groups=data.plots, group="plot")
    for column in dict.fromkeys([*{"date"} & set(data.rows), *columns]):
        if group_codes(data.rows[column]).any():
            schemes[column] = data.grouped_by(column)
        elif column in columns:
            raise InputError(
                f"Every row has the same '{column}', so none can be held out. Name another column."
            )
    return schemes


def compare_hold_outs(
    data: Dataset, model: Any, columns: Sequence[str], progress: Progress | None
) -> tuple[list[dict[str, Any]], list[dict[str, Any]], pd.DataFrame]:
    """Scores by kind of hold-out; then importance and held-out rows under the data's own kind."""
    schemes, main = _schemes(data, columns), "random"
    if data.groups is not None:
        same = (name for name, scheme in schemes.items() if np.all(scheme.groups == data.groups))
        main = next(same, str(data.group))
        schemes.setdefault(main, data)
    table = []
    for name, scheme in schemes.items():
        try:
            folds = scheme.folds()
        except InputError:
            if name == main or name in columns:
                raise
            continue  # A lopsided date that the user did not ask for is passed over.
        fits = cross_validate(partial(fit_model, model, scheme), folds, progress=progress)
        rows = held_out_rows(scheme, fits)
        baseline = fold_scores(scheme, [(fold[1], date_baseline(data, fold)) for fold in folds])
        table.append({"hold_out": name, "folds": len(folds), **held_out_scores(scheme, rows)})
        table[-1] |= {"baseline_r2": baseline["r2"], "baseline_rmse": baseline["rmse"]}
        if name == main:
            importance, held_out = permutation_importance(data, fits), rows
    return table, importance, held_out


def compare_flights(data: Dataset, model: Any, progress: Progress | None) -> list[dict[str, Any]]:
    """How early an end-of-season trait can be predicted: the scores from the flights up to each date."""
    if not (schedule := data.schedule):
        return []
    table = []
    for count, date in enumerate(schedule.dates, 1):
        early = replace(data, X=schedule.first(count).with_traits(data.X))
        if early.X.shape[1]:
            fits = cross_validate(partial(fit_model, model, early), early.folds(), progress=progress)
            day = schedule.days[count - 1] if schedule.sown else None
            found = fold_scores(early, [(fit.test, fit.predicted) for fit in fits])
            table.append({"until": date, "days_after_sowing": day, "flights": count, **found})
    return table
