"""One-band maps, and all the camera options through the command, `check` and a season."""

import numpy as np
import pandas as pd
import pytest
from camera_files import NAMES, PLOTS, band_files, measure, rows_of, write

import uavlai
from uavlai import InputError

RANKS = [5, 10, 25, 50, 75, 90, 95]
COLUMNS = ["ndvi_mean", "ndvi_std", *(f"ndvi_p{rank}" for rank in RANKS)]
NDVI = rows_of([0.8], [0.16], noise=0.1)


def by_numpy(values):
    values = values.astype(float)
    return [np.nanmean(values), np.nanstd(values), *np.nanpercentile(values, RANKS)]


@pytest.mark.parametrize("profile", [{}, {"tiled": True, "blockxsize": 16, "blockysize": 16}])
def test_statistics_equal_numpy(tmp_path, profile):
    values = NDVI.copy()
    values[0, 10, 3], values[0, 11, :9], values[0, 12, 5] = 0, -1, -2
    table = measure(raster={"NDVI": write(tmp_path / "m.tif", values, nodata=-1, **profile)}).table
    values[values == -1] = np.nan
    np.testing.assert_allclose(table[COLUMNS], [by_numpy(values[0, 4:44, at : at + 32]) for at in (0, 32)])
    assert table.qc_ndvi_pixels.tolist() == [1271, 1280]


def test_tiles_in_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("uavlai.sensors.maps.MOST_PLOT_PIXELS", 1500)
    tiles = [write(tmp_path / "a.tif", NDVI[..., :20]), write(tmp_path / "b.tif", NDVI[..., 20:], at=(20, 0))]
    table = measure(raster={"ndvi": tiles}).table
    np.testing.assert_allclose(table[COLUMNS], [by_numpy(NDVI[0, 4:44, at : at + 32]) for at in (0, 32)])
    assert table.qc_ndvi_coverage.tolist() == [1, 1]


def test_an_undeclared_zero_is_fill_only_if_it_stands_apart(tmp_path):
    warmth, heights = rows_of([24], [38]), rows_of([0.5], [0], noise=0.4).clip(0)
    warmth[:, :24] = 0
    maps = {"t": write(tmp_path / "t.tif", warmth), "h": write(tmp_path / "h.tif", heights)}
    row = measure(raster=maps).table.iloc[0]
    assert (row.t_mean, row.h_mean) == pytest.approx((31, heights[0, 4:44, :32].mean()), rel=0.002)
    assert row.qc_flags == "t_partial_coverage"


@pytest.mark.parametrize(
    ("name", "bands", "message"), [("a", 3, "takes one"), ("hsi", 1, "own columns"), ("a b", 1, "letters")]
)
def test_bad_maps(tmp_path, name, bands, message):
    with pytest.raises(InputError, match=message):
        measure(raster={name: write(tmp_path / "m.tif", rows_of()[:bands])})


def test_the_command_check_and_a_season_agree(run, tmp_path):
    PLOTS.to_file(tmp_path / "plots.gpkg")
    cubes = [f"--cube={path}" for path in band_files(tmp_path / "june", "result_{}.tif", NAMES)]
    path = write(tmp_path / "ndvi.tif", NDVI)
    options = [f"--plots={tmp_path / 'plots.gpkg'}", *cubes, "--camera=altum", f"--raster=ndvi={path}"]
    options += ["--index", "MCARI", "--index", "mine=N/G", "--texture"]
    checked = run("check", *options)
    assert checked.exit_code == 0
    assert "result_NIR.tif" in checked.output
    assert run("extract", *options, "-o", str(path.with_suffix(".csv"))).exit_code == 0
    assert run("extract", *options, "-o", str(path), "--overwrite").exit_code == 2

    season = tmp_path / "season.toml"
    season.write_text(
        'plots = "plots.gpkg"\n[settings]\nindex = ["MCARI", "mine=N/G"]\ntexture = true\n'
        '[[flights]]\ndate = 2025-06-01\ncube = "june/*.tif"\ncamera = "altum"\nraster.ndvi = "ndvi.tif"\n'
    )
    assert uavlai.check(season).problems == []
    names = ["hsi_ndre", "hsi_mcari", "hsi_mine", "hsi_texture_entropy", *COLUMNS]
    result = uavlai.season(season, tmp_path / "season.gpkg")
    np.testing.assert_allclose(result.table[names], pd.read_csv(path.with_suffix(".csv"))[names], rtol=1e-5)
    stored = uavlai.load(tmp_path / "season.gpkg")
    assert set(names) <= set(stored.columns)
    assert stored.run["sensors"]["hsi"]["camera"] == "micasense-altum"
