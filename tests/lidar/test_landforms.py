"""The right heights on soil of any shape, and a flag where the data cannot give them."""

import numpy as np
import pandas as pd
import pytest
from height_files import (
    LANDFORMS,
    PLOTS,
    X,
    Y,
    laser_points,
    rows,
    sown,
    write_mosaic,
    write_surface,
    write_surface_cloud,
)
from lidar_files import EAST, NORTH, write_las
from scipy.ndimage import gaussian_filter

import uavlai
from uavlai.simulation import point_truth, random_trial, surface_truth, write_flight

# Of the pixels of a round row that are over 5 cm high, 95 % are lower than this share of its height.
ROW_H95 = 0.998


def measure(tmp_path, points, **options):
    return uavlai.extract(PLOTS, las=write_las(tmp_path / "a.las", points), **options)


def assert_right(table, prefix, h95, cover, flags=""):
    np.testing.assert_allclose(table[f"{prefix}_h95"], h95, atol=0.022)
    np.testing.assert_allclose(table[f"{prefix}_cover"], cover, atol=0.045)
    assert set(table.qc_flags) == {flags}


@pytest.mark.parametrize("name", LANDFORMS)
def test_a_laser_follows_the_soil(name, tmp_path):
    assert_right(measure(tmp_path, laser_points(LANDFORMS[name])).table, "lidar", 0.583, 0.6)
    assert_right(measure(tmp_path, laser_points(LANDFORMS[name], 0)).table, "lidar", 0, 0, "lidar_no_plants")


@pytest.mark.parametrize("name", LANDFORMS)
def test_a_surface_follows_the_soil(name, tmp_path):
    soil = LANDFORMS[name](X, Y)
    crop = uavlai.extract(PLOTS, dsm=write_surface(tmp_path / "a.tif", soil + rows(X, Y)))
    assert_right(crop.table, "dsm", 0.4 * ROW_H95, (rows(X, Y)[sown(X, Y)] > 0.05).mean())
    bare = uavlai.extract(PLOTS, dsm=write_surface(tmp_path / "b.tif", soil))
    assert_right(bare.table, "dsm", 0, 0, "dsm_no_plants")


@pytest.mark.parametrize("name", ["flat", "ridges"])
def test_rows_that_no_beam_passes(name, tmp_path):
    points = laser_points(LANDFORMS[name], 0, density=400)
    crop = rows(points.x - EAST, points.y - NORTH, 0.3)
    table = measure(tmp_path, points.assign(z=points.z + crop)).table
    np.testing.assert_allclose(table.lidar_h95, 0.315, atol=0.025)
    np.testing.assert_allclose(table.lidar_cover, 2 / 3, atol=0.05)
    assert (table.qc_lidar_ground_seen < 0.5).all()


def test_a_lodged_mat_is_no_soil(tmp_path):
    points = laser_points(cover=0, density=300)
    random = np.random.default_rng(1)
    mat = sown(points.x - EAST, points.y - NORTH) & (random.random(len(points)) < 0.96)
    table = measure(tmp_path, points.assign(z=points.z + mat * random.normal(0.25, 0.02, len(mat)))).table
    assert_right(table, "lidar", 0.29, 0.96)


def test_smeared_alleys_are_no_soil(tmp_path):
    crop = 0.8 * sown(X, Y)
    surface = np.maximum(crop, gaussian_filter(crop, 9))
    table = uavlai.extract(PLOTS, dsm=write_surface(tmp_path / "a.tif", surface)).table
    np.testing.assert_allclose(table.dsm_h95, 0.807, atol=0.03)


def test_a_closed_canopy_claims_no_soil(tmp_path):
    billows = gaussian_filter(np.random.default_rng(2).normal(0, 0.6, X.shape), 4)
    table = uavlai.extract(PLOTS, dsm=write_surface(tmp_path / "a.tif", 0.8 + billows)).table
    assert table.qc_flags.str.contains("dsm_terrain_unsure").all()
    assert (table.qc_dsm_ground_seen == 0).all()


def test_a_cloud_from_photographs_has_no_pai(tmp_path):
    found = uavlai.extract(PLOTS, las=write_surface_cloud(tmp_path / "a.las", rows(X, Y, 0.15)))
    assert_right(found.table, "lidar", 0.155, 0.64, "lidar_from_photographs")
    assert found.table.lidar_pai.isna().all()


@pytest.mark.parametrize("told_by", ["point_source_id", "gps_time"])
def test_strips_are_levelled(told_by, tmp_path):
    first, second = (laser_points(cover=0.3, height=0.3, seed=seed) for seed in (0, 1))
    second = second[second.x > EAST + 8].assign(z=lambda points: points.z + 0.08)
    first[told_by], second[told_by] = first.get(told_by, 1), second.get(told_by, -58) + 60
    found = measure(tmp_path, pd.concat([first, second]))
    assert_right(found.table, "lidar", 0.295, 0.3)
    assert found.run["sensors"]["lidar"]["strips_apart_m"] == pytest.approx(0.08, abs=0.004)


def test_a_strip_to_the_side_is_shifted_back(tmp_path):
    first, second = (laser_points(LANDFORMS["ridges"], density=100, seed=seed) for seed in (0, 1))
    second = second.assign(x=second.x + 0.08, point_source_id=2)
    found = measure(tmp_path, pd.concat([first.assign(point_source_id=1), second]))
    assert_right(found.table, "lidar", 0.583, 0.6)
    assert found.run["sensors"]["lidar"]["strips_aside_m"] == pytest.approx(0.08, abs=0.015)


def test_a_bare_flight_from_before_hilling_gives_way(tmp_path):
    points = laser_points(LANDFORMS["ridges"])
    found = measure(tmp_path, points, dtm=write_surface(tmp_path / "t.tif", 0.1 + 0 * X))
    assert_right(found.table, "lidar", 0.583, 0.6)
    assert found.run["sensors"]["lidar"]["soil_moved_m2"] > 100


@pytest.mark.parametrize("crop", [{"height": 0.08}, {"cover": 0.004}], ids=["low", "scarce"])
def test_a_crop_that_hardly_stands_out_is_flagged(crop, tmp_path):
    table = measure(tmp_path, laser_points(density=100, **crop)).table
    assert table.qc_flags.str.contains("lidar_faint_crop").all()


def test_echoes_of_the_soil_merged_with_leaves_are_flagged(tmp_path):
    points = laser_points(height=0.3, cover=0.8)
    lifted = ~points.plant & sown(points.x - EAST, points.y - NORTH)
    lift = lifted * np.random.default_rng(1).exponential(0.04, len(points))
    assert (
        measure(tmp_path, points.assign(z=points.z + lift)).table.qc_flags.str.contains("unclear_soil").all()
    )


def test_a_crop_beside_a_sward_is_right_or_flagged(tmp_path):
    points, random = laser_points(height=0.3, cover=0.8), np.random.default_rng(1)
    grass = ~sown(points.x - EAST, points.y - NORTH) & (random.random(len(points)) < 0.8)
    table = measure(
        tmp_path, points.assign(z=points.z + grass * random.uniform(0.02, 0.07, len(grass)))
    ).table
    assert ((abs(table.lidar_h95 - 0.295) < 0.02) | (table.qc_flags != "")).all()


def test_imagery_shows_a_sward_that_passes_for_soil(tmp_path):
    mosaic = write_mosaic(tmp_path / "c.tif", X < 8)
    table = measure(tmp_path, laser_points(cover=0, density=100), rgb=mosaic).table
    assert (table.qc_flags.str.contains("lidar_faint_crop")[table.rgb_cover > 0.5]).all()
    assert (table.rgb_cover > 0.5).any()
    assert not table.qc_flags.str.contains("lidar_faint_crop")[table.rgb_cover < 0.1].any()


def test_dark_soil_does_not_raise_pai(tmp_path):
    # Every second leaf takes half of its beam, and the soil reflects a third as much as leaves.
    points = laser_points(height=2.0).assign(intensity=lambda points: np.where(points.plant, 900, 300))
    halves = points.plant & (points.index % 2 == 0)
    leaves = points[halves].assign(number_of_returns=2, intensity=450)
    soil = leaves.assign(
        z=100 + np.random.default_rng(1).normal(0, 0.015, len(leaves)), return_number=2, intensity=150
    )
    table = measure(tmp_path, pd.concat([points[~halves], leaves, soil])).table
    assert table.lidar_pai.mean() == pytest.approx(-2 * np.log(0.4 + 0.15), abs=0.04)


@pytest.mark.parametrize(
    ("flooded", "one_in"),
    [(lambda x, y: x > 0, 6), (sown, 6), (lambda x, y: x > 0, 2)],
    ids=["all", "plots", "half"],
)
def test_water_is_flagged(flooded, one_in, tmp_path):
    points = laser_points(cover=0.35)
    lost = ~points.plant & flooded(points.x - EAST, points.y - NORTH) & (points.index % one_in > 0)
    assert measure(tmp_path, points[~lost]).table.qc_flags.str.contains("lidar_missing_returns").all()


def test_a_pole_and_a_tree_are_flagged(tmp_path):
    surface = rows(X, Y) + 2 * (np.hypot(X - 4.9, Y - 5) < 0.15) + 5 * (np.hypot(X - 13, Y - 12) < 2.4)
    flags = uavlai.extract(PLOTS, dsm=write_surface(tmp_path / "a.tif", surface)).table.qc_flags
    assert flags.str.contains("dsm_tall_object").tolist() == [True, False, False, False, False, True]


def test_imagery_tells_grass_from_soil(tmp_path):
    grass = ~sown(X, Y) & (X > 2)
    surface = write_surface(tmp_path / "a.tif", 0.03 + 0.8 * sown(X, Y) + 0.07 * grass)
    files = {
        "dtm": write_surface(tmp_path / "t.tif", 0 * X, seed=1),
        "rgb": write_mosaic(tmp_path / "c.tif", X > 2),
    }
    table = uavlai.extract(PLOTS, dsm=surface, **files).table
    np.testing.assert_allclose(table.qc_dsm_dtm_offset, 0.03, atol=0.005)
    np.testing.assert_allclose(table.dsm_h95, 0.81, atol=0.01)


def test_imagery_shows_ridges_that_end_with_the_plots_to_be_bare(tmp_path):
    surface = write_surface(tmp_path / "a.tif", LANDFORMS["ridges"](X, Y) * sown(X, Y))
    alone = uavlai.extract(PLOTS, dsm=surface).table
    assert ((alone.dsm_cover < 0.03) | alone.qc_flags.str.contains("dsm_terrain_unsure")).all()
    table = uavlai.extract(PLOTS, dsm=surface, rgb=write_mosaic(tmp_path / "c.tif", X < 0)).table
    assert (table.dsm_cover < 0.05).all()


def test_the_furrows_of_a_smeared_alley_do_not_lift_the_terrain(tmp_path):
    field, flight = random_trial(227)
    files = write_flight(field, flight, tmp_path, ["dsm"])
    found = uavlai.extract(files["plots"], dsm=files["dsm"]).table.dsm_h95
    assert (found - surface_truth(field, flight).h95).mean() == pytest.approx(0, abs=0.02)


def test_close_wheel_tracks_do_not_hide_the_ridges_between_them(tmp_path):
    field, flight = random_trial(12419)
    files = write_flight(field, flight, tmp_path, ["dsm"])
    found = uavlai.extract(files["plots"], dsm=files["dsm"]).table.dsm_h95
    np.testing.assert_allclose(found, surface_truth(field, flight).h95, atol=0.02)


def test_a_terrace_beyond_the_plots_is_not_taken_for_dark_leaves(tmp_path):
    field, flight = random_trial(12021)
    files = write_flight(field, flight, tmp_path, ["las"])
    found = uavlai.extract(files["plots"], las=files["las"]).table.lidar_pai
    np.testing.assert_allclose(found, point_truth(field, flight).pai, atol=0.3)
