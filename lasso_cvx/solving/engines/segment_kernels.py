"""The compiled steps of `cut_pursuit`. A segment is a connected set of nodes that share one value."""

import numpy as np

from lasso_cvx.model.arrays import EPS, Indices, Vector
from lasso_cvx.model.compiled import compiled

GROUND, INTERCEPT, FIRST = 0, 1, 2  # the segment that is held at zero, the intercept's place, and the others
ROWS_AT_ONCE = 8  # of an X that is stored by rows: one cache line of each sum
NEWTON_STEPS = 3  # on the last face: one to reach its minimum, and two to undo damping and rounding


@compiled
def linearise(
    z: Vector, correlation: Vector, tails: Indices, heads: Indices, up: Vector, down: Vector, limit: Vector
) -> tuple[Vector, ...]:
    """The arguments of the prox whose answer is the direction of steepest descent from z.

    Terms that have a slope at z join the supply, and lose their cost. Their edges' flows are returned last.
    """
    supply, rise, fall = correlation.copy(), up.copy(), down.copy()
    tied, fixed = limit.copy(), np.zeros(len(limit))
    for i in range(len(z)):
        if z[i] != 0:
            supply[i] -= up[i] if z[i] > 0 else -down[i]
            rise[i] = fall[i] = 0.0
    for e in range(len(limit)):
        if z[tails[e]] != z[heads[e]]:
            tied[e], fixed[e] = 0.0, limit[e] if z[tails[e]] > z[heads[e]] else -limit[e]
            supply[tails[e]] -= fixed[e]
            supply[heads[e]] += fixed[e]
    return supply, rise, fall, tied, fixed


@compiled
def _root(parent: Indices, i: int) -> int:
    while parent[i] != i:
        parent[i] = parent[parent[i]]
        i = parent[i]
    return i


@compiled
def restore_ties(z: Vector, tails: Indices, heads: Indices) -> None:
    """Give neighbours that differ only by the rounding of a change of units one value."""
    parent = np.arange(len(z))
    for e in range(len(tails)):
        if abs(z[tails[e]] - z[heads[e]]) <= 8 * EPS * abs(z[tails[e]]):
            parent[_root(parent, tails[e])] = _root(parent, heads[e])
    for i in range(len(z)):
        z[i] = z[_root(parent, i)]


@compiled
def split(
    z: Vector, direction: Vector, tails: Indices, heads: Indices, up: Vector, down: Vector, limit: Vector
) -> tuple[Indices, Indices, Indices]:
    """The segments of z + t * direction for a small t.

    Returns each node's segment, a node of each segment, and pairs of segments (high, low) whose order fixes
    the sign of each term.
    """
    p = len(z)
    parent = np.arange(p + 1)  # the last node stands for zero, and a root is the last node of its set
    for i in range(p):
        if z[i] == 0 and direction[i] == 0 and up[i] + down[i] > 0:
            parent[i] = p
    for e in range(len(limit)):
        i, j = tails[e], heads[e]
        if limit[e] > 0 and z[i] == z[j] and direction[i] == direction[j]:
            i, j = _root(parent, i), _root(parent, j)
            parent[min(i, j)] = max(i, j)
    label, member, count = np.zeros(p + 1, np.intp), np.zeros(p + FIRST, np.intp), FIRST
    for i in range(p - 1, -1, -1):
        if parent[i] == i:
            label[i], member[count] = count, i
            count += 1
        label[i] = label[parent[i]]
    pairs, signed, found = np.empty((len(limit) + count, 2), np.intp), np.zeros(count, np.intp), 0
    for e in range(len(limit)):
        i, j = tails[e], heads[e]
        if limit[e] > 0 and label[i] != label[j]:
            above = z[i] > z[j] or (z[i] == z[j] and direction[i] > direction[j])
            pairs[found, 0], pairs[found, 1] = (label[i], label[j]) if above else (label[j], label[i])
            found += 1
    for i in range(p):
        if label[i] != GROUND and up[i] + down[i] > 0 and not signed[label[i]]:
            above = z[i] > 0 or (z[i] == 0 and direction[i] > 0)
            pairs[found, 0], pairs[found, 1] = (label[i], GROUND) if above else (GROUND, label[i])
            signed[label[i]] = 1
            found += 1
    return label[:p], member[:count], pairs[:found]


@compiled
def match(old: Indices, new: Indices, member: Indices, old_count: int) -> tuple[Indices, Indices]:
    """For each new segment its old number, or -1 if it has changed; and the nodes of those that have."""
    source, heir = np.arange(len(member)), np.zeros(old_count, np.intp)
    for k in range(FIRST, len(member)):
        source[k] = old[member[k]] if old[member[k]] >= FIRST else -1
    for i in range(len(new)):
        heir[old[i]] = new[i]
    for i in range(len(new)):
        if heir[old[i]] != new[i]:  # the old segment has split
            heir[old[i]] = -1
    for i in range(len(new)):
        if new[i] >= FIRST and (source[new[i]] != old[i] or heir[old[i]] < 0):
            source[new[i]] = -1
    nodes, count = np.empty(len(new), np.intp), 0
    for i in range(len(new)):
        nodes[count] = i
        count += source[new[i]] < 0
    return source, nodes[:count]


@compiled
def add_columns(X: Vector, nodes: Indices, places: Indices, coefficients: Vector, sums: Vector) -> None:
    """Add coefficients[k] times column nodes[k] of X to row places[k] of `sums`."""
    n = X.shape[0]
    if X.strides[0] < X.strides[1]:
        for k in range(len(nodes)):
            for i in range(n):
                sums[places[k], i] += coefficients[k] * X[i, nodes[k]]
        return
    for first in range(0, n, ROWS_AT_ONCE):
        for k in range(len(nodes)):
            j, place, coefficient = np.uintp(nodes[k]), np.uintp(places[k]), coefficients[k]
            for i in range(np.uintp(first), np.uintp(min(first + ROWS_AT_ONCE, n))):
                sums[place, i] += coefficient * X[i, j]


@compiled
def mirror(matrix: Vector) -> None:
    """Copy the upper triangle to the lower."""
    for i in range(len(matrix)):
        for j in range(i):
            matrix[i, j] = matrix[j, i]


@compiled
def _add_product(total: Vector, matrix: Vector, rows: int, weights: Vector) -> None:
    """total += weights @ matrix[:rows]."""
    for q in range(rows):
        if weights[q] != 0:
            for k in range(len(total)):
                total[k] += weights[q] * matrix[q, k]


@compiled
def descend(
    hessian: Vector, inverse: Vector, slope: Vector, values: Vector, step: Vector, pairs: Indices
) -> tuple[Vector, Indices]:
    """Lower slope'move + move'hessian move / 2, keeping each pair in order, and merging those that meet.

    It goes along `step` first, and then by Newton's method. `inverse` is that of the damped Hessian, with
    zeros for the ground. A merge takes a term of rank one from it. Returns the move, and each segment's
    leader among those that it merged with.
    """
    size = len(values)
    move, leader, weights = np.zeros(size), np.arange(size), np.empty(size)
    updates, merges, full_steps, newton = np.empty((size, size)), np.intp(0), 0, False
    while full_steps < NEWTON_STEPS:
        length, blocking = 1.0, -1
        for e in range(len(pairs)):
            high, low = pairs[e, 0], pairs[e, 1]
            rate, gap = step[low] - step[high], values[high] - values[low] + move[high] - move[low]
            if rate > 0 and gap < length * rate:
                length, blocking = max(gap, 0.0) / rate, e
        for k in range(size):
            move[k] += length * step[k]
        full_steps = full_steps + newton if blocking < 0 else 0
        if blocking >= 0:
            high, low = leader[pairs[blocking, 0]], leader[pairs[blocking, 1]]
            kept, joined, update = min(high, low), max(high, low), updates[merges]
            for k in range(size):
                update[k] = inverse[kept, k] - inverse[joined, k]
                if leader[k] == joined:
                    leader[k], move[k] = kept, values[kept] - values[k] + move[kept]
            for q in range(merges):
                weights[q] = updates[q, joined] - updates[q, kept]
            _add_product(update, updates, merges, weights)
            pivot, closing = update[kept] - update[joined], step[kept] - step[joined]
            if not pivot > 0:  # rounding has spoilt the inverse, which the next round renews
                break
            for k in range(size):
                step[k] = (1 - length) * (step[k] - update[k] * closing / pivot)
                update[k] /= np.sqrt(pivot)
            merges += 1
        if (blocking < 0 or not newton) and full_steps < NEWTON_STEPS:
            newton, gradient, residual = True, slope.copy(), np.zeros(size)
            _add_product(gradient, hessian, size, move)
            for k in range(size):
                residual[leader[k]] -= gradient[k]
                step[k] = 0.0
            for q in range(merges):
                weights[q] = 0.0
                for k in range(size):
                    weights[q] -= updates[q, k] * residual[k]
            _add_product(step, inverse, size, residual)
            _add_product(step, updates, merges, weights)
        for k in range(size):
            step[k] = step[leader[k]]
    return move, leader
