"""Simulated inputs for the benchmarks. Each file is written when first asked for, and kept."""

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import laspy
import numpy as np
import pandas as pd
import rasterio
import rasterio.shutil
import shapely

from uavlai.files import staged
from uavlai.simulation import Field, Flight, write_cloud, write_cube, write_plots, write_rgb

# The potato paper's trial: 41 by 78 m, with 32 plots of eight rows.
_PAPER_FIELD = Field(columns=4, rows=8, plot_length=7.6, alley=1.2, margin=4.5, angle=2)
_PAPER_FLIGHT = Flight(density=790, rgb_pixel=0.01, cube_pixel=0.0485)
_NURSERY = Field(plots=2000, columns=50, rows=2, row_spacing=0.75, plot_length=3, alley=1, angle=2)
_NURSERY_FLIGHT = Flight(density=470, rgb_pixel=0.02, cube_pixel=0.069)
_TENFOLD_FLIGHT = Flight(density=7900, rgb_pixel=0.01 / 10**0.5, cube_pixel=0.0485 / 10**0.5)
_CAMERA_NM = {"blue": 475, "green": 560, "red": 668, "red edge": 717, "nir": 842}
_LZW_TILES: dict[str, Any] = {"tiled": True, "blockxsize": 256, "blockysize": 256, "compress": "lzw"}

# Name: field, flight, and the cube's data type.
TRIALS = {
    "paper": (_PAPER_FIELD, _PAPER_FLIGHT, "float32"),
    "paper-uint16": (_PAPER_FIELD, _PAPER_FLIGHT, "uint16"),
    "paper-tenfold": (_PAPER_FIELD, _TENFOLD_FLIGHT, "uint16"),
    "200-plots": (replace(_NURSERY, plots=200, columns=20, margin=1), _NURSERY_FLIGHT, "uint16"),
    "2000-plots": (_NURSERY, _NURSERY_FLIGHT, "uint16"),
}


def flight_files(work: Path, trial: str, *sensors: str) -> dict[str, Path]:
    """The plots of one of TRIALS and the files of some of rgb, cube and las, by the name of their option."""
    field, flight, dtype = TRIALS[trial]
    writers: dict[str, tuple[str, Callable[[Path], None]]] = {
        "plots": ("plots.geojson", lambda path: write_plots(field, path)),
        "rgb": ("rgb.tif", lambda path: write_rgb(field, flight, path)),
        "cube": ("hsi.tif", lambda path: write_cube(field, flight, path, dtype)),
        "las": ("lidar.las", lambda path: write_cloud(field, flight, path)),
    }
    return {name: _kept(work / trial / writers[name][0], writers[name][1]) for name in ("plots", *sensors)}


def restored_cloud(las: Path, suffix: str, shuffled: bool) -> Path:
    """The same points as .las or .laz, in scan order or none."""

    def write(path: Path) -> None:
        cloud = laspy.read(las)
        if shuffled:
            cloud.points = cloud.points[np.random.default_rng(0).permutation(len(cloud))]
        cloud.write(path)

    return _kept(las.with_name(las.stem + "-shuffled" * shuffled + suffix), write)


def repeated_cloud(files: dict[str, Path], copies: int, suffix: str) -> dict[str, Path]:
    """A flight's plots and cloud so many times side by side, each flown an hour after the last."""
    with laspy.open(files["las"]) as reader:
        header = reader.header
    apart_m = np.ceil(header.maxs[0] - header.mins[0])

    def write_copies_of_plots(path: Path) -> None:
        plots = gpd.read_file(files["plots"])
        moved = [
            plots.assign(
                plot_id=f"{copy}-" + plots.plot_id.astype(str), geometry=plots.translate(copy * apart_m)
            )
            for copy in range(copies)
        ]
        pd.concat(moved).to_file(path)

    def write_copies_of_points(path: Path) -> None:
        points = laspy.read(files["las"]).points
        with laspy.open(path, "w", header=header) as writer:
            for _ in range(copies):
                writer.write_points(points)
                points.X += round(apart_m / header.scales[0])
                points.gps_time += 3600

    folder = files["las"].parent
    return {
        "plots": _kept(folder / f"plots-{copies}-times.geojson", write_copies_of_plots),
        "las": _kept(folder / f"lidar-{copies}-times{suffix}", write_copies_of_points),
    }


def recompressed_mosaic(rgb: Path, compress: str) -> Path:
    """The same mosaic in another compression. JPEG has no alpha, so it gets a mask."""

    def write(path: Path) -> None:
        if compress != "jpeg":
            rasterio.shutil.copy(rgb, path, tiled=True, compress=compress, predictor=2)
            return
        with rasterio.open(rgb) as source, rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True):
            profile = {**source.profile, "count": 3, "compress": "jpeg", "photometric": "ycbcr"}
            with rasterio.open(path, "w", **profile, jpeg_quality=90) as copy:
                copy.write(source.read([1, 2, 3]))
                copy.write_mask(source.read(4))

    return _kept(rgb.with_stem(f"{rgb.stem}-{compress}"), write)


def five_band_mosaic(work: Path, trial: str) -> Path:
    """One of TRIALS as a MicaSense camera sees it from 60 m, in one compressed file like Metashape's."""
    flight = Flight(cube_pixel=0.04, bands=tuple(_CAMERA_NM.values()))
    return _kept(
        work / trial / "five-bands.tif", lambda path: write_cube(TRIALS[trial][0], flight, path, **_LZW_TILES)
    )


def band_files(mosaic: Path) -> list[Path]:
    """The bands of `five_band_mosaic`, each in a file of floats as Pix4D writes them."""
    return [
        derived_map(mosaic, f"reflectance_{name}", lambda values, band=band: values[band])
        for band, name in enumerate(_CAMERA_NM)
    ]


def derived_map(mosaic: Path, name: str, formula: Callable[..., np.ndarray]) -> Path:
    """A one-band file of floats beside `five_band_mosaic`, from its reflectance as (bands, rows, cols)."""

    def write(path: Path) -> None:
        with rasterio.open(mosaic) as file:
            values, profile = file.read() * np.float32(file.scales[0]), file.profile
        with rasterio.open(path, "w", **profile | {"count": 1, "dtype": "float32", "nodata": -10000}) as file:
            file.write(np.where(values.any(axis=0), formula(values), -10000), 1)

    return _kept(mosaic.with_stem(name), write)


def split_plots(plots: Path, parts: int) -> Path:
    """Each plot cut across its rows into equal parts."""

    def write(path: Path) -> None:
        whole = gpd.read_file(plots)
        a, b, c, d, _ = shapely.get_coordinates(whole.geometry).reshape(-1, 5, 2).swapaxes(0, 1)
        left, right = np.linspace(a, d, parts + 1, axis=1), np.linspace(b, c, parts + 1, axis=1)
        rings = np.stack([left[:, :-1], right[:, :-1], right[:, 1:], left[:, 1:]], axis=2).reshape(-1, 4, 2)
        names = [f"{name}-{part + 1}" for name in whole.plot_id for part in range(parts)]
        gpd.GeoDataFrame({"plot_id": names}, geometry=shapely.polygons(rings), crs=whole.crs).to_file(path)

    return _kept(plots.with_stem(f"{plots.stem}-in-{parts}"), write)


def _kept(path: Path, write: Callable[[Path], None]) -> Path:
    if not path.exists():
        print(f"Writing {path}", file=sys.stderr)
        with staged(path) as draft:
            write(draft)
    return path
