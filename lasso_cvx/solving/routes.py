"""Exact answers to a convex problem with numeric terms, by one solver after another until certified."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from lasso_cvx.errors import SolveError
from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.curves import Norms
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving.answer import Answer
from lasso_cvx.solving.backends import ACTIVE_SET, default_solvers
from lasso_cvx.solving.interior import interior_point, is_bordered
from lasso_cvx.solving.proposals import Proposer, TooLarge, is_quadratic_program
from lasso_cvx.solving.trace import Trace

GOOD_ENOUGH = 1e-10  # no further solver is tried for an answer this good
_INTERIOR = {name: partial(interior_point, bordered=name == "bordered") for name in ("graded", "bordered")}


def route(scaled: Scaled, budget: bool, solver: str | None, native_first: bool) -> list[str]:
    """The solvers to try in turn. Only `solver=None` has more than one."""
    if solver is not None:
        return [solver]
    others = default_solvers(is_quadratic_program(scaled, budget))
    if isinstance(scaled.terms.curve, Norms):  # Clarabel is twice as fast as ECOS on many small cones
        others.reverse()
    rows, (n, p) = scaled.terms.rows, scaled.design.shape
    if rows is not None and len(rows.cost) > 500 and scaled.design.matrix.size <= 1.5 * n and p > 500:
        # To smooth a signal, Newton steps move its jumps a few at a time, and an interior point all at once.
        return [*reversed(others), ACTIVE_SET]
    return [ACTIVE_SET, *others] if native_first else [*others, ACTIVE_SET]


def shortened(scaled: Scaled) -> Scaled:
    """The problem on p + 1 rows, where that pays for many strengths. Otherwise the problem itself."""
    n, p = scaled.design.shape
    tall = n >= 2 * p and p <= 2000 and scaled.design.matrix.size >= p * p
    return scaled.compressed() if scaled.quadratic and tall else scaled


def _attempts(scaled: Scaled, solvers: list[str], count: int) -> Iterator[tuple[Scaled, str]]:
    """The data and the method of each attempt. ACTIVE_SET makes several."""
    bordered = ACTIVE_SET in solvers and is_bordered(scaled)
    if solvers[0] == ACTIVE_SET and count > 3 and (short := shortened(scaled)) is not scaled:
        yield short, ACTIVE_SET
    for k, solver in enumerate(solvers):
        if bordered and k == (solvers[0] != ACTIVE_SET):  # first, or after CVXPY's first
            yield scaled, "bordered"
        yield scaled, solver
        if solver == ACTIVE_SET:
            yield scaled, "graded"


def answers(
    scaled: Scaled,
    strengths: Vector,
    budget: bool,
    solvers: list[str],
    tol: float,
    start: tuple[Vector, float] | None = None,
) -> list[Answer]:
    """An answer that passes at `tol` for each scaled lam, or positive budget, in the order given."""
    best: dict[int, Answer] = {}
    pending = np.argsort(strengths if budget else -strengths, kind="stable").tolist()
    reasons, too_large, good = [], False, GOOD_ENOUGH
    for data, solver in _attempts(scaled, solvers, len(strengths)):
        native = solver == ACTIVE_SET or solver in _INTERIOR
        if not pending or (too_large and not native):
            continue
        options = {"reuse": len(pending) > 1, "optional": len(solvers) > 1}
        proposer = None if native else Proposer(solver, budget, **options)
        try:
            found = Trace(data, strengths[pending], budget, proposer, _INTERIOR.get(solver)).run(start)
        except SolveError as error:
            too_large = too_large or isinstance(error, TooLarge)
            reasons.append(str(error))
            continue
        if best:
            found = [new if new.error < best[k].error else best[k] for k, new in zip(pending, found)]
        best.update(zip(pending, found))
        if solver in _INTERIOR:  # a gap that is still small is rounding, which no other method would lessen
            good = 1e3 * GOOD_ENOUGH
        enough = 1e-11 if data.gram_error else min(tol, good)
        pending = [k for k, answer in zip(pending, found) if answer.error > enough]
    worst = max((best[k].error for k in pending), default=0.0) if best else np.inf
    if worst > tol or not best:
        reasons += [f"the best relative gap was {worst:.1e}, above tol = {tol:g}"] if best else []
        remedy = (
            "Pass solver=None to try others"
            if len(solvers) == 1
            else "Centre the columns, drop nearly collinear ones"
        )
        raise SolveError(
            f"no answer from {', '.join(solvers)} could be certified: {'; '.join(reasons)}. "
            f"{remedy}, or strengthen the penalty."
        )
    return [best[k] for k in range(len(strengths))]


def exact_point(
    scaled: Scaled, lam: float, start: tuple[Vector, float] | None = None, tol: float = 1e-6
) -> Points:
    """The scaled optimum at one scaled lam, by the fastest route."""
    lams, (first, *others) = np.array([lam]), route(scaled, False, None, True)
    try:
        return answers(scaled, lams, False, [first], tol, start)[0].point()
    except SolveError:
        return answers(scaled, lams, False, others, tol, start)[0].point()
