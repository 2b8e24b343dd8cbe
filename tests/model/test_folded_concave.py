"""MCP and SCAD: stationary points, checked against their definitions."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from lasso_cvx.penalties import MCP, SCAD, Bridge, Fused, Group
from numpy.testing import assert_allclose
from scipy.integrate import quad

import lasso_cvx as lc
from lasso_cvx import losses

RNG = np.random.default_rng(0)
Z = RNG.normal(size=(100, 60)) + 0.5 * RNG.normal(size=(100, 1))
TRUTH = np.append([2, -2, 1.5, 0.4, -0.3], np.zeros(55))
Y = Z @ TRUTH + 0.5 * RNG.normal(size=100)
SLOPES = {
    MCP(3.0): lambda t, lam: np.maximum(lam - t / 3, 0),
    SCAD(3.7): lambda t, lam: np.where(t <= lam, lam, np.maximum(3.7 * lam - t, 0) / 2.7),
}
TERMS = pytest.mark.parametrize("penalty", SLOPES, ids=repr)


def assert_stationary(fit, X, slopes, penalty, weights=1.0, ridge=0.0):
    """The KKT conditions, from the loss's slopes and the textbook's derivative of the penalty."""
    pull = -X.T @ slopes / len(slopes) - ridge * fit.coef
    held, size = weights * SLOPES[penalty](weights * np.abs(fit.coef), fit.lam), X.std(0) * slopes.std()
    missed = np.where(fit.coef != 0, np.abs(pull - held * np.sign(fit.coef)), np.abs(pull) - held)
    assert (missed <= 1e-9 * size).all() and abs(slopes.mean()) <= 1e-9 * slopes.std()
    assert fit.certificate.verdict == "stationary" and not fit.certificate


@TERMS
@pytest.mark.parametrize("solver", [None, "OSQP"])
@pytest.mark.parametrize("standardize", [False, True])
def test_the_fit_is_stationary_in_any_units(penalty, solver, standardize):
    X, y = Z * np.geomspace(30, 0.01, 60) + 5, 1e3 * Y
    problem = lc.Problem(X, y, penalty=penalty, lam=150, standardize=standardize)
    fit, weights = lc.solve(problem, solver), X.std(0) if standardize else 1.0
    residuals = fit.predict(X) - y
    assert_stationary(fit, X, residuals, penalty, weights)
    sizes = np.minimum(weights * np.abs(fit.coef), 600)
    paid = sum(quad(SLOPES[penalty], 0, t, args=(150,), points=[150, 450, 555])[0] for t in sizes[sizes > 0])
    assert fit.objective == pytest.approx(np.mean(residuals**2) / 2 + paid, rel=1e-8)
    assert problem.objective(fit.coef) == pytest.approx(fit.objective)
    assert lc.certify(problem, fit.coef).verdict == "stationary"
    assert lc.certify(problem, 1.01 * fit.coef).verdict == "suboptimal"


@TERMS
def test_large_coefficients_are_those_of_least_squares_on_the_true_support(penalty):
    y = Y - Z[:, 3:5] @ TRUTH[3:5]
    fit = lc.solve(lc.Problem(Z, y, penalty=penalty, lam=0.3))
    assert fit.support.tolist() == [0, 1, 2]
    assert_allclose(fit.coef[:3], lc.reference.least_squares(Z[:, :3], y).coef, rtol=1e-10)


@TERMS
@pytest.mark.parametrize("scale", [1.0, 0.05])
def test_a_path_leaves_zero_at_lam_max(penalty, scale):
    X = sp.csr_array(scale * Z[:40])
    path = pickle.loads(pickle.dumps(lc.solve_path(lc.Problem(X, Y[:40], penalty=penalty), lams=20)))
    assert not path.coefs[0].any() and path.coefs[1].any()
    for fit in path:
        assert fit.certificate.verdict == "stationary" and fit.certificate.kkt_residual <= 1e-10
    assert_stationary(path[5], scale * Z[:40], path[5].predict(X) - Y[:40], penalty)


@TERMS
@pytest.mark.parametrize("loss", [losses.Logistic(), losses.Huber(0.5), losses.Poisson()], ids=repr)
def test_other_losses(penalty, loss):
    y = {losses.Logistic: Y + 2 * Z[:, -1] ** 3 > 0, losses.Huber: Y, losses.Poisson: np.round(np.exp(Y / 4))}
    fit = lc.solve(lc.Problem(Z, y[type(loss)], loss=loss, penalty=penalty, lam=0.12))
    assert fit.coef.any()
    assert_stationary(fit, Z, loss.derivative(fit.linear_predictor(Z), fit.problem.y), penalty)


@TERMS
@pytest.mark.parametrize("solver", [None, "OSQP"])
def test_with_a_ridge(penalty, solver):
    fit = lc.solve(lc.Problem(Z, Y, penalty=penalty + 0.5 * Bridge(2), lam=0.1), solver)
    assert_stationary(fit, Z, fit.predict(Z) - Y, penalty, ridge=0.1)


@pytest.mark.parametrize(
    "options",
    [
        {"penalty": MCP() + 0.2 * Group(np.arange(60) // 3)},
        {"penalty": MCP() + 0.2 * Fused()},
        {"penalty": SCAD(), "constraints": lc.constraints.Linear(np.ones(60), 0, 0)},
        {"penalty": SCAD(), "constraints": lc.constraints.Bounds(-1, 1)},
        {"penalty": MCP(), "loss": losses.Quantile(0.5)},
        {"penalty": MCP(), "penalty_weights": [1, np.inf] + [1] * 57 + [0]},
    ],
)
def test_they_compose_with_other_terms(options):
    problem = lc.Problem(Z, Y, lam=0.15, **options)
    fit = lc.solve(problem)
    assert fit.certificate.kkt_residual <= 1e-9 and lc.certify(problem, fit.coef).verdict == "stationary"
    if not problem.constraints:
        nearby = fit.coef + 1e-5 * np.random.default_rng(1).normal(size=(10, 60)) * (fit.coef != 0)
        assert min(map(problem.objective, nearby)) >= fit.objective


@pytest.mark.parametrize("criterion", ["cv", "bic"])
def test_selection_finds_the_support(criterion):
    choice = lc.select(lc.Problem(Z, Y, penalty=MCP()), criterion, progress=False)
    assert set(range(5)) <= set(choice.solution.support) and len(choice.solution.support) <= 10


def test_what_has_no_meaning_is_refused():
    for call, words in [
        (lambda: lc.Problem(Z, Y, penalty=MCP(), t=1), "not convex"),
        (lambda: lc.to_cvxpy(lc.Problem(Z, Y, penalty=SCAD(), lam=1)), "not convex"),
        (lambda: lc.Problem(Z, Y, penalty=MCP() + SCAD()), "only one of"),
        (lambda: SCAD(1), "above 1"),
        (lambda: MCP(0), "gamma"),
    ]:
        with pytest.raises(lc.InputError, match=words):
            call()
