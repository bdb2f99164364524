import shutil
import subprocess
import sys
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pytest

import uavlai

FILES = {"rgb": "rgb.tif", "cube": "hsi.tif", "las": "lidar.las"}


@pytest.fixture(scope="module")
def sources(sample_data):
    return {name: sample_data / file for name, file in FILES.items()}


@pytest.fixture
def words(sample_data, sources):
    return ["extract", "--plots", sample_data / "plots.geojson", *(f"--{k}={v}" for k, v in sources.items())]


def test_results_are_free_of_workers_chunks_and_plot_order(sample_data, sources):
    plots = gpd.read_file(sample_data / "plots.geojson")
    one = uavlai.extract(plots, **sources, workers=1).flat()
    other = uavlai.extract(
        plots.sample(frac=1, random_state=0), **sources, workers=3, chunk_points=7001
    ).flat()
    pd.testing.assert_frame_equal(
        other.set_index("plot_id").loc[one["plot_id"]].reset_index(), one, check_exact=True
    )


def test_the_command_writes_what_python_returns(run, words, sample_data, sources):
    answer = run(*words, "--date", "20.07.2021", "-o", "résultats/vol 1.gpkg", "--save-layers", "calques é")
    assert answer.exit_code == 0 and "32 plots" in answer.stdout
    expected = uavlai.extract(sample_data / "plots.geojson", **sources, date="2021-07-20").flat()
    pd.testing.assert_frame_equal(uavlai.load("résultats/vol 1.gpkg").flat(), expected, check_dtype=False)
    saved = {path.name for path in Path("calques é").iterdir() if path.suffix != ".qml"}
    assert saved == {"rgb_mask.tif", "hsi_mask.tif", "dtm.tif", "chm.tif", "classified.laz"}


def test_a_plot_off_the_data_keeps_its_row(sample_data, sources):
    plots = gpd.read_file(sample_data / "plots.geojson").to_crs(32616).iloc[:2]
    plots.loc[0, "geometry"] = plots.translate(500)[0]
    table = uavlai.extract(plots, **sources).table
    assert list(table["qc_flags"]) == ["rgb_no_data;hsi_no_data;lidar_no_data", ""]
    assert table.filter(regex="^(rgb|hsi|lidar)_").iloc[0].isna().all()


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--las", "gone.las"], "gone.las: no such file"),
        (["--las", "."], "cannot be read"),
        (["--date", "soon"], "soon"),
        (["-o", "features.docx"], "unknown output format"),
        (["--sensor", "sonar=."], "cannot be read"),
        (["--buffer", "-50"], "leaves nothing"),
    ],
)
def test_bad_input_gives_one_message_and_no_output(run, words, more, message):
    answer = run(*words, *more, "--save-layers", "layers")
    assert answer.exit_code == 2 and message in answer.stderr and answer.stderr.count("\n") == 1
    assert list(Path().iterdir()) == []


def test_a_saved_layer_never_replaces_an_input(run, sample_data):
    shutil.copy(sample_data / "rgb.tif", "rgb_mask.tif")
    plots = sample_data / "plots.geojson"
    answer = run("extract", "--plots", plots, "--rgb", "rgb_mask.tif", "--save-layers", ".", "--overwrite")
    assert answer.exit_code == 2 and "is an input" in answer.stderr


# Windows cannot send Ctrl-C to one child alone, so the program raises the signal itself once work has begun.
INTERRUPTED = """
import signal, sys, uavlai.__main__
signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background inherits none.
write = sys.stderr.write
sys.stderr.write = lambda text: signal.raise_signal(signal.SIGINT) if text[:8] == "progress" else write(text)
uavlai.__main__.run()
"""


def test_ctrl_c_leaves_earlier_output(tmp_path, words, monkeypatch):
    monkeypatch.setenv("UAVLAI_PROGRESS", "lines")
    (tmp_path / "features.csv").write_text("earlier")
    command = [
        sys.executable,
        "-c",
        INTERRUPTED,
        *words,
        "-o",
        "features.csv",
        "--overwrite",
        "--save-layers",
        ".",
    ]
    process = subprocess.run(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True)
    said = process.stderr
    assert process.returncode == 130 and "Interrupted" in said and "Traceback" not in said
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_help_imports_no_heavy_library():
    script = "import sys, uavlai.cli as c; c.main(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "uavlai.cli.view" in loaded and not {"numpy", "pandas", "rich"} & set(loaded)


def test_wavelengths_named_in_a_config_file_are_never_overwritten(run, sample_data, sources):
    listing = "\n".join(map(str, range(400, 1001, 6)))
    Path("bands.csv").write_text(listing)
    Path("run.toml").write_text('wavelengths = "bands.csv"')
    inputs = ["--plots", sample_data / "plots.geojson", "--cube", sources["cube"], "--config", "run.toml"]
    answer = run("extract", *inputs, "-o", "bands.csv", "--overwrite")
    assert answer.exit_code == 2 and "is an input" in answer.stderr
    assert Path("bands.csv").read_text() == listing
