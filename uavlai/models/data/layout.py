"""Which predictors form a spectrum, and which sensor each of the others comes from."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from uavlai.columns import STD_PREFIX
from uavlai.installed import own_packages, spectral_prefix

SPECTRAL = spectral_prefix()
NO_SENSOR = "other"
PREFIXES = tuple(package.PREFIX for package in own_packages().values())
_BAND = re.compile(rf"(?:{STD_PREFIX})?(\d{{3,4}}(?:\.\d{{1,3}})?)")


def wavelength_of(name: str) -> float | None:
    """The wavelength in nm of a predictor named like `550.2` or `std_550.2`."""
    found = _BAND.fullmatch(name)
    return float(found[1]) if found else None


@dataclass(frozen=True)
class Layout:
    """`bands` (means), `deviations` and `others` are column positions. `sensors` has one name per column."""

    names: list[str]
    sensors: list[str]
    bands: np.ndarray
    deviations: np.ndarray
    others: np.ndarray

    @classmethod
    def of(cls, names: Iterable[str], prefixes: Sequence[str] = PREFIXES) -> "Layout":
        names = list(names)
        spectral = np.array([wavelength_of(name) is not None for name in names], bool)
        spread = np.array([name.startswith(STD_PREFIX) for name in names], bool)
        sensors = [
            SPECTRAL if band else next((p for p in prefixes if name.lower().startswith(f"{p}_")), NO_SENSOR)
            for name, band in zip(names, spectral, strict=True)
        ]
        return cls(names, sensors, *map(np.flatnonzero, (spectral & ~spread, spectral & spread, ~spectral)))

    @property
    def wavelengths(self) -> np.ndarray:
        """Of `bands`, in nm."""
        return np.array([float(self.names[column]) for column in self.bands])

    def by_sensor(self, columns: np.ndarray) -> dict[str, np.ndarray]:
        """These column positions, split by sensor."""
        sensors = np.array(self.sensors)[columns]
        return {sensor: columns[sensors == sensor] for sensor in dict.fromkeys(sensors.tolist())}

    def shares(self) -> np.ndarray:
        """Column weights that sum to 1, such that all the bands count as one sensor's features do."""
        shares = np.zeros(len(self.names))
        for family in (self.bands, self.deviations, *self.by_sensor(self.others).values()):
            shares[family] = 1 / max(len(family), 1)
        return shares / shares.sum()
