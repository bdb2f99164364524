"""Between a model's classes, the records of the schema, and JSON with raw arrays. No other class is built."""

import math
from typing import Any

import numpy as np
import pandas as pd

from uavlai.models.data.gaps import GapFiller
from uavlai.models.data.season_table import Schedule
from uavlai.models.estimators import functions
from uavlai.models.estimators.transforms import Transform
from uavlai.models.solvers.trees import Forest
from uavlai.models.storage.schema import LONGEST, SCHEMA, Array, Record
from uavlai.models.trained import Trained
from uavlai.models.validation.domain import Domain
from uavlai.models.validation.flight_lines import FlightLine
from uavlai.models.validation.intervals import Interval, Step
from uavlai.models.validation.odd_flights import OddFlights
from uavlai.models.validation.recognition import Signatures
from uavlai.models.validation.unread_groups import Factor

_MODEL_PARTS = (Trained, GapFiller, Domain, Interval, Schedule, Signatures, FlightLine, Forest, Step)
_FUNCTIONS = ("Pipeline", "Blend", "Member", "Linear", "Kernels", "IndexLine", "IndexForest")
_CLASSES: dict[str, Any] = {kind.__name__: kind for kind in (*_MODEL_PARTS, OddFlights, Factor)}
_CLASSES |= {name: getattr(functions, name) for name in _FUNCTIONS}
_CLASSES |= {"Block": Transform, "HeldOut": pd.DataFrame, "Importance": dict}
# Fields whose attribute has another name.
_ATTRIBUTES = {"blocks": "transforms"}


def _options(kind: Any) -> tuple[Any, ...]:
    return kind if type(kind) is tuple else (kind,)


def encode(value: Any, kind: Any, arrays: list[bytes]) -> Any:
    """The JSON of a part of a model. Its arrays are added to `arrays`."""
    for option in _options(kind) if value is not None else ():
        if isinstance(option, Array):
            arrays.append(np.asarray(value, option.dtype).tobytes())
            return {"shape": list(value.shape)}
        if isinstance(option, list):
            return [encode(item, option[0], arrays) for item in value]
        if isinstance(option, str) and isinstance(value, _CLASSES[option]):
            parts = value if isinstance(value, dict | pd.DataFrame) else vars(value)
            fields = SCHEMA[option].items()
            return {"type": option} | {n: encode(parts[_ATTRIBUTES.get(n, n)], k, arrays) for n, k in fields}
    return value


def build(value: Any, kind: Any) -> Any:
    """A part of a model from its checked record. A list that an earlier format lacked is empty."""
    option = _options(kind)[0]
    if isinstance(option, list) and isinstance(option[0], str):
        return [build(item, option[0]) for item in value or []]
    if value is None or not isinstance(option, str):
        return value
    fields, made = SCHEMA[value["type"]].items(), _CLASSES[value["type"]]
    parts = {_ATTRIBUTES.get(name, name): build(value.get(name), part) for name, part in fields}
    return made(parts) if made is pd.DataFrame else made(**parts)


class Decoder:
    """Checks JSON against a schema. Arrays are taken in turn, so they never add up to more than the file."""

    def __init__(self, schema: dict[str, Record], data: memoryview) -> None:
        self.schema, self.data = schema, data

    def read(self, value: Any, kind: Any, lengths: dict[str, int]) -> Any:
        """`lengths` are those that the arrays of the same record have had so far."""
        for option in _options(kind):
            if option is Any or (option is None and value is None):
                return value
            if option is float and type(value) in (int, float) and math.isfinite(value):
                return float(value)
            if type(value) is option or (isinstance(option, set) and value in list(option)):
                # A lone surrogate is valid JSON, but cannot be printed or stored.
                return value.encode().decode() if option is str else value
            if isinstance(option, list) and isinstance(value, list):
                return [self.read(item, option[0], lengths) for item in value]
            if isinstance(option, dict) and isinstance(value, dict):
                return {self.read(k, str, {}): self.read(item, option[str], {}) for k, item in value.items()}
            if isinstance(option, Array) and isinstance(value, dict):
                return self._array(self.read(value.get("shape"), [int], {}), option, lengths)
            if isinstance(option, str) and isinstance(value, dict) and value.get("type") == option:
                own: dict[str, int] = {}
                return value | {n: self.read(value.get(n), k, own) for n, k in self.schema[option].items()}
        raise ValueError("a part is missing or of the wrong kind")

    def _array(self, shape: list[int], kind: Array, lengths: dict[str, int]) -> np.ndarray:
        for name, length in zip(kind.lengths.split(), shape, strict=True):
            if not 0 <= lengths.setdefault(name, length) == length <= LONGEST.get(name, len(self.data)):
                raise ValueError("an array has an impossible shape")
        array = np.frombuffer(self.data, kind.dtype, math.prod(shape))
        self.data = self.data[array.nbytes :]
        if not np.isfinite(array).all():
            raise ValueError("an array holds values that are not numbers")
        return array.astype(kind.dtype[1:]).reshape(shape)
