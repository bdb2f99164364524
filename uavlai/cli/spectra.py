"""`uavlai spectra`."""

from typing import Any

import click

from uavlai.cli.options import output_option
from uavlai.cli.printing import progress_bar
from uavlai.results.words import counted


@click.command("spectra", short_help="Turn field-spectrometer files into a table of reflectance.")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@output_option("CSV or Parquet.", "spectra.csv")
@click.option("--white", multiple=True, metavar="FILE", help="White-panel readings, for files of counts.")
@click.option("--dark", multiple=True, metavar="FILE", help="Dark readings, for files of counts.")
@click.option("--panel", default=1.0, show_default=True, help="The panel's own reflectance, as a fraction.")
@click.option(
    "--values",
    type=click.Choice(["auto", "counts", "percent", "fraction"]),
    default="auto",
    help="What Ocean Optics files hold, where they do not show it.",
)
@click.option(
    "--plot-id",
    default="auto",
    metavar="file|folder|REGEX",
    help="Where the plot's name is. By default it is the file's name without the instrument's counter.",
)
@click.option("--log", metavar="TABLE", help="A table with the columns file and plot, instead of --plot-id.")
@click.option("--date", metavar="YYYY-MM-DD", help="The day of measurement, instead of the files' own.")
@click.option(
    "--window", default=9, show_default=True, help="Bands in the Savitzky-Golay filter; 0 for none."
)
@click.option("--step", "step_nm", default=1.0, show_default=True, metavar="NM", help="Spacing of the bands.")
@click.option(
    "--range", "range_nm", type=(float, float), metavar="NM NM", help="Keep only these wavelengths."
)
@click.option("--level-detectors", is_flag=True, help="Remove the steps between detectors (.asd and .sig).")
@click.option(
    "--preset",
    type=click.Choice(["default", "published"]),
    default="default",
    help="published rounds wavelengths instead of resampling.",
)
@click.option("--overwrite", is_flag=True, help="Replace an existing output.")
def command(files: tuple[str, ...], output: str, **options: Any) -> None:
    """Turn field-spectrometer files into one table of reflectance, with a row per plot and date.

    Reads OceanView and SpectraSuite text, .sed, .sig and .asd. Any FILE may be a folder or a quoted pattern.

    \b
      uavlai spectra july/ -o spectra.csv
      uavlai spectra "P*.txt" --white "panel*.txt" --dark "dark*.txt" --range 501 801
    """
    from uavlai.workflows.fieldwork.spectra import spectra

    with progress_bar() as progress:
        table = spectra(files, output, progress=progress, **options)
    nm = [float(name) for name in table.columns if name[0].isdigit()]
    counts, fullest = table["qc_readings"], table.loc[table["qc_readings"].idxmax()]
    click.echo(
        f"Wrote {output}: {counted(len(table), 'row')} from {counted(int(counts.sum()), 'reading')}, "
        f"{len(nm)} bands from {nm[0]:g} to {nm[-1]:g} nm."
    )
    if counts.max() > 1:
        names = fullest["qc_files"].replace(";", ", ")
        click.echo(f"Repeats are averaged: plot {fullest['plot_id']} is {names}.")
    elif len(table) > 1:
        click.echo(
            "Each file is a row of its own. To average repeats, name their plots with --plot-id or --log."
        )
