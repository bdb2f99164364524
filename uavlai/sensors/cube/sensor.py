"""Hyperspectral cubes and multispectral mosaics: cover, indices and the mean spectrum of the plants."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from uavlai.columns import FLAGS, Column, band_name, join_flags
from uavlai.methods.vegetation.cube_mask import (
    NDVI_GUARD,
    Greenness,
    greenness,
    leaf_pixels,
    plant_pixels,
    pooled,
)
from uavlai.methods.vegetation.indices import INDICES, choose_bands, index_values, ndvi
from uavlai.methods.vegetation.spectra_sums import band_sums
from uavlai.readers.rasters.cube import open_cube
from uavlai.readers.rasters.layers import MaskLayer
from uavlai.readers.rasters.mosaic import quality_columns, quality_flags
from uavlai.readers.rasters.piece import Piece
from uavlai.readers.rasters.reflectance import check_assumed_scale
from uavlai.sensors.contract import Job, Measurement, Sensor, SourceInfo
from uavlai.settings import Settings

_MASK_FILE = "hsi_mask.tif"
_BRIGHTEST_CANOPY = 1.1
_SAME_BAND_NM = 10


class _Mask(NamedTuple):
    """The positions of the mask's bands, and its thresholds."""

    red: int
    nir: int
    least_nir: float
    least_ndvi: float | None


class _Sums(NamedTuple):
    """Of one piece. `plot` is its area, red and NIR; `plant` the plants' area, then `bands` their moments."""

    plot: np.ndarray
    plant: float
    plant_pixels: int
    bands: np.ndarray
    greenness: Greenness | None


def inspect(paths: Sequence[Path], plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> list[SourceInfo]:
    mosaic, wavelengths = open_cube(paths, plots, settings)
    rows = mosaic.describe()
    rows[0][3].extend(_band_notes(wavelengths))
    return [SourceInfo(*row) for row in rows]


def measure(paths: Sequence[Path], plots: gpd.GeoDataFrame, settings: Settings, job: Job) -> Measurement:
    mosaic, wavelengths = open_cube(paths, plots, settings)
    mask = _choose_mask(wavelengths, settings)
    layer = MaskLayer(mosaic) if job.layers and mask else None
    whole, moments = np.zeros((3, len(plots))), np.zeros((2, len(plots), len(wavelengths)))
    plant_area, plant_count = np.zeros(len(plots)), np.zeros(len(plots), int)
    histograms: dict[int, Greenness] = {}
    sum_piece = partial(_sum_piece, mask, not settings.published, layer)
    for plot, sums in mosaic.map(sum_piece, workers=settings.workers, advance=job.advance):
        whole[:, plot] += sums.plot
        moments[:, plot] += sums.bands
        plant_area[plot] += sums.plant
        plant_count[plot] += sums.plant_pixels
        if found := sums.greenness:
            histograms[plot] = pooled(histograms[plot], found) if plot in histograms else found
    if mask and plant_count.any():
        check_assumed_scale(mosaic.rasters, moments[0, :, mask.nir].sum() / plant_area.sum())
    if layer and job.layers:
        layer.save(job.layers / _MASK_FILE)

    with np.errstate(divide="ignore", invalid="ignore"):
        mean, mean_square = moments / plant_area[:, None]
        cover, red, nir = plant_area / whole[0], whole[1] / whole[0], whole[2] / whole[0]
        plot_ndvi = ndvi(red, nir)
    for plot, histogram in histograms.items():
        if plant_count[plot]:
            cover[plot] *= leaf_pixels(histogram) / plant_count[plot]
    deviation = np.sqrt(np.maximum(mean_square - mean**2, 0))

    table = pd.DataFrame(
        {f"hsi_{name}": index_values(index, mean, wavelengths) for name, index in INDICES.items()}
    )
    used = _bands_used(wavelengths)
    possible = [f"hsi_{name}" for name in INDICES if used[name]]
    raised = {
        "hsi_no_plants": (whole[0] > 0) & (plant_count == 0),
        "hsi_missing_bands": np.full(len(plots), len(possible) < len(INDICES)),
        "hsi_undefined_index": (plant_count > 0) & table[possible].isna().any(axis=1).to_numpy(),
        "hsi_not_masked": (whole[0] > 0) & (mask is None),
        "hsi_too_bright": nir > _BRIGHTEST_CANOPY,
    }
    table["hsi_cover"] = cover if mask else np.nan
    table["hsi_ndvi_plot"] = plot_ndvi if used["ndvi"] else np.nan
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
    record = {**mosaic.record, "mask": rule, "bands_nm": used}
    return Measurement(table, layers, record, [*mosaic.notes, *_band_notes(wavelengths)])


def _choose_mask(wavelengths: np.ndarray, settings: Settings) -> _Mask | None:
    guard = settings.ndvi_threshold
    if guard is None and not settings.published:
        guard = NDVI_GUARD
    roles = INDICES["ndvi"].roles
    bands = choose_bands(roles, wavelengths)
    if bands is None and guard is None:
        bands = choose_bands({"nir": roles["nir"]}, wavelengths)
    if bands is None:
        return None
    return _Mask(bands.get("red", bands["nir"]), bands["nir"], settings.nir_threshold, guard)


def _sum_piece(mask: _Mask | None, unmix: bool, layer: MaskLayer | None, piece: Piece) -> _Sums:
    raster, plant, histogram = piece.raster, piece.inside, None
    whole = np.array([np.count_nonzero(piece.inside), 0.0, 0.0])
    if mask:
        red, nir = (
            piece.values[..., band][piece.inside] * raster.gain[band] + raster.offset[band]
            for band in raster.bands[[mask.red, mask.nir]]
        )
        whole[1:] = red.sum(), nir.sum()
        passed = plant_pixels(red, nir, mask.least_nir, mask.least_ndvi)
        plant = np.zeros_like(piece.inside)
        plant[piece.inside] = passed
        if unmix:
            histogram = greenness(red, nir, passed)
        if layer:
            layer.add(piece, plant)
    count = int(np.count_nonzero(plant))
    total, squares = band_sums(piece.values, plant)[:, raster.bands]
    gain, offset = raster.gain[raster.bands], raster.offset[raster.bands]
    moments = gain * total + count * offset, gain**2 * squares + 2 * gain * offset * total + count * offset**2
    return _Sums(
        piece.weight * whole, piece.weight * count, count, piece.weight * np.array(moments), histogram
    )


def _bands_used(wavelengths: np.ndarray) -> dict[str, dict[str, float] | None]:
    chosen = {name: choose_bands(index.roles, wavelengths, index.reach_nm) for name, index in INDICES.items()}
    return {
        name: None if bands is None else {role: float(wavelengths[band]) for role, band in bands.items()}
        for name, bands in chosen.items()
    }


def _band_notes(wavelengths: np.ndarray) -> list[str]:
    used = _bands_used(wavelengths)
    swapped = {
        f"{band:g} for {INDICES[name].roles[role]:g} nm": None
        for name, bands in used.items()
        for role, band in (bands or {}).items()
        if abs(band - INDICES[name].roles[role]) > _SAME_BAND_NM
    }
    notes = [f"The cube's nearest bands stand in: {', '.join(swapped)}."] if swapped else []
    if missing := [f"hsi_{name}" for name, bands in used.items() if not bands]:
        notes.append(f"The cube has no suitable bands for {', '.join(missing)}.")
    return notes


def _index_column(name: str) -> Column:
    index = INDICES[name]
    bands = ", ".join(f"{role.replace('_', ' ')} {nm:g}" for role, nm in index.roles.items())
    return Column(index.label, "", f"Of the mean plant spectrum, at the bands nearest to {bands} nm.")


SENSOR = Sensor(
    prefix="hsi",
    measure=measure,
    inspect=inspect,
    columns={
        **{f"hsi_{name}": _index_column(name) for name in INDICES},
        "hsi_cover": Column("Cube cover", "fraction", "Share of the ground under leaves."),
        "hsi_ndvi_plot": Column("NDVI with soil", "", "NDVI of the mean spectrum of all the plot's pixels."),
        **quality_columns("hsi"),
        "qc_hsi_plant_pixels": Column("Cube plant pixels", "", "Pixels behind the indices and band means."),
    },
    flags={
        **quality_flags("hsi"),
        "hsi_no_plants": "No pixel passed the plant mask, so there are no indices or band means.",
        "hsi_missing_bands": "The camera has no suitable bands for some indices.",
        "hsi_undefined_index": "An index divides by zero on this plot's spectrum.",
        "hsi_not_masked": "Without red and near-infrared bands there is no cover, and means include soil.",
        "hsi_too_bright": "Mean near-infrared reflectance is above 1.1. Check the scale and calibration.",
    },
    layer_files=(_MASK_FILE,),
)
