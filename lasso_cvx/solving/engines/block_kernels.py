"""Block coordinate descent on a Newton model, with Anderson extrapolation (Bertrand and Massias, 2021).

The model is  -correlation'd + |Z d|²_h / 2 + penalty(start + d).  The penalty of a block is
|a * x|_2 + l1'|x| + ridge'x² / 2, and each bound is zero or infinite. Z and h Z d are in single precision,
whose error is relative to the step d, so that the next model makes up for it.
"""

import numpy as np

from lasso_cvx.model.arrays import Indices, Vector
from lasso_cvx.model.compiled import compiled

# The rows of the table, which has a column for each entry. Errors count in units of 1 / PRECISION.
# DIAGONAL and RAY hold the inverse of the penalty's Hessian as it was last factorised; see `newton_rows`.
A, L1, RIDGE, LOWER, UPPER, PRECISION, DIAGONAL, RAY, SCRATCH = range(9)
PASSES = 2  # over a block's own Hessian at each visit


@compiled
def _pull(table: Vector, j: int, correlation: float) -> float:
    """The part of the correlation that the l1 weight and the bounds cannot hold at zero."""
    if correlation > table[L1, j] and table[UPPER, j] > 0:
        return correlation - table[L1, j]
    if correlation < -table[L1, j] and table[LOWER, j] < 0:
        return correlation + table[L1, j]
    return 0.0


@compiled
def _inverse_norm(table: Vector, first: int, last: int, x: Vector) -> float:
    total = 0.0
    for j in range(first, last):
        total += (table[A, j] * x[j]) ** 2
    return 1 / np.sqrt(total) if total > 0 else 0.0


@compiled
def _slope(table: Vector, j: int, x: float, inverse_norm: float) -> float:
    """The penalty's derivative in an entry that is not zero."""
    return (table[A, j] ** 2 * inverse_norm + table[RIDGE, j]) * x + np.copysign(table[L1, j], x)


@compiled
def _error(table: Vector, first: int, last: int, x: Vector, correlation: Vector, noise: float) -> float:
    """How far a block's correlation is from the penalty's subdifferential, beyond the noise."""
    dual_norm = total = 0.0
    inverse, unheld = _inverse_norm(table, first, last, x), 1.0
    if inverse == 0 and table[A, first] > 0:
        for j in range(first, last):
            dual_norm += (_pull(table, j, correlation[j]) / table[A, j]) ** 2
        if dual_norm <= 1:
            return 0.0
        unheld = 1 - 1 / np.sqrt(dual_norm)
    for j in range(first, last):
        if x[j] == 0:
            distance = unheld * _pull(table, j, correlation[j])
        else:
            distance = correlation[j] - _slope(table, j, x[j], inverse)
        total += (max(abs(distance) - noise, 0.0) * table[PRECISION, j]) ** 2
    return np.sqrt(total)


@compiled
def measure(
    table: Vector,
    ends: Indices,
    x: Vector,
    correlation: Vector,
    noise: float,
    errors: Vector,
    used: np.ndarray,
) -> None:
    """Write each block's error, and mark as `used` those that are not zero."""
    for b in range(len(ends) - 1):
        errors[b] = _error(table, ends[b], ends[b + 1], x, correlation, noise)
        for j in range(ends[b], ends[b + 1]):
            used[b] |= x[j] != 0


@compiled
def penalty_change(table: Vector, ends: Indices, start: Vector, x: Vector) -> float:
    """penalty(x) - penalty(start), with an error that is relative to the move."""
    total = 0.0
    for b in range(len(ends) - 1):
        old = new = difference = 0.0
        for j in range(ends[b], ends[b + 1]):
            if x[j] < table[LOWER, j] or x[j] > table[UPPER, j]:
                return np.inf
            squares = (x[j] - start[j]) * (x[j] + start[j])
            old += (table[A, j] * start[j]) ** 2
            new += (table[A, j] * x[j]) ** 2
            difference += table[A, j] ** 2 * squares
            total += table[L1, j] * (abs(x[j]) - abs(start[j])) + 0.5 * table[RIDGE, j] * squares
        if difference != 0:
            total += difference / (np.sqrt(old) + np.sqrt(new))
    return total


@compiled
def _dot(left: Vector, right: Vector) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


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
def _improve(table: Vector, first: int, last: int, hessian: Vector, x: Vector, correlation: Vector) -> None:
    """Lower the model within one block, keeping its correlation up to date.

    Coordinate steps take |a x| as the quadratic that touches it from above. That would change the block's
    length only slowly, so each pass begins with an exact step along the ray through x.
    """
    size, grouped = last - first, table[A, first] > 0
    own, pulls = x[first:last], correlation[first:last]
    for turn in range(PASSES if grouped else 1):
        inverse = 0.0
        if grouped:
            inverse = _ray_step(table, first, size, hessian, own, pulls)
            if inverse == 0:
                return
        for j in range(size):
            at, diagonal = first + j, hessian[j * size + j]
            curvature = diagonal + table[RIDGE, at] + table[A, at] ** 2 * inverse
            new = _pull(table, at, pulls[j] + diagonal * own[j]) * (1 / curvature) if curvature > 0 else 0.0
            move, own[j] = new - own[j], new
            row = hessian[j * size : (j + 1) * size]
            for k in range(size):
                pulls[k] -= move * row[k]


@compiled
def _ray_step(table: Vector, first: int, size: int, hessian: Vector, x: Vector, correlation: Vector) -> float:
    """Move a block to the best multiple of itself, or from zero along the steepest descent. Return 1 / |a x|."""
    product = table[SCRATCH, first : first + size]
    for attempt in range(2):
        norm = slope = curvature = 0.0
        for j in range(size):
            at = first + j
            if attempt:
                x[j] = _pull(table, at, correlation[j]) / table[A, at] ** 2
        for j in range(size):
            at = first + j
            product[j] = _dot(hessian[j * size : (j + 1) * size], x)
            norm += (table[A, at] * x[j]) ** 2
            slope += correlation[j] * x[j] - table[L1, at] * abs(x[j])
            slope += 0.0 if attempt else product[j] * x[j]
            curvature += (product[j] + table[RIDGE, at] * x[j]) * x[j]
        norm = np.sqrt(norm)
        length = (slope - norm) / curvature if slope > norm and curvature > 0 else 0.0
        for j in range(size):
            correlation[j] -= (length - (1 - attempt)) * product[j]
            x[j] *= length
        if length * norm > 0:
            return 1 / (length * norm)
    return 0.0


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
    Z: Vector, slots: Indices, ends: Indices, root: Vector, table: Vector, x: Vector, damping: float, rows: Vector
) -> int:  # fmt: skip
    """Write rows R with R'R = B E B', where B = root * Z, and return how many there are.

    E inverts the penalty's Hessian plus the damping, on the entries that are not zero. In each block it is
    diag(DIAGONAL) + RAY RAY', which go into the table.
    """
    count = 0
    for b in range(len(ends) - 1):
        first, last, rest, ray = ends[b], ends[b + 1], 0.0, count
        inverse = _inverse_norm(table, first, last, x)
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
def _times_inverse(table: Vector, ends: Indices, x: Vector, vector: Vector, out: Vector) -> None:
    """out = E vector, for the entries of x that are not zero."""
    for b in range(len(ends) - 1):
        along = 0.0
        for j in range(ends[b], ends[b + 1]):
            along += table[RAY, j] * vector[j] * (x[j] != 0)
        for j in range(ends[b], ends[b + 1]):
            out[j] = (table[DIAGONAL, j] * vector[j] + along * table[RAY, j]) * (x[j] != 0)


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
        inverse = _inverse_norm(table, ends[b], ends[b + 1], x)
        for j in range(ends[b], ends[b + 1]):
            descent[j] = initial[j] - descent[j] - _slope(table, j, x[j], inverse)
    _times_inverse(table, ends, x, descent, step)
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
    _times_inverse(table, ends, x, descent, step)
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

    Return the number of sweeps. Each is followed by an extrapolation from the last `depth`, if that descends.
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
            error = _error(table, first, last, x, correlation, noise)
            if error > 0:
                _improve(table, first, last, hessians[places[b] :], x, correlation)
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
            inner[row, old] = inner[old, row] = _dot(moves[row], moves[old])
            right[old] = _dot(moves[old], move) if old == row else right[old] + inner[row, old]
        _mixture(inner, right, count, weights)
        for old in range(count):
            weight, single = weights[old], np.float32(weights[old])
            for j in range(k):
                trial[j] -= weight * points[old, j]
            for i in range(n):
                trial_fit[i] -= single * fits[old, i]
        _accept(table, ends, start, initial, h, x, fit, trial, trial_fit)
    return most
