"""A fused signal: dynamic programming, and then soft thresholding (Friedman et al., 2007)."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import scipy

from lasso_cvx.model.arrays import EPS, Indices, Vector
from lasso_cvx.model.band import Pair
from lasso_cvx.model.banded_signal import BandedSignal
from lasso_cvx.model.compiled import compiled
from lasso_cvx.model.regulariser import soft
from lasso_cvx.model.total_variation import total_variation_prox
from lasso_cvx.optimality.banded_gap import Proposal


class Chain:
    """Points that no row observes are left out, and then join the nearer of their neighbours."""

    name = "dynamic programming"
    iterations = 1

    def __init__(self, banded: BandedSignal) -> None:
        self.banded, self.y, self.weights, self.costs = banded, banded.target, banded.weights, banded.costs
        self.observed = None if banded.weights.all() else np.flatnonzero(banded.weights)
        if self.observed is not None:
            self.cuts = _cheapest_edges(self.observed, banded.costs)
            self.y, self.weights = self.y[self.observed], self.weights[self.observed]
            self.costs = self.costs[self.cuts]

    @cached_property
    def lam_max(self) -> float:
        """The least lam at which the penalty is zero; with an l1 term, a lam from which it is."""
        banded, centred = self.banded, self.y - self.y[0]
        centred -= np.average(centred, weights=self.weights)
        if banded.l1:
            return float(self.weights[0] * np.abs(centred if banded.shifts else self.y).max() / banded.l1)
        return float((np.abs(np.cumsum(self.weights * centred)[:-1]) / self.costs).max(initial=0))

    def solve(self, lam: float) -> Proposal:
        banded, b, shift = self.banded, np.empty(len(self.y)), 0.0
        # Far beyond lam_max the programme's sums would round y away.
        useful = min(lam, 2 * self.lam_max) if self._is_huge(lam) and not banded.l1 else lam
        total_variation_prox(self.y, self.weights, self.costs, useful, b)
        nu = np.empty(len(b) - 1)
        _level(self.y, self.weights, self.costs, useful, b, nu)
        if banded.l1:
            threshold = lam * banded.l1 / self.weights[0]
            shift = _huber_centre(b, threshold) if banded.shifts else 0.0
            b = soft(b - shift, threshold)
            b[np.abs(b) <= 8 * EPS * (threshold + abs(shift))] = 0  # a tie, as at lam_max
        if self.observed is not None:
            b = np.repeat(b, np.diff(self.cuts, prepend=-1, append=banded.band.rows))
            nu = np.repeat(np.pad(nu, 1), np.diff(self.observed, prepend=0, append=banded.band.rows))
        return Proposal(Pair(b), Pair(nu), lam, shift)

    def _is_huge(self, lam: float) -> bool:
        """Whether lam may be far beyond lam_max, by a test that reads two points."""
        return len(self.y) > 1 and lam * self.costs[0] > 1e6 * self.weights[0] * abs(self.y[1] - self.y[0])


def _huber_centre(values: Vector, threshold: float) -> float:
    """The shift at which the values, clipped to the threshold, sum to zero."""
    low, high = values.min(), values.max()
    if low == high or threshold == 0:
        return float(np.median(values))

    def excess(shift: float) -> float:
        return float(np.clip(values - shift, -threshold, threshold).sum())

    return scipy.optimize.brentq(excess, low, high, xtol=EPS * min(threshold, high - low), disp=False)


@compiled
def _cheapest_edges(observed: Indices, costs: Vector) -> Indices:
    """The cheapest edge between each observed point and the next; of equals, the most central."""
    cuts = np.empty(len(observed) - 1, np.intp)
    for k in range(len(cuts)):
        best, middle = observed[k], (observed[k] + observed[k + 1] - 1) // 2
        for edge in range(observed[k] + 1, observed[k + 1]):
            if costs[edge] < costs[best] or (costs[edge] == costs[best] and edge <= middle):
                best = edge
        cuts[k] = best
    return cuts


@compiled
def _level(y: Vector, weights: Vector, costs: Vector, lam: float, b: Vector, nu: Vector) -> None:
    """Find each piece's level anew from the signs of its jumps, and the multipliers as running sums."""
    n, start, behind = len(b), 0, 0.0
    while start < n:
        level, end, total, mass = b[start], start, 0.0, 0.0
        # A jump of rounding size is a tie.
        tie = 8 * EPS * (abs(level) + abs(behind) / weights[start])
        while end < n and abs(b[end] - level) <= tie:
            total += weights[end] * (y[end] - level)
            mass += weights[end]
            end += 1
        ahead = np.copysign(lam * costs[end - 1], b[end] - level) if end < n else 0.0
        move, running = (total + ahead - behind) / mass, behind
        for i in range(start, end - 1):
            running += weights[i] * (move - (y[i] - level))
            b[i], nu[i] = level + move, min(max(running, -lam * costs[i]), lam * costs[i])
        b[end - 1] = level + move
        if end < n:
            nu[end - 1] = ahead
        start, behind = end, ahead
