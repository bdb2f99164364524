"""Where a trial lies: coordinates as users give them, and a plane in metres to lay plots out on."""

import os
import re
from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pyproj

from uavlai.errors import InputError
from uavlai.readers.crs import crs_name, is_true_metres, parse_crs, reproject
from uavlai.readers.field_plan import read_corners

_LON_LAT = pyproj.CRS("EPSG:4326")
_NUMBER = r"[+-]?\d+(?:\.\d*)?"


@dataclass
class Site:
    """`points` are metres in the CRS `plane`, where the north of the user's `crs` has the bearing `north`."""

    crs: pyproj.CRS
    plane: pyproj.CRS
    points: np.ndarray
    north: float

    def to_crs(self, polygons: np.ndarray) -> np.ndarray:
        """Polygons of the plane in the user's CRS."""
        return reproject(gpd.GeoSeries(polygons.ravel(), crs=self.plane), self.crs).reshape(polygons.shape)


def given_numbers(value: Any, count: int, option: str, example: str) -> np.ndarray:
    """`count` numbers, from nested sequences or from text such as `1.5,6` or `1.5x6`."""
    try:
        parts = re.split(r"[\s,;x]+", value.strip()) if isinstance(value, str) else value
        found = np.array(parts, float).ravel()
    except (ValueError, TypeError):
        found = np.empty(0)
    if len(found) != count or not (np.abs(found) < 1e9).all():
        raise InputError(f"{option} needs {count} numbers with decimal points, as in {option} {example}.")
    return found


def read_site(corners: Any, origin: Any, crs: Any, mosaic_crs: pyproj.CRS | None) -> Site:
    """The four corners, or the origin. The CRS is their file's, else `crs`, else lon/lat or the mosaic's."""
    stated = None
    if origin is not None:
        points = given_numbers(origin, 2, "--origin", "296638,4888016")
    elif isinstance(corners, os.PathLike) or (
        isinstance(corners, str) and not re.fullmatch(rf"\s*{_NUMBER}([\s,;]+{_NUMBER})+\s*", corners)
    ):
        points, stated = read_corners(corners)
        if len(points) != 4 or not np.isfinite(points).all():
            raise InputError(
                f"{corners}: does not hold four corners. Give four points, or a four-sided polygon."
            )
    else:
        points = given_numbers(corners, 8, "--corners", '"X1,Y1 X2,Y2 X3,Y3 X4,Y4"')
    points = points.reshape(-1, 2)
    x, y = points.mean(axis=0)
    degrees = bool((np.abs(points) <= 180).all())
    if stated is not None and stated.is_geographic and not degrees:
        stated = None  # GeoJSON that names no CRS is read as lon/lat whatever its numbers are
    own = stated or (parse_crs(crs) if crs else _LON_LAT if degrees else mosaic_crs)
    if own is None:
        raise InputError(
            f"The CRS of {x:.10g}, {y:.10g} is unknown. Give it, as in --crs EPSG:32616, or a mosaic."
        )
    own = own.to_2d()
    if own.is_engineering:
        return Site(own, own, points, 0.0)
    if own.is_geographic and not (degrees and -60 < y < 80):
        raise InputError(
            f"No field lies at longitude {x:.10g}, latitude {y:.10g}. Give longitude first, "
            "or the right --crs."
        )
    try:
        to_degrees = pyproj.Transformer.from_crs(own, own.geodetic_crs, always_xy=True)
        lon, lat = to_degrees.transform(x, y, errcheck=True)
        if is_true_metres(own, x, y):
            return Site(own, own, points, 0.0)
        around = pyproj.crs.coordinate_operation.AzimuthalEquidistantConversion(lat, lon)
        plane = pyproj.crs.ProjectedCRS(around, geodetic_crs=own.geodetic_crs)
        move = pyproj.Transformer.from_crs(own, plane, always_xy=True).transform
        north = np.subtract(move(x, y + (1e-5 if own.is_geographic else 1)), move(x, y))
        in_plane = np.column_stack(move(points[:, 0], points[:, 1], errcheck=True))
        return Site(own, plane, in_plane, np.degrees(np.arctan2(*north)))
    except pyproj.exceptions.ProjError:
        raise InputError(
            f"{x:.10g}, {y:.10g} is no place in {crs_name(own)}. Check the numbers and --crs."
        ) from None
