"""A result as the report shows it: every trait as a table of dates by plots."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from uavlai.columns import FLAGS, KEYS, Column, is_finding, split_flags
from uavlai.outputs.geopackage.styles import main_column
from uavlai.outputs.report.records import without_folders
from uavlai.results import headlines
from uavlai.results.result import Result, days_of

# The order of the page's menu. If the page gets too large, the last groups are left out first.
GROUPS = (
    MAIN := "Main traits",
    OWN := "Your columns",
    TRIAL := "Trial analysis",
    SEASON := "Whole season",
    MEASURED := "Other measurements",
    QUALITY := "Quality",
)
# Of each kind, the first column that has values is a main trait.
_KINDS = (headlines.COVER, headlines.HEIGHT, headlines.GREENNESS, headlines.PLANT_AREA)
_MOST_FRACTIONAL_LEVELS = 12
_EPOCH = pd.Timestamp(0)


@dataclass
class Trait:
    """`values` are by date and plot, with a single row unless it is `dated`. Dates are days since 1970."""

    name: str
    column: Column
    group: str
    values: np.ndarray
    dated: bool
    is_date: bool = False
    interval: tuple[np.ndarray, np.ndarray] | None = None
    # By plot, the limits of a value that the flights did not see.
    limits: dict[int, str] = field(default_factory=dict)

    @property
    def width(self) -> Trait | None:
        """The width of its interval, if it has one."""
        if self.interval is None:
            return None
        about = "The narrower it is, the surer is the prediction."
        column = Column(f"{self.column.label}: width of the 90 % interval", self.column.unit, about)
        return Trait(f"{self.name}_width", column, QUALITY, self.interval[1] - self.interval[0], self.dated)

    @cached_property
    def decimals(self) -> int:
        """Enough for three digits of its large values."""
        known = abs(self.values[np.isfinite(self.values)])
        if (known == known.round()).all():
            return 0
        size = np.percentile(known, 98) or known.max()
        return int(np.clip(2 - np.floor(np.log10(size * 1.01)), 0, 8))

    def text(self, value: float) -> str:
        """A value as the page writes it."""
        if not np.isfinite(value):
            return "-"
        if self.is_date:
            return f"{_EPOCH + pd.Timedelta(days=round(value)):%Y-%m-%d}"
        return f"{value:z.{self.decimals}f}"


@dataclass
class Field:
    """`days` are the dates as text, or one empty text. `factors` hold each plot's genotype and the like."""

    result: Result
    plots: pd.Index
    days: list[str]
    traits: dict[str, Trait] = field(default_factory=dict)
    factors: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, result: Result) -> Field:
        """Of a result with one row for each plot and date."""
        table = result.table
        days = sorted(set(days_of(table)) - {""}) or [""]
        self = cls(result, pd.Index(table["plot_id"].unique()), days)
        plain = pd.DataFrame(table).drop(columns=[*KEYS, FLAGS], errors="ignore")
        texts = plain.select_dtypes(["object", "string", "category"])
        self.add_factors(table, result.run.get("attributes", [n for n in texts if not n.startswith("qc_")]))
        self.add_traits(table, result.columns, MEASURED)
        for name in (*(f"{target}_predictions" for target in result.run.get("predictions", {})), "traits"):
            if name in result.layers:
                self.add_traits(result.layers[name], result.columns, SEASON)
        for trait in self.traits.values():
            if trait.name in result.run.get("attributes", []):
                trait.group = OWN
            elif trait.name.startswith("qc_") or trait.name in plain.select_dtypes("bool"):
                trait.group = QUALITY
        self.choose_main()
        return self

    @property
    def main(self) -> list[Trait]:
        """The traits that are shown unasked, the most telling first."""
        return [trait for trait in self.traits.values() if trait.group == MAIN]

    def choose_main(self) -> None:
        """Put the main traits first, in a group of their own."""
        self._fold_limits()
        main = {name: self.traits[name] for name in self._main_names()}
        for trait in main.values():
            trait.group = MAIN
        self.traits = main | self.traits

    def days_for(self, trait: Trait) -> list[str]:
        """The date of each row of its values."""
        return self.days if trait.dated else [""]

    def add_factors(self, table: pd.DataFrame, names: list[str], always: bool = False) -> None:
        """Those of these columns that name or group the plots and do not measure them, or `always` all."""
        for name in (name for name in names if name in table):
            values = table.groupby("plot_id")[name].first().reindex(self.plots).convert_dtypes()
            levels, number = values.nunique(), pd.api.types.is_numeric_dtype(values)
            most = _MOST_FRACTIONAL_LEVELS if values.dtype.kind == "f" else len(values) - number
            if always or (1 < levels <= most and list(map(str, values)) != list(self.plots)):
                texts = ["" if pd.isna(value) else str(value) for value in values]
                self.factors[name] = texts if always else list(map(without_folders, texts))

    def add_traits(self, table: pd.DataFrame, columns: Mapping[str, Column], group: str) -> None:
        """The columns of numbers or dates that are not there yet."""
        rows = table[table["plot_id"].isin(self.plots)]
        plot = self.plots.get_indexer(rows["plot_id"])
        day = pd.Index(self.days).get_indexer(days_of(rows)) if "date" in rows else np.full(len(rows), -1)
        fixed = self.result.run.get("attributes", [])
        for name, values, is_date in _numbers(rows.drop(columns=[*KEYS, *self.traits], errors="ignore")):
            if not (known := np.isfinite(values)).any():
                continue
            dated = bool(self.days[0]) and bool((day[known] >= 0).any()) and name not in fixed
            known &= (day >= 0) | (not dated)
            grid = np.full((len(self.days) if dated else 1, len(self.plots)), np.nan)
            grid[day[known] * dated, plot[known]] = values[known]
            self.traits[name] = Trait(name, columns.get(name, Column(name)), group, grid, dated, is_date)

    @cached_property
    def flags(self) -> pd.DataFrame:
        """A row for each flag of each plot and day."""
        table = self.result.table
        rows = pd.DataFrame({"plot": table["plot_id"], "day": days_of(table)})
        rows = rows.assign(flag=table[FLAGS].map(split_flags)).explode("flag").dropna(subset="flag")
        rows["finding"] = rows["flag"].map(is_finding).astype(bool)
        # A whole season's row inherits "no plants" from any early flight, which says nothing of the crop.
        return rows[~(rows["finding"] & (rows["day"] == ""))] if "season" in self.result.run else rows

    def doubtful(self, trait: Trait) -> set[tuple[str, str]]:
        """The plots and days on which a trait is flagged. One without a date rests on all days."""
        doubts = self.flags[~self.flags["finding"]]
        return {(plot, day * trait.dated) for plot, day in zip(doubts["plot"], doubts["day"], strict=True)}

    def wide(self, trait: Trait) -> pd.DataFrame:
        """A row for each plot, with the trait and its interval on each date."""
        parts = {trait.name: trait.values} | dict(zip(("low", "high"), trait.interval or (), strict=False))
        columns = {
            f"{name} {day}".strip(): values[rank]
            for rank, day in enumerate(self.days_for(trait))
            for name, values in parts.items()
        }
        return pd.DataFrame({"plot_id": self.plots, **columns}).round(trait.decimals + 3)

    def _fold_limits(self) -> None:
        """Intervals, and the limits of events that were not seen, become part of their traits."""
        for name, trait in list(self.traits.items()):
            stem = name.removesuffix("_pred")
            if stem != name and {f"{stem}_low", f"{stem}_high"} <= set(self.traits):
                trait.interval = self.traits.pop(f"{stem}_low").values, self.traits.pop(f"{stem}_high").values
                if width := trait.width:
                    self.traits[width.name] = width
            for side in ("after", "before", "above") if trait.group == SEASON else ():
                if limit := self.traits.pop(f"{name}_{side}", None):
                    for plot in np.flatnonzero(np.isfinite(limit.values[0])).tolist():
                        words = f"{side} {limit.text(limit.values[0, plot])}"
                        trait.limits[plot] = " and ".join([*filter(None, [trait.limits.get(plot)]), words])

    def _main_names(self) -> list[str]:
        predicted = [name for name, trait in self.traits.items() if trait.interval]
        usual = [next((name for name in kind if name in self.traits), "") for kind in _KINDS]
        added = [
            next((name for name in self.traits if name.startswith(f"{prefix}_")), "")
            for prefix in self.result.run.get("sensors", {})
            if not any(name.startswith(f"{prefix}_") for name in usual)
        ]
        names = [name for name in (*predicted, *usual, *added) if name]
        telling = (name for name in headlines.MOST_TELLING if name in self.traits)
        first = main_column(self.result.table) or next(telling, None)
        names = sorted(names, key=lambda name: (name not in predicted, name != first))
        return names or [name for name in (first, *self.traits) if name in self.traits][:1]


def _numbers(table: pd.DataFrame) -> Iterator[tuple[str, np.ndarray, bool]]:
    for name, values in pd.DataFrame(table).select_dtypes(["number", "bool", "datetime"]).items():
        is_date = values.dtype.kind == "M"
        numbers = (values - _EPOCH).dt.days if is_date else values
        yield str(name), numbers.to_numpy(float, na_value=np.nan), is_date
