"""The figures that need the imagery itself."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from uavlai.outputs.figures.masks import masks_figure
from uavlai.outputs.figures.sections import sections_figure
from uavlai.results.result import Result
from uavlai.sensors.previews import PixelPreview
from uavlai.sensors.registry import find_sensor
from uavlai.workflows.previews.flights import redraw
from uavlai.workflows.previews.masks import plot_pictures
from uavlai.workflows.previews.points import cross_sections

# A mask costs a few plots' pixels, but a cross-section costs reading the whole cloud.
_MOST_MASKED_FLIGHTS, _MOST_CUT_FLIGHTS = 8, 3


def plot_figure(
    result: Result, sensor: str, plots: Sequence[object] | None = None, date: Any = None
) -> tuple[Figure | None, list[str]]:
    """Masks or cross-sections, whichever the sensor has, and why any flight was left out."""
    if isinstance(find_sensor(sensor).preview, PixelPreview):
        pictures, problems = redraw(result, sensor, plot_pictures, _MOST_MASKED_FLIGHTS, plots, date)
        return masks_figure(pictures) if pictures else None, problems
    sections, problems = redraw(result, sensor, cross_sections, _MOST_CUT_FLIGHTS, plots, date)
    return sections_figure(sections) if sections else None, problems
