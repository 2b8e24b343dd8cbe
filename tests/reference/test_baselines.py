import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.stats import laplace
from sklearn.linear_model import Ridge

import lasso_cvx as lc
from lasso_cvx.reference import laplace_prior, least_squares, ridge


def data(n=50, p=6):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p)) + 1
    return X, X[:, :2] @ [2, -1] + rng.normal(size=n)


def test_least_squares_on_prostate():
    X, y = lc.datasets.prostate()
    fit = least_squares((X - X.mean()) / X.std(), y)
    assert_allclose(fit.coef, [0.6919, 0.2257, -0.1462, 0.1553, 0.3172, -0.1475, 0.0326, 0.1276], atol=5e-5)
    assert_allclose(
        [np.abs(fit.coef).sum(), fit.sigma**2, fit.intercept], [1.843985, 0.501854, 2.478387], atol=1e-6
    )
    assert fit.to_frame().index.tolist() == X.columns.tolist()


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("hold", [np.asarray, sp.csr_array])
def test_least_squares_has_the_textbook_errors(intercept, hold):
    X, y = data()
    w, A = np.linspace(0.5, 2, 50), np.c_[X, np.ones((50, int(intercept)))]
    inverse = np.linalg.inv(A.T * w @ A)
    fitted = A @ inverse @ (A.T * w) @ y
    se = np.sqrt(inverse.diagonal() * (w @ (y - fitted) ** 2) / (50 - A.shape[1]))
    fit = least_squares(hold(X), y, fit_intercept=intercept, sample_weight=w)
    assert_allclose(fit.predict(X), fitted)
    assert_allclose(fit.se, se[:6])


def test_undetermined_coefficients_have_no_standard_error():
    X, y = data()
    plain, fit = least_squares(X, y), least_squares(np.c_[X, X[:, 0], np.ones(50)], y)
    assert np.isnan(fit.se[[0, 6]]).all()
    assert_allclose(fit.se[1:6], plain.se[1:])
    assert_allclose(fit.coef[[0, 6, 7]], [plain.coef[0] / 2, plain.coef[0] / 2, 0])


@pytest.mark.parametrize("shape", [(50, 6), (20, 60)])
def test_ridge_equals_scikit_learns(shape):
    X, y = data(*shape)
    for lam, fit in zip([1e-3, 2], ridge(X, y, [1e-3, 2])):
        peer = Ridge(len(y) * lam).fit(X, y)
        assert_allclose(np.r_[fit.coef, fit.intercept], np.r_[peer.coef_, peer.intercept_], atol=1e-9)


@pytest.mark.parametrize("standardize", [False, True])
def test_ridge_equals_the_certified_fit_on_columns_of_mixed_scale(standardize):
    X, y = data()
    X = X * [1e-6, 1, 1e6, 1e-3, 1e3, 1]
    certified = lc.solve(lc.bridge(X, y, 2, lam=0.05, standardize=standardize))
    assert_allclose(ridge(X, y, 0.1, standardize=standardize).predict(X), certified.predict(X), atol=1e-8)


def test_the_lasso_is_the_mode_under_its_laplace_prior():
    X, y = data()
    fit = lc.solve(lc.constrained_lasso(X, y, s=0.5, standardize=True))
    prior = laplace_prior(fit)
    assert_allclose(prior.scale, least_squares(X, y).sigma ** 2 / (50 * fit.lam * X.std(0)))
    assert prior.log_density(fit.coef) == pytest.approx(laplace(scale=prior.scale).logpdf(fit.coef).sum())

    def log_posterior(b):
        return -50 * np.var(y - X @ b) / (2 * prior.sigma**2) + prior.log_density(b)

    steps = 1e-4 * np.r_[np.eye(6), -np.eye(6)]
    assert all(log_posterior(fit.coef + step) < log_posterior(fit.coef) for step in steps)


def test_free_columns_have_flat_priors_and_logistic_loss_needs_no_sigma():
    X, y = data()
    problem = lc.logistic_lasso(X, y > 0, 0.1, penalty_weights=[0, np.inf, 1, 2, 1, 1])
    assert_allclose(laplace_prior(problem).scale, [np.inf, 0, 0.2, 0.1, 0.2, 0.2])


def test_bad_input_is_refused():
    with pytest.raises(lc.InputError, match="L1"):
        laplace_prior(lc.bridge(*data(), 1.5, lam=0.1))
    with pytest.raises(lc.InputError, match="Pass sigma"):
        laplace_prior(lc.lasso(*data(20, 60), 0.1))
    with pytest.raises(lc.InputError, match="lam"):
        ridge(*data(), -1)
    with pytest.raises(lc.InputError, match="limit"):
        least_squares(sp.eye_array(10_001), np.arange(10_001))
