"""`fit.steps` says which engines ran, and what each achieved."""

import cvxpy as cp
import numpy as np
import pytest

import lasso_cvx as lc
from tests.cases import data

P, L = lc.penalties, lc.losses
X, y = data(n=40, p=10)
OPTIONS = {
    "lasso": {"lam": 0.1},
    "budget": {"t": 2.0},
    "no budget": {"t": 0.0},
    "huber": {"lam": 0.1, "loss": L.Huber()},
    "quantile": {"lam": 0.1, "loss": L.Quantile()},
    "group": {"t": 2.0, "penalty": P.Group(np.arange(10) // 2)},
    "fused": {"lam": 0.1, "penalty": P.Fused()},
    "function": {"lam": 0.1, "penalty": cp.norm_inf},
}


def assert_steps(fit, gap=1e-9):
    steps = fit.steps
    assert list(steps) == ["engine", "columns", "iterations", "seconds", "gap"]
    assert steps["columns"].between(0, len(fit.coef)).all() and (steps.iterations >= 0).all()
    assert (steps.seconds >= 0).all() and steps.gap.iloc[-1] <= gap


@pytest.mark.parametrize("name", OPTIONS)
def test_the_last_step_closes_the_gap(name):
    problem = lc.Problem(X, y, **OPTIONS[name])
    over, value = problem.strength
    point = lc.solve_path(problem, **{f"{over}s": [value, 2 * value + 0.1]})[0]
    for fit in (lc.solve(problem), point):
        assert_steps(fit, 1e-6 if name == "function" else 1e-9)


def test_a_named_solver_comes_before_its_refinement():
    assert list(lc.solve(lc.lasso(X, y, 0.1), "CLARABEL").steps.engine) == ["CLARABEL", "ACTIVE_SET"]
    assert list(lc.solve(lc.lasso(X, y, 0.1), "CLARABEL", refine=False).steps.engine) == ["CLARABEL"]


def test_a_working_set_grows_while_the_gap_falls():
    fit = lc.solve(lc.lasso(*data(n=100, p=2000), 0.03), "ACTIVE_SET")
    assert_steps(fit)
    first, last = fit.steps.iloc[0], fit.steps.iloc[-1]
    assert first["columns"] < last["columns"] < 2000 and first.gap > 1e-6


def test_every_point_of_a_tall_path_has_steps():
    for fit in lc.solve_path(lc.lasso(X, y), lams=6):
        assert_steps(fit)


def test_a_concave_penalty_and_the_knots_have_steps():
    assert len(lc.solve(lc.bridge(X, y, 0.5, lam=0.1)).steps)
    assert len(lc.solve_path(lc.lasso(X, y), lams="knots")[2].steps)
