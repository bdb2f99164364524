"""Every model on every sensor, combination of sensors and choice of bands."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from time import thread_time
from typing import Any

import numpy as np
import pandas as pd

from uavlai.methods.vegetation.indices import INDICES, choose_bands
from uavlai.models.arrays import plausible
from uavlai.models.dataset import Dataset
from uavlai.models.folds import Fold
from uavlai.models.layout import SPECTRAL, Layout
from uavlai.models.limits import physical_range
from uavlai.models.regression.views import FEWEST_BANDS
from uavlai.models.selection.band_search import BandSearch
from uavlai.models.selection.elimination import RecursiveElimination
from uavlai.models.training.fitting import Learner, bounds, learn
from uavlai.models.training.validation import Progress, fold_scores, run_all

_MOST_TO_COMBINE = 4


@dataclass(frozen=True)
class _Trial:
    predicted: np.ndarray
    seconds: float


def sensor_sets(layout: Layout) -> dict[str, list[str]]:
    """The columns of each sensor and combination. For the cube: its indices or, with none, its bands."""
    sensors = layout.by_sensor(layout.others)
    if len(spectral := np.concatenate([layout.bands, layout.deviations])):
        sensors.setdefault(SPECTRAL, spectral)
    sizes = range(1, len(sensors) + 1) if len(sensors) <= _MOST_TO_COMBINE else (1, len(sensors))
    return {
        " + ".join(chosen): [layout.names[c] for c in np.sort(np.concatenate([sensors[s] for s in chosen]))]
        for size in sizes
        for chosen in combinations(sensors, size)
    }


def search_bands(data: Dataset) -> BandSearch:
    """The index search, fitted on these rows."""
    layout = data.layout
    return BandSearch(layout.wavelengths).fit(data.X.to_numpy(float)[:, layout.bands], data.y)


def _fixed_indices(data: Dataset) -> pd.DataFrame:
    layout, values = data.layout, {}
    spectra = data.X.to_numpy(float)[:, layout.bands].T
    for name, index in INDICES.items():
        if bands := choose_bands(index.roles, layout.wavelengths, index.reach_nm):
            with np.errstate(all="ignore"):
                values[f"{SPECTRAL}_{name}"] = plausible(index.formula(*spectra[list(bands.values())]))
    return pd.DataFrame(values)


def _chosen_sets(data: Dataset, train: np.ndarray, seed: int) -> dict[str, pd.DataFrame | list[str]]:
    """Sets made from the bands: new columns, or names of the data's. Every choice sees only `train`."""
    layout = data.layout
    if len(layout.bands) < FEWEST_BANDS:
        return {}
    search, others = search_bands(data.take(train)), data.X.iloc[:, layout.others]
    searched = pd.DataFrame(
        search.transform(data.X.to_numpy(float)[:, layout.bands]),
        columns=[f"{SPECTRAL}_{name}" for name in search.get_feature_names_out()],
    )
    statistics = data.X.drop(columns=others.columns)
    sets: dict[str, pd.DataFrame | list[str]] = {
        "indices, fixed bands": _fixed_indices(data),
        "indices, searched bands": searched,
        "all band statistics": list(statistics.columns),
    }
    task, kept = replace(data, X=statistics).take(train).task(seed)[0].for_tuning, {}
    for base, label in (("forest", "forest"), ("svr", "SVR")):
        selector = RecursiveElimination(base, cv=task.folds, random_state=seed, n_jobs=1).fit(task.X, task.y)
        sets[f"RFECV, {label}"] = kept[base] = list(statistics.columns[selector.support_])
    if len(layout.others):
        sets["sensors + searched + RFECV"] = pd.concat([others, searched, data.X[kept["forest"]]], axis=1)
        sets["all features"] = list(data.X.columns)
    return sets


def _try_models(
    data: Dataset, features: pd.DataFrame | list[str], fold: Fold, learners: Mapping[str, Learner], seed: int
) -> dict[str, _Trial]:
    X = data.X[features] if isinstance(features, list) else features
    task, filler = replace(data, X=X).take(fold[0]).task(seed)
    held_out, reach = (
        filler.fill(X.to_numpy(float)[fold[1]]),
        bounds(task.y, physical_range(data.target, data.y)),
    )
    trials = {}
    for name, learner in learners.items():
        start = thread_time()
        predicted = np.clip(learn(learner, task).predict(held_out), *reach)
        trials[name] = _Trial(predicted, thread_time() - start)
    return trials


def compare_sets(
    data: Dataset, learners: Mapping[str, Learner], published: bool, seed: int, progress: Progress | None
) -> list[dict[str, Any]]:
    """Scores for each set of features and model, all on the same rows and folds."""
    folds, sensors = data.folds(published, seed), sensor_sets(data.layout)
    chosen = run_all(
        [partial(_chosen_sets, data, train, seed) for train, _ in folds], "Choosing bands", progress
    )
    by_fold = [{**sensors, **sets} for sets in chosen]
    counts = {name: [len(list(sets[name])) for sets in by_fold] for name in by_fold[0]}
    counts = {name: count for name, count in counts.items() if min(count)}

    def key(name: str, number: int) -> tuple[Any, int]:
        """Sets of the same columns are fitted once."""
        features = by_fold[number][name]
        return tuple(features) if isinstance(features, list) else name, number

    jobs = {
        key(name, number): partial(_try_models, data, by_fold[number][name], fold, learners, seed)
        for name in counts
        for number, fold in enumerate(folds)
    }
    answers = dict(zip(jobs, run_all(list(jobs.values()), "Comparing models", progress), strict=True))
    rows = []
    for name, count in counts.items():
        for model in learners:
            trials = [answers[key(name, number)][model] for number in range(len(folds))]
            pairs = [(test, trial.predicted) for (_, test), trial in zip(folds, trials, strict=True)]
            rows.append(
                {
                    "kind": "sensors" if name in sensors else "bands",
                    "features": name,
                    "n_features": round(float(np.median(count))),
                    "model": model,
                    **fold_scores(data.y, pairs, published),
                    "seconds": sum(trial.seconds for trial in trials),
                }
            )
    return rows
