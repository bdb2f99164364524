import subprocess
import sys

import pandas as pd
import pytest

import uavlai

PROGRAM = """
import sys
from uavlai.cli import main
main(sys.argv[1:], standalone_mode=False)
print(*sys.modules)
"""


@pytest.mark.parametrize(("sensor", "file"), [("rgb", "rgb.tif"), ("cube", "hsi.tif"), ("las", "lidar.las")])
def test_cached_kernels_give_the_same_without_the_compiler(sample_data, tmp_path, sensor, file):
    plots, output = sample_data / "plots.geojson", tmp_path / "a.parquet"
    expected = uavlai.extract(plots, **{sensor: sample_data / file}).flat()
    words = ["extract", "--plots", plots, f"--{sensor}", sample_data / file, "-o", output]
    done = subprocess.run([sys.executable, "-c", PROGRAM, *words], capture_output=True, text=True, check=True)
    assert not {"scipy.linalg", "sklearn", "matplotlib", "xarray"} & set(done.stdout.split())
    numbers = expected.select_dtypes("number")
    pd.testing.assert_frame_equal(pd.read_parquet(output)[numbers.columns], numbers)
