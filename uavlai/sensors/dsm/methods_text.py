"""How surface models were measured, in sentences for a paper."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from uavlai.results.words import span
from uavlai.sensors.heights.methods_text import SURFACE_WORDS, terrain_sentences
from uavlai.settings import Settings


def methods(settings: Settings, table: pd.DataFrame, records: Sequence[Mapping[str, Any]]) -> list[str]:
    return [
        "Canopy height came from photogrammetric surface models.",
        terrain_sentences(SURFACE_WORDS, records),
        f"Pixels more than {span(record['plant_threshold_m'] for record in records)} m above the ground "
        "counted as plant, and heights are their percentiles.",
    ]
