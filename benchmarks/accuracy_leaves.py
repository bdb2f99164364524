"""RGB and cube cover on simulated trials that neither mask was trained on, and whether errors are flagged."""

import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
from rasterio.features import geometry_mask
from scipy.ndimage import gaussian_filter

import uavlai
from benchmarks.layered_crops import CORNERS_M, CROPS, PLOT_M, RAY_M, RAYS, WAVELENGTHS_NM, trial
from benchmarks.timing import benchmark_parser, print_table

PIXELS_CM, RIGHT = (1, 2, 4, 7, 10), 0.04
FIRST_SEED = 1000  # Seeds below 100 were in view while the weights and the doubts were chosen.
LIGHTS = ("sun", "sun", "overcast")
COVER_FLAGS = "soil_uncertain|coarse_pixels|not_green|pale_or_thin|bands_apart"
WEST, NORTH, CRS = 475_000, 5_255_000, "EPSG:32632"
_BLUR, _NOISE = 0.35, 0.015  # The deviation of the lens's blur in pixels, and of a value over that value.


def averaged(planes: np.ndarray, factor: int) -> np.ndarray:
    planes = sum(planes[..., i::factor, :] for i in range(factor))
    return sum(planes[..., i::factor] for i in range(factor)) / factor**2


def flights(seed: int, crop: str, light: str, work: Path) -> Iterator[pd.DataFrame]:
    """One trial's plots, by each sensor at each pixel size."""
    random = np.random.default_rng(seed)
    fine, leaf = trial(random, CROPS[crop], light == "sun")
    boxes = [
        shapely.box(WEST + x, NORTH - y - PLOT_M[1], WEST + x + PLOT_M[0], NORTH - y) for x, y in CORNERS_M
    ]
    plots = gpd.GeoDataFrame({"plot_id": range(len(boxes))}, geometry=boxes, crs=CRS)
    exposure = random.uniform(0.12, 0.25) / fine[:3].mean()
    for cm in PIXELS_CM:
        factor = round(cm / 100 / RAY_M)
        grid = rasterio.Affine(cm / 100, 0, WEST + RAY_M / 10, 0, -cm / 100, NORTH - RAY_M / 10)
        cube = gaussian_filter(averaged(fine, factor), _BLUR, axes=(1, 2))
        cube = np.float32(cube * random.normal(1, _NOISE, cube.shape))
        rgb = np.uint8((255 * (exposure * cube[2::-1]) ** (1 / 2.2)).clip(1, 254).round())
        shares, side = averaged(np.float32(leaf), factor), RAYS // factor
        truth = [shares[geometry_mask([box], shares.shape, grid, invert=True)].mean() for box in boxes]
        for sensor, column, image in (("rgb", "rgb_cover", rgb), ("cube", "hsi_cover", cube)):
            path, settings = (
                work / f"{sensor}.tif",
                {"wavelengths": WAVELENGTHS_NM} if sensor == "cube" else {},
            )
            with rasterio.open(path, "w", "GTiff", side, side, len(image), CRS, grid, image.dtype) as file:
                file.write(image)
            table = uavlai.extract(plots, workers=1, **{sensor: path}, **settings).table
            found = {"truth": truth, "error": table[column] - truth, "flags": table.qc_flags}
            yield pd.DataFrame(
                {"seed": seed, "sensor": sensor, "crop": crop, "light": light, "cm": cm, **found}
            )


def measured(work: Path, first_seed: int = FIRST_SEED, repeats: int = 4) -> pd.DataFrame:
    trials = enumerate(itertools.product(range(repeats), CROPS, LIGHTS), first_seed)
    return pd.concat(part for seed, (_, crop, light) in trials for part in flights(seed, crop, light, work))


def summary(plots: pd.DataFrame) -> list[str]:
    right, flagged = plots.error.abs() <= RIGHT, plots["flags"].str.contains(COVER_FLAGS)
    shares = (f"{100 * part.mean():.0f} %" for part in (right, right | flagged, flagged[right]))
    return [str(len(plots)), *shares, f"{plots.error[~flagged].abs().max():.2f}"]


def rows(plots: pd.DataFrame) -> Iterator[list[str]]:
    for sensor, own in plots.groupby("sensor", sort=False):
        yield [sensor, "All", *summary(own)]
        for name, part in own.groupby(own.light + np.where(own.cm <= 2, ", 1-2 cm", ", 4-10 cm")):
            yield [sensor, name.capitalize(), *summary(part)]


def main() -> None:
    with tempfile.TemporaryDirectory(dir=benchmark_parser(__doc__).parse_args().work) as folder:
        header = ["Sensor", "Flights", "Plots", "Right", "Right or flagged", "Right, yet flagged"]
        print_table([*header, "Largest unflagged error"], rows(measured(Path(folder))))


if __name__ == "__main__":
    main()
