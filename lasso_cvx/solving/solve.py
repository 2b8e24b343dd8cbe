"""Solve one problem."""

from __future__ import annotations

import numpy as np

from lasso_cvx.errors import InputError, SolveError
from lasso_cvx.model.arrays import as_number
from lasso_cvx.model.problem import Problem
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.certificate import Certificate
from lasso_cvx.solving.answer import Answer
from lasso_cvx.solving.backends import ACTIVE_SET, solver_name
from lasso_cvx.solving.dispatch import dispatch
from lasso_cvx.solving.drivers.convex import route
from lasso_cvx.solving.engines.cvxpy_subproblem import CvxpySubproblem
from lasso_cvx.solving.engines.working_set import WorkingSet
from lasso_cvx.solving.judge import given_strength, judge
from lasso_cvx.solving.solution import Solution
from lasso_cvx.solving.strengths import prepare


def solve(problem: Problem, solver: str | None = None, *, refine: bool = True, tol: float = 1e-6) -> Solution:
    """Solve a problem exactly, and prove it.

    Parameters
    ----------
    solver
        None goes through CVXPY: OSQP for a quadratic program, ECOS for cones, and then the others if the
        certificate fails. A name uses that CVXPY solver alone. "ACTIVE_SET" skips CVXPY, and is the fastest.
    refine
        False returns the CVXPY solver's own answer to the whole problem, with whatever verdict it earns.
    tol
        The relative gap above which an answer is not optimal. Refinement always aims at machine precision.

    Raises
    ------
    SolveError
        If no answer could be certified.
    """
    solver, tol = solver_name(solver), as_number(tol, "tol", positive=True)
    scaled = prepare(problem)
    strength, budget = given_strength(scaled)
    if refine:
        answer = dispatch(scaled, np.array([strength]), budget, solver, tol, False)[0]
        certificate = answer.evidence.certificate(answer.row, problem, tol)
    else:
        answer, certificate = _unrefined(scaled, strength, budget, solver, tol)
    return Solution.of(problem, answer, strength if budget else None, certificate, scaled.pilot)


def _unrefined(
    scaled: Scaled, strength: float, budget: bool, solver: str | None, tol: float
) -> tuple[Answer, Certificate]:
    if solver == ACTIVE_SET:
        raise InputError("ACTIVE_SET is the refinement itself. Pass refine=True, or name a CVXPY solver.")
    if not scaled.regulariser.convex:
        raise InputError(
            "a bridge with q < 1 is not one CVXPY problem, so no solver answers it alone. Pass refine=True."
        )
    if not scaled.numeric:
        own = dispatch(scaled, np.array([strength]), budget, solver, np.inf, False)[0]
        coef, intercept = own.evidence.coef[0], own.evidence.intercept[0]
        certificate, evidence, _ = judge(scaled, strength, budget, coef, float(intercept), tol)
        return Answer(evidence, 0, own.solver), certificate
    working = WorkingSet(scaled)
    working.add()
    solvers = [name for name in route(scaled, budget, solver, False) if name != ACTIVE_SET]
    reasons = []
    for name in solvers:
        try:
            point = CvxpySubproblem(name, budget, precise=True).answer(
                working, strength if budget else strength / scaled.unit
            )
        except SolveError as error:
            reasons.append(str(error))
            continue
        coef, intercept = scaled.to_user(point.x[0], point.x0[0])
        certificate, evidence, _ = judge(scaled, strength, budget, coef, float(intercept), tol)
        return Answer(evidence, 0, name), certificate
    raise SolveError(f"{'; '.join(reasons)}. Pass refine=True and solver=None.")
