"""Smeared alleys, weeds, knolls and lodged crops, each of which can pass for soil."""

import height_files as trial
import numpy as np
import pytest
from height_files import PIXEL, PLOTS, X, Y
from lidar_files import EAST, NORTH, write_las
from scipy import ndimage

import uavlai
from uavlai.methods.canopy.soil_layer import soil_layers
from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.crests import seedling_humps
from uavlai.methods.terrain.knolls import hidden_relief
from uavlai.methods.terrain.overgrowth import path_lifts, regularity, rough_ground
from uavlai.methods.terrain.swards import low_steps, sward_by_roughness, sward_heights

SOWN = trial.sown(X, Y)
GRID = Grid.over((0, 0, 17, 17), 0.14, 0.07)
U, V = (axis.reshape(GRID.shape) for axis in GRID.nodes())
IN_PLOTS, TRIAL = trial.sown(V, U), (abs(U - 8.5) < 5.5) & (abs(V - 8.5) < 5.5)


def tufts(metres, seed=0):
    values = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=X.shape), metres / PIXEL)
    return values / values.std()


def near_trial(metres):
    return np.maximum(abs(X - 8.5), abs(Y - 8.5)) < 5.5 + metres


CROP = SOWN * (0.5 + 0.02 * tufts(0.1))


def measured(tmp_path, cover, soil=0.0, plots=PLOTS, **files):
    """Each plot's error in H95, and whether it is flagged."""
    table = uavlai.extract(plots, dsm=trial.write_surface(tmp_path / "dsm.tif", soil + cover), **files).table
    boxes = plots.bounds.to_numpy() - [EAST, NORTH] * 2
    true = [np.quantile(cover[(w < X) & (e > X) & (s < Y) & (n > Y)], 0.95) for w, s, e, n in boxes]
    return (table.dsm_h95 - true).to_numpy(), table.qc_flags.str.contains("dsm_").to_numpy()


@pytest.mark.parametrize("fill", [0.04, 0.07, 0.14])
@pytest.mark.parametrize("edge_to_edge", [False, True])
def test_filled_alleys_are_not_soil(tmp_path, fill, edge_to_edge):
    cover = ndimage.gaussian_filter(np.maximum(CROP, fill * near_trial(0)), 1)
    plots = PLOTS.assign(geometry=PLOTS.buffer(0.5 * edge_to_edge, join_style="mitre"))
    off, flagged = measured(tmp_path, cover, plots=plots)
    assert abs(off).max() < 0.02
    assert not flagged.any()


def test_a_mosaic_does_not_make_a_smear_soil(tmp_path):
    mosaic = trial.write_mosaic(tmp_path / "rgb.tif", SOWN)
    off, _ = measured(tmp_path, ndimage.gaussian_filter(2 * CROP, 0.35 / PIXEL), rgb=mosaic)
    assert abs(off).max() < 0.03


@pytest.mark.parametrize("beyond", [0, 1.2])
def test_weeds_in_and_around_the_trial_are_not_soil(tmp_path, beyond):
    weeds = near_trial(beyond) * 0.1 * (1 + 0.15 * tufts(0.1, 1))
    off, _ = measured(tmp_path, np.where(SOWN, 1.6 * CROP, weeds))
    assert abs(off).max() < 0.04


def test_a_knoll_under_a_closed_crop_flags_only_its_plot(tmp_path):
    off, flagged = measured(tmp_path, CROP, 0.2 * np.exp(-((X - 8.5) ** 2 + (Y - 5.5) ** 2) / 1.6))
    assert (abs(off) > 0.025).tolist() == flagged.tolist() == [False, True, False, False, False, False]


def test_plants_that_differ_by_chance_are_no_knoll():
    rise = IN_PLOTS * np.random.default_rng(0).normal(0.6, 0.08, GRID.shape)
    assert not hidden_relief(GRID, rise, IN_PLOTS).any()


def test_tufts_are_rough_but_ridges_and_steps_are_not():
    random, weedy = np.random.default_rng(0), abs(U - 4) < 1.5
    tops = 0.1 * np.cos(8 * V) + 0.3 * (U > 10) + random.normal(0, 0.002 + 0.02 * weedy)
    rough = rough_ground(GRID, tops, np.ones(GRID.shape, bool))
    assert rough[weedy].mean() > 0.95
    assert not rough[(abs(U - 10) < 3) & (abs(V - 8.5) < 7)].any()


def test_a_step_at_the_rim_is_a_lift_but_a_knoll_is_not():
    alley = (abs(U - 8.5) < 0.4) & (abs(V - 8.5) < 5.3)
    lifts = path_lifts(GRID, np.where(IN_PLOTS, 0.5, 0.05 * TRIAL), ~TRIAL, IN_PLOTS)
    np.testing.assert_allclose(lifts.alleys[alley], 0.05, atol=1e-4)
    assert not lifts.fringe.any()
    knoll = 0.2 * np.exp(-((U - 8.5) ** 2 + (V - 4) ** 2) / 4)
    assert not np.any(path_lifts(GRID, knoll + 0.5 * IN_PLOTS, ~TRIAL, IN_PLOTS))


def test_ridges_repeat_and_weeds_do_not():
    ridges, level = 0.1 * np.cos(8 * V[0]), np.zeros(GRID.shape[1])
    assert regularity(GRID, ridges, level) > 0.9
    assert regularity(GRID, np.random.default_rng(0).normal(0, 0.1, len(level)), ridges) < 0.35


@pytest.mark.parametrize("lodged", [False, True])
def test_a_laser_tells_a_lodged_mat_from_a_bare_bed(tmp_path, lodged):
    random = np.random.default_rng(1)
    points = trial.laser_points(cover=0, density=250)
    x, y = points.x - EAST, points.y - NORTH
    raised = np.any(
        [trial.sown(x + east, y + north) for east in (-0.2, 0.2) for north in (-0.2, 0.2)], axis=0
    )
    depth = lodged * random.exponential(0.017, len(points))
    cloud = write_las(tmp_path / "cloud.las", points.assign(z=points.z + raised * (0.09 - depth).clip(0)))
    table = uavlai.extract(PLOTS, las=cloud).table
    assert table.qc_flags.str.contains("lidar_terrain_unsure").tolist() == [lodged] * 6
    np.testing.assert_allclose(table.lidar_h95, 0.11 * lodged, atol=0.02)


def test_leaves_beneath_the_least_threshold_are_unclear():
    random = np.random.default_rng(0)
    crops = [np.r_[np.zeros(1000), random.uniform(bottom, 0.15, 3000)] for bottom in (0, 0.08)]
    heights = np.concatenate(crops) + random.normal(0, 0.008, 8000)
    low, clear = soil_layers(heights, np.array([0, 4000, 8000]), 0.008).shoulder / 4000
    assert low > 0.05 > clear


@pytest.mark.parametrize("tufted", [0.05, 0.15])
@pytest.mark.parametrize(("side", "plots"), [(X < 6.5, [0, 3]), (Y < 8.5, [0, 1, 2])], ids=["west", "south"])
def test_a_sward_on_one_side_is_no_terrace(tmp_path, side, plots, tufted):
    off, flagged = measured(tmp_path, np.where(SOWN, CROP, side * 0.12 * (1 + tufted * tufts(0.1, 1))))
    assert abs(off).max() < 0.02
    assert np.flatnonzero(flagged).tolist() == plots


@pytest.mark.parametrize(("step", "roughness", "sward"), [(0.1, 0.01, 0.1), (0.1, 0, 0), (0, 0.01, 0)])
def test_a_sward_is_both_rougher_and_higher(step, roughness, sward):
    soil = np.random.default_rng(0).normal((V < 6) * step, 0.003 + (V < 6) * roughness)
    found = np.broadcast_to(sward_heights(GRID, np.where(IN_PLOTS, np.nan, soil)), GRID.shape)
    np.testing.assert_allclose(found[V < 5], sward, atol=0.01)
    np.testing.assert_allclose(found[V > 7], 0, atol=0.01)


@pytest.mark.parametrize(
    ("land", "step"),
    [(0.08 * (V < 6.5), 0.08), (0.4 * (V < 6.5), 0), (0.08 * (V < 1.5), 0), (0.05 * np.sin(V / 2), 0)],
    ids=["mown grass", "terrace", "beyond the trial", "swell"],
)
def test_a_low_step_may_be_a_smooth_sward(land, step):
    found = low_steps(GRID, land, ~IN_PLOTS, IN_PLOTS)
    np.testing.assert_allclose(found[IN_PLOTS], step * (V < 6.5)[IN_PLOTS], atol=1e-6)


@pytest.mark.parametrize(("clods", "patches", "doubted"), [(0.015, 0, False), (0.003, 0.02, True)])
def test_patchy_ground_may_be_a_sward_and_clods_are_not(clods, patches, doubted):
    random = np.random.default_rng(0)
    patchy = ndimage.gaussian_filter(random.normal(size=GRID.shape), (2, 4))
    tracks = 0.1 * (U % 3 < 0.4)
    soil = random.normal(patches * patchy / patchy.std() - tracks, clods)
    assert (sward_by_roughness(GRID, soil) > 0.05) == doubted


@pytest.mark.parametrize(("patchy", "flagged"), [(0.002, False), (0.012, True)])
def test_mown_grass_over_all_soil_shows_by_its_patches(tmp_path, patchy, flagged):
    _, found = measured(tmp_path, np.where(SOWN, CROP, 0.07 + patchy * tufts(0.3, 1)))
    assert found.tolist() == [flagged] * 6


@pytest.mark.parametrize("closed", [False, True])
def test_beds_that_end_with_the_plots_are_found_or_doubted(tmp_path, closed):
    outside = ndimage.distance_transform_edt(~SOWN) * PIXEL
    cover = CROP if closed else trial.rows(X, Y) * (Y % 0.6 < 0.35)
    off, flagged = measured(tmp_path, cover, 0.15 * (1.3 - outside / 0.2).clip(0, 1))
    assert flagged.all() if closed else abs(off).max() < 0.02 and not flagged.any()


@pytest.mark.parametrize("growth", [-0.4, 0, 0.3])
def test_ridges_that_settled_or_grew_since_the_bare_flight_are_scaled(tmp_path, growth):
    ridges, bare = 0.07 * np.cos(2 * np.pi * (X - 3.375) / 0.8), tmp_path / "dtm.tif"
    off, flagged = measured(
        tmp_path, trial.rows(X, Y, 0.3), (1 + growth) * ridges, dtm=trial.write_surface(bare, ridges, seed=1)
    )
    assert abs(off).max() < 0.008
    assert not flagged.any()


def test_a_dome_between_two_flights_is_carried_across_the_trial(tmp_path):
    dome, bare = -0.003 * ((X - 8.5) ** 2 + (Y - 8.5) ** 2), tmp_path / "dtm.tif"
    cover = near_trial(0) * (0.6 + 0.02 * tufts(0.1))
    off, _ = measured(tmp_path, cover, dome, dtm=trial.write_surface(bare, 0 * X, seed=1))
    assert abs(off).max() < 0.015


def test_a_sward_nearby_does_not_raise_a_plots_threshold():
    random = np.random.default_rng(0)
    heights = np.r_[np.zeros(3000), random.uniform(0, 0.5, 6000)] + random.normal(0, 0.02, 9000)
    own, beside = (soil_layers(heights, np.array([0, 9000]), noise).threshold for noise in (0.02, 0.04))
    np.testing.assert_allclose(beside, own, atol=0.004)


def test_seedlings_are_taken_off_the_crests_that_passed_for_soil():
    shape = 0.5 - 0.5 * np.cos(2 * np.pi * V / 0.7)
    hump = 0.03 * shape * (abs(U - 5.5) < 1.5)
    rise, heights = 0.07 * shape * (abs(U - 11.5) < 1.5), 0.12 * shape + hump
    lift, error = seedling_humps(GRID, heights, rise, rise == 0, IN_PLOTS, 0.001)
    assert abs(lift - hump)[IN_PLOTS].max() < 0.01
    np.testing.assert_allclose(error[IN_PLOTS], hump[IN_PLOTS], atol=0.002)
    # Bare ridges, a grown crop, and crests that were bridged are left as they are.
    for crop, seen in ((0 * rise, rise == 0), (8 * rise, rise == 0), (rise, ~IN_PLOTS)):
        assert seedling_humps(GRID, heights, crop, seen, IN_PLOTS, 0.001) is None


def test_a_few_raised_pixels_are_plants_only_if_the_mosaic_shows_a_crop(tmp_path):
    tips = SOWN & (X % 1 < 0.06) & (Y % 1 < 0.06)
    dsm = trial.write_surface(tmp_path / "dsm.tif", 0.07 * tips)
    rgb = trial.write_mosaic(tmp_path / "rgb.tif", SOWN & (X % 1 < 0.2))
    assert not uavlai.extract(PLOTS, dsm=dsm).table.dsm_h95.any()
    np.testing.assert_allclose(uavlai.extract(PLOTS, dsm=dsm, rgb=rgb).table.dsm_h95, 0.07, atol=0.01)


def test_real_seedlings_on_ridges_seldom_differ_from_a_bare_flight_without_a_flag(real_data):
    plots, folder = real_data / "imagery/potato/Data_Total.shp", real_data / "imagery/potato/DSM"
    alone, over = (
        uavlai.extract(plots, dsm=folder / "2_40_dsm.tif", dtm=dtm).table
        for dtm in (None, folder / "1_30_dsm.tif")
    )
    differs = (abs(alone.dsm_h95 - over.dsm_h95) > 0.02) | (abs(alone.dsm_cover - over.dsm_cover) > 0.05)
    assert (differs & ~alone.qc_flags.str.contains("unsure|low_plants")).sum() == 0
    assert (~differs).sum() >= 85
    assert set(uavlai.extract(plots, dsm=folder / "1_30_dsm.tif").table.qc_flags) == {"dsm_no_plants"}


def test_a_young_plot_among_seedlings_is_sound_over_a_bare_flight(tmp_path):
    crop = trial.rows(X, Y, 1.0) * np.where((X > 10.3) & (Y > 8.5), 0.15, 0.08)
    dsm, dtm = (trial.write_surface(tmp_path / f"{n}.tif", z) for n, z in enumerate((crop, 0 * X)))
    low = uavlai.extract(PLOTS, dsm=dsm, dtm=dtm).table.qc_flags.str.contains("low_plants")
    assert low.tolist() == [True] * 5 + [False]


def test_leaves_that_thin_out_toward_the_soil_are_less_in_doubt():
    random = np.random.default_rng(0)
    # Both crops have 1,000 returns to a deviation of the noise, at 2.6 deviations above the soil.
    even, rising = random.uniform(0, 0.3, 10_000), 0.3 * np.sqrt(random.random(19_000))
    heights = np.r_[np.zeros(4000), even, np.zeros(4000), rising] + random.normal(0, 0.03, 37_000)
    doubts = soil_layers(heights, np.array([0, 14_000, 37_000]), 0.03).shoulder
    np.testing.assert_allclose(doubts, [600, 600 * (2.6 / 4.6) ** 0.5], rtol=0.08)
