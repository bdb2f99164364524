"""Tell another field by its plots' pattern, where they are named like the training plots.

Plots that led on one flight mostly lead on the next. Their namesakes in another field do so only by chance.
"""

import numpy as np
import pandas as pd

from uavlai.models.data.dataset import day_numbers

_FEWEST_PLOTS = 10
# Correlations are compared as Fisher's z, which varies by about this much between pairs of real flights.
_BETWEEN_FLIGHTS = 0.3
# In standard deviations: the most that chance gives, and the least shortfall that counts.
_CHANCE, _SHORTFALL = 2.5, 2.0
# Plots that differ by less than this share of the usual, as on bare soil, have no pattern to compare.
_LEAST_SPREAD = 0.5
# Patterns fade, so the usual likeness is that of flights at least this share as many days apart.
_LEAST_LAG = 0.75
_MOST_CORRELATION = 0.99


def breaks_pattern(trained: pd.DataFrame, new: pd.DataFrame) -> np.ndarray:
    """The rows of those `new` flights that resemble no training flight, although these resemble each other.

    Both tables have the columns `plot`, `date`, `site` and `predicted`.
    """
    (theirs, days, _), (own, own_days, flights) = _by_flight(trained), _by_flight(new)
    among = theirs.corr(min_periods=_FEWEST_PLOTS).abs().mask(np.eye(len(days), dtype=bool))
    lags, broken = np.abs(days[:, None] - days), []
    for (flight, values), day in zip(own.items(), own_days, strict=True):
        usual = among.mask(lags < _LEAST_LAG * np.abs(days - day).min()).max().dropna()
        both = theirs.assign(new=values).dropna(subset="new")
        alike = both.corr(min_periods=_FEWEST_PLOTS)["new"].drop("new").abs().dropna()
        if usual.empty or alike.empty or values.std() < _LEAST_SPREAD * theirs.std().min():
            continue
        z, expected = np.arctanh(np.minimum([alike.max(), usual.median()], _MOST_CORRELATION))
        noise = (both[alike.idxmax()].count() - 3) ** -0.5
        if z < min(_CHANCE * noise, expected - _SHORTFALL * np.hypot(noise, _BETWEEN_FLIGHTS)):
            broken.append(flight)
    return np.isin(flights, broken)


def _by_flight(rows: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """The predictions with a column for each flight, those flights' days, and each row's flight."""
    flights = rows.groupby(["date", "site"], dropna=False).ngroup()
    table = rows["predicted"].groupby([rows["plot"], flights]).mean().unstack()
    dates = rows["date"].groupby(flights).first()[table.columns]
    return table, day_numbers(dates).to_numpy(float), flights.to_numpy()
