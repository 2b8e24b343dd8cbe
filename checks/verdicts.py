"""The verdict of the independent checkers on the library's answer to a `checks.case.Case`."""

import contextlib

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

import lasso_cvx as lc
from checks import fenchel, last_digit, textbook
from checks.hints import hints

CONFIRMED = ("exact", "within 1e-6", "to the last digit")


def verdict(case, fit):
    """One of `CONFIRMED`, "false optimal" or "unconfirmed".

    "exact" and "within 1e-6" are proved for the data as given. "to the last digit" is within 1e-6 for data
    that was exhibited, each entry within one unit in the last place of the given one.
    """
    options = case.options
    strength = {"t": fit.t, "multiplier": fit.lam} if fit.problem.lam is None else {"lam": fit.lam}
    answer, formula, hint = (fit.coef, fit.intercept), _formula(case, fit, options), None
    if case.traits["form"] == "variant":
        model = fenchel.Model(case.X, case.y, **formula)
        report = model.check(*answer, **strength)
        # Hints cost a solve each, so they are fetched only to reach the grade that the library claims.
        wanted = 1e-10 if fit.certificate.relative_gap <= 1e-10 else 1e-6
        candidates = hints(model, *answer, **strength)
        while not report.error <= wanted and (candidate := next(candidates, None)) is not None:
            other = model.check(*answer, **strength, hint=candidate)
            if other.gap < report.gap:
                report, hint = other, candidate
        gap = report.gap / report.size
    else:
        X = case.X.toarray() if sp.issparse(case.X) else case.X  # which it centres more precisely
        form = {"loss": formula["loss"], "q": formula.get("q", 1), "pilot": fit.pilot}
        report = textbook.check(X, case.y, *answer, **strength, **form, **options)
        gap = report.relative_gap
    if abs(gap) <= 1e-10 and report.infeasibility <= 1e-9:
        return "exact"
    if abs(gap) <= 1e-6 and report.infeasibility <= 1e-6:
        return "within 1e-6"
    exhibit = last_digit.explain(case.X, case.y, *answer, **strength, **formula, hint=hint)
    if exhibit.report.error <= 1e-6:
        return "to the last digit"
    return "false optimal" if _refuted(case, fit, formula, strength) else "unconfirmed"


def by_cvxpy(fit, solver):
    """The problem, and the coefficients and intercept of plain CVXPY if it claims to have solved it."""
    problem = fit.problem if fit.problem.s is None else fit.problem.at(t=fit.t)
    with contextlib.suppress(Exception):
        form = lc.to_cvxpy(problem)
        form.problem.solve(solver)
        if form.problem.status == cp.OPTIMAL:
            return problem, (form.coef.value, float(form.intercept.value))
    return problem, None


def _formula(case, fit, options):
    """The options of `fenchel.Model`. A garotte is a weighted lasso that keeps its pilot's signs."""
    if case.traits["form"] != "garotte":
        return case.formula | options
    size = np.abs(fit.pilot)
    weights = np.where(size > 0, options.get("penalty_weights", 1) / (size + (size == 0)), np.inf)
    bounds = np.where(fit.pilot < 0, -np.inf, 0), np.where(fit.pilot > 0, np.inf, 0)
    return case.formula | options | {"standardize": False, "penalty_weights": weights, "bounds": bounds}


def _refuted(case, fit, formula, strength):
    """Whether the answer is infeasible, or Clarabel finds a feasible one that is better."""
    model = fenchel.Model(case.X, case.y, **formula)
    ours = model.check(fit.coef, fit.intercept, **strength)
    if ours.infeasibility > 1e-6:
        return True
    answer = by_cvxpy(fit, "CLARABEL")[1]
    if answer is None:
        return False
    other = model.check(*answer, **strength)
    return other.infeasibility <= 1e-12 and ours.objective - other.objective > 1e-6 * ours.size
