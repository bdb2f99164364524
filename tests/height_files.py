"""A small trial whose soil and crop are formulas, written as a cloud, a surface model or a mosaic."""

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
from lidar_files import EAST, NORTH, write_las
from rasterio.transform import from_origin

WIDE, LONG, PIXEL = 17, 17, 0.05
BOXES = [(3 + 4 * i, 3 + 6 * j, 6 + 4 * i, 8 + 6 * j) for j in range(2) for i in range(3)]
PLOTS = gpd.GeoDataFrame(
    geometry=[shapely.box(EAST + w, NORTH + s, EAST + e, NORTH + n) for w, s, e, n in BOXES], crs=32616
)
X, Y = np.meshgrid(np.arange(PIXEL / 2, WIDE, PIXEL), np.arange(LONG - PIXEL / 2, 0, -PIXEL))
# Rows run north, 0.75 m apart.
LANDFORMS = {
    "flat": lambda x, y: 0 * x,
    "steep": lambda x, y: 0.2 * x + 0.1 * y,
    "ridges": lambda x, y: 0.1 - 0.1 * np.cos(2 * np.pi * np.minimum((x - 3) % 4, 3) / 0.75),
    "beds": lambda x, y: 0.25 * np.clip((1.85 - abs((x - 2.5) % 4 - 2)) / 0.3, 0, 1),
    "terraces": lambda x, y: 0.5 * np.floor((x - 2.5) / 4),
    "terraces across": lambda x, y: 0.4 * np.floor((y - 2.5) / 6),
    "ditches": lambda x, y: -0.4 * np.clip((0.45 - abs((x - 0.5) % 4 - 2)) / 0.2, 0, 1),
    "tracks across": lambda x, y: -0.1 * (abs((y + 0.5) % 6 - 3) < 0.2),
}


def sown(x, y):
    return np.any([(x >= w) & (x < e) & (y >= s) & (y < n) for w, s, e, n in BOXES], axis=0)


def rows(x, y, height=0.4):
    """Opaque rows 0.5 m wide with a round top, which cover two thirds of each plot."""
    off = ((x - 3) % 4 % 0.75 - 0.375) / 0.25
    return sown(x, y) * height * np.sqrt(np.clip(1 - off**2, 0, 1))


def laser_points(soil=LANDFORMS["flat"], cover=0.6, height=0.6, density=150, seed=0):
    """Foliage of even density from a third of its height up, so that H95 is 0.967 of that height."""
    random = np.random.default_rng(seed)
    x, y = random.uniform(0, [WIDE, LONG], (WIDE * LONG * density, 2)).T
    plant = sown(x, y) & (random.random(len(x)) < cover)
    z = (
        100
        + soil(x, y)
        + plant * random.uniform(height / 3, height, len(x))
        + random.normal(0, 0.015, len(x))
    )
    fields = {"gps_time": np.arange(len(x)) * 1e-5, "intensity": random.integers(900, 1100, len(x))}
    return pd.DataFrame({"x": x + EAST, "y": y + NORTH, "z": z, "plant": plant, **fields}).assign(
        return_number=1, number_of_returns=1
    )


def write_raster(path, bands, crs=32616, **profile):
    bands = bands[None] if bands.ndim == 2 else bands
    layout = {"crs": crs, "transform": from_origin(EAST, NORTH + LONG, PIXEL, PIXEL), **profile}
    with rasterio.open(
        path, "w", "GTiff", X.shape[1], X.shape[0], len(bands), dtype=bands.dtype, **layout
    ) as file:
        file.write(bands)
    return path


def write_surface(path, z, noise=0.004, seed=0):
    return write_raster(path, (100 + z + np.random.default_rng(seed).normal(0, noise, X.shape)).astype("f4"))


def write_surface_cloud(path, z, noise=0.004):
    z = 100 + z + np.random.default_rng(0).normal(0, noise, X.shape)
    return write_las(path, pd.DataFrame({"x": EAST + X.ravel(), "y": NORTH + Y.ravel(), "z": z.ravel()}))


def write_mosaic(path, green):
    colours = np.where(green, np.reshape([60, 130, 45], (3, 1, 1)), np.reshape([150, 125, 100], (3, 1, 1)))
    return write_raster(path, (colours + np.random.default_rng(0).normal(0, 4, colours.shape)).astype("u1"))
