"""Each step of finding the terrain, on inputs whose answer is known."""

import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from uavlai.methods.canopy.photographs import has_depth
from uavlai.methods.geometry.grid import Grid
from uavlai.methods.geometry.polygon import covered_nodes
from uavlai.methods.terrain.even_soil import even_nodes
from uavlai.methods.terrain.patches import patches, running
from uavlai.methods.terrain.spans import span
from uavlai.methods.terrain.strips import adjusted

BOX = (0, 0, 8, 8)
GRID = Grid.over(BOX, 0.2, 0.07)
U, V = (axis.reshape(GRID.shape) for axis in GRID.nodes())
X, Y = np.random.default_rng(0).uniform(0, 8, (2, 25_000))
NOISE = np.random.default_rng(1).normal(0, 0.015, len(X))


@given(arrays(bool, (7, 9)))
def test_patches_are_scipys(members):
    ours, (theirs, count) = patches(members, members, members), ndimage.label(members)
    assert len(set(zip(ours[members], theirs[members], strict=True))) == len(set(ours[members])) == count


@given(arrays(np.int8, (7, 9)), st.integers(0, 8), st.integers(0, 8))
def test_running_minima_are_scipys(values, along, across):
    expected = ndimage.minimum_filter(values, (2 * along + 1, 2 * across + 1), mode="nearest")
    assert (running(np.minimum, values, (along, across)) == expected).all()


def test_nodes_in_overlapping_polygons_with_a_hole():
    ring = shapely.Point(3, 3).buffer(2).difference(shapely.Point(3, 3).buffer(0.5))
    polygons, grid = np.array([ring, shapely.box(4, 2, 9, 5)]), Grid.over(BOX, 0.2, 0.07, 0.4)
    expected = shapely.contains_xy(shapely.union_all(polygons), *grid.nodes())
    assert (covered_nodes(polygons, grid).ravel() == expected).all()


def test_ridges_are_even_along_the_rows_only():
    along, across = even_nodes(GRID, 0.1 * np.cos(2 * np.pi * V / 0.8), 0)
    assert along[1:-1].all()
    assert not across.any()


def test_a_span_carries_ridges_and_is_least_sure_in_the_middle():
    soil = 0.005 * U + 0.1 * np.cos(2 * np.pi * V / 0.8)
    heights, error = span(GRID, soil, (abs(U - 4) > 2) | (abs(V - 4) > 2))
    np.testing.assert_allclose(heights, soil, atol=0.003)
    assert 0 == error[5, 57] < error[11, 57] < error[20, 57] < 0.015


@given(st.floats(0.02, 0.5), st.floats(-0.5, 0.5))
def test_strips_are_tied_through_their_neighbours(first, second):
    lows = np.array([[0], [first], [first + second]]) + np.linspace(0, 1, 40)
    lows[0, 20:] = lows[2, :20] = np.nan
    np.testing.assert_allclose(np.diff(adjusted(lows, np.ones(3))), [first, second], atol=3e-4)


def test_only_a_lasers_crop_has_depth():
    x, y = X[:3000] / 4, Y[:3000] / 4
    rows = 0.3 * np.maximum(np.sin(8 * x), 0)
    assert has_depth([np.array([x, y, rows * np.random.default_rng(2).random(3000)])])
    assert has_depth([np.array([x, y, rows])]) is False
    assert has_depth([np.array([x, y, 0.1 * x])]) is None
