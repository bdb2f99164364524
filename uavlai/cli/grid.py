"""`uavlai grid`."""

from pathlib import Path
from typing import Any

import click

from uavlai.cli.options import output_option


@click.command("grid", short_help="Draw plot polygons from a trial's corners and its field book.")
@click.option(
    "--corners", metavar='FILE|"X,Y X,Y X,Y X,Y"', help="The trial's four outer corners, in any order."
)
@click.option("--origin", metavar="X,Y", help="Instead of corners: the trial's outer corner at --start.")
@click.option("--angle", type=float, help="Compass direction of the map's top, in degrees. Default: north.")
@click.option("--crs", help="CRS of the coordinates. Default: lon/lat if they fit it, else the mosaic's.")
@click.option("--rows", "--columns", type=int, help="Plots from left to right.")
@click.option("--ranges", type=int, help="Plots from bottom to top.")
@click.option(
    "--plot-size", metavar="W,L", help="A plot's size in metres: left to right, then bottom to top."
)
@click.option("--alleys", metavar="W,L", help="Gaps in metres: between rows, then between ranges.")
@click.option(
    "--start",
    type=click.Choice(["bottom-left", "bottom-right", "top-left", "top-right"]),
    default="bottom-left",
    show_default=True,
    help="The corner where counting starts.",
)
@click.option(
    "--direction", type=click.Choice(["horizontal", "vertical"]), help="How numbers run. Default: horizontal."
)
@click.option("--serpentine", is_flag=True, help="Turn back at the end of each line.")
@click.option("--first", type=click.IntRange(0, 10**12), metavar="N", help="The first plot's number.")
@click.option("--hundreds", is_flag=True, help="Number the lines 101, 102, ...; 201, 202, ...")
@click.option("--map", "field_map", metavar="FILE", help="A sheet of plot IDs, laid out as in the field.")
@click.option("--book", metavar="FILE", help="A table with one row per plot, whose columns the plots get.")
@click.option("--id", metavar="COLUMN", help="The book's column of plot IDs.")
@click.option("--rgb", metavar="FILE", help="A mosaic to draw the preview on.")
@output_option(".gpkg or .geojson.", "plots.gpkg")
@click.option("--preview", metavar="FILE", help="The numbered picture. Default: the output's name with .png.")
@click.option("--overwrite", is_flag=True, help="Replace an existing output and preview.")
def command(output: str, preview: str | None, **options: Any) -> None:
    """Draw plot polygons, and a numbered preview to check them by.

    Left, right, top and bottom are as on your field map, with north at the top unless --angle says otherwise.

    \b
      uavlai grid --corners corners.gpkg --map map.csv --book book.xlsx --alleys 0.1,1 --rgb mosaic.tif
      uavlai grid --origin 296638,4888016 --crs EPSG:32616 --angle 2.2 --rows 14 --ranges 10 \\
                  --plot-size 0.8,6 --alleys 0.1,0 --serpentine
    """
    from uavlai.workflows.fieldwork.grid import grid

    picture = preview or Path(output).parent / f"{Path(output).stem}.png"
    plots = grid(output, preview=picture, **options)
    click.echo(f"Wrote {output}: {len(plots):,} plots. Check their numbers in {picture}.")
