"""A line scanner flown over the field. Every return is a ray that met a leaf or the soil."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path

import laspy
import numpy as np
import pyproj

from uavlai.files import PathLike
from uavlai.simulation.field import CRS, EAST, ELEVATION, NORTH, Field, Flight
from uavlai.simulation.foliage import leaves_over
from uavlai.simulation.rays import cast_fan
from uavlai.threads import thread_map

GROUND, PLANT, STRAY = 2, 3, 7
POINT = np.dtype(
    [
        *((name, "f8") for name in ("x", "y", "z", "terrain", "gps_time")),
        *((name, "f4") for name in ("scan_angle", "share")),
        *((name, "u2") for name in ("intensity", "source")),
        *((name, "u1") for name in ("return_number", "return_count", "kind")),
    ]
)

_ALTITUDE = 35.0
_LINE_SPACING = 16.0  # half a swath, so that two lines see each place, at up to 25 degrees
_SPEED = 4.0
_CELL = 0.05
_STRETCH_CELLS = 160
# A beam is three rays on a circle.
_RAYS = np.array([[0, 0.866, -0.866], [1, -0.5, -0.5]], np.float32)
_LEAF_REFLECTANCE = 0.45


def simulate_points(field: Field, flight: Flight) -> np.ndarray:
    """Fly a line scanner over a field.

    Parameters
    ----------
    field : Field
        The trial.
    flight : Flight
        How it is recorded.

    Returns
    -------
    ndarray
        A record per return, in scan order. Besides the fields of a LAS file it has the true class (`kind`),
        the true `terrain` beneath it in m, and its true `share` of the beam.

    Examples
    --------
    >>> from uavlai.simulation import Field, Flight, simulate_points
    >>> field = Field(plots=1, columns=1, rows=2, plot_length=2, margin=1, lai=2, height=0.5)
    >>> points = simulate_points(field, Flight(strays=0))
    >>> sorted(set(points["kind"].tolist()))
    [2, 3]
    """
    return np.concatenate(list(scan(field, flight)))


def scan(field: Field, flight: Flight) -> Iterator[np.ndarray]:
    """The returns, one stretch of a flight line at a time."""
    west, south, east, north = field.extent
    lines = int(np.ceil((east - west) / _LINE_SPACING)) + 1
    stretches = int(np.ceil((north - south) / (_STRETCH_CELLS * _CELL)))
    return thread_map(lambda part: _stretch(field, flight, *part), np.ndindex(lines, stretches))


def _stretch(field: Field, flight: Flight, line: int, stretch: int) -> np.ndarray:
    random = np.random.default_rng([field.seed, flight.seed, 4, line, stretch])
    first_track, first_y, last_x, last_y = field.extent
    track, south = first_track + line * _LINE_SPACING, first_y + stretch * _STRETCH_CELLS * _CELL
    north = south + _STRETCH_CELLS * _CELL
    # The aircraft follows the terrain: heights are worked from the soil beneath it.
    datum = float(field.relief(np.array(track), np.array((south + north) / 2)))
    relief = field.ridge + 25 * abs(field.slope) + 4 * sum(form.height for form in field.landforms)
    slant = 0.5 * (float(field.traits.height.max()) + relief) + 0.1
    west = max(track - _LINE_SPACING, first_track - slant)
    columns = round((min(track + _LINE_SPACING, last_x + slant) - west) / _CELL)

    counts = random.poisson(flight.density / 2 * _CELL**2, _STRETCH_CELLS * columns)
    row, column = np.divmod(np.repeat(np.arange(counts.size), counts), columns)
    beam = flight.beam / 2 * _RAYS
    aim_x = (west + (column + random.random(row.size)) * _CELL).astype(np.float32)[:, None] + beam[0]
    aim_y = (south + (row + random.random(row.size)) * _CELL).astype(np.float32)[:, None] + beam[1]
    lean = (track - aim_x) / _ALTITUDE
    soil = np.zeros_like(aim_x)
    for _ in range(7):
        soil = field.relief(aim_x + lean * soil, aim_y) - datum

    leaves = leaves_over(field, (west, south, west + columns * _CELL, north), slant)
    leaves[:, 2] -= datum
    top = soil.copy()
    starts = np.concatenate([[0], np.cumsum(counts)])
    cast_fan(leaves, track, _ALTITUDE, (west, south, _CELL, columns), starts, aim_x, aim_y, flight.beam, top)

    reflectance = np.where(top > soil, _LEAF_REFLECTANCE, field.soil)
    pulse, ray, energy, share, number, count = _echoes(top, reflectance, flight)
    lean, z = lean[pulse, ray], top[pulse, ray].astype(float)
    kind = np.where(z > soil[pulse, ray], PLANT, GROUND)
    z += random.normal(0, flight.noise, z.size) / np.hypot(1, lean)
    stray = random.random(z.size) < flight.strays
    z[stray] = soil[pulse, ray][stray] - random.uniform(0.15, 2, stray.sum())
    x, y = aim_x[pulse, ray] + lean * z, aim_y[pulse, ray].astype(float)

    points = np.empty(z.size, POINT)
    points["x"], points["y"] = x + EAST + flight.shift[0], y + NORTH + flight.shift[1]
    offset = flight.z_offset + flight.strip_offset * (line % 2)
    points["z"] = z + datum + ELEVATION + offset
    points["terrain"] = field.relief(x, y) + ELEVATION + offset
    flown = line * (last_y - first_y + 40) + south - first_y + (north - south) * pulse / max(len(top), 1)
    points["gps_time"] = 300_000 + flown / _SPEED
    points["scan_angle"] = -np.degrees(np.arctan(lean))
    points["intensity"] = np.maximum(60_000 * energy * random.lognormal(-0.7, 0.12, z.size), 1)
    points["source"], points["return_number"], points["return_count"] = line + 1, number, count
    points["kind"], points["share"] = np.where(stray, STRAY, kind), share
    return points[field.surveyed(x, y)]


def _echoes(top: np.ndarray, reflectance: np.ndarray, flight: Flight) -> tuple[np.ndarray, ...]:
    """The pulse, ray, energy, share of the beam, return number and return count of each echo."""
    order = np.argsort(-top, axis=1)
    high, middle, low = np.take_along_axis(top, order, axis=1).T
    first, second, third = np.take_along_axis(reflectance, order, axis=1).T / 3
    dual = high - low > flight.dead_zone
    two_early = high - middle < middle - low
    early = np.where(two_early, first + second, first)
    total = first + second + third
    rays = np.column_stack([np.where(dual | flight.leading_edge, order[:, 0], order[:, 1]), order[:, 2]])
    energy = np.column_stack([np.where(dual, early, total), total - early])
    pulse, echo = np.nonzero(np.column_stack([np.ones_like(dual), dual]))
    share = np.where(dual, (1 + two_early) / 3, 1)[pulse]
    return pulse, rays[pulse, echo], energy[pulse, echo], abs(echo - share), echo + 1, dual[pulse] + 1


def write_cloud(field: Field, flight: Flight, path: PathLike) -> None:
    """Write the returns, unclassified, as LAS 1.4 or LAZ.

    Parameters
    ----------
    field : Field
        The trial.
    flight : Flight
        How it is recorded.
    path : path
        The file to write. One of the same name is replaced.

    Returns
    -------
    None

    Examples
    --------
    >>> from uavlai.simulation import Field, Flight, write_cloud
    >>> field = Field(plots=1, columns=1, rows=2, plot_length=2, margin=1, lai=2, height=0.5)
    >>> write_cloud(field, Flight(), "lidar.laz")
    """
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.scales, header.offsets = np.full(3, 0.001), np.array([EAST, NORTH, 0])
    header.system_identifier, header.creation_date = "SIMULATED", date(2024, 1, 1)
    header.add_crs(pyproj.CRS(CRS))
    with laspy.open(Path(path), "w", header=header) as writer:
        for points in scan(field, flight):
            record = laspy.ScaleAwarePointRecord.zeros(len(points), header=header)
            for name in ("x", "y", "z", "intensity", "gps_time", "return_number"):
                record[name] = points[name]
            record["number_of_returns"], record["point_source_id"] = points["return_count"], points["source"]
            record["scan_angle"] = np.round(points["scan_angle"] / 0.006)
            writer.write_points(record)
