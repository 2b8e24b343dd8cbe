"""Local search for squared loss with the penalty sum_j cost_j |x_j|^q, q < 1, on a Gram matrix.

Coordinate descent with the exact scalar prox (Marjanovic and Solo, 2014) runs from several starts. Then
single coefficients are forced out or in, and kept so if descent ends lower (Hazimeh and Mazumder, 2020).
Columns have unit length. `c` is the correlation at x, and is kept up to date with it.
"""

import numpy as np

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.compiled import compiled
from lasso_cvx.solving.engines.kernels import WORK, add

CORRELATION, COST, THRESHOLD = range(3)  # the rows of `table`. The correlation is that at zero
ROUGH, FINE = 3e-4, 1e-15  # moves, relative to the largest coefficient, at which descent ends
TRIALS = 8  # coefficients that are forced out, and as many forced in, before the search gives up
COOLING, COLD = 0.85, 0.01  # a start's smoothing shrinks by this factor at each sweep, down to this size


@compiled
def _power(size: float, exponent: float) -> float:
    return 1 / np.sqrt(size) if exponent == -0.5 else size**exponent


@compiled
def _assign(x: Vector, c: Vector, new_x: Vector, new_c: Vector) -> None:
    for j in range(len(x)):
        x[j], c[j] = new_x[j], new_c[j]


@compiled
def _objective(table: Vector, q: float, x: Vector, c: Vector) -> float:
    """The objective, less that at zero."""
    total = 0.0
    for j in range(len(x)):
        if x[j] != 0:
            total += table[COST, j] * abs(x[j]) * _power(abs(x[j]), q - 1)
            total -= 0.5 * x[j] * (table[CORRELATION, j] + c[j])
    return total


@compiled
def _descend(
    G: Vector, table: Vector, q: float, x: Vector, c: Vector, held: int, precision: float, sweeps: int
) -> None:
    """Coordinate descent on all but the coefficient `held`."""
    for _ in range(min(sweeps, 2 + int(WORK / len(x) ** 2))):
        moved, largest = 0.0, 0.0
        for j in range(len(x)):
            target, new = x[j] + c[j], 0.0
            if (x[j] == 0 and abs(target) <= table[THRESHOLD, j]) or j == held:
                continue
            if abs(target) > table[THRESHOLD, j]:
                # Newton's method on z + cost q z^(q-1) = |target|. Near the root one step a sweep is enough.
                near = abs(x[j] - target) < 0.5 * abs(target)
                new = abs(x[j]) if near else abs(target)
                for _ in range(1 if near else 6):
                    slope = table[COST, j] * q * _power(new, q - 1)
                    new -= (new + slope - abs(target)) / max(1 + (q - 1) * slope / new, 0.5)
                new = np.copysign(new, target)
            add(c, G[j], x[j] - new)
            moved, largest, x[j] = max(moved, abs(new - x[j])), max(largest, abs(new)), new
        if moved <= precision * largest:
            break


@compiled
def _anneal(G: Vector, table: Vector, q: float, x: Vector, c: Vector, smoothing: float) -> None:
    """Reweighted l1 sweeps on cost (|x| + smoothing)^q, which starts near a lasso, as the smoothing falls."""
    while smoothing > COLD:
        at_zero = _power(smoothing, q - 1)
        for j in range(len(x)):
            target, slope = x[j] + c[j], at_zero if x[j] == 0 else _power(abs(x[j]) + smoothing, q - 1)
            new = np.copysign(max(abs(target) - table[COST, j] * q * slope, 0.0), target)
            if new != x[j]:
                add(c, G[j], x[j] - new)
                x[j] = new
        smoothing *= COOLING


@compiled
def _weakest(table: Vector, x: Vector, c: Vector, tried: Vector, inside: bool) -> int:
    """The untried coefficient, in or out of the support, that is nearest to its threshold; or -1."""
    best, least = -1, np.inf
    for j in range(len(x)):
        if (x[j] != 0) == inside and table[COST, j] > 0 and not tried[j]:
            distance = abs(abs(x[j] + c[j]) / table[THRESHOLD, j] - 1)
            if distance < least:
                best, least = j, distance
    return best


@compiled
def search(G: Vector, table: Vector, q: float, x: Vector, smoothings: Vector) -> float:
    """Improve x in place, from itself and from a start for each smoothing. Return `_objective`."""
    k = len(x)
    c, trial_x, trial_c, tried = table[CORRELATION].copy(), np.empty(k), np.empty(k), np.zeros(k)
    for j in range(k):
        if x[j] != 0:
            add(c, G[j], -x[j])
    _descend(G, table, q, x, c, -1, ROUGH, 100)
    best, failures = _objective(table, q, x, c), 0
    for attempt in range(len(smoothings) + min(20 * TRIALS, int(WORK / k**2 / 10))):
        _assign(trial_x, trial_c, x, c)
        if attempt < len(smoothings):
            _anneal(G, table, q, trial_x, trial_c, smoothings[attempt])
        elif failures >= 2 * TRIALS:
            break
        else:
            failures += 1
            j = _weakest(table, x, c, tried, attempt % 2 == 0)
            if j < 0:
                continue
            tried[j], trial_x[j] = 1, 0.0 if x[j] != 0 else np.copysign(1.5 * table[THRESHOLD, j], c[j])
            add(trial_c, G[j], x[j] - trial_x[j])
            _descend(G, table, q, trial_x, trial_c, j, ROUGH, 4)
        _descend(G, table, q, trial_x, trial_c, -1, ROUGH, 25)
        value = _objective(table, q, trial_x, trial_c)
        if value < best - 1e-6 * abs(best):
            _assign(x, c, trial_x, trial_c)
            best, failures = value, 0
    _descend(G, table, q, x, c, -1, FINE, 3000)
    return _objective(table, q, x, c)
