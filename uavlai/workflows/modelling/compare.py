"""Compare sensors, models, choices of bands and kinds of hold-out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

import pandas as pd

from uavlai.errors import InputError
from uavlai.models.estimators.trait import model_name
from uavlai.models.estimators.transforms import FEWEST_BANDS
from uavlai.models.parallel import Progress
from uavlai.models.trained import named_rows
from uavlai.models.validation.feature_sets import compare_sets, search_bands
from uavlai.models.validation.hold_outs import compare_hold_outs
from uavlai.models.validation.scores import three_figures
from uavlai.outputs.band_tables import index_cells, number_text
from uavlai.outputs.tables import json_values
from uavlai.readers.tables.names import find_column
from uavlai.readers.tables.table import TableLike, source_name
from uavlai.workflows.modelling.training_data import as_list, training_data

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PUBLISHED_MODELS = ("svr", "rfr", "hgbr", "plsr")
FIGURES = ("sensors", "bands", "hold_outs", "importance", "held_out")


@dataclass(frozen=True, repr=False)
class Comparison:
    """`summary` holds everything as JSON values; it is what `compare --json` writes."""

    summary: dict[str, Any]

    @property
    def scores(self) -> pd.DataFrame:
        """One row for each set of features and model."""
        return pd.DataFrame(self.summary["scores"])

    @property
    def hold_outs(self) -> pd.DataFrame:
        """The main model under each kind of hold-out, beside the baseline."""
        return pd.DataFrame(self.summary["hold_outs"])

    @property
    def importance(self) -> pd.DataFrame:
        """The rise in held-out RMSE when a feature, or a whole sensor, takes other rows' values."""
        return pd.DataFrame(self.summary["importance"])

    @property
    def indices(self) -> pd.DataFrame:
        """Each index's searched and fixed bands, with their r on all rows."""
        return pd.DataFrame(self.summary["indices"])

    def figures(self) -> dict[str, Figure]:
        """By the names in `FIGURES`; `bands` only if the table has any."""
        from uavlai.outputs.figures.models import comparison_figures

        return comparison_figures(self.summary)

    def tables(self) -> dict[str, pd.DataFrame]:
        """The results as text tables, by title."""
        summary, tables = self.summary, {}
        for kind, title in (("sensors", "Sensors and models"), ("bands", "Band choices and models")):
            rows: dict[str, dict[str, Any]] = {}
            for row in summary["scores"]:
                if row["kind"] == kind:
                    cells = rows.setdefault(
                        row["features"], {"features": row["features"], "n": row["n_features"]}
                    )
                    cells[row["model"]] = f"{number_text(row['r2'], '.3f')} ({three_figures(row['rmse'])})"
            tables[f"{title}: R2 (RMSE), {summary['validation']}"] = pd.DataFrame(list(rows.values()))
        tables["Index bands in nm, with r on all rows"] = pd.DataFrame(
            index_cells(summary["indices"], ".0f"),
            columns=["index", "searched", "searched r", "fixed", "fixed r"],
        )
        tables[f"Kinds of hold-out, {summary['model']} on all features"] = pd.DataFrame(
            {
                "held out": row["hold_out"],
                "R2": number_text(row["r2"], ".3f"),
                "RMSE": three_figures(row["rmse"]),
                "in interval": f"{row['interval_coverage']:.0%}",
                "flagged": f"{row['flagged']:.0%}",
                f"{summary['baseline']}: R2": number_text(row["baseline_r2"], ".3f"),
                f"{summary['baseline']}: RMSE": three_figures(row["baseline_rmse"]),
            }
            for row in summary["hold_outs"]
        )
        sensors, features = (
            [r for r in summary["importance"] if r["kind"] == k] for k in ("sensor", "feature")
        )
        tables["Importance: rise in held-out RMSE"] = pd.DataFrame(
            {"kind": row["kind"], "name": row["name"], "rise": three_figures(row["rmse_increase"])}
            for row in (sensors if len(sensors) > 1 else []) + features[:8]
        )
        return {title: table for title, table in tables.items() if len(table)}

    def __repr__(self) -> str:
        return "\n\n".join(
            f"{title}\n{table.to_string(index=False)}" for title, table in self.tables().items()
        )

    def _repr_html_(self) -> str:
        tables = (
            f"<p><b>{escape(title)}</b></p>{t.to_html(index=False)}" for title, t in self.tables().items()
        )
        return "".join(tables) + f"<p>{'<br>'.join(map(escape, self.summary['notes']))}</p>"


def compare(
    table: TableLike,
    *,
    target: str,
    truth: TableLike | None = None,
    group: str | None = None,
    features: str | Sequence[str] | None = None,
    model: Any = "auto",
    models: Sequence[Any] | Mapping[str, Any] = PUBLISHED_MODELS,
    hold_out: str | Sequence[str] = (),
    preset: str | None = None,
    tolerance_days: float | None = None,
    id: str | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Comparison:
    """Score several models on each sensor, combination of sensors and choice of bands, on the same folds.

    Parameters
    ----------
    table : Features, DataFrame or path
        Per-plot features: a result of `extract` or `season`, its GeoPackage, or any table.
    target : str
        The trait: a column of `table` or of `truth`.
    truth : DataFrame or path, optional
        Ground measurements, joined by plot and date. Not needed if `table` has the target.
    group : str, optional
        The column whose values are held out whole, such as `date` or `year`. By default, the plot.
    features : str or list of str, optional
        The predictors: names, wildcards (`lidar_*`), `bands`, or wavelengths in nm (`400-900`). By default,
        every sensor's columns and the bands.
    model : str or scikit-learn regressor, default "auto"
        The main model. It is also tried under each kind of hold-out, and gives the importances.
    models : list or dict, default the potato study's four
        The other models. A dict gives names to scikit-learn regressors.
    hold_out : str or list of str, optional
        Columns to hold out, besides random folds, plots and dates.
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
    Comparison
        With the tables `scores`, `hold_outs`, `indices` and `importance`, and `figures()`.

    Examples
    --------
    >>> import uavlai
    >>> features = uavlai.extract("sample_data/plots.geojson", cube="sample_data/hsi.tif")
    >>> options = dict(truth="sample_data/lai.csv", target="lai", features="hsi_*")
    >>> found = uavlai.compare(features, **options, model="ridge", models=["plsr"])
    >>> found.scores[["features", "model"]]
      features  model
    0      hsi   plsr
    1      hsi  ridge
    """
    name, choices = model_name(model), as_list(models) if isinstance(models, str) else models
    names = list(map(model_name, choices.values() if isinstance(choices, Mapping) else choices))
    named = dict(choices) if isinstance(choices, Mapping) else dict(zip(names, choices, strict=True))
    if len(named) < len(choices):
        raise InputError("Two of the models have the same name. Give them as a dict, with a name for each.")
    data = training_data(table, target, truth, group, features, tolerance_days, id, preset, seed)
    columns = [find_column(data.rows.columns, column, source_name(table)) for column in as_list(hold_out)]
    hold_outs, importance, held_out = compare_hold_outs(data, model, columns, progress)
    summary = {
        "kind": "compare",
        "model": name,
        "target": data.target,
        "unit": data.unit,
        "n_rows": len(data.y),
        "validation": data.describe_folds(),
        "group": data.group,
        "baseline": "date only" if len(set(data.labels("date"))) > 1 else "mean only",
        "notes": data.notes,
        "truth": data.truth,
        "scores": compare_sets(data, {**named, name: model}, progress),
        "indices": search_bands(data).table_ if len(data.layout.bands) >= FEWEST_BANDS else [],
        "hold_outs": hold_outs,
        "importance": importance,
        "held_out": named_rows(held_out, data.labels("plot_id"), data.labels("date")).to_dict("list"),
    }
    return Comparison(json_values(summary))
