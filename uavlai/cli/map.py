import logging
import sys
from logging.handlers import BufferingHandler
from typing import Any

import click

from uavlai.cli.options import check_outputs, extraction_options, output_option, overwrite_option
from uavlai.cli.printing import progress_bar
from uavlai.columns import FLAGS
from uavlai.results.headlines import SUMMARY

_FOR_PLOTS = {"plots", "id", "buffer"}


@click.command("map")
@extraction_options
@click.option(
    "--boundary", metavar="FILE", help="Polygons around the ground to map. Default: all that was flown."
)
@click.option(
    "--cell", metavar="METRES", type=float, default=1.0, show_default=True, help="The side of a cell."
)
@click.option("--model", metavar="FILE.uavlai", help="Also map what this model predicts, with its interval.")
@click.option(
    "--window", metavar="METRES", type=float, help="The side of the model's windows. Default: as in training."
)
@output_option("A GeoTIFF.", "map.tif", "FILE.tif")
@click.option(
    "--figure", metavar="FILE", help="Also draw the prediction or main feature: .png, .svg or .pdf."
)
@overwrite_option
def command(figure: str | None, **options: Any) -> None:
    """Map cover, height, indices or predicted LAI over a field, with no plots."""
    from uavlai.outputs.figures.files import FIGURE_SUFFIXES, save_figure
    from uavlai.workflows.map.run import map as field_map

    check_outputs(options, options["overwrite"], (figure, FIGURE_SUFFIXES))
    log, logged = logging.getLogger("uavlai"), BufferingHandler(sys.maxsize)
    log.addHandler(logged)
    try:
        with progress_bar() as progress:
            field = field_map(**options, progress=progress)
    finally:
        log.removeHandler(logged)
    if figure:
        from uavlai.workflows import figures

        save_figure(figures.field_map(field), figure)
    flags = field[FLAGS].to_series().dropna().astype(int)
    cells = f"{len(flags):,} cells of {options['cell']:g} m"
    click.echo(f"Wrote {options['output']}: {cells}, {len(field)} bands")
    for name in (str(name) for name in field if name in SUMMARY or str(name).endswith("_pred")):
        low, middle, high = field[name].to_series().quantile([0.05, 0.5, 0.95])
        spread = f"90 % from {low:.2f} to {high:.2f} {field[name].attrs['units']}"
        click.echo(f"  {name:<12} median {middle:5.2f}, {spread}".rstrip())
    printed = {record.getMessage() for record in logged.buffer}
    for note in (note for note in field.attrs["notes"].splitlines() if note not in printed):
        click.echo(f"Note: {note}", err=True)
    meanings = field[FLAGS].attrs
    for flag, mask in zip(meanings["flag_meanings"].split(), meanings["flag_masks"], strict=True):
        click.echo(f"Flag {flag} ({mask} in {FLAGS}) on {(flags & mask > 0).sum():,} cells.", err=True)


command.params = [option for option in command.params if option.name not in _FOR_PLOTS]
