"""Apply a model to a table of features."""

import logging
from copy import deepcopy
from dataclasses import replace
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from uavlai.columns import FLAGS, Column, free_names, join_flags, split_flags
from uavlai.errors import InputError
from uavlai.models.data.arrays import plausible
from uavlai.models.data.predictors import PREDICTION_ENDINGS
from uavlai.models.estimates import Estimates, is_outside
from uavlai.models.trained import Trained
from uavlai.models.validation.intervals import LEVEL, NORMAL_QUANTILE, interval_ends
from uavlai.models.validation.scores import LITTLE_SKILL_R2, scores, three_figures
from uavlai.models.validation.slips import in_other_unit, overturns, trained_on
from uavlai.models.validation.unread_groups import added_share
from uavlai.models.validation.zeros import has_doubtful_zeros
from uavlai.outputs.tables import json_values
from uavlai.readers.tables.table import TableLike
from uavlai.readers.tables.truth import DEFAULT_TOLERANCE_DAYS, join_truth, keyed
from uavlai.results.result import Result
from uavlai.results.run import Input
from uavlai.workflows.features import Features
from uavlai.workflows.modelling.model_rows import ModelRows
from uavlai.workflows.modelling.source import Source, as_list, paths_of

log = logging.getLogger(__name__)

OUTSIDE, IN_TRAINING = "outside_training", "in_training"
_IN_TRAINING_MEANS = "The row was measured for the model, so it is predicted without its own reading."
PREDICTION_FLAGS = {
    OUTSIDE: "The features are unlike the model's training data, so prediction and interval may be wrong.",
    "missing_features": "Some of the model's features are missing, and were estimated from the others.",
    "no_features": "All of the model's features are missing, so there is no prediction.",
    "other_conditions": "The features were made otherwise than the model's, so they may mean something else.",
    "unknown_conditions": "Only one of the table and the model records how its features were made, so they "
    "may mean something else. Use uavlai's own files for both, and keep their column qc_made_with.",
    "in_sample_fit": "The model was trained on this row, and its file is too old to give the held-out "
    "prediction. The fit is better than on new plots: train again before publishing it.",
    "little_skill": "On held-out rows, dates or sites the model did hardly better than the mean, so the "
    "prediction says little and even its interval may miss. Give predict a few readings as --truth.",
    "untested_flight": "The row is not shown to be of a training flight, and the model was never tested on "
    "another, so it may be biased beyond its interval. Give predict five of the flight's readings as "
    "--truth, or train on three dates, years or sites. If it is of a training field, give both tables its "
    "date and site.",
    "unread_group": "No plot of the row's treatment or cultivar was read, or none on its flight, so it may "
    "be biased beyond its wider interval. Read a few such plots, and give them to train or predict.",
    "early_stage": "The flight is earlier in the season than any that was read, and the prediction is near "
    "the lowest readings. A younger crop gets the same, so it may be far too high. Give predict five of the "
    "flight's readings as --truth.",
    "late_stage": "The flight is later in the season than any that was read, and the predictions fall short "
    "of the course of the readings, so they may be far off. Give predict five of the flight's readings as "
    "--truth, or train with them.",
    "doubtful_zeros": "Many training readings were 0 for no visible reason, and the model learnt them as "
    "true. Where 0 means not measured, leave the cell empty and train again.",
    "doubtful_readings": "The prediction depends on training readings that are a multiple or a fraction of "
    "what the other readings suggest. The model's notes name them. Check them for another unit, or for 0 in "
    "place of an empty cell, and train again.",
    "model_overturned": "The readings are a multiple or a fraction of the model's predictions, and the row "
    "follows the readings. It is right only if they are in the model's unit, and were taken in the same way.",
    "readings_disagree": "The readings miss the predictions by far more than the intervals allow. Check "
    "them for a slip or another unit, and predict again.",
}
MOST_READINGS = 1000
# Fewer readings cannot show both an offset and a slope, and their scatter, so they lift no flag.
_FEWEST_TO_VOUCH = 3
# A reading this many standard deviations from what the other readings predict is probably a slip.
_SUSPECT = 4.0
# It spoils every row once the readings' root-mean-square miss is this many, and is also more than the plots
# differ by. A sound reading at the end of the range may be missed widely, but by less than that.
_SPOILT = 2.0


def with_predictions(
    trained: Trained,
    inputs: list[str],
    table: TableLike,
    truth: TableLike | None,
    tolerance_days: float | None,
    id: str | None,
    as_result: bool = False,
    lenient: bool = False,
    where: str = "The table",
) -> Features | pd.DataFrame:
    """`inputs` are the files that the model came from. With `as_result`, a plain table gives one too.

    `lenient` is as in `is_outside`. `where` is what messages call a table that is no file.
    """
    rows = ModelRows.of(trained, Source.read(table, as_list(id), where), id)
    estimates, source = rows.estimates, rows.source
    recalibration: dict[str, Any] = {}
    beyond = np.zeros(len(rows.X), bool)
    if truth is not None:
        days = DEFAULT_TOLERANCE_DAYS if tolerance_days is None else tolerance_days
        estimates, recalibration = _recalibrated(rows, truth, days, id)
        if (beyond := rows.beyond_readings(estimates.in_training & ~rows.estimates.in_training)).any():
            rows.warnings.append(
                f"The readings keep to one end of the plots' numbers, so {beyond.sum():,} rows may be of "
                "another field. Read some of them too or, if it is one field, give it a column site."
            )
    elif trained.interval.new_date > 1 and (count := (estimates.untested & estimates.needs_readings).sum()):
        rows.notes.append(
            f"The model was not tested on the date or field of {count / len(rows.X):.0%} of the predictions, "
            "so their intervals are doubled. Read a few plots there, and give them to `train` or `predict`."
        )
    unread_group, sentences = rows.of_unread_treatments(estimates.in_training & ~rows.estimates.in_training)
    rows.warnings.extend(sentences)
    for level, notes in ((logging.INFO, rows.notes), (logging.WARNING, rows.warnings)):
        for note in notes:
            log.log(level, note)
    own = table if isinstance(table, pd.DataFrame) and not trained.schedule else source.table
    raised = _raised(rows, estimates, recalibration, beyond, lenient) | {"unread_group": unread_group}
    predicted = _predicted_table(source.result.table if source.result else own, trained, estimates, raised)
    if source.result is None and not as_result:
        return predicted

    result = replace(source.result, table=predicted) if source.result else Result(_with_keys(predicted))
    result = _described(result, trained, inputs, rows.notes + rows.warnings)
    if recalibration:
        result.run["predictions"][trained.target]["recalibration"] = json_values(recalibration)
    for role, file in (("features", table), ("truth", truth)):
        result.run["inputs"] += [Input(sensor=role, path=path, date=None) for path in paths_of(file)]
    return result


def _recalibrated(
    rows: ModelRows, truth: TableLike, days: float, id: str | None
) -> tuple[Estimates, dict[str, Any]]:
    """The estimates corrected by the readings in `truth`, and the record of that."""
    trained, source, before = rows.trained, rows.source, rows.estimates
    options: dict[str, Any] = {"tolerance_days": days, "id": id, "where": source.where, "flights": rows.flown}
    joined = join_truth(source.table, truth, [trained.target], **options)
    y, has_value = plausible(joined.table[joined.targets[0]].to_numpy(float)), ~np.isnan(before.values[0])
    # The model has already learnt all that its own training readings can tell.
    is_new = ~np.isnan(y) & ~before.in_training
    new_readings = np.where(is_new, y, np.nan)
    if joined.summary["largest_gap_days"] is None:
        _refuse_old_readings(trained, joined.table["plot_id"], new_readings)
    if not is_new.any() and (before.in_training & ~np.isnan(y)).any():
        rows.notes.append("The model was trained on all of these readings, so they change nothing.")
        return before, {}
    rows.check_one_row_each(new_readings)
    settled = before.in_training | (rows.on_flights_of(before.in_training) & ~rows.on_flights_of(is_new))
    elsewhere = has_value & ~settled & rows.out_of_reach(is_new)
    if elsewhere.any():
        rows.warnings.append(
            f"By their names or places, {elsewhere.sum():,} rows may be of another field than the readings, "
            "and are not corrected. Read some of them too or, if it is one field, give it a column site."
        )
    known = np.flatnonzero(has_value & ~settled & ~elsewhere)
    y = y[known]
    read = np.flatnonzero(~np.isnan(y))
    if not 0 < len(read) <= MOST_READINGS:
        raise InputError(
            f"{len(read):,} readings belong to rows with a prediction, and recalibration takes from 1 to "
            f"{MOST_READINGS:,}. Check their plots or, with so many, train a model on them."
        )
    if not trained.least <= y[read].min() <= y[read].max() <= trained.most:
        raise InputError(
            f"The readings run from {y[read].min():g} to {y[read].max():g}, which {trained.target} could not "
            f"in training. Give them in the model's unit, and leave missing ones empty."
        )
    new = rows.for_recalibration(known)
    predicted, spread = new.recalibrated(read, y[read], trained.interval.is_for_transfer)
    predicted = np.clip(predicted, *trained.limits)
    values, used = before.values.copy(), before.in_training.copy()
    used[known[read]] = True
    unread = {name: own[known] for name, own in rows.still_unread(used & ~before.in_training).items()}
    half = NORMAL_QUANTILE * np.hypot(spread, added_share(trained.factors, unread) * new.error)
    values[:, known] = predicted, *interval_ends(predicted, half, trained.limits)

    old, now = (scores(y[read], each[read]) for each in (new.predicted, predicted))
    rows.notes.append(
        f"Recalibrated with {len(read)} readings. On them the model's bias was {old['bias']:+.3g} and its "
        f"RMSE {three_figures(old['rmse'])}; that is now {three_figures(now['rmse'])}, each left out in turn."
    )
    misfit = np.abs(y - predicted)[read] / spread[read]
    if len(read) > 2 and misfit.max() > _SUSPECT:
        plot = joined.table["plot_id"].iloc[known[read[misfit.argmax()]]]
        rows.warnings.append(f"The reading of plot {plot} disagrees with the others. Check it for a slip.")
    widely = np.mean(misfit**2) > _SPOILT**2 and now["rmse"] > new.predicted.std()
    # A crop that is younger or older than any that was read may truly be a factor from its prediction.
    other_stage = (before.too_early | before.too_late)[known[read]].any()
    comparable, (_, low, high) = not other_stage and trained.least >= 0, before.values[:, known[read]]
    rescaled = comparable and in_other_unit(y[read], new.predicted[read], low, high)
    disagree = bool(rescaled or (misfit.max() > _SUSPECT and widely))
    record = {
        "readings": len(read),
        "bias_before": old["bias"],
        "rmse_before": old["rmse"],
        "rmse": now["rmse"],
        "readings_disagree": disagree,
        "model_overturned": comparable and overturns(y[read], new.predicted[read], new.error[read]),
    }
    return before._replace(values=values, in_training=used), record | {"truth": joined.summary}


def _refuse_old_readings(trained: Trained, plots: pd.Series, readings: np.ndarray) -> None:
    """Readings without a date or year fit any flight of plots with their names. Only their values tell."""
    if count := trained_on(plots, readings, trained.readings[["plot", "observed"]]).sum():
        raise InputError(
            f"{count} of the readings are those that the model was trained on, but their plots have other "
            "features here. Give only the readings of this season and field, or none."
        )


def _with_keys(predicted: pd.DataFrame) -> pd.DataFrame:
    """A plain table with the keys of a result."""
    try:
        predicted = keyed(predicted, "The table")
    except InputError as error:
        log.warning("%s The dates are kept as text.", error)
    if "date" in predicted and predicted["date"].dtype.kind != "M":
        # In a result, `date` always holds dates.
        predicted = predicted.rename(columns={"date": free_names(predicted.columns, ["date"])["date"]})
    return predicted


def _raised(
    rows: ModelRows, final: Estimates, recalibration: dict[str, Any], beyond: np.ndarray, lenient: bool
) -> dict[str, np.ndarray]:
    """The rows with each of `PREDICTION_FLAGS`. Readings vouch for their own flight, not `beyond`."""
    read = final.in_training & ~rows.estimates.in_training
    corrected = final.values[0] != rows.estimates.values[0]
    trained, gaps = rows.trained, np.isnan(rows.X)
    empty = gaps.all(axis=1)
    # A flight that holds training rows was made as they were.
    unknown = rows.unknown & ~rows.on_flights_of(rows.estimates.in_training)
    unread = ~empty & ~rows.on_flights_of(read & (read.sum() >= _FEWEST_TO_VOUCH))
    # What is unlike about a whole flight is what its readings have corrected.
    excused = ~unread & ~beyond & rows.usual_on_flight if read.any() else np.False_
    return {
        OUTSIDE: (is_outside(trained, rows.estimates, lenient) & ~excused) | rows.differs,
        "missing_features": gaps.any(axis=1) & ~empty,
        "no_features": empty,
        "other_conditions": rows.differs,
        "unknown_conditions": unknown & (not recalibration),
        "in_sample_fit": rows.estimates.in_training & (trained.signatures is None),
        "little_skill": unread & (rows.estimates.unskilled | ((trained.scores["r2"] or 0) < LITTLE_SKILL_R2)),
        "untested_flight": (unread & rows.estimates.needs_readings) | beyond,
        "early_stage": unread & rows.estimates.too_early,
        "late_stage": unread & rows.estimates.too_late,
        "doubtful_zeros": ~empty & has_doubtful_zeros(trained.held_out, trained.dates, trained.sites),
        "doubtful_readings": unread & rows.estimates.doubtful,
        "model_overturned": ~empty & corrected & recalibration.get("model_overturned", False),
        "readings_disagree": ~empty & corrected & recalibration.get("readings_disagree", False),
    }


def _predicted_table(
    table: pd.DataFrame, trained: Trained, estimates: Estimates, raised: dict[str, np.ndarray]
) -> pd.DataFrame:
    values, in_training = estimates.values, estimates.in_training
    names = [trained.target + ending for ending in PREDICTION_ENDINGS]
    # The flags are shared by all the table's predictions, so earlier ones stay while another's are there.
    shared = any(str(name).endswith("_pred") and name != names[0] for name in table.columns)

    @cache
    def flags_of(earlier: object, *own: bool) -> str:
        kept = [flag for flag in split_flags(earlier) if shared or flag not in PREDICTION_FLAGS]
        return join_flags([*kept, *compress(raised, own)])

    earlier = table[FLAGS].tolist() if FLAGS in table else [""] * len(table)
    flags = list(map(flags_of, earlier, *(each.tolist() for each in raised.values())))
    if shared and IN_TRAINING in table:
        in_training = in_training | table[IN_TRAINING].eq(True).to_numpy(bool, na_value=False)
    columns: dict[str, Any] = dict(zip(names, values, strict=True))
    columns |= {OUTSIDE: [OUTSIDE in cell for cell in flags], IN_TRAINING: in_training, FLAGS: flags}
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
        IN_TRAINING: Column("In the training data", "", _IN_TRAINING_MEANS),
    }
    files = [path for path in inputs if path.lower().endswith(".uavlai")]
    summary = trained.summary() | {"model_file": files[0] if files else None}
    run.setdefault("predictions", {})[target] = json_values(summary)
    run["inputs"] = [*run.get("inputs", []), *(Input(sensor="model", path=p, date=None) for p in files)]
    run["flags"] = {**run.get("flags", {}), **PREDICTION_FLAGS}
    run["notes"] = [*run.get("notes", []), *(note for note in notes if note not in run.get("notes", []))]
    return Features(result.table, dict(result.layers), {**result.columns, **columns}, run)
