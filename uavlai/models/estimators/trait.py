"""Any regressor made fit for field data: gaps are filled first, and predictions kept in a sensible range."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone

from uavlai.errors import InputError
from uavlai.models.data.dataset import Dataset
from uavlai.models.data.gaps import GapFiller
from uavlai.models.data.layout import Layout
from uavlai.models.estimators.adapter import Adapter
from uavlai.models.estimators.auto import AutoRegressor
from uavlai.models.estimators.functions import Blend, Pipeline, constant_member
from uavlai.models.estimators.fusion import FusionForest
from uavlai.models.estimators.named import NAMED

MODELS: dict[str, Any] = {"auto": AutoRegressor, **NAMED, "fusion": FusionForest}


class TraitRegressor(RegressorMixin, BaseEstimator):
    """`limits` are the least and greatest values that the trait can take."""

    def __init__(self, estimator: Any, limits: tuple[float, float]) -> None:
        self.estimator = estimator
        self.limits = limits

    @classmethod
    def of(cls, model: Any, data: Dataset) -> "TraitRegressor":
        """From one of our model names, or from a scikit-learn regressor."""
        if isinstance(model, str):
            model = MODELS[model_name(model)](random_state=data.procedure.seed)
        if isinstance(model, AutoRegressor):
            new_group, sparse = model.new_group or data.single_group, model.sparse or bool(data.schedule)
            model = clone(model).set_params(new_group=new_group, sparse=sparse)
        elif isinstance(model, FusionForest):
            model = clone(model).set_params(nir_from_nm=data.procedure.nir_from_nm)
        return cls(model, data.limits)

    def fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None, layout: Layout) -> Self:
        filler = GapFiller.fit(X, layout.shares())
        X = filler.fill(X)
        regression: Blend | Adapter
        if y.std() <= 1e-12 * abs(y.mean()):
            # On a fold of bare plots there is only one value to learn.
            regression = Blend([constant_member(y, X.shape[1])])
        elif type(self.estimator) in MODELS.values():
            regression = clone(self.estimator).fit(X, y, groups, layout).function_
        else:
            regression = Adapter(self.estimator, X, y, groups)
        self.function_ = Pipeline.bounded(filler, regression, y, self.limits)
        return self

    def fill(self, X: np.ndarray) -> np.ndarray:
        return self.function_.filler.fill(X)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.function_.predict(X)


def model_name(model: Any) -> str:
    """The name of one of our models or of a scikit-learn regressor. Anything else is refused."""
    if isinstance(model, str) and model.strip().lower() in MODELS:
        return model.strip().lower()
    if not isinstance(model, type) and all(hasattr(model, part) for part in ("fit", "predict", "get_params")):
        return type(model).__name__
    raise InputError(
        f"There is no model {model!r}. Use one of {', '.join(MODELS)} or, from Python, an instance of a "
        "scikit-learn regressor."
    )
