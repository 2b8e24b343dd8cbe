"""Exact zeros, bounds and ties in an interior-point solver's answer."""

from __future__ import annotations

import numpy as np

from lasso_cvx.model.arrays import Vector
from lasso_cvx.solving.custom.symbolic import Fit, Symbolic

_DISTANCES = (1e-9, 1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3)


def tidy(symbolic: Symbolic, fit: Fit, lam: float, limit: float | None, step: Vector) -> Fit:
    """Round coefficients to zero, a bound or their neighbour, from ever farther, while that does no harm.

    Clearing dust lowers loss + lam * penalty, and clearing a coefficient that is truly small raises it.
    Within the solver's own precision, the rounding is allowed to cost about as much as that precision.
    `limit` is the budget, if there is one, and `step` the natural size of each coefficient.
    """
    terms = symbolic.scaled.terms
    lower, upper = terms.bounds

    def merit(other: Fit) -> float:
        return other.loss + (lam * other.penalty if lam > 0 else 0)

    def excess(other: Fit) -> float:
        over = 0 if limit is None else (other.penalty - limit) / (limit or symbolic.typical_penalty)
        return max(other.violation, over)

    size = symbolic.size(merit(fit))
    for distance in _DISTANCES:
        for tie in (False, True) if terms.functions or terms.couples else (False,):
            x, near = fit.x, distance * step
            if tie:
                x = _tied(x, symbolic.scaled.factor, near)
            else:
                x = np.where(np.abs(x) <= near, 0, x)
                x = np.where(x <= lower + near, lower, np.where(x >= upper - near, upper, x))
            if np.array_equal(x, fit.x):
                continue
            other = symbolic.fit(x, fit.x0)
            allowed = size * (1e-9 if distance <= 1e-7 else 1e-15)
            if not np.isfinite(merit(fit)) or (
                merit(other) <= merit(fit) + allowed and excess(other) <= max(excess(fit), 1e-9)
            ):
                fit = other
    return fit


def _tied(x: Vector, factor: Vector, near: Vector) -> Vector:
    """x, with each run of nearly equal, non-zero coefficients at its mean."""
    b, near = x * factor, near * factor
    joined = (np.abs(np.diff(b)) <= np.minimum(near[1:], near[:-1])) & (b[1:] != 0) & (b[:-1] != 0)
    if not (np.abs(np.diff(b))[joined] > 4e-16 * np.abs(b[1:][joined])).any():
        return x
    run = np.cumsum(np.append(0, ~joined))
    counts = np.bincount(run)
    return np.where(counts[run] > 1, (np.bincount(run, b) / counts)[run] / factor, x)


def coefficients(symbolic: Symbolic, fit: Fit) -> tuple[Vector, float]:
    """The fit in the user's units, where neighbours that differ only by rounding are equal."""
    coef, intercept = symbolic.scaled.to_user(fit.x, fit.x0)
    first = np.append(True, np.abs(np.diff(coef)) > 8e-16 * np.abs(coef[1:]))
    return coef[first][np.cumsum(first) - 1], float(intercept)
