"""Good stationary points of squared loss with a concave power, by compiled local search on a working set."""

from __future__ import annotations

from time import perf_counter

import numpy as np

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving import plan
from lasso_cvx.solving.engines.concave_descent import search
from lasso_cvx.solving.engines.working_set import WorkingSet
from lasso_cvx.solving.steps import Log

NAME = "CONCAVE_DESCENT"
SMOOTHINGS = np.array(
    [10, 3, 0.3, 0.1]
)  # scaled sizes, at which each start's lasso is tangent to the penalty
STRIDE = 48  # columns that join in a round, at least
WORTHWHILE = 1e-3  # the share of the objective that a round must gain, for more columns to be tried


class ConcaveSearch:
    """Searches at one lam after another, each from the last answer."""

    def __init__(self, scaled: Scaled, log: Log) -> None:
        self.scaled, self.working, self.correlation = scaled, WorkingSet(scaled, log), scaled.null_correlation
        lower, upper = scaled.regulariser.bounds
        self.excluded = (lower == upper) | scaled.columns.dead
        n, p = scaled.design.shape
        if n * p * p <= 3 * plan.CHEAP_GRAM and not self.excluded.any():
            self.working.add()

    def point(self, lam: float) -> Points:
        """A point that no one coefficient can improve, on all the columns."""
        scaled, working, term = self.scaled, self.working, self.scaled.regulariser.concave
        power = plan.concave_power(scaled)
        assert term is not None and power is not None
        cost, threshold = lam * power[0] ** power[1], term.threshold(lam)
        table, previous = np.array([scaled.null_correlation, cost, threshold]), np.inf
        if not working.whole and len(working.columns) > 4 * (np.count_nonzero(working.last.x) + STRIDE):
            working.prune()
        gained = True
        while True:
            if not working.whole and not self._grow(threshold, gained) and previous < np.inf:
                break
            value = self._search(table, power[1], lam)
            if working.whole:
                break
            eta = working.design.times(working.last.x[0]) + scaled.null_intercept
            self.correlation = scaled.design.transposed(-scaled.w * scaled.data_fit.derivative(eta))
            gained, previous = value < (1 - WORTHWHILE) * previous, value
        x = np.zeros((1, len(cost)))
        x[0, working.selector] = working.last.x[0]
        return Points(x, np.array([scaled.null_intercept]), np.array([lam]))

    def _grow(self, threshold: Vector, gained: bool) -> bool:
        """Add the columns nearest to entering, if one would enter or the last round `gained`."""
        working = self.working
        nearness = np.abs(self.correlation) / np.maximum(threshold, 1e-100)
        nearness[self.excluded] = nearness[working.columns] = -1
        count = min(max(STRIDE, np.count_nonzero(working.last.x)), np.count_nonzero(nearness >= 0))
        if not count or not (gained or nearness.max() > 1):
            return False
        working.add(np.sort(np.argpartition(nearness, -count)[-count:]))
        return True

    def _search(self, table: Vector, q: float, lam: float) -> float:
        working, started, k = self.working, perf_counter(), len(self.working.columns)
        gram, x = np.ascontiguousarray(working.gram_factor().gram[:k, :k]), working.last.x[0].copy()
        own = np.ascontiguousarray(table[:, working.selector])
        own[1:, self.excluded[working.selector]] = 1e100
        value = self.scaled.null_objective + search(gram, own, q, x, SMOOTHINGS)
        working.last = working.last._replace(x=x[None])
        working.log.add(NAME, 1, started)
        working.log.close(k, np.array([lam]), None)
        return float(value)
