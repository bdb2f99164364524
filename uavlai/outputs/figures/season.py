"""Growth curves over a season."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib import dates as calendar
from matplotlib.figure import Figure

from uavlai.columns import KEYS, Column
from uavlai.outputs.figures.style import COLOURS, literal, new_figure

_MOST_LINES = 150


def drawn_plots(curves: pd.DataFrame) -> np.ndarray:
    """The plots that get a line: all, or some from all over the trial."""
    plots = curves["plot_id"].unique()
    return plots[np.unique(np.linspace(0, len(plots) - 1, _MOST_LINES).astype(int))]


def curves_figure(table: pd.DataFrame, curves: pd.DataFrame, columns: Mapping[str, Column]) -> Figure:
    """A panel for each column of `curves`: the plots' curves, their median, and the flights' values."""
    names = [name for name in curves if name not in KEYS]
    across = len(names) if len(names) <= 3 else 2 if len(names) == 4 else 3
    down = -(-len(names) // across)
    figure, axes = new_figure(down, across, (max(4.4 * across, 6.5), 3.2 * down + 0.5), squeeze=False)
    plots, drawn = curves["plot_id"].unique(), drawn_plots(curves)
    for panel, name in zip(axes.flat, names, strict=False):
        daily = curves.pivot(index="date", columns="plot_id", values=name)
        lines = panel.plot(daily.index, daily[drawn].to_numpy(), linewidth=0.7, alpha=0.7)
        for line, rank in zip(lines, daily[drawn].mean().rank(pct=True), strict=True):
            line.set_color(colormaps["viridis"](0.92 * rank))
        which = "Each plot" if len(drawn) == len(plots) else f"{len(drawn)} of {len(plots):,} plots"
        lines[0].set_label(f"{which}, lighter if higher")
        if name in table:
            flown = table[table["plot_id"].isin(drawn)]
            dots = {"color": COLOURS[1], "markersize": 3, "alpha": 0.6}
            panel.plot(flown["date"], flown[name], ".", label="Flights", **dots)
        panel.plot(daily.index, daily.median(axis=1), color="black", linewidth=2.2, label="Median")
        panel.set_ylabel(literal(columns.get(name, Column(name)).title))
        panel.xaxis.set_major_locator(calendar.AutoDateLocator(minticks=2, maxticks=6))
        panel.xaxis.set_major_formatter(calendar.DateFormatter("%d %b"))
    for panel in axes.flat[len(names) :]:
        panel.set_visible(False)
    entries = axes.flat[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside lower center", ncols=3, frameon=False)
    return figure
