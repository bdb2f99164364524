"""The unit of a cloud's heights, as the slope of its laser beams shows it."""

from contextlib import closing

import numpy as np

from uavlai.readers.clouds.las import CloudFile, read_chunks
from uavlai.readers.clouds.records import positions
from uavlai.readers.height_units import FOOT

# Of so many points, it takes so many pairs of returns that lie this many units apart in height.
_SAMPLE_POINTS, _LEAST_PAIRS, _LEAST_DROP = 50_000, 30, 0.3
# Scan angles in this range of degrees are large beside the aircraft's roll, and are those of a survey.
_ANGLES_DEG = (10, 50)
# The pairs' quartiles must lie within this factor of one unit. A foot and a metre are a factor of 3.28 apart.
_WITHIN = 1.4


def beam_unit_m(file: CloudFile) -> float | None:
    """1 for metres or 0.3048 for feet, or None if the first points do not tell.

    Two returns of one pulse lie on its beam, so their distance on the map is their difference in height times
    the tangent of the scan angle.
    """
    with closing(read_chunks(file.path, _SAMPLE_POINTS)) as chunks:
        chunk = next(chunks)
    if isinstance(chunk, dict) or file.crs.is_geographic or "gps_time" not in chunk.array.dtype.names:
        return None
    stored, number = chunk.array, np.asarray(chunk.return_number)
    order = np.argsort(stored["gps_time"], kind="stable")
    one_pulse = (np.diff(stored["gps_time"][order]) == 0) & (number[order[1:]] == number[order[:-1]] + 1)
    first, second = order[:-1][one_pulse], order[1:][one_pulse]
    angle = stored["scan_angle" if "scan_angle" in stored.dtype.names else "scan_angle_rank"]
    degrees = abs(angle[first] * file.angle_step_deg)
    (x, y), z = positions(file, chunk), np.asarray(chunk.z)
    apart_m = (
        np.hypot(x[first] - x[second], y[first] - y[second]) * file.crs.axis_info[0].unit_conversion_factor
    )
    drop = z[first] - z[second]
    clear = (drop > _LEAST_DROP) & (degrees > _ANGLES_DEG[0]) & (degrees < _ANGLES_DEG[1])
    if np.count_nonzero(clear) < _LEAST_PAIRS:
        return None
    low, high = np.quantile(apart_m[clear] / drop[clear] / np.tan(np.radians(degrees[clear])), [0.25, 0.75])
    return next((unit for unit in (1.0, FOOT) if unit / _WITHIN < low and high < unit * _WITHIN), None)
