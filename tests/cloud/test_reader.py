from unittest import mock

import geopandas as gpd
import laspy
import numpy as np
import pyproj
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from laspy.vlrs.known import WktCoordinateSystemVlr

from uavlai import InputError, Settings
from uavlai.methods.geometry.polygon import inside_polygon
from uavlai.readers.clouds import point_store
from uavlai.readers.clouds.cloud import gather_points, inspect_clouds
from uavlai.readers.clouds.las_crs import stated_crs

UTM, EAST, NORTH = "EPSG:32616", 300_000.0, 4_880_000.0
PLOTS = gpd.GeoDataFrame(
    {"plot_id": ["a", "b"]},
    geometry=[
        shapely.box(EAST + 2, NORTH + 2, EAST + 5, NORTH + 8),
        shapely.Point(EAST + 12, NORTH + 5).buffer(2),
    ],
    crs=UTM,
)


def scene(count=4000):
    xyz = np.random.default_rng(0).uniform([EAST, NORTH, 300], [EAST + 20, NORTH + 10, 301], (count, 3))
    return xyz.round(3)


def write(path, xyz, crs=UTM, point_format=6, step=0.001, **fields):
    header = laspy.LasHeader(point_format=point_format, version="1.4")
    header.scales, header.offsets = [step, step, 0.0001], xyz[0].round()
    if crs:
        header.add_crs(pyproj.CRS(crs), keep_compatibility=False)
    cloud = laspy.LasData(header)
    cloud.x, cloud.y, cloud.z = xyz.T
    for name, values in fields.items():
        cloud[name] = np.broadcast_to(values, len(xyz))
    cloud.write(path)
    return path


def clipped(paths, plots=PLOTS, **settings):
    settings = Settings(**settings)
    with gather_points(inspect_clouds(paths, plots, settings), plots, settings, 1.0) as store:
        nearby = map(store.points, range(len(plots)))
        return [p[inside_polygon(o, p.x, p.y)] for p, o in zip(nearby, store.outlines, strict=True)]


def assert_heights(found, xyz, plots=PLOTS):
    for points, polygon in zip(found, plots.geometry, strict=True):
        expected = xyz[shapely.contains_xy(polygon, xyz[:, 0] + 1e-6, xyz[:, 1] + 1.7e-6), 2]
        assert len(expected) > 20
        np.testing.assert_allclose(np.sort(points.z), np.sort(expected), atol=2e-4)


@pytest.mark.parametrize("point_format", range(11))
@pytest.mark.parametrize("suffix", ["las", "laz"])
def test_every_format_gives_the_same_points(tmp_path, point_format, suffix):
    angle = {"scan_angle": -10_000} if point_format > 5 else {"scan_angle_rank": -60}
    found = clipped([write(tmp_path / f"a.{suffix}", scene(), point_format=point_format, **angle)])
    assert_heights(found, scene())
    np.testing.assert_allclose(found[0].cos_angle, 0.5, atol=1e-6)


@pytest.mark.parametrize("point_format", [1, 6])
def test_every_field_equals_laspys_reading(tmp_path, point_format):
    random, wide = np.random.default_rng(1), point_format == 6
    limits = {"intensity": 2**16, "point_source_id": 2**16, "classification": 256 if wide else 32}
    limits |= dict.fromkeys(["return_number", "number_of_returns"], 16 if wide else 8)
    limits |= dict.fromkeys(["withheld", "synthetic", "key_point", "edge_of_flight_line"], 2)
    limits |= {"scanner_channel": 4, "overlap": 2} if wide else {}
    fields = {name: random.integers(0, limit, 4000) for name, limit in limits.items()}
    path = write(tmp_path / "a.las", scene(), point_format=point_format, gps_time=np.arange(4000), **fields)
    found, whole = clipped([path])[0], laspy.read(path)
    usable = ~np.array(whole.withheld, bool) & ~np.isin(whole.classification, [7, 18])
    found = found[np.argsort(found.gps_time)]
    expected = whole.points[usable & inside_polygon(PLOTS.geometry[0], whole.x, whole.y)]
    assert found.gps_time.tolist() == expected.gps_time.tolist()
    for name in ("intensity", "classification", "return_number"):
        np.testing.assert_array_equal(getattr(found, name), expected[name])
    np.testing.assert_array_equal(found.return_count, expected.number_of_returns)
    np.testing.assert_array_equal(found.source & 0xFFFF, expected.point_source_id)
    np.testing.assert_array_equal(found.source >> 16, expected.scanner_channel if wide else 0)


@given(st.integers(30, 5000), st.integers(1, 3), st.integers(1, 3999), st.sampled_from([0, 10**6]))
def test_order_is_free_of_chunks_workers_splits_and_spills(tmp_path, chunk, workers, cut, held_bytes):
    xyz = scene()
    whole = clipped([write(tmp_path / "a.las", xyz)])
    parts = [write(tmp_path / "b.las", xyz[:cut]), write(tmp_path / "c.las", xyz[cut:])]
    with mock.patch.object(point_store, "_MOST_HELD_BYTES", held_bytes):
        pieces = clipped(parts, chunk_points=chunk, workers=workers)
    for one, other in zip(whole, pieces, strict=True):
        np.testing.assert_allclose([one.x, one.y, one.z], [other.x, other.y, other.z], rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    ("crs", "z_unit", "step"),
    [
        ("EPSG:2288", 1200 / 3937, 1e-5),
        ("EPSG:32616+8228", 0.3048, 1e-3),
        ("EPSG:4326", 1, 1e-9),
        ("EPSG:3857", 1, 1e-5),
    ],
)
def test_heights_come_in_metres(tmp_path, crs, z_unit, step):
    xyz = scene()
    x, y = pyproj.Transformer.from_crs(UTM, pyproj.CRS(crs).to_2d(), always_xy=True).transform(*xyz.T[:2])
    assert_heights(clipped([write(tmp_path / "a.las", np.c_[x, y, xyz[:, 2] / z_unit], crs, step=step)]), xyz)


def test_unit_keys_overrule_the_code(tmp_path):
    cloud = laspy.LasData(laspy.LasHeader(point_format=1, version="1.2"))
    cloud.header.add_crs(pyproj.CRS(UTM))
    keys = cloud.header.vlrs.get("GeoKeyDirectoryVlr")[0]
    keys.geo_keys[-1] = type(keys.geo_keys[0])(id=3076, tiff_tag_location=0, count=1, value_offset=9002)
    feet = scene() / 0.3048
    cloud.change_scaling([1e-5] * 3, feet[0].round())
    cloud.x, cloud.y, cloud.z = feet.T
    cloud.write(tmp_path / "a.las")
    assert_heights(clipped([tmp_path / "a.las"]), scene())


def test_a_missing_or_empty_crs_is_taken_from_projected_plots(tmp_path):
    path = write(tmp_path / "a.las", scene(), None)
    cloud = laspy.read(path)
    cloud.vlrs.append(WktCoordinateSystemVlr("''"))
    cloud.write(path)
    assert "taken from the plots" in inspect_clouds([path], PLOTS, Settings())[0].notes[0]
    assert_heights(clipped([path]), scene())
    for other in ("EPSG:4326", "EPSG:32615"):
        with pytest.raises(InputError, match="--crs"):
            clipped([path], PLOTS.to_crs(other))
        assert_heights(clipped([path], PLOTS.to_crs(other), crs=UTM), scene())


def test_a_zero_extent_is_read_all_the_same(tmp_path):
    path = write(tmp_path / "a.las", scene())
    data = bytearray(path.read_bytes())
    data[179:227] = bytes(48)
    path.write_bytes(data)
    assert_heights(clipped([path]), scene())


def test_noise_withheld_and_origin_points_are_left_out(tmp_path):
    xyz = np.vstack([scene(), [0, 0, 0]])
    kind, withheld = np.resize([1, 7, 18, 2, 1], len(xyz)), np.resize([0, 0, 0, 0, 1], len(xyz))
    path = write(tmp_path / "a.las", xyz.round(2), step=0.01, classification=kind, withheld=withheld)
    assert_heights(clipped([path]), xyz.round(2)[np.isin(kind, [1, 2]) & (withheld == 0)])


@pytest.mark.parametrize(("degrees", "cosine"), [(0, 1), (150, 0.866), (np.linspace(60, 120, 4000), 1)])
def test_angles_past_the_horizon(tmp_path, degrees, cosine):
    path = write(tmp_path / "a.las", scene(), scan_angle=np.round(degrees / 0.006))
    np.testing.assert_allclose(clipped([path])[0].cos_angle, cosine, atol=1e-3)


def test_plots_far_apart_or_without_points(tmp_path):
    far = PLOTS.translate(40_000, 90_000)
    plots = gpd.GeoDataFrame(
        geometry=[*PLOTS.geometry, *far, shapely.Polygon(), *PLOTS.translate(500)], crs=UTM
    )
    xyz = np.vstack([scene(), scene() + np.array([40_000, 90_000, 5])])
    found = clipped([write(tmp_path / "a.las", xyz)], plots)
    assert_heights(found[:4], xyz, plots[:4])
    assert [len(points) for points in found[4:]] == [0, 0, 0]


@pytest.mark.parametrize("suffix", ["las", "laz"])
@pytest.mark.parametrize("share", [0, 0.001, 0.02, 0.5, 0.97])
def test_a_truncated_file_is_refused(tmp_path, suffix, share):
    path = write(tmp_path / f"a.{suffix}", scene())
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(InputError, match="truncated"):
        clipped([path])


def test_a_plot_past_the_limit_is_refused(tmp_path):
    with pytest.raises(InputError, match="limit is 5,000 ha"):
        clipped([write(tmp_path / "a.las", scene())], PLOTS.set_geometry(PLOTS.buffer(5000)))


def test_no_points_and_no_overlap(tmp_path):
    laspy.LasData(laspy.LasHeader()).write(tmp_path / "empty.las")
    with pytest.raises(InputError, match="no points"):
        clipped([tmp_path / "empty.las"])
    with pytest.raises(InputError, match=r"no plot touches.*EPSG:32617.*EPSG:32616"):
        clipped([write(tmp_path / "a.las", scene(), "EPSG:32617")])


@given(st.integers(0, 10**6))
def test_inside_agrees_with_shapely(seed):
    random = np.random.default_rng(seed)
    discs = shapely.buffer(shapely.points(random.uniform(0, 10, (4, 2))), random.uniform(1, 4, 4))
    polygon = shapely.union_all(discs[:3]).difference(discs[3])
    x, y = random.uniform(0, 10, (2, 1500))
    assert (inside_polygon(polygon, x, y) == shapely.contains_xy(polygon, x, y)).all()


def test_public_files_are_read_whole(real_data):
    for path in sorted((real_data / "lidar").glob("*/*.la[sz]")):
        if path.name in ("no-points.las", "simple1_4.las"):
            continue
        cloud = laspy.read(path)
        stated = stated_crs(cloud.header)
        crs = stated.crs or pyproj.CRS(UTM)
        unit = crs.axis_info[0].unit_conversion_factor
        scale = stated.xy_unit_m / unit if stated.xy_unit_m and not crs.is_geographic else 1
        extent = shapely.multipoints(cloud.xyz[:, :2] * scale).envelope.buffer(
            1e-5 if crs.is_geographic else 1
        )
        (points,) = clipped([path], gpd.GeoDataFrame(geometry=[extent], crs=crs.to_2d()))
        assert (
            len(points) == (~np.isin(cloud.classification, [7, 18]) & (np.array(cloud.withheld) == 0)).sum()
        )
        if path.name in ("mvk-thin.las", "autzen-bmx-2023.las", "autzen.las"):
            assert points.z.max() == pytest.approx(cloud.z.max() * 0.3048, rel=1e-5)
