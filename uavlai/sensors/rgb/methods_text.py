"""How RGB mosaics were measured, in sentences for a paper."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from uavlai.methods.vegetation.leaf_share import PLANT_SHARE
from uavlai.results.words import span
from uavlai.sensors.plants.examples import examples_sentences
from uavlai.settings import Settings

_GREENNESS = "greenness, G - (3R + B) / 4"


def methods(settings: Settings, table: pd.DataFrame, records: Sequence[Mapping[str, Any]]) -> list[str]:
    used, sentences = {record["mask"]["method"] for record in records}, []
    if "none" in used:
        sentences.append(
            "RGB mosaics were not masked, so colours and colour indices are means over whole plots."
        )
    if "leaf shares" in used:
        sentences += [
            "In the RGB mosaics, colours were taken relative to each flight's soil. Each pixel's share of "
            "leaf was estimated from its colour and its neighbours' by uavlai's small neural network, which "
            "adapts to a sample of the flight.",
            f"Cover is the mean share. Pixels with a share of at least {PLANT_SHARE:g} were plant pixels, "
            "and colours and colour indices are means over them.",
        ]
    if used - {"none", "leaf shares", "examples"}:
        rule = "balanced histogram thresholding (Anjos and Shahbazkia 2008)"
        if settings.rgb_mask == "otsu":
            rule = "Otsu's method (Otsu 1979)"
        sentences += [
            f"In the RGB mosaics, plant pixels were told from background by their {_GREENNESS}, with a "
            f"threshold for each {'plot' if settings.recipe.rgb_threshold_by_plot else 'flight'} "
            f"({span(table['qc_rgb_threshold'], 'g') or 'none found'} on the 0-255 scale), found by {rule}.",
            "Cover is the share of plant pixels; colours and colour indices are means over them.",
        ]
    return sentences + examples_sentences("RGB mosaics", records)
