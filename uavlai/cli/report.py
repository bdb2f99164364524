from typing import Any

import click

from uavlai.cli.options import output_option, overwrite_option
from uavlai.cli.printing import progress_bar


@click.command("report")
@click.argument("results", metavar="RESULT...", nargs=-1, required=True)
@output_option("The page.", "report.html")
@click.option("--title", help="The page's heading.")
@click.option(
    "--plots",
    metavar="NAME,...",
    multiple=True,
    help="Plots that keep their pictures when a large trial's have to be thinned.",
)
@overwrite_option
def command(results: tuple[str, ...], output: str, **options: Any) -> None:
    """Show results on one HTML page that works offline.

    Each RESULT is a GeoPackage from extract, season, predict or trial, a GeoTIFF from map, a model file, or
    the JSON of train, compare or bands.
    """
    from uavlai.workflows.report.run import report

    with progress_bar() as progress:
        page = report(*results, output=output, progress=progress, **options)
    click.echo(f"Wrote {output}: {repr(page).lower()}")
