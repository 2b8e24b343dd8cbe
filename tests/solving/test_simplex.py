"""The simplex method alone reaches the optimum of quantile regression, and its dual point proves that."""

import numpy as np
import pytest
from scipy.optimize import linprog

import lasso_cvx as lc
from lasso_cvx.model.strength import Lam
from lasso_cvx.optimality.dual import dual_point
from lasso_cvx.optimality.evidence import evaluate
from lasso_cvx.solving.engines.simplex import Simplex
from lasso_cvx.solving.engines.working_set import WorkingSet
from lasso_cvx.solving.preparation import prepare


def by_hand(X, y, tau, lam, w, l1, nonnegative):
    n, p = X.shape
    costs = np.r_[lam * l1, lam * l1, tau * w, (1 - tau) * w, 0]
    rows = np.c_[X, -X, np.eye(n), -np.eye(n), np.ones(n)]
    bounds = [(0, None)] * p + [(0, 0 if nonnegative else None)] * p + [(0, None)] * 2 * n + [(None, None)]
    return linprog(costs, A_eq=rows, b_eq=y, bounds=bounds).fun


@pytest.mark.parametrize("nonnegative", [False, True])
@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("shape", [(60, 8), (20, 50)])
def test_each_lam_is_solved_and_proved(shape, tied, nonnegative):
    rng, (n, p) = np.random.default_rng(1), shape
    X = rng.normal(size=shape)
    y = X[:, :3] @ [2, -1, 1] + rng.standard_t(3, n)
    if tied:
        X, y = X.round(), y.round()
        X[:, 4], X[:, 5] = X[:, 0], 1
    w, l1 = rng.dirichlet(np.full(n, 5)), np.r_[1, 0, np.ones(p - 2)]
    problem = lc.Problem(
        X, y, loss=lc.losses.Quantile(0.3), sample_weight=w, penalty_weights=l1,
        constraints=lc.constraints.Bounds(0, None) if nonnegative else None,
    )  # fmt: skip
    scaled, lams = prepare(problem), np.array([1.0, 0.05, 0.002, 0.1])
    working = WorkingSet.of_all(scaled)
    points, _, converged = Simplex().solve(working, lams / scaled.unit, working.last, False)
    eta = scaled.predictions(points.x, points.x0)
    evidence = evaluate(scaled, points, eta, dual_point(scaled, points, eta), Lam(points.lam))
    assert converged.all() and evidence.errors.max() < 1e-11
    assert evidence.objective == pytest.approx([by_hand(X, y, 0.3, lam, w, l1, nonnegative) for lam in lams])


def test_a_start_at_the_optimum_needs_no_pivot_and_any_other_start_will_do():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20, 50)), rng.normal(size=20)
    working = WorkingSet.of_all(prepare(lc.Problem(X, y, loss=lc.losses.Quantile())))
    lams = np.array([0.05])
    best = Simplex().solve(working, lams, working.last, False).points
    assert Simplex().solve(working, lams, best, False).iterations == 0
    for x in (np.ones((1, 50)), np.eye(1, 50)):
        assert Simplex().solve(working, lams, best._replace(x=x), True).points.x == pytest.approx(best.x)
