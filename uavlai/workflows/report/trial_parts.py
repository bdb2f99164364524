"""What a trial's analysis adds to the report."""

from collections.abc import Iterator

import pandas as pd

from uavlai.outputs.report import trial as shown
from uavlai.outputs.report.blocks import MOST_VECTOR_SHAPES, Block, Text, View, picture
from uavlai.outputs.report.records import without_folders
from uavlai.results.result import Result
from uavlai.results.run import input_paths
from uavlai.results.trial import GENOTYPES, MEANS, SUMMARY, rows_of
from uavlai.workflows.report.sections import METHODS, OVERVIEW, TRIAL, Parts, note_parts
from uavlai.workflows.trial.result import Trial

_MOST_PRINTED_TRAITS = 8
_INTRODUCTION = (
    "A genotype's BLUP is the best guess of its value once the field's trend is removed, drawn towards the "
    "mean where the evidence is weak. Heritability, from 0 to 1, is the share of the differences between "
    "genotypes that would show again in another such trial on this site."
)
_TITLES = {
    "ranking": "Genotypes: {}",
    "means": "Treatments: {}",
    "curves": "Through the season: {1}",
    "trend": "What the position in the field adds: {0}",
    "heritability": "Heritability of the leading traits",
}


def trial_parts(trial: Result, number: int, main: list[str]) -> Parts:
    """`number` is the place of its plots in the page's data, and `main` are their main traits."""
    leading = shown.in_order(trial, main)
    known = input_paths(trial.run)
    yield from ((OVERVIEW, fact) for fact in shown.trial_facts(trial, leading))
    if GENOTYPES in trial.layers:
        yield TRIAL, Text(_INTRODUCTION)
    yield TRIAL, View("trial", number, list(_still(trial, leading)))
    yield from note_parts(TRIAL, trial.run["notes"], known)
    yield METHODS, Text(without_folders(trial.run["methods_text"]["trial"], known))


def _still(result: Result, leading: pd.DataFrame) -> Iterator[Block]:
    """The leading trait's figures, for print and for readers without scripts."""
    best, traits = leading.iloc[0], list(leading["trait"].unique()[:_MOST_PRINTED_TRAITS])
    trait, date = best["trait"], best["date"]
    summary = result.layers[SUMMARY][result.layers[SUMMARY]["trait"].isin(traits)]
    trial = Trial(result.table, result.layers | {SUMMARY: summary}, result.columns, result.run)
    values = trial.means if MEANS in trial.layers else trial.genotypes
    numbers = {
        "ranking": rows_of(trial.genotypes, trait, date),
        "means": rows_of(trial.means, trait, date),
        "curves": values[values["trait"] == trait],
        "trend": trial.table[trial.table["date"].isin([date])].filter(["plot_id", f"{trait}_trend"]),
        "heritability": summary,
    }
    kinds = trial.figure_kinds(trait)
    for kind in (kind for kind in _TITLES if kind in kinds):
        title = _TITLES[kind].format(shown.subject(trial, best, unit=True), trial.columns[trait].label)
        figure = trial.figure(kind, trait, None if pd.isna(date) else date)
        yield picture(figure, title, "", numbers[kind], len(result.table) <= MOST_VECTOR_SHAPES, phone=False)
    yield shown.summary_table(result, traits)
    if "ranking" in kinds:
        yield shown.ranking_table(trial, best)
