"""Solve at a sequence of strengths on a working set, and check each point against every column."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.dual import dual_point, violators
from lasso_cvx.optimality.evidence import Evidence, evaluate
from lasso_cvx.optimality.existence import require_minimum
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving.answer import Answer
from lasso_cvx.solving.backends import ACTIVE_SET
from lasso_cvx.solving.drivers.growth import BLOCKS, Growth
from lasso_cvx.solving.drivers.root_finding import BudgetSearch
from lasso_cvx.solving.engines.cvxpy_subproblem import CvxpySubproblem, is_near
from lasso_cvx.solving.engines.envelopes import is_non_smooth
from lasso_cvx.solving.engines.proximal_newton import chord
from lasso_cvx.solving.engines.working_set import WorkingSet


class WorkingSetLoop:
    """Strengths are scaled lams in falling order, or positive budgets in rising order.

    With a `proposer`, CVXPY solves the restricted problems, and refinement finishes its answer. With
    an `interior` point method, that solves them.
    """

    def __init__(
        self,
        scaled: Scaled,
        strengths: Vector,
        budget: bool,
        proposer: CvxpySubproblem | None,
        interior: Callable[[WorkingSet, float, bool], Points] | None = None,
    ) -> None:
        self.scaled, self.strengths, self.budget, self.proposer = scaled, strengths, budget, proposer
        self.interior = interior
        self.working = WorkingSet(scaled)
        self.growth = Growth(self.working, budget, proposer is not None)
        self.found: dict[int, Answer] = {}
        self.inexact: list[int] = []  # points that fell short of machine precision, still to be polished
        self._finishing = False
        self._solver = ACTIVE_SET  # whose answer the last one grew from
        # While one wide fit chooses its columns, a few of `chord`'s steps show which are wanted.
        wide = scaled.design.shape[1] > scaled.design.shape[0]
        self._inexact_phase = (
            wide and len(strengths) == 1 and not (scaled.quadratic or budget or proposer or interior)
        )

    @np.errstate(all="ignore")  # a failing attempt may overflow; its certificate then fails
    def run(self, start: tuple[Vector, float] | None) -> list[Answer]:
        """`start` is a scaled x and x0 near the first answer."""
        working, strengths, (n, p) = self.working, self.strengths, self.scaled.design.shape
        self.growth.begin(strengths, start)
        # A block's temporaries, a dozen arrays of points × n, stay near the size of X.
        pending, room = (
            list(range(len(strengths))),
            max(min(self.scaled.design.matrix.size // 25, 2_000_000), 100_000),
        )
        most = 1 if self.proposer or self.interior else max(1, room // max(n, p // 8))
        while pending:
            count = (
                most if working.whole else self.growth.anticipate(strengths[pending[: min(most, BLOCKS[0])]])
            )
            pending = self._attempt(pending[:count], False) + pending[count:]
            for k in self.inexact:
                point = self.found[k].point()
                working.last = point._replace(x=point.x[:, working.selector])
                while self._attempt([k], True):
                    pass
            self.inexact.clear()
        return [self.found[k] for k in range(len(strengths))]

    def _attempt(self, block: list[int], polish: bool) -> list[int]:
        """Solve a block and record the points that no outside column objects to. Return the others."""
        scaled, working, strengths = self.scaled, self.working, self.strengths[block]
        inexact = self._inexact_phase and not working.whole and working.quick_method(strengths)[0] is chord
        working.newton.inexact = inexact
        points = self._solve(strengths, polish)
        eta = working.design.times(points.x)
        if not scaled.quadratic:
            eta += points.x0[:, None]
            if points.lam[-1] == 0 or not scaled.regulariser.penalised.all():
                require_minimum(scaled, eta[-1], self.budget or points.lam[-1] > 0)
        dual, failed = dual_point(scaled, points, eta), []
        # No column can improve on a perfect fit, whatever the rounding errors in its correlation.
        perfect = (
            not (working.whole or points.lam.any())
            and (scaled.loss.value(eta, scaled.y) @ scaled.w).max() <= 1e-24
        )
        if not (working.whole or perfect):
            rows, violating = violators(scaled.regulariser, dual, points.lam, working.columns)
            failed = np.flatnonzero(rows).tolist()
            good = slice(0 if polish else failed[0] if failed else None)
            self.growth.remember(points.lam[good], dual.correlation[good])
        if self._inexact_phase and (not failed or 10 * len(violating) <= np.count_nonzero(points.x)):
            self._inexact_phase = False
            if inexact and not failed:
                return block
        if len(failed) < len(block):
            kept = np.flatnonzero(~rows) if failed else slice(None)
            passed = points.take(kept) if failed else points
            own = dual.take(kept, slice(None)) if failed else dual
            budgets = strengths[kept] if self.budget else None
            evidence = evaluate(
                scaled, working.regulariser, working.selector, passed, eta[kept], own, budgets
            )
            self._record(np.array(block)[kept].tolist() if failed else block, evidence, passed, polish)
        if failed:
            self.growth.admit(dual.correlation[failed[-1:]], points.lam[failed[-1:]], violating)
        # A solver that missed only a few columns of a large support leaves them to refinement.
        self._finishing = bool(failed) and 5 * len(violating) + 50 <= len(points.x[-1].nonzero()[0])
        return [block[row] for row in failed]

    def _solve(self, strengths: Vector, polish: bool) -> Points:
        working = self.working
        if self.interior:
            working.last = self.interior(working, strengths[0], self.budget)
            return working.last
        start, proposed = None, None
        if self.proposer and not (polish or self._finishing):
            start, proposed = self.proposer.propose(working, float(strengths[0]))
        if self.budget:
            points = BudgetSearch(working, polish).solve_all(strengths, start)
        else:
            points = working.solve(strengths, start, polish)
        if self.proposer and proposed is not None:
            least = self.proposer.objective(working, points, float(strengths[0]))
            self._solver = self.proposer.solver if is_near(self.scaled, proposed, least) else ACTIVE_SET
        return points

    def _record(self, places: list[int], evidence: Evidence, points: Points, polish: bool) -> None:
        solver, exact = self._solver, evidence.exact()
        if len(self.strengths) > 1 and not is_non_smooth(self.scaled.loss):
            points = points._replace(u=None)  # as long as y, and only a warm start would use it
        found = [Answer(evidence, row, solver, points) for row in range(len(places))]
        if not polish or exact[0] or found[0].error < self.found[places[0]].error:
            self.found.update(zip(places, found))
        if not (polish or self.interior or self.scaled.gram_error or exact.all()):
            self.inexact += [k for k, good in zip(places, exact) if not good]
