"""What a measured or predicted result adds to the report."""

from collections.abc import Iterator

import pandas as pd

from uavlai.columns import KEYS
from uavlai.errors import InputError
from uavlai.outputs.figures.maps import FieldPlan, flag_map, value_map
from uavlai.outputs.figures.masks import masks_figure
from uavlai.outputs.figures.season import curves_figure, drawn_plots
from uavlai.outputs.figures.sections import sections_figure
from uavlai.outputs.report import overview, tables
from uavlai.outputs.report.blocks import MOST_VECTOR_SHAPES, Block, Fact, Text, View, picture
from uavlai.outputs.report.field import Field, Trait
from uavlai.outputs.report.methods import extraction_methods
from uavlai.outputs.report.records import without_folders
from uavlai.results.result import days_of
from uavlai.results.run import input_paths
from uavlai.sensors.previews import PixelPreview
from uavlai.sensors.registry import find_sensor
from uavlai.workflows import figures
from uavlai.workflows.report.gallery import Gallery
from uavlai.workflows.report.sections import METHODS, OVERVIEW, PLOTS, QUALITY, SPECTRA, Parts, note_parts

# The most rows in the printed tables of plots. The first trait's table is always printed whole.
_MOST_PRINTED_ROWS = 600
_PAIRS = "Each flight has a typical plot, and beside it a flagged one or, failing that, the"
_MASKS = f"{_PAIRS} least typical. Plots are turned level, and their brightness is stretched."
_CUTS = f"{_PAIRS} densest. The line should run through the soil, beneath the crop."


def field_parts(
    field: Field, number: int, plan: FieldPlan | None, curves: pd.DataFrame | None, gallery: Gallery
) -> Parts:
    """`number` is the field's place in the page's data."""
    result = field.result
    known = input_paths(result.run)
    for failure in result.run.get("season", {}).get("failures", []):
        text = without_folders(failure, known)
        yield OVERVIEW, Fact(overview.WRONG, text, warning=True)
        yield QUALITY, Text(text, "warning")
    yield from ((OVERVIEW, fact) for fact in (*overview.field_facts(field), *overview.caveat_facts(field)))
    if gallery.problems:
        yield OVERVIEW, Fact(overview.WRONG, "Some imagery was missing or had changed: see Quality.")

    if field.traits:
        yield PLOTS, View("explorer", number, list(_still(field, plan, curves, gallery)))
        yield PLOTS, tables.spread_table(field)
    yield from ((QUALITY, block) for block in _quality(field, plan))
    yield from ((QUALITY, Text(without_folders(problem, known), "warning")) for problem in gallery.problems)
    yield from note_parts(QUALITY, result.run.get("notes", []), known)
    yield from ((SPECTRA, block) for block in _spectra(field))
    yield from ((METHODS, Text(without_folders(text, known))) for text in extraction_methods(result))
    if known:
        yield METHODS, tables.file_table(result)


def _still(
    field: Field, plan: FieldPlan | None, curves: pd.DataFrame | None, gallery: Gallery
) -> Iterator[Block]:
    """What stands in for the explorer in print and without scripts."""
    if plan and len(field.plots) > 1:
        yield from (_map(field, plan, own) for trait in field.main for own in (trait, trait.width) if own)
    if curves is not None:
        numbers = curves[curves["plot_id"].isin(drawn_plots(curves))]
        numbers = numbers.round(dict.fromkeys(curves.columns.drop(KEYS), 4))
        figure = curves_figure(field.result.table, curves, field.result.columns)
        caption = "Between flights the curves are interpolated."
        vector = len(field.result.table) <= MOST_VECTOR_SHAPES
        yield picture(figure, "Growth curves", caption, numbers, vector, phone=False)
    for sensor, drawings in gallery.stills.items():
        preview = find_sensor(sensor).preview
        if drawings and isinstance(preview, PixelPreview):
            yield picture(masks_figure(drawings), "Plant masks", f"{preview.caption} {_MASKS}", vector=False)
        elif drawings and preview:
            figure = sections_figure(drawings)
            yield picture(figure, "Cross-sections", f"{preview.caption} {_CUTS}", vector=False)
    for trait in field.main[: max(_MOST_PRINTED_ROWS // len(field.plots), 1)]:
        yield tables.plot_table(field, trait)


def _map(field: Field, plan: FieldPlan, trait: Trait) -> Block:
    days = pd.to_datetime(field.days_for(trait))
    rows = pd.MultiIndex.from_product([days, field.plots], names=KEYS[::-1]).to_frame(index=False)
    flagged = field.doubtful(trait)
    rows["flagged"] = [key in flagged for key in zip(rows["plot_id"], days_of(rows), strict=True)]
    figure = value_map(plan, rows, pd.Series(trait.values.ravel()), "", trait.column.unit)
    words = [trait.column.description.rstrip("."), "Each date has its own colour scale" * (len(days) > 1)]
    words.append("▲ marks a flagged plot" * bool(flagged))
    caption = " ".join([*(f"{text}." for text in words if text), *overview.caveats(field, trait).values()])
    return picture(figure, trait.column.title, caption, field.wide(trait), len(rows) <= MOST_VECTOR_SHAPES)


def _quality(field: Field, plan: FieldPlan | None) -> Iterator[Block]:
    table, findings = field.result.table, field.flags["finding"]
    if len(doubts := field.flags[~findings]):
        yield Text("A flag asks for a second look. Flagged values stay in the maps and tables, marked ▲.")
        yield (listed := tables.flag_table(field, doubts, "Flagged plots"))
        flagged = table.index.isin(doubts.index)
        if plan and not flagged.all():
            some = days_of(table).isin(doubts["day"]).to_numpy()
            figure = flag_map(plan, table[some], flagged[some])
            shown = picture(figure, "Where the flagged plots lie", "", None, some.sum() <= MOST_VECTOR_SHAPES)
            yield View("", 0, [shown._replace(numbers=listed.numbers)])
    else:
        yield Text("No plot is flagged as doubtful.")
    if findings.any():
        yield tables.flag_table(field, field.flags[findings], "Where a sensor found no plants")


def _spectra(field: Field) -> Iterator[Block]:
    if (bands := field.result.layers.get("band_mean")) is None:
        return
    try:
        figure = figures.spectra(field.result)
    except InputError:  # Bare soil has no plant spectra.
        return
    numbers = bands.drop(columns=KEYS).astype(float).groupby(days_of(bands)).quantile([0.1, 0.5, 0.9]).T
    numbers.columns = [f"{day} percentile {100 * share:.0f}".strip() for day, share in numbers.columns]
    caption = "Coloured lines are medians, and the shading holds the middle 80 % of the plots."
    yield picture(figure, "Reflectance of the plants", caption, numbers.reset_index(names="wavelength_nm"))
