"""Strips through a few plots' points, on the ground that the run fitted."""

import numpy as np

from uavlai.errors import InputError
from uavlai.methods.canopy.plant_points import GROUND, PLANT
from uavlai.outputs.figures.sections import CrossSection
from uavlai.sensors.lidar.sensor import PlotCloud
from uavlai.sensors.plot_clouds import lidar_clouds, surface_clouds
from uavlai.workflows.report.flights import PREFIXES, PlotFrame, RecordedFlight

MOST_PLOT_POINTS = 5_000_000
_STRIP_POINTS = 2500
_WIDEST_STRIP_M = {"las": 1.0, "dsm": 0.15}
# A narrower plot is a single row, and says more when cut along it.
_TWO_ROWS_M = 1.4


def recorded_clouds(flight: RecordedFlight, plots: list[int]) -> list[PlotCloud]:
    """The classified points of the plots at these positions, checked against the stored values."""
    counts = (
        ("qc_dsm_pixels",) if flight.sensor == "dsm" else ("lidar_plant_points", "qc_lidar_ground_points")
    )
    if any(np.nansum([flight.value(plot, name) for name in counts]) > MOST_PLOT_POINTS for plot in plots):
        raise InputError(f"A plot with over {MOST_PLOT_POINTS:,} points is too large to draw.")
    given = flight.paths, flight.outlines, flight.settings, flight.job, plots
    if flight.sensor == "las":
        clouds = lidar_clouds(*given)
    else:
        clouds = surface_clouds(*given, flight.record["plant_threshold_m"])
    for plot, cloud in zip(plots, clouds, strict=True):
        flight.confirm(plot, _found(PREFIXES[flight.sensor], cloud))
    return clouds


def cross_sections(flight: RecordedFlight, titles: dict[int, str]) -> list[CrossSection]:
    """A strip through the middle of each plot."""
    clouds = recorded_clouds(flight, list(titles))
    prefix, flags, sections = PREFIXES[flight.sensor], flight.flags(), []
    for (plot, title), cloud in zip(titles.items(), clouds, strict=True):
        frame = PlotFrame.of(cloud.outline)
        cut = int(frame.size[1] >= _TWO_ROWS_M)
        local = frame.local(np.column_stack([cloud.x, cloud.y]))
        aside = abs(local[:, 1 - cut])
        reach = np.sort(aside)[:_STRIP_POINTS].max(initial=0)
        half = min(reach, _WIDEST_STRIP_M[flight.sensor] / 2)
        strip = aside <= half
        h95 = flight.value(plot, f"{prefix}_h95")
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


def _found(prefix: str, cloud: PlotCloud) -> dict[str, tuple[float, float]]:
    """The stored columns that these points give. Stored percentiles come from a histogram, hence the room."""
    plant, ground = cloud.kind == PLANT, cloud.kind == GROUND
    found = {f"{prefix}_cover": (plant.sum() / max(plant.sum() + ground.sum(), 1), 0.02)}
    if prefix == "lidar":
        slack = 5 + 0.01 * len(plant)
        found |= {"lidar_plant_points": (plant.sum(), slack), "qc_lidar_ground_points": (ground.sum(), slack)}
    if plant.sum() > max(0.05 * len(plant), 200):
        found[f"{prefix}_h95"] = (np.percentile(cloud.height[plant], 95), 0.02)
    return found
