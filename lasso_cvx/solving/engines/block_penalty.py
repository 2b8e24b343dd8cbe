"""The penalty of block descent, compiled.

A block's is |a * x|_2 + l1'|x| + ridge'x² / 2, and each bound is zero or infinite. Either every a of a block
is positive, or it has one entry. Block b holds the entries from ends[b] to ends[b + 1].
"""

import numpy as np

from lasso_cvx.model.arrays import Indices, Vector
from lasso_cvx.model.compiled import compiled
from lasso_cvx.solving.engines.kernels import dot

# The rows of the table, which has a column for each entry. Errors count in units of 1 / PRECISION.
# In each block, diag(DIAGONAL) + RAY RAY' is E, the inverse of the Hessian as it was last factorised.
A, L1, RIDGE, LOWER, UPPER, PRECISION, DIAGONAL, RAY, SCRATCH = range(9)


@compiled
def _pull(table: Vector, j: int, correlation: float) -> float:
    """The part of the correlation that the l1 weight and the bounds cannot hold at zero."""
    # No branches, as the processor cannot foresee the signs.
    above, below = max(correlation - table[L1, j], 0.0), min(correlation + table[L1, j], 0.0)
    return above * (table[UPPER, j] > 0) + below * (table[LOWER, j] < 0)


@compiled
def inverse_norm(table: Vector, first: int, last: int, x: Vector) -> float:
    total = 0.0
    for j in range(first, last):
        total += (table[A, j] * x[j]) ** 2
    return 1 / np.sqrt(total) if total > 0 else 0.0


@compiled
def slope_at(table: Vector, j: int, x: float, inverse: float) -> float:
    """The penalty's derivative in an entry that is not zero."""
    return (table[A, j] ** 2 * inverse + table[RIDGE, j]) * x + np.copysign(table[L1, j], x)


@compiled
def block_error(table: Vector, first: int, last: int, x: Vector, correlation: Vector, noise: float) -> float:
    """How far a block's correlation is from the penalty's subdifferential, beyond the noise."""
    dual_norm = total = 0.0
    inverse, unheld = inverse_norm(table, first, last, x), 1.0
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
            distance = correlation[j] - slope_at(table, j, x[j], inverse)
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
        errors[b] = block_error(table, ends[b], ends[b + 1], x, correlation, noise)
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
def improve(table: Vector, first: int, last: int, hessian: Vector, x: Vector, correlation: Vector) -> None:
    """Lower the model within one block, by one pass over its own Hessian.

    Coordinate steps take |a x| as the quadratic that touches it from above. That would change the block's
    length only slowly, so the pass begins with an exact step along the ray through x.
    """
    size, inverse = last - first, 0.0
    own, pulls = x[first:last], correlation[first:last]
    if table[A, first] > 0:
        inverse = _ray_step(table, first, size, hessian, own, pulls)
        if inverse == 0:
            return
    for j in range(size):
        at, diagonal = first + j, hessian[j * size + j]
        curvature = diagonal + table[RIDGE, at] + table[A, at] ** 2 * inverse
        new = _pull(table, at, pulls[j] + diagonal * own[j]) * (1 / curvature) if curvature > 0 else 0.0
        move, own[j] = new - own[j], new
        row, later = hessian[j * size + j + 1 :], pulls[j + 1 :]
        for k in range(len(later)):
            later[k] -= move * row[k]


@compiled
def _ray_step(table: Vector, first: int, size: int, hessian: Vector, x: Vector, correlation: Vector) -> float:
    """Move a block to its best multiple, or from zero along the steepest descent. Return 1 / |a x|."""
    product = table[SCRATCH, first : first + size]
    for attempt in range(2):
        norm = slope = curvature = 0.0
        for j in range(size):
            at = first + j
            if attempt:
                x[j] = _pull(table, at, correlation[j]) / table[A, at] ** 2
        for j in range(size):
            at = first + j
            product[j] = dot(hessian[j * size : (j + 1) * size], x)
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
def times_inverse(table: Vector, first: int, last: int, x: Vector, vector: Vector, out: Vector) -> None:
    """out = E vector in one block, for the entries of x that are not zero."""
    along = 0.0
    for j in range(first, last):
        along += table[RAY, j] * vector[j] * (x[j] != 0)
    for j in range(first, last):
        out[j] = (table[DIAGONAL, j] * vector[j] + along * table[RAY, j]) * (x[j] != 0)
