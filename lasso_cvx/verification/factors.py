"""The factors by which solvers commonly get the strength wrong, and what each suggests."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from lasso_cvx.model.arrays import Vector
from lasso_cvx.verification.subject import Finding, Subject


class Factor(NamedTuple):
    value: float
    text: str
    hint: str = ""


def nearest_factor(subject: Subject, k: float) -> Factor:
    """The familiar factor that is closest to k."""
    problem = subject.scaled.problem
    n = problem.largest_sample_size

    def hint(squared: str, other: str) -> str:
        return f"is your loss {squared if subject.scaled.quadratic else other}?"

    factors = [
        Factor(2, "2", hint("RSS/4n", "half the mean, or your penalty doubled")),
        Factor(1 / 2, "1/2", hint("RSS/n", "twice the mean, as a deviance is")),
        Factor(1 / n, "1/n", hint("RSS/2", "a sum rather than a mean")),
        Factor(1 / (2 * n), "1/(2n)", hint("RSS", "twice the sum, as a deviance is")),
        Factor(n, "n", "is lam multiplied by n although the loss is already a mean?"),
        Factor(2 * n, "2n", "is lam multiplied by 2n although the loss is already a mean?"),
        Factor(n**0.5, "sqrt(n)", "are columns scaled to unit length rather than unit variance?"),
        Factor(n**-0.5, "1/sqrt(n)", "are columns of unit length scaled to unit variance?"),
    ]
    if problem.sample_weight is not None:
        share = float(1 / problem.sample_weight.mean())
        factors.append(Factor(share, "n/sum(weights)", "is the loss divided by n, not by the weights' sum?"))
    if q := getattr(problem.penalty, "q", None):
        factors.append(Factor(1 / q, "1/q", "is your penalty sum|b|^q / q, or its slope missing the q?"))
    nearest = min(factors, key=lambda factor: abs(np.log(k / factor.value)))
    return nearest._replace(hint="") if subject.budget else nearest


def strength_finding(subject: Subject, factor: Factor) -> Finding:
    """The words for an answer that is optimal at the strength times this factor."""
    if subject.budget:
        as_lam = abs((subject.certificate.implied_lam or 0) / subject.strength - 1) < 1e-3
        hint = ": is t used as lam?" if as_lam else ""
        return Finding("budget scaled", f"optimal for t × {factor.text}{hint}")
    if not factor.hint and _is_lipschitz(subject, factor.value):
        return Finding(
            "threshold lacks step",
            f"optimal for lam × {factor.text}, the gradient's Lipschitz constant L: "
            "does the threshold lack the step size, and use lam in place of lam / L?",
        )
    return Finding("lam scaled", f"optimal for lam × {factor.text}" + (factor.hint and f": {factor.hint}"))


def _is_lipschitz(subject: Subject, k: float) -> bool:
    """Whether k is the top eigenvalue of X'X/n, centred or not, times the loss's greatest curvature."""
    scaled = subject.scaled
    design, scale, p = scaled.design, scaled.columns.scale, len(subject.x)
    if p < 2 or not subject.smooth:
        return False
    curvature = float(scaled.loss.curvature(np.zeros(1), np.zeros(1))[0])

    def top(centre: Vector) -> float:
        def times(b: Vector) -> Vector:
            return scale * design.transposed(scaled.w * design.times(scale * b)) + centre * (centre @ b)

        start = np.random.default_rng(0).normal(size=p)
        return float(eigsh(LinearOperator((p, p), times, dtype=float), 1, v0=start, tol=1e-6)[0][0])

    centres = [np.zeros(p), *[scaled.columns.centre] * scaled.intercept]
    return any(abs(curvature * top(centre) / k - 1) < 2e-3 for centre in centres)
