import gc
from dataclasses import replace

import geopandas as gpd
import laspy
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from lidar_files import Fog, write_las

import uavlai
from uavlai.methods.geometry import tiles
from uavlai.readers.clouds.point_store import PointStore
from uavlai.sensors.lidar.columns import COLUMNS
from uavlai.sensors.source import Source

FOG = Fog(lai=(1, 2.5, 4), density=250, length=4)


@pytest.fixture(scope="module")
def points():
    found = FOG.points()
    return found.assign(
        gps_time=np.arange(len(found)) * 1e-5, intensity=50, return_number=1, number_of_returns=1
    )


@pytest.fixture(scope="module")
def measure(tmp_path_factory):
    path = tmp_path_factory.mktemp("clouds") / "cloud.las"

    def extract(points, plots=None, **options):
        plots = FOG.plots() if plots is None else plots
        return uavlai.extract(plots, las=write_las(path, points), **options).table.set_index("plot_id")

    return extract


@pytest.fixture(scope="module")
def clean(points, measure):
    return measure(points)


def traits(table):
    return table.filter(regex="^lidar_").sort_index()


def test_every_column_is_described(clean):
    assert set(clean.filter(like="lidar")) <= set(COLUMNS)
    assert clean.qc_lidar_density.to_numpy() == pytest.approx(250, rel=0.05)
    assert clean.qc_lidar_noise.to_numpy() == pytest.approx(0.02, rel=0.15)


def test_order_workers_and_chunks_do_not_matter(points, measure, clean):
    other = measure(points.sample(frac=1, random_state=0), FOG.plots()[::-1], workers=3, chunk_points=7777)
    pd.testing.assert_frame_equal(traits(other), traits(clean), rtol=1e-9)


def test_duplicated_dual_returns_count_once(points, measure, clean):
    doubled = pd.concat([points.assign(return_number=number, number_of_returns=2) for number in (2, 1)])
    np.testing.assert_allclose(traits(measure(doubled)), traits(clean), rtol=0.01)


@pytest.mark.parametrize(
    "fault",
    [
        {"return_number": 0, "number_of_returns": 0},
        {"intensity": 0, "gps_time": 0.0},
        {"return_number": 0, "number_of_returns": 0, "gps_time": lambda points: points.gps_time.round(3)},
    ],
)
def test_missing_fields_change_nothing_for_single_returns(points, measure, clean, fault):
    np.testing.assert_allclose(traits(measure(points.assign(**fault))), traits(clean), rtol=1e-6)


def test_a_pulse_is_shared_before_clipping(points, measure):
    # Each leaf hit goes on to the soil with a quarter of its intensity.
    leaves = points[points.kind == 3].assign(number_of_returns=2, intensity=75)
    second = leaves.assign(z=leaves.soil, return_number=2, intensity=25, x=leaves.x + 0.002)
    table = measure(pd.concat([points[points.kind == 2], leaves, second]), plant_threshold=0.035)
    cover = FOG.truth(points).lidar_cover.to_numpy()
    np.testing.assert_allclose(table.lidar_pai, -2 * np.log(1 - 0.75 * cover), atol=0.1)


def test_birds_and_deep_strays_are_ignored(points, measure, clean):
    x, y = FOG.plots().centroid[1].coords[0]
    random = np.random.default_rng(0)
    flock = points[:60].assign(x=x + random.normal(0, 0.15, 60), y=y + random.normal(0, 0.15, 60), z=254.0)
    wild = points[:4].assign(x=[x, x + 1, x, 0], y=[y, y, y + 1, 4_000_000], z=[0, 9000, 249, 0])
    found = traits(measure(pd.concat([points, flock, wild])))
    np.testing.assert_allclose(found, traits(clean), rtol=0.02)


def test_heights_and_volume_do_not_follow_density(points, measure, clean):
    dense = measure(replace(FOG, density=1000).points())
    for name in ("lidar_h95", "lidar_height_max", "lidar_volume", "lidar_cover"):
        np.testing.assert_allclose(dense[name], clean[name], rtol=0.12, err_msg=name)
    assert clean.lidar_height_max.to_numpy() == pytest.approx(FOG.height, abs=0.05)


@pytest.mark.parametrize("ridge", [0, 0.18])
def test_a_plot_without_soil_takes_its_terrain_from_around(measure, ridge):
    fog = replace(FOG, lai=(1, 4, 1), width=3, ridge=ridge)
    points = fog.points()
    hidden = shapely.contains_xy(fog.plots().geometry[1], points.x, points.y) & (
        points.z < points.soil + 0.12
    )
    table = measure(points[~hidden])
    assert table.qc_flags.str.contains("lidar_little_ground").tolist() == [False, True, False]
    assert table.lidar_h95["2"] == pytest.approx(fog.truth(points).lidar_h95[1], abs=0.03)


def test_a_canopy_with_no_soil_anywhere_is_flagged(measure):
    fog = replace(FOG, lai=(4, 4, 4), width=3, bottom=0.4, gap_rows=0)
    points = fog.points()
    assert measure(points[points.kind == 3]).qc_flags.str.contains("lidar_little_ground").all()


def test_bare_half_covered_and_missing_plots(measure):
    fog = replace(FOG, lai=(0, 0, 0), angle=0)
    points = fog.points()
    table = measure(points[points.y < fog.plots().centroid[1].y])
    assert table.qc_flags.tolist() == [
        "lidar_no_plants",
        "lidar_no_plants;lidar_partial_coverage",
        "lidar_no_data",
    ]
    assert table.qc_lidar_coverage.to_numpy() == pytest.approx([1, 0.5, 0], abs=0.1)
    assert table.lidar_h95["1"] == 0
    assert traits(table).loc["3"].isna().all()


def test_a_field_cut_into_tiles_gives_the_same(points, measure, monkeypatch):
    field = gpd.GeoDataFrame(geometry=[FOG.plots().union_all().convex_hull], crs=32616)
    whole = measure(points, field)
    monkeypatch.setattr(tiles, "MOST_POINTS", 25_000)
    tiled = measure(points, field)
    np.testing.assert_allclose(traits(tiled), traits(whole), rtol=0.03)
    assert tiled.qc_lidar_density.iloc[0] == pytest.approx(whole.qc_lidar_density.iloc[0], rel=0.001)


def test_the_profile_adds_up_to_pai(points, tmp_path):
    path = write_las(tmp_path / "a.las", points)
    found = Source("las", [path], FOG.plots(), uavlai.Settings()).measure()
    pad = found.layers["lidar_pad"]
    summed = (pad.pad * (pad.height_to - pad.height_from)).groupby(level=0).sum()
    np.testing.assert_allclose(summed, found.table.lidar_pai)


def test_the_files_own_classes(points, measure):
    table = measure(points.assign(classification=points.kind), ground="classes")
    np.testing.assert_allclose(table[["lidar_cover", "lidar_pai"]], FOG.truth(points).iloc[:, 1:], rtol=2e-3)
    with pytest.raises(uavlai.InputError, match="class 2"):
        measure(points, ground="classes")


def test_the_published_recipe_on_paper(measure):
    # A slope of 2 % under a level-topped block of 1 m2, 0.5 m high, at 400 points per m2.
    x, y = np.mgrid[0.025:4:0.05, 0.025:4:0.05].reshape(2, -1)
    block = (abs(x - 2) < 0.5) & (abs(y - 2) < 0.5)
    points = pd.DataFrame({"x": x + 500_000, "y": y + 4_800_000, "z": np.where(block, 0.54, 0.02 * x)})
    plot = gpd.GeoDataFrame(geometry=[shapely.box(500_000, 4_800_000, 500_004, 4_800_004)], crs=32616)
    row = measure(points, plot, preset="published").iloc[0]
    assert (row.lidar_plant_points, row.lidar_cover) == (400, 1 / 16)
    assert row.lidar_volume == pytest.approx(400 * 0.5, rel=0.02)
    assert row.lidar_height_max == pytest.approx(0.54, abs=0.005)
    assert row.lidar_pai == pytest.approx(-2 * np.log(15 / 16))
    assert measure(points, plot).lidar_volume.iloc[0] == pytest.approx(0.5 / 16, rel=0.3)


@pytest.mark.parametrize("preset", ["default", "published"])
def test_saved_layers(points, measure, tmp_path, preset):
    table = measure(points, save_layers=tmp_path, preset=preset)
    cloud = laspy.read(tmp_path / "classified.laz")
    inside = shapely.contains_xy(FOG.plots().geometry[1], cloud.x, cloud.y)
    assert (cloud.classification[inside] == 3).sum() == pytest.approx(table.lidar_plant_points["2"], abs=3)
    assert cloud.header.parse_crs().to_epsg() == 32616
    some = points[shapely.contains_xy(FOG.plots().geometry[1].buffer(-0.2), points.x, points.y)][::20]
    with rasterio.open(tmp_path / "dtm.tif") as terrain, rasterio.open(tmp_path / "chm.tif") as canopy:
        assert terrain.res == pytest.approx((0.08, 0.08))
        assert np.nanmax(canopy.read(1)) == pytest.approx(FOG.height, abs=0.1 if preset == "default" else 0.5)
        error = np.ravel(list(terrain.sample(some[["x", "y"]].to_numpy()))) - some.soil
    assert np.sqrt(np.mean(error.to_numpy() ** 2)) < (0.015 if preset == "default" else 0.5)


def test_one_plots_points_for_drawing(points, measure, tmp_path):
    plots = FOG.plots()
    plots.loc[2, "geometry"] = shapely.Polygon()
    drawn, missing = Source("las", [write_las(tmp_path / "a.las", points)], plots, uavlai.Settings()).clouds(
        [1, 2]
    )
    assert (drawn.kind == 3).sum() == measure(points, plots).lidar_plant_points["2"]
    assert np.nanmean(drawn.terrain) == pytest.approx(np.mean(drawn.z - drawn.height), abs=0.01)
    assert len(missing.x) == 0


@pytest.mark.parametrize(("count", "flagged"), [(300, True), (5000, False)])
def test_a_sparse_cloud_is_flagged_however_large_the_plot(measure, count, flagged):
    x, y = np.random.default_rng(0).uniform(0, 50, (2, count)) + np.array([[300_000], [4_880_000]])
    plots = gpd.GeoDataFrame(geometry=[shapely.box(x.min(), y.min(), x.max(), y.max())], crs=32616)
    table = measure(pd.DataFrame({"x": x, "y": y, "z": 300.0}), plots)
    assert ("lidar_few_points" in table.qc_flags.iloc[0]) == flagged


@pytest.mark.parametrize(("soil", "flagged"), [(15, True), (400, False)])
def test_pai_states_the_chance_in_its_count(measure, soil, flagged):
    x, y = np.random.default_rng(0).uniform(0, 3, (2, 4000)) + np.array([[300_000], [4_880_000]])
    plots = gpd.GeoDataFrame(geometry=[shapely.box(300_000, 4_880_000, 300_003, 4_880_003)], crs=32616)
    on_soil = np.arange(4000) < soil
    points = pd.DataFrame({"x": x, "y": y, "z": 301.0 - on_soil, "classification": 1 + on_soil})
    row = measure(points, plots, ground="classes").iloc[0]
    assert row.qc_lidar_pai_error == pytest.approx(1.645 * 2 * (1 / soil - 1 / 4000) ** 0.5, rel=0.02)
    assert ("lidar_pai_unsure" in row.qc_flags) == flagged


@pytest.mark.parametrize(("noise", "flagged"), [(0.02, False), (0.045, True)])
def test_soil_that_is_thicker_than_any_scanners_noise_is_unclear(measure, noise, flagged):
    fog = replace(FOG, noise=noise, ridge=0, height=1.5)
    assert set(measure(fog.points(), fog.plots()).qc_flags.str.contains("unclear_soil")) == {flagged}


def test_the_points_are_freed_without_a_search_for_cycles(points, measure):
    """Otherwise a season would hold the clouds of many flights at once."""
    gc.collect()
    gc.disable()
    try:
        measure(points)
        assert not any(type(thing) is PointStore for thing in gc.get_objects())
    finally:
        gc.enable()
