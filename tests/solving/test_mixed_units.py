"""Rows that tie columns whose scales run from 1e-6 to 1e6."""

import numpy as np
import pytest
from scipy.optimize import linprog

import lasso_cvx as lc

P = lc.penalties


def mixed(n, p, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    y = X[:, :3] @ [3, -2, 1.5] + rng.normal(size=n)
    X *= rng.permutation(np.logspace(-6, 6, p))
    return X, y


@pytest.mark.parametrize("seed", range(3))
def test_lam_max_of_the_fused_lasso_is_the_largest_running_sum_of_the_gradient(seed):
    X, y = mixed(20, 9, seed)
    centred, target = X - X.mean(0), y - y.mean()
    total = centred.sum(1)
    gradient = centred.T @ (target - total * (total @ target) / (total @ total)) / len(y)
    expected = np.abs(np.cumsum(gradient)[:-1]).max()
    assert lc.lam_max(lc.Problem(X, y, penalty=P.Fused())) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_lam_max_of_the_zero_sum_lasso_is_half_the_range_of_the_gradient(seed):
    X, y = mixed(20, 9, seed)
    problem = lc.lasso(X, y, constraints=lc.constraints.Linear(np.ones(9), 0, 0))
    assert lc.lam_max(problem) == pytest.approx(np.ptp(X.T @ (y - y.mean())) / 40, rel=1e-6)


@pytest.mark.parametrize("terms", [{"penalty": P.Bridge(4)}, {"loss": lc.losses.Quantile(0.5)}], ids=str)
def test_no_perfect_fit_has_a_penalty_below_s_equal_to_1(terms):
    problem = lc.Problem(*mixed(10, 40, 0), **terms)
    full, short = (lc.solve(problem.at(s=s), "ACTIVE_SET") for s in (1, 0.99))
    assert full.objective < 1e-12 < 1e-10 < short.objective


def test_s_for_quantile_loss_is_a_share_of_basis_pursuit():
    X, y = mixed(6, 20, 1)
    X /= np.abs(X).max(0) ** 0.5
    least = linprog(np.ones(40), A_eq=np.hstack([X, -X]), b_eq=y).fun
    problem = lc.Problem(X, y, loss=lc.losses.Quantile(0.5), s=1, fit_intercept=False)
    assert lc.solve(problem).t == pytest.approx(least, rel=1e-6)


@pytest.mark.parametrize(
    "options", [{"penalty": P.Bridge(1.5)}, {"penalty_weights": [1, 1, 1, np.inf]}], ids=str
)
def test_a_column_in_tiny_units_does_not_excuse_a_broken_constraint(options):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, 4))
    y = X[:, :3].sum(1) + rng.normal(size=20)
    X[:, 3] *= 1e-13
    free = lc.Problem(X, y, lam=0.1, **options)
    tied = free.replace(constraints=lc.constraints.Linear(np.ones(4), 0, 0))
    assert lc.certify(tied, lc.solve(free).coef).infeasibility > 0.01
    for solver in None, "ACTIVE_SET":
        coef = lc.solve(tied, solver).coef
        assert abs(coef.sum()) <= 1e-12 * np.abs(coef).sum()


@pytest.mark.parametrize("form", [lc.lasso, lc.garotte])
def test_knots_miss_no_column_that_is_free_or_in_large_units(form):
    X, y = mixed(25, 12, 2)
    problem = form(X, y, penalty_weights=np.arange(12) % 3)
    path = lc.solve_path(problem, lams="knots")
    middles = lc.solve_path(problem, lams=(path.lams[1:] + path.lams[:-1]) / 2)
    np.testing.assert_allclose(
        (path.coefs[1:] + path.coefs[:-1]) / 2 * X.std(0), middles.coefs * X.std(0), atol=1e-6
    )
