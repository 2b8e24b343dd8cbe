"""`problem.objective` scores any coefficients."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.optimize import minimize_scalar
from scipy.special import xlogy

import lasso_cvx as lc
from tests import own_terms as own

P, L = lc.penalties, lc.losses
rng = np.random.default_rng(0)
X, y = 1 + rng.normal(size=(30, 4)) * [1, 2, 3, 4], rng.poisson(3, 30).astype(float)
WEIGHTS = rng.uniform(0.5, 2, 30) * (np.arange(30) > 2)
w, b = WEIGHTS / WEIGHTS.sum(), np.array([0.3, -0.2, 0, 0.1])
FRAME = pd.DataFrame(X, columns=list("abcd"))
LOSSES = {
    "squared": (L.Squared(), lambda eta: w @ (y - eta) ** 2 / 2),
    "logistic": (L.Logistic(), lambda eta: w @ (np.logaddexp(0, eta) - (y > 2) * eta)),
    "poisson": (L.Poisson(), lambda eta: w @ (np.exp(eta) - y * eta - y + xlogy(y, y))),
    "huber": (L.Huber(1), lambda eta: w @ np.where(abs(y - eta) < 1, (y - eta) ** 2 / 2, abs(y - eta) - 0.5)),
    "quantile": (L.Quantile(0.3), lambda eta: w @ np.maximum(0.3 * (y - eta), 0.7 * (eta - y))),
    "own": (own.Insensitive(), lambda eta: w @ np.maximum(abs(y - eta) - 0.5, 0)),
    "joint": (own.RootMeanSquare(), lambda eta: np.sqrt(w @ (y - eta) ** 2)),
    "function": (lambda eta, y: cp.power(y - eta, 4), lambda eta: w @ (y - eta) ** 4),
}


@pytest.mark.parametrize("name", LOSSES)
def test_it_is_the_mean_loss_plus_the_penalty_at_the_given_or_the_best_intercept(name):
    loss, mean = LOSSES[name]
    problem = lc.Problem(X, y > 2 if name == "logistic" else y, loss=loss, sample_weight=WEIGHTS, lam=0.5)
    assert problem.objective(b, 0.7) == pytest.approx(mean(X @ b + 0.7) + 0.3, rel=1e-12)
    least = minimize_scalar(lambda b0: mean(X @ b + b0), tol=1e-12).fun
    assert problem.objective(b) == pytest.approx(least + 0.3, rel=1e-8)
    assert problem.at(t=0.01).objective(b) == pytest.approx(least, rel=1e-8)
    assert problem.replace(fit_intercept=False).objective(b) == pytest.approx(mean(X @ b) + 0.3, rel=1e-12)


SD, OLS = X.std(0), np.linalg.lstsq(np.c_[X, np.ones(30)], y)[0][:4]


@pytest.mark.parametrize(
    ("options", "penalty"),
    [
        ({"standardize": True}, SD @ abs(b)),
        ({"penalty_weights": [0, 2, np.inf, 1]}, 0.5),
        ({"penalty": P.Adaptive()}, abs(b / OLS).sum()),
        ({"penalty": P.Adaptive(), "standardize": True}, abs(b / OLS).sum()),
        ({"penalty": P.Garotte(2 * b)}, 1.5),
        ({"penalty": P.Fused() + 2 * P.Bridge(2)}, 0.8 + 2 * b @ b),
        ({"penalty": P.Bridge(0.5)}, np.sqrt(abs(b)).sum()),
        ({"penalty": own.Largest()}, 0.3),
        ({"penalty": cp.norm_inf, "standardize": True}, abs(SD * b).max()),
        ({"constraints": lc.constraints.Bounds(1)}, 0.6),
    ],
)
def test_the_penalty_is_the_one_that_a_fit_pays(options, penalty):
    for matrix in (X, sp.csr_array(X)):
        problem = lc.Problem(matrix, y, lam=0.5, **options)
        assert problem.objective(b) == pytest.approx(np.var(y - X @ b) / 2 + 0.5 * penalty, rel=1e-10)
    fit = lc.solve(problem)
    assert problem.objective(fit.coef, fit.intercept) == pytest.approx(fit.objective, rel=1e-10)


def test_labelled_coefficients_and_fits_are_matched_by_name():
    problem = lc.lasso(FRAME, y, 0.1)
    series = pd.Series(b, list("abcd"))[::-1]
    for coef in (series, series.to_dict(), list(b)):
        assert problem.objective(coef) == problem.objective(b)
    fit = lc.solve(lc.lasso(FRAME[list("dcba")], y, 0.1))
    assert problem.objective(fit) == pytest.approx(fit.objective, rel=1e-12)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((b[:3],), "4 columns"),
        (([np.nan, 0, 0, 0],), "NaN|missing"),
        (([np.inf, 0, 0, 0],), "infinite"),
        ((pd.Series(b, list("abcz")),), "lacks"),
        (("text",), "coef"),
        ((None,), "coef"),
        ((b, np.nan), "intercept"),
        ((b, [1, 2]), "intercept"),
    ],
)
def test_bad_coefficients_are_refused(arguments, words):
    with pytest.raises(lc.InputError, match=words):
        lc.lasso(FRAME, y, 0.1).objective(*arguments)


def test_it_needs_a_strength_and_takes_no_intercept_that_the_problem_lacks():
    with pytest.raises(lc.InputError, match="no strength"):
        lc.lasso(X, y).objective(b)
    with pytest.raises(lc.InputError, match="has none"):
        lc.lasso(X, y, 0.1, fit_intercept=False).objective(b, 1.0)
