import os
import re
import shlex
from collections.abc import Sequence

import click

from uavlai.cli.printing import progress_bar

_TITLE = "Demo: all data and accuracy figures are simulated"
_DESIGN = shlex.split("--genotype cultivar --treatment nitrogen --replicate block --traits lai_pred")


@click.command("demo")
@click.argument("folder", metavar="[DIR]", required=False)
@click.option(
    "--route",
    type=click.Choice(["breeding", "field", "lai"], case_sensitive=False),
    help="Only write the files for this worked route of the manual, by default to uavlai-ROUTE.",
)
@click.option("--overwrite", is_flag=True, help="Replace an earlier demo in this folder.")
@click.pass_context
def command(context: click.Context, folder: str | None, route: str | None, overwrite: bool) -> None:
    """Go from simulated flights to an LAI map, a report and treatment effects.

    Five flights over 32 plots (about 260 MB) are written to DIR, by default uavlai-demo. Each later step
    is an ordinary command, printed so that you can repeat it.
    """
    from uavlai.cli import predict, report, season, train, trial
    from uavlai.workflows.demo import FLIGHTS, RESULTS, TRUTH, demo

    folder = f"uavlai-{route or 'demo'}" if folder is None else folder
    if route:
        with progress_bar() as progress:
            file = demo(folder, route=route, overwrite=overwrite, progress=progress)
        click.echo(f"Wrote {file}, and simulated files in {file.parent / FLIGHTS}")
        return

    click.secho("# Simulate five flights over 32 potato plots: RGB, hyperspectral and LiDAR", dim=True)
    with progress_bar() as progress:
        file = demo(folder, overwrite=overwrite, progress=progress)
    # A name that starts with a dash would be read as an option.
    start = os.curdir + os.sep if str(file).startswith("-") else ""
    plan, truth, features, model, predictions, page, effects, figures = (
        f"{start}{file.parent / name}" for name in (file.name, TRUTH, *RESULTS)
    )
    click.echo(f"Wrote {plan} and the files that it lists")

    drawn = ["--figures", figures]
    for purpose, step, words in (
        ("Measure every plot in every flight", season, [plan, "-o", features]),
        ("Learn LAI from the readings", train, [features, "--truth", truth, "--target", "lai", "-o", model]),
        ("Map LAI", predict, [model, features, "-o", predictions]),
        ("Compare cultivars and nitrogen", trial, [predictions, *_DESIGN, *drawn, "-o", effects]),
        ("Put it all on one page", report, [predictions, model, effects, "--title", _TITLE, "-o", page]),
    ):
        # The folder was checked above, so the option only lets the printed line run a second time.
        words = words if step is season else [*words, "--overwrite"]
        click.secho(f"\n# {purpose}", dim=True)
        click.secho(_typed(["uavlai", step.command.name, *words]), bold=True)
        with step.command.make_context(step.command.name, words, context.parent) as inner:
            step.command.invoke(inner)

    click.echo(f"\nOpen {page} in a browser, {predictions} in QGIS, and the pictures in {figures}.")
    click.echo("This accuracy is on simulated data. Expect larger errors on a real crop.")


def _typed(words: Sequence[str]) -> str:
    """The line to type in this system's shell."""
    if os.name == "nt":
        return " ".join(word if re.fullmatch(r"[\w.:\\/-]+", word) else f'"{word}"' for word in words)
    return shlex.join(words)
