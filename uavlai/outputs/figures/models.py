"""Figures of trained and compared models, drawn from the JSON of train and compare."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from uavlai.models.data.layout import PREFIXES
from uavlai.outputs.figures.style import COLOURS, MUTED, literal, new_figure
from uavlai.outputs.model_tables import within

Summary = dict[str, Any]
_MARKERS = "osD^v<>P"
_MOST_BARS = 15
_MOST_INTERVALS = 400
_MOST_DATES = 7


def model_figure(summary: Summary) -> Figure:
    """Held-out predictions beside the most important features, from a model's summary."""
    if not any(entry["kind"] == "feature" for entry in summary["importance"]):
        return held_out_figure(summary)
    figure, (left, right) = new_figure(1, 2, (10, 4.8), width_ratios=(1.15, 1))
    _draw_held_out(left, summary)
    _draw_importance(right, summary, "feature")
    return figure


def held_out_figure(summary: Summary) -> Figure:
    """Each row as predicted while held out, with its interval, against its measurement."""
    figure, axes = new_figure(size=(5.4, 5.2))
    _draw_held_out(axes, summary)
    return figure


def importance_figure(summary: Summary) -> Figure:
    """By feature and, where there are several, by sensor."""
    counts = pd.Series([entry["kind"] for entry in summary["importance"]]).value_counts()
    kinds = [kind for kind in ("feature", "sensor") if counts.get(kind, 0) > 1] or ["sensor"]
    bars = [min(counts.get(kind, 1), _MOST_BARS) + 1 for kind in kinds]
    size = (6.5, 0.7 * len(kinds) + 0.25 * sum(bars))
    figure, axes = new_figure(len(kinds), 1, size, height_ratios=bars, squeeze=False)
    for panel, kind in zip(axes[:, 0], kinds, strict=True):
        _draw_importance(panel, summary, kind)
    return figure


def scores_figure(summary: Summary, kind: str = "sensors") -> Figure:
    """R2 and RMSE of every model on each set of `sensors`, or of `bands`, from a comparison."""
    scores = pd.DataFrame([row for row in summary["scores"] if row["kind"] == kind])
    sets, models = scores.drop_duplicates("features"), scores.groupby("model", sort=False)
    figure, axes = new_figure(1, 2, (10, 1.6 + 0.5 * len(sets)), sharey=True)
    for panel, score, label in zip(axes, ("r2", "rmse"), ("R²", _with_unit("RMSE", summary)), strict=True):
        for row in range(0, len(sets), 2):
            panel.axhspan(row - 0.5, row + 0.5, color="0.95", linewidth=0)
        for number, (model, rows) in enumerate(models):
            places = np.arange(len(sets)) + 0.7 * ((number + 0.5) / len(models) - 0.5)
            style = {"color": COLOURS[number % 7], "label": literal(model), "markersize": 5}
            panel.plot(rows[score].astype(float), places, _MARKERS[number % 8], **style)
        panel.set_xlabel(label)
    labels = [f"{literal(row.features)} ({row.n_features})" for row in sets.itertuples()]
    axes[0].set_yticks(range(len(sets)), labels)
    axes[0].set_ylim(len(sets) - 0.5, -0.5)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=8, frameon=False)
    figure.suptitle(literal(f"{summary['target']}, {summary['validation']}"), fontsize="medium")
    return figure


def hold_out_figure(summary: Summary) -> Figure:
    """The model's RMSE under each kind of hold-out, beside the baseline's, from a comparison."""
    rows = pd.DataFrame(summary["hold_outs"])
    figure, axes = new_figure(size=(6.5, 1.4 + 0.6 * len(rows)))
    places = np.arange(len(rows))
    for prefix, shift, label, colour in (
        ("", -0.19, summary["model"], COLOURS[0]),
        ("baseline_", 0.19, summary["baseline"], MUTED),
    ):
        bars = axes.barh(places + shift, rows[f"{prefix}rmse"], 0.36, color=colour, label=literal(label))
        scores = [f"R² {r2:.2f}" for r2 in rows[f"{prefix}r2"].astype(float)]
        axes.bar_label(bars, scores, padding=3, fontsize=8)
    axes.set_yticks(places, map(literal, rows["hold_out"]))
    axes.set(xlabel=_with_unit("RMSE", summary), ylabel="Held out", xmargin=0.16)
    axes.invert_yaxis()
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure


def by_flight_figure(summary: Summary) -> Figure:
    """How early an end-of-season trait can be predicted, from a comparison."""
    rows = pd.DataFrame(summary["by_flight"])
    figure, axes = new_figure(size=(6.5, 1.4 + 0.45 * len(rows)))
    bars = axes.barh(range(len(rows)), rows["r2"].astype(float), 0.6, color=COLOURS[0])
    axes.bar_label(bars, [f"RMSE {rmse:.3g}" for rmse in rows["rmse"]], padding=3, fontsize=8)
    days = [f" (day {day:.0f})" if pd.notna(day) else "" for day in rows["days_after_sowing"]]
    axes.set_yticks(range(len(rows)), map(literal, rows["until"] + days))
    axes.set(xlabel=literal(f"Held-out R² for {summary['target']}"), ylabel="Flights up to")
    axes.set_xlim(min(0, rows["r2"].min()) - 0.2 * (rows["r2"].min() < 0), 1.15)
    axes.invert_yaxis()
    return figure


def comparison_figures(summary: Summary) -> dict[str, Figure]:
    """All the figures of a comparison, by name."""
    kinds = dict.fromkeys(row["kind"] for row in summary["scores"])
    return {
        **{kind: scores_figure(summary, kind) for kind in kinds},
        "hold_outs": hold_out_figure(summary),
        **({"by_flight": by_flight_figure(summary)} if summary.get("by_flight") else {}),
        "importance": importance_figure(summary),
        "held_out": held_out_figure(summary),
    }


def _with_unit(label: str, summary: Summary) -> str:
    return literal(f"{label} ({summary['unit']})" if summary["unit"] else label)


def _draw_held_out(axes: Axes, summary: Summary) -> None:
    rows = pd.DataFrame(summary["held_out"])
    ends = rows[["observed", "predicted"]].min().min(), rows[["observed", "predicted"]].max().max()
    span = ends[0] - 0.05 * np.ptp(ends), ends[1] + 0.05 * np.ptp(ends)
    axes.plot(span, span, color=MUTED, linewidth=1)
    few = len(rows) <= _MOST_INTERVALS
    if few:
        intervals = rows["observed"], rows["low"], rows["high"]
        axes.vlines(*intervals, color="0.85", linewidth=0.8, zorder=0, label="90 % interval")
    r2 = {row["date"]: row["r2"] for row in summary.get("by_date", [])}
    by_date = 1 < rows["date"].nunique() <= _MOST_DATES
    parts, size = rows.groupby(rows["date"].fillna("no date")) if by_date else [("", rows)], 20 if few else 7
    for (date, part), colour in zip(parts, COLOURS, strict=False):
        label = f"{date}, R² {r2[date]:.2f}" if r2.get(date) is not None else date
        axes.scatter(part["observed"], part["predicted"], size, colour, linewidths=0, label=literal(label))
    if len(flagged := rows[rows["outside_training"]]):
        ring = {"facecolors": "none", "edgecolors": "black", "linewidths": 0.6, "label": "outside training"}
        axes.scatter(flagged["observed"], flagged["predicted"], 2 * size).set(**ring)
    title = f"{summary['model']}, {summary['validation']}"
    if summary.get("r2") is not None:
        title += f"\nR² {summary['r2']:.3f}, RMSE {summary['rmse']:.3g}"
    if summary.get("r2_within_dates") is not None:
        title += f"; R² {within(summary)} {summary['r2_within_dates']:.3f}"
    axes.set_title(literal(title), fontsize="medium")
    axes.set(xlim=span, ylim=span, aspect="equal")
    axes.set_xlabel(_with_unit(f"Measured {summary['target']}", summary))
    axes.set_ylabel(_with_unit(f"Predicted {summary['target']}", summary))
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize=8, frameon=False, loc="upper left")


def _draw_importance(axes: Axes, summary: Summary, kind: str) -> None:
    entries = pd.DataFrame(summary["importance"])
    sensors = dict.fromkeys([*PREFIXES, *sorted(entries["sensor"])])
    colours = {sensor: COLOURS[number % len(COLOURS)] for number, sensor in enumerate(sensors)}
    top = entries[entries["kind"] == kind].head(_MOST_BARS)
    errors = {"xerr": top["spread"], "error_kw": {"elinewidth": 0.8, "ecolor": "0.3"}}
    axes.barh(range(len(top)), top["rmse_increase"], 0.75, color=top["sensor"].map(colours), **errors)
    axes.set_yticks(range(len(top)), [literal(name[:40]) for name in top["name"]], fontsize=9)
    axes.set_ylim(len(top) - 0.4, -0.6)
    axes.set_xlabel(_with_unit(f"Rise in held-out RMSE, by {kind}", summary))
    if kind == "feature" and top["sensor"].nunique() > 1:
        keys = [Patch(color=colours[sensor], label=literal(sensor)) for sensor in top["sensor"].unique()]
        axes.legend(handles=keys, fontsize=8, frameon=False, loc="lower right")
