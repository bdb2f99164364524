"""Which sensors are installed. Ours are found by name like those of other packages, and imported late."""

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


def plugins() -> EntryPoints:
    """The sensors that other packages register."""
    return entry_points(group="uavlai.sensors")


def sensor_names() -> list[str]:
    """The names of our sensors, then of the others."""
    return [*BUILT_IN, *sorted(plugins().names - set(BUILT_IN))]


def load_sensor(name: str) -> Any:
    """Import one sensor."""
    if name in BUILT_IN:
        return import_module(f"{BUILT_IN[name]}.sensor").SENSOR
    for entry in plugins().select(name=name):
        return entry.load()
    raise InputError(
        f"No sensor is called '{name}'. Install its package, or use: {', '.join(sensor_names())}."
    )


def settings_by_prefix(*, with_plugins: bool) -> dict[str, Any]:
    """Each sensor's settings. Ours keep them in the package's `__init__`, which imports no library."""
    ours = {package.PREFIX: package.SETTINGS for package in map(import_module, BUILT_IN.values())}
    others = [entry.load() for entry in plugins()] if with_plugins else []
    return {sensor.prefix: sensor.settings for sensor in others} | ours
