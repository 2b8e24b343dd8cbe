"""The quadratic program behind both constants: the least |A D| on one sign pattern's cone, with x'D = 1.

The compatibility constant takes x = g on S. The restricted eigenvalue's descent takes its last direction.
Nothing found here is trusted: `Cone` scores each direction, and proves each lower bound.
"""

from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy.optimize import nnls

from lasso_cvx.errors import SolveError
from lasso_cvx.model.arrays import Indices, Vector
from lasso_cvx.model.expressions import COMPILING
from lasso_cvx.solving import backends
from lasso_cvx.theory.cone import Cone

ENTERING = 60  # columns that may join the working set in a round, or as many as it holds if that is more
HEAVY = 1e7  # the weight that makes a row of a least-squares problem an equality


class Pattern(NamedTuple):
    """Bounds on phi^2 for one sign pattern, and the direction D that shows both: `lower` takes u = A D."""

    signs: Vector
    lower: float
    upper: float
    direction: Vector


def solve_pattern(cone: Cone, signs: Vector, solver: str, cutoff: float = np.inf) -> Pattern:
    """phi^2 for these signs. It stops early once the lower bound reaches `cutoff`."""
    x = np.zeros(cone.p)
    x[cone.support] = signs
    direction = x / cone.k
    if solver != backends.ACTIVE_SET:
        direction = least_norm(cone, signs, x, direction, solver, cutoff)
    direction = least_norm(cone, signs, x, direction, backends.ACTIVE_SET, cutoff)
    return Pattern(signs, cone.proved(signs, cone.image(direction)), cone.compatibility(direction), direction)


def descend(cone: Cone, direction: Vector, steps: int) -> Vector:
    """A unit direction whose Rayleigh quotient is no higher: inverse iteration, kept in the cone."""
    best = cone.inside(direction / np.linalg.norm(direction))
    value = cone.rayleigh(best)
    for _ in range(steps):
        if cone.vanishes(best):
            break
        step = least_norm(cone, cone.signs(best), best, best, backends.ACTIVE_SET)
        step = cone.inside(step / np.linalg.norm(step))
        if not (lowered := cone.rayleigh(step)) < value * (1 - 1e-9):
            break
        best, value = step, lowered
    return best


def least_norm(
    cone: Cone, signs: Vector, x: Vector, start: Vector, solver: str, cutoff: float = np.inf
) -> Vector:
    """Solve on a working set that holds S and the start's columns, and grows by KKT violation."""
    direction, solved = start, False
    working = cone.off[(start[cone.off] != 0) | (x[cone.off] != 0)]
    slack = 1e-10 if solver == backends.ACTIVE_SET else 1e-2  # refinement finds what CVXPY's rounds leave
    while not cone.vanishes(direction):
        u = cone.image(direction)
        if cutoff < np.inf and cone.proved(signs, u) >= cutoff:
            break
        # At the optimum, |A'A D - |A D|^2 x| off S is at most the cone's multiplier, and equal where D != 0.
        pull = np.abs(cone.correlations(u) - (u @ u) * x)
        outside = np.setdiff1d(cone.off, working)
        level = pull[working].max(initial=0) * (1 + slack) + 1e-14 * np.linalg.norm(u) * cone.norms[outside]
        violators = outside[pull[outside] > level]
        if solved and not len(violators):
            break
        order = np.argsort(-pull[violators])
        working = np.append(working, violators[order[: max(ENTERING, len(working))]])
        columns = np.append(cone.support, working)
        found = _restricted(cone, signs, x, columns, solver)
        direction, solved = np.zeros(cone.p), True
        direction[columns] = found
        direction = cone.inside(direction / (x @ direction))
    return direction


def _restricted(cone: Cone, signs: Vector, x: Vector, columns: Indices, solver: str) -> Vector:
    """A positive multiple of the minimiser among these columns, of which S's come first."""
    # No optimum is longer than a column of S, so the shortest of those sets the scale.
    A = cone.root(columns) / (cone.norms[cone.support].min() or cone.norms.max())
    if solver == backends.ACTIVE_SET:
        return _by_least_squares(A, signs, x[columns], cone.alpha)
    with COMPILING:
        k, D = cone.k, cp.Variable(len(columns))
        on = cp.multiply(signs, D[:k])
        constraints = [on >= 0, x[columns] @ D == 1]
        if len(columns) > k:
            constraints.append(cp.norm1(D[k:]) <= cone.alpha * cp.sum(on))
        problem = cp.Problem(cp.Minimize(cp.quad_form(D, cp.psd_wrap(A.T @ A))), constraints)
    if (
        not backends.run(problem, solver, backends.options(solver, False)).solved
        or not x[columns] @ D.value > 0
    ):
        return _by_least_squares(A, signs, x[columns], cone.alpha)
    share = np.abs(D.value) * np.maximum(np.linalg.norm(A, axis=0), 1)
    found = np.where(share > 1e-6, D.value, 0.0)
    found[:k] = signs * np.maximum(signs * D.value[:k], 0)
    return found


def split(matrix: Vector, signs: Vector) -> Vector:
    """The columns for w = (g * D on S, D's positive part off S, its negative part) >= 0. S's come first."""
    k = len(signs)
    return np.hstack([matrix[..., :k] * signs, matrix[..., k:], -matrix[..., k:]])


def _by_least_squares(A: Vector, signs: Vector, x: Vector, alpha: float) -> Vector:
    """Over a cone, the minimiser of |A D|^2 + (x'D - 1)^2 is a multiple of the one with x'D = 1."""
    k, m = len(signs), A.shape[1] - len(signs)
    balance = np.append(np.full(k, alpha), np.full(2 * m + 1, -1.0))  # its last entry is the cone's slack
    rows = np.pad(split(np.vstack([x, A]), signs), ((0, 0), (0, 1)))
    target = np.zeros(len(rows) + 1)
    target[1] = 1
    try:
        w, _ = nnls(np.vstack([HEAVY * balance, rows]), target, maxiter=30 * len(balance))
    except RuntimeError:
        raise SolveError("the cone's quadratic program did not converge. Rescale X's columns.") from None
    return np.append(signs * w[:k], w[k : k + m] - w[k + m : -1])
