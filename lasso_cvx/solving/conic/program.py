"""One CVXPY problem, in units of order one, on some of the columns."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from lasso_cvx.model.arrays import Indices, Vector
from lasso_cvx.model.expressions import COMPILING, dense
from lasso_cvx.model.strength import Strength
from lasso_cvx.optimality.scale import Scale
from lasso_cvx.solving.conic import bounds
from lasso_cvx.solving.conic.own_units import substitutes
from lasso_cvx.solving.conic.rescaling import Rescaling
from lasso_cvx.solving.conic.symbolic import Fit, Symbolic
from lasso_cvx.solving.conic.trees import zero_constraints
from lasso_cvx.solving.formulation import require_size

REUSE = 30  # how far the best units may drift before the problem is compiled again


class Proposal(NamedTuple):
    """A solver's answer to the scaled problem. The bound covers the program's columns only."""

    x: Vector
    x0: float
    lam: float
    bound: float
    residual: float
    gradient: Vector
    u: Vector  # the loss's slopes, by the solver's dual point
    iterations: int = 0


class Program:
    """The problem near one strength, which is a Parameter if `reuse`. Other columns are held at zero.

    `around` is an earlier answer, whose objective and predictions then set the units. `zoom` widens
    the view, for an optimum that constraints put far from anything that the data suggests. A `local` scale
    makes the variables short steps from `around`, to resolve what a dominant coefficient hides.
    """

    def __init__(
        self,
        symbolic: Symbolic,
        columns: Indices | None,
        given: Strength,
        reuse: bool = False,
        around: Fit | None = None,
        zoom: float = 1.0,
        local: Scale | None = None,
    ) -> None:
        strength = given.value
        self.symbolic, self.columns, self.budget, self._strength = symbolic, columns, given.budget, strength
        self._part = slice(None) if columns is None else columns
        shift, scale, _, spread = symbolic.units
        self._variable_scale = (
            symbolic.variable_scale(given) if around is None else symbolic.joint_variable_scale(given, around)
        )[self._part]
        step, self._gain = scale * self._variable_scale, 1 / spread
        self._origin = np.zeros(len(step))
        if around is not None and local is not None:
            self._origin, self._gain = around.x[self._part], 1 / local.size
            shift, scale = around.x0, scale * local.length
            step = np.minimum(step, scale)
        elif around is not None:
            step = np.maximum(step, np.abs(around.x[self._part]))
            self._gain = 1 / symbolic.size(given.objective(around.loss, around.penalty).item())
            shift, scale = around.x0, zoom * symbolic.prediction_scale(around.eta, 1 / self._gain)
        elif zoom > 1:
            scale *= zoom
            rise = symbolic.loss_at(np.full(symbolic.eta.size, shift + scale)) - symbolic.units.null
            step = np.full_like(step, scale)
            self._gain = 1 / (rise if spread < rise < np.inf else zoom * spread)
        self._step, self._shift, self._scale = step, shift, scale
        self._reach = (
            np.ones(len(step)) if local else np.maximum(symbolic.units.scale * self._variable_scale / step, 1)
        )
        self.level = cp.Parameter(nonneg=True, value=1.0) if reuse and strength else 1.0
        minima = [] if around is None else symbolic.minima(around.x, around.eta)
        self._own_sizes = {key: np.nan_to_num(v) for _, best in minima for key, v in best.values.items()}
        with COMPILING:
            self._build(shift if around is None else around.eta)

    def suits(self, columns: Indices | None, given: Strength) -> bool:
        """Whether another strength can be had by changing the Parameter."""
        strength = given.value
        if given.budget != self.budget:
            return False
        if columns is not self.columns or not (strength and isinstance(self.level, cp.Parameter)):
            return columns is self.columns and strength == self._strength
        variable_scale = self.symbolic.variable_scale(given)[self._part]
        drift = np.append(
            variable_scale / self._variable_scale, strength / self._strength if self.budget else 1
        )
        return bool(np.abs(np.log(drift)).max() < np.log(REUSE))

    def _build(self, centre: Vector | float) -> None:
        symbolic, scaled, step, scale = self.symbolic, self.symbolic.scaled, self._step, self._scale
        n, p = scaled.design.shape
        rows, loss = scaled, symbolic.loss
        if scaled.quadratic and 2 * p <= n and p <= 2000 and scaled.design.matrix.size >= 2 * p * p:
            rows = scaled.compressed()
        design = rows.design if self.columns is None else rows.design.take(self.columns)
        regulariser = scaled.regulariser if self.columns is None else scaled.regulariser.take(self.columns)
        require_size(design.matrix.size)
        self._rows, self._design = rows, design

        u, v = cp.Variable(len(step)), cp.Variable(len(rows.y))
        x, eta = symbolic.x if self.columns is None else cp.Variable(len(step)), symbolic.eta
        if rows is not scaled:
            eta, centre = cp.Variable(v.size), 0.0
            loss = rows.loss.average(eta, rows.y, rows.w)
        if (
            design.sparse and design.scale is not None
        ):  # the intercept takes up the centring, to keep it sparse
            matrix = sp.csr_array(design.matrix.multiply(step / (scale * design.scale)))
        else:
            matrix = design.dense() * (step / scale)
        fit = matrix @ u
        self._extents = {u.id: self._reach, v.id: dense(abs(matrix).max(axis=1))}
        self._u, self._u0 = u, cp.Variable() if rows.intercept else None
        if self._u0 is not None:
            fit = fit + self._u0
        # With the predictions as variables, X enters once, and the link's multiplier is the loss's slope.
        level = self._shift * rows.intercept + design.times(self._origin)
        self._link = v == fit + (level - centre) / scale
        rng = np.random.default_rng(0)
        probes = [
            {
                x.id: self._origin + step * rng.normal(size=u.size),
                eta.id: centre + scale * rng.normal(size=v.size),
            }
            for _ in range(3)
        ]
        coefficients = cp.multiply(step, u) + self._origin if self._origin.any() else cp.multiply(step, u)
        if (own := regulariser.own) is not None:  # written once, as each call would make new variables
            regulariser = replace(regulariser, functions=(), restrictions=())
        penalty, limits, self._limit = regulariser.expression(x), regulariser.constraints(x), None
        replaced = {x.id: coefficients, eta.id: centre + scale * v}
        for latent in (variable for variable in penalty.variables() if variable.id != x.id):
            size = float(np.mean([term.value(step) for term in regulariser.prox_terms])) / np.sqrt(len(step))
            replaced[latent.id] = size * cp.Variable(latent.size)  # it is in the penalty's units
            for probe in probes:
                probe[latent.id] = size * rng.normal(size=latent.size)
        if own is not None:
            penalty, limits = penalty + own.penalty.expression, limits + own.plain
        for partial in symbolic.partial:
            replaced |= substitutes(partial, probes, self._own_sizes)
            limits += partial.constraints
        rescaling = Rescaling(replaced, probes)
        objective = self._gain * rescaling.expression(loss)
        if not self._strength:
            # A term that is switched off still confines the fit to its domain.
            limits += (
                zero_constraints(penalty) if self.budget else [c for c in penalty.domain if c.variables()]
            )
        elif self.budget:
            self._limit = rescaling.expression(penalty) / self._strength <= self.level
        else:
            objective += self.level * (self._gain * self._strength * rescaling.expression(penalty))
        made = [self._link, *map(rescaling.constraint, limits), *[self._limit] * (self._limit is not None)]
        self.problem = cp.Problem(cp.Minimize(objective), made)

    def solve(self, solver: str, strength: float) -> Proposal | str:
        """The solver's answer, or why it has none."""
        if isinstance(self.level, cp.Parameter):
            self.level.value = strength / self._strength
        run = bounds.run(self.problem, solver, self._extents)
        if run.failure:
            return run.error or run.failure
        scaled, design = self.symbolic.scaled, self._design
        x, x0 = np.zeros(scaled.design.shape[1]), 0.0
        x[self._part] = self._step * self._u.value
        if self._u0 is not None:
            x0 = self._shift + self._scale * float(self._u0.value)
            if design.sparse and design.offset is not None:
                x0 += float((x / scaled.columns.scale)[self._part] @ design.offset)
        x[self._part] += self._origin
        lam = np.nan if self.budget else strength
        if self._limit is not None and self._limit.dual_value is not None:
            lam = max(float(np.sum(self._limit.dual_value)), 0.0) / (self._gain * self._strength)
        slopes = np.full(self._link.size, np.nan) if self._link.dual_value is None else self._link.dual_value
        gradient = self._rows.design.transposed(np.ravel(slopes) / (self._gain * self._scale))
        if self._rows is scaled:
            u = np.ravel(slopes) / (-self._gain * self._scale * scaled.w)
        else:
            u = scaled.data_fit.derivative(scaled.predictions(x, x0))
        return Proposal(x, float(x0), lam, run.bound / self._gain, run.residual, gradient, u, run.iterations)
