"""The sizes t >= 0 of a latent group norm's sets, which minimise sum_j u_j² / s_j + sum_g weight_g² t_g.

s_j is constant_j plus the sizes of the sets that hold column j. Set g holds column[ends[g] : ends[g + 1]].
"""

import numpy as np

from lasso_cvx.model.arrays import Indices, Vector
from lasso_cvx.model.compiled import compiled

PRECISION = 4e-15  # of each set's dual norm, relative to its weight
DEPARTURES = 20  # sets that may leave in one Newton step, each at the cost of a factorisation
SWEEPS, ROUNDS = 15, 300  # of coordinate descent before each Newton step, and the most such steps
TINY = 1e-100  # an entry of u, of which the largest is 1, whose powers would underflow
DAMPING = 1e-12  # of the Hessian's diagonal, as sets may be linearly dependent
STEP_WORK = 1e10  # the most for sets³ × departures, so that Ctrl-C is seen


def best_sizes(ends: Indices, column: Indices, weight: Vector, u: Vector, constant: Vector) -> Vector:
    """The sizes t, by coordinate descent, with Newton steps where heavy overlap makes that slow."""
    t, error = np.zeros(len(weight)), np.inf
    for _ in range(ROUNDS):
        previous, error = error, _sweeps(ends, column, weight, u, constant, t)
        if not error > PRECISION or previous <= error <= 100 * PRECISION:
            break
        _newton_step(ends, column, weight, u, constant, t, np.flatnonzero(t))
    return t


@compiled
def _sweeps(ends: Indices, column: Indices, weight: Vector, u: Vector, constant: Vector, t: Vector) -> float:
    """Give each set in turn its best size. Return the worst error of a dual norm in the last sweep."""
    worst = 0.0
    for _ in range(SWEEPS):
        s = _totals(ends, column, t, constant)
        worst = 0.0
        for g in range(len(t)):
            members, least = column[ends[g] : ends[g + 1]], 0.0
            for j in members:
                s[j] = max(s[j] - t[g], constant[j])
                least = max(least, u[j] / weight[g] - s[j])
                if u[j] > TINY:
                    worst = max(worst, 1 - weight[g] * (s[j] + t[g]) / u[j])
            # The size solves |u / (s + size)| = weight. The reciprocal of that norm is concave in the size.
            size = max(t[g], least)
            for step in range(50):
                total = fall = 0.0
                for j in members:
                    if u[j] > TINY:
                        inverse = 1 / (s[j] + size)
                        total += (u[j] * inverse) ** 2
                        fall += (u[j] * inverse) ** 2 * inverse
                residual = np.sqrt(total) / weight[g] - 1
                if size == 0 and residual <= 0:
                    break
                if step == 0:
                    worst = max(worst, abs(residual))
                size = max(size + residual * total / fall, least) if fall > 0 else 0.0
                if not abs(residual) > 1e-8:
                    break
            t[g] = size
            for j in members:
                s[j] += size
        if worst <= PRECISION:
            break
    return worst


@compiled
def _totals(ends: Indices, column: Indices, t: Vector, constant: Vector) -> Vector:
    s = constant.copy()
    for g in range(len(t)):
        for j in column[ends[g] : ends[g + 1]]:
            s[j] += t[g]
    return s


@compiled
def _newton_step(
    ends: Indices, column: Indices, weight: Vector, u: Vector, constant: Vector, t: Vector, live: Indices
) -> None:
    """Improve the sizes of the live sets in place, by a step that is halved until it descends."""
    s, m, p = _totals(ends, column, t, constant), len(live), len(u)
    hessian, descent, room = np.zeros((m, m)), np.zeros(m), np.zeros(m)
    ratios, curvature, step = np.zeros(p), np.zeros(p), np.zeros(len(t))
    for k, g in enumerate(live):
        descent[k], room[k] = -0.5 * weight[g] ** 2, t[g]
        for j in column[ends[g] : ends[g + 1]]:
            ratios[j] = (u[j] / s[j]) ** 2 if u[j] > TINY else 0.0
            curvature[j] = ratios[j] / s[j]
            descent[k] += 0.5 * ratios[j]
        for other in range(k + 1):
            for entry in range(ends[live[other]], ends[live[other] + 1]):
                hessian[k, other] += curvature[column[entry]]
        for j in column[ends[g] : ends[g + 1]]:
            curvature[j] = 0
    moves, length = _bounded_step(hessian, descent, room), 1.0
    for _ in range(30):
        rise = 0.0
        for k, g in enumerate(live):
            step[g] = length * moves[k]
            rise += weight[g] ** 2 * step[g]
        change = _totals(ends, column, step, curvature)
        for j in range(p):
            if ratios[j] > 0:
                rise -= ratios[j] * change[j] * s[j] / max(s[j] + change[j], 0.0)
        if rise < 0:
            for g in live:
                t[g] += step[g]
            return
        length /= 2


@compiled
def _bounded_step(hessian: Vector, descent: Vector, room: Vector) -> Vector:
    """Newton's step, of at least -room. A set that reaches that bound leaves, and the others go on."""
    m = len(room)
    step, factor = np.zeros(m), np.zeros((m, m))
    for _ in range(min(DEPARTURES, 1 + int(STEP_WORK / (m + 1.0) ** 3))):
        direction = descent.copy()
        for i in range(
            m
        ):  # Cholesky's factor, with reciprocals on the diagonal, and zeros for sets that left
            row, first = factor[i], 0
            while first < i and hessian[i, first] == 0:
                first += 1
            for j in range(first, i + 1):
                rest, mine, theirs = hessian[i, j], row[first:j], factor[j, first:j]
                for k in range(j - first):
                    rest -= mine[k] * theirs[k]
                if j < i:
                    row[j] = rest * factor[j, j]
                    direction[i] -= row[j] * direction[j]
                else:
                    stays = hessian[i, i] > 0 and step[i] > -room[i]
                    row[i] = 1 / np.sqrt(max(rest, 0.0) + DAMPING * hessian[i, i]) if stays else 0.0
            direction[i] *= row[i]
        length, leaving = 1.0, -1
        for i in range(m - 1, -1, -1):
            direction[i] *= factor[i, i]
            for j in range(i):
                direction[j] -= factor[i, j] * direction[i]
            if room[i] + step[i] + length * direction[i] < 0:
                length, leaving = (room[i] + step[i]) / -direction[i], i
        for i in range(m):
            step[i] = -room[i] if i == leaving else max(step[i] + length * direction[i], -room[i])
        if leaving < 0:
            break
        for i in range(m):
            descent[i] *= 1 - length
    return step
