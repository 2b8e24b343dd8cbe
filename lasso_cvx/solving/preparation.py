"""A problem made ready to solve: conditioned, with its pilot fitted."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lasso_cvx.errors import InputError
from lasso_cvx.model import conditioning
from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.penalties import Bridge
from lasso_cvx.model.problem import Problem
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.model.scaled_matrix import ScaledMatrix
from lasso_cvx.solving.drivers.convex import exact_point
from lasso_cvx.solving.drivers.outliers import widening


def prepare(problem: Problem, several: bool = False) -> Scaled:
    """The conditioned problem, with its pilot fitted. `several` allows several responses."""
    if not isinstance(problem, Problem):
        raise InputError(
            f"expected a Problem, not a {type(problem).__name__}. Build one, as in lc.lasso(X, y, lam=0.1)."
        )
    if several and problem.responses > 1:
        return ScaledMatrix.of(problem)
    problem.require_one_response("this function")
    return Scaled.of(problem)


def _pilot(problem: Problem, choice: str) -> Vector:
    """The unpenalised fit of a loss other than squared, or a lightly ridged one on standardised columns."""
    weights = problem.penalty_weights
    kept = None if weights is None else np.where(np.isinf(weights), np.inf, 1.0)
    scaled = prepare(
        problem.replace(penalty=Bridge(2), penalty_weights=kept, constraints=(), standardize=False)
    )
    if not scaled.numeric:
        raise InputError("a named pilot needs a loss with numeric methods. Pass coefficients as the pilot.")
    return _ridge_fit(scaled, 0.01 if choice == "ridge" else 0.0)


@widening
def _ridge_fit(scaled: Scaled, lam: float) -> Vector:
    point = exact_point(
        scaled.with_regulariser(replace(scaled.regulariser, ridge=np.ones(len(scaled.factor)))), lam
    )
    scaled.require_unreached(point.x[0], point.x0[0])
    return scaled.factor * point.x[0]


conditioning.solve_pilot = _pilot
