"""The tables of a band selection, as text or HTML. Each takes one trait's methods, as stored in the JSON."""

from collections.abc import Mapping
from html import escape
from typing import Any, NamedTuple

import pandas as pd

from uavlai.models.data.procedure import Procedure

Methods = Mapping[str, Mapping[str, Any]]

# Longer lists of bands and longer equations are left to the JSON.
_MOST_LISTED = 20


class Section(NamedTuple):
    """A heading over a table, whose first row is its header, and lines of text."""

    heading: str
    rows: list[list[str]]
    lines: list[str]


def study_of(methods: Methods) -> Mapping[str, Any]:
    """What a trait's methods share. Each holds a copy."""
    return next(iter(methods.values()))["study"]


def number_text(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _scores(entry: Mapping[str, Any]) -> list[str]:
    again = entry["resampled"]
    values = entry["r2"], entry["rmse"], entry["nrmse"], again["r2"], again["rmse"]
    return list(map(number_text, values, (".3f", ".4g", ".1%", ".3f", ".4g")))


_SCORES = ["R2", "RMSE", "nRMSE", "Resampled R2", "Resampled RMSE"]


def _accuracy(methods: Methods, study: Mapping[str, Any]) -> Section:
    rows = [["Method", "Bands", "Training R2", "Training RMSE", *_SCORES]]
    for method in methods.values():
        training = number_text(method["training"]["r2"], ".3f"), f"{method['training']['rmse']:.4g}"
        rows.append([method["label"], str(len(method["selected_nm"])), *training, *_scores(method)])
    count = {part: len(own["observed"]) for part, own in study["rows"].items()}
    outliers = sum(len(step["observed"]) for step in study["outliers"].values())
    split = f"Kennard-Stone, grouped by {study['group']}" if study["group"] else "Kennard-Stone"
    lines = [
        f"R2, RMSE and nRMSE are on {count['validation']} validation rows ({split}).",
        f"Training rows: {count['training']}. Outliers left out of "
        f"{'both' if Procedure.of(study['preset']).screen_before_split else 'training'}: {outliers}.",
        f"Resampled: the selection redone on {study['resamples']} splits. It is the safer figure.",
        "In equations, R550 is the reflectance at 550 nm as a fraction.",
    ]
    return Section(f"Accuracy for {study['target']}", rows, lines)


def _chosen(method: Mapping[str, Any]) -> Section:
    bands, stability, equation = method["selected_nm"], method["stability"], method["equation"]
    rows, lines = [], []
    if len(bands) <= _MOST_LISTED:
        rows.append(["Band (nm)", *(f"{nm:g}" for nm in bands)])
        rows.append(["Chosen again", *(f"{share:.0%}" for share in stability["selected"])])
    lines.append(
        f"{stability['mean']:.0%} chosen again within {stability['within_nm']:g} nm, over "
        f"{stability['resamples']} resamples; chance would give {stability['chance']:.0%}."
    )
    if equation and len(equation["coefficients"]) <= _MOST_LISTED:
        lines.append(equation["text"])
    return Section(f"{method['label']}: {len(bands)} bands", rows, lines)


def index_cells(indices: list[dict[str, Any]], form: str) -> list[list[str]]:
    """Each index's name, its searched bands and their r, and its fixed bands and their r."""

    def cells(index: dict[str, Any], kind: str) -> list[str]:
        bands = ", ".join(format(nm, form) for nm in (index[f"{kind}_nm"] or {}).values())
        return [bands or "-", number_text(index[f"{kind}_r"], ".3f")]

    return [[index["index"], *cells(index, "searched"), *cells(index, "fixed")] for index in indices]


def _indices(method: Mapping[str, Any]) -> Section:
    header = ["Index", "Searched bands (nm)", "r", "Fixed bands (nm)", "r"]
    rows = [header, *index_cells(method["indices"], "g")]
    return Section("Searched and fixed bands", rows, ["r is on the training rows, which favours the search."])


def _bases(method: Mapping[str, Any]) -> Section:
    rows = [["Model", "Features", *_SCORES]]
    for base, entry in method["bases"].items():
        rows.append([base.replace("_", ", "), str(len(entry["features"])), *_scores(entry)])
    return Section("RFECV by base model", rows, [f"The training rows favoured {method['base']}."])


def _cameras(study: Mapping[str, Any]) -> Section:
    heading = "PLS on a camera's bands"
    if not any(camera["bands_nm"] for camera in study["cameras"]):
        return Section(heading, [], ["These spectra do not cover the cameras' bands."])
    rows = [["Camera", "Bands", *_SCORES], ["all bands", str(len(study["wavelengths_nm"]))]]
    rows[1] += _scores(study["all_bands"])
    for camera in study["cameras"]:
        used = len(camera["bands_nm"])
        bands = f"{used} of {used + len(camera['missing_nm'])}"
        rows.append([camera["name"], bands, *(_scores(camera) if used else ["-"] * len(_SCORES))])
    lines = ["Only bands that these spectra cover count, and a real camera adds its own noise."]
    return Section(heading, rows, lines)


def band_sections(methods: Methods) -> list[Section]:
    """Accuracy, each method's bands and equation, and the cameras."""
    study = study_of(methods)
    sections = [_accuracy(methods, study)]
    for method in methods.values():
        parts = {"indices": _indices, "bases": _bases, "stability": _chosen}
        sections += [section(method) for key, section in parts.items() if key in method]
    return [*sections, _cameras(study)]


def sections_text(sections: list[Section]) -> str:
    """For a terminal."""
    blocks = []
    for heading, rows, lines in sections:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
        blocks.append("\n  ".join([heading, *table, *lines]))
    return "\n\n".join(blocks)


def sections_html(sections: list[Section]) -> str:
    """For a notebook or a page, with all text escaped."""
    parts = []
    for heading, rows, lines in sections:
        parts.append(f"<h4>{escape(heading)}</h4>")
        if rows:
            parts.append(pd.DataFrame(rows[1:], columns=rows[0]).to_html(index=False, border=0))
        parts += [f"<p>{escape(line)}</p>" for line in lines]
    return "\n".join(parts)
