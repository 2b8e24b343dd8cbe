"""The semidefinite lower bound on the restricted eigenvalue, for one sign pattern.

Write D as w >= 0 (see `programs.split`), so that A D = B w, |D| = |w| and the cone is h'w >= 0. For any
m >= 0 and symmetric N >= 0, w'(N + m h' + h m')w >= 0. So the smallest eigenvalue of B'B - N - m h' - h m'
bounds kappa. A coordinate's two parts are never both positive, so the entry of N that pairs them is free.
"""

import cvxpy as cp
import numpy as np

from lasso_cvx.model.arrays import EPS, Vector
from lasso_cvx.model.expressions import COMPILING
from lasso_cvx.solving import backends
from lasso_cvx.theory.cone import Cone, least_eigenvalue
from lasso_cvx.theory.programs import split

ROUGH, FINE = 400, 3000  # iterations of SCS


def size(cone: Cone) -> int:
    """The order of the semidefinite matrix."""
    return 2 * cone.p - cone.k


def lower_bound(cone: Cone, patterns: list[Vector], known: float, upper: float) -> float:
    """The least bound over the patterns, of which the likeliest to be least comes first.

    A pattern need only be shown to lie above that least value, and a rough solve often does it.
    """
    least = upper
    for rank, signs in enumerate(patterns):
        bound = known
        for iterations in (ROUGH, FINE) if rank else (FINE,):
            if bound < least * (1 - 1e-6):
                bound = max(bound, _solve(cone, signs, iterations))
        least = min(least, bound)
    return least


def _solve(cone: Cone, signs: Vector, iterations: int) -> float:
    B, off, order = split(cone.columns(np.append(cone.support, cone.off)), signs), len(cone.off), size(cone)
    unit = float(np.mean(cone.norms**2))
    gram, h = B.T @ B / unit, np.append(np.full(cone.k, cone.alpha), -np.ones(2 * off))
    free = np.zeros((order, order), dtype=bool)
    free[cone.k :, cone.k :] = np.eye(2 * off, k=off) + np.eye(2 * off, k=-off)

    with COMPILING:
        N, m = cp.Variable((order, order), symmetric=True), cp.Variable(order, nonneg=True)
        level = cp.Variable()
        rest = gram - N - cp.outer(m, h) - cp.outer(h, m) - level * np.eye(order)
        problem = cp.Problem(cp.Maximize(level), [rest >> 0, N[np.triu(~free)] >= 0])
    if not backends.run(problem, "SCS", {"eps_abs": 1e-7, "eps_rel": 1e-7, "max_iters": iterations}).solved:
        return 0.0

    # The solver's objective overshoots. Clipped multipliers give a bound whatever the solver did.
    clipped, cross = np.where(free, N.value, np.maximum(N.value, 0)), np.outer(np.maximum(m.value, 0), h)
    parts = [gram, -(clipped + clipped.T) / 2, -(cross + cross.T)]
    if not np.isfinite(parts).all():
        return 0.0
    rounding = (cone.n + 4) * EPS * (np.trace(gram) + sum(np.linalg.norm(part) for part in parts))
    return float((least_eigenvalue(np.sum(parts, axis=0), 0)[0] - rounding) * unit)
