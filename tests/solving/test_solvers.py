"""Who does the solving, and each solver's own answer."""

import cvxpy as cp
import numpy as np
import osqp
import pytest
from cvxpy.reductions.solvers.solving_chain import SolvingChain

import lasso_cvx as lc
from tests.cases import CONE_SOLVER, QUADRATIC, SIX, Case, assert_same, base_fit, data, each, pairs

CVXPY_SOLVERS = ("OSQP", "ECOS", "CLARABEL", "SCS", "HIGHS")


@pytest.fixture
def calls(monkeypatch):
    """The name of the solver in each solve that CVXPY makes."""
    names, original = [], SolvingChain.solve_via_data

    def spy(self, *args, **kwargs):
        names.append(self.solver.name())
        return original(self, *args, **kwargs)

    monkeypatch.setattr(SolvingChain, "solve_via_data", spy)
    return names


def break_solvers(monkeypatch, *names):
    original = SolvingChain.solve_via_data

    def fail(self, *args, **kwargs):
        if self.solver.name() in names:
            raise cp.SolverError("broken for this test")
        return original(self, *args, **kwargs)

    monkeypatch.setattr(SolvingChain, "solve_via_data", fail)


@each()
def test_the_default_is_osqp_for_quadratic_programs_and_a_cone_solver_otherwise(form, calls):
    fit = Case(form).solve(None)
    assert {fit.solver} == set(calls) == {"OSQP" if form in QUADRATIC else CONE_SOLVER}


@each()
def test_the_active_set_and_default_paths_never_call_cvxpy(form, calls):
    case = Case(form)
    case.solve("ACTIVE_SET")
    lc.solve_path(case.problem, **{f"{case.over}s": 8})
    assert not calls


def test_only_the_default_falls_back(monkeypatch):
    break_solvers(monkeypatch, "OSQP")
    assert Case("lasso").solve(None).solver == CONE_SOLVER
    with pytest.raises(lc.SolveError, match="solver=None"):
        Case("lasso").solve("OSQP")


def test_a_path_turns_to_cvxpy_where_the_active_set_fails(monkeypatch, calls):
    from lasso_cvx.solving.drivers.working_set_loop import WorkingSetLoop

    original = WorkingSetLoop.run

    def unless_native(self, *args):
        if self.route.solver is None or not self.route.solver.compiles:
            raise lc.SolveError("broken for this test")
        return original(self, *args)

    monkeypatch.setattr(WorkingSetLoop, "run", unless_native)
    case = Case("lasso")
    assert {case.confirm(fit).solver for fit in lc.solve_path(case.problem, lams=[1, 0.1])} == {"OSQP"}
    assert calls


@each(SIX)
def test_an_answer_that_cannot_be_certified_is_not_returned(form):
    """No answer has a gap of 1e-300 unless rounding makes it exactly 0."""
    for seed in range(3):
        try:
            fit = lc.solve(Case(form, *data(form, seed=seed)).problem, "ACTIVE_SET", tol=1e-300)
        except lc.SolveError as error:
            assert "certified" in str(error)
        else:
            assert fit.certificate and fit.certificate.relative_gap <= 1e-300


@pairs(solvers=["SCS", "HIGHS"])
def test_any_installed_solver_can_be_named(form, solver):
    assert_same(Case(form).solve(solver).coef, base_fit(form).coef)


@pairs(solvers=[None, *CVXPY_SOLVERS])
@pytest.mark.parametrize("setting", ["plain", "no intercept", "every option"])
def test_each_formulation_is_right_without_refinement(form, solver, setting, calls):
    weights = {
        "sample_weight": np.arange(60) % 7,
        "penalty_weights": np.r_[0, np.inf, np.linspace(0.5, 2, 18)],
    }
    options = {"no intercept": {"fit_intercept": False}, "every option": {"standardize": True, **weights}}
    X, y = data(form)
    case = Case(form, X * np.geomspace(0.3, 3, 20) + 1, y, **options.get(setting, {}))
    exact, fit = case.solve(), lc.solve(case.problem, solver, refine=False)
    report = case.report(fit.coef, fit.intercept)
    assert calls[0] == fit.solver and solver in (None, fit.solver)
    assert report.objective == pytest.approx(exact.objective, rel=1e-6) and report.infeasibility <= 1e-6
    np.testing.assert_allclose(fit.coef, exact.coef, atol=2e-3 * abs(exact.coef).max())
    assert fit.lam == pytest.approx(exact.lam, rel=1e-3)
    assert fit.certificate.verdict == "optimal" and fit.objective == pytest.approx(report.objective)


def test_an_unrefined_answer_is_the_solvers_own_and_gets_its_own_verdict():
    case = Case("lasso")
    fit = lc.solve(case.problem, "CLARABEL", refine=False, tol=1e-15)
    assert len(fit.support) > len(base_fit("lasso").support)  # an interior point has no zeros
    assert not fit.certificate
    assert fit.certificate.gap >= fit.objective - base_fit("lasso").objective - 1e-14 > 0


@each(QUADRATIC)
def test_a_path_through_osqp_solves_every_point_on_one_factorisation(form, calls, monkeypatch):
    factorisations, setup, update = [], osqp.OSQP.setup, osqp.OSQP.update

    def spy_setup(self, *args, **kwargs):
        factorisations.append("setup")
        return setup(self, *args, **kwargs)

    def spy_update(self, **changes):
        factorisations.extend(name for name in changes if name in ("Px", "Ax"))
        return update(self, **changes)

    monkeypatch.setattr(osqp.OSQP, "setup", spy_setup)
    monkeypatch.setattr(osqp.OSQP, "update", spy_update)
    case = Case(form)
    grid = {f"{case.over}s": case.strength[case.over] * np.linspace(0.1, 1.5, 15)}
    assert {case.confirm(fit).solver for fit in lc.solve_path(case.problem, solver="OSQP", **grid)} == {
        "OSQP"
    }
    assert len(calls) >= 15 and set(calls) == {"OSQP"}
    assert factorisations == ["setup"]


@pytest.mark.filterwarnings("error")
@pairs(SIX, [None, *CVXPY_SOLVERS])
def test_nothing_is_printed_even_from_c(form, solver, capfd):
    """With no constraint active, OSQP's polishing would print whatever `verbose` says."""
    import ctypes

    problem = Case(form).problem
    for strength in ({"lam": 0}, {"t": 1e4}):
        lc.solve(problem.at(**strength), solver)
    lc.solve(problem.at(lam=0), solver, refine=False)
    lc.solve_path(problem, lams=[0.1, 0], solver=solver)
    ctypes.CDLL(None).fflush(None)
    assert tuple(capfd.readouterr()) == ("", "")
