import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from rgb_files import (
    BLUE_LEAF,
    LEAF,
    LOAM,
    SAND,
    STRAW,
    YELLOW_LEAF,
    blobs,
    mask_of,
    picture,
    rule_of,
    shares_of,
    whole,
)
from scipy import ndimage
from skimage.filters import threshold_otsu

from uavlai.methods.geometry.pixels import Marks
from uavlai.methods.vegetation.colour import colour_means, colour_sums
from uavlai.methods.vegetation.colour_scene import survey
from uavlai.methods.vegetation.doubt import expected_errors
from uavlai.methods.vegetation.greenness import LEVELS, histogram
from uavlai.methods.vegetation.leaf_share import leaf_shares
from uavlai.methods.vegetation.patch import REACH, Patch
from uavlai.methods.vegetation.pixel_network import (
    GREENEST,
    LAYERS,
    feature_shares,
    pixel_features,
    pixel_shares,
)
from uavlai.methods.vegetation.threshold import balanced_threshold, is_patchy, otsu_threshold

SHARES = [0, 0.01, 0.3, 0.9, 1]
histograms = st.lists(st.integers(0, 1000), min_size=2, max_size=60).map(np.array)


def wrong(image, plants):
    return (mask_of(image) != plants).mean()


@given(histograms.filter(np.any))
def test_balancing_equals_weighing_both_sides_afresh(counts):
    first, last = np.flatnonzero(counts)[[0, -1]]
    while first < last:
        middle = (first + last) // 2
        if counts[middle + 1 : last + 1].sum() > counts[first : middle + 1].sum():
            last -= 1
        else:
            first += 1
    assert balanced_threshold(counts) == first


@given(st.integers(0, 1000))
def test_otsu_equals_scikit_image(seed):
    counts = np.random.default_rng(seed).integers(1, 1000, 50)
    assert otsu_threshold(counts) == threshold_otsu(hist=(counts, np.arange(50)))


@pytest.mark.parametrize("count", [400, 4000, 40_000])
def test_noise_is_not_patchy_but_neighbours_that_go_together_are(count):
    for seed in range(20):
        noise, leaf = np.random.default_rng(seed).normal(0.8, 0.05, count), np.ones(count, bool)
        assert not is_patchy(noise, leaf)
        assert is_patchy(ndimage.gaussian_filter(noise, 1.5), leaf)


def test_otsu_splits_an_empty_gap_in_the_middle():
    assert otsu_threshold(np.array([9, 0, 0, 0, 0, 0, 4])) == 3


@pytest.mark.parametrize("share", SHARES)
@pytest.mark.parametrize("soil", [LOAM, SAND, STRAW, (60, 58, 57)])
@pytest.mark.parametrize("leaf", [LEAF, YELLOW_LEAF, BLUE_LEAF])
def test_from_bare_soil_to_closed_canopy(share, soil, leaf):
    plants = blobs(share)
    assert wrong(picture(plants, soil, leaf), plants) < 0.01


@pytest.mark.parametrize("share", SHARES)
@pytest.mark.parametrize("soil", [LOAM, SAND])
@pytest.mark.parametrize(
    "light", [(1, 1.12, 1), (1.12, 1, 0.88), (0.88, 1, 1.12), (1.08, 1, 1.08), 0.35, 1.15]
)
def test_colour_casts_and_exposure(share, soil, light):
    plants = blobs(share)
    assert wrong(picture(plants, soil, light=np.array(light), noise=2), plants) < 0.01


@pytest.mark.parametrize("share", SHARES)
@pytest.mark.parametrize("shaded", [0.1, 0.6])
def test_shadow_changes_neither_leaf_nor_soil(share, shaded):
    plants = blobs(share)
    light = np.where(blobs(shaded, size=10, seed=1), 0.35, 1)[..., None]
    assert wrong(picture(plants, SAND, light=light, noise=2), plants) < 0.015


@pytest.mark.parametrize("soil", [LOAM, SAND, (128, 128, 128)])
@pytest.mark.parametrize("pale", [(170, 165, 60), (190, 180, 70), (110, 125, 90)])
def test_a_yellowing_or_dull_plot_among_green_ones_keeps_its_plants(soil, pale):
    plants, last = blobs(0.5, (120, 400), size=8), np.arange(400) >= 320
    image = picture(plants, soil, np.where(last[:, None], pale, LEAF))
    assert (mask_of(image) != plants)[:, last].mean() < 0.02


@pytest.mark.parametrize("seed", range(3))
def test_the_rim_of_a_closed_yellowing_canopy_is_not_its_soil(seed):
    leaves = np.where(np.arange(160)[:, None] >= 120, (190, 180, 70), LEAF)
    assert mask_of(picture(blobs(1), leaf=leaves, noise=4, seed=seed)).mean() > 0.99


def test_yellow_straw_in_a_dark_flight_is_not_a_pale_plant():
    plants = blobs(0.4, size=8)
    ground = np.where(blobs(0.15, size=8, seed=1)[..., None], (210, 196, 120), (60, 50, 40))
    assert wrong(picture(plants, ground), plants) < 0.01


@pytest.mark.parametrize("share", [0, 0.2])
def test_straw_on_dark_soil_is_not_plant(share):
    plants = blobs(share)
    ground = np.where(blobs(0.3, size=2, seed=1)[..., None], STRAW, (90, 75, 60))
    assert wrong(picture(plants, ground), plants) < 0.01


@pytest.mark.parametrize("share", [0.05, 0.5, 0.95])
def test_single_pixels_survive_the_smoothing(share):
    plants = blobs(share, size=0)
    assert wrong(picture(plants, SAND), plants) < 0.02


def test_noisy_bare_soil_stays_bare():
    assert mask_of(picture(blobs(0), (120, 117, 112), noise=8)).mean() < 0.01


@pytest.mark.parametrize("other", [(95, 50, 90), (120, 60, 55)], ids=["purple", "red"])
def test_a_crop_of_another_colour_is_not_taken_for_the_soil(other):
    kinds = np.tile(np.repeat([0, 1, 0, 2], 20), (120, 2))
    assert wrong(picture(kinds == 2, np.where(kinds[..., None] == 1, other, LOAM)), kinds == 2) < 0.01


def test_the_histogram_counts_greenness():
    counts = histogram(picture(blobs(0.5), noise=0).reshape(-1, 3))
    assert LEVELS[counts > 0].tolist() == [-12.5, 53.75]
    assert counts[counts > 0].tolist() == [9600, 9600]


@given(st.tuples(*[st.floats(0.85, 1.15)] * 3), st.sampled_from([0, 0.3, 0.9]))
def test_the_soil_is_found_under_any_cast(gains, share):
    soil = survey([whole(picture(blobs(share, (60, 80))) * gains)]).soil
    assert soil == pytest.approx(np.multiply(LOAM, gains), rel=0.02)


@pytest.mark.parametrize("factor", [2, 4])
@pytest.mark.parametrize("share", [0.1, 0.5])
def test_cover_outlasts_averaging(share, factor):
    image = picture(blobs(share, (320, 320), size=3)).reshape(-1, factor, 320 // factor, factor, 3)
    assert shares_of(image.mean(axis=(1, 3))).mean() == pytest.approx(share, abs=0.04)


def test_features_equal_scipy_filters():
    image, soil = np.random.default_rng(0).uniform(20, 200, (70, 150, 3)), (120, 100, 80)
    found = pixel_features(whole(image), soil).reshape(-1, 70, 150)
    red, green, blue = np.moveaxis(image / soil, -1, 0)
    own = np.array([green - 0.75 * red - 0.25 * blue, (red - blue) / 2, (red + green + blue) / 3])
    expected = []
    for taps in ([1], [1, 2, 1], [1, 2, 2, 2, 2, 2, 2, 2, 1]):
        green, warm, light = ndimage.convolve(own, np.outer(taps, taps)[None] / sum(taps) ** 2)
        expected += [green / (light + 0.2), warm / (light + 0.2), (light - 1) / (light + 1)]
    every_second = np.outer(*[[1, 0, 1, 0, 1, 0, 1]] * 2)
    expected += [ndimage.maximum_filter(expected[3], footprint=every_second)]
    inner = np.s_[:, REACH:-REACH, REACH:-REACH]
    np.testing.assert_allclose(found[inner], np.array(expected)[inner], atol=1e-5)


@given(st.integers(0, 1000), st.integers(1, 60), st.integers(1, 140))
def test_the_network_equals_products_of_matrices(seed, rows, columns):
    random = np.random.default_rng(seed)
    patch, layers = (
        whole(random.uniform(20, 200, (rows, columns, 3))),
        [random.normal(0, 0.4, s) for s in LAYERS],
    )
    expected = features = pixel_features(patch, LOAM)
    for layer in layers:
        expected = np.maximum(layer[:, :-1] @ expected + layer[:, -1:], 0)
    weights = np.concatenate(layers, axis=None)
    for found in (pixel_shares(patch, LOAM, weights).ravel(), feature_shares(features, weights)):
        np.testing.assert_allclose(found, np.minimum(expected[0], 1), atol=1e-5)


@given(st.integers(0, 1000), st.floats(0, 0.6))
def test_skipping_bare_ground_changes_no_other_pixel(seed, bare):
    random = np.random.default_rng(seed)
    patch = whole(picture(blobs(0.2, (60, 150), seed=seed), noise=8))
    weights = random.uniform(-0.2, 0.4, np.prod(LAYERS, axis=1).sum())
    green = (pixel_features(patch, LOAM)[GREENEST] > np.float32(bare)).reshape(60, 150)
    expected = pixel_shares(patch, LOAM, weights) * green
    np.testing.assert_allclose(pixel_shares(patch, LOAM, weights, bare), expected, atol=1e-5)


def test_each_doubt_counts_by_its_share_of_the_plot():
    # Bare, closed, and with half a leaf in every pixel.
    errors = expected_errors(np.array([0.01, 0.2, 0.03]), np.array([0, 1, 0.5]), np.array([0, 0, 0.25]))
    np.testing.assert_allclose(errors, [[0.01, 0, 0], [0, 0, 0.03], [0.0025, 0.1, 0.0075]])


FIELD = picture(blobs(0.4, (300, 300), size=1.5), leaf=(110, 125, 90), noise=6)


@pytest.fixture(scope="module")
def judged():
    return rule_of(FIELD), shares_of(FIELD)


@given(st.integers(0, 250), st.integers(0, 250), st.integers(1, 40))
def test_a_window_with_a_margin_gets_the_shares_of_the_whole(judged, top, left, side):
    window = np.s_[top : top + side + 2 * REACH, left : left + side + 2 * REACH]
    (rule, shares), inner = judged, np.s_[REACH:-REACH, REACH:-REACH]
    np.testing.assert_allclose(
        leaf_shares(whole(FIELD[window]), rule)[inner], shares[window][inner], atol=1e-4
    )


def test_what_lies_under_missing_pixels_does_not_matter(judged):
    valid = blobs(0.7, (300, 300), seed=2)
    images = np.float32([FIELD, np.where(valid[..., None], FIELD, (0, 255, 0))])
    first, second = (leaf_shares(Patch(image, valid, valid), judged[0]) for image in images)
    assert (first == second).all()
    assert not first[~valid].any()


def means_of(image, counted):
    return colour_means(colour_sums(image, Marks.single(counted), counted, ~counted).plants[0])


def test_indices_are_means_of_the_pixels_that_have_them():
    # Black has no ratio at all, pure blue no NGRDI, and the fourth pixel's VARI would be 60.
    pixels = np.uint8([[[50, 100, 50], [0, 0, 0], [0, 0, 80], [20, 80, 99], [9, 9, 9]]])
    found = means_of(pixels, np.array([[True] * 4 + [False]]))
    assert found["g"] == 45
    assert found["g_norm"] == pytest.approx((0.5 + 0 + 80 / 199) / 3)
    assert found["exg"] == pytest.approx((0.5 - 1 + 41 / 199) / 3)
    assert found["gli"] == pytest.approx((1 / 3 - 1 + 41 / 279) / 3)
    assert found["ngrdi"] == pytest.approx((1 / 3 + 0.6) / 2)
    assert found["vari"] == 0.5


@given(arrays(np.uint8, (5, 9, 3)))
def test_indices_stay_in_their_ranges(image):
    found = means_of(image, np.ones((5, 9), bool))
    for name, limit in {"gli": 1, "ngrdi": 1, "exg": 2, "vari": 10}.items():
        assert not abs(found[name]) > limit + 1e-12
    if image.any():
        assert found["r_norm"] + found["g_norm"] + found["b_norm"] == pytest.approx(1)


@pytest.mark.parametrize("share", [0.4, 0.6, 0.8])
def test_shaded_gaps_of_one_pixel_stay_open(share):
    plants = np.random.default_rng(0).random((200, 200)) < share
    assert wrong(picture(plants, (70, 63, 50), LEAF), plants) < 0.01
