from unittest.mock import Mock

import numpy as np
import pytest
import rasterio
from rasterio.windows import Window

from uavlai.readers.rasters.kept_tiles import KeptTiles

VALUES = np.random.default_rng(0).integers(256, size=(3, 300, 400), dtype=np.uint8)
TILE_BYTES = 3 * 128**2


@pytest.fixture
def dataset(tmp_path):
    layout = {"tiled": True, "blockxsize": 128, "blockysize": 128, "transform": rasterio.Affine.scale(2, -2)}
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 400, 300, 3, dtype="uint8", **layout) as file:
        file.write(VALUES)
    with rasterio.open(tmp_path / "a.tif") as file:
        yield Mock(block_shapes=file.block_shapes, width=400, height=300, read=Mock(wraps=file.read))


def check(kept, dataset, window):
    out = np.zeros((3, window.height, window.width), np.uint8)
    kept.read(dataset, window, out)
    assert (out == VALUES[:, *window.toslices()]).all()


@pytest.mark.parametrize("tiles", [0, 3, 12])
def test_windows_are_the_same_however_many_tiles_are_kept(dataset, tiles):
    kept, random = KeptTiles(), np.random.default_rng(tiles)
    for kept.room in [tiles * TILE_BYTES] * 10 + [0] * 10:
        left, top = random.integers(250, size=2).tolist()
        check(kept, dataset, Window(left, top, 150, 50))


def test_each_tile_is_decoded_once(dataset):
    kept = KeptTiles()
    kept.room = 12 * TILE_BYTES
    check(kept, dataset, Window(100, 100, 50, 50))
    kept.room = 0
    check(kept, dataset, Window(0, 0, 400, 300))
    assert dataset.read.call_count == 12
