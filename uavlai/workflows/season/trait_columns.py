"""Name and describe the season traits, and flag those that the flights did not see."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from uavlai.columns import FLAGS, Column, is_finding, join_flags, split_flags
from uavlai.methods.growth import CurveTraits, Timing
from uavlai.sensors.location import SHIFT_IN_DOUBT
from uavlai.workflows.season.result import OTHER_METHOD
from uavlai.workflows.season.weather import Clock


class TraitColumns:
    """A table that grows by columns. Limits come after all the traits, and only if some plot has one."""

    def __init__(self, plots: pd.Index) -> None:
        self.columns: dict[str, Column] = {}
        self.flags: dict[str, str] = {}
        self._plots = plots
        self._values: dict[str, np.ndarray] = {}
        self._limits: dict[str, np.ndarray] = {}
        self._raised = [np.full(len(plots), "")]

    def add(self, name: str, values: np.ndarray, column: Column) -> None:
        self._values[name], self.columns[name] = values, column

    def _limit(self, name: str, side: str, values: np.ndarray) -> None:
        if pd.notna(values).any():
            label, unit = self.columns[name].label, self.columns[name].unit
            meaning = f"Where the flights did not see it, {name} is known only to lie {side} this"
            self._limits[f"{name}_{side}"] = values
            self.columns[f"{name}_{side}"] = Column(f"{label}, {side}", unit, meaning)

    def _flag(self, flag: str, where: np.ndarray, meaning: str) -> None:
        if where.any():
            self._raised.append(np.where(where, flag, ""))
            self.flags[flag] = meaning

    def add_sizes(self, name: str, column: Column, found: CurveTraits, period: str) -> None:
        """The traits of one curve that are not times."""
        label, unit = column.label, column.unit
        meaning = "The curve's highest value, if the flights saw it level off or fall"
        self.add(f"{name}_peak", found.peak, Column(f"{label}: peak", unit, meaning))
        self._limit(f"{name}_peak", "above", found.peak_above)
        area = Column(
            f"{label}: area under the curve", f"{unit} days".strip(), f"The curve's integral {period}"
        )
        self.add(f"{name}_auc", found.auc, area)
        rate = Column(f"{label}: fastest growth", f"{unit} per day".strip(), "The curve's steepest rise")
        self.add(f"{name}_max_rate", found.max_rate, rate)
        causes = "The crop was cut or lodged, or one flight read too low."
        self._flag(f"{name}_dips", found.dips, f"{label} falls and rises again. {causes}")

    def add_events(
        self,
        name: str,
        column: Column,
        events: Mapping[str, Timing],
        clocks: Sequence[Clock],
        closed: str,
        aged: str,
    ) -> None:
        """Each event by each clock. `closed` and `aged` are the levels of closure and senescence in words."""
        words = {
            "peak": ("time of peak", "the curve is highest, if it is lower on both sides"),
            "max_rate": ("time of fastest growth", "the curve rises most steeply"),
            "closure": ("closure", f"the curve first reaches {closed}"),
            "senescence": ("senescence", f"the curve falls for good below {aged}"),
        }
        for event, timing in events.items():
            label, happens = words[event]
            title = f"{column.label}: {label}"
            for clock in clocks:
                trait, read = f"{name}_{event}_{clock.ending}", clock.read(timing)
                meaning = f"{clock.meaning} when {happens}"
                self.add(trait, read.day, Column(title, clock.unit, meaning))
                self._limit(trait, "after", read.after)
                self._limit(trait, "before", read.before)
            if event in ("closure", "senescence"):
                late, early = np.isfinite(timing.after), np.isfinite(timing.before)
                unreached = f"{title} had not been reached by the last flight."
                self._flag(f"{name}_{event}_not_reached", late & ~early, unreached)
                missed = f"{title} came before the flights, or in a long gap."
                self._flag(f"{name}_{event}_missed", early, missed)

    def inherit_flags(self, rows: pd.DataFrame, measured: pd.DataFrame, names: Sequence[str]) -> None:
        """A trait is as doubtful as the values under its curve, so a plot takes over their flags."""
        raised = rows[FLAGS].map(split_flags).explode().dropna()
        for name in names:
            own = raised[measured[name].notna()[raised.index].to_numpy()]
            sensor = "outside_training" if name.endswith("_pred") else f"{name.partition('_')[0]}_"
            # That a plot is bare is a finding, and no reason to doubt its curve.
            starts = (sensor, OTHER_METHOD, SHIFT_IN_DOUBT)
            for flag in [flag for flag in own.unique() if flag.startswith(starts) and not is_finding(flag)]:
                flagged = self._plots.isin(rows["plot_id"][own.index[own == flag]])
                self._raised.append(np.where(flagged, flag, ""))

    def table(self) -> pd.DataFrame:
        flags = [join_flags(cells) for cells in zip(*(own.tolist() for own in self._raised), strict=True)]
        return pd.DataFrame({"plot_id": self._plots, **self._values, **self._limits, FLAGS: flags})
