"""Predict a trait with a model or a model file."""

import os

import pandas as pd

from uavlai.errors import InputError
from uavlai.files import PathLike
from uavlai.readers.tables.table import TableLike
from uavlai.workflows.features import Features
from uavlai.workflows.modelling.model import Model, load_model


def predict(model: Model | PathLike, table: TableLike) -> Features | pd.DataFrame:
    """Predict a trait, with a 90 % interval and flags, for every row of a table.

    Missing features, and extraction settings that change their meaning, are refused.

    Parameters
    ----------
    model : Model or path
        From `train`, or its file.
    table : Features, DataFrame or path
        Per-plot features: a result of `extract` or `season`, its GeoPackage, or any table.

    Returns
    -------
    Features or DataFrame
        The table with `<target>_pred`, `<target>_low` and `<target>_high` in the trait's unit, and
        `outside_training`. A result or its GeoPackage gives `Features`; any other table a DataFrame.

    Examples
    --------
    >>> import uavlai
    >>> features = uavlai.extract("sample_data/plots.geojson", cube="sample_data/hsi.tif")
    >>> model = uavlai.train(features, truth="sample_data/lai.csv", target="lai", model="ridge")
    >>> predicted = uavlai.predict(model, features).table
    >>> bool(predicted.eval("lai_low <= lai_pred <= lai_high").all())
    True
    """
    if not isinstance(model, Model | str | os.PathLike):
        raise InputError(f"A {type(model).__name__} is not a model. Give the model first, then the table.")
    return (model if isinstance(model, Model) else load_model(model)).predict(table)
