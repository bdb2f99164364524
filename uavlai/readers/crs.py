"""Coordinate systems: naming them, moving plots between them, and working in metres."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from uavlai.errors import InputError
from uavlai.readers.patterns import beside
from uavlai.readers.text import read_text

# A map projection whose scale is off by more than this (Web Mercator, say) does not measure the ground.
_SCALE_TOLERANCE = 0.005
_LOCAL = 'LOCAL_CS["Local coordinates",UNIT["metre",1]]'

Move = Callable[[Any, Any], tuple[Any, Any]]


class PlotsElsewhere(InputError):
    """The file may be sound, but the plots do not lie on it."""


def parse_crs(text: Any) -> pyproj.CRS:
    """The CRS that the user gave with `--crs`. The word `local` means metres on a site's own grid."""
    try:
        return pyproj.CRS.from_user_input(_LOCAL if str(text).lower() == "local" else text)
    except pyproj.exceptions.CRSError:
        raise InputError(f"--crs {text}: not a known CRS. Give a code such as EPSG:32616.") from None


def crs_beside(file: Path) -> pyproj.CRS | None:
    """The CRS in a .prj beside the file, which GDAL reads for few formats."""
    for prj in beside(file, ".prj"):
        with suppress(pyproj.exceptions.CRSError):
            return pyproj.CRS(read_text(prj, 1).strip())
    return None


def crs_name(crs: Any) -> str:
    """A short name for messages, such as `EPSG:32616`."""
    crs = pyproj.CRS.from_user_input(crs)
    code = crs.to_json_dict().get("id")
    return f"{code['authority']}:{code['code']}" if code else crs.name


def mover(source: Any, target: Any) -> Move | None:
    """The function that takes x and y from one CRS to another, or None if they need no change."""
    return _mover(*(pyproj.CRS.from_user_input(crs).srs for crs in (source, target)))


@lru_cache(maxsize=32)
def _mover(source: str, target: str) -> Move | None:
    start, end = pyproj.CRS(source).to_2d(), pyproj.CRS(target).to_2d()
    # Formats keep different parts of a local system's name, so two of them are taken to be one site's grid.
    if start.is_engineering and end.is_engineering:
        factor = start.axis_info[0].unit_conversion_factor / end.axis_info[0].unit_conversion_factor
        return None if factor == 1 else lambda x, y: (x * factor, y * factor)
    return None if start == end else pyproj.Transformer.from_crs(start, end, always_xy=True).transform


def reproject(plots: gpd.GeoDataFrame | gpd.GeoSeries, crs: Any) -> np.ndarray:
    """The plots' polygons in another CRS. One that has no place there comes back empty."""
    moved = np.array(plots.geometry.array)
    try:
        if move := mover(plots.crs, crs):
            moved = shapely.transform(moved, move, interleaved=False)
    except pyproj.exceptions.ProjError:
        raise PlotsElsewhere(
            f"The plots ({crs_name(plots.crs)}) cannot be placed in {crs_name(crs)}. "
            "Georeference both in a real-world CRS."
        ) from None
    moved[~np.isfinite(shapely.bounds(moved)).all(axis=1)] = shapely.Polygon()
    return moved


def metric_crs(plots: gpd.GeoDataFrame | gpd.GeoSeries) -> pyproj.CRS:
    """A CRS whose units are metres on the ground at the plots: their own if it is, else their UTM zone."""
    crs = plots.crs
    if is_true_metres(crs, *plots.total_bounds[:2]):
        return crs
    return pyproj.CRS(_LOCAL) if crs.is_engineering else _utm_zone(crs.srs, *plots.total_bounds)


@lru_cache(maxsize=32)
def _utm_zone(crs: str, *bounds: float) -> pyproj.CRS:
    """Searching PROJ's database takes some hundredths of a second, and a run asks for each step."""
    return gpd.GeoSeries([shapely.box(*bounds)], crs=crs).estimate_utm_crs()


def in_metres(plots: gpd.GeoDataFrame | gpd.GeoSeries) -> gpd.GeoSeries:
    """The plots' polygons in their `metric_crs`."""
    crs = metric_crs(plots)
    return gpd.GeoSeries(reproject(plots, crs), plots.index, crs)


def is_true_metres(crs: pyproj.CRS, x: float, y: float) -> bool:
    """Whether one unit of the CRS is one metre on the ground, in every direction, at this point."""
    if not crs.is_projected or crs.axis_info[0].unit_conversion_factor != 1:
        return crs.is_engineering and crs.axis_info[0].unit_conversion_factor == 1
    projection = pyproj.Proj(crs)
    factors = projection.get_factors(*projection(x, y, inverse=True))
    return max(abs(factors.meridional_scale - 1), abs(factors.parallel_scale - 1)) < _SCALE_TOLERANCE


def datum_notes(path: Path, crs: pyproj.CRS, plots: gpd.GeoDataFrame | gpd.GeoSeries) -> list[str]:
    """A warning if the step from the plots' datum to a file's may move them by a plot's width or more."""
    start, end = plots.crs.to_2d(), crs.to_2d()
    if start.is_engineering or end.is_engineering or start.datum == end.datum:
        return []
    step = pyproj.Transformer.from_crs(start, end, always_xy=True)
    step.transform(*plots.total_bounds[:2])
    # PROJ picks among several operations by location. If it has only one, asking for its choice fails.
    with suppress(pyproj.exceptions.ProjError):
        step = step.get_last_used_operation()
    outlines = in_metres(plots.geometry[~plots.is_empty].iloc[:: len(plots) // 100 + 1])
    width_m = 2 * np.median(shapely.length(shapely.maximum_inscribed_circle(outlines.to_numpy())))
    if 0 <= step.accuracy < round(width_m, 1):
        return []
    accuracy = f"is accurate to only {step.accuracy:g} m" if step.accuracy > 0 else "has no known accuracy"
    return [
        f"{path.name} is on another datum ({crs_name(crs)}) than the plots ({crs_name(plots.crs)}). The step "
        f"between them {accuracy}, and a plot is {width_m:.1f} m wide. Check in QGIS that the plots lie on "
        "the crop, or save them in the file's CRS."
    ]


def no_overlap(path: Path | str, bounds: Any, crs: Any, plots: gpd.GeoDataFrame) -> InputError:
    """The error for data that no plot touches. `bounds` is (left, bottom, right, top) in `crs`."""

    def extent(box: Any) -> str:
        return "x {0:.10g} to {2:.10g}, y {1:.10g} to {3:.10g}".format(*box)

    return PlotsElsewhere(
        f"{path}: no plot touches the data. The data cover {extent(bounds)} in {crs_name(crs)}; the plots "
        f"cover {extent(plots.total_bounds)} in {crs_name(plots.crs)}. Check that both are of the same field "
        "and state the right CRS."
    )
