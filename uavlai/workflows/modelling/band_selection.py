"""The result of a band selection: its tables, figures and models."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from uavlai.errors import InputError
from uavlai.models.data.dataset import Dataset
from uavlai.models.data.folds import FoldFit
from uavlai.models.data.gaps import GapFiller
from uavlai.models.estimators.functions import Blend, Member, Pipeline
from uavlai.models.validation.training import assemble
from uavlai.outputs.band_tables import Section, band_sections, sections_html, sections_text
from uavlai.readers.tables.names import find_column
from uavlai.workflows.modelling.model import Model

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class TraitResult(NamedTuple):
    data: Dataset
    fits: dict[str, list[FoldFit]]
    methods: dict[str, dict[str, Any]]


class BandSelection:
    """What `uavlai.bands` found. Print it for the tables. `target` is needed only among several."""

    def __init__(self, results: dict[str, TraitResult]) -> None:
        self._results = results
        self.targets = list(results)

    @property
    def summary(self) -> dict[str, Any]:
        """The JSON result: an object per method or, for several targets, one such set for each."""
        by_target = {target: result.methods for target, result in self._results.items()}
        return by_target if len(by_target) > 1 else by_target[self.targets[0]]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each target and method: validation scores, resampled scores, bands and equation."""
        return pd.DataFrame(
            {
                "target": target,
                "method": name,
                "n_bands": len(method["selected_nm"]),
                **{score: method[score] for score in ("r2", "rmse", "nrmse")},
                **{f"resampled_{score}": method["resampled"][score] for score in ("r2", "rmse")},
                "stability": method.get("stability", {}).get("mean"),
                "selected_nm": method["selected_nm"],
                "equation": (method["equation"] or {}).get("text"),
            }
            for target, result in self._results.items()
            for name, method in result.methods.items()
        )

    def figures(self, target: str | None = None) -> dict[str, Figure]:
        """By name: importance, predicted and, where the methods allow, stability, count and cameras."""
        from uavlai.outputs.figures.bands import band_figures

        return band_figures(self._result(target).methods)

    def model(self, method: str | None = None, target: str | None = None) -> Model:
        """A method's equation as a model to predict with or save. Scores and intervals are the resamples'.

        By default the method with the least resampled error, of those that do not need all the bands.
        """
        data, fits, methods = self._result(target)
        fitted = [name for name in methods if methods[name]["selected_nm"]]
        if method is None and fitted:
            method = min(fitted, key=lambda name: (name == "pls", methods[name]["resampled"]["rmse"]))
        if method is None or method not in fitted:
            raise InputError(
                f"No bands were chosen for {data.target} by {method or ', '.join(methods)}, so there is no "
                f"model. Use {' or '.join(fitted) or 'another method'}."
            )
        first, *resamples = fits[method]
        # Outliers, too, belong to the domain in which the model is used.
        resamples = [fit._replace(train=np.delete(np.arange(len(data.y)), fit.test)) for fit in resamples]
        chosen = first.estimator.function_
        data = data.only(data.X.columns[chosen.columns])
        blend = Blend([Member(methods[method]["label"], chosen.function, [])])
        filler = GapFiller.fit(data.X, data.layout.shares())
        # Validating the equation afresh would leave the choice of its bands outside the folds.
        validation = f"{len(resamples)} resamples, each choosing its own bands"
        pipeline = Pipeline.bounded(filler, blend, data.y, data.limits)
        return Model(assemble(data, method, pipeline, resamples, validation, first.train), data.inputs)

    def _result(self, target: str | None) -> TraitResult:
        if target is None and len(self.targets) > 1:
            raise InputError(f"There are several targets. Give target= one of {', '.join(self.targets)}.")
        return self._results[find_column(self.targets, target or self.targets[0], "The band selection")]

    def _sections(self) -> list[Section]:
        return [section for result in self._results.values() for section in band_sections(result.methods)]

    def __repr__(self) -> str:
        return sections_text(self._sections())

    def _repr_html_(self) -> str:
        notes = dict.fromkeys(note for result in self._results.values() for note in result.data.notes)
        return sections_html(self._sections() + [Section("Notes", [], list(notes))] * bool(notes))
