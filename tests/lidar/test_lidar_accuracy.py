"""Against the true classes of two unlike simulators, and on real clouds."""

import geopandas as gpd
import laspy
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from lidar_files import Fog, write_las

import uavlai
from uavlai.simulation import Field, Flight, point_truth, write_cloud

MOST_RMSE = [0.015, 0.04, 0.30]
TRAITS = ["lidar_h95", "lidar_cover", "lidar_pai"]


def assert_on_target(table, truth):
    rmse = np.sqrt(((table[TRAITS].to_numpy() - truth.to_numpy()) ** 2).mean(axis=0))
    assert (rmse <= MOST_RMSE).all(), rmse
    assert not table.qc_flags.any()


@pytest.mark.parametrize(
    "fog",
    [
        Fog(density=150, wander=0.15, slope=0.1),
        Fog(ridge=0, height=0.25, density=200, angle=90),
        Fog(ridge=0, height=0.25, bottom=0.4),
        Fog(height=2.6, density=150, spacing=0.76, wander=0.1, angle=130),
        Fog(width=3, alley=0, gap_rows=0, lai=(5.5,) * 6, bottom=0.2, density=300),
        Fog(shape="vee", ridge=0.25, density=300, strays=0.01),
        Fog(shape="bed", spacing=1.5, density=200),
        Fog(flat_alleys=True, density=300),
    ],
    ids=["crooked", "low", "dense and low", "tall", "closed", "strays", "beds", "flat alleys"],
)
def test_foliage_as_fog(fog, tmp_path):
    points = fog.points()
    table = uavlai.extract(fog.plots(), las=write_las(tmp_path / "a.las", points)).table
    assert_on_target(table, fog.truth(points))


@pytest.mark.parametrize("options", [{"crooked": 0.1}, {"height": 2.6, "lai": (3, 5.5), "slope": 0.1}])
def test_foliage_as_leaves(options, tmp_path):
    field, flight = Field(plots=4, columns=2, **options), Flight(density=200)
    write_cloud(field, flight, tmp_path / "a.las")
    table = uavlai.extract(field.outlines(), las=tmp_path / "a.las").table
    assert_on_target(table, point_truth(field, flight)[["h95", "cover", "pai"]])


def test_a_sparse_airborne_cloud_over_rolling_land(tmp_path):
    random = np.random.default_rng(0)
    x, y = random.uniform(0, 150, (2, 90_000))
    plant = (abs(x - 75) < 50) & (abs(y - 75) < 50) & (random.random(len(x)) < 0.7)
    height = plant * random.uniform(0.5, 2, len(x)) + random.normal(0, 0.04, len(x))
    z = 200 + 0.08 * x + 2 * np.sin(x / 18) * np.cos(y / 25) + height
    cloud = write_las(tmp_path / "a.las", pd.DataFrame({"x": x + 500_000, "y": y + 4_800_000, "z": z}))
    plots = gpd.GeoDataFrame(geometry=[shapely.box(500_030, 4_800_030, 500_120, 4_800_120)], crs=32616)
    row = uavlai.extract(plots, las=cloud).table.iloc[0]
    assert row.lidar_h95 == pytest.approx(1.925, abs=0.04)
    assert row.lidar_cover == pytest.approx(0.7, abs=0.02)
    assert row.qc_flags == ""


def whole_file(path, crs):
    cloud = laspy.read(path)
    box = shapely.MultiPoint(np.c_[cloud.x, cloud.y]).envelope.buffer(0.001, join_style="mitre")
    return gpd.GeoDataFrame(geometry=[box], crs=crs)


@pytest.mark.parametrize(("name", "h95"), [("07281204", 0.20), ("08141148", 0.33), ("08211044", 0.38)])
def test_real_beans(real_data, name, h95):
    path = real_data / f"lidar/bean/{name}_lidar.las"
    assert uavlai.extract(whole_file(path, 32618), las=path).table.lidar_h95[0] == pytest.approx(
        h95, abs=0.025
    )


def test_real_forest(real_data, tmp_path):
    path = real_data / "lidar/forest/Megaplot.laz"
    cloud = laspy.read(path)
    plots = whole_file(path, cloud.header.parse_crs())
    assert uavlai.extract(plots, las=path, ground="classes").table.lidar_pai[0] == pytest.approx(
        4.565, abs=1e-3
    )
    cloud.intensity[:] = 0
    cloud.write(tmp_path / "dark.las")
    counted = uavlai.extract(plots, las=tmp_path / "dark.las", ground="classes")
    assert counted.table.lidar_pai[0] == pytest.approx(4.769, abs=1e-3)


@pytest.mark.parametrize("noise", [0, 0.02])
def test_real_bare_ridges_are_not_plants(real_data, tmp_path, noise):
    with rasterio.open(real_data / "imagery/potato/DSM/1_30_dsm.tif") as surface:
        z = surface.read(1, masked=True)
        rows, columns = np.nonzero(~z.mask)
        x, y = surface.xy(rows, columns)
    z = z.compressed() + np.random.default_rng(0).normal(0, noise, len(x))
    cloud = write_las(tmp_path / "a.las", pd.DataFrame({"x": x, "y": y, "z": z}), surface.crs.to_wkt())
    assert (
        uavlai.extract(real_data / "imagery/potato/Data_Total.shp", las=cloud).table.lidar_cover.max() <= 0.02
    )
