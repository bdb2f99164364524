"""Compare two flights of a season, reading each one's patches only once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from uavlai.sensors.location import Location
from uavlai.sensors.shift import comparable, measure_shift, sample_anew
from uavlai.sensors.shift_channel import PatchGrid
from uavlai.workflows.season.cache import Cache, Entry, digest, pack
from uavlai.workflows.season.flights import Delivery
from uavlai.workflows.season.tasks import Runner, Task

Group = Sequence[Delivery]


def sound_flights(deliveries: Group) -> list[Group]:
    """The deliveries that can be read, by day."""
    sound = (item for item in deliveries if item.status == "ok")
    return [list(group) for _, group in groupby(sound, lambda item: item.flight.day)]


def samples_key(item: Delivery) -> str:
    return digest("samples", item.content)


@dataclass
class Comparer:
    """Measures shifts as tasks of the runner."""

    runner: Runner

    def shifts(self, pairs: Sequence[tuple[Group, Group]], most: int | None = None) -> list[Location]:
        """Of each flight against its reference, by the first `most` of their `comparable` sensors."""
        answers = self.runner.run([self._task(flight, reference, most) for flight, reference in pairs])
        return [Location(note=own) if isinstance(own, str) else Location.of(own.values) for own in answers]

    def _task(self, flight: Group, reference: Group, most: int | None) -> Task:
        located = [item for item in reference if item.location.shift] or reference
        pairs = comparable([item.sensor for item in flight], [item.sensor for item in located])[:most]
        sides = [
            [item for item in side if any(item.sensor == pair[k] for pair in pairs)]
            for k, side in enumerate((flight, reference))
        ]
        sources = [{item.sensor: item.source for item in side} for side in sides]
        keys = [{item.sensor: samples_key(item) for item in side} for side in sides]
        # A cluster's workers write nothing.
        recall = sample_anew if self.runner.client else partial(_recalled, self.runner.cache, keys)
        start = (sides[1] or reference)[0].location.shift or (0.0, 0.0)
        return Task(
            digest("shift", keys, flight[0].basis["plots"], start),
            f"Locating the flight of {flight[0].flight.day}",
            partial(_measure, (*sources, recall, start)),
            {path: stamp for side in sides for item in side for path, stamp in item.stamps.items()},
        )


def _measure(arguments: tuple[Any, ...], advance: Callable[[float], None]) -> Entry:
    return Entry(measure_shift(*arguments)._asdict(), {})


def _recalled(
    cache: Cache,
    keys: Sequence[Mapping[str, str]],
    sensor: str,
    side: int,
    grid: PatchGrid,
    sample: Callable[[], np.ndarray],
) -> np.ndarray:
    """A delivery's samples, which are read from its files only once for all that it is compared with."""
    key, layout = keys[side][sensor], digest(grid.patches.bounds.to_numpy().tolist(), grid.cell_m)
    if (kept := cache.get(key)) and kept.values["layout"] == layout:
        return kept.tables[""]["value"].to_numpy().reshape(kept.values["shape"])
    samples = sample()
    table = pd.DataFrame({"value": samples.ravel()})
    cache.put(key, pack(Entry({"layout": layout, "shape": samples.shape}, {"": table})))
    return samples
