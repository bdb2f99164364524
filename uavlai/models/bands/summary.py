"""Turn the trials of a band selection into scores, equations and stability: the content of its JSON."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from uavlai.columns import KEYS, STD_PREFIX
from uavlai.models.bands.cameras import Camera
from uavlai.models.bands.methods import METHODS, Choice
from uavlai.models.bands.trials import Trial
from uavlai.models.dataset import Dataset
from uavlai.models.layout import wavelength_of
from uavlai.models.regression.blend import Linear
from uavlai.models.regression.index_line import IndexLine
from uavlai.models.scores import scores

# Half the width of a narrow camera filter: bands this close are one band to a buyer.
SAME_BAND_NM = 5.0


def _held_out_scores(y: np.ndarray, trials: list[Trial], predictions: Iterable[np.ndarray]) -> dict[str, Any]:
    """The validation scores of the first trial, and those pooled over the resamples."""
    first, *others = predictions
    rows = np.concatenate([trial.test for trial in trials[1:]])
    pooled = scores(y[rows], np.concatenate(others)) | {"n": len(np.unique(rows))}
    return {**scores(y[trials[0].test], first), "resampled": pooled}


def summarise_method(data: Dataset, trials: list[Trial], name: str) -> dict[str, Any]:
    """Validation scores stand at the top level, beside `selected_nm`."""
    X, y, layout, first = data.X.to_numpy(), data.y, data.layout, trials[0]
    column_nm = np.array([wavelength_of(column) for column in layout.names])
    nm, choice = layout.wavelengths, first.choices[name]

    choices, held_out = [trial.choices[name] for trial in trials], [X[trial.test] for trial in trials]

    def scored(variants: Iterable[Choice]) -> dict[str, Any]:
        return _held_out_scores(y, trials, map(Choice.predict, variants, held_out))

    def names(columns: np.ndarray) -> list[str]:
        return [layout.names[column] for column in columns]

    # A band's mean and its deviation count as one wavelength.
    importance = np.zeros(len(nm))
    np.maximum.at(importance, np.searchsorted(nm, column_nm[: len(choice.importance)]), choice.importance)
    selected = np.unique(column_nm[choice.columns])
    summary = {
        "label": METHODS[name].label,
        "selected_nm": selected,
        **scored(choices),
        "training": scores(y[first.train], choice.predict(X[first.train])),
        "equation": _equation(data.target, choice, names(choice.columns)),
        **choice.details,
        "importance_label": METHODS[name].importance_label,
        "importance": importance,
        "predicted": {
            "training": choice.predict(X[first.train]),
            "validation": choice.predict(X[first.test]),
        },
    }
    if name != "pls":
        # Among few groups, one resample is the first split again, and its agreement would prove nothing.
        others = [trial for trial in trials if not np.array_equal(trial.test, first.test)]
        again = [column_nm[trial.choices[name].columns] for trial in others]
        summary["stability"] = _stability(nm, selected, again)
    if choice.by_count:
        counts = range(1, max(1, len(choice.by_count[-1].columns)) + 1)
        curve = [scored(each.by_count[count - 1] for each in choices) for count in counts]
        summary["by_count"] = {"bands": list(counts)}
        for key in ("rmse", "r2"):
            summary["by_count"][key] = [point[key] for point in curve]
            summary["by_count"][f"resampled_{key}"] = [point["resampled"][key] for point in curve]
    if choice.rivals:
        summary["features"] = names(choice.columns)
        summary["bases"] = {
            base: {"features": names(rival.columns), **scored(each.rivals[base] for each in choices)}
            for base, rival in choice.rivals.items()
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


def _equation(target: str, choice: Choice, columns: list[str]) -> dict[str, Any] | None:
    """Neighbouring bands get large coefficients that nearly cancel, so the text keeps seven digits."""
    line = choice.function
    if isinstance(line, IndexLine):
        terms = line.indices
    elif isinstance(line, Linear):
        terms = [name if name.startswith(STD_PREFIX) else f"R{name}" for name in columns]
    else:
        return None
    coefficients = dict(zip(terms, line.slopes.tolist(), strict=True))
    sums = "".join(
        f" {'-' if value < 0 else '+'} {abs(value):.7g} {term}" for term, value in coefficients.items()
    )
    text = f"{target} = {line.intercept:.7g}{sums}"
    return {"text": text, "intercept": line.intercept, "coefficients": coefficients}


def summarise_study(
    data: Dataset, trials: list[Trial], cameras: Mapping[str, Camera], covered: Mapping[str, np.ndarray]
) -> dict[str, Any]:
    """What the methods share: the spectra, the rows on each side, and the cameras.

    `covered` marks those of each camera's bands that the spectra reach.
    """
    X, y, first = data.X.to_numpy(), data.y, trials[0]

    def camera(name: str) -> dict[str, Any]:
        centres, widths = np.array(cameras[name], float).T
        seen = covered[name]
        entry = {
            "name": name,
            "bands_nm": centres[seen],
            "widths_nm": widths[seen],
            "missing_nm": centres[~seen],
        }
        return entry | (_held_out_scores(y, trials, (t.cameras[name] for t in trials)) if seen.any() else {})

    def described(rows: np.ndarray) -> dict[str, Any]:
        keys = {key: data.take(rows).labels(key) for key in KEYS}
        return {"position": rows, **keys, "observed": y[rows]}

    return {
        "target": data.target,
        "wavelengths_nm": data.layout.wavelengths,
        "mean_reflectance": X[:, data.layout.bands].mean(axis=0),
        "rows": {"training": described(first.train), "validation": described(first.test)},
        "outliers": {
            "trait": described(first.screened.by_trait),
            "residual": described(first.screened.by_residual),
        },
        "resamples": len(trials) - 1,
        "all_bands": _held_out_scores(y, trials, (t.choices["pls"].predict(X[t.test]) for t in trials)),
        "cameras": [camera(name) for name in cameras],
    }
