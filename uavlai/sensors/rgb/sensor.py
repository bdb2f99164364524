"""The RGB sensor: a plant mask for the flight, then the cover and mean colours of each plot."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from uavlai.columns import FLAGS, Column, join_flags
from uavlai.methods.vegetation.colour import SUMS, colour_means, colour_sums
from uavlai.methods.vegetation.greenness import LEVELS, REACH, MaskRule, histogram, plant_mask
from uavlai.methods.vegetation.mask_rule import flight_rule
from uavlai.methods.vegetation.threshold import balanced_threshold, otsu_threshold
from uavlai.readers.rasters.layers import MaskLayer
from uavlai.readers.rasters.mosaic import Mosaic, quality_columns, quality_flags
from uavlai.readers.rasters.orthomosaic import colours, open_orthomosaic
from uavlai.readers.rasters.piece import Piece
from uavlai.sensors.contract import Job, Measurement, Sensor, SourceInfo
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


def inspect(paths: Sequence[Path], plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> list[SourceInfo]:
    """What each mosaic is."""
    return [SourceInfo(*row) for row in open_orthomosaic(paths, plots, settings).describe()]


def measure(paths: Sequence[Path], plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> Measurement:
    """Cover and colours of every plot."""
    mosaic = open_orthomosaic(paths, plots, settings)
    layer = MaskLayer(mosaic) if job.layers else None
    rules: list[MaskRule] = []

    def add_up(piece: Piece) -> np.ndarray:
        plant = _plants(piece, rules[piece.plot] if rules else None)
        if layer:
            layer.add(piece, plant)
        return piece.weight * np.append(colour_sums(piece.values, plant), np.count_nonzero(piece.inside))

    record: dict[str, Any] = {"method": "none"}
    if settings.rgb_mask == "none":
        answers = mosaic.map(lambda p: add_up(_in_colour(p)), workers=settings.workers, advance=job.advance)
    else:
        histograms, kept, unkept = _survey(mosaic, len(plots), settings, job)
        rules, record = _decide(histograms, len(plots), settings)
        answers = _revisit(mosaic, kept, unkept, add_up, settings, job)
    sums = np.zeros((len(plots), SUMS + 1))
    for plot, answer in answers:
        sums[plot] += answer
    if layer and job.layers:
        layer.save(job.layers / _MASK_FILE)
    table = _table(sums, rules, mosaic.quality("rgb"))
    return Measurement(
        table, record={**mosaic.record, "mask": record}, notes=mosaic.notes + _notes(table, settings)
    )


def recorded_mask(piece: Piece, record: Mapping[str, Any], threshold: float | None = None) -> np.ndarray:
    """The plants among a piece's counted pixels, as the run with this sensor `record` found them.

    Under the published preset each plot has its own `threshold`, which is in `qc_rgb_threshold`.
    """
    mask = record["mask"]
    level = mask.get("threshold", threshold)
    rule = None if mask["method"] == "none" else MaskRule(level, mask.get("soil"), mask.get("brightness"))
    return _plants(_in_colour(piece), rule)


def _in_colour(piece: Piece) -> Piece:
    return replace(piece, values=colours(piece))


def _plants(piece: Piece, rule: MaskRule | None) -> np.ndarray:
    return plant_mask(piece.values, piece.valid, piece.inside, rule) if rule else piece.inside


def _survey(
    mosaic: Mosaic, plots: int, settings: Settings, job: Job
) -> tuple[np.ndarray, list[Piece], np.ndarray]:
    """The flight's histogram (if published, each plot's counts), the pieces kept, and the plots not kept."""
    smooth = settings.rgb_mask == "auto" and not settings.published

    def look(stored: Piece) -> tuple[Piece, np.ndarray]:
        piece = _in_colour(stored)
        return piece, histogram(piece.values, piece.valid, piece.inside, smooth=smooth)

    histograms = (
        np.zeros((plots, len(LEVELS)), np.float32) if settings.published else np.zeros((2, len(LEVELS)))
    )
    kept, unkept, room = [], np.zeros(plots, bool), _KEPT_BYTES
    for plot, (piece, counted) in mosaic.map(
        look, halo=REACH, workers=settings.workers, advance=lambda share: job.advance(share / 2)
    ):
        if settings.published:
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
    if settings.published:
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
    function: Callable[[Piece], np.ndarray],
    settings: Settings,
    job: Job,
) -> Iterator[tuple[int, np.ndarray]]:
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


def _table(sums: np.ndarray, rules: list[MaskRule], quality: pd.DataFrame) -> pd.DataFrame:
    plants, pixels = sums[:, 0], np.where(sums[:, -1] > 0, sums[:, -1], np.nan)
    values = {f"rgb_{name}": means for name, means in colour_means(sums[:, :-1]).items()}
    values["rgb_cover"] = plants / pixels if rules else np.full(len(sums), np.nan)
    values[_THRESHOLD] = np.where(pixels > 0, [rule.threshold for rule in rules] or np.nan, np.nan)
    bare = np.where(values["rgb_cover"] == 0, "rgb_no_plants", "").tolist()
    quality[FLAGS] = list(map(join_flags, zip(quality[FLAGS], bare, strict=True)))
    return pd.DataFrame(values)[list(COLUMNS)].join(quality)


def _notes(table: pd.DataFrame, settings: Settings) -> list[str]:
    if settings.rgb_mask == "none":
        return ["Without an RGB mask the colours include the soil, and rgb_cover is empty."]
    if settings.published or settings.rgb_mask == "otsu":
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
    prefix="rgb",
    measure=measure,
    inspect=inspect,
    columns={**COLUMNS, **quality_columns("rgb")},
    flags={**quality_flags("rgb"), "rgb_no_plants": "No pixel is green, so the plot has no plant colours."},
    layer_files=(_MASK_FILE,),
)
