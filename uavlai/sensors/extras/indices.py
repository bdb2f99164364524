"""The columns of the indices that the user asked for, from each plot's mean plant spectrum or colour."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from uavlai.columns import Column
from uavlai.errors import InputError
from uavlai.methods.vegetation.band_letters import REACH_NM, THERMAL, letter_of, nearest_bands, variable_value
from uavlai.methods.vegetation.indices import DEFAULT_INDICES
from uavlai.readers.index_catalogue import Request, requested_indices
from uavlai.sensors.contract import Measurement
from uavlai.sensors.extras.joining import flags_column
from uavlai.settings import Settings

# The centres of a colour camera's channels are not stated. These are typical, in nm.
_COLOUR_NM = {"R": 600.0, "G": 530.0, "B": 460.0}
# Indices that the RGB sensor always gives, by the same formula.
_IN_RGB = ("gli", "ngrdi", "vari")
_KELVIN = 273.15


def check_indices(settings: Settings, sensors: Collection[str]) -> None:
    """Refuse indices and texture that none of these sensors could give."""
    if (settings.index or settings.texture) and not {"rgb", "cube"} & set(sensors):
        raise InputError("--index and --texture are measured on imagery. Add --rgb or --cube.")
    for request in [] if "cube" in sensors else requested_indices(settings.index or []):
        if lacking := [band for band in request.bands if band not in _COLOUR_NM]:
            raise InputError(
                f"--index {request.name}: needs {' and '.join(lacking)}, and an RGB mosaic has only R, G and "
                "B. Add a multispectral mosaic as --cube."
            )


def cube_requests(settings: Settings, wavelengths: np.ndarray, thermal: bool) -> list[tuple[Request, Any]]:
    """Each index beyond the usual ones, with the positions of its bands, or None if the cube lacks one."""
    requests = [own for own in requested_indices(settings.index or []) if own.name not in DEFAULT_INDICES]
    return [
        (own, nearest_bands([band for band in own.bands if band != THERMAL], wavelengths))
        if thermal or THERMAL not in own.bands
        else (own, None)
        for own in requests
    ]


def cube_notes(requests: Iterable[tuple[Request, Any]], wavelengths: np.ndarray) -> list[str]:
    """What a user should know of how the requests are met."""
    notes = []
    for request, positions in requests:
        if positions is None:
            notes.append(
                f"The cube lacks the bands of hsi_{request.name} ({', '.join(request.bands)}): it is empty."
            )
            continue
        # The red edge is steep, so an index on another of its bands is another index.
        far = [
            f"{band} is the band at {wavelengths[at]:g} nm"
            for band, at in positions.items()
            if band.startswith("RE") and abs(wavelengths[at] - letter_of(band).nm) > REACH_NM
        ]
        notes += [f"In hsi_{request.name}, {' and '.join(far)}."] * bool(far) + _soil_factor(request)
    return notes


def cube_indices(
    requests: Iterable[tuple[Request, Any]], spectra: np.ndarray, wavelengths: np.ndarray, celsius: Any
) -> Measurement:
    """From the plants' mean spectra as (plots, bands), and their temperature if the cube has one."""
    found = Measurement(pd.DataFrame(), record={"indices": {}})
    values, undefined = {}, np.zeros(len(spectra), bool)
    for request, positions in requests:
        name = f"hsi_{request.name}"
        nm = {band: float(wavelengths[at]) for band, at in (positions or {}).items()}
        values[name] = np.full(len(spectra), np.nan)
        if positions is not None:
            known = {band: spectra[:, at] for band, at in positions.items()} | {THERMAL: celsius + _KELVIN}
            values[name] = _values(request, known, nm)
            undefined |= np.isnan(values[name]) & np.isfinite(spectra).all(axis=1)
        found.columns[name] = _column(request, "Of the mean plant spectrum")
        found.record["indices"][name] = {"formula": _formula(request), "bands_nm": nm or None}
    found.table = pd.DataFrame(values | flags_column({"hsi_undefined_index": undefined}))
    return found


def colour_indices(settings: Settings, table: pd.DataFrame) -> Measurement:
    """Those that need only red, green and blue, from the plants' mean colour on a scale of 0 to 1."""
    found = Measurement(pd.DataFrame(), record={"indices": {}})
    colour = {band: table[f"rgb_{band.lower()}"].to_numpy(float) / 255 for band in _COLOUR_NM}
    values, undefined = {}, np.zeros(len(table), bool)
    for request in requested_indices(settings.index or []):
        if request.name in _IN_RGB or not set(request.bands) <= set(colour):
            continue
        if (name := f"rgb_{request.name}") in table:
            found.notes.append(f"{name} has a formula of its own, so the catalogue's is {name}_catalogue.")
            name += "_catalogue"
        values[name] = _values(request, colour, _COLOUR_NM)
        undefined |= np.isnan(values[name]) & np.isfinite(colour["G"])
        found.columns[name] = _column(request, "Of the plants' mean colour, from 0 to 1")
        found.record["indices"][name] = {"formula": _formula(request)}
    found.table = pd.DataFrame(values | flags_column({"rgb_undefined_index": undefined}))
    return found


def _values(request: Request, bands: Mapping[str, Any], nm: Mapping[str, float]) -> np.ndarray:
    known = {**bands, **request.constants}
    return request.formula.values({name: variable_value(name, known, nm) for name in request.formula.names})


def _formula(request: Request) -> str:
    return ", ".join([request.typed, *(f"{name} = {value:g}" for name, value in request.constants.items())])


def _column(request: Request, of: str) -> Column:
    return Column(request.label, "", f"{of}: {_formula(request)}.")


def _soil_factor(request: Request) -> list[str]:
    """The catalogue has one default L for all indices, which is EVI's."""
    if request.constants.get("L") == 1 and "Soil" in request.label:
        return [f"hsi_{request.name} has the catalogue's L = 1. For the usual 0.5, write it as SAVI(L=0.5)."]
    return []
