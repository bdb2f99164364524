"""The first screen: what was flown, what was found, what went wrong and how far to trust it."""

from collections.abc import Iterator, Mapping
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from uavlai.installed import sensor_title
from uavlai.outputs.report.blocks import Fact
from uavlai.outputs.report.field import OWN, Field, Trait
from uavlai.results.result import days_of
from uavlai.results.words import counted, in_words, some_days, span

CARDS = (
    FLOWN := "What was flown",
    FOUND := "What was found",
    WRONG := "What went wrong",
    TRUST := "How far to trust it",
)
# The most lines of one kind on a card. The report's sections give the rest.
MOST_LINES = 3
# Shifts are reported from this size on, which moves a tenth of a 1 m plot off its crop.
_NOTABLE_SHIFT_M = 0.1
# A plot with less cover counts as bare. So does the field, if this share of its plots is bare.
_LEAST_COVER, _NEARLY_ALL = 0.01, 0.9


def field_facts(field: Field) -> Iterator[Fact]:
    """Of a measured or predicted result."""
    yield from _flown(field)
    yield from (_found(field, trait) for trait in field.main[:MOST_LINES])
    yield from _bare(field)
    yield from _flagged(field)
    yield from _shifted(field)


def model_facts(model: Mapping[str, Any]) -> Iterator[Fact]:
    """Of the summary of a model."""
    rmse = f"{model['rmse']:.2g} {model['unit']}".strip()
    r2 = "" if model["r2"] is None else f"; R² {model['r2']:.2f}"
    on = f", on {some_days(days)}" if (days := scored_days(model)) else ""
    if len(days) > 1 and (within := span((own["r2"] for own in model.get("by_date", [])), ".2f")):
        r2 += f" overall, and {within} within dates"
    yield Fact(TRUST, f"Typical error (RMSE) of {model['target']} in held-out readings{on}{r2}.", f"± {rmse}")
    held = f"{model['interval_coverage']:.0%} of {counted(model['n'], 'held-out reading')}"
    yield Fact(TRUST, f"The {model['interval_level']:.0%} intervals held {held}.")


def scored_days(model: Mapping[str, Any]) -> list[str]:
    """The dates on which a model was scored."""
    return sorted(set(filter(None, model["held_out"]["date"])))


def caveats(field: Field, trait: Trait) -> dict[str, str]:
    """By date, why the score of the model behind a trait says nothing of it there."""
    model = field.result.run.get("predictions", {}).get(trait.name.removesuffix("_pred"))
    if not (model and trait.interval):
        return {}
    days = list(compress(field.days_for(trait), np.isfinite(trait.values).any(axis=1)))
    larger = "Errors here can be several times larger."
    if trait.dated and (scored := scored_days(model)) and not set(days) <= set(scored):
        why = f"it was trained and scored on {some_days(scored)}. {larger}"
        return {day: f"The model's score does not apply to {day}: {why}" for day in days if day not in scored}
    if "in_training" in field.traits and not np.nansum(field.traits["in_training"].values):
        reason = "It does not apply if these are of another site, year or flight."
        return dict.fromkeys(days, f"The model's score was found on other plots. {reason} {larger}")
    return {}


def caveat_facts(field: Field) -> Iterator[Fact]:
    """For each prediction that has dates without a score, or was recalibrated."""
    for target, model in field.result.run.get("predictions", {}).items():
        if (trait := field.traits.get(f"{target}_pred")) is None:
            continue
        if days := list(caveats(field, trait)):
            where = some_days(days) if days[0] else "these plots"
            text = f"the score does not apply to {where}, since the model was trained on other readings."
            yield Fact(TRUST, f"{trait.column.label}: {text}", warning=True)
        if again := model.get("recalibration"):
            errors = f"from {span([again['rmse_before']], '.2g')} to {span([again['rmse']], '.2g')}"
            readings = counted(again["readings"], "local reading")
            text = f"{trait.column.label} was recalibrated on {readings}, whose RMSE went {errors}."
            yield Fact(TRUST, text)


def _flown(field: Field) -> Iterator[Fact]:
    run = field.result.run
    # Predictions for the end of a season have no date of their own.
    days = field.days if field.days[0] else sorted(run.get("season", {}).get("flights", []))
    when = f"flown on {some_days(days)}." if days else "with no date given."
    yield Fact(FLOWN, when, counted(len(field.plots), "plot"))
    if sensors := [sensor_title(prefix) for prefix in run.get("sensors", {})]:
        yield Fact(FLOWN, f"Measured by {in_words(sensors)}.")
    if sown := run.get("season", {}).get("sown"):
        yield Fact(FLOWN, f"Sown on {sown}.")
    levels = {name: len(set(own) - {""}) for name, own in field.factors.items()}
    if groups := [f"{name} ({count:,} levels)" for name, count in levels.items() if count < len(field.plots)]:
        yield Fact(FLOWN, f"Grouped by {in_words(groups[:MOST_LINES])}.")


def highest_day(trait: Trait) -> int:
    """The row of its values with the highest median."""
    return int(pd.DataFrame(trait.values).median(axis=1).argmax())


def _found(field: Field, trait: Trait) -> Fact:
    rank = highest_day(trait)
    low, median, high = map(trait.text, np.nanpercentile(trait.values[rank], [0, 50, 100]))
    unit = "" if trait.column.unit == "fraction" else trait.column.unit
    when = f" at its highest, on {field.days[rank]}" if len(trait.values) > 1 else ""
    spread = f"; plots from {low} to {high}" * (low != high)
    figure = f"{median} {unit}".strip()
    if trait is field.main[0]:
        return Fact(FOUND, f"{trait.column.label} of the median plot{when}{spread}.", figure)
    return Fact(FOUND, f"{trait.column.label}: {figure}{when}{spread}.")


def _bare(field: Field) -> Iterator[Fact]:
    """Plots in which no sensor that looked found a plant."""
    covers = [own for name, own in field.traits.items() if name.endswith("_cover") and own.group != OWN]
    flagged = field.flags[field.flags["finding"]].drop_duplicates(["plot", "day"])
    days, lines = [], []
    for day, rows in flagged.groupby("day"):
        rank, plots = field.days.index(day) if day in field.days else 0, field.plots.get_indexer(rows["plot"])
        green = [own.values[rank * own.dated, plots] >= _LEAST_COVER for own in covers]
        count = len(plots) - int(np.any(green, axis=0).sum())
        if count >= _NEARLY_ALL * len(field.plots):
            days.append(day)
        elif count:
            lines.append(f"{counted(count, 'plot')}{f' on {day}' * bool(day)}")
    if days:
        yield Fact(FOUND, f"Bare soil{f' on {some_days(days)}' * bool(days[0])}: no plants were found.")
    if lines:
        more = ", and others" * (len(lines) > MOST_LINES)
        yield Fact(FOUND, f"No plants in {in_words(lines[:MOST_LINES])}{more}.")


def _flagged(field: Field) -> Iterator[Fact]:
    doubts = field.flags[~field.flags["finding"]]
    count, rows = len(doubts.drop_duplicates(["plot", "day"])), len(field.result.table)
    noun = "plots" if rows == len(field.plots) else "measurements"
    if count:
        yield Fact(WRONG, f"{noun} carry a quality flag.", f"{count:,} of {rows:,}", True)
    meanings = field.result.run.get("flags", {})
    # Flags of different sensors that have the same meaning are counted once.
    troubles = doubts.assign(flag=[meanings.get(flag, flag) for flag in doubts["flag"]]).drop_duplicates()
    counts = troubles["flag"].value_counts()
    for meaning, times in counts.head(MOST_LINES).items():
        yield Fact(WRONG, f"{counted(times, 'flag')}: {meaning}")
    if len(counts) > MOST_LINES:
        yield Fact(WRONG, f"{counted(len(counts) - MOST_LINES, 'other flag')}: see Quality.")
    if "settings" in field.result.run and "predictions" not in field.result.run:
        share = f"{np.floor(100 * (1 - count / rows)):.0f} %"
        yield Fact(TRUST, f"of {noun} passed every automatic check.", share)
        yield Fact(TRUST, "The values come from the imagery alone. None was checked against ground readings.")


def _shifted(field: Field) -> Iterator[Fact]:
    if (flights := field.result.layers.get("flights")) is None:
        return
    sizes = np.hypot(flights["shift_east_m"].astype(float), flights["shift_north_m"].astype(float))
    notable = sizes >= _NOTABLE_SHIFT_M
    for applied, outcome in ((True, "The plots were moved along"), (False, "This was not corrected")):
        if (own := notable & (flights["shift_applied"].astype(bool) == applied)).any():
            days = some_days(sorted(set(days_of(flights[own]))))
            text = f"On {days} the imagery lay {span(sizes[own], '.2f')} m off. {outcome}."
            yield Fact(FLOWN if applied else WRONG, text, warning=not applied)
