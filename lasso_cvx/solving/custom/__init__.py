"""Problems with terms that are known only through CVXPY."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lasso_cvx.errors import InputError, LassoCvxError, SolveError
from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.certificate import Certificate, Verdict
from lasso_cvx.optimality.evidence import Evidence
from lasso_cvx.solving.answer import Answer
from lasso_cvx.solving.backends import ACTIVE_SET
from lasso_cvx.solving.custom import bounds
from lasso_cvx.solving.custom.program import Proposal
from lasso_cvx.solving.custom.search import Found, Search
from lasso_cvx.solving.custom.symbolic import Symbolic


def answers(scaled: Scaled, strengths: Vector, budget: bool, solver: str | None, tol: float) -> list[Answer]:
    """An answer for each scaled lam or budget, in the order given. With tol = inf, the solver's own."""
    if solver == ACTIVE_SET:
        raise InputError(
            "ACTIVE_SET needs numeric methods, and your own terms are known only through CVXPY. Pass "
            "solver=None, or subclass lc.losses.Loss or lc.penalties.Separable and add the methods."
        )
    symbolic = Symbolic(scaled)
    search = Search(symbolic, budget, reuse=len(strengths) > 2, refine=bool(np.isfinite(tol)))
    found: dict[float, Answer] = {}
    for strength in sorted(set(strengths.tolist()), reverse=not budget):
        best = search.best(strength, solver, tol)
        evidence = search.evidence(best.fit, best.proposal, strength)
        if budget and not strength:
            evidence = replace(evidence, lam=np.array([_vanishing_lam(symbolic) * scaled.unit]))
        found[strength] = Answer(evidence, 0, best.solver)
    if (worst := max(answer.error for answer in found.values())) > tol:
        bounds.warn_unknown(worst, tol)
    return [found[strength] for strength in strengths.tolist()]


def judge(
    scaled: Scaled,
    strength: float,
    budget: bool,
    coef: Vector,
    intercept: float | None,
    tol: float,
    overlap: Vector | None,
) -> tuple[Certificate, Evidence, Answer | None]:
    """Judge coefficients in the user's units against our own answer and its dual bound."""
    symbolic, strength = Symbolic(scaled), strength if budget else strength / scaled.unit
    search, best = Search(symbolic, budget), None
    try:
        best = search.best(strength, None, tol)
        proposal = best.proposal
    except SolveError:
        lam = np.nan if budget else strength
        proposal = Proposal(0 * coef, symbolic.units.shift, lam, -np.inf, np.nan, np.nan * coef)
    with np.errstate(over="ignore", invalid="ignore"):
        x, x0 = scaled.from_user(coef, intercept or 0.0)
        if intercept is None and scaled.intercept:
            x0 = symbolic.best_shift(scaled.design.times(x), proposal.x0, symbolic.units.scale)
        fit = symbolic.fit(x, x0)
        if overlap is not None:  # the split's two parts pay for what they share, and neither is negative
            shared = overlap / scaled.factor
            fit = fit._replace(
                penalty=fit.penalty + 2 * float(scaled.terms.kink @ np.maximum(shared, 0)),
                violation=max(fit.violation, -shared.min() / symbolic.units.scale),
            )
        evidence = replace(search.evidence(fit, proposal, strength, own=False), coef=coef[None].copy())
        failure: Verdict = "suboptimal" if _beaten(search, best, evidence, strength, tol) else "unknown"
        certificate = evidence.certificate(0, scaled.problem, tol, failure)
    if certificate.verdict == "unknown":
        bounds.warn_unknown(certificate.relative_gap, tol)
    return (
        certificate,
        evidence,
        best and Answer(search.evidence(best.fit, proposal, strength), 0, best.solver),
    )


def _beaten(search: Search, best: Found | None, evidence: Evidence, strength: float, tol: float) -> bool:
    if best is None or search.shortfall(best.fit, strength) > 1e-8:
        return False
    lead = evidence.objective[0] - search.objective(best.fit, strength) * search.symbolic.scaled.unit
    sharp = search.error(best, strength) <= 1e-2 * tol and evidence.relative_gap[0] > 0
    return sharp or not lead <= tol * evidence.size[0]


def typical_lam(scaled: Scaled) -> float:
    """A scaled lam at which the penalty matters about as much as the loss."""
    symbolic = Symbolic(scaled)
    return symbolic.units.spread / symbolic.typical_penalty


def full_penalty(scaled: Scaled) -> float:
    """The penalty of the unpenalised fit; about the smallest, where that fit is not unique."""
    symbolic = Symbolic(scaled)
    search = Search(symbolic, False)
    free = search.best(0.0, None, 1e-6).fit
    # As lam falls to zero the fit tends to the unpenalised one with the least penalty, in the end linearly.
    lam = symbolic.units.spread / max(symbolic.typical_penalty, np.nan_to_num(free.penalty, posinf=0))
    near, nearer = (search.best(share * lam, None, 1e-6).fit.penalty for share in (2e-5, 1e-5))
    settled = free.penalty - nearer <= 3 * (nearer - near) + 1e-6 * abs(nearer)
    unique = scaled.design.shape[0] > scaled.design.shape[1] and nearer - near > 0.01 * abs(nearer)
    return free.penalty if settled or unique else 2 * nearer - near


def vanishing_lam(scaled: Scaled) -> float:
    """A scaled lam just above the least at which the penalty is zero; inf where there is none."""
    return _vanishing_lam(Symbolic(scaled))


def _vanishing_lam(symbolic: Symbolic) -> float:
    """The limit of the budget's multiplier as the budget falls to zero."""
    search, last = Search(symbolic, True), np.nan
    for share in (1e-3, 1e-4, 1e-5, 1e-6):
        try:
            lam = search.best(share * symbolic.typical_penalty, None, 1e-6).proposal.lam
        except LassoCvxError:
            break
        if lam * symbolic.typical_penalty <= 1e-7 * symbolic.units.spread:
            return 0.0
        if abs(lam - last) <= 2e-3 * lam:
            return (lam + abs(lam - last) / 9) * (1 + 1e-4)
        last = lam
    return np.inf
