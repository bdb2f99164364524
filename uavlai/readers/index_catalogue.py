"""The indices that a user asks for: from the Awesome Spectral Indices (Montero et al. 2023), or as formulas.

The catalogue is the copy that spyndex installs. It is imported only when an index is asked for.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from uavlai.errors import InputError
from uavlai.methods.vegetation.band_letters import LETTERS, THERMAL, bands_of
from uavlai.methods.vegetation.formula import Formula
from uavlai.methods.vegetation.indices import DEFAULT_INDICES
from uavlai.settings import as_number

MOST_INDICES = 500
_NAME = re.compile(r"[a-z]\w{0,39}", re.ASCII | re.IGNORECASE)
# What else follows hsi_ or rgb_ in the sensors' own columns.
_TAKEN = re.compile(r"[rgb](_norm)?|exg|gli|ngrdi|vari|cover|ndvi_plot|(share|texture|temperature)(_.*)?")
_CATALOGUE_ENTRY = re.compile(r"([A-Za-z]\w*)\s*(?:\((.*=.*)\))?")


class Request(NamedTuple):
    """`name` ends the column's name. `typed` is the formula as text; `constants` are those that it uses."""

    name: str
    label: str
    typed: str
    formula: Formula
    constants: dict[str, float]

    @property
    def bands(self) -> list[str]:
        """The band letters and wavelengths that it needs."""
        parts = (part for name in self.formula.names for part in bands_of(name))
        return [part for part in dict.fromkeys(parts) if part not in self.constants]


def requested_indices(texts: Sequence[str]) -> list[Request]:
    """One for each of `NDVI`, `SAVI(L=0.5)`, `mine=SAVI(L=0.5)` or `mine=N/G`. Bad ones raise InputError."""
    if len(texts) > MOST_INDICES:
        raise InputError(f"{len(texts):,} indices are asked for, and the limit is {MOST_INDICES}.")
    requests: dict[str, Request] = {}
    for text in texts:
        request = _request(text)
        other = requests.setdefault(request.name, request)
        if (other.formula, other.constants) != (request.formula, request.constants):
            raise InputError(
                f"--index {text}: would share the column {request.name} with {other.typed}. Give each a "
                "name of its own, as in mine=MCARI or mine=N/G."
            )
    return list(requests.values())


def _request(text: str) -> Request:
    name, equals, definition = (part.strip() for part in text.partition("="))
    if not equals or "(" in name:
        return _from_catalogue(text, text)
    if not _NAME.fullmatch(name):
        raise InputError(f"--index {text}: name it with up to 40 letters, digits and _, a letter first.")
    if name.lower() in DEFAULT_INDICES or _TAKEN.fullmatch(name.lower()):
        raise InputError(
            f"--index {text}: uavlai has a column of that name. Choose another, such as my_{name}."
        )
    if (entry := _CATALOGUE_ENTRY.fullmatch(definition)) and not bands_of(entry[1]):
        return _from_catalogue(definition, text)._replace(name=name.lower(), label=name)
    return _checked(name, name, definition, {}, text)


def _from_catalogue(entry: str, text: str) -> Request:
    import spyndex

    parts = _CATALOGUE_ENTRY.fullmatch(entry)
    if parts is None:
        raise InputError(
            f"--index {text}: give one index for each --index, and a name for a formula: mine=N/G."
        )
    # NDRE is the name that the cameras' makers use. The catalogue calls it NDREI.
    wanted = "NDREI" if parts[1].upper() == "NDRE" else parts[1]
    names = (
        [wanted] if wanted in spyndex.indices else [n for n in spyndex.indices if n.lower() == wanted.lower()]
    )
    if len(names) != 1:
        by_case = {name.lower(): name for name in spyndex.indices}
        close = names or [by_case[name] for name in get_close_matches(wanted.lower(), by_case)]
        hint = f"Did you mean {' or '.join(close)}?" if close else "Give your own as NAME=FORMULA."
        raise InputError(f"--index {text}: is not the name of one of the Awesome Spectral Indices. {hint}")
    index = spyndex.indices[names[0]]
    pairs = [item.partition("=") for item in parts[2].split(",")] if parts[2] else []
    constants = {key.strip(): as_number(value) for key, _, value in pairs}
    # The catalogue lists the bands' wavelengths among its constants. Here they come from the cube.
    known = {
        key: constants.get(key, own.default) for key, own in spyndex.constants.items() if not bands_of(key)
    }
    request = _checked(parts[1], index.long_name, index.formula, known, text)
    unusable = [key for key, value in request.constants.items() if not math.isfinite(value)]
    if wrong := unusable + [key for key in constants if key not in request.constants]:
        raise InputError(
            f"--index {text}: {wrong[0]} must be one of its constants, with a number, as in SAVI(L=0.5). "
            f"Its formula is {index.formula}."
        )
    if constants and entry == text and request.name in DEFAULT_INDICES:
        raise InputError(
            f"--index {text}: uavlai has a column of that name. Name this one, as in mine={text}."
        )
    return request


def _checked(name: str, label: str, typed: str, known: Mapping[str, object], text: str) -> Request:
    """The request, with the `known` constants that it uses. A user's own formula has none."""
    formula, constants = Formula.parse(typed), {}
    for variable in formula.names:
        for part in bands_of(variable) or [variable]:
            if part in known:
                constants[part] = as_number(known[part])
            elif not bands_of(part):
                raise InputError(
                    f"--index {text}: {part} is not a band of a camera. Those are {', '.join(LETTERS)}, "
                    f"{THERMAL}, and wavelengths in nm such as R705."
                )
    request = Request(name.lower(), label, typed, formula, constants)
    if not request.bands:
        raise InputError(f"--index {text}: uses no band. Write it as in mine=N/G.")
    return request
