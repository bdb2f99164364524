"""How RGB mosaics were measured, in sentences for a paper."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from uavlai.results.words import span
from uavlai.settings import Settings

_GREENNESS = "greenness, G - (3R + B) / 4"


def methods(settings: Settings, table: pd.DataFrame, records: Sequence[Mapping[str, Any]]) -> list[str]:
    if settings.rgb_mask == "none":
        return ["RGB mosaics were not masked, so colours and colour indices are means over whole plots."]
    by_plot = settings.recipe.rgb_threshold_by_plot
    rule = "Otsu's method" if settings.rgb_mask == "otsu" else "balanced histogram thresholding"
    levels = span(record["mask"].get("threshold") for record in records) or span(
        table["qc_rgb_threshold"], "g"
    )
    sentences = [
        f"In the RGB mosaics, plant pixels were told from background by their {_GREENNESS}, with a threshold "
        f"for each {'plot' if by_plot else 'flight'} ({levels or 'none found'} on the 0-255 scale)."
    ]
    if by_plot or settings.rgb_mask == "otsu":
        sentences.append(f"It was found by {rule}.")
    else:
        methods = [record["mask"]["method"] for record in records]
        overruled = methods.count("balanced, overruled")
        where = f"{overruled} of {len(methods)} flights" if len(methods) > 1 else "this flight"
        sentences += [
            f"It was proposed by {rule} of the smoothed image, and checked against the soil's peak in the "
            "histogram" + f"; on {where} a level between soil and leaves replaced it" * bool(overruled) + ".",
            "The threshold was lowered in shade, and leaf edges were traced from the pixels above it.",
        ]
    return [*sentences, "Cover is the share of plant pixels; colours and colour indices are means over them."]
