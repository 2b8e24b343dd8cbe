"""Newton's method for a smooth loss at several lams at once, with one Hessian and no line search.

Sharing the Hessian turns the passes over the data into matrix products. Whatever does not converge is
left to `AugmentedLagrangian`, which has the safeguards.
"""

import numpy as np

from lasso_cvx.model.arrays import Mask, Vector
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving.engines.active_set import kernel_table
from lasso_cvx.solving.engines.augmented_lagrangian import AugmentedLagrangian
from lasso_cvx.solving.engines.hessian import LossHessian
from lasso_cvx.solving.engines.kernels import SHIFT


def chord(newton: AugmentedLagrangian, guess: Points, lam: Vector) -> tuple[Points, Mask]:
    """Improve a guess for each lam. Return them with their dual points, and which of them converged.

    A ridge allows only one lam.
    """
    scaled, design, regulariser = newton.scaled, newton.design, newton.regulariser
    loss, y, w, (n, k) = scaled.loss, scaled.y, scaled.w, design.shape
    x, x0, live = guess.x, guess.x0, np.arange(len(lam))
    precision = 3e-3 if newton.inexact else 4e-12 if len(lam) > 1 else 1e-12  # of the slopes, relatively
    eta = design.times(x) + x0[:, None]
    u = loss.derivative(eta, y)
    out, converged = Points(x.copy(), x0.copy(), lam, np.zeros_like(u)), np.zeros(len(lam), bool)
    table, middle, start = kernel_table(regulariser, np.zeros(k)), len(lam) // 2, x[0]
    if regulariser.ridge is not None:
        table[SHIFT] = lam[0] * regulariser.ridge
    # How far the curvature may drift before a new Hessian pays for itself.
    drift = 0.15 if len(lam) > 1 else 0.002 if n * k * k < 1e6 else min(0.002 * k, 0.2)
    model, previous, moving = newton.curvature, np.full(len(lam), np.inf), True
    for iteration in range(60):
        if moving:
            curvature = loss.curvature(eta, y)
            anchor = curvature[np.abs(live - middle).argmin()]
            if model is None or _drift(anchor, model.curvature, w) > drift:
                model = newton.curvature = LossHessian(design, anchor, scaled)
            gain = np.maximum(curvature @ model.weights, 1e-100) / (model.curvature @ model.weights)
            gain = gain if regulariser.ridge is None else np.ones(1)
        assert model is not None
        weighted = u * w
        total = weighted.sum(1)
        gradient = design.transposed(weighted) - total[:, None] * model.means
        order = slice(None, None, -1 if iteration % 2 else 1)  # each pass starts where the last one ended
        linears = (gradient / gain[:, None] - x @ model.gram)[order].copy()
        sweeps = 10 * (len(lam) == 1 and iteration == 0)
        new = model.active_set.solve(table, (lam / gain)[order].copy(), start, 1.0, sweeps, linears)
        start, new = new[-1], new[order]
        d0 = -total / (gain * model.total) - (new - x) @ model.means
        change = design.times(new - x) + d0[:, None]
        x, x0, eta = new, x0 + d0, eta + change
        change *= model.curvature
        change *= gain[:, None]
        dual, u = u + change, loss.derivative(eta, y)
        np.subtract(u, dual, out=change)
        error = np.sqrt(((change * change) @ w) / ((u * u) @ w))
        done = error <= precision
        leaving = done | ~(error < (2 if iteration < 3 else 0.9) * previous)
        moving, previous = error.max() > 0.1 * drift, error
        if leaving.any():
            rows, stay = live[done], ~leaving
            out.x[rows], out.x0[rows], out.u[rows], converged[rows] = x[done], x0[done], dual[done], True  # type: ignore[index]
            if not stay.any():
                break
            x, x0, lam, eta, u, live, gain, previous = (
                a[stay] for a in (x, x0, lam, eta, u, live, gain, error)
            )
    return out, converged


def _drift(new: Vector, old: Vector, w: Vector) -> float:
    return float(np.sqrt((w @ (new - old) ** 2) / (w @ new**2)))
