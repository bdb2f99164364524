"""Find a sensor by the name of its input."""

from collections.abc import Collection, Iterator
from graphlib import CycleError, TopologicalSorter

from uavlai.errors import InputError
from uavlai.installed import BUILT_IN, load_sensor
from uavlai.sensors.contract import Sensor
from uavlai.sensors.mistakes import check_sensor


def find_sensor(name: str) -> Sensor:
    """Import only the sensor that is asked for."""
    sensor = load_sensor(name)
    if name not in BUILT_IN:
        check_sensor(name, sensor)
    return sensor


def measuring_rounds(names: Collection[str]) -> Iterator[tuple[str, ...]]:
    """These sensors in rounds, each after those whose findings it uses."""
    prefixes = [find_sensor(name).prefix for name in names]
    if shared := [prefix for prefix in prefixes if prefixes.count(prefix) > 1]:
        raise InputError(f"Two inputs would both give columns {shared[0]}_*. Give the --raster another name.")
    order = TopologicalSorter({name: set(find_sensor(name).uses) & set(names) for name in names})
    try:
        order.prepare()
    except CycleError as error:
        raise InputError(f"The sensors {' and '.join(error.args[1][1:])} use each other.") from None
    while ready := order.get_ready():
        yield ready
        order.done(*ready)
