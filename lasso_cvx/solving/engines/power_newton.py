"""A primal-dual Newton method for squared loss and a power between 1 and 2, with no line search.

The power's slope is infinitely steep at zero, which throws primal steps back and forth. Its inverse is
smooth, so each tangent is taken where the last step's slope says. What does not converge is left to the
augmented Lagrangian engine.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv

from lasso_cvx.model.arrays import Vector
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving.engines.base import Refiner, Result
from lasso_cvx.solving.engines.hessian import LossHessian
from lasso_cvx.solving.engines.linear_system import linear_step
from lasso_cvx.solving.engines.working_set import WorkingSet


@dataclass
class PowerNewton(Refiner):
    """For positive lams. A `linear_system` in the rows takes the place of the Gram matrix."""

    linear_system: bool = False
    name = "POWER_NEWTON"
    batch = 1_000_000  # any number

    def solve(self, working: WorkingSet, lams: Vector, start: Points, external: bool) -> Result:
        return _follow(working, start, lams, self.linear_system)


def _follow(working: WorkingSet, start: Points, lams: Vector, linear_system: bool) -> Result:
    scaled, design, power = working.scaled, working.design, working.regulariser.prox_terms[0].power
    assert power is not None
    a, q = power
    model = working.hessian = working.hessian or LossHessian(design, np.ones_like(scaled.y), scaled)
    k, x, converged = q - 1, start.x[0], np.zeros(len(lams), bool)
    xs, last, coefficient = np.zeros((len(lams), len(x))), start.lam[0], q * a**q

    def correlation(x: Vector) -> Vector:
        return design.transposed(scaled.w * (scaled.y - design.times(x)))

    slope, steps = correlation(x), 0
    for m, lam in enumerate(lams):
        # Between lams, a coefficient that is well off zero changes less than its slope.
        slope = slope * (lam / last if 0.5 < lam / last < 2 else 1)
        weight, last, previous = lam * coefficient, lam, np.inf
        wanted, most = (np.abs(slope) / weight) ** (1 / k), np.maximum(np.abs(slope), 4 * np.abs(x))
        for _ in range(40):
            steps += 1
            size = np.maximum(np.minimum(wanted, most), 1e-100)
            steep = weight * size**k
            x, slope, curvature = np.copysign(size, slope), np.copysign(steep, slope), k * steep / size
            if linear_system:
                step = linear_step(model, slope - correlation(x), curvature, [])
            else:
                _, step, failed = dposv(
                    model.gram + np.diag(curvature), correlation(x) - slope, overwrite_a=True
                )
                step *= np.nan if failed else 1
            x, slope = x + step, slope + curvature * step
            wanted, most = (np.abs(slope) / weight) ** (1 / k), 4 * np.maximum(np.abs(x), size)
            residual = np.copysign(wanted, slope) - x
            error = np.abs(residual * np.minimum(curvature, 1)).max() / np.abs(slope).max()
            if not error > 1e-13 or previous < 2 * error < 1e-9:
                break
            previous = error
        xs[m], converged[m] = x + residual * (curvature > 1), error < 1e-9
        if not converged[m]:
            break
    u = design.times(xs) - scaled.y
    return Result(Points(xs, np.full(len(lams), scaled.null_intercept), lams, u), steps, converged)
