"""Tell zeros that stand for missing readings from true ones."""

import numpy as np
import pandas as pd

# Zero is set apart once the least other value is this many times the usual step between the lowest values.
# A trait that falls to 0 by degrees leaves so wide a gap in about one table in twenty (exponential spacings).
_GAP_STEPS, _LOWEST_VALUES = 3.5, 10
# False zeros on this share of the rows lower the predictions by as much, and fill the intervals' lower tail.
_HARMFUL_SHARE = 0.05
# Fewer readings than this on a flight may all be 0 by chance.
_FEWEST_READINGS = 5


def has_doubtful_zeros(held_out: pd.DataFrame, dates: list[str | None], sites: list[str] | None) -> bool:
    """Whether many readings are 0, and neither the features nor the dates explain it."""
    observed, predicted = held_out[["observed", "predicted"]].to_numpy().T
    if not _HARMFUL_SHARE <= np.mean(observed == 0) < 1 or observed.min() < 0:
        return False
    keys = pd.DataFrame({"date": dates, "site": sites or ""}).iloc[held_out["row"]].reset_index(drop=True)
    doubtful = _unforeseen(observed, predicted) | _on_blank_flight(observed == 0, keys)
    return bool(doubtful.mean() >= _HARMFUL_SHARE)


def _unforeseen(observed: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The rows that are predicted on the wrong side of a gap between 0 and the readings of like plots.

    Bare plots are told by their features. A score, or a trait that falls to 0 by degrees, leaves no gap.
    """
    zero = observed == 0
    lowest = np.unique(observed[~zero & (predicted >= np.median(predicted[zero]))])[:_LOWEST_VALUES]
    if len(lowest) > 1 and lowest[0] > _GAP_STEPS * np.diff(lowest).mean():
        return np.where(predicted < lowest[0] / 2, observed >= lowest[0], zero)
    # Where most readings are 0, the rest may be too few to show a gap. The larger half are then missed.
    usual = np.median(observed[~zero])
    return (zero.mean() > 0.5) & (observed >= usual) & (predicted < usual / 2)


def _on_blank_flight(zero: np.ndarray, keys: pd.DataFrame) -> np.ndarray:
    """The rows of flights with nothing but zeros, after their site had other readings in that year."""
    day = pd.to_datetime(keys["date"], format="%Y-%m-%d", errors="coerce")
    flights = pd.Series(zero).groupby([day, keys["site"]], dropna=False)
    first = day.where(~zero).groupby([day.dt.year, keys["site"]], dropna=False).transform("min")
    return (
        flights.transform("all") & (flights.transform("size") >= _FEWEST_READINGS) & (day > first)
    ).to_numpy()
