from itertools import product

import numpy as np
import pytest
import statsmodels.api as sm
from bands_files import PLANTED_NM, planted_spectra
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.linear_model import LassoLars, Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.utils.estimator_checks import check_estimator

import uavlai
from uavlai.methods.vegetation.indices import INDICES
from uavlai.models.data.arrays import standardise
from uavlai.models.estimators.pls import PLS
from uavlai.models.selection.band_search import SEARCH_RANGES_NM, BandSearch
from uavlai.models.selection.elimination import RecursiveElimination
from uavlai.models.selection.selectors import EnsembleSelector, VipSelector
from uavlai.models.solvers.lasso import tuned_lasso
from uavlai.models.solvers.least_squares import eliminate_by_aic
from uavlai.models.solvers.linear_svr import tuned_svr

SELECTORS = [VipSelector(), uavlai.BoLasso(n_bootstraps=60), EnsembleSelector()]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator", [PLS(), *SELECTORS, RecursiveElimination(), RecursiveElimination("svr")], ids=repr
)
def test_scikit_learns_checks_pass(estimator):
    check_estimator(estimator)


@pytest.mark.parametrize("selector", SELECTORS, ids=repr)
@pytest.mark.parametrize("seed", range(3))
def test_planted_bands_are_recovered_with_their_equation(selector, seed):
    nm, X, y = planted_spectra(250, seed=seed)
    fitted = clone(selector).fit(X, y)
    assert set(PLANTED_NM) <= set(nm[fitted.get_support()])
    assert fitted.support_.sum() <= 10
    peer = sm.OLS(y, sm.add_constant(fitted.transform(X))).fit()
    np.testing.assert_allclose([fitted.intercept_, *fitted.coef_[fitted.support_]], peer.params)
    assert fitted.score(*planted_spectra(seed=9)[1:]) > 0.97


@pytest.mark.parametrize("selector", SELECTORS, ids=repr)
def test_constant_and_repeated_bands_change_nothing(selector):
    _, X, y = planted_spectra(30)
    plain = clone(selector).fit(X, y)
    padded = clone(selector).fit(np.column_stack([X, np.full(30, 0.1), X]), y)
    np.testing.assert_allclose(padded.importance_, [*plain.importance_, *np.zeros(62)])
    assert list(padded.get_support(indices=True)) == list(plain.get_support(indices=True))


def test_bolasso_frequencies_equal_a_loop_over_least_angle_regression():
    _, X, y = planted_spectra(150)
    Z, z = standardise(X)[0], standardise(y)[0]
    samples = np.random.RandomState(3).randint(150, size=(70, 150))
    expected = np.mean([np.abs(LassoLars(0.004).fit(Z[s], z[s]).coef_) > 1e-12 for s in samples], axis=0)
    for threads in (1, 3):
        fitted = uavlai.BoLasso(alpha=0.004, n_bootstraps=70, random_state=3, n_jobs=threads).fit(X, y)
        np.testing.assert_array_equal(fitted.frequency_, expected)
        assert fitted.worst_violation_ <= 1e-10


def test_bolasso_with_too_large_a_penalty_keeps_nothing():
    _, X, y = planted_spectra(40)
    fitted = uavlai.BoLasso(alpha=50, n_bootstraps=5).fit(X, y)
    assert not fitted.support_.any()
    np.testing.assert_allclose(fitted.predict(X), y.mean())


@pytest.mark.parametrize("options", [{"alpha": 0}, {"alpha": np.nan}, {"n_bootstraps": 0}, {"n_bands": 0}])
def test_bolasso_names_a_bad_parameter(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        uavlai.BoLasso(**options).fit(*planted_spectra(20)[1:])


@pytest.mark.parametrize("rows", [40, 100])
def test_ensemble_importance_is_the_sum_of_coefficients_weighted_by_r2(rows):
    _, X, y = planted_spectra(rows)
    X, y, splits = standardise(X)[0], standardise(y)[0], list(KFold(5).split(X))
    ridges = {
        1 - np.mean((cross_val_predict(Ridge(alpha), X, y, cv=splits) - y) ** 2): Ridge(alpha)
        for alpha in np.geomspace(1e-4, 1e4, 33)
    }
    pls, lasso, svr = PLS(cv=splits).fit(X, y), tuned_lasso(X, y, splits), tuned_svr(X, y, splits)
    coefficients = [ridges[max(ridges)].fit(X, y).coef_, pls.coef_, lasso.coef, svr.coef]
    expected = np.dot([max(ridges), pls.cv_r2_, lasso.cv_r2, svr.cv_r2], np.abs(coefficients))
    np.testing.assert_allclose(EnsembleSelector(cv=splits).fit(X, y).importance_, expected, atol=1e-6)


@given(seed=st.integers(0, 10**6), rows=st.integers(20, 80))
def test_aic_elimination_agrees_with_statsmodels(seed, rows):
    _, X, y = planted_spectra(rows, noise=0.5, seed=seed)
    X, kept = X[:, [9, 10, 11, 20, 35, 36, 45, 52]], list(range(8))

    def aic(columns):
        return sm.OLS(y, sm.add_constant(X[:, columns])).fit().aic

    while len(kept) > 1:
        smaller = min(([c for c in kept if c != gone] for gone in kept), key=aic)
        if aic(smaller) >= aic(kept):
            break
        kept = smaller
    assert eliminate_by_aic(X, y) == kept


def test_aic_elimination_of_an_exact_fit_keeps_just_its_terms():
    X = np.random.default_rng(0).normal(size=(30, 5))
    assert eliminate_by_aic(np.column_stack([X, X[:, 1]]), X[:, 1] + X[:, 3]) == [1, 3]


@pytest.mark.parametrize("base", ["forest", "svr"])
def test_elimination_finds_the_informative_features(base):
    random = np.random.default_rng(0)
    X = random.normal(size=(150, 60))
    y = X[:, 4] + X[:, 17] - X[:, 40] + random.normal(0, 0.2, 150)
    fitted = RecursiveElimination(base).fit(X, y)
    assert fitted.support_[[4, 17, 40]].all()
    assert fitted.transform(X).shape[1] == fitted.n_features_ <= 8
    np.testing.assert_array_equal(RecursiveElimination(base, n_jobs=1).fit(X, y).ranking_, fitted.ranking_)


@given(seed=st.integers(0, 10**6))
def test_band_search_equals_trying_every_combination(seed):
    nm, X, y = planted_spectra(25, step_nm=20, seed=seed)
    order = np.random.default_rng(seed).permutation(len(nm))
    search = BandSearch(nm[order]).fit(X[:, order], y)
    assert list(search.get_feature_names_out()) == [f"search_{name}" for name in INDICES]
    for index, row, values in zip(
        INDICES.values(), search.table_, search.transform(X[:, order]).T, strict=True
    ):
        ranges = [SEARCH_RANGES_NM[role] for role in index.roles]
        found = {
            tuple(nm[list(bands)]): np.corrcoef(index.formula(*X[:, bands].T), y)[0, 1]
            for bands in product(*(np.flatnonzero((nm >= low) & (nm <= high)) for low, high in ranges))
            if (np.diff(bands) > 0).all()
        }
        best = max(found, key=lambda bands: abs(found[bands]))
        assert tuple(row["searched_nm"].values()) == best
        assert row["searched_r"] == pytest.approx(found[best]) == np.corrcoef(values, y)[0, 1]
        if row["fixed_nm"]:
            assert row["fixed_r"] == pytest.approx(found[tuple(row["fixed_nm"].values())])


def test_band_search_passes_over_gaps_and_zero_bands():
    nm, X, _ = planted_spectra(50)
    y = INDICES["ndvi"].formula(X[:, nm == 650], X[:, nm == 780]).ravel()
    X[3], X[:, nm == 700], X[:, nm == 710], X[7, 0] = np.nan, np.nan, 0, np.nan
    search = BandSearch(nm).fit(X, y)
    assert search.table_[0]["searched_nm"] == {"red": 650, "nir": 780}
    assert list(np.flatnonzero(np.isnan(search.transform(X)[:, 0]))) == [3]
    assert BandSearch(nm + 1000).fit_transform(X, y).shape == (50, 0)


def test_bolasso_does_not_spend_its_bands_on_neighbours_that_repeat_each_other():
    random = np.random.default_rng(0)
    causes = random.normal(size=(600, 4))
    X = causes.repeat(12, axis=1) + random.normal(0, 0.05, (600, 48))
    y = causes @ [3, 2, 1, 0.5] + random.normal(0, 0.5, 600)
    refined, plain = (
        uavlai.BoLasso(None, 100, n_bands=4, refine=r).fit(X[:100], y[:100]) for r in (True, False)
    )
    assert sorted(refined.get_support(indices=True) // 12) == [0, 1, 2, 3]
    assert refined.score(X[100:], y[100:]) > max(0.97, plain.score(X[100:], y[100:]))
