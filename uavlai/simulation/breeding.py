"""A breeding trial of many genotypes, photographed through a season."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from uavlai.files import staged
from uavlai.simulation.delivery import write_outlines, write_products
from uavlai.simulation.field import CRS, EAST, NORTH, Field, Flight

SOWN = "2024-05-06"
DATES = ("2024-06-05", "2024-06-19", "2024-07-03", "2024-07-24")
_GENOTYPES, _REPLICATES = 24, 3
_FIELD = Field(
    plots=_GENOTYPES * _REPLICATES,
    columns=12,
    rows=2,
    row_spacing=0.75,
    plot_length=2.4,
    alley=0.9,
    margin=1.5,
    angle=4,
)
_FLIGHT = Flight(rgb_pixel=0.02, surface_pixel=0.04)


def breeding_trial() -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Field]]:
    """The field book, what each genotype was given, and the field on each date.

    A genotype has its greatest `lai` in m²/m², its full `height` in m, and the `half_grown_das`, in days
    after sowing, on which it has half of that leaf area. The soil is richer towards the east.
    """
    random = np.random.default_rng(11)
    genotypes = pd.DataFrame(
        {
            "genotype": [f"G{number + 1:02}" for number in range(_GENOTYPES)],
            "lai": 4.5 * random.lognormal(0, 0.1, _GENOTYPES),
            "height": 0.65 * random.lognormal(0, 0.12, _GENOTYPES),
            "half_grown_das": random.normal(46, 2.5, _GENOTYPES),
        }
    )
    count = _FIELD.plots
    planted = genotypes.iloc[np.concatenate([random.permutation(_GENOTYPES) for _ in range(_REPLICATES)])]
    ranges, rows = np.divmod(np.arange(count), _FIELD.columns)
    book = pd.DataFrame(
        {
            "plot": 100 * (ranges + 1) + rows + 1,
            "range": ranges + 1,
            "row": rows + 1,
            "genotype": planted["genotype"].to_numpy(),
            "rep": np.arange(count) // _GENOTYPES + 1,
        }
    )

    fertility = 1 + 0.2 * np.sin(2.5 * (rows / rows.max() - 0.5)) + 0.06 * np.cos(ranges)
    peak = planted["lai"].to_numpy() * fertility * random.lognormal(0, 0.08, count)
    tallest = planted["height"].to_numpy() * np.sqrt(fertility) * random.lognormal(0, 0.06, count)
    half_grown = planted["half_grown_das"].to_numpy() + random.normal(0, 1.2, count)
    fields = {}
    for day in DATES:
        age = (date.fromisoformat(day) - date.fromisoformat(SOWN)).days
        growth = 1 / (1 + np.exp((half_grown - age) / 7))
        fields[day] = replace(_FIELD, lai=peak * growth, height=tallest * (0.25 + 0.75 * growth))
    return book, genotypes, fields


def write_breeding_trial(folder: Path, progress: Callable[[str, float], None] | None = None) -> None:
    """Write the book, the corners, the bare soil's terrain, and each date's mosaic and surface model."""
    book, genotypes, fields = breeding_trial()
    for name, table in (("book.csv", book), ("true-genotypes.csv", genotypes.round(2))):
        with staged(folder / name) as draft:
            table.to_csv(draft, index=False)
    width, length = _FIELD.half_size
    x, y = _FIELD.from_rows(width * np.array([-1, 1, 1, -1]), length * np.array([-1, -1, 1, 1]))
    corners = gpd.GeoDataFrame(geometry=shapely.points(x + EAST, y + NORTH), crs=CRS)
    write_outlines(corners, folder / "corners.geojson")
    write_products(_FIELD, _FLIGHT, folder / "bare-soil", ["dtm"])
    for number, (day, field) in enumerate(fields.items(), 1):
        write_products(field, replace(_FLIGHT, seed=number + 1), folder / day, ["rgb", "dsm"])
        if progress:
            progress("Simulating flights", number / len(fields))
