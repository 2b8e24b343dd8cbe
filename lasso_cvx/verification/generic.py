"""The verdict on a candidate for any convex CVXPY problem."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import product
from typing import Any

import cvxpy as cp
import numpy as np

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import Vector, as_floats, as_number
from lasso_cvx.optimality.certificate import Certificate, Verdict
from lasso_cvx.solving import backends
from lasso_cvx.solving.custom import bounds
from lasso_cvx.solving.custom.trees import dense
from lasso_cvx.verification.neighbourhood import Neighbourhood

_STEPS = (1, 0, 1e-3, 1e-6, 1e-9, 1e-12)  # for `Neighbourhood.solve`, until one decides


def certify_cvxpy(problem: cp.Problem, values: Mapping[cp.Variable, Any], tol: float = 1e-6) -> Certificate:
    """Judge a candidate for a convex CVXPY problem. The problem and its variables are left as they are.

    A copy of the problem is solved in units chosen around the candidate, and the verdict rests on that
    solver's dual bound. Where the bound cannot decide, the verdict is "unknown", with a warning.

    Parameters
    ----------
    values
        A value for each of the problem's variables. The certificate's `coef` lists them in the order of
        `problem.variables()`, row by row.
    tol
        The largest relative gap, and relative violation of a constraint, that passes. The gap is relative
        to the optimal objective, but to no more than the objective varies, so a constant changes nothing.
        If the optimum is zero, it is relative to what moving the variables by a thousandth does, but to
        no more than dropping a typical entry does.
    """
    tol = as_number(tol, "tol", positive=True)
    _require_convex(problem)
    candidate = _flat_values(problem, values)
    with backends.COMPILING:
        around = Neighbourhood(problem, candidate)
    objective, infeasibility = around.objective(candidate), around.violation(candidate)
    verdict: Verdict = "infeasible"
    gap = size = np.nan
    if infeasibility <= tol:
        verdict, gap, size = _compare(around, candidate, objective, infeasibility, tol)
    relative = max(gap, 0.0) / size
    if verdict == "unknown":
        bounds.warn_unknown(relative, tol)
    names = [
        f"{variable.name()}{list(place) if place else ''}"
        for variable in problem.variables()
        for place in np.ndindex(variable.shape)
    ]
    return Certificate(
        verdict=verdict,
        basis="solver's dual bound",
        tol=tol,
        objective=objective if isinstance(problem.objective, cp.Minimize) else -objective,
        gap=max(gap, 0.0),
        relative_gap=relative,
        kkt_residual=np.nan,
        infeasibility=infeasibility,
        slackness=np.nan,
        lam=np.nan,
        implied_lam=None,
        names=tuple(names),
        coef=candidate,
        gradient=np.full_like(candidate, np.nan),
        residuals=np.full_like(candidate, np.nan),
    )


def _compare(
    around: Neighbourhood, candidate: Vector, objective: float, infeasibility: float, tol: float
) -> tuple[Verdict, float, float]:
    """The verdict, the gap, and what the gap is relative to."""
    best, bound, failures = None, around.floor, []
    size = most = np.nan
    for shrink, solver in product(_STEPS, bounds.default_solvers()):
        if 0 < shrink < 1e-3 and most == size:  # the shortest steps serve only to tell an optimum from zero
            break
        try:
            run, answer = around.solve(solver, candidate if best is None else best, shrink)
        except InputError:  # the solver cannot take these cones
            continue
        failures.append(run.failure)
        bound = max(bound, run.bound)
        if answer is not None and around.violation(answer) <= 1e-9:
            best = answer if best is None else min(best, answer, key=around.objective)
        least = objective if best is None else min(around.objective(best), objective)
        size, most, rounding = around.sizes(candidate if best is None or least == objective else best, bound)
        gap = objective - bound
        # A loose bound cannot show what a violation gains, so a feasible point must do as well.
        gain = 0.0 if not infeasibility else np.inf if best is None else around.objective(best) - objective
        if max(abs(gap), objective - least, gain) <= tol * size:
            return "optimal", gap, size
        allowed = tol * most + 100 * rounding
        if gap < -allowed and infeasibility > 0:  # it gains more than tol from the little that it violates
            return "infeasible", gap, size
        if objective - least > allowed or (gap > allowed and abs(least - bound) <= 1e-2 * tol * size):
            return "suboptimal", max(gap, objective - least), size
    if set(failures) == {"unbounded"}:
        return "suboptimal", np.inf, size
    return "unknown", objective - bound, size


def _require_convex(problem: cp.Problem) -> None:
    if not isinstance(problem, cp.Problem):
        raise InputError(
            f"expected a cvxpy.Problem, not a {type(problem).__name__}. For an lc.Problem, use lc.certify."
        )
    if not problem.is_dcp() or problem.is_mixed_integer():
        raise InputError(
            "the problem is not convex, so no dual bound can certify it. Write it so that it follows the DCP "
            "rules, with no integer variables."
        )
    if not problem.variables():
        raise InputError("the problem has no variables, so there is nothing to judge. Pass one that has.")
    for leaf in [*problem.variables(), *problem.parameters(), *problem.constants()]:
        if leaf.is_complex():
            raise InputError("the problem is complex. Write it in real and imaginary parts.")
    for parameter in problem.parameters():
        if parameter.value is None:
            raise InputError(f"the parameter {parameter.name()} has no value. Set its .value first.")


def _flat_values(problem: cp.Problem, values: Mapping[cp.Variable, Any]) -> Vector:
    if not isinstance(values, Mapping) or not all(isinstance(key, cp.Variable) for key in values):
        raise InputError("the candidate must map CVXPY variables to values. Pass {variable: value}.")
    given, parts = {variable.id: value for variable, value in values.items()}, []
    for variable in problem.variables():
        name, value = variable.name(), given.pop(variable.id, None)
        if value is None:
            raise InputError(
                f"the variable {name} has no value in the candidate. Pass one for every variable."
            )
        value = as_floats(dense(value) if hasattr(value, "toarray") else value, f"the value of {name}")
        if np.squeeze(value).shape != tuple(k for k in variable.shape if k != 1):
            raise InputError(f"the value of {name} has shape {value.shape}. Pass shape {variable.shape}.")
        if not np.isfinite(value).all():
            raise InputError(f"the value of {name} holds NaN or inf. Pass finite numbers.")
        parts.append(value.ravel())
    if given:
        raise InputError(
            "the candidate has a variable that is not in the problem. Pass only the problem's own."
        )
    return np.concatenate(parts)
