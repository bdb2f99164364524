import pandas as pd
import pytest
import rasterio
import rasterio.shutil
from camera_files import NAMES, assert_right, band_files, measure
from rasterio.windows import Window

import uavlai
from uavlai.readers.rasters import head_start as module


@pytest.fixture
def mosaic(sample_data, tmp_path):
    path = tmp_path / "rgb.tif"
    rasterio.shutil.copy(sample_data / "rgb.tif", path, tiled=True, blockysize=64, compress="deflate")
    return path


@pytest.mark.parametrize("share", [0.55, 1])
def test_results_are_the_same_however_far_it_got(sample_data, mosaic, monkeypatch, share):
    plots = sample_data / "plots.geojson"
    expected = uavlai.extract(plots, rgb=mosaic).table
    with rasterio.open(mosaic) as dataset:
        pixels = dataset.read().transpose(1, 2, 0)
    monkeypatch.setattr(module, "_MOST_BYTES", int(pixels.nbytes * share))
    with module.head_start([[str(sample_data / "lidar.las")], ["missing.tif"], [str(mosaic)]]) as thread:
        thread.join()
        assert (module.decoded_already(mosaic, Window(5, 9, 30, 70)) == pixels[9:79, 5:35]).all()
        last_row = module.decoded_already(mosaic, Window(0, len(pixels) - 1, 1, 1))
        assert (last_row is None) == (share < 1)
        pd.testing.assert_frame_equal(uavlai.extract(plots, rgb=mosaic).table, expected)
        assert not module._STARTED


def test_a_damaged_block_is_still_reported(sample_data, mosaic, run):
    content = bytearray(mosaic.read_bytes())
    content[len(content) // 3 : len(content) // 2] = bytes(len(content) // 2 - len(content) // 3)
    mosaic.write_bytes(content)
    result = run("extract", "--plots", sample_data / "plots.geojson", "--rgb", mosaic)
    assert result.exit_code == 2
    assert "damaged" in result.output


def test_band_files_share_the_head_start(tmp_path):
    files = band_files(tmp_path, "{}.tif", NAMES, compress="lzw")
    with module.head_start([list(map(str, files))]) as thread:
        thread.join()
        assert all(module.decoded_already(file, Window(0, 0, 64, 48)) is not None for file in files)
        assert_right(measure(files))
