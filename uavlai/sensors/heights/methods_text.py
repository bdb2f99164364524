"""How the terrain was found, in sentences for a paper."""

from collections.abc import Mapping, Sequence
from typing import Any

from uavlai.results.words import counted, span
from uavlai.settings import Settings

SURFACE_WORDS = (
    "Bare soil was taken from the lowest patches that are smooth along the rows and from the floors of "
    "the alleys, and the terrain was interpolated from it along and across the rows."
)


def bare_soil_sentence(records: Sequence[Mapping[str, Any]]) -> str:
    """The sentence on the terrain of another flight; empty if none was used."""
    names = [record["dtm"] for record in records if "dtm" in record]
    if not names:
        return ""
    offsets = [record.get("dtm_offset_m") for record in records]
    sentence = f"Heights are above the bare-soil terrain {names[0]}."
    if known := span(offsets, "+.3f"):
        sentence += (
            f" The flights' vertical offset from it ({known} m) was measured on bare ground and removed."
        )
    if unknown := offsets.count(None):
        sentence += f" On {counted(unknown, 'flight')} the offset was unknown, and remains in the heights."
    return sentence


def terrain_sentences(own: str, records: Sequence[Mapping[str, Any]]) -> str:
    """The sentence on a bare-soil flight, or else how the soil was found and whether flights were pooled."""
    pooled = " The soil seen in the season's flights was pooled, after removing their vertical offsets."
    return bare_soil_sentence(records) or own + pooled * any("terrain_from" in record for record in records)


def cloth_words(settings: Settings) -> str:
    resolution = f", with a {settings.cloth_resolution:g} m cloth" if settings.cloth_resolution else ""
    return f"cloth simulation (Zhang et al. 2016{resolution})"
