"""What follows from the plants' mean spectrum: the usual indices, and whether they can be believed."""

from __future__ import annotations

import numpy as np
import pandas as pd

from uavlai.columns import Column
from uavlai.methods.vegetation.indices import DEFAULT_INDICES, choose_bands, index_values
from uavlai.methods.vegetation.plausibility import odd_plants
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.readers.rasters.reflectance import MULTISPECTRAL_BANDS
from uavlai.sensors.contract import Measurement
from uavlai.sensors.extras.joining import flags_column

_SAME_BAND_NM = 10

INDEX_COLUMNS = {
    f"hsi_{name}": Column(
        index.label,
        "",
        "Of the mean plant spectrum, at the bands nearest to "
        f"{', '.join(f'{role} {nm:g}'.replace('_', ' ') for role, nm in index.roles.items())} nm.",
    )
    for name, index in DEFAULT_INDICES.items()
}
SPECTRUM_FLAGS = {
    "hsi_undefined_index": "An index divides by zero on this plot's spectrum.",
    "hsi_odd_spectrum": "No crop or soil has such a spectrum. Check the order of the bands and their "
    "calibration.",
    "hsi_scale_in_doubt": "The file states no scale, and its values cannot confirm the one assumed. Band "
    "means, EVI2 and OSAVI depend on it: give --reflectance-scale.",
}


def usual_indices(
    mosaic: Mosaic, wavelengths: np.ndarray, spectra: np.ndarray, seen: np.ndarray
) -> Measurement:
    """From the plants' mean spectra as (plots, bands). `seen` marks the plots that have data."""
    used = _bands_used(wavelengths)
    values = {name: index_values(index, spectra, wavelengths) for name, index in DEFAULT_INDICES.items()}
    lacking = np.isnan([own for name, own in values.items() if used[name]]).any(axis=0)
    findings = [placed.raster.findings for placed in mosaic.placements if placed.touching.any()]
    raised = (
        lacking & np.isfinite(spectra).all(axis=1),
        odd_plants(spectra, wavelengths) | (seen & any("odd_spectra" in own for own in findings)),
        # One tile's leaves settle the scale of all.
        seen & all("scale_in_doubt" in own for own in findings),
    )
    table = {f"hsi_{name}": own for name, own in values.items()}
    table |= flags_column(dict(zip(SPECTRUM_FLAGS, raised, strict=True)))
    return Measurement(pd.DataFrame(table), record={"bands_nm": used})


def band_notes(mosaic: Mosaic, wavelengths: np.ndarray) -> list[str]:
    """Which wavelengths were assumed, and which bands stand in for an index's own."""
    origins = {raster.findings["wavelengths_from"] for raster in mosaic.rasters}
    listed = ", ".join(f"{nm:g}" for nm in wavelengths)
    used = _bands_used(wavelengths)
    swapped = {
        f"{band:g} for {DEFAULT_INDICES[name].roles[role]:g} nm": None
        for name, bands in used.items()
        for role, band in (bands or {}).items()
        if abs(band - DEFAULT_INDICES[name].roles[role]) > _SAME_BAND_NM
    }
    notes = []
    if "nominal" in origins:
        notes.append(
            f"The bands are known by name, and taken to be at {listed} nm. --camera gives exact ones."
        )
    elif swapped and len(wavelengths) >= MULTISPECTRAL_BANDS:
        notes.append(f"The cube's nearest bands stand in: {', '.join(swapped)}.")
    if "the camera's order" in origins:
        notes.append(f"The bands have no names, and were taken to be in rising order: {listed} nm.")
    if missing := [f"hsi_{name}" for name, bands in used.items() if not bands]:
        notes.append(f"The cube has no suitable bands for {', '.join(missing)}.")
    return notes


def _bands_used(wavelengths: np.ndarray) -> dict[str, dict[str, float] | None]:
    chosen = {
        name: choose_bands(own.roles, wavelengths, own.reach_nm) for name, own in DEFAULT_INDICES.items()
    }
    return {
        name: None if bands is None else {role: float(wavelengths[band]) for role, band in bands.items()}
        for name, bands in chosen.items()
    }
