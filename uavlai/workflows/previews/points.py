"""Strips through a few plots' points, on the ground that the run fitted."""

from collections.abc import Iterator

import numpy as np

from uavlai.methods.geometry.frame import PlotFrame
from uavlai.outputs.figures.sections import CrossSection
from uavlai.readers.crs import in_metres
from uavlai.sensors.previews import PlotCloud, PointPreview
from uavlai.sensors.source import Source
from uavlai.workflows.previews.flights import own_flags, stored

_STRIP_POINTS, _BATCH_POINTS = 2500, 3_000_000
# A narrower plot holds a single row, so its cross-section runs along it and not across.
_TWO_ROWS_M = 1.4


def cross_sections(flight: Source, titles: dict[int, str]) -> list[CrossSection]:
    """A strip through the middle of each plot."""
    preview = flight.sensor.preview
    assert isinstance(preview, PointPreview)
    flags, h95, sections = own_flags(flight), stored(flight, "h95"), []
    for plot, cloud in _clouds(flight, list(titles)):
        frame = PlotFrame.of(cloud.outline)
        cut = int(frame.size[1] >= _TWO_ROWS_M)
        local = frame.local(np.column_stack([cloud.x, cloud.y]))
        aside = abs(local[:, 1 - cut])
        reach = np.sort(aside)[:_STRIP_POINTS].max(initial=0)
        half = min(reach, preview.widest_strip_m / 2)
        strip, where = aside <= half, f"{2 * half:.2f} m strip {('along', 'across')[cut]} the plot"
        remark = "; ".join([f"Height {h95[plot]:.2f} m", where, *flags[plot][:1]])
        distance = local[strip, cut] + frame.size[cut] / 2
        z, height, kind = (values[strip] for values in (cloud.z, cloud.height, cloud.kind))
        sections.append(CrossSection(titles[plot], remark, distance, z, height, kind, h95[plot], where))
    return sections


def _clouds(flight: Source, plots: list[int]) -> Iterator[tuple[int, PlotCloud]]:
    """In batches, so that the points of a dense flight are not all held at once."""
    rows, prefix = flight.measured.table, flight.sensor.prefix
    areas = in_metres(flight.plots).area.to_numpy()
    points = np.nan_to_num(rows.get(f"qc_{prefix}_pixels", rows.get(f"qc_{prefix}_density", 0) * areas))
    batches = np.cumsum(points[plots]) // _BATCH_POINTS
    for batch in np.split(np.array(plots), np.flatnonzero(np.diff(batches)) + 1):
        yield from zip(batch.tolist(), flight.clouds(batch.tolist()), strict=True)
