"""How close predictions are to measurements."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from uavlai.models.data.dataset import Dataset

LITTLE_SKILL_R2 = 0.1


def scores(observed: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """R2, RMSE, MAE, nRMSE (RMSE as a fraction of the observed mean), bias (predicted - observed) and n.

    R2 is 1 - SSE / SST, so it is negative for a model that is worse than the mean.
    """
    observed = np.asarray(observed, float)
    error = np.asarray(predicted, float) - observed
    rmse, mean = math.sqrt(np.mean(error**2)), abs(float(observed.mean()))
    return {
        "r2": 1 - rmse**2 / float(observed.var()) if np.ptp(observed) else math.nan,
        "rmse": rmse,
        "mae": float(np.abs(error).mean()),
        "nrmse": rmse / mean if mean else math.nan,
        "bias": float(error.mean()),
        "n": len(observed),
    }


def r2_within_dates(observed: np.ndarray, predicted: np.ndarray, flights: np.ndarray) -> float:
    """1 - SSE / SST, with SST about each flight's own mean.

    Growth between dates, and the difference between sites, are easy to predict and inflate the pooled R2.
    """
    total = float(np.sum((observed - pd.Series(observed).groupby(flights).transform("mean")) ** 2))
    varies = total > 1e-20 * (observed @ observed)
    return 1 - float(np.sum((predicted - observed) ** 2)) / total if varies else math.nan


def scores_by(rows: pd.DataFrame, key: str) -> list[dict[str, Any]]:
    """The scores of named held-out rows within each date or site, and the range that was measured there."""
    return [
        {key: value, **scores(own["observed"], own["predicted"]), "n": own["row"].nunique()}
        | {"r2": r2_within_dates(*(own[name].to_numpy() for name in ("observed", "predicted", "flight")))}
        | {"interval_coverage": own["observed"].between(own["low"], own["high"]).mean()}
        | {"observed_min": own["observed"].min(), "observed_max": own["observed"].max()}
        for value, own in rows.groupby(key)
    ]


def fold_scores(data: Dataset, folds: Sequence[tuple[Any, Any]]) -> dict[str, float]:
    """Scores of (held-out rows, predictions) pairs: pooled, or the mean over random folds if so chosen."""
    pairs = [(data.y[rows], predicted) for rows, predicted in folds]
    flights = data.flights[np.concatenate([rows for rows, _ in folds])]
    observed, predicted = np.hstack(pairs)
    r2 = r2_within_dates(observed, predicted, flights) if np.ptp(flights) else math.nan
    within = {"r2_within_dates": r2}
    if data.procedure.average_folds and data.groups is None:
        return {**pd.DataFrame(scores(*pair) for pair in pairs).mean().to_dict(), "n": len(data.y), **within}
    return scores(observed, predicted) | within


def three_figures(value: float) -> str:
    """An error as text, whatever the trait's scale: 0.0310, 2.50, 226, 1230."""
    text = f"{value:#.3g}"
    return f"{float(text):.0f}" if "e+" in text else text.rstrip(".")
