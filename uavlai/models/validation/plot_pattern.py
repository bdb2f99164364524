"""Tell another field by its plots' pattern, where they are named like the training plots.

Plots that led on one flight mostly lead on the next. Their namesakes in another field do so only by chance.
"""

import numpy as np
import pandas as pd

_FEWEST_PLOTS = 10
# Correlations are compared as Fisher's z, which varies by about this much between pairs of real flights.
_BETWEEN_FLIGHTS = 0.3
# In standard deviations: the most that chance gives, and the least shortfall that counts.
_CHANCE, _SHORTFALL = 2.5, 2.0
# Plots that differ by less than this share of the usual, as on bare soil, have no pattern to compare.
_LEAST_SPREAD = 0.5
_MOST_CORRELATION = 0.99


def breaks_pattern(trained: pd.DataFrame, new: pd.DataFrame) -> np.ndarray:
    """The rows of those `new` flights that resemble no training flight, although these resemble each other.

    Both tables have the columns `plot`, `flight` and `predicted`.
    """
    theirs, own = (rows.groupby(["plot", "flight"])["predicted"].mean().unstack() for rows in (trained, new))
    among = theirs.corr(min_periods=_FEWEST_PLOTS).abs().mask(np.eye(theirs.shape[1], dtype=bool)).max()
    if among.isna().all():
        return np.zeros(len(new), bool)
    usual, broken = np.arctanh(min(among.median(), _MOST_CORRELATION)), []
    for flight, values in own.items():
        both = theirs.assign(new=values).dropna(subset="new")
        alike = both.corr(min_periods=_FEWEST_PLOTS)["new"].drop("new").abs().dropna()
        if alike.empty or values.std() < _LEAST_SPREAD * theirs.std().min():
            continue
        z = np.arctanh(min(alike.max(), _MOST_CORRELATION))
        noise = (both[alike.idxmax()].count() - 3) ** -0.5
        if z < min(_CHANCE * noise, usual - _SHORTFALL * np.hypot(noise, _BETWEEN_FLIGHTS)):
            broken.append(flight)
    return new["flight"].isin(broken).to_numpy()
