"""Any regressor made fit for field data: gaps are filled first, and predictions kept in a sensible range."""

from typing import Any

import numpy as np
from sklearn.base import clone

from uavlai.errors import InputError
from uavlai.models.data.dataset import Dataset
from uavlai.models.data.gaps import GapFiller
from uavlai.models.estimators import named
from uavlai.models.estimators.adapter import Adapter
from uavlai.models.estimators.auto import AutoRegressor
from uavlai.models.estimators.functions import Blend, Pipeline, constant_member
from uavlai.models.estimators.fusion import FusionForest

MODELS: dict[str, Any] = {
    "auto": AutoRegressor,
    "svr": named.SupportVectors,
    "rfr": named.RandomForest,
    "hgbr": named.GradientBoosting,
    "plsr": named.PartialLeastSquares,
    "gpr": named.GaussianProcess,
    "ridge": named.Ridge,
    "fusion": FusionForest,
}


def fit_model(model: Any, data: Dataset, train: np.ndarray, test: np.ndarray) -> tuple[Pipeline, np.ndarray]:
    """One of our model names, or a scikit-learn regressor, fitted on one fold. See `cross_validate`."""
    estimator = MODELS[model_name(model)](data.procedure.seed) if isinstance(model, str) else clone(model)
    if isinstance(estimator, AutoRegressor):
        estimator.new_group |= data.single_group
        estimator.sparse |= bool(data.schedule)
    elif isinstance(estimator, FusionForest):
        estimator.nir_from_nm = data.procedure.nir_from_nm
    rows = data.X.to_numpy(float)
    filler = GapFiller.fit(rows[train], data.layout.shares())
    X, y = filler.fill(rows[train]), data.y[train]
    groups = None if data.groups is None else data.groups[train]
    regression: Blend | Adapter
    if y.std() <= 1e-12 * abs(y.mean()):
        # On a fold of bare plots there is only one value to learn.
        regression = Blend([constant_member(y, X.shape[1])])
    elif type(estimator) in MODELS.values():
        regression = estimator.fit(X, y, groups, data.layout).function_
    else:
        regression = Adapter(estimator, X, y, groups)
    pipeline = Pipeline.bounded(filler, regression, y, data.limits)
    return pipeline, pipeline.predict(rows[test])


def model_name(model: Any) -> str:
    """The name of one of our models or of a scikit-learn regressor. Anything else is refused."""
    if isinstance(model, str) and model.strip().lower() in MODELS:
        return model.strip().lower()
    # An instance may hide `predict` until it is fitted, as a stack of regressors does.
    if all(hasattr(type(model), part) for part in ("fit", "predict", "get_params")):
        return type(model).__name__
    raise InputError(
        f"There is no model {model!r}. Use one of {', '.join(MODELS)} or, from Python, an instance of a "
        "scikit-learn regressor."
    )
