"""A nitrogen trial of two potato cultivars, grown through a season and flown on several days."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from uavlai.files import PathLike, staged
from uavlai.simulation.delivery import write_outlines, write_products
from uavlai.simulation.field import Field, Flight

DATES = ("2024-06-10", "2024-06-24", "2024-07-10", "2024-07-29", "2024-08-19")
_SMALL_PLOTS = {"rows": 3, "row_spacing": 0.8, "plot_length": 3.0, "alley": 1.0, "margin": 2.0}
_QUICK_FLIGHT = Flight(density=300, rgb_pixel=0.02, cube_pixel=0.1)
_NITROGEN_KG_HA = (40, 160, 280, 400)
# With ample nitrogen. Times are days of the year, at which half the leaf area has grown or died.
_CULTIVARS = pd.DataFrame(
    {"lai": [4.6, 5.6], "height": [0.6, 0.8], "grown": [172, 177], "dead": [226, 250]}, ["Early", "Late"]
)


@dataclass(frozen=True)
class Season:
    """A simulated trial through a season.

    Parameters
    ----------
    fields : dict of Field
        The field on each ISO date.
    design : DataFrame
        Each plot's cultivar, nitrogen in kg/ha, and block.
    truth : DataFrame
        By plot and date. `lai` is a field reading with its error, and `lai_true` the simulated leaf area.

    Examples
    --------
    >>> from uavlai.simulation import simulate_season
    >>> list(simulate_season(8, ["2024-07-10"]).fields)
    ['2024-07-10']
    """

    fields: dict[str, Field]
    design: pd.DataFrame
    truth: pd.DataFrame


def simulate_season(plots: int = 32, dates: Sequence[str] = DATES, seed: int = 0, **layout: Any) -> Season:
    """Grow a trial in randomised blocks of eight plots, sown in early May.

    Parameters
    ----------
    plots : int
        The number of plots.
    dates : sequence of str
        The days of the flights, as 2024-07-10.
    seed : int
        The same seed gives the same season.
    **layout
        Any other arguments of Field.

    Returns
    -------
    Season
        The fields, the design and the truth.

    Examples
    --------
    >>> from uavlai.simulation import simulate_season
    >>> len(simulate_season(8, ["2024-06-24", "2024-07-10"]).truth)
    16
    """
    random = np.random.default_rng([seed, 7])
    field = Field(plots=plots, seed=seed, **{**_SMALL_PLOTS, **layout})
    block = np.arange(plots) // 8
    treatment = np.concatenate([random.permutation(8) for _ in range(block[-1] + 1)])[:plots]
    cultivar, nitrogen = _CULTIVARS.iloc[treatment % 2], np.take(_NITROGEN_KG_HA, treatment // 2)
    design = field.traits[["plot_id"]].assign(cultivar=cultivar.index, nitrogen=nitrogen, block=block + 1)

    supply = nitrogen / (nitrogen + 110) / 0.78
    fertility = random.lognormal(0, 0.05, block[-1] + 1)[block] * random.lognormal(0, 0.07, plots)
    peak = cultivar.lai.to_numpy() * (0.2 + 0.8 * supply) * fertility
    tallest = cultivar.height.to_numpy() * (0.6 + 0.4 * supply) * random.lognormal(0, 0.06, plots)
    greenest = (24 + 30 * supply) * random.lognormal(0, 0.06, plots)
    grown = cultivar.grown.to_numpy() + random.normal(0, 1.5, plots)
    dead = cultivar.dead.to_numpy() - 22 * (1 - supply) + random.normal(0, 2, plots)

    fields, readings = {}, []
    for day in dates:
        time = date.fromisoformat(day).timetuple().tm_yday
        growth, life = 1 / (1 + np.exp((grown - time) / 7)), 1 / (1 + np.exp((time - dead) / 9))
        fields[day] = replace(
            field,
            lai=peak * growth * life,
            height=tallest * (0.25 + 0.75 * growth) * (0.6 + 0.4 * life),
            chlorophyll=greenest * (0.2 + 0.8 * life),
        )
        true = fields[day].traits.rename(columns={"lai": "lai_true"})
        reading = true.lai_true * random.normal(1, 0.06, plots) + random.normal(0, 0.08, plots)
        true.insert(1, "date", day)
        true.insert(2, "lai", reading.clip(lower=0).round(2))
        readings.append(true)
    return Season(fields, design, pd.concat(readings, ignore_index=True))


def write_season(
    folder: PathLike,
    season: Season | None = None,
    flight: Flight = _QUICK_FLIGHT,
    progress: Callable[[str, float], None] | None = None,
) -> dict[str, dict[str, Path]]:
    """Write plots.geojson, lai.csv, and a folder with a mosaic, a cube and a cloud for each date.

    Parameters
    ----------
    folder : path
        Where to write. Files of the same names are replaced.
    season : Season, optional
        By default that of `simulate_season()`.
    flight : Flight
        How each date is recorded. Each sits a few cm higher or lower than this says.
    progress : callable, optional
        Called with a label and the share that is done.

    Returns
    -------
    dict
        By date, the paths of its files by sensor.

    Examples
    --------
    >>> from uavlai.simulation import Flight, simulate_season, write_season
    >>> season = simulate_season(1, ["2024-06-24"], columns=1, margin=0.5)
    >>> list(write_season("season", season, Flight(rgb_pixel=0.05, cube_pixel=0.2, bands=10)))
    ['2024-06-24']
    """
    season = season or simulate_season()
    write_outlines(
        next(iter(season.fields.values())).outlines().merge(season.design), Path(folder, "plots.geojson")
    )
    with staged(Path(folder, "lai.csv")) as draft:
        season.truth[["plot_id", "date", "lai"]].to_csv(draft, index=False)
    flights = {}
    for number, (day, field) in enumerate(season.fields.items()):
        offset = np.random.default_rng([field.seed, 8, number]).normal(flight.z_offset, 0.05)
        flown = replace(flight, seed=flight.seed + number, z_offset=offset)
        flights[day] = write_products(field, flown, Path(folder, day), ("rgb", "cube", "las"))
        if progress:
            progress("Simulating flights", (number + 1) / len(season.fields))
    return flights
