"""Newton's method for squared loss and a power between 1 and 2, with no line search.

The power's slope is infinitely steep at zero, which throws primal steps back and forth. Its inverse is
smooth, so each tangent is taken where the last step's slope says. What does not converge is left to
`AugmentedLagrangian`.
"""

import numpy as np
from scipy.linalg.lapack import dposv

from lasso_cvx.model.arrays import Mask, Vector
from lasso_cvx.model.prox_terms import Power
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving.engines.augmented_lagrangian import AugmentedLagrangian
from lasso_cvx.solving.engines.hessian import LossHessian


def is_plain_bridge(newton: AugmentedLagrangian) -> bool:
    regulariser, curve = newton.regulariser, newton.regulariser.curve
    if not (newton.scaled.quadratic and isinstance(curve, Power) and 1.005 < curve.q < 2 and curve.a.all()):
        return False
    return (
        regulariser.ridge is None
        and regulariser.box is None
        and regulariser.linear is None
        and not regulariser.l1.any()
    )


def bridge(newton: AugmentedLagrangian, start: Points, lams: Vector) -> tuple[Points, Mask]:
    """The optimum for each positive lam in turn, and which of them converged."""
    scaled, design, power = newton.scaled, newton.design, newton.regulariser.curve
    assert isinstance(power, Power)
    model = newton.curvature = newton.curvature or LossHessian(design, np.ones_like(scaled.y), scaled)
    k, x, converged = power.q - 1, start.x[0], np.zeros(len(lams), bool)
    xs, last, coefficient = np.zeros((len(lams), len(x))), start.lam[0], power.q * power.a**power.q

    def correlation(x: Vector) -> Vector:
        return design.transposed(scaled.w * (scaled.y - design.times(x)))

    slope = correlation(x)
    for m, lam in enumerate(lams):
        # Between lams, a coefficient that is well off zero changes less than its slope.
        slope = slope * (lam / last if 0.5 < lam / last < 2 else 1)
        weight, last, previous = lam * coefficient, lam, np.inf
        wanted, most = (np.abs(slope) / weight) ** (1 / k), np.maximum(np.abs(slope), 4 * np.abs(x))
        for _ in range(40):
            size = np.maximum(np.minimum(wanted, most), 1e-100)
            steep = weight * size**k
            x, slope, curvature = np.copysign(size, slope), np.copysign(steep, slope), k * steep / size
            if newton.linear_system:
                step = model.linear_step(slope - correlation(x), curvature, [])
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
    return Points(xs, np.full(len(lams), scaled.null_intercept), lams, u), converged
