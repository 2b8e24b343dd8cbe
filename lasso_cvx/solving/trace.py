"""Solve at a sequence of strengths on a working set, and check each point against every column."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lasso_cvx.model.arrays import Indices, Vector
from lasso_cvx.model.curves import Entrywise, Norms, Power
from lasso_cvx.model.feasibility import feasible_point
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.dual import Dual, dual_point, objections, pressure
from lasso_cvx.optimality.evidence import Evidence, weigh
from lasso_cvx.optimality.existence import require_minimum
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving.budget import BudgetSearch
from lasso_cvx.solving.proposals import Proposer
from lasso_cvx.solving.working_set import WorkingSet

FEW = 40  # so few columns are all taken at once
SHARE = 0.5
SPARE = 8
BLOCKS = (30, 20, 14, 10, 7)  # how many points one matrix product may check together


class Traced(NamedTuple):
    """The answer at one strength: a row of some evidence, and the same row of the points behind it."""

    evidence: Evidence
    row: int
    points: Points


class Trace:
    """Strengths are scaled lams in falling order, or positive budgets in rising order.

    With a `proposer`, CVXPY solves every restricted problem, and refinement finishes its answer.
    """

    def __init__(self, scaled: Scaled, budget: bool, proposer: Proposer | None = None) -> None:
        self.scaled, self.budget, self.proposer = scaled, budget, proposer
        self.working = WorkingSet(scaled)
        # So many columns cost about as much to add as one pass over all of them.
        p = scaled.design.shape[1]
        self._stride = 32 if proposer else 2000 if scaled.design.sparse else max(32, int(np.sqrt(6 * p)))
        self._recent: list[tuple[float, Vector]] = []  # the last lams solved, with their pulls

    @np.errstate(all="ignore")  # a failing attempt may overflow; its certificate then fails
    def run(self, strengths: Vector, start: tuple[Vector, float] | None = None) -> list[Traced]:
        """`start` is a scaled x and x0 near the first answer."""
        working, (n, p) = self.working, self.scaled.design.shape
        self._begin(strengths, start)
        found: dict[int, Traced] = {}
        pending, inexact = list(range(len(strengths))), []
        while pending or inexact:
            if inexact:
                block = [inexact.pop(0)]
                if found[block[0]].points.x.shape[1] == len(working.columns):
                    working.last = found[block[0]].points.take([found[block[0]].row])
                while self._attempt(strengths, block, found, None):
                    pass
            else:
                most = 1 if self.proposer else max(1, 2_000_000 // max(n, p // 8))
                most = most if working.whole else self._anticipate(strengths[pending[: min(most, BLOCKS[0])]])
                block = pending[:most]
                pending = self._attempt(strengths, block, found, inexact) + pending[most:]
        return [found[k] for k in range(len(strengths))]

    def _attempt(
        self, strengths: Vector, block: list[int], found: dict[int, Traced], inexact: list[int] | None
    ) -> list[int]:
        """Solve a block and record the points that no outside column objects to. Return the others.

        Those that fall short of machine precision join `inexact`. With None for that, they are polished.
        """
        scaled, working, values, polish = self.scaled, self.working, strengths[block], inexact is None
        points = self._solve(values, polish)
        eta = working.design.times(points.x)
        if not scaled.quadratic:
            eta += points.x0[:, None]
            if points.lam[-1] == 0 or not scaled.terms.penalised.all():
                require_minimum(scaled, eta[-1], self.budget or points.lam[-1] > 0)
        dual = dual_point(scaled, points, eta)
        failed, objecting = [], np.empty(0, np.intp)
        if not working.whole:
            rows, objecting = objections(scaled.terms, dual, points.lam, working.columns)
            failed = np.flatnonzero(rows).tolist()
            if not polish:
                self._remember(points, dual, failed[0] if failed else len(block))
        if len(failed) < len(block):
            kept = [row for row in range(len(block)) if row not in failed] if failed else slice(None)
            passed, own = points.take(kept), dual.take(kept, working.selector)
            budgets = values[kept] if self.budget else None
            evidence = weigh(scaled, working.terms, working.selector, passed, eta[kept], own, budgets)
            places = [block[row] for row in kept] if isinstance(kept, list) else block
            for row, (k, exact) in enumerate(zip(places, evidence.exact().tolist())):
                if not polish or exact or evidence.errors[row] < found[k].evidence.errors[found[k].row]:
                    found[k] = Traced(evidence, row, passed)
                if not (exact or inexact is None or scaled.gram_error):
                    inexact.append(k)
        if failed:
            excess = pressure(scaled.terms, dual.pull[failed[-1:]], points.lam[failed[-1:]])[0]
            if len(failed) > 1:  # a point that is not the last may have had objections of its own
                excess[objecting] = np.maximum(excess[objecting], 1e-300)
            self._grow(excess, len(objecting))
        return [block[row] for row in failed]

    def _solve(self, strengths: Vector, polish: bool) -> Points:
        working = self.working
        start = self.proposer.propose(working, float(strengths[0])) if self.proposer and not polish else None
        if not self.budget:
            return working.solve(strengths, start, polish)
        search = BudgetSearch(working, polish)
        return Points.stack([search.solve(float(budget), start) for budget in strengths])

    def _begin(self, strengths: Vector, start: tuple[Vector, float] | None) -> None:
        scaled, working, terms = self.scaled, self.working, self.scaled.terms
        n, p = scaled.design.shape
        tall_path = len(strengths) > 3 and scaled.quadratic and p <= min(n, 1000) and not scaled.design.sparse
        unpenalised = not self.budget and strengths[0] == 0 and p <= n and terms.box is None
        smooth = (
            not (terms.kink.any() or isinstance(terms.curve, Norms | Entrywise)) and terms.penalised.any()
        )
        smooth = smooth and not (
            isinstance(terms.curve, Power) and terms.curve.q < 1.05
        )  # nothing underflows
        if (
            p <= FEW
            or scaled.user_terms.couples
            or tall_path
            or unpenalised
            or smooth
            or (self.budget and not terms.admits_zero)
        ):
            working.add()
        else:
            needed = np.zeros(p, bool) if terms.admits_zero else feasible_point(terms) != 0
            needed |= False if start is None else start[0] != 0
            lam = np.zeros(1) if self.budget else strengths[:1]
            excess = pressure(terms, scaled.null_pull[None], lam)[0]
            excess[needed] = np.inf
            count = np.clip(np.count_nonzero(excess > 0), 8, self._stride)
            working.add(_largest(np.maximum(excess, -1e300), count + np.count_nonzero(needed)))
        if start is not None:
            working.last = Points.one(start[0][working.columns], start[1], np.inf)

    def _grow(self, excess: Vector, violators: int) -> None:
        """Add the worst columns: enough to double the support, so that the rounds are few."""
        working = self.working
        excess[working.columns] = -np.inf
        support, size = np.count_nonzero(working.last.x), len(working.columns)
        most = max(self._stride, size // 4, support * (8 if support == size > len(self.scaled.y) else 1))
        spare = 4 + violators // 4  # columns on the brink, which the new ones are likely to push over
        working.add(_largest(excess, min(violators + spare, most, len(excess) - size)))

    def _remember(self, points: Points, dual: Dual, count: int) -> None:
        """Keep the last two of the first `count` points."""
        self._recent += [(float(points.lam[k]), dual.pull[k]) for k in range(max(count - 2, 0), count)]
        del self._recent[:-2]

    def _anticipate(self, strengths: Vector) -> int:
        """Add the columns that will enter if the pulls keep their trend. Return how many points they serve.

        Long blocks share a pass over X, but a long forecast adds columns that never enter.
        """
        working = self.working
        if (
            self.budget
            or len(self._recent) < 2
            or not self._recent[0][0] > self._recent[1][0] > strengths[-1]
        ):
            return min(len(strengths), BLOCKS[-1])
        (earlier, old), (latest, pull) = self._recent
        trend = (pull - old) / (earlier - latest)
        for length in dict.fromkeys(min(length, len(strengths)) for length in BLOCKS):
            end = max(strengths[length - 1] * (0.7 if self.proposer else 1), 0.2 * latest)
            excess = pressure(self.scaled.terms, (pull + (latest - end) * trend)[None], np.array([end]))[0]
            excess[working.columns] = -np.inf
            count = np.count_nonzero(excess > 0)
            if count <= self._stride * SHARE:
                break
        if count > (len(working.columns) // 2 if self.proposer else 0):
            working.add(
                _largest(excess, min(count + SPARE, max(self._stride, 2 * np.count_nonzero(working.last.x))))
            )
        return length


def _largest(excess: Vector, count: int) -> Indices:
    """The columns with the largest excess, in their own order. Those already taken have -inf."""
    count = min(count, len(excess))
    chosen = np.argpartition(excess, len(excess) - count)[len(excess) - count :]
    return np.sort(chosen[excess[chosen] > -np.inf])
