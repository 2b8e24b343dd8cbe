"""The verdict on anyone's matrix of coefficients."""

from dataclasses import replace
from typing import Any

import numpy as np

from lasso_cvx.model.problem import Problem
from lasso_cvx.model.scaled_matrix import ScaledMatrix
from lasso_cvx.model.several import as_vector, read_answer
from lasso_cvx.optimality.certificate import Certificate
from lasso_cvx.solving.dispatch import given_strength
from lasso_cvx.solving.judge import judge
from lasso_cvx.solving.solution import Solution


def certify_matrix(problem: Problem, coef: Any, intercept: Any, tol: float) -> Certificate:
    """See `certify`. A refused answer gets its suboptimality and its worst columns, but no diagnosis."""
    if isinstance(coef, Solution) and intercept is None and coef.problem.fit_intercept:
        intercept = coef.intercept
    scaled, (coef, intercept) = ScaledMatrix.of(problem), read_answer(problem, coef, intercept)
    with np.errstate(all="ignore"):  # a wrong answer may be of any size
        vector = as_vector(problem, scaled.flat, coef, intercept)
    certificate, _, reference = judge(scaled, given_strength(scaled), vector, None, tol)
    certificate = replace(certificate.as_matrix(coef.shape), coef=coef.copy())
    if certificate or reference is None:
        return certificate
    residuals = certificate.residuals.max(1)
    worst = np.argsort(-residuals, kind="stable")[:5]
    excess = certificate.objective - float(reference.evidence.objective[reference.row])
    return replace(certificate, worst=worst[residuals[worst] > 1e-12], suboptimality=excess)
