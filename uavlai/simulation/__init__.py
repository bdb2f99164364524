"""Simulated fields with known truth. See docs/simulation.md."""

from uavlai.simulation.delivery import write_flight, write_plots
from uavlai.simulation.field import Field, Flight
from uavlai.simulation.landforms import Landform
from uavlai.simulation.laser import GROUND, PLANT, STRAY, simulate_points, write_cloud
from uavlai.simulation.random_trials import random_trial
from uavlai.simulation.rasters import write_cube, write_rgb, write_surface
from uavlai.simulation.season import Season, simulate_season, write_season
from uavlai.simulation.truth import image_cover, point_truth, surface_truth

__all__ = [
    "GROUND",
    "PLANT",
    "STRAY",
    "Field",
    "Flight",
    "Landform",
    "Season",
    "image_cover",
    "point_truth",
    "random_trial",
    "simulate_points",
    "simulate_season",
    "surface_truth",
    "write_cloud",
    "write_cube",
    "write_flight",
    "write_plots",
    "write_rgb",
    "write_season",
    "write_surface",
]
