from typing import Any

import click

from uavlai.cli.options import features_option, id_option, output_option, overwrite_option


@click.command("sample")
@click.argument("table")
@click.option(
    "-n", "--count", "n", type=click.IntRange(1), required=True, metavar="N", help="How many plots."
)
@features_option
@click.option("--date", metavar="YYYY-MM-DD", help="Judge by this flight alone. Default: all of them.")
@click.option("--measured", metavar="FILE", help="A table of the plots that are already measured.")
@click.option("--model", metavar="FILE", help="Pick the readings that best recalibrate this model.")
@id_option
@output_option("Also write the list as .gpkg, .csv or .parquet.")
@overwrite_option
def command(output: str | None, overwrite: bool, **options: Any) -> None:
    """Pick the plots most worth measuring on the ground, best first."""
    from uavlai.workflows.features import Features, check_result_output
    from uavlai.workflows.fieldwork.sample import sample

    if output:
        check_result_output(output, overwrite, [options["table"], options["measured"], options["model"]])
    picked = Features(sample(**options))
    if output:
        picked.save(output, overwrite)
    click.echo(picked.flat().iloc[:, :8].to_string(index=False, float_format="{:.3g}".format))
