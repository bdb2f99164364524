"""Outputs arrive whole, where they were asked for, and by their format's rules."""

import datetime as dt
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import laspy
import numpy as np
import pandas as pd
import pyproj
import pytest
from instrument_files import counts, leaf
from raster_files import NM, PLOTS, scene, write_tiff

import uavlai
from uavlai import OutputError
from uavlai.files import (
    check_output,
    clear_scratch,
    fingerprint,
    publish_all,
    scratch_beside,
    staged,
    user_path,
)
from uavlai.outputs.geopackage.write import write_geopackage, write_plots
from uavlai.readers.tables.table import read_table

WINDOWS = os.name == "nt"


@pytest.fixture(scope="module")
def cube(tmp_path_factory):
    return write_tiff(tmp_path_factory.mktemp("cube") / "c.tif", scene(), NM)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize(
    "mark", ["!", ";x", "#%20", "{", "[1]", " é畑'", ".zip!", *(() if WINDOWS else ("?", ":"))]
)
def test_any_legal_path(tmp_path, monkeypatch, cube, mark):
    monkeypatch.chdir(tmp_path)
    PLOTS.to_file("p.shp")
    PLOTS.to_file("p.gpkg")
    before, folder = contents(tmp_path), Path(f"a{mark}b")
    shutil.copytree(tmp_path, folder)
    write_plots(PLOTS, folder / f"{mark}p.geojson")
    shutil.copy(cube, folder / f"{mark}c.tif")
    for plots in ("p.shp", "p.gpkg", f"{mark}p.geojson"):
        features = uavlai.extract(
            folder / plots, cube=folder / f"{mark}c.tif", save_layers=folder, overwrite=True
        )
    saved = features.save(folder / f"new{mark}p.gpkg")
    write_geopackage(features, saved, keep_user_layers=True)
    assert uavlai.load(saved).table.hsi_ndvi.equals(features.table.hsi_ndvi)
    assert len(read_table(folder / "p.dbf")) == 2
    shutil.rmtree(folder)
    assert contents(tmp_path) == before


def test_of_two_runs_to_one_new_output_the_second_is_refused(tmp_path):
    target = check_output(tmp_path / "a.csv")
    with pytest.raises(OutputError, match="another run"), staged(target) as draft:
        draft.write_text("slower")
        target.write_text("faster")
    assert contents(tmp_path) == {"a.csv": b"faster"}


def test_layers_are_replaced_all_or_not_at_all(tmp_path, monkeypatch):
    for name in ("a.tif", "a.tif.aux.xml", "c.tif"):
        (tmp_path / name).write_text("old")
    before, replace = contents(tmp_path), os.replace

    def publish():
        with scratch_beside(tmp_path / "layers") as scratch:
            for name in ("a.tif", "b.tif", "c.tif"):
                (scratch / name).write_text("new")
            publish_all(sorted(scratch.iterdir()), tmp_path, [tmp_path / "a.tif.aux.xml"])

    def refusing(source, target):
        if Path(target).name == "c.tif":
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    # Windows itself refuses to move an open file. Elsewhere the last move is made to fail.
    with (
        (tmp_path / "c.tif").open(),
        monkeypatch.context() as patch,
        pytest.raises(OutputError, match="untouched"),
    ):
        if not WINDOWS:
            patch.setattr(os, "replace", refusing)
        publish()
    assert contents(tmp_path) == before
    publish()
    assert contents(tmp_path) == dict.fromkeys(("a.tif", "b.tif", "c.tif"), b"new")


def test_a_killed_runs_scratch_is_cleared_but_a_live_ones_is_not(tmp_path):
    script = "import os\nfrom uavlai.files import staged\nwith staged('a.csv') as d:\n d.touch(); os._exit(9)"
    with staged(tmp_path / "live.csv") as live:
        live.touch()
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path)
        assert len(list(tmp_path.glob("*/*.csv"))) == 2
        with staged(tmp_path / "b.csv") as draft:
            draft.touch()
    assert set(contents(tmp_path)) == {"live.csv", "b.csv"}


@pytest.mark.parametrize("moves", range(7))
def test_a_kill_at_any_move_of_a_swap_leaves_one_whole_set(tmp_path, monkeypatch, moves):
    live, killed = tmp_path / "live", tmp_path / "killed"
    live.mkdir()
    for name in ("a.tif", "a.tif.aux.xml", "c.tif"):
        (live / name).write_text("old")
    before, done = contents(live), []

    def watched(move):
        def moving(source, target):
            if len(done) == moves:  # A copy is what a kill at this moment would leave.
                shutil.copytree(live, killed, ignore=shutil.ignore_patterns("*.lock"))
            done.append(move(source, target))

        return moving

    with monkeypatch.context() as patch, scratch_beside(live / "layers") as scratch:
        for name in ("a.tif", "b.tif", "c.tif"):
            (scratch / name).write_text("new")
        for name in ("rename", "replace"):
            patch.setattr(os, name, watched(getattr(os, name)))
        publish_all(sorted(scratch.iterdir()), live, [live / "a.tif.aux.xml"])
    clear_scratch(killed)
    assert contents(killed) == (before if moves < 4 else dict.fromkeys(("a.tif", "b.tif", "c.tif"), b"new"))


def test_scratch_is_as_open_as_any_new_folder(tmp_path):
    (tmp_path / "plain").mkdir()
    with scratch_beside(tmp_path / "a.csv") as scratch:
        assert scratch.stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_the_command_keeps_patterns_whole_and_prints_in_any_code_page(tmp_path):
    for name, level, time in (("panel1", 1, "10:00"), ("panel2", 0.5, "10:20")):
        counts(tmp_path / f"{name}.txt", 1, sun=level, time=f"{time}:00")
        counts(tmp_path / f"P{name[-1]}.txt", leaf(800), sun=level, time=f"{time}:30")
    counts(tmp_path / "dark.txt", 0)
    words = ["spectra", "P?.txt", "--white", "panel*.txt", "--dark", "dark.txt", "-o", "m².csv"]
    environment = os.environ | {"PYTHONIOENCODING": "cp932"}
    subprocess.run([sys.executable, "-m", "uavlai", *words], cwd=tmp_path, env=environment, check=True)
    assert pd.read_csv(tmp_path / "m².csv")["700"].tolist() == pytest.approx([leaf(800)] * 2, abs=1e-4)


@pytest.mark.parametrize("standard", [False, True])
def test_the_saved_cloud_follows_the_specification(tmp_path, standard):
    header = laspy.LasHeader(point_format=1, version="1.2")
    header.add_crs(pyproj.CRS(PLOTS.crs))
    header.offsets, header.global_encoding.gps_time_type = [*PLOTS.total_bounds[:2], 0], int(standard)
    cloud, random = laspy.LasData(header), np.random.default_rng(0)
    cloud.x, cloud.y = random.uniform(PLOTS.total_bounds[:2], PLOTS.total_bounds[2:], (4000, 2)).T
    cloud.z, cloud.gps_time, cloud.scan_angle_rank = (
        np.full(4000, 100.0),
        np.arange(4000.0),
        np.full(4000, -15),
    )
    cloud.write(tmp_path / "c.las")
    uavlai.extract(PLOTS, las=tmp_path / "c.las", save_layers=tmp_path)
    saved = laspy.read(tmp_path / "classified.laz")
    assert saved.header.global_encoding.wkt and saved.header.vlrs[0].string.startswith("PROJCS[")
    assert saved.header.parse_crs() == PLOTS.crs
    assert saved.header.global_encoding.gps_time_type == standard
    assert (set(saved.scan_angle), set(saved.return_number), set(saved.number_of_returns)) == (
        {-2500},
        {1},
        {1},
    )


@pytest.mark.skipif(not os.environ.get("UAVLAI_QGIS_PYTHON"), reason="UAVLAI_QGIS_PYTHON is not set")
def test_gdal_validates_attributes_of_every_type(tmp_path, cube):
    seen = pd.to_datetime(["2021-07-20 10:30:00.123456", None])
    plots = PLOTS.assign(
        seen=seen,
        zoned=seen.tz_localize("America/Chicago"),
        lasted=seen - seen[0],
        clock=[dt.time(10, 30), None],
        kind=pd.Categorical(["a", None]),
        tags=[["a"], {"b": 1}],
        empty=None,
        checked=[True, None],
        small=np.array([1, 200], "uint8"),
        large=np.array([1, 2**40], "uint64"),
        photo=[b"\0", None],
    )
    saved = uavlai.extract(plots, cube=cube).save(tmp_path / "a.gpkg")
    validator = ["-m", "osgeo_utils.samples.validate_gpkg", "--extra", "--warning-as-error", saved]
    subprocess.run([os.environ["UAVLAI_QGIS_PYTHON"], *validator], check=True)
    back = uavlai.load(saved).table.iloc[0]
    assert (back.seen.hour, back.zoned.hour, back.kind, back.large) == (10, 15, "a", 1)


def test_relative_paths_patterns_and_names_that_begin_with_a_tilde(tmp_path, monkeypatch, cube):
    monkeypatch.chdir(tmp_path)
    shutil.copy(cube, "~c.tif")
    result = uavlai.extract(PLOTS, cube="~*.tif")
    assert len(read_table(result.save("~a.csv"))) == 2
    assert [entry["path"] for entry in result.run["inputs"]] == [str(tmp_path / "~c.tif")]
    assert fingerprint([Path("~c.tif"), tmp_path / "~c.tif"]) == fingerprint([cube])


def test_plots_that_qgis_is_editing_are_read_as_they_now_are(tmp_path):
    write_plots(PLOTS, tmp_path / "a!.gpkg")
    with closing(sqlite3.connect(tmp_path / "a!.gpkg")) as editor:
        editor.executescript("PRAGMA journal_mode = WAL; ALTER TABLE plots ADD COLUMN lai REAL DEFAULT 2")
        assert read_table(tmp_path / "a!.gpkg").lai.tolist() == [2, 2]


@pytest.mark.parametrize("letters", [245, 300])
def test_a_name_with_no_room_for_its_journal_is_refused(tmp_path, letters):
    with pytest.raises(OutputError, match="too long"):
        check_output(tmp_path / f"{'n' * letters}.gpkg")


def test_a_folder_called_tilde_is_not_the_home_folder():
    assert user_path("./~/a.gpkg") == Path.cwd() / "~" / "a.gpkg"
    assert user_path("~/a.gpkg") == Path.home() / "a.gpkg"
