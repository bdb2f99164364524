"""Any one-band map, such as an index or a temperature: its mean, deviation and percentiles in each plot."""

from __future__ import annotations

from functools import cache, partial

import geopandas as gpd
import numpy as np
import pandas as pd

from uavlai.columns import Column
from uavlai.errors import InputError
from uavlai.readers.rasters.maps import open_map
from uavlai.readers.rasters.mosaic import Mosaic, quality_columns, quality_flags
from uavlai.readers.rasters.piece import Piece
from uavlai.sensors.contract import Job, Measurement, Sensor
from uavlai.sensors.extras.joining import WholePlots
from uavlai.sensors.pixels import source_infos
from uavlai.sensors.shift_channel import ShiftChannel
from uavlai.settings import Settings

PERCENTILES = (5, 10, 25, 50, 75, 90, 95)
# Percentiles need all of a plot's values at once, about 12 bytes each while they are sorted.
MOST_PLOT_PIXELS = 50_000_000
_STATISTICS = {
    "mean": ("mean", "Mean"),
    "std": ("deviation", "Population standard deviation"),
    **{f"p{rank}": (f"percentile {rank}", f"Percentile {rank}") for rank in PERCENTILES},
}
_SHARES = np.array(PERCENTILES) / 100


@cache
def map_sensor(name: str) -> Sensor:
    """The sensor whose columns start with this name."""
    return Sensor(
        prefix=name,
        takes_terrain=False,
        open=lambda paths, plots, settings, job: _checked(open_map(paths, plots, settings)),
        inspect=lambda mosaic, *_: source_infos(mosaic),
        measure=partial(_measure, name),
        # It may come from a camera of its own.
        shift_channel=ShiftChannel.of_pixels(lambda _, piece: piece.values[None, ..., 0], own_position=True),
        columns=quality_columns(name),
        flags=quality_flags(name),
        methods=lambda *_: [f"The map {name} was summarised over the pixels whose centres lie in each plot."],
    )


def _pixels(mosaic: Mosaic) -> np.ndarray:
    """By plot, the pixels of its windows."""
    return np.sum([np.prod(p.boxes[:, 2:] - p.boxes[:, :2], axis=1) for p in mosaic.placements], axis=0)


def _checked(mosaic: Mosaic) -> Mosaic:
    if (largest := _pixels(mosaic).max()) > MOST_PLOT_PIXELS:
        raise InputError(
            f"{mosaic.rasters[0].path}: a plot spans {largest:,} of its pixels, and the limit is "
            f"{MOST_PLOT_PIXELS:,}. Divide the plot, or give a coarser map."
        )
    return mosaic


def _measure(name: str, mosaic: Mosaic, plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> Measurement:
    whole: WholePlots[np.ndarray] = WholePlots(mosaic, _statistics, len(_STATISTICS))

    def see(piece: Piece) -> None:
        values, raster = piece.values[..., 0][piece.inside], piece.raster
        plain = raster.gain[0] == 1 and raster.offset[0] == 0
        whole.add(piece, values if plain else values * raster.gain[0] + raster.offset[0])

    # A plot with gaps waits to the end, so the plots go in batches, from the top down, to bound memory.
    order = np.argsort(mosaic.placements[0].boxes[:, 1], kind="stable")
    batch = np.empty(len(plots), int)
    batch[order] = _pixels(mosaic)[order].cumsum() // MOST_PLOT_PIXELS
    for only in (batch == number for number in np.unique(batch)):
        advance = partial(_advance, job, only.mean())
        for _ in mosaic.map(see, only=only, workers=settings.workers, advance=advance):
            pass
        rows = whole.rows()
    unit = mosaic.rasters[0].findings.get("unit", "")
    whose = f"of the map {name}, over all the plot's pixels."
    columns = {
        f"{name}_{key}": Column(f"{name} {label}", unit, f"{meaning} {whose}")
        for key, (label, meaning) in _STATISTICS.items()
    }
    table = pd.DataFrame(rows, columns=list(columns)).join(mosaic.quality(name))
    return Measurement(table, record=mosaic.record, notes=mosaic.notes, columns=columns)


def _advance(job: Job, weight: float, share: float) -> None:
    job.advance(weight * share)


def _statistics(parts: list[np.ndarray]) -> np.ndarray:
    """Percentiles are interpolated as NumPy does, which costs ten times as much for a small plot."""
    values = np.concatenate(parts)
    values.sort()
    values = values.astype(float)
    places = _SHARES * (len(values) - 1)
    below = places.astype(int)
    lower, upper = values[below], values[np.minimum(below + 1, len(values) - 1)]
    mean = values.sum() / len(values)
    values -= mean
    deviation = np.sqrt(np.einsum("i,i", values, values) / len(values))
    return np.concatenate([[mean, deviation], lower + (places - below) * (upper - lower)])
