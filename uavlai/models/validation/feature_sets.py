"""Every model on every sensor, combination of sensors and choice of bands."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from uavlai.methods.vegetation.indices import INDICES, choose_bands
from uavlai.models.data.dataset import Dataset
from uavlai.models.data.folds import cross_validate
from uavlai.models.data.gaps import GapFiller
from uavlai.models.data.layout import SPECTRAL, Layout
from uavlai.models.estimators.base import TrainingSet
from uavlai.models.estimators.functions import index_values
from uavlai.models.estimators.trait import fit_model
from uavlai.models.estimators.transforms import FEWEST_BANDS
from uavlai.models.parallel import Progress, run_all
from uavlai.models.selection.band_search import BandSearch
from uavlai.models.selection.elimination import RecursiveElimination
from uavlai.models.validation.scores import fold_scores

_MOST_TO_COMBINE = 4
_SEARCHED = "indices, searched bands"
_FIXED = {f"{SPECTRAL}_{name}" for name in INDICES}


def sensor_sets(layout: Layout, indices: list[str]) -> dict[str, list[str]]:
    """The columns of each sensor and combination. For the cube: `indices`, else its own, else its bands."""
    own = layout.by_sensor(layout.others)
    if len(spectral := np.concatenate([layout.bands, layout.deviations])):
        own.setdefault(SPECTRAL, spectral)
    sensors = {name: [layout.names[column] for column in columns] for name, columns in own.items()}
    sensors |= {SPECTRAL: indices} if indices else {}
    sizes = range(1, len(sensors) + 1) if len(sensors) <= _MOST_TO_COMBINE else (1, len(sensors))
    return {
        " + ".join(chosen): [column for sensor in chosen for column in sensors[sensor]]
        for size in sizes
        for chosen in combinations(sensors, size)
    }


def search_bands(data: Dataset) -> BandSearch:
    """The index search, fitted on these rows."""
    return BandSearch(data.layout.wavelengths, data.procedure.nir_from_nm).fit(data.spectra, data.y)


def _band_sets(data: Dataset, train: np.ndarray) -> tuple[dict[str, list[str]], pd.DataFrame]:
    """The columns of each set made from the bands, and the new ones among them. Choices see only `train`."""
    layout, seed = data.layout, data.procedure.seed
    if len(layout.bands) < FEWEST_BANDS:
        return {}, data.X[[]]
    fixed = {
        f"{SPECTRAL}_fixed_{name}": index_values([name], data.spectra[:, [*bands.values()]])[:, 0]
        for name, index in INDICES.items()
        if (bands := choose_bands(index.roles, layout.wavelengths, index.reach_nm))
    }
    search, others = search_bands(data.take(train)), list(data.X.columns[layout.others])
    names = [f"{SPECTRAL}_{name}" for name in search.get_feature_names_out()]
    searched = dict(zip(names, search.transform(data.spectra).T, strict=True))
    own = data.only(data.X.columns.drop(others)).take(train)
    sets = {"indices, fixed bands": [*fixed], _SEARCHED: names, "all band statistics": [*own.X]}
    X = GapFiller.fit(own.X.to_numpy(float), own.layout.shares()).fill(own.X.to_numpy(float))
    tuning = TrainingSet(X, own.y, own.groups, own.layout, seed).tuning
    for base, label in (("forest", "forest"), ("svr", "SVR")):
        selector = RecursiveElimination(base, tuning.folds, seed, n_jobs=1).fit(tuning.X, tuning.y)
        sets[f"RFECV, {label}"] = list(own.X.columns[selector.support_])
    if others:
        sensors = [name for name in others if name not in _FIXED]
        sets["sensors + searched + RFECV"] = sensors + names + sets["RFECV, forest"]
        sets["all features"] = [*data.X]
    return sets, pd.DataFrame(fixed | searched, data.X.index)


def compare_sets(data: Dataset, models: Mapping[str, Any], progress: Progress | None) -> list[dict[str, Any]]:
    """Scores for each set of features and model, all on the same rows and folds."""
    folds = data.folds()
    chosen = run_all(lambda fold: _band_sets(data, fold[0]), folds, None, progress, "Choosing bands")
    searched = data.procedure.searched_indices
    by_fold = [sensor_sets(data.layout, sets.get(_SEARCHED, []) * searched) | sets for sets, _ in chosen]
    columns = {name: tuple(tuple(sets[name]) for sets in by_fold) for name in by_fold[0]}
    columns = {name: each for name, each in columns.items() if all(each)}

    def score(case: tuple[tuple[tuple[str, ...], ...], str]) -> dict[str, Any]:
        fits = []
        # Each fold has the columns that were chosen on its own training rows.
        for fold, names, (_, new) in zip(folds, case[0], chosen, strict=True):
            table = replace(data, X=data.X.join(new)).only(names)
            fits += cross_validate(partial(fit_model, models[case[1]], table), [fold], workers=1)
        found = fold_scores(data, [(fit.test, fit.predicted) for fit in fits])
        return found | {"seconds": sum(fit.seconds for fit in fits)}

    # Sets of the same columns are fitted once.
    cases = list(dict.fromkeys(product(columns.values(), models)))
    scored = dict(zip(cases, run_all(score, cases, None, progress, "Comparing models"), strict=True))
    return [
        {"kind": "bands" if name in chosen[0][0] else "sensors", "features": name}
        | {"n_features": round(float(np.median(list(map(len, each))))), "model": model, **scored[each, model]}
        for name, each in columns.items()
        for model in models
    ]
