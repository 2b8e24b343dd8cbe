"""Accelerated proximal gradient descent: FISTA (Beck and Teboulle, 2009), with backtracking and restarts.

It needs nothing of a term but its prox. It finds the support and the ties cheaply, and where the problem is
well conditioned it also finishes. Otherwise it stops once it slows down, and Newton's method takes over.
"""

import numpy as np

from lasso_cvx.model.arrays import EPS, Vector
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving.engines.base import Refiner, Result
from lasso_cvx.solving.engines.working_set import WorkingSet

MAX_STEPS = 20_000
PATIENCE = 100  # steps, beyond one for each non-zero, in which the residual must fall tenfold


class ProximalGradient(Refiner):
    """For a smooth loss and one prox term, with at most a ridge beside it, at a positive lam."""

    name = "PROXIMAL_GRADIENT"
    descends = True

    def solve(self, working: WorkingSet, lams: Vector, start: Points, external: bool) -> Result:
        scaled, design, regulariser, lam = working.scaled, working.design, working.regulariser, float(lams[0])
        term, ridge = regulariser.prox_terms[0], 0.0 if regulariser.ridge is None else lam * regulariser.ridge
        metric = np.append(np.broadcast_to(term.metric, design.shape[1]), 1.0)

        def gradient(z: Vector) -> Vector:
            """In x and x0, which is the last entry."""
            weighted = scaled.w * scaled.data_fit.derivative(design.times(z[:-1]) + z[-1])
            return np.append(design.transposed(weighted) + ridge * z[:-1], scaled.intercept * weighted.sum())

        z = ahead = np.append(start.x[0], start.x0[0])
        slope, rho, momentum = gradient(z), 1.0, 1.0
        record, since, converged = np.inf, 0, False
        for steps in range(1, MAX_STEPS + 1):  # noqa: B007
            new = ahead - slope / (rho * metric)
            new[:-1] = term.prox(new[:-1], lam, rho).point
            move, new_slope = new - ahead, gradient(new)
            residual = float(np.abs(rho * metric * move).max())
            if converged := residual <= 4 * EPS * (1 + rho * np.abs(metric * new).max()):
                z = new
                break
            if not (new_slope - slope) @ move <= rho * (metric * move) @ move:
                rho *= 2  # the step was longer than the curvature allows
                continue
            momentum = 1.0 if (metric * move) @ (new - z) < 0 else momentum
            following = (1 + np.sqrt(1 + 4 * momentum**2)) / 2
            z, ahead, momentum = new, new + (momentum - 1) / following * (new - z), following
            slope, rho = gradient(ahead), 0.98 * rho
            record, since = (residual, 0) if residual < 0.1 * record else (record, since + 1)
            if since > PATIENCE + np.count_nonzero(z):
                break
        u = scaled.data_fit.derivative(design.times(z[:-1]) + z[-1])
        return Result(Points.one(z[:-1], z[-1], lam, u), steps, np.array([converged]))
