"""The options that train, compare and bands share."""

from collections.abc import Sequence
from typing import Any

import click

from uavlai.cli.output_options import overwrite_option, together

features_option = click.option(
    "--features",
    metavar="PATTERN,...",
    multiple=True,
    help="Predictors: names, wildcards ('lidar_*'), 'bands' or wavelengths (400-900). "
    "Default: every sensor's features and the bands.",
)
model_option = click.option(
    "--model",
    default="auto",
    show_default=True,
    type=click.Choice(["auto", "svr", "rfr", "hgbr", "plsr", "gpr", "ridge", "fusion"], case_sensitive=False),
    help="auto blends Gaussian processes, ridge and trees. fusion is the potato study's best model.",
)
until_option = click.option("--until", metavar="YYYY-MM-DD", help="Use only the flights up to this date.")
id_option = click.option("--id", metavar="COLUMN", help="The column that names the plots.")
tolerance_option = click.option(
    "--tolerance",
    "tolerance_days",
    type=float,
    metavar="DAYS",
    help="How far a measurement may be from its flight.  [default: 3]",
)
training_options = together(
    click.argument("table"),
    click.option("--target", required=True, metavar="COLUMN", help="The trait to predict, such as lai."),
    click.option("--truth", metavar="FILE", help="Ground measurements by plot and date, if not in TABLE."),
    click.option(
        "--group",
        metavar="COLUMN",
        help="Hold out whole values of this, such as date or year. Default: plots, or genotypes.",
    ),
    features_option,
    id_option,
    tolerance_option,
    click.option(
        "--preset",
        type=click.Choice(["default", "published"], case_sensitive=False),
        help="published: validate as the paper did.",
    ),
    click.option(
        "--seed", type=click.IntRange(0, 2**31), default=0, metavar="N", help="For folds and trees."
    ),
    click.option("--json", "json_path", metavar="FILE", help="Also write the results as JSON."),
    overwrite_option,
)


def check_outputs(options: dict[str, Any], overwrite: bool, *outputs: tuple[Any, Sequence[str]]) -> None:
    """Refuse, before any work, each (path or None, allowed endings) that could not be written."""
    from uavlai.files import check_output

    paths = [
        check_output(path, overwrite=overwrite, inputs=[options["table"], options["truth"]], suffixes=endings)
        for path, endings in outputs
        if path
    ]
    if len({path.resolve() for path in paths}) < len(paths):
        raise click.UsageError("Two outputs have the same name. Give each its own.")
