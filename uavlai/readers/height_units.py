"""The unit of a file's heights: given by the user, stated in the file, or guessed from its map units."""

import re
from typing import Literal, NamedTuple

import pyproj

FOOT, US_FOOT = 0.3048, 1200 / 3937
METRES = {
    **dict.fromkeys(("m", "metre", "metres", "meter", "meters"), 1.0),
    **dict.fromkeys(("cm", "centimetre", "centimetres", "centimeter", "centimeters"), 0.01),
    **dict.fromkeys(("mm", "millimetre", "millimetres", "millimeter", "millimeters"), 0.001),
    **dict.fromkeys(("ft", "foot", "feet", "international foot"), FOOT),
    **dict.fromkeys(("us-ft", "us survey foot", "us survey feet", "ftus", "foot_us"), US_FOOT),
}
_NESTED_UNIT = re.compile(r'VERT_?CS\[.*?UNIT\["[^"]*",\s*(\d+\.?\d*)', re.DOTALL)


class HeightUnit(NamedTuple):
    """The metres in one unit, and where that comes from."""

    metres: float
    origin: Literal["given", "stated", "guessed", "checked"]

    @classmethod
    def of(cls, given: str | None, stated: float | None, map_unit_m: float) -> "HeightUnit":
        if given:
            return cls(METRES[given], "given")
        return cls(stated, "stated") if stated else cls(map_unit_m, "guessed")

    @property
    def name(self) -> str:
        """As `--height-unit` takes it."""
        names = (name for name, metres in METRES.items() if abs(metres / self.metres - 1) < 1e-7)
        return next(names, f"{self.metres:g} m")

    def notes(self, file: str) -> list[str]:
        """A warning where the guess is not the metre."""
        note = (
            f"{file} states no unit of height, so that of its CRS was used: {self.name}. See --height-unit."
        )
        return [note] * (self.origin == "guessed" and self.metres != 1)


def vertical_unit_m(crs: pyproj.CRS | None) -> float | None:
    """Metres in one unit of the CRS's height axis, if it has one."""
    if crs is None:
        return None
    # Older Esri text nests the vertical system inside the projected one, where PROJ drops it.
    nested = _NESTED_UNIT.search(crs.srs)
    upward = (axis.unit_conversion_factor for axis in crs.axis_info if axis.direction == "up")
    return next(upward, float(nested[1]) if nested else None)
