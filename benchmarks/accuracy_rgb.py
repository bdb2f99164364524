"""Accuracy of the RGB plant mask beside the published recipe, Otsu and Canopeo.

The tables on real data need UAVLAI_REAL_DATA.
"""

import itertools
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from rasterio.features import geometry_mask
from skimage.filters import threshold_otsu
from skimage.io import imread
from skimage.transform import downscale_local_mean

import uavlai
from benchmarks.accuracy_leaves import COVER_FLAGS
from benchmarks.timing import benchmark_parser, print_table
from uavlai.simulation import Field, Flight, image_cover, write_rgb

OURS = {
    "uavlai": {},
    "`--rgb-mask otsu`": {"rgb_mask": "otsu"},
    "`--preset published`": {"preset": "published"},
}


def otsu_on_excess_green(red: np.ndarray, green: np.ndarray, blue: np.ndarray) -> np.ndarray:
    excess = (2 * green - red - blue) / np.maximum(red + green + blue, 1)
    return excess > threshold_otsu(excess)


def canopeo(red: np.ndarray, green: np.ndarray, blue: np.ndarray) -> np.ndarray:
    """The colour ratios of Patrignani and Ochsner (2015), without their removal of small clusters."""
    return (red < 0.95 * green) & (blue < 0.95 * green) & (2 * green - red - blue > 20)


PEERS = {"Otsu on excess green, by plot": otsu_on_excess_green, "Canopeo's ratios": canopeo}
METHODS, SCORED = [*OURS, *PEERS], ["uavlai", *PEERS]
FACTORS, PIXELS_CM = (1, 4, 12), (1, 2, 4, 7, 10)
PHOTOGRAPHS = {
    "Wheat": "wheat-masks",
    "Soybean": "plant-masks/soybean",
    "Maize and beet": "plant-masks/maize-beet",
    "Maize and weeds": "plant-masks/maize-weeds",
}


def covers(path: Path, plots: gpd.GeoDataFrame) -> list[np.ndarray]:
    """Each plot's cover by each of METHODS."""
    ours = [
        uavlai.extract(plots, rgb=path, **settings).table.rgb_cover.to_numpy() for settings in OURS.values()
    ]
    with rasterio.open(path) as file:
        image = file.read([1, 2, 3]).astype(float)
        pixels = [
            image[:, geometry_mask([outline], file.shape, file.transform, invert=True)]
            for outline in plots.to_crs(file.crs).geometry
        ]
    return ours + [np.array([peer(*plot).mean() for plot in pixels]) for peer in PEERS.values()]


def photo_scores(path: Path, work: Path) -> list[list[float]]:
    """For each of SCORED on one photograph, taken as a flight with one plot: F1, then each cover error."""
    (mask,) = path.parents[1].glob(f"mask*/{path.stem}.png")
    image, truth = imread(path)[..., :3], np.atleast_3d(imread(mask))[..., 0] > 127
    scores = []
    for factor in FACTORS:
        kept = np.s_[: len(truth) // factor * factor, : truth.shape[1] // factor * factor]
        coarse = np.moveaxis(downscale_local_mean(image[kept], (factor, factor, 1)).round(), -1, 0)
        grid = rasterio.Affine(0.001 * factor, 0, 475_000, 0, -0.001 * factor, 5_255_000)
        with rasterio.open(
            work / "photo.tif", "w", "GTiff", *coarse.shape[::-1], "EPSG:32632", grid, "uint8"
        ) as file:
            file.write(coarse)
            plot = gpd.GeoDataFrame({"plot_id": ["1"]}, geometry=[shapely.box(*file.bounds)], crs=file.crs)
        layers = work / "layers" if factor == 1 else None
        ours = uavlai.extract(plot, rgb=work / "photo.tif", save_layers=layers, overwrite=True).table
        masks = [peer(*coarse) for peer in PEERS.values()]
        if layers:
            with rasterio.open(layers / "rgb_mask.tif") as layer:
                found = [layer.read(1) == 1, *masks]
            scores.append([2 * (m & truth).sum() / max(m.sum() + truth.sum(), 1) for m in found])
        scores.append(np.abs([ours.rgb_cover[0], *(m.mean() for m in masks)] - truth[kept].mean()))
    return np.transpose(scores).tolist()


def photo_rows(imagery: Path, work: Path) -> Iterator[list[str]]:
    means = []
    for name, folder in PHOTOGRAPHS.items():
        paths = sorted((imagery / folder).glob("image*/*"))
        means.append(np.mean([photo_scores(path, work) for path in paths], axis=0))
        yield [f"{name} ({len(paths)})", *(f"{value:.3f}" for value in means[-1][0])]
    for method, mean in zip(SCORED, np.mean(means, axis=0), strict=True):
        yield [f"Mean of the four sets: {method}", *(f"{value:.3f}" for value in mean)]


def cast_rows(folder: Path, work: Path) -> Iterator[list[str]]:
    plots = gpd.read_file(folder / "Data_Total.shp").assign(plot_id=range(140))
    for path in sorted((folder / "MOSAIC").glob("*.tif")):
        found = []
        for gains in [(1, 1, 1), *itertools.product((0.85, 1.15), repeat=3)]:
            with rasterio.open(path) as file, rasterio.open(work / "cast.tif", "w", **file.profile) as cast:
                image = file.read()
                cast.write(np.minimum(image * np.where(image < 0, 1, np.reshape(gains, (3, 1, 1))), 255))
            found.append(uavlai.extract(plots, rgb=work / "cast.tif").table.rgb_cover)
        yield [path.name.split("_")[1], f"{np.abs(np.array(found) - np.array(found[0])).max():.3f}"]


def potato_rows(folder: Path) -> Iterator[list[str]]:
    plots = gpd.read_file(folder / "Data_Total.shp").assign(plot_id=range(140))
    for path in sorted((folder / "MOSAIC").glob("*.tif")):
        cells = (f"{np.median(c):.2f} ({c.min():.2f}-{c.max():.2f})" for c in covers(path, plots))
        yield [path.name.split("_")[1], *cells]


def simulated_rows(work: Path) -> Iterator[list[str]]:
    field = Field(plots=6, columns=3, rows=3, plot_length=4, margin=0.5, alley=0.5, soil=0.33, seed=11)
    for name, changes in {
        "Loam": {"soil": 0.2},
        "Bright sand": {},
        "Dark soil": {"soil": 0.1},
        "Sand, yellow to green leaves": {"chlorophyll": (10, 50)},
        "Sand, seedlings": {"lai": (0.05, 0.6), "height": 0.2},
        "Loam, 40 % residue": {"soil": 0.2, "residue": 0.4},
        "Bare, 30 % residue": {"lai": 0, "residue": 0.3},
        "Closed canopy": {"lai": (4, 6), "row_spacing": 0.5, "height": 0.8},
    }.items():
        variant, row = replace(field, **changes), [name]
        truth, flagged = image_cover(variant), 0
        for pixel in PIXELS_CM:
            write_rgb(variant, Flight(rgb_pixel=pixel / 100), work / "field.tif")
            found = uavlai.extract(variant.outlines(), rgb=work / "field.tif").table
            errors = found.rgb_cover - truth
            flagged += found.qc_flags.str.contains(COVER_FLAGS).sum()
            row.append(f"{np.sqrt(np.mean(errors**2)):.3f} ({np.abs(errors).max():.3f})")
        yield [*row, str(flagged)]


def table(title: str, header: list[str], rows: Iterator[list[str]]) -> None:
    print(f"{title}\n")
    print_table(header, rows)
    print()


def main() -> None:
    work = benchmark_parser(__doc__).parse_args().work / "accuracy-rgb"
    work.mkdir(exist_ok=True)
    title = "Simulated fields of 6 plots: RMSE of cover (worst plot)"
    table(title, ["Field", *(f"{pixel} cm" for pixel in PIXELS_CM), "Flagged, of 30"], simulated_rows(work))
    if not os.environ.get("UAVLAI_REAL_DATA"):
        print("UAVLAI_REAL_DATA is not set, so the tables on real data are left out.")
        return
    imagery = Path(os.environ["UAVLAI_REAL_DATA"]) / "imagery"
    title = "Real photographs with masks drawn by their authors: means over images"
    header = ["Images", "F1", *(f"Cover error, pixels x {factor}" for factor in FACTORS)]
    table(title, header, photo_rows(imagery, work))
    title = "Real potato trial with each channel times 0.85 or 1.15: the largest change in any plot's cover"
    table(title, ["Day", "Change"], cast_rows(imagery / "potato", work))
    title = "Real potato trial, bare on day 30 and closed on day 70: median cover of 140 plots (range)"
    table(title, ["Day", *METHODS], potato_rows(imagery / "potato"))


if __name__ == "__main__":
    main()
