"""A field without plots whose crop varies from place to place, flown with a five-band camera."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np

from uavlai.files import staged
from uavlai.simulation.delivery import write_outlines
from uavlai.simulation.field import Field, Flight
from uavlai.simulation.rasters import write_cube

# The simulator's plots touch here, as squares of 3 m that each have one LAI.
_LAYOUT = Field(
    plots=280, columns=20, rows=4, row_spacing=0.75, plot_length=3, gap_rows=0, alley=0, margin=2, angle=0
)
_FLIGHT = Flight(cube_pixel=0.08, bands=(475, 560, 668, 717, 842))
_SAMPLES = 30


def whole_field() -> Field:
    """A crop that grows denser towards the east, with a poor patch in its north-east."""
    random = np.random.default_rng(12)
    east, north = _LAYOUT.rings.mean(axis=1).T
    patch = np.exp(-(((east - 12) / 9) ** 2) - ((north - 7) / 7) ** 2)
    lai = (2.7 + 1.2 * np.sin(east / 18) + 0.4 * np.cos(north / 6 + east / 14)) * (1 - 0.8 * patch)
    lai *= random.lognormal(0, 0.04, lai.size)
    greenness = (32 + 4 * lai) * random.lognormal(0, 0.05, lai.size)
    return replace(_LAYOUT, lai=lai, height=0.25 + 0.1 * lai, chlorophyll=greenness)


def write_whole_field(folder: Path, progress: Callable[[str, float], None] | None = None) -> None:
    """Write the reflectance, the boundary, and squares from thin crop to dense with a reading of LAI each."""
    field, random = whole_field(), np.random.default_rng(13)
    squares = field.outlines()
    boundary = gpd.GeoDataFrame(geometry=[squares.union_all().convex_hull], crs=squares.crs)
    write_outlines(boundary, folder / "boundary.geojson")

    ranks = np.linspace(0, field.plots - 1, _SAMPLES).astype(int)
    chosen = np.sort(field.traits["lai"].to_numpy().argsort()[ranks])
    samples = squares.iloc[chosen].assign(plot_id=[f"S{number + 1:02}" for number in range(_SAMPLES)])
    write_outlines(samples, folder / "samples.geojson")
    readings = field.traits["lai"].iloc[chosen] * random.normal(1, 0.06, _SAMPLES)
    with staged(folder / "lai.csv") as draft:
        samples[["plot_id"]].assign(lai=readings.round(2)).to_csv(draft, index=False)

    if progress:
        progress("Simulating the flight", 0)
    with staged(folder / "reflectance.tif") as draft:
        write_cube(field, _FLIGHT, draft)
