"""Our own answers, and the verdict on anyone's."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np

from lasso_cvx.errors import InputError, SolveError
from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.certificate import Certificate, Verdict
from lasso_cvx.optimality.evidence import Evidence
from lasso_cvx.solving.answer import Answer
from lasso_cvx.solving.backends import ACTIVE_SET
from lasso_cvx.solving.conic import bounds
from lasso_cvx.solving.conic.program import Proposal
from lasso_cvx.solving.conic.search import GOOD_ENOUGH, Found, Search
from lasso_cvx.solving.conic.strengths import limiting_lam
from lasso_cvx.solving.conic.symbolic import Symbolic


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
            with suppress(Scaled.Reached):  # the caller then solves again
                evidence = replace(evidence, lam=np.array([limiting_lam(symbolic) * scaled.unit]))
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
        scaled.require_unreached(best.fit.x, best.fit.x0)
        proposal = best.proposal
    except SolveError:
        lam = np.nan if budget else strength
        proposal = Proposal(0 * coef, symbolic.units.shift, lam, -np.inf, np.nan, np.nan * coef)
    with np.errstate(over="ignore", invalid="ignore"):
        x, x0 = scaled.from_user(coef, intercept or 0.0)
        if intercept is None and scaled.intercept:
            x0 = symbolic.best_shift(scaled.design.times(x), proposal.x0, symbolic.units.scale)
        scaled.require_unreached(x, x0)
        fit = symbolic.fit(x, x0, strength, budget)
        if overlap is not None:  # the split's two parts pay for what they share, and neither is negative
            shared = overlap / scaled.factor
            fit = fit._replace(
                penalty=fit.penalty + scaled.regulariser.overlap(shared),
                violation=max(fit.violation, -shared.min() / symbolic.units.scale),
            )
        evidence = replace(
            search.evidence(fit, proposal, strength, False, best and best.fit), coef=coef[None].copy()
        )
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
    if best is None or search.infeasibility(best.fit, strength) > GOOD_ENOUGH:
        return False
    lead = evidence.objective[0] - search.objective(best.fit, strength) * search.symbolic.scaled.unit
    sharp = search.error(best, strength) <= 1e-2 * tol and evidence.relative_gap[0] > 0
    return sharp or not lead <= tol * evidence.size[0]
