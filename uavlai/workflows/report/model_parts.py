"""What models, comparisons and band selections add to the report."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from uavlai.columns import Column
from uavlai.installed import sensor_title
from uavlai.outputs.band_tables import band_sections, study_of
from uavlai.outputs.figures import models
from uavlai.outputs.figures.bands import band_figures
from uavlai.outputs.model_tables import comparison_tables
from uavlai.outputs.report import model_methods, overview, tables
from uavlai.outputs.report.band_numbers import BAND_NUMBERS
from uavlai.outputs.report.blocks import Fact, Table, Text, picture
from uavlai.outputs.report.records import without_folders
from uavlai.results.words import counted
from uavlai.workflows.report.sections import ACCURACY, BANDS, COMPARISON, METHODS, OVERVIEW, Parts, note_parts

_SELDOM = "A band that is seldom chosen again has substitutes, or was chosen by chance."
_BAND_WORDS = {
    "importance": ("Importance by wavelength", "The mean spectrum is in grey. Dots are the chosen bands."),
    "predicted": ("Observed against predicted", "Scores are those of the validation rows."),
    "stability": ("Stability", _SELDOM),
    "count": ("Error against the number of bands", ""),
    "cameras": ("Error by camera", "The bands of multispectral cameras were simulated from these spectra."),
}
_SETS = {"sensors": "sensor and combination of sensors", "bands": "choice of bands"}


def in_words(summary: dict[str, Any], columns: Mapping[str, Column]) -> dict[str, Any]:
    """A summary whose target, features and sensors are named as readers know them."""

    def named(entry: dict[str, Any]) -> dict[str, Any]:
        return entry | {"name": columns.get(entry["name"], Column(sensor_title(entry["name"]))).label}

    target = summary["target"].upper() if summary["target"] in ("lai", "pai") else summary["target"]
    return summary | {"target": target, "importance": list(map(named, summary["importance"]))}


def _validation_parts(summary: dict[str, Any]) -> Parts:
    title, numbers = f"Predicted against measured {summary['target']}", pd.DataFrame(summary["held_out"])
    caption = "Each reading was predicted by a model that had not seen it. On the line, the two agree."
    yield ACCURACY, picture(models.held_out_figure(summary), title, caption, numbers)
    if len(numbers := pd.DataFrame(summary["importance"])):
        title = f"What the model of {summary['target']} rests on"
        caption = (
            "The rise in held-out error when a feature, or a whole sensor, takes other rows' values. "
            "Features that can stand in for each other each seem to matter little."
        )
        yield ACCURACY, picture(models.importance_figure(summary), title, caption, numbers)


def model_parts(summary: dict[str, Any]) -> Parts:
    """Of a trained model."""
    yield from ((OVERVIEW, fact) for fact in overview.model_facts(summary))
    by_date = summary.get("by_date", [])
    yield ACCURACY, tables.score_table(summary, by_date * (len(by_date) > 1))
    if "applies_to" in summary:
        yield ACCURACY, Text(without_folders(summary["applies_to"]))
    yield from _validation_parts(summary)
    yield from note_parts(ACCURACY, summary["notes"])
    yield METHODS, Text(model_methods.training_methods(summary))


def comparison_parts(summary: dict[str, Any], with_validation: bool) -> Parts:
    """Of a comparison. Its main model's own figures are wanted unless the report has them already."""
    scores, target = pd.DataFrame(summary["scores"]), summary["target"]
    best = scores.loc[scores["rmse"].idxmin()]
    text = f"Of the models compared for {target}, {best['model']} on {best['features']} erred least"
    yield OVERVIEW, Fact(overview.FOUND, f"{text}: RMSE {best['rmse']:.2g} {summary['unit']}".strip() + ".")
    for kind, rows in scores.groupby("kind", sort=False):
        title = f"Held-out scores for {target}, by {_SETS.get(kind, kind)}"
        yield COMPARISON, picture(models.scores_figure(summary, kind), title, "", rows)
    title, numbers = "Error by what is held out", pd.DataFrame(summary["hold_outs"])
    caption = "To judge a new date or site, read the bar that holds those out."
    yield COMPARISON, picture(models.hold_out_figure(summary), title, caption, numbers)
    if summary.get("by_flight"):
        title, numbers = f"How early {target} can be predicted", pd.DataFrame(summary["by_flight"])
        yield COMPARISON, picture(models.by_flight_figure(summary), title, "", numbers)
    for heading, frame in comparison_tables(summary, with_importance=False).items():
        yield COMPARISON, Table(heading, [list(frame), *frame.fillna("-").astype(str).to_numpy().tolist()])
    yield from note_parts(COMPARISON, summary["notes"])
    if with_validation:
        yield from _validation_parts(summary)
    yield METHODS, Text(model_methods.comparison_methods(summary))


def selection_parts(by_target: dict[str, Any]) -> Parts:
    """Of a band selection."""
    for target, methods in by_target.items():
        best = min(methods.values(), key=lambda method: method["rmse"])
        text = f"For {target}, {best['label']} erred least, with {counted(len(best['selected_nm']), 'band')}"
        yield OVERVIEW, Fact(overview.FOUND, f"{text}: RMSE {best['rmse']:.2g}.")
        accuracy, *others = (Table(*section) for section in band_sections(methods))
        yield BANDS, accuracy
        for name, figure in band_figures(methods).items():
            title, caption = _BAND_WORDS[name]
            yield BANDS, picture(figure, f"{title}, for {target}", caption, BAND_NUMBERS[name](methods))
        yield from ((BANDS, table) for table in others)
        yield from note_parts(BANDS, study_of(methods)["notes"])
        yield METHODS, Text(model_methods.selection_methods(methods))
