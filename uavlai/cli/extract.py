from typing import Any

import click

from uavlai.cli.options import extraction_options, named_files, output_option, overwrite_option
from uavlai.cli.printing import print_summary, progress_bar
from uavlai.installed import BUILT_IN
from uavlai.process import import_without, tune_for_measuring


@click.command("extract")
@extraction_options
@output_option(".gpkg, .csv or .parquet.", "features.gpkg")
@click.option("--save-layers", metavar="DIR", help="Also write masks, height models and classified points.")
@overwrite_option
def command(output: str, overwrite: bool, **options: Any) -> None:
    """Measure every plot in one flight."""
    if not options["plots"]:
        raise click.UsageError(
            "Missing option '--plots'. Without plot polygons, make them with 'uavlai grid'."
        )

    tune_for_measuring()
    from uavlai.readers.rasters.head_start import head_start

    with head_start((options[name] for name in BUILT_IN), options["dtm"]):
        _extract(output, overwrite, options)


def _extract(output: str, overwrite: bool, options: dict[str, Any]) -> None:
    from uavlai.workflows.extract import extract
    from uavlai.workflows.features import check_result_output

    if options["las"]:
        # It would spend a twentieth of a short run preparing to read clouds from the web.
        import_without("laspy", "requests")
    check_result_output(output, overwrite, named_files(options))
    with progress_bar() as progress:
        features = extract(**options, overwrite=overwrite, progress=progress)
    features.save(output, overwrite)
    print_summary(features, output)
