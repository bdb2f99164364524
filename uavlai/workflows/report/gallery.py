"""The pictures of a field: its imagery on each date, and the plots' masks and cross-sections."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from uavlai.errors import InputError
from uavlai.outputs.figures.maps import FieldPlan
from uavlai.outputs.report.field import Field
from uavlai.outputs.report.images import backdrop_data, mask_data, section_data
from uavlai.results.run import flight_records
from uavlai.sensors.contract import Survey
from uavlai.sensors.previews import PixelPreview, PointPreview
from uavlai.sensors.registry import find_sensor
from uavlai.sensors.source import Source
from uavlai.workflows.previews.backdrop import backdrops
from uavlai.workflows.previews.flights import (
    examples,
    flown,
    has_data,
    measured_days,
    spread,
    titled,
    unshown,
)
from uavlai.workflows.previews.masks import PICTURE_PIXELS, plot_pictures
from uavlai.workflows.previews.points import cross_sections
from uavlai.workflows.previews.reopen import reopen

# Every plot has its pictures while plots times flights stay within this. Beyond it, each flight has
# some pairs of a typical and a doubtful plot: fewer cross-sections, since each needs its terrain fitted.
MOST_PLOT_VISITS = 1200
_THINNED_PAIRS = {PixelPreview: 8, PointPreview: 2}
# A pixel takes about a quarter of a byte on the page.
_PLOT_PIXELS, _FLIGHT_PIXELS, _BACKDROP_PIXELS, _ONE_BACKDROP_PIXELS = 24e6, 6e6, 8e6, 2e6
# A large trial's pictures get this many times fewer pixels, to leave room for its values.
_THINNED_SHRINKING = 6
# A large trial has stills and cross-sections of few flights, since each of these costs reading a cloud.
_MOST_STILL_FLIGHTS, _FEW_FLIGHTS = 8, 3


@dataclass
class Gallery:
    """`data` is for the scripts. `stills` holds a few drawings by sensor, for the printed page."""

    data: dict[str, Any] = field(default_factory=lambda: {"backdrops": {}, "sensors": [], "thinned": False})
    stills: dict[str, list[Any]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def gather(field: Field, plan: FieldPlan, kept: Sequence[str], advance: Callable[[str], None]) -> Gallery:
    """The plots named in `kept` have pictures even where the others are thinned."""
    result, gallery = field.result, Gallery()
    sensors = [(name, kind) for kind in (PixelPreview, PointPreview) for name in flown(result, kind)]
    thinned = gallery.data["thinned"] = bool(sensors) and len(result.table) > MOST_PLOT_VISITS
    cameras = [find_sensor(name).prefix for name, kind in sensors if kind is PixelPreview]
    share = min(
        _PLOT_PIXELS / max(sum(len(flight_records(result.run, own)) for own in cameras), 1), _FLIGHT_PIXELS
    )
    share /= _THINNED_SHRINKING if thinned else 1
    surveys: dict[tuple[str, str], Survey] = {}
    for sensor, kind in sensors:
        days, by_day = measured_days(result, sensor), {}
        if thinned and kind is PointPreview and not kept:
            days = spread(days, _FEW_FLIGHTS)
        still_days = spread(days, _FEW_FLIGHTS if thinned else _MOST_STILL_FLIGHTS)
        for day in days:
            advance(f"Drawing {sensor} {day}".strip())
            try:
                flight = reopen(result, sensor, day, surveys)
                if thinned and kind is PointPreview:
                    # Each thread would hold tiles of the cloud, on top of all the pictures so far.
                    flight.settings = flight.settings.changed(workers=1)
                shown = examples(flight, 2 if len(days) == 1 else 1)
                wanted = has_data(flight)
                if thinned:
                    some = np.isin(np.arange(len(wanted)), list(examples(flight, _THINNED_PAIRS[kind])))
                    wanted = wanted & (some | flight.plots["plot_id"].isin(kept).to_numpy())
                chosen = shown | {int(plot): "Plot" for plot in np.flatnonzero(wanted) if plot not in shown}
                drawings, packed = _drawn(flight, titled(flight, chosen), share)
                if kind is PixelPreview and day not in gallery.data["backdrops"]:
                    pixels = int(min(_BACKDROP_PIXELS / len(field.days), _ONE_BACKDROP_PIXELS))
                    parts = backdrops(flight, plan, pixels)
                    gallery.data["backdrops"][day] = [backdrop_data(*part) for part in parts]
            except InputError as error:
                gallery.problems.append(unshown(sensor, day, error))
                continue
            flight.close()
            flight.release()
            plots = field.plots.get_indexer(flight.plots["plot_id"].iloc[list(chosen)])
            by_day[day] = dict(zip(plots.tolist(), packed, strict=True))
            if day in still_days:
                gallery.stills.setdefault(sensor, []).extend(drawings[: len(shown)])
        preview = find_sensor(sensor).preview
        assert preview
        gallery.data["sensors"].append({"caption": preview.caption, "days": by_day})
    return gallery


def _drawn(flight: Source, titles: dict[int, str], pixels: float) -> tuple[list[Any], list[Any]]:
    """The plots' drawings, and the same as the page holds them."""
    if not titles:
        return [], []
    if isinstance(flight.sensor.preview, PointPreview):
        sections = cross_sections(flight, titles)
        return sections, list(map(section_data, sections))
    pictures = plot_pictures(flight, titles, min(pixels / len(titles), PICTURE_PIXELS))
    return pictures, list(map(mask_data, pictures))
