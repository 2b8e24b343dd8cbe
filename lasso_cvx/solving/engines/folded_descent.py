"""Coordinate descent for squared loss with MCP or SCAD, on a Gram matrix (Breheny and Huang, 2011).

Each step is the global minimum in its coordinate. Once every coefficient has found its piece of the penalty
the objective is a quadratic, so one linear system finishes. Columns have unit length.
"""

import numpy as np
from scipy.linalg import lapack

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.compiled import compiled
from lasso_cvx.solving.engines.kernels import WORK, add

# The rows of `table`: the correlation at zero, the penalty's first slope, its bends, and the ridge.
CORRELATION, SLOPE, START, END, RIDGE = range(5)
SWEEPS, ROUGH_SWEEPS = 25, 12  # between tries of the linear system; and for a mere warm start
MAX_TRIES = 200
SOFTENINGS = ((1,), (2, 1), (5, 2.5, 1.5, 1), (0.5, 1))  # the bends are multiplied by each in turn


def descend(G: Vector, table: Vector, x: Vector, rough: bool = False) -> int:
    """Move x, in place, to a point that no one coefficient can improve. Return the number of sweeps."""
    if rough:
        return _sweep(G, table, x, table[CORRELATION] - G @ x, ROUGH_SWEEPS)
    sweeps = 0
    for _ in range(MAX_TRIES):
        most = min(SWEEPS, 2 + int(WORK / len(x) ** 2))
        sweeps += (taken := _sweep(G, table, x, table[CORRELATION] - G @ x, most))
        if taken < most:
            break
        _solve_pieces(G, table, x)
    return sweeps


def restart(G: Vector, table: Vector, x: Vector) -> int:
    """Descend roughly from x, and by way of softer and harder penalties. Keep the best in x."""
    sweeps, best = 0, np.inf
    for softening in SOFTENINGS:
        trial = x.copy()
        for factor in softening:
            softer = table.copy()
            softer[START : END + 1] *= factor
            sweeps += descend(G, softer, trial, rough=True)
        if (value := _objective(G, table, trial)) < best:
            x[:], best = trial, value
    return sweeps


def _objective(G: Vector, table: Vector, x: Vector) -> float:
    correlation, slope, start, end, ridge = table
    size = np.minimum(np.abs(x), end)
    penalty = slope @ (size - np.maximum(size - start, 0) ** 2 / (2 * (end - start)))
    return float(x @ (0.5 * (G @ x + ridge * x) - correlation) + penalty)


def _solve_pieces(G: Vector, table: Vector, x: Vector) -> None:
    """Step towards the minimum of the quadratic that holds around x, as far as it does hold."""
    support = np.flatnonzero(x)
    correlation, slope, start, end, ridge = table[:, support]
    size, sign = np.abs(x[support]), np.sign(x[support])
    piece = (size > start) * 1 + (size >= end)
    concavity = (piece == 1) * slope / (end - start)
    hessian = G[np.ix_(support, support)] + np.diag(ridge - concavity)
    _, target, info = lapack.dposv(hessian, correlation - sign * ((piece == 0) * slope + concavity * end))
    if info == 0:
        edges, move = np.array([0 * start, start, end, end + np.inf]), sign * target - size
        room = edges[piece + (move > 0), np.arange(len(support))] - size
        lengths = np.divide(room, move, out=np.ones_like(move), where=(move != 0) & (slope > 0))
        x[support] += lengths.min(initial=1.0) * sign * move


@compiled
def _minimiser(v: float, slope: float, start: float, end: float, curvature: float) -> float:
    """The z >= 0 at which curvature * z^2 / 2 - v z + penalty(z) is least, for v >= 0."""
    concavity = slope / (end - start)
    near, far = min(max((v - slope) / curvature, 0.0), start), max(v / curvature, end)
    if curvature > concavity:
        if near < start or far > end:
            return near if near < start else far
        return min(max((v - concavity * end) / (curvature - concavity), start), end)
    near_value = near * (0.5 * curvature * near - v + slope)
    far_value = far * (0.5 * curvature * far - v) + 0.5 * slope * (start + end)
    return near if near_value <= far_value + 1e-13 * v * v else far


@compiled
def _sweep(G: Vector, table: Vector, x: Vector, c: Vector, most: int) -> int:
    """Sweep until nothing moves, or `most` times. `c` is the correlation at x."""
    for sweep in range(most):
        moved, largest = 0.0, 0.0
        for j in range(len(x)):
            v = x[j] + c[j]
            size = _minimiser(abs(v), table[SLOPE, j], table[START, j], table[END, j], 1 + table[RIDGE, j])
            new = np.copysign(size, v) if size > 1e-14 * abs(v) else 0.0
            if new != x[j]:
                add(c, G[j], x[j] - new)
                moved, x[j] = max(moved, abs(new - x[j])), new
            largest = max(largest, size)
        if moved <= 1e-14 * largest:
            return sweep
    return most
