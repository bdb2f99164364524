"""Our own decoding of large blocks against GDAL's writer."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from raster_files import write_tiff
from rasterio.windows import Window

from uavlai import InputError
from uavlai.readers.rasters import large_blocks
from uavlai.readers.rasters.file import open_file

TILES = {"tiled": True, "blockxsize": 32, "blockysize": 48}


@pytest.fixture(autouse=True, scope="module")
def every_block_is_large():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(large_blocks, "LARGE_BYTES", 0)
        yield


def read(file, left, top, cols, rows):
    assert file.decoding_bytes == file.block_bytes
    return file.read(Window(left, top, cols, rows), None, file.room(rows, cols))[0].transpose(2, 0, 1)


@settings(max_examples=60)
@given(
    compress=st.sampled_from(["deflate", "lzw", "zstd"]),
    kind=st.sampled_from([("uint8", 2), ("uint16", 1), ("int16", 2), ("float32", 1), ("float32", 3)]),
    blocks=st.sampled_from([TILES, {"blockysize": 7}]),
    order=st.sampled_from(["little", "big"]),
    seed=st.integers(0, 999),
)
def test_any_window_equals_what_was_written(tmp_path_factory, compress, kind, blocks, order, seed):
    random, (dtype, predictor) = np.random.default_rng(seed), kind
    values = random.uniform(0, random.choice([2, 250]), (5, 70, 50)).astype(dtype)
    layout = {"compress": compress, "predictor": predictor, "endianness": order, **blocks}
    file = open_file(write_tiff(tmp_path_factory.mktemp("b") / "c.tif", values, **layout))
    if (predictor, order) == (3, "big"):
        assert file.decoding_bytes > file.block_bytes  # Left to GDAL.
        return
    (top, bottom), (left, right) = (sorted(random.choice(n + 1, 2, replace=False).tolist()) for n in (70, 50))
    assert np.array_equal(
        read(file, left, top, right - left, bottom - top), values[:, top:bottom, left:right]
    )


@pytest.mark.parametrize("compress", ["deflate", "lzw"])
@pytest.mark.parametrize("highest", [1, 5000], ids=["empty", "noisy"])
def test_a_block_of_many_chunks(tmp_path, compress, highest):
    values = np.random.default_rng(0).integers(highest, size=(30, 256, 256), dtype="uint16")
    file = open_file(write_tiff(tmp_path / "c.tif", values, compress=compress, tiled=True))
    assert np.array_equal(read(file, 0, 0, 256, 256), values)


@pytest.mark.parametrize("compress", ["deflate", "lzw"])
def test_a_damaged_block_is_refused(tmp_path, compress):
    values = np.random.default_rng(0).integers(5000, size=(5, 48, 32), dtype="uint16")
    path = write_tiff(tmp_path / "c.tif", values, compress=compress, **TILES)
    content = bytearray(path.read_bytes())
    content[5000:5040] = b"\xff" * 40
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read(open_file(path), 0, 0, 32, 48)
