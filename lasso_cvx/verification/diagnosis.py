"""Why an answer is wrong. Each test either is sure or passes the answer on; the vaguest come last."""

from __future__ import annotations

import numpy as np

from lasso_cvx.model.arrays import Indices, Vector
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.verification import patterns
from lasso_cvx.verification.neighbours import UNSURE, neighbouring_problem
from lasso_cvx.verification.subject import Finding, Subject

# Causes that many different bugs can lead to.
SYMPTOMS = ("all zero", "unpenalised", "infeasible", "stopped early")
_STOPPED = Finding(
    "stopped early",
    "not converged, and optimal for no neighbouring problem: has the solver stopped early? "
    "Tighten its tolerance, or allow more iterations.",
)


def diagnose(subject: Subject) -> Finding:
    """The cause, or empty words where there is doubt."""
    if subject.certificate.verdict == "unknown" or not np.abs(subject.x).max() < 1e50:
        return UNSURE
    if subject.scaled.problem.max_loss is not None:
        return _infeasible(subject) or _all_zero(subject) or UNSURE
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
    outside = np.abs(subject.x - np.clip(subject.x, *subject.scaled.regulariser.bounds))
    if len(columns := np.flatnonzero(outside > subject.tol)):
        return Finding("infeasible", f"a bound or sign is broken by {subject.certificate.listed(columns)}")
    if (problem := subject.scaled.problem).max_loss is not None:
        loss = problem.at(lam=0).objective(subject.candidate.coef, subject.intercept)
        if loss > problem.max_loss:
            return Finding("infeasible", f"its loss, {loss:.8g}, is over the limit of {problem.max_loss:.8g}")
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
    excess = certificate.objective - optimum.objective
    to_fall = scaled.null_objective * scaled.unit - optimum.objective
    exact = certificate.residuals[subject.support] <= 1e-8 * certificate.residuals.max()
    if len(exact) < 3 or exact.mean() >= 0.5 or not excess < to_fall:
        return None
    if exact[-1]:  # a sweep of coordinate descent leaves the last coordinate that it moved exact
        return _STOPPED
    best = optimum.coef / scaled.factor
    error, false = subject.x - best, subject.support & (best == 0)
    # A thresholding step keeps a false non-zero alive only while the gradient pulls its way.
    opposed = np.count_nonzero(false & (subject.x * subject.correlation < 0))
    columns = np.flatnonzero(np.abs(error) > 1e-6 * np.abs(error).max())
    if len(columns) < 3 or excess > 0.5 * to_fall or opposed > 0.3 * false.sum():
        return None
    return _STOPPED if _left_by_descent(scaled, columns, error[columns], best[columns]) else None


def _left_by_descent(scaled: Scaled, columns: Indices, error: Vector, best: Vector) -> bool:
    """Descent falls short of the optimum, and leaves its error where the loss is flattest.

    Either must be more marked than in all but one of a hundred random errors on the same columns.
    """
    draws = np.random.default_rng(0).normal(size=(100, len(columns)))
    errors, design = np.vstack([error, draws]), scaled.design.take(columns)
    rise = np.array([scaled.w @ design.times(one) ** 2 for one in errors])
    lengths = (np.linalg.norm(errors * unit, axis=1) for unit in (1, scaled.factor[columns]))
    flatness = [rise / length**2 for length in lengths]  # with and without standardising
    measures = np.array([errors @ best / np.linalg.norm(errors, axis=1), *flatness])
    return bool(((measures[:, 1:] <= measures[:, :1] * (1 + 1e-9)).sum(axis=1) <= 1).any())
