"""Hyperspectral cubes and multispectral mosaics."""

import math
import re
from typing import Any

from uavlai.errors import InputError
from uavlai.readers.rasters.cameras import CAMERAS, camera_name
from uavlai.sensors.extras.settings import EXTRAS
from uavlai.sensors.plants import EXAMPLES
from uavlai.settings import Setting, as_number


def _wavelengths(value: Any) -> tuple[float, ...] | str:
    """Numbers in nm, or the name of a file that lists them."""
    if isinstance(value, str) and re.fullmatch(r"([\d\s,;.\[\]()]|nm)+", value):
        value = re.findall(r"[\d.]+", value)
    if isinstance(value, str) or not hasattr(value, "__iter__"):
        return str(value)
    numbers = tuple(map(as_number, value))
    if not all(map(math.isfinite, numbers)):
        raise InputError("Setting wavelengths holds something that is not a number. Give them in nm.")
    return numbers


PREFIX, TITLE, FILE_TITLE = "hsi", "spectral camera", "Spectral imagery"
SETTINGS = {
    "camera": Setting(
        help=f"The multispectral camera, for its exact wavelengths: {', '.join(CAMERAS)}.",
        parse=camera_name,
        changes="values",
        per_flight=True,
        metavar="NAME",
    ),
    "wavelengths": Setting(
        help="The cube's wavelengths in nm, if it states none.",
        parse=_wavelengths,
        changes="values",
        per_flight=True,
        is_file=True,
        metavar="FILE|N,N,...",
    ),
    "reflectance_scale": Setting(
        None,
        "The stored value of 100 % reflectance.",
        (1e-6, 1e10),
        changes="values",
        per_flight=True,
        metavar="N",
    ),
    "nir_threshold": Setting(
        0.15, "The least reflectance of a plant pixel at 800 nm, in full light.", (0, 1)
    ),
    "ndvi_threshold": Setting(None, "The least NDVI of a plant pixel. Default: from the soil.", (-1, 1)),
    "examples": EXAMPLES,
    **EXTRAS,
}
