"""Solve at a sequence of strengths on a working set, and check each point against every column."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lasso_cvx.model.arrays import Indices, Vector
from lasso_cvx.model.feasibility import feasible_point
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.dual import Dual, dual_point, pressure
from lasso_cvx.optimality.evidence import Evidence, weigh
from lasso_cvx.optimality.existence import require_minimum
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving.budget import BudgetSearch
from lasso_cvx.solving.proposals import Proposer
from lasso_cvx.solving.working_set import WorkingSet

FEW = 40  # so few columns are all taken at once
BLOCK = 10  # points that one matrix product checks together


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
        working, n = self.working, len(self.scaled.y)
        if not len(working.columns):
            self._begin(strengths, start)
        found: dict[int, Traced] = {}
        pending, inexact = list(range(len(strengths))), []
        while pending or inexact:
            polish = bool(inexact)
            most = (
                1 if self.proposer else max(1, min(len(pending) if working.whole else BLOCK, 2_000_000 // n))
            )
            block = [inexact.pop(0)] if polish else pending[:most]
            pending = pending if polish else pending[most:]
            if not polish:
                self._anticipate(strengths[block])
            elif found[block[0]].points.x.shape[1] == len(working.columns):
                working.last = found[block[0]].points.take([found[block[0]].row])
            while block:
                block = self._attempt(strengths, block, polish, found, inexact)
        return [found[k] for k in range(len(strengths))]

    def _attempt(
        self, strengths: Vector, block: list[int], polish: bool, found: dict[int, Traced], inexact: list[int]
    ) -> list[int]:
        """Solve a block and record the points that no outside column objects to. Return the others."""
        scaled, working, values = self.scaled, self.working, strengths[block]
        points = self._solve(values, polish)
        eta = working.design.times(points.x) + points.x0[:, None]
        if not scaled.quadratic and (points.lam[-1] == 0 or not scaled.terms.penalised.all()):
            require_minimum(scaled, eta[-1], self.budget or points.lam[-1] > 0)
        dual = dual_point(scaled, points, eta)
        passed = np.ones(len(block), bool)
        if not working.whole:
            excess = pressure(scaled.terms, dual.pull, points.lam)
            excess[:, working.columns] = -np.inf
            plain = dual.noise.shape[1] == 1
            passed = ~(excess.max(1) > dual.noise[:, 0] if plain else (excess > dual.noise).any(1))
        if passed.any():
            rows = slice(None) if passed.all() else np.flatnonzero(passed)
            kept, budgets = points.take(rows), values[rows] if self.budget else None
            own = dual.take(rows, working.selector)
            evidence = weigh(scaled, working.terms, working.selector, kept, eta[rows], own, budgets)
            for row, (k, exact) in enumerate(zip(np.array(block)[rows].tolist(), evidence.exact().tolist())):
                if not polish or exact or evidence.errors[row] < found[k].evidence.errors[found[k].row]:
                    found[k] = Traced(evidence, row, kept)
                if not (exact or polish or scaled.gram_error):
                    inexact.append(k)
        if not (working.whole or polish):
            self._remember(points, dual)
        if passed.all():
            return []
        if polish and points.lam[0] == 0:
            working.add()
        else:
            worst = excess[~passed]
            self._grow(worst.max(0), np.count_nonzero((worst > dual.noise[~passed]).any(0)))
        return [k for k, ok in zip(block, passed) if not ok]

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
        smooth = p <= n and not terms.snaps.any()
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
            working.add(_largest(excess, count + np.count_nonzero(needed)))
        if start is not None:
            working.last = Points.one(start[0][working.columns], start[1], np.inf)

    def _grow(self, excess: Vector, violators: int) -> None:
        """Add the worst columns: enough to double the support, so that the rounds are few."""
        working = self.working
        support, size = np.count_nonzero(working.last.x), len(working.columns)
        most = max(self._stride, size // 4, support * (8 if support == size > len(self.scaled.y) else 1))
        spare = 4 + violators // 4  # columns on the brink, which the new ones are likely to push over
        working.add(_largest(excess, min(violators + spare, most, len(excess) - size)))

    def _remember(self, points: Points, dual: Dual) -> None:
        if len(points.lam) > 1 or not self._recent or self._recent[-1][0] != points.lam[0]:
            self._recent += [(float(lam), pull) for lam, pull in zip(points.lam[-2:], dual.pull[-2:])]
        else:
            self._recent[-1] = (float(points.lam[0]), dual.pull[0])
        del self._recent[:-2]

    def _anticipate(self, strengths: Vector) -> None:
        """Add the columns that will enter within this block if the pulls keep their trend."""
        working = self.working
        if working.whole or self.budget or len(self._recent) < 2:
            return
        (earlier, old), (latest, pull) = self._recent
        if not earlier > latest > strengths[-1]:
            return
        end = max(strengths[-1] * (0.8 if self.proposer else 1), 0.3 * latest)
        ahead = pull + (pull - old) * ((latest - end) / (earlier - latest))
        excess = pressure(self.scaled.terms, ahead[None], np.array([end - 0.15 * (latest - end)]))[0]
        excess[working.columns] = -np.inf
        count = min(np.count_nonzero(excess > 0), max(64, 2 * np.count_nonzero(working.last.x)))
        if count > (len(working.columns) // 2 if self.proposer else 0):
            working.add(_largest(excess, count))


def _largest(excess: Vector, count: int) -> Indices:
    """The columns with the largest excess, in their own order. Those already taken have -inf."""
    count = min(count, len(excess))
    chosen = np.argpartition(excess, len(excess) - count)[len(excess) - count :]
    return np.sort(chosen[excess[chosen] > -np.inf] if excess.max() > -np.inf else chosen)
