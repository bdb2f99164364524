"""Permutation importance on held-out rows, by feature and by sensor."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from uavlai.columns import STD_PREFIX
from uavlai.models.layout import Layout, wavelength_of

# Neighbouring bands stand in for each other, so they are replaced together.
_WINDOW_NM = 50
_FEW_BANDS = 20
_MOST_FEATURES = 500
_TRIALS = 120
_BATCH = 16


class Unit(NamedTuple):
    kind: Literal["feature", "sensor"]
    name: str
    sensor: str
    columns: np.ndarray


@dataclass(frozen=True)
class Importance:
    """The rise in held-out RMSE, in the trait's unit, when this takes other rows' values, and its standard
    deviation between folds."""

    kind: Literal["feature", "sensor"]
    name: str
    sensor: str
    rmse_increase: float
    spread: float


def units_of(layout: Layout) -> list[Unit]:
    """Each sensor, each feature and each window of the spectrum."""
    sensors = layout.by_sensor(np.arange(len(layout.names)))
    units = [Unit("sensor", sensor, sensor, columns) for sensor, columns in sensors.items()]
    single = list(layout.others) if len(layout.others) <= _MOST_FEATURES else []
    for prefix, columns in (("", layout.bands), (STD_PREFIX, layout.deviations)):
        if len(columns) <= _FEW_BANDS:
            single += list(columns)
            continue
        windows = np.array([wavelength_of(layout.names[c]) for c in columns]) // _WINDOW_NM * _WINDOW_NM
        for start in np.unique(windows):
            name = f"{prefix}{start:.0f}-{start + _WINDOW_NM:.0f} nm"
            units.append(Unit("feature", name, layout.sensors[columns[0]], columns[windows == start]))
    return units + [Unit("feature", layout.names[c], layout.sensors[c], np.array([c])) for c in single]


def rmse_increases(
    predict: Callable[[np.ndarray], np.ndarray],
    X: np.ndarray,
    y: np.ndarray,
    donors: np.ndarray,
    units: list[Unit],
    seed: int,
) -> np.ndarray:
    """For one fold's held-out rows. Values come from the training rows, `donors`: shuffling within a
    held-out date would miss whatever tells dates apart."""
    random = np.random.default_rng(seed)
    rows = np.resize(random.permutation(len(y)), _TRIALS)
    X, y, donors = X[rows], y[rows], donors[np.resize(random.permutation(len(donors)), _TRIALS)]
    errors = []
    for start in range(0, len(units), _BATCH):
        batch = units[start : start + _BATCH]
        trials = np.tile(X, (len(batch), 1, 1))
        for trial, unit in zip(trials, batch, strict=True):
            trial[:, unit.columns] = donors[:, unit.columns]
        errors.append(predict(trials.reshape(-1, X.shape[1])).reshape(len(batch), -1) - y)
    return np.sqrt(np.mean(np.vstack(errors) ** 2, axis=1)) - np.sqrt(np.mean((predict(X) - y) ** 2))


def ranked(units: list[Unit], increases: list[np.ndarray]) -> list[Importance]:
    """From `rmse_increases` of each fold that has them, most important first."""
    by_unit = np.transpose([fold for fold in increases if len(fold)])
    found = [
        Importance(unit.kind, unit.name, unit.sensor, float(folds.mean()), float(folds.std()))
        for unit, folds in zip(units, by_unit, strict=True)
    ]
    return sorted(found, key=lambda entry: -entry.rmse_increase)
