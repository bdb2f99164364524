"""What each kind of source adds to the report's sections."""

from collections.abc import Iterator
from typing import Any

from uavlai.columns import FLAGS
from uavlai.errors import InputError
from uavlai.outputs.band_tables import band_sections
from uavlai.outputs.figures import models
from uavlai.outputs.figures.bands import band_figures
from uavlai.outputs.figures.maps import FieldPlan, flag_map, has_outlines, value_map
from uavlai.outputs.geopackage.styles import main_column, title_of
from uavlai.outputs.report import model_methods, tables
from uavlai.outputs.report.methods import extraction_methods
from uavlai.outputs.report.page import Block, Table, Text, picture
from uavlai.outputs.report.records import without_folders
from uavlai.results import headlines
from uavlai.results.result import Result
from uavlai.results.words import counted
from uavlai.sensors.previews import PixelPreview, PointPreview
from uavlai.sensors.registry import find_sensor
from uavlai.workflows import figures
from uavlai.workflows.previews.flights import flown
from uavlai.workflows.previews.pictures import plot_figure
from uavlai.workflows.season.traits import unsupported, usual_columns

Parts = Iterator[tuple[str, Block]]

SECTIONS = (
    FLAGGED := "Flagged plots",
    MAPS := "Field maps",
    MASKS := "Plant masks",
    CUTS := "Cross-sections",
    SPECTRA := "Spectra",
    CURVES := "Season curves",
    ACCURACY := "Model accuracy",
    COMPARISON := "Comparison",
    IMPORTANCE := "Importance",
    BANDS := "Selected bands",
    METHODS := "Methods",
)

# Of each group, the first column that has values is mapped.
_MAPPED = (headlines.COVER, headlines.HEIGHT, headlines.GREENNESS, headlines.PLANT_AREA)
_PAIRS = "A typical plot is on the left and the worst on the right: the one with the rarest flags, or else"
_MASKS = f"{_PAIRS} with the most unusual cover. Plots are turned level, and their brightness is stretched."
_CUTS = f"{_PAIRS} with the least soil in view. The line should run through the soil, beneath the crop."
_IMAGERY = {PixelPreview: (MASKS, _MASKS), PointPreview: (CUTS, _CUTS)}
_BAND_CAPTIONS = {
    "importance": "Importance by wavelength, over the mean spectrum in grey. Dots are the chosen bands.",
    "predicted": "Observed against predicted for each method. Scores are those of the validation rows.",
    "stability": "Stability. A band that is seldom chosen again has substitutes, or was chosen by chance.",
    "count": "Error against the number of bands.",
    "cameras": "Error with the bands of multispectral cameras, simulated from these spectra.",
}


def result_parts(result: Result) -> Parts:
    """Of a GeoPackage."""
    table, known = result.table, [entry["path"] for entry in result.run.get("inputs", [])]
    plan = FieldPlan.of(table) if has_outlines(table) else None
    for failure in result.run.get("season", {}).get("failures", []):
        yield FLAGGED, Text(without_folders(failure, known), "warning")
    if (flagged := table[FLAGS] != "").any():
        plots = f"{table['plot_id'][flagged].nunique():,} of {counted(table['plot_id'].nunique(), 'plot')}"
        dated = " on at least one date" * (table["date"].nunique() > 1)
        yield FLAGGED, Text(f"Flagged{dated}: {plots}. Their values stay in the maps and tables below.")
        yield FLAGGED, tables.flag_table(result)
        if plan and not flagged.all():
            yield FLAGGED, picture(flag_map(plan, table, flagged.to_numpy()), "Where the flagged plots lie.")
    else:
        yield FLAGGED, Text("No plot is flagged.")
    yield from _notes(FLAGGED, result.run.get("notes", []), known)

    yield from _maps(result, plan)
    for kind, (section, advice) in _IMAGERY.items() if plan else ():
        for sensor in flown(result, kind):
            figure, problems = plot_figure(result, sensor)
            yield from ((section, Text(without_folders(problem, known), "warning")) for problem in problems)
            if figure and (preview := find_sensor(sensor).preview):
                yield section, picture(figure, f"{preview.caption} {advice}", photograph=section == MASKS)
    if "band_mean" in result.layers:
        caption = "Spectra of the plots. Coloured lines are medians, and the shading holds the middle 80 %."
        yield SPECTRA, _drawn(figures.spectra, result, caption)
    if "curves" in result.layers or (usual_columns(table) and not unsupported(table["date"])):
        caption = "Each plot through the season. Between flights the curves are interpolated."
        yield CURVES, _drawn(figures.season_curves, result, caption)
    yield from ((METHODS, Text(paragraph)) for paragraph in extraction_methods(result))
    if known:
        yield METHODS, tables.file_table(result)


def _drawn(draw: Any, result: Result, caption: str) -> Block:
    try:
        return picture(draw(result), caption)
    except InputError as error:
        return Text(str(error))


def _notes(section: str, notes: list[str], known: list[str]) -> Parts:
    if notes:
        yield section, Table("Notes from the run", [], [without_folders(note, known) for note in notes])


def _maps(result: Result, plan: FieldPlan | None) -> Parts:
    table = result.table
    filled = [name for name in table.select_dtypes("floating") if table[name].notna().any()]
    predicted = [name for name in filled if name.removesuffix("_pred") in result.run.get("predictions", {})]
    usual = [next((name for name in group if name in filled), None) for group in _MAPPED]
    added = [
        next((name for name in filled if name.startswith(f"{prefix}_")), None)
        for prefix in result.run.get("sensors", {})
        if not any(name and name.startswith(f"{prefix}_") for name in usual)
    ]
    names = [name for name in dict.fromkeys([main_column(table), *predicted, *usual, *added]) if name]
    if names:
        yield MAPS, tables.value_table(result, names)
    if plan is None or len(table) == 1:
        return
    for name in names:
        title = title_of(name, result.columns)
        meaning = result.columns[name].description.rstrip(".") if name in result.columns else ""
        yield (
            MAPS,
            picture(
                value_map(plan, table, table[name], title),
                f"{title}, column {name}. {meaning}{'.' * bool(meaning)}",
            ),
        )
        low, high = (f"{name.removesuffix('_pred')}_{end}" for end in ("low", "high"))
        if name in predicted and {low, high} <= set(filled):
            figure = value_map(plan, table, table[high] - table[low], f"{title}: width of the 90 % interval")
            yield MAPS, picture(figure, f"Uncertainty of each prediction, as {high} minus {low}.")


def _validation_parts(summary: dict[str, Any]) -> Parts:
    caption = f"Held-out predictions of {summary['target']} against measurements, with the 1:1 line."
    yield ACCURACY, picture(models.held_out_figure(summary), caption)
    if summary["importance"]:
        caption = (
            f"Importance for {summary['target']}: the rise in held-out error when a feature, or a whole "
            "sensor, takes other rows' values. Features that can stand in for each other each seem to "
            "matter little."
        )
        yield IMPORTANCE, picture(models.importance_figure(summary), caption)


def model_parts(summary: dict[str, Any]) -> Parts:
    """Of a trained model."""
    yield ACCURACY, tables.score_table(summary)
    yield from _validation_parts(summary)
    yield from _notes(ACCURACY, summary["notes"], [])
    yield METHODS, Text(model_methods.training_methods(summary))


def comparison_parts(summary: dict[str, Any], with_validation: bool) -> Parts:
    """Of a comparison. Its main model's own figures are wanted unless the report has them already."""
    from uavlai.workflows.modelling.compare import Comparison

    sets = {"sensors": "each sensor and combination of sensors", "bands": "each choice of bands"}
    for kind in dict.fromkeys(row["kind"] for row in summary["scores"]):
        caption = f"Held-out scores for {summary['target']} of each model, on {sets[kind]}."
        yield COMPARISON, picture(models.scores_figure(summary, kind), caption)
    caption = (
        "Error under each kind of hold-out. To judge a new date or site, read the bar that holds those out."
    )
    yield COMPARISON, picture(models.hold_out_figure(summary), caption)
    for heading, frame in Comparison(summary).tables().items():
        if not heading.startswith("Importance"):
            yield (
                COMPARISON,
                Table(heading, [list(frame), *frame.fillna("-").astype(str).to_numpy().tolist()]),
            )
    yield from _notes(COMPARISON, summary["notes"], [])
    if with_validation:
        yield from _validation_parts(summary)
    yield METHODS, Text(model_methods.comparison_methods(summary))


def selection_parts(by_target: dict[str, Any]) -> Parts:
    """Of a band selection."""
    for methods in by_target.values():
        accuracy, *others = (Table(*section) for section in band_sections(methods))
        yield BANDS, accuracy
        yield from (
            (BANDS, picture(figure, _BAND_CAPTIONS[name])) for name, figure in band_figures(methods).items()
        )
        yield from ((BANDS, table) for table in others)
        yield from _notes(BANDS, next(iter(methods.values()))["study"]["notes"], [])
        yield METHODS, Text(model_methods.selection_methods(methods))
