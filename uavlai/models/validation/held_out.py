"""What the held-out rows tell of a model: scores, intervals and importance."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from uavlai.models.data.dataset import Dataset
from uavlai.models.data.folds import FoldFit
from uavlai.models.parallel import run_all
from uavlai.models.validation.domain import Domain
from uavlai.models.validation.intervals import WIDENING, Interval, interval_ends
from uavlai.models.validation.scores import fold_scores


def held_out_rows(data: Dataset, fits: Sequence[FoldFit]) -> pd.DataFrame:
    """One row for each time that a row was held out: row, fold, observed, predicted, low, high, novelty.

    A fold's intervals are calibrated on the other folds, so that their coverage is a test too.
    """
    X, layout, plots = data.X.to_numpy(float), data.layout, data.plots

    def novelty(fit: FoldFit) -> np.ndarray:
        # An estimator of bands has no filler, as its rows have no gaps.
        fill = fit.estimator.filler.fill if hasattr(fit.estimator, "filler") else np.asarray
        own_plots = None if plots is None else plots[fit.train]
        domain = Domain.fit(X[fit.train], fill(X[fit.train]), layout, own_plots)
        return domain.novelty(X[fit.test], fill(X[fit.test]))

    row = np.concatenate([fit.test for fit in fits])
    fold = np.repeat(np.arange(len(fits)), [len(fit.test) for fit in fits])
    predicted = np.clip(np.concatenate([fit.predicted for fit in fits]), *data.limits)
    rows = pd.DataFrame({"row": row, "fold": fold, "observed": data.y[row], "predicted": predicted})
    rows = rows.assign(low=np.nan, high=np.nan, novelty=np.concatenate(run_all(novelty, fits)))
    return with_intervals(data, rows)


def _each_fold(rows: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """A fold's rows, and the others. A single fold is cut in five."""
    for _, own in rows.groupby(rows["fold"] if rows["fold"].any() else rows.index % 5):
        yield own, rows[~rows["row"].isin(own["row"])]


def with_intervals(data: Dataset, rows: pd.DataFrame) -> pd.DataFrame:
    """The held-out rows, each fold with the intervals that the others call for."""
    for own, others in _each_fold(rows):
        values = own["predicted"].to_numpy()
        half = calibrated(data, others).half_width(values, own["novelty"].to_numpy())
        rows.loc[own.index, ["low", "high"]] = interval_ends(values, half, data.limits).T
    return rows


def calibrated(data: Dataset, rows: pd.DataFrame) -> Interval:
    """The interval that these held-out rows call for."""
    groups = None if data.groups is None else data.groups[rows["row"]]
    observed, predicted, novelty = rows[["observed", "predicted", "novelty"]].to_numpy().T
    return Interval.fit(observed, predicted, novelty, groups, data.holds_out_environments)


def final_interval(data: Dataset, rows: pd.DataFrame) -> Interval:
    """The same, widened for the steps that the folds did not test: to another group, or to another date."""
    interval = calibrated(data, rows)
    if data.single_group:
        return replace(interval.times(WIDENING), novel=1.0)
    if data.groups is not None and data.holds_out_environments:
        # Blocks, unlike dates, years or sites, are all seen on every date.
        groups_per_date = pd.Series(data.groups).groupby(pd.Series(data.labels("date"))).nunique()
        if groups_per_date.median() != len(set(data.groups)):
            return interval
    return replace(interval, new_date=WIDENING)


def held_out_scores(data: Dataset, rows: pd.DataFrame) -> dict[str, float]:
    """Accuracy, and the shares of rows inside their interval, outside the training data, and either."""
    inside, flagged = rows["observed"].between(rows["low"], rows["high"]), rows["novelty"] > 1
    return {
        **fold_scores(data, [(part["row"], part["predicted"]) for _, part in rows.groupby("fold")]),
        "interval_coverage": float(inside.mean()),
        "interval_width": float(np.mean(rows["high"] - rows["low"])),
        "flagged": float(flagged.mean()),
        "inside_or_flagged": float((inside | flagged).mean()),
    }
