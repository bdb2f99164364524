"""The settings that the RGB and cube sensors share. They stand apart from the libraries, for instant help."""

from typing import Any

from uavlai.errors import InputError
from uavlai.settings import Setting, as_number

# About a leaf's width, and no finer than the pixels of the usual flights.
USUAL_TEXTURE_M = 0.05
_TEXTURE_RANGE_M = (0.001, 100)


def _indices(value: Any) -> list[str] | None:
    """The requests as they were typed, once they are known to be sound."""
    from uavlai.readers.index_catalogue import requested_indices

    if isinstance(value, dict):
        value = [f"{name}={formula}" for name, formula in value.items()]
    texts = [str(text).strip() for text in (value if isinstance(value, list | tuple) else [value])]
    requested_indices(texts := list(dict.fromkeys(filter(None, texts))))
    return texts or None


def _texture(value: Any) -> float | None:
    """The ground distance in metres."""
    word = str(value).strip().lower()
    if word in ("true", "yes", "false", "no"):
        return USUAL_TEXTURE_M if word in ("true", "yes") else None
    if not _TEXTURE_RANGE_M[0] <= as_number(value) <= _TEXTURE_RANGE_M[1]:
        raise InputError(
            f"Setting texture is {value!r}. Use true, or a distance from {_TEXTURE_RANGE_M[0]} to "
            f"{_TEXTURE_RANGE_M[1]} metres, such as {USUAL_TEXTURE_M}."
        )
    return as_number(value)


EXTRAS = {
    "index": Setting(
        help="A further index: one of the Awesome Spectral Indices, such as MCARI, or your own, such as "
        "mine=N/G or edge=R750/R705. Repeat for several.",
        parse=_indices,
        changes="columns",
        metavar="NAME[=FORMULA]",
        option={"multiple": True},
    ),
    "texture": Setting(
        help=f"Also measure texture, at this distance on the ground. Alone: {USUAL_TEXTURE_M} m.",
        parse=_texture,
        changes="columns",
        metavar="[METRES]",
        option={"is_flag": False, "flag_value": "true"},
    ),
}
