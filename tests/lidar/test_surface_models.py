"""Surface models, and terrains from a bare-soil flight."""

from dataclasses import replace

import geopandas as gpd
import height_files as trial
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from lidar_files import EAST, NORTH, Fog, write_las
from rasterio.transform import from_origin

import uavlai
from uavlai.sensors.source import Source

PIXEL = 0.05
X, Y = np.meshgrid(np.arange(PIXEL / 2, 20, PIXEL), np.arange(14 - PIXEL / 2, 0, -PIXEL))
SLOPE = 250 + 0.06 * X + 0.02 * Y
PLOTS = gpd.GeoDataFrame(
    {"plot_id": ["1", "2"]},
    geometry=[shapely.box(EAST + x, NORTH + 4, EAST + x + 4, NORTH + 8) for x in (4, 10)],
    crs=32616,
)
# Rows of 0.4 and 0.8 m that cover half of each plot.
CROP = (abs(Y - 6) < 2) * (Y % 1 < 0.5) * (0.4 * (abs(X - 6) < 2) + 0.8 * (abs(X - 12) < 2))


def write_surface(path, z):
    layout = {"crs": 32616, "transform": from_origin(EAST, NORTH + 14, PIXEL, PIXEL), "nodata": np.nan}
    with rasterio.open(path, "w", "GTiff", z.shape[1], z.shape[0], 1, dtype="float32", **layout) as raster:
        raster.write(z.astype("float32"), 1)
    return path


def assert_known_crop(table):
    expected = [[0.4, 0.4, 0.4, 0.2, 0.5], [0.8, 0.8, 0.8, 0.4, 0.5]]
    found = table[["dsm_h50", "dsm_h95", "dsm_height_max", "dsm_volume", "dsm_cover"]]
    np.testing.assert_allclose(found, expected, atol=0.01)
    assert not table.qc_flags.any()


def test_a_surface_alone(tmp_path):
    surface = write_surface(tmp_path / "dsm.tif", SLOPE + CROP)
    assert_known_crop(uavlai.extract(PLOTS, dsm=surface, save_layers=tmp_path / "layers").table)
    with rasterio.open(tmp_path / "layers/chm.tif") as canopy:
        assert next(canopy.sample([(EAST + 12, NORTH + 6.25)]))[0] == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize("offset", [0.0, -0.13, 0.6, 31.5])
def test_the_offset_is_removed_and_reported(tmp_path, offset):
    soil = SLOPE + 0.09 * np.cos(2 * np.pi * Y)
    surface = write_surface(tmp_path / "dsm.tif", soil + CROP + offset)
    job = uavlai.Job(dtm=write_surface(tmp_path / "dtm.tif", soil))
    found = Source("dsm", [surface], PLOTS, uavlai.Settings(), job).measure()
    assert_known_crop(found.table)
    assert found.table.qc_dsm_dtm_offset.to_numpy() == pytest.approx(offset, abs=0.003)
    assert found.record["dtm_offset_m"] == pytest.approx(offset, abs=0.003)
    assert any(f"{abs(offset) * 100:.1f} cm" in note for note in found.notes) == bool(offset)


def test_a_shifted_terrain(tmp_path):
    surface = write_surface(tmp_path / "dsm.tif", SLOPE + 0.09 * np.cos(2 * np.pi * (Y - 0.3)) + CROP)
    terrain = write_surface(tmp_path / "dtm.tif", SLOPE + 0.09 * np.cos(2 * np.pi * Y))
    job = uavlai.Job(dtm=terrain, dtm_shift=(0, 0.3))
    assert_known_crop(Source("dsm", [surface], PLOTS, uavlai.Settings(), job).measure().table)


def test_an_even_canopy_is_not_taken_for_an_offset(tmp_path):
    surface, terrain = (
        write_surface(tmp_path / "dsm.tif", SLOPE + 0.7),
        write_surface(tmp_path / "dtm.tif", SLOPE),
    )
    assert (
        uavlai.extract(PLOTS, dsm=surface, dtm=terrain)
        .table.qc_flags.str.contains("dsm_offset_unknown")
        .all()
    )


def test_a_plot_beyond_the_terrain(tmp_path):
    surface = write_surface(tmp_path / "dsm.tif", SLOPE + CROP)
    terrain = write_surface(tmp_path / "dtm.tif", np.where(X < 9, SLOPE, np.nan))
    table = uavlai.extract(PLOTS, dsm=surface, dtm=terrain).table
    assert table.qc_flags.tolist() == ["", "dsm_no_terrain"]
    assert table.dsm_h95.isna().tolist() == [False, True]


@pytest.mark.parametrize("kind", ["cloud", "raster"])
def test_a_cloud_over_a_bare_soil_flight(tmp_path, kind):
    fog = Fog(lai=(1, 30, 30), width=3, density=200, length=4)
    terrain = write_las(tmp_path / "bare.laz", replace(fog, lai=(0, 0, 0), seed=1).points())
    if kind == "raster":
        uavlai.extract(fog.plots(), las=terrain, buffer=1, save_layers=tmp_path / "bare")
        terrain = tmp_path / "bare/dtm.tif"
    points = fog.points()
    cloud = write_las(tmp_path / "crop.las", points.assign(z=points.z + 0.15))
    table = uavlai.extract(fog.plots(), las=cloud, dtm=terrain).table
    np.testing.assert_allclose(table.lidar_h95, fog.truth(points).lidar_h95, atol=0.008)
    np.testing.assert_allclose(table.lidar_cover, fog.truth(points).lidar_cover, atol=0.02)
    np.testing.assert_allclose(table.qc_lidar_dtm_offset, 0.15, atol=0.005)
    assert table.lidar_pai.isna().tolist() == [False, True, True]
    assert table.qc_flags.str.contains("lidar_no_ground").tolist() == [False, True, True]


def test_real_potatoes_do_not_change_when_raised(real_data, tmp_path):
    folder = real_data / "imagery/potato"
    with rasterio.open(folder / "DSM/3_70_dsm.tif") as source:
        profile, z = source.profile, source.read(masked=True)
    with rasterio.open(tmp_path / "raised.tif", "w", **profile) as raised:
        raised.write((z + 0.2).filled(profile["nodata"]))
    before, after = (
        uavlai.extract(folder / "Data_Total.shp", dsm=surface, dtm=folder / "DSM/1_30_dsm.tif").table
        for surface in (folder / "DSM/3_70_dsm.tif", tmp_path / "raised.tif")
    )
    np.testing.assert_allclose(after.filter(regex="^dsm_h"), before.filter(regex="^dsm_h"), atol=0.002)
    np.testing.assert_allclose(after.qc_dsm_dtm_offset - before.qc_dsm_dtm_offset, 0.2, atol=0.001)
    assert 0.4 < before.dsm_h95.median() < 0.7


def test_plots_far_apart(tmp_path):
    fog = Fog(lai=(2,), density=150, length=4)

    def twice(points):
        return pd.concat([points, points.assign(x=points.x + 3000, y=points.y + 4000, z=points.z + 40)])

    plots = gpd.GeoDataFrame(geometry=[*fog.plots().geometry, *fog.plots().translate(3000, 4000)], crs=32616)
    cloud = write_las(tmp_path / "crop.las", twice(fog.points()))
    for terrain in (None, write_las(tmp_path / "bare.las", twice(replace(fog, lai=(0,), seed=1).points()))):
        table = uavlai.extract(plots, las=cloud, dtm=terrain).table
        np.testing.assert_allclose(table.lidar_h95, fog.truth(fog.points()).lidar_h95[0], atol=0.01)


def test_ridges_that_were_made_after_the_bare_flight(tmp_path):
    rows = (abs(X - 10) < 7) & (abs(Y - 6) < 3) & (abs(X - 9) > 1)
    plots = PLOTS.assign(
        geometry=[shapely.box(EAST + w, NORTH + 3, EAST + e, NORTH + 9) for w, e in ((3, 8), (10, 17))]
    )
    hilled = SLOPE + 0.1 * np.cos(2 * np.pi * Y / 0.75) + 0.5 * rows
    files = {
        "dsm": write_surface(tmp_path / "a.tif", hilled),
        "dtm": write_surface(tmp_path / "t.tif", SLOPE),
    }
    found = uavlai.extract(plots, **files)
    np.testing.assert_allclose(found.table[["dsm_h50", "dsm_h95"]], 0.5, atol=0.02)
    assert not found.table.qc_flags.any()
    assert any("hilling" in note for note in found.run["notes"])


def test_a_model_too_large_to_hold_gives_the_same(tmp_path, monkeypatch):
    files = {
        "dsm": write_surface(tmp_path / "a.tif", SLOPE + CROP),
        "dtm": write_surface(tmp_path / "t.tif", SLOPE),
    }
    held = uavlai.extract(PLOTS, **files).table
    monkeypatch.setattr("uavlai.readers.rasters.elevation._MOST_HELD_PIXELS", 0)
    pd.testing.assert_frame_equal(uavlai.extract(PLOTS, **files).table, held, atol=1e-4)


def test_a_crop_that_barely_clears_the_threshold_is_flagged(tmp_path):
    table = uavlai.extract(PLOTS, dsm=write_surface(tmp_path / "dsm.tif", SLOPE + CROP / 5)).table
    assert table.qc_flags.tolist() == ["dsm_low_plants", ""]


def test_a_crop_too_tall_for_metres_may_be_in_feet(tmp_path):
    surface = write_surface(tmp_path / "dsm.tif", (SLOPE + 3 * CROP) / 0.3048)
    assert uavlai.extract(PLOTS, dsm=surface).table.qc_flags.str.contains("dsm_unit_unsure").all()
    table = uavlai.extract(PLOTS, dsm=surface, height_unit="ft").table
    np.testing.assert_allclose(table.dsm_h95, [1.2, 2.4], atol=0.01)
    assert not table.qc_flags.any()


def test_plants_that_only_the_mosaic_shows_are_flagged(tmp_path):
    green = trial.rows(trial.X, trial.Y) > 0
    table = uavlai.extract(
        trial.PLOTS,
        dsm=trial.write_surface(tmp_path / "dsm.tif", green * np.where(trial.Y < 8.5, 0.02, 0.4)),
        rgb=trial.write_mosaic(tmp_path / "rgb.tif", green),
    ).table
    assert table.qc_flags.str.contains("dsm_low_plants").tolist() == [True] * 3 + [False] * 3
