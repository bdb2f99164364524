"""The demo's season on a smaller field, for tests that need its files but not its accuracy."""

from functools import partial

from uavlai import simulation
from uavlai.workflows import demo


def shrink_simulations(replace=setattr, plots=12):
    """Small plots in coarse flights. `replace` sets an attribute, and may undo that later."""
    season = partial(simulation.simulate_season, plots=plots, columns=4, rows=2, plot_length=2.5)
    coarse = simulation.Flight(density=120, rgb_pixel=0.04, cube_pixel=0.12, bands=21)
    write = partial(simulation.write_season, season=season(), flight=coarse)
    replace(simulation, "simulate_season", season)
    replace(demo, "_ROUTES", demo._ROUTES | {"lai": demo._ROUTES["lai"]._replace(write=write)})
