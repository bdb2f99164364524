"""Apply a model to a table of features."""

import logging
from copy import deepcopy
from dataclasses import replace
from functools import cache
from itertools import compress

import numpy as np
import pandas as pd

from uavlai.columns import FLAGS, Column, free_names, join_flags, split_flags
from uavlai.errors import InputError
from uavlai.models.data.predictors import PREDICTION_ENDINGS, find_predictors
from uavlai.models.trained import Trained
from uavlai.models.validation.intervals import LEVEL
from uavlai.outputs.tables import json_values
from uavlai.readers.tables.table import TableLike
from uavlai.readers.tables.truth import keyed
from uavlai.results.result import Result
from uavlai.results.run import Input
from uavlai.workflows.features import Features
from uavlai.workflows.modelling.training_data import Source, paths_of

log = logging.getLogger(__name__)

OUTSIDE, MISSING, EMPTY = "outside_training", "missing_features", "no_features"
PREDICTION_FLAGS = {
    OUTSIDE: "The features are unlike the model's training data, so prediction and interval may be wrong.",
    MISSING: "Some of the model's features are missing, and were estimated from the others.",
    EMPTY: "All of the model's features are missing, so there is no prediction.",
}


def with_predictions(trained: Trained, inputs: list[str], table: TableLike) -> Features | pd.DataFrame:
    """`inputs` are the files that the model came from."""
    source = Source.read(table)
    if not len(source.table):
        raise InputError(f"{source.where}: has no rows. Give a table of plots and their features.")
    X, notes = find_predictors(source.table, trained.predictors, source.where)
    notes += _compare_settings(trained, source)
    for note in notes:
        log.info(note)
    own = source.result.table if source.result else table if isinstance(table, pd.DataFrame) else source.table
    predicted = _predicted_table(own, trained, X)
    if source.result is None:
        return predicted

    result = _described(replace(source.result, table=predicted), trained, inputs, notes)
    result.run["inputs"] += [{"sensor": "features", "path": path, "date": None} for path in paths_of(table)]
    return result


def as_features(predicted: pd.DataFrame, trained: Trained, inputs: list[str]) -> Features:
    """The predictions for a plain table as a result, to be saved as a GeoPackage."""
    try:
        predicted = keyed(predicted, "The table")
    except InputError as error:
        log.warning("%s The dates are kept as text.", error)
    if "date" in predicted and predicted["date"].dtype.kind != "M":
        # In a result, `date` always holds dates.
        predicted = predicted.rename(columns={"date": free_names(predicted.columns, ["date"])["date"]})
    return _described(Result(predicted), trained, inputs, [])


def _compare_settings(trained: Trained, source: Source) -> list[str]:
    theirs = source.settings()
    if trained.settings and not theirs:
        return ["The table records no extraction settings, so they were not compared with the model's."]
    differences = {
        name: f"{name} is {_shown(theirs[prefix][name])} here but was {_shown(value)} in training"
        for prefix, settings in trained.settings.items()
        for name, value in settings.items()
        if theirs.get(prefix, {}).get(name, value) != value
    }
    if differences:
        raise InputError(
            f"{source.where}: was extracted with settings that change what the model's features mean: "
            f"{'; '.join(differences.values())}. Extract again with the model's settings, or train anew."
        )
    return []


def _shown(value: object) -> str:
    return "automatic" if value is None else repr(value)


def _predicted_table(table: pd.DataFrame, trained: Trained, X: np.ndarray) -> pd.DataFrame:
    *values, outside = trained.estimate(X)
    names = [trained.target + ending for ending in PREDICTION_ENDINGS]
    gaps = np.isnan(X)
    empty = gaps.all(axis=1)
    # The flags are shared by all the table's predictions, so earlier ones stay while another's are there.
    shared = any(str(name).endswith("_pred") and name != names[0] for name in table.columns)

    @cache
    def flags_of(earlier: object, *raised: bool) -> str:
        kept = [flag for flag in split_flags(earlier) if shared or flag not in PREDICTION_FLAGS]
        return join_flags([*kept, *compress(PREDICTION_FLAGS, raised)])

    earlier = table[FLAGS].tolist() if FLAGS in table else [""] * len(table)
    flags = list(
        map(flags_of, earlier, outside.tolist(), (gaps.any(axis=1) & ~empty).tolist(), empty.tolist())
    )
    columns = dict(zip(names, values, strict=True))
    columns |= {OUTSIDE: np.array([OUTSIDE in cell for cell in flags]), FLAGS: np.array(flags)}
    replaced = [name for name in table.columns if str(name).lower() in map(str.lower, columns)]
    return pd.concat([table.drop(columns=replaced), pd.DataFrame(columns, table.index)], axis=1)


def _described(result: Result, trained: Trained, inputs: list[str], notes: list[str]) -> Features:
    """A result with the dictionary entries and the record of a model's predictions."""
    run = deepcopy(result.run)
    target, interval = trained.target, f"end of the {LEVEL:.0%} prediction interval"
    label = target.upper() if target.lower() in ("lai", "pai") else target
    columns = {
        f"{target}_pred": Column(f"Predicted {label}", trained.unit, f"By the {trained}"),
        f"{target}_low": Column(f"Predicted {label}, low", trained.unit, f"Lower {interval}"),
        f"{target}_high": Column(f"Predicted {label}, high", trained.unit, f"Upper {interval}"),
        OUTSIDE: Column("Outside the training data", "", PREDICTION_FLAGS[OUTSIDE]),
    }
    files = [path for path in inputs if path.lower().endswith(".uavlai")]
    run.setdefault("predictions", {})[target] = json_values(
        trained.summary() | {"model_file": files[0] if files else None}
    )
    run["inputs"] = [*run.get("inputs", []), *(Input(sensor="model", path=p, date=None) for p in files)]
    run["flags"] = {**run.get("flags", {}), **PREDICTION_FLAGS}
    run["notes"] = [*run.get("notes", []), *(note for note in notes if note not in run.get("notes", []))]
    return Features(result.table, dict(result.layers), {**result.columns, **columns}, run)
