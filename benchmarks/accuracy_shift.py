"""Accuracy of the shift between flights, and of its stated error.

The table on real data needs UAVLAI_REAL_DATA.
"""

import itertools
import math
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio

import uavlai
from benchmarks.timing import benchmark_parser, print_table
from uavlai.sensors.shift import measure_shift
from uavlai.sensors.source import Source
from uavlai.settings import Settings
from uavlai.simulation import Field, Flight, write_flight

SENSORS = {"rgb": "RGB, 2 cm", "cube": "Cube, 4 cm", "dsm": "Surface, 4 cm", "las": "300 points/m2"}
STAGES = {
    "Bare": (0, 0.2),
    "Seedlings": ((0.2, 0.6), 0.2),
    "Rows": ((1, 2.5), 0.45),
    "Closed": ((4, 5.5), 0.8),
}
STEP_M = np.array([0.24, -0.18])
DAYS = (30, 40, 70, 100)


def simulated_rows(work: Path) -> Iterator[list[str]]:
    field, files = Field(plots=12, columns=4, plot_length=4, margin=2, seed=11), {}
    for number, (stage, (lai, height)) in enumerate(STAGES.items()):
        flight = Flight(rgb_pixel=0.02, bands=8, density=300, shift=tuple(number * STEP_M), seed=number)
        grown = replace(field, lai=lai, height=height)
        files[stage] = write_flight(grown, flight, work / stage, sensors=list(SENSORS))
    for (i, first), (j, later) in itertools.combinations(enumerate(STAGES), 2):
        row = [f"{first} to {later.lower()}", f"{0.3 * (j - i):.1f}"]
        for name in SENSORS:
            paths = ([files[stage][name]] for stage in (later, first))
            shift = measure_shift(*({name: Source(name, own, field.outlines(), Settings())} for own in paths))
            miss = math.dist(shift.shift, (j - i) * STEP_M) if shift.shift else None
            row.append("unknown" if miss is None else f"{miss:.3f} ({shift.error_m:.2f})")
        yield row


def potato_season(folder: Path, work: Path, sensors: list[str], east_m: float = 0) -> uavlai.Season:
    """With the flight of day 70 moved east."""
    flights = []
    for day in DAYS:
        flights.append({"date": pd.Timestamp("2019-05-01") + pd.Timedelta(days=day)})
        for name in sensors:
            (file,) = folder.glob(f"{'MOSAIC' if name == 'rgb' else 'DSM'}/*_{day}_*.tif")
            flights[-1][name] = work / file.name
            flights[-1][name].write_bytes(file.read_bytes())
            with rasterio.open(flights[-1][name], "r+") as copy:
                grid = copy.transform
                copy.transform = rasterio.Affine(grid.a, 0, grid.c + east_m * (day == 70), 0, grid.e, grid.f)
    return uavlai.season({"plots": folder / "Data_Total.shp", "flights": flights})


def potato_tables(folder: Path, work: Path) -> None:
    seasons = {
        "RGB": potato_season(folder, work, ["rgb"]),
        "RGB, day 70 moved 0.3 m east": potato_season(folder, work, ["rgb"], 0.3),
        "Surface models": potato_season(folder, work, ["dsm"]),
    }
    cells = [
        [
            f"{row.shift_east_m:+z.2f}, {row.shift_north_m:+z.2f} ({row.shift_error_m:.2f})"
            + ", applied" * row.shift_applied
            for row in season.flights[1:].itertuples()
        ]
        for season in seasons.values()
    ]
    print(
        "\nReal potato flights: shift east and north in metres (stated error). The true ones are not known\n"
    )
    print_table(["Day", *seasons], ([str(day), *row] for day, *row in zip(DAYS[1:], *cells, strict=True)))
    before, after = (season.dataset["rgb_cover"][:, 2] for season in list(seasons.values())[:2])
    overall, change = float(abs(after.mean() - before.mean())), abs(after - before).to_numpy()
    print(
        f"\nThe planted shift changes the trial's mean cover on day 70 by {overall:.4f}, "
        f"and a plot's by {change.mean():.4f} on average and {change.max():.4f} at most."
    )


def main() -> None:
    work = benchmark_parser(__doc__).parse_args().work / "accuracy-shift"
    work.mkdir(exist_ok=True)
    print("Simulated flights of 12 plots: distance from the true shift in metres (stated error)\n")
    print_table(["Crop", "Planted, m", *SENSORS.values()], simulated_rows(work))
    if real := os.environ.get("UAVLAI_REAL_DATA"):
        potato_tables(Path(real) / "imagery" / "potato", work)


if __name__ == "__main__":
    main()
