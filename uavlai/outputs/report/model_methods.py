"""How models were trained and compared and bands were chosen, in sentences written from their records."""

from collections.abc import Mapping
from typing import Any

from uavlai.models.data.procedure import Procedure
from uavlai.outputs.band_tables import Methods, study_of
from uavlai.results.words import counted, in_words

Summary = Mapping[str, Any]

_MODELS = {
    "auto": "a weighted blend",
    "svr": "support vector regression",
    "rfr": "a random forest (Breiman 2001)",
    "hgbr": "histogram gradient boosting",
    "plsr": "partial least squares regression (Wold et al. 2001)",
    "gpr": "Gaussian process regression",
    "ridge": "ridge regression",
    "fusion": "a random forest on all sensors, searched indices and bands kept by RFECV (Guyon et al. 2002)",
}
_SELECTORS = {"pls": "Wold et al. 2001", "bolasso": "Bach 2008", "rfecv": "Guyon et al. 2002"}


def training_methods(model: Summary) -> str:
    """From the summary of `train`, or of the model that `bands` saved."""
    members = model["members"]
    name = _MODELS.get(model["model"]) or (members[0]["name"] if members else model["model"])
    if len(members) > 1:
        weighted = in_words(f"{member['name']} ({member['weight']:.0%})" for member in members)
        name += f" of {weighted.replace('Gaussian process', 'a Gaussian process')}"
    bands = len(model["wavelengths_nm"])
    sentences = [
        f"We modelled {model['target']} from {counted(len(model['predictors']), 'predictor')}"
        + f" (including {counted(bands, 'band')})" * bool(bands)
        + f" on {counted(model['n_rows'], 'row')}, by {name}."
    ]
    if gap := (model["truth"] or {}).get("largest_gap_days"):
        days = counted(round(gap), "day")
        sentences.append(f"Ground readings were taken at most {days} from their flight.")
    if season := model.get("season"):
        sentences.append(
            f"Each plot was one row, with its features on {counted(len(season['dates']), 'flight')} and the "
            "traits of its growth curves."
        )
    if flights := model.get("calibrated_flights"):
        sentences.append(
            f"Predictions on {counted(len(flights), 'flight')} were corrected by their own readings, with "
            "a random offset for each flight."
        )
    within = model.get("r2_within_dates")
    r2 = "undefined" if model["r2"] is None else f"{model['r2']:.3f}"
    rmse = f"{model['rmse']:.3g} {model['unit']}".strip()
    sentences += [
        f"On held-out rows ({model['validation']}), R² was {r2} and RMSE {rmse}."
        + ("" if within is None else f" Within dates, R² was {within:.3f}."),
        f"The {model['interval_level']:.0%} prediction intervals come from held-out errors (Vovk 2015), "
        f"and held {model['interval_coverage']:.0%} of the held-out measurements.",
    ]
    if done := model.get("recalibration"):
        sentences.append(
            f"Predictions and intervals were then recalibrated with "
            f"{counted(done['readings'], 'ground reading')}, by a Gaussian process on the model's errors "
            f"(Kennedy and O'Hagan 2001)."
        )
    return " ".join(sentences)


def comparison_methods(comparison: Summary) -> str:
    """From the summary of `compare`."""
    models = dict.fromkeys(row["model"] for row in comparison["scores"])
    sets = {(row["kind"], row["features"]) for row in comparison["scores"]}
    named = in_words(f"{_MODELS[name]} [{name}]" if name in _MODELS else name for name in models)
    return (
        f"For {comparison['target']}, we compared {named} on {counted(len(sets), 'set')} of features, with "
        f"{counted(comparison['n_rows'], 'row')} and the same folds throughout ({comparison['validation']}). "
        f"The model {comparison['model']} was also scored under each kind of hold-out "
        f"({', '.join(row['hold_out'] for row in comparison['hold_outs'])}), beside a baseline of "
        f"{comparison['baseline']}."
    )


def selection_methods(methods: Methods) -> str:
    """From one trait's part of the summary of `bands`."""
    study = study_of(methods)
    nm, rows = study["wavelengths_nm"], study["rows"]
    outliers = sum(len(step["observed"]) for step in study["outliers"].values())
    left_out = "before the split" if Procedure.of(study["preset"]).screen_before_split else "of training only"
    named = in_words(
        method["label"] + (f" ({_SELECTORS[name]})" if name in _SELECTORS else "")
        for name, method in methods.items()
    )
    return (
        f"For {study['target']}, {counted(len(nm), 'band')} from {nm[0]:g} to {nm[-1]:g} nm were analysed by "
        f"{named}. The algorithm of Kennard and Stone (1969)"
        + f", keeping each {study['group']} whole," * bool(study["group"])
        + f" gave {len(rows['training']['observed']):,} training and {len(rows['validation']['observed']):,} "
        + "validation rows"
        + f", with {counted(outliers, 'outlier')} left out {left_out}" * bool(outliers)
        + f". The whole selection was repeated on {study['resamples']} resampled splits."
    )
