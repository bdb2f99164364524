"""Find a sensor by the name of its input."""

from importlib import import_module
from importlib.metadata import entry_points

from uavlai.errors import InputError
from uavlai.sensors.contract import Sensor

BUILT_IN = {"rgb": "rgb", "cube": "cube", "las": "lidar", "dsm": "dsm"}
WITHOUT_TERRAIN = ("rgb", "cube")


def sensor_names() -> list[str]:
    """The names of our sensors and of those that other installed packages register."""
    return [*BUILT_IN, *sorted(entry_points(group="uavlai.sensors").names - set(BUILT_IN))]


def find_sensor(name: str) -> Sensor:
    """Import only the sensor that is asked for."""
    if name in BUILT_IN:
        return import_module(f"uavlai.sensors.{BUILT_IN[name]}.sensor").SENSOR
    for entry in entry_points(group="uavlai.sensors", name=name):
        return entry.load()
    raise InputError(
        f"No sensor is called '{name}'. Install its package, or use: {', '.join(sensor_names())}."
    )
