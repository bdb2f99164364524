"""A trained model: everything that the model file holds."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from uavlai.models.data.layout import Layout
from uavlai.models.estimators.functions import Pipeline
from uavlai.models.parallel import run_all
from uavlai.models.validation.domain import Domain
from uavlai.models.validation.intervals import LEVEL, Interval

_CHUNK_ROWS = 500
_REPORTED = (
    "target",
    "unit",
    "validation",
    "group",
    "notes",
    "truth",
    "settings",
    "version",
    "predictors",
    "importance",
)


class Estimates(NamedTuple):
    """One value per row. A row without any predictor has NaN, and counts as outside."""

    predicted: np.ndarray
    low: np.ndarray
    high: np.ndarray
    outside: np.ndarray


@dataclass(frozen=True)
class Trained:
    """`settings` are the extraction settings by sensor prefix; `least` and `most` the trait's limits.

    `plots` and `dates` name the training rows. `probe` holds a few of them and `probe_answers` their
    predictions, which are made again and compared on loading.
    """

    name: str
    target: str
    unit: str
    predictors: list[str]
    settings: dict[str, dict[str, Any]]
    pipeline: Pipeline
    domain: Domain
    interval: Interval
    least: float
    most: float
    validation: str
    group: str | None
    scores: dict[str, int | float | None]
    held_out: pd.DataFrame
    plots: list[str | None]
    dates: list[str | None]
    importance: list[dict[str, Any]]
    truth: dict[str, Any] | None
    notes: list[str]
    version: str
    probe: np.ndarray
    probe_answers: np.ndarray

    def __str__(self) -> str:
        count = len(self.predictors)
        return (
            f"{self.name} model of {self.target}, from {len(self.plots):,} rows of {count:,} predictor"
            + "s" * (count != 1)
        )

    def summary(self) -> dict[str, Any]:
        """What `train --json` writes."""
        members = getattr(self.pipeline.regression, "members", [])
        return {
            "kind": "train",
            "model": self.name,
            **self.scores,
            **{name: getattr(self, name) for name in _REPORTED},
            "interval_level": LEVEL,
            "n_rows": len(self.plots),
            "members": [{"name": m.name, "weight": m.weight, "settings": m.tuned} for m in members],
            "wavelengths_nm": Layout.of(self.predictors).wavelengths,
            "held_out": named_rows(self.held_out, self.plots, self.dates).to_dict("list"),
        }

    def estimate(self, X: np.ndarray) -> Estimates:
        """`X` has the columns `predictors`, with NaN where one is missing."""

        def assess(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            filled = self.pipeline.filler.fill(rows)
            return self.pipeline.predict(filled), self.domain.novelty(rows, filled)

        predicted, novelty = np.hstack(run_all(assess, np.array_split(X, max(1, len(X) // _CHUNK_ROWS))))
        empty = np.isnan(X).all(axis=1)
        predicted[empty] = np.nan
        low, high = self.interval.ends(predicted, novelty, (self.least, self.most))
        return Estimates(predicted, low, high, empty | ~(novelty <= 1))


def named_rows(held_out: pd.DataFrame, plots: list[str | None], dates: list[str | None]) -> pd.DataFrame:
    """Held-out rows as users see them: with plot and date, and a flag in place of the novelty."""
    keys = pd.DataFrame({"plot_id": plots, "date": dates}).iloc[held_out["row"]].reset_index(drop=True)
    return keys.join(held_out.drop(columns=["row", "novelty"])).assign(
        outside_training=held_out["novelty"] > 1
    )
