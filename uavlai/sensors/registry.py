"""Find a sensor by the name of its input."""

from collections.abc import Collection, Iterator
from graphlib import TopologicalSorter

from uavlai.installed import load_sensor
from uavlai.sensors.contract import Sensor


def find_sensor(name: str) -> Sensor:
    """Import only the sensor that is asked for."""
    return load_sensor(name)


def measuring_rounds(names: Collection[str]) -> Iterator[tuple[str, ...]]:
    """These sensors in rounds, each after those whose findings it uses."""
    order = TopologicalSorter({name: set(find_sensor(name).uses) & set(names) for name in names})
    order.prepare()
    while ready := order.get_ready():
        yield ready
        order.done(*ready)
