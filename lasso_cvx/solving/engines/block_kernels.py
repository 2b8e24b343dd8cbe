"""Block coordinate descent on a Newton model, with Anderson extrapolation (Bertrand and Massias, 2021).

The model is  -initial'd + |Z d|²_h / 2 + penalty(start + d).  Entry j's column is the row slots[j] of Z.
Z and fit = h * (Z d) are in single precision. Its error is relative to d, so the next model makes up for it.
"""

import numpy as np

from lasso_cvx.model.arrays import Indices, Vector
from lasso_cvx.model.compiled import compiled
from lasso_cvx.solving.engines.block_penalty import (
    DIAGONAL,
    L1,
    LOWER,
    RAY,
    RIDGE,
    UPPER,
    A,
    block_error,
    dot,
    improve,
    inverse_norm,
    penalty_change,
    slope_at,
    times_inverse,
)  # fmt: skip


@compiled
def _products(Z: Vector, slots: Indices, first: int, last: int, vector: Vector, out: Vector) -> None:
    """out[j] = Z[slots[j]]'vector. Two columns at a time share the loads of the vector."""
    for j in range(first, last, 2):
        other = min(j + 1, last - 1)
        left, right = Z[slots[j]], Z[slots[other]]
        one = two = np.float32(0)
        for i in range(len(vector)):
            one += left[i] * vector[i]
            two += right[i] * vector[i]
        out[j], out[other] = one, two


@compiled
def _add(Z: Vector, slots: Indices, first: int, last: int, move: Vector, h: Vector, fit: Vector) -> None:
    """fit += h * (Z move), two columns at a time."""
    for j in range(first, last, 2):
        other = min(j + 1, last - 1)
        one, two = np.float32(move[j]), np.float32(move[other] if other > j else 0.0)
        if one != 0 or two != 0:
            left, right = Z[slots[j]], Z[slots[other]]
            for i in range(len(fit)):
                fit[i] += h[i] * (one * left[i] + two * right[i])


@compiled
def block_hessians(
    Z: Vector, slots: Indices, ends: Indices, h: Vector, hessians: Vector, places: Indices
) -> None:
    """Write each block's Hessian at its place, unless one is there: the first entry is then not NaN."""
    weighted, row = h.copy(), np.zeros(len(slots))
    for b in range(len(places)):
        first, size, place = ends[b], ends[b + 1] - ends[b], places[b]
        if np.isnan(hessians[place]):
            for j in range(size):
                column = Z[slots[first + j]]
                for i in range(len(h)):
                    weighted[i] = h[i] * column[i]
                _products(Z, slots, first, first + j + 1, weighted, row)
                for k in range(j + 1):
                    hessians[place + j * size + k] = hessians[place + k * size + j] = row[first + k]


@compiled
def _mixture(inner: Vector, right: Vector, count: int, weights: Vector) -> None:
    """Solve the normal equations of Anderson's least squares by Cholesky, leaving out dependent rows."""
    factor = np.zeros((count, count))
    for i in range(count):
        for j in range(i + 1):
            rest = inner[i, j]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            if j < i:
                factor[i, j] = rest * factor[j, j]
            elif rest > 1e-9 * inner[i, i]:
                factor[i, i] = 1 / np.sqrt(rest)  # the diagonal holds reciprocals
        rest = right[i]
        for k in range(i):
            rest -= factor[i, k] * weights[k]
        weights[i] = rest * factor[i, i]
    for i in range(count - 1, -1, -1):
        weights[i] *= factor[i, i]
        for k in range(i):
            weights[k] -= factor[i, k] * weights[i]


@compiled
def _value(
    table: Vector, ends: Indices, start: Vector, initial: Vector, h: Vector, x: Vector, fit: Vector
) -> float:
    total = penalty_change(table, ends, start, x)
    for j in range(len(x)):
        total -= initial[j] * (x[j] - start[j])
    for i in range(len(h)):
        total += 0.5 * np.float64(fit[i]) * np.float64(fit[i] / h[i])
    return total


@compiled
def _accept(
    table: Vector, ends: Indices, start: Vector, initial: Vector, h: Vector, x: Vector, fit: Vector,
    trial: Vector, trial_fit: Vector,
) -> bool:  # fmt: skip
    """Move to the trial point, unless the model is higher there by more than single precision explains."""
    value = _value(table, ends, start, initial, h, x, fit)
    if not _value(table, ends, start, initial, h, trial, trial_fit) <= value + 1e-6 * abs(value):
        return False
    for j in range(len(x)):
        x[j] = trial[j]
    for i in range(len(fit)):
        fit[i] = trial_fit[i]
    return True


@compiled
def newton_rows(
    Z: Vector, slots: Indices, ends: Indices, root: Vector, table: Vector, x: Vector, damping: float,
    rows: Vector,
) -> int:  # fmt: skip
    """Write rows R with R'R = B E B', where B = root * Z, and return how many there are.

    E inverts the penalty's Hessian plus the damping, on the entries that are not zero. In each block it is
    diag(DIAGONAL) + RAY RAY', which go into the table.
    """
    count = 0
    for b in range(len(ends) - 1):
        first, last, rest, ray = ends[b], ends[b + 1], 0.0, count
        inverse = inverse_norm(table, first, last, x)
        if inverse > 0:
            for i in range(len(root)):
                rows[ray, i] = 0
            count += 1
        for j in range(first, last):
            flat = table[RIDGE, j] + damping
            table[DIAGONAL, j] = (x[j] != 0) / (table[A, j] ** 2 * inverse + flat)
            rest += (table[A, j] * x[j] * inverse) ** 2 * flat * table[DIAGONAL, j]
        for j in range(first, last):
            table[RAY, j] = 0.0
            if x[j] != 0:
                column, row, factor = Z[slots[j]], rows[count], np.float32(np.sqrt(table[DIAGONAL, j]))
                for i in range(len(root)):
                    row[i] = factor * root[i] * column[i]
                count += 1
                if inverse > 0:
                    table[RAY, j] = (
                        table[DIAGONAL, j] * table[A, j] ** 2 * x[j] * inverse * np.sqrt(inverse / rest)
                    )
        if inverse > 0:
            _add(Z, slots, first, last, table[RAY], root, rows[ray])
    return count


@compiled
def _newton_step(
    Z: Vector, slots: Indices, ends: Indices, table: Vector, root: Vector, factor: Vector, initial: Vector,
    x: Vector, fit: Vector, step: Vector,
) -> None:  # fmt: skip
    """Write the step by Woodbury's identity, where `factor` is the lower Cholesky factor of I + B E B'."""
    k, n = len(x), len(fit)
    descent, dual = np.zeros(k), np.zeros(n, np.float32)
    _products(Z, slots, 0, k, fit, descent)
    for b in range(len(ends) - 1):
        inverse = inverse_norm(table, ends[b], ends[b + 1], x)
        for j in range(ends[b], ends[b + 1]):
            descent[j] = initial[j] - descent[j] - slope_at(table, j, x[j], inverse)
    times_inverse(table, ends, x, descent, step)
    _add(Z, slots, 0, k, step, root, dual)
    for i in range(n):
        row, total = factor[i], np.float32(0)
        for j in range(i):
            total += row[j] * dual[j]
        dual[i] = (dual[i] - total) / row[i]
    for i in range(n - 1, -1, -1):
        row = factor[i]
        solved = dual[i] / row[i]
        for j in range(i):
            dual[j] -= solved * row[j]
        dual[i] = solved * root[i]
    _products(Z, slots, 0, k, dual, step)
    for j in range(k):
        descent[j] -= step[j]
    times_inverse(table, ends, x, descent, step)
    for j in range(k):  # stop at a corner or a bound
        if (x[j] + step[j]) * x[j] < 0 and (table[L1, j] > 0 or table[LOWER, j] == 0 or table[UPPER, j] == 0):
            step[j] = -x[j]


@compiled
def descend(
    Z: Vector, slots: Indices, ends: Indices, h: Vector, hessians: Vector, places: Indices, table: Vector,
    start: Vector, initial: Vector, x: Vector, noise: float, tolerance: float, most: int, depth: int,
    root: Vector, factor: Vector,
) -> int:  # fmt: skip
    """Sweep from x = start, where the correlation is `initial`, until no block's error is above tolerance.

    Return the number of sweeps. Before each comes a Newton step, if there is a `factor`, which may be old.
    After each comes an extrapolation from the last `depth`. Either is kept only if it descends.
    """
    k, n = len(x), len(h)
    fit, last_fit, trial_fit = np.zeros(n, np.float32), np.zeros(n, np.float32), np.zeros(n, np.float32)
    correlation, move, last_move, last_x, trial = (
        np.zeros(k),
        np.zeros(k),
        np.zeros(k),
        np.zeros(k),
        np.zeros(k),
    )
    before, change = np.zeros(k), np.zeros(n, np.float32)
    moves, points, fits = np.empty((depth, k)), np.empty((depth, k)), np.empty((depth, n), np.float32)
    inner, right, weights = np.zeros((depth, depth)), np.zeros(depth), np.zeros(depth)
    for sweep in range(most):
        for j in range(k):
            before[j] = x[j]
        if len(factor):
            _newton_step(Z, slots, ends, table, root, factor, initial, x, fit, move)
            for i in range(n):
                change[i] = 0
            _add(Z, slots, 0, k, move, h, change)
            for length in (1.0, 0.5, 0.125):
                for j in range(k):
                    trial[j] = x[j] + length * move[j]
                for i in range(n):
                    trial_fit[i] = fit[i] + np.float32(length) * change[i]
                if _accept(table, ends, start, initial, h, x, fit, trial, trial_fit):
                    break
        worst = 0.0
        for b in range(len(places)):
            first, last = ends[b], ends[b + 1]
            _products(Z, slots, first, last, fit, correlation)
            for j in range(first, last):
                correlation[j], move[j] = initial[j] - correlation[j], x[j]
            error = block_error(table, first, last, x, correlation, noise)
            if error > 0:
                improve(table, first, last, hessians[places[b] :], x, correlation)
            for j in range(first, last):
                move[j] = x[j] - move[j]
            _add(Z, slots, first, last, move, h, fit)
            worst = max(worst, error)
        if not worst > tolerance or sweep == most - 1:
            return sweep + 1

        row, count = (sweep + depth - 1) % depth, min(sweep, depth)
        for j in range(k):
            move[j] = x[j] - before[j]
            moves[row, j], points[row, j] = move[j] - last_move[j], x[j] - last_x[j]
            last_move[j], last_x[j], trial[j] = move[j], x[j], x[j]
        for i in range(n):
            fits[row, i] = fit[i] - last_fit[i]
            last_fit[i] = trial_fit[i] = fit[i]
        for old in range(count):
            inner[row, old] = inner[old, row] = dot(moves[row], moves[old])
            right[old] = dot(moves[old], move) if old == row else right[old] + inner[row, old]
        _mixture(inner, right, count, weights)
        for old in range(count):
            weight, single = weights[old], np.float32(weights[old])
            for j in range(k):
                trial[j] -= weight * points[old, j]
            for i in range(n):
                trial_fit[i] -= single * fits[old, i]
        _accept(table, ends, start, initial, h, x, fit, trial, trial_fit)
    return most
