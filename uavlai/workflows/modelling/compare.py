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
from uavlai.models.trained import held_out_summary
from uavlai.models.validation.feature_sets import compare_sets, search_bands
from uavlai.models.validation.hold_outs import compare_flights, compare_hold_outs
from uavlai.outputs.model_tables import comparison_tables
from uavlai.outputs.tables import json_values
from uavlai.readers.tables.names import find_column
from uavlai.readers.tables.table import TableLike, source_name
from uavlai.workflows.modelling.source import as_list
from uavlai.workflows.modelling.training_data import training_data

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PUBLISHED_MODELS = ("svr", "rfr", "hgbr", "plsr")
FIGURES = ("sensors", "bands", "hold_outs", "by_flight", "importance", "held_out")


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
    def by_flight(self) -> pd.DataFrame:
        """For an end-of-season trait, the main model's scores from the flights up to each date."""
        return pd.DataFrame(self.summary["by_flight"])

    @property
    def importance(self) -> pd.DataFrame:
        """The rise in held-out RMSE when a feature, or a whole sensor, takes other rows' values."""
        return pd.DataFrame(self.summary["importance"])

    @property
    def indices(self) -> pd.DataFrame:
        """Each index's searched and fixed bands, with their r on all rows."""
        return pd.DataFrame(self.summary["indices"])

    def figures(self) -> dict[str, Figure]:
        """By the names in `FIGURES`; `bands` and `by_flight` only where they apply."""
        from uavlai.outputs.figures.models import comparison_figures

        return comparison_figures(self.summary)

    def tables(self) -> dict[str, pd.DataFrame]:
        """The results as text tables, by title."""
        return comparison_tables(self.summary)

    def __repr__(self) -> str:
        tables = self.tables().items()
        return "\n\n".join(f"{title}\n{table.to_string(index=False)}" for title, table in tables)

    def _repr_html_(self) -> str:
        tables = self.tables().items()
        html = "".join(f"<p><b>{escape(title)}</b></p>{t.to_html(index=False)}" for title, t in tables)
        return html + f"<p>{'<br>'.join(map(escape, self.summary['notes']))}</p>"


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
    until: Any = None,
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
        The main model. It is also tried under each kind of hold-out, and gives the importances.
    models : list or dict, default the potato study's four
        The other models. A dict gives names to scikit-learn regressors.
    hold_out : str or list of str, optional
        Columns to hold out, besides random folds, plots and dates.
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
    data = training_data(table, target, truth, group, features, tolerance_days, id, preset, seed, until)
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
        "by_flight": compare_flights(data, model, progress),
        **held_out_summary(held_out, data.labels("plot_id"), data.labels("date"), data.sites),
    }
    return Comparison(json_values(summary))
