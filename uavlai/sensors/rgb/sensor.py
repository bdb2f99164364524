"""The RGB sensor: a plant mask for the flight, then the cover and mean colours of each plot."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from uavlai.columns import Column
from uavlai.methods.vegetation.colour import ColourSums, colour_means, colour_sums
from uavlai.methods.vegetation.other_crops import MOST_LEAF, unlike_the_alleys
from uavlai.methods.vegetation.patch import REACH
from uavlai.methods.vegetation.spectra_sums import add_parts
from uavlai.readers.rasters.cells import Cell
from uavlai.readers.rasters.channels import scaled_bands
from uavlai.readers.rasters.mosaic import Mosaic, quality_columns, quality_flags
from uavlai.readers.rasters.orthomosaic import open_orthomosaic
from uavlai.readers.rasters.piece import Piece
from uavlai.sensors.contract import Job, Measurement, Sensor
from uavlai.sensors.extras.colour import COLOUR_FLAGS, ColourExtras
from uavlai.sensors.extras.joining import flags_column, joined
from uavlai.sensors.extras.sentences import with_extras
from uavlai.sensors.pixels import source_infos
from uavlai.sensors.plants.examples import Taught, examples_info, teach
from uavlai.sensors.plants.mask import Areas, mask_flags
from uavlai.sensors.previews import Bands, PixelPreview
from uavlai.sensors.rgb import PREFIX, SETTINGS
from uavlai.sensors.rgb.mask import rgb_mask, settle_rule
from uavlai.sensors.rgb.methods_text import methods
from uavlai.sensors.shift_channel import ShiftChannel
from uavlai.settings import Settings

_MOST_OVEREXPOSED = 0.1  # Share of a plot. Glints and white flowers stay below it.
_DARK_NOISE = 10  # Of the sum of red, green and blue in a nearly black pixel.
_MASK_FILE = "rgb_mask.tif"
_THRESHOLD = "qc_rgb_threshold"

_MEAN = "Mean over plant pixels of"
COLUMNS = {
    "rgb_r": Column("Red", "0-255", f"{_MEAN} red."),
    "rgb_g": Column("Green", "0-255", f"{_MEAN} green."),
    "rgb_b": Column("Blue", "0-255", f"{_MEAN} blue."),
    "rgb_r_norm": Column("Normalised red", "", f"{_MEAN} R / (R + G + B)."),
    "rgb_g_norm": Column("Normalised green", "", f"{_MEAN} G / (R + G + B)."),
    "rgb_b_norm": Column("Normalised blue", "", f"{_MEAN} B / (R + G + B)."),
    "rgb_cover": Column("Green cover", "fraction", "Share of the ground under leaves. Empty without a mask."),
    "rgb_exg": Column("Excess green", "", f"{_MEAN} (2G - R - B) / (R + G + B)."),
    "rgb_gli": Column("Green leaf index", "", f"{_MEAN} (2G - R - B) / (2G + R + B)."),
    "rgb_ngrdi": Column("NGRDI", "", f"{_MEAN} (G - R) / (G + R)."),
    "rgb_vari": Column("VARI", "", f"{_MEAN} (G - R) / (G + R - B), where B is under 0.9 (G + R)."),
    _THRESHOLD: Column(
        "RGB mask threshold",
        "",
        "The level of G - (3R + B) / 4 that has as many pixels above it as the mask has.",
    ),
}


class Orthomosaic(NamedTuple):
    """A flight's opened mosaic, and what the user's examples teach about it."""

    mosaic: Mosaic
    taught: Taught | None


def open_flight(paths: Sequence[Path], plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> Orthomosaic:
    mosaic = open_orthomosaic(paths, plots, settings)
    return Orthomosaic(mosaic, teach(mosaic, settings))


def measure(opened: Orthomosaic, plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> Measurement:
    """Cover and colours of every plot."""
    mosaic, taught = opened
    rule, thresholds = settle_rule(mosaic, plots, settings, taught)
    mask, extras = rgb_mask(mosaic, rule, thresholds, taught), ColourExtras(mosaic, settings)

    def add_up(cell: Cell) -> tuple[Areas, ColourSums]:
        found = mask.classify(cell.whole)
        if save:
            save(cell.whole, found.plant)
        extras.see(cell)
        colours = colour_sums(found.image, cell.marks, found.plant, found.shares <= MOST_LEAF)
        return mask.areas(cell, found), colours._replace(plants=cell.whole.weight * colours.plants)

    def work(cell: Cell) -> list[tuple[Areas, ColourSums]]:
        return list(map(add_up, cell.apart() if settings.recipe.rgb_threshold_by_plot else [cell]))

    pieces, sums = [], ColourSums.zeros(len(plots))
    with job.writer.mask(_MASK_FILE, mosaic) if job.writer else nullcontext() as save:
        for answers in mosaic.map_cells(work, halo=mask.halo, workers=settings.workers, advance=job.advance):
            for areas, colours in answers:
                pieces.append(areas)
                add_parts(sums, areas.plots, colours)

    quality, cover = mosaic.quality("rgb"), mask.measured(pieces, len(plots))
    pixels = quality["qc_rgb_pixels"].to_numpy()
    table = pd.DataFrame({f"rgb_{name}": means for name, means in colour_means(sums.plants).items()})
    table[_THRESHOLD] = np.where(pixels > 0, thresholds, np.nan)
    raised = {
        "rgb_no_plants": (pixels > 0) & table["rgb_g"].isna().to_numpy(),
        "rgb_overexposed": sums.overexposed > _MOST_OVEREXPOSED * pixels,
    }
    if "alleys" in rule:
        odd = unlike_the_alleys(sums, pixels, np.array(rule["alleys"]))
        raised["rgb_not_green"] = odd & ~raised["rgb_overexposed"]
    found = joined(
        Measurement(quality, record=mosaic.record, notes=mosaic.notes),
        Measurement(table.assign(**flags_column(raised))),
        cover,
    )
    found.table = found.table[list(dict.fromkeys([*COLUMNS, *found.table]))]
    found.notes += _notes(found.table, rule["method"])
    return extras.added_to(found)


def classifier(
    opened: Orthomosaic, settings: Settings, measured: Measurement
) -> Callable[[Piece], tuple[np.ndarray, np.ndarray]]:
    """A piece's colours and plants, by the rule of this measurement."""
    thresholds = measured.table[_THRESHOLD].to_numpy(float)
    mask = rgb_mask(opened.mosaic, measured.record["mask"], thresholds, opened.taught)

    def look(piece: Piece) -> tuple[np.ndarray, np.ndarray]:
        image, plant, *_ = mask.classify(piece)
        return image.clip(0, 255), plant

    return look


def _shift_channels(opened: Orthomosaic, piece: Piece) -> np.ndarray:
    red, green, blue = np.moveaxis(scaled_bands(piece), -1, 0)
    total = red + green + blue
    # A ratio, which shadows leave alone.
    return np.stack([(green - (red + blue) / 2) / (total + _DARK_NOISE), total])


def _notes(table: pd.DataFrame, method: str) -> list[str]:
    if method == "none":
        return ["Without an RGB mask the colours include the soil, and rgb_cover is empty."]
    if method in ("otsu", "otsu by plot", "balanced by plot"):
        return [
            "This RGB mask splits every histogram, even of bare soil or a closed canopy. Check rgb_cover."
        ]
    if table["rgb_cover"].max() == 0 and method != "examples":
        return [
            "The RGB mosaic shows nothing green in any plot. Unless the field is bare or ripe, check "
            "that the bands are red, green and blue. --examples teaches the mask other colours, and "
            "--rgb-mask none gives the colours of whole plots."
        ]
    return []


def _bands(paths: Sequence[Path], plots: gpd.GeoDataFrame, settings: Settings) -> Bands:
    mosaic = open_orthomosaic(paths, plots, settings)
    return Bands(mosaic, "colour", "0-255", {"band": ["red", "green", "blue"]})


SENSOR = Sensor(
    prefix=PREFIX,
    settings=SETTINGS,
    takes_terrain=False,
    version=6,
    open=open_flight,
    measure=measure,
    bands=_bands,
    inspect=lambda opened, *_: source_infos(opened.mosaic) + examples_info(opened.taught),
    preview=PixelPreview(classifier, "RGB mosaic, without and with its plant mask.", REACH),
    shift_channel=ShiftChannel.of_pixels(_shift_channels),
    methods=with_extras(methods),
    columns={**COLUMNS, **quality_columns("rgb")},
    flags={
        **quality_flags("rgb"),
        **COLOUR_FLAGS,
        **mask_flags("rgb"),
        "rgb_no_plants": "No pixel is mostly leaf, so the plot has no plant colours.",
        "rgb_not_green": "Much of the plot is neither green nor the colour of the ground between the plots. "
        "A ripe, red or purple crop is not counted as cover unless --examples teaches it.",
        "rgb_overexposed": f"Over {_MOST_OVEREXPOSED:.0%} of the plot is pure white or beyond. That is "
        "glare, a hole in the mosaic, or too low a white level (the setting rgb_white).",
    },
    layer_files=(_MASK_FILE,),
)
