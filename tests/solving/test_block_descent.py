"""Block descent reaches the optimum by itself, with no other engine behind it."""

import numpy as np
import pytest
import scipy.sparse as sp

import lasso_cvx as lc
from lasso_cvx.model.strength import Lam
from lasso_cvx.optimality.dual import dual_point
from lasso_cvx.optimality.evidence import evaluate
from lasso_cvx.solving.engines import block_descent
from lasso_cvx.solving.engines.block_descent import BlockDescent
from lasso_cvx.solving.engines.working_set import WorkingSet
from lasso_cvx.solving.preparation import prepare

N, P = 60, 120
RNG = np.random.default_rng(0)
X = RNG.normal(size=(N, P)) + np.repeat(RNG.normal(size=(N, P // 5)), 5, 1) + 0.5 * RNG.normal(size=(N, 1))
ETA = X[:, :10] @ RNG.normal(size=10) / 3
Y = ETA + RNG.normal(size=N)
GROUP = lc.penalties.Group(np.arange(P) // 5)
LATENT = lc.penalties.OverlappingGroup([range(j, min(j + 8, P)) for j in range(0, P, 5)], latent=True)
CASES = {
    "plain": {},
    "units": {"X": X * 10 ** RNG.uniform(-1, 1, P)},
    "scattered": {"penalty": lc.penalties.Group(RNG.integers(0, 30, P))},
    "sparse X": {"X": sp.csc_array(X * (RNG.random((N, P)) < 0.3))},
    "no intercept": {"fit_intercept": False, "sample_weight": RNG.uniform(0, 2, N)},
    "free and excluded": {"penalty_weights": np.r_[0, 0, np.inf, RNG.uniform(0.5, 2, P - 3)]},
    "sparse group": {"penalty": GROUP + lc.penalties.L1()},
    "ridge": {"penalty": GROUP + lc.penalties.ElasticNet(0.5)},
    "non-negative": {"constraints": [lc.constraints.Bounds(0)]},
    "logistic": {"y": 1.0 * (Y > 0.5), "loss": lc.losses.Logistic(), "standardize": True},
    "poisson": {"y": RNG.poisson(np.exp(ETA / 2)), "loss": lc.losses.Poisson()},
    "huber": {"loss": lc.losses.Huber(1.0)},
    "latent": {"penalty": LATENT},
    "sparse latent": {"penalty": LATENT + lc.penalties.L1(), "constraints": [lc.constraints.Bounds(0)]},
}


def descend(changes, count):
    scaled = prepare(lc.Problem(**{"X": X, "y": Y, "penalty": GROUP, **changes}))
    working = WorkingSet.of_all(scaled)
    top = np.abs(scaled.null_correlation / np.maximum(scaled.regulariser.inverse_scale(1.0), 1e-3))
    lams = np.median(top) * np.geomspace(0.1, 5, count)[::-1]
    assert BlockDescent.takes(scaled.regulariser)
    return scaled, lams, BlockDescent().solve(working, lams, working.last, False)


@pytest.mark.parametrize("count", [1, 12])
@pytest.mark.parametrize("name", CASES)
def test_descent_closes_the_gap(name, count):
    scaled, lams, (points, _, converged) = descend(CASES[name], count)
    eta = scaled.predictions(points.x, points.x0)
    evidence = evaluate(scaled, points, eta, dual_point(scaled, points, eta), Lam(lams))
    assert converged.all()
    assert evidence.errors.max() <= 1e-10
    assert points.x[-1].any()
    assert count == 1 or not points.x[0].all()


def test_the_factor_saves_sweeps(monkeypatch):
    with_factor = descend({}, 12)[2].iterations
    monkeypatch.setattr(block_descent, "MAX_ROWS", 0)
    assert descend({}, 12)[2].iterations > 1.3 * with_factor


def test_what_descent_leaves_is_finished(monkeypatch):
    problem = lc.Problem(X, Y, penalty=GROUP, lam=0.02)
    expected = lc.solve(problem, "ACTIVE_SET")
    assert set(expected.steps.engine) == {"BLOCK_DESCENT"}
    monkeypatch.setattr(block_descent, "MAX_SWEEPS", 3)
    assert not descend({}, 12)[2].converged.all()
    np.testing.assert_allclose(lc.solve(problem, "ACTIVE_SET").coef, expected.coef, atol=1e-8)


def test_only_descent_takes_all_the_columns_of_a_wide_fit():
    problem = lc.Problem(X, Y, penalty=GROUP, lam=0.8 * lc.lam_max(lc.Problem(X, Y, penalty=GROUP)))
    assert lc.solve(problem, "ACTIVE_SET").steps["columns"].tolist() == [P]
    assert lc.solve(problem, "CLARABEL").steps["columns"].max() < P
