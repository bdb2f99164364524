"""Train a model of a trait on per-plot features."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from uavlai.errors import InputError
from uavlai.models.data.dataset import Dataset
from uavlai.models.data.limits import UNBOUNDED
from uavlai.models.estimators.trait import model_name
from uavlai.models.parallel import Progress
from uavlai.models.validation.training import train_model
from uavlai.readers.tables.table import TableLike
from uavlai.workflows.modelling.model import Model
from uavlai.workflows.modelling.training_data import training_data


def train(
    table: TableLike,
    *,
    target: str,
    truth: TableLike | None = None,
    group: str | None = None,
    features: str | Sequence[str] | None = None,
    model: Any = "auto",
    until: Any = None,
    preset: str | None = None,
    limits: tuple[float, float] | None = None,
    tolerance_days: float | None = None,
    id: str | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Model:
    """Fit a model of a trait, with scores and 90 % intervals from held-out rows.

    Validation is nested: gap filling, tuning and blending are all repeated inside each training fold. The
    model that is returned is the same procedure run on all rows.

    Parameters
    ----------
    table : Features, DataFrame or path
        Per-plot features: a result of `extract` or `season`, its GeoPackage, or any table.
    target : str
        The trait: a column of `table` or of `truth`. One without a date, or with the same value on all of a
        plot's flights, is an end-of-season trait, and is learnt from one row per plot.
    truth : DataFrame or path, optional
        Ground measurements, joined by plot and date. Not needed if `table` has the target.
    group : str, optional
        The column whose values are held out whole, such as `date` or `year`. By default, the plot or,
        with one row per plot, the genotype.
    features : str or list of str, optional
        The predictors: names, wildcards (`lidar_*`), `bands`, or wavelengths in nm (`400-900`). By default,
        every sensor's columns and the bands.
    model : str or scikit-learn regressor, default "auto"
        auto, svr, rfr, hgbr, plsr, gpr, ridge or fusion, or any regressor or pipeline.
    limits : (float, float), optional
        The trait's least and greatest possible values, in its own unit.
    until : str or date, optional
        Use only the flights up to this date.
    preset : {"default", "published"}, optional
        `published` validates as the paper did.
    tolerance_days : float, default 3
        How far a measurement may be from its flight.
    id : str, optional
        The column that names the plots. By default it is found by its name.
    seed : int, default 0
        For the folds and trees.
    progress : callable, optional
        Called with a stage's name and the fraction of it that is done.

    Returns
    -------
    Model

    Examples
    --------
    >>> import uavlai
    >>> features = uavlai.extract("sample_data/plots.geojson", cube="sample_data/hsi.tif")
    >>> model = uavlai.train(features, truth="sample_data/lai.csv", target="lai", model="ridge")
    >>> model.scores["n"], model.scores["r2"] > 0.7
    (32, True)
    """
    model_name(model)
    data = training_data(table, target, truth, group, features, tolerance_days, id, preset, seed, until)
    data = replace(data, limits=_checked(limits, data)) if limits else data
    return Model(train_model(data, model, progress), data.inputs)


def _checked(limits: tuple[float, float], data: Dataset) -> tuple[float, float]:
    least, most = map(float, limits)
    if not least <= data.y.min() <= data.y.max() <= most:
        raise InputError(
            f"'{data.target}' was measured from {data.y.min():g} to {data.y.max():g}, which is not within "
            f"the limits {least:g} to {most:g}. Correct the measurements or --limits."
        )
    return max(least, -UNBOUNDED), min(most, UNBOUNDED)
