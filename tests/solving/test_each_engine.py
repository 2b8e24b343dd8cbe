"""Each engine is called by itself, so that one that breaks cannot hide behind a fallback."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import lasso_cvx as lc
from lasso_cvx.model.strength import Budget, Lam
from lasso_cvx.solving.engines.active_set import ActiveSet
from lasso_cvx.solving.engines.augmented_lagrangian import AugmentedLagrangian
from lasso_cvx.solving.engines.bracketing import next_lam
from lasso_cvx.solving.engines.cone_program import ConeProgram
from lasso_cvx.solving.engines.cvxpy_subproblem import CvxpySubproblem
from lasso_cvx.solving.engines.newton_kernel import CompiledNewton
from lasso_cvx.solving.engines.power_newton import PowerNewton
from lasso_cvx.solving.engines.proximal_gradient import ProximalGradient
from lasso_cvx.solving.engines.proximal_newton import ProximalNewton
from lasso_cvx.solving.engines.working_set import WorkingSet
from lasso_cvx.solving.preparation import prepare
from tests import own_terms as own

P, C, L = lc.penalties, lc.constraints, lc.losses
rng = np.random.default_rng(0)
X = rng.normal(size=(40, 8)) * np.linspace(0.5, 2, 8) * (rng.random((40, 8)) < 0.7)
Y = np.exp(X[:, :3] @ [0.8, -0.5, 0.3] + 0.3 * rng.normal(size=40))

# Each case's arguments, and its loss of each row, penalty and constraints as one writes them in CVXPY.
CASES = {
    "lasso": ({}, {}),
    "net": ({"penalty": P.ElasticNet(0.5)}, {"penalty": lambda b: cp.norm1(b) / 2 + cp.sum_squares(b) / 4}),
    "box": ({"constraints": C.Bounds(-0.2, 0.5)}, {"constraints": lambda b: [b >= -0.2, b <= 0.5]}),
    "zero sum": ({"constraints": C.Linear(np.ones(8), 0, 0)}, {"constraints": lambda b: [cp.sum(b) == 0]}),
    "fused": ({"penalty": P.Fused()}, {"penalty": cp.tv}),
    "bridge": ({"penalty": P.Bridge(1.5)}, {"penalty": lambda b: cp.sum(cp.abs(b) ** 1.5)}),
    "group": (
        {"penalty": P.Group(np.arange(8) // 4)},
        {"penalty": lambda b: 2 * (cp.norm(b[:4]) + cp.norm(b[4:]))},
    ),
    "norm": ({"penalty": own.Largest()}, {"penalty": cp.norm_inf}),
    "function": ({"penalty": cp.norm_inf}, {"penalty": cp.norm_inf}),
    "huber": ({"loss": L.Huber(0.5)}, {"loss": lambda eta: cp.huber(Y - eta, 0.5) / 2}),
    "quantile": ({"loss": L.Quantile(0.5)}, {"loss": lambda eta: cp.abs(Y - eta) / 2}),
    "poisson": (
        {"loss": L.Poisson()},
        {"loss": lambda eta: cp.exp(eta) - cp.multiply(Y, eta) - Y + Y * np.log(Y)},
    ),
}
LAMS = np.array([0.08, 0.06, 0.04])


def optimum(name, lam=0.0, t=None):
    written = {"loss": lambda eta: (Y - eta) ** 2 / 2, "penalty": cp.norm1, "constraints": lambda b: []}
    written |= CASES[name][1]
    b, b0 = cp.Variable(8), cp.Variable()
    objective = cp.sum(written["loss"](X @ b + b0)) / 40 + lam * written["penalty"](b)
    budget = [] if t is None else [written["penalty"](b) <= t]
    return cp.Problem(cp.Minimize(objective), written["constraints"](b) + budget).solve("CLARABEL")


def working_set(name, matrix=X):
    return WorkingSet.of_all(prepare(lc.Problem(matrix, Y, **CASES[name][0])))


def assert_optimal(name, working, points, k, tol, **strength):
    scaled = working.scaled
    problem, fit = scaled.problem.at(**strength), scaled.to_user(points.x[k], points.x0[k])
    assert problem.objective(*fit) == pytest.approx(optimum(name, **strength), rel=max(tol, 1e-6))
    assert lc.certify(problem, *fit, tol=tol)


REFINERS = [
    *((ActiveSet(), name) for name in ("lasso", "net", "box")),
    *((ProximalNewton(), name) for name in ("huber", "poisson")),
    (CompiledNewton(), "poisson"),
    *((PowerNewton(linear_system), "bridge") for linear_system in (False, True)),
    (ProximalGradient(), "norm"),
    *((AugmentedLagrangian(), name) for name in CASES if name != "function"),
    *((AugmentedLagrangian(linear_system=True), name) for name in ("net", "fused", "group", "bridge")),
    *((AugmentedLagrangian(by_sweeps=True), name) for name in ("lasso", "box", "poisson")),
]


@pytest.mark.parametrize(("engine", "name"), REFINERS, ids=lambda item: getattr(item, "name", item))
def test_a_refiner_reaches_the_optimum_from_the_null_model(engine, name):
    working = working_set(name, sp.csc_array(X) if getattr(engine, "by_sweeps", False) else X)
    lams = LAMS[: engine.batch]
    points, iterations, converged = engine.solve(working, lams / working.scaled.unit, working.last, False)
    assert iterations > 0 and (converged is None or converged.all())
    for k, lam in enumerate(lams):
        assert_optimal(name, working, points, k, 1e-9, lam=lam)


@pytest.mark.parametrize("name", ["huber", "poisson"])
def test_neighbouring_lams_share_newtons_hessian(name):
    working, engine, lams = working_set(name), ProximalNewton(batch=3), np.array([0.08, 0.075, 0.07])
    start = engine.solve(working, lams[:1] / working.scaled.unit, working.last, False).points
    points, _, converged = engine.solve(working, lams / working.scaled.unit, start, False)
    assert converged.all()
    for k, lam in enumerate(lams):
        assert_optimal(name, working, points, k, 1e-9, lam=lam)


@pytest.mark.parametrize("name", ["lasso", "box"])
def test_the_active_set_meets_budgets(name):
    working, budgets = working_set(name), np.array([0.3, 0.9])
    points = ActiveSet().meet(working, budgets, 0.1, 1e-9, None).points
    for k, t in enumerate(budgets):
        assert_optimal(name, working, points, k, 1e-9, t=t)


@pytest.mark.parametrize("reuse", [False, True])
@pytest.mark.parametrize("name", ["lasso", "zero sum", "fused", "group", "poisson", "function"])
def test_a_cvxpy_engine_solves_one_strength_after_another(name, reuse):
    for over in ("lam", "t"):
        working = working_set(name)
        if name == "function":
            engine = ConeProgram("CLARABEL", 1e-6, reuse=reuse)
        else:
            engine = CvxpySubproblem("CLARABEL", reuse=reuse, precise=True)
        for value in (0.1, 0.2):
            strength = Budget(value) if over == "t" else Lam(value / working.scaled.unit)
            assert_optimal(name, working, engine.solve(working, strength).points, 0, 1e-5, **{over: value})
            assert engine.evidence().errors[0] <= 1e-6 if name == "function" else engine.evidence() is None


@pytest.mark.parametrize("proposal", [np.nan, -np.inf, -1.0, 0.0, 1e-30, 0.5, 1.0, 1.5, 2.0, 1e30, np.inf])
def test_the_next_lam_always_makes_progress(proposal):
    assert 1 < next_lam(proposal, 1.0, 2.0, 1e-8) < 2
    assert 0.01 <= next_lam(proposal, -1.0, 1.0, 1e-8) < 1
    assert 1 < next_lam(proposal, 1.0, np.inf, 1e-8) <= 1e4
    assert 0 < next_lam(proposal, 0.0, np.inf, 1e-8) < np.inf


def test_the_next_lam_is_a_sound_proposal_and_is_zero_only_after_a_negligible_one():
    assert next_lam(1.2, 1.0, 2.0, 1e-8) == 1.2 and next_lam(0.5, -1.0, 1.0, 1e-8) == 0.5
    assert next_lam(-1.0, -1.0, 2e-8, 1e-8) == 1e-8 and next_lam(-1.0, -1.0, 1e-8, 1e-8) == 0
