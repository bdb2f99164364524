"""QGIS styles (QML) for the `features` layer and for saved rasters."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import pandas as pd

from uavlai.columns import FLAGS
from uavlai.outputs.classes import RAMP, class_breaks, class_colours
from uavlai.results.headlines import CROP_COVER, HEIGHT, MOST_TELLING
from uavlai.results.result import Result
from uavlai.results.trial import SUMMARY, leading_traits

_FURTHER = {"height": HEIGHT, "cover": CROP_COVER}


class Style(NamedTuple):
    name: str
    title: str
    qml: str


def main_column(table: pd.DataFrame) -> str | None:
    """The column to map first: predicted LAI, another prediction, or the most telling feature."""
    predicted = sorted(
        (name for name in table if str(name).endswith("_pred") and f"{name[:-5]}_low" in table),
        key=lambda name: name.lower() != "lai_pred",
    )
    others = [name for name in table.select_dtypes("floating") if not str(name).startswith("qc_")]
    return _first_filled(table, [*predicted, *MOST_TELLING, *reversed(others)])


def vector_styles(result: Result) -> list[Style]:
    """The default style first. Those named by a date have its own classes, and the others those of all."""
    table, main = result.table, main_column(result.table)
    chosen = {"default": main} | {name: _first_filled(table, own) for name, own in _FURTHER.items()}
    if SUMMARY in result.layers:
        trait = leading_traits(result)["trait"].iloc[0]
        parts = {"default": "corrected", "trend": "trend", "residual": "residual"}
        chosen = {name: _first_filled(table, [f"{trait}_{part}"]) for name, part in parts.items()}
    renderers = {
        name: (result.column(column).title, graduated(column, table[column], result.column(column).unit))
        for name, column in chosen.items()
        if column
    }
    if main and main.endswith("_pred") and f"{main[:-5]}_high" in table:
        high, low = f"{main[:-5]}_high", f"{main[:-5]}_low"
        width = graduated(f"{quoted(high)} - {quoted(low)}", table[high] - table[low])
        renderers["uncertainty"] = ("Width of the 90 % interval", width)
    if (shown := chosen["default"]) and "date" in table and table["date"].nunique() > 1:
        column = result.column(shown)
        for day in table["date"][table[shown].notna()].dropna().dt.strftime("%Y-%m-%d").unique():
            that_day = f"if(to_date(\"date\") = to_date('{day}'), {quoted(shown)}, NULL)"
            renderer = graduated(that_day, table[shown], column.unit, among=table["date"] == day)
            renderers[day] = (f"{column.title} on {day}", renderer)
    if FLAGS in table:
        renderers["flags"] = ("Plots with quality flags", flag_classes())
    return [Style(name, title, layer_style(own, result)) for name, (title, own) in renderers.items()]


def write_raster_style(raster: Path) -> None:
    """Put a QML file beside a saved mask or height model, where QGIS picks it up."""
    import rasterio

    if raster.stem.endswith("_mask"):
        root = _root()
        renderer = _add(SubElement(root, "pipe"), "rasterrenderer", type="paletted", band=1, opacity=1)
        palette = _add(renderer, "colorPalette")
        _add(palette, "paletteEntry", value=0, color="#d8b365", alpha=255, label="Background")
        _add(palette, "paletteEntry", value=1, color="#01665e", alpha=255, label="Plant")
        style = tostring(root, encoding="unicode")
    else:
        with rasterio.open(raster) as source:
            shape = (min(source.height, 512), min(source.width, 512))
            style = band_style(source.read(1, out_shape=shape, masked=True).compressed(), 1, "m")
    raster.with_suffix(".qml").write_text(style, encoding="utf-8")


def band_style(values: np.ndarray, band: int, unit: str) -> str:
    """QML that colours one band of a raster over the bulk of these values."""
    root, values = _root(), values[np.isfinite(values)]
    low, high = np.percentile(values, [0.5, 99.5]) if len(values) else (0, 1)
    high = max(high, low + 0.01)
    limits = {"band": band, "opacity": 1, "classificationMin": low, "classificationMax": high}
    renderer = _add(SubElement(root, "pipe"), "rasterrenderer", type="singlebandpseudocolor", **limits)
    shader = _add(_add(renderer, "rastershader"), "colorrampshader", colorRampType="INTERPOLATED")
    shader.attrib.update(minimumValue=str(low), maximumValue=str(high))
    for value, colour in zip(np.linspace(low, high, len(RAMP)), RAMP, strict=True):
        _add(shader, "item", value=value, color=colour, alpha=255, label=f"{value:.2f} {unit}".strip())
    return tostring(root, encoding="unicode")


def _first_filled(table: pd.DataFrame, names: Any) -> str | None:
    numeric = table.select_dtypes("number")
    return next((name for name in names if name in numeric and np.isfinite(numeric[name]).any()), None)


def quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def _root() -> Element:
    return Element("qgis", version="3.22.0", styleCategories="AllStyleCategories")


def _add(parent: Element, tag: str, **attributes: Any) -> Element:
    return SubElement(parent, tag, {key: str(value) for key, value in attributes.items()})


def _fill(symbols: Element, name: int, colour: str) -> None:
    layer = _add(_add(symbols, "symbol", type="fill", name=name, alpha=1), "layer", enabled=1)
    layer.set("class", "SimpleFill")
    options = _add(layer, "Option", type="Map")
    for key, value in {"color": colour, "outline_color": "#404040", "outline_width": "0.1"}.items():
        _add(options, "Option", type="QString", name=key, value=value)


def graduated(
    shaded: str,
    values: pd.Series,
    unit: str = "",
    shown: Callable[[float], str] = "{:.4g}".format,
    among: pd.Series | None = None,
) -> Element:
    """A renderer that shades a field or an expression. Its classes suit the values, or those `among`."""
    numbers = values.to_numpy(float, na_value=np.nan)
    breaks = class_breaks(numbers if among is None else numbers[among], unit, numbers)
    renderer = Element("renderer-v2", type="graduatedSymbol", attr=shaded, graduatedMethod="GraduatedColor")
    renderer.extend([Element("ranges"), Element("symbols")])
    for rank, colour in enumerate(class_colours(breaks)):
        lower, upper = breaks[rank : rank + 2]
        add_class(renderer, lower, upper, f"{shown(lower)} to {shown(upper)}", colour)
    return renderer


def add_class(renderer: Element, lower: float, upper: float, label: str, colour: str) -> None:
    """One more class of a `graduated` renderer."""
    ranges, symbols = renderer
    _add(ranges, "range", lower=lower, upper=upper, symbol=len(symbols), label=label, render="true")
    _fill(symbols, len(symbols), colour)


def flag_classes() -> Element:
    renderer = Element("renderer-v2", type="categorizedSymbol", attr=f"if(length({FLAGS}) > 0, 1, 0)")
    categories, symbols = SubElement(renderer, "categories"), SubElement(renderer, "symbols")
    for value, (label, colour) in enumerate([("No flag", "#d9d9d9"), ("Flagged", "#d55e00")]):
        _add(categories, "category", value=value, symbol=value, label=label, render="true")
        _fill(symbols, value, colour)
    return renderer


def layer_style(renderer: Element, result: Result) -> str:
    root = _root()
    root.append(renderer)
    if "date" in result.table and result.table["date"].nunique() > 1:
        # Mode 4 takes expressions. On the bare field, QGIS has SQLite compare a date with a time as text,
        # which shows each flight a day early.
        day = 'to_datetime("date")'
        span = {"startExpression": day, "endExpression": f"{day} + make_interval(days:=1)"}
        _add(root, "temporal", enabled=1, mode=4, startField="date", **span)
    aliases = SubElement(root, "aliases")
    for name in result.table:
        if (title := result.column(name).title) != name:
            _add(aliases, "alias", field=name, name=title)
    SubElement(root, "previewExpression").text = quoted("plot_id")
    return tostring(root, encoding="unicode")
