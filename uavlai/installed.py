"""Which sensors are installed. Ours are found by name like those of other packages, and imported late."""

import re
import sys
from collections.abc import Mapping
from functools import lru_cache
from importlib import import_module
from importlib.metadata import EntryPoints, entry_points
from typing import Any

from uavlai.errors import InputError

# The name of each sensor's input, and its package.
BUILT_IN = {
    "rgb": "uavlai.sensors.rgb",
    "cube": "uavlai.sensors.cube",
    "las": "uavlai.sensors.lidar",
    "dsm": "uavlai.sensors.dsm",
}
# Each map of `--raster NAME=FILE` is a sensor of its own, called this and then its name.
_MAP = "raster:"


def own_packages() -> dict[str, Any]:
    """Our packages by sensor. Each has PREFIX, TITLE, FILE_TITLE and SETTINGS, and imports no library."""
    return {name: import_module(package) for name, package in BUILT_IN.items()}


def own_prefixes() -> tuple[str, ...]:
    """How the names of the columns that we measure begin."""
    return (*(f"{package.PREFIX}_" for package in own_packages().values()), "qc_")


def spectral_prefix() -> str:
    """The prefix of the sensor whose bands are named by wavelength."""
    return own_packages()["cube"].PREFIX


def sensor_title(prefix: str) -> str:
    """What a report calls the sensor with this prefix."""
    return {package.PREFIX: package.TITLE for package in own_packages().values()}.get(prefix, prefix)


def plugins() -> EntryPoints:
    """The sensors that other packages register."""
    return _plugins_on(*sys.path)


@lru_cache(maxsize=1)
def _plugins_on(*folders: str) -> EntryPoints:
    """Finding them reads a file of every installed package, and a season asks thousands of times."""
    return entry_points(group="uavlai.sensors")


def sensor_names() -> list[str]:
    """The names of our sensors, then of the others."""
    return [*BUILT_IN, *sorted(plugins().names - set(BUILT_IN))]


def load_sensor(name: str) -> Any:
    """Import one sensor."""
    if name in BUILT_IN:
        return import_module(f"{BUILT_IN[name]}.sensor").SENSOR
    if name.startswith(_MAP):
        return import_module("uavlai.sensors.maps").map_sensor(name.removeprefix(_MAP))
    for entry in plugins().select(name=name):
        return entry.load()
    raise InputError(
        f"No sensor is called '{name}'. Install its package, or use: {', '.join(sensor_names())}."
    )


def map_sensors(maps: Any) -> dict[str, Any]:
    """The files of maps by their sensors' names. They may be given as {name: files} or as NAME=FILE texts."""
    if isinstance(maps, Mapping):
        pairs = list(maps.items())
    else:
        texts = maps if isinstance(maps, list | tuple) else [maps] if maps else []
        pairs = [str(text).partition("=")[::2] for text in texts]
    sensors: dict[str, list[Any]] = {}
    for typed, files in pairs:
        name = str(typed).strip().lower()
        if not (files and re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name)):
            raise InputError(
                f"raster {typed}: give a name of up to 40 letters, digits and _, and then its file, as in "
                "ndvi=ndvi.tif."
            )
        if f"{name}_".startswith((*own_prefixes(), "std_", "plot_")):
            raise InputError(f"raster {typed}: uavlai's own columns start like that. Name it my_{name}.")
        sensors.setdefault(_MAP + name, []).extend(files if isinstance(files, list | tuple) else [files])
    return sensors


def settings_by_prefix(*, with_plugins: bool) -> dict[str, Any]:
    """Each sensor's settings."""
    ours = {package.PREFIX: package.SETTINGS for package in own_packages().values()}
    others = [entry.load() for entry in plugins()] if with_plugins else []
    return {sensor.prefix: sensor.settings for sensor in others} | ours
