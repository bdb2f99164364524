"""Our GeoPackages and plugin in real QGIS. UAVLAI_QGIS_PYTHON names a Python that can import it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

QGIS_PYTHON = os.environ.get("UAVLAI_QGIS_PYTHON")
HERE = Path(__file__).parent
YELLOW, PURPLE, WHITE = "#fde725", "#440154", "#ffffff"

pytestmark = pytest.mark.skipif(not QGIS_PYTHON, reason="UAVLAI_QGIS_PYTHON is not set")


@pytest.fixture(scope="module")
def folder(tmp_path_factory, sample_data):
    folder = tmp_path_factory.mktemp("qgis")
    subprocess.run([sys.executable, HERE.parents[1] / "plugins/qgis/build.py", folder], check=True)
    shutil.unpack_archive(folder / "uavlai_qgis.zip", folder)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen", "GDAL_PAM_ENABLED": "NO", "PATH": path}
    command = [QGIS_PYTHON, HERE / "inside_qgis.py", sample_data]
    subprocess.run(command, cwd=folder, env=environment, check=True, timeout=600)
    return folder


@pytest.fixture(scope="module")
def seen(folder):
    return json.loads((folder / "seen.json").read_text())


def test_results_load_graduated(seen):
    assert (seen["extract"]["rows"], seen["extract"]["attribute"]) == (32, "lidar_pai")
    assert seen["extract"]["aliases"]["lidar_h95"].endswith("(m)")
    assert seen["predict"]["attribute"] == seen["opened"]["attribute"] == "lai_pred"
    assert {YELLOW, PURPLE} <= set(seen["opened"]["colours"])


def test_a_trial_loads_with_its_corrected_values(seen):
    assert (seen["trial"]["rows"], seen["trial"]["attribute"]) == (32, "lai_pred_corrected")
    assert {YELLOW, PURPLE} <= set(seen["trial"]["colours"])


def test_the_options_for_cameras(seen):
    assert {"hsi_mcari", "hsi_mine", "hsi_texture_contrast", "chm_p95"} <= set(seen["extras"]["aliases"])
    assert "those of dji-mavic-3m" in seen["camera"]


def test_named_styles_draw(seen):
    assert set(seen["styles"]) == {"default", "height", "cover", "uncertainty", "flags"}
    assert "#d9d9d9" in seen["styles"].pop("flags")
    assert all(PURPLE in colours for colours in seen["styles"].values())


def test_saved_layers_open_styled(seen):
    for name in ("rgb_mask", "hsi_mask"):
        assert {"#d8b365", "#01665e"} <= set(seen[name]["colours"])
    assert seen["dtm"]["renderer"] == seen["chm"]["renderer"] == "singlebandpseudocolor"


def test_a_map_loads_with_its_cover_shown(seen):
    assert "rgb_cover" in seen["map"]["band"] and PURPLE in seen["map"]["colours"]


def test_the_time_filter_shows_one_flight(seen):
    assert seen["season"]["rows"] == 96
    assert all(shown == [day] * 32 for day, shown in seen["season"]["shown"].items())
    assert seen["season"]["extent"] == ["2021-07-20", "2021-08-04"]
    flown, between = seen["season"]["colours"]
    assert YELLOW in flown and between == [WHITE]


def test_a_grid_from_a_scratch_layer(seen):
    assert seen["grid"] == pytest.approx([50] * 12)


def test_progress_errors_and_cancelling(seen, folder):
    assert len(set(seen["progress"])) > 3 and max(seen["progress"]) > 95
    assert "no plot touches" in seen["off_the_field"] and "Traceback" not in seen["off_the_field"]
    assert "already exists" in seen["existing"]
    assert "pipx install" in seen["missing"]
    assert seen["cancelled"] and not (folder / "cancelled.gpkg").exists()


@pytest.mark.parametrize("name", ["features", "lai", "season", "grid"])
def test_gdal_validates_our_files(folder, name):
    validator = [QGIS_PYTHON, "-m", "osgeo_utils.samples.validate_gpkg", "--extra", "--warning-as-error"]
    assert subprocess.run([*validator, folder / f"{name}.gpkg"]).returncode == 0
