"""Strips through a few plots' points, on the ground that the run fitted."""

import numpy as np

from uavlai.methods.geometry.frame import PlotFrame
from uavlai.outputs.figures.sections import CrossSection
from uavlai.sensors.previews import PointPreview
from uavlai.sensors.source import Source
from uavlai.workflows.previews.flights import own_flags, stored

_STRIP_POINTS = 2500
# A narrower plot is a single row, and says more when cut along it.
_TWO_ROWS_M = 1.4


def cross_sections(flight: Source, titles: dict[int, str]) -> list[CrossSection]:
    """A strip through the middle of each plot."""
    preview = flight.sensor.preview
    assert isinstance(preview, PointPreview)
    flags, sections = own_flags(flight), []
    for (plot, title), cloud in zip(titles.items(), flight.clouds(list(titles)), strict=True):
        frame = PlotFrame.of(cloud.outline)
        cut = int(frame.size[1] >= _TWO_ROWS_M)
        local = frame.local(np.column_stack([cloud.x, cloud.y]))
        aside = abs(local[:, 1 - cut])
        reach = np.sort(aside)[:_STRIP_POINTS].max(initial=0)
        half = min(reach, preview.widest_strip_m / 2)
        strip = aside <= half
        h95 = stored(flight, "h95")[plot]
        words = [
            f"H95 {h95:.2f} m",
            f"{2 * half:.2f} m strip {('along', 'across')[cut]} the plot",
            *flags[plot][:1],
        ]
        z, height, kind = (values[strip] for values in (cloud.z, cloud.height, cloud.kind))
        sections.append(
            CrossSection(
                title, "; ".join(words), local[strip, cut] + frame.size[cut] / 2, z, height, kind, h95
            )
        )
    return sections
