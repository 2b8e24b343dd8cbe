"""Block coordinate descent on a quadratic model, with Anderson extrapolation (Bertrand and Massias, 2021).

The model is  -initial'd + d'(H ⊗ I) d / 2 + penalty(start + d),  where I has `width` rows. The entries come
in blocks of `size`, which is a multiple of `width`. `table` has a column for each entry.
"""

import numpy as np

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.compiled import compiled

NORM, L1, RIDGE, LOWER, UPPER, PRECISION = range(6)  # NORM is the same throughout a block
DEPTH = 8  # sweeps that an extrapolation draws on


@compiled
def _prox(table: Vector, first: int, x: Vector, correlation: Vector, curvature: float, out: Vector) -> None:
    """A proximal gradient step in one block. With a norm, bounds are 0 or infinite, and the ridge even."""
    square = 0.0
    for c in range(len(out)):
        j = first + c
        v = curvature * x[j] + correlation[j]
        v = max(v - table[L1, j], 0.0) + min(v + table[L1, j], 0.0)
        total = curvature + table[RIDGE, j]
        out[c] = min(max(v / total, table[LOWER, j]), table[UPPER, j])
        square += (out[c] * total) ** 2
    if table[NORM, first] > 0:
        shrink = max(1 - table[NORM, first] / np.sqrt(square), 0.0) if square > 0 else 0.0
        for c in range(len(out)):
            out[c] *= shrink


@compiled
def block_errors(table: Vector, size: int, x: Vector, correlation: Vector) -> Vector:
    """How far a step of unit length moves each block, times its precision."""
    errors, new = np.zeros(len(x) // size), np.zeros(size)
    for b in range(len(errors)):
        _prox(table, b * size, x, correlation, 1.0, new)
        for c in range(size):
            j = b * size + c
            errors[b] += ((new[c] - x[j]) * table[PRECISION, j]) ** 2
        errors[b] = np.sqrt(errors[b])
    return errors


@compiled
def penalty_change(table: Vector, size: int, old: Vector, new: Vector) -> float:
    """The penalty at `new` less that at `old`, to the precision of their difference."""
    total = 0.0
    for first in range(0, len(old), size):
        before = after = rise = 0.0
        for j in range(first, first + size):
            change = (new[j] - old[j]) * (new[j] + old[j])
            total += table[L1, j] * (abs(new[j]) - abs(old[j])) + 0.5 * table[RIDGE, j] * change
            before, after, rise = before + old[j] ** 2, after + new[j] ** 2, rise + change
        if rise != 0:
            total += table[NORM, first] * rise / (np.sqrt(before) + np.sqrt(after))
    return total


@compiled
def _sweep(H: Vector, width: int, size: int, steps: Vector, table: Vector, x: Vector, split: Vector) -> float:
    """Update each block in turn, and return the largest error met. `split` holds the correlation.

    It has a row for each of the `width` responses, so that an update runs along contiguous memory.
    """
    new, correlation, worst = np.zeros(size), np.zeros(len(x)), 0.0
    for b in range(len(steps)):
        first, error = b * size, 0.0
        for c in range(size):
            correlation[first + c] = split[c, b] if width > 1 else split[0, first + c]
        _prox(table, first, x, correlation, steps[b], new)
        for c in range(size):
            move = new[c] - x[first + c]
            if move != 0:
                x[first + c] = new[c]
                error += (move * table[PRECISION, first + c]) ** 2
                column, row = H[b if width > 1 else first + c], split[c if width > 1 else 0]
                for i in range(len(row)):
                    row[i] -= move * column[i]
        worst = max(worst, steps[b] * np.sqrt(error))
    return worst


@compiled
def _weights(moves: Vector) -> Vector:
    """The weights, summing to 1, of the shortest combination of these rows. NaN if there is none."""
    m = len(moves)
    system = np.ones((m, m + 1))
    for a in range(m):
        for b in range(a + 1):
            total = 0.0
            for j in range(moves.shape[1]):
                total += moves[a, j] * moves[b, j]
            system[a, b] = system[b, a] = total * (1 + 1e-12 * (a == b))
    for a in range(m):
        for b in range(m):
            ratio = system[b, a] / system[a, a] if b != a else 0.0
            for c in range(m + 1):
                system[b, c] -= ratio * system[a, c]
    weights, total = np.zeros(m), 0.0
    for a in range(m):
        weights[a] = system[a, m] / system[a, a]
        total += weights[a]
    for a in range(m):
        weights[a] /= total
    return weights


@compiled
def descend(
    H: Vector, size: int, steps: Vector, table: Vector, x: Vector, split: Vector, tolerance: float, most: int
) -> int:
    """Sweep from x, where the correlation is `split`, until no error is above tolerance. Return the sweeps.

    `steps` bound the blocks' curvatures. An extrapolation is kept only if it is feasible and descends.
    """
    width, count = split.shape
    k, flat = len(x), split.reshape(width * count)
    moves, points, slopes = np.zeros((DEPTH, k)), np.zeros((DEPTH, k)), np.zeros((DEPTH, k))
    trial, rise = np.zeros(k), np.zeros(k)
    for sweep in range(most):
        slot = sweep % DEPTH
        for j in range(k):
            moves[slot, j] = x[j]
        if not _sweep(H, width, size, steps, table, x, split) > tolerance or sweep == most - 1:
            return sweep + 1
        for j in range(k):
            moves[slot, j], points[slot, j], slopes[slot, j] = x[j] - moves[slot, j], x[j], flat[j]
        if slot < DEPTH - 1:
            continue
        weights, fall = _weights(moves), 0.0
        for j in range(k):
            trial[j] = rise[j] = 0.0
        for a in range(DEPTH - 1):
            for j in range(k):
                trial[j] += weights[a] * (points[a, j] - x[j])
                rise[j] += weights[a] * (slopes[a, j] - flat[j])
        for j in range(k):
            place = (j % width) * count + j // width
            fall += trial[j] * (flat[place] + 0.5 * rise[place])
            trial[j] += x[j]
            if not table[LOWER, j] <= trial[j] <= table[UPPER, j]:
                fall = -np.inf
        if penalty_change(table, size, x, trial) < fall:
            for j in range(k):
                x[j], flat[j] = trial[j], flat[j] + rise[j]
    return most
