"""Stationary points of squared loss with a concave penalty, by compiled local search on a working set."""

from __future__ import annotations

from time import perf_counter

import numpy as np

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.prox_terms import ConcaveTerm
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving import plan
from lasso_cvx.solving.engines.concave_descent import search
from lasso_cvx.solving.engines.folded_descent import descend, restart
from lasso_cvx.solving.engines.working_set import WorkingSet
from lasso_cvx.solving.steps import Log

NAME = "CONCAVE_DESCENT"
# Scaled sizes, at which each start's lasso is tangent to a power.
SMOOTHINGS = np.array([10, 3, 0.3, 0.1])
CONTINUATION = 0.8  # the least ratio of one lam to the last, under a penalty that starts as the lasso
STRIDE = 48  # columns that join in a round, at least
WORTHWHILE = 1e-3  # the share of the objective that a round must gain, for more columns to be tried


class ConcaveSearch:
    """Searches at one lam after another, each from the last answer."""

    def __init__(self, scaled: Scaled, log: Log) -> None:
        self.scaled, self.working, self.correlation = scaled, WorkingSet(scaled, log), scaled.null_correlation
        lower, upper = scaled.regulariser.bounds
        self.excluded = (lower == upper) | scaled.columns.dead
        self.lam = np.inf  # of the last search
        self.is_cold = False  # whether that was far above this one, so that other starts are worth a try
        n, p = scaled.design.shape
        if n * p * p <= 3 * plan.CHEAP_GRAM and not self.excluded.any():
            self.working.add()

    def point(self, lam: float) -> Points:
        """A point that no one coefficient can improve, on all the columns."""
        scaled, working, term = self.scaled, self.working, self._term(lam)
        if not term.steep:
            self._approach(lam)
        threshold, previous, gained = term.threshold(lam), np.inf, term.steep
        if not working.whole and len(working.columns) > 4 * (np.count_nonzero(working.last.x) + STRIDE):
            working.prune()
        while True:
            if not working.whole and not self._grow(threshold, gained) and previous < np.inf:
                break
            value = self._search(lam)
            if working.whole:
                break
            self._correlate()
            gained, previous = term.steep and value < (1 - WORTHWHILE) * previous, value
        x = np.zeros((1, len(threshold)))
        x[0, working.selector] = working.last.x[0]
        return Points(x, np.array([scaled.null_intercept]), np.array([lam]))

    def _term(self, lam: float) -> ConcaveTerm:
        assert self.scaled.regulariser.concave is not None
        return self.scaled.regulariser.concave.at(lam * self.scaled.unit)

    def _approach(self, lam: float) -> None:
        """Come down from the last lam in short steps, which lets the strongest columns enter first."""
        threshold = self._term(lam).threshold(lam)
        ratios = np.abs(self.scaled.null_correlation) / np.where(threshold > 0, threshold, np.inf)
        between = CONTINUATION * min(self.lam, lam * ratios.max())
        steps = int(np.log(max(between / lam, 1)) / -np.log(CONTINUATION) + 0.95)
        for step in range(steps):
            weaker = between * CONTINUATION**step
            if not self.working.whole and step % 2 == 0:  # a pass over X costs more than the sweeps
                self._correlate()
                self._grow(self._term(weaker).threshold(weaker), True)
            self._search(weaker, rough=True)
        if steps and not self.working.whole:
            self._correlate()
        self.lam, self.is_cold = lam, steps > 1

    def _correlate(self) -> None:
        scaled, working = self.scaled, self.working
        if len(working.columns):
            eta = working.design.times(working.last.x[0]) + scaled.null_intercept
            self.correlation = scaled.design.transposed(-scaled.w * scaled.data_fit.derivative(eta))

    def _grow(self, threshold: Vector, gained: bool) -> bool:
        """Add the columns nearest to entering, if one would enter or the last round `gained`."""
        working = self.working
        nearness = np.abs(self.correlation) / np.maximum(threshold, 1e-100)
        nearness[self.excluded] = nearness[working.columns] = -1
        support, outside = int(np.count_nonzero(working.last.x)), int(np.count_nonzero(nearness >= 0))
        count = min(max(STRIDE, support), outside)
        if not count or not (gained or nearness.max() > 1):
            return False
        working.add(np.sort(np.argpartition(nearness, -count)[-count:]))
        return True

    def _search(self, lam: float, rough: bool = False) -> float:
        """Search on the working set. For a power, return the objective."""
        scaled, working, started, k = self.scaled, self.working, perf_counter(), len(self.working.columns)
        if not k:
            return 0.0
        gram, x = np.ascontiguousarray(working.gram_factor().gram[:k, :k]), working.last.x[0].copy()
        term, excluded = self._term(lam).take(working.columns), self.excluded[working.selector]
        correlation, value, sweeps = scaled.null_correlation[working.selector], 0.0, 1
        if term.power is not None:
            a, q = term.power
            table = np.array([correlation, lam * a**q, term.threshold(lam)])
            table[1:, excluded] = 1e100
            value = scaled.null_objective + search(gram, table, q, x, SMOOTHINGS)
        elif term.bends is not None:
            slopes, ridge = np.where(excluded, 1e100, lam * term.slopes(0 * x)), working.regulariser.ridge
            table = np.array([correlation, slopes, *term.bends, 0 * x if ridge is None else lam * ridge])
            sweeps = restart(gram, table, x) if self.is_cold and not rough else 0
            sweeps += descend(gram, table, x, rough)
            self.is_cold &= rough
        working.last = working.last._replace(x=x[None])
        working.log.add(NAME, sweeps, started)
        working.log.close(k, np.array([lam]), None)
        return float(value)
