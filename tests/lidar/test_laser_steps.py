"""Each step of finding the soil in a laser's cloud, on inputs whose answer is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uavlai.methods.canopy.soil_layer import soil_layers
from uavlai.methods.canopy.water import missing_returns
from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.floor import follow_floor, usual_tilt
from uavlai.methods.terrain.furrows import furrow_level
from uavlai.methods.terrain.ground import find_ground
from uavlai.methods.terrain.layer import caught, fit_layer, regressed, shows_soil
from uavlai.methods.terrain.low_cells import low_cells, stepped_level
from uavlai.methods.terrain.open_soil import open_soil
from uavlai.methods.terrain.pooling import following_moved_soil
from uavlai.methods.terrain.returns import Returns
from uavlai.methods.terrain.ridges import LEVELS, ridge_profile
from uavlai.methods.terrain.rows import row_pattern, row_phase
from uavlai.methods.terrain.sideways import strip_shifts
from uavlai.methods.terrain.terrain import Ground

BOX = (0, 0, 8, 8)
GRID, CELLS, CLOTH = Grid.over(BOX, 0.2, 0.07), Grid.over(BOX, 0.18), Grid.over(BOX, 1.0)
U, V = (axis.reshape(GRID.shape) for axis in GRID.nodes())
EAST, NORTH = (axis.reshape(CELLS.shape) for axis in CELLS.nodes())
X, Y = np.random.default_rng(0).uniform(0, 8, (2, 25_000))
NOISE = np.random.default_rng(1).normal(0, 0.015, len(X))
LOT = np.random.default_rng(2).random(len(X))
FLAT, EVERYWHERE = np.zeros(GRID.shape, np.float32), np.ones(GRID.shape, bool)


def ridges(across):
    return 0.1 + 0.1 * np.cos(2 * np.pi * across / 0.8)


@given(st.floats(0, 3), st.floats(0, 3), st.floats(-5, 5))
def test_the_mean_at_knots_keeps_a_constant(along, across, value):
    mean = GRID.mean(value * (1 + U), 1 + U, round(along, 1), round(across, 1))
    np.testing.assert_allclose(mean, value, atol=1e-4)


def test_a_blur_sums_under_its_bell():
    along, across = (2 * abs(axis - axis[20, 50]) / reach for axis, reach in ((U, 0.3), (V, 0.1)))
    bell = (1 + along) * np.exp(-along) * (1 + across) * np.exp(-across)
    assert GRID.blur(1 + U * V, 0.3, 0.1)[20, 50] == pytest.approx((bell * (1 + U * V)).sum(), rel=0.03)


def test_a_cells_low_is_the_mean_of_its_lowest_layer():
    lows = low_cells(CLOTH, np.full(4, 0.5), np.full(4, 0.5), np.array([1.0, 1.04, 1.5, 1.02]), 0.08)
    assert lows[0, 0] == pytest.approx(1.02)
    assert np.isinf(lows.ravel()[1:]).all()


def test_the_furrow_level_spans_a_plot():
    z = 0.05 * X + 0.5 * ((abs(X - 4) < 2) & (abs(Y - 4) < 2))
    level = furrow_level(CLOTH, X, Y, z, 1, 1)
    np.testing.assert_allclose(level.ravel(), 0.05 * CLOTH.nodes()[0], atol=0.01)


def test_the_level_follows_a_ditch_but_not_a_crop():
    soil = -0.4 * (abs(EAST - 2.5) < 0.4)
    crop = 0.5 * ((abs(EAST - 5.5) < 1) & (abs(NORTH - 4) < 2))
    off = abs(stepped_level(CELLS, soil + crop, CLOTH, len(X), 1) - soil)
    assert off.max() < 0.06
    assert off.mean() < 0.02


def test_the_usual_tilt_is_that_of_the_treads():
    tilt = usual_tilt(0.02 * U + 0.5 * (V // 3), 0.05).over(GRID.shape)
    np.testing.assert_allclose(tilt, 0.02 * (U - U.min()), atol=1e-9)


@pytest.mark.parametrize("angle", [0, 0.6, np.pi / 2])
def test_rows_show_their_direction_and_spacing(angle):
    found, spacing = row_pattern(CELLS, ridges(NORTH * np.cos(angle) - EAST * np.sin(angle)))
    assert (np.sin(found - angle), spacing) == pytest.approx((0, 0.8), abs=0.01)


def test_the_phase_follows_crooked_rows():
    across = V + 0.1 * np.sin(0.6 * U)
    off = (row_phase(GRID, ridges(across), 1 + FLAT, 0.8) - across / 0.8 + 0.5) % 1 - 0.5
    assert abs(off).mean() < 0.025


def test_a_ridge_is_open_soil_and_a_thick_row_is_not():
    ridge = 0.1 * (1 + np.cos(np.pi * np.clip((Y - 2) / 0.5, -1, 1)))
    z = NOISE + ridge + (abs(Y - 6) < 0.3) * (0.2 + 2.5 * NOISE[::-1])
    bare = open_soil(GRID, Returns.on(GRID, X, Y, z).by_node(0.5), 0 * U, 0.015, 1)[0]
    assert bare[abs(V - 2) < 0.4].mean() > 0.95
    assert not bare[abs(V - 6) < 0.25].any()


def folded(height):
    steps, levels = np.arange(25) - 0.5, np.r_[LEVELS, 9] - 0.005
    return np.histogram2d((3 * X + 0.5) % 24 - 0.5, height, [steps, levels])[0]


def test_a_ridge_under_a_crop_needs_returns_from_it():
    shape = 0.45 * abs(X / 4 - 1)
    counts = folded(np.where(Y < 0.8, shape + NOISE, shape + 0.15 + Y / 20))
    profile, _ = ridge_profile(counts, 0 * counts, 1.5, 0.015)
    np.testing.assert_allclose(profile, 0.45 * abs(np.arange(24) / 12 - 1), atol=0.04)
    opaque = folded(np.where(abs(X - 4) < 1.6, NOISE, 0.3 + 3 * NOISE))
    assert not ridge_profile(opaque, 0 * counts, 1.5, 0.015)[0].any()


def test_bare_ridges_lend_their_shape_to_opaque_rows_with_a_doubt():
    shape = 0.1 + 0.1 * np.cos(np.pi * X / 4)
    under = folded(shape + np.where(abs(X - 4) < 1.6, NOISE, 0.3 + 3 * NOISE))
    profile, doubt = ridge_profile(under, folded(shape + NOISE), 0.9, 0.015)
    np.testing.assert_allclose(profile[:7], 0.1 + 0.1 * np.cos(np.pi * np.arange(7) / 12), atol=0.015)
    assert doubt[0] > 0.03 > doubt[12]


def test_the_regression_recovers_a_level_and_a_multiple():
    offsets = np.float32(0.02 + 0.3 * ridges(V))
    level, higher = regressed(GRID.knots(1), offsets, 1 + FLAT, [np.float32(ridges(V))], [0.01, 0.01])
    np.testing.assert_allclose(level, 0.02, atol=1e-4)
    np.testing.assert_allclose(higher, 0.3 * ridges(V), atol=1e-4)


def test_the_fit_finds_the_middle_and_the_noise():
    returns = Returns.on(GRID, X, Y, 0.03 + 0.02 * np.sin(X) + NOISE)
    surface, _, layer = fit_layer(returns, *caught(returns, 0 * U, FLAT, 0.02, 1), 0.02, 1)
    assert np.sqrt(np.mean((surface - 0.03 - 0.02 * np.sin(U)) ** 2)) < 0.003
    assert layer.noise == pytest.approx(0.015, rel=0.1)


@pytest.mark.parametrize(("power", "thinning"), [(1, 1), (0.5, 1.95 / 5.55)], ids=["even", "denser upward"])
def test_a_layer_shows_how_its_foliage_thins_out(power, thinning):
    layer = Returns.on(GRID, X, Y, np.where(X < 2, NOISE, 0.15 * LOT**power)).layer(0 * U, 0.015)
    assert layer.thinning == pytest.approx(thinning, abs=0.05)


def test_soil_shows_only_where_there_is_a_layer():
    returns = Returns.on(GRID, X, Y, np.where((X < 3) & (Y % 0.01 < 0.002), NOISE, 0.6 * np.sqrt(LOT)))
    seen = shows_soil(GRID, returns.layer(0 * U, 0.015), returns.by_node(0).counts, EVERYWHERE, 1)
    assert seen[U < 3].all()
    assert not seen[U > 7].any()


def test_the_floor_finds_a_track_under_a_crop():
    returns = Returns.on(GRID, X, Y, NOISE - 0.12 * (abs(Y - 4) < 0.2) + (LOT < 0.6) * (0.3 + LOT))
    surface = follow_floor(returns, 0 * U, returns.by_node(0), EVERYWHERE, 0.02, 1, (1.2, 0))
    assert np.median(surface[abs(V - 4) < 0.15]) == pytest.approx(-0.12, abs=0.02)
    assert (surface[abs(V - 4) > 0.3] == 0).mean() > 0.99


@pytest.mark.parametrize("shift", [0, 0.04])
def test_a_strip_to_the_side_shows_on_ridges(shift):
    strips = (LOT < 0.5).astype(np.uint8)
    z = NOISE + ridges(Y - shift * (strips - 0.5))
    shifts = strip_shifts(CLOTH, X, Y, z, strips, 2, lambda x, y: ridges(y))
    np.testing.assert_allclose(shifts[1] - shifts[0], [0, shift, 0], atol=0.002 * bool(shift))


def test_a_bare_flight_gives_way_only_where_the_soil_has_moved():
    hilled = (ridges(V) - 0.1) * (U < 2) + 0.005
    own, given = (Ground(GRID, heights, 0.004 + 0 * U, EVERYWHERE, 0.02) for heights in (hilled, 0 * U))
    terrain, moved = following_moved_soil(own, given)
    np.testing.assert_allclose(terrain.heights[U < 2], hilled[U < 2], atol=0.002)
    assert not terrain.heights[U > 6].any()
    assert moved[U < 1].mean() == pytest.approx(0.07, abs=0.005)


@pytest.mark.parametrize(
    ("excess", "shadow", "shaded", "flagged"),
    [
        ([0.05, 0.1, 0, 0.7, np.nan, 1], 0.0, 1, [0, 0, 0, 1, 0, 0]),
        ([0.3, 0.3, 0.2, 0.3, np.nan, 0], 0.0, 1, [1, 1, 1, 1, 1, 0]),
        ([0.6, 0.7, 0.5, 0.6, np.nan, 0], 0.5, 1, [0, 0, 0, 0, 0, 0]),
        ([0.2, 0.2, 0.2, 0.2, np.nan, 0], 0.3, 0, [1, 1, 1, 1, 1, 0]),
    ],
    ids=["one plot", "whole trial", "shadows", "headland beyond the shadows"],
)
def test_lost_pulses_show_in_the_density(excess, shadow, shaded, flagged):
    found = missing_returns(np.array(excess), np.full(6, shadow), np.full(6, shaded), np.arange(6) < 5)
    assert found.tolist() == flagged


def soil_layer(height):
    return soil_layers(height, np.array([0, len(height)]), 0.015)


def test_true_soil_under_a_crop_shows_no_misfit_and_no_shoulder():
    threshold, misfit, shoulder = soil_layer(NOISE + (LOT < 0.6) * (0.3 + LOT))
    assert threshold == pytest.approx(3.5 * 0.015)
    assert misfit < 0.001
    assert shoulder < 10


@pytest.mark.parametrize("depth", [NOISE - 0.02, 2 * NOISE], ids=["soil beneath", "thick layer"])
def test_a_terrain_that_lies_in_a_sward_shows_a_misfit(depth):
    assert soil_layer(depth).misfit > 0.02


def test_soil_that_reads_high_makes_a_shoulder():
    lifted = LOT < 0.3
    assert soil_layer(NOISE + lifted * 0.07).shoulder > 0.4 * lifted.sum()


@pytest.mark.parametrize(("grass", "clods", "found"), [(0.1, 0, True), (0, 0, False), (0, 2, False)])
def test_grass_is_thicker_and_higher_than_the_soil_under_the_crop(grass, clods, found):
    crop = (abs(X - 4) < 2.5) & (abs(Y - 4) < 2.5)
    z = NOISE * (1 + clods * ~crop) + np.where(crop, (LOT > 0.3) * LOT, grass * LOT)
    ground = find_ground(BOX, X, Y, z, 400)
    assert abs(ground.at(X[crop], Y[crop])).mean() < 0.005
    assert (ground.look(X[~crop], Y[~crop]).seen.mean() < 0.1) == found
    assert clods or ground.noise < 0.02
