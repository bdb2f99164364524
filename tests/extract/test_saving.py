import sqlite3
from contextlib import closing

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import uavlai
from uavlai.outputs.classes import class_breaks
from uavlai.outputs.geopackage.write import write_geopackage
from uavlai.readers.plots import read_plots
from uavlai.workflows.fusion import fuse

NAMES = ["=1+1", "<b>", "../x", "007"]


@pytest.fixture
def features():
    shapes = [shapely.box(300_000 + 3 * i, 4_880_000, 300_002 + 3 * i, 4_880_005) for i in range(4)]
    shapes[1], shapes[2] = shapely.MultiPolygon([shapes[1], shapes[2]]), None
    own = {"plot": NAMES, "fid": [9, 3, 5, 1], "R": [1, 2, 3, 4], "r": list("abcd"), "date": ["May"] * 4}
    own |= {"geom": [1, "a", None, 2.5], "hsi_ndvi": [0.5] * 4, "sown": pd.to_datetime(["2021-04-23"] * 4)}
    plots = read_plots(gpd.GeoDataFrame(own, geometry=shapes, crs=32616), uavlai.Settings())
    table = pd.DataFrame({"qc_hsi_coverage": [1, 1, 0, 0.5], "hsi_ndvi": [0.1, 0.2, np.nan, 0.4]})
    bands = pd.DataFrame({"550": [0.1, 0.2, np.nan, 0.4], "800.25": [0.5, 0.6, np.nan, 0.8]})
    measured = uavlai.Measurement(
        table, {"band_mean": bands, "band_std": bands / 10}, {"scale": np.float32(2)}
    )
    return fuse(plots, pd.Timestamp("2021-07-20"), {"cube": measured}, uavlai.Settings(), [])


def test_everything_comes_back(features, tmp_path):
    back = uavlai.load(features.save(tmp_path / "Résultat 1.gpkg"))
    assert list(back.table["plot_id"]) == NAMES
    assert list(back.table["plot_fid"]) == [9, 3, 5, 1]
    assert list(back.table["r_2"]) == list("abcd")
    assert list(back.table["qc_flags"]) == ["", "", "plot_no_area", ""]
    assert list(back.table.area.fillna(0)) == [10, 20, 0, 10]
    assert back.spectra.identical(features.spectra)
    assert back.spectra["band_std"].sel(plot_id="007", wavelength=800.25) == pytest.approx(0.08)
    assert back.columns == features.columns
    assert back.run["sensors"] == {"hsi": {"scale": 2}}


def test_dates_are_date_fields_and_the_version_is_old_enough(features, tmp_path):
    with closing(sqlite3.connect(features.save(tmp_path / "a.gpkg"))) as database:
        assert {row[1]: row[2] for row in database.execute("PRAGMA table_info(features)")}["date"] == "DATE"
        assert database.execute("PRAGMA user_version").fetchone()[0] <= 10300


def test_spectra_follow_a_filtered_table(features):
    features.table = features.table.iloc[[3, 0]]
    assert list(features.flat()["550"]) == [0.4, 0.1]


def test_flat_tables_keep_text_as_text(features, tmp_path):
    csv = pd.read_csv(features.save(tmp_path / "a.csv"), dtype={"plot_id": str})
    assert list(csv["plot_id"]) == ["'=1+1", "<b>", "../x", "007"]
    assert list(csv["date"]) == ["2021-07-20"] * 4
    parquet = pd.read_parquet(features.save(tmp_path / "a.parquet"))
    assert list(parquet["plot_id"]) == NAMES
    assert parquet["std_550"][0] == csv["std_550"][0] == 0.01
    assert "<b>" not in features._repr_html_().split("</p>")[1]


def test_earlier_output_and_inputs_are_refused(features, tmp_path):
    path = features.save(tmp_path / "a.gpkg")
    with pytest.raises(uavlai.OutputError, match="--overwrite"):
        features.save(path)
    features.run["inputs"] = [{"path": str(path)}]
    with pytest.raises(uavlai.OutputError, match="is an input"):
        features.save(path, overwrite=True)


@pytest.mark.parametrize(
    ("name", "room"), [("a.gpkg", 4000), ("a.gpkg", 110_000), ("a.csv", 100), ("a.parquet", 100)]
)
def test_a_full_disk_loses_nothing(features, tmp_path, name, room):
    resource = pytest.importorskip("resource", reason="Windows has no limit on file size to set")
    before = features.save(tmp_path / name).read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(uavlai.OutputError, match="disk has room"):
            features.save(tmp_path / name, overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_a_file_that_is_being_edited_is_left_alone(features, tmp_path):
    path = features.save(tmp_path / "a.gpkg")
    with closing(sqlite3.connect(path)) as editor:
        editor.executescript("PRAGMA journal_mode = WAL; CREATE TABLE mine (x); INSERT INTO mine VALUES (1)")
        with pytest.raises(uavlai.OutputError, match="open in another program"):
            features.save(path, overwrite=True)
    with closing(sqlite3.connect(path)) as reader:
        assert reader.execute("SELECT x FROM mine").fetchall() == [(1,)]
    assert len(uavlai.load(features.save(path, overwrite=True)).table) == 4


def test_an_update_keeps_what_the_user_added(features, tmp_path):
    path = features.save(tmp_path / "a.gpkg")
    features.table[["plot_id", "geometry"]].iloc[:1].to_file(path, layer="mine")
    with closing(sqlite3.connect(path)) as editor:
        editor.execute("ALTER TABLE features ADD COLUMN lodged INTEGER DEFAULT 7")
        editor.executescript("DROP TABLE band_mean; DELETE FROM gpkg_contents WHERE table_name = 'band_mean'")
    assert list(uavlai.load(path).layers) == ["band_std"]
    del features.layers["band_std"]
    for _ in range(2):
        write_geopackage(features, path, keep_user_layers=True)
    assert set(pyogrio.list_layers(path)[:, 0]) == {
        "features",
        "band_mean",
        "columns",
        "run",
        "layer_styles",
        "mine",
    }
    assert list(uavlai.load(path).table["lodged"]) == [7] * 4


def test_a_newer_format_is_refused(features, tmp_path):
    path = features.save(tmp_path / "a.gpkg")
    with closing(sqlite3.connect(path)) as editor, editor:
        editor.execute("UPDATE run SET value = '99' WHERE key = 'format_version'")
    with pytest.raises(uavlai.InputError, match="newer"):
        uavlai.load(path)


@given(st.lists(st.floats(-1e6, 1e6), min_size=1))
def test_class_breaks_take_in_every_value(values):
    breaks = class_breaks(np.array(values))
    assert breaks[0] <= min(values) and max(values) <= breaks[-1]
    assert 2 <= len(breaks) <= 8 and (np.diff(breaks) > 0).all()
