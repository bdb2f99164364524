from typing import Any

import click

from uavlai.cli.options import check_outputs, model_options, output_option, training_options
from uavlai.cli.printing import progress_bar


@click.command("train")
@model_options
@training_options
@click.option("--limits", nargs=2, type=float, metavar="LOW HIGH", help="The trait's possible range.")
@output_option("The model file.", "model.uavlai")
@click.option("--figure", metavar="FILE", help="Also draw the held-out predictions (.png, .pdf or .svg).")
def command(output: str, json_path: str | None, figure: str | None, overwrite: bool, **options: Any) -> None:
    """Train a model of LAI or another trait, and score it on held-out plots."""
    from uavlai.outputs.figures.files import FIGURE_SUFFIXES, save_figure
    from uavlai.outputs.tables import write_json
    from uavlai.workflows.modelling.model import MODEL_SUFFIXES
    from uavlai.workflows.modelling.train import train

    check_outputs(options, overwrite, (output, MODEL_SUFFIXES), (json_path, ()), (figure, FIGURE_SUFFIXES))
    with progress_bar() as progress:
        model = train(**options, progress=progress)
    model.save(output, overwrite)
    if json_path:
        write_json(model.summary, json_path)
    if figure:
        save_figure(model.figure(), figure)
    click.echo(f"Wrote {output}: {model!r}")
    click.echo("\n  ".join(model.score_lines()))
    features = model.importance.query("kind == 'feature' and rmse_increase > 0")["name"]
    names = [entry["name"] for entry in model.summary["forest_importance"]] or list(features)
    if len(model.predictors) > 1 and names:
        click.echo(f"Most important: {', '.join(names[:5])}")
