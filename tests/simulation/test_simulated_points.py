from dataclasses import replace

import laspy
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from uavlai.simulation import GROUND, PLANT, STRAY, Field, Flight, point_truth, simulate_points, write_cloud
from uavlai.simulation.field import EAST, NORTH
from uavlai.simulation.foliage import LEAF_RADIUS, plot_leaves
from uavlai.simulation.rays import cast_fan

SMALL = Field(plots=4, columns=2, rows=3, plot_length=3, margin=1)


@given(angle=st.floats(-180, 180), plots=st.integers(1, 7), gap_rows=st.integers(0, 2))
def test_places_fall_in_the_plot_whose_outline_holds_them(angle, plots, gap_rows):
    field = replace(SMALL, angle=angle, plots=plots, gap_rows=gap_rows)
    x, y = np.random.default_rng(0).uniform(-10, 10, (2, 500))
    expected = np.full(500, -1)
    for plot, outline in enumerate(field.outlines().geometry):
        expected[shapely.contains_xy(outline, x + EAST, y + NORTH)] = plot
    np.testing.assert_array_equal(field.plot_at(x, y), expected)


@given(lai=st.floats(0, 5.5), angle=st.floats(0, 90), crooked=st.floats(0, 0.15))
def test_the_leaves_inside_a_plot_add_up_to_its_lai(lai, angle, crooked):
    field = replace(SMALL, plots=1, lai=lai, angle=angle, crooked=crooked)
    outline, leaves = field.outlines().geometry[0], plot_leaves(field, 0).astype(float)
    inside = shapely.contains_xy(outline, leaves[:, 0] + EAST, leaves[:, 1] + NORTH)
    assert inside.sum() * np.pi * LEAF_RADIUS**2 / outline.area == pytest.approx(lai, abs=0.002)


def test_a_slanting_ray_meets_the_higher_of_two_leaves_on_its_way():
    # From (0, 0, 10) to (4, 0, 0), the ray passes x = 3.6 at z = 1 and x = 3.2 at z = 2.
    leaves = np.array([[x, 0, z, 0, 0, 1, 40, 0] for x, z in [(3.6, 1), (3.2, 2), (4, 3)]], np.float32)
    x, y, top = (np.array([[value]], np.float32) for value in (4, 0, 0))
    cast_fan(leaves, 0.0, 10.0, (3.5, -0.5, 1.0, 1), np.array([0, 1]), x, y, 0.0, top)
    assert top[0, 0] == pytest.approx(2)


@pytest.mark.parametrize("field", [replace(SMALL, slope=0.1, angle=70), replace(SMALL, height=2.6, ridge=0)])
def test_points_have_the_density_noise_and_strays_asked_for(field):
    points = simulate_points(field, Flight(density=600, noise=0.02, strays=0.01))
    width, length = field.half_size
    assert (points["return_number"] == 1).sum() / (4 * (width + 1) * (length + 1)) == pytest.approx(600, 0.03)
    height = points["z"] - field.terrain(points["x"], points["y"])
    assert height[points["kind"] == GROUND].mean() == pytest.approx(0, abs=0.001)
    assert height[points["kind"] == GROUND].std() == pytest.approx(0.02, rel=0.08)
    assert (points["kind"] == STRAY).mean() == pytest.approx(0.01, rel=0.15)
    assert np.median(height[points["kind"] == STRAY]) < -0.5


def test_second_returns_follow_their_pulse_from_lower_down():
    points = simulate_points(replace(SMALL, height=2.0, margin=2), Flight(strays=0))
    second = np.flatnonzero(points["return_number"] == 2)
    assert second.size > 1000
    np.testing.assert_array_equal(points["gps_time"][second], points["gps_time"][second - 1])
    assert (points["z"][second] < points["z"][second - 1]).all()
    assert (np.diff(points["gps_time"][points["return_number"] == 1]) > 0).all()


def test_traced_gaps_agree_with_the_law_for_a_nearly_even_canopy():
    # Beer and Lambert's law is nowhere in the tracing. Rows clump the leaves a little, which lowers PAI.
    field = Field(plots=1, rows=24, row_spacing=0.3, plot_length=7, margin=0, ridge=0, lai=3.0, height=0.4)
    assert 2.6 < point_truth(field, Flight()).pai[0] < 3.15


def test_truth_follows_the_crop_and_ignores_errors_of_georeferencing():
    field = replace(SMALL, lai=[0, 0.5, 2, 4], height=[0.3, 0.3, 1, 2], ridge=0)
    truth = point_truth(field, Flight())
    assert truth.cover[0] == truth.pai[0] == 0 and np.isnan(truth.h95[0])
    assert truth.cover.is_monotonic_increasing and truth.pai.is_monotonic_increasing
    np.testing.assert_allclose(truth.h95[1:], [0.3, 1, 2], rtol=0.2)
    moved = point_truth(field, Flight(shift=(0.4, -0.3), z_offset=0.2))
    np.testing.assert_allclose(moved.iloc[:, 1:], truth.iloc[:, 1:], atol=1e-6)


def test_the_file_holds_the_same_points_without_their_classes(tmp_path):
    write_cloud(SMALL, Flight(), tmp_path / "cloud.laz")
    cloud, points = laspy.read(tmp_path / "cloud.laz"), simulate_points(SMALL, Flight())
    for name in ("x", "y", "z", "intensity", "gps_time", "return_number"):
        np.testing.assert_allclose(cloud[name], points[name], rtol=0, atol=0.00051)
    np.testing.assert_allclose(cloud.scan_angle * 0.006, points["scan_angle"], atol=0.004)
    assert PLANT in points["kind"] and not np.any(cloud.classification)
    assert cloud.header.parse_crs() == SMALL.outlines().crs
