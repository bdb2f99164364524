"""A field as the JSON that the page's scripts read. It holds no coordinates and no folders."""

from typing import Any

import numpy as np
import pandas as pd

from uavlai.columns import is_finding
from uavlai.outputs.classes import RAMP, class_breaks
from uavlai.outputs.figures.maps import FieldPlan
from uavlai.outputs.report.field import GROUPS, MAIN, Field, Trait
from uavlai.outputs.report.overview import caveats, highest_day
from uavlai.results.result import days_of

# These keep a page of 2,000 plots on 8 dates small enough to mail. A value takes about 8 bytes.
MOST_VALUES = 700_000
_DIGITS, _CURVE_DIGITS = 6, 3
_CURVE_DAYS = 24


def field_data(field: Field, plan: FieldPlan | None, curves: pd.DataFrame | None) -> dict[str, Any]:
    """`omitted` names the traits for which there was no room."""
    ordered = sorted(field.traits.values(), key=lambda trait: GROUPS.index(trait.group))
    sizes = np.cumsum([trait.values.size * (3 if trait.interval else 1) for trait in ordered])
    fits = [trait.group == MAIN or size <= MOST_VALUES for trait, size in zip(ordered, sizes, strict=True)]
    return {
        "plots": list(field.plots),
        "days": field.days,
        "firstDay": highest_day(ordered[0]),
        "factors": [{"name": name, "levels": levels} for name, levels in field.factors.items()],
        "traits": [_trait(field, own, curves) for own, kept in zip(ordered, fits, strict=True) if kept],
        "omitted": [own.column.label for own, kept in zip(ordered, fits, strict=True) if not kept],
        "flags": _flags(field),
        "plan": _plan(field, plan) if plan else None,
        "ramp": RAMP,
    }


def rounded(values: Any, digits: int = _DIGITS) -> list[Any]:
    """As nested lists, with None for what is unknown. Whole numbers stay whole."""
    numbers = np.asarray(values, float)
    known = np.isfinite(numbers)
    sizes = np.floor(np.log10(abs(numbers), where=known & (numbers != 0), out=np.zeros(numbers.shape)))
    scale = 10.0 ** np.clip(digits - 1 - sizes, 0, 22)
    return np.where(known, (np.round(numbers * scale) / scale).astype(object), np.array(None)).tolist()


def _trait(field: Field, trait: Trait, curves: pd.DataFrame | None) -> dict[str, Any]:
    unit = "date" if trait.is_date else trait.column.unit

    def breaks(values: np.ndarray) -> list[float]:
        return rounded(class_breaks(values, unit, trait.values)) if np.isfinite(values).any() else []

    return {
        "name": trait.name,
        "label": trait.column.label,
        "title": trait.column.title,
        "about": trait.column.description,
        "group": trait.group,
        "main": trait.group == MAIN,
        "dated": trait.dated,
        "isDate": trait.is_date,
        "decimals": trait.decimals,
        "values": rounded(trait.values),
        "interval": trait.interval and [rounded(end) for end in trait.interval],
        "limits": trait.limits,
        "breaks": [breaks(values) for values in trait.values],
        "seasonBreaks": breaks(trait.values),
        "caveats": caveats(field, trait),
        "curves": _curves(field, curves, trait.name) if curves is not None and trait.name in curves else None,
    }


def _curves(field: Field, curves: pd.DataFrame, name: str) -> dict[str, Any]:
    """The growth curves on the days of the flights, and on enough days between them to look smooth."""
    daily = curves.pivot(index="date", columns="plot_id", values=name).reindex(columns=field.plots)
    days = days_of(daily.index.to_frame())
    kept = days.isin(field.days).to_numpy() | (np.arange(len(days)) % -(-len(days) // _CURVE_DAYS) == 0)
    return {"days": list(days[kept]), "values": rounded(daily[kept], _CURVE_DIGITS)}


def _flags(field: Field) -> list[dict[str, Any]]:
    meanings = field.result.run.get("flags", {})
    return [
        {
            "name": flag,
            "meaning": meanings.get(flag, flag),
            "finding": is_finding(flag),
            "plots": {day: field.plots.get_indexer(own).tolist() for day, own in rows.groupby("day")["plot"]},
        }
        for flag, rows in field.flags.groupby("flag")
    ]


def _plan(field: Field, plan: FieldPlan) -> dict[str, Any]:
    """Each plot's rings as east and north in metres from the field's corner."""
    rings = [plan.paths[name].to_polygons() if name in plan.paths else [] for name in field.plots]
    return {
        "rings": [[np.asarray(ring)[:-1].round(3).tolist() for ring in own] for own in rings],
        "squeezed": plan.squeezed,
    }
