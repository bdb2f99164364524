"""Points as columns for the methods, and as records for the store, with the passage from a file to those."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from uavlai.compiled import kernel
from uavlai.readers.clouds.las import FIRST_WIDE_FORMAT, CloudFile
from uavlai.readers.clouds.plain import Columns

if TYPE_CHECKING:
    import laspy

Chunk: TypeAlias = "laspy.ScaleAwarePointRecord | Columns"

# x and y are steps within the point's cell of the store, and z is in steps of a tenth of a millimetre. The
# scan angle is in the file's own steps. `returns` is the return's number plus 16 times their count.
RECORD = np.dtype(
    [
        *[("gps_time", "f8"), ("z", "i4"), ("source", "u4"), ("intensity", "f4")],
        *[("x", "u2"), ("y", "u2"), ("scan_angle", "i2"), ("returns", "u1"), ("classification", "u1")],
    ]
)
Z_STEPS_PER_M, _MOST_Z_STEPS = 10_000, 2.0**31 - 1

_LOW_NOISE, _HIGH_NOISE = 7, 18
# A scan angle in this range is wrong, since such a beam misses the ground. Larger ones count from the zenith.
_SIDEWAYS_DEG = (90, 135)


@dataclass(frozen=True)
class Points:
    """Returns in metres. `source` joins the point source ID and the scanner channel.

    `scan_angle` is in degrees, with its sign, or 0 where it is unusable. `gps_time` is 0
    where the format has none.
    """

    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    gps_time: np.ndarray
    scan_angle: np.ndarray
    source: np.ndarray
    intensity: np.ndarray
    return_number: np.ndarray
    return_count: np.ndarray
    classification: np.ndarray

    @classmethod
    def empty(cls, count: int) -> Points:
        return cls(*(np.empty(count, kind) for kind in ("f8",) * 4 + ("f4", "u4", "f4") + ("u1",) * 3))

    @property
    def cos_angle(self) -> np.ndarray:
        """The absolute cosine of the scan angle."""
        return np.abs(np.cos(self.scan_angle * np.float32(np.pi / 180)))

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, chosen: np.ndarray | slice) -> Points:
        if isinstance(chosen, np.ndarray) and chosen.dtype == bool:
            chosen = np.flatnonzero(chosen)
        return Points(**{name: values[chosen] for name, values in vars(self).items()})


def positions(file: CloudFile, chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
    """x and y in the units of the file's CRS. x is NaN for noise and for withheld points."""
    if isinstance(chunk, dict):
        x, y = (chunk[name].astype(np.float64) * file.xy_scale for name in "xy")
        x[np.isin(_column(chunk, "classification"), (_LOW_NOISE, _HIGH_NOISE))] = np.nan
        return x, y
    stored, (x, y) = chunk.array, np.empty((2, len(chunk)))
    to_crs = np.array([chunk.scales[:2], chunk.offsets[:2]]) * file.xy_scale
    _las_positions(stored["X"], stored["Y"], *_class_bytes(chunk), to_crs, x, y)
    return x, y


def fill(records: np.ndarray, places: np.ndarray, steps: np.ndarray, file: CloudFile, chunk: Chunk) -> int:
    """Write each point to its place, unless that is negative. Gives the number of sideways scan angles.

    `steps` are the rows of x and y. A PLY or XYZ file has single returns from straight above, unless it says
    otherwise.
    """
    if isinstance(chunk, dict):
        kept = places >= 0
        z = _column(chunk, "z").astype(np.float64) * (file.z_unit.metres * Z_STEPS_PER_M)
        number, count = (_column(chunk, f"return_{name}", 1).clip(0, 15) for name in ("number", "count"))
        given = {
            **dict(zip("xy", steps, strict=True)),
            "z": np.rint(z).clip(-_MOST_Z_STEPS, _MOST_Z_STEPS),
            "returns": number + 16 * count,
        }
        for name in RECORD.names or ():
            records[name][places[kept]] = (given[name] if name in given else _column(chunk, name))[kept]
        return 0
    stored, (flags, classes, wide) = chunk.array, _class_bytes(chunk)
    angle = stored["scan_angle"] if wide else stored["scan_angle_rank"]
    time = stored["gps_time"] if "gps_time" in stored.dtype.names else np.zeros(len(places))
    to_steps = np.array([chunk.scales[2], chunk.offsets[2]]) * (file.z_unit.metres * Z_STEPS_PER_M)
    fields = (stored[name] for name in ("Z", "point_source_id", "intensity", "bit_fields"))
    scales = (*to_steps, file.angle_step_deg)
    return _las_records(steps, *fields, time, angle, flags, classes, wide, scales, places, records)


def _column(chunk: Columns, name: str, default: int = 0) -> np.ndarray:
    return np.nan_to_num(chunk[name]) if name in chunk else np.full(len(chunk["x"]), default)


def _class_bytes(chunk: laspy.ScaleAwarePointRecord) -> tuple[np.ndarray, np.ndarray, bool]:
    """The bytes with the flags and with the class, which the older formats keep in one."""
    if chunk.point_format.id >= FIRST_WIDE_FORMAT:
        return chunk.array["classification_flags"], chunk.array["classification"], True
    return chunk.array["raw_classification"], chunk.array["raw_classification"], False


@kernel
def _las_positions(
    east: np.ndarray, north: np.ndarray, flags: np.ndarray, classes: np.ndarray, wide: bool,
    to_crs: np.ndarray, x: np.ndarray, y: np.ndarray,
) -> None:  # fmt: skip
    class_bits, withheld_bit = (0xFF, 0x04) if wide else (0x1F, 0x80)
    x_step, y_step, x_zero, y_zero = to_crs[0, 0], to_crs[0, 1], to_crs[1, 0], to_crs[1, 1]
    for point in range(len(x)):
        kind = classes[point] & class_bits
        unusable = flags[point] & withheld_bit or kind in (_LOW_NOISE, _HIGH_NOISE)
        x[point] = np.nan if unusable else east[point] * x_step + x_zero
        y[point] = north[point] * y_step + y_zero


@kernel
def _las_records(
    steps: np.ndarray, up: np.ndarray, source: np.ndarray, intensity: np.ndarray, returns: np.ndarray,
    time: np.ndarray, angle: np.ndarray, flags: np.ndarray, classes: np.ndarray, wide: bool,
    scales: tuple[float, float, float], places: np.ndarray, records: np.ndarray,
) -> int:  # fmt: skip
    class_bits, channel_bits, return_width = (0xFF, 0x30, 4) if wide else (0x1F, 0, 3)
    (z_step, z_zero, angle_step), return_bits, sideways = scales, (1 << return_width) - 1, 0
    for point in range(len(places)):
        odd = _SIDEWAYS_DEG[0] <= abs(angle[point] * angle_step) < _SIDEWAYS_DEG[1]
        sideways += odd
        if places[point] >= 0:
            record = records[places[point]]
            record.x, record.y = steps[0, point], steps[1, point]
            record.z = min(max(np.rint(up[point] * z_step + z_zero), -_MOST_Z_STEPS), _MOST_Z_STEPS)
            record.gps_time, record.intensity = time[point], intensity[point]
            record.scan_angle = 0 if odd else angle[point]
            record.source = source[point] | (flags[point] & channel_bits) << 12
            record.returns = (
                returns[point] & return_bits | (returns[point] >> return_width & return_bits) << 4
            )
            record.classification = classes[point] & class_bits
    return sideways
