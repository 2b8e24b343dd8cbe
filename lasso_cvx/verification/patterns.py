"""Marks that a bug leaves on an answer, other than making it the optimum of a neighbouring problem."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.penalties import L1, Bridge, Garotte
from lasso_cvx.verification.neighbours import residuals
from lasso_cvx.verification.readings import NO_INTERCEPT, PENALISED_INTERCEPT, intercept_pull
from lasso_cvx.verification.subject import Finding, Subject


def wrong_parts(subject: Subject) -> Finding | None:
    """The split's difference is right, but its parts are not."""
    overlap = subject.candidate.overlap
    if overlap is None or not overlap.any():
        return None
    if not replace(subject, candidate=subject.candidate._replace(overlap=None)).certificate:
        return None
    size = overlap / subject.scaled.factor
    columns = subject.certificate.listed(np.flatnonzero(np.abs(size) >= 1e-3 * np.abs(size).max()))
    fault = "a part is negative" if -size.min() > size.max() else "both parts are positive"
    return Finding("split parts", f"the difference of the parts is optimal, but {fault} for {columns}")


def wrong_intercept(subject: Subject) -> Finding | None:
    """The coefficients are right, and the intercept is not."""
    given, scaled = subject.candidate.intercept, subject.scaled
    if given is None or not scaled.intercept:
        return None
    if scaled.numeric and subject.optimum is not None and not _intercept_explains(subject, given):
        return None
    best = replace(subject, candidate=subject.candidate._replace(intercept=None))
    if best.certificate.verdict not in ("optimal", "stationary"):
        return None
    if given == 0:
        return NO_INTERCEPT._replace(
            words=f"the coefficients are optimal, but the intercept is 0, not {best.intercept:.6g}: "
            "is it left out, or penalised down to zero?"
        )
    lam = subject.certificate.lam
    if scaled.numeric and abs(intercept_pull(subject, given) * np.sign(given) - lam) < 0.01 * lam:
        return PENALISED_INTERCEPT
    words = f"the coefficients are optimal, but the intercept should be {best.intercept:.6g}"
    if scaled.quadratic and abs(given - scaled.response.shift) <= 1e-6 * abs(given - best.intercept):
        words += ": is it the mean of y, without subtracting mean(X)'b?"
    return Finding("intercept wrong", words)


def _intercept_explains(subject: Subject, given: float) -> bool:
    """Whether the best intercept would close the gap. Asking this first saves a solve."""
    scaled, certificate = subject.scaled, subject.certificate
    x, x0 = scaled.from_user(subject.candidate.coef, given)
    fit, eta = scaled.data_fit, scaled.design.times(x)
    left = certificate.gap - scaled.unit * float(fit.value(eta + x0) - fit.value(eta + fit.best_shift(eta)))
    return (
        certificate.verdict == "suboptimal"
        and left * certificate.relative_gap <= 2 * subject.tol * certificate.gap
    )


def altered_optimum(subject: Subject) -> Finding | None:
    """The optimum was found, and then something was done to it."""
    optimum, coef, scaled = subject.optimum, subject.candidate.coef, subject.scaled
    if optimum is None or not subject.support.any() or not optimum.coef.any():
        return None
    best, count = optimum.coef, np.count_nonzero(subject.support)
    error = np.linalg.norm((coef - best) / scaled.factor)
    # Few coefficients match by accident more easily, so they must match more closely.
    margin = (1e-3 if count > 2 else 1e-6) * min(error, np.linalg.norm(subject.x))

    def equals(other: Vector) -> bool:
        return bool(np.linalg.norm((coef - other) / scaled.factor) <= margin)

    if equals(-best):
        hint = "are the classes swapped?" if scaled.problem.classes else "is a residual or gradient reversed?"
        return Finding("signs flipped", f"the optimum with every sign flipped: {hint}")
    if isinstance(scaled.problem.penalty, Garotte) and equals(optimum.shrinkage):  # type: ignore[arg-type]
        return Finding("shrinkage factors", "the garotte's factors c: multiply them by the pilot")
    reordered = np.empty_like(best)
    reordered[np.argsort(coef)] = np.sort(best)
    if equals(reordered):
        return Finding("reordered", "the optimum's values in another order: are the columns permuted?")
    if equals(best * subject.support):
        lost = np.flatnonzero((best != 0) & ~subject.support)
        smallest = np.abs(best[lost]).max(initial=0) < np.abs(best[subject.support]).min()
        hint = ": are small coefficients rounded to zero?" if smallest else ""
        return Finding("zeroed", f"the optimum, with {subject.certificate.listed(lost)} set to zero{hint}")
    for digits in range(9):
        if count > 1 and equals(best.round(digits)):
            return Finding("rounded", f"the optimum rounded to {digits} decimal places")
    x = best / scaled.factor
    if count > 2 and equals((multiple := subject.x @ x / (x @ x)) * best):
        return Finding("rescaled", f"the optimum multiplied by {multiple:.6g}: is a scaling not undone?")
    return None


def unshrunk(subject: Subject) -> Finding | None:
    """The loss is at its least over the answer's own support."""
    scaled, support = subject.scaled, subject.support
    if not (subject.smooth and support.any()):
        return None
    # Well below lam / 2n, so that a sum mistaken for a mean is not taken for no penalty at all.
    negligible_lam = 0.01 * subject.certificate.lam / scaled.unit / scaled.problem.largest_sample_size
    slopes = np.abs(scaled.regulariser.gradient(subject.x))[support]
    flat = np.abs(subject.correlation) < min(
        negligible_lam * slopes.max(), 1e-6 * np.abs(scaled.null_correlation).max()
    )
    if flat.all():
        return Finding("unpenalised", "the unpenalised fit: is the penalty ignored, or far too weak?")
    if flat[support].all():
        return Finding(
            "not shrunk",
            "the unpenalised fit of its own non-zeros: is the threshold hard, or the support refitted?",
        )
    return None


def left_out(subject: Subject) -> Finding | None:
    """The conditions hold on the support, and fail only at zeros."""
    scaled, support, lam = subject.scaled, subject.support, subject.certificate.lam / subject.scaled.unit
    if not (subject.smooth and scaled.regulariser.convex) or subject.certificate.verdict != "suboptimal":
        return None
    if np.count_nonzero(support) < 2 + subject.budget:
        return None
    if subject.budget:
        lam = max(subject.certificate.implied_lam or 0, 0) / scaled.unit
    misfit = residuals(scaled.regulariser, subject.x, subject.correlation, lam)
    inside = max(misfit[support].max(), 1e-12)
    if not misfit.max() > 1e4 * inside:
        return None
    absent = np.flatnonzero(misfit > 100 * inside)
    if len(absent) > 1 and (subject.x[support] > 0).all() and (subject.correlation[absent] < 0).all():
        return Finding("non-negative", "optimal under b >= 0: does the threshold lose negative values?")
    return Finding(
        "columns left out",
        f"optimal if {subject.certificate.listed(absent)} cannot enter: "
        "does a loop, a screening rule or a sign restriction leave columns out?",
    )


def other_penalty(subject: Subject) -> Finding | None:
    """The correlation on the support follows another power of |b|, or an added ridge."""
    penalty, support = subject.scaled.problem.penalty, subject.support
    if not (subject.smooth and isinstance(penalty, L1 | Bridge)):
        return None
    q, b = getattr(penalty, "q", 1.0), subject.candidate.coef
    weights = np.abs(subject.scaled.user_regulariser.gradient(b))
    used = support & (weights > 0)
    size = np.abs(b[used])
    if len(size) < 4 or size.max() < 1.5 * size.min():
        return None
    correlation = subject.certificate.gradient[used] * np.sign(b[used]) * q * size ** (q - 1) / weights[used]
    if not (correlation > 0).all():
        return None

    share = 1e-3 if len(size) > 5 else 1e-5

    def line(across: Vector, along: Vector) -> tuple[float, bool]:
        """The slope, and whether the line leaves next to nothing of the spread."""
        fitted = np.polynomial.Polynomial.fit(across, along, 1)
        return float(fitted.deriv()(0)), bool(np.abs(fitted(across) - along).max() <= share * np.ptp(along))

    change, straight = line(np.log(size), np.log(correlation / size ** (q - 1)))
    if straight and abs(change) > 1e-3 and q + change > 0:
        name = " (ridge)" if abs(q + change - 2) < 1e-3 else ""
        return Finding(
            "other exponent", f"stationary for the penalty sum|b|^{q + change:.3g}{name}, not q = {q:g}"
        )
    slope, straight = line(size, correlation)
    if q == 1 and straight and slope > 0:
        return Finding("ridge added", f"stationary with {slope:.3g} × sum(b²)/2 added: is it an elastic net?")
    return None
