"""Hyperspectral cubes and multispectral mosaics: cover, indices and the mean spectrum of the plants."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from uavlai.columns import FLAGS, Column, band_name, join_flags
from uavlai.methods.vegetation.cube_mask import (
    Greenness,
    greenness,
    leaf_pixels,
    pooled,
)
from uavlai.methods.vegetation.indices import INDICES, choose_bands, ndvi
from uavlai.methods.vegetation.spectra_sums import band_sums
from uavlai.readers.rasters.cube import open_cube
from uavlai.readers.rasters.mosaic import Mosaic, quality_columns, quality_flags
from uavlai.readers.rasters.piece import Piece
from uavlai.readers.rasters.reflectance import check_assumed_scale
from uavlai.sensors.contract import Job, Measurement, Sensor, SourceInfo
from uavlai.sensors.cube import PREFIX, SETTINGS
from uavlai.sensors.cube.extras import EXTRA_COLUMNS, EXTRA_FLAGS, CubeExtras
from uavlai.sensors.cube.mask import CubeMask, choose_mask, classify
from uavlai.sensors.cube.methods_text import methods
from uavlai.sensors.extras.sentences import with_extras
from uavlai.sensors.pixels import source_infos
from uavlai.sensors.previews import PixelPreview
from uavlai.sensors.shift_channel import ShiftChannel
from uavlai.settings import Settings

_MASK_FILE = "hsi_mask.tif"
_BRIGHTEST_CANOPY = 1.1
_FALSE_COLOUR_NM = (800, 670, 550)


class Cube(NamedTuple):
    """A flight's opened cubes, with the wavelength of each band in nm."""

    mosaic: Mosaic
    wavelengths: np.ndarray


class _Sums(NamedTuple):
    """Of one piece, weighted by pixel area: all pixels' area, red and NIR, then the plants' sums."""

    area: float
    red: float
    nir: float
    plant: float
    plant_pixels: int
    moments: np.ndarray
    greenness: Greenness | None


def inspect(cube: Cube, plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> list[SourceInfo]:
    first, *others = source_infos(cube.mosaic)
    return [replace(first, warnings=[*first.warnings, *CubeExtras(*cube, settings).notes]), *others]


def measure(cube: Cube, plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> Measurement:
    """Cover, indices and the plants' mean spectrum in every plot."""
    mosaic, wavelengths = cube
    mask, extras = choose_mask(wavelengths, settings), CubeExtras(mosaic, wavelengths, settings)
    area, red, nir, plant_area = np.zeros((4, len(plots)))
    moments, plant_count = np.zeros((2, len(plots), len(wavelengths))), np.zeros(len(plots), int)
    histograms: dict[int, Greenness] = {}
    with job.writer.mask(_MASK_FILE, mosaic) if job.writer and mask else nullcontext() as save:
        sum_piece = partial(_sum_piece, mask, settings.recipe.unmix_cover, save, extras)
        for plot, sums in mosaic.map(sum_piece, workers=settings.workers, advance=job.advance):
            area[plot] += sums.area
            red[plot] += sums.red
            nir[plot] += sums.nir
            moments[:, plot] += sums.moments
            plant_area[plot] += sums.plant
            plant_count[plot] += sums.plant_pixels
            if found := sums.greenness:
                histograms[plot] = pooled(histograms[plot], found) if plot in histograms else found
    total, squares = moments
    if mask and plant_count.any():
        check_assumed_scale(mosaic.rasters, total[:, mask.nir].sum() / plant_area.sum())

    with np.errstate(divide="ignore", invalid="ignore"):
        mean, mean_square = total / plant_area[:, None], squares / plant_area[:, None]
        cover, red, nir = plant_area / area, red / area, nir / area
        plot_ndvi = ndvi(red, nir)
    for plot, histogram in histograms.items():
        if plant_count[plot]:
            cover[plot] *= leaf_pixels(histogram) / plant_count[plot]
    deviation = np.sqrt(np.maximum(mean_square - mean**2, 0))

    raised = {
        "hsi_no_plants": (area > 0) & (plant_count == 0),
        "hsi_not_masked": (area > 0) & (mask is None),
        "hsi_too_bright": nir > _BRIGHTEST_CANOPY,
    }
    table = pd.DataFrame({"hsi_cover": cover if mask else np.nan}, index=range(len(plots)))
    table["hsi_ndvi_plot"] = plot_ndvi if choose_bands(INDICES["ndvi"].roles, wavelengths) else np.nan
    table = table.join(mosaic.quality("hsi"))
    table["qc_hsi_plant_pixels"] = plant_count if mask else np.nan
    flags = [table.pop(FLAGS), *(np.where(rows, flag, "") for flag, rows in raised.items())]
    table[FLAGS] = [join_flags(cells) for cells in zip(*flags, strict=True)]

    names = [band_name(wavelength) for wavelength in wavelengths]
    layers = {
        "band_mean": pd.DataFrame(mean, columns=names),
        "band_std": pd.DataFrame(deviation, columns=names),
    }
    rule = mask and {"nir_nm": float(wavelengths[mask.nir]), "nir": mask.least_nir, "ndvi": mask.least_ndvi}
    return extras.added_to(Measurement(table, layers, {**mosaic.record, "mask": rule}, mosaic.notes))


def _sum_piece(
    mask: CubeMask | None,
    unmix: bool,
    save: Callable[[Piece, np.ndarray], None] | None,
    extras: CubeExtras,
    piece: Piece,
) -> _Sums:
    raster, histogram = piece.raster, None
    plant, red, nir = classify(mask, piece)
    if mask and unmix:
        histogram = greenness(red, nir, plant[piece.inside])
    if save:
        save(piece, plant)
    extras.see(piece, plant)
    count = int(np.count_nonzero(plant))
    total, squares = band_sums(piece.values, plant)[:, raster.bands]
    gain, offset = raster.gain[raster.bands], raster.offset[raster.bands]
    moments = gain * total + count * offset, gain**2 * squares + 2 * gain * offset * total + count * offset**2
    weight = piece.weight
    whole = weight * np.count_nonzero(piece.inside), weight * red.sum(), weight * nir.sum()
    return _Sums(*whole, weight * count, count, weight * np.array(moments), histogram)


def classifier(
    cube: Cube, settings: Settings, measured: Measurement
) -> Callable[[Piece], tuple[np.ndarray, np.ndarray]]:
    """A piece in false colour, and its plants."""
    mask = choose_mask(cube.wavelengths, settings)
    shown = [int(abs(cube.wavelengths - nm).argmin()) for nm in _FALSE_COLOUR_NM]

    def look(piece: Piece) -> tuple[np.ndarray, np.ndarray]:
        raster, bands = piece.raster, piece.raster.bands[shown]
        stored = np.where(piece.valid[..., None], piece.values[..., bands], 0)
        return stored * raster.gain[bands] + raster.offset[bands], classify(mask, piece).plant

    return look


def _shift_channels(cube: Cube, piece: Piece) -> np.ndarray:
    bands = choose_bands(INDICES["ndvi"].roles, cube.wavelengths) or {"red": 0, "nir": -1}
    stored = piece.values[..., piece.raster.bands[[bands["red"], bands["nir"]]]]
    red, nir = np.moveaxis(stored, -1, 0).astype(np.float32)
    return np.stack([nir - red, red])


SENSOR = Sensor(
    prefix=PREFIX,
    settings=SETTINGS,
    takes_terrain=False,
    open=lambda paths, plots, settings, job: Cube(*open_cube(paths, plots, settings)),
    measure=measure,
    inspect=inspect,
    preview=PixelPreview(
        classifier,
        "Cube in false colour (near infrared, red, green), without and with its mask. By default, cover "
        "counts mixed pixels in part, so it is less than the mask's area.",
    ),
    shift_channel=ShiftChannel.of_pixels(_shift_channels, own_position=True),
    methods=with_extras(methods),
    columns={
        **EXTRA_COLUMNS,
        "hsi_cover": Column("Cube cover", "fraction", "Share of the ground under leaves."),
        "hsi_ndvi_plot": Column("NDVI with soil", "", "NDVI of the mean spectrum of all the plot's pixels."),
        **quality_columns("hsi"),
        "qc_hsi_plant_pixels": Column("Cube plant pixels", "", "Pixels behind the indices and band means."),
    },
    flags={
        **quality_flags("hsi"),
        "hsi_no_plants": "No pixel passed the plant mask, so there are no indices or band means.",
        **EXTRA_FLAGS,
        "hsi_not_masked": "Without red and near-infrared bands there is no cover, and means include soil.",
        "hsi_too_bright": "Mean near-infrared reflectance is above 1.1. Check the scale and calibration.",
    },
    layer_files=(_MASK_FILE,),
)
