import numpy as np
import pandas as pd
import pytest
from bands_files import planted_spectra
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LassoLars
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.svm import LinearSVR

from uavlai.models.data.arrays import standardise
from uavlai.models.estimators.pls import PLS, pls_path
from uavlai.models.solvers.lasso import Lasso, tuned_lasso
from uavlai.models.solvers.linear_svr import LinearSvr


def violation(X, y, coef, alpha):
    """How far the LASSO's optimality conditions are from holding, from the rows themselves."""
    residual = y - X @ coef
    gradient = X.T @ (residual - residual.mean()) / len(y)
    return np.where(coef != 0, np.abs(gradient - alpha * np.sign(coef)), np.abs(gradient) - alpha).max()


def awkward_bands(kind, rows, bands, random):
    noise = random.normal(size=(rows, bands))
    return {
        "noise": noise,
        "binary": (noise > 0) * 1.0,
        "smooth": noise.cumsum(axis=1).cumsum(axis=1),
        "low rank": random.normal(size=(rows, 3)) @ random.normal(size=(3, bands)) + 1e-7 * noise,
        "constant": noise * (np.arange(bands) % 2),
    }[kind]


@settings(max_examples=300)
@given(
    kind=st.sampled_from(["noise", "binary", "smooth", "low rank", "constant"]),
    rows=st.integers(2, 40),
    bands=st.integers(1, 120),
    power=st.floats(-6, 0),
    seed=st.integers(0, 10**6),
)
def test_lasso_is_optimal_with_repeated_rows_and_bands(kind, rows, bands, power, seed):
    random = np.random.default_rng(seed)
    X = standardise(awkward_bands(kind, rows, bands, random)[:, random.integers(bands, size=bands)])[0]
    y = standardise(X[:, 0] + random.normal(size=rows))[0]
    lasso, alphas = Lasso(X, y), [10 ** (power + 1), 10**power]
    for sample in random.integers(rows, size=(3, rows)):
        for alpha, coef in zip(alphas, lasso.path(sample, alphas), strict=True):
            assert violation(X[sample], y[sample], coef, alpha) < 1e-9
    assert lasso.worst_violation <= 1e-10


@pytest.mark.parametrize(
    ("name", "target"), [("saltmarsh", "biomass"), ("lesquerella", "biomass_dry"), ("ynsd-2017", "lai")]
)
@pytest.mark.parametrize("alpha", [1e-2, 1e-3, 1e-5])
def test_lasso_is_optimal_on_bootstraps_of_real_spectra(real_data, name, target, alpha):
    table = pd.read_csv(real_data / "tables" / f"{name}.csv")
    X, y = standardise(table.filter(regex=r"^\d").dropna(axis=1))[0], standardise(table[target])[0]
    lasso = Lasso(X, y)
    for sample in np.random.default_rng(0).integers(len(y), size=(100, len(y))):
        assert violation(X[sample], y[sample], lasso.path(sample, [alpha])[0], alpha) < 1e-9


def test_lasso_on_orthogonal_bands_is_soft_thresholding():
    X = np.array([[1.0, 1], [1, -1], [-1, 1], [-1, -1]])
    path = Lasso(X, X @ [0.8, -0.3]).path(np.arange(4), [0.9, 0.5, 0.1])
    np.testing.assert_allclose(path, [[0, 0], [0.3, 0], [0.7, -0.2]], atol=1e-12)


def test_tuned_lasso_scores_as_least_angle_regression_does():
    _, X, y = planted_spectra(80)
    X, y = standardise(X)[0], standardise(y)[0]
    splits = list(KFold(5).split(X))
    tuned = tuned_lasso(X, y, splits)
    peer = LassoLars(alpha=tuned.alpha)
    assert tuned.cv_r2 == pytest.approx(1 - np.mean((cross_val_predict(peer, X, y, cv=splits) - y) ** 2))
    np.testing.assert_allclose(tuned.coef, peer.fit(X, y).coef_, atol=1e-8)


@pytest.mark.parametrize("rows", [30, 90])
def test_linear_svr_matches_liblinear_along_a_grid(rows):
    _, X, y = planted_spectra(rows)
    X, y = standardise(X)[0], standardise(y)[0]
    svr = LinearSvr(X, y)
    for C, epsilon in [(0.01, 0.3), (0.01, 0.01), (1, 0.1), (0.1, 0.1)]:
        peer = LinearSVR(C=C, epsilon=epsilon, tol=1e-9, max_iter=10**6, random_state=0).fit(X, y)
        coef, intercept = svr.fit(C, epsilon)
        np.testing.assert_allclose([*coef, intercept], [*peer.coef_, *peer.intercept_], atol=1e-5)


@pytest.mark.parametrize("rows", [25, 100])
def test_one_pls_fit_holds_every_component_count(rows):
    _, X, y = planted_spectra(rows)
    coef, intercept, _ = pls_path(X, y, 15)
    for count in (1, 2, 7, 15):
        expected = PLSRegression(count).fit(X, y).predict(X)
        np.testing.assert_allclose(X @ coef[count - 1] + intercept[count - 1], expected)


def test_pls_beyond_the_rank_is_least_squares():
    X = np.random.default_rng(0).normal(size=(30, 2))
    X = np.column_stack([X, X, np.full(30, 0.1)])
    y = 1 + X[:, 0] - 2 * X[:, 1]
    np.testing.assert_allclose(PLS(5).fit(X, y).predict(X), y)


def test_pls_chooses_the_count_with_the_least_held_out_error():
    _, X, y = planted_spectra(60, noise=0.4)
    errors = [np.mean((cross_val_predict(PLSRegression(k), X, y, cv=5) - y) ** 2) for k in range(1, 11)]
    pls = PLS(max_components=10, cv=KFold(5)).fit(X, y)
    assert pls.n_components_ == np.argmin(errors) + 1
    assert pls.cv_r2_ == pytest.approx(1 - min(errors) / y.var())


def test_vip_matches_the_formula_on_scikit_learns_components():
    _, X, y = planted_spectra()
    peer = PLSRegression(4).fit(X, y)
    explained = (peer.x_scores_**2).sum(axis=0) * peer.y_loadings_[0] ** 2
    expected = np.sqrt(X.shape[1] * (peer.x_weights_**2 @ explained) / explained.sum())
    np.testing.assert_allclose(PLS(4).fit(X, y).vip_, expected)
