"""How point clouds were measured, in sentences for a paper."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from uavlai.results.words import span
from uavlai.sensors.heights.methods_text import (
    SURFACE_WORDS,
    bare_soil_sentence,
    cloth_words,
    terrain_sentences,
)
from uavlai.settings import Settings


def methods(settings: Settings, table: pd.DataFrame, records: Sequence[Mapping[str, Any]]) -> list[str]:
    terrain = bare_soil_sentence(records)
    medians = terrain or f"The terrain is their median in cells of at least {settings.terrain_cell:g} m."
    if settings.ground == "classes":
        sentences = ["In the LiDAR clouds, ground points were those delivered as class 2.", medians]
    elif settings.recipe.cloth_by_plot:
        within = "" if settings.plant_threshold is None else f", within {settings.plant_threshold:g} m"
        sentences = [
            f"LiDAR ground points were found plot by plot by {cloth_words(settings)}{within}.",
            medians,
        ]
    else:
        levels = span(table["qc_lidar_threshold"], ".2f")
        origin = ", as set from the ground's noise" * (settings.plant_threshold is None)
        apart = span((record.get("strips_apart_m") for record in records), ".2f")
        aside = span((record.get("strips_aside_m") for record in records), ".2f")
        own = f"The ground was found by {cloth_words(settings)} and refined to follow the soil's returns."
        photographs = all(record["from_photographs"] for record in records)
        sentences = [
            "Duplicate and stray points were removed from the point clouds.",
            f"Vertical offsets between strips (at most {apart} m) were measured on the soil and removed."
            * bool(apart),
            f"Heights were corrected for sideways offsets between strips (at most {aside} m)." * bool(aside),
            terrain_sentences(SURFACE_WORDS if photographs else own, records),
            f"Points more than {levels} m above the ground counted as plant{origin}." * bool(levels),
        ]
    weights = {
        "counts": "counting returns",
        "pulse shares": "weighting each return by its share of its pulse's intensity (Arnqvist et al. 2020)",
    }
    used = " or ".join(weights[name] for name in dict.fromkeys(record["pai_weights"] for record in records))
    density = span(table["qc_lidar_density"], ",.0f")
    return [
        *sentences,
        f"Plots had {density} points per m²." * bool(density),
        "Heights are percentiles of the plant points, and cover is their share of all points.",
        "Effective plant area index follows the Beer-Lambert law with an extinction coefficient of "
        f"{settings.extinction:g}, {used}, and with no correction for clumping.",
        "Intensities were corrected for the soil's brightness relative to the leaves."
        * any("soil_brightness" in record for record in records),
    ]
