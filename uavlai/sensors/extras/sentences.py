"""The further indices and texture, in sentences for a paper."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from uavlai.results.words import in_words


def with_extras(methods: Callable[..., list[str]]) -> Callable[..., list[str]]:
    """A sensor's `methods`, followed by those of whatever was added on request."""
    return lambda settings, table, records: methods(settings, table, records) + _sentences(records)


def _sentences(records: Sequence[Mapping[str, Any]]) -> list[str]:
    sentences = []
    indices = {name: own for record in records for name, own in record.get("indices", {}).items()}
    if given := [f"{name} as {own['formula']}" for name, own in indices.items() if own.get("bands_nm", True)]:
        sentences.append(
            "In the band letters of the Awesome Spectral Indices (Montero et al. 2023), the plants' mean "
            f"also gave {in_words(given)}."
        )
    if texture := records[0].get("texture"):
        sentences.append(
            f"For texture, each plot's {texture['of']} was averaged into cells of "
            f"{100 * texture['distance_m']:g} cm and {texture['levels']} levels. Contrast, homogeneity, "
            "entropy and correlation are means over the symmetric co-occurrence matrices of neighbouring "
            "cells in four directions (Haralick et al. 1973)."
        )
    return sentences
