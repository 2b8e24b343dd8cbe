"""The gap can be recomputed in plain NumPy from `cert.dual` and `cert.multipliers`."""

import numpy as np
import pytest
from scipy.special import xlogy

import lasso_cvx as lc

P, C, L = lc.penalties, lc.constraints, lc.losses
SLACK = 1e-9  # by which a dual point may miss its constraints, through rounding
LOWER, UPPER, TAU = -0.1, 0.4, 0.3
NAMES = ("lasso", "standardised", "logistic", "quantile", "fused", "linear", "bounds", "groups", "all")


def labellings(p):
    return np.arange(p) // 4, (np.arange(p) + 2) // 6


def posed(name, n, p, weighted):
    rng = np.random.default_rng(2)
    X = 3 + rng.normal(size=(n, p)) * rng.uniform(0.5, 4, p)
    y = 20 + X[:, :3] @ [1, -0.7, 0.5] + 2 * rng.normal(size=n)
    fused, bounds, linear = P.Fused() + P.L1(), C.Bounds(LOWER, UPPER), C.Linear(np.full(p, 2.0), 1, 1)
    options = {
        "standardised": {"standardize": True},
        "logistic": {"loss": L.Logistic()},
        "quantile": {"loss": L.Quantile(TAU)},
        "fused": {"penalty": fused},
        "linear": {"constraints": linear},
        "bounds": {"constraints": bounds},
        "groups": {"penalty": P.Group(labellings(p)[0]) + P.Group(labellings(p)[1])},
        "all": {"penalty": fused, "constraints": [bounds, linear]},
    }.get(name, {})
    weights = rng.uniform(0.5, 3, n) * (np.arange(n) % 7 > 0) if weighted else None
    y = y > np.median(y) if name == "logistic" else y
    return lc.Problem(X, y, sample_weight=weights, lam=0.08, **options)


def loss_conjugate(name, u, y):
    if name == "logistic":
        assert ((u + y >= 0) & (u + y <= 1)).all()
        return xlogy(u + y, u + y) + xlogy(1 - u - y, 1 - u - y)
    if name == "quantile":
        assert ((u >= -TAU - SLACK) & (u <= 1 - TAU + SLACK)).all()
        return u * y
    return u * (u / 2 + y)


def lower_bound(name, problem, certificate):
    """By Fenchel's inequality, once the dual point is seen to be feasible."""
    X, y, (n, p) = problem.X, problem.y, problem.shape
    u, rest, lam = certificate.dual, certificate.multipliers, certificate.lam
    w = (
        np.full(n, 1 / n)
        if problem.sample_weight is None
        else problem.sample_weight / problem.sample_weight.sum()
    )
    assert abs(w @ u) <= SLACK and not u[w == 0].any()
    v, bound = -X.T @ (w * u), -w @ loss_conjugate(name, u, y) - lam * (problem.t or 0)
    if name in ("fused", "all"):
        nu, rest = np.split(rest, [p - 1])
        assert np.abs(nu).max() <= lam + SLACK
        v = v - np.diff(np.eye(p), axis=0).T @ nu
    if name in ("linear", "all"):
        v, bound, rest = v - 2 * rest[0], bound - rest[0], rest[1:]
    if name in ("bounds", "all"):
        held, rest = np.split(rest, [p])
        v, bound = v - held, bound - np.maximum(LOWER * held, UPPER * held).sum()
    if name == "groups":
        shares, rest = rest[: 2 * p].reshape(2, p), rest[2 * p :]
        np.testing.assert_allclose(shares.sum(0), v, atol=SLACK)
        for share, labels in zip(shares, labellings(p)):
            assert np.sqrt(np.bincount(labels, share**2) / np.bincount(labels)).max() <= lam + SLACK
    else:
        scale = np.sqrt(w @ (X - w @ X) ** 2) if name == "standardised" else 1
        assert np.abs(v / scale).max() <= lam + SLACK
    assert len(rest) == 0
    return bound


def assert_recomputed(name, problem, certificate):
    gap = problem.objective(certificate.coef) - lower_bound(name, problem, certificate)
    assert gap == pytest.approx(certificate.gap, abs=1e-8 * certificate.objective)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", [(60, 8), (30, 48)], ids=["tall", "wide"])
@pytest.mark.parametrize("name", NAMES)
def test_fits_path_points_and_verdicts_give_the_point_that_proves_their_gap(name, shape, weighted):
    problem = posed(name, *shape, weighted)
    fit = lc.solve(problem, "ACTIVE_SET")
    budget = lc.solve(problem.at(t=0.8 * fit.t), "ACTIVE_SET")
    lams, ts = (
        lc.solve_path(problem, lams=[0.5, 0.3, 0.2, 0.1]),
        lc.solve_path(problem, ts=[0.9 * fit.t, fit.t]),
    )
    for other in (fit, budget, lc.solve(problem), lams[0], lams[3], ts[0]):
        assert_recomputed(name, other.problem, other.certificate)
    for given, coef in [(problem, fit.coef), (problem, budget.coef), (budget.problem, budget.coef)]:
        assert_recomputed(name, given, lc.certify(given, coef))


@pytest.mark.parametrize("weighted", [False, True])
def test_so_does_every_knot(weighted):
    for fit in lc.solve_path(posed("lasso", 60, 8, weighted), lams="knots"):
        assert_recomputed("lasso", fit.problem, fit.certificate)


def test_an_estimator_keeps_no_residuals():
    problem = posed("lasso", 60, 8, False)
    assert lc.estimators.LassoRegressor(0.1).fit(problem.X, problem.y).certificate_.dual is None
