"""The verdict on anyone's answer."""

from __future__ import annotations

from typing import Any

from lasso_cvx.model.arrays import as_number
from lasso_cvx.model.problem import Problem
from lasso_cvx.optimality.certificate import Certificate
from lasso_cvx.solving.judge import given_strength, judge
from lasso_cvx.solving.strengths import prepare
from lasso_cvx.verification.candidate import as_candidate


def certify(problem: Problem, coef: Any, intercept: float | None = None, tol: float = 1e-6) -> Certificate:
    """Judge anyone's answer to a problem."""
    scaled, tol = prepare(problem), as_number(tol, "tol", positive=True)
    coef, intercept, overlap = as_candidate(problem, coef, intercept)
    return judge(scaled, *given_strength(scaled), coef, intercept, tol, overlap).certificate
