"""The RGB sensor: a plant mask for the flight, then the cover and mean colours of each plot."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from uavlai.columns import FLAGS, Column, join_flags
from uavlai.methods.vegetation.colour import SUMS, colour_means, colour_sums
from uavlai.methods.vegetation.greenness import LEVELS, REACH, MaskRule, histogram, plant_mask
from uavlai.methods.vegetation.mask_rule import flight_rule
from uavlai.methods.vegetation.threshold import balanced_threshold, otsu_threshold
from uavlai.readers.rasters.mosaic import Mosaic, quality_columns, quality_flags
from uavlai.readers.rasters.orthomosaic import colours, open_orthomosaic
from uavlai.readers.rasters.piece import Piece
from uavlai.sensors.contract import Job, Measurement, Sensor
from uavlai.sensors.extras.colour import COLOUR_FLAGS, ColourExtras
from uavlai.sensors.extras.sentences import with_extras
from uavlai.sensors.pixels import source_infos
from uavlai.sensors.previews import PixelPreview
from uavlai.sensors.rgb import PREFIX, SETTINGS
from uavlai.sensors.rgb.methods_text import methods
from uavlai.sensors.shift_channel import ShiftChannel
from uavlai.settings import Settings
from uavlai.threads import thread_map

# The mask needs the whole flight's histogram first. Pixels up to this much wait for it in memory, and the
# plots that do not fit are decoded a second time.
_KEPT_BYTES = 320 * 2**20
_BATCH_PIXELS = 500_000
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
    "rgb_cover": Column("Green cover", "fraction", "Plant pixels / pixels with data. Empty without a mask."),
    "rgb_exg": Column("Excess green", "", f"{_MEAN} (2G - R - B) / (R + G + B)."),
    "rgb_gli": Column("Green leaf index", "", f"{_MEAN} (2G - R - B) / (2G + R + B)."),
    "rgb_ngrdi": Column("NGRDI", "", f"{_MEAN} (G - R) / (G + R)."),
    "rgb_vari": Column("VARI", "", f"{_MEAN} (G - R) / (G + R - B), where B is under 0.9 (G + R)."),
    _THRESHOLD: Column("RGB mask threshold", "", "The threshold of the plant mask on G - (3R + B) / 4."),
}


class Orthomosaic(NamedTuple):
    """A flight's opened mosaic."""

    mosaic: Mosaic


class _Sums(NamedTuple):
    """Of one piece, weighted by pixel area."""

    colours: np.ndarray
    plants: float
    pixels: float


def measure(opened: Orthomosaic, plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> Measurement:
    """Cover and colours of every plot."""
    rules: list[MaskRule] = []
    mosaic, record = opened.mosaic, {"method": "none"}
    sums, plants, pixels = np.zeros((len(plots), SUMS)), np.zeros(len(plots)), np.zeros(len(plots))

    extras = ColourExtras(mosaic, settings)

    def first_look(stored: Piece) -> Piece:
        extras.see(stored)
        return _in_colour(stored)

    def add_up(piece: Piece) -> _Sums:
        plant = _plants(piece, rules[piece.plot] if rules else None)
        if save:
            save(piece, plant)
        counts = (piece.weight * np.count_nonzero(where) for where in (plant, piece.inside))
        return _Sums(piece.weight * colour_sums(piece.values, plant), *counts)

    with job.writer.mask(_MASK_FILE, mosaic) if job.writer else nullcontext() as save:
        if settings.rgb_mask == "none":
            answers = mosaic.map(
                lambda p: add_up(first_look(p)), workers=settings.workers, advance=job.advance
            )
        else:
            histograms, kept, unkept = _survey(mosaic, first_look, len(plots), settings, job)
            rules, record = _decide(histograms, len(plots), settings)
            answers = _revisit(mosaic, kept, unkept, add_up, settings, job)
        for plot, answer in answers:
            sums[plot] += answer.colours
            plants[plot] += answer.plants
            pixels[plot] += answer.pixels
    table = _table(sums, plants, pixels, rules, mosaic.quality("rgb"))
    notes = mosaic.notes + _notes(table, settings)
    return extras.added_to(Measurement(table, record={**mosaic.record, "mask": record}, notes=notes))


def classifier(
    opened: Orthomosaic, settings: Settings, measured: Measurement
) -> Callable[[Piece], tuple[np.ndarray, np.ndarray]]:
    """A piece's colours and plants, by the rule of this measurement."""
    mask = measured.record["mask"]

    def classify(stored: Piece) -> tuple[np.ndarray, np.ndarray]:
        piece, rule = _in_colour(stored), None
        if "threshold" in mask:
            rule = MaskRule(mask["threshold"], mask["soil"], mask["brightness"])
        elif settings.rgb_mask != "none":
            by_plot = measured.table[_THRESHOLD]
            rule = MaskRule(float(by_plot.median() if piece.plot < 0 else by_plot.iloc[piece.plot]))
        return piece.values, _plants(piece, rule)

    return classify


def _shift_channels(opened: Orthomosaic, piece: Piece) -> np.ndarray:
    red, green, blue = np.moveaxis(colours(piece), -1, 0).astype(np.float32)
    return np.stack([green - (red + blue) / 2, red + green + blue])


def _in_colour(piece: Piece) -> Piece:
    return replace(piece, values=colours(piece))


def _plants(piece: Piece, rule: MaskRule | None) -> np.ndarray:
    return plant_mask(piece.values, piece.valid, piece.inside, rule) if rule else piece.inside


def _survey(
    mosaic: Mosaic, first_look: Callable[[Piece], Piece], plots: int, settings: Settings, job: Job
) -> tuple[np.ndarray, list[Piece], np.ndarray]:
    """The flight's histogram (or each plot's counts), the pieces kept, and the plots not kept."""
    by_plot = settings.recipe.rgb_threshold_by_plot
    smooth = settings.rgb_mask == "auto" and not by_plot

    def look(stored: Piece) -> tuple[Piece, np.ndarray]:
        piece = first_look(stored)
        return piece, histogram(piece.values, piece.valid, piece.inside, smooth=smooth)

    histograms = np.zeros((plots, len(LEVELS)), np.float32) if by_plot else np.zeros((2, len(LEVELS)))
    kept, unkept, room = [], np.zeros(plots, bool), _KEPT_BYTES
    for plot, (piece, counted) in mosaic.map(
        look, halo=REACH, workers=settings.workers, advance=lambda share: job.advance(share / 2)
    ):
        if by_plot:
            histograms[plot] += piece.weight * counted[0]
        else:
            histograms += piece.weight * counted
        room -= piece.values.nbytes + piece.valid.nbytes + piece.inside.nbytes
        if room >= 0:
            kept.append(piece)
        else:
            unkept[plot] = True
    return histograms, [piece for piece in kept if not unkept[piece.plot]], unkept


def _decide(histograms: np.ndarray, plots: int, settings: Settings) -> tuple[list[MaskRule], dict[str, Any]]:
    """Each plot's rule, and what the run records about them."""
    otsu = settings.rgb_mask == "otsu"
    if settings.recipe.rgb_threshold_by_plot:
        split = otsu_threshold if otsu else balanced_threshold
        rules = [MaskRule(float(LEVELS[split(counts)])) for counts in histograms]
        return rules, {"method": "otsu by plot" if otsu else "balanced by plot"}
    if otsu:
        rule, method = MaskRule(float(LEVELS[otsu_threshold(histograms[0])])), "otsu"
    else:
        rule, stands = flight_rule(*histograms)
        method = "balanced" if stands else "balanced, overruled"
    return [rule] * plots, {"method": method, **rule._asdict()}


def _revisit(
    mosaic: Mosaic,
    kept: list[Piece],
    unkept: np.ndarray,
    function: Callable[[Piece], _Sums],
    settings: Settings,
    job: Job,
) -> Iterator[tuple[int, _Sums]]:
    """Apply the function to every piece again: from memory if it was kept, otherwise from the files."""
    pixels = np.cumsum([piece.valid.size for piece in kept])
    groups = itertools.groupby(zip(pixels // _BATCH_PIXELS, kept, strict=True), lambda pair: pair[0])
    batches = [[piece for _, piece in group] for _, group in groups]
    reread = unkept.mean() / 2
    for answers in thread_map(
        lambda batch: [(p.plot, function(p)) for p in batch], batches, settings.workers
    ):
        yield from answers
        job.advance((0.5 - reread) / len(batches))
    if unkept.any():
        yield from mosaic.map(
            lambda piece: function(_in_colour(piece)),
            halo=REACH,
            only=unkept,
            workers=settings.workers,
            advance=lambda share: job.advance(share * reread),
        )


def _table(
    sums: np.ndarray, plants: np.ndarray, pixels: np.ndarray, rules: list[MaskRule], quality: pd.DataFrame
) -> pd.DataFrame:
    pixels = np.where(pixels > 0, pixels, np.nan)
    values = {f"rgb_{name}": means for name, means in colour_means(sums).items()}
    values["rgb_cover"] = plants / pixels if rules else np.full(len(sums), np.nan)
    values[_THRESHOLD] = np.where(pixels > 0, [rule.threshold for rule in rules] or np.nan, np.nan)
    bare = np.where(values["rgb_cover"] == 0, "rgb_no_plants", "").tolist()
    quality[FLAGS] = list(map(join_flags, zip(quality[FLAGS], bare, strict=True)))
    return pd.DataFrame(values)[list(COLUMNS)].join(quality)


def _notes(table: pd.DataFrame, settings: Settings) -> list[str]:
    if settings.rgb_mask == "none":
        return ["Without an RGB mask the colours include the soil, and rgb_cover is empty."]
    if settings.recipe.rgb_threshold_by_plot or settings.rgb_mask == "otsu":
        return [
            "This RGB mask splits every histogram, even of bare soil or a closed canopy. Check rgb_cover."
        ]
    if table["rgb_cover"].max() == 0:
        return [
            "The RGB mosaic shows nothing green in any plot. Unless the field is bare or ripe, check "
            "that the bands are red, green and blue. --rgb-mask none gives the colours of whole plots."
        ]
    return []


SENSOR = Sensor(
    prefix=PREFIX,
    settings=SETTINGS,
    takes_terrain=False,
    open=lambda paths, plots, settings, job: Orthomosaic(open_orthomosaic(paths, plots, settings)),
    measure=measure,
    inspect=lambda opened, *_: source_infos(opened.mosaic),
    preview=PixelPreview(classifier, "RGB mosaic, without and with its plant mask.", REACH),
    shift_channel=ShiftChannel.of_pixels(_shift_channels),
    methods=with_extras(methods),
    columns={**COLUMNS, **quality_columns("rgb")},
    flags={
        **quality_flags("rgb"),
        **COLOUR_FLAGS,
        "rgb_no_plants": "No pixel is green, so the plot has no plant colours.",
    },
    layer_files=(_MASK_FILE,),
)
