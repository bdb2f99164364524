from pathlib import Path
from typing import Any

import click

from uavlai.cli.options import check_outputs, model_options, output_option, training_options
from uavlai.cli.printing import progress_bar


@click.command("compare")
@model_options
@training_options
@click.option(
    "--hold-out", metavar="COLUMN", multiple=True, help="Also test by this column. May be repeated."
)
@output_option("Also write every score as .csv or .parquet.")
@click.option("--figures", metavar="DIR", help="Also draw the results, as PNG files in this folder.")
def command(
    output: str | None, json_path: str | None, figures: str | None, overwrite: bool, **options: Any
) -> None:
    """Compare sensors, models, band choices and kinds of hold-out."""
    from uavlai.outputs.figures.files import save_figure
    from uavlai.outputs.tables import TABLE_SUFFIXES, write_json, write_table
    from uavlai.workflows.modelling.compare import FIGURES, compare

    pictures = {name: Path(figures, f"{name}.png") for name in FIGURES} if figures else {}
    others = [(path, ()) for path in (json_path, *pictures.values())]
    check_outputs(options, overwrite, (output, TABLE_SUFFIXES), *others)
    with progress_bar() as progress:
        comparison = compare(**options, progress=progress)
    click.echo(repr(comparison))
    if output:
        write_table(comparison.scores, output)
    if json_path:
        write_json(comparison.summary, json_path)
    if figures:
        for name, figure in comparison.figures().items():
            save_figure(figure, pictures[name])
