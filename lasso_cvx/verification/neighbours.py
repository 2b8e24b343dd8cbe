"""Which neighbouring problem a wrong answer solves.

A neighbour is a reading of the data, a shape of the thresholds and a factor on the strength. It explains
the answer if its optimality conditions hold far better than the problem's own, on enough coefficients to
rule out chance, and no rival as simple does nearly as well.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.regulariser import Regulariser
from lasso_cvx.optimality import kkt
from lasso_cvx.optimality.dual import Dual
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving.drivers.local_linear_approximation import tangent
from lasso_cvx.verification.factors import Factor, nearest_factor, strength_finding
from lasso_cvx.verification.readings import STANDARDISED, Reading, penalties, readings
from lasso_cvx.verification.subject import Finding, Subject

UNSURE = Finding("", "")  # some neighbour fits, so no vaguer cause should be named either
_MARGIN = 20  # how many times better an explanation must fit than the problem, and than its rivals
_CHANCE = 1e-5  # the greatest rough probability of so good a fit by accident


class Trial(NamedTuple):
    """`misfit` is the worst residual over the correlation. `fitted` counts numbers chosen to lessen it."""

    misfit: float
    findings: tuple[Finding, ...]
    factor: Factor | None
    fitted: int

    @property
    def complexity(self) -> int:
        return 2 * (len(self.findings) + (self.factor is not None)) + self.fitted


def neighbouring_problem(subject: Subject) -> Finding | None:
    """The neighbour that the answer solves; `UNSURE` if that is in doubt, and None if none comes near."""
    if not subject.support.any():
        return None
    if not subject.strength:  # no factor leads away from zero
        lam = 0 if subject.budget else subject.certificate.implied_lam or 0
        holds = lam > 0 and np.count_nonzero(subject.support) > 2 and _holds(subject, lam)
        return Finding("lam scaled", f"optimal for lam = {lam:.4g}, not 0") if holds else None
    trials = [trial for reading in readings(subject) for trial in _trials(subject, reading)]
    own = min([1.0, *(trial.misfit for trial in trials if not trial.findings and trial.factor is None)])
    equations = int(subject.support.sum())

    def convincing(trial: Trial) -> bool:
        share = trial.misfit / max(own, 1e-300)
        margin = _MARGIN * 3 ** (trial.complexity - 2 - subject.budget)
        return share * max(margin, _MARGIN) <= 1 and share ** max(equations - trial.fitted, 0) <= _CHANCE

    accepted = [trial for trial in trials if convincing(trial)]
    if not accepted:
        if not subject.smooth:
            return _other_strength(subject)
        near = any(trial.misfit < own / 5 and trial.fitted == subject.budget for trial in trials)
        return UNSURE if near else None
    limit = _MARGIN * max(min(trial.misfit for trial in accepted), 1e-9)
    rivals = [trial for trial in accepted if trial.misfit <= limit]
    best = min(rivals, key=lambda trial: (trial.complexity, trial.misfit))
    if any(trial.complexity == best.complexity and trial.findings != best.findings for trial in rivals):
        return UNSURE
    if best.factor is None:
        return _joined(best.findings)
    if best.findings:
        return _joined((*best.findings, strength_finding(subject, best.factor)))
    return (
        strength_finding(subject, best.factor)
        if _holds(subject, subject.strength * best.factor.value)
        else None
    )


def _joined(findings: tuple[Finding, ...]) -> Finding:
    return Finding(" + ".join(cause for cause, _ in findings), " And also ".join(w for _, w in findings))


def _trials(subject: Subject, reading: Reading) -> Iterator[Trial]:
    """For each shape of the thresholds: the strength as given, times a familiar factor, and as fitted."""
    x, correlation, scaled = reading.x, reading.correlation[None], reading.scaled
    n = scaled.problem.largest_sample_size
    for regulariser, shaped in penalties(reading):
        findings = reading.findings + shaped
        lam = float(
            kkt.implied_lam(
                regulariser, x[None], Dual(correlation, None, None, correlation, correlation, correlation)
            )[0]
        )
        if not 0 < lam < np.inf:
            continue
        k = (float(regulariser.value(x)) if subject.budget else lam * scaled.unit) / subject.strength
        if not 0 < k < np.inf:
            continue
        # Standard deviations with the divisor n - 1 are the same mistake, not a second one.
        ones = [1.0, (n / (n - 1)) ** 0.5] if STANDARDISED in findings and n > 1 else [1.0]
        familiar = nearest_factor(subject, k)
        choices = [(one, None, 0) for one in ones]
        for value, factor, fitted in [*choices, (familiar.value, familiar, 0), (k, Factor(k, f"{k:.4g}"), 1)]:
            misfit = abs(k / value - 1)
            if misfit < 1:  # or it is already no better than the problem's own
                at = lam if subject.budget else lam * value / k
                misfit = np.maximum(misfit, _misfit(subject, reading, regulariser, at))
            if np.isfinite(misfit):
                yield Trial(misfit, findings, factor, fitted + subject.budget)


def _misfit(subject: Subject, reading: Reading, regulariser: Regulariser, lam: float) -> float:
    x, correlation = reading.x, reading.correlation
    if not regulariser.convex:
        regulariser = tangent(reading.scaled.with_regulariser(regulariser), x, lam).regulariser
    sizes = np.abs(correlation[subject.support & regulariser.penalised])
    typical = np.median(sizes) if len(sizes) else np.nan
    worst = float(
        (residuals(regulariser, x, correlation, lam) / np.maximum(np.abs(correlation), typical)).max()
    )
    if reading.intercept_lam is None:
        return worst
    return max(worst, abs(reading.intercept_lam / (lam * reading.scaled.unit) - 1))


def residuals(regulariser: Regulariser, x: Vector, correlation: Vector, lam: float) -> Vector:
    """Stationarity residuals over a step so short that only dust is forgiven."""
    step = 0.01 * np.abs(x).max() / np.abs(correlation).max()
    return kkt.stationarity(regulariser, Points.one(x, 0.0, lam * step), correlation[None] * step)[0] / step


def _holds(subject: Subject, strength: float) -> bool:
    """Whether the gap bears out another strength. Columns that are nearly equal can fool the residuals."""
    candidate = subject.candidate._replace(intercept=None)
    own = subject.certificate
    error = own.kkt_residual if own.basis == "stationarity" else max(own.relative_gap, own.infeasibility)
    other = replace(
        subject, given=type(subject.given)(strength), candidate=candidate, tol=min(error, 1) / 400
    )
    return other.certificate.verdict in ("optimal", "stationary")


def _other_strength(subject: Subject) -> Finding | None:
    """For terms whose conditions need multipliers: try the strength that the answer itself suggests."""
    k = (subject.penalty if subject.budget else subject.certificate.implied_lam or 0) / subject.strength
    if not 0 < k < np.inf or np.count_nonzero(subject.support) < 3:
        return None
    familiar = nearest_factor(subject, k)
    factors = [familiar] * (abs(k / familiar.value - 1) < 0.3) + [Factor(k, f"{k:.4g}")]
    exact = replace(subject, candidate=subject.candidate._replace(intercept=None))
    for factor in factors:
        if replace(exact, given=type(subject.given)(subject.strength * factor.value)).certificate:
            return strength_finding(subject, factor)
    return None
