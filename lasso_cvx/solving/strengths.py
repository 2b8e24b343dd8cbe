"""A problem made ready to solve, and its natural lams: `lam_max`, and the default grid."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from lasso_cvx.errors import InputError, SolveError
from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.penalties import Bridge
from lasso_cvx.model.problem import Problem
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.solving import conic as custom
from lasso_cvx.solving.drivers.convex import exact_point
from lasso_cvx.solving.drivers.lam_max import user_lam_max
from lasso_cvx.solving.drivers.outliers import clipping_of, widening
from lasso_cvx.solving.drivers.root_finding import typical_lam


def prepare(problem: Problem) -> Scaled:
    """The conditioned problem, with its pilot fitted."""
    if not isinstance(problem, Problem):
        raise InputError(
            f"expected a Problem, not a {type(problem).__name__}. Build one, as in lc.lasso(X, y, lam=0.1)."
        )
    return Scaled.of(problem, _pilot, clipping_of(problem))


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


def lam_max(problem: Problem) -> float:
    """The least lam at which the penalty of the optimum is zero: for a lasso, all penalised coefficients.

    For a bridge with q < 1 it is a lam from which zero is proved to be the global minimum. With users'
    own terms it is approximate.
    """
    scaled = prepare(problem)
    top = user_lam_max(scaled)
    if np.isinf(top):
        raise InputError(
            "no lam makes this penalty exactly zero: it is smooth at zero (as a bridge with q > 1 is), or "
            "the constraints forbid it. lc.solve_path chooses a grid without lam_max."
        )
    return top


def lam_grid(scaled: Scaled, count: int, ratio: float | None = None) -> Vector:
    """Scaled lams that fall geometrically from where the fit is zero, or nearly so.

    They end at `ratio` of that. By default it is 1e-3, or 1e-2 with no more observations than columns; a
    penalty that is smooth at zero gets a longer range, because its fit shrinks more slowly.
    """
    depth = 1e-3 if scaled.problem.largest_sample_size > scaled.design.shape[1] else 1e-2
    try:
        top = user_lam_max(scaled) / scaled.unit
    except SolveError:  # a grid needs only the right order of magnitude
        top = np.inf
    if np.isinf(top):
        top, middle = _smooth_range(scaled)
        depth *= middle / top
    elif not scaled.regulariser.convex:
        depth **= 1.5
    top = top if top > 1e-14 * _typical(scaled) else _typical(scaled)  # every lam gives the same fit
    return top * (depth if ratio is None else ratio) ** (np.arange(count) / max(count - 1, 1))


def _typical(scaled: Scaled) -> float:
    return (
        typical_lam(scaled.regulariser, scaled.null_correlation)
        if scaled.numeric
        else custom.typical_lam(scaled)
    )


def _smooth_range(scaled: Scaled) -> tuple[float, float]:
    """The lams at which the largest coefficient is about a thousandth of its own fit, and all of it."""
    if not scaled.numeric or not scaled.regulariser.admits_zero or not scaled.null_correlation.any():
        return 100 * _typical(scaled), _typical(scaled)

    def balance(share: float) -> Any:
        correlation = np.abs(scaled.null_correlation)
        slope = scaled.regulariser.gradient(np.full_like(correlation, share * correlation.max()))
        return (correlation[slope > 0] / slope[slope > 0]).max(initial=0) or _typical(scaled)

    return float(balance(1e-3)), float(balance(1.0))
