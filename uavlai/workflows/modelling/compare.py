"""Compare sensors, models, choices of bands and kinds of hold-out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from html import escape
from typing import TYPE_CHECKING, Any

import pandas as pd

from uavlai.errors import InputError
from uavlai.models.comparison.feature_sets import compare_sets, search_bands
from uavlai.models.comparison.hold_outs import compare_hold_outs
from uavlai.models.regression.views import FEWEST_BANDS
from uavlai.models.scores import three_figures
from uavlai.models.training.fitting import find_learner
from uavlai.models.training.validation import Progress
from uavlai.outputs.tables import json_values
from uavlai.readers.tables.names import find_column
from uavlai.readers.tables.table import TableLike, source_name
from uavlai.workflows.modelling.training_data import as_list, is_published, training_data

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
                    cells[row["model"]] = f"{_number(row['r2'], '.3f')} ({three_figures(row['rmse'])})"
            tables[f"{title}: R2 (RMSE), {summary['validation']}"] = pd.DataFrame(list(rows.values()))
        tables["Index bands in nm, with r on all rows"] = pd.DataFrame(
            {
                "index": row["index"],
                **{
                    label: cell
                    for kind in ("searched", "fixed")
                    for label, cell in (
                        (kind, ", ".join(f"{nm:.0f}" for nm in (row[f"{kind}_nm"] or {}).values()) or "-"),
                        (f"{kind} r", _number(row[f"{kind}_r"], ".3f")),
                    )
                },
            }
            for row in summary["indices"]
        )
        tables[f"Kinds of hold-out, {summary['model']} on all features"] = pd.DataFrame(
            {
                "held out": row["hold_out"],
                "R2": _number(row["r2"], ".3f"),
                "RMSE": three_figures(row["rmse"]),
                "in interval": f"{row['interval_coverage']:.0%}",
                "flagged": f"{row['flagged']:.0%}",
                f"{summary['baseline']}: R2": _number(row["baseline_r2"], ".3f"),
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


def _number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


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
    """Score `model` and `models` on each sensor, combination and choice of bands, all on the same folds.

    `model` is also tried on random folds, by plot, by date and by each column in `hold_out`, and gives the
    importances. `models` may be a dict that names scikit-learn regressors. The rest is as for `train`.
    """
    name, learner = find_learner(model)
    if isinstance(models, Mapping):
        learners = {str(label): find_learner(choice)[1] for label, choice in models.items()}
    else:
        choices = as_list(models) if isinstance(models, str) else models
        learners = dict(map(find_learner, choices))
        if len(learners) < len(choices):
            raise InputError(
                "Two of the models have the same name. Give them as a dict, with a name for each."
            )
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
    data = data.grouped_by(None) if published else data
    columns = [find_column(data.rows.columns, column, source_name(table)) for column in as_list(hold_out)]
    hold_outs, importance, held_out = compare_hold_outs(data, learner, columns, published, seed, progress)
    summary = {
        "kind": "compare",
        "model": name,
        "target": data.target,
        "unit": data.unit,
        "n_rows": len(data.y),
        "validation": data.describe_folds(published),
        "group": data.group,
        "baseline": "date only" if len(set(data.labels("date"))) > 1 else "mean only",
        "notes": data.notes,
        "truth": data.truth,
        "scores": compare_sets(data, {**learners, name: learner}, published, seed, progress),
        "indices": search_bands(data).table_ if len(data.layout.bands) >= FEWEST_BANDS else [],
        "hold_outs": hold_outs,
        "importance": [asdict(entry) for entry in importance],
        "held_out": held_out.table(data.labels("plot_id"), data.labels("date")).to_dict("list"),
    }
    return Comparison(json_values(summary))
