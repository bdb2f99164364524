"""How a result was measured, in sentences written from its own records, and the works that they cite."""

import re
from collections.abc import Iterable
from importlib.resources import files

import numpy as np

from uavlai.presets import RECIPES
from uavlai.results.result import Result, days_of
from uavlai.results.words import counted, some_days

_TRAITS = "Season traits were read from a slope-limited smoothing spline through each plot's dates."
_DEGREE_DAYS = "Degree days were summed from daily mean temperatures (McMaster and Wilhelm 1997)."


def extraction_methods(result: Result) -> list[str]:
    """A paragraph on the plots and one for each sensor. A table that we did not measure has none."""
    if "settings" not in result.run:
        return []
    texts, unknown = result.run.get("methods_text", {}), "The run holds no description of the columns {}_*."
    sensors = [texts.get(prefix, unknown.format(prefix)) for prefix in result.run["sensors"]]
    return [" ".join(_plots(result)), *sensors]


def cited_works(paragraphs: Iterable[str]) -> list[str]:
    """The lines of `references.txt` whose works are cited by first author and year."""
    text, listing = " ".join(paragraphs), (files(__package__) / "references.txt").read_text(encoding="utf-8")
    works = re.findall(r"^((\S+) .*?\((\d{4})\).*)$", listing, re.MULTILINE)
    return [work for work, author, year in works if re.search(rf"\b{author}\b\D{{1,30}}{year}", text)]


def plots_and_dates(result: Result) -> str:
    """Such as `32 plots on 5 dates from 2024-06-10 to 2024-08-19`."""
    days = sorted(set(days_of(result.table)) - {""})
    plots = counted(result.table["plot_id"].nunique(), "plot")
    return f"{plots} on {some_days(days, most=1)}" if days else plots


def _plots(result: Result) -> list[str]:
    settings, version = result.run["settings"], result.run["versions"]["uavlai"]
    buffer, manner = settings["buffer"], RECIPES[settings["preset"]].in_words
    sentences = [f"We measured {plots_and_dates(result)} with uavlai {version}{manner}."]
    if buffer:
        sentences.append(f"Plot outlines were {'grown' if buffer > 0 else 'shrunk'} by {abs(buffer):g} m.")
    if any(f"qc_{prefix}_pixels" in result.table for prefix in result.run["sensors"]):
        sentences.append("A pixel belonged to a plot when its centre lay inside the outline.")
    if (flights := result.layers.get("flights")) is not None:
        sizes = np.hypot(flights["shift_east_m"].astype(float), flights["shift_north_m"].astype(float))
        moved = flights["shift_applied"].astype(bool)
        if moved.any():
            dates = counted(flights["date"][moved].nunique(), "date")
            sentences.append(
                f"On {dates} the outlines were moved with the flight, by up to {sizes[moved].max():.2f} m."
            )
        if (left := sizes[~moved].max()) >= 0.005:
            sentences.append(f"Shifts of up to {left:.2f} m between flights were measured but not applied.")
    if (traits := result.layers.get("traits")) is not None:
        sentences.append(_TRAITS)
        if any(name.endswith("_gdd") for name in traits):
            sentences.append(_DEGREE_DAYS)
    return sentences
