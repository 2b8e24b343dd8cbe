"""Weights of zero, extreme units and long signals."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp

import lasso_cvx as lc
from tests.cases import data


@pytest.mark.parametrize(
    "penalty", [lc.penalties.Fused(), lc.penalties.Generalized(np.diff(np.eye(9), 2, 0))]
)
def test_a_freed_column_pulls_no_neighbour_to_zero(penalty):
    weights = np.where(np.arange(9) == 4, 0, 1)
    problem = lc.Problem(np.eye(9), [5] * 9, penalty=penalty, penalty_weights=weights, fit_intercept=False)
    np.testing.assert_allclose(lc.solve(problem.at(lam=0.3)).coef, 5)


def test_a_response_too_small_to_square_is_refused():
    X, y = data()
    with pytest.raises(lc.InputError, match="y is too small"):
        lc.lasso(X, 1e-170 * y, lam=1e-171)


@pytest.mark.parametrize("factor", [1e18, 1e-18, 1e40])
def test_the_group_lam_max_holds_for_a_column_in_any_units(factor):
    X, y = data()
    X[:, 7] *= factor
    norms = np.linalg.norm(((X - X.mean(0)).T @ y / 60).reshape(5, 4), axis=1)
    problem = lc.Problem(X, y, penalty=lc.penalties.Group(np.arange(20) // 4))
    assert lc.lam_max(problem) == pytest.approx(norms.max() / 2)


@pytest.mark.parametrize("intercept", [False, True])
def test_the_uniqueness_of_a_long_signal_needs_no_dense_matrix(intercept):
    n = 4000
    y = np.repeat([1.0, 3, 2, 4], n // 4) + 0.3 * np.random.default_rng(0).normal(size=n)
    problem = lc.Problem(sp.eye_array(n), y, penalty=lc.penalties.Fused(), lam=1 / n, fit_intercept=intercept)
    fit = lc.solve(problem)
    tracemalloc.start()
    unique, (_, peak) = fit.unique, tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert unique is not intercept and unique is not None  # an intercept can take over a shift of the signal
    assert peak < n * n
