from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING, Any

import click

from uavlai.cli.options import output_option
from uavlai.cli.printing import print_summary, progress_bar
from uavlai.errors import UavlaiError

if TYPE_CHECKING:
    from uavlai.workflows.season.result import Season

TEMPLATE = """\
# A season for `uavlai season`. Paths and patterns start from this file's folder. Write them with /.
version = 1
plots = "plots.gpkg"
# sown = 2025-05-01                # for timing in days after sowing
# dtm = "bare_soil/dsm.tif"        # terrain from a bare-soil flight, for heights
# truth = "ground.csv"             # ground measurements by plot and date, stored for `uavlai train`
# align = false                    # do not move the plots by each flight's shift against the first

[settings]                         # those of `uavlai extract`, for all flights
# id = "Plot"
# buffer = -0.1                    # metres; negative shrinks the plots
# examples = "examples.gpkg"  # polygons with a class, which teach this flight's mask
# camera = "micasense-rededge-mx"  # a multispectral camera, for its exact wavelengths
# index = ["MCARI", "mine=N/G"]    # further indices, by name or formula
# texture = true                   # or its ground distance in metres

[traits]                           # growth curves and season traits, from three flights on
# models = ["lai.uavlai"]          # from `uavlai train`; this one adds the column lai_pred
# columns = ["rgb_cover", "lai_pred"]
# temperature = "weather.csv"      # date, tmin and tmax (Celsius), for timing in degree days
# base_temperature = 5             # Celsius
# radiation = "weather.csv"        # date and radiation (MJ/m2), for intercepted radiation
# biomass = "biomass_pred"         # for radiation use efficiency

[[flights]]
date = 2025-06-02
rgb = "2025-06-02/rgb.tif"
# dsm = "2025-06-02/dsm.tif"

[[flights]]
date = 2025-06-16
rgb = "2025-06-16/rgb.tif"
# cube = "2025-06-16/lines/*.hdr"  # a path, a pattern, or a list of them
# raster.heat = "2025-06-16/thermal.tif"  # any one-band map; this one adds heat_mean and others
# las = ["2025-06-16/north.laz", "2025-06-16/south.laz"]
"""


def _print_template(context: click.Context, option: click.Parameter, wanted: bool) -> None:
    if wanted:
        click.echo(TEMPLATE, nl=False)
        context.exit()


@click.command("season")
@click.argument("file", metavar="SEASON.toml")
@output_option(".gpkg, .csv, .xlsx or .parquet.", "season.gpkg")
@click.option(
    "--align/--no-align",
    default=None,
    help="Move the plots by each flight's shift against the first, where it is sure. Default: on.",
)
@click.option("--figure", metavar="FILE", help="Also draw the growth curves: .png, .svg or .pdf.")
@click.option("--traits", metavar="FILE", help="Also write the season traits: .csv, .xlsx or .parquet.")
@click.option(
    "--wide",
    metavar="FILE",
    help="Also write a row per plot, with its traits and each feature on each date: .csv, .xlsx or .parquet.",
)
@click.option(
    "--save-layers", metavar="FOLDER", help="Also save masks, height models and classified points, by date."
)
@click.option("--scheduler", metavar="ADDRESS", help="Measure on this Dask cluster, which shares the files.")
@click.option("--workers", metavar="N", type=click.IntRange(1), help="Threads. Default: the cores, up to 8.")
@click.option(
    "--overwrite",
    is_flag=True,
    help="Replace files that this season did not write, and give up stored values that cannot be made again.",
)
@click.option(
    "--template",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_template,
    help="Print a season file to start from.",
)
def command(file: str, output: str, **options: Any) -> None:
    """Measure all flights of a season, and draw traits from their growth curves.

    Run it again after any change: only what changed is measured, and layers that you added are kept.
    """
    from uavlai.workflows.season.run import IncompleteSeason, season

    with progress_bar() as progress, warnings.catch_warnings(action="ignore", category=IncompleteSeason):
        result = season(file, output, progress=progress, **options)
    print_summary(result, output)
    _print_flights(result)
    if "traits" in result.layers and output.lower().endswith(".gpkg"):
        followed = ", ".join(result.layers["curves"].columns[2:])
        click.echo(f"Season traits of {followed} are in the layer traits.")
    elif "traits" in result.layers and not (options["traits"] or options["wide"]):
        click.echo("Note: Season traits are saved only in a .gpkg, or with --traits or --wide.", err=True)
    for name in ("figure", "traits", "wide", "save_layers"):
        if options[name] and name in ("figure", "traits") and "traits" not in result.layers:
            click.echo(f"Note: {options[name]} was not written, as there are no growth curves.", err=True)
        elif options[name]:
            click.echo(f"Wrote {options[name]}")
    if result.failures:
        raise UavlaiError(
            "\n".join([f"Part of the season failed. The rest is in {output}.", *result.failures])
        )


def _print_flights(result: Season) -> None:
    click.echo(f"  {'Date':<11} {'Sensor':<7} {'Status':<10} Shift east, north")
    for row in result.flights.itertuples():
        reused = f"{row.date:%Y-%m-%d} {row.sensor}" in result.reused
        status = row.status if row.status != "ok" else "unchanged" if reused else "measured"
        shift = f"{row.shift_east_m:+z.2f}, {row.shift_north_m:+z.2f} m"
        shift += f", error {row.shift_error_m:.2f} m" * (row.shift_error_m > 0)
        shift += ", applied" * row.shift_applied
        shift = "" if status == "failed" else "unknown" if math.isnan(row.shift_east_m) else shift
        click.echo(f"  {row.date:%Y-%m-%d}  {row.sensor:<7} {status:<10} {shift}".rstrip())
