"""The simplex method with long steps (Barrodale and Roberts, 1973) and steepest-edge pricing.

Under a loss with one corner, coefficients and residuals are alike: each costs so much per unit above zero,
and so much below. The variables are the columns, then the intercept, then the residuals. At a vertex, n of
them are basic and the rest are held at zero.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import lapack

from lasso_cvx.model.arrays import EPS, Indices, Vector
from lasso_cvx.model.compiled import compiled
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving.engines.base import Refiner, Result
from lasso_cvx.solving.engines.kernels import WORK
from lasso_cvx.solving.engines.working_set import WorkingSet

RISE, FALL = range(2)  # the rows of `costs`
JITTER = 1e-11  # breaks ties in y, on which pivots could cycle; the answer is computed without it
LEAST_PIVOT = 1e-10  # a smaller entry of the tableau is the rounding error of a zero
NEGLIGIBLE = 1e-9  # a coefficient or residual of the start that counts as zero
MAX_PIVOTS = 30  # for each variable, at one lam


class Simplex(Refiner):
    """For a loss with a corner and l1 weights. A bound may only be 0."""

    name = "SIMPLEX"
    batch = 1_000_000  # any number

    def solve(self, working: WorkingSet, lams: Vector, start: Points, external: bool) -> Result:
        vertex = _Vertex(working, start)
        found, converged = zip(*(vertex.optimise(float(lam)) for lam in lams))
        return Result(Points.stack(found), vertex.pivots, np.array(converged))


class _Vertex:
    """`tableau` has a row for each held variable: how the basic ones change with it."""

    def __init__(self, working: WorkingSet, start: Points) -> None:
        scaled, regulariser, (n, k) = working.scaled, working.regulariser, working.design.shape
        assert scaled.data_fit.kink is not None
        self.w, self.centre, self.l1, self.pivots = scaled.w, scaled.data_fit.kink.centre, regulariser.l1, 0
        self.columns = np.empty((k + 1, n))
        self.columns[:k], self.columns[k] = working.design.dense().T, scaled.intercept
        (low, high), (lower, upper) = scaled.data_fit.slope_range, regulariser.bounds
        self.barriers = np.where([upper > 0, lower < 0], 0.0, np.inf)
        self.costs = np.zeros((2, k + 1 + n))
        self.costs[RISE, k + 1 :], self.costs[FALL, k + 1 :] = self.w * high, self.w * -low
        self.target = self.centre + JITTER * np.sin(np.arange(n) ** 2.0)
        x = np.append(start.x[0], start.x0[0])
        if not self._start_near(x):
            self._start_near(0 * x)

    def _start_near(self, x: Vector) -> bool:
        """Make the non-zeros of x basic, in place of the rows that x fits best. Return whether it could."""
        (size, n), free = self.columns.shape, np.abs(x) > NEGLIGIBLE
        active, idle, rows = np.flatnonzero(free), np.flatnonzero(~free), np.arange(n)
        m, chosen = len(active), self.columns[active]
        if m > n:
            return False
        self.tableau = np.zeros((size, n))
        inverse = np.zeros((0, 0))
        if m:
            closeness = 1 / (np.abs(x @ self.columns - self.centre) + NEGLIGIBLE)
            for place, row in enumerate(lapack.dgetrf((chosen * closeness).T, overwrite_a=True)[1]):
                rows[place], rows[row] = rows[row], rows[place]
            inverse, failed = lapack.dgetri(*lapack.dgetrf(chosen[:, rows[:m]])[:2])
            if failed or not np.abs(inverse).max() < 0.01 / LEAST_PIVOT:
                return False
        tight, loose, others = rows[:m], rows[m:], self.columns[idle]
        self.held, self.basic = np.append(size + tight, idle), np.append(active, size + loose)
        self.tableau[:m, :m], self.tableau[:m, m:] = inverse, inverse @ chosen[:, loose]
        self.tableau[m:] = -others[:, tight] @ self.tableau[:m]
        self.tableau[m:, m:] += others[:, loose]
        self.values = self.target[tight] @ self.tableau[:m]
        self.values[m:] -= self.target[loose]
        self.sides = np.where(self.values < 0, -1.0, 1.0)
        penalised = np.flatnonzero(self.basic < size - 1)
        return not self.barriers[1 * (self.sides[penalised] < 0), self.basic[penalised]].any()

    def optimise(self, lam: float) -> tuple[Points, bool]:
        """Pivot to the optimum at lam. Return it, and whether it was reached."""
        self.costs[:, : len(self.l1)] = lam * self.l1 + self.barriers
        most, done = self.pivots + MAX_PIVOTS * self.costs.shape[1], False
        while not done and self.pivots < most:
            pivots, done = _pivot(self.tableau, self.costs, self.held, self.basic, self.values, self.sides)
            self.pivots += pivots
        return self._point(lam), done

    def _point(self, lam: float) -> Points:
        """The vertex and its dual point, by iterative refinement: the tableau holds the basis's inverse."""
        size, basic, held = len(self.columns), self.basic, self.held
        values, slopes = np.zeros((2, self.costs.shape[1]))
        values[basic] = self.values
        slopes[basic] = np.where(self.sides > 0, self.costs[RISE, basic], -self.costs[FALL, basic])
        active, tight = np.flatnonzero(basic < size), np.flatnonzero(held >= size)
        inverse, chosen, rows = self.tableau[tight][:, active], basic[active], held[tight] - size
        columns, x, weighted = self.columns[chosen], values[:size], slopes[size:]
        for _ in range(2):
            x[chosen] -= (x[chosen] @ columns - self.centre)[rows] @ inverse
            weighted[rows] -= inverse @ (columns @ weighted + slopes[chosen])
        x[:-1][np.where(x[:-1] > 0, self.barriers[RISE], self.barriers[FALL]) > 0] = 0
        return Points.one(x[:-1].copy(), x[-1], lam, weighted / self.w)


@compiled
def _pivot(
    tableau: Vector, costs: Vector, held: Indices, basic: Indices, values: Vector, sides: Vector
) -> tuple[int, bool]:
    """Pivot for a bounded time. Return the number of pivots, and whether the vertex is optimal."""
    size, n = tableau.shape
    slopes, edge = np.empty(n), np.zeros(n)
    steps, gains, crossed = np.empty(n), np.empty(n), np.empty(n, np.intp)
    entering, leaving, most = -1, 0, int(WORK / (size * n)) + 1
    for pivots in range(most + 1):
        for i in range(n):
            slopes[i] = costs[RISE, basic[i]] if sides[i] > 0 else -costs[FALL, basic[i]]
        # One pass finishes the last exchange, and prices each edge.
        best, steepest, direction, descent = -1, 0.0, 0.0, 0.0
        for j in range(size):
            row, rate, length = tableau[j], 0.0, 1.0
            factor = row[leaving] if j != entering else 0.0
            for i in range(n):
                entry = row[i] + factor * edge[i]
                row[i] = entry
                rate += entry * slopes[i]
                length += entry * entry
            up, down = -rate - costs[RISE, held[j]], rate - costs[FALL, held[j]]
            gain = max(up, down)
            noise = 4 * EPS * (1 + np.sqrt(length / n)) + 1e-13 * abs(rate)
            if gain > noise and gain * gain > steepest * length:
                best, steepest, direction, descent = j, gain * gain / length, 1.0 if up > down else -1.0, gain
        if best < 0 or pivots == most:
            return pivots, best < 0
        entering, row, count = best, tableau[best], 0
        for i in range(n):
            speed = -direction * row[i] * sides[i]  # towards zero
            if speed > LEAST_PIVOT:
                steps[i] = max(values[i] * sides[i], 0.0) / speed
                gains[i] = speed * (costs[RISE, basic[i]] + costs[FALL, basic[i]])
                crossed[count], count = i, count + 1
        if count == 0:
            return pivots, True
        last = _weighted_select(steps, gains, crossed, count, descent)
        leaving = crossed[last]
        for place in range(last):
            sides[crossed[place]] *= -1
        step, pivot = direction * steps[leaving], row[leaving]
        for i in range(n):
            values[i] += step * row[i]
            row[i] /= pivot
            edge[i] = -row[i]
        row[leaving], edge[leaving] = 1 / pivot, -1 / pivot - 1
        values[leaving], sides[leaving] = step, direction
        held[entering], basic[leaving] = basic[leaving], held[entering]
    return most, False


@compiled
def _weighted_select(steps: Vector, gains: Vector, items: Indices, count: int, total: float) -> int:
    """Partly sort the items by step. Return the first place at which their gains add up to `total`."""
    low, high = 0, count - 1
    while low < high:
        middle = (low + high) // 2
        items[middle], items[high] = items[high], items[middle]
        limit, place, below = steps[items[high]], low, 0.0
        for i in range(low, high):
            item = items[i]
            if steps[item] < limit:
                items[i], items[place] = items[place], item
                place, below = place + 1, below + gains[item]
        items[place], items[high] = items[high], items[place]
        if below >= total:
            high = place - 1
        elif below + gains[items[place]] >= total:
            return place
        else:
            low, total = place + 1, total - below - gains[items[place]]
    return min(low, count - 1)
