"""Run the band methods on the Kennard-Stone split and again on resamples, with every choice made anew."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from uavlai.errors import InputError
from uavlai.models.bands.kennard_stone import kennard_stone
from uavlai.models.bands.methods import METHODS
from uavlai.models.bands.outliers import Screened, screen_outliers
from uavlai.models.data.dataset import Dataset
from uavlai.models.data.folds import FoldFit, cross_validate, make_folds
from uavlai.models.estimators.pls import PLS
from uavlai.models.parallel import run_all

RESAMPLE_BOOTSTRAPS = 200
_FEWEST_TRAINING_ROWS = 8


def _fit(estimator: Any, data: Dataset, train: np.ndarray, test: np.ndarray) -> tuple[Any, np.ndarray]:
    X, groups = data.X.to_numpy(float), None if data.groups is None else data.groups[train]
    fitted = clone(estimator).fit(X[train], data.y[train], groups, data.layout)
    return fitted, fitted.predict(X[test])


class Study:
    """`splits` are the Kennard-Stone split, then four repeats of three folds, which train on as many rows.

    Outliers are not among their training rows. `screened` tells which were taken from the first.
    """

    def __init__(self, data: Dataset, n_bands: int, keep_outliers: bool) -> None:
        self.data, self.n_bands, procedure = data, n_bands, data.procedure
        spectra, groups = data.spectra, np.arange(len(data.y)) if data.groups is None else data.groups

        def screen(rows: np.ndarray) -> Screened:
            if keep_outliers:
                return Screened(rows, rows[:0], rows[:0])
            parts = screen_outliers(spectra[rows], data.y[rows], groups[rows], procedure)
            return Screened(*(rows[part] for part in parts))

        rows = np.arange(len(data.y))
        if procedure.screen_before_split:
            self.screened = screen(rows)
            rows = self.screened.kept
        # A few groups of unlike size fall into the same folds in every repeat.
        folds = make_folds(len(rows), groups[rows], count=3, repeats=4, seed=procedure.seed)
        splits = [kennard_stone(spectra[rows], groups[rows]), *{f[1].tobytes(): f for f in folds}.values()]
        self.splits = [(np.sort(rows[train]), np.sort(rows[test])) for train, test in splits]
        self._check_splits()
        if not procedure.screen_before_split:
            screens = run_all(screen, [train for train, _ in self.splits])
            self.screened = screens[0]
            self.splits = [(s.kept, test) for s, (_, test) in zip(screens, self.splits, strict=True)]

    def fit_method(self, name: str) -> list[FoldFit]:
        """One of `METHODS` on every split. Only `rfecv` sees the bands' deviations."""
        data = self.data if name == "rfecv" else self.data.only(self.data.X.columns[self.data.layout.bands])
        estimator, fits = METHODS[name].estimator(random_state=data.procedure.seed), []
        first = {"cv": None, "n_bands": self.n_bands, "nir_from_nm": data.procedure.nir_from_nm}
        first["refine"] = data.procedure.refine_bolasso
        again = {"n_bootstraps": RESAMPLE_BOOTSTRAPS, "n_jobs": 1}
        for settings, splits in ((first, self.splits[:1]), (again, self.splits[1:])):
            estimator.set_params(**{key: settings[key] for key in settings.keys() & estimator.get_params()})
            fits += cross_validate(partial(_fit, estimator, data), splits)
        return fits

    def fit_camera(self, responses: np.ndarray) -> list[FoldFit]:
        """PLS on every split, on the bands that `responses` make of the spectra."""
        data = replace(self.data, X=pd.DataFrame(self.data.spectra @ responses.T).add_prefix("band"))
        pls = PLS(cv=None, random_state=data.procedure.seed)
        return cross_validate(partial(_fit, pls, data), self.splits)

    def _check_splits(self) -> None:
        data, remedy = self.data, "Measure more rows"
        if data.group:
            remedy += f", or give --group another column than '{data.group}'"
        for train, _ in self.splits:
            if len(train) < _FEWEST_TRAINING_ROWS:
                raise InputError(
                    f"Only {len(train)} rows are left to learn from once some are held out. {remedy}."
                )
            if not np.ptp(data.y[train]):
                raise InputError(f"{data.target} has only one value once some rows are held out. {remedy}.")
