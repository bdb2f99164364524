"""Figures of a band selection. Each takes one trait's methods, as stored in the JSON result."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from uavlai.outputs.band_tables import Methods, study_of
from uavlai.outputs.figures.style import COLOURS, MUTED, literal, new_figure

_COLOUR = dict(zip(("bolasso", "vip", "ensemble", "search", "rfecv"), COLOURS, strict=False), pls="#333333")


def broken_line(nm: np.ndarray, values: Any) -> tuple[np.ndarray, np.ndarray]:
    """A line that stops at gaps in the spectrum, such as water bands, and does not bridge them."""
    steps = np.diff(nm)
    gaps = np.flatnonzero(steps > max(20, 3 * np.median(steps))) + 1
    return np.insert(nm, gaps, np.nan), np.insert(np.array(values, float), gaps, np.nan)


def importance_figure(methods: Methods) -> Figure:
    """Each method's importance by wavelength, over the mean spectrum, with the chosen bands marked."""
    study = study_of(methods)
    nm = np.array(study["wavelengths_nm"], float)
    mean = broken_line(nm, study["mean_reflectance"])
    figure, axes = new_figure(len(methods), size=(8, 0.9 + 1.8 * len(methods)), sharex=True, squeeze=False)
    for panel, (name, method) in zip(axes[:, 0], methods.items(), strict=True):
        spectrum = panel.twinx()
        spectrum.fill_between(*mean, color=MUTED, alpha=0.18, linewidth=0)
        spectrum.set_ylim(bottom=0)
        spectrum.set_ylabel("Mean reflectance", color=MUTED)
        spectrum.tick_params(colors=MUTED)
        spectrum.spines[:].set_visible(False)
        panel.set(zorder=1, facecolor="none", ylabel=method["importance_label"])
        importance = np.array(method["importance"], float)
        panel.plot(*broken_line(nm, importance), color=_COLOUR[name], linewidth=1)
        title = f"{method['label']}: {len(method['selected_nm'])} bands"
        if name != "pls":
            chosen = np.isin(nm, method["selected_nm"])
            panel.plot(nm[chosen], importance[chosen], "o", color=_COLOUR[name], markersize=5, mec="white")
            if 0 < chosen.sum() <= 12:
                title = f"{method['label']}: {', '.join(f'{band:.0f}' for band in nm[chosen])} nm"
        panel.set_title(title, loc="left", fontsize="medium")
        panel.set_ylim(0, 1.08 * importance.max() or 1)
    axes[-1, 0].set_xlabel("Wavelength (nm)")
    figure.suptitle(f"Band importance for {literal(study['target'])}")
    return figure


def predicted_figure(methods: Methods) -> Figure:
    """Observed against predicted, on the training and the validation rows."""
    target = literal(study_of(methods)["target"])
    size = (0.9 + 2.8 * len(methods), 3.8)
    figure, axes = new_figure(1, len(methods), size, sharex=True, sharey=True, squeeze=False)
    for panel, (name, method) in zip(axes[0], methods.items(), strict=True):
        for part, style in (
            ("training", {"color": MUTED, "alpha": 0.4, "s": 9}),
            ("validation", {"color": _COLOUR[name], "s": 14}),
        ):
            observed = method["study"]["rows"][part]["observed"]
            panel.scatter(observed, method["predicted"][part], linewidths=0, label=part.capitalize(), **style)
        r2 = "undefined" if method["r2"] is None else f"{method['r2']:.2f}"
        panel.set_title(f"{method['label']}\nR² {r2}, RMSE {method['rmse']:.3g}", fontsize="medium")
        panel.set(xlabel=f"Observed {target}", box_aspect=1)
    first = axes[0, 0]
    ends = [*first.get_xlim(), *first.get_ylim()]
    limits = min(ends), max(ends)
    for panel in axes[0]:
        panel.plot(limits, limits, color=MUTED, linewidth=0.8, zorder=0)
    first.set(xlim=limits, ylim=limits, ylabel=f"Predicted {target}")
    first.legend(frameon=False, loc="upper left", fontsize="small", handletextpad=0)
    return figure


def stability_figure(methods: Methods) -> Figure | None:
    """How often each wavelength's neighbourhood was chosen when the selection was redone on other rows."""
    shown = {name: method for name, method in methods.items() if "stability" in method}
    if not shown:
        return None
    study = study_of(methods)
    nm = np.array(study["wavelengths_nm"], float)
    figure, axes = new_figure(len(shown), size=(8, 1.1 + 1.5 * len(shown)), sharex=True, squeeze=False)
    for panel, (name, method) in zip(axes[:, 0], shown.items(), strict=True):
        stability = method["stability"]
        share, chosen = np.array(stability["by_wavelength"]), np.isin(nm, method["selected_nm"])
        panel.fill_between(*broken_line(nm, share), step="mid", color=_COLOUR[name], alpha=0.35, linewidth=0)
        panel.plot(nm[chosen], share[chosen], "o", color=_COLOUR[name], clip_on=False, label="Chosen band")
        panel.axhline(stability["chance"], color=MUTED, linestyle="--", linewidth=1, label="Chance")
        panel.set_title(method["label"], loc="left", fontsize="medium")
        panel.set(ylim=(0, 1), ylabel="Share")
    axes[-1, 0].set_xlabel("Wavelength (nm)")
    figure.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    near = f"within {stability['within_nm']:g} nm"
    figure.suptitle(f"Resamples that chose a band {near}, for {literal(study['target'])}")
    return figure


def band_count_figure(methods: Methods) -> Figure | None:
    """Error against the number of bands, beside that of all bands."""
    shown = {name: method for name, method in methods.items() if "by_count" in method}
    if not shown:
        return None
    study = study_of(methods)
    figure, axes = new_figure(1, 2, (8, 3.8), sharey=True)
    for panel, title, key, whole in (
        (axes[0], "Validation rows", "rmse", study["all_bands"]["rmse"]),
        (axes[1], "Resampled", "resampled_rmse", study["all_bands"]["resampled"]["rmse"]),
    ):
        for name, method in shown.items():
            curve = method["by_count"]
            panel.plot(curve["bands"], curve[key], ".-", color=_COLOUR[name], label=method["label"])
        panel.axhline(whole, color=_COLOUR["pls"], linestyle="--", linewidth=1, label="PLS, all bands")
        panel.set(xlabel="Top-ranked bands in the equation", title=title)
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes[0].set_ylabel(f"RMSE of {literal(study['target'])}")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return figure


def camera_figure(methods: Methods) -> Figure | None:
    """The error that is left with each camera's bands, beside that of all bands."""
    study = study_of(methods)
    cameras = [camera for camera in study["cameras"] if "rmse" in camera]
    if not cameras:
        return None
    labels = [f"All {len(study['wavelengths_nm'])} bands"]
    for camera in cameras:
        used = len(camera["bands_nm"])
        name = camera["name"] if len(camera["name"]) < 25 else camera["name"][:22] + "..."
        labels.append(f"{literal(name)} ({used} of {used + len(camera['missing_nm'])} bands)")
    entries, rows = [study["all_bands"], *cameras], np.arange(len(labels))
    figure, panel = new_figure(size=(7.5, 1.3 + 0.5 * len(labels)))
    for shift, label, errors in (
        (-0.2, "Validation rows", [entry["rmse"] for entry in entries]),
        (0.2, "Resampled", [entry["resampled"]["rmse"] for entry in entries]),
    ):
        bars = panel.barh(rows + shift, errors, 0.38, label=label)
        panel.bar_label(bars, fmt="%.3g", padding=3, size="small")
    panel.set_yticks(rows, labels)
    panel.invert_yaxis()
    panel.margins(x=0.1)
    panel.set_xlabel(f"RMSE of {literal(study['target'])}, by PLS")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure


FIGURES: dict[str, Callable[[Methods], Figure | None]] = {
    "importance": importance_figure,
    "predicted": predicted_figure,
    "stability": stability_figure,
    "count": band_count_figure,
    "cameras": camera_figure,
}


def band_figures(methods: Methods) -> dict[str, Figure]:
    """Every figure that these methods allow, by name."""
    drawn = {name: draw(methods) for name, draw in FIGURES.items()}
    return {name: figure for name, figure in drawn.items() if figure}
