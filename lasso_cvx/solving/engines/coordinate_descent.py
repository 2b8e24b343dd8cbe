"""Proximal Newton steps found by coordinate descent, as in glmnet (Friedman, Hastie and Tibshirani, 2010).

It takes a smooth loss with an elastic net in a box, on columns whose Gram matrix would cost too much: sparse
ones, or thousands. It gives up once a Gram matrix would have been faster.
"""

from dataclasses import dataclass

import numpy as np

from lasso_cvx.model.arrays import EPS, Vector
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving.engines.base import Refiner, Result
from lasso_cvx.solving.engines.gram_factor import kernel_table
from lasso_cvx.solving.engines.kernels import LINEAR, LOWER, SHIFT
from lasso_cvx.solving.engines.proximal_newton import along_trend
from lasso_cvx.solving.engines.sweeps import Columns, QuadraticModel, patience
from lasso_cvx.solving.engines.working_set import WorkingSet

# The error of a gradient at which to stop, relative to its l1 weight. The relative gap is at most about that.
EXACT, INEXACT = 2e-12, 0.1
FLAT = 1e-4  # of the mean curvature: the least that a row is given, so that each step is bounded
INEXACT_SWEEPS = 150  # at most. An exact solve is allowed at least as many
MAX_STEPS = 200


@dataclass
class CoordinateDescent(Refiner):
    inexact: bool = False
    name = "COORDINATE_DESCENT"
    batch = 1_000_000  # any number
    descends = True

    def solve(self, working: WorkingSet, lams: Vector, start: Points, external: bool) -> Result:
        run, converged = _Run(working, self.inexact), np.zeros(len(lams), bool)
        found = [start]
        for m, lam in enumerate(lams.tolist()):
            x, x0 = _forecast(found[-2:], lam) if m else _first(working, start, lams[:1], external)
            point, converged[m] = run.finish(np.clip(x, *working.regulariser.bounds), x0, lam)
            found.append(point)
            if not converged[m]:  # weaker lams would be harder still
                found += [point._replace(lam=lams[[later]]) for later in range(m + 1, len(lams))]
                break
        return Result(Points.stack(found[1:]), run.sweeps, converged)


def _first(working: WorkingSet, start: Points, lams: Vector, external: bool) -> tuple[Vector, float]:
    guess = along_trend(start, None if external else working.trend, lams)
    return guess.x[0], float(guess.x0[0])


def _forecast(recent: list[Points], lam: float) -> tuple[Vector, float]:
    """A start from the last one or two points. Coefficients are nearly linear in lam."""
    earlier, last = recent[0], recent[-1]
    if not np.inf > earlier.lam[0] > last.lam[0] > lam:
        return last.x[0], float(last.x0[0])
    ahead = min((last.lam[0] - lam) / (earlier.lam[0] - last.lam[0]), 1.0)
    x = last.x[0] + ahead * (last.x[0] - earlier.x[0])
    return np.where(x * last.x[0] > 0, x, 0), float(last.x0[0] + ahead * (last.x0[0] - earlier.x0[0]))


class _Run:
    """Solves on one working set. The dual point is the slopes after the last step, by that step's model."""

    def __init__(self, working: WorkingSet, inexact: bool) -> None:
        self.scaled, self.design, self.regulariser = working.scaled, working.design, working.regulariser
        self.columns, self.inexact, self.sweeps = Columns.of(working.design), inexact, 0
        self.precision = INEXACT if inexact else EXACT
        self.patience = INEXACT_SWEEPS if inexact else max(patience(working.design), INEXACT_SWEEPS)
        self.model: QuadraticModel | None = None

    def finish(self, x: Vector, x0: float, lam: float) -> tuple[Points, bool]:
        regulariser, fit, w = self.regulariser, self.scaled.data_fit, self.scaled.w
        eta, last_sweep = self.design.times(x) + x0, self.sweeps + self.patience
        u, ridge = fit.derivative(eta), 0.0 if regulariser.ridge is None else lam * regulariser.ridge
        allowed, mismatch = self.precision * lam * regulariser.l1, np.inf
        least_allowed = float(allowed.min(initial=self.precision * lam, where=allowed > 0))
        for _ in range(MAX_STEPS):
            size = float(np.sqrt(w @ (u * u)))
            error = mismatch / (size + 1e-300)
            model, noise = self._model(eta, error), 4 * EPS * size
            table, d, r = kernel_table(regulariser, np.zeros(len(x)), x), np.zeros(len(x)), w * u
            table[LINEAR], table[SHIFT] = ridge * x, ridge
            # A step is found no more exactly than its model holds.
            forcing = 0.0 if fit.quadratic else float(np.clip(error, 1e-5, 0.03))
            forcing = max(forcing, 0.3) if self.inexact and not fit.quadratic else forcing
            before = model.sweeps
            solved = model.minimise(table, lam, d, r, allowed + noise, forcing)
            self.sweeps += model.sweeps - before

            change = self.design.times(d)
            d0 = -float(w @ u + model.weights @ change) * model.inverse_total
            change += d0
            dual = u + model.weights / w * change
            u = fit.derivative(eta + change)
            foreseen = (w * (u - dual)) @ change <= 0.3 * (model.weights * change) @ change
            length = 1.0 if fit.quadratic or foreseen else self._length(x, d, eta, change, lam)
            x, x0, eta = x + length * d, x0 + length * d0, eta + length * change
            for side, limit in zip(regulariser.box or (), table[LOWER:]):
                x = np.where(length * d == limit, side, np.clip(x, *regulariser.bounds))
            u = u if length == 1 else fit.derivative(eta)
            mismatch = float(np.sqrt(w @ (u - dual) ** 2))
            close = fit.quadratic or mismatch <= 1e-12 * size + least_allowed
            if solved and length == 1 and close:
                return Points.one(x, x0, lam, dual), True
            if length == 0 or self.sweeps > last_sweep:
                break
        return Points.one(x, x0, lam, u), self.inexact

    def _model(self, eta: Vector, error: float) -> QuadraticModel:
        """The last model, unless the relative `error` of the slopes that it foresaw calls for a new one."""
        scaled = self.scaled
        if self.model is None or (error > 1e-6 and not scaled.quadratic):
            curvature = scaled.loss.curvature(eta, scaled.y) + np.zeros_like(eta)
            curvature = np.maximum(curvature, FLAT * max(float(scaled.w @ curvature), FLAT))
            if (kink := scaled.data_fit.kink) is not None:  # a majorant, as in reweighted least squares
                secant = np.abs(scaled.data_fit.derivative(eta)) / (np.abs(eta - kink.centre) + 1e-100)
                curvature = np.maximum(curvature, secant * (1 if self.inexact else min(10 * error, 1)))
            self.model = QuadraticModel(self.columns, scaled.w * curvature, scaled.intercept)
        return self.model

    def _length(self, x: Vector, d: Vector, eta: Vector, change: Vector, lam: float) -> float:
        """The longest of 1, 1/2, 1/4, ... at which the step does not raise the objective; else 0."""
        fit, penalty = self.scaled.data_fit, self.regulariser.value
        if np.abs(change).max() < 1e-6:  # rounding would hide the difference
            return 1.0
        before = fit.value(eta) + lam * penalty(x)
        for length in 0.5 ** np.arange(30):
            if fit.value(eta + length * change) + lam * penalty(x + length * d) <= before + 1e-14 * abs(
                before
            ):
                return float(length)
        return 0.0
