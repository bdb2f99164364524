"""The tables of trained and compared models as text, from the JSON of train and compare."""

from typing import Any

import pandas as pd

from uavlai.models.validation.scores import three_figures
from uavlai.outputs.band_tables import index_cells, number_text

_WITHIN = "r2_within_dates"
_MOST_DATES_PRINTED = 20


def _score_table(scores: list[dict[str, Any]], key: str) -> pd.DataFrame:
    return pd.DataFrame(
        {
            key: row[key],
            "n": row["n"],
            "R2": number_text(row["r2"], ".3f"),
            "RMSE": three_figures(row["rmse"]),
            "bias": f"{row['bias']:+.2g}",
            "measured": f"{row['observed_min']:.3g} to {row['observed_max']:.3g}",
        }
        for row in scores
    )


def within(summary: dict[str, Any]) -> str:
    """What the score `r2_within_dates` is taken within."""
    return f"within {summary.get('within', 'dates')}"


def date_lines(summary: dict[str, Any]) -> list[str]:
    """The scores within dates and sites, if there are several."""
    if summary.get(_WITHIN) is None:
        return []
    lines = [
        f"R2 {within(summary)} {summary[_WITHIN]:.3f}: the skill in telling apart the plots of one flight"
    ]
    for key in ("date", "site"):
        if 0 < len(scores := summary.get(f"by_{key}", [])) <= _MOST_DATES_PRINTED:
            lines += _score_table(scores, key).to_string(index=False).splitlines()
    return lines


def comparison_tables(summary: dict[str, Any], with_importance: bool = True) -> dict[str, pd.DataFrame]:
    """By title."""
    tables = {}
    for kind, title in (("sensors", "Sensors and models"), ("bands", "Band choices and models")):
        rows: dict[str, dict[str, Any]] = {}
        for row in (row for row in summary["scores"] if row["kind"] == kind):
            cells = rows.setdefault(row["features"], {"features": row["features"], "n": row["n_features"]})
            cells[row["model"]] = f"{number_text(row['r2'], '.3f')} ({three_figures(row['rmse'])})"
        tables[f"{title}: R2 (RMSE), {summary['validation']}"] = pd.DataFrame(list(rows.values()))
    header = ["index", "searched", "searched r", "fixed", "fixed r"]
    indices = index_cells(summary["indices"], ".0f")
    tables["Index bands in nm, with r on all rows"] = pd.DataFrame(indices, columns=header)
    tables[f"Kinds of hold-out, {summary['model']} on all features"] = pd.DataFrame(
        {
            "held out": row["hold_out"],
            "R2": number_text(row["r2"], ".3f"),
            **({} if row.get(_WITHIN) is None else {f"R2 {within(summary)}": f"{row[_WITHIN]:.3f}"}),
            "RMSE": three_figures(row["rmse"]),
            "in interval": f"{row['interval_coverage']:.0%}",
            "flagged": f"{row['flagged']:.0%}",
            f"{summary['baseline']}: R2": number_text(row["baseline_r2"], ".3f"),
            f"{summary['baseline']}: RMSE": three_figures(row["baseline_rmse"]),
        }
        for row in summary["hold_outs"]
    )
    if len(by_date := summary.get("by_date", [])) > 1:
        tables[f"Within each date, {summary['model']}"] = _score_table(by_date, "date")
    tables[f"How early, {summary['model']} on the flights so far"] = pd.DataFrame(
        {"until": row["until"], "R2": number_text(row["r2"], ".3f"), "RMSE": three_figures(row["rmse"])}
        for row in summary.get("by_flight", [])
    )
    ranked = summary["importance"] if with_importance else []
    sensors, features = ([r for r in ranked if r["kind"] == k] for k in ("sensor", "feature"))
    tables["Importance: rise in held-out RMSE"] = pd.DataFrame(
        {"kind": row["kind"], "name": row["name"], "rise": three_figures(row["rmse_increase"])}
        for row in (sensors if len(sensors) > 1 else []) + features[:8]
    )
    return {title: table for title, table in tables.items() if len(table)}
