"""Heights in feet, whether the file says so or not."""

import numpy as np
import pandas as pd
import pyproj
import pytest
from height_files import PLOTS, X, Y, laser_points, rows, write_raster
from lidar_files import write_las

import uavlai
from uavlai.readers.height_units import FOOT, METRES, US_FOOT, HeightUnit, vertical_unit_m
from uavlai.sensors.heights.inputs import agreeing_units


def test_a_vertical_system_nested_in_esri_text():
    nested = ',VERTCS["NAVD_1988",VDATUM["North_American_Vertical_Datum_1988"],UNIT["Foot_US",0.3048006096]]]'
    text = pyproj.CRS(32616).to_wkt("WKT1_ESRI")
    assert vertical_unit_m(pyproj.CRS(text[:-1] + nested)) == pytest.approx(US_FOOT)
    assert vertical_unit_m(pyproj.CRS(text)) is None


@pytest.mark.parametrize(
    ("levels", "units", "metres", "in_doubt"),
    [
        ((200, 200), ((FOOT, "guessed"), (1, "guessed")), [1, 1], False),
        ((656, 200), ((FOOT, "guessed"), (1, "guessed")), [FOOT, 1], False),
        ((200, 656), ((1, "stated"), (1, "guessed")), [1, FOOT], False),
        ((200, 656), ((1, "stated"), (1, "stated")), [1, 1], False),
        ((231, 200), ((1, "guessed"), (1, "guessed")), [1, 1], False),
        ((43, 13), ((1, "guessed"), (1, "guessed")), [1, 1], True),
    ],
    ids=["reprojected", "feet", "terrain in feet", "both stated", "geoid", "geoid or feet"],
)
def test_only_a_guess_gives_way(levels, units, metres, in_doubt):
    found, doubt = agreeing_units(levels, tuple(HeightUnit(*unit) for unit in units))
    assert ([unit.metres for unit in found], doubt) == (metres, in_doubt)


def test_a_surface_in_feet(tmp_path):
    surface = write_raster(tmp_path / "a.tif", ((200 + rows(X, Y)) / FOOT).astype("f4"))
    terrain = write_raster(tmp_path / "t.tif", (200 + 0 * X).astype("f4"))
    for options, origin in (({"height_unit": "ft"}, "given"), ({"dtm": terrain}, "checked")):
        found = uavlai.extract(PLOTS, dsm=surface, **options)
        np.testing.assert_allclose(found.table.dsm_h95, 0.4, atol=0.005)
        record = found.run["sensors"]["dsm"]
        assert (record["height_unit"], record["height_unit_origin"]) == ("ft", origin)


def test_a_cloud_in_feet(tmp_path):
    points = laser_points(density=60)
    cloud = write_las(tmp_path / "a.las", points.assign(z=points.z / US_FOOT))
    np.testing.assert_allclose(
        uavlai.extract(PLOTS, las=cloud, height_unit="us-ft").table.lidar_h95, 0.583, atol=0.02
    )


@pytest.mark.parametrize("unit", ["m", "ft"])
def test_the_slope_of_the_beams_shows_the_unit(unit, tmp_path):
    points = laser_points(density=60).assign(scan_angle=round(20 / 0.006))
    leaves = points[points.plant][::4].assign(number_of_returns=2)
    soil = leaves.assign(z=100.0, return_number=2, x=leaves.x + (leaves.z - 100) * np.tan(np.radians(20)))
    points = pd.concat([points.drop(leaves.index), leaves, soil]).sort_values("gps_time", kind="stable")
    found = uavlai.extract(PLOTS, las=write_las(tmp_path / "a.las", points.assign(z=points.z / METRES[unit])))
    np.testing.assert_allclose(found.table.lidar_h95, 0.583, atol=0.02)
    record = found.run["sensors"]["lidar"]
    assert (record["height_unit"], record["height_unit_origin"]) == (unit, "checked")


def test_single_returns_in_feet_are_flagged(tmp_path):
    points = laser_points(density=60)
    table = uavlai.extract(PLOTS, las=write_las(tmp_path / "a.las", points.assign(z=points.z / FOOT))).table
    assert table.qc_flags.str.contains("lidar_unit_unsure").all()
