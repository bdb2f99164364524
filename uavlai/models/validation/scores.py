"""How close predictions are to measurements."""

import math
from collections.abc import Iterable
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


def fold_scores(data: Dataset, folds: Iterable[tuple[Any, Any]]) -> dict[str, float]:
    """Scores of (held-out rows, predictions) pairs: pooled, or the mean over random folds if so chosen."""
    pairs = [(data.y[rows], predicted) for rows, predicted in folds]
    if data.procedure.average_folds and data.groups is None:
        return {**pd.DataFrame(scores(*pair) for pair in pairs).mean().to_dict(), "n": len(data.y)}
    return scores(*np.hstack(pairs))


def three_figures(value: float) -> str:
    """An error as text, whatever the trait's scale: 0.0310, 2.50, 226, 1230."""
    text = f"{value:#.3g}"
    return f"{float(text):.0f}" if "e+" in text else text.rstrip(".")
