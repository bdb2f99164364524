"""QGIS styles for a season's `traits` layer: the area under each curve, and the timing of its events."""

from xml.etree.ElementTree import Element

import pandas as pd

from uavlai.columns import FLAGS, KEYS
from uavlai.outputs.geopackage.styles import Style, add_class, flag_classes, graduated, layer_style, quoted
from uavlai.results.result import Result

_LONGEST_NAME = 30  # The width of the field that holds a style's name.
_EPOCH = pd.Timestamp("2000-01-01")
# Plots without a day are styled through these codes, which are larger than any real day's number.
_LATE, _EARLY, _UNKNOWN = 1e6, 2e6, 3e6
_UNSEEN = {
    _LATE: ("Not reached by the last flight", "#d55e00"),
    _EARLY: ("Reached before the first flight", "#cc79a7"),
    _UNKNOWN: ("Unknown", "#d9d9d9"),
}


def trait_styles(result: Result) -> list[Style]:
    """The default style first. Timing is in days after sowing, or else by date."""
    table, renderers = result.layers["traits"], {}
    for followed in result.layers["curves"].columns.drop(KEYS):
        for name in (f"{followed}_auc", f"{followed}_peak"):
            if name in table and table[name].notna().any():
                renderers[name] = (name, graduated(quoted(name), table[name]))
        for event in (f"{followed}_closure", f"{followed}_senescence"):
            name = f"{event}_das" if f"{event}_das" in table else f"{event}_date"
            if name in table and table[name].notna().any():
                renderers[event] = (name, _timing(table, name))
    layer = Result(table, columns=result.columns)
    styles = [
        Style(style[-_LONGEST_NAME:], result.column(name).title, layer_style(renderer, layer))
        for style, (name, renderer) in renderers.items()
    ]
    flags = Style("trait_flags", "Plots with flags", layer_style(flag_classes(), layer))
    return styles + [flags] * (FLAGS in table)


def _timing(table: pd.DataFrame, name: str) -> Element:
    after, before = (
        f"{quoted(limit)} IS NOT NULL" if limit in table else "false"
        for limit in (f"{name}_after", f"{name}_before")
    )
    unseen = f"if(({after}) = ({before}), {_UNKNOWN:.0f}, if({after}, {_LATE:.0f}, {_EARLY:.0f}))"
    if table[name].dtype.kind == "M":
        days = f"round(day(age({quoted(name)}, to_date('{_EPOCH:%Y-%m-%d}'))))"
        renderer = graduated(
            f"coalesce({days}, {unseen})",
            (table[name] - _EPOCH).dt.days,
            "date",
            lambda day: f"{_EPOCH + pd.Timedelta(days=day):%d %b}",
        )
    else:
        renderer = graduated(f"coalesce({quoted(name)}, {unseen})", table[name])
    for number, (label, colour) in _UNSEEN.items():
        add_class(renderer, number - 1, number + 1, label, colour)
    return renderer
