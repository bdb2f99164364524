"""Permutation importance on held-out rows (Breiman 2001), by feature and by sensor."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from uavlai.columns import STD_PREFIX
from uavlai.models.data.dataset import Dataset
from uavlai.models.data.folds import FoldFit
from uavlai.models.data.layout import Layout, wavelength_of
from uavlai.models.parallel import run_all

# Neighbouring bands stand in for each other, so they are replaced together.
_WINDOW_NM = 50
_FEW_BANDS = 20
_MOST_FEATURES, _MOST_FOLDS = 500, 10
_ROWS_PER_FOLD, _BATCH = 120, 4


def permutation_importance(data: Dataset, fits: Sequence[FoldFit]) -> list[dict[str, Any]]:
    """The rise in held-out RMSE when a sensor or feature takes other rows' values, largest first.

    `spread` is its standard deviation between folds. The values come from training rows: shuffling within
    a held-out date would miss whatever tells dates apart.
    """
    X, layout = data.X.to_numpy(float), data.layout
    parts = _parts(layout)

    def rises(fit: FoldFit) -> np.ndarray:
        random = np.random.default_rng(data.procedure.seed)
        test, donors = (np.resize(random.permutation(rows), _ROWS_PER_FOLD) for rows in (fit.test, fit.train))
        column_sets, errors = [np.arange(0), *parts.values()], []
        for start in range(0, len(column_sets), _BATCH):
            batch = column_sets[start : start + _BATCH]
            trials = np.tile(X[test], (len(batch), 1, 1))
            for trial, columns in zip(trials, batch, strict=True):
                trial[:, columns] = X[np.ix_(donors, columns)]
            predicted = fit.estimator.predict(trials.reshape(-1, X.shape[1]))
            errors.append(predicted.reshape(len(batch), -1) - data.y[test])
        unchanged, *changed = np.sqrt(np.mean(np.vstack(errors) ** 2, axis=1))
        return np.array(changed) - unchanged

    by_part = np.transpose(run_all(rises, fits[:_MOST_FOLDS]))
    found = [
        {"kind": kind, "name": name, "sensor": layout.sensors[columns[0]]}
        | {"rmse_increase": float(folds.mean()), "spread": float(folds.std())}
        for ((kind, name), columns), folds in zip(parts.items(), by_part, strict=True)
    ]
    return sorted(found, key=lambda entry: -entry["rmse_increase"])


def _parts(layout: Layout) -> dict[tuple[str, str], Any]:
    """The columns of each sensor, each window of the spectrum and each feature, by kind and name."""
    parts = {("sensor", name): own for name, own in layout.by_sensor(np.arange(len(layout.names))).items()}
    single = list(layout.others) if len(layout.others) <= _MOST_FEATURES else []
    for prefix, columns in (("", layout.bands), (STD_PREFIX, layout.deviations)):
        if len(columns) <= _FEW_BANDS:
            single += list(columns)
            continue
        windows = np.array([wavelength_of(layout.names[c]) for c in columns]) // _WINDOW_NM * _WINDOW_NM
        for start in np.unique(windows):
            parts["feature", f"{prefix}{start:.0f}-{start + _WINDOW_NM:.0f} nm"] = columns[windows == start]
    return parts | {("feature", layout.names[column]): np.array([column]) for column in single}
