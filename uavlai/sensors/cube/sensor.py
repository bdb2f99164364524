"""Hyperspectral cubes and multispectral mosaics: cover, indices and the mean spectrum of the plants."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from uavlai.columns import Column, band_name
from uavlai.methods.vegetation.indices import INDICES, choose_bands, ndvi
from uavlai.methods.vegetation.patch import REACH
from uavlai.methods.vegetation.spectra_sums import add_parts, band_sums
from uavlai.readers.rasters.cells import Cell
from uavlai.readers.rasters.channels import scaled_bands
from uavlai.readers.rasters.cube import open_cube
from uavlai.readers.rasters.mosaic import Mosaic, quality_columns, quality_flags
from uavlai.readers.rasters.piece import Piece
from uavlai.readers.rasters.reflectance import check_assumed_scale
from uavlai.sensors.contract import Job, Measurement, Sensor, SourceInfo
from uavlai.sensors.cube import PREFIX, SETTINGS
from uavlai.sensors.cube.doubts import DOUBT_FLAGS, doubts
from uavlai.sensors.cube.extras import EXTRA_COLUMNS, EXTRA_FLAGS, CubeExtras
from uavlai.sensors.cube.mask import cube_mask, settle_rule
from uavlai.sensors.cube.methods_text import methods
from uavlai.sensors.extras.joining import flags_column, joined
from uavlai.sensors.extras.sentences import with_extras
from uavlai.sensors.pixels import source_infos
from uavlai.sensors.plants.examples import Taught, examples_info, teach
from uavlai.sensors.plants.mask import Areas, PlantMask, mask_flags
from uavlai.sensors.previews import Bands, PixelPreview
from uavlai.sensors.shift_channel import ShiftChannel
from uavlai.settings import Settings

_MASK_FILE = "hsi_mask.tif"
_BRIGHTEST_CANOPY = 1.1  # Mean near-infrared reflectance. No plot is brighter.
_FALSE_COLOUR_NM = (800, 670, 550)


class Cube(NamedTuple):
    """A flight's opened cubes, the wavelength of each band in nm, and what the user's examples teach."""

    mosaic: Mosaic
    wavelengths: np.ndarray
    taught: Taught | None


class _Sums(NamedTuple):
    """By plot or part: the area and the red and NIR of all pixels; then the plants' pixels, area and spectra.

    Areas are in pixels of the finest file, and all that follows them is weighted by area.
    """

    area: np.ndarray
    red_and_nir: np.ndarray
    plant_pixels: np.ndarray
    plant_area: np.ndarray
    total: np.ndarray
    squares: np.ndarray


def open_flight(paths: Sequence[Path], plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> Cube:
    mosaic, wavelengths = open_cube(paths, plots, settings)
    return Cube(mosaic, wavelengths, teach(mosaic, settings))


def inspect(cube: Cube, plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> list[SourceInfo]:
    first, *others = source_infos(cube.mosaic)
    notes = CubeExtras(cube.mosaic, cube.wavelengths, settings).notes
    return [replace(first, warnings=[*first.warnings, *notes]), *others, *examples_info(cube.taught)]


def measure(cube: Cube, plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> Measurement:
    """Cover, indices and the plants' mean spectrum in every plot."""
    mosaic, wavelengths, taught = cube
    rule = settle_rule(mosaic, wavelengths, plots, settings)
    mask, extras = cube_mask(rule, taught), CubeExtras(mosaic, wavelengths, settings)
    cells, widths = [], [(), (2,), (), (), wavelengths.shape, wavelengths.shape]
    by_plot = _Sums(*(np.zeros((len(plots), *width)) for width in widths))
    with job.writer.mask(_MASK_FILE, mosaic) if job.writer and mask.gives_cover else nullcontext() as save:
        work = partial(_sum_cell, mask, save, extras)
        answers = mosaic.map_cells(work, halo=mask.halo, workers=settings.workers, advance=job.advance)
        for areas, sums in answers:
            cells.append(areas)
            add_parts(by_plot, areas.plots, sums)
    area, whole_plot, plant_count, plant_area, total, squares = by_plot
    cover = mask.measured(cells, len(plots))
    with np.errstate(divide="ignore", invalid="ignore"):
        mean, mean_square = total / plant_area[:, None], squares / plant_area[:, None]
        red, nir = whole_plot.T / area
        plot_ndvi = ndvi(red, nir) if choose_bands(INDICES["ndvi"].roles, wavelengths) else red * np.nan
    std = np.sqrt(np.maximum(mean_square - mean**2, 0))

    raised = {
        "hsi_no_plants": (area > 0) & (plant_count == 0),
        "hsi_not_masked": (area > 0) & (not mask.gives_cover),
    }
    if rule:
        plant_nir, share = mean[:, rule["bands"][1]], cover.table["hsi_cover"].to_numpy()
        if plant_count.any():
            check_assumed_scale(mosaic.rasters, np.nansum(plant_nir * plant_area) / plant_area.sum())
        raised["hsi_too_bright"] = nir > _BRIGHTEST_CANOPY
        if "mixture" in rule:
            masked = plant_area / np.maximum(area, 1)
            raised |= doubts(rule, share, masked, plant_nir, bool(taught and taught.plants))
    counts = {"qc_hsi_plant_pixels": plant_count.astype(int) if mask.gives_cover else np.nan * area}
    names = [band_name(wavelength) for wavelength in wavelengths]
    layers = {"band_mean": pd.DataFrame(mean, columns=names), "band_std": pd.DataFrame(std, columns=names)}
    table = pd.DataFrame({"hsi_ndvi_plot": plot_ndvi}).join(mosaic.quality("hsi"))
    own = Measurement(table, layers, mosaic.record, mosaic.notes)
    return extras.added_to(joined(cover, own, Measurement(pd.DataFrame(counts | flags_column(raised)))))


def _sum_cell(
    mask: PlantMask, save: Callable[[Piece, np.ndarray], None] | None, extras: CubeExtras, cell: Cell
) -> tuple[Areas, _Sums]:
    whole, found = cell.whole, mask.classify(cell.whole)
    if save:
        save(whole, found.plant)
    extras.see(cell, found.plant)
    areas, bands = mask.areas(cell, found), whole.raster.bands
    pixels, total, squares = band_sums(whole.values, cell.marks, found.plant)
    gain, offset, count = whole.raster.gain[bands], whole.raster.offset[bands], pixels[:, None]
    total, squares = gain * total[:, bands], gain**2 * squares[:, bands]
    total, squares = total + count * offset, squares + (2 * total + count * offset) * offset
    red_and_nir, weight = band_sums(found.image[..., :2], cell.marks, whole.inside).total, whole.weight
    return areas, _Sums(
        areas.ground, weight * red_and_nir, pixels, weight * pixels, weight * total, weight * squares
    )


def classifier(
    cube: Cube, settings: Settings, measured: Measurement
) -> Callable[[Piece], tuple[np.ndarray, np.ndarray]]:
    """A piece in false colour, and its plants."""
    mask = cube_mask(measured.record["mask"], cube.taught)
    shown = np.array([abs(cube.wavelengths - nm).argmin() for nm in _FALSE_COLOUR_NM])
    return lambda piece: (scaled_bands(piece, shown), mask.classify(piece).plant)


def _shift_channels(cube: Cube, piece: Piece) -> np.ndarray:
    bands = choose_bands(INDICES["ndvi"].roles, cube.wavelengths) or {"red": 0, "nir": -1}
    stored = piece.values[..., piece.raster.bands[[bands["red"], bands["nir"]]]]
    red, nir = np.moveaxis(stored, -1, 0).astype(np.float32)
    # A ratio, which shadows leave alone.
    return np.stack([(nir - red) / np.maximum(abs(nir) + abs(red), 1e-6), red])


def _bands(paths: Sequence[Path], plots: gpd.GeoDataFrame, settings: Settings) -> Bands:
    mosaic, nm = open_cube(paths, plots, settings)
    return Bands(mosaic, "reflectance", "1", {"wavelength": ("wavelength", nm, {"units": "nm"})})


SENSOR = Sensor(
    prefix=PREFIX,
    settings=SETTINGS,
    takes_terrain=False,
    version=8,
    open=open_flight,
    measure=measure,
    bands=_bands,
    file_per_band=True,
    inspect=inspect,
    preview=PixelPreview(
        classifier,
        "Cube in false colour (near infrared, red, green), without and with its mask. By default, cover "
        "counts mixed pixels in part, so it is less than the mask's area.",
        REACH,
    ),
    shift_channel=ShiftChannel.of_pixels(_shift_channels, own_position=True),
    methods=with_extras(methods),
    columns={
        **EXTRA_COLUMNS,
        "hsi_cover": Column("Cube cover", "fraction", "Share of the ground under leaves."),
        "hsi_ndvi_plot": Column("NDVI with soil", "", "NDVI of the mean spectrum of all the plot's pixels."),
        **quality_columns("hsi", "Cube"),
        "qc_hsi_plant_pixels": Column("Cube plant pixels", "", "Pixels behind the indices and band means."),
    },
    flags={
        **quality_flags("hsi"),
        "hsi_no_plants": "No pixel passed the plant mask, so there are no indices or band means.",
        **EXTRA_FLAGS,
        "hsi_not_masked": "Without red and near-infrared bands there is no cover, and means include soil.",
        **mask_flags("hsi"),
        **DOUBT_FLAGS,
        "hsi_too_bright": "Mean near-infrared reflectance is above 1.1. Check the scale and calibration.",
    },
    layer_files=(_MASK_FILE,),
)
