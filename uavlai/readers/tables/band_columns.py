"""Columns that hold a spectrum: their wavelengths, and the scale of their values."""

import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from uavlai.errors import InputError

_NAME = re.compile(
    r"(?P<word>x|r|b|w|nm|wl|wv|wvl|wave|wavelength|band|ref|refl|reflectance|rho)?[ _.]?"
    r"(?P<number>\d{1,5}(?:[.,]\d+)?(?:e[+-]\d\d)?)[ _.]?[(\[]?(?P<unit>nm|um|μm)?[)\]]?"
)
_SHORTEST_NM, _LONGEST_NM = 170, 2600


def band_columns(columns: Iterable[str], prefix: str = "") -> dict[str, float]:
    """The wavelength in nm of each column named like `550.2`, `X550`, `R550` or `550nm`, in rising order.

    With `prefix`, such as `std_`, the columns whose names start with it.
    """
    families: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for name in columns:
        text = str(name).strip().casefold()
        if text.startswith(prefix) and (found := _NAME.fullmatch(text.removeprefix(prefix))):
            number = float(found["number"].replace(",", "."))
            families[found["word"] or "", found["unit"] or ""][name] = number
    named: dict[float, str] = {}
    for (_, unit), family in families.items():
        for name, nm in _wavelengths(family, unit).items():
            if named.setdefault(nm, name) != name:
                raise InputError(f"The columns '{named[nm]}' and '{name}' are both {nm:g} nm. Remove one.")
    return {named[nm]: nm for nm in sorted(named)}


def _wavelengths(family: dict[str, float], unit: str) -> dict[str, float]:
    """Those of a family of like-named columns that are wavelengths, not band numbers or years."""
    values = list(family.values())
    if unit in ("um", "μm") or (len(values) > 2 and 0.3 <= min(values) < 1 and max(values) <= 2.6):
        family = {name: round(value * 1000, 6) for name, value in family.items()}
    elif not unit and {_SHORTEST_NM - 1, _SHORTEST_NM, 100} <= set(values):
        return {}
    elif not unit and not any(1500 < value < 1990 or value > 2050 for value in values):
        family = {name: value for name, value in family.items() if value < 1990 or not value.is_integer()}
    return {name: nm for name, nm in family.items() if _SHORTEST_NM <= nm <= _LONGEST_NM}


def as_fraction(values: np.ndarray) -> tuple[np.ndarray, int]:
    """Reflectance as a fraction, and what it was divided by: 1, 100 (percent) or 10,000."""
    # The upper quartile, since noisy edge and water bands can hold any value.
    sample = values[:: max(1, len(values) // 500)]
    finite = sample[np.isfinite(sample)]
    level = np.quantile(finite, 0.75) if finite.size else 0
    divisor = 1 if level <= 1.5 else 100 if level <= 150 else 10_000
    return (values if divisor == 1 else values / divisor), divisor
