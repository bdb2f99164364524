import numpy as np
import pytest
from bands_files import planted_spectra
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from uavlai import InputError
from uavlai.models.bands.cameras import band_responses, camera_bands
from uavlai.models.bands.kennard_stone import kennard_stone
from uavlai.models.bands.outliers import screen_outliers
from uavlai.models.data.procedure import Procedure


def test_kennard_stone_on_a_line():
    train, validation = kennard_stone(np.array([[3.0], [0], [9], [10], [6], [1]]))
    assert (list(train), list(validation)) == ([1, 3, 4, 0], [2, 5])


@given(rows=st.integers(4, 600), seed=st.integers(0, 10**6))
def test_kennard_stone_agrees_with_the_full_distance_matrix(rows, seed):
    X = np.random.default_rng(seed).random((rows, 5))
    distance = cdist(X, X)
    chosen = list(np.unravel_index(distance.argmax(), distance.shape))
    while len(chosen) < round(rows * 2 / 3):
        chosen.append(distance[chosen].min(axis=0).argmax())
    train, validation = kennard_stone(X)
    assert list(train) == chosen
    assert sorted([*train, *validation]) == list(range(rows))


@given(sizes=st.lists(st.integers(1, 30), min_size=2, max_size=20), same=st.booleans())
def test_kennard_stone_keeps_groups_whole_and_leaves_one(sizes, same):
    groups = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = np.random.default_rng(1).random((len(groups), 3)) * (not same)
    train, validation = kennard_stone(X, groups)
    assert len(train) + len(validation) == len(groups)
    assert len(train) and len(validation)
    assert not set(groups[train]) & set(groups[validation])


def test_the_screen_takes_an_extreme_trait_then_a_misfit():
    _, X, y = planted_spectra(200, step_nm=10, noise=0.02)
    middling = np.abs(y - np.median(y)).argmin()
    y[5], y[middling] = 100, y[middling] + 1.2
    screened = screen_outliers(X, y, np.arange(200), Procedure.of("published", 0))
    assert 5 in screened.by_trait and middling in screened.by_residual
    assert len(screened.kept) >= 190
    assert sorted(np.concatenate(screened)) == list(range(200))


def test_the_screen_keeps_a_trait_whose_quartiles_meet():
    _, X, y = planted_spectra(100)
    assert not len(
        screen_outliers(X, np.minimum(y, np.quantile(y, 0.2)), np.arange(100), Procedure()).by_trait
    )


@given(seed=st.integers(0, 10**6))
def test_a_camera_band_reads_a_straight_spectrum_at_its_centre(seed):
    nm = 390 + np.cumsum(np.random.default_rng(seed).uniform(2, 15, 300))
    camera = camera_bands("MicaSense-Dual")
    np.testing.assert_allclose(band_responses(nm, camera) @ nm, [centre for centre, _ in camera])


def test_a_camera_band_averages_over_its_width():
    nm = np.arange(500.0, 601)
    peak = np.maximum(0, 10 - np.abs(nm - 550))
    np.testing.assert_allclose(band_responses(nm, camera_bands("550:20, 550:50")) @ peak, [5, 2])


def test_camera_bands_outside_the_spectrum_or_in_a_gap_are_unknown():
    nm = np.r_[500:600:5, 700:801:5].astype(float)
    responses = band_responses(nm, [(475, 32), (650, 16), (795, 20), (805, 20)])
    assert list(np.isfinite(responses).all(axis=1)) == [False, False, True, False]


@pytest.mark.parametrize("text", ["", "sony", "560", "560:0", "560:nan", "0.56:0.02", "560:20:3", [560, 20]])
def test_a_bad_camera_is_refused_with_an_example(text):
    with pytest.raises(InputError, match="560:27"):
        camera_bands(text)
