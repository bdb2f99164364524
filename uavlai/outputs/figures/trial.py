"""Figures of a trial's analysis: heritability, trend, ranking, growth curves and treatment means."""

import math
import textwrap
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib import dates as calendar
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from uavlai.columns import FLAGS
from uavlai.outputs.figures.maps import FieldPlan, has_outlines, value_map
from uavlai.outputs.figures.style import COLOURS, MUTED, literal, new_figure
from uavlai.results.result import Result
from uavlai.results.trial import GENOTYPES, MEANS, SUMMARY, rows_of
from uavlai.trials.analysis import ALL_CENSORED

# Standard errors to each side of a 90 % interval.
_REACH = 1.645
_MOST_TRAITS, _MOST_NAMES, _MOST_LINES, _MOST_PANELS = 100, 120, 150, 6
# Characters in a line: of a title, and of a label that runs upwards.
_TITLE, _UPRIGHT = 60, 40
_NO_SIGNAL = "#e6e6e6"
_ASIDE: dict[str, Any] = {"loc": "outside right center", "frameon": False}


class Subject(NamedTuple):
    """A trial's result, and the trait and date to draw."""

    result: Result
    trait: str
    date: pd.Timestamp

    def rows(self, layer: str, all_dates: bool = False) -> pd.DataFrame:
        """The subject's rows of a layer."""
        table = self.result.layers[layer]
        if all_dates:
            return table[(table["trait"] == self.trait) & table["date"].notna()]
        return rows_of(table, self.trait, self.date)

    def label(self, width: int = _UPRIGHT) -> str:
        """The trait with its unit, in lines of this many characters."""
        return _lines(self.result.column(self.trait).title, width)

    @property
    def title(self) -> str:
        """The trait's column, and the date."""
        return self.trait if pd.isna(self.date) else f"{self.trait} on {self.date:%Y-%m-%d}"


def _lines(text: object, width: int = _TITLE) -> str:
    return literal(textwrap.fill(str(text), width, break_on_hyphens=False))


def heritability_figure(subject: Subject) -> Figure:
    """A table of heritability by trait and date. Traits without a genetic signal are grey."""
    traits = subject.result.layers[SUMMARY].dropna(subset="heritability")
    names = traits["trait"].unique()
    traits = traits[traits["trait"].isin(names[:_MOST_TRAITS])]
    down, shown = pd.factorize(traits["trait"])
    across, dates = pd.factorize(traits["date"].dt.strftime("%Y-%m-%d").fillna("whole season"), sort=True)
    names_in = max(0.075 * max(map(len, shown), default=0), 2.2)
    figure, axes = new_figure(size=(max(0.62 * len(dates) + names_in + 1, 5), 0.22 * len(shown) + 1.6))
    colours = colormaps["viridis"](traits["heritability"].to_numpy())
    colours[~traits["ranked"].to_numpy(bool)] = to_rgba(_NO_SIGNAL)
    axes.barh(down, 0.96, 0.92, across - 0.48, color=colours)
    for x, y, value, ranked in zip(across, down, traits["heritability"], traits["ranked"], strict=True):
        ink = "white" if ranked and value < 0.6 else "black"
        axes.text(x, y, f"{value:.2f}", ha="center", va="center", size=8, color=ink, in_layout=False)
    axes.set_xticks(range(len(dates)), dates, rotation=40, ha="right", size=8)
    axes.set_yticks(range(len(shown)), map(literal, shown), size=8)
    axes.set(xlim=(-0.5, len(dates) - 0.5), ylim=(len(shown) - 0.5, -0.5), frame_on=False)
    axes.tick_params(length=0)
    cut = f"; first {len(shown)} of {len(names)} traits" * (len(names) > len(shown))
    figure.suptitle(f"Heritability (grey: no genetic signal{cut})", size="medium", wrap=True)
    return figure


def trend_figure(subject: Subject) -> Figure:
    """What each plot's position adds to the trait: on the polygons, or else by row and column."""
    table = subject.result.table
    rows, name = table[table["date"].isin([subject.date])], f"{subject.trait}_trend"
    if has_outlines(rows):
        return value_map(FieldPlan.of(rows), rows, rows[name], subject.result.column(name).title)
    grid = rows.pivot_table(name, "trial_row", "trial_column", dropna=False)
    figure, axes = new_figure(size=(7, 5))
    # A single row or column has no neighbour to take its width from.
    edges = [np.append(lines - 0.5, lines[-1] + 0.5) for lines in (grid.columns, grid.index)]
    figure.colorbar(axes.pcolormesh(*edges, grid.to_numpy(float)), label=f"Trend in {subject.label()}")
    axes.set(xlabel="Column", ylabel="Row", title=_lines(subject.title))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


def ranking_figure(subject: Subject) -> Figure:
    """The BLUPs with their 90 % intervals, the highest on top, beside the plain means of the plots."""
    summary = subject.rows(SUMMARY).iloc[0]
    rows = subject.rows(GENOTYPES).dropna(subset="blup").sort_values("rank", kind="stable")
    named, place = len(rows) <= _MOST_NAMES, np.arange(1, len(rows) + 1)
    figure, axes = new_figure(size=(7, 0.13 * len(rows) + 2 if named else 6))
    reach, (size, width) = _REACH * rows["blup_se"], (4, 1.2) if named else (1.5, 0.4)
    axes.hlines(place, rows["blup"] - reach, rows["blup"] + reach, color=COLOURS[5], linewidth=width)
    mark = partial(axes.plot, markersize=size)
    mark(rows["mean"], place, "x", color=MUTED, label="Mean of the plots")
    mark(rows["blup"], place, "o", color=COLOURS[0], label="BLUP, 90 % interval")
    if (unseen := rows[FLAGS].str.contains(ALL_CENSORED).to_numpy(bool)).any():
        mark(rows["blup"][unseen], place[unseen], "o", color=COLOURS[1], label="Stage not seen")
    if named:
        axes.set_yticks(place, map(literal, rows["genotype"]), size=7)
    else:
        axes.set_ylabel("Rank" if summary["ranked"] else "Genotype")
    verdict = "" if summary["ranked"] else "\nNo genetic signal: the genotypes are in order of name"
    axes.set(xlabel=subject.label(_TITLE), ylim=(len(rows) + 0.8, 0.2))
    title = f"{subject.title}, heritability {summary['heritability']:.2f}"
    axes.set_title(_lines(title) + verdict, size="medium")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def curves_figure(subject: Subject) -> Figure:
    """The trait over the season: by treatment if there are any, and otherwise by genotype."""
    if MEANS not in subject.result.layers:
        figure, axes = new_figure(size=(7.5, 4.2))
        panels = [axes]
        _genotype_curves(axes, subject)
    else:
        groups, factor = _treatment_groups(subject, all_dates=True)
        across = min(len(groups), 3)
        down = -(-len(groups) // across)
        size = (3.8 * across + 2, 3.4 * down + 0.4)
        figure, axes = new_figure(down, across, size, squeeze=False, sharey=True)
        panels = list(axes.flat)
        for panel, (name, rows) in zip(panels, groups.items(), strict=False):
            for level, line in rows.groupby(factor, sort=False):
                _with_intervals(panel, line["date"], line, level)
            panel.set_title(_lines(name, _UPRIGHT), size="medium")
        for panel in panels[len(groups) :]:
            panel.set_visible(False)
        heading = f"{literal(factor)}\n90 % intervals"
        figure.legend(*panels[0].get_legend_handles_labels(), title=heading, **_ASIDE)
    panels[0].set_ylabel(subject.label())
    for panel in panels:
        panel.xaxis.set_major_locator(calendar.AutoDateLocator(minticks=2, maxticks=6))
        panel.xaxis.set_major_formatter(calendar.DateFormatter("%d %b"))
    return figure


def _genotype_curves(axes: Axes, subject: Subject) -> None:
    """All genotypes in grey, and in colour the highest and lowest on the subject's date."""
    curves = subject.rows(GENOTYPES, all_dates=True).pivot(index="date", columns="genotype", values="blup")
    blups = subject.rows(GENOTYPES).set_index("genotype")["blup"].dropna()
    order = blups.sort_values(ascending=False).index.tolist()
    named, heading = order, "BLUP"
    if len(order) > len(COLOURS):
        thinned = order[:: math.ceil(len(order) / _MOST_LINES)]
        axes.plot(curves.index, curves[thinned], color=MUTED, linewidth=0.5, alpha=0.4)
        named = order[:3] + order[-3:] if subject.rows(SUMMARY)["ranked"].any() else []
        heading = f"BLUP: highest and\nlowest on {subject.date:%d %b}"
    lines = [axes.plot(curves.index, curves[name], "o-", markersize=4)[0] for name in named]
    if named:
        axes.figure.legend(lines, map(literal, named), title=heading, **_ASIDE)


def means_figure(subject: Subject) -> Figure:
    """The adjusted means of the last treatment, with a line for each level of the other factors."""
    groups, factor = _treatment_groups(subject, all_dates=False)
    levels = pd.Index(pd.concat(groups.values())[factor].unique())
    figure, axes = new_figure(size=(7, 4.2))
    for number, (name, rows) in enumerate(groups.items()):
        aside = 0.06 * (number - (len(groups) - 1) / 2)
        _with_intervals(axes, levels.get_indexer(rows[factor]) + aside, rows, name)
    axes.set_xticks(range(len(levels)), map(literal, levels))
    axes.set(xlabel=literal(factor), ylabel=subject.label())
    axes.set_title(_lines(f"{subject.title}: adjusted means with 90 % intervals", _UPRIGHT), size="medium")
    if len(groups) > 1:
        figure.legend(**_ASIDE)
    return figure


def _treatment_groups(subject: Subject, all_dates: bool) -> tuple[dict[str, pd.DataFrame], str]:
    """The last treatment's means, split by as many other factors as can be drawn; and that treatment."""
    means = subject.rows(MEANS, all_dates)
    *others, factor = means.columns[means.columns.get_loc("term") + 1 : means.columns.get_loc("plots")]
    # Terms come simplest first, so the last that fits is the most detailed.
    for _, term in means.dropna(subset=factor).groupby("term", sort=False):
        own = [name for name in others if term[name].notna().any()]
        if not own or len(term[own].drop_duplicates()) <= _MOST_PANELS:
            names, rows = own, term
    if not names:
        return {"": rows}, factor
    titles = rows[names].apply(lambda row: ", ".join(f"{name} {row[name]}" for name in names), axis=1)
    return dict(list(rows.groupby(titles, sort=False))), factor


def _with_intervals(axes: Axes, across: object, means: pd.DataFrame, label: object) -> None:
    middle, reach = means["adjusted"], means["high"] - means["adjusted"]
    axes.errorbar(np.asarray(across), middle, reach, fmt="o-", markersize=4, capsize=2, label=literal(label))


FIGURES: dict[str, Callable[[Subject], Figure]] = {
    "heritability": heritability_figure,
    "trend": trend_figure,
    "ranking": ranking_figure,
    "curves": curves_figure,
    "means": means_figure,
}
