"""The numerical parts, against answers on paper and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models_files import trial_table
from scipy.signal import savgol_filter
from sklearn import ensemble, metrics
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.svm import SVR
from sklearn.utils.estimator_checks import check_estimator

import uavlai
from uavlai.models.data.folds import independent_errors, make_folds
from uavlai.models.data.gaps import GapFiller
from uavlai.models.data.layout import Layout
from uavlai.models.data.limits import UNBOUNDED, physical_range
from uavlai.models.estimators import gaussian_process as process
from uavlai.models.estimators.auto import fit_index_curve
from uavlai.models.estimators.base import TrainingSet
from uavlai.models.estimators.named import SupportVectors
from uavlai.models.estimators.transforms import Transform, Transforms, _local_lines
from uavlai.models.solvers.trees import boost_trees, grow_forest
from uavlai.models.validation.intervals import Interval
from uavlai.models.validation.scores import scores


def curved(rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.uniform(size=(rows, 5))
    return X, 5 * np.sin(3 * X[:, 0]) + 4 * X[:, 1] * X[:, 2] + random.normal(0, 0.2, rows)


def training_of(X, y, groups=None):
    return TrainingSet(X, y, groups, Layout.of(f"x{column}" for column in range(X.shape[1])))


def test_scores_match_scikit_learn():
    observed, predicted = np.array([1.0, 2, 3, 6]), np.array([2.0, 2, 2, 8])
    found = scores(observed, predicted)
    assert found["r2"] == pytest.approx(metrics.r2_score(observed, predicted))
    assert (found["rmse"], found["nrmse"]) == pytest.approx((1.5**0.5, 1.5**0.5 / 3))
    assert (found["mae"], found["bias"], found["n"]) == (1, 0.5, 4)


@given(st.lists(st.integers(0, 30), min_size=2, max_size=120), st.integers(0, 9))
def test_folds_hold_out_every_row_once_and_never_split_a_group(groups, seed):
    groups = np.array(groups)
    folds = make_folds(len(groups), groups, seed=seed)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(groups)))
    for train, test in folds:
        assert len(train) and len(test) and len(train) + len(test) == len(groups)
        assert len(set(groups)) == 1 or not set(groups[train]) & set(groups[test])


@given(st.integers(0, 1000), st.integers(1, 3))
def test_boosting_equals_scikit_learn_while_every_value_has_its_own_bin(seed, depth):
    X, y = curved(60, seed)
    ours = boost_trees(X, y, trees=8, learning_rate=0.3, depth=depth, min_leaf=5)
    theirs = ensemble.GradientBoostingRegressor(
        n_estimators=8, learning_rate=0.3, max_depth=depth, min_samples_leaf=5
    )
    assert ours.predict(X) == pytest.approx(theirs.fit(X, y).predict(X))


@pytest.mark.parametrize("peer", [ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor])
def test_forests_are_as_accurate_as_scikit_learn(peer):
    (X, y), (new, truth) = curved(300), curved(500, seed=1)
    ours = grow_forest(X, y, trees=100, feature_share=0.6, random_cuts=peer is ensemble.ExtraTreesRegressor)
    theirs = peer(100, max_features=0.6, random_state=0).fit(X, y)
    assert scores(truth, ours.predict(new))["rmse"] < 1.08 * scores(truth, theirs.predict(new))["rmse"]
    assert ours.importance == pytest.approx(theirs.feature_importances_, abs=0.04)


def test_closed_form_errors_equal_refitting_a_gaussian_process():
    X, y = curved(40)
    folds, length = make_folds(40, np.arange(40) // 4), 1.8
    ours = process._held_out(process._covariance(X, X, length), y, folds)
    kernel = length**2 * kernels.Matern(length * 3**0.5, nu=1.5) + 0.3 * kernels.DotProduct(1e-9) + 10
    for level in (2, 8, 14):
        for train, test in folds:
            peer = GaussianProcessRegressor(kernel, alpha=process._NOISES[level], optimizer=None)
            expected = peer.fit(X[train], y[train] - y.mean()).predict(X[test]) + y.mean()
            assert ours[level, test] == pytest.approx(expected, abs=1e-6)


def test_landmarks_lose_little_against_the_whole_process(monkeypatch):
    (X, y), (new, truth) = curved(400), curved(300, seed=1)
    monkeypatch.setattr("uavlai.models.estimators.base.MOST_TUNING_ROWS", 100)
    errors = []
    for most in (400, 150):
        monkeypatch.setattr(process, "MOST_LANDMARKS", most)
        training = training_of(X, y)
        member, _ = process.fit_gaussian_process(
            "", Transforms.fit(X, training.layout).sensors, training, curved=True
        )
        assert len(member.function.landmarks) == most
        errors.append(scores(truth, member.predict(new))["rmse"])
    assert errors[0] < 0.3 and errors[1] < 1.15 * errors[0]


def test_stored_svr_predicts_as_scikit_learn():
    X, y = curved(80)
    (member,) = SupportVectors().fit(X, y).function_.members
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    peer = SVR(C=member.tuned["C"], gamma=member.tuned["gamma"] / 5).fit(Z, (y - y.mean()) / y.std())
    assert member.predict(X) == pytest.approx(peer.predict(Z) * y.std() + y.mean(), abs=0.02)


def test_slopes_are_exact_for_a_line_on_uneven_bands_and_close_to_savitzky_golay():
    uneven = np.array([400.0, 403, 411, 412, 420, 431, 433])
    assert (2 + 0.5 * uneven) @ _local_lines(uneven, uneven, 5)[1] == pytest.approx(0.5, rel=1e-5)
    nm = np.arange(400.0, 700, 2)
    wave = np.sin(nm / 30)
    expected = savgol_filter(wave, 11, 2, deriv=1, delta=2)
    assert (wave @ _local_lines(nm, nm, 5)[1])[10:-10] == pytest.approx(expected[10:-10], abs=2e-4)


def test_a_run_of_noisy_bands_is_left_out_but_one_odd_band_is_not():
    random, nm = np.random.default_rng(0), np.arange(400, 800, 4)
    X = random.uniform(0.2, 0.4, (50, 1)) * (1 + nm / 1000)
    X[:, [30, *range(80, 100)]] += random.normal(0, 0.3, (50, 21))
    kept = Transforms.fit(X, Layout.of(map(str, nm))).spectrum["plain"].columns
    assert set(range(78)) <= set(kept) and kept.max() < 81


def test_gaps_are_filled_from_the_rest_of_the_row():
    random = np.random.default_rng(0)
    whole = random.normal(size=(200, 2)) @ random.normal(size=(2, 12)) + random.normal(0, 0.05, (200, 12))
    gaps = random.uniform(size=whole.shape) < 0.2
    X = np.where(gaps, np.nan, whole)
    filled = GapFiller.fit(X).fill(X)
    assert np.array_equal(filled[~gaps], whole[~gaps])
    assert scores(whole[gaps], filled[gaps])["r2"] > 0.9


def test_intervals_hold_nine_in_ten_at_both_ends_when_errors_grow_with_the_trait():
    random = np.random.default_rng(0)
    predicted = random.uniform(1, 6, 6000)
    observed, usual = predicted * random.normal(1, 0.1, 6000), np.zeros(6000)
    half = Interval.fit(observed[:1000], predicted[:1000], usual[:1000]).half_width(predicted, usual)
    for rows in (predicted < 2, predicted > 5):
        assert np.mean(np.abs(observed - predicted)[rows] <= half[rows]) == pytest.approx(0.9, abs=0.04)


def test_errors_shared_within_a_few_groups_count_as_few_and_widen_the_interval():
    groups, usual = np.arange(300) // 100, np.zeros(300)
    noise = np.random.default_rng(0).normal(size=300)
    shared = np.array([-1.0, 0.5, 1])[groups] + 0.01 * noise
    assert independent_errors(shared, groups) == pytest.approx(3, abs=0.01)
    assert independent_errors(noise, groups) > 100
    plain, grouped = (Interval.fit(shared, usual, usual, units) for units in (None, groups))
    assert grouped.base / plain.base == pytest.approx(1 + 0.926 / 3, abs=0.01)


@pytest.mark.parametrize(
    ("name", "values", "limits"),
    [
        ("lai", [0.2, 0.9], (0, UNBOUNDED)),
        ("rgb_cover", [0.2, 0.9], (0, 1)),
        ("Canopy cover", [20, 90], (0, 100)),
        ("N (%)", [0.2, 0.9], (0, 100)),
        ("recovery", [0.2, 0.9], (0, UNBOUNDED)),
        ("cover_crop_biomass", [20, 90], (0, UNBOUNDED)),
        ("water_potential", [-2, 0.1], (-UNBOUNDED, UNBOUNDED)),
    ],
)
def test_physical_range(name, values, limits):
    assert physical_range(name, np.array(values)) == limits


def test_the_strongest_features_are_chosen_without_the_held_out_rows():
    random = np.random.default_rng(0)
    X, layout = random.normal(size=(60, 400)), Layout.of(f"f{column}" for column in range(400))
    training = TrainingSet(X, random.normal(size=60), np.arange(60) % 4, layout)
    member, errors = fit_index_curve([Transform.fit(X, np.arange(400))], training)
    assert np.corrcoef(member.predict(X), training.y)[0, 1] > 0.6
    assert abs(np.corrcoef(training.y + errors, training.y)[0, 1]) < 0.35


def test_auto_is_a_scikit_learn_estimator_that_reads_wavelengths_from_column_names():
    check_estimator(uavlai.AutoRegressor(), on_skip=None)
    table = trial_table()
    spectra = table.filter(regex=r"^\d").rename(columns=float)
    members = uavlai.AutoRegressor().fit(spectra, table["lai"], table["plot_id"]).function_.members
    assert any("reflectance" in member.name or "spectral" in member.name for member in members)
