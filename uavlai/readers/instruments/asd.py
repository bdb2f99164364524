"""ASD FieldSpec and HandHeld binary files, versions 1 to 8."""

import datetime as dt
import struct
from pathlib import Path

import numpy as np

from uavlai.errors import InputError
from uavlai.methods.vegetation.reflectance import ratio
from uavlai.readers.instruments.scan import Scan, damaged

SIGNATURES = (b"ASD", b"asd", *(b"as%d" % version for version in range(2, 9)))
_HEADER_BYTES = 484
_NUMBER_TYPES = {0: "<f4", 1: "<i4", 2: "<f8"}
_RAW, _REFLECTANCE, _RADIANCE, _ABSOLUTE_REFLECTANCE = 0, 1, 2, 8
_SATURATION_BITS = 0b111


def read_asd(path: Path, data: bytes) -> Scan:
    """From version 2 on, a file always stores raw counts, together with the last white reference."""
    try:
        return _scan(path, data)
    except InputError:
        raise
    except (struct.error, ValueError, KeyError):
        raise damaged(path, "is a damaged or incomplete ASD file") from None


def _scan(path: Path, data: bytes) -> Scan:
    dark_corrected, _, kind, _, first_nm, step_nm, number_type = struct.unpack_from("<BiBiffB", data, 181)
    (bands,) = struct.unpack_from("<H", data, 204)
    (integration_ms,) = struct.unpack_from("<I", data, 390)
    gain1, gain2, _, _, *splices = struct.unpack_from("<4H2f", data, 436)
    if kind not in (_RAW, _REFLECTANCE, _RADIANCE, _ABSOLUTE_REFLECTANCE):
        raise InputError(
            f"{path}: was saved as irradiance, transmittance or the like, which is not reflectance. "
            "Leave it out, or measure in reflectance or raw mode."
        )
    nm = first_nm + step_nm * np.arange(bands)
    stored = np.frombuffer(data, _NUMBER_TYPES[number_type], bands, _HEADER_BYTES)
    scan = Scan(path, nm, _time(data), dark_corrected=bool(dark_corrected))
    scan.splices_nm = tuple(splice for splice in splices if nm[0] < splice < nm[-1])
    if data[422] & _SATURATION_BITS:
        scan.flags.append("spectra_saturated")
    if data[:3] == b"ASD" and kind in (_REFLECTANCE, _ABSOLUTE_REFLECTANCE):
        scan.reflectance = stored.astype(float)
        return scan

    # Counts are proportional to integration time in the first detector, and to 2048 / gain in the others.
    scan.signal = stored.astype(float)
    exposures = np.array([integration_ms, 2048 / max(gain1, 1), 2048 / max(gain2, 1)])
    scan.exposure = exposures[np.searchsorted(scan.splices_nm, nm)]
    if data[:3] != b"ASD":
        end = _HEADER_BYTES + stored.nbytes
        has_white, _, _, note_bytes = struct.unpack_from("<H2dH", data, end)
        white = np.frombuffer(data, stored.dtype, bands, end + 20 + note_bytes)
        if has_white and dark_corrected and white.any():
            scan.reflectance = ratio(scan.signal, white.astype(float))
    elif kind == _RADIANCE:
        scan.unit, scan.exposure = "radiance", 1.0
    return scan


def _time(data: bytes) -> dt.datetime | None:
    second, minute, hour, day, month, year = struct.unpack_from("<6h", data, 160)
    try:
        return dt.datetime(1900 + year, month + 1, day, hour, minute, second) if 80 < year < 300 else None
    except ValueError:
        return None
