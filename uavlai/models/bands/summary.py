"""Turn the fits of a band selection into scores, equations and stability: the content of its JSON."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from uavlai import __version__
from uavlai.columns import KEYS, STD_PREFIX
from uavlai.models.bands.cameras import Camera, band_responses
from uavlai.models.bands.methods import METHODS
from uavlai.models.bands.study import Study
from uavlai.models.data.dataset import Dataset
from uavlai.models.data.folds import FoldFit
from uavlai.models.data.layout import wavelength_of
from uavlai.models.estimators.functions import IndexLine, Linear, OnColumns
from uavlai.models.solvers.least_squares import least_squares
from uavlai.models.validation.scores import scores

# Bands this close count as the same band. It is half the width of a narrow camera filter.
SAME_BAND_NM = 5.0
_LONGEST_CURVE = 20


def _scores(y: np.ndarray, fits: list[FoldFit]) -> dict[str, Any]:
    """The validation scores of the first split, and those pooled over the resamples."""
    first, *others = fits
    rows = np.concatenate([fit.test for fit in others])
    pooled = scores(y[rows], np.concatenate([fit.predicted for fit in others])) | {"n": len(np.unique(rows))}
    return {**scores(y[first.test], first.predicted), "resampled": pooled}


def summarise_method(data: Dataset, fits: list[FoldFit], name: str) -> dict[str, Any]:
    """Validation scores stand at the top level, beside `selected_nm`."""
    X, y, nm, first, method = data.X.to_numpy(), data.y, data.layout.wavelengths, fits[0], METHODS[name]
    estimator, column_nm = first.estimator, np.array([wavelength_of(column) for column in data.X])
    chosen, fitted = estimator.function_, estimator.function_.predict(X[first.train])

    def scored(variant: Callable[..., OnColumns], *arguments: Any) -> dict[str, Any]:
        return _scores(y, [f._replace(predicted=variant(f, *arguments).predict(X[f.test])) for f in fits])

    def top_bands(fit: FoldFit, count: int) -> OnColumns:
        top = fit.estimator.candidates_[:count]
        return OnColumns(top, Linear(*least_squares(X[np.ix_(fit.train, top)], fit.estimator.fitted_to_)))

    # A band's mean and its deviation count as one wavelength.
    importance, selected = np.zeros(len(nm)), np.unique(column_nm[chosen.columns])
    bands = np.searchsorted(nm, column_nm[: estimator.n_features_in_])
    np.maximum.at(importance, bands, estimator.importance_)
    summary = {
        "label": method.label,
        "selected_nm": selected,
        **_scores(y, fits),
        "training": scores(y[first.train], fitted),
        "equation": _equation(data.target, chosen.function, data.X.columns[chosen.columns]),
        **{detail: getattr(estimator, f"{detail}_") for detail in method.details},
        "importance_label": method.importance_label,
        "importance": importance,
        "predicted": {"training": fitted, "validation": first.predicted},
    }
    if name != "pls":
        # Among few groups, one resample is the first split again, and its agreement would prove nothing.
        others = [fit.estimator.function_ for fit in fits if not np.array_equal(fit.test, first.test)]
        summary["stability"] = _stability(nm, selected, [column_nm[other.columns] for other in others])
    if hasattr(estimator, "order_"):
        counts = range(1, max(1, len(estimator.candidates_[: max(_LONGEST_CURVE, estimator.n_bands)])) + 1)
        curve = [scored(top_bands, count) for count in counts]
        summary["top_nm"] = nm[estimator.candidates_[: estimator.n_bands]]
        summary["by_count"] = {"bands": list(counts)}
        for key in ("rmse", "r2"):
            summary["by_count"][key] = [point[key] for point in curve]
            summary["by_count"][f"resampled_{key}"] = [point["resampled"][key] for point in curve]
    if hasattr(estimator, "bases_"):
        summary["features"] = list(data.X.columns[chosen.columns])
        summary["bases"] = {
            base: {"features": list(data.X.columns[own.columns])}
            | scored(lambda f, b: f.estimator.bases_[b], base)
            for base, own in estimator.bases_.items()
        }
    return summary


def _stability(nm: np.ndarray, selected: np.ndarray, again: list[np.ndarray]) -> dict[str, Any]:
    """The share of resamples that chose a band near each wavelength. Its mean is what chance would give."""
    near = [(np.abs(nm[:, None] - bands) <= SAME_BAND_NM).any(axis=1) for bands in again]
    share = np.mean(near, axis=0)
    own = share[np.searchsorted(nm, selected)]
    return {
        "resamples": len(again),
        "within_nm": SAME_BAND_NM,
        "selected": own,
        "mean": own.mean() if len(own) else 0.0,
        "chance": share.mean(),
        "by_wavelength": share,
    }


def _equation(target: str, line: object, columns: Iterable[str]) -> dict[str, Any] | None:
    """Neighbouring bands get large coefficients that nearly cancel, so the text keeps seven digits."""
    if isinstance(line, IndexLine):
        terms = line.indices
    elif isinstance(line, Linear):
        terms = [name if name.startswith(STD_PREFIX) else f"R{name}" for name in columns]
    else:
        return None
    coefficients = dict(zip(terms, line.slopes.tolist(), strict=True))
    sums = (f" {'-' if value < 0 else '+'} {abs(value):.7g} {term}" for term, value in coefficients.items())
    text = f"{target} = {line.intercept:.7g}{''.join(sums)}"
    return {"text": text, "intercept": line.intercept, "coefficients": coefficients}


def summarise_study(study: Study, all_bands: list[FoldFit], cameras: Mapping[str, Camera]) -> dict[str, Any]:
    """What the methods share: the spectra, the rows on each side, and PLS on all bands and on cameras'."""
    data, (train, test), screened = study.data, study.splits[0], study.screened

    def camera(name: str) -> dict[str, Any]:
        centres, widths = np.array(cameras[name], float).T
        responses = band_responses(data.layout.wavelengths, cameras[name])
        seen = np.isfinite(responses[:, 0])
        entry = {"name": name, "bands_nm": centres[seen], "widths_nm": widths[seen]}
        entry["missing_nm"] = centres[~seen]
        return entry | (_scores(data.y, study.fit_camera(responses[seen])) if seen.any() else {})

    def described(rows: np.ndarray) -> dict[str, Any]:
        labels = {key: data.take(rows).labels(key) for key in KEYS}
        return {"position": rows, **labels, "observed": data.y[rows]}

    return {
        "target": data.target,
        "wavelengths_nm": data.layout.wavelengths,
        "mean_reflectance": data.spectra.mean(axis=0),
        "rows": {"training": described(train), "validation": described(test)},
        "outliers": {"trait": described(screened.by_trait), "residual": described(screened.by_residual)},
        "resamples": len(study.splits) - 1,
        "all_bands": _scores(data.y, all_bands),
        "cameras": [camera(name) for name in cameras],
        "preset": data.procedure.preset,
        "group": data.group,
        "seed": data.procedure.seed,
        "truth": data.truth,
        "notes": data.notes,
        "version": __version__,
    }
