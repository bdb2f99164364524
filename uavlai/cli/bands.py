import re
from pathlib import Path
from typing import Any

import click

from uavlai.cli.options import check_outputs, output_option, training_options
from uavlai.cli.printing import progress_bar

# A comma inside brackets belongs to a unit, as in "Biomass (dry, g)".
_BETWEEN_TARGETS = re.compile(r",(?![^(\[]*[)\]])")


@click.command("bands")
@click.option(
    "--target", required=True, multiple=True, metavar="COLUMN,...", help="The traits, such as lai,biomass."
)
@click.option(
    "--features",
    multiple=True,
    metavar="NM-NM,...",
    help="The wavelengths to use, such as 400-1000. Default: all.",
)
@training_options
@click.option(
    "--method",
    multiple=True,
    default=["all"],
    metavar="all|pls|vip|bolasso|ensemble|search|rfecv",
    help="all, the default, is pls, vip, bolasso and ensemble. May be repeated.",
)
@click.option(
    "--bands",
    "n_bands",
    type=int,
    default=10,
    show_default=True,
    help="The most bands that a selector keeps.",
)
@click.option(
    "--camera",
    "cameras",
    multiple=True,
    metavar="NAME|CENTRE:WIDTH,...",
    help="A camera to try, such as micasense-dual or 560:27,668:14,842:57. Default: all that are known.",
)
@click.option("--keep-outliers", is_flag=True, help="Skip the outlier screen.")
@output_option("Save the best selector's equation as a model (.uavlai).")
@click.option("--figures", metavar="DIR", help="Also draw the figures, as PNG files in this folder.")
def command(output: str | None, json_path: str | None, figures: str | None, **options: Any) -> None:
    """Find the few bands that predict a trait, and whether a multispectral camera would do."""
    from uavlai.outputs.figures.files import save_figure
    from uavlai.outputs.tables import write_json
    from uavlai.workflows.modelling.bands import bands
    from uavlai.workflows.modelling.model import MODEL_SUFFIXES

    overwrite, target = options.pop("overwrite"), options.pop("target")
    targets = [name.strip() for text in target for name in _BETWEEN_TARGETS.split(text) if name.strip()]
    stems = _stems(targets)
    models, pictures = [output] if output else [], {}
    if output and len(stems) > 1:
        models = [f"{Path(output).with_suffix('')}_{stem}{Path(output).suffix}" for stem in stems]
    if figures:
        from uavlai.outputs.figures.bands import FIGURES

        pictures = {(stem, name): Path(figures, f"{stem}_{name}.png") for stem in stems for name in FIGURES}
    outputs = [(path, ()) for path in (json_path, *pictures.values())]
    check_outputs(options, overwrite, *((path, MODEL_SUFFIXES) for path in models), *outputs)
    with progress_bar() as progress:
        result = bands(target=targets, **options, progress=progress)
    click.echo(repr(result))
    # All are made before any is saved, since a trait may have no equation.
    equations = [result.model(target=name) for name in result.targets] if output else []
    for path, model in zip(models, equations, strict=True):
        model.save(path, overwrite)
        click.echo(f"Wrote {path}: {model!r}")
    if json_path:
        write_json(result.summary, json_path)
        click.echo(f"Wrote {json_path}")
    if figures:
        for stem, trait in zip(stems, result.targets, strict=True):
            for name, figure in result.figures(trait).items():
                save_figure(figure, pictures[stem, name])
        click.echo(f"Wrote the figures in {figures}")


def _stems(targets: list[str]) -> list[str]:
    """A part of a file name for each target; numbered, if two would be alike."""
    stems = [re.sub(r"\W+", "_", name)[:40].strip("_") or "trait" for name in targets]
    if len({stem.casefold() for stem in stems}) == len(stems):
        return stems
    return [f"{number}_{stem}" for number, stem in enumerate(stems, 1)]
