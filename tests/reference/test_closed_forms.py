"""The formulas agree with the solver, and refuse where they do not apply."""

import numpy as np
import pytest
from scipy.linalg import hadamard

import lasso_cvx as lc
from lasso_cvx import reference

X = hadamard(8)[:, 1:5].astype(float)
LEAST = np.array([3, -2, 1, 0.5])
y = X @ LEAST + 5 + hadamard(8)[:, 6]
FORMULAS = [
    (reference.soft_threshold, lc.lasso(X, y, 1), [2, -1, 0, 0]),
    (reference.orthogonal_ridge, lc.bridge(X, y, 2, lam=0.5), LEAST / 2),
    (reference.orthogonal_garotte, lc.garotte(X, y, lam=1), [8 / 3, -1.5, 0, 0]),
]


@pytest.mark.parametrize(("formula", "problem", "expected"), FORMULAS)
def test_orthogonal_formulas(formula, problem, expected):
    np.testing.assert_allclose(formula(problem).coef, expected, atol=1e-14)
    for s in (0, 0.4, 2):
        assert formula(problem.replace(X=X * [1, 10, 0.1, 3] + 7, s=s)).certificate
    with pytest.raises(reference.Unsupported, match="orthogonal"):
        formula(problem.replace(X=X + 0.1 * X[:, :1]))


def test_hard_thresholding_keeps_least_squares():
    found = reference.hard_threshold(X, y, 1.5)
    np.testing.assert_allclose([*found.coef, found.intercept], [3, -2, 0, 0, 5], atol=1e-14)
    assert found.certificate
    with pytest.raises(reference.Unsupported, match="equal norm"):
        reference.hard_threshold(X * [1, 2, 1, 1], y, 1.5)


@pytest.mark.parametrize("rho", [-0.9, 0, 0.9])
@pytest.mark.parametrize(("t", "expected"), [(2, [2, 0]), (5, [4, -1]), (12, [6, -3])])
def test_two_predictors_at_any_correlation(rho, t, expected):
    pair = X[:, :2] @ [[1, rho], [0, np.sqrt(1 - rho**2)]]
    found = reference.two_predictors(lc.constrained_lasso(pair, pair @ [6, -3] + X[:, 3], t))
    np.testing.assert_allclose(found.coef, expected, atol=1e-12)
    assert found.certificate
    with pytest.raises(reference.Unsupported, match="equal norm"):
        reference.two_predictors(lc.constrained_lasso(pair * [1, 2], y, t))
