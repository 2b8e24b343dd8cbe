"""Why an answer is wrong. Each test either is sure or passes the answer on; the vaguest come last."""

from __future__ import annotations

import numpy as np

from lasso_cvx.verification import patterns
from lasso_cvx.verification.neighbours import UNSURE, neighbouring_problem
from lasso_cvx.verification.subject import Finding, Subject

SYMPTOMS = ("all zero", "infeasible", "stopped early")  # causes that many different bugs can lead to


def diagnose(subject: Subject) -> Finding:
    """The cause, or empty words where there is doubt."""
    if subject.certificate.verdict == "unknown" or not np.abs(subject.x).max() < 1e50:
        return UNSURE
    exact = patterns.wrong_parts, patterns.wrong_intercept, patterns.altered_optimum, patterns.unshrunk
    for test in exact:
        if finding := test(subject):
            return finding
    neighbour = neighbouring_problem(subject)
    if neighbour and neighbour.cause:
        return neighbour
    vague = (_stopped_early,) if neighbour is None else ()
    for test in (patterns.left_out, patterns.other_penalty, _infeasible, _all_zero, *vague):
        if finding := test(subject):
            return finding
    return UNSURE


def _infeasible(subject: Subject) -> Finding | None:
    if subject.certificate.verdict != "infeasible":
        return None
    if subject.budget and subject.penalty > subject.strength * (1 + subject.tol):
        words = f"its penalty, {subject.penalty:.8g}, is over the budget of {subject.strength:.8g}"
        return Finding("infeasible", words)
    outside = np.abs(subject.x - np.clip(subject.x, *subject.scaled.terms.bounds))
    if len(columns := np.flatnonzero(outside > subject.tol)):
        return Finding("infeasible", f"a bound or sign is broken by {subject.certificate.listed(columns)}")
    return None


def _all_zero(subject: Subject) -> Finding | None:
    if subject.support.any() or subject.optimum is None or not subject.optimum.coef.any():
        return None
    return Finding(
        "all zero", f"all zero, but {len(subject.optimum.support)} of the optimum's coefficients are not"
    )


def _stopped_early(subject: Subject) -> Finding | None:
    """An iterate is near the optimum in the ways that descent methods are, and random errors are not."""
    optimum, certificate, scaled = subject.optimum, subject.certificate, subject.scaled
    if optimum is None or certificate.verdict != "suboptimal" or not scaled.numeric:
        return None
    words = "part of the way to the optimum, and optimal for no neighbouring problem: has it stopped early?"
    stopped = Finding("stopped early", words + " Tighten the tolerance, or allow more iterations.")
    excess = certificate.objective - optimum.objective
    to_fall = scaled.null_objective * scaled.unit - optimum.objective
    exact = certificate.residuals[subject.support] <= 1e-8 * certificate.residuals.max()
    if excess < to_fall and len(exact) > 2 and exact[-1] and exact.mean() < 0.5:
        return stopped  # a sweep of coordinate descent leaves the last coordinate that it moved exact
    best = optimum.coef / scaled.factor
    false = subject.support & (best == 0)
    if certificate.relative_gap <= 1e-4:
        return stopped
    # A thresholding step keeps a false non-zero alive only while the gradient pulls its way.
    if excess > 0.5 * to_fall or np.count_nonzero(false & (subject.x * subject.pull < 0)) > 0.2 * false.sum():
        return None
    error = subject.x - best
    curvature = scaled.w @ scaled.design.times(error) ** 2 / (error @ error)
    short = -(error @ best) > 0.7 * np.linalg.norm(error) * np.linalg.norm(best)
    # Descent removes the error along steep directions first; a random error has curvature near 1.
    return stopped if np.count_nonzero(error) > 2 and (short or curvature < 0.6) else None
