import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from uavlai.methods.canopy.pulses import pulse_shares
from uavlai.methods.canopy.sums import PERCENTILES, Canopies
from uavlai.methods.geometry.tiles import plan_tiles, within
from uavlai.methods.terrain.cell_model import median_terrain
from uavlai.methods.terrain.flight_offset import fit_offset


def canopies_of(*parts, plots=None):
    height = np.concatenate(parts) / 1000
    starts, ones = np.cumsum([0, *map(len, parts)]), np.ones(len(height))
    plots = np.zeros(len(parts), int) if plots is None else np.array(plots)
    return Canopies.joined(
        [Canopies.of(plots, starts, height, height - 0.03, 0 * ones, ones, (plots, plots), {})]
    )


HEIGHTS = st.lists(st.integers(-50, 3000), min_size=1)


@given(HEIGHTS, HEIGHTS, HEIGHTS)
def test_parts_add_up_to_numpys_percentiles(first, other, second):
    found = canopies_of(first, other, second, plots=[7, 2, 7]).percentiles()
    for row, millimetres in zip(found, (other, first + second), strict=True):
        plants = [height / 1000 for height in millimetres if height > 30]
        np.testing.assert_allclose(row, np.percentile(plants or [0], PERCENTILES), atol=1e-5)


def test_depths_follow_beer_lambert():
    # Half of the light is stopped at 0.25 m, and half of the rest at 0.05 m. The middle plot has no ground.
    part, layer, depth = canopies_of([250, 250, 50, 0], [400], [150, 0, 0], plots=[0, 1, 2]).optical_depths(
        0.1
    )
    assert (part.tolist(), layer.tolist()) == ([0, 0, 0, 2, 2], [0, 1, 2, 0, 1])
    np.testing.assert_allclose(depth, np.log([2, 1, 2, 1, 1.5]))


def shares(time, number, count, intensity, x=None, source=None):
    size = len(time)
    xyz = np.array([x or [0.0] * size, [0.0] * size, -0.5 * np.arange(size)])
    return pulse_shares(
        np.array(source or [1] * size, np.uint32),
        np.array(time, float),
        np.array(number, np.uint8),
        np.array(count, np.uint8),
        np.array(intensity, np.float32),
        xyz,
    )


def test_returns_share_their_pulse_by_intensity():
    found = shares([1, 2, 1, 2, 3], [1, 1, 2, 2, 2], [2] * 5, [30, 0, 10, 0, 7])
    assert found.tolist() == [0.75, 0.5, 0.25, 0.5, 1]


def test_sources_and_unnumbered_returns():
    found = shares([1] * 4, [0] * 4, [0] * 4, [30, 10, 10, 40], source=[1, 1, 2, 2])
    assert found.tolist() == [0.75, 0.25, 0.2, 0.8]


@pytest.mark.parametrize(
    "returns",
    [
        ([1, 1], [1, 2], [2, 2], [0, 0]),
        ([0, 0, 0, 0], [1, 2, 1, 2], [2] * 4, [5] * 4),
        ([0] * 8, [0] * 8, [0] * 8, [5] * 8),
        ([1, 1], [1, 2], [2, 2], [5, 5], [0.0, 9.0]),
    ],
    ids=["no intensity", "one time", "no time or numbers", "not on one beam"],
)
def test_unusable_pulses_are_counted(returns):
    assert shares(*returns) is None


def test_the_papers_terrain_takes_medians_and_fills_gaps():
    x, y = np.array([0.5, 0.5, 0.5, 2.5]), np.full(4, 0.5)
    terrain = median_terrain((0, 0, 3, 2), x, y, np.array([1.0, 2.0, 9.0, 4.0]), 1.0, 100)
    assert terrain.heights.tolist() == [[2, 2], [3, 3], [4, 4]]


def test_a_warped_offset_is_followed_around_a_canopy():
    random = np.random.default_rng(0)
    x, y = random.uniform(0, [60, 20], (8000, 2)).T.copy()
    warp = 0.3 * np.sin(x / 40)
    canopy = 0.4 * ((abs(y - 10) < 7) & (x > 3) & (x < 57))
    offset = fit_offset(x, y, warp + canopy + random.normal(0, 0.01, len(x)))
    assert abs(offset.at(x, y) - warp).max() < 0.025
    assert fit_offset(x[:5], y[:5], warp[:5]) is None


def test_soil_in_two_places_has_two_offsets():
    x, y = np.random.default_rng(0).uniform(0, 10, (2, 400))
    x[200:] += 3000
    offsets = np.repeat([0.0, 0.3], 200)
    np.testing.assert_allclose(fit_offset(x, y, offsets, all_soil=True).at(x, y), offsets, atol=0.005)


@given(st.lists(st.tuples(st.floats(0, 3000), st.floats(0, 90), st.floats(0.1, 70)), min_size=1, max_size=4))
def test_small_tiles_hold_every_spot_of_every_plot_once(discs):
    outlines = np.array([shapely.Point(x, y).buffer(radius, quad_segs=2) for x, y, radius in discs])
    tiles = plan_tiles(outlines, lambda box: 200 * shapely.box(*box).area, 2)
    assert max(shapely.box(*tile.window).area for tile in tiles) * 200 < 1_000_000
    for plot, outline in enumerate(outlines):
        x, y = shapely.get_coordinates(outline.buffer(-0.01)).T
        assert (sum(within(tile.box, x, y) for tile in tiles if plot in tile.plots) == 1).all()
