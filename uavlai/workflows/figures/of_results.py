"""Figures of what extract, season and predict give."""

import logging
from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from uavlai.columns import FLAGS, KEYS, Column, is_finding, split_flags
from uavlai.errors import InputError
from uavlai.installed import BUILT_IN
from uavlai.outputs.figures.cells import cells_figure
from uavlai.outputs.figures.maps import FieldPlan, flag_map, has_outlines, value_map
from uavlai.outputs.figures.masks import masks_figure
from uavlai.outputs.figures.season import curves_figure
from uavlai.outputs.figures.sections import sections_figure
from uavlai.outputs.figures.spectra import spectra_figure
from uavlai.outputs.geopackage.styles import main_column
from uavlai.readers.tables.dates import parse_date
from uavlai.readers.tables.names import find_column, listed
from uavlai.results.result import Result
from uavlai.sensors.previews import PixelPreview, PointPreview
from uavlai.sensors.registry import find_sensor
from uavlai.workflows.previews import points
from uavlai.workflows.previews.flights import flown, redraw
from uavlai.workflows.previews.masks import plot_pictures
from uavlai.workflows.season.traits import season_traits, usual_columns
from uavlai.workflows.sources import content_of, one_of

log = logging.getLogger(__name__)

# For each kind of preview: what draws a flight's plots, what lays them out, and the most flights shown.
# A mask costs a few plots' pixels, but a cross-section costs reading the whole cloud.
_DRAWERS: dict[type, tuple[Any, Any, int]] = {
    PixelPreview: (plot_pictures, masks_figure, 8),
    PointPreview: (points.cross_sections, sections_figure, 3),
}


def flags(result: Any) -> Figure:
    """A map of the flagged plots on each date. Having no plants is a finding, and does not count.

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
    doubtful = table[FLAGS].map(lambda cell: not all(map(is_finding, split_flags(cell))))
    return flag_map(FieldPlan.of(table), table, doubtful.to_numpy(bool))


def field_map(result: Any, column: str | None = None, dates: Any = None, scale: str = "date") -> Figure:
    """A map of one column on each date, or of one band of a whole field's map.

    Parameters
    ----------
    result : Features, xarray.Dataset or path
        A result of `extract`, `season`, `predict` or `map`, or its file.
    column : str, optional
        A feature, prediction or season trait. By default the predicted LAI, or the most telling feature.
    dates : str or list of str, optional
        The dates to show; by default all.
    scale : {"date", "season"}
        Whether each date has its own colour scale, which tells its plots apart, or all share one.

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
    with content_of(result, "result", "trial", "map") as content:
        if not isinstance(content, Result):
            return _band_map(content, column)
    result = _mapped(content)
    table, traits = result.table, result.layers.get("traits", pd.DataFrame()).select_dtypes("number")
    known = dict.fromkeys([*table.select_dtypes("number"), *traits])
    name = find_column(known, column or main_column(table) or "lai_pred", "The result's numbers")
    if name not in table:
        table = table.drop_duplicates("plot_id").assign(date=pd.NaT)
        table[name] = table["plot_id"].map(traits[name].set_axis(result.layers["traits"]["plot_id"]))
    elif dates is not None:
        days = [parse_date(day) for day in _several(dates)]
        if not pd.Series(days).isin(table["date"]).all():
            flown = listed(table["date"].dt.date.unique())
            raise InputError(f"Not all of these dates were flown. Use: {flown}.")
        table = table[table["date"].isin(days)]
    if table[name].isna().all():
        raise InputError(f"{name} has no values to map. Choose another column.")
    about = result.column(name)
    by_date = one_of(scale, ("date", "season")) == "date"
    return value_map(FieldPlan.of(table), table, table[name], about.title, about.unit, by_date)


def masks(result: Any, plots: Any = None, date: Any = None, sensor: str | None = None) -> Figure:
    """Plots beside their plant masks. The imagery must be as it was measured.

    Parameters
    ----------
    result : Features or path
        A result of `extract`, `season` or `predict`, or its GeoPackage.
    plots : str or list of str, optional
        The plots to show. By default a typical and a doubtful plot of each flight.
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
        The plots to show. By default a typical and a doubtful plot of each flight.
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
    result = _result(result)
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
    result = _result(result)
    if columns is not None:
        return season_traits(result, columns).figure()
    return curves_figure(result.table, growth_curves(result), result.columns)


def growth_curves(result: Result) -> pd.DataFrame:
    """The stored curves of the plots in the table, with those of its predictions."""
    if "curves" not in result.layers:
        return season_traits(result).curves
    curves = result.layers["curves"]
    curves = curves[curves["plot_id"].isin(result.table["plot_id"])]
    # Predictions may be newer than the stored curves.
    if predicted := [name for name in usual_columns(result.table) if name.endswith("_pred")]:
        older = curves.drop(columns=predicted, errors="ignore")
        curves = season_traits(result, predicted).curves.merge(older, on=KEYS, how="outer")
    return curves


def _result(given: Any) -> Result:
    with content_of(given, "result", "trial") as result:
        return result


def _mapped(given: Any) -> Result:
    result = _result(given)
    if not has_outlines(result.table):
        raise InputError("The result has no plot polygons. Give one that was made from imagery.")
    return result


def _band_map(field: Any, column: str | None) -> Figure:
    """Of the Dataset that `map` returns."""
    cells = pd.DataFrame({name: band.to_numpy().ravel() for name, band in field.items()})
    name = find_column(cells, column or main_column(cells) or FLAGS, "The map")
    if cells[name].isna().all():
        raise InputError(f"{name} has no values to map. Choose another column.")
    band = field[name]
    described = Column(band.attrs["long_name"], band.attrs.get("units", ""))
    flagged = (cells[FLAGS].dropna() > 0).mean() if FLAGS in cells else 0
    return cells_figure(
        band.to_numpy(), field.attrs["transform"][0], described.title, described.unit, flagged
    )


def _several(values: Any) -> list[Any]:
    return list(values) if pd.api.types.is_list_like(values) else [values]


def _plots(given: Any, kind: type, sensor: str | None, plots: Any, date: Any) -> Figure:
    result = _mapped(given)
    if not (usable := flown(result, kind)):
        able = [name for name in BUILT_IN if isinstance(find_sensor(name).preview, kind)]
        raise InputError(f"This figure needs a result that was measured with {' or '.join(able)}.")
    chosen = one_of(sensor or usable[0], usable)
    draw, figure, most_flights = _DRAWERS[kind]
    named = None if plots is None else _several(plots)
    drawings, problems = redraw(result, chosen, draw, most_flights, named, date)
    if not drawings:
        raise InputError("\n".join(problems) or f"These plots have no {chosen} data. Choose others.")
    for problem in problems:
        log.warning(problem)
    return figure(drawings)
