"""The certificate of an answer that came from anywhere."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lasso_cvx.errors import SolveError
from lasso_cvx.model.arrays import EPS, Vector
from lasso_cvx.model.dependence import DEPENDENCE_TOL
from lasso_cvx.model.losses import Quantile
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.certificate import Certificate, Verdict
from lasso_cvx.optimality.dual import dual_point, lower_bound
from lasso_cvx.optimality.evidence import Evidence, evaluate
from lasso_cvx.optimality.existence import require_minimum
from lasso_cvx.optimality.points import Points
from lasso_cvx.optimality.scale import Residuals, Scale, strict_scale
from lasso_cvx.solving import conic as custom
from lasso_cvx.solving.answer import Answer
from lasso_cvx.solving.dispatch import clipped_answers, reaches, without_budget
from lasso_cvx.solving.drivers import local_linear_approximation as nonconvex
from lasso_cvx.solving.drivers.budget_range import full_penalty
from lasso_cvx.solving.drivers.convex import exact_point
from lasso_cvx.solving.drivers.nearby import ORDINARY, as_given, data_of
from lasso_cvx.solving.drivers.outliers import widening


class Judgement(NamedTuple):
    """`reference` is our own answer to the problem, if the verdict needed one."""

    certificate: Certificate
    evidence: Evidence
    reference: Answer | None


def given_strength(scaled: Scaled) -> tuple[float, bool]:
    """The problem's lam or budget in the user's units, and whether it is a budget."""
    name, value = scaled.problem.strength
    return value * full_penalty(scaled) if name == "s" and value else value, name != "lam"


@widening
def judge(
    scaled: Scaled,
    strength: float,
    budget: bool,
    coef: Vector,
    intercept: float | None,
    tol: float,
    overlap: Vector | None = None,
) -> Judgement:
    """Judge finite coefficients, in the user's units. With no intercept given, the best one is used.

    The answer's own residuals are tried as the dual point first. If they prove too little, the dual point
    of our own answer is used: any one gives a valid bound, and that bound is checked in NumPy all the same.
    `overlap` is the smaller of the split's two parts, which the penalty pays for twice.
    """
    if not scaled.numeric:
        return Judgement(*custom.judge(scaled, strength, budget, coef, intercept, tol, overlap))
    with np.errstate(over="ignore", invalid="ignore"):
        x, x0 = scaled.from_user(coef, intercept or 0.0)
        fit = scaled.design.times(x)
        if intercept is None:
            x0 = scaled.loss.best_shift(fit, scaled.y, scaled.w) if scaled.intercept else 0.0
        scaled.require_unreached(x, x0)
        point = Points.one(x, x0, 0.0 if budget else strength / scaled.unit)
        if not scaled.regulariser.convex:
            return _judge_stationary(scaled, point, tol)
        return _judge_convex(scaled, strength, budget, point, (fit + x0)[None], tol, overlap)


def _judge_convex(
    scaled: Scaled,
    strength: float,
    budget: bool,
    point: Points,
    eta: Vector,
    tol: float,
    overlap: Vector | None,
) -> Judgement:
    local = without_budget(scaled) if budget and strength == 0 else scaled
    budgets = np.array([strength]) if budget and strength else None

    def measured(point: Points, bound: Vector, optimum: Points, gap: float = 0.0) -> Evidence:
        dual = dual_point(local, point, eta, repair=False)
        evidence = evaluate(local, local.regulariser, slice(None), point, eta, dual, budgets, bound)
        if local is not scaled:
            evidence = replace(evidence, penalty=scaled.regulariser.value(point.x))
        if overlap is not None:
            evidence = _with_overlap(scaled, evidence, overlap, strength, budget)
        size, length = _scale_at(local, optimum, budget, evidence.size[0] / scaled.unit)
        infeasibility = np.maximum(evidence.infeasibility, local.regulariser.violation(point.x) / length)
        # Our own answer's gap shows how finely floats resolve this problem.
        size = np.minimum(np.clip(4e6 * gap, size * scaled.unit, 100 * size * scaled.unit), evidence.size)
        return replace(evidence, size=size, infeasibility=infeasibility)

    needs_multipliers = local.regulariser.linear is not None or isinstance(scaled.loss, Quantile)
    if not (budget or needs_multipliers):
        own = dual_point(local, point, eta)
        evidence = measured(point, lower_bound(local, slice(None), point, own, None), point)
        if evidence.errors[0] <= tol:
            if not scaled.quadratic:
                require_minimum(scaled, eta[0], strength > 0)
            return Judgement(evidence.certificate(0, scaled.problem, tol), evidence, None)
    try:
        reference = clipped_answers(scaled, np.array([strength]), budget, None, np.inf, True)[0]
    except SolveError:
        evidence = measured(point, np.array([scaled.least_objective]), point)
        return Judgement(evidence.certificate(0, scaled.problem, tol), evidence, None)
    if reference.evidence.data_distance and scaled.design.distance is None:
        # Huge coefficients would magnify the change to the data, so they are judged on the user's own.
        distance, size = reference.evidence.data_distance, max(np.abs(reference.point().x).max(), 1)
        ordinary = distance * np.abs(point.x).max() <= DEPENDENCE_TOL * ORDINARY * size
        data = data_of(scaled, distance) if ordinary else as_given(scaled)
        eta = data.design.times(point.x) + point.x0[:, None]
        return _judge_convex(data, strength, budget, point, eta, tol, overlap)
    if reaches(scaled, reference):
        raise Scaled.Reached
    best, row, exact = reference.evidence, reference.row, reference.point()
    point = point._replace(
        lam=exact.lam, nu=exact.nu, u=exact.u if isinstance(scaled.loss, Quantile) else None
    )
    own_gap = abs(best.objective[row] - best.bound[row])
    evidence = replace(measured(point, best.bound[[row]] / scaled.unit, exact, own_gap), lam=best.lam[[row]])
    beaten = (
        best.infeasibility[row] <= 1e-9
        and not evidence.objective[0] - best.objective[row] <= tol * evidence.size[0]
    )
    sure = beaten or reference.error <= 1e-3 * tol or np.isinf(evidence.objective[0])
    failure: Verdict = "suboptimal" if sure else "unknown"
    return Judgement(evidence.certificate(0, scaled.problem, tol, failure), evidence, reference)


def _scale_at(scaled: Scaled, point: Points, budget: bool, usual: float) -> Scale:
    loss, y, w, lam = scaled.loss, scaled.y, scaled.w, 0.0 if budget else point.lam[0]
    eta = scaled.design.times(point.x[0]) + point.x0[0]
    return strict_scale(
        usual,
        point.x[0],
        len(y),
        Residuals.of(loss, eta, y, w),
        lambda x: lam * scaled.regulariser.value(x),
        lambda move: float(w @ loss.value(eta + move, y)),
        scaled.data_precision + EPS * abs(scaled.response.shift) / scaled.response.scale,
    )


def _with_overlap(
    scaled: Scaled, evidence: Evidence, overlap: Vector, strength: float, budget: bool
) -> Evidence:
    """The evidence for the split's pair. A negative overlap is a negative part."""
    shared = overlap / scaled.factor
    penalty = evidence.penalty + scaled.regulariser.overlap(shared)
    infeasibility = np.maximum(evidence.infeasibility, -shared.min())
    objective = evidence.objective + (0 if budget else strength * (penalty - evidence.penalty))
    if budget:
        excess = (penalty - strength) / strength if strength else (shared * (scaled.regulariser.l1 > 0)).max()
        infeasibility = np.maximum(infeasibility, excess)
    weight = 2 * evidence.lam[0] / scaled.unit * scaled.regulariser.l1
    slackness = np.maximum(evidence.slackness, np.minimum(shared, weight).max())
    kkt_residual = np.maximum(evidence.kkt_residual, np.maximum(slackness, infeasibility))
    changes = {"infeasibility": infeasibility, "slackness": slackness, "kkt_residual": kkt_residual}
    return replace(evidence, penalty=penalty, objective=objective, **changes)


def _judge_stationary(scaled: Scaled, point: Points, tol: float) -> Judgement:
    if scaled.regulariser.linear is not None or isinstance(scaled.loss, Quantile):
        local = nonconvex.tangent(scaled, point.x[0], point.lam[0])
        if local.regulariser.violation(point.x[0]) <= tol:
            own = exact_point(local, point.lam[0])
            point = point._replace(nu=own.nu, u=own.u if isinstance(scaled.loss, Quantile) else None)
    evidence = nonconvex.stationarity(scaled, point)
    return Judgement(evidence.certificate(0, scaled.problem, tol, "suboptimal"), evidence, None)
