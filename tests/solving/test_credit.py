"""A solver is credited only with what it solved, and its failures are shown."""

import cvxpy as cp
import numpy as np
import pytest
from cvxpy.reductions.solvers.solving_chain import SolvingChain

import lasso_cvx as lc
from lasso_cvx.solving.engines.cvxpy_subproblem import CvxpySubproblem
from tests.cases import Case, assert_same, base_fit, data, pairs


@pairs(solvers=["OSQP", "ECOS", "CLARABEL"])
@pytest.mark.parametrize("p", [20, 150])
def test_each_proposal_is_near_the_optimum_on_its_columns(form, solver, p, monkeypatch):
    errors, original = [], CvxpySubproblem.solve

    def spy(self, working, strength):
        result = original(self, working, strength)
        point = result.points
        weights = np.where(np.isin(np.arange(p), working.columns), 1, np.inf)
        best = lc.solve(problem.replace(penalty_weights=weights), "ACTIVE_SET").coef[working.columns]
        errors.append(abs(point.x[0] * working.scaled.factor[working.columns] - best).max() / abs(best).max())
        return result

    options = {"pilot": np.resize([2.0, -1.0], p)} if form.startswith("garotte") else {}
    problem = Case(form, *data(form, n=200, p=p), **options).problem
    monkeypatch.setattr(CvxpySubproblem, "solve", spy)
    assert lc.solve(problem, solver).solver == solver
    assert errors and max(errors) < 0.02


def test_a_discarded_proposal_earns_no_credit(monkeypatch):
    original = CvxpySubproblem.solve

    def negated(self, working, strength):
        result = original(self, working, strength)
        point = result.points
        return result._replace(points=point._replace(x=-point.x))

    monkeypatch.setattr(CvxpySubproblem, "solve", negated)
    fit = lc.solve(Case("lasso").problem)
    assert fit.solver == "ACTIVE_SET"
    assert_same(fit.coef, base_fit("lasso").coef)


@pytest.mark.parametrize("penalty", [lc.penalties.L1(), cp.norm1])
@pytest.mark.parametrize("refine", [True, False])
def test_the_exception_that_a_solver_raises_is_shown(penalty, refine, monkeypatch):
    def unlicensed(self, *args, **kwargs):
        raise RuntimeError("the licence has expired")

    monkeypatch.setattr(SolvingChain, "solve_via_data", unlicensed)
    with pytest.raises(lc.SolveError, match="RuntimeError: the licence has expired") as caught:
        lc.solve(lc.Problem(*data(), penalty=penalty, lam=0.1), "CLARABEL", refine=refine)
    assert "solver=None" in str(caught.value) and "penalty" not in str(caught.value)


@pytest.mark.parametrize("seed", range(4))
def test_a_solver_is_credited_only_for_nearly_reaching_the_final_optimum(seed):
    fit = Case("lasso", *data(n=120, p=1500, seed=seed), share=0.01).solve("OSQP")
    steps = fit.steps
    last = steps.index[steps.engine == "OSQP"][-1]
    assert steps.gap[last] <= 1e-3 or last == len(steps) - 2  # or it had the final columns
