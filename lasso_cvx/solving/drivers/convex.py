"""Exact answers to a convex problem with numeric terms, by one solver after another until certified."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from lasso_cvx.errors import SolveError
from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.prox_terms import GroupNorms
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.dual import ROUNDING
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving.answer import Answer
from lasso_cvx.solving.backends import ACTIVE_SET, default_solvers
from lasso_cvx.solving.drivers.nearby import may_fit_rounding, nearby, trusted_lams
from lasso_cvx.solving.drivers.working_set_loop import WorkingSetLoop
from lasso_cvx.solving.engines.cvxpy_subproblem import CvxpySubproblem, TooLarge, is_quadratic_program
from lasso_cvx.solving.engines.interior import interior_point, is_bordered

GOOD_ENOUGH = 1e-10  # no further solver is tried for an answer this good
_INTERIOR = {
    "graded": partial(interior_point),
    "bordered": partial(interior_point, bordered=True),
    # Full damping holds back the fit to columns that only just count as independent.
    "lightly damped": partial(interior_point, damping=1e-4),
}


def route(scaled: Scaled, budget: bool, solver: str | None, native_first: bool) -> list[str]:
    """The solvers to try in turn. Only `solver=None` has more than one."""
    if solver is not None:
        return [solver]
    others = default_solvers(is_quadratic_program(scaled, budget))
    if isinstance(
        scaled.regulariser.curve, GroupNorms
    ):  # Clarabel is twice as fast as ECOS on many small cones
        others.reverse()
    rows, (n, p) = scaled.regulariser.linear, scaled.design.shape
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
    if ACTIVE_SET in solvers:
        yield scaled, "lightly damped"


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
    examined = False  # for columns that are dependent but for rounding
    for data, solver in _attempts(scaled, solvers, len(strengths)):
        native = solver == ACTIVE_SET or solver in _INTERIOR
        if not pending or (too_large and not native):
            continue
        if solver == "lightly damped" and best and max(best[k].error for k in pending) <= min(tol, 1e-6):
            continue
        options = {"reuse": len(pending) > 1, "optional": len(solvers) > 1}
        proposer = None if native else CvxpySubproblem(solver, budget, **options)
        try:
            found = WorkingSetLoop(data, strengths[pending], budget, proposer, _INTERIOR.get(solver)).run(
                start
            )
        except SolveError as error:
            too_large = too_large or isinstance(error, TooLarge)
            reasons.append(str(error))
            continue
        if best:
            found = [new if new.error < best[k].error else best[k] for k, new in zip(pending, found)]
        best.update(zip(pending, found))
        if not examined and may_fit_rounding(data, found, budget):
            examined = True
            lams = trusted_lams(scaled, found, budget)
            if (near := nearby(scaled, lams[-1])) is not None:
                weak = [k for k, lam in zip(pending, lams) if not lam > near.lam]
                first = near.start(best[weak[0]])
                best.update(zip(weak, answers(near.scaled, strengths[weak], budget, solvers, tol, first)))
                pending = [k for k in pending if k not in weak]
        if solver in _INTERIOR:  # a gap that is still small is rounding, which no other method would lessen
            good = 1e3 * GOOD_ENOUGH
        enough = 1e-11 if data.gram_error else min(tol, good)
        pending = [k for k in pending if best[k].error > enough and not _is_rounding(data, best[k], tol)]
    worst = max((best[k].error for k in pending), default=0.0) if best else np.inf
    if worst > tol or not best:
        if not examined and (near := nearby(scaled, 0.0 if budget else strengths.min())) is not None:
            return answers(near.scaled, strengths, budget, solvers, tol)
        reasons += [f"the best relative gap was {worst:.1e}, above tol = {tol:g}"] if best else []
        remedy = _remedy(scaled, budget, solvers)
        raise SolveError(
            f"no answer from {', '.join(solvers)} could be certified: {'; '.join(reasons)}. {remedy}"
        )
    return [best[k] for k in range(len(strengths))]


def _remedy(scaled: Scaled, budget: bool, solvers: list[str]) -> str:
    if (np.abs(scaled.columns.centre) > 1e4 * scaled.columns.scale).any():
        return "Centre the columns: some are so far from zero that their spread has few digits."
    if len(solvers) == 1:
        return "Pass solver=None to try others."
    return f"Try {'a smaller budget' if budget else 'a larger lam'}, or a larger tol."


def _is_rounding(scaled: Scaled, answer: Answer, tol: float) -> bool:
    """Whether the gap passes, and is what the bound charges for the rounding error of large coefficients."""
    if scaled.gram_error or not answer.error < tol:
        return False
    evidence, row = answer.evidence, answer.row
    slopes = np.sqrt(2 * abs(evidence.objective[row]) / scaled.unit)  # their size, under squared loss
    charge = ROUNDING * min(slopes, 1.0) * np.abs(answer.point().x).sum() * scaled.unit / evidence.size[row]
    return bool(answer.error <= 3 * charge)


def exact_point(
    scaled: Scaled, lam: float, start: tuple[Vector, float] | None = None, tol: float = 1e-6
) -> Points:
    """The scaled optimum at one scaled lam, by the fastest route."""
    return exact_answer(scaled, lam, start, tol).point()


def exact_answer(
    scaled: Scaled, lam: float, start: tuple[Vector, float] | None = None, tol: float = 1e-6
) -> Answer:
    """The same, with its evidence."""
    lams, (first, *others) = np.array([lam]), route(scaled, False, None, True)
    try:
        return answers(scaled, lams, False, [first], tol, start)[0]
    except SolveError:
        return answers(scaled, lams, False, others, tol, start)[0]
