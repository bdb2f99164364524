import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import uavlai
from uavlai.methods.geometry.grid import Grid


def village(seed=0):
    """A hillside with a barn and a tree, and which points are ground."""
    random = np.random.default_rng(seed)
    x, y = random.uniform(0, 40, (2, 4000))
    barn = (abs(x - 12) < 4) & (abs(y - 20) < 6)
    tree = (np.hypot(x - 30, y - 10) < 3) & (random.random(4000) < 0.8)
    z = 100 + 0.05 * x + 4 * barn + tree * random.uniform(2, 9, 4000)
    return np.c_[x + 500_000, y + 4_800_000, z], ~(barn | tree)


def test_buildings_and_trees_are_not_ground():
    xyz, ground = village()
    assert (uavlai.cloth_filter(xyz) == ground).all()


def test_a_stray_low_point_does_not_hold_the_cloth_down():
    xyz, ground = village()
    found = uavlai.cloth_filter(np.vstack([xyz, [500_025, 4_800_030, 80]]))
    assert (found == [*ground, False]).all()


@given(st.integers(0, 1000))
def test_the_order_of_points_does_not_matter(seed):
    random = np.random.default_rng(seed)
    xyz = random.integers(0, 30, (200, 3)) * [0.25, 0.25, 0.1]
    order = random.permutation(len(xyz))
    assert (uavlai.cloth_filter(xyz)[order] == uavlai.cloth_filter(xyz[order])).all()


def test_empty_single_and_missing_points():
    assert uavlai.cloth_filter(np.empty((0, 3))).shape == (0,)
    assert uavlai.cloth_filter([[1, 2, 3], [np.nan, 0, 0]]).tolist() == [True, False]


@pytest.mark.parametrize(
    ("xyz", "options", "cause"),
    [
        (np.zeros((5, 2)), {}, "shape"),
        (np.zeros((5, 3)), {"resolution": 0}, "resolution"),
        (np.zeros((5, 3)), {"rigidness": 7}, "rigidness"),
        ([[0, 0, 0], [500_000, 4_800_000, 0]], {}, "far-off"),
    ],
)
def test_bad_input_is_named(xyz, options, cause):
    with pytest.raises(uavlai.InputError, match=cause):
        uavlai.cloth_filter(xyz, **options)


@pytest.mark.parametrize(
    ("sample", "rigidness", "smoothing"), [(21, 3, False), (31, 3, False), (71, 1, True)]
)
def test_isprs_samples(real_data, sample, rigidness, smoothing):
    points = np.loadtxt(real_data / f"lidar/isprs/samp{sample}.txt.gz")
    found = uavlai.cloth_filter(points[:, :3], rigidness=rigidness, slope_smoothing=smoothing)
    assert (found != (points[:, 3] == 0)).mean() < 0.04


@given(st.floats(-3, 3), st.floats(0.1, 2), st.floats(0.1, 2))
def test_a_turned_grid_reproduces_a_plane(angle, along, across):
    grid = Grid.over((10, 20, 15, 23), along, across, angle)
    east, north = grid.nodes()
    x, y = np.random.default_rng(0).uniform([10, 20], [15, 23], (50, 2)).T.copy()
    found = grid.read((2 * east - north).reshape(grid.shape), x, y)
    np.testing.assert_allclose(found, 2 * x - y, atol=1e-3)


def test_the_blur_has_the_stated_deviations():
    grid = Grid((0, 0), (0.1, 0.05), (201, 201))
    spike = np.zeros(grid.shape)
    spike[100, 100] = 1
    bell = grid.blur(spike, 1.0, 0.3)
    for axis, deviation in zip(grid.nodes(), (1.0, 0.3), strict=True):
        assert np.sqrt(np.cov(axis, aweights=bell.ravel(), ddof=0)) == pytest.approx(deviation, rel=0.04)
    assert bell.max() == pytest.approx(1)
