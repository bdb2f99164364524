"""Open point clouds and check their headers against the plots."""

from __future__ import annotations

import struct
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from uavlai.errors import InputError
from uavlai.files import existing_file
from uavlai.readers.clouds.las_crs import Stated, stated_crs
from uavlai.readers.clouds.plain import Columns, plain_format, read_plain, xyz_height_unit_m
from uavlai.readers.crs import crs_beside, crs_name, datum_notes, no_overlap, parse_crs, reproject
from uavlai.readers.height_units import HeightUnit, vertical_unit_m
from uavlai.readers.patterns import beside
from uavlai.readers.plots import check_plot_area
from uavlai.settings import Settings

if TYPE_CHECKING:
    import laspy

# Past this, the cells in which points are filed grow too large to fetch in bounded memory.
MOST_PLOT_AREA_HA = 5_000

_SAMPLE_POINTS, _SCAN_POINTS = 2_000, 500_000
# Positions any coarser than this would put points in the neighbouring row or plot.
_COARSEST_M = 0.07
METRES_PER_DEGREE = 111_000
# Point formats from 6 on have wider bit fields, and count the scan angle in steps of 0.006 degrees (LAS 1.4).
FIRST_WIDE_FORMAT, _WIDE_ANGLE_STEP_DEG = 6, 0.006


@dataclass(frozen=True)
class CloudFile:
    """A checked file. `xy_scale` takes its x and y to the units of `crs`; `bounds` is in those units."""

    path: Path
    crs: pyproj.CRS
    crs_is_guess: bool
    xy_scale: float
    z_unit: HeightUnit
    bounds: tuple[float, ...]
    point_count: int
    plots_covered: int
    facts: dict[str, str]
    notes: list[str]
    standard_time: bool
    angle_step_deg: float

    @property
    def files(self) -> list[Path]:
        """The cloud, and the .prj that may give its CRS."""
        return [self.path, *beside(self.path, ".prj")]


class _Header(NamedTuple):
    """`step` is the precision of x and y, if they are floats. `standard_time` is bit 0 of a LAS header."""

    format: str
    point_count: int
    bounds: np.ndarray
    stated: Stated
    standard_time: bool = False
    angle_step_deg: float = 1.0
    step: float = 0.0
    unplaced_rows: int = 0


def inspect_clouds(paths: Sequence[Path], plots: gpd.GeoDataFrame, settings: Settings) -> list[CloudFile]:
    """Check each file. Tiles that miss the plots are allowed, so long as one file touches them."""
    check_plot_area(plots, MOST_PLOT_AREA_HA, str(paths[0]))
    files = [_inspect(Path(path), plots, settings) for path in paths]
    if not any(file.plots_covered for file in files):
        raise misses_plots(files[0], plots)
    for file in files:
        if not file.plots_covered:
            file.notes.append(f"{file.path}: touches no plot.")
    for file in {file.crs.srs: file for file in reversed(files) if file.plots_covered}.values():
        file.notes.extend(datum_notes(file.path, file.crs, plots))
    return files


def misses_plots(file: CloudFile, plots: gpd.GeoDataFrame) -> InputError:
    """The error for a cloud with no point on any plot."""
    error = no_overlap(file.path, file.bounds, file.crs, plots)
    if file.crs_is_guess:
        return InputError(f"{error} The cloud states no CRS: give its own with --crs.")
    return error


def read_chunks(path: Path, chunk_points: int) -> Generator[laspy.ScaleAwarePointRecord | Columns]:
    """All the file's points, a chunk at a time."""
    if plain_format(path):
        yield from read_plain(path, chunk_points)
        return
    with _open(path) as reader:
        if reader.header.are_points_compressed:
            yield from reader.chunk_iterator(chunk_points)
        else:
            yield from _mapped_chunks(path, reader.header, chunk_points)


def _mapped_chunks(
    path: Path, header: laspy.LasHeader, chunk_points: int
) -> Iterator[laspy.ScaleAwarePointRecord]:
    """Nothing is copied, and the reading falls to the thread that takes the chunk."""
    import laspy

    form = header.point_format
    for first in range(0, header.point_count, chunk_points):
        start, count = header.offset_to_point_data + first * form.size, header.point_count - first
        # Copy-on-write arrays have the type of decoded ones, so the kernels are compiled only once.
        stored = np.asarray(np.memmap(path, form.dtype(), "c", start, min(count, chunk_points)))
        yield laspy.ScaleAwarePointRecord(stored, form, header.scales, header.offsets)


def typical_height(path: Path) -> float:
    """The median height of the first points, in the file's own unit."""
    with closing(read_chunks(path, _SAMPLE_POINTS)) as chunks:
        return float(np.median(np.asarray(next(chunks)["z"])))


@contextmanager
def _open(path: Path) -> Iterator[laspy.LasReader]:
    # A tenth of a second, which a surface model over a raster terrain is spared.
    import laspy
    import lazrs

    field = laspy.DecompressionSelection
    needed = field.all() & ~(field.RGB | field.NIR | field.WAVEPACKET | field.ALL_EXTRA_BYTES)
    try:
        with laspy.open(path, decompression_selection=needed) as reader:
            yield reader
    except InputError:
        raise
    except (laspy.LaspyException, lazrs.LazrsError, ValueError, OSError, struct.error, MemoryError) as error:
        raise InputError(
            f"{path}: is not a point cloud, or is truncated or damaged ({error}). Export it again."
        ) from None


def _las_header(path: Path) -> _Header:
    with _open(path) as reader:
        header = reader.header
        if header.point_count == 0:
            raise InputError(f"{path}: holds no points. Export the cloud again.")
        held = (path.stat().st_size - header.offset_to_point_data) // header.point_format.size
        if not header.are_points_compressed and held < header.point_count:
            raise InputError(
                f"{path}: is truncated: it holds {max(held, 0):,} of its {header.point_count:,} points. "
                "Copy or export it again."
            )
        bounds = _bounds(reader)
    kind = "LAZ" if header.are_points_compressed else "LAS"
    name = f"{kind} {header.version}, point format {header.point_format.id}"
    angle_step = _WIDE_ANGLE_STEP_DEG if header.point_format.id >= FIRST_WIDE_FORMAT else 1.0
    standard_time = bool(header.global_encoding.gps_time_type)
    return _Header(name, header.point_count, bounds, stated_crs(header), standard_time, angle_step)


def _plain_header(path: Path, name: str) -> _Header:
    """What a header would say, found by reading all the points."""
    count, step, corners, unplaced = 0, 0.0, [], list[int]()
    for chunk in read_plain(path, _SCAN_POINTS, unplaced.append):
        count += len(chunk["x"])
        corners += [(chunk["x"].min(), chunk["y"].min()), (chunk["x"].max(), chunk["y"].max())]
        if chunk["x"].dtype.kind == "f":
            step = max(step, float(np.spacing(np.abs(corners[-2:]).max())))
    if not count:
        raise InputError(f"{path}: holds no points. Export the cloud again.")
    bounds = np.concatenate([np.min(corners, axis=0), np.max(corners, axis=0)]).astype(float)
    z_unit_m = xyz_height_unit_m(path) if name == "XYZ" else None
    return _Header(name, count, bounds, Stated(None, None, z_unit_m), step=step, unplaced_rows=sum(unplaced))


def read_header(path: Path) -> _Header:
    header = _plain_header(path, name) if (name := plain_format(existing_file(path))) else _las_header(path)
    return header._replace(stated=header.stated._replace(crs=header.stated.crs or crs_beside(path)))


def xy_scale_of(crs: pyproj.CRS, stated: Stated) -> float:
    """Some writers give the EPSG code of a system in metres, and a unit key that says the file is in feet."""
    if crs.is_geographic or not stated.xy_unit_m:
        return 1.0
    scale = stated.xy_unit_m / crs.axis_info[0].unit_conversion_factor
    return 1.0 if abs(scale - 1) < 1e-9 else scale


def _inspect(path: Path, plots: gpd.GeoDataFrame, settings: Settings) -> CloudFile:
    header = read_header(path)
    stated, notes = header.stated, []
    if header.unplaced_rows:
        notes.append(f"{path}: {header.unplaced_rows:,} rows lack x, y or z, and were left out.")
    crs = stated.crs or (parse_crs(settings.crs) if settings.crs else plots.crs)
    guess = stated.crs is None and not settings.crs
    if guess and crs.is_geographic:
        raise InputError(f"{path}: states no CRS. Give it with --crs, as in --crs EPSG:32616.")
    if crs.is_geocentric:
        raise InputError(f"{path}: has Earth-centred coordinates. Export it in a projected CRS such as UTM.")
    if stated.crs is None:
        notes.append(
            f"{path}: states no CRS; {crs_name(crs)} was taken from {'the plots' if guess else '--crs'}."
        )

    crs_unit = 1.0 if crs.is_geographic else crs.axis_info[0].unit_conversion_factor
    xy_scale = xy_scale_of(crs, stated)
    xy_unit = crs_unit * xy_scale
    z_unit = HeightUnit.of(settings.height_unit, stated.z_unit_m or vertical_unit_m(crs), xy_unit)
    notes += z_unit.notes(path.name)
    if (step_m := header.step * (METRES_PER_DEGREE if crs.is_geographic else xy_unit)) > _COARSEST_M:
        raise InputError(
            f"{path}: stores its positions as 32-bit numbers, which round them to {step_m:.2f} m. "
            "Export it as LAS, or with double precision."
        )
    bounds = header.bounds * xy_scale
    extent = gpd.GeoSeries([shapely.box(*bounds)], crs=crs.to_2d())
    covered = int(shapely.intersects(reproject(plots, crs), extent[0]).sum())

    facts = {
        "format": header.format,
        "CRS": crs_name(crs) + " (assumed)" * (stated.crs is None),
        "points": f"{header.point_count:,}",
        "height unit": "metre" if z_unit.metres == 1 else z_unit.name,
    }
    if area := _area_m2(extent[0], crs, crs_unit):
        facts["density"] = f"{header.point_count / area:.3g} points/m2 over its extent"
    return CloudFile(
        path=path,
        crs=crs.to_2d(),
        crs_is_guess=guess,
        xy_scale=xy_scale,
        z_unit=z_unit,
        bounds=tuple(bounds),
        point_count=header.point_count,
        plots_covered=covered,
        facts=facts,
        notes=notes,
        standard_time=header.standard_time,
        angle_step_deg=header.angle_step_deg,
    )


def _bounds(reader: laspy.LasReader) -> np.ndarray:
    """The header's extent if the first points agree with it. Some writers leave it at zero or stale."""

    def extent(points: laspy.ScaleAwarePointRecord) -> np.ndarray:
        x, y = np.asarray(points.x), np.asarray(points.y)
        return np.array([[x.min(), y.min()], [x.max(), y.max()]])

    header, first = reader.header, extent(reader.read_points(_SAMPLE_POINTS))
    low, high, slack = header.mins[:2], header.maxs[:2], abs(header.scales[:2])
    if (
        (low - slack <= first[0]).all()
        and (first[1] <= high + slack).all()
        and np.isfinite([low, high]).all()
    ):
        return np.concatenate([low, high])
    corners = np.vstack([first, *map(extent, reader.chunk_iterator(_SCAN_POINTS))])
    return np.concatenate([corners.min(axis=0), corners.max(axis=0)])


def _area_m2(extent: shapely.Polygon, crs: pyproj.CRS, unit_m: float) -> float:
    globe = pyproj.Geod(ellps="WGS84")
    area = globe.geometry_area_perimeter(extent)[0] if crs.is_geographic else extent.area * unit_m**2
    return abs(area) if np.isfinite(area) else 0.0
