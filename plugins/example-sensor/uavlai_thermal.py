"""Plot temperatures from a thermal mosaic in degrees Celsius."""

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame

from uavlai import (
    Column,
    InputError,
    Job,
    Measurement,
    PlotPixels,
    Sensor,
    Setting,
    Settings,
    ShiftChannel,
)

COLUMNS = {
    "thermal_mean": Column("Plot temperature", "°C", "Mean of all pixels, soil included."),
    "thermal_p10": Column("Cool end", "°C", "10th percentile. Near the canopy's where leaves are coolest."),
    "thermal_canopy": Column("Canopy temperature", "°C", "Mean where the flight's RGB mosaic shows plants."),
}
SETTINGS = {
    "thermal_offset": Setting(
        0.0, "Degrees to add, from a reference panel.", within=(-20, 20), changes="values", per_flight=True
    )
}
PLAUSIBLE_CELSIUS = (-40, 100)


def measure(pixels: PlotPixels, plots: GeoDataFrame, settings: Settings, job: Job) -> Measurement:
    """One row for every plot, in the plots' order, even for a plot without data."""
    whole, leaves = [[] for _ in range(len(plots))], [[] for _ in range(len(plots))]
    for piece in pixels:
        celsius = pixels.scaled(piece)[piece.inside, 0] + settings.thermal_offset
        if celsius.min() < PLAUSIBLE_CELSIUS[0] or celsius.max() > PLAUSIBLE_CELSIUS[1]:
            raise InputError(
                f"{piece.raster.path}: holds values from {celsius.min():g} to {celsius.max():g}, which are "
                "not degrees Celsius. Convert it, or declare its scale, offset and no-data value."
            )
        whole[piece.plot].append(celsius)
        if rgb := job.found.get("rgb"):
            leaves[piece.plot].append(
                celsius[rgb.plants_at(*piece.centres(piece.inside), piece.raster.crs) == 1]
            )
    table = pd.DataFrame(map(plot_row, whole, leaves), columns=list(COLUMNS))
    return Measurement(table.join(pixels.quality("thermal")))


def plot_row(whole: list[np.ndarray], leaves: list[np.ndarray]) -> tuple[float, float, float]:
    """From the temperatures in a plot's pieces. What has no pixel is NaN."""
    everywhere, on_leaves = (pd.Series(np.concatenate([[], *parts])) for parts in (whole, leaves))
    return everywhere.mean(), everywhere.quantile(0.1), on_leaves.mean()


def methods(settings: Settings, table: pd.DataFrame, records: list[dict]) -> list[str]:
    return [f"Temperatures came from thermal mosaics, corrected by {settings.thermal_offset:+g} °C."]


SENSOR = Sensor(
    "thermal",
    measure,
    columns=COLUMNS | PlotPixels.quality_columns("thermal"),
    flags=PlotPixels.quality_flags("thermal"),
    settings=SETTINGS,
    open=PlotPixels,
    inspect=PlotPixels.inspect,
    takes_terrain=False,
    uses=["rgb"],
    shift_channel=ShiftChannel.of_pixels(
        lambda pixels, piece: pixels.scaled(piece)[None, ..., 0], own_position=True
    ),
    methods=methods,
)
