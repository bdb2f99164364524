"""Predict a trait with a model or a model file."""

import pandas as pd

from uavlai.files import PathLike
from uavlai.readers.tables.table import TableLike
from uavlai.workflows.features import Features
from uavlai.workflows.modelling.model import Model, as_model


def predict(
    model: Model | PathLike,
    table: TableLike,
    *,
    truth: TableLike | None = None,
    tolerance_days: float | None = None,
    id: str | None = None,
) -> Features | pd.DataFrame:
    """Predict a trait, with a 90 % interval and flags, for every row of a table.

    A row that the model was trained on gets the prediction and interval that it had while held out.
    Missing features, and extraction settings that change their meaning, are refused. Another terrain
    model, camera, pixel size or method version is flagged.

    Parameters
    ----------
    model : Model or path
        From `train`, or its file.
    table : Features, DataFrame or path
        Per-plot features: a result of `extract` or `season`, its GeoPackage, or any table.
    truth : DataFrame or path, optional
        A few ground readings from this flight or site, which recalibrate the predictions and intervals.
    tolerance_days : float, default 3
        How far a reading may be from its flight.
    id : str, optional
        The column that names the plots. By default it is found by its name.

    Returns
    -------
    Features or DataFrame
        The table with `<target>_pred`, `<target>_low` and `<target>_high` in the trait's unit,
        `outside_training` and `in_training`. A result or its GeoPackage gives `Features`; any other table
        a DataFrame. A model of an end-of-season trait gives one row per plot.

    Examples
    --------
    >>> import uavlai
    >>> features = uavlai.extract("sample_data/plots.geojson", cube="sample_data/hsi.tif")
    >>> model = uavlai.train(features, truth="sample_data/lai.csv", target="lai", model="ridge")
    >>> predicted = uavlai.predict(model, features).table
    >>> bool(predicted.eval("lai_low <= lai_pred <= lai_high").all())
    True
    """
    return as_model(model).predict(table, truth=truth, tolerance_days=tolerance_days, id=id)
