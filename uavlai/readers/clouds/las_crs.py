"""The coordinate system and units that a LAS header states."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import pyproj

from uavlai.readers.height_units import FOOT, US_FOOT, vertical_unit_m

if TYPE_CHECKING:
    import laspy

# GeoTIFF keys, and the EPSG codes of the metre, the foot and the US survey foot.
_MODEL, _GEOGRAPHIC, _PROJECTED, _XY_UNIT, _VERTICAL, _Z_UNIT = 1024, 2048, 3072, 3076, 4096, 4099
_METRES = {9001: 1.0, 9002: FOOT, 9003: US_FOOT}


class Stated(NamedTuple):
    """The header's CRS, and the metres in one unit of XY and of Z where it says so apart from that CRS."""

    crs: pyproj.CRS | None
    xy_unit_m: float | None
    z_unit_m: float | None


def stated_crs(header: laspy.LasHeader) -> Stated:
    """Of WKT and GeoTIFF keys, the one that the header's WKT bit names; the other if that states nothing.

    The bit is part of LAS 1.4. Older files have no place for WKT, so one that has it was given it on purpose.
    """
    from laspy.vlrs.known import GeoKeyDirectoryVlr, WktCoordinateSystemVlr

    # A file that was edited in place has its new records last, and they replace the earlier ones.
    records = [*header.vlrs, *(header.evlrs or [])]
    keys = {
        key.id: key.value_offset
        for record in records
        if isinstance(record, GeoKeyDirectoryVlr)
        for key in record.geo_keys
        if key.tiff_tag_location == 0
    }
    z_unit = _METRES.get(keys.get(_Z_UNIT, 0)) or vertical_unit_m(_crs(keys.get(_VERTICAL)))
    # A projection of the user's own has no code, and its geographic base must not stand in for it.
    projected = keys.get(_PROJECTED) or keys.get(_MODEL) == 1
    keyed = _crs(keys.get(_PROJECTED if projected else _GEOGRAPHIC))
    if keyed is None or header.global_encoding.wkt or header.version.minor < 4:
        for record in reversed(records):
            if isinstance(record, WktCoordinateSystemVlr) and (crs := _crs(record.string)):
                return Stated(crs, None, vertical_unit_m(crs) or z_unit)
    return Stated(keyed, _METRES.get(keys.get(_XY_UNIT, 0)), z_unit)


def _crs(code: str | int | None) -> pyproj.CRS | None:
    try:
        return pyproj.CRS.from_user_input(code) if code else None
    except pyproj.exceptions.CRSError:
        return None
