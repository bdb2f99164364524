"""The plots' mean spectra."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from uavlai.columns import KEYS
from uavlai.outputs.figures.bands import broken_line
from uavlai.outputs.figures.style import COLOURS, MUTED, new_figure
from uavlai.results.result import days_of

_MOST_LINES = 100
_FEW_BANDS = 20


def spectra_figure(band_mean: pd.DataFrame) -> Figure:
    """Each date's median and middle 80 % of plots; for one flight, the plots themselves as well."""
    figure, axes = new_figure(size=(8.5, 4.2))
    flights = list(band_mean.groupby(days_of(band_mean)))
    shades = colormaps["viridis"](np.linspace(0, 0.88, len(flights)))
    for (day, rows), colour in zip(flights, shades if len(flights) > 1 else COLOURS, strict=False):
        spectra = rows.drop(columns=KEYS).astype(float).dropna(how="all").dropna(axis=1, how="all")
        if spectra.shape[1] < 2:
            continue
        nm, values = spectra.columns.to_numpy(float), spectra.to_numpy()
        low, median, high = (broken_line(nm, line) for line in np.nanpercentile(values, [10, 50, 90], axis=0))
        if len(flights) == 1:
            drawn = values[np.unique(np.linspace(0, len(values) - 1, _MOST_LINES).astype(int))]
            lines = np.transpose([broken_line(nm, spectrum)[1] for spectrum in drawn])
            label = "Each plot" if len(drawn) == len(values) else f"{len(drawn)} of {len(values):,} plots"
            axes.plot(low[0], lines, color=MUTED, linewidth=0.4, alpha=0.5)[0].set_label(label)
        axes.fill_between(*low, high[1], color=colour, alpha=0.15, linewidth=0)
        marker, label = "o" if len(nm) <= _FEW_BANDS else None, day if len(flights) > 1 else "Median"
        axes.plot(*median, color=colour, marker=marker, markersize=4, label=label)
    axes.set(xlabel="Wavelength (nm)", ylabel="Reflectance")
    axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
    figure.legend(loc="outside right upper", frameon=False, fontsize=9, ncols=1 + len(flights) // 18)
    return figure
