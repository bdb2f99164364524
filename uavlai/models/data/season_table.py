"""One row per plot from all its flights, for a trait of the whole season such as yield."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from uavlai.methods import growth
from uavlai.models.data.layout import SPECTRAL, wavelength_of

# A flight this many days from the one that a model knows may stand in for it. Canopies change within a week.
REACH_DAYS = 7
# No season lasts longer, from sowing or from its first flight.
MOST_DAYS = 550
# The features whose curves give season traits: the end of each one's name.
_FOLLOWED = ("_cover", "_ndvi_plot", "_h95", "_pai")
_CLOSED = 0.8


@dataclass(frozen=True)
class Schedule:
    """The flights that a model uses, and the `features` of each.

    `days` count from sowing if `sown`. `dated` is false where `dates` are only labels, such as T1.
    """

    dates: list[str]
    days: list[int]
    sown: bool
    dated: bool
    features: list[str]

    def first(self, count: int) -> Self:
        return replace(self, dates=self.dates[:count], days=self.days[:count])

    def columns(self, feature: str) -> list[str]:
        """The feature's name on each flight, such as `rgb_cover@day40` or `hsi_550@2025-06-30`."""
        prefix = f"{SPECTRAL}_" if wavelength_of(feature) else ""
        times = [f"day{day}" for day in self.days] if self.sown else self.dates
        return [f"{prefix}{feature}@{time}" for time in times]

    def by_plot(self, X: np.ndarray, plot: np.ndarray, day: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
        """Each plot's features on `days`, and how many days its nearest flight is from each of them.

        `plot` numbers the rows of X from 0. Values lie on a straight line between the flights on both sides.
        Before the first flight and after the last they are NaN, beyond `REACH_DAYS`.
        """
        days, count = np.array(self.days, float), plot.max() + 1
        values = np.full((count, len(self.features), len(days)), np.nan)
        away = np.full((count, len(days)), np.inf)
        means = pd.DataFrame(X).groupby([plot, day]).mean()
        plots, flown = (means.index.get_level_values(level).to_numpy() for level in (0, 1))
        schedules = pd.Series(flown).groupby(plots).agg(tuple)
        for own, members in schedules.groupby(schedules).groups.items():
            measured = means.to_numpy()[np.isin(plots, members)].reshape(len(members), len(own), -1)
            away[members] = np.abs(days[:, None] - own).min(axis=1)
            weights = np.array([np.interp(days, own, flight) for flight in np.eye(len(own))])
            weights[:, (days < own[0] - REACH_DAYS) | (days > own[-1] + REACH_DAYS)] = 0
            known = ~np.isnan(measured).mT @ weights
            values[members] = np.nan_to_num(measured).mT @ weights / np.where(known >= 0.5, known, np.nan)
        names = [name for feature in self.features for name in self.columns(feature)]
        return pd.DataFrame(values.reshape(count, -1), columns=names), away

    def with_traits(self, table: pd.DataFrame) -> pd.DataFrame:
        """The columns of `table` that belong to these flights, and the traits of their growth curves.

        Each trait stops at the last flight, so that it always has a value. Days count from the first.
        """
        own = [name for feature in self.features for name in self.columns(feature) if name in table]
        traits: dict[str, np.ndarray] = {}
        for feature in (name for name in self.features if name.endswith(_FOLLOWED) and self.dated):
            flights = pd.Series(self.columns(feature), self.days)
            flights = flights[flights.isin(table.columns)]
            if len(flights) < growth.LEAST_FLIGHTS:
                continue
            days = flights.index.to_numpy()
            curves = growth.daily_curves(days - days[0], table[list(flights)].to_numpy())
            peak = curves.max(axis=1)
            closed = curves >= _CLOSED * peak[:, None]
            traits |= {
                f"{feature}_peak": peak,
                f"{feature}_auc": np.trapezoid(curves),
                f"{feature}_max_rate": np.diff(curves).max(axis=1),
                f"{feature}_closure_day": np.where(np.isnan(peak), np.nan, closed.argmax(axis=1)),
                f"{feature}_days_closed": np.where(np.isnan(peak), np.nan, closed.sum(axis=1)),
            }
        return table[own].join(pd.DataFrame(traits, table.index))
