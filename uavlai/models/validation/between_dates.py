"""Check a flight against the readings before and after it.

Each day has its own light, so a new flight's features are always somewhat unlike the training rows'. Between
two dates that were read, the calendar shows whether that has misled the model.
"""

import numpy as np
import pandas as pd

from uavlai.models.data.dataset import SEASON_GAP_DAYS, day_numbers


def borne_out(read: pd.DataFrame, new: pd.DataFrame) -> np.ndarray:
    """The `new` flights whose median is within its `error` of the line between their site's readings.

    Both tables have the columns `date` and `site`. One has `observed`, and the other `predicted` and `error`.
    """
    agrees, one_site = np.zeros(len(new), bool), read["site"].nunique() < 2
    for (date, site), rows in new.groupby(["date", "site"]).indices.items():
        own = read if one_site else read[read["site"] == site]
        medians = own["observed"].groupby(day_numbers(own["date"]).to_numpy()).median()
        day, days = day_numbers([date])[0], medians.index.to_numpy(float)
        after = np.searchsorted(days, day)
        if 0 < after < len(days) and days[after] - days[after - 1] <= SEASON_GAP_DAYS:
            predicted, error = new[["predicted", "error"]].iloc[rows].median()
            agrees[rows] = abs(predicted - np.interp(day, days, medians)) < error
    return agrees
