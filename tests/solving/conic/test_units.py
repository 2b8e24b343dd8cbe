"""Users' terms on columns up to twelve orders of magnitude apart, with the built-in terms as the truth."""

import cvxpy as cp
import numpy as np
import pytest

import lasso_cvx as lc

TERMS = {
    "l1": ({"penalty": lambda b: cp.norm1(b)}, {}),
    "ridge": ({"penalty": lambda b: cp.sum_squares(b)}, {"penalty": lc.penalties.Bridge(2)}),
    "tv": ({"penalty": lambda b: cp.tv(b)}, {"penalty": lc.penalties.Fused()}),
    "zero sum": (
        {"constraints": lambda b: cp.sum(b) == 0},
        {"constraints": lc.constraints.Linear(np.ones(60), 0, 0)},
    ),
    "logistic": (
        {"loss": lambda eta, y: cp.logistic(eta) - cp.multiply(y, eta)},
        {"loss": lc.losses.Logistic()},
    ),
}


def pair(name, seed):
    """The problem in a user's terms, and the fit of the same in built-in ones."""
    rng, (n, p) = np.random.default_rng(seed), (40, 12) if name == "tv" else (8, 60)
    Z = rng.normal(size=(n, p))
    X, y = Z * 10 ** rng.uniform(-6, 6, p), Z[:, :3] @ [2, -1, 1] + rng.normal(size=n)
    y = 1.0 * (y > np.median(y)) if name == "logistic" else y
    lam = 0.05 * np.quantile(np.abs(X.T @ (y - y.mean())) / n, 1 if name == "tv" else 0.5)
    own, built_in = (lc.Problem(X, y, lam=lam, **terms) for terms in TERMS[name])
    return own, lc.solve(built_in, "ACTIVE_SET")


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", TERMS)
def test_the_optimum_is_found_and_told_from_a_point_beside_it(name, seed):
    own, truth = pair(name, seed)
    fit = lc.solve(own)
    assert fit.certificate and lc.certify(own, truth.coef, truth.intercept)
    assert fit.objective == pytest.approx(truth.objective, rel=1e-6, abs=1e-12)
    assert lc.certify(own, 0.9 * truth.coef).verdict == "suboptimal"


@pytest.mark.parametrize("seed", range(3))
def test_a_constraint_is_missed_by_the_coefficients_measure_and_not_the_columns(seed):
    own, _ = pair("zero sum", seed)
    free = lc.solve(own.replace(constraints=()), "ACTIVE_SET").coef
    assert abs(free.sum()) < 1e-4 and lc.certify(own, free).infeasibility > 1e-4


@pytest.mark.parametrize("name", ["l1", "ridge"])
def test_s_is_a_share_of_the_least_unpenalised_fit(name):
    own, truth = pair(name, 0)
    assert lc.solve(own.at(s=0.5)).t == pytest.approx(lc.solve(truth.problem.at(s=0.5)).t, rel=1e-3)


def test_lam_max_is_found_under_a_ridge_that_is_far_larger():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 5)), 1e4 * rng.normal(size=30)
    own = lc.Problem(X, y, penalty=lambda b: cp.norm1(b) + cp.sum_squares(b))
    assert lc.lam_max(own) == pytest.approx(lc.lam_max(lc.lasso(X, y)), rel=1e-3)
