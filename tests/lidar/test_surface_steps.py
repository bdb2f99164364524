"""Each step that finds the soil in a surface, on shapes that are known on paper."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.bridges import bridge
from uavlai.methods.terrain.crests import evened
from uavlai.methods.terrain.ditches import slanting_ditch
from uavlai.methods.terrain.patches import sliding_sum
from uavlai.methods.terrain.row_lines import row_direction, row_offsets, shifted
from uavlai.methods.terrain.shoulders import shoulder_height
from uavlai.methods.terrain.surface_soil import surface_soil
from uavlai.methods.terrain.valleys import on_feet, valleys
from uavlai.sensors.heights.columns import STANDARD_ERRORS

GRID = Grid.over((0, 0, 16, 12), 0.14, 0.07)
U, V = (axis.reshape(GRID.shape) for axis in GRID.nodes())
# Two tiers of plots 4 m long, with an alley of 1 m between them, and rows 0.8 m apart.
TRIAL = (abs(U - 8) < 4.5) & (abs(V - 6) < 3.2)
PLOTS = TRIAL & (abs(U - 8) > 0.5)
RIDGES = 0.2 * np.sin(np.pi * (V - 2.8) / 0.8) ** 2
RANDOM = np.random.default_rng(0)
LEAVES = PLOTS * RANDOM.normal(0, 0.03, GRID.shape)
NOISE = RANDOM.normal(0, 0.002, GRID.shape)


def soil_under(tops, plants=np.nan):
    return surface_soil(GRID, (tops + NOISE).astype("f4"), PLOTS, np.broadcast_to(plants, GRID.shape))


@given(arrays(np.int8, (7, 9)), st.integers(0, 8), st.integers(0, 10))
def test_sliding_sums_are_scipys(values, along, across):
    box = np.ones((2 * along + 1, 2 * across + 1))
    expected = ndimage.convolve(np.pad(values * 1.0, 10), box, mode="constant")[10:-10, 10:-10]
    assert (sliding_sum(values, (along, across)) == expected).all()


@pytest.mark.parametrize("angle", [0, 0.6, -1.2])
def test_rows_outvote_a_slanting_ditch(angle):
    x, y = np.mgrid[:12:0.1, :12:0.1]
    rows = 0.1 * np.cos(2 * np.pi * (y * np.cos(angle) - x * np.sin(angle)) / 0.8)
    heights = rows + 0.05 * x - 0.4 * np.clip(1.5 - 2 * abs(x + y - 12), 0, 1)
    assert row_direction(heights, 0.1) == pytest.approx(angle, abs=0.03)


def test_rows_in_the_plots_outvote_terraces_between_them():
    x, y = np.mgrid[0:12:0.1, 0:12:0.1]
    sown = abs(x % 3 - 1.5) < 0.8
    heights = np.interp(x % 3, (0, 0.5), (0, 0.5)) + 0.5 * (x // 3) + sown * 0.025 * np.cos(8 * y)
    assert row_direction(heights, 0.1, sown=sown) == pytest.approx(0, abs=0.03)


@pytest.mark.parametrize("angle", [0, 0.1])
def test_a_side_of_the_plots_holds_unless_the_rows_clearly_leave_it(angle):
    x, y = np.mgrid[0:12:0.1, 0:12:0.1]
    rows = 0.1 * np.cos(8 * (y * np.cos(angle) - x * np.sin(angle)))
    ditch = -0.4 * np.exp(-((y - 0.22 * x - 4) ** 2))
    assert row_direction(rows + 2 * ditch, 0.1, 0.0) == pytest.approx(angle, abs=0.03 if angle else 0)


def test_crooked_rows_are_straightened():
    tops = (0.1 * np.cos(2 * np.pi * (V - 0.06 * np.sin(U)) / 0.8)).astype("f4")
    straight = shifted(tops, row_offsets(GRID, tops))
    assert straight[:, 20:-20].std(axis=0).mean() < tops.std(axis=0).mean() / 3


def test_a_valley_has_a_depth_and_a_flatness():
    along = np.arange(-20.0, 21)[:, None]
    sharp, blurred = valleys(np.clip(abs(along) - 4, 0, 1), 14), valleys(np.minimum(abs(along), 5) / 5, 14)
    assert (sharp.depth.max(), sharp.flatness.max(), sharp.lift.max()) == pytest.approx((1, 4.1 / 4.5, 0))
    assert (blurred.depth[20, 0], blurred.flatness[20, 0]) == pytest.approx((1, 0.2))
    assert blurred.lift[20, 0] > 0.1


def test_a_foot_ends_where_the_smear_does():
    tops = np.clip(1 - (abs(U - 8) - 2) / 0.8, 0, 1).astype("f4") ** 2
    feet = on_feet(GRID, tops, tops < 0.5, 0.001)
    assert feet[(tops > 0.01) & (tops < 0.5)].all()
    assert not feet[tops == 0].any()


def test_a_gentle_skirt_of_leaves_is_a_foot_too():
    tops = np.clip(0.1 * (4 - abs(U - 8)), 0, 0.2).astype("f4")
    feet = on_feet(GRID, tops, tops < 0.06, 0.001)
    assert feet[(tops > 0.01) & (tops < 0.06)].all()
    assert not feet[tops == 0].any()


def test_a_bridge_carries_ridges_and_a_track_at_once():
    soil = RIDGES - 0.1 * (abs(U - 6) < 0.3)
    heights, error = bridge(GRID, np.where(TRIAL, np.nan, soil))
    np.testing.assert_allclose(heights, soil, atol=0.002)
    assert not error[~TRIAL].any()
    assert 0 < error[TRIAL].max() < 0.015


def test_a_bridge_is_unsure_where_its_sides_differ():
    soil = -0.3 * (abs(U - V - 2) < 0.5)
    heights, error = bridge(GRID, np.where(TRIAL, np.nan, soil))
    assert STANDARD_ERRORS * np.median(error[abs(heights - soil) > 0.1]) > 0.02


def test_an_alley_shows_ridges_that_end_with_the_trial():
    ground = soil_under(RIDGES * TRIAL + 0.7 * PLOTS + LEAVES)
    assert abs(ground.heights - RIDGES)[PLOTS].mean() < 0.008
    assert ground.ridge_m == pytest.approx(0.2, abs=0.02)
    assert not ground.seen[PLOTS].any()


def test_imagery_rules_out_grass_in_an_alley_but_not_leaves_over_it():
    ridged = RIDGES * TRIAL + 0.7 * PLOTS + LEAVES
    assert abs(soil_under(ridged, PLOTS | TRIAL & (RIDGES > 0.15)).heights - RIDGES)[PLOTS].mean() < 0.008
    assert abs(soil_under(0.025 * TRIAL + 0.7 * PLOTS + LEAVES, TRIAL).heights)[PLOTS].mean() < 0.005


def test_soil_that_shows_on_a_mound_is_doubted():
    ground = soil_under((0.05 + 0.015 * (V - 2.8)) * PLOTS + (0.3 * PLOTS + LEAVES) * (RIDGES > 0.13))
    assert np.median(ground.error[PLOTS]) > 0.04


@given(st.floats(0.06, 0.3), st.sampled_from([0.05, 0.13]))
@settings(max_examples=10, derandomize=True, deadline=None)
def test_soil_at_one_level_among_the_plants_is_a_bed(height, gap):
    ground = soil_under(height * PLOTS + (0.3 * PLOTS + LEAVES) * (gap < RIDGES))
    np.testing.assert_allclose(ground.heights[PLOTS], height, atol=0.012)
    assert np.median(ground.error[PLOTS]) < 0.01


def test_a_plot_that_shows_lower_soil_gets_no_bed():
    bed = 0.12 * PLOTS * (V > 4.4)
    ground = soil_under(bed + (0.3 * PLOTS + LEAVES) * (RIDGES > 0.1))
    assert abs(ground.heights - bed)[PLOTS & (abs(V - 4.4) > 0.7)].max() < 0.02


@pytest.mark.parametrize(("ramp", "smear", "shoulder"), [(0.15, 0, 0.15), (0, 0, 0), (0, 5, 0), (0.04, 0, 0)])
def test_a_ramp_before_a_sharp_wall_is_a_shoulder_and_a_smear_is_not(ramp, smear, shoulder):
    along = np.arange(45) * 0.02
    section = np.interp(along, (0.3, 0.5), (0, ramp)) + 0.8 * (along > 0.53)
    section = ndimage.gaussian_filter1d(section, smear or 0.1)
    assert shoulder_height(np.tile(section, (20, 1))) == pytest.approx(shoulder)


def test_ridges_return_to_their_common_height():
    uneven = RIDGES * np.where((V - 2.8) // 0.8 % 4 < 2, 1.1, 0.9)
    alley = abs(U - 8) < 0.5
    heights = evened(GRID, uneven, alley, PLOTS)
    np.testing.assert_allclose(heights[alley], uneven[alley], atol=1e-6)
    far = PLOTS & (abs(U - 8) > 2) & (RIDGES > 0.15)
    assert abs(heights - RIDGES)[far].mean() < abs(uneven - RIDGES)[far].mean() / 3


@pytest.mark.parametrize("piped", [False, True])
def test_a_slanting_ditch_is_carried_under_a_crop_that_dips_with_it(piped):
    depth = 0.3 * np.clip(1.5 - 2 * abs(0.6 * U + 0.8 * V - 9.6), 0, 1)
    tops = 0.7 * PLOTS + LEAVES + NOISE - depth * ~(TRIAL & piped)
    found = slanting_ditch(GRID, tops, ~TRIAL & (depth == 0), PLOTS)
    assert found is None if piped else abs(found - depth).max() < 0.02


def test_the_wall_of_a_guard_crop_is_no_bank_of_a_ditch():
    crop, depth = abs(U - 8) < 5.6, 0.15 * (abs(U - 1.8) < 0.3)
    found = slanting_ditch(GRID, 2.0 * crop + NOISE - depth, ~crop & (depth == 0), PLOTS)
    assert abs(found - depth).max() < 0.02


def test_the_flanks_under_a_young_crop_are_seen():
    plants = PLOTS & (RIDGES > 0.17)
    seen = soil_under(RIDGES * TRIAL + plants * (0.15 + LEAVES)).seen
    assert seen[PLOTS].mean() > 0.5
    assert not seen[plants].any()


def test_rough_soil_may_be_a_sward_unless_imagery_shows_it_bare():
    tufts = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=GRID.shape), (0.7, 1.5))
    tops = np.where(PLOTS, 0.7 + LEAVES, 0.016 * tufts / tufts.std())
    assert np.median(soil_under(tops).error[PLOTS]) > 0.04
    assert np.median(soil_under(tops, PLOTS).error[PLOTS]) < 0.025


def test_alleys_above_the_soil_between_the_plots_may_be_a_sward():
    path = abs(V - 6) < 0.3
    tops = np.where(PLOTS, (0.7 + LEAVES) * ~path, 0.08)
    ground = surface_soil(GRID, (tops + NOISE).astype("f4"), PLOTS & ~path, np.full(GRID.shape, np.nan))
    assert np.median(ground.error[PLOTS & ~path]) == pytest.approx(0.08, abs=0.015)
