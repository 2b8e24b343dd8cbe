"""The least penalty under a limit on the loss."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import lasso_cvx as lc
from lasso_cvx import losses, penalties

RNG = np.random.default_rng(0)
X = RNG.normal(size=(30, 60))
TRUTH = np.append([1.0, 2, -1], np.zeros(57))
Y = X @ TRUTH + RNG.normal(size=30)
VARIANTS = {
    "lasso": (Y, {}),
    "group": (Y, {"penalty": penalties.Group(np.arange(60) // 4)}),
    "ridge": (Y, {"penalty": penalties.Bridge(2)}),
    "positive": (Y, {"constraints": lc.constraints.Bounds(-0.05, None)}),
    "huber": (Y, {"loss": losses.Huber(0.5)}),
    "quantile": (Y, {"loss": losses.Quantile(0.3)}),
    "hinge": (Y > 0, {"loss": losses.Hinge()}),
    "logistic": (Y > 0, {"loss": losses.Logistic()}),
}


@pytest.mark.parametrize(
    ("name", "limit"), [(name, m) for name in VARIANTS for m in (0.0, 0.2) if (name, m) != ("logistic", 0)]
)
def test_the_answer_is_that_of_the_cvxpy_problem(name, limit):
    y, options = VARIANTS[name]
    problem = lc.Problem(X, y, max_loss=limit, **options)
    fit = lc.solve(problem)
    assert fit.certificate and fit.certificate.relative_gap <= 1e-10
    assert fit.objective == fit.t == pytest.approx(lc.to_cvxpy(problem).problem.solve("CLARABEL"), rel=1e-6)
    assert problem.objective(fit.coef) == pytest.approx(fit.t)
    assert problem.at(lam=0).objective(fit.coef, fit.intercept) == pytest.approx(limit, abs=1e-11)
    assert lc.certify(problem, fit.coef, fit.intercept)
    assert lc.certify(problem, 0.99 * fit.coef).verdict == "infeasible"
    assert not lc.certify(problem, 1.01 * fit.coef)


def test_the_solution_reports_the_equivalent_lam_and_t():
    fit = pickle.loads(pickle.dumps(lc.solve(lc.lasso(X, Y, max_loss=0.5))))
    for same in (fit.problem.at(lam=fit.lam), fit.problem.at(t=fit.t)):
        assert_allclose(lc.solve(same).coef, fit.coef, atol=1e-9)
    assert "over the limit of 0.5" in lc.certify(fit.problem, 0.9 * fit.coef).diagnosis
    assert lc.certify(fit.problem, lc.solve(fit.problem.at(max_loss=0.4)).coef).verdict == "suboptimal"


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e6])
def test_basis_pursuit_recovers_a_sparse_vector_exactly(unit):
    fit = lc.solve(lc.basis_pursuit(X, unit * X @ TRUTH))
    assert fit.support.tolist() == [0, 1, 2] and fit.intercept == 0
    assert_allclose(fit.coef, unit * TRUTH, rtol=1e-10)


@pytest.mark.parametrize("radius", [1e-8, 1.0])
def test_the_radius_bounds_the_norm_of_the_residuals(radius):
    fit, b = lc.solve(lc.basis_pursuit(X, Y, radius)), cp.Variable(60)
    by_hand = cp.Problem(cp.Minimize(cp.norm1(b)), [cp.norm2(Y - X @ b) <= radius])
    assert fit.objective == pytest.approx(by_hand.solve("CLARABEL"), rel=1e-6)
    assert np.linalg.norm(Y - X @ fit.coef) == pytest.approx(radius, abs=1e-11)


def test_a_loose_limit_leaves_the_least_penalty():
    assert not lc.solve(lc.lasso(X, Y, max_loss=100)).coef.any()
    sums_to_one = lc.constraints.Linear(np.ones(60), 1, 1)
    assert lc.solve(lc.lasso(X, Y, max_loss=100, constraints=sums_to_one)).objective == pytest.approx(1)


def test_users_terms_and_the_bootstrap_take_a_limit():
    own = lc.solve(lc.Problem(X, Y, penalty=cp.norm1, max_loss=0.5))
    fit = lc.solve(lc.lasso(X, Y, max_loss=0.5))
    assert own.certificate and own.objective == pytest.approx(fit.objective, rel=1e-6)
    assert lc.bootstrap(fit, draws=3, progress=False).draws.std(0).any()


@pytest.mark.parametrize(
    ("problem", "words"),
    [
        (lc.basis_pursuit(X[:, :5], Y), "no coefficients fit y exactly"),
        (lc.lasso(X[:, :5], Y, max_loss=0.01), "the least mean loss is about"),
        (lc.logistic_lasso(X, Y > 0, max_loss=0), "only approaches 0"),
    ],
)
def test_an_unreachable_limit_is_refused(problem, words):
    with pytest.raises(lc.InputError, match=words):
        lc.solve(problem)


@pytest.mark.parametrize("order", [0, 1])
def test_a_trend_filter_takes_a_limit_and_an_offset(order):
    series, offset = np.cumsum(Y), np.sin(np.arange(30))
    problem = lc.trend_filter(series + offset, order).replace(offset=offset, max_loss=1.0)
    fit = lc.solve(problem)
    assert fit.certificate and lc.certify(problem, fit.coef)
    assert np.mean((series - fit.coef) ** 2) / 2 == pytest.approx(1.0)
    assert_allclose(lc.solve(lc.trend_filter(series, order, lam=fit.lam)).coef, fit.coef, atol=1e-7)
