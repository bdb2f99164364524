"""Figures of models, comparisons and band selections."""

from typing import Any

from matplotlib.figure import Figure

from uavlai.errors import InputError
from uavlai.outputs.figures import models
from uavlai.outputs.figures.bands import FIGURES
from uavlai.workflows.sources import content_of, one_of


def held_out(model: Any) -> Figure:
    """Held-out predictions with their intervals, against the measurements.

    Parameters
    ----------
    model : Model, Comparison or path
        What `train` or `compare` returned, or its file.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, not yet saved or shown.

    Examples
    --------
    >>> import uavlai
    >>> features = uavlai.extract("sample_data/plots.geojson", rgb="sample_data/rgb.tif")
    >>> model = uavlai.train(features, truth="sample_data/lai.csv", target="lai", model="plsr")
    >>> uavlai.figures.held_out(model).savefig("held_out.png")
    """
    with content_of(model, "train", "compare") as summary:
        return models.held_out_figure(summary)


def importance(model: Any) -> Figure:
    """Permutation importance by feature and by sensor.

    Parameters
    ----------
    model : Model, Comparison or path
        What `train` or `compare` returned, or its file.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, not yet saved or shown.

    Examples
    --------
    >>> import uavlai
    >>> features = uavlai.extract("sample_data/plots.geojson", rgb="sample_data/rgb.tif")
    >>> model = uavlai.train(features, truth="sample_data/lai.csv", target="lai", model="plsr")
    >>> uavlai.figures.importance(model).savefig("importance.png")
    """
    with content_of(model, "train", "compare") as summary:
        if not summary["importance"]:
            raise InputError("This model records no importances. Those from train and compare do.")
        return models.importance_figure(summary)


def comparison(comparison: Any, kind: str = "sensors") -> Figure:
    """Every model's held-out scores on each set of features.

    Parameters
    ----------
    comparison : Comparison or path
        What `compare` returned, or its JSON file.
    kind : {"sensors", "bands", "flights"}
        Whether the sets are sensors and their combinations, choices of bands or, for an end-of-season
        trait, the flights up to each date.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, not yet saved or shown.

    Examples
    --------
    >>> import uavlai
    >>> features = uavlai.extract("sample_data/plots.geojson", rgb="sample_data/rgb.tif")
    >>> scores = uavlai.compare(features, truth="sample_data/lai.csv", target="lai", model="plsr")
    >>> uavlai.figures.comparison(scores).savefig("comparison.png")
    """
    with content_of(comparison, "compare") as summary:
        kinds = [*dict.fromkeys(row["kind"] for row in summary["scores"])]
        if one_of(kind, kinds + ["flights"] * bool(summary.get("by_flight"))) == "flights":
            return models.by_flight_figure(summary)
        return models.scores_figure(summary, kind)


def hold_outs(comparison: Any) -> Figure:
    """The error under each kind of hold-out, beside a baseline.

    Parameters
    ----------
    comparison : Comparison or path
        What `compare` returned, or its JSON file.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, not yet saved or shown.

    Examples
    --------
    >>> import uavlai
    >>> features = uavlai.extract("sample_data/plots.geojson", rgb="sample_data/rgb.tif")
    >>> scores = uavlai.compare(features, truth="sample_data/lai.csv", target="lai", model="plsr")
    >>> uavlai.figures.hold_outs(scores).savefig("hold_outs.png")
    """
    with content_of(comparison, "compare") as summary:
        return models.hold_out_figure(summary)


def bands(selection: Any, kind: str = "importance", target: str | None = None) -> Figure:
    """One figure of a band selection.

    Parameters
    ----------
    selection : BandSelection or path
        What `bands` returned, or its JSON file.
    kind : {"importance", "predicted", "stability", "count", "cameras"}
        Which figure.
    target : str, optional
        The trait, if there are several.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, not yet saved or shown.

    Examples
    --------
    >>> import uavlai
    >>> features = uavlai.extract("sample_data/plots.geojson", cube="sample_data/hsi.tif")
    >>> chosen = uavlai.bands(features, truth="sample_data/lai.csv", target="lai")
    >>> uavlai.figures.bands(chosen).savefig("bands.png")
    """
    with content_of(selection, "bands") as by_target:
        name = next(iter(by_target)) if target is None and len(by_target) == 1 else one_of(target, by_target)
        if figure := FIGURES[one_of(kind, FIGURES)](by_target[name]):
            return figure
        raise InputError(f"This band selection has nothing for the figure '{kind}'. Choose another.")
