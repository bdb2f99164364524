"""Fit a model for more plots of its own flights, with the help of each flight's ground readings.

A day's light, soil and growth stage bias all of a flight's predictions alike, and features that follow the
growth between flights may misjudge the differences within one. So the blend's Gaussian processes are fitted
again with a random offset for each flight, as in a mixed model, and are stacked with the plain blend.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from uavlai.models.data.dataset import Dataset
from uavlai.models.data.folds import FoldFit, subsample
from uavlai.models.estimators.auto import stack
from uavlai.models.estimators.base import MOST_TUNING_ROWS, TrainingSet
from uavlai.models.estimators.functions import Blend, constant_member
from uavlai.models.estimators.gaussian_process import MOST_LANDMARKS, with_flight_offsets
from uavlai.models.estimators.transforms import Transforms
from uavlai.models.parallel import run_all
from uavlai.models.validation.flight_lines import FlightLine

_FEWEST_SPARE_ROWS = 10
# The squared errors on inner folds must fall by this many of their standard errors.
_LEAST_GAIN = 1.0
# A large table is slow to fit again, so its flights' biases must first pass chance by this many deviations.
_LEAST_BIAS = 2.0
# A correction holds over its readings, and at least this many within-flight deviations from their mean.
_USUAL_SPREADS = 3.0


class _Mixed(NamedTuple):
    """The mixed model's share of a prediction, each flight's offset, and the change to the test rows."""

    blend: Blend
    offsets: np.ndarray
    change: np.ndarray


def within_flights(
    data: Dataset, final: FoldFit, fits: Sequence[FoldFit], held_out: pd.DataFrame
) -> tuple[np.ndarray, Blend | None, list[FlightLine]]:
    """The change to each of the `held_out` predictions of `fits`, and the final model's blend and lines.

    Each fold decides from its own training rows whether to use its flights, and how far.
    """
    keys = pd.DataFrame({"date": data.labels("date"), "site": data.sites})
    flight, dated = (
        keys.groupby(list(keys), dropna=False).ngroup().to_numpy(),
        keys["date"].notna().to_numpy(),
    )
    whole = final._replace(test=final.train[subsample(len(flight), MOST_LANDMARKS)])
    mixed, *folds = run_all(lambda fit: _mixed(fit, data, flight, dated), [whole, *fits])
    changes = [own.change[fit.test] if own else 0 * fit.test for own, fit in zip(folds, fits, strict=True)]
    if not mixed:
        return np.concatenate(changes), None, []
    rows = held_out.join(keys.assign(offset=mixed.offsets[flight], change=mixed.change), on="row")
    return np.concatenate(changes), mixed.blend, _lines(rows)


def _mixed(fit: FoldFit, data: Dataset, flight: np.ndarray, dated: np.ndarray) -> _Mixed | None:
    """The Gaussian processes of one fit with their flights' offsets, if that lowers its inner errors."""
    pipeline, plain = fit.estimator, fit.estimator.regression.tuning_errors
    flown, numbers = np.unique(flight[fit.train], return_inverse=True)
    most = min(len(numbers) - _FEWEST_SPARE_ROWS, MOST_LANDMARKS)
    if plain is None or not dated.any() or not 2 <= len(flown) < most:
        return None
    X, y = pipeline.filler.fill(data.X.to_numpy(float)), data.y[fit.train]
    groups = None if data.groups is None else data.groups[fit.train]
    training = TrainingSet(X[fit.train], y, groups, data.layout, data.procedure.seed)
    if len(y) > MOST_TUNING_ROWS and not _is_biased(plain, numbers[training.tuning_rows]):
        return None

    members = [member for member in pipeline.regression.members if "noise" in member.tuned]
    # Where trees took all the weight, a ridge regression carries the offsets.
    members = members or [
        replace(constant_member(y, 0), transforms=Transforms.fit(training.X, data.layout).overview())
    ]
    weights = np.array([member.weight for member in members]) / sum(member.weight for member in members)
    fitted, errors, own = zip(*(with_flight_offsets(m, training, numbers) for m in members), strict=True)
    both = np.array([plain, weights @ errors])
    shares = stack(both, np.full(2, len(plain)))
    gains = plain**2 - (shares @ both) ** 2
    if not gains.mean() > _LEAST_GAIN * gains.std() / np.sqrt(len(gains)):
        return None

    weights *= shares[1]
    members = [replace(member, weight=float(w)) for member, w in zip(fitted, weights, strict=True)]
    blend = Blend(members, float(y.min() - np.ptp(y)), float(y.max() + np.ptp(y)))
    offsets = np.zeros(flight.max() + 1)
    offsets[flown] = weights @ own
    change, rows = np.zeros(len(X)), fit.test[dated[fit.test] & np.isin(flight[fit.test], flown)]
    if len(rows):
        change[rows] = blend.instead_of(pipeline.predict(X[rows]), X[rows]) + offsets[flight[rows]]
    return _Mixed(blend, offsets, change)


def _is_biased(errors: np.ndarray, flight: np.ndarray) -> bool:
    """Whether the flights' mean errors are beyond chance, by the mean and variance of chi-squared."""
    bias, count = pd.Series(errors).groupby(flight).transform("mean"), len(set(flight))
    return bias @ bias > np.mean(errors**2) * (count + _LEAST_BIAS * np.sqrt(2 * count))


def _lines(rows: pd.DataFrame) -> list[FlightLine]:
    """Each flight's offset, over the range of its held-out predictions."""
    flights = rows.groupby(["date", "site"])
    within = rows["predicted"] - flights["predicted"].transform("mean")
    deviation = np.sqrt((within**2).sum() / max(within.count() - flights.ngroups, 1))
    lines = []
    for (date, site), own in flights:
        values, offset = own["predicted"], float(own["offset"].iloc[0])
        spread = _USUAL_SPREADS * deviation * np.sqrt(1 + 1 / len(own))
        low, high = min(values.min(), values.mean() - spread), max(values.max(), values.mean() + spread)
        # A fade that is longer than the correction does not reverse the plots' order.
        reach = own["change"].abs().max() + (rows["predicted"] - rows["observed"]).abs().mean()
        lines.append(FlightLine(date, site, float(low), float(high), offset, offset, float(reach)))
    return lines
