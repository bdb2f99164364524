"""A small multispectral flight with known leaves and soil, written as processing programs write it."""

import numpy as np
from raster_files import moved, plots_at, write_tiff
from rasterio.transform import Affine

import uavlai

GRID = Affine(0.05, 0, 500_000, 0, -0.05, 4_800_000)
NAMES = ["Blue", "Green", "Red", "Red edge", "NIR"]
LEAF = np.array([0.03, 0.09, 0.05, 0.2, 0.45])
SOIL = np.array([0.08, 0.12, 0.16, 0.19, 0.22])
NDVI, NDRE = 0.4 / 0.5, 0.25 / 0.65
REDEDGE_NM = [475, 560, 668, 717, 842]
ROWS = np.tile(np.arange(64) // 8 % 2 == 0, (48, 1))
PLOTS = plots_at((0, 4, 32, 44), (32, 4, 64, 44), grid=GRID)


def rows_of(leaf=LEAF, soil=SOIL, noise=0.01):
    """(bands, rows, cols): crop rows over half the ground."""
    bands = np.where(ROWS, np.reshape(leaf, (-1, 1, 1)), np.reshape(soil, (-1, 1, 1)))
    return (bands * np.random.default_rng(0).normal(1, noise, bands.shape)).astype("float32")


def write(path, values, names=None, at=(0, 0), **profile):
    def describe(file):
        file.descriptions = names or [None] * file.count

    path.parent.mkdir(exist_ok=True)
    return write_tiff(path, values, then=describe, **{"transform": moved(GRID, *at), **profile})


def band_files(folder, pattern, words, values=None, **profile):
    values = rows_of() if values is None else values
    return [
        write(folder / pattern.format(word), values[[band]], **profile) for band, word in enumerate(words)
    ]


def measure(cube=None, plots=PLOTS, **settings):
    return uavlai.extract(plots, cube=cube, **settings)


def band_columns(features):
    return [float(name) for name in features.layers["band_mean"].columns[2:]]


def assert_right(features):
    """The leaves' own values, and no flag."""
    table = features.table
    np.testing.assert_allclose(features.layers["band_mean"].iloc[:, 2:], [LEAF] * len(table), atol=0.003)
    np.testing.assert_allclose(table[["hsi_ndvi", "hsi_ndre"]], [[NDVI, NDRE]] * len(table), atol=0.005)
    assert set(table.qc_flags) == {""}
