"""The usual multispectral cameras, by their makers' figures. No library is imported, so help is instant."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from uavlai.errors import InputError


class Filter(NamedTuple):
    """A band's centre and its full width at half maximum, in nm."""

    centre: float
    width: float


class Camera(NamedTuple):
    """`named` are the filters by the band's plain name. The names of `others` include their wavelength."""

    named: Mapping[str, Filter]
    others: tuple[Filter, ...] = ()
    panchromatic: bool = False
    thermal: bool = False

    @property
    def filters(self) -> list[Filter]:
        """All that give reflectance, by rising wavelength."""
        return sorted([*self.named.values(), *self.others])


def _named(*filters: tuple[float, float]) -> dict[str, Filter]:
    """A camera with four bands lacks the blue one."""
    names = ("blue", "green", "red", "red_edge", "nir")[-len(filters) :]
    return {name: Filter(*pair) for name, pair in zip(names, filters, strict=True)}


_REDEDGE = _named((475, 32), (560, 27), (668, 14), (717, 12), (842, 57))
_REDEDGE_BLUE = (Filter(444, 28), Filter(531, 14), Filter(650, 16), Filter(705, 10), Filter(740, 18))
_EARLY_REDEDGE = _named((475, 20), (560, 20), (668, 10), (717, 10), (840, 40))

CAMERAS = {
    "micasense-rededge": Camera(_REDEDGE),
    "micasense-rededge-mx": Camera(_REDEDGE),
    "micasense-rededge-m": Camera(_EARLY_REDEDGE),
    "micasense-rededge-3": Camera(_EARLY_REDEDGE),
    "micasense-rededge-p": Camera(_REDEDGE, panchromatic=True),
    "micasense-altum": Camera(_REDEDGE, thermal=True),
    "micasense-altum-pt": Camera(_REDEDGE, panchromatic=True, thermal=True),
    "micasense-dual": Camera(_REDEDGE, _REDEDGE_BLUE),
    # DJI states half widths: 560 +- 16 nm.
    "dji-mavic-3m": Camera(_named((560, 32), (650, 32), (730, 32), (860, 52))),
    "dji-p4-multispectral": Camera(_named((450, 32), (560, 32), (650, 32), (730, 32), (840, 52))),
    "parrot-sequoia": Camera(_named((550, 40), (660, 40), (735, 10), (790, 40))),
    "sentera-6x": Camera(_named((475, 30), (550, 20), (670, 30), (715, 10), (840, 20)), thermal=True),
}
_OTHER_NAMES = {
    "micasense-dual": ("rededge-mx-dual", "rededge-p-dual", "rededge-dual"),
    "dji-mavic-3m": ("m3m", "mavic-3-multispectral"),
    "dji-p4-multispectral": ("p4m", "phantom-4-multispectral"),
    "parrot-sequoia": ("sequoia-plus",),
    "sentera-6x": ("6x-thermal", "6x-multispectral"),
}


def camera_name(text: object) -> str:
    """The key in CAMERAS of a camera's name, in any case and spelling, with or without the maker."""
    typed = _letters(str(text))
    for name in CAMERAS:
        maker, model = name.split("-", 1)
        if typed.removeprefix(maker) in map(_letters, (model, *_OTHER_NAMES.get(name, ()))):
            return name
    raise InputError(
        f"No camera is called {text!r}. Use one of: {', '.join(CAMERAS)}. For another, give --wavelengths."
    )


def _letters(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", text.lower())
