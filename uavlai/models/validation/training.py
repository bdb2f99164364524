"""Train a model on all the rows, and judge and calibrate it on held-out ones."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from uavlai import __version__
from uavlai.models.data.dataset import Dataset
from uavlai.models.estimators.adapter import Adapter
from uavlai.models.estimators.functions import Pipeline
from uavlai.models.estimators.trait import TraitRegressor, model_name
from uavlai.models.parallel import Progress
from uavlai.models.trained import Trained
from uavlai.models.validation.cross_validation import FoldFit, cross_validate
from uavlai.models.validation.domain import Domain
from uavlai.models.validation.held_out import final_interval, held_out_rows, held_out_scores
from uavlai.models.validation.importance import permutation_importance
from uavlai.models.validation.recognition import Signatures
from uavlai.models.validation.scores import LITTLE_SKILL_R2

_TEST_ROWS = 8


def train_model(data: Dataset, model: Any = "auto", progress: Progress | None = None) -> Trained:
    """`model` is one of our names or a scikit-learn regressor."""
    # The final fit runs beside the folds, as one that trains on every row.
    folds = [(np.arange(len(data.y)), np.arange(1)), *data.folds()]
    final, *fits = cross_validate(TraitRegressor.of(model, data), data, folds, progress=progress)
    trained = assemble(
        data, model_name(model), final.estimator.function_, fits, data.describe_folds(), final.train
    )
    return replace(trained, importance=permutation_importance(data, fits))


def assemble(
    data: Dataset, name: str, pipeline: Pipeline, fits: Sequence[FoldFit], validation: str, fitted: np.ndarray
) -> Trained:
    """A model of `pipeline`, which saw the rows `fitted`. `fits` are the same procedure on each fold."""
    X = data.X.to_numpy(float)
    filled, held_out = pipeline.filler.fill(X), held_out_rows(data, fits)
    if isinstance(pipeline.regression, Adapter):
        pipeline = replace(
            pipeline, regression=pipeline.regression.as_blend(filled, name) or pipeline.regression
        )
    scores, data = held_out_scores(data, held_out), replace(data, notes=list(data.notes))
    if scores["r2"] < LITTLE_SKILL_R2:
        data.warn(f"On held-out rows the model predicts {data.target} hardly better than its mean, or worse.")
    probe = filled[:: math.ceil(len(X) / _TEST_ROWS)]
    return Trained(
        name=name,
        target=data.target,
        unit=data.unit,
        predictors=list(data.X.columns),
        settings={
            prefix: values for prefix, values in data.settings.items() if prefix in data.layout.sensors
        },
        pipeline=pipeline,
        domain=Domain.fit(X, filled, data.layout, data.plots),
        interval=final_interval(data, held_out),
        least=data.limits[0],
        most=data.limits[1],
        validation=validation,
        group=data.group,
        scores={score: value if math.isfinite(value) else None for score, value in scores.items()},
        held_out=held_out,
        plots=data.labels("plot_id"),
        dates=data.labels("date"),
        importance=[],
        truth=data.truth,
        notes=data.notes,
        version=__version__,
        conditions={prefix: own for prefix, own in data.conditions.items() if prefix in data.layout.sensors},
        plot_size_m=data.plot_size_m,
        schedule=data.schedule,
        signatures=Signatures.fit(filled, fitted),
        probe=probe,
        probe_answers=pipeline.predict(probe),
    )
