"""The model that users hold: it predicts, tells how good it is, and can be saved and loaded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from uavlai.files import PathLike, check_output
from uavlai.models.layout import Layout
from uavlai.models.regression.blend import Blend
from uavlai.models.training.intervals import LEVEL
from uavlai.models.training.model_file import read_model, write_model
from uavlai.models.training.trained import Trained
from uavlai.outputs.tables import json_values
from uavlai.readers.tables.table import TableLike
from uavlai.workflows.modelling.training_data import paths_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from uavlai.workflows.features import Features

MODEL_SUFFIXES = (".uavlai",)


class Model:
    """A trained model. `inputs` are the files that it came from, which `save` never overwrites."""

    def __init__(self, trained: Trained, inputs: Sequence[str] = ()) -> None:
        self.trained = trained
        self.inputs = list(inputs)

    @property
    def target(self) -> str:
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
        return self.trained.held_out.table(self.trained.plots, self.trained.dates)

    @property
    def importance(self) -> pd.DataFrame:
        """The rise in held-out RMSE when a feature, or a whole sensor, takes other rows' values."""
        columns = ["kind", "name", "sensor", "rmse_increase", "spread"]
        return pd.DataFrame([asdict(entry) for entry in self.trained.importance], columns=columns)

    @property
    def summary(self) -> dict[str, Any]:
        """All of the above as JSON values; what `train --json` writes."""
        trained = self.trained
        members = trained.fit.regression.members if isinstance(trained.fit.regression, Blend) else []
        return json_values(
            {
                "kind": "train",
                "model": trained.name,
                "target": trained.target,
                "unit": trained.unit,
                **trained.scores,
                "interval_level": LEVEL,
                "validation": trained.validation,
                "group": trained.group,
                "n_rows": len(trained.plots),
                "members": [{"name": m.name, "weight": m.weight, "settings": m.tuned} for m in members],
                "notes": trained.notes,
                "truth": trained.truth,
                "settings": trained.settings,
                "version": trained.version,
                "predictors": trained.predictors,
                "wavelengths_nm": Layout.of(trained.predictors).wavelengths,
                "importance": self.importance.to_dict("records"),
                "held_out": self.held_out.to_dict("list"),
            }
        )

    def predict(self, table: TableLike) -> Features | pd.DataFrame:
        """The table with predictions added. See `uavlai.predict`."""
        from uavlai.workflows.modelling.predict import predict

        return predict(self, table)

    def save(self, path: PathLike, overwrite: bool = False) -> Path:
        """Write the model file."""
        target = check_output(path, overwrite=overwrite, inputs=self.inputs, suffixes=MODEL_SUFFIXES)
        write_model(self.trained, target)
        return target

    def figure(self) -> Figure:
        """Held-out predictions against measurements, beside the most important features."""
        from uavlai.outputs.figures.models import model_figure

        return model_figure(self.summary)

    def score_lines(self) -> list[str]:
        """The held-out scores, in words."""
        known = {name: float("nan") if value is None else value for name, value in self.scores.items()}
        return [
            f"Held out, {self.trained.validation}:",
            "R2 {r2:.3f}, RMSE {rmse:.4g}, MAE {mae:.4g}, nRMSE {nrmse:.1%}, bias {bias:+.3g}".format_map(
                known
            ),
            f"{known['interval_coverage']:.0%} of rows inside their {LEVEL:.0%} interval, "
            f"{known['flagged']:.0%} flagged outside_training",
        ]

    def __repr__(self) -> str:
        trained = self.trained
        count = len(trained.predictors)
        size = f"{len(trained.plots):,} rows of {count:,} predictor{'s' * (count != 1)}"
        return f"{trained.name} model of {self.target}, from {size}"

    def _repr_html_(self) -> str:
        lines = "<br>".join(map(escape, [*self.score_lines(), *self.trained.notes]))
        top = self.importance.query("kind == 'feature'").drop(columns="kind").head(8)
        table = top.to_html(index=False, float_format="{:.3g}".format) if len(top) else ""
        return f"<p><b>{escape(repr(self))}</b><br>{lines}</p>{table}"


def load_model(path: PathLike) -> Model:
    """Open a model file. It holds plain data only, and no code runs."""
    return Model(read_model(path), paths_of(path))
