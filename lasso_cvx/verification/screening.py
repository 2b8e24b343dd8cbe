"""The coefficients that a duality gap proves to be zero at every optimum.

If the loss's curvature is at most L, the slopes u of any feasible point lie within sqrt(2 L gap) of the
optimum's, in the weighted norm. Conditioned columns have unit norm, so every correlation does too. A
coefficient whose correlation stays below its threshold throughout that range is zero.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lasso_cvx.model.arrays import Indices, Vector
from lasso_cvx.optimality.dual import kkt_violation
from lasso_cvx.verification.subject import Subject


def proved_zeros(subject: Subject) -> Indices:
    """Their positions. Where the argument does not apply, only those that the constraints hold at zero."""
    regulariser, curvature = subject.scaled.regulariser, getattr(subject.scaled.loss, "max_curvature", np.inf)
    lower, upper = regulariser.bounds
    zero = (lower == 0) & (upper == 0)
    if subject.budget and subject.strength == 0:
        return np.flatnonzero(zero | regulariser.penalised)
    in_loss_units = subject.scaled.problem.max_loss is None  # otherwise the gap is one of penalties
    if np.isinf(curvature) or not (subject.smooth and regulariser.convex and in_loss_units):
        return np.flatnonzero(zero)
    radius = np.sqrt(2 * curvature * _excess(subject, curvature)) + 1e-12
    if not np.isfinite(radius):
        return np.flatnonzero(zero)
    size = kkt_violation(regulariser.separable, subject.correlation[None], np.zeros(1))[0]
    lam = _least_multiplier(subject, size - radius)
    zero |= (size + radius < lam * regulariser.l1) & (lower <= 0) & (upper >= 0)
    if any(term.cones for term in regulariser.prox_terms) and regulariser.admits_zero and lam > 0:
        greatest = np.maximum(size + radius, 0)[None]
        zero |= kkt_violation(replace(regulariser, box=None), greatest, np.array([lam]))[0] < 0
    return np.flatnonzero(zero)


def _excess(subject: Subject, curvature: float) -> float:
    """The scaled gap, plus all that rounding or a slight infeasibility may have gained."""
    scaled, certificate, x = subject.scaled, subject.certificate, subject.x
    gap = (certificate.gap + 1e-14 * certificate.objective) / scaled.unit
    if certificate.infeasibility == 0:
        return gap
    if certificate.verdict == "infeasible" or not scaled.regulariser.admits_zero:
        return np.inf
    lam = 2 * certificate.lam / scaled.unit  # a budget's multiplier is our own estimate, so leave room
    outside = np.abs(x - np.clip(x, *scaled.regulariser.bounds))
    steepest = np.sqrt(2 * curvature * scaled.null_objective) + lam * np.abs(scaled.regulariser.gradient(x))
    overspent = max(subject.penalty - subject.strength, 0) if subject.budget else 0
    return float(gap + outside @ steepest + lam * overspent)


def _least_multiplier(subject: Subject, least_correlation: Vector) -> float:
    """The scaled lam, or a lower bound on a budget's: no correlation at the optimum exceeds its threshold."""
    regulariser = subject.scaled.regulariser
    if not subject.budget:
        return subject.strength / subject.scaled.unit
    if regulariser.ridge is not None or regulariser.prox_terms:
        return 0.0
    lower, upper = regulariser.bounds
    unbounded = (np.isinf(lower) | (lower == 0)) & (np.isinf(upper) | (upper == 0)) & (regulariser.l1 > 0)
    return float((least_correlation[unbounded] / regulariser.l1[unbounded]).max(initial=0))
