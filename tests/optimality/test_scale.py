"""A verdict gets no easier because of something that leaves the optimum where it is."""

import cvxpy as cp
import numpy as np
import pytest

import lasso_cvx as lc
from tests.own_terms import PseudoHuber

L = lc.losses


def base(seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 4))
    return X, X @ [2, -1, 0.5, 0] + rng.normal(size=200)


def huber(eta, y):
    return cp.huber(y - eta, 1.35) / 2


def mean_absolute(eta, y):
    return cp.norm1(y - eta) / len(y)


def squared(eta, y):
    return cp.square(y - eta) / 2


def with_outliers(y, count, value):
    return np.where(np.arange(len(y)) < count, value, y)


ROBUST = {
    "Huber": {"loss": L.Huber(1.35)},
    "quantile": {"loss": L.Quantile(0.3)},
    "Huber, own penalty": {"loss": L.Huber(1.35), "penalty": cp.norm1},
    "own Huber": {"loss": huber},
    "own scalar loss": {"loss": mean_absolute},
}


def assert_strict(problem, optimum, seed, movable=slice(None)):
    """The optimum passes, and neither zeros nor a seeded error of a few percent does."""
    assert lc.certify(problem, optimum).verdict == "optimal"
    wrong = np.tile(optimum, (2, 1))
    wrong[0, movable] = 0
    wrong[1, movable] += 0.03 * np.random.default_rng(seed).choice([-1, 1], len(optimum))[movable]
    assert {lc.certify(problem, coef).verdict for coef in wrong} <= {"suboptimal", "infeasible"}


@pytest.mark.parametrize("options", ROBUST.values(), ids=ROBUST)
@pytest.mark.parametrize(("count", "value"), [(1, 999_999_999), (1, 1e20), (20, 1e10), (20, -1e100)])
def test_an_outlier_beyond_the_corner_changes_no_fit_and_no_verdict(options, count, value):
    X, y = base(count)
    mild = lc.Problem(X, with_outliers(y, count, np.copysign(20, value)), lam=0.1, **options)
    wild = lc.Problem(X, with_outliers(y, count, value), lam=0.1, **options)
    expected, fit = lc.solve(mild), lc.solve(wild)
    assert fit.certificate and fit.objective > abs(value) * count / 1000
    np.testing.assert_allclose(fit.coef, expected.coef, atol=1e-5)
    assert lc.lam_max(wild) == pytest.approx(lc.lam_max(mild), rel=3e-3)
    assert_strict(wild, expected.coef, count)


def test_the_objective_and_s_are_those_of_the_data_as_given():
    X, y = base()
    y = with_outliers(y, 2, 1e6)
    fit = lc.solve(lc.Problem(X, y, loss=L.Huber(1.35), s=0.5))
    assert fit.objective == pytest.approx(L.Huber(1.35).value(fit.predict(X), y).mean(), rel=1e-12)
    mild = lc.solve(lc.Problem(X, np.minimum(y, 20), loss=L.Huber(1.35), s=0.5))
    assert fit.t == pytest.approx(mild.t) and fit.unique


def test_a_smooth_robust_loss_of_ones_own_ignores_an_outlier_too():
    X, y = base()
    mild, wild = (lc.Problem(X, with_outliers(y, 1, v), loss=PseudoHuber(), lam=0.1) for v in (1e5, 1e20))
    np.testing.assert_allclose(lc.solve(wild).coef, lc.solve(mild).coef, atol=1e-8)
    assert_strict(wild, lc.solve(mild).coef, 0)


@pytest.mark.parametrize("options", ROBUST.values(), ids=ROBUST)
def test_a_fit_that_should_follow_an_outlier_does(options):
    X, y = base()
    X, y = np.column_stack([X, np.eye(200)[0]]), with_outliers(y, 1, 1e4)
    problem = lc.Problem(X, y, **options)
    path = lc.solve_path(problem, lams=[0.1, 1e-4])
    assert path.coefs[0, 4] == 0 and path.coefs[1, 4] == pytest.approx(1e4, abs=20)
    assert lc.certify(problem.at(lam=1e-4), path[1])
    assert not lc.certify(problem.at(lam=1e-4), np.minimum(path.coefs[1], 40))


def test_a_high_quantile_lies_among_the_outliers():
    X, y = base()
    fit = lc.solve(lc.Problem(X, y + 1e6 * (np.arange(200) < 30), loss=L.Quantile(0.95), lam=1.0))
    assert fit.intercept == pytest.approx(1e6, abs=10)


SIBLING = {
    "lasso": {},
    "Huber": {"loss": L.Huber(1.35)},
    "quantile": {"loss": L.Quantile(0.5)},
    "own penalty": {"penalty": cp.norm1},
    "own loss": {"loss": squared},
}


@pytest.mark.parametrize("options", SIBLING.values(), ids=SIBLING)
@pytest.mark.parametrize("weight", [0, 1])
@pytest.mark.parametrize(("seed", "size"), [(0, 1e5), (1, 1e7), (2, 1e8)])
def test_a_large_sibling_hides_no_error_in_the_others(options, weight, seed, size):
    X, y = base(seed)
    options = options | {"lam": 0.1, "penalty_weights": [weight, 1, 1, 1]}
    optimum = lc.solve(lc.Problem(X, y, **options)).coef + size * np.eye(4)[0]
    problem = lc.Problem(X, y + size * X[:, 0], **options)
    np.testing.assert_allclose(lc.solve(problem).coef, optimum, rtol=0, atol=2e-3)
    assert_strict(problem, optimum, seed, slice(1, None))


def test_a_large_sibling_hides_no_error_in_a_perfect_fit():
    X, _ = base()
    coef = np.array([1e7, -1, 0.5, 2])
    assert_strict(lc.lasso(X, X @ coef, lam=0), coef, 0, slice(1, None))


@pytest.mark.parametrize(
    "constraint",
    [
        lambda upper: lc.constraints.Bounds(-1e9, upper),
        lambda upper: lc.constraints.Linear(np.eye(4), -1e9, upper),
        lambda upper: lambda b: [b <= upper, b >= -1e9],
    ],
    ids=["bounds", "linear", "own"],
)
@pytest.mark.parametrize("size", [0, 1e7])
def test_neither_a_loose_bound_nor_a_large_sibling_excuses_a_violation(constraint, size):
    X, y = base()
    problem = lc.lasso(X, y + size * X[:, 0], lam=0.1, constraints=constraint(np.array([1e9, 1e9, 0.2, 1e9])))
    optimum = lc.solve(lc.lasso(X, y, lam=0.1, constraints=lc.constraints.Bounds(upper=[9, 9, 0.2, 9]))).coef
    optimum = optimum + size * np.eye(4)[0]
    assert_strict(problem, optimum, 0, slice(1, None))
    assert lc.certify(problem, optimum + 0.01 * np.eye(4)[2]).verdict == "infeasible"


def test_a_large_sibling_does_not_excuse_stopping_short_of_a_bound():
    X, y = base()
    bounds = lc.constraints.Bounds(upper=[np.inf, np.inf, 0.2, np.inf])
    problem = lc.lasso(X, y + 1e9 * X[:, 0], lam=0, constraints=bounds)
    optimum = lc.solve(problem).coef
    assert lc.certify(problem, optimum) and not lc.certify(problem, optimum - 0.01 * np.eye(4)[2])


@pytest.mark.parametrize("constant", [1e3, 1e6, -1e6])
def test_a_constant_added_to_a_term_hides_no_error(constant):
    X, y = base()
    optimum = lc.solve(lc.lasso(X, y, lam=0.1)).coef
    assert_strict(lc.Problem(X, y, loss=lambda eta, y: squared(eta, y) + constant, lam=0.1), optimum, 0)
    assert_strict(lc.Problem(X, y, penalty=lambda b: cp.norm1(b) + constant, lam=0.1), optimum, 0)
