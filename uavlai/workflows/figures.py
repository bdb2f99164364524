"""The report's figures, one by one. Each takes an object or its file, and returns a matplotlib Figure."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from uavlai.columns import FLAGS, KEYS
from uavlai.errors import InputError
from uavlai.installed import BUILT_IN
from uavlai.outputs.figures import models
from uavlai.outputs.figures.bands import FIGURES
from uavlai.outputs.figures.maps import FieldPlan, flag_map, has_outlines, value_map
from uavlai.outputs.figures.season import curves_figure
from uavlai.outputs.figures.spectra import spectra_figure
from uavlai.outputs.geopackage.styles import main_column, title_of
from uavlai.readers.tables.dates import parse_date
from uavlai.readers.tables.names import find_column, listed
from uavlai.results.result import Result
from uavlai.sensors.previews import PixelPreview, PointPreview
from uavlai.sensors.registry import find_sensor
from uavlai.workflows.report.flights import flown
from uavlai.workflows.report.inputs import as_written, read_source
from uavlai.workflows.report.pictures import plot_figure
from uavlai.workflows.season.traits import season_traits, usual_columns

__all__ = [
    "bands",
    "comparison",
    "cross_sections",
    "field_map",
    "flags",
    "held_out",
    "hold_outs",
    "importance",
    "masks",
    "season_curves",
    "spectra",
]

log = logging.getLogger(__name__)

_NAMES = {
    "result": "the result of extract, season or predict",
    "train": "a model",
    "compare": "a comparison",
    "bands": "a band selection",
}


def flags(result: Any) -> Figure:
    """A map of the flagged plots on each date.

    Parameters
    ----------
    result : Features or path
        A result of `extract`, `season` or `predict`, or its GeoPackage.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, not yet saved or shown.

    Examples
    --------
    >>> import uavlai
    >>> features = uavlai.extract("sample_data/plots.geojson", rgb="sample_data/rgb.tif")
    >>> uavlai.figures.flags(features).savefig("flags.png")
    """
    table = _mapped(result).table
    return flag_map(FieldPlan.of(table), table, (table[FLAGS] != "").to_numpy())


def field_map(result: Any, column: str | None = None, dates: Any = None) -> Figure:
    """A map of one column on each date, in the same colours.

    Parameters
    ----------
    result : Features or path
        A result of `extract`, `season` or `predict`, or its GeoPackage.
    column : str, optional
        A feature, prediction or season trait. By default the predicted LAI, or the most telling feature.
    dates : str or list of str, optional
        The dates to show; by default all.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, not yet saved or shown.

    Examples
    --------
    >>> import uavlai
    >>> features = uavlai.extract("sample_data/plots.geojson", rgb="sample_data/rgb.tif")
    >>> uavlai.figures.field_map(features, "rgb_cover").savefig("field_map.png")
    """
    result = _mapped(result)
    table, traits = result.table, result.layers.get("traits", pd.DataFrame()).select_dtypes("number")
    known = dict.fromkeys([*table.select_dtypes("number"), *traits])
    name = find_column(known, column or main_column(table) or "lai_pred", "The result's numbers")
    if name not in table:
        table = table.drop_duplicates("plot_id").assign(date=pd.NaT)
        table[name] = table["plot_id"].map(traits[name].set_axis(result.layers["traits"]["plot_id"]))
    elif dates is not None:
        days = [parse_date(day) for day in _several(dates)]
        if not pd.Series(days).isin(table["date"]).all():
            raise InputError(
                f"Not all of these dates were flown. Use: {listed(table['date'].dt.date.unique())}."
            )
        table = table[table["date"].isin(days)]
    if table[name].isna().all():
        raise InputError(f"{name} has no values to map. Choose another column.")
    return value_map(FieldPlan.of(table), table, table[name], title_of(name, result.columns))


def masks(result: Any, plots: Any = None, date: Any = None, sensor: str | None = None) -> Figure:
    """Plots beside their plant masks. The imagery must be as it was measured.

    Parameters
    ----------
    result : Features or path
        A result of `extract`, `season` or `predict`, or its GeoPackage.
    plots : str or list of str, optional
        The plots to show. By default a typical and the least sound plot of each flight.
    date : str or date, optional
        One flight of a season.
    sensor : str, optional
        An image sensor, such as "rgb" or "cube"; by default the first that flew.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, not yet saved or shown.

    Examples
    --------
    >>> import uavlai
    >>> features = uavlai.extract("sample_data/plots.geojson", rgb="sample_data/rgb.tif")
    >>> uavlai.figures.masks(features, "P07").savefig("masks.png")
    """
    return _plots(result, PixelPreview, sensor, plots, date)


def cross_sections(result: Any, plots: Any = None, date: Any = None, sensor: str | None = None) -> Figure:
    """Strips through plots, with the fitted ground. The files must be as they were measured.

    Parameters
    ----------
    result : Features or path
        A result of `extract`, `season` or `predict`, or its GeoPackage.
    plots : str or list of str, optional
        The plots to show. By default a typical and the least sound plot of each flight.
    date : str or date, optional
        One flight of a season.
    sensor : {"las", "dsm"}, optional
        By default the first that flew.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, not yet saved or shown.

    Examples
    --------
    >>> import uavlai
    >>> features = uavlai.extract("sample_data/plots.geojson", las="sample_data/lidar.las")
    >>> uavlai.figures.cross_sections(features, "P07").savefig("cross_sections.png")
    """
    return _plots(result, PointPreview, sensor, plots, date)


def spectra(result: Any) -> Figure:
    """The plots' mean spectra, by date.

    Parameters
    ----------
    result : Features or path
        A result of `extract`, `season` or `predict`, or its GeoPackage.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, not yet saved or shown.

    Examples
    --------
    >>> import uavlai
    >>> features = uavlai.extract("sample_data/plots.geojson", cube="sample_data/hsi.tif")
    >>> uavlai.figures.spectra(features).savefig("spectra.png")
    """
    result = _draw(result, ("result",), lambda result: result)
    rows = result.layers.get("band_mean", result.table[KEYS]).merge(result.table[KEYS].drop_duplicates())
    if rows.drop(columns=KEYS).notna().any().sum() < 2:
        raise InputError("The result has no spectra. They come from --cube, on plots with plants.")
    return spectra_figure(rows)


def season_curves(result: Any, columns: str | Sequence[str] | None = None) -> Figure:
    """Each plot's growth curve.

    Parameters
    ----------
    result : Features or path
        A result of `extract`, `season` or `predict`, or its GeoPackage.
    columns : str or list of str, optional
        By default the predictions, and the columns that have season traits.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, not yet saved or shown.

    Examples
    --------
    >>> import uavlai
    >>> import pandas as pd
    >>> days = pd.to_datetime(["2024-06-01", "2024-06-15", "2024-07-01"])
    >>> season = uavlai.Features(pd.DataFrame({"plot_id": "A", "date": days, "rgb_cover": [0.1, 0.5, 0.9]}))
    >>> uavlai.figures.season_curves(season).savefig("season_curves.png")
    """
    result = _draw(result, ("result",), lambda result: result)
    if columns is not None or "curves" not in result.layers:
        return season_traits(result, columns).figure()
    curves = result.layers["curves"]
    curves = curves[curves["plot_id"].isin(result.table["plot_id"])]
    # Predictions may be newer than the stored curves.
    if predicted := [name for name in usual_columns(result.table) if name.endswith("_pred")]:
        older = curves.drop(columns=predicted, errors="ignore")
        curves = season_traits(result, predicted).curves.merge(older, on=KEYS, how="outer")
    return curves_figure(result.table, curves, result.columns)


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
    return _draw(model, ("train", "compare"), models.held_out_figure)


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

    def draw(summary: dict[str, Any]) -> Figure:
        if not summary["importance"]:
            raise InputError("This model records no importances. Those from train and compare do.")
        return models.importance_figure(summary)

    return _draw(model, ("train", "compare"), draw)


def comparison(comparison: Any, kind: str = "sensors") -> Figure:
    """Every model's held-out scores on each set of features.

    Parameters
    ----------
    comparison : Comparison or path
        What `compare` returned, or its JSON file.
    kind : {"sensors", "bands"}
        Whether the sets are sensors and their combinations, or choices of bands.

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

    def draw(summary: dict[str, Any]) -> Figure:
        kinds = dict.fromkeys(row["kind"] for row in summary["scores"])
        return models.scores_figure(summary, _among(kind, kinds))

    return _draw(comparison, ("compare",), draw)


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
    return _draw(comparison, ("compare",), models.hold_out_figure)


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

    def draw(by_target: dict[str, Any]) -> Figure:
        name = next(iter(by_target)) if target is None and len(by_target) == 1 else _among(target, by_target)
        if figure := FIGURES[_among(kind, FIGURES)](by_target[name]):
            return figure
        raise InputError(f"This band selection has nothing for the figure '{kind}'. Choose another.")

    return _draw(selection, ("bands",), draw)


def _draw(given: Any, kinds: Sequence[str], draw: Callable[[Any], Any]) -> Any:
    source = read_source(given)
    if source.kind not in kinds:
        wanted = " or ".join(_NAMES[kind] for kind in kinds)
        raise InputError(f"This figure cannot be drawn from {_NAMES[source.kind]}. Give {wanted}.")
    with as_written(source):
        return draw(source.content)


def _mapped(given: Any) -> Result:
    result = _draw(given, ("result",), lambda result: result)
    if not has_outlines(result.table):
        raise InputError("The result has no plot polygons. Give one that was made from imagery.")
    return result


def _among(choice: Any, options: Any) -> str:
    if choice not in options:
        raise InputError(f"{choice!r} is not among the choices here. Use one of: {listed(options)}.")
    return choice


def _several(values: Any) -> list[Any]:
    return list(values) if pd.api.types.is_list_like(values) else [values]


def _plots(given: Any, kind: type, sensor: str | None, plots: Any, date: Any) -> Figure:
    result = _mapped(given)
    if not (usable := flown(result, kind)):
        able = [name for name in BUILT_IN if isinstance(find_sensor(name).preview, kind)]
        raise InputError(f"This figure needs a result that was measured with {' or '.join(able)}.")
    chosen = _among(sensor or usable[0], usable)
    figure, problems = plot_figure(result, chosen, None if plots is None else _several(plots), date)
    if figure is None:
        raise InputError("\n".join(problems) or f"These plots have no {chosen} data. Choose others.")
    for problem in problems:
        log.warning(problem)
    return figure
