"""The model that users hold: it predicts, tells how good it is, and can be saved and loaded."""

from __future__ import annotations

import os
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from uavlai.errors import InputError
from uavlai.files import PathLike, check_output
from uavlai.models.storage.model_file import read_model, write_model
from uavlai.models.trained import Trained
from uavlai.models.validation.intervals import LEVEL
from uavlai.outputs.model_tables import date_lines
from uavlai.outputs.tables import json_values
from uavlai.readers.tables.table import TableLike
from uavlai.workflows.features import Features
from uavlai.workflows.modelling.prediction import with_predictions
from uavlai.workflows.modelling.source import paths_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MODEL_SUFFIXES = (".uavlai",)


class Model:
    """A trained model, as given by `train` and `load_model`.

    Parameters
    ----------
    trained : Trained
        The fitted parts and the record of their validation.
    inputs : list of str, optional
        The files that it came from, which `save` never overwrites.

    Examples
    --------
    >>> import uavlai
    >>> features = uavlai.extract("sample_data/plots.geojson", cube="sample_data/hsi.tif")
    >>> model = uavlai.train(features, truth="sample_data/lai.csv", target="lai", model="ridge")
    >>> model.held_out.columns.tolist()
    ['plot_id', 'date', 'fold', 'observed', 'predicted', 'low', 'high', 'outside_training']
    >>> model.save("lai.uavlai").name
    'lai.uavlai'
    """

    def __init__(self, trained: Trained, inputs: Sequence[str] = ()) -> None:
        self.trained = trained
        self.inputs = list(inputs)

    @property
    def target(self) -> str:
        """The name of the trait that it predicts."""
        return self.trained.target

    @property
    def predictors(self) -> list[str]:
        """The columns that it needs. Bands are named by their wavelength in nm."""
        return list(self.trained.predictors)

    @property
    def scores(self) -> dict[str, Any]:
        """On held-out rows: r2, rmse, mae, nrmse, bias, interval_coverage, flagged and more."""
        return dict(self.trained.scores)

    @property
    def held_out(self) -> pd.DataFrame:
        """Each training row as it was predicted while held out."""
        return pd.DataFrame(self.trained.summary()["held_out"])

    @property
    def by_date(self) -> pd.DataFrame:
        """The held-out scores within each date, and the range of the trait that was measured on it."""
        return pd.DataFrame(self.trained.summary()["by_date"])

    @property
    def plot_size(self) -> tuple[float, float] | None:
        """The median width and length of the training plots as drawn, in metres. None without polygons."""
        size = self.trained.plot_size_m
        return (size[0], size[1]) if size else None

    @property
    def importance(self) -> pd.DataFrame:
        """The rise in held-out RMSE when a feature, or a whole sensor, takes other rows' values."""
        columns = ["kind", "name", "sensor", "rmse_increase", "spread"]
        return pd.DataFrame(self.trained.importance, columns=columns)

    @property
    def summary(self) -> dict[str, Any]:
        """Scores, held-out rows, importance and settings, as the JSON values that `train --json` writes."""
        return json_values(self.trained.summary())

    def predict(
        self,
        table: TableLike,
        *,
        truth: TableLike | None = None,
        tolerance_days: float | None = None,
        id: str | None = None,
    ) -> Features | pd.DataFrame:
        """Predict the trait for every row. See `uavlai.predict`.

        Parameters
        ----------
        table : Features, DataFrame or path
            Per-plot features, which must include the model's `predictors`.
        truth : DataFrame or path, optional
            A few ground readings from this flight or site, which recalibrate the predictions and intervals.
        tolerance_days : float, default 3
            How far a reading may be from its flight.
        id : str, optional
            The column that names the plots. By default it is found by its name.

        Returns
        -------
        Features or DataFrame
            The table with predictions, intervals and flags.
        """
        return with_predictions(self.trained, self.inputs, table, truth, tolerance_days, id)

    def save(self, path: PathLike, overwrite: bool = False) -> Path:
        """Write the model file.

        Parameters
        ----------
        path : path
            Ending in `.uavlai`.
        overwrite : bool, default False
            Whether to replace an earlier file. An input is never replaced.

        Returns
        -------
        Path
        """
        target = check_output(path, overwrite=overwrite, inputs=self.inputs, suffixes=MODEL_SUFFIXES)
        write_model(self.trained, target)
        return target

    def figure(self) -> Figure:
        """Held-out predictions against measurements, beside the most important features.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from uavlai.outputs.figures.models import model_figure

        return model_figure(self.summary)

    def score_lines(self) -> list[str]:
        """The held-out scores, in words.

        Returns
        -------
        list of str
        """
        known = {name: float("nan") if value is None else value for name, value in self.scores.items()}
        accuracy = "R2 {r2:.3f}, RMSE {rmse:.4g}, MAE {mae:.4g}, nRMSE {nrmse:.1%}, bias {bias:+.3g}"
        return [
            f"Held out, {self.trained.validation}:",
            accuracy.format_map(known),
            f"{known['interval_coverage']:.0%} of rows inside their {LEVEL:.0%} interval, "
            f"{known['flagged']:.0%} flagged outside_training",
            *date_lines(self.summary),
            self.summary["applies_to"],
            *(
                f"On a new {step.name} ({step.count} held out): RMSE {step.rmse:.4g}, skill {step.skill:.2f}"
                for step in self.trained.steps
            ),
        ]

    def __repr__(self) -> str:
        return str(self.trained)

    def _repr_html_(self) -> str:
        lines = "<br>".join(map(escape, [*self.score_lines(), *self.trained.notes]))
        top = self.importance.query("kind == 'feature'").drop(columns="kind").head(8)
        table = top.to_html(index=False, float_format="{:.3g}".format) if len(top) else ""
        return f"<p><b>{escape(repr(self))}</b><br>{lines}</p>{table}"


def load_model(path: PathLike) -> Model:
    """Open a model file. It holds plain data only, and no code runs.

    Parameters
    ----------
    path : path
        A file written by `train` or `Model.save`, in this or any earlier release.

    Returns
    -------
    Model

    Examples
    --------
    >>> import uavlai
    >>> features = uavlai.extract("sample_data/plots.geojson", cube="sample_data/hsi.tif")
    >>> model = uavlai.train(features, truth="sample_data/lai.csv", target="lai", model="ridge")
    >>> uavlai.load_model(model.save("copy.uavlai")).scores == model.scores
    True
    """
    return Model(read_model(path), paths_of(path))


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


def as_model(model: Model | PathLike) -> Model:
    """A model, or the one in a file."""
    if not isinstance(model, Model | str | os.PathLike):
        raise InputError(f"A {type(model).__name__} is not a model. Give the model first, then the table.")
    return model if isinstance(model, Model) else load_model(model)
