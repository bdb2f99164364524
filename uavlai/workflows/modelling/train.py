"""Train a model of a trait on per-plot features."""

from collections.abc import Sequence
from typing import Any

from uavlai.errors import InputError
from uavlai.models.dataset import Dataset
from uavlai.models.limits import UNBOUNDED
from uavlai.models.training.fitting import find_learner
from uavlai.models.training.train import train_model
from uavlai.models.training.validation import Progress
from uavlai.readers.tables.table import TableLike
from uavlai.workflows.modelling.model import Model
from uavlai.workflows.modelling.training_data import is_published, training_data


def train(
    table: TableLike,
    *,
    target: str,
    truth: TableLike | None = None,
    group: str | None = None,
    features: str | Sequence[str] | None = None,
    model: Any = "auto",
    preset: str | None = None,
    limits: tuple[float, float] | None = None,
    tolerance_days: float | None = None,
    id: str | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Model:
    """Fit a model of `target`, with scores and 90 % intervals from held-out rows.

    `table` is a result, a DataFrame or a file. `target` is one of its columns or of `truth`, which is joined
    by plot (the column `id`) and by date within `tolerance_days`. Folds keep each value of `group` whole; by
    default each plot. `features` are names, wildcards or wavelength ranges. `model` is auto, svr, rfr, hgbr,
    plsr, gpr, ridge or a scikit-learn regressor. `limits` are the least and greatest possible values.
    """
    find_learner(model)
    data = training_data(
        table,
        target=target,
        truth=truth,
        group=group,
        features=features,
        tolerance_days=tolerance_days,
        id=id,
    )
    published = is_published(preset, data, group)
    limits = _checked(limits, data) if limits else None
    trained = train_model(data, model, published=published, limits=limits, seed=seed, progress=progress)
    return Model(trained, data.inputs)


def _checked(limits: tuple[float, float], data: Dataset) -> tuple[float, float]:
    least, most = map(float, limits)
    if not least <= data.y.min() <= data.y.max() <= most:
        raise InputError(
            f"'{data.target}' was measured from {data.y.min():g} to {data.y.max():g}, which is not within "
            f"the limits {least:g} to {most:g}. Correct the measurements or --limits."
        )
    return max(least, -UNBOUNDED), min(most, UNBOUNDED)
