"""The report's tables of plots, flags, inputs and scores."""

from collections.abc import Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from uavlai.installed import own_packages
from uavlai.outputs.band_tables import number_text
from uavlai.outputs.report.blocks import Table, csv_uri, table
from uavlai.outputs.report.field import Field, Trait
from uavlai.readers.tables.names import natural_order
from uavlai.results.result import Result, days_of

_MOST_FACTORS = 2
_ROLES = {
    "season": "Season file",
    "plots": "Plot outlines",
    "dtm": "Bare-soil terrain",
    "truth": "Ground readings",
    **{name: package.FILE_TITLE for name, package in own_packages().items()},
    "model": "Model",
    "features": "Measurements",
}


def flag_table(field: Field, flags: pd.DataFrame, heading: str) -> Table:
    """Every plot that has some of the field's flags, by flag and date. Rare flags come first."""
    plots, meanings = days_of(field.result.table).value_counts(), field.result.run.get("flags", {})
    rows = [["Date", "Count", "Plots"]]
    for flag, own in sorted(flags.groupby("flag"), key=lambda pair: len(pair[1])):
        rows.append([f"{meanings[flag]} ({flag})" if flag in meanings else flag])
        days: dict[tuple[str, str], list[str]] = {}
        for day, names in own.groupby("day")["plot"]:
            which = "all" if 1 < len(names) == plots[day] else ", ".join(sorted(names, key=natural_order))
            days.setdefault((f"{len(names):,} of {plots[day]:,}", which), []).append(day)
        for cells, same in days.items():
            rows.append(["Every date" if 1 < len(same) == len(plots) else ", ".join(same) or "-", *cells])
    numbers = flags[["plot", "day", "flag"]].set_axis(["plot_id", "date", "flag"], axis=1)
    return Table(heading, rows, numbers=csv_uri(numbers))


def spread_table(field: Field) -> Table:
    """The median and range of the main traits on each date."""

    def spread(trait: Trait, day: str) -> str:
        values = dict(zip(field.days_for(trait), trait.values, strict=True)).get(day, np.array([]))
        if not np.isfinite(values).any():
            return ""
        return "{} ({} to {})".format(*map(trait.text, np.nanpercentile(values, [50, 0, 100])))

    days = dict.fromkeys(day for trait in field.main for day in field.days_for(trait))
    rows = [{"Date": day, **{trait.column.title: spread(trait, day) for trait in field.main}} for day in days]
    return table("Median and range of the plots", rows)


def plot_table(field: Field, trait: Trait) -> Table:
    """A trait of every plot on every date."""
    factors, days = dict(list(field.factors.items())[:_MOST_FACTORS]), field.days_for(trait)
    flagged = field.doubtful(trait)

    def cell(rank: int, plot: int) -> str:
        text = trait.text(trait.values[rank, plot])
        if trait.interval and text != "-":
            text += " ({} to {})".format(*(trait.text(end[rank, plot]) for end in trait.interval))
        return text + " ▲" * ((names[plot], days[rank]) in flagged)

    names = list(field.plots)
    rows = [
        [name, *(own[plot] for own in factors.values()), *(cell(rank, plot) for rank in range(len(days)))]
        for plot, name in sorted(enumerate(names), key=lambda pair: natural_order(pair[1]))
    ]
    lines = ["In brackets is the 90 % interval."] * bool(trait.interval)
    lines += ["▲ marks a quality flag."] * bool(flagged)
    header = ["Plot", *factors, *(day or trait.column.label for day in days)]
    return Table(f"{trait.column.title} of each plot", [header, *rows], lines, csv_uri(field.wide(trait)))


def file_table(result: Result) -> Table:
    """The inputs of a result that has some, by name, and in a season each flight's shift."""
    names: dict[tuple[str, str], list[str]] = {}
    models = result.run.get("predictions", {})
    for entry in result.run["inputs"]:
        # With a model, list the readings that it was trained on, which may differ from the season's.
        if entry["sensor"] != "truth" or not models:
            names.setdefault((entry["date"] or "", entry["sensor"]), []).append(entry["path"])
    for target, model in models.items():
        if trained_on := (model["truth"] or {}).get("file"):
            names["", f"Readings that the model of {target} was trained on"] = [trained_on]
    states = {}
    if (flights := result.layers.get("flights")) is not None:
        for day, flight in zip(days_of(flights), flights.itertuples(), strict=True):
            states[day, flight.sensor] = "not measured" if flight.status == "failed" else _shift(flight)
    rows = [
        {
            "Date": day,
            "Input": _ROLES.get(role, role),
            # PureWindowsPath reads the paths of any system.
            "Files": ", ".join(dict.fromkeys(PureWindowsPath(file).name for file in files)),
            "Shift east, north (m)": states.get((day, role), ""),
        }
        for (day, role), files in sorted(names.items(), key=lambda pair: pair[0][0])
    ]
    return table("Inputs", rows)


def _shift(flight: Any) -> str:
    if pd.isna(flight.shift_east_m):
        return "unknown"
    error = getattr(flight, "shift_error_m", None) or 0
    text = f"{flight.shift_east_m:+z.2f}, {flight.shift_north_m:+z.2f}"
    return text + f" ± {error:.2f}" * bool(error > 0) + ", applied" * bool(flight.shift_applied)


def score_table(model: Mapping[str, Any], by_date: Sequence[Mapping[str, Any]]) -> Table:
    """A model's held-out scores, over all rows and within each date."""
    unit = f" ({model['unit']})" if model["unit"] else ""
    scores = (
        ("R²", "r2", ".3f"),
        (f"RMSE{unit}", "rmse", ".3g"),
        (f"MAE{unit}", "mae", ".3g"),
        ("Relative RMSE", "nrmse", ".1%"),
        ("Bias", "bias", "+.2g"),
        (f"Inside the {model['interval_level']:.0%} interval", "interval_coverage", ".0%"),
        ("Readings", "n", ","),
    )
    parts = {"All together" * bool(by_date): model} | {own["date"]: own for own in by_date}
    rows = [
        {"Date": day} | {label: number_text(own.get(key), form) for label, key, form in scores}
        for day, own in parts.items()
    ]
    numbers = pd.DataFrame(
        {"date": day} | {key: own.get(key) for _, key, _ in scores} for day, own in parts.items()
    )
    lines = ["Dates together flatter R², since the crop grows. To compare plots, read their date's row."]
    heading = f"Scores of {model['target']}, held out in {model['validation']}"
    return table(heading, rows, lines if by_date else [], numbers)
