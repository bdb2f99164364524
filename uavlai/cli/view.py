from typing import Any

import click

from uavlai.cli.options import check_outputs, extraction_options, output_option, overwrite_option
from uavlai.sensors import cube, rgb

_NOT_FOR_POINTS = {"rgb", "raster", "cube", "sensors", *rgb.SETTINGS, *cube.SETTINGS}


@click.command("view")
@click.argument("result", required=False)
@click.option("--plot", metavar="ID", help="The plot to show.")
@extraction_options
@output_option("Instead of a window: a picture (.png) or points (.ply).")
@overwrite_option
def command(
    result: str | None, plots: str | None, output: str | None, overwrite: bool, **options: Any
) -> None:
    """Show one plot's ground and plant points on the terrain, in 3D.

    RESULT is a GeoPackage from extract, season or predict, which knows its files and settings. Without one,
    give --plots and --las (or --dsm). The window and the picture need Open3D; a .ply does not.
    """
    source = result or plots
    if not source or (result and plots):
        raise click.UsageError("Give either a GeoPackage from extract or season, or --plots with --las.")

    from uavlai.outputs.view.window import KEYS, load_open3d
    from uavlai.workflows.view import VIEW_SUFFIXES, view

    check_outputs({}, overwrite, (output, VIEW_SUFFIXES))
    if not (output and output.lower().endswith(".ply")):
        load_open3d(window=not output)
    plot = view(source, **options)
    if output:
        plot.save(output, overwrite)
        click.echo(f"Wrote {output}: {plot!r}")
    else:
        click.echo(f"{plot!r}\n{KEYS}")
        plot.show()


command.params = [option for option in command.params if option.name not in _NOT_FOR_POINTS]
