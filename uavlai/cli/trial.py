from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from uavlai.cli.options import check_outputs, output_option, overwrite_option
from uavlai.cli.printing import progress_bar

if TYPE_CHECKING:
    import pandas as pd

    from uavlai.workflows.trial.result import Trial

_MOST_LINES, _MOST_DRAWN, _BEST = 20, 6, 3


@click.command("trial")
@click.argument("table")
@click.option("--genotype", metavar="COLUMN", help="The column that names the genotypes.")
@click.option(
    "--traits",
    metavar="PATTERN,...",
    multiple=True,
    help="Names or wildcards ('rgb_*'). Default: every trait on every date, season traits and predictions.",
)
@click.option("--truth", metavar="FILE", help="More traits by plot, such as yield, or the field book.")
@click.option("--row", metavar="COLUMN", help="The plots' rows. Default: from the grid or the polygons.")
@click.option("--column", metavar="COLUMN", help="The plots' columns.")
@click.option("--replicate", metavar="COLUMN", help="Complete replicates, taken as fixed.")
@click.option("--block", metavar="COLUMN", help="Blocks within replicates, taken as random.")
@click.option("--treatment", metavar="COLUMN,...", multiple=True, help="Factors to compare and test.")
@click.option(
    "--whole-plot",
    metavar="COLUMN,...",
    multiple=True,
    help="In a split plot, the factors on whole plots, or none. Default: found from the layout.",
)
@click.option("--no-spatial", is_flag=True, help="Ignore the positions: fit no trend, rows or columns.")
@output_option(".gpkg, .xlsx, .csv or .parquet.", "trial.gpkg")
@click.option("--json", "json_path", metavar="FILE", help="Also write heritabilities and tests as JSON.")
@click.option("--figures", metavar="DIR", help="Also draw the leading traits, as PNG files in this folder.")
@overwrite_option
def command(
    output: str, json_path: str | None, figures: str | None, no_spatial: bool, overwrite: bool, **options: Any
) -> None:
    """Rank genotypes, or compare treatments, corrected for trends in the field.

    TABLE is a result of extract, season or predict, or any table with a row per plot.
    """
    from uavlai.outputs.figures.files import save_figure
    from uavlai.outputs.tables import write_json
    from uavlai.workflows.features import RESULT_SUFFIXES
    from uavlai.workflows.trial.run import trial

    outputs = [(output, RESULT_SUFFIXES), (json_path, ())]
    check_outputs(options, overwrite, *outputs)
    with progress_bar() as progress:
        result = trial(**options, spatial=not no_spatial, progress=progress)
    pictures = _pictures(result, Path(figures)) if figures else {}
    sides = result.side_files(output)
    check_outputs(options, overwrite, *outputs, *((path, ()) for path in (*sides, *pictures)))
    result.save(output, overwrite)
    if json_path:
        write_json(result.summary, json_path)
    for path, subject in pictures.items():
        save_figure(result.figure(*subject), path)
    click.echo(f"Wrote {', '.join(map(str, [output, *sides]))}: {result!r}")
    _print_traits(result)
    _print_remarks(result)


def _pictures(result: Trial, folder: Path) -> dict[Path, tuple[str, str]]:
    """Each figure's file, with its kind and trait."""
    from uavlai.results.trial import leading_traits

    pictures: dict[Path, tuple[str, str]] = {}
    for trait in leading_traits(result)["trait"].unique()[:_MOST_DRAWN]:
        for kind in result.figure_kinds(trait):
            name = kind if kind == "heritability" else kind + "-" + re.sub(r"\W", "_", trait.lower())[:80]
            pictures.setdefault(folder / f"{name}.png", (kind, trait))
    return pictures


def _titles(traits: pd.DataFrame) -> pd.Series:
    return (traits["trait"] + " " + traits["date"].dt.strftime("%Y-%m-%d").fillna("")).str.strip()


def _print_traits(result: Trial) -> None:
    """A line for each leading trait and date: its heritability and highest genotypes, and its tests."""
    from uavlai.results.trial import leading_traits, rows_of

    leading = leading_traits(result)
    shown = leading[:_MOST_LINES].sort_index()
    width = _titles(shown).str.len().max()
    for title, trait in zip(_titles(shown), shown.itertuples(), strict=True):
        parts = []
        if len(own := rows_of(result.genotypes, trait.trait, trait.date)):
            best = ", ".join(own.sort_values("rank")["genotype"][:_BEST])
            chance = f", which could be chance (p = {trait.genetic_p:.2f})" * (not trait.ranked)
            parts.append(f"heritability {trait.heritability:.2f}{chance}")
            parts.append(f"highest {best}" if trait.ranked else "no genetic signal, not ranked")
        for test in rows_of(result.tests, trait.trait, trait.date).itertuples():
            verdict = "p < 0.001" if test.p < 0.001 else f"p = {test.p:.3f}" if test.p >= 0 else "not tested"
            parts.append(f"{test.term} {verdict}")
        click.echo(f"  {title:<{width}}  {'; '.join(parts)}")
    if more := len(leading) - len(shown):
        click.echo(f"  and {more:,} more traits and dates")


def _print_remarks(result: Trial) -> None:
    from uavlai.readers.tables.names import listed
    from uavlai.trials.analysis import TRIAL_FLAGS
    from uavlai.workflows.features import Features

    traits, meanings = result.traits, result.run["flags"]
    for note in result.run["notes"]:
        click.echo(f"Note: {note}", err=True)
    for message, titles in _titles(traits).groupby(traits["message"], sort=False):
        if message:
            click.echo(f"Warning: {listed(titles, 4)}: {message}", err=True)
    for flag, count in result.flag_counts().items():
        click.echo(f"Flag {flag} on {count} of {len(traits)} traits and dates. {meanings[flag]}", err=True)
    # These come from the plots, so the lines above do not show them.
    carried = {flag for table in (result.genotypes, result.means) for flag in Features(table).flag_counts()}
    if names := sorted(carried - set(TRIAL_FLAGS)):
        click.echo(f"Warning: some values rest on plots flagged {listed(names)}. See qc_flags.", err=True)
