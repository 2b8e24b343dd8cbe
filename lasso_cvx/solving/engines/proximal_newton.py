"""Proximal Newton steps (Lee, Sun and Saunders, 2014) for a smooth loss with an elastic net in a box.

Several lams share one Hessian, as in the chord method, which turns the passes over the data into matrix
products. There is no line search: what does not converge is left to the augmented Lagrangian engine.
"""

from dataclasses import dataclass

import numpy as np

from lasso_cvx.model.arrays import Vector
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving.engines.base import Refiner, Result
from lasso_cvx.solving.engines.gram_factor import kernel_table
from lasso_cvx.solving.engines.hessian import LossHessian
from lasso_cvx.solving.engines.kernels import SHIFT
from lasso_cvx.solving.engines.working_set import WorkingSet

# The relative error of the slopes at which to stop: for an inexact solve, a batch, and one lam.
INEXACT, IN_BATCH, ALONE = 3e-3, 4e-12, 1e-12


@dataclass
class ProximalNewton(Refiner):
    """A ridge allows a `batch` of only one."""

    batch: int = 1
    inexact: bool = False
    name = "PROXIMAL_NEWTON"

    def solve(self, working: WorkingSet, lams: Vector, start: Points, external: bool) -> Result:
        precision = INEXACT if self.inexact else IN_BATCH if len(lams) > 1 else ALONE
        return _iterate(working, along_trend(start, None if external else working.trend, lams), precision)


def along_trend(last: Points, trend: tuple[Vector, float] | None, lams: Vector) -> Points:
    """A guess for each lam. Coefficients are nearly linear in log(lam)."""
    x, x0 = np.repeat(last.x, len(lams), 0), np.repeat(last.x0, len(lams))
    if trend is not None and 0 < last.lam[0] < np.inf:
        ahead = np.clip(np.log(lams / last.lam[0]), -1, 1)
        x[:, : len(trend[0])] += ahead[:, None] * trend[0]
        x[x * last.x <= 0] = 0
        x0 += ahead * trend[1]
    return Points(x, x0, lams)


def _iterate(working: WorkingSet, guess: Points, precision: float) -> Result:
    scaled, design, regulariser = working.scaled, working.design, working.regulariser
    fit, loss, w, lam, (n, k) = scaled.data_fit, scaled.loss, scaled.w, guess.lam, design.shape
    x, x0, live = guess.x, guess.x0, np.arange(len(lam))
    eta = design.times(x) + x0[:, None]
    u = fit.derivative(eta)
    duals = np.zeros_like(u)
    out, converged = Points(x.copy(), x0.copy(), lam, duals), np.zeros(len(lam), bool)
    table, middle, start = kernel_table(regulariser, np.zeros(k)), len(lam) // 2, x[0]
    if regulariser.ridge is not None:
        table[SHIFT] = lam[0] * regulariser.ridge
    # How far the curvature may drift before a new Hessian pays for itself.
    drift = 0.15 if len(lam) > 1 else 0.002 if n * k * k < 1e6 else min(0.002 * k, 0.2)
    model, previous, moving = working.hessian, np.full(len(lam), np.inf), True
    for iteration in range(60):
        if moving:
            curvature = loss.curvature(eta, scaled.y)
            anchor = curvature[np.abs(live - middle).argmin()]
            if model is None or _drift(anchor, model.curvature, w) > drift:
                model = working.hessian = LossHessian(design, anchor, scaled)
            gain = np.maximum(curvature @ model.weights, 1e-100) / (model.curvature @ model.weights)
            gain = gain if regulariser.ridge is None else np.ones(1)
        assert model is not None
        weighted = u * w
        total = weighted.sum(1)
        gradient = design.transposed(weighted) - total[:, None] * model.means
        order = slice(None, None, -1 if iteration % 2 else 1)  # each pass starts where the last one ended
        linears = (gradient / gain[:, None] - x @ model.gram)[order].copy()
        sweeps = 10 * (len(lam) == 1 and iteration == 0)
        new = model.factor.solve(table, (lam / gain)[order].copy(), start, 1.0, sweeps, linears)
        start, new = new[-1], new[order]
        d0 = -total / (gain * model.total) - (new - x) @ model.means
        change = design.times(new - x) + d0[:, None]
        x, x0, eta = new, x0 + d0, eta + change
        change *= model.curvature
        change *= gain[:, None]
        dual, u = u + change, fit.derivative(eta)
        np.subtract(u, dual, out=change)
        error = np.sqrt(((change * change) @ w) / ((u * u) @ w))
        done = error <= precision
        leaving = done | ~(error < (2 if iteration < 3 else 0.9) * previous)
        moving, previous = error.max() > 0.1 * drift, error
        if leaving.any():
            rows, stay = live[done], ~leaving
            out.x[rows], out.x0[rows], duals[rows], converged[rows] = x[done], x0[done], dual[done], True
            if not stay.any():
                break
            x, x0, lam, eta, u, live, gain, previous = (
                a[stay] for a in (x, x0, lam, eta, u, live, gain, error)
            )
    return Result(out, iteration + 1, converged)


def _drift(new: Vector, old: Vector, w: Vector) -> float:
    return float(np.sqrt((w @ (new - old) ** 2) / (w @ new**2)))
