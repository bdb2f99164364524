"""Train a model on all the rows, and judge and calibrate it on held-out ones."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from uavlai import __version__
from uavlai.models.data.dataset import Dataset, time_labels
from uavlai.models.data.folds import FoldFit, cross_validate
from uavlai.models.data.season_time import row_times
from uavlai.models.estimators.adapter import Adapter
from uavlai.models.estimators.functions import Pipeline
from uavlai.models.estimators.trait import fit_model, model_name
from uavlai.models.estimators.transforms import transformed
from uavlai.models.parallel import Progress
from uavlai.models.trained import Trained
from uavlai.models.validation.domain import Domain
from uavlai.models.validation.held_out import (
    calibrated,
    final_interval,
    held_out_rows,
    held_out_scores,
    with_intervals,
)
from uavlai.models.validation.importance import permutation_importance
from uavlai.models.validation.odd_flights import odd_flights
from uavlai.models.validation.recognition import Signatures
from uavlai.models.validation.scores import LITTLE_SKILL_R2, three_figures
from uavlai.models.validation.slips import far_reading
from uavlai.models.validation.steps import tested_steps
from uavlai.models.validation.unread_groups import factors_of
from uavlai.models.validation.within_flights import within_flights
from uavlai.models.validation.zeros import has_doubtful_zeros

log = logging.getLogger(__name__)

_TEST_ROWS = 8


def train_model(data: Dataset, model: Any = "auto", progress: Progress | None = None) -> Trained:
    """`model` is one of our names or a scikit-learn regressor."""
    # The final fit runs beside the folds, as one that trains on every row.
    folds = [(np.arange(len(data.y)), np.arange(1)), *data.folds()]
    final, *fits = cross_validate(partial(fit_model, model, data), folds, progress=progress)
    trained = assemble(data, model_name(model), final.estimator, fits, data.describe_folds(), final.train)
    # The named models, and the published procedure, stay the plain methods that papers compare.
    if trained.name == "auto" and data.procedure.keep_groups:
        trained = _within_flights(trained, data, final, fits)
    steps = tested_steps(data, model, trained.beyond_folds)
    factors = list(factors_of(data, trained.held_out))
    return replace(trained, importance=permutation_importance(data, fits), steps=steps, factors=factors)


def _within_flights(trained: Trained, data: Dataset, final: FoldFit, fits: Sequence[FoldFit]) -> Trained:
    """The model for more plots of its own flights, where their readings make it better."""
    if data.holds_out_environments or data.single_group:
        return trained
    change, blend, lines = within_flights(data, final, fits, trained.held_out)
    plain, predicted = trained.scores["rmse"] or 0, trained.held_out["predicted"] + change
    if change.any():
        held_out = with_intervals(data, trained.held_out.assign(predicted=predicted.clip(*data.limits)))
        trained = replace(trained, held_out=held_out, scores=_stored(held_out_scores(data, held_out)))
    if not blend:
        return trained
    note = (
        f"Each of the {len(lines)} flights is calibrated by its own readings, and the scores include that. "
        f"From the features alone, as for a row of another field, the RMSE is {three_figures(plain)}."
    )
    log.info(note)
    interval, notes = calibrated(data, trained.held_out), [*trained.notes, note]
    return replace(trained, flight_lines=lines, flight_blend=blend, flight_interval=interval, notes=notes)


def _stored(scores: dict[str, float]) -> dict[str, float | None]:
    return {score: value if math.isfinite(value) else None for score, value in scores.items()}


def assemble(
    data: Dataset, name: str, pipeline: Pipeline, fits: Sequence[FoldFit], validation: str, fitted: np.ndarray
) -> Trained:
    """A model of `pipeline`, which saw the rows `fitted`. `fits` are the same procedure on each fold."""
    X = data.X.to_numpy(float)
    filled, held_out = pipeline.filler.fill(X), held_out_rows(data, fits)
    if isinstance(pipeline.regression, Adapter) and (blend := pipeline.regression.as_blend(filled, name)):
        pipeline = replace(pipeline, regression=blend)
    scores, data = held_out_scores(data, held_out), replace(data, notes=list(data.notes))
    if scores["r2"] < LITTLE_SKILL_R2:
        data.warn(f"On held-out rows the model predicts {data.target} hardly better than its mean, or worse.")
    if has_doubtful_zeros(held_out, data.labels("date"), list(data.sites)):
        data.warn(
            f"{np.mean(data.y == 0):.0%} of the values of '{data.target}' are 0, for no visible reason. "
            "Where that means not measured, leave the cell empty, or the model learns it as a true 0."
        )
    if (row := far_reading(held_out)) is not None:
        place = " on ".join(filter(None, (data.labels(key)[row] for key in ("plot_id", "date"))))
        data.warn(
            f"The reading {data.y[row]:g} of '{data.target}' ({place or f'row {row + 1}'}) lies far from the "
            "others and from its prediction. Check it for a slip."
        )
    domain = Domain.fit(X, filled, data.layout, data.plots)
    odd = odd_flights(data, transformed(domain.transforms, filled), held_out)
    probe, sensors = filled[:: math.ceil(len(X) / _TEST_ROWS)], data.layout.sensors
    return Trained(
        name=name,
        target=data.target,
        unit=data.unit,
        predictors=list(data.X.columns),
        settings={prefix: own for prefix, own in data.settings.items() if prefix in sensors},
        pipeline=pipeline,
        domain=domain,
        odd_flights=odd,
        interval=final_interval(data, held_out),
        least=data.limits[0],
        most=data.limits[1],
        validation=validation,
        group=data.group,
        scores=_stored(scores),
        held_out=held_out,
        plots=data.labels("plot_id"),
        dates=data.labels("date"),
        sites=list(data.sites),
        importance=[],
        truth=data.truth,
        notes=data.notes,
        version=__version__,
        conditions={prefix: own for prefix, own in data.conditions.items() if prefix in sensors},
        plot_size_m=data.plot_size_m,
        schedule=data.schedule,
        flight_files=data.flight_files,
        places=data.places,
        single_group=data.single_group,
        times={name: sorted(set(own.dropna())) for name, own in time_labels(data.rows).items()},
        row_times=row_times(data.rows),
        signatures=Signatures.fit(filled, fitted),
        probe=probe,
        probe_answers=pipeline.predict(probe),
    )
