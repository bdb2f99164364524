"""Predict some of the training readings from all the others, in closed form.

This is a plain Gaussian process with an offset for each flight and a drift over each season (Rasmussen and
Williams 2006, section 5.4.2).
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from uavlai.models.data.arrays import squared_distances
from uavlai.models.data.dataset import Dataset
from uavlai.models.data.season_time import on_one_clock, row_times, season_numbers
from uavlai.models.estimators.functions import Kernels, Linear, similarity

# The length in standard deviations of the features, and the variances of the noise that are tried.
_LENGTH, _NOISES = 4.0, (1e-4, 1e-3, 1e-2, 1e-1)
# What the features do not show, such as biomass under a closed canopy, drifts over the season. Its variance
# is none or this multiple of the noise, chosen on public and simulated tables. It lasts about a growth stage.
_DRIFT, _DRIFT_DAYS = 10.0, 40.0
# Flights differ as much as the readings of one flight do or, where those are noisy, by this share of that.
_SMALL_OFFSETS = 0.4


class Miss(NamedTuple):
    """The mean of some readings, what the others predict for it, and the miss in standard deviations."""

    read: float
    predicted: float
    deviations: float


class LeftOut(NamedTuple):
    """How some rows are missed together and singly, and what they add to any prediction."""

    miss: Miss
    errors: np.ndarray
    pull: Kernels


class Process:
    """Of the rows `kept`. `Z` are all the rows' features, as the `Domain` transforms them."""

    def __init__(self, data: Dataset, Z: np.ndarray, kept: np.ndarray) -> None:
        Z, flights, times = Z[kept], data.flights[kept], times_of(data).iloc[kept]
        # Without the straight line, a row far from the others would be given their mean.
        shared = 1 + Z @ Z.T + similarity(squared_distances(Z, Z), _LENGTH, "gaussian")
        own, days = np.eye(len(Z)) + (flights[:, None] == flights), on_one_clock(times, times)[0][:, None]
        variants = [own, own - (1 - _SMALL_OFFSETS) * (flights[:, None] == flights)]
        if np.ptp(days) > 0:
            seasons = season_numbers(times["date"]).to_numpy()
            trials = times.groupby([data.sites[kept], seasons]).ngroup().to_numpy()
            near = similarity(squared_distances(days, days), _DRIFT_DAYS, "gaussian")
            variants.append(own + _DRIFT * near * (trials[:, None] == trials))
        self.Z = Z
        self.precisions = [np.linalg.inv(shared + noise * each) for noise in _NOISES for each in variants]
        self.volumes = [np.linalg.slogdet(precision)[1] for precision in self.precisions]

    def without(self, y: np.ndarray, rows: np.ndarray) -> LeftOut:
        """`y` and `rows` count among those kept. The other rows choose the variances."""
        fits, others = [], len(y) - len(rows)
        for precision, volume in zip(self.precisions, self.volumes, strict=True):
            weights, covariance = precision[rows] @ y, np.linalg.inv(precision[np.ix_(rows, rows)])
            errors = covariance @ weights
            variance = max((y @ precision @ y - errors @ weights) / others, 1e-12 * y.var())
            likelihood = volume + np.linalg.slogdet(covariance)[1] - others * np.log(variance)
            fits.append((likelihood, errors, variance * covariance.mean(), errors @ precision[rows]))
        _, errors, variance, weights = max(fits, key=lambda fit: fit[0])
        mean, error = y[rows].mean(), errors.mean()
        line = Linear(weights @ self.Z, float(weights.sum()))
        pull = Kernels(line, "gaussian", self.Z, np.array([_LENGTH]), weights[None])
        return LeftOut(Miss(mean, mean - error, abs(error) / np.sqrt(variance)), errors, pull)


def times_of(data: Dataset) -> pd.DataFrame:
    """Each row's date, and the columns that `on_one_clock` may use instead."""
    return pd.DataFrame(row_times(data.rows) | {"date": data.labels("date")})


def where(data: Dataset, part: np.ndarray) -> str:
    """The site and dates of the rows marked, in words."""
    dates, sites = (
        sorted(set(filter(None, np.array(own)[part]))) for own in (data.labels("date"), data.sites)
    )
    words = [f"at {sites[0]}"] * (len(sites) == 1) if sites else []
    if dates:
        words.append(f"of {dates[0]}" + f" to {dates[-1]}" * (len(dates) > 1))
    return " ".join(words) or f"from row {part.argmax() + 1} on"
