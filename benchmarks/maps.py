"""Time `map` with a model on a simulated field: five bands at 5 cm, and 100 points/m2, in 1 m cells."""

from pathlib import Path

import geopandas as gpd
import laspy
import numpy as np
import pandas as pd
import pyproj
import rasterio
import shapely
from rasterio.windows import Window

import uavlai
from benchmarks.timing import UAVLAI, benchmark_parser, print_table, time_process

EAST, NORTH, CRS = 500_000, 4_800_000, "EPSG:32616"
PIXEL_M, POINTS_PER_M2, ROW_M = 0.05, 100, 0.75
BANDS = {  # nm: the reflectance of soil and of leaves
    475: (0.08, 0.03),
    560: (0.12, 0.09),
    668: (0.16, 0.03),
    717: (0.18, 0.2),
    842: (0.22, 0.5),
}


def true_lai(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Patches tens of metres wide, from 0.4 to 3.6. `x` and `y` are metres from the south-west corner."""
    return 2 + 0.9 * np.sin(x / 9 + np.cos(y / 14)) + 0.7 * np.cos(y / 7 - x / 23)


def meets_leaf(x: np.ndarray, y: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Rays from above, by the Beer-Lambert law, with the leaves gathered towards the rows."""
    bunching = 1 + 0.6 * np.cos(2 * np.pi * x / ROW_M)
    return random.random(np.broadcast(x, y).shape) > np.exp(-0.5 * true_lai(x, y) * bunching)


def write_mosaic(path: Path, side_m: int) -> None:
    random, side = np.random.default_rng(0), round(side_m / PIXEL_M)
    grid = {"width": side, "height": side, "crs": CRS}
    grid["transform"] = rasterio.Affine(PIXEL_M, 0, EAST, 0, -PIXEL_M, NORTH + side_m)
    with rasterio.open(
        path, "w", count=len(BANDS), dtype="uint16", tiled=True, compress="lzw", **grid
    ) as file:
        file.descriptions = [f"{nm} nm" for nm in BANDS]
        for top in range(0, side, 256):
            y = side_m - (np.arange(top, min(top + 256, side))[:, None] + 0.5) * PIXEL_M
            leaf = meets_leaf((np.arange(side) + 0.5) * PIXEL_M, y, random)
            values = np.array(list(BANDS.values()))[:, leaf.astype(int)] * random.normal(1, 0.08, leaf.shape)
            file.write((10_000 * values).astype("uint16"), window=Window(0, top, side, len(y)))


def write_points(path: Path, side_m: int) -> None:
    random, header = np.random.default_rng(1), laspy.LasHeader(point_format=6, version="1.4")
    header.scales, header.offsets = np.full(3, 0.001), np.array([EAST, NORTH, 0.0])
    header.add_crs(pyproj.CRS(CRS))
    with laspy.open(path, "w", header=header) as file:
        for south in range(side_m):
            points = laspy.ScaleAwarePointRecord.zeros(side_m * POINTS_PER_M2, header=header)
            x, y = random.uniform(0, side_m, len(points)), south + random.random(len(points))
            height = meets_leaf(x, y, random) * (0.3 + 0.15 * true_lai(x, y)) * random.uniform(0.4, 1, len(x))
            points.x, points.y = EAST + x, NORTH + y
            points.z = 200 + 0.01 * x + 0.3 * np.sin(y / 30) + height + random.normal(0, 0.015, len(x))
            points.return_number[:] = points.number_of_returns[:] = 1
            file.write_points(points)


def write_model(folder: Path, side_m: int) -> None:
    """From 60 plots of 3 by 6 m with noisy readings. It is never kept, since the methods may have changed."""
    random = np.random.default_rng(2)
    x, y = random.uniform(5, side_m - 5, (2, 60))
    shapes = shapely.box(EAST + x - 1.5, NORTH + y - 3, EAST + x + 1.5, NORTH + y + 3)
    plots = gpd.GeoDataFrame({"plot_id": np.arange(60).astype(str)}, geometry=shapes, crs=CRS)
    truth = pd.DataFrame({"plot_id": plots["plot_id"], "lai": true_lai(x, y) + random.normal(0, 0.15, 60)})
    features = uavlai.extract(plots, cube=folder / "bands.tif", las=folder / "lidar.las")
    uavlai.train(features, truth=truth, target="lai").save(folder / "lai.uavlai", overwrite=True)


def row(work: Path, side_m: int, runs: int) -> list[str]:
    folder = work / f"field-{side_m}"
    if not (folder / "lai.uavlai").exists():
        folder.mkdir(exist_ok=True)
        write_mosaic(folder / "bands.tif", side_m)
        write_points(folder / "lidar.las", side_m)
    write_model(folder, side_m)
    command = [*UAVLAI, "map", "--cube=bands.tif", "--las=lidar.las", "--model=lai.uavlai", "--overwrite"]
    timing = time_process(command, runs=runs, warm_up=False, cwd=folder)
    with rasterio.open(folder / "map.tif") as file:
        predicted, flags = (file.read(file.descriptions.index(name) + 1) for name in ("lai_pred", "qc_flags"))
    middles = np.arange(side_m) + 0.5
    error = predicted - true_lai(middles, middles[::-1, None])
    figures = f"{timing.seconds:.1f} s", f"{timing.cpu_seconds:.1f} s", f"{timing.peak_mb:.0f} MB"
    return [
        f"{side_m**2 / 1e4:.0f} ha",
        *figures,
        f"{np.sqrt(np.mean(error**2)):.2f}",
        f"{(flags > 0).mean():.1%}",
    ]


def main() -> None:
    parser = benchmark_parser(__doc__)
    parser.add_argument("--sides", type=int, nargs="+", default=[100, 317], help="of the square fields, in m")
    given = parser.parse_args()
    rows = (row(given.work, side_m, given.runs) for side_m in given.sides)
    print_table(["Field", "Time", "CPU", "Peak memory", "RMSE of LAI", "Cells flagged"], rows)


if __name__ == "__main__":
    main()
