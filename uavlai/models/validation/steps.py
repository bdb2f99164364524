"""Test a model on new dates, years and sites, where its own folds hold out something else."""

import logging
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from uavlai.models.data.dataset import YEARS, Dataset, time_labels
from uavlai.models.data.folds import FEWEST_TO_FIT, Fold, cross_validate, subsample
from uavlai.models.data.season_time import season_numbers
from uavlai.models.estimators.base import MOST_TUNING_ROWS
from uavlai.models.estimators.trait import fit_model
from uavlai.models.validation.intervals import Interval, Step
from uavlai.models.validation.scores import scores
from uavlai.readers.tables.ids import as_ids
from uavlai.readers.tables.names import loose, natural_order
from uavlai.readers.tables.truth import PLACES

log = logging.getLogger(__name__)

# Two dates give a single difference, which cannot show how dates vary.
_FEWEST_GROUPS = 3
# With these, the tests of a step add about a quarter to the time of training on public tables.
_MOST_FOLDS = 4


def tested_steps(data: Dataset, model: Any, names: list[str]) -> list[Step]:
    """Those of the named steps that the rows can test. Each fold repeats all of the training."""
    steps = []
    for name in names:
        if (groups := _groups(data, name)) is None or not (folds := _folds(groups, data.procedure.seed)):
            continue
        try:
            fits = cross_validate(partial(fit_model, model, data), folds)
        except ValueError as error:
            # A user's estimator may need more rows or groups than these folds leave.
            log.warning("The model could not be tested on a new %s: %s", name, error)
            continue
        rows, predicted = np.hstack([fit.test for fit in fits]), np.hstack([fit.predicted for fit in fits])
        interval = Interval.fit(data.y[rows], predicted, np.ones(len(rows)), groups[rows], transfer=True)
        means = np.hstack([np.full(len(fit.test), data.y[fit.train].mean()) for fit in fits])
        rmse, of_mean = (scores(data.y[rows], each)["rmse"] for each in (predicted, means))
        steps.append(Step(name, len(set(groups)), rmse, 1 - (rmse / of_mean) ** 2, interval))
    return steps


def _groups(data: Dataset, name: str) -> np.ndarray | None:
    """Each row's date, year or site, numbered in order. Of farms and their fields, the farms count."""
    times, dates = time_labels(data.rows), pd.Series(data.labels("date"))
    if name == "site":
        columns = [as_ids(data.rows[column]) for column in data.rows if loose(column) in PLACES]
    elif name == "year":
        columns = [own for column, own in times.items() if column in YEARS]
        columns.append(season_numbers(dates))
    else:
        columns = [dates] if dates.any() else [own for column, own in times.items() if column not in YEARS]
    usable = [own.fillna("").astype(str) for own in columns if own.nunique() >= _FEWEST_GROUPS]
    if not usable or (name == "date" and data.schedule):
        return None
    labels = min(usable, key=pd.Series.nunique)
    return pd.Index(sorted(set(labels), key=natural_order)).get_indexer(labels)


def _folds(groups: np.ndarray, seed: int) -> list[Fold]:
    """The groups are dealt out in turn, so that no fold takes a whole part of the season. Empty if lopsided.

    Few folds and a sample of the rows keep the test quick. They leave less to learn from, so do not flatter.
    """
    fold, folds = groups % _MOST_FOLDS, []
    for number in np.unique(fold):
        train = np.flatnonzero(fold != number)
        folds.append((train[subsample(len(train), MOST_TUNING_ROWS, seed)], np.flatnonzero(fold == number)))
    return folds if min(len(train) for train, _ in folds) >= FEWEST_TO_FIT else []
