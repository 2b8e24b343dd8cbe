"""The exact piecewise-linear path of a lasso or garotte with squared loss."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from lasso_cvx.errors import InputError, SolveError
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.model.terms import Terms
from lasso_cvx.optimality.dual import dual_point
from lasso_cvx.optimality.evidence import weigh
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving.active_set import kernel_terms
from lasso_cvx.solving.answer import Answer
from lasso_cvx.solving.backends import ACTIVE_SET
from lasso_cvx.solving.routes import answers, exact_point, route
from lasso_cvx.solving.working_set import WorkingSet

_TIE = 1e-11  # events this close together, relative to lam, share a knot


@np.errstate(all="ignore")
def knots(scaled: Scaled, solver: str | None, tol: float) -> list[Answer]:
    """A certified answer at each lam where the support changes, from lam_max down to 0."""
    terms = scaled.terms
    signs_only = terms.box is None or all((np.isinf(side) | (side == 0)).all() for side in terms.box)
    if not (scaled.quadratic and terms.simple and terms.ridge is None and signs_only):
        raise InputError(
            'lams="knots" needs squared loss with a lasso or garotte penalty, and no constraints but signs. '
            "Pass a count or values for lams."
        )
    points, solvers = _follow(scaled), route(scaled, False, solver, True)
    halfway = points.take(slice(1, None)).between(points.take(slice(None, -1)), 0.5)
    if points.lam[-1] != 0 or not all(answer.error <= tol for answer in _judged(scaled, halfway)):
        raise SolveError(
            "the path between two knots could not be certified. Pass a count or values for lams."
        )
    if solvers[0] != ACTIVE_SET:
        return answers(scaled, points.lam, False, solvers, tol)
    return [
        answer if answer.error <= 1e-11 else answers(scaled, np.array([lam]), False, solvers, tol, (x, x0))[0]
        for answer, x, x0, lam in zip(_judged(scaled, points), points.x, points.x0, points.lam)
    ]


def _judged(scaled: Scaled, points: Points) -> Iterator[Answer]:
    step = max(1, 2_000_000 // max(scaled.design.shape))
    for first in range(0, len(points.lam), step):
        block = points.take(slice(first, first + step))
        eta = scaled.design.times(block.x) + block.x0[:, None]
        evidence = weigh(scaled, scaled.terms, slice(None), block, eta, dual_point(scaled, block, eta), None)
        yield from (Answer(evidence, row, ACTIVE_SET, block) for row in range(len(block.lam)))


def _follow(scaled: Scaled) -> Points:
    """At each knot, the direction solves a small quadratic program, which settles ties and duplicates."""
    terms, (n, p), kink = scaled.terms, scaled.design.shape, scaled.terms.kink
    can_fall, can_rise = terms.bounds[0] < 0, terms.bounds[1] > 0
    x = np.zeros(p) if kink.all() else exact_point(scaled.with_terms(terms.vanishing()), 0.0).x[0]
    pull = scaled.design.transposed(scaled.w * (scaled.y - scaled.design.times(x)))
    size = np.maximum(pull * can_rise, -pull * can_fall)
    lam = float((size[(kink > 0) & (size > 1e-14)] / kink[(kink > 0) & (size > 1e-14)]).max(initial=0))
    working, direction = WorkingSet(scaled), np.zeros(p)
    if p <= n and not scaled.design.sparse:
        working.add()
    lams, path = [lam], [x]
    while lam > 0 and len(lams) < 100 * (min(n, p) + 10):
        edge = lam * kink * (1 - _TIE) - 1e-15
        rising, falling = (can_rise & (pull >= edge)) | (x != 0), (can_fall & (-pull >= edge)) | (x != 0)
        outside = rising | falling
        outside[working.columns] = False
        if outside.any():
            working.add(np.flatnonzero(outside))
        columns, active = working.columns, working.active_set()
        slope = kink * np.where(x != 0, np.sign(x), np.sign(pull))
        cone = np.where(falling, -np.inf, 0.0)[columns], np.where(rising, np.inf, 0.0)[columns]
        table = kernel_terms(Terms(np.zeros(len(columns)), box=cone), -slope[columns])
        moves = active.solve(table, np.zeros(1), direction[columns], 50 * np.abs(slope[columns]).min())[0]
        moves[(np.abs(moves) < 1e-13 * np.abs(moves).max()) & (x[columns] == 0)] = 0
        direction[columns] = moves
        if working.whole:
            turn = active.gram @ direction
        else:
            turn = scaled.design.transposed(scaled.w * working.design.times(moves))

        # As lam falls by h, x gains h * direction and the pull loses h * turn.
        leaves = np.where((x * direction < 0) & ((kink > 0) | ~(can_rise & can_fall)), -x / direction, np.inf)
        above = np.where(can_rise & ~rising & (kink > turn), (lam * kink - pull) / (kink - turn), np.inf)
        below = np.where(can_fall & ~falling & (kink > -turn), (lam * kink + pull) / (kink + turn), np.inf)
        enters = np.where(x == 0, np.minimum(above, below), np.inf)
        enters[(lam - enters) * kink < 1e-11] = np.inf  # at a perfect fit, all columns would tie
        h = float(min(leaves.min(), enters.min()))
        h = lam if h > lam * (1 - _TIE) else h
        x, pull = np.where(leaves <= h + _TIE * lam, 0, x + h * direction), pull - h * turn
        lam -= h
        lams.append(lam)
        path.append(x)
    return Points(np.array(path), np.full(len(lams), scaled.null_intercept), np.array(lams))
