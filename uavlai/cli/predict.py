from typing import Any

import click

from uavlai.cli.options import id_option, output_option, overwrite_option, tolerance_option


@click.command("predict")
@click.argument("model_path", metavar="MODEL")
@click.argument("table")
@click.option(
    "--truth", metavar="FILE", help="A few ground readings from TABLE's flights, to recalibrate with."
)
@id_option
@tolerance_option
@output_option(".gpkg, .csv or .parquet.", "predictions.gpkg")
@overwrite_option
def command(model_path: str, table: str, output: str, overwrite: bool, **options: Any) -> None:
    """Predict a trait, with a 90 % interval, for every row of TABLE."""
    from uavlai.workflows.features import Features, check_result_output
    from uavlai.workflows.modelling.model import load_model
    from uavlai.workflows.modelling.prediction import PREDICTION_FLAGS, with_predictions

    check_result_output(output, overwrite, [model_path, table, options["truth"]])
    model = load_model(model_path)
    as_result = output.lower().endswith(".gpkg")
    predicted = with_predictions(model.trained, model.inputs, table, **options, as_result=as_result)
    result = predicted if isinstance(predicted, Features) else Features(predicted)
    result.save(output, overwrite)

    values, rows = result.table[f"{model.target}_pred"].dropna(), f"{len(result.table):,} rows"
    click.echo(f"Wrote {output}: {model.target} for {len(values):,} of {rows}")
    if len(values):
        click.echo(f"  median {values.median():.3g}, range {values.min():.3g} to {values.max():.3g}")
    if count := result.table["in_training"].sum():
        click.echo(f"  {count:,} rows were measured for the model, and are marked in_training")
    for flag, count in result.flag_counts().items():
        if flag in PREDICTION_FLAGS:
            click.echo(f"Flag {flag} on {count:,} of {rows}. {PREDICTION_FLAGS[flag]}", err=True)
