"""The bridge with q < 1: stationary points, by weighted lassos that majorise the penalty."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lasso_cvx.errors import SolveError
from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.feasibility import feasible_point
from lasso_cvx.model.prox_terms import Power
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.dual import dual_point
from lasso_cvx.optimality.evidence import Evidence, evaluate
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving.answer import Answer
from lasso_cvx.solving.backends import ACTIVE_SET
from lasso_cvx.solving.drivers.convex import answers, exact_point, route
from lasso_cvx.solving.engines.working_set import WorkingSet

_SIZES = (0.01, 0.1, 1.0, 100.0)  # each start is the lasso tangent to the penalty at this scaled size


def _power(scaled: Scaled) -> Power:
    assert isinstance(scaled.regulariser.curve, Power)
    return scaled.regulariser.curve


def tangent(scaled: Scaled, x: Vector, lam: float) -> Scaled:
    """The weighted lasso that touches the penalty at x. Its slope at zero is infinite, so zeros stay."""
    power = _power(scaled)
    regulariser = replace(scaled.regulariser, l1=np.abs(power.gradient(x)), curve=None)
    return scaled.with_regulariser(regulariser.pinned(power.covered & (x == 0) & (lam > 0)))


def stationarity(scaled: Scaled, point: Points) -> Evidence:
    """How far a point is from the KKT conditions. No lower bound is known, so there is no gap."""
    x, lam = point.x[0], float(point.lam[0])
    local = tangent(scaled, x, lam)
    eta = scaled.design.times(point.x) + point.x0[:, None]
    dual = dual_point(local, point, eta, repair=False)
    evidence = evaluate(local, local.regulariser, slice(None), point, eta, dual, None, np.full(1, np.nan))
    penalty = scaled.regulariser.value(point.x)
    objective = evidence.objective + evidence.lam * (penalty - evidence.penalty)
    size = scaled.unit * scaled.size(objective / scaled.unit)
    return replace(evidence, penalty=penalty, objective=objective, size=size, basis="stationarity")


def stationary_points(
    scaled: Scaled, lams: Vector, solver: str | None, tol: float, native: bool
) -> list[Answer]:
    """For each scaled lam, the best stationary point from several starts, the previous answer among them."""
    solvers = route(tangent(scaled, np.ones_like(scaled.regulariser.l1), 1.0), False, solver, native)
    order = np.argsort(-lams, kind="stable")
    starts = [
        answers(tangent(scaled, np.full_like(scaled.regulariser.l1, size), 1.0), lams, False, solvers, 1e-6)
        for size in _SIZES
    ]
    found: dict[int, Answer] = {}
    previous: list[Answer] = []
    for k in order.tolist():
        lam = float(lams[k])
        firsts = [(start[k].point(), start[k].solver) for start in starts]
        firsts += [(answer.point(), answer.solver) for answer in previous]
        if scaled.regulariser.admits_zero and lam > 0:
            firsts.append((firsts[0][0]._replace(x=0 * firsts[0][0].x), firsts[0][1]))
        distinct = {np.sign(point.x).tobytes(): (point, name) for point, name in firsts}
        ends = [_descend(scaled, lam, point, name, solvers) for point, name in distinct.values()]
        passing = [end for end in ends if end.error <= tol]
        if not passing:
            raise SolveError(f"no start reached a stationary point within tol = {tol:g}. Pass a larger tol.")
        found[k] = _escape(scaled, lam, min(passing, key=lambda end: end.evidence.objective[0]), tol)
        previous = [found[k]]
    return [found[k] for k in range(len(lams))]


def _escape(scaled: Scaled, lam: float, best: Answer, tol: float) -> Answer:
    """Move coefficients to or from zero while that helps, which reweighting can never do."""
    power = _power(scaled)
    q, weight = power.q, lam * power.a**power.q
    threshold = (2 - q) / (2 - 2 * q) * (2 * weight * (1 - q)) ** (1 / (2 - q))  # for curvature 1
    for _ in range(200 if scaled.regulariser.linear is None and lam > 0 else 0):
        point, evidence = best.point(), best.evidence
        x = point.x[0]
        alone = np.clip(x + evidence.gradient[0], *scaled.regulariser.bounds)
        gain = np.where(x == 0, 1, -1) * (np.abs(alone) - threshold) * power.covered
        moved = np.where(x == 0, alone, np.clip(0, *scaled.regulariser.bounds))
        if gain.max() <= 1e-9:
            break
        start = np.where(np.arange(len(x)) == gain.argmax(), moved, x)
        trial = _descend(scaled, lam, point._replace(x=start[None]), best.solver, [ACTIVE_SET])
        if not (trial.error <= tol and trial.evidence.objective[0] < evidence.objective[0] * (1 - 1e-12)):
            break
        best = trial
    return best


def _descend(scaled: Scaled, lam: float, point: Points, name: str, solvers: list[str]) -> Answer:
    """Reweight until nothing moves. CVXPY solves each lasso until the support settles."""
    while solvers[0] != ACTIVE_SET and point.x.any():
        answer = answers(tangent(scaled, point.x[0], lam), np.array([lam]), False, solvers, 1e-6)[0]
        support, point, name = point.x != 0, answer.point(), answer.solver
        if np.count_nonzero(point.x) >= np.count_nonzero(support):
            break
    power = _power(scaled)
    columns = np.flatnonzero((point.x[0] != 0) | ~power.covered | (feasible_point(scaled.regulariser) != 0))
    if len(columns) and lam > 0:
        working = WorkingSet(tangent(scaled, point.x[0], lam))
        working.add(columns)
        local, regulariser = power.take(working.columns), working.regulariser
        working.last = point._replace(x=point.x[:, working.columns])
        for _ in range(5000):
            before = working.last.x[0]
            working.retarget(
                replace(regulariser, l1=np.abs(local.gradient(before))).pinned(local.covered & (before == 0))
            )
            if np.abs(working.solve(np.array([lam])).x[0] - before).max() <= 1e-13 * np.abs(before).max():
                break
        x = np.zeros_like(point.x)
        x[0, working.columns] = working.last.x[0]
        point = working.last._replace(x=x)
    else:
        point = exact_point(tangent(scaled, point.x[0], lam), lam)
    return Answer(stationarity(scaled, point), 0, name, point)
