"""The report's tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from uavlai.columns import FLAGS, split_flags
from uavlai.outputs.geopackage.styles import title_of
from uavlai.outputs.report.page import Fold, Table
from uavlai.outputs.report.records import file_name
from uavlai.readers.tables.names import natural_order
from uavlai.results.result import Result

_SHOWN = 10


def _days(table: pd.DataFrame) -> pd.Series:
    return table["date"].dt.strftime("%Y-%m-%d").fillna("")


def _folded(names: Sequence[str]) -> str | Fold:
    if len(names) <= 2 * _SHOWN:
        return ", ".join(names)
    return Fold(f"{', '.join(names[:_SHOWN])} and {len(names) - _SHOWN:,} more", ", ".join(names[_SHOWN:]))


def _table(heading: str, rows: list[dict[str, Any]], lines: Sequence[str] = ()) -> Table:
    """Columns that are empty in every row are left out."""
    names = [name for name in rows[0] if any(row[name] for row in rows)]
    return Table(heading, [names, *([row[name] for name in names] for row in rows)], lines)


def flag_table(result: Result) -> Table:
    """Every flagged plot by flag and date, of a result that has some. Rare flags come first."""
    table = pd.DataFrame({"day": _days(result.table), "plot": result.table["plot_id"].astype(str)})
    plots = table["day"].value_counts()
    flagged = table.assign(flag=result.table[FLAGS].map(split_flags)).explode("flag").dropna(subset="flag")
    rows = []
    for flag, own in sorted(flagged.groupby("flag"), key=lambda pair: len(pair[1])):
        for rank, (day, names) in enumerate(own.groupby("day")["plot"]):
            which = "all" if 1 < len(names) == plots[day] else _folded(sorted(names, key=natural_order))
            count = f"{len(names):,} of {plots[day]:,}"
            rows.append({"Flag": "" if rank else flag, "Date": day, "Count": count, "Plots": which})
    meanings = result.run.get("flags", {})
    lines = [f"{row['Flag']}: {meanings[row['Flag']]}" for row in rows if row["Flag"] in meanings]
    return _table("By flag", rows, lines)


def value_table(result: Result, columns: Sequence[str]) -> Table:
    """The median and range of some columns on each date."""

    def spread(values: pd.Series) -> str:
        values = values.dropna()
        form = ".2f" if 0.1 <= result.table[values.name].abs().max() < 100 else ".4g"
        return (
            f"{values.median():{form}} ({values.min():{form}} to {values.max():{form}})"
            if len(values)
            else "-"
        )

    rows = [
        {"Date": day, **{title_of(name, result.columns): spread(own[name]) for name in columns}}
        for day, own in result.table.groupby(_days(result.table))
    ]
    return _table("Median and range of the plots", rows)


def file_table(result: Result) -> Table:
    """The inputs of a result that has some, by name, and in a season each flight's shift."""
    names: dict[tuple[str, str], list[str]] = {}
    for entry in result.run["inputs"]:
        names.setdefault((entry["date"] or "", entry["sensor"]), []).append(file_name(entry["path"]))
    states = {}
    if (flights := result.layers.get("flights")) is not None:
        for day, flight in zip(_days(flights), flights.itertuples(), strict=True):
            shift = f"{flight.shift_east_m:+z.2f}, {flight.shift_north_m:+z.2f}"
            shift += ", applied" * flight.shift_applied
            known = "unknown" if pd.isna(flight.shift_east_m) else shift
            states[day, flight.sensor] = "not measured" if flight.status == "failed" else known
    rows = [
        {
            "Date": key[0],
            "Input": key[1],
            "Files": _folded(files),
            "Shift east, north (m)": states.get(key, ""),
        }
        for key, files in sorted(names.items(), key=lambda pair: pair[0][0])
    ]
    return _table("Inputs", rows)


def score_table(model: Mapping[str, Any]) -> Table:
    """A model's held-out scores."""
    unit = f" ({model['unit']})" if model["unit"] else ""
    scores = (
        ("R²", "r2", ".3f"),
        (f"RMSE{unit}", "rmse", ".3g"),
        (f"MAE{unit}", "mae", ".3g"),
        ("nRMSE", "nrmse", ".1%"),
        ("Bias", "bias", "+.2g"),
        (f"Inside the {model['interval_level']:.0%} interval", "interval_coverage", ".0%"),
        ("Rows", "n", ","),
    )
    row = {label: "-" if model[key] is None else format(model[key], form) for label, key, form in scores}
    return _table(f"Held out: {model['validation']}", [row])
