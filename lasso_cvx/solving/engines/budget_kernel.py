"""Budgets for the kernels' problem, whose penalty is piecewise linear in lam."""

import numpy as np

from lasso_cvx.model.arrays import Indices, Vector
from lasso_cvx.model.compiled import compiled
from lasso_cvx.solving.engines.bracketing import CLOSE, next_lam
from lasso_cvx.solving.engines.kernels import L1, LINEAR, LOWER, UPPER, backward, dot, forward, pivot


@compiled
def _slide(table: Vector, x: Vector, basis: Indices, count: int, rates: Vector, rise: float) -> bool:
    """Move x as a rise in lam would, unless that meets a kink or a bound."""
    for i in range(count):
        j = basis[i]
        new = x[j] - rise * rates[i]
        if new * x[j] * table[L1, j] < 0 or not table[LOWER, j] <= new <= table[UPPER, j]:
            return False
    for i in range(count):
        x[basis[i]] -= rise * rates[i]
    return True


@compiled
def meet(
    G: Vector, table: Vector, budgets: Vector, linears: Vector, noise: float, data_precision: float,
    x: Vector, out: Vector, R: Vector, basis: Indices, side: Vector, state: Indices,
    lam: float, negligible_lam: float, lams: Vector,
) -> float:  # fmt: skip
    """Newton's method from `lam`, for each budget in turn. Return the last lam tried.

    Answers go to `out`, and their multipliers to `lams`, which keeps its entry where a budget is not met.
    The other arguments are those of `pivot` and `next_lam`.
    """
    trial, z, rates = np.empty(1), np.empty(len(x)), np.empty(len(x))
    spent, slope = 0.0, 0.0
    for b in range(len(budgets)):
        budget, over, under = budgets[b], -1.0, np.inf
        for j in range(len(x) if len(linears) else 0):
            table[LINEAR, j] = linears[b, j]
        if slope > 0 and not len(linears):
            lam = max(lam + (spent - budget) / slope, 0.2 * lam)
        for _ in range(60):
            trial[0], state[1], state[2] = lam, 0, 0
            while state[1] == 0:
                pivot(
                    G,
                    table,
                    trial,
                    table[:0],
                    noise,
                    data_precision,
                    x,
                    out[b : b + 1],
                    R,
                    basis,
                    side,
                    state,
                )
            count, spent = state[0], 0.0
            for j in range(len(x)):
                spent += table[L1, j] * abs(x[j])
            for i in range(count):
                z[i] = table[L1, basis[i]] * side[basis[i]]
            forward(R, count, z)
            slope = dot(z[:count], z[:count])
            rise = (spent - budget) / slope
            if abs(spent - budget) <= CLOSE * budget or (lam == 0 and spent < budget):
                lams[b] = lam
                break
            if abs(rise) <= 1e-11 * lam:  # finer than lam itself can be set
                backward(R, count, z, rates)
                if _slide(table, out[b], basis, count, rates, rise):
                    lams[b] = lam + rise
                break
            over, under = (lam, under) if spent > budget else (over, lam)
            lam = next_lam(lam + rise if slope > 0 else np.nan, over, under, negligible_lam)
    return lam
