"""Cover from simulated cubes against the true cover: the largest error over 6 plots of LAI 0 to 5.5.

"Dim light" is the largest change at 4 cm when the cube is scaled by 0.25, wholly or under a cloud.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio

import uavlai
from benchmarks.accuracy_leaves import COVER_FLAGS
from benchmarks.timing import benchmark_parser, print_table
from uavlai.simulation import Field, Flight, image_cover, write_cube

FIELDS = {
    "Loam (0.2 at 800 nm)": {},
    "Sand (0.35), crooked rows": {"soil": 0.35, "crooked": 0.12},
    "Dark soil (0.12)": {"soil": 0.12},
    "Sand, yellow leaves": {"soil": 0.28, "chlorophyll": 10},
    "Sand, crop of 2.4 m": {"soil": 0.3, "height": 2.4},
    "Sand with straw": {"soil": 0.25, "residue": 0.3},
}
LAI, PIXELS_CM = [0, 0.3, 1, 2, 3.5, 5.5], (1, 2, 4, 7, 10)


def cover(field: Field, cube: Path) -> np.ndarray:
    return uavlai.extract(field.outlines(), cube=cube).table.hsi_cover.to_numpy()


def change_in_dim_light(field: Field, cube: Path) -> float:
    lit, changes = cover(field, cube), []
    with rasterio.open(cube) as file:
        values = file.read()
    rows, columns = np.indices(values.shape[1:])
    for light in (0.25, np.where(np.sin(rows / 40) + np.sin(columns / 55) > 0, 0.25, 1)):
        with rasterio.open(cube, "r+") as file:
            file.write(values * light)
        changes.append(cover(field, cube) - lit)
    return np.abs(changes).max()


def rows(cube: Path) -> Iterator[list[str]]:
    for name, options in FIELDS.items():
        field = Field(
            plots=6, columns=3, rows=3, plot_length=3, margin=0.5, alley=0.5, lai=LAI, seed=41, **options
        )
        truth, errors, flagged = image_cover(field), [], 0
        for pixel in PIXELS_CM:
            write_cube(field, Flight(cube_pixel=pixel / 100, bands=19, seed=3), cube)
            table = uavlai.extract(field.outlines(), cube=cube).table
            errors.append(np.abs(table.hsi_cover - truth).max())
            flagged += table.qc_flags.str.contains(COVER_FLAGS).sum()
            if pixel == 4:
                change = change_in_dim_light(field, cube)
        yield [name, *(f"{value:.3f}" for value in (*errors, change)), str(flagged)]


def main() -> None:
    with tempfile.TemporaryDirectory(dir=benchmark_parser(__doc__).parse_args().work) as folder:
        header = ["Simulated field", *(f"{pixel} cm" for pixel in PIXELS_CM), "Dim light", "Flagged, of 30"]
        print_table(header, rows(Path(folder, "hsi.tif")))


if __name__ == "__main__":
    main()
