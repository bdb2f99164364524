import shutil
from pathlib import Path

import geopandas as gpd
import laspy
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st

import uavlai
from uavlai.methods.geometry.lattice import Lattice
from uavlai.methods.geometry.mixed_windows import mixed_windows
from uavlai.simulation import Field, Flight, write_flight

EAST, NORTH = 500_000, 4_000_000
FIELD = Field(plots=16, columns=4, plot_length=5, ridge=0, lai=(0.4, 3.5), margin=2)


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    camera = Flight(density=200, rgb_pixel=0.025, cube_pixel=0.06, bands=25)
    return write_flight(FIELD, camera, tmp_path_factory.mktemp("flight"))


@pytest.fixture(scope="module")
def sensors(flight):
    return {name: flight[name] for name in ("rgb", "cube", "las")}


@pytest.fixture(scope="module")
def model(flight):
    features = uavlai.extract(**flight, buffer=-0.3)
    return uavlai.train(
        features, truth=FIELD.traits, target="lai", model="ridge", features="*_cover,lidar_pai"
    )


@pytest.fixture(scope="module")
def field(sensors, model):
    return uavlai.map(**sensors, model=model)


def write_halves(path):
    """6 by 4 m. Green lies west of x = 2.5 m, and the north-east square metre has no data."""
    image = np.full((4, 200, 300), 255, np.uint8)
    image[:3, :, :125], image[:3, :, 125:] = np.array([[50, 140, 40], [150, 120, 90]])[:, :, None, None]
    image[3, :50, 250:] = image[3, :50, 200:225] = 0
    grid = {"width": 300, "height": 200, "transform": rasterio.Affine(0.02, 0, EAST, 0, -0.02, NORTH + 4)}
    with rasterio.open(path, "w", count=4, dtype="uint8", crs="EPSG:32616", **grid) as file:
        file.write(image)


def test_a_map_known_on_paper(run):
    write_halves("rgb.tif")
    done = run("map", "--rgb", "rgb.tif")
    assert done.exit_code == 0 and "23 cells of 1 m" in done.stdout
    assert "rgb_partial_coverage (1 in qc_flags) on 1 cells" in done.stderr
    with rasterio.open("map.tif") as file:
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert (file.crs.to_epsg(), tuple(file.bounds)) == (32616, (EAST, NORTH, EAST + 6, NORTH + 4))
        bands = dict(zip(file.descriptions, file.read(), strict=True))
        shown = file.descriptions.index("rgb_cover") + 1
    np.testing.assert_allclose(bands["rgb_cover"][1:], [[1, 1, 0.5, 0, 0, 0]] * 3, atol=0.01)
    np.testing.assert_array_equal(bands["qc_flags"][0], [0, 0, 0, 0, 1, np.nan])
    assert bands["rgb_g"][2, 0] == 140 and np.isnan(bands["rgb_g"][2, 4])
    assert f'band="{shown}"' in Path("map.qml").read_text(encoding="utf-8")


def test_a_boundary_in_any_crs_keeps_the_cells_whose_centre_it_holds(tmp_path):
    write_halves(tmp_path / "rgb.tif")
    triangle = shapely.Polygon([(EAST + 1, NORTH), (EAST + 4.2, NORTH), (EAST + 1, NORTH + 3.2)])
    field = uavlai.map(rgb=tmp_path / "rgb.tif", boundary=gpd.GeoSeries([triangle], crs=32616).to_crs(4326))
    cover = field["rgb_cover"].to_series().dropna()
    assert len(cover) == 6 and cover[NORTH + 0.5].tolist() == pytest.approx([1, 0.5, 0], abs=0.01)


def test_a_cell_stops_at_the_boundary(tmp_path):
    write_halves(tmp_path / "rgb.tif")
    crop = gpd.GeoSeries([shapely.box(EAST, NORTH, EAST + 2.6, NORTH + 2)], crs=32616)
    cover = uavlai.map(rgb=tmp_path / "rgb.tif", boundary=crop)["rgb_cover"]
    np.testing.assert_allclose(cover, [[1, 1, 0.5 / 0.6]] * 2, atol=0.02)


def test_the_mean_over_a_plot_agrees_with_extract(field, sensors):
    corners = [(x, y) for x in field.x.values[8:-12:4] - 0.5 for y in field.y.values[12:-8:4] - 0.5]
    plots = gpd.GeoSeries([shapely.box(x, y, x + 4, y + 4) for x, y in corners], crs=field.attrs["crs"])
    table = uavlai.extract(plots, **sensors).table
    parts = [field.sel(x=slice(x, x + 4), y=slice(y + 4, y)) for x, y in corners]
    for name, most in {"rgb_cover": 0.01, "hsi_cover": 0.02, "hsi_ndvi_plot": 0.04}.items():
        assert np.abs([part[name].mean().item() for part in parts] - table[name]).max() < most, name
    # LiDAR cover is a share of points, and alleys get fewer of those than the crop. So the points are summed.
    points = table["lidar_plant_points"] / table["lidar_cover"]
    cover = [part["lidar_plant_points"].sum().item() for part in parts] / points
    assert np.abs(cover - table["lidar_cover"]).max() < 0.015


def test_heights_and_pai_within_a_plot_agree_with_extract(field, sensors):
    x, y = np.meshgrid(field.x, field.y)
    within = [shapely.contains_xy(plot, x, y) for plot in FIELD.outlines().buffer(-0.3)]
    squares = shapely.box(x - 0.5, y - 0.5, x + 0.5, y + 0.5)
    plots = gpd.GeoSeries([shapely.union_all(squares[cells]) for cells in within], crs=field.attrs["crs"])
    table = uavlai.extract(plots, las=sensors["las"]).table
    for name, most in {
        "lidar_cover": 0.02,
        "lidar_h50": 0.01,
        "lidar_h95": 0.02,
        "lidar_volume": 0.02,
        "lidar_pai": 0.15,
    }.items():
        means = [field[name].to_numpy()[cells].mean() for cells in within]
        assert np.abs(means - table[name]).max() < most, name
    # It is the gaps that add up, and not their logarithm.
    gaps = [np.exp(-0.5 * field["lidar_pai"].to_numpy()[cells]).mean() for cells in within]
    difference = -np.log(gaps) / 0.5 - table["lidar_pai"]
    assert abs(difference.mean()) < 0.015 and difference.abs().max() < 0.06


def flagged(field, name):
    flags = field["qc_flags"]
    masks = dict(zip(flags.flag_meanings.split(), flags.flag_masks, strict=True))
    return flags.fillna(0).to_numpy().astype(int) & masks.get(name, 0) > 0


def test_a_cell_whose_window_takes_in_alleys_is_right_or_flagged(field):
    x, y = np.meshgrid(field.x, field.y)
    lai = np.select(
        [shapely.contains_xy(plot, x, y) for plot in FIELD.outlines().geometry], FIELD.traits.lai, np.nan
    )
    wrong = np.abs(field["lai_pred"].to_numpy() - lai) > 0.4
    assert wrong.sum() > 20 and flagged(field, "mixed_window")[wrong].mean() > 0.95


def test_a_large_cell_over_alleys_is_flagged_too(sensors, model):
    plots = gpd.GeoSeries([FIELD.outlines().union_all().convex_hull], crs=FIELD.outlines().crs)
    large = uavlai.map(**sensors, model=model, cell=4, boundary=plots)
    assert flagged(large, "mixed_window")[large["lai_pred"].notnull()].mean() > 0.9


def test_pooled_cells_are_means_without_the_gaps():
    fine, large = (Lattice.over((0, 0, 4, 2), step) for step in (1, 2))
    assert fine.pooled(np.array([[1, 2, 5, np.nan], [3, 6, 7, 9]]), large).tolist() == [[3, 7]]


@given(st.sampled_from([0.25, 0.5, 1.0]), st.floats(0.5, 1), st.floats(0.1, 0.9), st.floats(0, 1.5))
def test_rows_and_gradients_do_not_mix_a_window_but_alleys_do(cell_m, spacing_m, width, angle):
    x, y = np.meshgrid(*[np.arange(0, 12, 0.05)] * 2)
    across, along = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    rows, plots = across / spacing_m % 1 < width * (0.6 + x / 30), (across % 2.25 < 1.5) & (along % 5 < 4)
    count = round(12 / cell_m)
    for leaves, expected in ((rows, False), (0.8 * plots, True)):
        cover = leaves.reshape(count, -1, count, 240 // count).mean(axis=(1, 3))
        assert (mixed_windows(cover, cell_m, 2.5, np.inf) == expected).mean() > 0.95


def test_the_noise_of_a_sparse_cloud_does_not_mix_a_window():
    cover = np.random.default_rng(0).binomial(16, 0.5, (40, 40)) / 16
    assert mixed_windows(cover, 1, 4, 16).mean() < 0.03
    cover = np.random.default_rng(0).binomial(7, 0.5, (40, 40)) / 7
    assert mixed_windows(cover, 1, 4, 7).mean() < 0.3 < mixed_windows(cover, 1, 4, np.inf).mean()


@pytest.mark.parametrize("seed", range(3))
def test_clumps_of_leaves_do_not_mix_a_window_but_a_track_or_a_bare_patch_among_them_does(seed):
    cover = np.random.default_rng(seed).normal(0.6, 0.13, (60, 60))
    assert mixed_windows(cover, 1, 3, np.inf).mean() < 0.05
    cover[:, 10] -= 0.4
    cover[30:32, 40:42] = 0
    mixed = mixed_windows(cover, 1, 3, np.inf)
    assert mixed[:, 9:12].mean() > 0.95 and mixed[29:33, 39:43].all()


def test_the_planted_pattern_is_recovered(field):
    middles = FIELD.outlines().centroid
    at = field.interp(x=middles.x.to_xarray(), y=middles.y.to_xarray())
    assert np.corrcoef(at["lai_pred"], FIELD.traits.lai)[0, 1] > 0.97
    assert np.abs(at["lai_pred"] - FIELD.traits.lai.to_numpy()).mean() < 0.35
    assert (at["lai_low"] < at["lai_pred"]).all() and (at["lai_pred"] < at["lai_high"]).all()
    assert set(np.unique(field["outside_training"].fillna(0))) == {0, 1}


def test_the_model_sees_a_window_with_the_area_of_its_plots(field, sensors, model):
    side = np.sqrt((3.6 - 0.6) * (5 - 0.6))
    cell = field.isel(x=field.sizes["x"] // 2, y=field.sizes["y"] // 2)
    square = shapely.Point(cell.x.item(), cell.y.item()).buffer(side / 2 + 0.3, cap_style="square")
    plots = gpd.GeoSeries([square, *FIELD.outlines().geometry], crs=field.attrs["crs"])
    predicted = model.predict(uavlai.extract(plots, **sensors, buffer=-0.3)).table["lai_pred"][0]
    assert cell["lai_pred"].item() == pytest.approx(predicted, abs=0.05)


def test_a_count_of_points_holds_where_the_boundary_cuts_a_window(flight):
    features = uavlai.extract(flight["plots"], las=flight["las"])
    counts = features.table[["plot_id"]].assign(count=features.table["lidar_plant_points"])
    model = uavlai.train(features, truth=counts, target="count", model="plsr", features="lidar_plant_points")
    dense = FIELD.outlines().iloc[[FIELD.traits.lai.idxmax()]]
    predicted = uavlai.map(las=flight["las"], boundary=dense, model=model)["count_pred"].to_series().dropna()
    assert predicted.to_numpy() == pytest.approx(counts["count"][dense.index[0]], rel=0.2)


def test_tiles_leave_no_seam(flight, tmp_path):
    with rasterio.open(flight["rgb"]) as whole:
        for name, left, width in (("west", 0, 437), ("east", 437, whole.width - 437)):
            window = rasterio.windows.Window(left, 0, width, whole.height)
            profile = whole.profile | {"width": width, "transform": whole.window_transform(window)}
            with rasterio.open(tmp_path / f"{name}.tif", "w", **profile) as tile:
                tile.write(whole.read(window=window))
    one, tiled = uavlai.map(rgb=flight["rgb"]), uavlai.map(rgb=sorted(tmp_path.glob("*.tif")))
    np.testing.assert_allclose(tiled["rgb_cover"], one["rgb_cover"], atol=0.01)


def test_a_stray_point_does_not_stretch_the_map(flight, tmp_path):
    cloud = laspy.read(flight["las"])
    cloud.X[5] -= 900_000_000
    cloud.write(tmp_path / "stray.las")
    field = uavlai.map(las=tmp_path / "stray.las", cell=4)
    assert field.sizes["x"] < 15 and field["lidar_h95"].max() > 0.5


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--cell", "0"], "from 0.05 to 100"),
        (["--cell", "50"], "smaller --cell"),
        (["--window", "3"], "Give --model"),
        (["-o", "map.gpkg"], ".tif"),
        (["-o", "rgb.tif", "--overwrite"], "is an input"),
        (["-o", "styled.tif"], "styled.qml: already exists"),
        (["--boundary", "county.gpkg"], "larger --cell"),
        (["--model", "lai.uavlai"], "lidar_pai. Give --cube and --las too"),
    ],
)
def test_a_bad_request_names_its_cause(run, model, words, cause):
    write_halves("rgb.tif")
    model.save("lai.uavlai")
    Path("styled.qml").write_text("mine")
    gpd.GeoSeries([shapely.box(EAST, NORTH, EAST + 9000, NORTH + 9000)], crs=32616).to_file("county.gpkg")
    refused = run("map", "--rgb", "rgb.tif", *words)
    assert refused.exit_code == 2 and cause in refused.stderr
    assert not Path("map.tif").exists()


@given(st.floats(-1e3, 1e3), st.floats(0.1, 5), st.floats(0.5, 20), st.floats(1, 30))
def test_windows_give_back_a_plane_at_every_cell(west, cell_m, side_m, size_m):
    cells = Lattice.over((west, 2 * west, west + size_m, 2 * west + size_m), cell_m)
    windows, _ = cells.windows(side_m)
    plane = [2 * lattice.x[None] - 3 * lattice.y[:, None] for lattice in (windows, cells)]
    np.testing.assert_allclose(windows.interpolate(plane[0], cells), plane[1], atol=1e-3)


def test_a_model_of_a_csv_file_maps_as_one_of_the_geopackage(flight, sensors, tmp_path):
    features, maps = uavlai.extract(FIELD.outlines(), las=sensors["las"], date="2024-06-10"), []
    for name in ("plots.gpkg", "plots.csv"):
        features.save(tmp_path / name)
        truth = FIELD.outlines()[["plot_id"]].assign(lai=FIELD.traits.lai.to_numpy())
        model = uavlai.train(tmp_path / name, truth=truth, target="lai", model="ridge")
        maps.append(uavlai.map(las=sensors["las"], model=model, date="2024-06-10"))
    np.testing.assert_allclose(maps[0]["lai_pred"], maps[1]["lai_pred"], rtol=1e-4)
    assert "untested_flight" not in maps[1]["qc_flags"].attrs["flag_meanings"]
    other = shutil.copy(sensors["las"], tmp_path / "other.las")
    elsewhere = uavlai.map(las=other, model=model, date="2024-06-10")
    assert "untested_flight" in elsewhere["qc_flags"].attrs["flag_meanings"]


def test_a_map_of_an_untested_flight_says_so_once_and_names_no_option_that_it_lacks(run):
    write_halves("rgb.tif")
    table = pd.DataFrame({"rgb_cover": np.linspace(0, 1, 20), "date": "2024-06-01"}).eval(
        "lai = 3 * rgb_cover"
    )
    uavlai.train(table, target="lai", model="ridge").save("lai.uavlai")
    done = run("map", "--rgb", "rgb.tif", "--model", "lai.uavlai", "--window", "1", "--date", "2024-07-01")
    assert done.stderr.count("intervals are doubled") == 1 and "--truth" not in done.stderr
