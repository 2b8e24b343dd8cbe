"""Exact zeros, bounds and ties in an interior-point solver's answer."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from lasso_cvx.model.arrays import Vector
from lasso_cvx.solving.conic.measure import Measure
from lasso_cvx.solving.conic.symbolic import Fit

_DISTANCES = (1e-9, 1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3)


def round_answer(measure: Measure, fit: Fit, lam: float) -> Fit:
    """Round coefficients to zero, a bound or their neighbour, from ever farther, while that does no harm.

    Clearing what a solver left near zero lowers loss + lam * penalty, and clearing a coefficient that is
    truly small raises it. Within the solver's own precision, the rounding is allowed to cost about as much as
    that precision.
    """
    symbolic, regulariser, scale = measure.symbolic, measure.scaled.regulariser, measure.scale(fit)
    lower, upper = regulariser.bounds

    def merit(other: Fit) -> float:
        return other.loss + (lam * other.penalty if lam > 0 else 0)

    excess = measure.infeasibility
    step = symbolic.units.scale * np.minimum(symbolic.variable_scale(measure.strength), scale.length)

    def rounded(x: Vector, near: Vector) -> Vector:
        x = np.where(np.abs(x) <= near, 0, x)
        return np.where(x <= lower + near, lower, np.where(x >= upper - near, upper, x))

    moves: list[Callable[[Vector, Vector], Vector]] = [rounded]
    if regulariser.functions or regulariser.couples:
        moves.append(partial(_tied, symbolic.scaled.factor))
    for distance in _DISTANCES:
        # A move that changes nothing from the farthest distance changes nothing from a nearer one.
        if not any(np.any(move(fit.x, _DISTANCES[-1] * step) != fit.x) for move in moves):
            break
        for move in moves:
            if np.array_equal(x := move(fit.x, distance * step), fit.x):
                continue
            other = measure.fit(x, fit.x0)
            allowed = scale.size * (1e-9 if distance <= 1e-7 else 1e-15)
            if not np.isfinite(merit(fit)) or (
                merit(other) <= merit(fit) + allowed and excess(other) <= max(excess(fit), 1e-9)
            ):
                fit = other
    return fit


def _tied(factor: Vector, x: Vector, near: Vector) -> Vector:
    """x, with each run of nearly equal, non-zero coefficients at its mean."""
    b, near = x * factor, near * factor
    jumps = np.abs(b[1:] - b[:-1])
    joined = (jumps <= np.minimum(near[1:], near[:-1])) & (b[1:] != 0) & (b[:-1] != 0)
    if not (jumps[joined] > 4e-16 * np.abs(b[1:][joined])).any():
        return x
    run = np.cumsum(np.append(0, ~joined))
    counts = np.bincount(run)
    return np.where(counts[run] > 1, (np.bincount(run, b) / counts)[run] / factor, x)
