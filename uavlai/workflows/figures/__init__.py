"""The report's figures, one by one. Each takes an object or its file, and returns a matplotlib Figure."""

from uavlai.workflows.figures.of_models import bands, comparison, held_out, hold_outs, importance
from uavlai.workflows.figures.of_results import (
    cross_sections,
    field_map,
    flags,
    masks,
    season_curves,
    spectra,
)

__all__ = [
    "bands",
    "comparison",
    "cross_sections",
    "field_map",
    "flags",
    "held_out",
    "hold_outs",
    "importance",
    "masks",
    "season_curves",
    "spectra",
]
